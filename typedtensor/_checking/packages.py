"""An import hook that puts `checked` on everything in a package.

beartype's hook can apply only beartype, which sees one value at a time.
"""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Final

from typedtensor._checking.decorator import is_enabled

_DECORATOR: Final = "__import__('typedtensor._checking')._checking.decorator.checked_in_package"
_FIELDED: Final = re.compile("dataclass|NamedTuple")


def check_package(*names: str) -> Callable[[], None]:
    """Put `checked` on every function and class of these packages, as they are imported.

    Call it before importing them, or as `tt.check_package(__name__)` at the top of a package's
    `__init__.py`, which covers its other modules. `@typing.no_type_check` exempts a function or a
    class. An annotation that cannot be evaluated or checked is skipped with a warning.
    With `TYPEDTENSOR_CHECK=0` in the environment it does nothing.

    Parameters
    ----------
    *names
        Packages or modules, such as `"my_model"` or `"my_model.layers"`.

    Returns
    -------
    callable
        Removes the hook. Modules that were imported meanwhile stay checked.

    Raises
    ------
    ImportError
        If one of the modules is already imported, and so can no longer be checked.
    """
    if not names or not all(part.isidentifier() for name in names for part in name.split(".")):
        raise ValueError(f"check_package needs the names of packages, not {names}")
    if not is_enabled():
        return lambda: None
    finder = _Finder(names)
    running = {record.frame.f_globals.get("__name__") for record in inspect.stack(context=0)}
    late = [
        name
        for name, module in list(sys.modules.items())
        if finder.covers(name)
        and name not in running
        and getattr(module, "__file__", None)
        and not isinstance(module.__loader__, _Loader)
    ]
    if late:
        raise ImportError(f"check_package came too late for {', '.join(late)}: already imported")
    sys.meta_path.insert(0, finder)
    return lambda: sys.meta_path.remove(finder)


class _Finder:
    def __init__(self, names: Sequence[str]) -> None:
        self._prefixes = tuple(f"{name}." for name in names)

    def covers(self, name: str) -> bool:
        return f"{name}.".startswith(self._prefixes)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        if not self.covers(name):
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Finder))
        spec = next(filter(None, (other.find_spec(name, path, target) for other in others)), None)
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(spec.loader.name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Compile afresh: cached bytecode would mix up checked and unchecked runs."""
        tree = ast.parse(self.get_data(self.path), self.path)
        _add_decorators(tree)
        return compile(tree, self.path, "exec", dont_inherit=True)


def _add_decorators(node: ast.AST) -> None:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        written = [ast.unparse(decorator) for decorator in node.decorator_list]
        if any(text.endswith(("no_type_check", "overload")) for text in written):
            return
        decorator = ast.parse(_DECORATOR, mode="eval").body
        for part in ast.walk(decorator):
            ast.copy_location(part, node)
        # Under a function's other decorators, which may change its signature; over `@dataclass`.
        if not isinstance(node, ast.ClassDef):
            node.decorator_list.append(decorator)
        elif _FIELDED.search(" ".join([*written, *map(ast.unparse, node.bases)])):
            node.decorator_list.insert(0, decorator)
    for child in ast.iter_child_nodes(node):
        _add_decorators(child)
