"""Sampling a mesh on a lattice of pixels, once, so that drawing any field on it is one sparse product."""

from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from finefield.numerics import geometry
from finefield.study import Mesh

Drawing = Literal["curve", "plane", "volume", "points"]

# A grid keeps its own lines up to this many times the size asked for.
_GRID_ALLOWANCE = 4
_REMEMBERED = 8


@dataclass(frozen=True)
class Cut:
    """The plane through a volume where one coordinate has one value."""

    axis: int
    position: float


@dataclass(frozen=True, eq=False)
class PixelGrid:
    """Nodes at every combination of `lines`, the last changing fastest."""

    axes: tuple[int, ...]  # the mesh axis that each of `lines` runs along
    lines: tuple[np.ndarray, ...]  # ascending: a grid's own, perhaps uneven, otherwise even
    matrix: sparse.csr_array  # (nodes, points), with empty rows where not `inside`
    inside: np.ndarray  # one per node, shaped by the lines; False off the region and at masked points

    def sample(self, values: np.ndarray) -> np.ndarray:
        """A field of (points,) on the nodes, with NaN where it has no value."""
        return np.where(self.inside, (self.matrix @ values).reshape(self.inside.shape), np.nan)


_drawings: WeakKeyDictionary[Mesh, Drawing] = WeakKeyDictionary()
_lattices: WeakKeyDictionary[Mesh, dict[tuple[Cut | None, int], PixelGrid]] = WeakKeyDictionary()


def varying_axes(mesh: Mesh) -> tuple[int, ...]:
    """The axes along which the points spread: a plane given with three coordinates has two."""
    extent = np.ptp(mesh.points, axis=0)
    return tuple(int(axis) for axis in np.flatnonzero(extent > geometry.ROUND_OFF * extent.max())) or (0,)


def drawing(mesh: Mesh) -> Drawing:
    """How to draw a mesh. "points" is for a bent line or surface, which pixels along the axes would miss."""
    if (space := mesh.space) not in _drawings:
        _drawings[space] = _choose_drawing(space)
    return _drawings[space]


def _choose_drawing(mesh: Mesh) -> Drawing:
    axes = varying_axes(mesh)
    if len(axes) == 1:
        return "curve"
    if mesh.cells is not None or mesh.grid is None:
        joined = len(mesh.simplices)
        own = mesh.simplices.shape[1] - 1 if joined else geometry.local_dimension(mesh.points[:, axes])
        if own < len(axes):
            return "points"
    return "plane" if len(axes) == 2 else "volume"


def default_cut(mesh: Mesh) -> Cut:
    """The x-z plane through the middle of a volume or, where no axis is called y, its widest plane."""
    names = [name.lower() for name in mesh.axes]
    axis = names.index("y") if "y" in names else int(np.ptp(mesh.points, axis=0).argmin())
    positions = lines_along(mesh, axis, 41)
    return Cut(axis, float(positions[len(positions) // 2]))


def lines_along(mesh: Mesh, axis: int, size: int) -> np.ndarray:
    """Where to sample along an axis: a grid's own lines, or the centres of `size` even steps."""
    if mesh.grid is not None:
        own = mesh.grid[0][axis]
        return own[np.unique(np.linspace(0, len(own) - 1, min(len(own), _GRID_ALLOWANCE * size)).round().astype(int))]
    low, high = mesh.points[:, axis].min(), mesh.points[:, axis].max()
    return low + (high - low) * (np.arange(size) + 0.5) / size


def lattice(mesh: Mesh, cut: Cut | None = None, size: int = 160) -> PixelGrid:
    """The mesh sampled along each axis on which it spreads, or on the plane `cut`, at about `size` nodes an axis."""
    known = _lattices.get(mesh, {})
    if (found := known.get((cut, size))) is None:
        found = _sample(mesh, cut, size)
        _lattices[mesh] = dict([*known.items(), ((cut, size), found)][-_REMEMBERED:])
    return found


def _sample(mesh: Mesh, cut: Cut | None, size: int) -> PixelGrid:
    axes = tuple(axis for axis in varying_axes(mesh) if cut is None or axis != cut.axis)
    lines = tuple(lines_along(mesh, axis, size) for axis in axes)
    shape = tuple(map(len, lines))
    nodes = np.tile(mesh.points[0], (int(np.prod(shape)), 1))
    for axis, coordinate in zip(axes, np.meshgrid(*lines, indexing="ij"), strict=True):
        nodes[:, axis] = coordinate.ravel()
    if cut is not None:
        nodes[:, cut.axis] = cut.position
    inside = mesh.contains(nodes)
    rows = np.flatnonzero(inside)
    if not len(rows):
        return PixelGrid(axes, lines, sparse.csr_array((len(nodes), len(mesh))), inside.reshape(shape))
    placing = sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), shape=(len(nodes), len(rows)))
    return PixelGrid(axes, lines, placing @ mesh.interpolation(nodes[rows]), inside.reshape(shape))
