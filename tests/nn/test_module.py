"""What belongs to a module, and its modes, copies and printed forms."""

import copy
import pickle
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

import typedtensor as tt
from typedtensor import nn
from typedtensor.testing import assert_close


class Tied(nn.Module):
    def __init__(self, width=3):
        super().__init__()
        self.width = width
        self.embed = nn.Embedding(5, width)
        self.norm = nn.BatchNorm1d(width)
        self.head = nn.Linear(width, 5, bias=False)
        self.head.weight = self.embed.weight
        self.steps = nn.Buffer(tt.zeros(()))
        self.register_buffer("mask", tt.ones(width), persistent=False)
        self.scratch = tt.ones(2)

    def __call__(self, tokens):
        return self.head(self.norm(self.embed(tokens)) * self.mask)


@dataclass
class Holder(nn.Module):
    plain: object
    listed: object
    keyed: object


def names(named):
    return [name for name, _ in named]


def test_a_tied_weight_is_one_parameter_under_two_keys():
    model = Tied()
    assert names(model.named_parameters()) == ["embed.weight", "norm.weight", "norm.bias"]
    assert list(model.state_dict()) == [
        "steps",
        "embed.weight",
        "norm.weight",
        "norm.bias",
        "norm.running_mean",
        "norm.running_var",
        "norm.num_batches_tracked",
        "head.weight",
    ]
    assert names(model.named_buffers(recurse=False)) == ["steps", "mask"]
    assert list(model.parameters(recurse=False)) == []


def test_a_tied_weight_gets_the_sum_of_its_gradients():
    tied, tokens = Tied(), tt.tensor([0, 1, 1, 4])
    apart = copy.deepcopy(tied)
    apart.head.weight = nn.Parameter(apart.embed.weight)
    for model in (tied, apart):
        nn.functional.cross_entropy(model(tokens), tokens).backward()
    assert_close(tied.head.weight.grad, apart.head.weight.grad + apart.embed.weight.grad)
    tied.zero_grad()
    assert all(parameter.grad is None for parameter in tied.parameters())


def test_containers_name_their_items():
    one, two, three = (nn.Linear(1, 1, bias=False) for _ in range(3))
    plain = {"a": [nn.Parameter(tt.ones(1)), (one, "text")]}
    model = Holder(plain, nn.ModuleList([nn.ReLU()]), nn.ModuleDict(last=three))
    model.listed.append(nn.Sequential(tt.tanh, two))
    assert list(model.state_dict()) == [
        "plain.a.0",
        "plain.a.1.0.weight",
        "listed.1.1.weight",
        "keyed.last.weight",
    ]
    assert names(model.named_children()) == ["plain.a.1.0", "listed", "keyed"]
    assert list(pickle.loads(pickle.dumps(model)).state_dict()) == list(model.state_dict())


def test_apply_visits_children_first_and_shared_modules_once():
    shared, seen = nn.ReLU(), []
    inner = nn.Sequential(shared)
    outer = nn.Sequential(inner, shared)
    assert outer.apply(seen.append) is outer
    assert seen == [shared, inner, outer]
    assert names(outer.named_modules()) == ["", "0", "0.0"]


@pytest.mark.parametrize("method", ["parameters", "state_dict", "eval", "zero_grad", "summary"])
@pytest.mark.parametrize("in_list", [False, True])
def test_a_module_that_holds_its_parent_is_refused(method, in_list):
    model = Tied()
    model.head.owner = [model] if in_list else model
    with pytest.raises(ValueError, match=r"Tied holds itself, as head\.owner"):
        getattr(model, method)()
    with pytest.raises(ValueError, match=r"Linear holds itself, as owner\.(0\.)?head"):
        getattr(model.head, method)()
    assert model.training
    assert repr(model).count("...") == 1


def test_a_parent_in_a_namespace_is_no_child():
    model = Tied()
    model.head.owner = SimpleNamespace(module=model)
    assert list(model.head.state_dict()) == ["weight"]
    twin = copy.deepcopy(model)
    assert twin.head.owner.module is twin


def test_containers_are_hashed_by_identity():
    model = nn.Sequential(nn.ReLU())
    model.extras = nn.ModuleList([nn.ModuleDict(), nn.ModuleDict()])
    assert len(set(model.modules())) == 5


def test_sequential_is_a_sequence():
    model = nn.Sequential(nn.Linear(2, 3), tt.tanh, nn.Linear(3, 1))
    x = tt.ones(2)
    assert len(model) == 3
    assert model(x).item() == model[-1](model[:2](x)).item()


@pytest.mark.parametrize("layer", [[nn.ReLU()], nn.ReLU, None])
def test_sequential_refuses_what_is_not_a_layer(layer):
    with pytest.raises(TypeError, match="argument 1"):
        nn.Sequential(nn.ReLU(), layer)


def test_sequential_runs_named_layers_in_order():
    widen, narrow = nn.Linear(2, 3, bias=False), nn.Linear(3, 1, bias=False)
    added = nn.Sequential()
    added.add_module("widen", widen)
    added.narrow = narrow
    x = tt.ones(2)
    for model in (added, nn.Sequential({"widen": widen, "narrow": narrow})):
        assert list(model.state_dict()) == ["widen.weight", "narrow.weight"]
        assert (len(model), model[0], model.narrow) == (2, widen, narrow)
        assert model(x).tolist() == narrow(widen(x)).tolist()
    with pytest.raises(TypeError, match="argument squash is of type"):
        nn.Sequential({"squash": tt.tanh})


def test_a_forward_that_would_be_ignored_is_an_error():
    class Dispatching(nn.Module):
        def __call__(self, x):
            return self.forward(x)

    def ported(base):
        return type("Ported", (base,), {"forward": lambda self, x: x + 1})()

    assert ported(Dispatching)(1) == 2
    for base in (nn.Module, nn.Identity):
        with pytest.raises(TypeError, match=r"Ported defines forward.*rename it to __call__"):
            ported(base)(tt.ones(1))


def test_gradients_are_dropped_or_zeroed():
    layer = nn.Linear(2, 1)
    layer.weight.grad = tt.ones((1, 2))
    layer.zero_grad(set_to_none=False)
    assert (layer.weight.grad.tolist(), layer.bias.grad) == ([[0, 0]], None)
    layer.zero_grad()
    assert layer.weight.grad is None


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: nn.GELU("fast"), ValueError, "GELU needs approximate"),
        (lambda: nn.MSELoss(reduction="avg"), ValueError, "MSELoss needs reduction"),
        (lambda: nn.utils.clip_grad_norm_(nn.ReLU(), 1), TypeError, r"parameters\(\), not ReLU"),
        (lambda: tt.optim.SGD([tt.ones(1)], lr="1e-3"), ValueError, "lr >= 0, not '1e-3'"),
        (lambda: tt.optim.lr_scheduler.StepLR(nn.ReLU(), 1), TypeError, "needs an optimizer"),
    ],
)
def test_a_mistake_in_setting_up_is_named_at_once(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


def test_modes_reach_every_module_through_overrides():
    class Frozen(nn.Dropout):
        def train(self, mode=True):
            return super().train(False)

    model = nn.Sequential(Tied(), Frozen())
    assert not any(module.training for module in model.eval().modules())
    assert [module.training for module in model.train().children()] == [True, False]


def test_a_frozen_parameter_gets_no_gradient():
    model = nn.Sequential(nn.Linear(2, 2).requires_grad_(False), nn.Linear(2, 1))
    model(tt.ones(2)).backward()
    assert [parameter.grad is None for parameter in model.parameters()] == [
        True,
        True,
        False,
        False,
    ]


def test_a_plain_tensor_cannot_replace_a_parameter():
    layer = nn.Linear(2, 2)
    with pytest.raises(TypeError, match=r"Linear\.weight is a Parameter"):
        layer.weight = tt.ones((2, 2))
    with tt.no_grad():
        layer.weight *= 0
    layer.bias = None
    assert names(layer.named_parameters()) == ["weight"]
    assert layer(tt.ones(2)).tolist() == [0, 0]


def test_a_buffer_stays_one_when_assigned():
    model = copy.deepcopy(Tied())
    model.steps = model.steps + 1
    model.mask *= 2
    assert model.state_dict()["steps"].item() == 1
    assert "mask" not in model.state_dict()


def test_a_parameter_is_a_leaf_with_memory_of_its_own():
    source = tt.ones(2, requires_grad=True) * 2
    parameter = nn.Parameter(source)
    nn.init.zeros_(parameter)
    assert parameter.is_leaf
    assert source.tolist() == [2, 2]
    assert type(parameter * 2) is tt.Tensor
    with pytest.raises(tt.DTypeError):
        nn.Parameter(tt.arange(2))
    with pytest.raises(TypeError, match="Parameter needs a Tensor, not list"):
        nn.Parameter([1.0])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_is_independent_and_keeps_ties(clone):
    model, tokens = Tied().eval(), tt.arange(3)
    twin = clone(model)
    assert twin.head.weight is twin.embed.weight
    assert list(twin.state_dict()) == list(model.state_dict())
    assert twin(tokens).tolist() == model(tokens).tolist()
    twin(tokens).sum().backward()
    assert twin.head.weight.grad is not None
    assert model.head.weight.grad is None


def test_to_converts_in_place_and_outdates_old_graphs():
    model, tokens = Tied(), tt.arange(3)
    weight, loss = model.embed.weight, model(tokens).sum()
    loss.backward(retain_graph=True)
    assert model.to(tt.float64) is model
    assert model.head.weight is weight
    assert weight.grad.dtype is model.mask.dtype is model(tokens).dtype is tt.float64
    assert model.norm.num_batches_tracked.dtype is tt.int64
    with pytest.raises(tt.GradientError):
        loss.backward()
    with pytest.raises(tt.DTypeError, match="floating"):
        model.to(tt.int32)


def test_repr_and_summary():
    model = Tied(4)
    model.norm.requires_grad_(False)
    assert repr(model).splitlines() == [
        "Tied(",
        "  width=4",
        "  (embed): Embedding(num_embeddings=5, embedding_dim=4)",
        "  (norm): BatchNorm1d(num_features=4)",
        "  (head): Linear(in_features=4, out_features=5, bias=False)",
        ")",
    ]
    assert model.summary().endswith("28 parameters, 20 trainable")
    assert nn.ReLU().summary() == "0 parameters, 0 trainable"


def test_a_layer_is_a_callable_module():
    assert isinstance(nn.ReLU(), nn.Layer)
    assert not isinstance(nn.ModuleList(), nn.Layer)
    assert not isinstance(tt.tanh, nn.Layer)
