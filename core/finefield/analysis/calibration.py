"""From measurements to the inputs that explain them, allowing for their noise and for the emulator's error."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from finefield.analysis import ranges
from finefield.analysis.parallel import Step, finish
from finefield.analysis.ranges import Bounds, Box
from finefield.analysis.tempering import temper
from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.quantities import Estimate, Estimator, estimator
from finefield.stored import stored

Measurements = Mapping[str, tuple[float, float]]

MOST_MEASUREMENTS = 100
# The emulator's errors are never taken to be wholly predictable from one another: few runs cannot show that.
_INDEPENDENT = 0.05
_UNEXPLAINED = 0.999
# An input is not pinned down while its interval covers this share of its range.
_LOOSE = 0.8


@stored("InputPosterior")
@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """The inputs that could have given the measurements."""

    table: pd.DataFrame  # by input: mean, std, median, low and high (95%), best, unit
    samples: pd.DataFrame  # a column per input that was sought
    fit: pd.DataFrame  # by measurement: measured, noise, and predicted and emulator_std at the best design, unit
    explained: bool  # False if no design in the ranges comes close enough
    summary: str
    notes: tuple[str, ...]

    def interval(self, level: float = 0.95) -> pd.DataFrame:
        """Each sought input's `low` and `high`."""
        if not 0 < level < 1:
            raise FinefieldError(f"An interval's level is a fraction between 0 and 1, such as 0.95, not {level}.")
        return self.samples.quantile([0.5 - level / 2, 0.5 + level / 2]).set_axis(["low", "high"]).T

    def __repr__(self) -> str:
        return "\n".join([self.summary, self.table.to_string(), *self.notes])


@dataclass(frozen=True, eq=False)
class _Evidence:
    """The measurements, and how the emulator predicts them."""

    emulator: Emulator
    estimators: list[Estimator]
    values: np.ndarray
    noise: np.ndarray
    correlation: np.ndarray  # of the emulator's errors in them

    @property
    def outputs(self) -> list[str]:
        return list(dict.fromkeys(output for each in self.estimators for output in each.quantity.outputs))

    def estimates(self, x: np.ndarray) -> list[Estimate]:
        u = self.emulator.study.to_unit(x)
        beliefs = {output: self.emulator.models[output].belief(u) for output in self.outputs}
        return [each.from_beliefs(x, beliefs) for each in self.estimators]

    def misfit(self, x: np.ndarray, stretch: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Each design's squared standardised distance from the measurements, and its covariance's log-determinant."""
        estimates = self.estimates(x)
        miss = (np.column_stack([each.mean for each in estimates]) - self.values) / self.noise
        scale = np.column_stack([each.scale * stretch for each in estimates]) / self.noise
        usable = np.isfinite(miss + scale).all(axis=1)
        miss, scale = (np.where(usable[:, None], values, 0) for values in (miss, scale))
        root = np.linalg.cholesky(np.eye(len(self.values)) + scale[:, :, None] * self.correlation * scale[:, None, :])
        distance = (np.linalg.solve(root, miss[:, :, None]) ** 2).sum(axis=(1, 2))
        return np.where(usable, distance, np.inf), 2 * np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)

    def correlated_at(self, design: np.ndarray, rng: np.random.Generator, draws: int = 1000) -> "_Evidence":
        """Sensors on one field share its errors. Taken as independent, those errors would seem to average away."""
        u, coefficients = self.emulator.study.to_unit(design), {}
        for output in self.outputs:
            model = self.emulator.models[output]
            belief = model.belief(u)
            loadings = np.vstack([np.sqrt(p) * shape for p, shape in zip(belief.parts[0], model.shapes, strict=True)])
            coefficients[output] = belief.mean + rng.standard_normal((draws, len(loadings))) @ loadings
        x = np.repeat(design, draws, axis=0)
        errors = np.nan_to_num(np.column_stack([each.from_coefficients(x, coefficients) for each in self.estimators]))
        errors -= errors.mean(axis=0)
        errors /= np.maximum(np.linalg.norm(errors, axis=0), 1e-300)
        correlation = (1 - _INDEPENDENT) * errors.T @ errors
        np.fill_diagonal(correlation, 1)
        return replace(self, correlation=correlation)


def calibrate(
    emulator: Emulator, measurements: Measurements, bounds: Bounds | None = None, samples: int = 1024, seed: int = 0
) -> Posterior:
    """Find the inputs behind `measurements`, given as {"at(T, x=2)": (value, standard deviation of its noise)}.

    Beforehand, each input is taken to be uniform over its `bounds`: by default the range of the runs. Give one value
    for an input that is known.
    """
    return finish(calibrate_steps(emulator, measurements, bounds, samples, seed))


def calibrate_steps(
    emulator: Emulator, measurements: Measurements, bounds: Bounds | None = None, samples: int = 1024, seed: int = 0
) -> Iterator[Step[Posterior]]:
    """`calibrate`, with a snapshot after each stage of the search."""
    ranges.check_samples(samples)
    box = Box.of(emulator.study, bounds)
    probes = box.spread(1024, seed)
    evidence = _gather(emulator, measurements, probes)
    evidence = evidence.correlated_at(_best(evidence, probes), np.random.default_rng(seed))
    dof = min(each.calibration.dof for each in evidence.estimators)

    def log_likelihood(particles: np.ndarray) -> np.ndarray:
        # The last coordinate is how far the emulator's error is from its estimated size, which gives Student tails.
        stretch = np.sqrt(dof / stats.chi2.ppf(particles[:, -1].clip(1e-4), dof)) if np.isfinite(dof) else 1.0
        return -sum(evidence.misfit(box.designs(particles[:, :-1]), stretch)) / 2

    for stage, (power, particles) in enumerate(temper(log_likelihood, len(box.free) + 1, samples, seed), 1):
        posterior = _report(evidence, box, box.designs(particles[:, :-1]), dof) if power == 1 else None
        yield Step(stage, stage if posterior else stage + 3, "Narrowing down the inputs", posterior)


def _gather(emulator: Emulator, measurements: Measurements, probes: np.ndarray) -> _Evidence:
    if not 0 < len(measurements) <= MOST_MEASUREMENTS:
        raise FinefieldError(f"Give 1 to {MOST_MEASUREMENTS} measurements, not {len(measurements)}.")
    readings = []
    for text, given in measurements.items():
        try:
            value, noise = map(float, given)
        except (TypeError, ValueError):
            raise FinefieldError(f"Give the measurement of '{text}' as (value, noise), not {given!r}.") from None
        if not (np.isfinite(value) and 0 < noise < np.inf):
            raise FinefieldError(f"'{text}' needs a finite value, and a noise above zero: its standard deviation.")
        readings.append((value, noise))
    estimators = [estimator(emulator, text).narrowed(probes[:128]) for text in measurements]
    for each in estimators:
        ranges.need_finite(each.mean(probes), each.quantity.text)
    values, noises = np.array(readings).T
    return _Evidence(emulator, estimators, values, noises, np.eye(len(values)))


def _best(evidence: _Evidence, x: np.ndarray) -> np.ndarray:
    """The likeliest of the designs, as (1, inputs)."""
    return x[[np.argmin(np.add(*evidence.misfit(x)))]]


def _report(evidence: _Evidence, box: Box, x: np.ndarray, dof: float) -> Posterior:
    study, best = evidence.emulator.study, _best(evidence, x)
    low, median, high = np.quantile(x, [0.025, 0.5, 0.975], axis=0)
    table = pd.DataFrame(
        {"mean": x.mean(axis=0), "std": (x - x[0]).std(axis=0), "median": median, "low": low, "high": high},
        index=pd.Index(study.input_names, name="input"),
    ).assign(best=best[0], unit=[item.unit for item in study.inputs])
    estimates = evidence.estimates(best)
    fit = pd.DataFrame(
        {
            "measured": evidence.values,
            "noise": evidence.noise,
            "predicted": [each.mean[0] for each in estimates],
            "emulator_std": [each.std[0] for each in estimates],
            "unit": [each.quantity.unit for each in evidence.estimators],
        },
        index=pd.Index([each.quantity.text for each in evidence.estimators], name="measurement"),
    )
    count = len(fit)
    explained = bool(evidence.misfit(x)[0].min() <= count * stats.f.ppf(_UNEXPLAINED, count, min(dof, 1e6)))
    sought = table.index[box.free]
    loose = [
        name for name, j in zip(sought, box.free, strict=True) if high[j] - low[j] > _LOOSE * (box.high - box.low)[j]
    ]
    if not explained:
        worst = (abs(fit["measured"] - fit["predicted"]) / np.hypot(fit["noise"], fit["emulator_std"])).idxmax()
        summary = (
            f"No design in these ranges explains the measurements, so do not rely on these inputs. {worst} fits "
            "worst: check its value, unit and noise, or widen the ranges."
        )
    elif loose:
        summary = f"The measurements can be explained, but they say little about {', '.join(loose)}."
    else:
        summary = "The measurements can be explained, and they narrow down every input sought."
    notes = ranges.extrapolation_note(study.outside(x).mean()) + ranges.unjudged_note(estimates)
    # The true value may lie just beyond a range's end, where the posterior cannot follow it.
    room = np.minimum(best[0] - box.low, box.high - best[0])
    if pressed := [name for name in table.index[room < 0.1 * (high - low)] if name in sought and name not in loose]:
        notes += (f"The best fit is near an end of the range of {', '.join(pressed)}. The truth may lie beyond it.",)
    return Posterior(table, pd.DataFrame(x[:, box.free], columns=list(sought)), fit, explained, summary, notes)
