"""Small meshes of known outlines, each meshed afresh. A loop is a list of pieces, and a piece maps 0..1 to complex."""

import numpy as np
from scipy.spatial import Delaunay, KDTree
from scipy.stats import qmc

from finefield.numerics.morphing import Shape, morph


def line(first, last):
    return lambda t: first + t * (last - first)


def polygon(*corners):
    return [line(first, last) for first, last in zip(corners, [*corners[1:], corners[0]], strict=True)]


def box(width, height, centre=0, angle=0):
    return polygon(*(centre + np.exp(1j * angle) * (x * width + 1j * y * height) / 2 for x, y in _SQUARE))


_SQUARE = (-1, -1), (1, -1), (1, 1), (-1, 1)


def arc(centre, radius, first, last):
    return lambda t: centre + radius * np.exp(1j * (first + t * (last - first)))


def ellipse(a, b, centre=0, angle=0):
    """Its nodes begin at a place that differs from run to run."""
    phase = 1e3 * (a + b + abs(centre) + angle)
    turn = np.exp(1j * angle)
    return [lambda t: centre + turn * (a * np.cos(2 * np.pi * t + phase) + 1j * b * np.sin(2 * np.pi * t + phase))]


def elbow(width, fillet):
    """An L with a fillet inside its corner, whose ends begin the last two pieces."""
    inner = (width + fillet) * (1 + 1j)
    sides = polygon(inner - fillet, width + 1j, 1j, 0, 1, 1 + 1j * width, inner - 1j * fillet)
    return [*sides[:-1], *([arc(inner, fillet, -np.pi / 2, -np.pi)] if fillet else [])]


def nodes_along(pieces, size):
    """(nodes, 2), without the last piece's end. Curves get a node at least every 8 x `size` radians."""
    nodes, t = [], np.linspace(0, 1, 400)
    for piece in pieces:
        steps = np.diff(piece(t))
        turns = np.abs(np.gradient(np.unwrap(np.angle(steps))))
        along = np.append(0, np.maximum(np.abs(steps), turns / 8).cumsum()) / size
        nodes.append(piece(np.interp(np.linspace(0, along[-1], int(along[-1]) + 2)[:-1], along, t)))
    return as_points(np.concatenate(nodes))


def as_points(places):
    return np.column_stack([np.real(places), np.imag(places)])


def within(ring, points):
    arms = (ring @ [1, 1j])[None] - (points @ [1, 1j])[:, None]
    return np.abs(np.angle(np.roll(arms, -1, axis=1) / arms).sum(axis=1)) > 1


def region(loops, size, inclusion=None):
    """Triangles in whatever lies within an odd number of loops. An `inclusion` is a loop that parts two named parts."""
    rings = [nodes_along(loop, size) for loop in [*loops, *([inclusion] if inclusion else [])]]
    rim = np.vstack(rings)
    rng = np.random.default_rng(int(1e6 * np.abs(rim).sum()))
    low, high = rim.min(axis=0), rim.max(axis=0)
    grid = np.stack(np.meshgrid(*map(np.arange, low, high, [size] * 2)), axis=-1).reshape(-1, 2)
    grid += rng.uniform(-0.2, 0.2, grid.shape) * size
    points = np.vstack([rim, grid[KDTree(rim).query(grid)[0] > 0.75 * size]])
    cells = Delaunay(np.vstack([points, (low + high) / 2 + 3 * (high - low) * _SQUARE])).simplices
    cells = cells[(cells < len(points)).all(axis=1)]
    middles = points[cells].mean(axis=1)
    kept = sum(within(ring, middles) for ring in rings[: len(loops)]) % 2 == 1
    used, cells = np.unique(cells[kept], return_inverse=True)
    core = within(rings[-1], middles[kept])
    parts = {"core": np.unique(cells[core]), "rest": np.unique(cells[~core])} if inclusion else {}
    return Shape(points[used], cells, parts)


def curve(points, closed=False):
    rows = np.arange(len(points) + closed) % len(points)
    return Shape(points, np.column_stack([rows[:-1], rows[1:]]))


def study(draw, inputs, coarse=12, fine=4, sizes=(0.09, 0.04), seed=0):
    """Shapes, designs and which are finest. `draw` takes the mesh's size and then each input, from 0 to 1."""
    plan = qmc.Halton(inputs, seed=seed).random(coarse)
    designs, finest = np.vstack([plan, plan[:fine]]), np.arange(coarse + fine) >= coarse
    return [draw(sizes[int(own)], *x) for x, own in zip(designs, finest, strict=True)], designs, finest


def morphed(draw, inputs, **options):
    """A morph in which no run has a fault."""
    found = morph(*study(draw, inputs, **options))
    assert not (faults := [fit.fault.reason for fit in found.fits if fit.fault]), faults
    return found
