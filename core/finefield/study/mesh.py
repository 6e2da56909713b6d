"""Where a field's values lie, and how much of the region each stands for."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from finefield.errors import FinefieldError
from finefield.limits import MAX_POINTS
from finefield.numerics import geometry, interpolation
from finefield.stored import stored
from finefield.study.arrays import column_names, freeze, numbers

_AXES = {1: ("x",), 2: ("x", "z"), 3: ("x", "y", "z")}
_NUDGE = 0.05  # of the way to the middle of a point's cells

# Equal meshes are one object, so that what is worked out from one is worked out once.
_KNOWN: "WeakValueDictionary[str, Mesh]" = WeakValueDictionary()


@stored("Mesh")
@dataclass(frozen=True, eq=False)
class Mesh:
    """The points of a field, and how they are joined. Make one with `Mesh.of`.

    Attributes
    ----------
    points
        (points, 1 to 3) coordinates.
    axes, units
        Each coordinate's name and unit.
    weights
        (points,): the length, area or volume that each point stands for.
    simplices
        The given cells, or a triangulation, as rows of point numbers.
    present
        (points,): False where the field has no value.
    parts
        Each named part's point numbers.

    Examples
    --------
    >>> ff.Mesh.of([0, 1, 3]).weights
    array([0.5, 1.5, 1. ])
    """

    points: np.ndarray  # (d, 1 to 3)
    axes: tuple[str, ...]
    units: tuple[str, ...]
    present: np.ndarray  # (d,); False where the field has no value
    given_weights: np.ndarray | None = None
    cells: np.ndarray | None = None  # simplices, as point numbers
    located: bool = True  # False when the points are merely numbered
    # Each named part's point numbers, ascending. Parts may overlap. A part's cells are those wholly among its points.
    parts: dict[str, np.ndarray] = field(default_factory=dict)
    support: "Mesh | None" = (
        None  # where the points are cell centres: those cells and their nodes, for the true outline
    )
    # A part's own simplices, where they were given: its points alone may take in a neighbour's. A boundary's are faces.
    part_cells: dict[str, np.ndarray] = field(default_factory=dict)
    owners: np.ndarray | None = None  # with a `support`: the point in whose cell each of its simplices lies

    @classmethod
    def of(
        cls,
        points: Any,
        weights: Any = None,
        axes: Sequence[str] | None = None,
        units: Sequence[str] | str | None = None,
        cells: Any = None,
        parts: Mapping[str, Any] | None = None,
    ) -> "Mesh":
        """Make a mesh of some points.

        Points without cells are triangulated. Among a mesh's nodes, holes and notches four cells across are left out.
        Points scattered at random fill their convex hull, but for voids too large to be chance: about five spacings
        across. The region ends at the outermost points. Give `cells` if the mesh is too coarse for that, or its points
        are cells' centres.

        Parameters
        ----------
        points
            (points, 1 to 3) coordinates.
        weights
            (points,). The default is each point's length, area or volume.
        axes
            The coordinates' names. By default they are a DataFrame's columns, or else x; x, z; or x, y, z.
        units
            One for all the coordinates, or one for each.
        cells
            Segments, triangles or tetrahedra, as rows of point numbers from 0.
        parts
            For each named part, such as a fin or a wall: its point numbers, or rows of them for its cells or faces.

        Returns
        -------
        Mesh
            For the `points` of `Study.from_arrays`, or for a `Field`.

        Examples
        --------
        >>> corners = [[0, 0], [2, 0], [2, 1], [0, 1]]
        >>> mesh = ff.Mesh.of(corners, units="mm", cells=[[0, 1, 2], [0, 2, 3]], parts={"base": [[0, 1]]})
        >>> mesh.axes, list(mesh.parts)
        (('x', 'z'), ['base'])
        """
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
        mesh = cls(freeze(xyz), axes, units, freeze(np.ones(count, dtype=bool)), None, cells)
        return mesh.weighted(weights).with_parts(parts or {})

    @staticmethod
    @lru_cache(8)
    def numbered(count: int) -> "Mesh":
        """A stand-in for a field that came without coordinates."""
        points, present = freeze(np.arange(1.0, count + 1)[:, None]), freeze(np.ones(count, dtype=bool))
        return Mesh(points, ("point",), ("",), present, freeze(np.ones(count)), located=False)

    def weighted(self, weights: Any) -> "Mesh":
        """This mesh with the user's own weights."""
        if weights is None:
            return self
        weights = numbers(weights, "Weights").astype(float).ravel()
        if len(weights) != len(self) or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
            raise FinefieldError(f"Weights must be {len(self)} numbers, one per point, not negative and not all zero.")
        return replace(self, given_weights=freeze(weights))

    def with_parts(self, parts: Mapping[str, Any]) -> "Mesh":
        """This mesh with just these named parts. One with no points is left out."""
        given = {str(name): np.unique(rows) for name, rows in parts.items() if np.size(rows)}
        for name, rows in given.items():
            if rows.dtype.kind not in "iu" or rows[0] < 0 or rows[-1] >= len(self):
                raise FinefieldError(f"The part '{name}' must be a list of point numbers, 0 to {len(self) - 1}.")
        if not given and not self.parts:
            return self
        cells = {str(name): np.array(rows, np.intp) for name, rows in parts.items() if np.ndim(rows) > 1}
        cells = {
            name: freeze(cells[name]) for name in sorted(given) if name in cells and 2 <= cells[name].shape[1] <= 4
        }
        points = {name: freeze(given[name].astype(np.intp)) for name in sorted(given)}
        return replace(self, parts=points, part_cells=cells)

    @property
    def named_parts(self) -> dict[str, np.ndarray]:
        """The parts as `with_parts` takes them."""
        return self.parts | self.part_cells

    def within(self, part: str) -> np.ndarray:
        """(d,): whether each point belongs to a named part."""
        inside = np.zeros(len(self), dtype=bool)
        inside[self.parts[part]] = True
        return inside

    def masked(self, present: np.ndarray) -> "Mesh":
        """This mesh with values only at the points `present`."""
        return replace(self, present=freeze(present)).shared()

    def moved(self, points: np.ndarray) -> "Mesh":
        """This mesh with its nodes at other `points`, joined as they are here."""
        cells = self.simplices if len(self.simplices) else None
        return replace(self, points=points, cells=cells, given_weights=None, support=None)

    def retimed(self, times: np.ndarray) -> "Mesh":
        """This curve, or series, with its steps at other `times`."""
        return replace(self, points=times[:, None], given_weights=None, support=None)

    def shared(self) -> "Mesh":
        """The one object that stands for this mesh and any equal to it."""
        return _KNOWN.setdefault(self.digest, self)

    def take(self, rows: np.ndarray) -> "Mesh":
        """These points, in this order, with the cells that lie wholly among them and what is left of each part."""
        cells, numbers = None, np.full(len(self), -1)
        numbers[rows] = np.arange(len(rows))
        if self.cells is not None:
            cells = numbers[self.cells]
            cells = cells if len(rows) == len(self) else cells[(cells >= 0).all(axis=1)]
            cells = freeze(cells) if len(cells) else None
        weights = None if self.given_weights is None else freeze(self.given_weights[rows])
        points, present = freeze(self.points[rows]), freeze(self.present[rows])
        support = self.support if len(rows) == len(self) else None
        taken = replace(self, points=points, present=present, given_weights=weights, cells=cells, support=support)
        taken = replace(taken, owners=None if support is None or self.owners is None else freeze(numbers[self.owners]))
        parts = {name: np.flatnonzero(self.within(name)[rows]) for name in self.parts}
        whole = {name: own[(own >= 0).all(axis=1)] for name, each in self.part_cells.items() for own in [numbers[each]]}
        return taken.with_parts(parts | whole)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def space(self) -> "Mesh":
        """The mesh of one step of a `Series`. Any other mesh is its own."""
        return self

    @property
    def clock(self) -> "Mesh | None":
        """The steps of a `Series`, as a mesh of one axis."""
        return None

    @property
    def times(self) -> np.ndarray | None:
        """(steps,) for a `Series`."""
        return None

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one run's values, as users give and get them: (points,), or (steps, points) for a `Series`."""
        return (len(self),)

    @cached_property
    def digest(self) -> str:
        """Equal for equal meshes. The `support` does not count, since the centres and their weights all but fix it."""
        if not self.parts:
            return self.digest_without_parts
        parts = sorted((name, hashlib.sha256(rows.tobytes()).hexdigest()) for name, rows in self.named_parts.items())
        return hashlib.sha256(repr((self.digest_without_parts, parts)).encode()).hexdigest()[:32]

    @cached_property
    def digest_without_parts(self) -> str:
        arrays = self.points, self.present, self.given_weights, self.cells
        shapes = [None if array is None else array.shape for array in arrays]
        digest = hashlib.sha256(repr((list(map(str, self.axes + self.units)), self.located, shapes)).encode())
        for array in arrays:
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:32]

    @cached_property
    def absent(self) -> np.ndarray:
        """The numbers of the masked points."""
        return np.flatnonzero(~self.present)

    @property
    def count(self) -> int:
        """How many points are present."""
        return len(self) - len(self.absent)

    @property
    def region(self) -> "Mesh":
        """A mesh whose nodes reach the outline of where the field has values."""
        return self.unmasked.support or self.unmasked

    @property
    def unmasked(self) -> "Mesh":
        """This mesh without its masked points."""
        return self._unmasked if len(self.absent) else self

    @cached_property
    def _unmasked(self) -> "Mesh":
        return self.take(np.flatnonzero(self.present))

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, axes): the least and greatest coordinates."""
        return np.array([(column.min(), column.max()) for column in self.points.T]).T

    @cached_property
    def _sorting(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.lexsort(self.points.T[::-1])
        same = np.logical_and.reduce([np.diff(column[order]) == 0 for column in self.points.T])
        if not same.any() or (self.cells is None and len(self.axes) > 1):
            return order, self.points
        doubled, sides = order[np.append(same, False) | np.append(False, same)], self.points.copy()
        sides[doubled] = self._inward[doubled]
        return np.lexsort([*sides.T[::-1], *self.points.T[::-1]]), sides

    @cached_property
    def _inward(self) -> np.ndarray:
        """Each point moved a little way into its own cells."""
        cells = geometry.chain(self.points[:, 0]) if self.cells is None else self.cells
        touching = geometry.incidence(cells, len(self))
        totals = touching.T @ (touching @ np.column_stack([self.points, np.ones(len(self))]))
        middles = np.where(totals[:, -1:] > 0, totals[:, :-1] / totals[:, -1:].clip(min=1), self.points)
        return self.points + _NUDGE * (middles - self.points)

    @property
    def order(self) -> np.ndarray:
        """The points' numbers by position: the same sequence of places however a file listed them."""
        return self._sorting[0]

    @property
    def sides(self) -> np.ndarray:
        """The points, with any that share a place, as at a jump, moved a little into their own cells."""
        return self._sorting[1]

    @cached_property
    def sorted(self) -> "Mesh":
        """This mesh with its points in `order`."""
        return self if (np.diff(self.order) == 1).all() else self.take(self.order)

    @cached_property
    def grid(self) -> geometry.Grid | None:
        """Each axis's values and each node's point number, if the points are a full tensor grid."""
        grid = geometry.lattice(self.points)
        return grid if grid is not None and grid[1].size == len(self) else None

    @property
    def plain_grid(self) -> geometry.Grid | None:
        """`grid`, unless cells are given: they may leave holes that a grid would cover."""
        return self.grid if self.cells is None else None

    @cached_property
    def simplices(self) -> np.ndarray:
        """The given cells, or a triangulation of the true region. Empty if the points do not say how they join."""
        return self.order[geometry.triangulate(self.points[self.order])] if self.cells is None else self.cells

    @cached_property
    def weights(self) -> np.ndarray:
        """The length, area or volume that each point stands for: zero where it is masked."""
        if self.given_weights is not None:
            weights = self.given_weights
        elif (grid := self.plain_grid) is not None:
            weights = geometry.grid_weights(grid)
        elif len(self.simplices):
            weights = geometry.simplex_weights(self.points, self.simplices)
        else:
            weights = np.empty(len(self))
            weights[self.order] = geometry.density_weights(self.points[self.order])
        weights = weights * self.present
        return freeze(weights if weights.any() else self.present.astype(float))

    @cached_property
    def scale(self) -> np.ndarray:
        """A length for each axis, in which the cells are about as long one way as another."""
        extent = np.ptp(self.bounds, axis=0)
        if len(cells := self.simplices):
            ring = np.roll(cells, 1, axis=1)
            extent = np.array([np.abs(column[cells] - column[ring]).mean() for column in self.points.T])
        extent = np.where(extent > geometry.ROUND_OFF * extent.max(), extent, extent.max() or 1.0)
        # Powers of two, so that neither round-off nor the order of the points changes it.
        return 2.0 ** np.round(np.log2(extent / extent.max()) + 0.01) * 2.0 ** np.round(np.log2(extent.max()) + 0.01)

    def interpolation(self, points: Any) -> sparse.csr_array:
        """The matrix (targets, d) that samples a field at `points`, or at another mesh's.

        Outside the region it takes the closest value. Masked points have no entries, so a field's NaNs do not spread.
        """
        matrix = self.locate(points)[0]
        if self.count < len(self):
            matrix.data = matrix.data.clip(min=0) * self.present[matrix.indices]
            if (bare := np.flatnonzero(matrix.sum(axis=1) < 1e-9)).size:
                kept = np.flatnonzero(self.present)
                nearest = kept[KDTree(self.points[kept]).query(self._targets(points)[bare])[1]]
                matrix = matrix + sparse.csr_array((np.ones(len(bare)), (bare, nearest)), shape=matrix.shape)
            matrix = sparse.csr_array(sparse.diags_array(1 / matrix.sum(axis=1)) @ matrix)
        matrix.eliminate_zeros()
        return matrix

    def contains(self, points: Any, reach: float = 1e-3) -> np.ndarray:
        """Whether each point lies in the region where the field has values, or within `reach` cells of it."""
        matrix, outside = self.locate(points)
        return (outside < reach) & (matrix @ self.present.astype(float) >= 0.5)

    def locate(self, points: Any, scale: np.ndarray | None = None) -> tuple[sparse.csr_array, np.ndarray]:
        """Linear weights (targets, d), masked points included, and how many cells outside the region each target is."""
        targets = self._targets(points)
        if (grid := self.plain_grid) is not None:
            beyond = np.maximum(self.bounds[0] - targets, targets - self.bounds[1]) - self._slack
            widths = np.maximum(np.ptp(self.bounds, axis=0) / [max(len(axis) - 1, 1) for axis in grid[0]], 1e-100)
            return interpolation.on_grid(grid, targets), (beyond / widths).max(axis=1).clip(min=0)
        joined = isinstance(points, Mesh) and (points.cells is not None or len(self.axes) == 1)
        jumps = joined and self.sides is not self.points
        if self.cells is None and len(self.axes) == 1 and np.ptp(self.bounds):
            beyond = np.maximum(self.bounds[0] - targets, targets - self.bounds[1])[:, 0].clip(min=0)
            matrix = interpolation.on_line(
                self.points[:, 0], self.order, targets[:, 0], (points.sides if jumps else targets)[:, 0]
            )
            return matrix, beyond * len(self) / np.ptp(self.bounds)
        scale, origin = self.scale if scale is None else scale, self.bounds[0]
        own, targets = ((each - origin) / scale for each in (self.points, targets))
        if not len(self.simplices):
            matrix, gaps = interpolation.among_points(own, targets)
            return matrix, (gaps - 1).clip(min=0)
        sides = (points._inward - origin) / scale if jumps else None
        found, shares, outside = interpolation.locate(own, self.simplices, targets, sides)
        return geometry.gather(self.simplices[found], shares, len(self)), outside

    def nearest(self, other: "Mesh") -> np.ndarray:
        """The number of the point that is nearest to each of another mesh's."""
        return KDTree(self.points).query(other.points)[1]

    def same_as(self, other: "Mesh") -> bool:
        """Whether the two have the same points in the same order, up to round-off."""
        if other.clock is not None or self.points.shape != other.points.shape:
            return False
        if self.points is other.points:
            return True
        return bool((np.abs(self.points - other.points) <= self._slack).all())

    @property
    def _slack(self) -> np.ndarray:
        extent = np.ptp(self.bounds, axis=0)
        return 1e-6 * np.where(extent > 0, extent, max(extent.max(), np.abs(self.points[0]).max()))

    def _targets(self, points: Any) -> np.ndarray:
        return np.asarray(points.points if isinstance(points, Mesh) else points, float).reshape(-1, len(self.axes))
