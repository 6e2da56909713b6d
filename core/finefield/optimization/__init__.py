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
    """Find the best design for one objective, or up to `population` Pareto designs for several.

    Objectives and constraints are expressions such as "mean(T)" and "max(T) <= 350". `bounds` default to the range
    of the training runs, and equal ends fix an input. Each constraint holds with the probability `confidence`, over
    the emulator's error and any `scatter` of the inputs; 0.5 holds it on the mean. `quantities` names some for this
    problem alone, as `define` does for a study.
    """
    problem = Problem.of(
        maximize, minimize, subject_to, bounds, integers, confidence, seed,
        scatter=scatter, population=population, evaluations=evaluations, quantities=quantities,
    )  # fmt: skip
    return finish(optimize_steps(emulator, problem)).result()
