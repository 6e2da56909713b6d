"""The best designs on an emulator: one objective or a Pareto front, under constraints."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from finefield.analysis.distributions import ScatterSpec
from finefield.optimization.problem import EVALUATIONS, POPULATION, Problem
from finefield.optimization.result import OptimizationResult
from finefield.optimization.search import optimize_steps
from finefield.progress import finish

if TYPE_CHECKING:
    from finefield.emulators import Emulator

__all__ = ["OptimizationResult", "Problem", "optimize", "optimize_steps"]


def optimize(
    emulator: "Emulator",
    maximize: Sequence[str] | str = (),
    minimize: Sequence[str] | str = (),
    subject_to: Sequence[str] | str = (),
    bounds: Mapping[str, Any] | None = None,
    integers: Sequence[str] | str = (),
    confidence: float = 0.95,
    seed: int = 0,
    *,
    scatter: ScatterSpec | None = None,
    population: int = POPULATION,
    evaluations: int = EVALUATIONS,
    quantities: Mapping[str, str] | None = None,
) -> OptimizationResult:
    """Find the best design for one objective, or the Pareto designs for several. See docs/optimisation.md.

    Parameters
    ----------
    emulator
        From `ff.fit`.
    maximize, minimize
        One to six quantities in all, such as "mean(T)". See docs/quantities.md.
    subject_to
        Constraints, such as "max(T) <= 350".
    bounds
        (low, high) by input name. The default is the range of the runs, and equal ends fix an input.
    integers
        Inputs that take whole numbers in this search, besides those declared.
    confidence
        How surely each constraint holds, over the emulator's error and any `scatter`: 0.5 (on the mean) to 0.999.
    seed
        The same seed gives the same result.
    scatter
        The inputs' tolerances, as for `ff.propagate`.
    population
        The size of a generation, and the most designs on a front.
    evaluations
        The budget, in designs.
    quantities
        Names for this problem alone, as for `ff.define`.

    Returns
    -------
    OptimizationResult
        Check that it is `feasible`, and read its `notes`.

    Examples
    --------
    >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
    >>> result = ff.optimize(emulator, maximize="x1", subject_to="y <= 6")
    >>> result.feasible, result.table["x1"].round(1).tolist()
    (True, [2.5])
    """
    problem = Problem.of(
        maximize, minimize, subject_to, bounds, integers, confidence, seed,
        scatter=scatter, population=population, evaluations=evaluations, quantities=quantities,
    )  # fmt: skip
    return finish(optimize_steps(emulator, problem)).result()
