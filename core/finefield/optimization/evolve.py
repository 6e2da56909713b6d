"""Several objectives: NSGA-II, scoring a whole generation at a time."""

from collections.abc import Iterator

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination

from finefield.optimization import pareto
from finefield.optimization.landscape import Landscape, Points
from finefield.optimization.polish import approach

_OVERSHOOT = 0.05  # offspring may land this far beyond a bound and are put back on it, where optima often lie
_HAIR = 1e-4  # of a range; so are those this close within it
_LOOK_EVERY = 10  # generations between looks at the whole field
_PATIENCE = 10  # generations with no new design
_ARCHIVE = 40  # populations' worth of designs kept


def evolve(landscape: Landscape) -> Iterator[Points]:
    """After each generation: the feasible points that no other has beaten, or else the closest to feasible."""
    problem = landscape.scorer.problem
    points = landscape.survey
    archive = _leaders(points)
    yield archive
    for closest in approach(landscape):
        points, archive = landscape.survey + closest, _leaders(archive + closest)
        yield archive
    if not points.u.size:
        return
    # pymoo's handling of constraints is slow enough to leave out when there are none.
    shape = {
        "n_var": points.u.shape[1],
        "n_obj": len(problem.objectives),
        "n_ieq_constr": int(bool(landscape.fenced or problem.subject_to or landscape.space.space.rules)),
    }
    algorithm = NSGA2(pop_size=problem.population, eliminate_duplicates=False)
    algorithm.setup(Problem(**shape, xl=-_OVERSHOOT, xu=1 + _OVERSHOOT), termination=NoTermination(), seed=problem.seed)
    algorithm.ask()
    algorithm.tell(infills=_scored(Population.empty(len(points)), points))
    seen, barren = {row.tobytes() for row in points.u}, 0
    # Integer inputs may leave little that is new to try, so generations are limited as well as evaluations.
    generations = 3 * problem.evaluations // problem.population
    for generation in range(1, generations + 1):
        offspring = algorithm.ask()
        bred = np.array([child.X for child in offspring])
        bred = np.where(np.abs(bred - 0.5) > 0.5 - _HAIR, bred > 0.5, bred)
        bred = landscape.space.snap(landscape.space.at(bred))
        fresh = {key: row for row in bred if (key := row.tobytes()) not in seen}
        seen.update(fresh)
        u = np.array(list(fresh.values())[: max(problem.evaluations - landscape.spent, 0)])
        barren = 0 if len(u) else barren + 1
        if len(u):
            points = landscape.score(u)
            algorithm.tell(infills=_scored(offspring[: len(u)], points))
            archive = _leaders(archive + points)
        if len(archive) > _ARCHIVE * problem.population:
            archive = archive[pareto.thin(archive.objectives, _ARCHIVE * problem.population // 4)]
        last = landscape.spent >= problem.evaluations or barren == _PATIENCE or generation == generations
        if (last or generation % _LOOK_EVERY == 0) and landscape.learn(algorithm.pop.get("X")):
            living = landscape.rescore(algorithm.pop.get("X"))
            _scored(algorithm.pop, living)
            archive = _leaders(landscape.rescore(archive.u) + living)
        yield archive
        if last:
            return


def _scored(population: Population, points: Points) -> Population:
    """Give the population these points and scores. Undefined designs are worst in every objective."""
    objectives = np.where(points.slack[:, -1:] < 0, 1e100, points.objectives)
    for member, u, values, violation in zip(population, points.u, objectives, points.violation[:, None], strict=True):
        member.X, member.F, member.G, member.CV = u, values, violation, violation
    return population


def _leaders(points: Points) -> Points:
    feasible = points[points.violation == 0]
    return feasible[pareto.unbeaten(feasible.objectives)] if len(feasible) else points.best()
