"""An optimisation as a series of snapshots. Any of them gives a full result."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from finefield.analysis.ranges import study_of
from finefield.digits import counted, shown
from finefield.errors import FinefieldError
from finefield.optimization import pareto, polish
from finefield.optimization.landscape import Landscape
from finefield.optimization.problem import Problem
from finefield.optimization.result import OptimizationResult, tabulate
from finefield.optimization.scorer import Scorer
from finefield.optimization.space import Space
from finefield.progress import Progress

if TYPE_CHECKING:
    from finefield.emulators import Emulator

_SURVEY = 1024
_HISTORY = 500


@dataclass(frozen=True)
class Search:
    """The search so far."""

    evaluations: int
    designs: np.ndarray  # (n, p): the best or the unbeaten so far; if none is feasible, the closest
    values: np.ndarray  # (n, objectives)
    feasible: bool
    trace: tuple[tuple[int, float], ...]
    scorer: Scorer = field(repr=False)
    finished: bool = False

    @property
    def message(self) -> str:
        if not self.feasible:
            return "Looking for a feasible design"
        if self.values.shape[1] == 1:
            return f"Best so far: {shown(self.values[0, 0], digits=6)}"
        return counted(len(self.values), "unbeaten design")

    @property
    def history(self) -> pd.DataFrame:
        """Against `evaluations`, the `best` feasible value, or the `hypervolume` for several objectives."""
        return pd.DataFrame(self.trace, columns=["evaluations", "hypervolume" if self.values.shape[1] > 1 else "best"])

    def result(self) -> OptimizationResult:
        """A spread of these designs, checked on the whole field."""
        problem = self.scorer.problem
        designs = self.designs[pareto.thin(self.values * problem.signs, problem.population)]
        return tabulate(self.scorer.exact(designs), designs, self.history, self.evaluations, self.finished)


def optimize_steps(emulator: "Emulator", problem: Problem) -> Iterator[Progress[Search]]:
    """Check the problem now, and search as the snapshots are taken. To stop, take no more."""
    study = study_of(emulator)
    return _search(Scorer.of(emulator, problem), Space.of(problem, study))


def _search(scorer: Scorer, space: Space) -> Iterator[Progress[Search]]:
    problem = scorer.problem
    several = len(problem.objectives) > 1
    if several:
        from finefield.optimization.evolve import evolve  # pymoo is slow to load

        landscape = Landscape(scorer, space, max(problem.population, min(_SURVEY // 4, problem.evaluations // 10)))
        steps = evolve(landscape)
    else:
        landscape = Landscape(scorer, space, min(_SURVEY, problem.evaluations // 2))
        steps = polish.improve(landscape)
    surveyed = landscape.survey.objectives[landscape.survey.slack[:, -1] > 0]
    if not len(surveyed):
        raise FinefieldError(
            "No design gives every expression a finite value. Look for roots of negative numbers, and for places "
            "that are never in the part together."
        )
    best, worst = surveyed.min(axis=0), surveyed.max(axis=0)
    trace: tuple[tuple[int, float], ...] = ()
    for points in steps:
        feasible, values = not points.violation[0], points.objectives * problem.signs
        if feasible:
            measure = pareto.hypervolume(points.objectives, best, worst) if several else float(values[0, 0])
            trace = (*(trace[::2] if len(trace) > _HISTORY else trace), (landscape.spent, measure))
        search = Search(landscape.spent, space.at(points.u), values, feasible, trace, landscape.scorer)
        yield Progress(search.evaluations, max(problem.evaluations, search.evaluations), search.message, search)
    yield Progress(search.evaluations, search.evaluations, search.message, replace(search, finished=True))
