import tracemalloc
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


@pytest.mark.parametrize(
    "array",
    [
        np.ma.array([[1.0, 999.0], [3.0, 4.0]], mask=[[0, 1], [0, 0]], dtype=np.float32).T,
        np.ma.array([1, 2], mask=[1, 0], dtype=np.int8),
        np.ma.array([1, 2], mask=[1, 0], fill_value=-1),
        np.ma.array([True, False]),
        np.ma.masked,
    ],
    ids=["turned", "narrow", "own fill", "no mask", "constant"],
)
def test_a_masked_array_keeps_its_mask(path, array):
    tt.save_checkpoint(path, extra={"readings": [array]})
    (loaded,) = tt.load_checkpoint(path)["readings"]
    assert (loaded.dtype, loaded.tolist()) == (array.dtype, array.tolist())
    assert loaded.filled().tolist() == np.ma.array(array, subok=False).filled().tolist()


def test_only_a_mask_needs_the_later_version(path):
    tt.save_checkpoint(path, extra={"masked_array": '{"masked_array": 1}'})
    assert _io.read(path)[1]["typedtensor.checkpoint"] == "1"
    tt.save_checkpoint(path, extra={"a": np.ma.array([1])})
    assert _io.read(path)[1]["typedtensor.checkpoint"] == "1.1"


def test_the_version_with_masks_still_opens():
    readings = tt.load_checkpoint(VERSION_1.with_name("checkpoint_v1_1.safetensors"))["readings"]
    assert (readings.tolist(), readings.fill_value) == ([1.5, None], -1)


def test_an_optimizer_is_saved_without_a_copy_of_its_state(path):
    weight = tt.zeros(1_000_000, requires_grad=True)
    adam = tt.optim.Adam([weight])
    adam.state[weight] = {"step": 1, "exp_avg": weight.detach() + 1, "exp_avg_sq": weight.detach()}
    tt.save_checkpoint(path)  # imports what saving needs
    tracemalloc.start()
    try:
        tt.save_checkpoint(path, adam=adam)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.2 * weight.numpy().nbytes
    assert tt.load(path)["adam/state/0/exp_avg"].min() == 1


def test_an_optimizer_with_a_state_dict_of_its_own_is_saved_by_it(path):
    class Counting(tt.optim.SGD):
        def state_dict(self):
            return {"count": tt.tensor(7)}

    tt.save_checkpoint(path, sgd=Counting([tt.zeros(1, requires_grad=True)]))
    assert tt.load(path)["sgd/count"] == 7


def test_plain_values_that_no_reader_would_take_are_refused(path, monkeypatch):
    monkeypatch.setattr(_io, "_LONGEST_HEADER", 1000)
    with pytest.raises(ValueError, match="store long data as a tensor"):
        tt.save_checkpoint(path, extra={"log": "x" * 1000})
    assert not path.exists()
