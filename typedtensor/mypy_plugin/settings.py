"""The user's settings: `[typedtensor]` in mypy's file, or `[tool.typedtensor]` in pyproject."""

import configparser
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Final, NamedTuple

LIBRARIES: Final = ("numpy", "torch")


class Settings(NamedTuple):
    """`libraries` are those whose own arrays are checked."""

    libraries: tuple[str, ...] = ()


def read_settings(config_file: str | None) -> Settings:
    """The settings in mypy's file, or else in the pyproject.toml beside it.

    Raises `ValueError` for a key or a value that means nothing.
    """
    if not config_file:
        return Settings()
    for path in (Path(config_file), Path(config_file).with_name("pyproject.toml")):
        try:
            if path.is_file() and (section := _section(path)) is not None:
                return _checked(section)
        except (ValueError, configparser.Error) as error:
            raise ValueError(f"{path}: error: {error}") from None
    return Settings()


def _section(path: Path) -> Mapping[str, object] | None:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".toml":
        section = tomllib.loads(text).get("tool", {}).get("typedtensor")
        if not isinstance(section, dict | None):
            raise ValueError("tool.typedtensor must be a table")
        return section
    parser = configparser.RawConfigParser(default_section="")
    parser.read_string(text)
    return parser["typedtensor"] if parser.has_section("typedtensor") else None


def _checked(section: Mapping[str, object]) -> Settings:
    for key in section:
        if key not in Settings._fields:
            known = ", ".join(Settings._fields)
            raise ValueError(f'typedtensor has no setting "{key}"; it has: {known}')
    given = section.get("libraries", [])
    names = given.replace(",", " ").split() if isinstance(given, str) else given
    for name in names if isinstance(names, list) else [names]:
        if name not in LIBRARIES:
            raise ValueError(
                f'typedtensor\'s libraries are {" and ".join(LIBRARIES)}, not "{name}"'
            )
    assert isinstance(names, list)
    return Settings(tuple(name for name in LIBRARIES if name in names))
