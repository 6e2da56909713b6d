"""From a stage's variance factor v(x) to the squared error to expect of it. docs/methods.md has the equations.

    variance(x) = v(x) · (τ² + d(x)) + Σ_j g_j(x_j)

τ² fits the held-out errors, d is the variance from the choice of model, and g_j that between a swept input's values.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.linalg import hadamard

from finefield.emulators.factorial import midpoints
from finefield.emulators.folds import Folds
from finefield.emulators.gaps import Gaps, Lower, between, inheritance
from finefield.emulators.propagation import TINY, Errors, directions
from finefield.emulators.stages import Fitted, Stage, TrainingTask
from finefield.emulators.tiers import Tier
from finefield.numerics.basis import principal
from finefield.numerics.kernels import Term

_PROBES = 256  # designs at which refits are compared
_REACH = 0.2  # of an input's range: how far beyond it they are compared too
_HANDFUL = 12  # runs; fewer, if under three for each input and the mean, are often fitted well by chance
_USUAL = 0.25  # of the squared error of a constant correction: what a blend of so few runs tends to leave
_SAMPLES = 64  # designs that stand for a stage's errors; a power of two


@dataclass(frozen=True, eq=False)
class Disagreement:
    """d(x): other fits' squared distance from the stage, over its variance factor, each summed over probes near x."""

    near: Term
    u: np.ndarray  # (probes, p)
    sums: np.ndarray  # (probes, 2): the squared distance and the factor. Their means count as one more probe.
    beyond: np.ndarray  # (2, p): what d gains at `_REACH` below and above the unit cube

    @classmethod
    def of(cls, u: np.ndarray, sums: np.ndarray, beyond: np.ndarray) -> "Disagreement":
        """With the neighbourhood, a ball or a slab across one input, in which the probes best predict one another."""
        (count, p), (squares, factors) = u.shape, sums.T
        views = [np.eye(p) * count ** (1 / p), *(np.eye(p)[:, [j]] * np.sqrt(count) for j in range(p))]

        def loss(near: Term) -> float:
            others = sums.mean(axis=0) + (near(u, u) * (1 - np.eye(count))) @ sums
            expected = others[:, 0] / others[:, 1] * factors
            return float((np.log(expected) + squares / expected).sum())

        near = min((Term("sqexp", 1.0, view * size) for view, size in product(views, (0.5, 1))), key=loss)
        return cls(near, u, sums, beyond)

    def __call__(self, u: np.ndarray) -> np.ndarray:
        sums = self.sums.mean(axis=0) + self.near(u, self.u) @ self.sums
        below, above = np.maximum(-u / _REACH, 0) ** 2, np.maximum((u - 1) / _REACH, 0) ** 2
        return sums[:, 0] / sums[:, 1] + below @ self.beyond[0] + above @ self.beyond[1]


@dataclass(frozen=True, eq=False)
class VarianceScaling:
    scale: float
    disagreement: Disagreement | None = None
    gaps: tuple[Gaps, ...] = ()

    def __call__(self, u: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """The stage's own variance (n,) at designs u, where its variance factor is `factor`."""
        scale = self.scale if self.disagreement is None else self.scale + self.disagreement(u)
        return sum((each(u) for each in self.gaps), scale * factor)

    def held_out(self, u: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """The same for runs that are left out. In a sweep they stand for designs between the values."""
        return self(u, factor) + sum(each.size for each in self.gaps)

    def times(self, gain: float) -> "VarianceScaling":
        """With τ² and d multiplied."""
        d = self.disagreement and replace(
            self.disagreement, sums=self.disagreement.sums * [gain, 1], beyond=self.disagreement.beyond * gain
        )
        return replace(self, scale=self.scale * gain, disagreement=d)


def fit_scaling(
    task: TrainingTask, fitted: Fitted, folds: Folds, lower: Lower, least: float
) -> tuple[VarianceScaling, Errors]:
    """The scaling, and errors of the kind that it expects.

    The variance is at least `least` on average, for when the runs are too few to judge it.
    """
    tier, stage = task.tier, fitted.stage
    scaling, roots = VarianceScaling(max(folds.scale, least / fitted.factors.mean())), list[np.ndarray]()
    if tier.swept and (gaps := between(task, stage, lower, _some(tier.u))):
        u, roots = _some(midpoints(tier)), [root for _, root in gaps]
        scaling = replace(scaling, gaps=tuple(each for each, _ in gaps))
    elif folds.refits:
        others = [*((1 / len(folds.refits), each) for each in folds.refits), *fitted.rivals]
        disagreement, roots = _disagreement(stage, others, tier, lower)
        scaling = replace(scaling, disagreement=disagreement)
        if disagreement and task.many:
            # So many held-out errors already hold the part of d that is everywhere, so it is not counted twice.
            seen = Errors(tier.u, tier.coefficients, fitted.residuals, fitted.factors).scale
            scaling = replace(scaling, scale=max(scaling.scale - disagreement(tier.u).min(), seen))
        u = probes(tier)[:_SAMPLES]
        if fitted.rivals and task.lower is not None and len(tier.u) < min(_HANDFUL, 3 * (len(set(task.inputs)) + 1)):
            scaling = scaling.times(_towards_usual(task, stage, scaling, lower))
    held = Errors(tier.u, tier.coefficients, folds.residuals, scaling.held_out(tier.u, fitted.factors))
    if not roots:
        return scaling, held
    factor = stage.variance(u, w := lower(u))
    own = np.sqrt(scaling.scale * factor.mean()) * replace(held, variance=fitted.factors).shape
    shape, variance = directions(np.vstack([own, *roots]))[: _SAMPLES - 1], scaling(u, factor)
    # Orthogonal signs give errors whose pattern has exactly that shape.
    errors = np.sqrt(variance)[:, None] * (hadamard(_SAMPLES)[:, 1 : len(shape) + 1] @ shape)
    return scaling, Errors(u, stage.mean(u, w), errors, variance)


def _towards_usual(task: TrainingTask, stage: Stage, scaling: VarianceScaling, lower: Lower) -> float:
    """The gain that takes a variance halfway, in logarithms, to one that owes nothing to the luck of a fit.

    That is the stage's squared error if the level were a multiple of the one below, plus a constant and pure scatter.
    """
    inherited, u = inheritance(task, stage)[0], probes(task.tier)
    rest, w = task.tier.coefficients - task.w @ inherited, lower(u)
    apart = stage.mean(u, w) - w @ inherited - rest.mean(axis=0)
    usual = _USUAL * (rest.var(axis=0, ddof=1).sum() + (apart**2).sum(axis=1).mean())
    own = scaling(u, stage.variance(u, w)).mean()
    return float(np.sqrt(usual / own)) if own > TINY and usual > TINY else 1.0


def degrees_of_freedom(scaling: VarianceScaling, folds: Folds, tier: Tier) -> float:
    """Of the stage's variance. With few runs, Welch's rule joins those of the held-out errors and of the refits."""
    if scaling.disagreement is None or folds.dof >= len(tier.u) - 1:
        return folds.dof
    share = scaling.scale / (scaling.scale + scaling.disagreement(tier.u).mean())
    return float(min(1 / (share**2 / folds.dof + (1 - share) ** 2 / (len(folds.refits) - 1)), len(tier.u) - 1))


def probes(tier: Tier) -> np.ndarray:
    """Designs all over the unit cube. An input that is fixed or discrete keeps to the runs' values."""
    u, free = _some(tier.u, _PROBES), _free(tier)
    u[:, free] = np.random.default_rng(0).random((_PROBES, len(free)))
    return u


def _free(tier: Tier) -> np.ndarray:
    return np.setdiff1d(np.flatnonzero(np.ptp(tier.u, axis=0)), tier.discrete).astype(int)


def _some(u: np.ndarray, count: int = _SAMPLES) -> np.ndarray:
    return u[np.resize(np.random.default_rng(0).permutation(len(u)), count)]


def _disagreement(
    stage: Stage, others: Sequence[tuple[float, Stage]], tier: Tier, lower: Lower
) -> tuple[Disagreement | None, list[np.ndarray]]:
    """d(x) from other stages with their weights, and a root (k, r) of their covariance about the stage."""

    def compared(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = stage.mean(u, w := lower(u))
        apart = np.array([np.sqrt(weight) * (each.mean(u, w) - mean) for weight, each in others])
        return apart, np.column_stack([(apart**2).sum(axis=(0, 2)), stage.variance(u, w)])

    apart, sums = compared(u := probes(tier))
    if not apart.any():
        return None, []
    beyond, outside, rows = np.zeros((2, u.shape[1])), u.copy(), np.arange(len(u))
    if len(free := _free(tier)):
        sides, columns = rows % 2, free[rows // 2 % len(free)]
        outside[rows, columns] = np.where(sides, 1 + _REACH, -_REACH)
        totals = np.zeros((*beyond.shape, 2))
        np.add.at(totals, (sides, columns), compared(outside)[1])
        beyond = np.maximum(totals[..., 0] / (totals[..., 1] + TINY) - sums[:, 0].sum() / sums[:, 1].sum(), 0)
    return Disagreement.of(u, sums, beyond), [principal(apart.reshape(-1, apart.shape[2])) / np.sqrt(len(u))]
