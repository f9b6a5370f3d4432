"""NumPy's promotion, and the ways in which its callers spell a dtype."""

import itertools
from collections.abc import Callable
from functools import cache, reduce
from typing import Final

from typedtensor._errors import DTypeError
from typedtensor._rules.promotion import KIND, RANK, Kind, promote, real_part
from typedtensor._rules.refusals import refused
from typedtensor._rules.specs import (
    ANY_DTYPE,
    LOOSE,
    DTypeSpec,
    OpenDType,
    Untracked,
    members,
)

DEFAULT: Final[dict[Kind, str]] = {
    "bool": "bool",
    "integer": "int64",
    "floating": "float64",
    "complex": "complex128",
}
# A Python scalar has only a kind, and takes its width from the arrays that it meets.
WEAK: Final[dict[Kind, str]] = {
    "bool": "bool",
    "integer": "int",
    "floating": "float",
    "complex": "complex",
}
_KIND_OF_WEAK: Final = {name: kind for kind, name in WEAK.items() if kind != "bool"}
_NAMES: Final = tuple(name for name in KIND if name != "bfloat16")
_SPELLINGS: Final = {
    **{name: name for name in _NAMES},
    **{WEAK[kind]: name for kind, name in DEFAULT.items()},
    **{
        f"{code[0]}{size}": f"{code}{8 * size}" for code in ("int", "uint") for size in (1, 2, 4, 8)
    },
    "f2": "float16",
    "f4": "float32",
    "f8": "float64",
    "c8": "complex64",
    "c16": "complex128",
    "f": "float32",
    "d": "float64",
    "single": "float32",
    "double": "float64",
    "?": "bool",
}


def asked(dtype: object, default: DTypeSpec) -> DTypeSpec:
    """The dtype that a `dtype=` argument asks for."""
    match dtype:
        case None:
            return default
        case str() if "(" not in dtype and not dtype[:1].isdigit():
            return _SPELLINGS.get(dtype, ANY_DTYPE)
        case str() | tuple():
            # `(float, 3)` and "3f8" add an axis.
            raise Untracked
    return dtype if isinstance(dtype, OpenDType) else ANY_DTYPE


@cache
def resolved(rule: Callable[..., str], *dtypes: DTypeSpec) -> DTypeSpec:
    """Apply a rule on names to dtypes that may be open. It fails if every choice does.

    An untracked dtype may be one that has no name here, such as `object` or `datetime64`.
    """
    if ANY_DTYPE in dtypes or "bfloat16" in dtypes:
        return ANY_DTYPE
    distinct, results, errors = list(dict.fromkeys(dtypes)), set(), []
    choices = ([name for name in members(dtype) if name != "bfloat16"] for dtype in distinct)
    for names in itertools.product(*choices):
        try:
            results.add(rule(*(names[distinct.index(dtype)] for dtype in dtypes)))
        except DTypeError as error:
            errors.append(error)
    if not results:
        raise errors[-1]
    if len(results) == 1:
        return results.pop()
    categories = (LOOSE[name] for name in ("Integer", "Floating", "Complex", "Number"))
    return next((category for category in categories if results <= {*category.members}), ANY_DTYPE)


def common(*names: str) -> str:
    """The dtype in which operands meet, of which some may be `WEAK`."""
    # Promotion is not associative, and NumPy starts from the highest kind.
    ordered = sorted((name for name in names if name in KIND), key=_casting_order, reverse=True)
    strong = reduce(_promote, ordered, "bool")
    kinds = (_KIND_OF_WEAK[name] for name in names if name not in KIND)
    kind = max(kinds, key=RANK.__getitem__, default=KIND[strong])
    if RANK[kind] <= RANK[KIND[strong]]:
        return strong
    return promote(strong, "complex64") if KIND[strong] == "floating" else DEFAULT[kind]


def narrowest_inexact(*names: str) -> str:
    """What a ufunc such as `sqrt` gives: small integers become small floats."""
    met = common(*names)
    return reduce(_promote, (name if name in KIND else met for name in names), "float16")


def inexact(*names: str) -> str:
    """What division and `mean` give: all integers become doubles."""
    met = common(*names)
    return met if RANK[KIND[met]] >= RANK["floating"] else "float64"


def real_inexact(*names: str) -> str:
    return real_part(inexact(*names))


def double(*names: str) -> str:
    return common(*names, "float64")


def require_same_kind(result: DTypeSpec, target: DTypeSpec) -> None:
    """Refuse what a ufunc will not cast into its output."""
    if min(map(_casting_order, members(result))) > max(map(_casting_order, members(target))):
        raise refused("dtype", f"cannot write {result} values into an array of {target}")


def _casting_order(name: str) -> tuple[int, bool]:
    return RANK[KIND[name]], name.startswith("int")


def _promote(left: str, right: str) -> str:
    low, high = sorted((left, right), key=lambda name: RANK[KIND[name]])
    if KIND[low] == "integer" and KIND[high] != "integer":
        holding = "float16" if low.endswith("t8") else "float32" if "16" in low else "float64"
        return promote(holding, high)
    if "uint64" in (low, high) and (low.startswith("int") or high.startswith("int")):
        return "float64"
    return promote(low, high)
