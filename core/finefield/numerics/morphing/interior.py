"""Carrying the movement of a mesh's outline to its inside, in two or three dimensions."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from finefield.numerics.morphing import simplices


class Extension:
    """A harmonic map with small cells stiffer. It is linear in the held nodes' places, and factorised once."""

    def __init__(self, points: np.ndarray, cells: np.ndarray, held: np.ndarray, stiffening: float = 1.0) -> None:
        self.points, self.cells, self.held = points, cells, held
        self.free = np.setdiff1d(np.arange(len(points)), held)
        sizes = np.abs(simplices.volumes(points, cells))
        slopes = np.linalg.pinv(points[cells[:, 1:]] - points[cells[:, :1]])
        slopes = np.concatenate([-slopes.sum(axis=2, keepdims=True), slopes], axis=2)
        weights = sizes * (sizes / sizes.mean()).clip(min=1e-8) ** -stiffening
        blocks = weights[:, None, None] * (slopes.transpose(0, 2, 1) @ slopes)
        rows, columns = np.broadcast_arrays(cells[:, :, None], cells[:, None])
        self.matrix = sparse.csr_array((blocks.ravel(), (rows.ravel(), columns.ravel())), shape=(len(points),) * 2)
        self._coupling = self.matrix[self.free][:, held]
        inner = self.matrix[self.free][:, self.free].tocsc()
        self._solve = splu(inner, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve
        self._affine = np.column_stack([points, np.ones(len(points))])
        self._fit = np.linalg.pinv(self._affine[held])

    def moved(self, places: np.ndarray) -> np.ndarray:
        """Every node's place, given those of the held nodes. An affine map is recovered exactly."""
        points = self._affine @ (self._fit @ places)
        points[self.free] -= self._solve(self._coupling @ (places - points[self.held]))
        points[self.held] = places
        return points
