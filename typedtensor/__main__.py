"""`typedtensor` and `python -m typedtensor`."""

import os
import sys


def main() -> None:
    _keep_imports_out_of_the_project()
    from typedtensor._cli import run

    status = run(sys.argv[1:])
    sys.stderr.flush()
    # Freeing mypy's objects one by one would take longer than a short check does.
    os._exit(status)


def _keep_imports_out_of_the_project() -> None:
    """Python looks first in the working directory and `PYTHONPATH`, where any file would be run.

    The former is dropped, and the latter goes behind the standard library and the packages.
    """
    start = sys.path.index(os.path.dirname(os.__file__))
    ahead, here = sys.path[:start], os.path.realpath(os.curdir)
    sys.path[:] = [*sys.path[start:], *(p for p in ahead if os.path.realpath(p) != here)]


if __name__ == "__main__":
    main()
