"""The unit cell's geometry, and a graded tensor mesh of half its width. Lengths are in metres.

Arrays over the mesh have the axes (x, z, y): along the channels, up through the layers, and from the channel's centre
to the middle of the rib.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

LENGTH, HALF_WIDTH, THICKNESS, CHANNEL = 10e-3, 0.5e-3, 0.1e-3, 0.5e-3
FUEL, ANODE, ELECTROLYTE, CATHODE, AIR, RIB = range(6)
X, Z, Y = range(3)


@dataclass(frozen=True, eq=False)
class Grid:
    """A mesh with 360 r³ cells outside the ribs, for the refinement r."""

    refinement: int
    edges: tuple[np.ndarray, ...]
    zone: np.ndarray

    def centres(self, axis: int) -> np.ndarray:
        return (self.edges[axis][1:] + self.edges[axis][:-1]) / 2

    def widths(self, axis: int) -> np.ndarray:
        """Every cell's size along an axis."""
        shape = [-1 if other == axis else 1 for other in range(3)]
        return np.broadcast_to(np.diff(self.edges[axis]).reshape(shape), self.zone.shape)

    @property
    def volumes(self) -> np.ndarray:
        return self.widths(X) * self.widths(Z) * self.widths(Y)

    def rows(self, *zones: int) -> np.ndarray:
        """The z indices of some layers."""
        return np.flatnonzero(np.isin(self.zone[0, :, 0], zones))


@lru_cache(maxsize=8)
def grid(refinement: int) -> Grid:
    """Cells shrink towards both inlets and towards the electrolyte, where the reactions are fastest."""
    r = refinement
    along = np.linspace(0, 1, 10 * r + 1)
    x = LENGTH * (along - 0.8 * np.sin(2 * np.pi * along) / (2 * np.pi))
    electrode = THICKNESS * np.diff(np.exp(np.linspace(0, 1.2, 3 * r + 1))) / np.expm1(1.2)
    channel = np.full(2 * r, CHANNEL / (2 * r))
    layers = [channel, electrode[::-1], np.full(r, THICKNESS / r), electrode, channel]
    z = np.concatenate([[0], *layers]).cumsum() - CHANNEL
    y = np.linspace(0, HALF_WIDTH, 4 * r + 1)

    zone = np.empty((10 * r, 11 * r, 4 * r), np.int8)
    zone[:] = np.repeat([FUEL, ANODE, ELECTROLYTE, CATHODE, AIR], [len(layer) for layer in layers])[:, None]
    zone[:, : 2 * r, 2 * r :] = zone[:, -2 * r :, 2 * r :] = RIB
    return Grid(r, (x, z, y), zone)


@dataclass(frozen=True, eq=False)
class Faces:
    """Faces from cell `a` to cell `b`, both as flat indices into the grid. On a boundary, `b` is `a`."""

    a: np.ndarray
    b: np.ndarray
    axis: np.ndarray
    reach_a: np.ndarray  # the distance from a's centre to the face, over the face's area
    reach_b: np.ndarray

    def conductance(self, coefficient: np.ndarray) -> np.ndarray:
        """The two half cells in series, for a coefficient given on the whole grid."""
        return 1 / (self.reach_a / coefficient.take(self.a) + self.reach_b / coefficient.take(self.b))


def faces(mesh: Grid, inside: np.ndarray, boundary: np.ndarray, boundary_axis: int) -> Faces:
    """The faces between the cells `inside`, then one outer face for each of the cells `boundary` (both are masks)."""
    cell = np.arange(inside.size).reshape(inside.shape)
    reach = [(mesh.widths(axis) ** 2 / (2 * mesh.volumes)).ravel() for axis in range(3)]
    parts = []
    for axis in range(3):
        a, b = np.delete(cell, -1, axis), np.delete(cell, 0, axis)
        both = inside.take(a) & inside.take(b)
        a, b = a[both], b[both]
        parts.append((a, b, np.full(len(a), axis), reach[axis][a], reach[axis][b]))
    a = cell[boundary]
    parts.append((a, a, np.full(len(a), boundary_axis), reach[boundary_axis][a], np.zeros(len(a))))
    return Faces(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def hat_weights(nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(targets, nodes) weights of linear interpolation, level beyond the outermost nodes."""
    return np.column_stack([np.interp(targets, nodes, unit) for unit in np.eye(len(nodes))])


def prolongation(coarse: Grid, fine: Grid, source: np.ndarray, target: np.ndarray) -> sparse.csr_array:
    """Trilinear interpolation from the coarse cells `source` to the fine cells `target` (flat indices)."""
    x, z, y = (sparse.csr_array(hat_weights(coarse.centres(axis), fine.centres(axis))) for axis in range(3))
    weights = sparse.kron(x, sparse.kron(z, y), format="csr")[target][:, source]
    return sparse.diags_array(1 / weights.sum(axis=1)) @ weights
