"""Small solids and surfaces of known shape, each meshed afresh."""

from itertools import pairwise, permutations

import numpy as np

from finefield.numerics.morphing import Shape, morph, simplices


def blocks(knots, size, rng, solid=lambda x, y, z: np.ones(x.shape, bool)):
    """Tetrahedra in the boxes of a grid whose middles are `solid`. Nodes are shaken, but stay on each knot's plane."""
    axes = [
        np.unique(np.hstack([np.linspace(a, b, max(1, round((b - a) / size)) + 1) for a, b in pairwise(each)]))
        for each in knots
    ]
    index = np.arange(np.prod([len(axis) for axis in axes])).reshape([len(axis) for axis in axes])
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)

    def corner(step):
        return index[tuple(slice(s, n - 1 + s) for s, n in zip(step, index.shape, strict=True))].ravel()

    paths = [np.cumsum([0 * order[0], *order], axis=0) for order in permutations(np.eye(3, dtype=int))]
    cells = np.vstack([np.column_stack([corner(step) for step in path]) for path in paths])
    cells = cells[solid(*points[cells].mean(axis=1).T)]
    for column, axis, held in zip(points.T, axes, knots, strict=True):
        room = np.interp(column, axis, np.gradient(axis))
        column += rng.uniform(-0.12, 0.12, len(points)) * room * ~np.isin(column, held)
    return used(points, cells)


def used(points, cells):
    nodes, cells = np.unique(cells, return_inverse=True)
    return Shape(points[nodes], cells)


def bent(shape, function):
    return Shape(np.column_stack(function(*shape.points.T)), shape.cells, shape.parts)


def skin(shape, kept=lambda x, y, z: np.ones(x.shape, bool)):
    facets = shape.boundary
    return used(shape.points, facets[kept(*shape.points[facets].mean(axis=1).T)])


def rod(size, rng, length=3.0):
    """A cylinder of radius 1 along z."""
    square = blocks([(-1, 1), (-1, 1), (0, length)], size, rng)
    return bent(square, lambda x, y, z: (x * np.sqrt(1 - y * y / 2), y * np.sqrt(1 - x * x / 2), z))


def comb(size, rng, height, width, base, fins=(1, 3)):
    """Fins on a base of 4 by 2."""
    sides = [middle + side * width / 2 for middle in fins for side in (-1, 1)]
    knots = [(0, *sides, 4), (0, 2), (0, base, base + height)]
    return blocks(knots, size, rng, lambda x, y, z: (z < base) | (np.abs(x[:, None] - fins).min(axis=1) < width / 2))


def study(build, inputs, coarse=5, fine=3, sizes=(0.8, 0.55), seed=0):
    """Shapes, designs and which are finest. `build(size, rng, *design)` meshes one. The first fine run is central."""
    rng = np.random.default_rng(seed)
    designs, finest = rng.random((coarse + fine, inputs)), np.arange(coarse + fine) >= coarse
    designs[:2], designs[coarse] = [[0], [1]], 0.5
    return [build(sizes[int(top)], rng, *design) for design, top in zip(designs, finest, strict=True)], designs, finest


def morphed(build, inputs, **options):
    shapes, designs, finest = study(build, inputs, **options)
    found = morph(shapes, designs, finest)
    assert [fit.fault for fit in found.fits] == [None] * len(shapes)
    return found, shapes, designs


def volume(points, cells):
    return np.abs(simplices.volumes(points, cells)).sum()
