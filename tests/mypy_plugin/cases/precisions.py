# mypy: enable-error-code="tensor-precision"
"""Mixed precision: dtype variables, converted modules, and writes that narrow."""

from typing import Literal as L
from typing import TypeVar, assert_type

from common import F64, B, D, F, Ints, K

import typedtensor as tt
from typedtensor import Floating, Shape, Tensor, bfloat16, float32, float64, nn

Real = TypeVar("Real", bound=Floating)
Wide = TypeVar("Wide", float32, float64)
Half = Tensor[bfloat16, Shape[B, D]]


def scaled(x: Tensor[Real, Shape[D]], table: F[D]) -> Tensor[Real, Shape[D]]:
    return x * table * x  # error: return-value


def cast_back(x: Tensor[Real, Shape[D]], table: F[D]) -> Tensor[Real, Shape[D]]:
    return (x * table).astype(x.dtype) * 2.0


def never_narrower(x: Tensor[Wide, Shape[D]], table: F[D]) -> Tensor[Wide, Shape[D]]:
    return x * table


def in_single_precision(x: Tensor[Real, Shape[D]], table: F[D], layer: nn.Linear[D, K]) -> F[D]:
    layer(x)  # error: tensor-dtype
    layer(x * table)
    return x * table


def writes(narrow: F[D], wide: F64[D], ids: Ints[D], any_float: Tensor[Real, Shape[D]]) -> None:
    narrow += wide  # error: tensor-precision
    narrow[:] = wide  # error: tensor-precision
    tt.add(wide, wide, out=narrow)  # error: tensor-precision
    any_float += narrow  # error: tensor-precision
    narrow += wide.astype(float32)
    narrow += any_float
    narrow[ids] = 0.1
    narrow *= ids
    wide += narrow


class Net(nn.Module):
    def __init__(self) -> None:
        self.body = nn.Sequential(nn.Linear(4, 8), nn.ReLU())
        self.gain = nn.Parameter(tt.ones(4))
        self.table = tt.ones(4)

    def __call__(self, x: F[B, L[4]]) -> F[B, L[8]]:
        return self.body(x)

    def for_any_dtype(self, x: Tensor[Real, Shape[B, L[4]]]) -> Tensor[Real, Shape[B, L[8]]]:
        return self.body(x * self.gain)

    def forgets_the_table(self, x: Tensor[Real, Shape[B, L[4]]]) -> Tensor[Real, Shape[B, L[4]]]:
        return x * self.table  # error: return-value


class Outer(nn.Module):
    def __init__(self) -> None:
        self.nets = nn.ModuleList([Net()])
        self.head = nn.Linear(8, 2)

    def halve(self) -> None:
        self.head = self.head.to(bfloat16)


def as_a_value(x: Half[B, L[4]], single: F[B, L[4]]) -> Net:
    assert_type(nn.Linear(4, 2).to(bfloat16)(x), Half[B, L[2]])
    net = Outer().to(bfloat16).nets[0]
    assert_type(net.body(x), Half[B, L[8]])
    assert_type(net.gain * 2, Tensor[bfloat16, Shape[L[4]]])
    assert_type(net.table, F[L[4]])
    net.body(single)  # error: tensor-dtype
    net(x)
    net(x.T)  # error: tensor-shape
    declared: nn.Linear[L[4], L[2]] = nn.Linear(4, 2).to(bfloat16)
    declared(single)
    return net


def as_a_statement(x: Half[B, L[4]], single: F[B, L[4]], given: Net, halve: bool) -> None:
    net, layer, maybe = Net(), nn.Linear(4, 2), Net()
    net.body(single)
    net.to(bfloat16)
    net.body(x)
    net.body(single)  # error: tensor-dtype
    layer = layer.to(bfloat16)
    assert_type(layer(x), Half[B, L[2]])
    given.to(bfloat16)
    given.body(x)
    if halve:
        maybe = maybe.to(bfloat16)
    maybe.body(x)
    maybe.body(single)
    maybe.body(single.T)  # error: tensor-shape
