"""Each criterion's error against cost, beside a nested Sobol plan: python -m benchmarks.active_learning --help."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from joblib import Memory, Parallel, delayed
from scipy.stats import qmc

import finefield as ff
from benchmarks.common import best_time, table
from finefield.advice import CRITERIA, DEFAULT_CRITERION
from finefield.analysis.scores import crps, rmse
from finefield.examples import EXAMPLES, functions
from finefield.examples.blade.elasticity import von_mises
from finefield.examples.blade.simulator import body
from finefield.plots.theme import COLOURS

POOL = 512  # fuel-cell designs, solved once at both levels
SHARES = np.linspace(0, 1, 21)  # of the added cost
SOBOL = "nested Sobol"


@dataclass(frozen=True)
class Case:
    """A problem. The added cost equals that of the starting runs, so the Sobol plan doubles both counts."""

    empty: ff.Study
    solve: Callable[[np.ndarray, int], np.ndarray]
    sequence: Callable[[int], np.ndarray]  # a seed's Sobol designs
    start: tuple[int, int]
    batch: int
    test: tuple[np.ndarray, np.ndarray]
    mesh: ff.Mesh | None = None
    candidates: np.ndarray | None = None
    unit: str = ""  # of a real solver's output, whose costs are in seconds

    def add(self, study: ff.Study, level: int, x: np.ndarray) -> ff.Study:
        return study.with_runs(level, x, {"y": self.solve(x, level)}, {"y": self.mesh}) if len(x) else study

    def plan(self, seed: int, share: float) -> ff.Study:
        coarse, fine = (self.sequence(seed)[: round(count * (1 + share))] for count in self.start)
        return self.add(self.add(self.empty, 0, coarse), 1, fine)


def analytic(function: Callable, inputs: int, start: tuple[int, int], batch: int) -> Case:
    x = qmc.Sobol(inputs, rng=999).random(1024)
    empty = ff.Study.empty({f"x{index}": (0, 1) for index in range(inputs)}, [1, 3])
    return Case(
        empty, function, lambda seed: qmc.Sobol(inputs, rng=seed).random(128), start, batch, (x, function(x, 1))
    )


@Memory(Path(tempfile.gettempdir()) / "finefield-benchmarks", verbose=0).cache
def solve_pool(x: np.ndarray, level: int, _solver: str) -> np.ndarray:
    """The last argument makes a change to the example's runs start a new cache."""
    example = EXAMPLES["sofc"]
    names = example.study().input_names
    return np.array([example.simulate(dict(zip(names, design, strict=True)), level)["current"] for design in x])


def fuel_cell() -> Case:
    stored = EXAMPLES["sofc"].every_run().subset(outputs=["current"])
    pool = stored.from_unit(qmc.Sobol(4, rng=999).random(POOL))
    solved = [solve_pool(pool, level, stored.fingerprint) for level in (0, 1)]
    empty = ff.Study.empty({v.name: (v.low, v.high) for v in stored.inputs}, [level.cost for level in stored.levels])

    def solve(x: np.ndarray, level: int) -> np.ndarray:
        return solved[level][[np.flatnonzero((pool == design).all(axis=1))[0] for design in x]]

    def sequence(seed: int) -> np.ndarray:
        # Flipping the same bits of every index shifts a Sobol sequence digitally, and keeps it inside the pool.
        return pool[np.arange(POOL) ^ np.random.default_rng(seed).integers(POOL)]

    # The first stored design is a corner of the ranges. Its error would swamp the rest, in favour of active learning.
    fine = stored.levels[-1].take(np.arange(1, len(stored.levels[-1])))
    test = fine.inputs, fine.values["current"]
    return Case(empty, solve, sequence, (40, 20), 12, test, fine.meshes["current"], pool, "A/m²")


@cache
def blade() -> Case:
    """The mean stress in the middle shape. Stress is linear in the loads, so two solves on a mesh give every run."""
    solver, loads = EXAMPLES["blade"].simulate, ("pressure", "suction")
    shape = {name: np.mean(ends) for name, ends in solver.ranges.items()}
    bodies = [body(shape, refinement) for refinement in solver.refinements]
    stresses = [np.array([b.on_grid(b.stress(b.displacement(b.load(side)))) for side in (0, 1)]) for b in bodies]
    weights = [solver.meshes(level)["stress"].weights for level in (0, 1)]
    costs = [level.cost for level in EXAMPLES["blade"].study().levels]
    empty = ff.Study.empty({name: solver.ranges[name] for name in loads}, costs)

    def solve(x: np.ndarray, level: int) -> np.ndarray:
        fields = [von_mises(np.tensordot(design, stresses[level], 1)) for design in x]
        return np.average(fields, axis=1, weights=weights[level])

    def sequence(seed: int, count: int = 64) -> np.ndarray:
        return empty.from_unit(qmc.Sobol(2, rng=seed).random(count))

    x = sequence(999, 256)
    return Case(empty, solve, sequence, (20, 10), 1, (x, solve(x, 1)), unit="MPa")


CASES = {
    "Perdikaris": lambda: analytic(functions.perdikaris, 1, (13, 8), 2),
    "Park": lambda: analytic(functions.park, 4, (40, 20), 6),
    "Fuel cell": fuel_cell,
    "Blade": blade,
}


def cost(study: ff.Study) -> float:
    return sum(level.cost * len(level) for level in study.levels)


def emulators(case: Case, strategy: str, method: str, seed: int) -> Iterator[ff.Emulator]:
    """The emulator after each batch."""
    if strategy == SOBOL:
        yield from (ff.fit(case.plan(seed, share), method) for share in SHARES[::5])
        return
    study = case.plan(seed, 0)
    budget = 2 * cost(study)
    while True:
        yield (emulator := ff.fit(study, method))
        left = max(budget - cost(study), 1e-9)
        if not (advice := ff.suggest(emulator, case.batch, strategy, seed, budget=left, candidates=case.candidates)):
            return
        for level in (0, 1):
            study = case.add(study, level, np.array([design for at, design in advice.runs if at == level]))


def history(case: Case, strategy: str, method: str, seed: int) -> np.ndarray:
    """RMSE, CRPS and fine runs at each share of the added cost, interpolated in logarithms between batches."""
    costs, scores = [], []
    for emulator in emulators(case, strategy, method, seed):
        y, truth = emulator.predict(case.test[0])["y"], case.test[1]
        y = y.mean, y.std, y.dof
        if truth.ndim > 1:  # every seventh point is plenty for a score, and CRPS is slow
            truth, y = truth[:, ::7], (y[0][:, ::7], y[1][:, ::7], y[2])
        costs.append(cost(emulator.study))
        scores.append((rmse(y[0], truth), crps(y[0], y[1], truth, y[2]), len(emulator.study.levels[1])))
    return np.exp([np.interp(costs[0] * (1 + SHARES), costs, score) for score in np.log(scores).T]).T


def share_to_match(curve: np.ndarray, goal: float) -> str:
    """The share of the added cost from which the error stays at or under the goal."""
    stays = np.maximum.accumulate(curve[::-1])[::-1] <= goal
    return f"{SHARES[stays.argmax()]:.0%}" if stays.any() else "not reached"


def histories(name: str, strategy: str, method: str, seeds: int) -> np.ndarray:
    case = CASES[name]()
    return np.array([history(case, strategy, method, seed) for seed in range(seeds)])


def compare(names: list[str], criteria: list[str], method: str, seeds: int, jobs: int, picture: Path | None) -> None:
    figure, panels = plt.subplots(
        2, len(names), figsize=(max(6, 10 * len(names) / 3), 5), sharex="col", squeeze=False, layout="constrained"
    )
    strategies = [SOBOL, *criteria]
    for column, name in zip(panels.T, names, strict=True):
        case, rows = CASES[name](), []
        runs = Parallel(jobs)(delayed(histories)(name, strategy, method, seeds) for strategy in strategies)
        curves = np.exp(np.log(runs).mean(axis=1))
        added = SHARES * cost(case.plan(0, 0))
        for strategy, each, curve, colour in zip(strategies, runs, curves, ["black", *COLOURS], strict=False):
            wins = f"{(each[:, -1, 0] < runs[0][:, -1, 0]).sum()} of {seeds}"
            against = ["", ""] if strategy == SOBOL else [share_to_match(curve[:, 0], curves[0, -1, 0]), wins]
            rows.append([strategy, *curve[-1, :2], round(each[:, -1, 2].mean()), *against])
            for panel, score in zip(column, curve.T, strict=False):
                panel.semilogy(added, score, "--" if strategy == SOBOL else "-", color=colour, label=strategy)
        seconds, unit = (" (s)", f" ({case.unit})") if case.unit else ("", "")
        column[0].set(title=name, ylabel=f"RMSE{unit}")
        column[1].set(xlabel=f"added cost{seconds}", ylabel=f"CRPS{unit}")
        header = ["Strategy", "Final RMSE", "Final CRPS", "Fine runs", "Added cost to match Sobol", "Seeds better"]
        table(f"{name}: {method}, {seeds} seeds, from an RMSE of {curves[0, 0, 0]:.3g}", header, rows)
    panels[0, 0].legend(frameon=False, fontsize="small")
    if picture:
        figure.savefig(picture, dpi=90)


def speed() -> None:
    study = ff.example("sofc")
    emulator, fit = ff.fit(study), best_time(lambda: ff.fit(study))
    times = {n: best_time(lambda n=n: ff.suggest(emulator, n, "alc")) for n in (1, 4, 16)}
    rows = [(n, seconds, fit, seconds / fit) for n, seconds in times.items()]
    table(
        "Time of alc on the fuel-cell example, all four outputs", ["Designs", "alc (s)", "auto fit (s)", "Ratio"], rows
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=f"{__doc__} The default criterion is {DEFAULT_CRITERION}.")
    parser.add_argument("--cases", nargs="*", choices=list(CASES), default=["Perdikaris", "Park", "Fuel cell"])
    parser.add_argument("--criteria", nargs="+", choices=list(CRITERIA), default=list(CRITERIA))
    parser.add_argument("--method", default="auto")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--picture", type=Path, help="where to save the plots")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    if options.cases:
        compare(options.cases, options.criteria, options.method, options.seeds, options.jobs, options.picture)
    if not options.cases or "Fuel cell" in options.cases:
        speed()
