"""The NumPy dialect. Shapes come from the shared rules, and dtypes from NumPy's own promotion."""

from collections.abc import Mapping
from typing import Final

from typedtensor._rules.dialect import Dialect
from typedtensor._rules.numpy import (
    creation,
    indexing,
    joining,
    linalg,
    products,
    random,
    reductions,
    reshaping,
    scipy,
    ufuncs,
)
from typedtensor._rules.specs import Rule, Untracked


def _where(condition: object, /, *choices: object) -> object:
    if len(choices) == 2:
        return ufuncs.where(condition, *choices)
    if choices:
        raise Untracked
    return indexing.nonzero(condition)


def _of_array(*tables: Mapping[str, Rule]) -> dict[str, Rule]:
    return {f"ndarray.{name}": rule for table in tables for name, rule in table.items()}


_WITH_METHODS: Final = (creation, indexing, products, reductions, reshaping, ufuncs)
_FAMILIES: Final = (*_WITH_METHODS, joining, linalg, random, scipy)
_INDEXERS: Final = {**creation.INDEXERS, **joining.INDEXERS}

DIALECT: Final = Dialect(
    "numpy",
    "ndarray",
    functions={
        **{name: rule for family in _FAMILIES for name, rule in family.FUNCTIONS.items()},
        "where": _where,
    },
    methods={
        **_of_array(*(family.METHODS for family in _WITH_METHODS)),
        **{f"{name}.__getitem__": rule for name, rule in _INDEXERS.items()},
        **random.METHODS,
    },
    attributes=_of_array(reshaping.ATTRIBUTES, ufuncs.ATTRIBUTES),
    neighbours=frozenset({"scipy"}),
    taking_sizes=frozenset(
        {"ndarray.reshape", "ndarray.transpose"}
        | {f"random.{owner}{name}" for owner in ("", "RandomState.") for name in ("rand", "randn")}
    ),
)
