"""What must be known of a file before mypy sees it: whether it parses, and what it imports."""

import ast
import hashlib
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class Import(NamedTuple):
    """A name that may be a module's, and how many dots stand before it."""

    level: int
    parts: tuple[str, ...]


class Source(NamedTuple):
    """`fault` says why the file cannot be checked, if it cannot, and `line` says where."""

    imports: tuple[Import, ...] = ()
    digest: str = ""
    fault: str = ""
    line: int = 1


def read_source(file: Path) -> Source:
    try:
        text = file.read_bytes()
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except OSError as error:
        return Source(fault=f"cannot read this file: {error.strerror}")
    except SyntaxError as error:
        return Source(fault=f"cannot parse this file: {error.msg}", line=max(error.lineno or 1, 1))
    except (ValueError, RecursionError, MemoryError) as error:
        return Source(fault=f"cannot parse this file: {error}")
    return Source(tuple(dict.fromkeys(_imports(tree.body))), hashlib.sha256(text).hexdigest())


def _imports(statements: Iterable[ast.AST]) -> Iterator[Import]:
    waiting = list(statements)
    for statement in waiting:
        if isinstance(statement, ast.Import):
            yield from (Import(0, tuple(alias.name.split("."))) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            parts = tuple(statement.module.split(".")) if statement.module else ()
            yield Import(statement.level, parts)
            yield from (Import(statement.level, (*parts, a.name)) for a in statement.names)
        else:
            for block in ("body", "orelse", "finalbody", "handlers", "cases"):
                waiting += getattr(statement, block, ())
