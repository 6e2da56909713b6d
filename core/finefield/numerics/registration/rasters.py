"""Runs on any mesh, resampled on grids in the unit box."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product

import numpy as np
from scipy import ndimage, sparse
from scipy.interpolate import CubicSpline

from finefield.numerics.likelihood import rounded
from finefield.numerics.registration.grids import (
    gaussian,
    linear,
    node_counts,
    refines,
    resampling,
    slices,
    within,
)
from finefield.numerics.registration.splines import along_axes
from finefield.numerics.registration.warps import dilation, forward, nodes


@dataclass(frozen=True, eq=False)
class Scan:
    """One level's runs of a field."""

    designs: np.ndarray  # (n, inputs), in the unit cube
    values: np.ndarray  # (n, m); NaN where a point is masked
    points: np.ndarray  # (m, 1 to 4)
    interpolation: Callable[[np.ndarray], sparse.csr_array]  # reads a field at points; outside, its closest value

    @property
    def bounds(self) -> np.ndarray:
        """(2, axes)."""
        return np.array([(column.min(), column.max()) for column in self.points.T]).T

    def along(self, axes: np.ndarray) -> "Scan":
        """With only these coordinates. The others must be the same at every point."""
        if len(axes) == self.points.shape[1]:
            return self

        def interpolation(points: np.ndarray) -> sparse.csr_array:
            whole = np.tile(self.points[0], (len(points), 1))
            whole[:, axes] = points
            return self.interpolation(whole)

        return replace(self, points=self.points[:, axes], interpolation=interpolation)

    def some(self, most: int) -> "Scan":
        """No more than that many of the runs, from all through their order."""
        if len(self.designs) <= most:
            return self
        rows = np.linspace(0, len(self.designs) - 1, most).round().astype(int)
        return replace(self, designs=self.designs[rows], values=self.values[rows])


@dataclass(frozen=True, eq=False)
class Raster:
    """Values on a grid. Outside the region they are those of its closest point.

    Along a `rigid` axis the nodes are the mesh's own slices, and no warp moves them. The others are evenly spaced.
    """

    axes: tuple[np.ndarray, ...]
    values: np.ndarray  # (n, *grid)
    inside: np.ndarray  # (*grid): 1 in the region, 0 outside
    rigid: frozenset[int] = frozenset()

    @classmethod
    def of(
        cls,
        scan: Scan,
        bounds: np.ndarray,
        budget: float = np.inf,
        rigid: frozenset[int] = frozenset(),
        most: float = np.inf,
    ) -> "Raster":
        """The runs, about as finely as their mesh has them. `bounds` (2, axes) becomes the unit box.

        No more than `most` slices are kept along a rigid axis.
        """
        wanted = [min(count, most) if k in rigid else count for k, count in enumerate(node_counts(scan.points, rigid))]
        counts = within(wanted, budget, rigid)
        axes = list(map(np.linspace, *scan.bounds, counts))
        unit = list(map(np.linspace, *rounded((scan.bounds - bounds[0]) / np.ptp(bounds, axis=0)), counts))
        for k in rigid:
            own = slices(scan.points[:, k])
            axes[k] = own[np.linspace(0, len(own) - 1, counts[k]).round().astype(int)]
            unit[k] = rounded((axes[k] - bounds[0, k]) / np.ptp(bounds[:, k]))
        targets = nodes(axes).reshape(len(axes), -1).T
        matrix = scan.interpolation(targets)
        # Interpolation gives a point's own coordinates back, unless it had to take those of the closest one.
        gaps = np.abs(matrix @ scan.points - targets) / [axis[1] - axis[0] for axis in axes]
        values = np.array([matrix @ row for row in scan.values], dtype=float).reshape(-1, *counts)
        return cls(tuple(unit), values, (gaps.max(axis=1) <= 0.51).reshape(counts).astype(np.float32), rigid)

    @property
    def moving(self) -> list[int]:
        return [axis for axis in range(len(self.axes)) if axis not in self.rigid]

    @property
    def spacing(self) -> np.ndarray:
        return np.array([axis[1] - axis[0] for axis in self.axes])

    def afforded(self, counts: np.ndarray, budget: float) -> list[int]:
        """`counts` of nodes, cut down to the `budget`. A rigid axis has all its slices."""
        return within(
            [len(own) if k in self.rigid else counts[k] for k, own in enumerate(self.axes)], budget, self.rigid
        )

    def spread(self, box: np.ndarray, counts: Sequence[int]) -> list[np.ndarray]:
        """A grid over a `box` (2, axes), with `counts` nodes. A rigid axis keeps its own."""
        even = map(np.linspace, *box, counts)
        return [self.axes[k] if k in self.rigid else axis for k, axis in enumerate(even)]

    def blurred(self, width: float, counts: Sequence[int]) -> "Raster":
        """Smoothed by a Gaussian whose standard deviation is `width`, on a grid with `counts` nodes."""
        return self.onto(self.spread(np.array([axis[[0, -1]] for axis in self.axes]).T, counts), width)

    def onto(self, axes: Sequence[np.ndarray], width: float = 0) -> "Raster":
        """The same, on any grid over its box. Slices are blurred into each other only by the `width`."""
        axes = tuple(axes)
        if len(axes) == 1 and refines(self.axes[0], axes[0], width):  # its weights would far outnumber its values
            values, inside = (CubicSpline(self.axes[0], each, -1)(axes[0]) for each in (self.values, self.inside))
            return Raster(axes, values.astype(self.values.dtype), inside.astype(self.inside.dtype))
        factors = [
            (gaussian(old, new, width) if width else linear(old, new))
            if k in self.rigid
            else resampling(old, new, width)
            for k, (old, new) in enumerate(zip(self.axes, axes, strict=True))
        ]
        return Raster(axes, along_axes(self.values, factors), along_axes(self.inside, factors), self.rigid)

    @cached_property
    def slopes(self) -> list[np.ndarray]:
        steps = [self.axes[k] if k in self.rigid else float(step) for k, step in enumerate(self.spacing)]
        return [np.gradient(self.values, step, axis=k + 1) for k, step in enumerate(steps)]

    @cached_property
    def facing(self) -> np.ndarray:
        """(axes,): each axis's share of the slopes that differ between runs."""
        some = replace(self, values=self.values[:: 1 + len(self.values) // 16])
        squares = np.array([(slope.var(axis=0) * self.inside).sum() for slope in some.slopes], dtype=float)
        return squares / (squares.sum() + 1e-300)

    def finer(self, counts: np.ndarray, factor: float) -> list[int]:
        """About `factor` times as many nodes as `counts`, added along the axes that the features face."""
        shares = np.sqrt(self.facing + 1e-6)
        shares[list(self.rigid)] = 0
        return within((counts - 1) * max(factor, 1) ** (shares / shares.sum()) + 1, np.inf)

    def steepness(self) -> "Raster":
        """The squared gradient: large at any front or spot, whichever way the field steps there."""
        return replace(self, values=sum(slope**2 for slope in self.slopes) * self.inside)

    def _index(self, k: int, places: np.ndarray) -> np.ndarray:
        """Places along axis `k`, in nodes from its first."""
        axis = self.axes[k]
        if k in self.rigid:
            return np.interp(places, axis, np.arange(len(axis))).astype(places.dtype)
        return (places - float(axis[0])) / float(axis[1] - axis[0])

    def read(self, layers: Sequence[np.ndarray], places: np.ndarray) -> list[np.ndarray]:
        """Each of `layers` (n, *grid), interpolated linearly at its run's `places` (n, axes, ...)."""
        first = np.arange(len(places)).reshape(-1, *[1] * (places.ndim - 2))
        shares = []
        for k, axis in enumerate(self.axes):
            place = np.clip(self._index(k, places[:, k]), 0, len(axis) - 1.001)
            left = np.floor(place)
            first = first * len(axis) + left.astype(np.intp)
            shares.append(place - left)
        offsets = np.ravel_multi_index(np.transpose(list(product((0, 1), repeat=len(shares)))), self.inside.shape)
        read = []
        for layer in layers:
            flat = layer.ravel()
            corners = [flat[offset:].take(first) for offset in offsets]
            for share in reversed(shares):
                corners = [a + share * (b - a) for a, b in zip(corners[::2], corners[1::2], strict=True)]
            read.append(corners[0])
        return read

    def view(self, controls: np.ndarray, axes: list[np.ndarray], beyond: np.ndarray | None = None) -> "WarpedRuns":
        """The runs through their warps, on a grid in the reference. Outside its region, each is as in `beyond`."""
        controls = controls.astype(np.float32)
        places = forward(controls, axes)
        volume, cofactors = dilation(controls, axes, self.moving)
        depths = []
        for k in self.moving:
            own, axis = self.axes[k], axes[k]
            depth = float(np.ptp(own)) / 2 - np.abs(places[:, k] - float(own.mean()))
            depths.append(np.clip(0.5 + depth / float(axis[1] - axis[0]), 0, 1))
        cover = reduce(np.multiply, depths)
        if self.inside.min() < 0.99:
            cover = cover * self.read([self.inside], np.moveaxis(places, 1, 0)[None])[0][0].clip(0, 1)
        values = self.read([self.values], places)[0]
        own = np.ones(1, np.float32) if beyond is None else np.minimum(2 * cover, 1)
        if beyond is not None:
            values = beyond + own * (values - beyond)
        return WarpedRuns(self, axes, places, values, own, depths, cover, cover * volume.clip(min=0), cofactors)

    def resampled(self, run: int, controls: np.ndarray, axes: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """One run through its warp, by cubic splines where they are affordable, and which nodes its region covers."""
        places, values = forward(controls[None], axes)[0], self.values[run]
        free = np.array([self._index(k, place) for k, place in enumerate(places)])
        indices = np.array([np.clip(each, 0, len(own) - 1) for each, own in zip(free, self.axes, strict=True)])
        seen = (np.abs(free - indices).max(axis=0) < 0.5) & (self.inside[*indices.round().astype(int)] > 0)
        if len(indices) > 3:
            return ndimage.map_coordinates(values, indices, order=1, mode="nearest"), seen
        padded = np.pad(values, 4, "reflect", reflect_type="odd")  # which keeps the slope at a wall
        read, cells = ndimage.map_coordinates(padded, indices + 4, order=3, mode="mirror"), tuple(indices.astype(int))
        low, high = -_ceiling(-values, self.moving), _ceiling(values, self.moving)
        return read.clip(low[cells], high[cells]), seen  # or a step would ring


@dataclass(frozen=True, eq=False)
class WarpedRuns:
    """Runs as seen from the reference. Arrays are (n, *grid), and lists have one for each moving axis."""

    raster: Raster
    axes: list[np.ndarray]
    places: np.ndarray  # (n, axes, *grid): where the nodes lie in each run
    values: np.ndarray
    own: np.ndarray  # the share of the value that is the run's own
    depths: list[np.ndarray]  # the share of a node's cell that lies between the box's walls
    cover: np.ndarray  # and in the region
    weights: np.ndarray  # how much of the run's region the node stands for
    cofactors: list[list[np.ndarray]]

    def size(self, errors: np.ndarray) -> float:
        """The root mean square of `errors`, each run's over its own region."""
        return float(np.sqrt((self.weights * errors**2).sum() / self.weights.sum()))

    @cached_property
    def slopes(self) -> list[np.ndarray]:
        """The values' derivatives in the places."""
        slopes = self.raster.read([self.raster.slopes[k] for k in self.raster.moving], self.places)
        return [slope * depth * self.own for slope, depth in zip(slopes, self.depths, strict=True)]

    @property
    def fading(self) -> list[np.ndarray]:
        """The derivatives in the places of the cover's logarithm, at the box's walls."""
        return [
            (depth < 1)
            * np.sign(0.5 - self.places[:, k])
            / (float(self.axes[k][1] - self.axes[k][0]) * depth.clip(min=1e-6))
            for k, depth in zip(self.raster.moving, self.depths, strict=True)
        ]


def spanned(scans: Sequence[Scan]) -> np.ndarray:
    """The numbers of the axes along which every level's points differ by more than round-off."""
    bounds = np.array([scan.bounds for scan in scans])
    extent = np.ptp(bounds, axis=1)
    return np.flatnonzero((extent > 1e-9 * np.abs(bounds).max(axis=1) + 1e-14 * extent.max()).all(axis=0))


def _ceiling(values: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """The most that a field may reach in the cell that starts at each node: above its corners only at a peak."""
    ceiling = values.copy()
    for axis in axes:
        near = np.pad(np.arange(values.shape[axis]), 2, "reflect")
        ceiling += (values - np.maximum(values.take(near[:-4], axis), values.take(near[4:], axis))).clip(min=0) / 3
    for axis in axes:
        ceiling = np.maximum(ceiling, ceiling.take(np.arange(1, values.shape[axis] + 1), axis, mode="clip"))
    return ceiling
