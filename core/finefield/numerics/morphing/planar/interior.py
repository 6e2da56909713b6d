"""Carrying the movement of a region's outline to its inside."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from finefield.numerics.morphing import simplices
from finefield.numerics.morphing.planar.polyline import FLAT, shares_of
from finefield.numerics.morphing.planar.stretches import Stretch
from finefield.numerics.morphing.records import Shape
from finefield.numerics.morphing.untangling import untangle

# Lengths are in diagonals of the part.
_WAVES = 12  # along a straight stretch of length 1
_SPRING = 0.05  # against sliding, as a share of the sheet's own stiffness
_WIDEST = 0.15  # the radius that a straight stretch counts as
_SOFTENING = 1.2  # the power of the distance from a feature by which the stiffness falls


class Interior:
    """The region as an elastic sheet, factorised once. Its nodes may slide along straight stretches of the outline,
    so that the piece of a wall that faces a hole goes on facing it.
    """

    def __init__(self, reference: Shape, stretches: Sequence[Stretch]) -> None:
        self._reference, points = reference, reference.points
        self._held = np.unique(np.concatenate([each.nodes for each in stretches]))
        self._free = np.setdiff1d(np.arange(len(points)), self._held)
        self._rows = [np.searchsorted(self._held, each.nodes) for each in stretches]
        matrix = _elasticity(reference, _stiffness(reference, stretches))
        held, free = _unknowns(self._held).ravel(), _unknowns(self._free).ravel()
        self._outer, self._coupling = matrix[held][:, held], matrix[free][:, held]
        self._solve = splu(matrix[free][:, free].tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve
        weights = np.zeros(len(self._held))
        for rows, each in zip(self._rows, stretches, strict=True):
            np.add.at(weights, rows, each.own.weights)
        self._affine = np.column_stack([points, np.ones(len(points))])
        self._fit = np.linalg.pinv(self._affine[self._held] * np.sqrt(weights)[:, None]) * np.sqrt(weights)
        self._waves = [_waves(each) for each in stretches]
        self._ends = np.cumsum([waves.shape[1] for waves in self._waves])
        slides = self._slides(points[self._held])
        blocks = [slides.T @ self._forces(slides[:, k : k + 32].toarray()) for k in range(0, slides.shape[1], 32)]
        hessian = np.hstack(blocks) if blocks else np.empty((0, 0))
        self._springs = _SPRING * np.diag(hessian)
        self._compliance = np.linalg.inv(hessian + np.diag(self._springs))

    def moved(self, stretches: Sequence[Stretch]) -> np.ndarray:
        """Every node's place. Only what no affine map explains strains the sheet, so one is recovered exactly."""
        places = np.empty((len(self._held), 2))
        for rows, each in zip(self._rows, stretches, strict=True):
            places[rows] = each.places
        points = self._affine @ (self._fit @ places)
        amounts = np.zeros(self._ends[-1])
        for _ in range(2 if len(amounts) else 0):  # always as many steps, so that the result is smooth in the design
            forces = self._slides(places).T @ self._forces((places - points[self._held]).ravel())
            amounts -= self._compliance @ (forces + self._springs * amounts)
            for rows, each, waves, end in zip(self._rows, stretches, self._waves, self._ends, strict=True):
                if waves.size:
                    places[rows] = each.line.at(_slid(each, waves @ amounts[end - waves.shape[1] : end]))
        points[self._free] -= self._solve(self._coupling @ (places - points[self._held]).ravel()).reshape(-1, 2)
        points[self._held] = places
        return untangle(self._reference, points, self._held)

    def _forces(self, shifts: np.ndarray) -> np.ndarray:
        """On the held nodes, when they are shifted and the others follow."""
        return self._outer @ shifts - self._coupling.T @ self._solve(self._coupling @ shifts)

    def _slides(self, places: np.ndarray) -> sparse.csc_array:
        """(2 x held nodes, waves): how each wave moves the nodes along their stretch."""
        values, numbers, counts = [np.empty(0)], [np.empty(0, dtype=np.intp)], [0]
        for rows, waves in zip(self._rows, self._waves, strict=True):
            if waves.size:
                tangents = np.gradient(places[rows], axis=0)
                tangents /= np.linalg.norm(tangents, axis=1, keepdims=True).clip(min=1e-300)
                values.append((waves.T[:, :, None] * tangents).ravel())
                numbers.append(np.tile(_unknowns(rows).ravel(), waves.shape[1]))
                counts += [tangents.size] * waves.shape[1]
        entries = np.concatenate(values), np.concatenate(numbers), np.cumsum(counts)
        return sparse.csc_array(entries, shape=(places.size, len(counts) - 1))


def _unknowns(nodes: np.ndarray) -> np.ndarray:
    return np.add.outer(2 * nodes, [0, 1])


def _waves(stretch: Stretch) -> np.ndarray:
    """(nodes, waves): the ways in which the nodes may slide. They are few, however fine the mesh."""
    own = stretch.own
    count = min(len(own.steps) // 3, int(_WAVES * own.steps.sum() + 0.987)) if own.straight else 0
    return np.sin(np.pi * np.outer(own.along, np.arange(1, count + 1)))


def _slid(stretch: Stretch, distances: np.ndarray) -> np.ndarray:
    """The nodes' shares once they have slid so far, softened so that they keep their order."""
    steps = np.diff(stretch.shares)
    ratios = 1 + np.diff(distances) / (steps * stretch.line.steps.sum()).clip(min=1e-300)
    return shares_of(steps * np.where(ratios > 0.6, ratios, 0.36 / (1.2 - ratios.clip(max=0.6))))


def _stiffness(reference: Shape, stretches: Sequence[Stretch]) -> np.ndarray:
    """Each cell's. It is greatest near tight curves and inner corners, so that what lies round them moves with them."""
    points, cells = reference.points, reference.cells
    corners = points[cells] @ [1, 1j]
    wedges = np.angle((np.roll(corners, 1, axis=1) - corners) * (np.roll(corners, -1, axis=1) - corners).conj())
    inner = np.bincount(cells.ravel(), np.abs(wedges).ravel()) > 1.15 * np.pi
    radii = np.full(len(points), np.inf)
    for each in stretches:
        length, ends = each.own.steps.sum(), each.nodes[[] if each.own.closed else [0, -1]]
        np.minimum.at(radii, each.nodes, min(_WIDEST, 0.5 * length / max(each.own.angles.sum(), FLAT)))
        np.minimum.at(radii, ends[inner[ends]], 0.05 * length)
    # A feature acts as if it lay its own radius above the plane.
    features = KDTree(np.column_stack([points, radii])[np.isfinite(radii)])
    return features.query(np.pad(points[cells].mean(axis=1), [(0, 0), (0, 1)]))[0].clip(min=1e-6) ** -_SOFTENING


def _elasticity(reference: Shape, stiffness: np.ndarray) -> sparse.csr_array:
    """The stiffness matrix of linear triangles, with no Poisson effect."""
    sizes = np.abs(simplices.volumes(reference.points, reference.cells))
    slopes = simplices.volume_slopes(reference.points, reference.cells)
    blocks = np.einsum("cik,cjk,ab->ciajb", slopes, slopes, np.eye(2)) + np.einsum("cib,cja->ciajb", slopes, slopes)
    blocks = blocks.reshape(-1, 6, 6) * (stiffness / sizes.clip(min=1e-9 * np.median(sizes)))[:, None, None]
    return simplices.assembled(blocks, _unknowns(reference.cells).reshape(-1, 6), reference.points.size)
