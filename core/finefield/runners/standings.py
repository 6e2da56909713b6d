"""How the fine runs stand in an optimisation problem. No prediction and no coarse run counts here."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from finefield.digits import shown
from finefield.optimization import Problem, pareto
from finefield.optimization.space import Space
from finefield.study import Study


@dataclass(frozen=True, eq=False)
class Standings:
    """How the fine runs stand in an optimisation problem. Make one with `Standings.of`.

    Attributes
    ----------
    table
        By fine run, in the study's order: the inputs, then each objective and constrained quantity.
    feasible
        (runs,): within the bounds, of the kinds and rules declared, and meeting every constraint.
    best
        The table's best feasible row, or its unbeaten rows if there are several objectives.
    summary
        That in words.
    """

    problem: Problem
    table: pd.DataFrame
    units: dict[str, str]
    objectives: np.ndarray  # (runs, objectives), signed so that less is better
    feasible: np.ndarray

    @classmethod
    def of(cls, study: Study, problem: Problem) -> "Standings":
        """Score a study's fine runs. No prediction and no coarse run counts.

        Parameters
        ----------
        study
            With the fine runs.
        problem
            The `problem` of a result from `ff.optimize`.

        Returns
        -------
        Standings
            With the `best` run.

        Examples
        --------
        >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
        >>> problem = ff.optimize(emulator, maximize="x1", subject_to="y <= 6").problem
        >>> runners.Standings.of(emulator.study, problem).best["x1"].tolist()
        [2.0]
        """
        fine, space = study.levels[-1], Space.of(problem, study)
        quantities, constraints = problem.read(study)
        values = {text: quantity.from_runs(fine) for text, quantity in quantities.items()}
        objectives = np.column_stack([values[text] for text in problem.objectives]) * problem.signs
        feasible = space.holds(fine.inputs) & np.isfinite(objectives).all(axis=1)
        for constraint in constraints:
            feasible &= constraint.true_margins(fine) >= 0
        columns = {name: column.to_numpy() for name, column in study.space.table(fine.inputs).items()} | values
        units = {each.name: each.unit for each in study.inputs} | {text: q.unit for text, q in quantities.items()}
        return cls(problem, pd.DataFrame(columns, pd.Index(fine.runs, name="fine run")), units, objectives, feasible)

    def leaders(self) -> np.ndarray:
        """The best feasible run, or the unbeaten ones if there are several objectives."""
        rows = np.flatnonzero(self.feasible)
        rows = rows[pareto.unbeaten(self.objectives[rows])] if len(rows) > 1 else rows
        return rows[np.argsort(self.objectives[rows, 0], kind="stable")]

    @property
    def best(self) -> pd.DataFrame:
        return self.table.iloc[self.leaders()]

    @property
    def summary(self) -> str:
        best, problem = self.best, self.problem
        if best.empty:
            return "No fine run is feasible yet."
        # One run shows that the nominal design meets the limits, but not that parts which scatter about it do.
        nominal = " Its limits are checked without scatter." if problem.scatter and problem.subject_to else ""
        if len(best) > 1:
            return f"{len(best)} feasible fine runs are unbeaten.{nominal.replace('Its', 'Their')}"
        values = ", ".join(f"{text} = {shown(best[text].iloc[0], self.units[text], 6)}" for text in problem.objectives)
        return f"The best feasible fine run is '{best.index[0]}', where {values}.{nominal}"
