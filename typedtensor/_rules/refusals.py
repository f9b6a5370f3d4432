"""Why an op refuses its arguments, as data. A message is made from this, and never read back.

The library's errors are of ordinary classes, and carry the record as `error.refusal`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Final, Literal, TypeAlias

from typedtensor._errors import DTypeError, ShapeError
from typedtensor._rules.sizes import Size, are_distinct

Fault: TypeAlias = Literal[
    "size", "rank", "axis", "shape", "dtype", "index", "value", "type", "operand"
]

_CLASSES: Final[dict[Fault, type[Exception]]] = {
    "size": ShapeError,  # two sizes that must be equal are not
    "rank": ShapeError,  # too many axes, or too few
    "axis": ShapeError,  # an axis that is not there, or is named twice
    "shape": ShapeError,  # any other fault of shapes, such as a size that does not divide
    "dtype": DTypeError,
    "index": IndexError,
    "value": ValueError,
    "type": TypeError,
    "operand": TypeError,  # something else where a tensor must stand
}


@dataclass(frozen=True, slots=True)
class Refusal:
    """What is wrong. `sizes` are the two that clash, if the kind is "size".

    `words` continue a sentence that starts with the op, as "needs a matrix" does. Where they are
    a sentence of their own, as NumPy's are, `operands` lists what the op was given. Where a value
    does not fit an annotation, they continue from its `source`, such as 'argument "x"', and the
    `part` of it that is at fault, such as "[0].weight".
    """

    kind: Fault
    words: str
    op: str = ""
    sizes: tuple[Size, Size] | None = None
    operands: tuple[str, ...] | None = None
    source: str = ""
    part: str = ""

    def __str__(self) -> str:
        if self.source:
            return f"{self.source}{self.part} {self.words}"
        if self.operands:
            return f"{self.op} of {' and '.join(self.operands)}: {self.words}"
        if self.operands is not None:
            return f"{self.op}: {self.words}"
        return f"{self.op} {self.words}" if self.op else self.words

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        # A pickled error leaves this behind: a size's key may be any object of the caller's.
        return type(None), ()

    def error(self, cls: type[Exception] | None = None) -> Exception:
        """The exception to raise, of the class that goes with the kind unless one is given."""
        error = (cls or _CLASSES[self.kind])(str(self))
        vars(error)["refusal"] = self
        return error


def refused(kind: Fault, words: str, op: str = "", cls: type[Exception] | None = None) -> Exception:
    """The error for any kind but "size". Without `op`, the op that is running is put in later."""
    return Refusal(kind, words, op).error(cls)


def clash(words: str, first: Size, second: Size) -> Exception:
    """The error for two sizes that must be equal."""
    return Refusal("size", words, sizes=(first, second)).error()


def mismatch(
    words: str,
    shape: Sequence[object],
    wanted: Sequence[object],
    *,
    broadcasts: bool = False,
    cls: type[Exception] | None = None,
) -> Exception:
    """The error for a shape that is not the wanted one, or does not broadcast to it."""
    pairs = list(zip(_until_segment(shape[::-1]), _until_segment(wanted[::-1]), strict=False))
    if not broadcasts:
        pairs[:0] = zip(_until_segment(shape), _until_segment(wanted), strict=False)
    if not _has_more_axes(shape, wanted) and (broadcasts or not _has_more_axes(wanted, shape)):
        for pair in pairs:
            if are_distinct(*pair) and not (broadcasts and pair[0] == 1):
                return Refusal("size", words, sizes=pair).error(cls)
    return refused("rank", words, cls=cls)


def refusal_of(error: Exception) -> Refusal:
    """An error's record. For one that has none, its class tells the kind."""
    carried: Refusal | None = getattr(error, "refusal", None)
    kinds: tuple[Fault, ...] = ("shape", "dtype", "index", "type")
    kind: Fault = next((kind for kind in kinds if isinstance(error, _CLASSES[kind])), "value")
    return carried or Refusal(kind, str(error))


def reworded(error: Exception, words: str, cls: type[Exception] | None = None) -> Exception:
    """The same refusal in other words."""
    return replace(refusal_of(error), words=words).error(cls or type(error))


def extended(error: Exception, more: str) -> Exception:
    """The same refusal, with more words at its end."""
    return reworded(error, refusal_of(error).words + more)


def combined(errors: Sequence[Exception], most: int | None = None) -> Exception:
    """The first refusal, followed by the messages of the others that say something else."""
    messages = list(dict.fromkeys(map(str, errors)))
    return extended(errors[0], "".join(f"; {message}" for message in messages[1:most]))


def attributed(error: Exception, op: str) -> Exception:
    """The same refusal, as one of this op."""
    return replace(refusal_of(error), op=op).error(type(error))


def blamed(source: str, error: Exception) -> Exception:
    """The same refusal, as one of the value that `source` names."""
    return replace(refusal_of(error), source=source).error(type(error))


def _until_segment(shape: Sequence[object]) -> list[Size]:
    axes = takewhile(lambda axis: isinstance(axis, Size), shape)
    return [axis for axis in axes if isinstance(axis, Size)]


def _has_more_axes(shape: Sequence[object], other: Sequence[object]) -> bool:
    is_ranked = len(_until_segment(other)) == len(other)
    return is_ranked and sum(isinstance(axis, Size) for axis in shape) > len(other)
