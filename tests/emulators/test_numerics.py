from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern

from finefield.numerics.basis import Runs, decompose
from finefield.numerics.fitting import train
from finefield.numerics.kernels import Kernel, Term
from finefield.numerics.likelihood import KernelFamily, KnownNoise, Likelihood, TermSpec
from finefield.numerics.pivot import pivot_order
from finefield.numerics.process import Process
from tests.searches import search

seeds = st.integers(0, 10_000)
shapes = st.sampled_from(["sqexp", "matern32", "matern52", "product-matern32", "product-matern52"])
SCALES = np.array([2.0, 0.7])
EPSILON = np.finfo(float).eps


def decades(low, high):
    return st.floats(low, high).map(lambda power: 10.0**power)


@st.composite
def designs(draw):
    """A generator, and 3 to 25 runs of 1 to 5 inputs. Two of them may be as good as the same."""
    rng = np.random.default_rng(draw(seeds))
    x = rng.random((draw(st.integers(3, 25)), draw(st.integers(1, 5))))
    x[0] = x[1] + draw(decades(-9, 0)) * (x[0] - x[1])
    return rng, x


def graded(seed, runs, points, span, size):
    """Values whose singular values fall from `size` through `span` decades, and those."""
    rng, rank = np.random.default_rng(seed), min(runs, points)
    left, right = (np.linalg.qr(rng.normal(size=(length, rank)))[0] for length in (runs, points))
    sizes = size * np.logspace(0, -span, rank)
    return left * sizes @ right.T, sizes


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


@given(designs(), st.integers(1, 40), shapes, decades(-1.5, 1.5), decades(-10, 0), decades(-8, 8))
def test_leave_one_out_equals_refitting(drawn, outputs, shape, scale, noise, size):
    rng, x = drawn
    count, y = x.shape[1], size * rng.normal(size=(len(x), outputs))
    view, warp = scale * np.diag(rng.uniform(0.3, 3, count)), rng.uniform([[0], [0.5]], [[1], [2]], (2, count))
    kernel, out = Kernel((Term(shape, 1.0, view),), warp, rng.uniform(-1, 1, count)), rng.integers(len(x))
    residuals, variances = Process.condition(kernel, noise, x, y).leave_one_out()
    rest = Process.condition(kernel, noise, np.delete(x, out, axis=0), np.delete(y, out, axis=0))
    # Both ways lose as many digits as the matrix's condition number has, and no more.
    lost = 100 * EPSILON * np.linalg.cond(kernel(x, x) + noise * np.eye(len(x)))
    expected = y[out] - rest.mean(x[[out]])[0]
    assert residuals[out] == pytest.approx(expected, rel=lost, abs=lost * size)
    assert variances[out] == pytest.approx(rest.variance(x[[out]])[0], rel=lost, abs=0)


@given(designs(), st.integers(1, 40), st.lists(shapes, min_size=1, max_size=3), st.floats(-9, 0), st.data())
def test_the_likelihood_gradient_equals_finite_differences(drawn, outputs, chosen, nugget, data):
    rng, x = drawn
    (runs, count), size = x.shape, data.draw(decades(-8, 8))
    # The first term sees every input. The others, a linear one among them, share length scales and leave inputs out.
    groups = [np.arange(count), *(np.r_[0, rng.integers(-1, 2, count - 1)] for _ in chosen)]
    parts = [TermSpec(shape, own.tolist()) for shape, own in zip([*chosen, "linear"], groups, strict=True)]
    family = KernelFamily(parts, *(data.draw(st.integers(0, count)) for _ in range(3)))
    values, regressor = size * rng.normal(size=(2, runs, outputs))
    known = KnownNoise(0.1 * size**2 * rng.random(runs), data.draw(st.sampled_from([5, np.inf])))
    extras = [each if data.draw(st.booleans()) else None for each in (regressor, rng.random(runs), known)]
    loss = Likelihood(family, x, values, *extras)
    vector = loss.pack({"nugget": np.array([nugget])}) + 0.3 * rng.normal(size=len(loss.mean))
    slopes = [(loss(vector + step)[0] - loss(vector - step)[0]) / 2e-5 for step in 1e-5 * np.eye(len(vector))]
    assert loss(vector)[1] == pytest.approx(slopes, rel=1e-5, abs=1e-4)


def test_a_search_depends_on_its_arguments_alone():
    x = np.random.default_rng(0).random((12, 2))
    family = KernelFamily([TermSpec("sqexp", [0, 1])], warp=2)
    first, other, again = (search(Likelihood(family, x, np.sin(k * x)), None, True) for k in (3, 5, 3))
    np.testing.assert_equal(again, first)
    assert (other["scale0"] != first["scale0"]).all()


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


@given(seeds, st.integers(1, 20), st.sampled_from([1, 3, 30, 2048, 2049]), st.floats(0, 8), decades(-30, 30))
def test_the_basis_gives_the_runs_back_whatever_their_shape_and_condition(seed, runs, points, span, size):
    values, sizes = graded(seed, runs, points, span, size)
    coefficients, vectors = decompose(Runs(values))
    assert np.linalg.norm(coefficients, axis=0) == pytest.approx(sizes, rel=1e-6, abs=0)
    np.testing.assert_allclose(coefficients @ vectors.dense(), values, rtol=0, atol=1e-13 * size)


@given(seeds, st.integers(1, 12), st.integers(1, 12), st.floats(0.1, 10), decades(-30, 30))
def test_pivoting_is_that_of_fully_pivoted_lu(seed, runs, points, span, size):
    values = graded(seed, runs, points, span, size)[0]
    exact = np.vectorize(Fraction)(values)  # since a Gram matrix in floating point would lose the small directions
    gram, order = exact @ exact.T, []
    for _ in range(min(runs, points, 7)):
        row, column = np.unravel_index(np.abs(gram).argmax(), gram.shape)
        order.append(row)
        gram = gram - np.outer(gram[:, column], gram[row]) / gram[row, column]
    assert pivot_order(values, len(order)).tolist() == order
