"""Training the model of a field whose fronts move, and judging whether it beats the plain one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from finefield.emulators.fronts.coarse import CoarseBasis
from finefield.emulators.fronts.frame import Frame
from finefield.emulators.fronts.model import WarpedModel
from finefield.emulators.interface import Model
from finefield.emulators.model import OutputModel
from finefield.emulators.samples import Samples
from finefield.emulators.shapes import Given
from finefield.numerics import registration
from finefield.numerics.basis import spread_points
from finefield.study import Mesh, Study

Trainer = Callable[[Given, Literal["warp", "aligned", "rest"]], OutputModel]

_FEWEST = 4  # fine runs, to judge by
_MOST = 40  # held-out runs whose fields are built
_AT_ONCE = 1_000_000  # values of fields
_POINTS = 20_000  # at which the bands are calibrated
_PROBES = 256  # points at which a quicker inversion of the warps is checked
_NEAR = 0.02  # of a cell, by which it may differ
_CLOSE = 0.003  # of the variation: a smaller error is not worth a slower model
_WORTH = 1.15  # the least gain that is
_POOR = 0.1  # of the variation: lining waves up seldom gets well under this error
_POOR_FEW = 2.0  # nor under this over the number of fine runs
_CHANCE = 0.1  # of taking a model that is no better
_STEEPEST = 0.05  # the share of a run's points that count as its front
_STILL = 1e-6  # of the largest deviation: a point with less does not vary
_MODES = 24  # of each stage's error in the warp


def aligned_if_better(study: Study, given: Given, plain: OutputModel, train: Trainer) -> Model:
    """`plain`, unless lining the runs up surely predicts held-out runs better."""
    given = {level: given[level] for level in plain.levels}
    meshes = [mesh for _, mesh in given.values() if mesh is not None and mesh.located]
    if len(meshes) < len(given) or len({len(mesh.axes) for mesh in meshes}) > 1 or len(plain.held_out.u) < _FEWEST:
        return plain
    usual, variance = _errors(plain), np.nanmean(given[plain.levels[-1]][0].var(axis=0))
    if usual.mean() <= _CLOSE**2 * variance:
        return plain
    waves = usual.mean() > max(_POOR, _POOR_FEW / len(plain.held_out.u)) ** 2 * variance
    # Tails that span decades may call for logarithms, and yet hide in them the front that the values show.
    for logarithmic in dict.fromkeys([plain.logarithmic, False]):
        model = _warped(study, given, plain, logarithmic, waves, train)
        if model and (gain := _sure_gain(usual, _errors(model))) > _WORTH:
            return _calibrated(replace(model, gain=gain))
    return plain


def _sure_gain(usual: np.ndarray, errors: np.ndarray) -> float:
    """The ratio of two models' errors on the same runs; 1 if resampling the runs shows that it may be luck."""
    draws = np.random.default_rng(0).integers(len(usual), size=(1000, len(usual)))
    sure = np.mean(errors[draws].sum(axis=1) < usual[draws].sum(axis=1)) >= 1 - _CHANCE
    return float(np.sqrt(usual.sum() / max(errors.sum(), 1e-30 * usual.sum()))) if sure else 1.0


def _some(model: Model) -> slice:
    return slice(None, None, -(-len(model.held_out.u) // _MOST))


def _errors(model: Model) -> np.ndarray:
    """The mean square error of each of some held-out runs, on the fine mesh."""
    runs = model.held_out[_some(model)]
    batches = np.array_split(np.arange(len(runs.u)), min(1 + len(runs.u) * model.width // _AT_ONCE, len(runs.u)))
    misses = (model.mean(runs.truth[rows]) - model.mean(runs.predicted[rows]) for rows in batches)
    return np.concatenate([np.nanmean(each**2, axis=1) for each in misses])


def _warped(
    study: Study, given: Given, plain: OutputModel, logarithmic: bool, waves: bool, train: Trainer
) -> WarpedModel | None:
    levels = [level for level in Samples.of(study, "", given).levels if len(level)]
    scans = []
    for level in levels:
        values, mesh = level.values[""], level.meshes[""]
        assert mesh is not None, "it is a field"
        values = np.log(values) if logarithmic else values
        scans.append(registration.Scan(study.to_unit(level.inputs), values, mesh.points, mesh.interpolation))
    if (found := registration.register(scans, waves)) is None:
        return None
    # From here on, runs and points are in the study's order again.
    rows, meshes = [np.argsort(level.runs) for level in levels], [mesh for _, mesh in given.values() if mesh]
    probes, near = (
        meshes[-1].points[spread_points(meshes[-1].present, _PROBES)],
        [_NEAR * (a[1] - a[0]) for a in found.axes[-1]],
    )
    family = found.warp.economical(np.vstack(found.coefficients), probes, near)
    frames = [Frame.of(family, axes, mesh) for axes, mesh in zip(found.axes, meshes, strict=True)]
    warps = [each[own] for each, own in zip(found.coefficients, rows, strict=True)]
    fields = [frame.flat(each[own]) for frame, each, own in zip(frames, found.aligned, rows, strict=True)]
    warp = train({k: (each, Mesh.numbered(each.shape[1])) for k, each in zip(given, warps, strict=True)}, "warp")
    aligned = train({k: (each, frame.mesh) for k, each, frame in zip(given, fields, frames, strict=True)}, "aligned")
    values = given[plain.levels[-1]][0]
    back = np.vstack([frames[-1].read(w[None], field[None]) for w, field in zip(warps[-1], fields[-1], strict=True)])
    rest = train({plain.levels[-1]: ((np.log(values) if logarithmic else values) - back, meshes[-1])}, "rest")
    members = (warp, warps[0]), (aligned, fields[0])
    coarse = CoarseBasis.of(frames[0], meshes[0].present, *members) if len(given) > 1 else None
    counts, misplacement = tuple(mesh.count for mesh in meshes), _misplacement(warp, frames[-1])
    positive = plain.floor == 0 and not logarithmic
    return WarpedModel(
        warp, aligned, rest, frames[-1], misplacement, counts, coarse, logarithmic, positive, plain.noise
    )


def _misplacement(warp: OutputModel, frame: Frame) -> np.ndarray:
    """(axes, stages, nodes): how far each stage's errors in the warp move the grid's nodes, squared."""
    nodes = np.zeros((len(frame.nodes), frame.points.shape[1]))
    nodes[:, frame.warp.columns] = frame.nodes
    frame, size = replace(frame, points=nodes), 1e-3 * np.abs(warp.holdout["truth"]).max() or 1.0
    still, stages = np.array(frame.places(np.zeros((1, warp.width)))), []
    for shape in warp.shapes:
        modes = shape[:_MODES] @ warp.vectors
        batches = np.array_split(size * modes, min(1 + len(modes) * still.size // _AT_ONCE, len(modes)))
        squares = sum(((np.array(frame.places(each)) - still) ** 2).sum(axis=1, keepdims=True) for each in batches)
        stages.append(squares / size**2 * np.sum(shape**2) / (np.sum(shape[:_MODES] ** 2) or 1))
    return np.concatenate(stages, axis=1)


def _calibrated(model: WarpedModel) -> WarpedModel:
    """With bands that hold 95% of the held-out runs' true values: over the whole field, and where it is steepest.

    A front's points miss together, so there the runs are the sample, and a new one needs the conformal allowance.
    A wider variance of a position also reaches further, so this takes two rounds.
    """
    some, rows = model.at(spread_points(np.isfinite(model.rest.offset), _POINTS)), _some(model)
    true, mean = some.mean(some.held_out.truth[rows]), some.mean(some.held_out.predicted[rows])
    misses, slope = (np.log(true / mean), mean) if model.logarithmic else (true - mean, 1)
    for _ in range(2):
        both = some.built(some.held_out.predicted[rows], lambda fields: np.stack([fields.variance, fields.position], 1))
        deviation, steep = np.sqrt(both[:, 0]), both[:, 1] * slope**2
        kept = deviation > _STILL * deviation.max()
        front = kept & (steep >= np.quantile(steep, 1 - _STEEPEST, axis=1, keepdims=True))
        shares = (kept, 0.95), (front, min(0.95 * (1 + 1 / len(true)), 0.99))
        worst = max(np.quantile(np.abs(misses[each]) / deviation[each], share) for each, share in shares)
        some = replace(some, scale=max(some.scale * float(worst / stdtrit(model.dof, 0.975)) ** 2, 1.0))
    return replace(model, scale=some.scale)
