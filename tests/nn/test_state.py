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


def named_network():
    return nn.Sequential({name: nn.Linear(2, 2) for name in "abc"})


def layer_names(model):
    return list(dict.fromkeys(key.rpartition(".")[0] for key in model.state_dict()))


def test_a_slice_keeps_the_keys_of_the_whole():
    mixed = network()
    mixed.head = nn.Linear(2, 2)
    assert layer_names(mixed[1:]) == ["1", "2", "head"]
    assert layer_names(mixed[1:][::2]) == ["1", "head"]
    assert layer_names(named_network()[:-1]) == ["a", "b"]
    assert layer_names(mixed[::-1]) == ["0", "1", "2", "3"]
    assert list(mixed[1:]) == list(mixed)[1:]


@pytest.mark.parametrize("make", [network, named_network])
@pytest.mark.parametrize("part", [slice(1, None), slice(None, None, 2), slice(None, None, -1)])
@pytest.mark.parametrize("strict", [True, False])
def test_a_slice_loads_weights_that_were_numbered_from_zero(make, part, strict):
    saved = nn.ModuleDict(body=nn.Sequential(*make()[part]))
    model = nn.ModuleDict(body=make()[part])
    assert model.load_state_dict(saved.state_dict(), strict) == ([], [])
    assert list(values(model).values()) == list(values(saved).values())


def test_a_slice_takes_its_own_layers_from_the_weights_of_the_whole():
    whole, tail = network(), network()[1:]
    skipped = tail.load_state_dict(whole.state_dict(), strict=False)
    assert skipped == ([], ["0.weight", "0.bias"])
    assert values(tail) == values(whole[1:])


def test_a_layer_added_to_a_slice_hides_no_other():
    tail, saved = network()[1:], nn.Sequential(*network()[1:], nn.Linear(2, 2))
    tail.add_module(str(len(tail)), nn.Linear(2, 2))
    tail.load_state_dict(saved.state_dict())
    assert values(tail) == values(saved)


def test_weights_may_lack_the_count_of_batches_but_not_the_statistics():
    model, state = network(), network().state_dict()
    model(tt.randn((3, 2)))
    del state["2.num_batches_tracked"]
    assert model.load_state_dict(state) == ([], [])
    assert model[2].num_batches_tracked.item() == 1
    del state["2.running_var"]
    with pytest.raises(ValueError, match="running_var is missing"):
        model.load_state_dict(state)
