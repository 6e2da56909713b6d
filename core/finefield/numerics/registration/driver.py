"""Registration of a field's levels, from the coarsest to the finest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from finefield.numerics.registration import warps
from finefield.numerics.registration.families import P
from finefield.numerics.registration.levels import Fit, Level, Stage
from finefield.numerics.registration.rasters import Raster, Scan, within
from finefield.numerics.registration.screen import enough, motion
from finefield.numerics.registration.warps import Warp

LOG: list = []
_MOST_RUNS = 128  # of a level; the others' warps are predicted


@dataclass(frozen=True, eq=False)
class Registration:
    """Each level's runs, as a warp and an aligned field. The tuples have an entry for each level."""

    warp: Warp
    coefficients: tuple[np.ndarray, ...]  # (n, k)
    axes: tuple[tuple[np.ndarray, ...], ...]  # an evenly spaced grid in the reference, in the mesh's units
    aligned: tuple[np.ndarray, ...]  # (n, that grid's nodes)


def register(scans: Sequence[Scan]) -> Registration | None:
    """Line up the runs of these levels, the coarsest first. None if nothing moves, or no warp helps."""
    moving = motion(scans)
    if not moving.any:
        return None
    corners = np.vstack([scan.bounds for scan in scans])
    bounds = np.array([corners.min(axis=0), corners.max(axis=0)])
    below = None
    levels: list[tuple[Level, Fit] | None] = []
    for scan in scans:
        if enough(scan):
            some = scan.some(_MOST_RUNS)
            level = Level.of(Raster.of(some, bounds), some.designs, below)
            fit = _correct(level) if below else _search(level)
            if fit is None:
                return None
            below = level, fit
        levels.append(below)
    first = next(each for each in levels if each)
    found = [
        (each or first)[0].warps_at((each or first)[1], scan.designs) for each, scan in zip(levels, scans, strict=True)
    ]
    return _registration(bounds, scans, found)


def _run(level, fit, stages, tag=""):
    for stage in stages:
        fit = level.improve(fit, Stage(*stage))
    fit = level.judged(fit)
    LOG.append(
        (
            tag + f"[{warps.dilation(fit.controls, [np.linspace(0, 1, 9)] * fit.controls.shape[1])[0].min():.1f}]",
            fit.error,
        )
    )
    return fit


def _best(*fits):
    return min(fits, key=lambda fit: fit.error)


def _search(level):
    line = len(level.raster.axes) == 1
    plain = _run(level, Fit(level.guide), [], "plain")
    if line:
        starts = [
            (False, [(0.16, 2, 1, 0), (0.08, 4, 1, 1), (0.04, 8, 2, 1), (0.02, 14, 2, 1), (0.01, 14, 3, 2)]),
            (True, [(0.08, 3, 1, 1), (0.04, 8, 2, 1), (0.02, 14, 2, 1), (0.01, 14, 3, 2)]),
            (False, [(0, 2, 1), (0, 2, 2)]),
        ]
        then = [[(0, 24, 3)], [(0, 24, 4)]]
    else:
        starts = [
            (False, [(0.16, 1, 1, 0), (0.08, 2, 1, 1), (0.04, 2, 1, 2), (0.04, 3, 1)]),
            (True, [(0.08, 2, 1, 1), (0.04, 3, 1, 2), (0.04, 3, 1)]),
            (True, [(0, 1, 1), (0, 2, 1)]),
        ]
        then = [[(0.02, 4, 2)], [(0, 6, 2)]]
    fit = _best(
        *(
            _run(level, replace(plain, pinned=pinned), stages, f"s{k}")
            for k, (pinned, stages) in enumerate(P.get("starts", starts))
        )
    )
    for stages in P.get("then", then):
        fit = _best(fit, _run(level, fit, stages, "t"))
    return fit if fit.error < 0.7 * plain.error else None


def _correct(level):
    fit = _run(level, Fit(level.guide, level.below[1].pinned), [], "| guide")
    line = len(level.raster.axes) == 1
    for stages in P.get(
        "fine",
        [[(0.02, 8, 1, 1), (0.01, 14, 1, 1), (0.004, 14, 1, 1)], [(0, 24, 2, 1), (0, 24, 2)]]
        if line
        else [[(0.02, 3, 1, 1), (0, 4, 1)]],
    ):
        new = _run(level, fit, stages, "f")
        fit = new if new.error < P.get("gain", 0.8) * fit.error else fit
    return fit


def _registration(bounds: np.ndarray, scans: Sequence[Scan], found: list[np.ndarray]) -> Registration:
    _, sizes, modes = np.linalg.svd(np.vstack([each.reshape(len(each), -1) for each in found]), full_matrices=False)
    modes = modes[sizes >= 1e-5 * sizes[0]]
    low, high = warps.reach(np.vstack(found))
    low, high = 1.15 * low, 1 + 1.15 * (high - 1)  # new designs reach a little further than the runs
    grids, aligned = [], []
    for scan, controls in zip(scans, found, strict=True):
        raster = Raster.of(scan, bounds)
        counts = within((high - low) / raster.spacing + 1, 2 * len(scan.points) + 20_000)
        axes = [np.linspace(*each) for each in zip(low, high, counts, strict=True)]
        runs = [raster.resample(run, warps.forward(own[None], axes)[0]).ravel() for run, own in enumerate(controls)]
        aligned.append(np.array(runs))
        grids.append(tuple(a + axis * (b - a) for axis, (a, b) in zip(axes, bounds.T, strict=True)))
    coefficients = tuple(each.reshape(len(each), -1) @ modes.T for each in found)
    return Registration(
        Warp(bounds, modes.reshape(-1, *found[0].shape[1:])), coefficients, tuple(grids), tuple(aligned)
    )
