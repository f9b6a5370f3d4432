"""Evaluating annotations that are strings, or hold some."""

import builtins
import inspect
import sys
from collections import ChainMap
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any, ForwardRef, get_type_hints


class Scope:
    """The names that an annotation of this function or class could see where it was written.

    It holds the frames of the enclosing functions, and not their variables, since an annotation
    may name what is only assigned later.
    """

    def __init__(self, subject: Callable[..., Any], owner: type | None = None) -> None:
        while isinstance(subject, partial):
            subject = subject.func
        self.subject = subject if isinstance(subject, type) else inspect.unwrap(subject)
        self.owner = subject if isinstance(subject, type) else owner
        self.globals: dict[str, Any] = getattr(self.subject, "__globals__", None) or _module(
            subject
        )
        self.qualname: str = (self.owner or self.subject).__qualname__
        self.frames = list(self._enclosing_frames())

    def evaluate(self, annotation: object) -> Any:
        if isinstance(annotation, ForwardRef):
            annotation = annotation.__forward_arg__
        names = self._names()
        if isinstance(annotation, str):
            # The tuple lets `*Ts` stand alone.
            annotation = eval(f"({annotation},)[0]", {}, names)
        holder = SimpleNamespace(__annotations__={"": annotation})
        return get_type_hints(holder, {}, names, include_extras=True)[""]

    def _names(self) -> ChainMap[str, Any]:
        enclosing = [self.subject, *self._enclosing_objects()]
        frames = [frame.f_locals for frame in self.frames]
        declared = [getattr(item, "__type_params__", ()) for item in enclosing]
        declared += [names.get("__type_params__", ()) for names in frames]
        parameters = [{item.__name__: item for item in group} for group in declared]
        in_function = [bool(frame.f_code.co_flags & inspect.CO_NEWLOCALS) for frame in self.frames]
        functions = [names for names, flag in zip(frames, in_function, strict=True) if flag]
        # Class bodies come last, or a method named `list` would hide the builtin.
        classes = [dict(vars(item)) for item in enclosing if isinstance(item, type)]
        # A dataclass's `__init__` carries the annotations of its bases.
        bases = [_module(base) for base in getattr(self.owner, "__mro__", ())]
        own = {self.owner.__name__: self.owner} if self.owner else {}
        outer = [own, self.globals, vars(builtins)]
        return ChainMap(*parameters, *functions, *outer, *classes, *frames, *bases)

    def _enclosing_frames(self) -> Iterator[FrameType]:
        frame = inspect.currentframe()
        seen = set()
        while frame is not None:
            name = frame.f_code.co_qualname
            if (
                self.qualname.startswith(f"{name}.")
                and name not in seen
                and frame.f_globals.get("__name__") == (self.owner or self.subject).__module__
            ):
                seen.add(name)
                yield frame
            frame = frame.f_back

    def _enclosing_objects(self) -> list[object]:
        """The classes and the function around the subject that have a name, innermost first."""
        found: list[object] = []
        for name in self.qualname.split(".")[:-1]:
            found.append(getattr(found[-1], name, None) if found else self.globals.get(name))
        return [self.owner, *reversed(found)]


def _module(subject: object) -> dict[str, Any]:
    module = sys.modules.get(subject.__module__)
    return vars(module) if module else {}
