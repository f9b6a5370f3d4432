import gc
import re
import sys
from itertools import islice

import numpy as np
import pytest
from beartype.roar import BeartypeCallHintParamViolation
from PIL import Image

import typedtensor as tt
from examples import digits
from examples.gpt2 import train
from examples.gpt2.model import GPT2, generate
from examples.resnet.model import ResNet18, normalize


@pytest.fixture
def gpt2():
    tt.manual_seed(0)
    return GPT2(vocabulary=11, context=12, width=16, heads=2, layers=1)


def test_digits_are_learned(capsys):
    digits.main()
    assert float(re.search(r"held-out images: (.*)%", capsys.readouterr().out)[1]) >= 96


def test_the_examples_run_with_checking_on():
    with pytest.raises(BeartypeCallHintParamViolation, match="labels"):
        digits.accuracy(digits.Classifier(), tt.ones((3, 8, 8)), tt.arange(1))


def test_the_cache_changes_no_features(gpt2):
    tokens = tt.randint(0, 11, (3, 9))
    caches = gpt2.new_caches(3)
    pieces = [gpt2.features(piece, caches) for piece in tt.split(tokens, [4, 5], axis=1)]
    assert tt.allclose(tt.concat(pieces, axis=1), gpt2.features(tokens), atol=1e-5)


def test_generation_stays_within_the_context(gpt2):
    with pytest.raises(ValueError, match=r"at most 12, not 2 \+ 11"):
        next(generate(gpt2, tt.tensor([[1, 2]]), 11))


def test_gpt2_learns_a_pattern_in_flat_memory_over_1000_steps(gpt2):
    steps = train.train(gpt2, tt.arange(110) % 11, steps=1000, batch_size=2)

    def garbage_and_blocks_after(count):
        assert all(np.isfinite(loss) for loss in islice(steps, count))
        # Collecting also empties Python's free lists. Every live array holds a block.
        return gc.collect(), sys.getallocatedblocks()

    gc.disable()
    try:
        _, early = garbage_and_blocks_after(50)
        garbage, late = garbage_and_blocks_after(950)
    finally:
        gc.enable()
    assert garbage == 0
    assert late - early < 200
    assert list(map(int, generate(gpt2, tt.tensor([[7, 8]]), 5))) == [9, 10, 0, 1, 2]


def test_training_on_a_text_file_leaves_a_plot_and_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text("naïve café " * 20, encoding="utf-8")
    arguments = ["text", "--steps=2", "--batch-size=1", "--save=weights"]
    monkeypatch.setattr(sys, "argv", ["train", *arguments])
    train.main()
    with Image.open("loss.png") as plot:
        assert plot.format == "PNG"
    weights = tt.load("weights")
    assert tt.allclose(weights["lm_head.weight"], weights["wte.weight"])


def test_resnet_takes_an_image_of_any_size():
    model = ResNet18(7).eval()
    assert model(normalize(tt.ones((33, 21, 3), dtype=tt.uint8))).shape == (1, 7)
    assert sum(parameter.size for parameter in model.parameters()) == 11_176_512 + 513 * 7
