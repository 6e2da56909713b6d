"""The mesh of a field over space and time. It is a product, so all that is asked of it is asked of its two factors."""

# ruff: noqa: RUF009  # `_derived` gives a `field`

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from finefield.errors import FinefieldError
from finefield.limits import MAX_SERIES
from finefield.stored import stored
from finefield.study.arrays import freeze, numbers
from finefield.study.mesh import Mesh

TIME = "time"
_REQUIRED: Any = None  # a field needs a default to take the place of a property of `Mesh`


def _derived(get: Callable[["Series"], Any]) -> Any:
    """A field of `Mesh` that a series does not store, but works out when it is asked for."""
    return field(init=False, default=cached_property(get))


def _product(mesh: "Series") -> np.ndarray:
    times, places = mesh.times, mesh.space.points
    return freeze(np.column_stack([np.tile(places, (len(times), 1)), np.repeat(times, len(places))]))


def _present(mesh: "Series") -> np.ndarray:
    return freeze(np.outer(mesh.clock.present, mesh.space.present).ravel()) if mesh.mask is None else mesh.mask


@stored("Series")
@dataclass(frozen=True, eq=False, repr=False)
class Series(Mesh):
    """Every point of `space` at each of `times`. Values are flat, step by step, and the time is the last axis."""

    points: np.ndarray = _derived(_product)
    axes: tuple[str, ...] = _derived(lambda mesh: mesh.space.axes + mesh.clock.axes)
    units: tuple[str, ...] = _derived(lambda mesh: mesh.space.units + mesh.clock.units)
    present: np.ndarray = _derived(_present)
    given_weights: np.ndarray | None = _derived(lambda mesh: None if mesh.space.given_weights is None else mesh.weights)
    cells: np.ndarray | None = _derived(lambda _: None)
    located: bool = _derived(lambda mesh: mesh.space.located)
    parts: dict[str, np.ndarray] = _derived(lambda mesh: {n: mesh.spread(own) for n, own in mesh.space.parts.items()})
    support: Mesh | None = _derived(lambda _: None)
    part_cells: dict[str, np.ndarray] = _derived(lambda _: {})
    owners: np.ndarray | None = _derived(lambda _: None)

    space: Mesh = _REQUIRED
    clock: Mesh = _REQUIRED  # one axis, ascending
    mask: np.ndarray | None = None  # `present`, if the two factors' masks cannot say it

    if TYPE_CHECKING:  # which cannot see that the others are left out

        def __init__(self, space: Mesh, clock: Mesh, mask: np.ndarray | None = None) -> None: ...

    @classmethod
    def over(cls, space: Mesh, times: Any, axis: str = TIME, unit: str = "") -> "Series":
        """`times` ascend. They may be a `Mesh` of one axis, which has its own name and unit."""
        clock = clock_of(times, axis, unit)
        if (np.diff(clock.points[:, 0]) <= 0).any():
            raise FinefieldError(f"The values of '{clock.axes[0]}' must increase. Sort the steps, and give each once.")
        if clock.axes[0] in space.axes:
            raise FinefieldError(f"'{clock.axes[0]}' names a coordinate and the time. Rename one.")
        if len(space) * len(clock) > MAX_SERIES:
            raise FinefieldError(
                f"A series may have {MAX_SERIES:,} values, not {len(clock):,} steps of {len(space):,} points. "
                "Export fewer steps, or a part of the region."
            )
        return cls(space.shared(), clock.shared())

    def __repr__(self) -> str:
        return f"<Series of {len(self.clock):,} steps of {len(self.space):,} points>"

    def __len__(self) -> int:
        return len(self.clock) * len(self.space)

    @property
    def times(self) -> np.ndarray:
        return self.clock.points[:, 0]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.clock), len(self.space)

    def spread(self, rows: np.ndarray) -> np.ndarray:
        """The numbers of these points of space, at every step."""
        return np.add.outer(len(self.space) * np.arange(len(self.clock)), rows).ravel()

    def weighted(self, weights: Any) -> "Series":
        return self if weights is None else replace(self, space=self.space.weighted(weights).shared())

    def with_parts(self, parts: Mapping[str, Any]) -> "Series":
        """The parts are of the points of space."""
        return replace(self, space=self.space.with_parts(parts).shared())

    def within(self, part: str) -> np.ndarray:
        return np.tile(self.space.within(part), len(self.clock))

    def masked(self, present: np.ndarray) -> Mesh:
        table = present.reshape(self.shape)
        steps, places = table.max(axis=1), table.max(axis=0)
        mask = None if table.sum() == steps.sum() * places.sum() else freeze(present)
        return Series(self.space.masked(places), self.clock.masked(steps), mask).shared()

    def moved(self, points: np.ndarray) -> "Series":
        """With the nodes of space at other `points`."""
        return replace(self, space=self.space.moved(points))

    def retimed(self, times: np.ndarray) -> "Series":
        return replace(self, clock=self.clock.retimed(times))

    def take(self, rows: np.ndarray) -> Mesh:
        """As bare points, since some points at some steps are no product."""
        points, present, weights = (freeze(each[rows]) for each in (self.points, self.present, self.weights))
        return Mesh(points, self.axes, self.units, present, weights, located=self.located)

    @cached_property
    def digest(self) -> str:
        return self._digest(self.space.digest)

    @cached_property
    def digest_without_parts(self) -> str:
        return self._digest(self.space.digest_without_parts)

    def _digest(self, space: str) -> str:
        mask = b"" if self.mask is None else self.mask.tobytes()
        return hashlib.sha256(f"{space}{self.clock.digest}".encode() + mask).hexdigest()[:32]

    @cached_property
    def absent(self) -> np.ndarray:
        whole = self.mask is None and self.space.count * self.clock.count == len(self)
        return np.empty(0, dtype=np.intp) if whole else np.flatnonzero(~self.present)

    @cached_property
    def _unmasked(self) -> Mesh:
        if self.mask is None:
            return Series(self.space.unmasked, self.clock.unmasked)
        return self.take(np.flatnonzero(self.mask))

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.hstack([self.space.bounds, self.clock.bounds])

    @cached_property
    def order(self) -> np.ndarray:
        return self.spread(self.space.order)

    @property
    def sides(self) -> np.ndarray:
        return self.points

    @cached_property
    def sorted(self) -> "Series":
        if self.space.sorted is self.space:
            return self
        return Series(self.space.sorted, self.clock, None if self.mask is None else freeze(self.mask[self.order]))

    @cached_property
    def grid(self) -> None:
        """Ask `space`."""
        return None

    @cached_property
    def simplices(self) -> np.ndarray:
        """None are made. Ask `space`."""
        return np.empty((0, len(self.axes) + 1), dtype=np.intp)

    @cached_property
    def weights(self) -> np.ndarray:
        steps = np.zeros(len(self.clock))
        steps[self.clock.present] = self.clock.unmasked.weights
        weights = np.outer(steps, self.space.weights).ravel()
        return freeze(weights if self.mask is None else weights * self.mask)

    @cached_property
    def scale(self) -> np.ndarray:
        return np.append(self.space.scale, self.clock.scale)

    def interpolation(self, points: Any) -> sparse.csr_array:
        if self.mask is not None:
            return super().interpolation(points)
        if isinstance(points, Series):
            same = points.space is self.space and not len(self.space.absent)
            across = sparse.eye_array(len(self.space)) if same else self.space.interpolation(points.space)
            return sparse.kron(self.clock.interpolation(points.clock), across, format="csr")
        targets = self._targets(points)
        return _row_by_row(self.clock.interpolation(targets[:, -1]), self.space.interpolation(targets[:, :-1]))

    def locate(self, points: Any, scale: np.ndarray | None = None) -> tuple[sparse.csr_array, np.ndarray]:
        scale = None if scale is None else scale[:-1]
        if isinstance(points, Series):
            (along, late), (across, outside) = self.clock.locate(points.clock), self.space.locate(points.space, scale)
            return sparse.kron(along, across, format="csr"), np.maximum.outer(late, outside).ravel()
        targets = self._targets(points)
        (along, late), (across, outside) = self.clock.locate(targets[:, -1]), self.space.locate(targets[:, :-1], scale)
        return _row_by_row(along, across), np.maximum(late, outside)

    def nearest(self, other: Mesh) -> np.ndarray:
        steps = self.clock.nearest(other.clock or self.clock)
        return np.add.outer(len(self.space) * steps, self.space.nearest(other.space)).ravel()

    def same_as(self, other: Mesh) -> bool:
        return isinstance(other, Series) and self.clock.same_as(other.clock) and self.space.same_as(other.space)


def clock_of(times: Any, axis: str = TIME, unit: str = "") -> Mesh:
    """Some times as a mesh of one axis."""
    if not isinstance(times, Mesh):
        if (values := numbers(times, "Times")).ndim != 1 or not len(values) or not np.isfinite(values).all():
            raise FinefieldError(f"Times must be a list of numbers, one for each step, but have shape {values.shape}.")
        return Mesh.of(values, axes=[axis], units=[unit])
    if len(times.axes) != 1:
        raise FinefieldError(f"Times need a mesh of one axis, but this one is over {', '.join(times.axes)}.")
    return times


def _row_by_row(along: sparse.csr_array, across: sparse.csr_array) -> sparse.csr_array:
    """Each row is the Kronecker product of the two matrices' rows."""
    steps = along.tocoo()
    places, count = across[steps.row].tocoo(), across.shape[1]
    columns = steps.col[places.row].astype(np.intp) * count + places.col
    entries = steps.data[places.row] * places.data, (steps.row[places.row], columns)
    return sparse.csr_array(entries, shape=(along.shape[0], along.shape[1] * count))
