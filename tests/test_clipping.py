"""Reductions of a linear field in a box or at a point, against closed forms and brute force."""

import numpy as np
import pytest
from scipy.spatial import Delaunay

from finefield.numerics.clipping import Window


def cubes(axes, seed, shapes=3):
    """The unit cube in irregular cells, stretched differently for each shape; and the stretches."""
    rng = np.random.default_rng(seed)
    corners = np.array(np.meshgrid(*[[0.0, 1.0]] * axes)).reshape(axes, -1).T
    points = np.vstack([corners, rng.random((30, axes))])
    order = np.argsort(points[:, 0])
    cells = Delaunay(points).simplices if axes > 1 else np.column_stack([order[:-1], order[1:]])
    stretch = rng.uniform(0.7, 1.5, (axes, shapes))
    return points[..., None] * stretch, cells, stretch


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_linear_field_in_a_box_has_its_closed_forms(axes, seed):
    points, cells, stretch = cubes(axes, seed)
    rng = np.random.default_rng(seed + 9)
    low, slope = rng.uniform(-0.2, 0.6, axes), rng.normal(size=axes)
    high = low + rng.uniform(0.25, 0.9, axes)
    values = 2 + np.einsum("man,a->mn", points, slope)
    start, end = np.maximum(low, 0)[:, None] + 0 * stretch, np.minimum(high[:, None], stretch)
    volume, mean, reach = np.prod(end - start, axis=0), 2 + slope @ (start + end) / 2, np.abs(slope) @ (end - start) / 2
    expected = {"volume": volume, "mean": mean, "integral": mean * volume, "max": mean + reach, "min": mean - reach}
    for kind, truth in expected.items():
        np.testing.assert_allclose(Window(kind, low, high).reduce(points, cells, values)[0], truth, rtol=1e-9)


@pytest.mark.parametrize("kind", ["mean", "std", "integral", "max", "min"])
def test_derivatives_agree_with_differences(kind):
    points, cells, _ = cubes(3, 0)
    values, change = np.random.default_rng(1).normal(size=(2, len(points), 3))
    window = Window(kind, np.array([0.2, 0.1, -np.inf]), np.array([0.6, 0.9, np.inf]))
    value, pull = window.reduce(points, cells, values)
    moved = window.reduce(points, cells, values + 1e-7 * change)[0]
    np.testing.assert_allclose((moved - value) / 1e-7, (pull * change).sum(axis=0), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_probe_is_missing_from_the_shapes_that_do_not_hold_it(axes):
    points, cells, stretch = cubes(axes, 3, shapes=40)
    target = np.full(axes, 0.9)
    found = Window("at", target - 0.01, target + 0.01, 1e-9).reduce(points, cells, points.sum(axis=1))[0]
    np.testing.assert_allclose(found, np.where((stretch >= 0.9).all(axis=0), 0.9 * axes, np.nan))
    assert np.isnan(found).any() and np.isfinite(found).any()


def test_a_box_that_holds_nothing_has_no_mean_and_a_sum_of_zero():
    points, cells, _ = cubes(2, 0)
    found = {kind: Window(kind, np.full(2, 5.0), np.full(2, 6.0)) for kind in ("volume", "integral", "mean", "max")}
    values = [window.reduce(points, cells, points[:, 0])[0][0] for window in found.values()]
    np.testing.assert_array_equal(values, [0, 0, np.nan, np.nan])


def test_curves_and_surfaces_are_measured_in_their_own_dimension():
    flat, cells, stretch = cubes(2, 1)
    roof = np.concatenate([flat, flat[:, :1]], axis=1)  # z = x
    low, high = np.array([0.1, -np.inf, -np.inf]), np.array([0.5, np.inf, np.inf])
    np.testing.assert_allclose(
        Window("volume", low, high).reduce(roof, cells, roof[:, 2])[0], 0.4 * 2**0.5 * stretch[1]
    )
    line, links, _ = cubes(1, 1)
    ramp = np.concatenate([line, 2 * line], axis=1)
    np.testing.assert_allclose(Window("volume", low[:2], high[:2]).reduce(ramp, links, line[:, 0])[0], 0.4 * 5**0.5)
    for place, expected in (([0.3, 0.6], 0.3), ([0.3, 0.9], np.nan)):
        probe = Window("at", np.array(place) - 1, np.array(place) + 1, 0.25)
        np.testing.assert_allclose(probe.reduce(ramp, links, line[:, 0])[0], expected)
