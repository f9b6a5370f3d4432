"""`interpolate` against PyTorch's, on seeded sizes and factors that fall on the borders."""

import random

import numpy as np
import pytest
import torch

import typedtensor as tt

FACTORS = [1 / 3, 0.5, 0.7, 1.0, 1.01, 1.1, 1.3, 2.0, 2.05, 2.7]
BLENDS = [(1, "linear"), (2, "bilinear"), (2, "bicubic"), (3, "trilinear")]
PICKS = [(axes, mode) for axes in (1, 2, 3) for mode in ("nearest", "nearest-exact", "area")]


def draw_options(rng, shape, mode):
    options = {"mode": mode}
    if rng.random() < 0.4:
        # Never a width of 1, for which PyTorch's antialiasing repeats the first row.
        options["size"] = [rng.choice([size, 2 * size, rng.randint(2, 40)]) for size in shape]
    else:
        options["scale_factor"] = rng.choices(FACTORS, k=len(shape))
        options["recompute_scale_factor"] = rng.random() < 0.2
    if (len(shape), mode) in BLENDS:
        options["align_corners"] = rng.random() < 0.4
    if mode.startswith("bi"):
        options["antialias"] = rng.random() < 0.4
    return options


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-4), ("float64", 1e-11)])
@pytest.mark.parametrize(("axes", "mode"), BLENDS + PICKS)
def test_values_match(axes, mode, dtype, tolerance):
    rng, values = random.Random(0), np.random.default_rng(0)
    for _ in range(150):
        shape = [
            rng.randint(6, rng.choice([9, {1: 300, 2: 100, 3: 12}[axes]])) for _ in range(axes)
        ]
        x, options = (
            values.normal(size=(1, 2, *shape)).astype(dtype),
            draw_options(rng, shape, mode),
        )
        ours, theirs = (
            xp.nn.functional.interpolate(xp.tensor(x), **options).numpy() for xp in (tt, torch)
        )
        np.testing.assert_allclose(
            ours, theirs, rtol=0, atol=tolerance, strict=True, err_msg=f"{shape}, {options}"
        )
