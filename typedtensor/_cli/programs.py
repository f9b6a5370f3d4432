"""Sharing the files out among as few runs of mypy as their names allow."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from typedtensor._cli.layout import Layout, Module


@dataclass
class Program:
    """Modules that can be loaded together, and the names of those whose findings are wanted."""

    modules: dict[str, Module] = field(default_factory=dict)
    checked: set[str] = field(default_factory=set)


def programs(files: Collection[Path], layout: Layout) -> list[Program]:
    """Each file is checked once. Two files that are imported by one name need two programs."""
    found: list[Program] = []
    for module in _named(files, layout):
        for program in (*found, Program()):
            added, has_clash = _additions(program, module, layout)
            if not program.modules:
                found.append(program)
            elif has_clash:
                continue
            program.modules |= added
            program.checked.add(module.name)
            break
    return found


def _named(files: Iterable[Path], layout: Layout) -> list[Module]:
    """Each file under a name by which it is imported. A mere script gets one of its own."""
    own = [layout.own_module(file) for file in files]
    imported: dict[Path, list[Module]] = {}
    waiting, seen = list(own), set[Module]()
    for module in waiting:
        for needed in layout.needs(module):
            if needed not in seen:
                seen.add(needed)
                waiting.append(needed)
                imported.setdefault(needed.path, []).append(needed)
    scripts, named = Counter[str](), []
    for module in own:
        names = imported.get(module.path, [])
        # A shorter name than its own would cut a file off from what it imports with dots.
        whole = [other for other in names if other.name.count(".") >= module.name.count(".")]
        if whole and module not in whole:
            module = whole[0]
        elif not names and "." not in module.name and module.path.stem != "__init__":
            scripts[module.name] += 1
            module = Module(f"{module.name}-{scripts[module.name]}", module.path)
        named.append(module)
    return named


def _additions(program: Program, first: Module, layout: Layout) -> tuple[dict[str, Module], bool]:
    """What a module would bring along, and whether any of its names is taken by another file.

    Within what it brings, the first file to take a name keeps it, as in `sys.modules`.
    """
    added: dict[str, Module] = {}
    waiting = [first]
    for module in waiting:
        if held := program.modules.get(module.name):
            if held != module:
                return {}, True
        elif module.name not in added:
            added[module.name] = module
            waiting += layout.needs(module)
    return added, False
