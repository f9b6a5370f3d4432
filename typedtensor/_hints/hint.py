"""The value of `Tensor[...]`: a generic alias that `isinstance` and beartype check in depth."""

from functools import cached_property, lru_cache
from types import GenericAlias
from typing import Any, Final, NewType, TypeVar, TypeVarTuple, get_args, get_origin

from typedtensor._errors import DTypeError, ShapeError
from typedtensor._hints.forms import show_hint
from typedtensor._hints.reading import Reader
from typedtensor._hints.states import START, Claim, advance

_LIMITS: Final = ("__bound__", "__constraints__", "__supertype__")
# For each spelling of a hint, the meanings that it has had.
_meanings: dict[str, list[object]] = {}


class _Declaration:
    """One hint's class and arguments. They are read on first use, to keep imports quick."""

    def __init__(self, cls: type, arguments: tuple[object, ...]) -> None:
        self.cls = cls
        self.arguments = arguments

    @cached_property
    def claim(self) -> Claim:
        return Claim("this tensor", Reader().tensor(*self.arguments))


class Origin(type):
    """The metaclass of a hint's origin, which is all that beartype and Hypothesis look at."""

    declaration: _Declaration

    def __instancecheck__(cls, value: object) -> bool:
        return not cls.__instancecheck_str__(value)

    def __instancecheck_str__(cls, value: Any) -> str:
        """Why a value does not fit, for beartype's message; empty if it does."""
        declared, claim = cls.declaration.cls, cls.declaration.claim
        if not isinstance(value, declared):
            return f"this {type(value).__name__} is not a {declared.__name__}"
        tensor: Any = value
        try:
            advance(START, claim, tensor.dtype, tensor.shape)
        except (ShapeError, DTypeError) as error:
            return str(error)
        return ""

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls.declaration.cls)

    def __getitem__(cls, arguments: object) -> Any:
        # `typing.get_type_hints` rebuilds an alias by subscripting its origin.
        return tensor_hint(cls.declaration.cls, arguments)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.declaration.cls(*args, **kwargs)


class TensorHint(GenericAlias):
    """`Tensor[...]`. A bare class would not take part in substitution, as in `Matrix[N, N]`."""

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, get_origin(self))

    def __getitem__(self, arguments: object) -> Any:
        return get_origin(self)[get_args(super().__getitem__(arguments))]  # type: ignore[index]

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return (self.declaration.cls,)

    def __reduce__(self) -> tuple[Any, ...]:
        return tensor_hint, (self.declaration.cls, self.__args__)

    def __repr__(self) -> str:
        # beartype caches a hint, and any that holds it, by its repr. So a spelling that has had
        # another meaning, as by an alias `Width` in another module, gets a number.
        spelling, known = str(self.__name__), _meanings.setdefault(self.__name__, [])
        meaning = self.declaration.cls, _meaning(self.__args__, [])
        if meaning not in known:
            known.append(meaning)
        return f"{spelling}#{place + 1}" if (place := known.index(meaning)) else spelling


def _meaning(hints: tuple[Any, ...], variables: list[object]) -> list[object]:
    """The hints, with each variable reduced to what the check of a single value sees of it."""
    found: list[object] = []
    for hint in hints:
        if isinstance(hint, TypeVar | TypeVarTuple | NewType):
            variables.append(hint)
            try:
                limits: object = [getattr(hint, name, None) for name in _LIMITS]
            except NameError:  # the bound is defined later
                limits = hint
            found.append((variables.index(hint), limits))
        else:
            parts = get_args(hint)
            found.append((get_origin(hint), _meaning(parts, variables)) if parts else hint)
    return found


def tensor_hint(cls: type, arguments: object) -> Any:
    """The value of `cls[arguments]`, for `Tensor`, `MaskedTensor` and their subclasses."""
    given = arguments if isinstance(arguments, tuple) else (arguments,)
    if not 1 <= len(given) <= 2 or list in map(type, given):
        raise TypeError(f"{cls.__name__} takes a dtype and a shape: Tensor[float32, Shape[N, M]]")
    return _hint(cls, given)


def tensor_class(hint: object) -> type | None:
    """The class that a hint such as `Tensor[...]` subscripts; None for any other hint."""
    origin = get_origin(hint)
    return origin.declaration.cls if isinstance(origin, Origin) else None


@lru_cache(maxsize=4096)
def _hint(cls: type, arguments: tuple[object, ...]) -> TensorHint:
    written = ", ".join(map(show_hint, arguments)).replace("tuple[", "Shape[")
    namespace = {"declaration": _Declaration(cls, arguments), "__module__": "typedtensor"}
    return TensorHint(Origin(f"{cls.__name__}[{written}]", (), namespace), arguments)
