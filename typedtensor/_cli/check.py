"""`typedtensor check`: from files to findings."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from typedtensor._cli.cache import held_cache
from typedtensor._cli.files import UsageError, warn
from typedtensor._cli.layout import Layout, is_reserved
from typedtensor._cli.output import CRASH, SYNTAX, Finding
from typedtensor._cli.programs import Program, programs
from typedtensor._cli.sources import Source
from typedtensor.mypy_plugin import command
from typedtensor.mypy_plugin.settings import LIBRARIES


def check(
    files: Mapping[Path, str],
    paths: Sequence[Path],
    enabled: Sequence[str],
    disabled: Sequence[str],
    cache_home: Path | None,
) -> list[Finding]:
    """The findings in these files, which were found under these paths, in order."""
    for code in (*enabled, *disabled):
        if code not in command.REPORTED:
            raise UsageError(f'there is no code "{code}"; there are: {", ".join(command.REPORTED)}')
    if both := sorted({*enabled} & {*disabled}):
        raise UsageError(f'"{both[0]}" is both enabled and disabled')
    layout = Layout(paths)
    sources = {file: layout.source(file) for file in files}
    findings = [
        _unchecked(files[file], source.line, SYNTAX, source.fault)
        for file, source in sources.items()
        if source.fault
    ]
    imported = {i.parts[0] for source in sources.values() for i in source.imports if not i.level}
    for library in (*LIBRARIES, "jaxtyping", "einops"):
        if library in imported and find_spec(library) is None:
            warn(f"{library} is not installed in this environment, so its uses are not checked")
    with held_cache(cache_home) as cache:
        if sys.stderr.isatty() and not cache.exists():
            warn("the first run in an environment analyses its libraries, which can take a minute")
        request = command.Request(cache, enabled, disabled)
        for program in programs([file for file in files if not sources[file].fault], layout):
            findings += _findings(program, layout, request, files)
    return sorted(findings)


def _findings(
    program: Program, layout: Layout, request: command.Request, shown: Mapping[Path, str]
) -> Iterator[Finding]:
    """A module on which the checker fails is named, and the rest are checked without it."""
    units, skipped = {}, set[str]()
    for name, module in program.modules.items():
        source = Source() if module.is_folder else layout.source(module.path)
        if source.fault:
            skipped.add(name)
        else:
            is_checked, imports = name in program.checked, ascii(layout.needs(module))
            units[name] = command.Unit(
                module.path, is_checked, imports, source.text, source.encoding
            )
    while any(unit.is_checked for unit in units.values()):
        try:
            reports = command.reports_on(units, skipped, request)
        except command.Failure as failure:
            if failure.module is None or failure.module in skipped or is_reserved(failure.module):
                raise UsageError(f"the checker failed: {failure}") from None
            skipped.add(failure.module)
            unit = units.pop(failure.module, None)
            if unit and unit.is_checked:
                message = f"the checker failed on this file: {failure}"
                yield _unchecked(shown[unit.path], failure.line, CRASH, message)
            else:
                warn(f"calls of {failure.module} are not checked, as the checker failed: {failure}")
        else:
            for report in reports:
                yield Finding(shown[units[report.module].path], *report[1:])
            return


def _unchecked(file: str, line: int, code: str, message: str) -> Finding:
    return Finding(file, line, 1, line, 1, code, message)
