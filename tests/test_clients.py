"""Other libraries take our tensors through the array API, and give ours back."""

import numpy as np
import pytest
import sklearn
from scipy import cluster, fft, integrate, optimize, signal, special, stats
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import typedtensor as tt


def assert_agrees(function, *arrays, tolerance=1e-8):
    """On tensors `function` gives a tensor, with the values that it gives on arrays."""
    expected = function(*arrays)
    with sklearn.config_context(array_api_dispatch=True):
        found = function(*map(tt.tensor, arrays))
    assert isinstance(found, tt.Tensor)
    assert (found.shape, found.numpy().dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-8), (np.float32, 1e-3)])
@pytest.mark.parametrize("solver", ["full", "covariance_eigh"])
def test_pca(solver, dtype, tolerance):
    def project(x):
        with np.errstate(invalid="ignore"):  # the scaler divides 0 by 0, and drops the result
            scaled = StandardScaler().fit_transform(x)
        return PCA(3, svd_solver=solver).fit_transform(scaled)

    assert_agrees(project, load_wine().data.astype(dtype), tolerance=tolerance)


def test_ridge():
    def predict(x, y):
        model = Ridge(0.1, solver="svd").fit(x, y)
        assert r2_score(y, model.predict(x)) > 0.5
        return model.predict(x)

    assert_agrees(predict, *load_diabetes(return_X_y=True))


def test_linear_discriminant_analysis():
    def predict(x, y):
        seen, held_out, labels, answers = train_test_split(x, y, random_state=0)
        model = LinearDiscriminantAnalysis().fit(seen, labels)
        assert accuracy_score(answers, model.predict(held_out)) > 0.95
        return model.predict_proba(held_out)

    assert_agrees(predict, *load_wine(return_X_y=True))


SCIPY = {
    "logsumexp": lambda x: special.logsumexp(x, axis=1),
    "softmax": lambda x: special.softmax(x, axis=0),
    "erf": special.erf,
    "rfft": fft.rfft,
    "dct": fft.dct,
    "fftconvolve": lambda x: signal.fftconvolve(x[0, :], x[1, :]),
    "zscore": stats.zscore,
    "skew": stats.skew,
    "ttest": lambda x: stats.ttest_ind(x, x + 1).pvalue,
    "pearsonr": lambda x: stats.pearsonr(x[0, :], x[1, :]).statistic,
    "trapezoid": integrate.trapezoid,
    "whiten": cluster.vq.whiten,
}


@pytest.mark.parametrize("name", SCIPY)
def test_scipy(name):
    assert_agrees(SCIPY[name], np.random.default_rng(0).normal(size=(6, 16)))


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


@pytest.mark.parametrize("method", ["trust-exact", "Newton-CG"])
def test_minimize_converges_on_our_gradient_and_hessian(method):
    def on_arrays(function):
        return lambda x: function(tt.tensor(x)).numpy(copy=True)

    start = np.array([1.3, 0.7, 0.8, 1.9, 1.2])
    gradient, hessian = on_arrays(tt.grad(rosenbrock)), on_arrays(tt.hessian(rosenbrock))
    np.testing.assert_allclose(hessian(start), optimize.rosen_hess(start))
    found = optimize.minimize(
        on_arrays(rosenbrock), start, method=method, jac=gradient, hess=hessian, tol=1e-8
    )
    assert found.success
    np.testing.assert_allclose(found.x, 1, atol=1e-5)
