"""Ending a run of mypy before it has checked anything."""

from typing import NoReturn

from mypy.errors import CompileError


def stop(message: str) -> NoReturn:
    """Make mypy print this line, with no traceback, and exit with status 2."""
    raise CompileError([message])
