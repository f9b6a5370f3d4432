"""Findings, and the formats in which they are printed."""

import json
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

# These name a file that is not checked: it cannot be parsed, or the checker failed on it.
SYNTAX: Final = "syntax"
CRASH: Final = "crash"


class Finding(NamedTuple):
    """Lines and columns count from 1, and the end is the first place beyond the expression."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    code: str
    message: str
    notes: tuple[str, ...] = ()


def _as_text(findings: Sequence[Finding], files: int) -> str:
    lines = []
    for finding in findings:
        place = f"{finding.file}:{finding.line}"
        lines.append(f"{place}: error: {finding.message}  [{finding.code}]")
        lines += (f"{place}: note: {note}" for note in finding.notes)
    return "\n".join([*lines, _count(findings, files)])


def _as_json(findings: Sequence[Finding], files: int) -> str:
    return json.dumps([finding._asdict() for finding in findings], indent=2)


def _as_annotations(findings: Sequence[Finding], files: int) -> str:
    """GitHub's workflow commands, which put each finding on its line of a pull request."""
    lines = []
    for finding in findings:
        fields = {"file": finding.file, "line": finding.line, "endLine": finding.end_line}
        if finding.line == finding.end_line:
            fields |= {"col": finding.column, "endColumn": finding.end_column}
        fields["title"] = finding.code
        place = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in fields.items())
        text = "\n".join([f"{finding.message}  [{finding.code}]", *finding.notes])
        lines.append(f"::error {place}::{_escaped(text)}")
    return "\n".join([*lines, _count(findings, files)])


def _escaped(text: str, separators: str = "") -> str:
    return text.translate({ord(sign): f"%{ord(sign):02X}" for sign in f"%\r\n{separators}"})


def _count(findings: Sequence[Finding], files: int) -> str:
    skipped = len({finding.file for finding in findings if finding.code in (SYNTAX, CRASH)})
    checked = f"checked {_several(files - skipped, 'file')}"
    checked += f", could not check {skipped}" if skipped else ""
    if not findings:
        return f"Found 0 errors ({checked})"
    faulty = len({finding.file for finding in findings})
    return f"Found {_several(len(findings), 'error')} in {_several(faulty, 'file')} ({checked})"


def _several(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


FORMATS: Final[dict[str, Callable[[Sequence[Finding], int], str]]] = {
    "text": _as_text,
    "json": _as_json,
    "github": _as_annotations,
}
