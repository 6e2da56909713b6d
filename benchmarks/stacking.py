"""Stacking designs against exact answers, and on the fuel cell's meshes: python -m benchmarks.stacking [--no-cell]."""

import sys
from collections.abc import Callable, Sequence

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import qmc

import finefield as ff
from benchmarks.common import ROOT, table
from finefield.advice import StackingStep, stacking_step
from finefield.examples import EXAMPLES, functions

SEEDS = range(10)
# name: inputs, levels, exact answer, costs, tolerance, norm, true order
CASES = {
    "Currin": (2, functions.currin_level, functions.currin, 4.0 ** np.arange(1, 9), 1.0, "l2", 1),
    "Poisson": (1, functions.poisson_level, functions.poisson, functions.POISSON_COSTS, 0.05, "max", 2),
}
CELL_TOLERANCE = 100.0  # A/m²
CELL_MESHES = (1, 2, 4)
CHECK_MESH, CHECK_RUNS = 8, 8


def run_to_tolerance(
    study: ff.Study, add: Callable[[ff.Study, int, np.ndarray], ff.Study], tolerance: float, **options: object
) -> tuple[ff.Study, StackingStep]:
    while (step := stacking_step(study, tolerance, **options)).advice and step.new_level_cost is None:
        for level in sorted({level for level, _ in step.advice.runs}):
            study = add(study, level, np.array([design for at, design in step.advice.runs if at == level]))
    return study, step


def spent(study: ff.Study) -> float:
    return sum(level.cost * len(level) for level in study.levels)


def span(values: Sequence[float]) -> str:
    low, high = (f"{value:.3g}" for value in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"


def analytic() -> None:
    rows, (figure, panels) = [], plt.subplots(1, 2, figsize=(8, 2.8), layout="constrained")
    for panel, (name, (inputs, solver, exact, costs, tolerance, norm, order)) in zip(
        panels, CASES.items(), strict=True
    ):
        x = qmc.Sobol(inputs, rng=99).random(4096) if inputs > 1 else np.linspace(0, 1, 1001)[:, None]
        results = []
        for seed in SEEDS:
            study, step = run_to_tolerance(
                ff.Study.empty({f"x{i}": (0, 1) for i in range(inputs)}, list(costs)),
                lambda study, level, x, solver=solver: study.with_runs(level, x, {"y": solver(x, level)}),
                tolerance,
                norm=norm,
                seed=seed,
            )
            miss, bound = np.abs(step.errors.emulator.predict(x)["y"].mean - exact(x)), step.pointwise(x)
            error = miss.max() if norm == "max" else np.sqrt(np.mean(miss**2))
            results.append(
                (
                    step.done and error <= tolerance,
                    error,
                    step.bound,
                    step.order,
                    len(step.counts),
                    spent(study),
                    100 * np.mean(miss <= bound),
                )
            )
            if seed == 0:
                first = step
                shown = np.arange(len(x)) if inputs == 1 else np.argsort(bound)[::8]
                along = 2 * x[:, 0] - 1 if inputs == 1 else np.linspace(0, 100, len(shown))
                panel.plot(along, bound[shown], label="pointwise bound", color="#e08a1e")
                panel.plot(along, miss[shown], ".", markersize=2, label="true error", color="#14919b")
                panel.set(
                    title=name, xlabel="a" if inputs == 1 else "designs, sorted by their bound (%)", ylim=(0, None)
                )
        met, *columns = zip(*results, strict=True)
        error, bound, estimate, levels, cost, held = map(span, columns)
        cheaper = "yes" if first.single_level_cheaper else "no"
        rows.append(
            [
                name,
                f"{tolerance:g} ({norm})",
                f"{sum(met)} of {len(met)}",
                error,
                bound,
                f"{estimate} ({order})",
                levels,
                cost,
                held,
                cheaper,
            ]
        )
    panels[0].set_ylabel("absolute error")
    panels[0].legend(frameon=False)
    figure.savefig(ROOT / "docs/images/stacking.png", dpi=90)
    header = [
        "Case",
        "Tolerance",
        "Met",
        "True error",
        "Bound",
        "Order (true)",
        "Levels",
        "Cost",
        "Designs inside the pointwise bound (%)",
        "One level cheaper",
    ]
    table(f"Stacking designs over {len(SEEDS)} seeds", header, rows)


def fuel_cell() -> None:
    example = EXAMPLES["sofc"]
    simulate, inputs = example.simulate.refined(*CELL_MESHES, CHECK_MESH), example.study().inputs

    def solve(x: np.ndarray, level: int) -> np.ndarray:
        names = [variable.name for variable in inputs]
        return np.array([simulate(dict(zip(names, design, strict=True)), level)["current"] for design in x])

    def add(study: ff.Study, level: int, x: np.ndarray) -> ff.Study:
        return study.with_runs(level, x, {"current": solve(x, level)}, {"current": simulate.meshes(level)["current"]})

    # The example's two measured costs, and their geometric mean for the mesh between them.
    costs = np.geomspace(*(level.cost for level in example.study().levels), len(CELL_MESHES))
    empty = ff.Study.empty({variable.name: (variable.low, variable.high) for variable in inputs}, list(costs))
    study, step = run_to_tolerance(empty, add, CELL_TOLERANCE)
    x = study.from_unit(qmc.Sobol(len(inputs), rng=99).random(CHECK_RUNS))
    finest, finer = solve(x, len(CELL_MESHES) - 1), solve(x, len(CELL_MESHES))
    predicted, weights = step.errors.emulator.predict(x)["current"].mean, study.mesh("current").weights

    def size(fields: np.ndarray) -> float:
        return float(np.sqrt(np.average(fields**2, axis=1, weights=weights).mean()))

    rows = [
        ("Tolerance (A/m², l2)", CELL_TOLERANCE),
        ("Met, by its own estimate", "yes" if step.done else "no"),
        ("Runs at r = 1, 2, 4", ", ".join(map(str, step.counts))),
        ("Estimated order", step.order),
        ("Emulation bound", step.emulation_bound),
        ("Estimated mesh error", step.mesh_bound),
        (f"Emulator against r = {CHECK_MESH}, at {CHECK_RUNS} new designs", size(predicted - finer)),
        (f"r = {CELL_MESHES[-1]} against r = {CHECK_MESH}", size(finest - finer)),
        ("Values inside the pointwise bound (%)", 100 * np.mean(np.abs(predicted - finer) <= step.pointwise(x))),
    ]
    table("Stacking design for the fuel cell's current", ["Figure", "Value"], rows)


if __name__ == "__main__":
    analytic()
    if "--no-cell" not in sys.argv:
        fuel_cell()
