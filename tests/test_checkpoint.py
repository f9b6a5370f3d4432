from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import typedtensor as tt
from typedtensor import _io, nn
from typedtensor.optim.lr_scheduler import (
    CosineAnnealingLR,
    LambdaLR,
    LinearLR,
    SequentialLR,
    StepLR,
)

# Written by release 0.1.0, during `train(run, 11)`. Every later release must open it as it is.
VERSION_1 = Path(__file__).parent / "fixtures" / "checkpoint_v1.safetensors"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.safetensors"


def new_run(seed, width=3):
    tt.manual_seed(seed)
    model = nn.Sequential(
        nn.Linear(2, width, bias=False), nn.BatchNorm1d(width), nn.Dropout(0.3), nn.Linear(width, 1)
    )
    adam = tt.optim.AdamW(model[:2].parameters(), lr=0.1)
    sgd = tt.optim.SGD(model[3].parameters(), lr=0.1, momentum=0.9)
    phases = [LinearLR(adam, total_iters=2), CosineAnnealingLR(adam, 8)]
    points = tt.sin(tt.arange(24.0)).reshape(12, 2)
    return {
        "model": model,
        "adam": adam,
        "sgd": sgd,
        "warm_up": SequentialLR(adam, phases, [2]),
        "decay": StepLR(sgd, 2),
        "custom": LambdaLR(tt.optim.SGD(model.parameters(), lr=1), lambda step: 2**step),
        "batches": tt.data.batches(points, batch_size=4, shuffle=True),
    }


def steps(run):
    """Train, and stop after each step, in the middle of the loop over the batches."""
    while True:
        for x in run["batches"]:
            run["model"].zero_grad()
            ((run["model"](x) - x[:, :1]) ** 2).mean().backward()
            run["adam"].step()
            run["sgd"].step()
            yield
        for schedule in ("warm_up", "decay", "custom"):
            run[schedule].step()


def train(run, count):
    loop = steps(run)
    assert len(list(islice(loop, count))) == count
    return loop


def weights(run):
    return {name: value.numpy().tobytes() for name, value in run["model"].state_dict().items()}


@pytest.mark.parametrize("pause", [0, 1, 3, 11])
def test_a_resumed_run_is_bit_identical_to_an_unbroken_one(path, pause):
    unbroken = new_run(seed=0)
    train(unbroken, 16)
    broken = new_run(seed=0)
    with closing(train(broken, pause)):
        tt.save_checkpoint(path, **broken, extra={"step": pause})
    resumed = new_run(seed=1)
    train(resumed, 16 - tt.load_checkpoint(path, **resumed)["step"])
    assert weights(resumed) == weights(unbroken)


def test_the_first_version_still_opens_and_resumes():
    run = new_run(seed=1)
    extra = tt.load_checkpoint(VERSION_1, **run)
    assert extra["plain"] == {"step": 11, 0: (None, True, "a", [float("inf")])}
    assert run["warm_up"].get_last_lr() == pytest.approx([0.05 * (1 + np.cos(np.pi / 8))])
    assert run["decay"].get_last_lr() + run["custom"].get_last_lr() == pytest.approx([0.01, 8])
    assert [state["step"] for state in run["adam"].state.values()] == [11] * 3
    train(run, 5)
    assert tt.rand(2).tolist() == extra["random_after_5_more"].tolist()
    output = run["model"].eval()(tt.ones((1, 2)))
    np.testing.assert_allclose(output.numpy(), extra["output_after_5_more"], atol=1e-4)


def test_extra_values_keep_their_types_and_parts_may_be_left_out(path):
    extra = {"best": (float("inf"), None), "seen": {3: [True, "a"]}, "tensor": 2**100}
    run = new_run(seed=0)
    tt.save_checkpoint(path, **run, extra=extra | {"loss": np.float32(0.5)})
    assert tt.load_checkpoint(path) == extra | {"loss": 0.5}
    assert tt.load(path)["model/3.bias"].tolist() == run["model"][3].bias.tolist()


def test_a_checkpoint_that_does_not_fit_lists_why_and_changes_nothing(path):
    saved = new_run(seed=0, width=4)
    train(saved, 1)
    tt.save_checkpoint(path, **saved)
    run = new_run(seed=1) | {"critic": nn.Linear(1, 1)}
    before = weights(run), run["warm_up"].state_dict(), tt.get_rng_state().tolist()
    with pytest.raises(ValueError, match=r"(?s)run\.safetensors.*0\.weight.*exp_avg.*critic"):
        tt.load_checkpoint(path, **run)
    assert (weights(run), run["warm_up"].state_dict(), tt.get_rng_state().tolist()) == before


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "is no checkpoint"),
        ({"typedtensor.checkpoint": "2"}, "version 2.*upgrade"),
        ({"typedtensor.checkpoint": "1", "contents": "{"}, "damaged"),
        ({"typedtensor.checkpoint": "1", "contents": '{"parts": []}'}, "damaged"),
    ],
)
def test_other_files_are_refused(path, metadata, message):
    _io.write({"x": tt.ones(1)}, path, metadata)
    with pytest.raises(ValueError, match=message):
        tt.load_checkpoint(path)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"epoch": 3}, TypeError, r"extra=\{'epoch'"),
        ({"extra": {"log": [print]}}, TypeError, "cannot store extra/log/0"),
        ({"extra": {0: tt.ones(1), "0": tt.zeros(1)}}, ValueError, "two tensors"),
    ],
)
def test_what_cannot_be_saved_leaves_no_file(path, arguments, error, message):
    with pytest.raises(error, match=message):
        tt.save_checkpoint(path, **arguments)
    assert not path.exists()


def test_a_path_in_place_of_a_state_is_refused():
    model = nn.Linear(2, 2)
    optimizer = tt.optim.SGD(model.parameters())
    for part in (model, optimizer, StepLR(optimizer, 1), tt.data.batches(tt.ones(2), batch_size=1)):
        with pytest.raises(TypeError, match="a mapping, not str; read a file with load"):
            part.load_state_dict("run.safetensors")
