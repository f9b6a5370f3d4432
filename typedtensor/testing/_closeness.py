"""Comparing two tensors' values."""

from collections.abc import Mapping
from typing import Any, Final, cast

import numpy as np
from numpy.typing import NDArray

from typedtensor._masked import MaskedTensor
from typedtensor._tensor import Tensor

# (rtol, atol), the same as PyTorch's. Integers and bools must be equal.
_TOLERANCES: Final = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "complex64": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex128": (1e-7, 1e-7),
}
_SHOWN: Final = 5


def assert_close(
    actual: object,
    expected: object,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_dtype: bool = True,
) -> None:
    """Assert that two tensors have one shape, one dtype and nearly the same values.

    Values are close where `abs(actual - expected) <= atol + rtol * abs(expected)`. Shapes are
    never broadcast. Masked tensors must miss the same values, and what they hide is ignored.

    Parameters
    ----------
    actual, expected
        Tensors, masked tensors, NumPy arrays, or Python numbers and nested lists of them. Python
        values have no dtype to compare, and `None` in a list is a missing value. Or two dicts,
        lists or tuples of such, which are compared item by item.
    rtol, atol
        By default those of the coarser dtype: 1.3e-6 and 1e-5 for `float32`, zero for integers.
    equal_nan
        Whether NaN is close to NaN.
    check_dtype
        Whether the dtypes must be the same.

    Raises
    ------
    AssertionError
        With the number of values that differ, and the places where they differ most.

    Examples
    --------
    >>> assert_close(tt.tensor([0.1, 0.2]) * 3, [0.3, 0.6])
    >>> assert_close(tt.tensor([1.0, 2.5]), [1.0, 2.0])
    Traceback (most recent call last):
    AssertionError: 1 of 2 values differ (rtol=1.3e-06, atol=1e-05)
      at [1]: 2.5, expected 2.0 (off by 0.5)
    """
    __tracebackhide__ = True
    if (got_items := _items(actual)) is not None and (items := _items(expected)) is not None:
        if got_items.keys() != items.keys():
            raise AssertionError(f"the items are {list(got_items)}, expected {list(items)}")
        options = {"rtol": rtol, "atol": atol, "equal_nan": equal_nan, "check_dtype": check_dtype}
        for key, item in items.items():
            try:
                assert_close(got_items[key], item, **cast(Any, options))
            except AssertionError as error:
                raise AssertionError(f"in item {key!r}, {error}") from None
        return
    got, got_valid, got_dtype = _parts(actual)
    wanted, valid, dtype = _parts(expected)
    if got.shape != wanted.shape:
        raise AssertionError(f"the shape is {got.shape}, expected {wanted.shape}")
    if check_dtype and got_dtype and dtype and got_dtype != dtype:
        raise AssertionError(f"the dtype is {got_dtype}, expected {dtype}")
    names = [name for name in (got_dtype, dtype) if name in _TOLERANCES]
    names = names or [got.dtype.name, wanted.dtype.name]
    default_rtol, default_atol = max(_TOLERANCES.get(name, (0, 0)) for name in names)
    rtol = default_rtol if rtol is None else rtol
    atol = default_atol if atol is None else atol

    with np.errstate(all="ignore"):
        distance = _distance(got, wanted)
        close = np.isfinite(distance) & (distance <= atol + rtol * np.abs(wanted + 0.0))
        close |= got == wanted
        if equal_nan:
            close |= (got != got) & (wanted != wanted)
    wrong = (got_valid != valid) | (valid & ~close)
    if not wrong.any():
        return

    count = np.count_nonzero(wrong)
    lines = [f"{count} of {wrong.size} values differ (rtol={rtol:g}, atol={atol:g})"]
    worst_first = np.argsort(-np.nan_to_num(distance[wrong], nan=np.inf), kind="stable")
    for place in np.argwhere(wrong)[worst_first[:_SHOWN]].tolist():
        index = tuple(place)
        shown = str(got[index]) if got_valid[index] else "missing"
        shown += f", expected {wanted[index]!s}" if valid[index] else ", expected missing"
        if got_valid[index] and valid[index]:
            shown += f" (off by {distance[index]:.3g})"
        lines.append(f"  at {place}: {shown}")
    if count > _SHOWN:
        lines.append(f"  and {count - _SHOWN} more")
    raise AssertionError("\n".join(lines))


def _items(value: object) -> Mapping[Any, Any] | None:
    """The items by key or position, unless the value reads as one tensor."""
    if isinstance(value, list | tuple) and any(
        isinstance(item, Tensor | MaskedTensor | np.ndarray) or _items(item) for item in value
    ):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else None


def _parts(value: Any) -> tuple[NDArray[Any], NDArray[np.bool_], str | None]:
    """The values, where they are present, and the dtype's name if there is one."""
    if isinstance(value, MaskedTensor):
        values, _, dtype = _parts(value.values)
        return values, value.valid.numpy(), dtype
    if isinstance(value, Tensor | np.ndarray | np.generic):
        values = value.numpy() if isinstance(value, Tensor) else np.asarray(value)
        dtype = values.dtype.name
        if dtype == "bfloat16":
            values = values.astype(np.float32)
        return values, np.ones(values.shape, np.bool_), dtype
    items = np.array(value, dtype=object)
    valid = np.array([item is not None for item in items.flat], np.bool_).reshape(items.shape)
    values = np.array(np.where(valid, items, False).tolist()).reshape(items.shape)
    if values.dtype.kind not in "biufc":
        raise TypeError(f"assert_close compares tensors, arrays and numbers, not {value!r}")
    return values, valid, None


def _distance(left: NDArray[Any], right: NDArray[Any]) -> NDArray[np.float64]:
    # Python's integers neither wrap nor round.
    exact = left.dtype.kind in "biu" and right.dtype.kind in "biu"
    wide = object if exact else np.result_type(left, right, np.float64)
    return np.asarray(abs(left.astype(wide) - right.astype(wide)), np.float64)
