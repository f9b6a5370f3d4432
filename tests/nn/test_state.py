"""`load_state_dict` loads everything or nothing."""

import numpy as np
import pytest

import typedtensor as tt
from typedtensor import nn


def values(model):
    return {name: tensor.tolist() for name, tensor in model.state_dict().items()}


def network():
    return nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.BatchNorm1d(2))


def test_values_are_copied_into_the_same_parameters():
    source, model = network(), network()
    weight = model[0].weight
    assert model.load_state_dict(source.state_dict()) == ([], [])
    assert values(model) == values(source)
    nn.init.zeros_(source[0].weight)
    assert model[0].weight is weight
    assert weight.requires_grad
    assert values(model) != values(source)


def test_every_misfit_is_listed_and_nothing_changes():
    model, state = network(), network().state_dict()
    before = values(model)
    del state["0.bias"], state["2.bias"]
    state |= {"extra": tt.ones(1), "1.weight": tt.ones((1, 2)), "1.bias": "text"}
    state["2.num_batches_tracked"] = tt.tensor(0.5)
    with pytest.raises(tt.ShapeError) as refusal:
        model.load_state_dict(state)
    assert str(refusal.value).split("\n  ")[1:] == [
        "0.bias is missing",
        "2.bias is missing",
        "extra is unexpected",
        "1.weight has shape (1, 2), not (2, 2)",
        "1.bias is of type str, not a tensor",
        "2.num_batches_tracked is float32, which int64 cannot hold",
    ]
    assert values(model) == before


def test_a_loose_load_skips_names_but_not_shapes():
    layer = nn.Linear(2, 1, dtype=tt.bfloat16)
    skipped = layer.load_state_dict({"bias": np.array([3.0]), "other": None}, strict=False)
    assert (skipped.missing_keys, skipped.unexpected_keys) == (["weight"], ["other"])
    assert (layer.bias.dtype, layer.bias.item()) == (tt.bfloat16, 3)
    with pytest.raises(tt.ShapeError):
        layer.load_state_dict({"bias": tt.ones(())}, strict=False)


@pytest.mark.parametrize("expose", [lambda tensor: tensor, np.asarray, np.from_dlpack])
def test_a_module_can_load_its_own_weights_swapped(expose):
    model = network()
    before, state = values(model), model.state_dict()
    state["0.weight"], state["1.weight"] = expose(state["1.weight"]), expose(state["0.weight"])
    model.load_state_dict(state)
    assert (values(model)["0.weight"], values(model)["1.weight"]) == (
        before["1.weight"],
        before["0.weight"],
    )


def test_a_tied_weight_needs_one_value():
    model = network()
    model[1].weight = model[0].weight
    state = network().state_dict()
    with pytest.raises(ValueError, match=r"1\.weight is tied to 0\.weight"):
        model.load_state_dict(state)
    del state["0.weight"]
    model.load_state_dict(state)
    assert model[0].weight.tolist() == state["1.weight"].tolist()


def test_loading_outdates_a_graph():
    model = network()
    loss = model(tt.eye(2)).sum()
    model.load_state_dict(network().state_dict())
    with pytest.raises(tt.GradientError, match="changed in place"):
        loss.backward()


def test_a_path_is_not_a_state():
    with pytest.raises(TypeError, match="a mapping, not str"):
        network().load_state_dict("model.safetensors")
