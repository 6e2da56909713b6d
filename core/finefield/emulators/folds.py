"""Cross-validating a stage: its errors on runs that had no say in its parameters. docs/methods.md has the equations."""

from dataclasses import dataclass, replace

import numpy as np

from finefield.emulators.propagation import Errors
from finefield.emulators.stages import Fitted, Stage, TrainingTask
from finefield.numerics.fitting import MOST_RUNS

FOLDS = 5
_LEAST_DOF = 3.0  # the least whole number at which Student's distribution has a variance


@dataclass(frozen=True, eq=False)
class Folds:
    """Leave-one-out `residuals` (n, r) at the size that they have on unseen runs, and τ², their `scale`."""

    residuals: np.ndarray
    scale: float
    dof: float  # of that scale
    refits: tuple[Stage, ...] = ()  # each with parameters chosen without one fold, but conditioned on every run
    handicap: float = 1.0  # the variance of the `residuals` over the stage's own, since the refits had fewer runs


def cross_validate(task: TrainingTask, fitted: Fitted) -> Folds:
    """Leave-one-out residuals are too small, since their runs chose the parameters. Refits measure by how much.

    They cannot in a sweep, where every fold holds the same values, and need not among very many runs.
    """
    count = len(task.w)
    dof = min(count - 1.0, max(fitted.stage.dof, _LEAST_DOF) if task.scant and not task.tier.swept else np.inf)
    scale = Errors(task.tier.u, task.tier.coefficients, fitted.residuals, fitted.factors).scale
    if fitted.again is None or task.tier.swept or not 3 < count <= MOST_RUNS or not fitted.residuals.any():
        return Folds(fitted.residuals * np.sqrt(fitted.optimism), scale * fitted.optimism, dof)
    folds = np.random.default_rng(task.seed).permutation(count) % FOLDS
    refits = [fitted.again(replace(task, among=np.flatnonzero(folds != fold))) for fold in np.unique(folds)]
    squares = np.array([(each.residuals**2).sum(axis=1) for each in refits]) / np.sum(fitted.residuals**2)
    unseen = max(squares[folds, np.arange(count)].sum(), 1)
    # Burman's correction: a refit has fewer runs and is worse on all of them, and only the rest is optimism.
    optimism = max(1 + unseen - squares.sum(axis=1).mean(), 1)
    stages = tuple(each.stage for each in refits)
    return Folds(fitted.residuals * np.sqrt(unseen), scale * optimism, dof, stages, max(unseen / optimism, 1))
