"""Whatever a program does with views, writes and shared buffers, its gradient is right or refused.

Each program also runs on complex NumPy arrays, where a tiny imaginary step in one input element
gives a finite difference that is exact to rounding.
"""

import operator
import random
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

import typedtensor as tt

STEP = 1e-30
START = np.array([[[0.3, -0.8], [1.1, 0.6]], [[-0.5, 0.9], [0.2, -1.2]]])
WEIGHTS = np.array([[1.0, -2.0], [0.5, 3.0]])

PURE = {
    "add": lambda xp, a, b: a + b,
    "multiply": lambda xp, a, b: a * b,
    "matmul": lambda xp, a, b: a @ b,
    "sin": lambda xp, a, b: xp.sin(a),
    "tanh": lambda xp, a, b: xp.tanh(a),
    "gather": lambda xp, a, b: a[[1, 1]] * b[0],
    "sum": lambda xp, a, b: a - b.sum(axis=0),
    "copy": lambda xp, a, b: a.copy(),
}
VIEWS = {
    "transpose": lambda a: a.T,
    "reverse": lambda a: a[::-1],
    "whole": lambda a: a[None][0],
}
WRITES = {
    "iadd": lambda xp, a, b: operator.iadd(a, b),
    "imul": lambda xp, a, b: operator.imul(a, b),
    "out": lambda xp, a, b: xp.multiply(b, b, out=a),
    "tanh_out": lambda xp, a, b: xp.tanh(b, out=a),
    "set_row": lambda xp, a, b: operator.setitem(a, 0, b[1]),
    "set_rows": lambda xp, a, b: operator.setitem(a, [1, 0], b * 2),
    "set_constant": lambda xp, a, b: operator.setitem(a, (0, 1), 0.7),
    "through_row": lambda xp, a, b: operator.imul(a[1], b[0]),
}
ESCAPES = ["detach", "asarray", "no_grad_write", "dlpack_write", "buffer_write", "buffer_operand"]
KINDS = [*PURE, *PURE, *VIEWS, *WRITES, *ESCAPES]


class Ours:
    def __init__(self):
        self.leaves = [tt.tensor(values, requires_grad=True) for values in START]
        self.buffer = WEIGHTS / 4
        self.pool = [*self.leaves, tt.asarray(self.buffer), tt.tensor(WEIGHTS / 3)]
        self.pool += [self.leaves[0] * self.leaves[1], self.leaves[0] + 1]

    def do(self, kind, i, j):
        a, b = self.pool[i], self.pool[j]
        if kind in PURE:
            self.pool.append(PURE[kind](tt, a, b))
        elif kind in VIEWS:
            self.pool.append(VIEWS[kind](a))
        elif kind in WRITES:
            WRITES[kind](tt, a, b)
        elif kind == "detach":
            self.pool.append(a.detach())
        elif kind == "asarray":
            self.pool.append(tt.asarray(a))
        elif kind == "buffer_operand":
            self.pool.append(self.buffer * a)
        elif kind == "no_grad_write":
            with tt.no_grad():
                a *= 0.5
        elif kind == "dlpack_write":
            np.from_dlpack(a.detach())[...] *= 0.5
        else:
            self.buffer += 0.25


class Reference:
    """Each entry of the pool is an array, and whether it is read as a constant."""

    def __init__(self, element):
        self.start = START.astype(complex)
        self.start[element] += STEP * 1j
        self.buffer = WEIGHTS / 4 + 0j
        x, y = self.start
        self.pool = [(z, False) for z in (x, y, self.buffer, WEIGHTS / 3 + 0j, x * y, x + 1)]

    def read(self, i):
        array, constant = self.pool[i]
        return array.real + 0j if constant else array.copy()

    def do(self, kind, i, j):
        array, constant = self.pool[i]
        if kind in PURE:
            self.pool.append((PURE[kind](np, self.read(i), self.read(j)), False))
        elif kind in VIEWS:
            self.pool.append((VIEWS[kind](array), constant))
        elif kind in WRITES:
            changed = self.read(i)
            WRITES[kind](np, changed, self.read(j))
            self.store(array, changed, untracked=constant)
        elif kind in ("detach", "asarray"):
            self.pool.append((array, constant or kind == "detach"))
        elif kind == "buffer_operand":
            self.pool.append((self.buffer * self.read(i), False))
        elif kind == "buffer_write":
            self.buffer += 0.25
        else:
            self.store(array, array.real * 0.5, untracked=True)

    def store(self, array, values, untracked):
        # A leaf stays the variable of differentiation when an optimizer moves it.
        is_leaf = np.shares_memory(array, self.start)
        (array.real if untracked and is_leaf else array)[...] = values.real if untracked else values


def attempt(seed, order):
    """Run one program, leaving out the steps that are refused. Says what became of it."""
    rng, ours, done = random.Random(seed), Ours(), []
    for _ in range(rng.randint(2, 8)):
        size = len(ours.pool)
        step = rng.choice(KINDS), max(rng.choices(range(size), k=2)), rng.randrange(size)
        with suppress(tt.GradientError):  # a refused step must leave everything as it was
            ours.do(*step)
            done.append(step)
    used = [4, len(ours.pool) - 1, rng.randrange(len(ours.pool))]
    try:
        loss = sum((ours.pool[i] * WEIGHTS).sum() for i in used) + ours.leaves[0].sum()
        found = tt.autograd.grad(loss, ours.leaves, create_graph=order == 2)
    except tt.GradientError:
        assert {kind for kind, *_ in done} - {*PURE, *VIEWS}, f"refused a pure program: {done}"
        return "refused", done
    for element in np.ndindex(START.shape):
        reference = Reference(element)
        for step in done:
            reference.do(*step)
        expected = sum((reference.read(i) * WEIGHTS).sum() for i in used) + reference.read(0).sum()
        assert loss.item() == pytest.approx(expected.real), (seed, done)
        slope = found[element[0]].numpy()[element[1:]]
        assert slope == pytest.approx(expected.imag / STEP, abs=1e-9), (seed, done, used)
    return "right", done


@pytest.mark.parametrize("order", [1, 2])
def test_a_gradient_is_right_or_refused(order):
    outcomes = [attempt(seed, order) for seed in range(order * 1000, order * 1000 + 800)]
    right = [done for outcome, done in outcomes if outcome == "right"]
    assert 0.6 * len(outcomes) < len(right) < len(outcomes)
    survived = Counter(kind for done in right for kind, *_ in done)
    assert min(survived[kind] for kind in KINDS) >= 5
