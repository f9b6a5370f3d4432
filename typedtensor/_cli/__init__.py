"""The command line. Importing it loads neither mypy nor NumPy."""

import argparse
import io
import re
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from typedtensor._cli.files import UsageError, files_under
from typedtensor._cli.output import FORMATS

_BAD_USE = 2
_INTERRUPTED = 130


def run(arguments: Sequence[str]) -> int:
    """Carry out a command line, and give its exit status."""
    options = _parser().parse_args(arguments)
    try:
        return _check(options)
    except UsageError as error:
        print(f"typedtensor check: error: {error}", file=sys.stderr)
        return _BAD_USE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception:
        # Python would exit with 1, which stands for findings.
        traceback.print_exc()
        return _BAD_USE


def _check(options: argparse.Namespace) -> int:
    files = files_under(options.paths, options.exclude)
    # Loaded late, so that help and a mistyped path do not wait for mypy.
    from typedtensor._cli.check import check

    findings = check(files, options.paths, options.enable, options.disable, options.cache_dir)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with suppress(BrokenPipeError):
        print(FORMATS[options.format](findings, len(files)), flush=True)
    return 1 if findings else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="typedtensor")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    summary = "find shape and dtype bugs in PyTorch, NumPy and typedtensor code"
    check = commands.add_parser(
        "check",
        help=summary,
        description=f"Without running it, {summary}.",
        epilog="The exit status is 0 without findings, 1 with them, and 2 for bad use.",
    )
    check.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="a file or a folder")
    for flag, effect in (
        ("--enable", "also report this code, such as tensor-untracked"),
        ("--disable", "do not report this code"),
    ):
        check.add_argument(
            flag, metavar="CODE", action="extend", type=_names, default=[], help=effect
        )
    check.add_argument(
        "--exclude",
        metavar="REGEX",
        action="append",
        type=_pattern,
        default=[],
        help="skip the files and folders in whose path this is found",
    )
    check.add_argument("--format", choices=FORMATS, default="text", help="how findings are printed")
    check.add_argument(
        "--cache-dir",
        metavar="FOLDER",
        type=Path,
        help="where to keep what is analysed (default: ~/.cache/typedtensor)",
    )
    return parser


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f'"{text}" is no regular expression: {error}') from None
