"""`typedtensor check` on PyTorch code."""

import sys
from itertools import pairwise

import pytest

from benchmarks.check import BUG, append, write_project
from tests.cli.command import check, findings, write
from tests.test_docs import PAGES

QUOTED = [
    pytest.param(file, output, id=f"{page} {file.title}")
    for page, blocks in PAGES.items()
    for file, output in pairwise(blocks)
    if output.title.startswith("typedtensor check")
]


@pytest.mark.parametrize(("file", "output"), QUOTED)
def test_the_docs_quote_its_output(file, output, tmp_path):
    done = check(write(tmp_path, {file.title: file.text}), *output.title.split()[2:])
    assert (done.returncode, done.stdout, done.stderr) == (1, output.text, "")


def test_a_new_project_does_not_have_pytorch_analysed_again(tmp_path):
    program = """if True:
        from typedtensor.__main__ import main
        from typedtensor.mypy_plugin import TensorPlugin

        def parsed(plugin, file, usual=TensorPlugin.get_additional_deps):
            print(file.fullname.partition(".")[0], file=log, flush=True)
            return usual(plugin, file)

        log, TensorPlugin.get_additional_deps = open("parsed", "w"), parsed
        main()
    """
    for name in "first", "second":
        write_project(tmp_path / name / name, lines=100, files=2)
    assert not findings(tmp_path / "first", ".")
    append(tmp_path / "second/second/part_1.py", BUG.format(n=0))
    flags, logging = ["--disable", "tensor-reshape"], (sys.executable, "-c", program)
    found = findings(tmp_path / "second", ".", *flags, program=logging)
    assert [(file, code) for file, _, code in found] == [("second/part_1.py", "tensor-shape")]
    assert {*(tmp_path / "second/parsed").read_text().split()} == {"second"}
