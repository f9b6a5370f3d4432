#!/bin/sh
# What `make demo` runs, from a folder that holds examples/, stubs/ and mypy.ini.
set -eu

printf '\n1. mypy finds two shape bugs, without running anything\n\n'
status=0
mypy --pretty examples/digits_buggy.py || status=$?
test "$status" -eq 1 # 0 would mean that it missed them, and 2 that it crashed

printf '\n2. The correct model passes\n\n'
mypy examples/digits.py

printf '\n3. It trains, with the same annotations checked as it runs\n\n'
python -m examples.digits
