"""JAX, with each whole step compiled."""

from collections.abc import Callable
from typing import Any

import jax

from benchmarks import inputs
from benchmarks.contenders.functional import FunctionalWorkloads
from benchmarks.inputs import Step


class JaxWorkloads(FunctionalWorkloads):
    def softmax(self) -> Step:
        return self._forward_and_backward(jax.nn.softmax, inputs.normal("x", *inputs.FOUR_MILLION))

    def gelu(self, approximate: str) -> Step:
        x = inputs.normal("x", *inputs.FOUR_MILLION)
        return self._forward_and_backward(lambda x: jax.nn.gelu(x, approximate == "tanh"), x)

    def attention(self) -> Step:
        def function(*operands: jax.Array) -> jax.Array:
            q, k, v = (x.swapaxes(1, 2) for x in operands)
            return jax.nn.dot_product_attention(q, k, v, is_causal=True).swapaxes(1, 2)

        operands = (inputs.normal(name, *inputs.ATTENTION) for name in "qkv")
        return self._forward_and_backward(function, *operands)


def _prepare(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = jax.jit(function)
    wait: Callable[[Any], Any] = jax.block_until_ready
    return lambda *arguments: wait(compiled(*arguments))


WORKLOADS = JaxWorkloads(jax.numpy, jax.nn.logsumexp, jax.vjp, _prepare)
