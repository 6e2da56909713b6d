"""How good the optimiser's fronts are, how honest its constraints and intervals, and how fast it is.

python -m benchmarks.optimisation [front] [constraints] [intervals] [gradients] [speed]
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from unittest.mock import patch

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from scipy.interpolate import RectBivariateSpline
from scipy.stats import qmc

import finefield as ff
from benchmarks.common import best_time, table
from finefield.examples import EXAMPLES
from finefield.examples.functions import park
from finefield.optimization import pareto
from finefield.optimization.tangents import Tangents
from finefield.quantities import Quantity, estimator

SEEDS = range(10)
BUDGET = 7_350
CELL, PLATE = EXAMPLES["sofc"], EXAMPLES["plate"]
D, E = CELL.presets[3:5]


@cache
def cell_emulator(method: str = "auto") -> ff.Emulator:
    return ff.fit(CELL.study(), method)


def front() -> None:
    """Problem E against the unbeaten designs of a grid of 343,000, finest along the voltage."""
    emulator, names = cell_emulator(), CELL.study().input_names
    axes = [np.linspace(*E.bounds[name], 1000 if name == "voltage" else 7) for name in names]
    grid, objectives = np.array(list(product(*axes))), [*E.maximize, *E.minimize]
    dense = np.column_stack([estimator(emulator, text).mean(grid) for text in objectives]) * [-1, 1]
    dense = dense[pareto.unbeaten(dense)]
    best, worst = dense.min(axis=0), dense.max(axis=0)
    rows = []
    for seed in SEEDS:
        result = ff.optimize(emulator, **E.arguments, seed=seed, evaluations=BUDGET)
        found = result.table[objectives].to_numpy() * [-1, 1]
        gaps = np.linalg.norm(np.diff((found - best) / (worst - best), axis=0), axis=1)
        shares = [
            100 * pareto.hypervolume(found, best, corner) / pareto.hypervolume(dense, best, corner)
            for corner in (worst, worst + 0.1 * (worst - best))
        ]
        rows.append([result.evaluations, len(found), *shares, gaps.max() / gaps.mean()])
    header = ["Evaluations", "Designs", "Hypervolume to the nadir (%)", "To 10% beyond it (%)", "Widest gap / mean gap"]
    ends = [
        [word, *(f"{value:.4g}" for value in end(rows, axis=0))] for word, end in (("Least", np.min), ("Most", np.max))
    ]
    table(f"Problem E over {len(SEEDS)} seeds", ["", *header], ends)


@dataclass(frozen=True)
class Case:
    """Problems whose constraint is always active, with a new choice of training runs for each seed."""

    name: str
    study: Callable[[int], ff.Study]
    solve: Callable[[np.ndarray], dict[str, np.ndarray]]  # the true model, at one design
    goals: tuple[tuple[str, str, str, tuple[float, ...]], ...]  # (to maximise, quantity, sign, limits)


def drawn(every_run: ff.Study, coarse: int, fine: int, seed: int) -> ff.Study:
    order = np.random.default_rng(seed).permutation(len(every_run.levels[0]))
    return every_run.subset([order[:coarse], order[:fine]])


def park_study(seed: int) -> ff.Study:
    x = qmc.Sobol(4, rng=seed).random(64)[:40]
    return ff.Study.from_arrays([x, x[:20]], {"y": [park(x, 0), park(x[:20], 1)]})


CASES = (
    Case(
        "Fuel cell, 80 + 20 runs",
        lambda seed: drawn(CELL.every_run(), 80, 20, seed).subset(outputs=["current", "potential"]),
        lambda x: CELL.simulate(x, 1),
        (
            ("abs(mean(potential))", "min(potential)", ">=", (-0.12, -0.2, -0.28)),
            ("mean(current) * voltage", "max(current)", "<=", (1500, 2500, 3500)),
        ),
    ),
    Case(
        "Heated plate, 40 + 12 runs",
        lambda seed: drawn(PLATE.every_run(), 40, 12, seed),
        lambda x: PLATE.simulate(x, 1),
        (
            ("power", "max(temperature)", "<=", (315, 320, 325, 330, 335)),
            ("mean(temperature)", "std(temperature)", "<=", (4, 6, 8, 10, 12)),
        ),
    ),
    Case(
        "Park function, 40 + 20 runs",
        park_study,
        lambda x: {"y": park(x[None], 1)},
        (
            ("x1 * x2 * x3 * x4", "y", "<=", (4, 8, 12, 16, 20)),
            ("-(x1^2 + x2^2 + x3^2 + x4^2)", "y", ">=", (4, 8, 12, 16, 20)),
        ),
    ),
)


def _outcomes(case: Case, seed: int) -> Iterator[tuple[bool, bool, float]]:
    """(called feasible, truly breaks the limit, cost of the margin as a share of the objective's range)."""
    study = case.study(seed)
    emulator, fine = ff.fit(study, seed=seed), study.levels[-1]
    for objective, text, sign, limits in case.goals:
        span = np.ptp(Quantity.of(objective, study).from_fields(fine.inputs, fine.values))
        for limit in limits:
            sure, bold = (
                ff.optimize(emulator, objective, subject_to=f"{text} {sign} {limit}", confidence=level, seed=seed)
                for level in (0.95, 0.5)
            )
            x = sure.designs().to_numpy()
            true = Quantity.of(text, study).from_fields(x, case.solve(x[0]))[0]
            cost = (bold.table[objective][0] - sure.table[objective][0]) / span
            yield sure.feasible, sure.feasible and (true > limit if sign == "<=" else true < limit), cost


def constraints() -> None:
    rows = []
    for case in CASES:
        feasible, broken, cost = np.array([list(_outcomes(case, seed)) for seed in SEEDS]).T
        counts = f"{feasible.sum():.0f} of {feasible.size}"
        rows.append(
            [case.name, counts, 100 * broken.sum() / feasible.sum(), 100 * cost.mean(), 100 * cost.mean(0).max()]
        )
    header = ["Model", "Solved", "Truly break the limit (%)", "Margin's cost (% of range)", "In the worst seed (%)"]
    table(f"Constraints at 95% confidence, over {len(SEEDS)} seeds", header, rows)


def intervals() -> None:
    """Coverage of each kind of quantity, on the runs that five random draws of training runs leave out."""
    kinds = ("mean", "max", "min", "std", "at")
    rows = []
    for (example, coarse, fine), method in product(((CELL, 80, 20), (PLATE, 40, 12)), ("auto", "feature-sc", "rna")):
        every_run, hits = example.every_run(), {kind: [] for kind in kinds}
        for seed in range(5):
            order = np.random.default_rng(seed).permutation(len(every_run.levels[0]))
            emulator, test = (
                ff.fit(drawn(every_run, coarse, fine, seed), method),
                every_run.levels[-1].take(order[coarse:]),
            )
            for output, kind in product(every_run.outputs, kinds):
                if (mesh := every_run.mesh(output)) is None:
                    continue
                place = "".join(
                    f", {a}={v:.9g}" for a, v in zip(mesh.axes, np.median(mesh.points, axis=0), strict=True)
                )
                quantity = estimator(emulator, f"{kind}({output}{place * (kind == 'at')})")
                truth = quantity.quantity.from_fields(test.inputs, test.values)
                # A boundary value that no input moves would count as a hit every time.
                if np.ptp(truth) > 1e-6 * np.ptp(test.values[output]):
                    low, high = quantity.estimate(test.inputs).interval(0.95)
                    hits[kind].extend((low <= truth) & (truth <= high))
        rows.append(
            [example.title, method, *(100 * np.mean(hits[kind]) if hits[kind] else "constant" for kind in kinds)]
        )
    table("True values within a quantity's 95% interval (%)", ["Study", "Method", *kinds], rows)


def gradients() -> None:
    """The same problems by exact gradients and by central differences. The first time includes tracing the graph."""
    rows = []
    for case in CASES:
        study = case.study(0)
        emulator, fine, found = ff.fit(study), study.levels[-1], []
        for objective, text, sign, limits in case.goals:
            span = np.ptp(Quantity.of(objective, study).from_runs(fine))
            for limit in limits:
                problem, fresh = {"maximize": objective, "subject_to": f"{text} {sign} {limit}"}, replace(emulator)
                with patch.object(Tangents, "of", lambda scorer: None):
                    runs = [_searched(fresh, problem) for _ in range(2)][1:]
                found.append(np.array([*runs, _searched(fresh, problem), _searched(fresh, problem)]) / [span, 1, 1])
        (best, spent, seconds), (exact, exact_spent, first), (_, _, again) = np.transpose(found, (1, 2, 0))
        gains, ratios = exact - best, [each.sum() / seconds.sum() for each in (first, again)]
        shown = [f"{each:.1e}" for each in (gains.min(), gains.max())]
        rows.append([case.name, *shown, exact_spent.sum() / spent.sum(), seconds.mean(), *ratios])
    header = ["Model", "Least gain (of range)", "Most", "Evaluations", "Seconds by differences", "Time, first", "Again"]
    table("Exact gradients, as ratios to central differences", header, rows)


def _searched(emulator: ff.Emulator, problem: dict[str, str]) -> tuple[float, int, float]:
    start, result = time.process_time(), ff.optimize(emulator, **problem)
    return result.table[problem["maximize"]][0], result.evaluations, time.process_time() - start


def enlarged(outputs: list[str]) -> ff.Study:
    """The example's runs, with both levels resampled on 250,000 points."""
    study, fields, meshes = CELL.study(), {}, {}
    for output in outputs:
        mesh = study.mesh(output)
        if len(mesh.axes) == 3:
            large = CELL.simulate.sampled().meshes(1)[output]
            fields[output] = [
                np.ascontiguousarray((level.meshes[output].interpolation(large.points) @ level.values[output].T).T)
                for level in study.levels
            ]
        else:
            # Splines, since linear interpolation would leave every extreme on one of the original points.
            (x, z), index = mesh.grid
            axes = np.linspace(x[0], x[-1], 1000), np.linspace(z[0], z[-1], 250)
            large = ff.Mesh.of(np.array(list(product(*axes))))
            fields[output] = [
                np.array([RectBivariateSpline(x, z, run[index])(*axes).ravel() for run in level.values[output]])
                for level in study.levels
            ]
        meshes[output] = [large, large]
    return ff.Study.from_arrays([level.inputs for level in study.levels], fields, meshes, study.input_names)


class Free(Problem):
    """Two objectives that cost nothing."""

    def _evaluate(self, x: np.ndarray, out: dict, *args: object, **kwargs: object) -> None:
        out["F"] = np.column_stack([x[:, 0], 1 - x[:, 0] + x[:, 1:].sum(axis=1)])


def speed() -> None:
    large = ff.fit(enlarged(["anode_current", "overpotential"]))
    free = Free(n_var=4, n_obj=2, xl=0, xu=1)
    ours = best_time(lambda: ff.optimize(large, **E.arguments, evaluations=BUDGET))
    pairs = [
        (
            "E, 250,000 points",
            ours,
            "pymoo, free objective",
            best_time(lambda: minimize(free, NSGA2(100), ("n_eval", BUDGET), seed=0)),
        )
    ]
    large = ff.fit(enlarged(["potential"]))
    for level in 0.5, 0.95:
        arguments = D.arguments | {"confidence": level}
        ours, small = (best_time(lambda e=e, a=arguments: ff.optimize(e, **a)) for e in (large, cell_emulator()))
        pairs.append((f"D, 250,000 points, confidence {level}", ours, "5,000 points", small))
    rows = [[work, ours, beside, theirs, ours / theirs] for work, ours, beside, theirs in pairs]
    table("Speed of optimising", ["Problem", "Seconds", "Beside", "Seconds", "Ratio"], rows)


def main(*parts: str) -> None:
    for part in front, constraints, intervals, gradients, speed:
        if not parts or part.__name__ in parts:
            part()


if __name__ == "__main__":
    main(*sys.argv[1:])
