"""mypy's parser, which knows newer syntax than the Python that runs it."""

from collections.abc import Iterator
from typing import NamedTuple

from mypy import nativeparse, nodes
from mypy.errors import CompileError
from mypy.options import Options


class Import(NamedTuple):
    """A name that may be a module's, and how many dots stand before it."""

    level: int
    parts: tuple[str, ...]


def imports_in(path: str, text: str) -> Iterator[Import]:
    """What a module imports, wherever it does. Raises `SyntaxError` if it cannot be parsed."""
    try:
        tree, errors, _ = nativeparse.native_parse(path, Options(), text)
    except CompileError as refusal:
        raise SyntaxError(str(refusal.__cause__)) from None
    for error in errors:
        if error.get("blocker", True):
            raise SyntaxError(error["message"], (None, error["line"], None, None))
    assert tree.raw_data
    for statement in nativeparse.deserialize_imports(tree.raw_data.imports):
        if isinstance(statement, nodes.Import):
            yield from (Import(0, tuple(name.split("."))) for name, _ in statement.ids)
        elif isinstance(statement, nodes.ImportFrom | nodes.ImportAll):
            parts = tuple(statement.id.split(".")) if statement.id else ()
            yield Import(statement.relative, parts)
            for name, _ in statement.names if isinstance(statement, nodes.ImportFrom) else ():
                yield Import(statement.relative, (*parts, name))
