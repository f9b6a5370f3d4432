"""Pickled layers and optimizers of the first release. Never write the file again: it stands for
those that users keep. It names each class by its private module, so a class that moves must stay
importable from there.
"""

import pickle
from pathlib import Path

import pytest

from typedtensor._autograd.trees import leaves
from typedtensor.testing import assert_close

PICKLE = Path(__file__).parents[1] / "fixtures" / "modules_v1.pickle"


@pytest.fixture
def stored():
    return pickle.loads(PICKLE.read_bytes())


def test_each_layer_gives_what_it_gave(stored):
    assert len(stored["calls"]) == 49
    for layer, arguments, result in stored["calls"]:
        for actual, expected in zip(leaves(layer(*arguments)), leaves(result), strict=True):
            assert_close(actual, expected)


def test_each_optimizer_and_schedule_goes_on(stored):
    assert len(stored["runs"]) == 4
    for model, optimizer, schedule, weights in stored["runs"]:
        schedule.step()
        optimizer.step()
        for name, weight in model.state_dict().items():
            assert_close(weight, weights[name])
