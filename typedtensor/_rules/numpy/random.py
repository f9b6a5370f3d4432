"""`numpy.random`: its functions, and the methods of `Generator` and `RandomState`."""

from functools import partial
from inspect import signature
from typing import Final

from typedtensor._rules.numpy.dtypes import asked
from typedtensor._rules.numpy.operands import array, remaining, require_shape
from typedtensor._rules.promotion import KIND
from typedtensor._rules.reshaping import broadcast_to, require_sizes
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    Shape,
    broadcast,
    replace_axis,
    size_at,
    split_last,
    with_rank,
)
from typedtensor._rules.specs import (
    ANY_DTYPE,
    Rule,
    Scalar,
    TensorSpec,
    Untracked,
    as_shape,
    as_size,
    by_name,
    scalar_kind,
)

# Each distribution's dtype, and the names of the parameters that come before `size`.
DISTRIBUTIONS: Final = {
    **dict.fromkeys(("normal", "laplace", "logistic", "gumbel"), "float64 loc scale"),
    **dict.fromkeys(("exponential", "rayleigh"), "float64 scale"),
    **dict.fromkeys(("chisquare", "standard_t"), "float64 df"),
    **dict.fromkeys(("pareto", "weibull", "power"), "float64 a"),
    **dict.fromkeys(("binomial", "negative_binomial"), "int64 n p"),
    "uniform": "float64 low high",
    "lognormal": "float64 mean sigma",
    "beta": "float64 a b",
    "gamma": "float64 shape scale",
    "vonmises": "float64 mu kappa",
    "triangular": "float64 left mode right",
    "standard_cauchy": "float64",
    "poisson": "int64 lam",
    "geometric": "int64 p",
}


def drawn(description: str, /, *args: object, **options: object) -> object:
    dtype, *names = description.split()
    given = dict(zip([*names, "size"], args, strict=False)) | options
    if len(given) < len(args) + len(options) or not given.keys() <= {*names, "size"}:
        raise Untracked
    size = given.pop("size", None)
    shape = _batch(size, *(array(parameter).shape for parameter in given.values()))
    if size is None and not shape:
        return Scalar(KIND[dtype])
    if shape == ANY_SHAPE and not isinstance(size, tuple):
        raise Untracked
    return TensorSpec(dtype, shape)


def standard(size: object = None, dtype: object = None) -> object:
    result = drawn("float64", size)
    return result.with_dtype(asked(dtype, "float64")) if isinstance(result, TensorSpec) else result


def rand(*sizes: object) -> object:
    return TensorSpec("float64", require_sizes(as_shape(sizes))) if sizes else Scalar("floating")


def randint(low: object, high: object = None, size: object = None, dtype: object = None) -> object:
    # Unlike a distribution, this does not hold its bounds to the size.
    bounds = (low, 0 if high is None else high) if size is None else (0, 0)
    result = drawn("int64 low high", *bounds, size)
    if not isinstance(result, TensorSpec):
        # Whether this is one of Python's integers depends on the class and on the dtype.
        raise Untracked
    return result.with_dtype(asked(dtype, "int64"))


def integers(
    low: object,
    high: object = None,
    size: object = None,
    dtype: object = None,
    endpoint: object = 0,
) -> object:
    return randint(low, high, size, dtype)


def choice(
    a: object,
    size: object = None,
    replace: object = True,
    p: object = None,
    axis: object = 0,
    shuffle: object = True,
) -> object:
    population = _population(a)
    if p is not None:
        require_shape(array(p).shape, (size_at(population.shape, axis),), "probabilities")
    if size is None and (scalar_kind(a) or population.dtype == ANY_DTYPE):
        raise Untracked
    picks = () if size is None else require_sizes(as_shape(size))
    return remaining(population.with_shape(replace_axis(population.shape, axis, *picks)))


def legacy_choice(
    a: object, size: object = None, replace: object = True, p: object = None
) -> object:
    population = _population(a)
    vector = population.with_shape(with_rank(population.shape, 1, "an array"))
    return choice(a if scalar_kind(a) else vector, size, replace, p)


def permutation(x: object, axis: object = 0) -> TensorSpec:
    size_at(_population(x).shape, axis)
    return _population(x)


def permuted(x: object, *, axis: object = None) -> TensorSpec:
    size_at(array(x).shape, axis)
    return array(x)


def multivariate_normal(
    mean: object,
    cov: object,
    size: object = None,
    check_valid: object = "warn",
    tol: object = 0,
    *,
    method: object = "svd",
) -> TensorSpec:
    (length,) = with_rank(array(mean).shape, 1, "a mean")
    square = require_shape(array(cov).shape, (length, length), "a covariance")
    return TensorSpec("float64", (*_batch(size), square[0]))


def dirichlet(alpha: object, size: object = None) -> TensorSpec:
    return TensorSpec("float64", (*_batch(size), *with_rank(array(alpha).shape, 1, "an array")))


def multinomial(n: object, pvals: object, size: object = None) -> TensorSpec:
    batch, outcomes = split_last(array(pvals).shape, 1, "an array")
    return TensorSpec("int64", (*_batch(size, array(n).shape, batch), *outcomes))


def _batch(size: object, *parameters: Shape) -> Shape:
    shape = broadcast(*parameters)
    return shape if size is None else broadcast_to(TensorSpec(shape=shape), size).shape


def _population(a: object) -> TensorSpec:
    """An integer stands for the range up to it."""
    if scalar_kind(a) == "integer":
        return TensorSpec("int64", (as_size(a),))
    if array(a).shape in ((), ANY_SHAPE):
        return TensorSpec()
    return array(a)


def _of_instance(rule: Rule, /, source: object, *args: object, **options: object) -> object:
    try:
        signature(rule).bind(*args, **options)
    except TypeError:
        raise Untracked from None
    return rule(*args, **options)


_SHARED: Final[dict[str, Rule]] = {
    **{name: partial(drawn, description) for name, description in DISTRIBUTIONS.items()},
    **dict.fromkeys(("random", "standard_normal", "standard_exponential"), standard),
    **by_name(permutation, multivariate_normal, dirichlet, multinomial),
}
_LEGACY: Final[dict[str, Rule]] = {
    **_SHARED,
    **dict.fromkeys(("rand", "randn"), rand),
    "random_sample": standard,
    "randint": randint,
    "choice": legacy_choice,
}
_CLASSES: Final = {
    "RandomState": _LEGACY,
    "Generator": {**_SHARED, **by_name(integers, choice, permuted)},
}
FUNCTIONS: Final = {f"random.{name}": rule for name, rule in _LEGACY.items()}
METHODS: Final[dict[str, Rule]] = {
    f"random.{owner}.{name}": partial(_of_instance, rule)
    for owner, rules in _CLASSES.items()
    for name, rule in rules.items()
}
