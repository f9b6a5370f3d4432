"""HIPS autograd, which also runs on NumPy."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from benchmarks.contenders.functional import FunctionalWorkloads

# It has no types.
autograd, numpy, special = map(
    import_module, ["autograd", "autograd.numpy", "autograd.scipy.special"]
)


def _vjp(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    pullback, out = autograd.make_vjp(function, tuple(range(len(arguments))))(*arguments)
    return out, pullback


WORKLOADS = FunctionalWorkloads(numpy, special.logsumexp, _vjp, lambda function: function)
