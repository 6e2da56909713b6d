"""Which design a refine loop should run next: the emulator's optimum, or else the likeliest to beat the fine runs."""

import numpy as np
from scipy import special

from finefield.advice.region import is_open
from finefield.analysis.distributions import sobol_points
from finefield.optimization import OptimizationResult
from finefield.optimization.scorer import Scorer
from finefield.optimization.space import Space
from finefield.runners.standings import Standings

_SAMPLE = 1024
_DRAWS = 128
_WORTH_A_RUN = 1e-3  # of the objective's range over the fine runs
_NEGLIGIBLE = 1e-5


def next_design(scorer: Scorer, found: OptimizationResult, standings: Standings, seed: int) -> np.ndarray | None:
    """The design to run, given what optimising `found`. None if no design is expected to gain anything."""
    study, space = scorer.emulator.study, Space.of(scorer.problem, scorer.emulator.study)
    optima = study.designs(found.designs())
    leaders = study.levels[-1].inputs[standings.leaders()]
    u = _candidates(space, np.vstack([optima, leaders]), seed)
    x = np.vstack([optima, space.at(u)])
    sure, hoped = _gains(scorer, x, standings, seed)
    usable = is_open(study, x, len(study.levels) - 1) * study.failures.prospect(x) * ~space.broken(x)
    sure, hoped = sure[: len(optima)] * usable[: len(optima)], hoped * usable * _chance_feasible(scorer, x)
    sure *= ~study.failures.beside(optima)
    if found.feasible and sure.max() > _WORTH_A_RUN:
        return optima[sure.argmax()]
    return x[hoped.argmax()] if hoped.max() > _NEGLIGIBLE else None


def _candidates(space: Space, leading: np.ndarray, seed: int) -> np.ndarray:
    """Points all over the box, and around the leading designs: near them, and with one input drawn afresh."""
    size, random = len(space.free), np.random.default_rng(seed)
    spread = space.sample(_SAMPLE, leading, seed)
    if not size:
        return spread
    centres = space.snap(leading)[random.integers(len(leading), size=_SAMPLE)]
    steps = np.geomspace(1e-3, 0.3, _SAMPLE)[:, None] * random.normal(size=centres.shape)
    one = np.arange(size) == random.integers(size, size=(_SAMPLE, 1))
    redrawn = np.where(one, random.uniform(-0.1, 1.1, centres.shape), centres)[: _SAMPLE // 4]
    return np.vstack([spread, centres + steps, redrawn]).clip(0, 1)


def _gains(scorer: Scorer, x: np.ndarray, standings: Standings, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """By how much each design beats the leading fine runs: as predicted, and as expected over the emulator's error.

    A gain is a share of the objective's range. With several objectives it is the lead over the closest rival, in the
    objective where that lead is greatest.
    """
    problem, rivals = scorer.problem, standings.objectives[standings.leaders()]
    if not len(rivals):
        return np.ones(len(x)), np.ones(len(x))
    known = standings.objectives[np.isfinite(standings.objectives).all(axis=1)]
    span = np.where(np.ptp(known, axis=0) > 0, np.ptp(known, axis=0), 1.0)
    estimates = [scorer.estimators[text].estimate(x, between_steps=False) for text in problem.objectives]
    means = np.column_stack([each.mean for each in estimates]) * problem.signs
    scales = np.column_stack([each.scale for each in estimates])
    draws = special.ndtri(sobol_points(_DRAWS, len(estimates), seed).clip(1e-3, 1 - 1e-3))
    values = means[:, None] + scales[:, None] * np.vstack([0 * draws[:1], draws])
    gains = np.full(values.shape[:2], np.inf)
    for rival in rivals:
        gains = np.minimum(gains, ((rival - values) / span).max(axis=2))
    gains = np.nan_to_num(gains, posinf=0).clip(min=0)
    return gains[:, 0], gains[:, 1:].mean(axis=1)


def _chance_feasible(scorer: Scorer, x: np.ndarray) -> np.ndarray:
    if scorer.problem.scatter and scorer.constraints:
        return (scorer.score(x)[1] >= 0).all(axis=1).astype(float)
    chance = np.ones(len(x))
    for constraint in scorer.constraints:
        estimate = scorer.estimators[constraint.quantity.text].estimate(x, between_steps=False)
        below = estimate.chance_below(constraint.limit)
        chance *= np.nan_to_num(below if constraint.upper else 1 - below) * np.isfinite(estimate.mean)
    return chance
