import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern

from finefield.numerics.basis import Runs, decompose
from finefield.numerics.fitting import train
from finefield.numerics.kernels import Kernel, Term
from finefield.numerics.likelihood import KernelFamily, Likelihood, TermSpec
from finefield.numerics.pivot import pivot_order
from finefield.numerics.process import Process

seeds = st.integers(0, 10_000)
SCALES = np.array([2.0, 0.7])


@pytest.mark.parametrize(
    ("shape", "theirs"),
    [
        ("sqexp", RBF(1 / SCALES / np.sqrt(2))),
        ("matern32", Matern(1 / SCALES, nu=1.5)),
        ("matern52", Matern(1 / SCALES, nu=2.5)),
    ],
)
def test_the_process_agrees_with_scikit_learn(shape, theirs):
    rng = np.random.default_rng(0)
    x, y, new = rng.random((15, 2)), rng.normal(size=(15, 1)), rng.random((6, 2))
    ours = Process.condition(Kernel((Term(shape, 1.0, np.diag(SCALES)),)), 1e-2, x, y)
    # A huge constant term stands for our unknown mean.
    other = GaussianProcessRegressor(theirs + ConstantKernel(1e6), alpha=1e-2, optimizer=None).fit(x, y)
    mean, covariance = other.predict(new, return_cov=True)
    assert ours.mean(new)[:, 0] == pytest.approx(mean, abs=1e-5)
    assert ours.covariance(new, new) == pytest.approx(covariance, abs=1e-5)
    assert ours.variance(new) == pytest.approx(covariance.diagonal() + 1e-2, abs=1e-5)


@pytest.mark.parametrize("shape", ["sqexp", "matern32", "matern52", "product-matern52"])
@pytest.mark.parametrize("scale", [0.1, 5])
def test_a_kernel_times_weights_is_the_product_with_its_matrix(shape, scale):
    rng = np.random.default_rng(0)
    a, b, weights, view = rng.random((4, 2)), rng.random((9, 2)), rng.normal(size=(9, 3)), scale * np.diag(SCALES)
    kernel = Kernel((Term(shape, 0.7, view), Term("linear", 2, view)), np.array([[0.2, 0.9], [2, 0.5]]), SCALES)
    assert kernel.times(a, b, weights) == pytest.approx(kernel(a, b) @ weights, abs=1e-12)


def test_a_flat_kernels_mean_is_not_rough_with_round_off():
    x = np.random.default_rng(0).random((40, 2))
    process = Process.condition(Kernel((Term("sqexp", 1.0, 0.1 * np.eye(2)),)), 2e-13, x, np.sin(3 * x[:, :1]))
    line = 0.4 + np.outer(np.arange(50), [1e-9, 0])
    plain, ours = (np.diff(k[:, 0], 2).std() for k in (process.kernel(line, x) @ process.weights, process.mean(line)))
    assert ours < plain / 50


@given(seeds)
def test_leave_one_out_equals_refitting(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.random((8, 2)), rng.normal(size=(8, 3))
    kernel = Kernel((Term("matern52", 1.0, np.diag(SCALES)),), np.array([[0.2, 0.9], [2.0, 0.5]]), np.array([0.3, -1]))
    residuals, variances = Process.condition(kernel, 1e-4, x, y).leave_one_out()
    rest = Process.condition(kernel, 1e-4, x[1:], y[1:])
    assert residuals[0] == pytest.approx(y[0] - rest.mean(x[:1])[0], rel=1e-6)
    assert variances[0] == pytest.approx(rest.variance(x[:1])[0], rel=1e-6)


@given(seeds)
def test_the_likelihood_gradient_equals_finite_differences(seed):
    rng = np.random.default_rng(seed)
    parts = [
        TermSpec("matern52", [0, 1, 2, 2]),
        TermSpec("linear", [-1, -1, 0, 0]),
        TermSpec("product-matern32", [0, 1, -1, -1]),
    ]
    family = KernelFamily([*parts, TermSpec("sqexp", [0, 0, -1, -1])], warp=2, rotate=2, tilt=2)
    loss = Likelihood(family, rng.random((10, 4)), rng.normal(size=(10, 3)), rng.normal(size=(10, 3)), rng.random(10))
    vector = loss.pack({"nugget": np.array([-3.0])}) + 0.3 * rng.normal(size=len(loss.mean))
    assert loss(vector)[1] == pytest.approx(approx_fprime(vector, lambda v: loss(v)[0], 1e-7), abs=1e-4)


def test_fitting_recovers_known_length_scales_and_noise():
    rng = np.random.default_rng(1)
    x = rng.random((120, 2))
    covariance = Kernel((Term("sqexp", 1.0, np.diag([4.0, 1.0])),))(x, x) + 1e-3 * np.eye(120)
    draws = np.linalg.cholesky(covariance) @ rng.normal(size=(120, 10))
    process = train(KernelFamily([TermSpec("sqexp", [0, 1])]), x, draws).process
    assert process.kernel.terms[0].view.diagonal() == pytest.approx([4, 1], rel=0.1)
    assert process.noise[0] == pytest.approx(1e-3, rel=0.4)


def test_the_basis_keeps_directions_that_a_gram_matrix_would_lose():
    rng = np.random.default_rng(0)
    sizes = 10.0 ** -np.arange(9)
    values = np.linalg.qr(rng.normal(size=(12, 9)))[0] * sizes @ np.linalg.qr(rng.normal(size=(5000, 9)))[0].T
    coefficients, span = decompose(Runs(values))
    assert np.linalg.norm(coefficients, axis=0) == pytest.approx(sizes, rel=1e-6)
    assert coefficients @ span.dense() == pytest.approx(values, abs=1e-14)


@given(seeds)
def test_pivoting_is_that_of_fully_pivoted_lu(seed):
    values = np.random.default_rng(seed).normal(size=(10, 7))
    gram, order = values @ values.T, []
    for _ in range(5):
        row, column = np.unravel_index(np.abs(gram).argmax(), gram.shape)
        order.append(row)
        gram = gram - np.outer(gram[:, column], gram[row]) / gram[row, column]
    assert pivot_order(values, 5).tolist() == order
