"""A weighted average of stages, with weights from their leave-one-out errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from finefield.emulators.propagation import TINY
from finefield.emulators.stages import Fitted, Stage, TrainingTask, weighted

_RESAMPLES = 16
_LEAST_WEIGHT = 0.05  # lighter members cost more time than they repay


@dataclass(frozen=True, eq=False)
class Blend(Stage):
    members: tuple[Stage, ...]
    weights: np.ndarray  # (members,): not negative, and summing to one
    shares: np.ndarray  # (members,): the weight of each one's variance factor

    def mean(self, u: np.ndarray, w: np.ndarray) -> np.ndarray:
        return weighted(self.weights, [member.mean(u, w) for member in self.members])

    def variance(self, u: np.ndarray, w: np.ndarray) -> np.ndarray:
        return weighted(self.shares, [member.variance(u, w) for member in self.members])

    def covariance(self, u: np.ndarray, w: np.ndarray, other_u: np.ndarray, other_w: np.ndarray) -> np.ndarray:
        return weighted(self.shares, [member.covariance(u, w, other_u, other_w) for member in self.members])

    @property
    def dof(self) -> float:
        return float(1 / (self.weights @ [1 / member.dof for member in self.members]))


def convex_weights(gram: np.ndarray) -> np.ndarray:
    """The a ≥ 0 with Σa = 1 that minimises aᵀ gram a."""
    sizes = np.sqrt(np.maximum(gram.diagonal(), 1e-12 * gram.diagonal().max() + 1e-300))
    root = np.linalg.cholesky(gram / np.outer(sizes, sizes) + 1e-3 * np.eye(len(gram)))
    scaled = nnls(root.T, np.linalg.solve(root, sizes.min() / sizes))[0] / sizes
    return scaled / scaled.sum()


def held_out_errors(task: TrainingTask, fitted: Fitted) -> np.ndarray:
    """Each run's error (n, r) when it is left out at every level. Leaning on a doubtful level counts."""
    errors, u = fitted.residuals * np.sqrt(fitted.optimism), task.tier.u
    return errors if task.lower is None else errors + fitted.stage.mean(u, task.w) - fitted.stage.mean(u, task.held)


def blend(task: TrainingTask, members: Sequence[Fitted]) -> Fitted:
    """Weights are averaged over resamplings, so that no one run decides."""
    errors = np.array([held_out_errors(task, member) for member in members])
    grams = np.einsum("knr,lnr->nkl", errors, errors)
    grams = grams if task.among is None else grams[task.among]
    if not task.many:  # each run counts alike, or the hardest one would outvote the rest
        grams /= np.einsum("nkk->n", grams)[:, None, None] + 1e-300
    draws = np.random.default_rng(task.seed).exponential(size=(_RESAMPLES, len(grams)))
    weights = np.mean([convex_weights(gram) for gram in np.tensordot(draws, grams, 1)], axis=0)
    kept = [member for member, weight in zip(members, weights, strict=True) if weight >= _LEAST_WEIGHT]
    weights = weights[weights >= _LEAST_WEIGHT] / weights[weights >= _LEAST_WEIGHT].sum()
    # A weighted sum of errors has at most the variance (Σ a·s)(Σ a·σ²/s) for any s, and with s as each one's usual size
    # the bound is tight. So a member that is all but exact cannot lend the shape of its variance to another's errors.
    sizes = np.sqrt([_squared_error(member) for member in kept])
    shares = weights * sizes / (weights @ sizes) / [member.factors.mean() for member in kept]
    return Fitted(
        Blend(tuple(member.stage for member in kept), weights, shares),
        np.tensordot(weights, [member.residuals for member in kept], 1),
        shares @ [member.factors for member in kept],
        float(weights @ [member.optimism for member in kept]),
        partial(_again, members=members if task.scant else kept),
        _rivals(members) if task.scant and task.among is None else (),  # a refit's are never read
    )


def _squared_error(member: Fitted) -> float:
    return float(np.sum(member.residuals**2)) * member.optimism + TINY


def _rivals(members: Sequence[Fitted]) -> tuple[tuple[float, Stage], ...]:
    """Few runs cannot rule a member out. Residuals of unknown scale have the likelihood (Σ e²)^(-ν/2)."""
    dof = np.mean([member.stage.dof for member in members])
    chances = softmax([-dof / 2 * np.log(_squared_error(member)) for member in members])
    return tuple(zip(chances.tolist(), (member.stage for member in members), strict=True))


def _again(task: TrainingTask, members: Sequence[Fitted]) -> Fitted:
    return blend(task, [member.again(task) for member in members if member.again])
