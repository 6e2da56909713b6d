"""Scoring designs: objectives, and how much room each constraint has at the confidence asked for."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from finefield.analysis.distributions import read_scatter, scattered
from finefield.errors import FinefieldError
from finefield.optimization.problem import Problem
from finefield.optimization.signs import SignGuard
from finefield.quantities import Constraint, Estimate, Estimator
from finefield.quantities.quantity import check_order

if TYPE_CHECKING:
    from finefield.emulators import Emulator

_SCATTER_BATCH = 16_384
_LOOKS = 512  # scattered designs at which to look for extremes, at a time


def allowance(dof: float) -> float:
    """The stretch of the emulator's deviation that makes a one-sided 95% bound the end of the 95% interval.

    A search turns the error to whichever side helps it, so both tails count against the limit.
    """
    return float(special.stdtrit(dof, 0.975) / special.stdtrit(dof, 0.95))


@dataclass(frozen=True)
class Scorer:
    """A problem bound to an emulator."""

    emulator: "Emulator"
    problem: Problem
    constraints: tuple[Constraint, ...]
    estimators: dict[str, Estimator]  # by text: the objectives, then the constrained quantities
    guards: dict[str, SignGuard] = field(default_factory=dict)

    @classmethod
    def of(cls, emulator: "Emulator", problem: Problem) -> "Scorer":
        study = emulator.study
        read_scatter(study, problem.scatter)
        quantities, constraints = problem.read(study)
        check_order(constraints)
        for objective in map(quantities.__getitem__, problem.objectives):
            if not objective.inputs and not objective.outputs:
                raise FinefieldError(f"The objective '{objective.text}' is a constant. Name an input or an output.")
        estimators = {text: quantity.on(emulator) for text, quantity in quantities.items()}
        return cls(emulator, problem.pinned(study), constraints, estimators)

    def guarded(self, x: np.ndarray, objectives: np.ndarray) -> "Scorer":
        """With a guard on each objective that a survey of designs shows to need one."""
        columns = zip(self.problem.objectives, self.problem.signs, objectives.T, strict=True)
        guards = {text: SignGuard.of(self.estimators[text], sign, x, values) for text, sign, values in columns}
        return replace(self, guards={text: guard for text, guard in guards.items() if guard is not None})

    def narrowed(self, x: np.ndarray) -> "Scorer":
        """A quicker scorer that is still exact at `x` and at the designs given before; this one if it already is."""
        if self.problem.scatter:
            draws = self._built(x)[:, : None if len(x) == 1 else max(4, _LOOKS // len(x))]
            x = np.vstack([x, *draws])
        estimators = {text: estimator.narrowed(x) for text, estimator in self.estimators.items()}
        return self if estimators == self.estimators else replace(self, estimators=estimators)

    def exact(self, x: np.ndarray) -> "Scorer":
        """A scorer whose extremes at `x`, and wherever `x` scatters to, are those of the whole field."""
        if not self.problem.scatter:
            return self.narrowed(x)
        return replace(self, estimators={text: e.whole or e for text, e in self.estimators.items()})

    def score(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Objectives (n, k), signed so that less is better, and margins (n, c), not negative where they hold."""
        return self.tidied(x, self.plain(x))

    def plain(self, x: np.ndarray) -> np.ndarray:
        """(n, k + c): the scores as they are predicted. Without scatter, this can be traced."""
        cautious = self.problem.confidence > 0.5 and not self.problem.scatter
        uncertain = [constraint.quantity.text for constraint in self.constraints] if cautious else []
        means, estimates = self._evaluate(x, self.estimators, uncertain)
        scores = [sign * means[text] for text, sign in zip(self.problem.objectives, self.problem.signs, strict=True)]
        for constraint in self.constraints:
            text, p = constraint.quantity.text, self.problem.confidence
            if self.problem.scatter:
                scores.append(self._margin_under_scatter(constraint, x))
            elif cautious:
                wider = replace(estimates[text], scale=allowance(estimates[text].dof) * estimates[text].scale)
                scores.append(constraint.margin(wider.quantile(p if constraint.upper else 1 - p)))
            else:
                scores.append(constraint.margin(means[text]))
        return np.column_stack(scores)

    def tidied(self, x: np.ndarray, plain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`score`, from `plain`: objectives are guarded, and a margin that is only round-off is none."""
        objectives, margins = plain[:, : len(self.problem.objectives)].copy(), plain[:, len(self.problem.objectives) :]
        for column, text in enumerate(self.problem.objectives):
            if text in self.guards:
                objectives[:, column] = self.guards[text].lift(self.estimators[text], x, objectives[:, column])
        limits = np.abs([constraint.limit for constraint in self.constraints])
        return objectives, np.where(np.abs(margins) <= 1e-12 * limits, 0, margins)

    def _evaluate(
        self, x: np.ndarray, texts: Iterable[str], uncertain: list[str]
    ) -> tuple[dict[str, np.ndarray], dict[str, Estimate]]:
        """Predict each output once, and pay for its uncertainty only if a constraint needs it."""
        u = self.emulator.study.to_unit(x)
        needed, doubted = (
            {model for text in group for model in self.estimators[text].models} for group in (texts, uncertain)
        )
        latents = {model: model.latent(u, variance=model in doubted) for model in needed | doubted}
        estimates = {text: self.estimators[text].estimate_from(x, latents) for text in dict.fromkeys(uncertain)}
        means = {
            text: estimates[text].mean if text in estimates else self.estimators[text].mean_from(x, latents)
            for text in texts
        }
        return means, estimates

    @property
    def _draws(self) -> int:
        """Enough that several fall in the tail that the confidence leaves."""
        return max(64, 2 ** int(np.ceil(np.log2(4 / (1 - self.problem.confidence)))))

    def _built(self, x: np.ndarray) -> np.ndarray:
        return scattered(self.emulator.study, x, self.problem.scatter, self._draws, self.problem.seed)

    def _margin_under_scatter(self, constraint: Constraint, x: np.ndarray) -> np.ndarray:
        """The margin that a share `confidence` of built parts keep, counting the emulator's error as well."""
        problem, estimator = self.problem, self.estimators[constraint.quantity.text]
        if len(x) * self._draws > _SCATTER_BATCH:
            return np.concatenate([self._margin_under_scatter(constraint, half) for half in np.array_split(x, 2)])
        built = self._built(x)
        margins = constraint.margin(estimator.mean(built.reshape(-1, x.shape[1]))).reshape(len(x), -1)
        # The error changes slowly over a tolerance, so a few of the draws give its size.
        nearby = estimator.estimate(built[:, :4].reshape(-1, x.shape[1]))
        p = max(problem.confidence, 0.51)
        error = allowance(nearby.dof) * np.sqrt(np.mean(nearby.scale.reshape(len(x), 4) ** 2, axis=1))
        return _mixture_quantile(margins, error * special.stdtrit(nearby.dof, p) / special.ndtri(p), 1 - p)


def _mixture_quantile(centres: np.ndarray, deviation: np.ndarray, p: float) -> np.ndarray:
    """(n,) quantiles of equal mixtures of normal distributions, with centres (n, draws) and one deviation a row."""
    # A little blur keeps the quantile smooth in the design when the emulator is all but exact.
    deviation = np.maximum(np.hypot(deviation, 0.05 * centres.std(axis=1)), 1e-300)
    low, high = centres.min(axis=1) - 4 * deviation, centres.max(axis=1)
    for _ in range(32):
        middle = (low + high) / 2
        below = special.ndtr((middle[:, None] - centres) / deviation[:, None]).mean(axis=1) < p
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return low
