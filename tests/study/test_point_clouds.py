"""The region of points that came without cells, against convex hulls and closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.stats import qmc

import finefield as ff

CLOUDS = {
    "random": lambda rng, shape: rng.random(shape),
    "graded": lambda rng, shape: rng.random(shape) ** 2,
    "normal": lambda rng, shape: rng.normal(size=shape),
    "halton": lambda rng, shape: qmc.Halton(shape[1], rng=rng).random(shape[0]),
    "patch": lambda rng, shape: np.vstack([rng.random(shape), 0.4 + 0.2 * rng.random(shape)]),
    "slab": lambda rng, shape: rng.random(shape) * [100, 1, 30][: shape[1]],
}


def grid(*counts):
    return np.stack(np.meshgrid(*[np.linspace(0, 1, count) for count in counts]), axis=-1).reshape(-1, len(counts))


def turned(points):
    return points @ np.linalg.qr(np.random.default_rng(0).normal(size=(points.shape[1],) * 2))[0]


@given(st.integers(0, 1000), st.integers(2, 3), st.sampled_from([12, 60, 400]), st.sampled_from(list(CLOUDS)))
def test_scattered_points_fill_their_hull(seed, dimension, count, cloud):
    points = CLOUDS[cloud](np.random.default_rng(seed), (count, dimension))
    assert ff.Mesh.of(points).weights.sum() == pytest.approx(ConvexHull(points).volume, rel=0.01)


@pytest.mark.parametrize(("dimension", "count"), [(2, 20), (3, 8)])
def test_random_points_inside_walls_of_nodes_fill_them(dimension, count):
    nodes = grid(*[count] * dimension)
    inner = ((nodes > 0) & (nodes < 1)).all(axis=1)
    nodes[inner] = np.random.default_rng(0).random((inner.sum(), dimension))
    mesh = ff.Mesh.of(nodes)
    assert mesh.weights @ (1 + nodes[:, 0]) == pytest.approx(1.5)


@pytest.mark.parametrize(("dimension", "radius", "ball"), [(2, 0.12, np.pi), (3, 0.25, 4 * np.pi / 3)])
def test_a_hole_among_random_points_is_found(dimension, radius, ball):
    points = np.random.default_rng(0).random((3000, dimension))
    mesh = ff.Mesh.of(points[np.linalg.norm(points - 0.5, axis=1) > radius])
    assert mesh.weights.sum() == pytest.approx(ConvexHull(points).volume - ball * radius**dimension, abs=0.015)
    assert mesh.contains([[0.5] * dimension, [0.2] * dimension]).tolist() == [False, True]


@pytest.mark.parametrize(("dimension", "count"), [(2, 400), (2, 3000), (3, 3000)])
def test_a_notch_among_random_points_is_found(dimension, count):
    points = np.random.default_rng(0).random((count, dimension))
    mesh = ff.Mesh.of(points[points[:, :2].min(axis=1) < 0.5])
    assert mesh.weights.sum() == pytest.approx(0.75 * ConvexHull(points).volume, rel=0.06)
    assert mesh.contains(np.array([[0.68, 0.68, 0.5], [0.25, 0.7, 0.5]])[:, :dimension]).tolist() == [False, True]


def test_the_gaps_between_fins_are_found_four_cells_across():
    nodes = grid(17, 7, 11) * [16, 6, 10]
    mesh = ff.Mesh.of(turned(nodes[(nodes[:, 2] < 2.5) | (np.round(nodes[:, 0]) % 7 < 2.5)]))
    # Nodes cannot tell an inner edge from a chamfer, and there are four.
    assert 6 * (16 * 2 + 6 * 8) - 1e-6 < mesh.weights.sum() < 6 * (16 * 2 + 6 * 8 + 4 * 0.5) + 1e-6


@pytest.mark.parametrize("layers", [np.linspace(0.5, 1, 4), 0.1 + np.expm1(np.linspace(0, 5, 25)) / 150])
def test_a_ring_keeps_its_bore_and_its_stretched_cells(layers):
    nodes = np.outer(layers, np.exp(2j * np.pi * np.arange(24) / 24)).ravel()
    area = 12 * np.sin(np.pi / 12) * (layers[-1] ** 2 - layers[0] ** 2)
    assert ff.Mesh.of(np.column_stack([nodes.real, nodes.imag])).weights.sum() == pytest.approx(area)


@pytest.mark.parametrize("sides", [6, 7, 8])
def test_a_round_hole_two_cells_wide_is_found_and_no_more(sides):
    rings = [(1 + 0.85 * k) * np.exp(2j * np.pi * (np.arange(n := sides + 5 * k) + 0.37 * k) / n) for k in range(8)]
    nodes = np.concatenate(rings)
    inner, outer = (len(r) / 2 * np.sin(2 * np.pi / len(r)) * abs(r[0]) ** 2 for r in (rings[0], rings[-1]))
    assert ff.Mesh.of(np.column_stack([nodes.real, nodes.imag])).weights.sum() == pytest.approx(outer - inner)


def test_a_shallow_dome_is_a_surface_and_not_a_slab():
    across = np.random.default_rng(0).random((400, 2))
    mesh = ff.Mesh.of(np.column_stack([across, 0.1 * np.sin(np.pi * across).prod(axis=1)]))
    assert mesh.weights.sum() == pytest.approx(1, rel=0.25)
