"""Warps against their own inverses and finite differences, and registration against features of known position."""

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.stats import qmc

from finefield.numerics.graphs import traced
from finefield.numerics.registration import Scan, Warp, splines, warps
from finefield.study import Mesh


def grid(*counts):
    return warps.nodes([np.linspace(0, 1, count) for count in counts]).reshape(len(counts), -1).T


def scan(field, points, runs, present=None):
    designs = qmc.Halton(2, seed=0).random(runs)
    values, mesh = np.array([field(points, *design) for design in designs]), Mesh.of(points)
    if present is not None:
        values[:, ~present], mesh = np.nan, mesh.masked(present)
    return Scan(designs, values, points, mesh.interpolation)


def in_reference(found, level, places):
    """(n, axes): where one place in each run lies in the reference."""
    return np.array([each.diagonal() for each in found.warp.to_reference(found.coefficients[level], places)]).T


def random_warp(dimension):
    rng, size = np.random.default_rng(dimension), warps.SIZES[dimension]
    smooth = splines.along_axes(
        rng.normal(size=(3, dimension, *[3] * dimension)), [splines.shapes(size, False)[:, :3]] * dimension
    )
    bounds = np.array([np.arange(dimension), 2.0 + 3 * np.arange(dimension)])
    return Warp(np.arange(dimension), bounds, smooth * 0.02 / 3 ** (dimension - 1), 0.0, np.zeros((3, 1))), rng.uniform(-1, 1, (4, 3))


def test_the_splines_are_scipys():
    places = np.linspace(0, 1, 50)
    theirs = BSpline(np.arange(-2, 8) / 5, np.eye(7), 2)
    values, slopes = splines.basis(places[None], 7)
    assert pytest.approx(theirs(places), abs=1e-12) == values.T
    assert pytest.approx(theirs(places, 1), abs=1e-12) == slopes.T


@pytest.mark.parametrize("dimension", [1, 2, 3, 4])
def test_a_warp_and_its_inverse_undo_each_other_and_trace(dimension):
    warp, coefficients = random_warp(dimension)
    axes = [np.linspace(0.8 * low + 0.2 * high, 0.2 * low + 0.8 * high, 4) for low, high in warp.bounds.T]
    start = warps.nodes(axes).reshape(dimension, -1)
    points = warp.to_mesh(coefficients, axes)[0].reshape(dimension, -1).T
    assert np.abs(points.T - start).max() > 0.01
    back = np.array(warp.to_reference(coefficients, points))
    assert back[:, 0] == pytest.approx(start, abs=5e-4 if dimension < 4 else 5e-3)
    graph = traced(lambda tracer: {"last": warp.to_reference(tracer.input("c", "n", 3), points)[-1]})
    assert graph("last", c=coefficients)[0] == pytest.approx(back[-1], abs=1e-10)
    assert np.array(warp.to_reference(coefficients, points[2:3])) == pytest.approx(back[..., 2:3], abs=1e-12)
