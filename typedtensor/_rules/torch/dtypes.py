"""PyTorch's promotion, on dtypes of which only the kind may be known."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, reduce
from itertools import product
from typing import Final

from typedtensor._rules.domains import ALL, REAL, Domain, kept
from typedtensor._rules.promotion import KIND, RANK, Kind, inexact, promote, real_part
from typedtensor._rules.refusals import refused
from typedtensor._rules.shapes import is_ranked, least_rank
from typedtensor._rules.specs import (
    ANY_DTYPE,
    LOOSE,
    DTypeSpec,
    PythonType,
    TensorSpec,
    as_dtype,
    as_tensor,
    members,
    require,
    scalar_kind,
)

FLOATING: Final = LOOSE["Floating"]
INEXACT: Final[tuple[Kind, ...]] = ("floating", "complex")
KEPT: Final = Domain(ALL, kept)
REAL_KEPT: Final = Domain(REAL, kept)
FLOATS: Final = Domain(("floating",), kept)
FRACTIONS: Final = Domain(INEXACT, kept)
MAGNITUDES: Final = Domain(INEXACT, real_part)
TO_FRACTIONS: Final = Domain(ALL, inexact)
REAL_TO_FRACTIONS: Final = Domain(REAL, inexact)

# The names below `torch` for each dtype.
NAMES: Final = {
    **{name: name for name in KIND},
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "cfloat": "complex64",
    "cdouble": "complex128",
}
_OF_PYTHON: Final = {"float32": "float64", "complex64": "complex128"}
_AS_COMPLEX: Final = {"float32": "complex64", "bfloat16": "complex64", "float64": "complex128"}
# PyTorch promotes these with no other integer.
_BARE: Final = frozenset(("uint16", "uint32", "uint64"))


def covering(names: Iterable[str]) -> DTypeSpec:
    """What is known of a dtype that is one of these."""
    found = set(names)
    if len(found) == 1 and found <= KIND.keys():
        return found.pop()
    kinds = (LOOSE[name] for name in ("Integer", "Floating", "Complex"))
    return next((kind for kind in kinds if found and found <= {*kind.members}), ANY_DTYPE)


def in_domain(domain: Domain, dtype: DTypeSpec, what: str = "values") -> DTypeSpec:
    require(dtype, domain.kinds, what)
    return covering(domain.gives(name) for name in members(dtype) if KIND[name] in domain.kinds)


def asked(value: object, default: DTypeSpec) -> DTypeSpec:
    """The dtype that `dtype=` asks for. Python's `float` stands for 64 bits."""
    if isinstance(value, PythonType):
        return _OF_PYTHON.get(value, str(value))
    return as_dtype(value, default)


def dtype_of(value: object) -> DTypeSpec:
    return as_tensor(value).dtype


def shape_only(value: object) -> TensorSpec:
    """An operand for a shared rule, which would judge its dtype as ours."""
    return replace(as_tensor(value), dtype=ANY_DTYPE)


def as_complex(dtype: str) -> str:
    """float16 gives complex32, which has no name here."""
    return dtype if KIND[dtype] == "complex" else _AS_COMPLEX.get(inexact(dtype), "?")


def summed(dtype: str) -> str:
    return dtype if KIND[dtype] in INEXACT else "int64"


def index(dtype: str) -> str:
    return "int64"


def promoted(*operands: object) -> DTypeSpec:
    """Tensors with axes count first, then those without, then scalars: each only by its kind."""
    dtypes = [dtype_of(operand) for operand in operands]
    if ANY_DTYPE in dtypes or any(getattr(o, "library", "") == "numpy" for o in operands):
        return ANY_DTYPE
    standings = product(*map(_standings, operands))
    return covering(
        n for ranks in standings for n in _mixed(tuple(zip(ranks, dtypes, strict=True)))
    )


def joined(*operands: object) -> DTypeSpec:
    """The dtype of tensors that are put together, where each counts alike."""
    dtypes = dict.fromkeys(map(dtype_of, operands))
    if ANY_DTYPE in dtypes or not dtypes:
        return ANY_DTYPE
    return covering(_mixed(tuple((0, dtype) for dtype in dtypes)))


def shared(**operands: object) -> DTypeSpec:
    """The one dtype of operands that an op does not promote."""
    given = [(name, dtype_of(value)) for name, value in operands.items() if value is not None]
    (first, known), *others = given
    for name, dtype in others:
        if not (both := {*members(known)} & {*members(dtype)}):
            raise refused("dtype", f"needs one dtype, but {first} is {known} and {name} is {dtype}")
        first, known = name if known == ANY_DTYPE else first, covering(both)
    return known


def require_holds(target: DTypeSpec, result: DTypeSpec) -> None:
    """An op in place may narrow its result, but not lower its kind."""
    if min(map(_rank, members(result))) > max(map(_rank, members(target))):
        raise refused("dtype", f"cannot write {result} values into a tensor of {target}")


def require_index(value: object, what: str = "indices", *, narrow: bool = True) -> None:
    """`narrow` says that int32 will do."""
    allowed = ("int64", "int32") if narrow else ("int64",)
    if not {*allowed} & {*members(dtype := dtype_of(value))}:
        raise refused("dtype", f"needs {' or '.join(allowed)} {what}, not {dtype}")


def _rank(dtype: str) -> int:
    return RANK[KIND[dtype]]


def _standings(operand: object) -> tuple[int, ...]:
    if scalar_kind(operand):
        return (2,)
    shape = as_tensor(operand).shape
    return (0,) if least_rank(shape) else (1,) if is_ranked(shape) else (0, 1)


@cache
def _mixed(operands: tuple[tuple[int, DTypeSpec], ...]) -> frozenset[str]:
    """Each dtype that operands of these standings may give."""
    groups = [
        reduce(_promoted_sets, sets)
        for standing in (2, 1, 0)
        if (sets := [{*members(dtype)} for own, dtype in operands if own == standing])
    ]
    outcomes = reduce(lambda low, high: {_over(a, b) for a in high for b in low}, groups)
    return frozenset(outcomes)


def _promoted_sets(left: set[str], right: set[str]) -> set[str]:
    pairs = ((a, b) for a in left for b in right)
    return {
        promote(a, b)
        for a, b in pairs
        if a == b or not {a, b} & _BARE or max(_rank(a), _rank(b)) > RANK["integer"]
    }


def _over(high: str, low: str) -> str:
    """The dtype of operands of a higher standing with those of a lower."""
    if "?" in (high, low):
        return "?"
    if _rank(low) <= _rank(high):
        return high
    return as_complex(high) if KIND[high] == "floating" else low
