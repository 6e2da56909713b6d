"""The morph of curves, against maps that have a closed form."""

import numpy as np

from finefield.numerics.morphing import Shape
from tests.morphing.drawing import arc, curve, ellipse, line, morphed, nodes_along


def undone(found, undo):
    """How far apart the nodes lie from run to run, once each run's own map is undone."""
    return np.ptp([undo(fit.points, *x) for fit, x in zip(found.fits, found.designs, strict=True)], axis=0).max()


def test_a_line_is_stretched_evenly_between_the_ends_of_its_parts():
    def draw(size, a):
        first, second = np.linspace(0, 1 + a, int(1 / size)), np.linspace(1 + a, 4 - a, int((1 + a) / size))
        own = curve(np.append(first, second[1:])[:, None])
        return Shape(own.points, own.cells, {"anode": np.arange(len(first))})

    assert undone(morphed(draw, 1), lambda points, a: np.interp(points, [0, 1 + a, 4 - a], [0, 1, 2])) < 1e-9


def test_an_open_curve_keeps_its_corner_and_its_bend_whichever_way_it_was_written():
    def draw(size, a, b):
        radius = 0.1 + 0.2 * b
        pieces = [line(-0.5 - a + 0.4j, -0.5 - a), line(-0.5 - a, 0), arc(1j * radius, radius, -np.pi / 2, 0)]
        points = np.vstack([nodes_along([*pieces, line(radius * (1 + 1j), radius + 1j)], size), [radius, 1]])
        return curve(points[:: 1 if a > b else -1])

    found = morphed(draw, 2)
    for fit, (a, b) in zip(found.fits, found.designs, strict=True):
        ends = [[-0.5 - a, 0], [0, 0], [0.1 + 0.2 * b] * 2]
        np.testing.assert_allclose(fit.points[found.reference.landmarks], ends, atol=1e-9)


def test_a_ring_that_stretches_in_space_keeps_its_angles():
    def draw(size, a):
        ring = nodes_along(ellipse(0.3 + 0.4 * a, 0.5), size)
        return curve(np.column_stack([ring, 0.4 * ring[:, 1]]), closed=True)

    assert undone(morphed(draw, 1), lambda points, a: points / [0.3 + 0.4 * a, 1, 1]) < 0.005


def test_a_helix_keeps_its_turns():
    def draw(size, a, b):
        t = np.linspace(0, 1, int((3 + a) / size))
        return curve(np.column_stack([(1 + a) * np.cos(12 * t), (1 + a) * np.sin(12 * t), (2 + 3 * b) * t]))

    assert undone(morphed(draw, 2), lambda points, a, b: points / [1 + a, 1 + a, 2 + 3 * b]) < 0.01


def test_branches_keep_their_junction():
    def draw(size, a):
        tips, count = np.array([[-1, 0], [0.5, 0.3 + a], [1 + a, -1]]), int(1 / size)
        points = np.vstack([[0, 0], *(np.linspace(0, tip, count + 1)[1:] for tip in tips)]) + a
        heads = np.arange(1, len(points))
        return Shape(points, np.column_stack([np.where(heads % count == 1, 0, heads - 1), heads]))

    found = morphed(draw, 1)
    hub = np.bincount(found.reference.cells.ravel()).argmax()
    np.testing.assert_allclose([fit.points[hub] for fit in found.fits], found.designs.repeat(2, axis=1), atol=1e-9)
