"""From measurements to the inputs that explain them, allowing for their noise and for the emulator's error."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import chdtri

from finefield.analysis import ranges
from finefield.analysis.distributions import sobol_points
from finefield.analysis.ranges import Bounds, Box
from finefield.analysis.tempering import temper
from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.progress import Progress, finish
from finefield.quantities import Estimator, estimator
from finefield.quantities.gauges import Latents
from finefield.stored import stored

Measurements = Mapping[str, tuple[float, float]]

MOST_MEASUREMENTS = 100
# The emulator's errors are never taken to be wholly predictable from one another: few runs cannot show that.
_INDEPENDENT = 0.05
_UNSEEN = 0.5  # of their correlation: given over to patterns of error that the held-out runs hardly showed
# The size of the emulator's error differs from design to design, so its tails are at least this heavy.
_MOST_DOF = 4.0
_UNEXPLAINED = 0.999
_LEAST_PRESENT = 0.02  # of the designs: with fewer, too few of the first particles would survive
# An input is not pinned down while its interval covers this share of its range.
_LOOSE = 0.8
_DOMINANT = 3  # times the noise: beyond it, the emulator's error gives nine tenths of a measurement's variance


@stored("InputPosterior")
@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """The inputs that could have given the measurements, from `ff.calibrate`.

    Attributes
    ----------
    table
        By input: `mean`, `std`, `median`, the 95% interval `low` to `high`, `best` and `unit`. NaN for a choice.
    samples
        A column for each input that was sought, with a choice as text.
    fit
        By measurement: `measured`, `noise`, `predicted` and `emulator_std` at the best design, and `unit`.
    explained
        False if no design in the ranges comes close enough. The inputs found are then not to be used.
    summary, notes
        The answer in words, and any warnings.
    """

    table: pd.DataFrame
    samples: pd.DataFrame
    fit: pd.DataFrame
    explained: bool
    summary: str
    notes: tuple[str, ...]

    def interval(self, level: float = 0.95) -> pd.DataFrame:
        """The credible interval of each input that was sought.

        Parameters
        ----------
        level
            The probability that it holds the true value.

        Returns
        -------
        DataFrame
            `low` and `high`, by input.

        Examples
        --------
        >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
        >>> ff.calibrate(emulator, {"y": (6, 0.1)}, samples=128).interval(0.95).round(1)
            low  high
        x1  2.4   2.6
        """
        if not 0 < level < 1:
            raise FinefieldError(f"An interval's level is a fraction between 0 and 1, such as 0.95, not {level}.")
        return self.samples.quantile([0.5 - level / 2, 0.5 + level / 2], numeric_only=True).set_axis(["low", "high"]).T

    def __repr__(self) -> str:
        return "\n".join([self.summary, self.table.to_string(), *self.notes])


@dataclass(frozen=True, eq=False)
class _Evidence:
    """The measurements, and the covariance of the emulator's errors in them, in units of their noise."""

    emulator: Emulator
    estimators: list[Estimator]
    values: np.ndarray
    noise: np.ndarray
    directions: np.ndarray  # the covariance's eigenvectors, as columns
    variances: np.ndarray  # and its eigenvalues

    @property
    def dof(self) -> float:
        return min(_MOST_DOF, *(each.leave_one_out.dof for each in self.estimators))

    def misfit(self, x: np.ndarray, stretch: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Each design's squared standardised distance from the measurements, and the covariance's log-determinant.

        `stretch` multiplies the emulator's variance.
        """
        miss = ((self._predict(x, self._latents(x, variance=False)) - self.values) / self.noise) @ self.directions
        total = 1 + np.multiply.outer(stretch, self.variances)
        return np.nan_to_num((miss**2 / total).sum(axis=1), nan=np.inf), np.log(total).sum(axis=-1)

    def log_likelihood(self, box: Box, particles: np.ndarray) -> np.ndarray:
        """The last coordinate is how far the emulator's error is from its usual size, which gives Student tails.

        It is never below that size. The misfit shows only the part of the error that no change of inputs can mimic,
        and a close fit is no sign that the other part, which misplaces the inputs, is small.
        """
        stretch = np.maximum(self.dof / chdtri(self.dof, 1 - particles[:, -1].clip(1e-4)), 1)
        x = box.designs(particles[:, :-1])
        return np.where(box.holds(x, rounded=False), -np.add(*self.misfit(x, stretch)) / 2, -np.inf)

    def around(self, x: np.ndarray, rng: np.random.Generator) -> "_Evidence":
        """With the emulator's covariance averaged over the designs `x`.

        One covariance serves every design. If each had its own, the posterior would be drawn to wherever the
        emulator is surest, which says nothing about the device. Sensors on one field share its errors: taken as
        independent, those errors would seem to average away.
        """
        latents = self._latents(x, variance=True)
        estimates = [each.estimate_from(x, latents) for each in self.estimators]
        drawn = {model: model.draw(latent, rng) for model, latent in latents.items()}
        errors = np.nan_to_num(self._predict(x, drawn) - np.column_stack([each.mean for each in estimates]))
        scale = np.sqrt([np.nanmean(each.scale**2) for each in estimates]) / self.noise
        variances, directions = np.linalg.eigh(np.outer(scale, scale) * _shrunk_correlation(errors))
        return replace(self, directions=directions, variances=variances.clip(min=0))

    def _latents(self, x: np.ndarray, variance: bool) -> Latents:
        u = self.emulator.study.to_unit(x)
        models = dict.fromkeys(model for each in self.estimators for model in each.models)
        return {model: model.latent(u, variance) for model in models}

    def _predict(self, x: np.ndarray, latents: Latents) -> np.ndarray:
        return np.column_stack([each.mean_from(x, latents) for each in self.estimators])


def _shrunk_correlation(errors: np.ndarray) -> np.ndarray:
    """Between the columns of `errors` (draws, measurements), whose patterns come from a few held-out runs.

    Such an estimate understates its weak patterns, which are those that a fit leans on. It is shrunk towards its own
    matrix square root, which has the same patterns at more even sizes. The identity alone would not do: errors that
    are independent average away over many sensors, and smooth ones do not.
    """
    errors = errors / np.maximum(np.linalg.norm(errors, axis=0), 1e-300)
    _, sizes, patterns = np.linalg.svd(errors, full_matrices=False)
    evened = np.sqrt(sizes)[:, None] * patterns * errors.any(axis=0)
    evened /= np.maximum(np.linalg.norm(evened, axis=0), 1e-300)
    correlation = (1 - _INDEPENDENT - _UNSEEN) * errors.T @ errors + _UNSEEN * evened.T @ evened
    np.fill_diagonal(correlation, 1)
    return correlation


def calibrate(
    emulator: Emulator, measurements: Measurements, bounds: Bounds | None = None, samples: int = 1024, seed: int = 0
) -> Posterior:
    """Find the inputs that explain some measurements. See docs/analysis.md.

    Parameters
    ----------
    emulator
        From `ff.fit`.
    measurements
        Up to 100, as {"at(T, x=2)": (value, the standard deviation of its noise)}.
    bounds
        (low, high) by input name, or one value for an input that is known. The default is the range of the runs. The
        prior spreads each input evenly over its bounds, on its own scale.
    samples
        The number of designs drawn from the posterior.
    seed
        For the sampler.

    Returns
    -------
    Posterior
        Check that the measurements are `explained`.

    Examples
    --------
    >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
    >>> posterior = ff.calibrate(emulator, {"y": (6, 0.1)}, samples=128)
    >>> posterior.explained, posterior.table["median"].round(1).to_dict()
    (True, {'x1': 2.5})
    """
    return finish(calibrate_steps(emulator, measurements, bounds, samples, seed))


def calibrate_steps(
    emulator: Emulator, measurements: Measurements, bounds: Bounds | None = None, samples: int = 1024, seed: int = 0
) -> Iterator[Progress[Posterior | None]]:
    """`calibrate`, with a snapshot after each stage of the search."""
    ranges.check_samples(samples)
    box = Box.of(ranges.study_of(emulator), bounds)
    probes = box.spread(1024, seed)
    evidence, x = _gather(emulator, measurements, probes), probes
    rng, stage = np.random.default_rng(seed), 0
    # A first search finds the designs near which the emulator's error matters.
    for count in (min(samples, 256), samples):
        evidence = evidence.around(np.resize(x, probes.shape), rng)
        start = sobol_points(count, len(box.free) + 1, seed)
        if box.space.rules:
            start[:, :-1] = rng.permutation(box.even_shares(count, seed))
        for particles in temper(partial(evidence.log_likelihood, box), start, seed):
            x, stage = box.designs(particles[:, :-1]), stage + 1
            yield Progress(stage, stage + 4, "Narrowing down the inputs", None)
    yield Progress(stage, stage, "Done", _report(evidence, box, x, probes))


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
    absent = np.zeros(len(probes), dtype=bool)
    for each in estimators:
        absent |= ranges.missing_among(each, probes, each.mean(probes))
    if absent.mean() > 1 - _LEAST_PRESENT:
        raise FinefieldError("Hardly any design in these ranges has all those places in its part. Narrow the ranges.")
    values, noises = np.array(readings).T
    return _Evidence(emulator, estimators, values, noises, np.eye(len(values)), np.zeros(len(values)))


def _report(evidence: _Evidence, box: Box, x: np.ndarray, probes: np.ndarray) -> Posterior:
    study, distances = evidence.emulator.study, evidence.misfit(x)[0]
    best = x[[distances.argmin()]]
    low, median, high = np.quantile(x, [0.025, 0.5, 0.975], axis=0, method="nearest")
    table = pd.DataFrame(
        {"mean": x.mean(axis=0), "std": (x - x[0]).std(axis=0), "median": median, "low": low, "high": high},
        index=pd.Index(study.input_names, name="input"),
    ).assign(best=best[0], unit=[item.unit for item in study.inputs])
    samples, chosen = study.space.table(x), [each.name for each in study.inputs if each.is_choice]
    samples[chosen], table.loc[chosen, table.columns[:-1]] = samples[chosen].astype(str), np.nan
    chances = {name: samples[name].value_counts(normalize=True) for name in chosen}
    estimates = [each.estimate(best) for each in evidence.estimators]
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
    # The emulator may be twice as far off as usual, but its heavy tails must not excuse any miss at all.
    explained = bool(evidence.misfit(x, 2**2)[0].min() <= chdtri(count, 1 - _UNEXPLAINED))
    sought = table.index[box.varying]
    widths = np.ptp(box.shares(np.array([low, high]), box.varying), axis=0)
    loose = [
        name
        for name, width in zip(sought, widths, strict=True)
        if (chances[name].max() < _LOOSE if name in chances else width > _LOOSE)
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
    for name in (name for name in chosen if name in sought and explained):
        summary += f" {name}: {', '.join(f'{word} {chance:.0%}' for word, chance in chances[name].items())}."
    notes = ranges.extrapolation_note(study.outside(x).mean()) + ranges.trust_notes(study, evidence.estimators)
    for each in evidence.estimators:
        notes += ranges.missing_note(each, each.missing(probes), "Those are ruled out.")
    if explained and (ratio := (fit["emulator_std"] / fit["noise"]).median()) > _DOMINANT:
        notes += (
            f"The emulator's error is about {ratio:,.0f} times the noise of the measurements, so these intervals may "
            "be too narrow. Add runs near the best fit, and calibrate again.",
        )
    # The true value may lie just beyond a range's end, where the posterior cannot follow it.
    room = 0.5 - np.abs(box.shares(best, box.varying)[0] - 0.5)
    if pressed := [name for name in sought[room < 0.1 * widths] if name not in (*loose, *chosen)]:
        notes += (f"The best fit is near an end of the range of {', '.join(pressed)}. The truth may lie beyond it.",)
    return Posterior(table, samples[list(sought)], fit, explained, summary, notes)
