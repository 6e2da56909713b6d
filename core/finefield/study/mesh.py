"""Where a field's values lie, and how much of the region each stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from finefield.errors import FinefieldError
from finefield.limits import MAX_POINTS
from finefield.numerics import geometry
from finefield.stored import stored
from finefield.study.arrays import column_names, freeze, numbers

_AXES = {1: ("x",), 2: ("x", "z"), 3: ("x", "y", "z")}


@stored("Mesh")
@dataclass(frozen=True, eq=False)
class Mesh:
    """The points of one field at one level. Build it with `Mesh.of`."""

    points: np.ndarray  # (d, 1 to 3)
    axes: tuple[str, ...]
    units: tuple[str, ...]
    present: np.ndarray  # (d,); False where no run has a value
    given_weights: np.ndarray | None = None
    cells: np.ndarray | None = None  # simplices, as point numbers
    located: bool = True  # False when the points are merely numbered

    @classmethod
    def of(
        cls,
        points: Any,
        weights: Any = None,
        axes: Sequence[str] | None = None,
        units: Sequence[str] | str | None = None,
        cells: Any = None,
    ) -> "Mesh":
        """Check coordinates of shape (points, 1 to 3). Weights default to each point's length, area or volume."""
        xyz = numbers(points, "Coordinates").astype(float, copy=False)
        xyz = xyz[:, None] if xyz.ndim == 1 else xyz
        if xyz.ndim != 2 or xyz.shape[1] not in _AXES or not len(xyz):
            raise FinefieldError(f"Coordinates need a row per point and 1 to 3 columns, but the shape is {xyz.shape}.")
        count, dimension = xyz.shape
        if count > MAX_POINTS:
            raise FinefieldError(f"A field may have {MAX_POINTS:,} points, not {count:,}. Export a coarser sample.")
        if not np.isfinite(xyz).all():
            raise FinefieldError(f"Point {np.isfinite(xyz).all(axis=1).argmin() + 1} has no coordinates. Fill them in.")
        axes = tuple(axes or column_names(points) or _AXES[dimension])
        units = (units or "",) * dimension if isinstance(units, str) or not units else tuple(units)
        if len(set(axes)) != dimension or len(units) != dimension:
            raise FinefieldError(f"{dimension} coordinates need {dimension} different axis names, and as many units.")
        if cells is not None:
            cells = freeze(np.array(cells, dtype=np.intp))
            shaped = cells.ndim == 2 and 2 <= cells.shape[1] <= dimension + 1 and cells.size
            if not shaped or cells.min() < 0 or cells.max() >= count:
                raise FinefieldError(f"Cells must be rows of 2 to {dimension + 1} point numbers, 0 to {count - 1}.")
        return cls(freeze(xyz), axes, units, freeze(np.ones(count, dtype=bool)), None, cells).weighted(weights)

    @classmethod
    def numbered(cls, count: int) -> "Mesh":
        """A stand-in for a field that came without coordinates."""
        return replace(cls.of(np.arange(1, count + 1), np.ones(count), axes=["point"]), located=False)

    def weighted(self, weights: Any) -> "Mesh":
        """This mesh with the user's own weights."""
        if weights is None:
            return self
        weights = numbers(weights, "Weights").astype(float).ravel()
        if len(weights) != len(self) or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
            raise FinefieldError(f"Weights must be {len(self)} numbers, one per point, not negative and not all zero.")
        return replace(self, given_weights=freeze(weights))

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def grid(self) -> geometry.Grid | None:
        """Each axis's values and each node's point number, if the points are a full tensor grid."""
        grid = geometry.lattice(self.points)
        return grid if grid is not None and grid[1].size == len(self) else None

    @cached_property
    def simplices(self) -> np.ndarray:
        """The given cells, or a triangulation of the true region. Empty if the points do not say how they join."""
        return geometry.triangulate(self.points) if self.cells is None else self.cells

    @cached_property
    def weights(self) -> np.ndarray:
        """The length, area or volume that each point stands for: zero where it is masked."""
        if self.given_weights is not None:
            weights = self.given_weights
        elif (grid := self._plain_grid) is not None:
            weights = geometry.grid_weights(grid)
        elif len(self.simplices):
            weights = geometry.simplex_weights(self.points, self.simplices)
        else:
            weights = geometry.density_weights(self.points)
        weights = weights * self.present
        return freeze(weights if weights.any() else self.present.astype(float))

    @property
    def _plain_grid(self) -> geometry.Grid | None:
        """Given cells may leave holes that a grid would cover."""
        return self.grid if self.cells is None else None

    def interpolation(self, points: Any) -> sparse.csr_array:
        """The matrix (targets, d) that samples a field at `points`. Outside the region it takes the closest value.

        Masked points have no entries, so a field's NaNs do not spread.
        """
        targets = self._targets(points)
        matrix = self._locate(targets)[0]
        matrix.data *= self.present[matrix.indices]
        if (bare := np.flatnonzero(matrix.sum(axis=1) < 1e-9)).size:
            kept = np.flatnonzero(self.present)
            nearest = kept[KDTree(self.points[kept]).query(targets[bare])[1]]
            matrix = matrix + sparse.csr_array((np.ones(len(bare)), (bare, nearest)), shape=matrix.shape)
        matrix = sparse.csr_array(sparse.diags_array(1 / matrix.sum(axis=1)) @ matrix)
        matrix.eliminate_zeros()
        return matrix

    def contains(self, points: Any) -> np.ndarray:
        """Whether each point lies in the region where the field has values."""
        matrix, inside = self._locate(self._targets(points))
        return inside & (matrix @ self.present.astype(float) >= 0.5)

    def same_as(self, other: "Mesh") -> bool:
        """Whether the two have the same points in the same order, up to round-off."""
        if self.points.shape != other.points.shape:
            return False
        if self.points is other.points:
            return True
        return bool((np.abs(self.points - other.points) <= self._slack).all())

    @property
    def _slack(self) -> np.ndarray:
        extent = np.ptp(self.points, axis=0)
        return 1e-6 * np.where(extent > 0, extent, max(extent.max(), np.abs(self.points[0]).max()))

    def _targets(self, points: Any) -> np.ndarray:
        return np.asarray(points, dtype=float).reshape(-1, len(self.axes))

    def _locate(self, targets: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        if (grid := self._plain_grid) is not None:
            low, high = np.array([axis[[0, -1]] for axis in grid[0]]).T
            inside = ((targets >= low - self._slack) & (targets <= high + self._slack)).all(axis=1)
            return geometry.grid_interpolation(grid, targets), inside
        if len(self.simplices):
            return geometry.locate(self.points, self.simplices, targets)
        tree, count = KDTree(self.points), min(len(self), 2 * len(self.axes))
        distance, near = tree.query(targets, k=range(1, count + 1))
        weights = 1 / (distance + 1e-6 * self._slack.max() + 1e-100) ** 2
        reach = tree.query(self.points[near[:, 0]], k=[count])[0][:, 0]
        return geometry.gather(near, weights / weights.sum(axis=1, keepdims=True), len(self)), distance[:, 0] <= reach
