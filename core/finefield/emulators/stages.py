"""A stage predicts one level's coefficients from the design and the level below. Methods differ in their stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from finefield.emulators.factorial import held_out
from finefield.emulators.tiers import Tier
from finefield.numerics.fitting import SCANT, Trained, train
from finefield.numerics.likelihood import KernelFamily, Parameters
from finefield.numerics.process import Process

_DIRECTIONS = 3


@dataclass(frozen=True)
class Below:
    """What is known of the level below: its coefficients have covariance total · spreadᵀspread."""

    mean: np.ndarray  # (n, r); r = 0 for the first stage
    total: np.ndarray  # (n,)
    spread: np.ndarray  # (k, r), largest first, with unit norm in all


class Stage:
    """u is (n, p) in the unit cube, and w is (n, r) of the level below.

    The methods run on arrays in training, and are then traced into the model's graph. So they keep to the part of NumPy
    in `numerics.graphs.symbols`, and neither count the designs nor branch on their values.
    """

    process: Process

    def arguments(self, u: np.ndarray, w: np.ndarray) -> np.ndarray:
        """What the stage's process takes as its inputs."""
        raise NotImplementedError

    def mean(self, u: np.ndarray, w: np.ndarray) -> np.ndarray:
        return self.process.mean(self.arguments(u, w))

    def variance(self, u: np.ndarray, w: np.ndarray) -> np.ndarray:
        """The stage's own variance (n,), up to a constant that the chain calibrates."""
        return self.process.variance(self.arguments(u, w))

    def covariance(self, u: np.ndarray, w: np.ndarray, other_u: np.ndarray, other_w: np.ndarray) -> np.ndarray:
        return self.process.covariance(self.arguments(u, w), self.arguments(other_u, other_w))

    @property
    def dof(self) -> float:
        """How many independent numbers the leave-one-out residuals are worth."""
        return self.process.residual_dof

    def extras(self, u: np.ndarray, w: np.ndarray) -> dict[str, Any]:
        """Further outputs for the graph, by name."""
        return {}

    def push(self, u: np.ndarray, below: Below) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, the total variance carried up from below, and the stage's own variance factor.

        Three points along each main direction of the error below give its effect exactly for a quadratic map.
        """
        mean, carried = self.mean(u, below.mean), 0 * below.total
        for direction in below.spread[:_DIRECTIONS]:
            step = np.sqrt(3 * below.total)[:, None] * direction
            up, down = self.mean(u, below.mean + step), self.mean(u, below.mean - step)
            carried += ((up - down) ** 2 / 12 + (up + down - 2 * mean) ** 2 / 18).sum(axis=1)
        return mean, carried, self.variance(u, below.mean)


def weighted(weights: np.ndarray, arrays: Sequence[np.ndarray]) -> np.ndarray:
    first, *rest = (weight * array for weight, array in zip(weights, arrays, strict=True))
    return sum(rest, first)


@dataclass(frozen=True, eq=False)
class Regression(Stage):
    """w @ transfer + GP(u, ½ + w @ feed)."""

    process: Process
    feed: np.ndarray  # (r below, k); k = 0 for a process of the design alone
    transfer: np.ndarray | None = None

    def arguments(self, u: np.ndarray, w: np.ndarray) -> np.ndarray:
        return np.hstack([u, 0.5 + w @ self.feed])

    def mean(self, u: np.ndarray, w: np.ndarray) -> np.ndarray:
        mean = self.process.mean(self.arguments(u, w))
        return mean if self.transfer is None else mean + w @ self.transfer


@dataclass(frozen=True)
class TrainingTask:
    """What a stage is trained on."""

    tier: Tier
    lower: Tier | None
    w: np.ndarray  # (n, r below): the level below at this tier's designs, predicted where it has no run
    held: np.ndarray  # (n, r below): the same, as predicted without those runs
    input_variance: np.ndarray | None  # (n,): the variance of those predictions, as a share of that level's variation
    kernel: str
    seed: int
    among: np.ndarray | None = None  # the runs that have a say in the parameters, if not all

    @property
    def inputs(self) -> list[int]:
        """Kernel groups that give each input its own length scale. A choice's columns share one."""
        return self.tier.groups

    @property
    def scant(self) -> bool:
        """Whether the runs are so few that quite other parameters may fit them as well."""
        return len(self.w) < SCANT

    @property
    def many(self) -> bool:
        """Whether there are so many that no one run sways what cross-validation finds."""
        return len(self.w) >= 2 * SCANT

    def beside_inputs(self, count: int) -> list[int]:
        """The same, with one more group for `count` further columns."""
        return self.inputs + [max(self.inputs) + 1] * count

    def take(self, rows: np.ndarray) -> "TrainingTask":
        """The same task on some of the runs."""
        tier = self.tier
        part = replace(tier, **{name: getattr(tier, name)[rows] for name in ("u", "values", "coefficients", "twins")})
        part = replace(part, noise=tier.noise and tier.noise[rows])
        input_variance = None if self.input_variance is None else self.input_variance[rows]
        return replace(self, tier=part, w=self.w[rows], held=self.held[rows], input_variance=input_variance)

    def feed(self, most: int, whitening: float = 0.0) -> np.ndarray:
        """Picks up to `most` coefficients of the level below, scaled to vary in all as much as one input does."""
        if self.lower is None:
            return np.empty((0, 0))
        sizes = self.lower.coefficients.std(axis=0)
        kept = np.argsort(-sizes, kind="stable")[: min(most, max(1, np.count_nonzero(sizes > 1e-7 * sizes.max())))]
        gains = np.where(sizes[kept] > 0, sizes[kept], 1) ** -whitening
        return np.eye(len(sizes))[:, kept] * gains / (np.sqrt(12) * np.linalg.norm(sizes[kept] * gains) or 1)


@dataclass(frozen=True)
class Fitted:
    """A stage, with each run's leave-one-out residual (n, r) and variance factor (n,)."""

    stage: Stage
    residuals: np.ndarray
    factors: np.ndarray
    optimism: float = 1.0  # a first estimate of how much larger squared errors are on other runs
    again: "Callable[[TrainingTask], Fitted] | None" = None  # chooses the parameters anew
    rivals: tuple[tuple[float, Stage], ...] = ()  # other models that may as well be right, each with its probability


def regress(
    task: TrainingTask,
    family: KernelFamily,
    feed: np.ndarray | None = None,
    rho: float | None = 0.0,
    start: Parameters | None = None,
) -> tuple[Fitted, Trained]:
    """Fit fine = ρ · coarse + GP(u, w @ feed). `rho=None` estimates ρ."""
    tier = task.tier
    feed = np.empty((task.w.shape[1], 0)) if feed is None else feed
    points, values, regressor = np.hstack([tier.u, 0.5 + task.w @ feed]), tier.coefficients, None
    if tier.transfer is not None:
        if rho is None:
            regressor = task.w @ tier.transfer
        else:
            values = values - rho * task.w @ tier.transfer
    trained = train(family, points, values, start, regressor, task.input_variance, task.among, tier.noise)
    share = trained.rho if rho is None else rho
    transfer = share * tier.transfer if tier.transfer is not None and share else None
    stage = Regression(trained.process, feed, transfer)
    again = partial(regressed, family=family, feed=feed, rho=rho, start=trained.parameters)
    residuals, factors = held_out(trained.process, tier)
    return Fitted(stage, residuals, factors / trained.shortfall, trained.optimism, again), trained


def regressed(task: TrainingTask, **options: Any) -> Fitted:
    return regress(task, **options)[0]
