"""The refine loop: optimise on the emulator, run the answer, refit and repeat."""

import hashlib
from collections.abc import Generator
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
import pandas as pd

from finefield.digits import counted
from finefield.errors import FinefieldError
from finefield.io.project import Project
from finefield.optimization import Problem, optimize_steps
from finefield.optimization.scorer import Scorer
from finefield.progress import Progress
from finefield.runners.ledger import Lineage
from finefield.runners.prospects import next_design
from finefield.runners.runner import Runner
from finefield.runners.session import Session, Tally, Target
from finefield.runners.standings import Standings
from finefield.runners.training import trained
from finefield.stored import stored
from finefield.study import Study

KIND = "refinement"
MOST_RUNS = 1000

# A design on the predicted edge of a constraint is infeasible half the time, and then cannot be the best so far.
_LEAST_CONFIDENCE = 0.9


@stored("Refinement")
@dataclass(frozen=True, eq=False)
class Refinement:
    """The designs that refining has chosen for one problem. Their true values are always read from the study."""

    problem: Problem
    lineage: Lineage  # the study before the first of them
    designs: np.ndarray  # (rounds, inputs)
    predicted: np.ndarray  # (rounds, objectives), from before each was run

    @classmethod
    def of(cls, project: Project, problem: Problem) -> "Refinement":
        """As far as the project has got with this problem."""
        study = project.need_study()
        problem = problem.pinned(study)
        saved = project.result(KIND, _name(problem))
        if saved is not None and saved.lineage.leads_to(study) and len(saved.lineage.counts) == len(study.levels):
            return saved
        return cls(problem, Lineage.of(study), np.empty((0, len(study.inputs))), np.empty((0, len(problem.objectives))))

    def into(self, project: Project) -> Project:
        return project.with_result(KIND, _name(self.problem), self)

    def table(self, study: Study, standings: Standings | None = None) -> pd.DataFrame:
        """A row a round: the design, each objective Q as predicted and "true: Q", and "truly feasible"."""
        standings = standings or Standings.of(study, self.problem)
        table = study.space.table(self.designs).set_axis(pd.RangeIndex(1, len(self.designs) + 1, name="round"))
        runs = study.match(self.designs, -1)
        for text in (text for text in standings.table if text not in study.input_names):
            if text in self.problem.objectives:
                table[text] = self.predicted[:, self.problem.objectives.index(text)]
            table[f"true: {text}"] = np.where(runs >= 0, standings.table[text].to_numpy()[runs], np.nan)
        table["truly feasible"] = np.where(runs < 0, "no result", np.where(standings.feasible[runs], "yes", "no"))
        return table

    def best_by_round(self, study: Study, standings: Standings) -> np.ndarray:
        """(1 + rounds, objectives): each objective's best feasible fine run, at the start and after each round."""
        best = np.fmin.accumulate(np.where(standings.feasible[:, None], standings.objectives, np.nan))
        latest = np.maximum.accumulate([self.lineage.counts[-1] - 1, *study.match(self.designs, -1)])
        return best[latest] * self.problem.signs


def _name(problem: Problem) -> str:
    """The same for problems that differ only in how they are searched."""
    posed = (problem.maximize, problem.minimize, problem.subject_to, sorted(problem.bounds.items()), problem.integers)
    return hashlib.sha256(repr((posed, problem.scatter, *sorted(problem.quantities.items()))).encode()).hexdigest()[:16]


def refine(
    project: Target, runner: Runner, problem: Problem, runs: int = 10, *, method: str | None = None, seed: int = 0
) -> Generator[Progress[Tally]]:
    """Optimise, run the most promising design at every level, train again, and repeat.

    The answer is a fine run: `Standings.of(last.study, problem).best`.

    Parameters
    ----------
    project, runner
        As for `run_designs`.
    problem
        The `problem` of a result from `ff.optimize`.
    runs
        The most fine runs, counting those already spent on this problem, so that asking again resumes.
    method, seed
        As for `run_next`.

    Yields
    ------
    Progress
        As for `run_designs`.

    Examples
    --------
    >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
    >>> problem = ff.optimize(emulator, maximize="x1", subject_to="y <= 6").problem
    >>> ff.save(emulator, "line.h5")
    >>> runner = runners.Runner.of(lambda design, level: {"y": 1 + 2 * design["x1"]})
    >>> *_, last = runners.refine("line.h5", runner, problem, runs=1)
    >>> runners.Standings.of(last.study, problem).best["x1"].round(1).tolist()
    [2.5]
    """
    if not isinstance(runs, Integral) or not 1 <= runs <= MOST_RUNS:
        raise FinefieldError(f"Refine with a whole number of fine runs from 1 to {MOST_RUNS:,}, not {runs}.")
    with Session.open(project, runner, "refining") as session:
        problem = problem.pinned(session.study)
        cautious = replace(problem, confidence=max(problem.confidence, _LEAST_CONFIDENCE))
        state = Refinement.of(session.store.read(), problem)
        ending = f"The budget of {counted(runs, 'fine run')} is spent."
        yield from session.resume(unstarted=False)
        while True:
            if len(state.designs):
                yield from session.run(_runs(session, state.designs[-1]))
            emulator = yield from trained(session, method, seed)
            if len(state.designs) >= runs:
                break
            waiting = session.step(f"Round {len(state.designs) + 1} of {runs}: optimising")
            for search in optimize_steps(emulator, cautious):
                yield replace(waiting, done=search.done, total=search.total)
            scorer = Scorer.of(emulator, cautious)
            design = next_design(
                scorer, search.state.result(), Standings.of(emulator.study, problem), seed + len(state.designs)
            )
            if design is None:
                away = ", away from where the solver fails" * emulator.study.failures.clustered
                ending = f"The emulator expects no other design to do better{away}."
                break
            predicted = scorer.score(design[None])[0] * problem.signs
            state = replace(
                state, designs=np.vstack([state.designs, design]), predicted=np.vstack([state.predicted, predicted])
            )
            session.store.update(state.into)
        standings = Standings.of(session.study, problem)
        yield session.step(f"{ending} {standings.summary}", met=bool(standings.feasible.any()))


def _runs(session: Session, design: np.ndarray) -> list[tuple[int, np.ndarray]]:
    study = session.study
    levels = [index for index, level in enumerate(study.levels) if len(level)]
    return [(level, design) for level in (levels if session.runner.simulator.knows_levels(study) else levels[-1:])]
