"""The PyTorch dialect."""

from collections.abc import Mapping
from functools import wraps
from typing import Final

from typedtensor._rules.dialect import Dialect
from typedtensor._rules.specs import Rule, Untracked
from typedtensor._rules.torch import (
    algebra,
    creation,
    elementwise,
    functional,
    indexing,
    layers,
    reductions,
    shaping,
)
from typedtensor._rules.torch.dtypes import NAMES

_FROM_NUMPY: Final = {"axis": "dim", "keepdims": "keepdim"}
_TAKING_SIZES: Final = (
    "zeros ones empty rand randn Tensor.new_zeros Tensor.new_ones Tensor.new_empty "
    "Tensor.view Tensor.reshape Tensor.permute Tensor.expand Tensor.repeat Tensor.tile"
)
# The items of each class of `torch.return_types` that a rule gives.
RESULT_FIELDS: Final = {
    **dict.fromkeys(("max", "min", "median", "kthvalue"), "values indices"),
    **dict.fromkeys(("sort", "topk", "cummax", "cummin"), "values indices"),
    "aminmax": "min max",
}


def _with_common_options(rule: Rule) -> Rule:
    """Every op takes NumPy's names for its options, and `out=`, which it resizes."""

    @wraps(rule)
    def taking(*args: object, **options: object) -> object:
        renamed = {_FROM_NUMPY.get(name, name): value for name, value in options.items()}
        if renamed.pop("out", None) is not None:
            raise Untracked
        return rule(*args, **renamed)

    return taking


def _table(prefix: str, *parts: Mapping[str, Rule]) -> dict[str, Rule]:
    return {prefix + name: _with_common_options(r) for part in parts for name, r in part.items()}


# Each of these is both a function and a method.
_SHARED: Final = [family.SHARED for family in (elementwise, reductions, shaping, indexing, algebra)]
_FUNCTIONS: Final = (creation, elementwise, reductions, shaping, algebra, functional)
_METHODS: Final = (creation, elementwise, reductions, shaping, indexing, algebra)

DIALECT: Final = Dialect(
    "torch",
    "Tensor",
    functions=_table("", *_SHARED, *(family.FUNCTIONS for family in _FUNCTIONS)),
    methods=_table("Tensor.", *_SHARED, *(family.METHODS for family in _METHODS)),
    attributes=_table("Tensor.", creation.ATTRIBUTES, elementwise.ATTRIBUTES, shaping.ATTRIBUTES),
    taking_sizes=frozenset(_TAKING_SIZES.split()),
    converting={"Tensor.numpy": "numpy"},
    layers=layers.RULES,
    queries=frozenset(("shape", "size", "ndim", "dim", "ndimension", "numel", "nelement", "dtype")),
    constants={f"torch._C.{name}": dtype for name, dtype in NAMES.items()},
)
