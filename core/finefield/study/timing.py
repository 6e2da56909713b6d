"""Aligning runs in time: at common steps, or at equal shares of each run's duration. Space is aligned on its own."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np
from scipy.interpolate import PchipInterpolator

from finefield.digits import together
from finefield.study import regions
from finefield.study.alignment import Alignment, Kind, align
from finefield.study.arrays import freeze
from finefield.study.mesh import Mesh
from finefield.study.morphs import Fit
from finefield.study.record import Field
from finefield.study.series import Series
from finefield.study.steps import reference_steps

_SAME_END, _OVERSHOOT = 1e-3, 0.02  # of the duration: round-off, and a last step that passes the end that was set
_OVERLAP = 0.5  # of the usual sweep: with less in common, the runs give no field
_SWEEP = re.compile(r"freq|omega|wavelength|[kmgt]?hz$|rad/s$|rpm$", re.IGNORECASE)
_TIME = re.compile(r"t$|step$|(.*[ _])?time|[mµun]?s$|min$|h$", re.IGNORECASE)
_AT_ONCE = 500_000  # values
_NO_SPACE = Alignment("shared", None, {})

# Gives the runs of every output that has the same steps, run for run, so that all get one reference.
Beside = Callable[[], Sequence[Sequence[Field]]]

_KNOWN: "WeakValueDictionary[tuple[str, ...], Alignment]" = WeakValueDictionary()


def is_sweep(mesh: Mesh) -> bool:
    """Whether the last axis is a frequency. A resonance stays where it is, wherever the sweep happens to end."""
    return bool(_SWEEP.match(mesh.axes[-1]) or _SWEEP.match(mesh.units[-1]))


def is_transient(mesh: Mesh | None) -> bool:
    """Whether this is a series or a curve over time."""
    if mesh is None or not has_steps(mesh) or is_sweep(mesh):
        return False
    return mesh.clock is not None or bool(_TIME.match(mesh.axes[-1]) or _TIME.match(mesh.units[-1]))


def has_steps(mesh: Mesh | None) -> bool:
    """Whether this is a series, or a plain curve in one piece."""
    if mesh is None or mesh.clock is not None:
        return mesh is not None
    if len(mesh.axes) > 1 or not mesh.located or mesh.cells is not None:
        return False
    return not len(mesh.absent) or bool((np.diff(np.flatnonzero(mesh.present[mesh.order])) == 1).all())


def steps_of(mesh: Mesh) -> Mesh:
    """A series' clock, or a plain curve itself."""
    return mesh.clock or mesh


def ends_of(mesh: Mesh) -> np.ndarray:
    """The first and last time at which there are values."""
    return steps_of(mesh).unmasked.bounds[:, 0]


def in_space(field: Field) -> Field:
    """What stands for a series where space is aligned: each point's greatest value. Any other field is itself."""
    if field.mesh is None or field.mesh.clock is None:
        return field
    if "_in_space" not in vars(field):
        table = field.values.reshape(field.mesh.shape)
        vars(field)["_in_space"] = Field(freeze(np.fmax.reduce(table, axis=0)), field.mesh.space)
    return vars(field)["_in_space"]


@dataclass(frozen=True, eq=False)
class Timed(Alignment):
    """Of series, or of plain curves. A run is read at the reference's steps, and then put on the reference's space."""

    across: Alignment = _NO_SPACE

    @property
    def space(self) -> Alignment:
        return self.across

    def times(self, field: Field) -> np.ndarray:
        """(steps,): where the reference's steps fall in any run."""
        assert self.mesh is not None and field.mesh is not None
        times = steps_of(self.mesh).points[:, 0]
        return np.interp(times, ends_of(self.mesh), ends_of(field.mesh)) if self.stretches else times

    def fit(self, field: Field, design: np.ndarray | None = None) -> Fit | None:
        return self.across.fit(in_space(field), design)

    def nodes(self, field: Field, design: np.ndarray | None = None) -> np.ndarray | None:
        """Of a series, those of space."""
        if not self._suits(field):
            return None
        return self.times(field)[:, None] if self.across.mesh is None else self.across.nodes(in_space(field), design)

    def sample(self, field: Field, design: np.ndarray | None = None) -> np.ndarray | None:
        if (own := field.mesh) is None or self.mesh is None or not self._suits(field):
            return None
        if own is self.mesh and not len(own.absent):
            return field.values
        steps, times = steps_of(own), self.times(field)
        table = field.values.reshape(len(steps), -1)
        if len(steps.absent) or not np.array_equal(steps.points[:, 0], times):
            smooth = steps.count > 2 and steps.sides is steps.points
            table = _between_steps(*history(field), times) if smooth else steps.interpolation(times) @ table
        if own.clock is not None:
            if (columns := self.across.read(own.space, table.T, design)) is None:
                return None
            table = columns.T
        return freeze(table.astype(field.values.dtype, copy=False).ravel())

    def to_run(self, field: Field, *arrays: np.ndarray, points: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """If the steps stretch, this is at equal shares of the duration. `points` are those of space."""
        if (own := field.mesh) is None or self.mesh is None or own is self.mesh or not self._suits(field):
            return super().to_run(field, *arrays, points=points)
        matrix = steps_of(self.mesh).retimed(self.times(field)).interpolation(steps_of(own))
        tables = [(matrix @ values.reshape(matrix.shape[1], -1)).T for values in arrays]
        if own.clock is not None:
            tables = list(self.across.to_run(in_space(field), *tables, points=points))
        return tuple(table.T.ravel() for table in tables)

    def _suits(self, field: Field) -> bool:
        own, mesh = field.mesh, None if self.kind == "moving" else self.mesh
        return own is not None and mesh is not None and has_steps(own) and (own.clock is None) == (mesh.clock is None)


def aligned(fields: Sequence[Field], onto: Mesh | None = None, beside: Beside = list) -> Alignment:
    """The alignment of one level's fields of any kind, with no regard to the other levels."""
    meshes = list({id(each.mesh): each.mesh for each in fields}.values())
    if len(meshes) == 1 and meshes[0] is not None and meshes[0].clock is not None:
        return timed(fields[:1], align([in_space(fields[0])]), None, onto, beside)
    stepped = [mesh for mesh in meshes if mesh is not None and has_steps(mesh)]
    series = [mesh for mesh in stepped if mesh.clock is not None]
    if series and len(series) < len(meshes):
        return Alignment("moving", series[0], {}, "it has no steps in some runs")
    if len(meshes) == 1 or len(stepped) < len(meshes):
        return align(fields, onto)
    differ = _differ(stepped)
    ends = usual_ends(fields) if differ and is_transient(stepped[0]) else None
    if series:
        across = align([in_space(each) for each in fields], onto and onto.space)
        return timed(fields, across, ends, onto, beside)
    if is_sweep(stepped[0]) or is_transient(stepped[0]):
        if not differ and not (plain := align(fields, onto)).moves:
            return plain
        return timed(fields, None, ends, onto, beside)
    # Along a length, a jump is a feature of the shape, which the morph follows.
    if not align(fields).moves or any(mesh.sides is not mesh.points for mesh in stepped):
        return align(fields, onto)
    return timed(fields, None, usual_ends(fields), onto, beside)


def usual_ends(fields: Sequence[Field]) -> np.ndarray:
    return np.median([ends_of(each.mesh) for each in fields if each.mesh is not None], axis=0)


def timed(
    fields: Sequence[Field], across: Alignment | None, ends: np.ndarray | None, onto: Mesh | None, beside: Beside
) -> Alignment:
    """With space, if there is any, aligned by `across`. The steps stretch if the reference's `ends` are given.

    `onto` is a reference found earlier for the same runs.
    """
    across, outputs = across or _NO_SPACE, beside() or [fields]
    key = (
        *(each.digest for own in (fields, *outputs) for each in own),
        *(mesh.digest if mesh else "" for mesh in (across.mesh, onto)),
        repr((across.kind, across.morph and across.morph.key, sorted(across.designs or ()), across.too_large)),
        repr(None if ends is None else ends.tolist()),
    )
    if (found := _KNOWN.get(key)) is None:
        found = _KNOWN[key] = _timed(fields, across, ends, onto, outputs)
    return found


def _timed(
    fields: Sequence[Field],
    across: Alignment,
    ends: np.ndarray | None,
    onto: Mesh | None,
    outputs: Sequence[Sequence[Field]],
) -> Alignment:
    meshes = [each.mesh for each in fields if each.mesh is not None]
    clocks, own = [steps_of(mesh) for mesh in meshes], np.array([ends_of(mesh) for mesh in meshes])
    alike = all(each.count == clocks[0].count and regions.pairing(each, clocks[0]) is not None for each in clocks)
    why = across.why or ("" if alike or not _differ(meshes) else _spans(meshes, own))
    masks = [mesh.mask for mesh in meshes if isinstance(mesh, Series)]
    if any(mask is not None for mask in masks):
        if len({mesh.digest for mesh in meshes}) > 1 or ends is not None:
            return Alignment("moving", meshes[0], {}, "it lacks different points at different steps")
        return Alignment("shared", meshes[0], {})
    common = np.array([own[:, 0].max(), own[:, 1].min()])
    if across.kind == "moving":
        return Timed(
            "moving", meshes[0], {}, why, too_large=across.too_large, stretches=ends is not None, across=across
        )
    if ends is None and np.diff(common) < _OVERLAP * np.median(np.diff(own)):
        return Alignment("moving", meshes[0], {}, why)
    if onto is not None:
        clock = steps_of(onto)
    elif alike and ends is None:
        clock = clocks[0].unmasked
    else:
        times = [history(each)[0] for each in outputs[0]]
        times = [each if ends is None else np.interp(each, each[[0, -1]], ends) for each in times]
        tables = [[history(each)[1] for each in own] for own in outputs]
        steps = reference_steps(times, tables, common if ends is None else ends)
        clock = Mesh.of(steps, None, clocks[0].axes, clocks[0].units)
    mesh = (clock if across.mesh is None else Series(across.mesh.shared(), clock.shared())).shared()
    kind: Kind = "stretched" if ends is not None else across.kind if alike and not len(clocks[0].absent) else "remeshed"
    kind = across.kind if across.moves else kind
    return Timed(kind, mesh, {}, why, across.morph, across=across, stretches=ends is not None)


def history(field: Field) -> tuple[np.ndarray, np.ndarray]:
    """A run's times, ascending, and its values (steps, points)."""
    assert field.mesh is not None
    steps = steps_of(field.mesh)
    rows, table = steps.order[steps.present[steps.order]], field.values.reshape(len(steps), -1)
    return steps.points[rows, 0], table if np.array_equal(rows, np.arange(len(steps))) else table[rows]


def _between_steps(times: np.ndarray, table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """By monotone cubics, which make no new peak. Straight lines would give each run an error of its own."""
    found, wanted = np.empty((len(wanted), table.shape[1]), table.dtype), wanted.clip(times[0], times[-1])
    for start in range(0, table.shape[1], width := 1 + _AT_ONCE // len(times)):
        block = table[:, start : start + width]
        known = np.isfinite(block).all(axis=0)
        with np.errstate(over="ignore"):  # a slope of next to nothing
            curves = PchipInterpolator(times, np.where(known, block, 0))
        found[:, start : start + width] = np.where(known, curves(wanted), np.nan)
    return found


def _differ(meshes: Sequence[Mesh]) -> bool:
    """Whether the runs span different times, by more than their own steps explain."""
    ends, clocks = np.array([ends_of(mesh) for mesh in meshes]), [steps_of(mesh).unmasked.sorted for mesh in meshes]
    duration, (late, short) = np.median(np.diff(ends)), np.ptp(ends, axis=0)
    steps = [np.diff(each.points[:, 0]) for each in clocks if len(each) > 1] or [np.zeros(1)]
    # A solver that writes nothing at the start begins one of its own steps late.
    first, last = max(each[0] for each in steps), min(max(each[-1] for each in steps), _OVERSHOOT * duration)
    return bool(late > max(first, _SAME_END * duration) or short > max(last, _SAME_END * duration))


def _spans(meshes: Sequence[Mesh], ends: np.ndarray) -> str:
    rows = np.lexsort(ends.T)[[0, -1]]
    one, other = (" to ".join(together(ends[row], 6)) for row in rows)
    return f"{meshes[0].axes[-1]} goes from {one} in one run, and from {other} in another"
