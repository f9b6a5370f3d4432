"""Each entry of the PyTorch dialect against PyTorch. Its examples are in `examples.py`."""

import itertools
import random
import warnings

import pytest
import torch
from einops.layers import torch as einops_layers

from tests.dialects.table import Draw, check_entry, described, outcome
from tests.peers.torch_dialect.examples import LAYER_EXAMPLES, examples_of
from tests.peers.torch_dialect.library import TORCH, describe
from typedtensor._rules import catalog
from typedtensor._rules.dialect import map_tensors
from typedtensor._rules.promotion import KIND
from typedtensor._rules.specs import ANY_DTYPE
from typedtensor._rules.torch import DIALECT, RESULT_FIELDS
from typedtensor._rules.torch.dtypes import FLOATING, NAMES, promoted
from typedtensor._rules.torch.layers import EINOPS_LAYERS, LAYERS

# These need an accelerator, and share their rule with `cpu`.
ON_DEVICES = {"Tensor.cuda", "Tensor.pin_memory"}


@pytest.mark.parametrize("path", sorted(DIALECT.rules.keys() - DIALECT.layers.keys() - ON_DEVICES))
def test_entry_agrees_with_torch(path):
    examples = examples_of(path)
    assert examples, f"{path} has no example"
    check_entry(TORCH, path, examples)


@pytest.mark.parametrize("name", LAYERS)
def test_layer_agrees_with_torch(name):
    made, called = LAYER_EXAMPLES[name]
    rng, runs = random.Random(name), 0
    for _ in range(150):
        draw = Draw(TORCH, rng)
        settings, inputs = (eval(f"arguments({text})", {}, draw) for text in (made, called))
        real = outcome(Exception, _real_call, name, settings, inputs)
        told = outcome(catalog.REFUSALS, _told_call, name, settings, inputs)
        call = f"{name}{settings}{described(TORCH, inputs)} gave {told!r}, not {real!r}"
        assert isinstance(told, Exception) == isinstance(real, Exception), call
        if not isinstance(real, Exception):
            runs += 1
            assert map_tensors(_in_float32, told) == real, call
    assert runs


def _real_call(name, settings, inputs):
    home = einops_layers if name in EINOPS_LAYERS else torch.nn
    layer = getattr(home, name)(*settings[0], **settings[1]).eval()
    with warnings.catch_warnings(action="ignore"):
        result = layer(*inputs[0], **inputs[1])
    return described(TORCH, (result, layer.weight if LAYERS[name].weight else None))


def _told_call(name, settings, inputs):
    held = catalog.apply(f"torch.nn.{name}", *settings)
    args, options = described(TORCH, inputs)
    weight = catalog.apply(f"torch.nn.{name}.weight", [held], {}) if LAYERS[name].weight else None
    return catalog.apply(f"torch.nn.{name}.forward", [held, *args], options), weight


def _in_float32(spec):
    """A layer's weights may be of any floating dtype, and here are of the default one."""
    return spec.with_dtype("float32") if spec.dtype == FLOATING else spec


def test_promotion_is_torchs():
    dtypes = [getattr(torch, name) for name in KIND if name not in ("uint16", "uint32", "uint64")]
    tensors = [torch.ones(shape, dtype=dtype) for dtype in dtypes for shape in ((), (2,))]
    for left, right in itertools.product(tensors, [*tensors, True, 2, 1.5, 1j]):
        real = describe(torch.result_type(left, right))
        assert promoted(describe(left), describe(right)) == (real if real in KIND else ANY_DTYPE)


def test_dtypes_have_torchs_names():
    assert {name: describe(getattr(torch, name)) for name in NAMES} == NAMES


def test_results_have_torchs_fields():
    real = {name: getattr(torch.return_types, name).__match_args__ for name in RESULT_FIELDS}
    assert {name: " ".join(fields) for name, fields in real.items()} == RESULT_FIELDS
