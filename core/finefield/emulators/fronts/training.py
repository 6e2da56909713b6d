"""Training the model of a field whose fronts move, and judging whether it beats the plain one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import stdtrit

from finefield.emulators.fronts.candidates import AT_ONCE, Candidate, Trainer, lined_up
from finefield.emulators.fronts.model import WarpedModel
from finefield.emulators.interface import Model
from finefield.emulators.model import OutputModel
from finefield.emulators.shapes import Given
from finefield.numerics.basis import spread_points
from finefield.study import Study

_FEWEST = 4  # fine runs, to judge by
_MOST = 40  # held-out runs whose fields are built
_POINTS = 20_000  # at which the bands are calibrated
_CLOSE = 0.003  # of the variation: a smaller error is not worth a slower model
_WORTH = 1.15  # the least gain that is
_FAIR = 0.05  # of the variation: a smaller error is not worth a second search
_POOR = 0.1  # of the variation: lining waves up seldom gets well under this error
_POOR_FEW = 2.0  # nor under this over the number of fine runs
_CHANCE = 0.1  # of taking a model that is no better
_STEEPEST = 0.05  # the share of a run's points that count as its front
_STILL = 1e-6  # of the largest deviation: a point with less does not vary


def aligned_if_better(study: Study, given: Given, plain: OutputModel, train: Trainer) -> Model:
    """`plain`, unless lining the runs up predicts held-out runs better: alone, or averaged with it."""
    given = {level: given[level] for level in plain.levels}
    meshes = [mesh for _, mesh in given.values() if mesh is not None and mesh.located]
    if len(meshes) < len(given) or len({len(mesh.axes) for mesh in meshes}) > 1 or len(plain.held_out.u) < _FEWEST:
        return plain
    usual, variance = _errors(plain), np.nanmean(given[plain.levels[-1]][0].var(axis=0))
    if usual.mean() <= _CLOSE**2 * variance:
        return plain
    waves = usual.mean() > max(_POOR, _POOR_FEW / len(plain.held_out.u)) ** 2 * variance
    found = []
    # Tails that span decades may call for logarithms, and yet hide in them the front that the values show.
    for logarithmic in dict.fromkeys([plain.logarithmic, False]):
        if best := _best(partial(lined_up, study, given, plain, logarithmic, waves, train), variance):
            found.append(best)
            errors, candidate = best
            if (gain := _gain(usual, errors)) > _WORTH and _sure(usual, errors):
                return _calibrated(replace(candidate.model, gain=gain))
    if found:  # an average risks at most half of any loss, so its gain need not be sure
        model = min(found, key=lambda each: each[0].sum())[1].averaged(given, train)
        if (gain := _gain(usual, _errors(model))) > _WORTH:
            return _calibrated(replace(model, gain=gain))
    return plain


def _best(search: Callable[[bool], Candidate | None], variance: float) -> tuple[np.ndarray, Candidate] | None:
    """A candidate, and its held-out errors. If they are large, an event may move along an axis that was held rigid."""
    if not (candidate := search(False)):
        return None
    found = [(errors := _errors(candidate.model), candidate)]
    if candidate.model.frame.warp.rigid and errors.mean() > _FAIR**2 * variance and (free := search(True)):
        found.append((_errors(free.model), free))
    return min(found, key=lambda each: each[0].sum())


def _gain(usual: np.ndarray, errors: np.ndarray) -> float:
    """The ratio of two models' errors, from their mean squares on the same runs."""
    return float(np.sqrt(usual.sum() / max(errors.sum(), 1e-30 * usual.sum())))


def _sure(usual: np.ndarray, errors: np.ndarray) -> bool:
    """Whether resampling the runs shows that the lower `errors` are not luck."""
    draws = np.random.default_rng(0).integers(len(usual), size=(1000, len(usual)))
    return bool(np.mean(errors[draws].sum(axis=1) < usual[draws].sum(axis=1)) >= 1 - _CHANCE)


def _some(model: Model) -> slice:
    return slice(None, None, -(-len(model.held_out.u) // _MOST))


def _errors(model: Model) -> np.ndarray:
    """The mean square error of each of some held-out runs, on the fine mesh."""
    runs = model.held_out[_some(model)]
    batches = np.array_split(np.arange(len(runs.u)), min(1 + len(runs.u) * model.width // AT_ONCE, len(runs.u)))
    misses = (model.mean(runs.truth[rows]) - model.mean(runs.predicted[rows]) for rows in batches)
    return np.concatenate([np.nanmean(each**2, axis=1) for each in misses])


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
