"""Stages joined level to level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from finefield.emulators.folds import cross_validate
from finefield.emulators.latent import HeldOut, Latent
from finefield.emulators.propagation import TINY, Errors, directions
from finefield.emulators.scaling import VarianceScaling, degrees_of_freedom, fit_scaling, probes
from finefield.emulators.stages import Below, Fitted, Stage, TrainingTask
from finefield.emulators.tiers import Tier


@dataclass(frozen=True, eq=False)
class Link:
    """A stage and its scaling."""

    stage: Stage
    scaling: VarianceScaling
    carry: np.ndarray  # (stages below,): corrects the variance carried up from each
    spread: np.ndarray  # (k, r): the usual directions of this level's error
    dof: float = np.inf  # of `scaling.scale`

    def push(self, u: np.ndarray, below: Latent, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, the variance (n, stages below) that each lower stage causes here, and the stage's own factor."""
        total = below.parts.sum(axis=1)
        mean, carried, factor = self.stage.push(u, Below(below.mean, total, spread))
        return mean, below.parts * (carried / np.maximum(total, TINY))[:, None] * self.carry, factor


@dataclass(frozen=True, eq=False)
class Chain:
    links: tuple[Link, ...]

    def step(self, k: int, u: np.ndarray, below: Latent) -> Latent:
        """What is known of stage k's level, given what is known of the one below."""
        link = self.links[k]
        if not k:
            own = link.scaling(u, link.stage.variance(u, below.mean))
            return Latent(link.stage.mean(u, below.mean), own[:, None])
        mean, carried, factor = link.push(u, below, self.links[k - 1].spread)
        return Latent(mean, np.column_stack([carried, link.scaling(u, factor)]))

    def top(self, u: np.ndarray) -> Latent:
        """What is known of the highest level so far."""
        latent = Latent.unknown(u)
        for k in range(len(self.links)):
            latent = self.step(k, u, latent)
        return latent

    def dof(self, top: Tier) -> float:
        """Of the Student tails at the highest level, by Cochran's rule from each stage's share of the variance."""
        parts, dofs = self.top(probes(top)).parts + TINY, np.array([link.dof for link in self.links])
        shares = (parts / parts.sum(axis=1, keepdims=True)).mean(axis=0)
        return float(1 / (shares / dofs).sum())

    def mean(self, u: np.ndarray) -> np.ndarray:
        """The same level's coefficients, with each level below at its mean."""
        w = u[:, :0]
        for link in self.links:
            w = link.stage.mean(u, w)
        return w


def build(
    tiers: Sequence[Tier], trainer: Callable[[TrainingTask], Fitted], kernel: str, seed: int, least: float = 0.0
) -> tuple[Chain, tuple[np.ndarray, ...], HeldOut]:
    """Train a stage for each tier. Also returns the directions of each stage's error at the top, and the holdout.

    The top stage's own variance is at least `least` on average, for when its runs are too few to judge it.
    """
    chain, sources, held = Chain(()), list[Errors](), Latent(np.empty((0, 0)), np.empty((0, 0)))
    for lower, tier in zip([None, *tiers], tiers, strict=False):
        task, known = _task(chain, tier, lower, held, kernel, seed)
        fitted = trainer(task)
        folds = cross_validate(task, fitted)
        scaling, errors = fit_scaling(task, fitted, folds, chain.mean, least * (tier is tiers[-1]))
        sources, carry = _carried(sources, fitted.stage, chain)
        sources.append(errors)
        spread = directions(np.vstack([source.shape * np.sqrt(source.variance.mean()) for source in sources]))
        link = Link(fitted.stage, scaling, carry, spread, degrees_of_freedom(scaling, folds, tier))
        mean, parts = tier.coefficients - folds.residuals, [folds.handicap * scaling.held_out(tier.u, fitted.factors)]
        if chain.links:
            parts.insert(0, link.push(tier.u, known, chain.links[-1].spread)[1])
            mean = mean + fitted.stage.mean(tier.u, known.mean) - fitted.stage.mean(tier.u, task.w)
        chain, held = Chain((*chain.links, link)), Latent(mean, np.column_stack(parts))
    shapes = tuple(source.shape for source in sources)
    return chain, shapes, HeldOut(tiers[-1].u, Latent.exact(tiers[-1].coefficients), held)


def _carried(sources: Sequence[Errors], stage: Stage, below: Chain) -> tuple[list[Errors], np.ndarray]:
    """The lower stages' errors at this stage's level, and the factors that fit their carried variances to them."""
    if not below.links:
        return [], np.empty(0)
    spread = below.links[-1].spread
    sources = [source.through(stage, spread) for source in sources]
    # The stage follows a scalar's error exactly, but only the main directions of a field's.
    carry = np.array([source.scale if len(spread) > 1 else 1.0 for source in sources])
    return [source.scaled(factor) for source, factor in zip(sources, carry, strict=True)], carry


def _task(
    chain: Chain, tier: Tier, lower: Tier | None, held: Latent, kernel: str, seed: int
) -> tuple[TrainingTask, Latent]:
    """A tier's training data, and what the chain would say of the level below if it had no run at those designs."""
    if lower is None:
        nothing = Latent.unknown(tier.u)
        return TrainingTask(tier, None, nothing.mean, nothing.mean, None, kernel, seed), nothing
    w, mean, parts = lower.coefficients[tier.twins], held.mean[tier.twins], held.parts[tier.twins]
    input_variance = None
    if (lone := tier.twins < 0).any():
        guess = chain.top(tier.u[lone])
        w[lone], mean[lone], parts[lone] = guess.mean, guess.mean, guess.parts
        input_variance = lone * parts.sum(axis=1) / (lower.coefficients.var(axis=0).sum() or 1)
    return TrainingTask(tier, lower, w, mean, input_variance, kernel, seed), Latent(mean, parts)
