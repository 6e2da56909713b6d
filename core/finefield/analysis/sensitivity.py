"""Sobol indices: the share of the variance that each input causes, each spread evenly on its own scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from finefield.analysis import ranges, scores
from finefield.analysis.ranges import Bounds, Box
from finefield.emulators import Basis, Emulator, Latent
from finefield.errors import FinefieldError
from finefield.quantities import Estimator, estimator, tree
from finefield.study import Mesh

_COLUMNS = ["first_order", "total", "first_order_low", "first_order_high", "total_low", "total_high"]
# A change under this share of the whole field's is the rounding of its basis.
_NOISE = 1e-9
_DOUBTFUL = 0.3
_PROBES = 128
_SLOW_SAMPLES = 512
_FEWEST_SAMPLES = 32


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """Each input's share of a quantity's variance, from `ff.sensitivity`.

    Attributes
    ----------
    table
        By input, or as "a & b" for those that rules tie. `first_order` is its share alone, and `total` that with its
        interactions. The columns that end in `_low` and `_high` are 95% intervals for the sampling.
    varies
        If False, the table is all zeros.
    deviation
        The quantity's standard deviation over the ranges, in its `unit`.
    summary, notes
        The answer in words, and any warnings.
    """

    quantity: str
    unit: str
    table: pd.DataFrame
    varies: bool
    deviation: float
    summary: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        table = [self.table.round(3).to_string()] if self.varies else []
        return "\n".join([self.summary, *table, *self.notes])


@dataclass(frozen=True, eq=False)
class SensitivityMap:
    """Each input's indices at each point of a field. They are zero where it does not vary, and NaN where masked."""

    output: str
    first_order: dict[str, np.ndarray]  # (points,) by input
    total: dict[str, np.ndarray]
    deviation: np.ndarray  # (points,), in the field's unit
    varies: np.ndarray  # (points,)
    mesh: Mesh | None  # where the points lie: for a part that moves, at the middle of the ranges


def sensitivity(
    emulator: Emulator, quantity: str, bounds: Bounds | None = None, samples: int | None = None, seed: int = 0
) -> Sensitivity:
    """Rank the inputs by their Sobol indices for a quantity. See docs/analysis.md.

    Parameters
    ----------
    emulator
        From `ff.fit`.
    quantity
        Such as "max(T)".
    bounds
        (low, high) by input name, or one value to hold an input still. The default is the range of the runs.
    samples
        More narrow the indices' intervals. The default is 4,096, or 1,024 above ten inputs.
    seed
        For the samples.

    Returns
    -------
    Sensitivity
        Print it for the ranking.

    Examples
    --------
    >>> x = np.random.default_rng(0).random((10, 2))
    >>> emulator = ff.fit(ff.Study.from_arrays([x], {"y": [2 * x[:, 0] + x[:, 1]]}), "fine-only")
    >>> ff.sensitivity(emulator, "y", samples=256).table["total"].round(1).to_dict()
    {'x1': 0.8, 'x2': 0.2}
    """
    study, predicted = ranges.study_of(emulator), estimator(emulator, quantity)
    box = Box.of(study, bounds)
    problem, x = _saltelli(box, samples, seed)
    values = ranges.in_batches(predicted.mean, x)
    missing = ranges.missing_among(predicted, x, values)
    # The estimators compare the designs of one sample, so a sample counts whole or not at all.
    whole = ~missing.reshape(-1, problem["num_vars"] + 2).any(axis=1)
    if whole.sum() < _FEWEST_SAMPLES:
        raise FinefieldError(
            f"'{quantity}' is missing too often to rank the inputs: {predicted.why_missing}. Narrow the ranges."
        )
    values = values[np.repeat(whole, problem["num_vars"] + 2)]
    table = pd.DataFrame(0.0, index=pd.Index(list(box.factors), name="input"), columns=_COLUMNS)
    probes, unit = box.spread(_PROBES, seed), predicted.quantity.unit
    notes = ranges.extrapolation_note(study.outside(probes).mean()) + ranges.trust_notes(study, [predicted])
    notes += ranges.missing_note(predicted, missing, "Those are left out, so the shares are only a guide.")
    present = x[~missing][:_PROBES] if missing.any() else probes[~predicted.missing(probes)]
    error = scores.root_mean_square(predicted.estimate(present).std)
    rounding = max(_rounding(predicted, present), 10 * scores.ROUNDING * np.abs(values).max())
    if values.std() <= rounding:
        summary = f"{quantity} does not vary over these ranges, so there is nothing to rank."
        if error > 1000 * rounding:
            summary += f" That is the emulator's prediction: a change under {2 * error:.2g} {unit}".rstrip()
            summary += " would be lost in its error."
        return Sensitivity(quantity, unit, table, False, 0.0, summary, notes)

    from SALib.analyze import sobol  # slow to import, and the dashboard starts without it

    # SALib takes a seed of zero to mean none.
    found = sobol.analyze(problem, values, calc_second_order=False, seed=seed + 1)
    for column, key in (("first_order", "S1"), ("total", "ST")):
        for suffix, side in (("", 0), ("_low", -1), ("_high", 1)):
            shares = (found[key] + side * found[f"{key}_conf"]).clip(0, 1)
            table.loc[problem["names"], column + suffix] = shares
    leader = table["total"].idxmax()
    summary = (
        f"{leader} has the most effect on {quantity}: it has a part in {table['total'].max():.0%} of the variance."
    )
    if held := [name for j, name in enumerate(study.input_names) if j not in box.varying]:
        notes += (f"Held at one value, and so given no share: {', '.join(held)}.",)
    if tied := [name for name, group in box.factors.items() if group[1:]]:
        notes += (f"Inputs that a rule ties cannot vary alone, so they have one share: {'; '.join(tied)}.",)
    notes += tuple(study.hints_against(probes))
    if not error < _DOUBTFUL * values.std():
        summary = f"The ranking is doubtful: the emulator's error in {quantity} is not small beside its variation."
    return Sensitivity(quantity, unit, table, True, float(values.std()), summary, notes)


def sensitivity_map(
    emulator: Emulator, output: str, bounds: Bounds | None = None, samples: int | None = None, seed: int = 0
) -> SensitivityMap:
    """The Sobol indices at every point of a field. On a part that moves, each point moves with it.

    The indices come from the basis coefficients, so the cost does not grow with samples times points. A field whose
    fronts are lined up has to be built, so by default it has fewer samples.

    Parameters
    ----------
    output
        The field's name.
    emulator, bounds, samples, seed
        As for `ff.sensitivity`.

    Returns
    -------
    SensitivityMap
        `first_order` and `total` hold (points,) shares by input, on its `mesh`. They are zero where the field does not
        vary, and NaN where it is masked.

    Examples
    --------
    >>> x = np.random.default_rng(0).random((10, 2))
    >>> emulator = ff.fit(ff.Study.from_arrays([x], {"T": [x @ [[1, 2, 0], [0, 1, 1]]]}), "fine-only")
    >>> ff.sensitivity_map(emulator, "T", samples=256).total["x1"].round(1)
    array([1. , 0.8, 0. ])
    """
    study = ranges.study_of(emulator)
    model, box = emulator.model(output), Box.of(study, bounds)
    problem, x = _saltelli(box, _SLOW_SAMPLES if samples is None and model.slow else samples, seed)
    count = problem["num_vars"]

    def moments(basis: Basis, latent: Latent) -> np.ndarray:
        departures, product = latent - latent.average(), basis.mean_product
        a, *mixed, b = (departures[place :: count + 2] for place in range(count + 2))
        changes = [each - a for each in mixed]
        alone, in_all = [product(b, each) for each in changes], [product(each, each) / 2 for each in changes]
        return np.array([basis.average(latent), (product(a, a) + product(b, b)) / 2, *alone, *in_all])

    centre, square, *parts = model.pointwise(model.latent(study.to_unit(x), variance=False), moments)
    deviation, masked = np.sqrt(square.clip(min=0)), np.isnan(centre)
    varies = deviation > np.maximum(scores.STILL * np.nanmax(deviation), scores.ROUNDING * np.abs(centre))
    variance = np.where(varies, deviation**2, np.inf)
    first_order = dict.fromkeys(box.factors, np.where(masked, np.nan, 0.0))
    total = dict(first_order)
    for place, name in enumerate(problem["names"]):
        first_order[name] = (parts[place] / variance).clip(0, 1)
        total[name] = (parts[count + place] / variance).clip(0, 1)
    return SensitivityMap(output, first_order, total, deviation, varies, ranges.mesh_at(emulator, output, box.middle))


def _saltelli(box: Box, samples: int | None, seed: int) -> tuple[dict[str, Any], np.ndarray]:
    """SALib's problem, and its designs: for each sample A, then A with each input from B in turn, then B."""
    from SALib.sample import sobol

    factors = {name: group for name, group in box.factors.items() if group[0] in box.varying}
    count = len(factors)
    if samples is None:
        samples = 4096 if count <= 10 else 1024
    ranges.check_samples(samples)
    problem = {"num_vars": count, "names": list(factors), "bounds": [[0.0, 1.0]] * count}
    balanced = 2 ** int(np.ceil(np.log2(samples)))
    shares = sobol.sample(problem, balanced, calc_second_order=False, seed=seed)
    x, ruled = np.tile(box.low, (len(shares), 1)), {column for rule in box.space.rules for column in rule.columns}
    # Groups are independent of one another, so a group's values from any design that holds go with all the others.
    pool = box.spread(balanced, seed) if ruled else x
    for group, share in zip(factors.values(), shares.T, strict=True):
        if group[0] in ruled:
            x[:, group] = pool[:, group].take((share * balanced).astype(int), axis=0, mode="clip")
        else:
            x[:, group[0]] = box.ranges[group[0]].drawn(share)
    return problem, x


def _rounding(predicted: Estimator, probes: np.ndarray) -> float:
    """The rounding that a quantity takes from its fields. Its own size is no guide if it is always zero."""
    quantity, latents = predicted.quantity, predicted.latents(probes, variance=False)
    readings = predicted.readings(probes, latents)
    centre, noise = tree.evaluate(quantity.root, probes, readings), np.zeros(len(probes))
    for leaf, reading in readings.items():
        model = predicted.gauges[leaf].model
        departures = model.mean(latents[model][:4]) - model.mean(model.held_out.truth.average())
        size = np.nanmax(np.abs(departures), initial=0.0)
        if leaf.kind == "integral" and model.width > 1 and (mesh := quantity.study.mesh(leaf.output)) is not None:
            size *= (mesh.weights * (quantity.weights[leaf] > 0)).sum()
        noise += np.abs(tree.evaluate(quantity.root, probes, readings | {leaf: reading + _NOISE * size}) - centre)
    return float(np.median(np.nan_to_num(noise)))
