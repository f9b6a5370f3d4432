"""What must be known of a file before it is checked: whether it parses, and what it imports."""

import tokenize
from pathlib import Path
from typing import NamedTuple

from typedtensor.mypy_plugin.command import Import, imports_in


class Source(NamedTuple):
    """`fault` says why the file cannot be checked, if it cannot, and `line` says where."""

    imports: tuple[Import, ...] = ()
    text: str = ""
    encoding: str = "utf-8"
    fault: str = ""
    line: int = 1


def read_source(file: Path) -> Source:
    try:
        with tokenize.open(file) as stream:
            text = stream.read()
        return Source(tuple(dict.fromkeys(imports_in(str(file), text))), text, stream.encoding)
    except OSError as error:
        return Source(fault=f"cannot read this file: {error.strerror}")
    except SyntaxError as error:
        return Source(fault=f"cannot parse this file: {error.msg}", line=error.lineno or 1)
    except (UnicodeError, LookupError) as error:
        return Source(fault=f"cannot parse this file: {error}")
