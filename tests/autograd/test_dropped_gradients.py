"""Python numbers made from what a transform differentiates. Any other warning fails a test."""

import cmath
import math
from concurrent.futures import ThreadPoolExecutor

import pytest

import typedtensor as tt

TRANSFORMS = {
    "grad": lambda f, x: tt.grad(f)(x),
    "value_and_grad": lambda f, x: tt.value_and_grad(f)(x),
    "vjp": tt.vjp,
    "jvp": lambda f, x: tt.jvp(f, x, x),
    "jacobian": lambda f, x: tt.jacobian(f)(x),
    "hessian": lambda f, x: tt.hessian(f)(x),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_every_transform_warns_at_the_line_that_converts(transform):
    with pytest.warns(UserWarning, match="drops its gradient") as caught:
        transform(lambda x: x[0] * math.cos(2 * x[1]), tt.ones(2))
    assert [warning.filename for warning in caught] == [__file__]


def in_a_thread(x):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(float, x).result()


@pytest.mark.parametrize(
    "convert",
    [
        float,
        lambda x: cmath.exp(x).real,
        lambda x: float(x.nullable()),
        lambda x: float(tt.linalg.eigh(x * tt.eye(2)).eigenvalues[0]),
        lambda x: tt.grad(lambda y: y * float(x))(tt.tensor(1.0)),
        in_a_thread,
    ],
)
def test_every_way_to_a_float_warns(convert):
    with pytest.warns(UserWarning, match="drops its gradient"):
        tt.grad(lambda x: x * convert(x))(tt.tensor(2.0))


def test_what_is_meant_as_a_constant_is_quiet():
    weight = tt.tensor(1.0, requires_grad=True)

    def function(x):
        with tt.no_grad():
            paused = float(x)
        freed = weight * weight
        freed.backward()
        constants = x.item(), float(x.detach()), int(x), float(f"{x:.1f}"), float(weight * 2)
        return x * (paused + sum(constants) + float(freed))

    assert tt.grad(function)(tt.tensor(2.0)).item() == 13


def test_the_warning_ends_with_the_transform():
    kept = []

    def failing(x):
        kept.append(x * 2)
        raise KeyError

    with pytest.raises(KeyError):
        tt.grad(failing)(tt.tensor(2.0))
    assert float(kept[0]) == 4
