"""Several objectives: NSGA-II, scoring a whole generation at a time."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair
from pymoo.core.termination import NoTermination

from finefield.optimization import pareto
from finefield.optimization.landscape import Landscape, Points
from finefield.optimization.polish import approach
from finefield.optimization.problem import Space

_OVERSHOOT = 0.05  # offspring may land this far beyond a bound and are put back on it, where optima often lie
_LOOK_EVERY = 10  # generations between looks at the whole field
_ARCHIVE = 20  # populations' worth of designs kept


class _Snap(Repair):
    """Rounds and clips before scoring, so that duplicates are seen as such."""

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space = space

    def _do(self, problem: Problem, u: np.ndarray, **_: object) -> np.ndarray:
        return self.space.snap(self.space.designs(u))


def evolve(landscape: Landscape) -> Iterator[Points]:
    """After each generation: the feasible points that no other has beaten, or else the closest to feasible."""
    problem = landscape.judge.problem
    points = landscape.survey
    archive = _leaders(points)
    yield archive
    for closest in approach(landscape):
        points, archive = landscape.survey + closest, _leaders(archive + closest)
        yield archive
    if not points.u.size:
        return
    shape = {"n_var": points.u.shape[1], "n_obj": len(problem.objectives), "n_ieq_constr": 1}
    algorithm = NSGA2(pop_size=problem.population, repair=_Snap(landscape.space))
    algorithm.setup(Problem(**shape, xl=-_OVERSHOOT, xu=1 + _OVERSHOOT), termination=NoTermination(), seed=problem.seed)
    algorithm.ask()
    algorithm.tell(infills=_scored(Population.new(X=points.u), points))
    for generation in count(1):
        algorithm.n_offsprings = min(problem.population, problem.evaluations - landscape.spent)
        offspring = algorithm.ask() if algorithm.n_offsprings > 0 else None
        # No offspring means that the budget is spent, or that integer inputs leave nothing new to try.
        if offspring is not None:
            points = landscape.score(offspring.get("X"))
            algorithm.tell(infills=_scored(offspring, points))
            archive = _leaders(archive + points)
            if len(archive) > _ARCHIVE * problem.population:
                archive = archive[pareto.thin(archive.objectives, _ARCHIVE * problem.population // 2)]
        if (offspring is None or generation % _LOOK_EVERY == 0) and landscape.learn(algorithm.pop.get("X")):
            living = landscape.rescore(algorithm.pop.get("X"))
            _scored(algorithm.pop, living)
            archive = _leaders(landscape.rescore(archive.u) + living)
        yield archive
        if offspring is None:
            return


def _scored(population: Population, points: Points) -> Population:
    violation = points.violation[:, None]
    return population.set(F=points.objectives, G=violation, CV=violation)


def _leaders(points: Points) -> Points:
    feasible = points[points.violation == 0]
    return feasible[pareto.unbeaten(feasible.objectives)] if len(feasible) else points.best()
