"""Each criterion's error against cost, beside a nested Sobol plan: python -m benchmarks.active_learning --help."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from joblib import Memory
from scipy.stats import qmc

import finefield as ff
from benchmarks.common import ROOT, best_time, table
from finefield.advice import CRITERIA, DEFAULT_CRITERION
from finefield.analysis.scores import crps, rmse
from finefield.examples import EXAMPLES, functions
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

    fine = stored.levels[-1]
    return Case(
        empty, solve, sequence, (40, 20), 6, (fine.inputs, fine.values["current"]), fine.meshes["current"], pool
    )


CASES = {
    "Perdikaris": lambda: analytic(functions.perdikaris, 1, (13, 8), 1),
    "Park": lambda: analytic(functions.park, 4, (40, 20), 4),
    "Fuel cell": fuel_cell,
}


def cost(study: ff.Study) -> float:
    return sum(level.cost * len(level) for level in study.levels)


def emulators(case: Case, strategy: str, method: str, seed: int) -> Iterator[ff.Emulator]:
    """The emulator after each batch."""
    if strategy == SOBOL:
        yield from (ff.fit(case.plan(seed, share), method) for share in SHARES[::2])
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
    """RMSE, CRPS and fine runs of the latest emulator that each share of the added cost has paid for."""
    costs, scores = [], []
    for emulator in emulators(case, strategy, method, seed):
        y, truth = emulator.predict(case.test[0])["y"], case.test[1]
        y = y.mean, y.std, y.dof
        if truth.ndim > 1:  # every seventh point is plenty for a score, and CRPS is slow
            truth, y = truth[:, ::7], (y[0][:, ::7], y[1][:, ::7], y[2])
        costs.append(cost(emulator.study))
        scores.append((rmse(y[0], truth), crps(y[0], y[1], truth, y[2]), len(emulator.study.levels[1])))
    return np.array(scores)[np.searchsorted(costs, costs[0] * (1 + SHARES + 1e-9), side="right") - 1]


def share_to_match(curve: np.ndarray, goal: float) -> str:
    """The share of the added cost from which the error stays at or under the goal."""
    stays = np.maximum.accumulate(curve[::-1])[::-1] <= goal
    return f"{SHARES[stays.argmax()]:.0%}" if stays.any() else "not reached"


def compare(names: list[str], strategies: list[str], method: str, seeds: int, picture: Path | None) -> None:
    figure, panels = plt.subplots(2, len(names), figsize=(10, 5), sharex="col", squeeze=False, layout="constrained")
    for column, name in zip(panels.T, names, strict=True):
        case, rows = CASES[name](), []
        runs = {
            each: np.array([history(case, each, method, seed) for seed in range(seeds)])
            for each in [SOBOL, *strategies]
        }
        curves = {each: np.exp(np.log(values).mean(axis=0)) for each, values in runs.items()}
        for (each, curve), colour in zip(curves.items(), ["black", *COLOURS], strict=False):
            wins = f"{(runs[each][:, -1, 0] < runs[SOBOL][:, -1, 0]).sum()} of {seeds}"
            match = share_to_match(curve[:, 0], curves[SOBOL][-1, 0])
            rows.append(
                [each, *curve[-1, :2], round(runs[each][:, -1, 2].mean()), *([match, wins] if each != SOBOL else "  ")]
            )
            for panel, score in zip(column, curve.T, strict=False):
                panel.semilogy(
                    SHARES * cost(case.plan(0, 0)), score, "--" if each == SOBOL else "-", color=colour, label=each
                )
        column[0].set(title=name, ylabel="RMSE" + " (A/m²)" * (case.mesh is not None))
        column[1].set(
            xlabel="added cost" + " (s)" * (case.mesh is not None), ylabel="CRPS" + " (A/m²)" * (case.mesh is not None)
        )
        header = [
            "Strategy",
            "Final RMSE",
            "Final CRPS",
            "Fine runs",
            "Added cost to match Sobol",
            "Seeds that beat Sobol",
        ]
        table(
            f"{name}: {method}, geometric means of {seeds} seeds, from an RMSE of {curves[SOBOL][0, 0]:.3g}",
            header,
            rows,
        )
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
    parser.add_argument("--cases", nargs="*", choices=list(CASES), default=list(CASES))
    parser.add_argument("--criteria", nargs="+", choices=list(CRITERIA), default=list(CRITERIA))
    parser.add_argument("--method", default="auto")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument(
        "--picture", type=Path, help=f"such as {(ROOT / 'docs/images').relative_to(ROOT)}/active-learning.png"
    )
    options = parser.parse_args()
    if options.cases:
        compare(options.cases, options.criteria, options.method, options.seeds, options.picture)
    speed()
