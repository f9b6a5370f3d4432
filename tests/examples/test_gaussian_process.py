import numpy as np
import pytest
from scipy.stats import multivariate_normal

import typedtensor as tt
from examples.gaussian_process import fit, plot, truth


@tt.no_grad()
def check(process):
    covariance = process.covariance(process.x) + (2 * process.log_noise).exp() * tt.eye(60)
    expected = multivariate_normal(cov=np.asarray(covariance)).logpdf(process.y.numpy())
    assert process.log_likelihood().item() == pytest.approx(expected)
    assert process.log_noise.exp().item() == pytest.approx(0.2, abs=0.05)

    points = tt.tensor([-2.0, -1.0, 2.0, 0.6], dtype=tt.float64)
    mean, deviation = process(points)
    assert (abs(mean - truth(points)) < 3 * deviation).all()
    assert deviation[:-1].max() < 0.15 < deviation[-1]


def test_the_fit_finds_the_noise_and_is_unsure_where_it_saw_nothing(tmp_path):
    tt.manual_seed(0)
    process = fit(noise=0.2)
    check(process)
    plot(process, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
