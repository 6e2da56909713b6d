"""Registration of all of a field's levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from finefield.numerics.likelihood import rounded
from finefield.numerics.registration import search, warps
from finefield.numerics.registration.amplitudes import Amplitude
from finefield.numerics.registration.completion import complete
from finefield.numerics.registration.levels import LevelWarps, RasterLevel
from finefield.numerics.registration.rasters import Raster, Scan, spanned
from finefield.numerics.registration.screen import enough, motion, undersampled
from finefield.numerics.registration.trends import FieldTrend
from finefield.numerics.registration.unseen import unseen_deviation
from finefield.numerics.registration.warps import Warp

_MOST_RUNS = 128  # of a level; the others' warps are predicted
_TRIAL_RUNS, _TRIAL_NODES = 24, {1: 128, 2: 500, 3: 1700, 4: 4000}  # by the number of axes
_MOST_VALUES = 50_000_000  # of a level's aligned runs together
_BEYOND = 1.15  # new designs reach a little further into the reference than the runs
_SMEARED = 0.2  # a coarse level with more error than this shows the features, so a finer one has little to add
_PAYS = 0.7  # of the error without warps
_PAYS_ALONE = 0.3  # of the finest level's on its own, much of which the coarse runs would remove too
_EXACT = 1e-3  # of the variation: with less error, as in many a sweep, a gain cannot be told from chance
Fitted = tuple[RasterLevel, LevelWarps]


@dataclass(frozen=True, eq=False)
class Registration:
    """Each level's runs, as a warp and an aligned field. The tuples have an entry for each level."""

    warp: Warp
    coefficients: tuple[np.ndarray, ...]  # (n, k)
    axes: tuple[tuple[np.ndarray, ...], ...]  # a grid in the reference, in the mesh's units: see `Raster`
    aligned: tuple[np.ndarray, ...]  # (n, that grid's nodes), completed where a run does not reach
    unseen: np.ndarray  # (the finest grid's nodes,): the standard deviation of what was made up where no run reaches


def register(scans: Sequence[Scan], waves: bool = False, free: bool = False) -> Registration | None:
    """Line up the runs of these levels, the coarsest first. None if nothing moves, or no warp helps.

    With `waves`, features that fill the region are searched for too. If `free`, no axis is held rigid.
    """
    moving, axes = motion(scans), spanned(scans)
    far = moving.far or (waves and moving.waves)
    if not far and not moving.near:
        return None
    scans = [replace(scan.along(axes), designs=rounded(scan.designs)) for scan in scans]
    corners = np.vstack([scan.bounds for scan in scans])
    bounds = np.array([corners.min(axis=0), corners.max(axis=0)])
    used = [index for index, scan in enumerate(scans) if enough(scan)]
    if far and not moving.sure and not _worth_searching(scans[used[0]], bounds):
        return None
    rigid = frozenset[int]() if free else undersampled(scans)
    pictured = [RasterLevel.pictured(scans[index].some(_MOST_RUNS), bounds, rigid=rigid) for index in used]
    amplitude = Amplitude.fit(*pictured[0])
    if not (fitted := _fitted(pictured, amplitude, far)):
        return None
    # A level with no warps of its own takes those of the nearest level below that has some, or else of the first.
    owners = dict(zip(used[-len(fitted) :], fitted, strict=True))
    found, (level, fit) = [], fitted[0]
    for index, scan in enumerate(scans):
        level, fit = owners.get(index, (level, fit))
        found.append(level.warps_at(fit, scan.designs))
    return _resampled(scans, axes, bounds, found, amplitude, rigid)


def _worth_searching(scan: Scan, bounds: np.ndarray) -> bool:
    """By a trial on small pictures of a few runs."""
    inputs = scan.designs.shape[1]
    pictured = RasterLevel.pictured(scan.some(max(_TRIAL_RUNS, 4 * inputs)), bounds, _TRIAL_NODES[len(bounds.T)])
    return search.helps(RasterLevel.of(*pictured, Amplitude.none(inputs)))


def _fitted(pictured: list[tuple[np.ndarray, Raster]], amplitude: Amplitude, far: bool) -> list[Fitted]:
    """The warps of every level, of the finest alone, or of none."""
    levels = [RasterLevel.of(*each, amplitude) for each in pictured]
    if far:
        plain = search.unwarped(levels[0])
        fitted = _led_from_below(levels, plain)
        if fitted or len(levels) == 1 or plain.error > _SMEARED:
            return fitted
    return _led_from_above(levels[-1], RasterLevel.of(*pictured[-1], Amplitude.none(len(amplitude.slopes))), far)


def _led_from_below(levels: list[RasterLevel], unwarped: LevelWarps) -> list[Fitted]:
    """The many coarse runs find the warps, and each finer level corrects them."""
    fit = search.far(levels[0], unwarped)
    if not search.promising(fit, unwarped):
        return []
    fitted, plain = [(levels[0], fit)], [(levels[0], unwarped)]
    for level in levels[1:]:
        guided, unguided = level.above(*fitted[-1]), replace(level, below=plain[-1])
        fitted.append((guided, search.corrected(guided, fit.pinned)))
        plain.append((unguided, search.unwarped(unguided)))
    return fitted if _error(fitted) < _PAYS * _error(plain) else []


def _led_from_above(level: RasterLevel, untouched: RasterLevel, far: bool) -> list[Fitted]:
    """The finest level finds the warps for all, since the coarser ones may smear its features away."""
    if (plain := search.unwarped(untouched)).error < _EXACT:
        return []
    fit = (search.far if far else search.near)(level, replace(plain, trend=None))
    return [(level, fit)] if fit.error < _PAYS_ALONE * plain.error else []


def _error(fitted: list[Fitted]) -> float:
    """That of the last level, to which each adds its own."""
    return float(np.linalg.norm([fit.error for _, fit in fitted]))


def _resampled(
    scans: Sequence[Scan],
    columns: np.ndarray,
    bounds: np.ndarray,
    found: list[np.ndarray],
    amplitude: Amplitude,
    rigid: frozenset[int],
) -> Registration:
    flat = [
        np.column_stack([amplitude.logarithms(scan.designs), controls.reshape(len(controls), -1)])
        for scan, controls in zip(scans, found, strict=True)
    ]
    _, sizes, modes = np.linalg.svd(np.vstack(flat), full_matrices=False)
    modes = modes[sizes >= 1e-5 * sizes[0]]
    shapes = modes[:, 1:].reshape(-1, *found[0].shape[1:]).copy()
    shapes[:, list(rigid)] = 0  # but for round-off, they are already
    warp = Warp(columns, bounds, shapes, amplitude.origin, modes[:, :1].copy(), rigid=tuple(sorted(rigid)))
    low, high = warps.reach(np.vstack(found))
    box = np.array([_BEYOND * low, 1 + _BEYOND * (high - 1)])
    levels: list[tuple[np.ndarray, Raster]] = []
    reached: list[np.ndarray] = []
    for scan, controls in zip(scans, found, strict=True):
        runs, seen = _aligned(scan, controls, bounds, box, amplitude, rigid)
        below = _predicted(*levels[-1], scan.designs, runs.axes) if levels and not seen.all() else None
        complete(scan.designs, runs.values, seen, below)
        levels.append((scan.designs, runs))
        reached.append(np.logical_or.reduce(seen))
    mean = runs.values.mean(axis=0)
    unseen = unseen_deviation(mean, 0 * mean if below is None else mean - below.mean(axis=0), reached).ravel()
    axes = (tuple(map(np.add, bounds[0], map(np.multiply, runs.axes, np.ptp(bounds, axis=0)))) for _, runs in levels)
    aligned = (runs.values.reshape(len(designs), -1) for designs, runs in levels)
    return Registration(warp, tuple(each @ modes.T for each in flat), tuple(axes), tuple(aligned), unseen)


def _predicted(designs: np.ndarray, runs: Raster, others: np.ndarray, axes: Sequence[np.ndarray]) -> np.ndarray:
    """A level's aligned runs at other designs, on another grid over the same box."""
    rows = np.argsort(cdist(designs, others).min(axis=1), kind="stable")[: max(_MOST_RUNS, len(others))]
    values = np.tensordot(FieldTrend.fit(designs[rows], runs.values[rows]).at(others), runs.values[rows], 1)
    return replace(runs, values=values).onto(axes).values


def _aligned(
    scan: Scan, controls: np.ndarray, bounds: np.ndarray, box: np.ndarray, amplitude: Amplitude, rigid: frozenset[int]
) -> tuple[Raster, np.ndarray]:
    """A level's runs on a grid over the `box` in the reference, and which of the nodes each run reaches."""
    budget = min(2 * len(scan.points) + 20_000, _MOST_VALUES // len(controls))
    raster = Raster.of(scan, bounds, 2 * budget, rigid)
    counts = np.array(raster.afforded(np.ptp(box, axis=0) / raster.spacing + 1, budget))
    # A warp narrows some runs' features, and a grid on which three axes move is read only linearly.
    counts = np.array(raster.finer(counts, min(2 if len(counts) - len(rigid) < 3 else 4, budget / counts.prod())))
    if len(counts) > 3:
        raster = raster.blurred(0, raster.finer(np.array(raster.inside.shape), min(4, budget / raster.inside.size)))
    axes = raster.spread(box, counts.tolist())
    values, seen = np.empty((len(controls), *counts)), np.empty((len(controls), *counts), dtype=bool)
    for run, own in enumerate(controls):
        read, seen[run] = raster.resampled(run, own, axes)
        values[run] = amplitude.removed(scan.designs[[run]], read[None])[0]
    return Raster(tuple(axes), values, np.ones(counts, np.float32), rigid), seen
