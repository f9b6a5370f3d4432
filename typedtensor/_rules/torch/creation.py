"""PyTorch's ways to make a tensor, to convert one, and to ask one about itself."""

from functools import partial
from typing import Final

from typedtensor._rules import conversion, creation
from typedtensor._rules.dialect import Held
from typedtensor._rules.promotion import KIND
from typedtensor._rules.reshaping import require_sizes
from typedtensor._rules.shapes import Shape, broadcast, is_ranked, size_at
from typedtensor._rules.sizes import SOME, UNKNOWN, product
from typedtensor._rules.specs import (
    ANY_DTYPE,
    DTypeSpec,
    OpenDType,
    PythonType,
    Repeated,
    Rule,
    Scalar,
    TensorSpec,
    Untracked,
    as_shape,
    as_size,
    as_tensor,
    by_name,
    is_listed,
    may_be,
    members,
    require,
    scalar_kind,
    spelled_shape,
)
from typedtensor._rules.torch.dtypes import (
    FLOATING,
    INEXACT,
    NAMES,
    asked,
    dtype_of,
    joined,
    promoted,
)
from typedtensor._rules.torch.elementwise import require_fits


def created(
    shape: Shape,
    default: DTypeSpec,
    /,
    dtype: object = None,
    requires_grad: object = False,
    **options: object,
) -> TensorSpec:
    """A new tensor, given the options that every creation function has."""
    result = asked(dtype, default)
    if requires_grad is True:
        require(result, INEXACT, "values for gradients")
    return TensorSpec(result, require_sizes(shape))


def filled(*sizes: object, size: object = None, **options: object) -> TensorSpec:
    return created(spelled_shape(sizes) if size is None else as_shape(size), "float32", **options)


def random(*sizes: object, **options: object) -> TensorSpec:
    result = filled(*sizes, **options)
    require(result.dtype, INEXACT)
    return result


def like(input: object, **options: object) -> TensorSpec:
    tensor = as_tensor(input)
    return created(tensor.shape, tensor.dtype, **options)


def random_like(input: object, **options: object) -> TensorSpec:
    result = like(input, **options)
    require(result.dtype, INEXACT)
    return result


def full(size: object, fill_value: object, **options: object) -> TensorSpec:
    dtype = dtype_of(fill_value) if scalar_kind(fill_value) else ANY_DTYPE
    return created(as_shape(size), dtype, **options)


def full_like(input: object, fill_value: object, **options: object) -> TensorSpec:
    return like(input, **options)


def tensor(data: object, dtype: object = None, **options: object) -> TensorSpec:
    if isinstance(data, TensorSpec):
        return like(data, dtype=dtype, **options)
    leaves = _leaves(data)
    are_plain = all(scalar_kind(leaf) and not getattr(leaf, "dtype", None) for leaf in leaves)
    default = (joined(*leaves) if leaves else "float32") if are_plain else ANY_DTYPE
    # In a list, a tensor of one element counts as a number.
    has_tensors = any(isinstance(leaf, TensorSpec) for leaf in leaves)
    shape = TensorSpec().shape if has_tensors else as_tensor(data).shape
    return created(shape, default, dtype, **options)


def legacy(default: DTypeSpec, *args: object) -> TensorSpec:
    """`torch.Tensor(2, 3)` takes sizes, and `torch.Tensor([2, 3])` data."""
    if args and all(scalar_kind(size) == "integer" for size in args):
        return created(as_shape(args), default)
    if len(args) == 1 and isinstance(args[0], list):
        return tensor(args[0], default)
    raise Untracked


def from_numpy(ndarray: object, /) -> TensorSpec:
    return like(ndarray)


def eye(n: object, m: object = None, **options: object) -> TensorSpec:
    return created((as_size(n), as_size(n if m is None else m)), "float32", **options)


def arange(
    start: object = 0, end: object = None, step: object = 1, **options: object
) -> TensorSpec:
    bounds = (0, start, step) if end is None else (start, end, step)
    are_numbers = all(map(scalar_kind, bounds))
    shape = creation.arange(*(b if scalar_kind(b) else UNKNOWN for b in bounds)).shape
    return created(shape, promoted(0, *bounds) if are_numbers else ANY_DTYPE, **options)


def linspace(
    start: object, end: object, steps: object, base: object = 10, **options: object
) -> TensorSpec:
    is_real = all(
        dtype_of(b) == ANY_DTYPE or not may_be(dtype_of(b), "complex") for b in (start, end)
    )
    return created((as_size(steps),), "float32" if is_real else "complex64", **options)


def randint(*args: object, size: object = None, **options: object) -> TensorSpec:
    if size is None and not args:
        raise Untracked
    return created(as_shape(args[-1] if size is None else size), "int64", **options)


def vector(default: str, n: object, /, *args: object, **options: object) -> TensorSpec:
    return created((as_size(n),), default, **options)


def normal(mean: object = 0.0, std: object = 1.0, size: object = None, **options: object) -> object:
    if size is not None:
        return random(size, **options)
    return TensorSpec(FLOATING, broadcast(as_tensor(mean).shape, as_tensor(std).shape))


def parameter(data: object, requires_grad: object = True) -> TensorSpec:
    """A module's `to` changes the width of its parameters, so only their kind is sure."""
    result = like(data, requires_grad=requires_grad)
    return result.with_dtype(FLOATING) if result.dtype in FLOATING.members else result


def buffer(data: object, *, persistent: object = True) -> TensorSpec:
    return parameter(data, False)


def new(
    rule: Rule, input: object, /, *args: object, dtype: object = None, **options: object
) -> object:
    """`x.new_zeros(...)` and its like, which take their dtype from `x`."""
    if rule is not filled and len(args) != (2 if rule is full else 1):
        raise Untracked
    return rule(*args, dtype=asked(dtype, dtype_of(input)), **options)


def to(input: object, *args: object, dtype: object = None, **options: object) -> TensorSpec:
    result = asked(dtype, dtype_of(input))
    for given in args[:2] if dtype is None else ():
        if isinstance(given, TensorSpec):
            result = given.dtype
        elif isinstance(given, OpenDType | PythonType) or given in NAMES.values():
            result = asked(given, result)
        elif not isinstance(given, str | None) and not scalar_kind(given):
            result = ANY_DTYPE
    return as_tensor(input).with_dtype(result)


def type_(input: object, dtype: object, **options: object) -> TensorSpec:
    if dtype is None:
        raise Untracked
    return as_tensor(input).with_dtype(asked(dtype, ANY_DTYPE))


def type_as(input: object, other: object) -> TensorSpec:
    return as_tensor(input).with_dtype(dtype_of(other))


def cast(dtype: str, input: object, *, memory_format: object = None) -> TensorSpec:
    return as_tensor(input).with_dtype(dtype)


def same(input: object, /, *args: object, **options: object) -> TensorSpec:
    """An op that moves a tensor or overwrites its values."""
    return like(input)


def copy_(input: object, other: object, non_blocking: object = False) -> TensorSpec:
    require_fits(other, as_tensor(input))
    return like(input)


def size(input: object, dim: object = None) -> object:
    if dim is None:
        return as_tensor(input).shape
    if scalar_kind(dim) != "integer":
        raise Untracked
    return size_at(as_tensor(input).shape, dim)


def rank(input: object) -> object:
    shape = as_tensor(input).shape
    return len(shape) if is_ranked(shape) else SOME


def numel(input: object) -> object:
    shape = as_tensor(input).shape
    return product(shape) if is_ranked(shape) else UNKNOWN


def item(input: object) -> object:
    conversion.item(input)
    kinds = {KIND[name] for name in members(dtype_of(input))}
    return Scalar(kinds.pop()) if len(kinds) == 1 else UNKNOWN


def backward(input: object, gradient: object = None, *args: object, **options: object) -> object:
    return conversion.backward(input, gradient)


def iterate(input: object) -> Held:
    return Held("typing.Iterator", Repeated(conversion.iter_(input)))


def _leaves(data: object) -> list[object]:
    if isinstance(data, Repeated):
        return _leaves(data.item)
    return [leaf for item in data for leaf in _leaves(item)] if is_listed(data) else [data]


_CASTS: Final = {
    **{
        name: NAMES[name]
        for name in ["half", "float", "double", "short", "int", "long", "bool", "bfloat16"]
    },
    "byte": "uint8",
    "char": "int8",
}
_LEGACY: Final = {"": "float", "Float": "float", "Double": "double", "Long": "long", "Int": "int"}
_KEEPING: Final = (
    "contiguous cpu cuda pin_memory requires_grad_ detach_ zero_ fill_ fill_diagonal_ "
    "normal_ uniform_ bernoulli_ exponential_ random_"
)
_INITIALIZERS: Final = (
    "zeros_ ones_ constant_ normal_ uniform_ trunc_normal_ orthogonal_ "
    "xavier_uniform_ xavier_normal_ kaiming_uniform_ kaiming_normal_"
)

FUNCTIONS: dict[str, Rule] = {
    **by_name(full, full_like, tensor, from_numpy, eye, arange, linspace, randint, normal, numel),
    **dict.fromkeys(("zeros", "ones", "empty"), filled),
    **dict.fromkeys(("rand", "randn"), random),
    **dict.fromkeys(("zeros_like", "ones_like", "empty_like"), like),
    **dict.fromkeys(("rand_like", "randn_like"), random_like),
    **dict.fromkeys(("as_tensor", "asarray"), tensor),
    **dict.fromkeys(("hann_window", "hamming_window"), partial(vector, "float32")),
    **{f"{name}Tensor": partial(legacy, NAMES[dtype]) for name, dtype in _LEGACY.items()},
    **{f"nn.init.{name}": same for name in _INITIALIZERS.split()},
    "logspace": linspace,
    "randperm": partial(vector, "int64"),
    "nn.Parameter": parameter,
    "nn.Buffer": buffer,
}
METHODS: dict[str, Rule] = {
    **by_name(to, type_, type_as, size, numel, item, backward),
    **{name: partial(cast, dtype) for name, dtype in _CASTS.items()},
    **dict.fromkeys(_KEEPING.split(), same),
    **dict.fromkeys(("new_zeros", "new_ones", "new_empty"), partial(new, filled)),
    **dict.fromkeys(("dim", "ndimension"), rank),
    "new_full": partial(new, full),
    "new_tensor": partial(new, tensor),
    "numpy": same,
    "copy_": copy_,
    "nelement": numel,
    "__iter__": iterate,
}
ATTRIBUTES: dict[str, Rule] = {"shape": size, "ndim": rank, "dtype": dtype_of}
