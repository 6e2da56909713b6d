"""What lining up fronts gains, and what trying costs. Name parts to run those: `python -m benchmarks.fronts own`."""

import runpy
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from unittest.mock import patch

import numpy as np
from scipy.stats import qmc

import finefield as ff
from benchmarks import blind, oscillations, problems, reference, travelling
from benchmarks.common import table
from benchmarks.features import OWN, UNSEEN, Solver, ignition, ring
from benchmarks.reference import Case
from finefield.emulators.fronts.training import aligned_if_better

HEADER = ["Study", "Error", "Coverage", "At the front", "Band", "Overshoot", "Seconds"]


def case(solver: Solver, inputs: int, cells: tuple[int, int], runs: tuple[int, int] = (80, 20)) -> Case:
    """A nested study, with 40 test designs. A level with no runs is left out."""
    designs, test = qmc.Sobol(inputs, seed=0).random(128), np.random.default_rng(0).random((40, inputs))
    levels = [[solver(n, *row) for row in designs[:count]] for n, count in zip(cells, runs, strict=True) if count]
    study = ff.Study.from_arrays(
        [designs[: len(level)] for level in levels],
        {"y": [np.array([values for _, values in level]) for level in levels]},
        {"y": [level[0][0] for level in levels]},
    )
    return study, test, np.array([solver(cells[1], *row)[1] for row in test])


def aligning(allowed: bool) -> AbstractContextManager[object]:
    return nullcontext() if allowed else patch("finefield.numerics.registration.register", lambda *_: None)


def scores(study: ff.Study, x: np.ndarray, true: np.ndarray, name: str) -> list[float]:
    """The columns of `HEADER`. A run's front is the twentieth of its points at which it is steepest."""
    start = time.process_time()
    emulator = ff.fit(study)
    seconds, predicted = time.process_time() - start, emulator.predict(x)[name]
    (low, high), mean, mesh = predicted.interval(0.95), predicted.mean, study.mesh(name)
    inside, variation = (low <= true) & (true <= high), np.sqrt(true.var(axis=0).mean())
    steps = np.diag(np.ptp(mesh.points, axis=0) / (mesh.grid[1].shape if mesh.grid else len(mesh) ** 0.5))
    slopes = sum(
        ((mesh.interpolation(mesh.points + h) - mesh.interpolation(mesh.points - h)) @ true.T).T ** 2 for h in steps
    )
    beyond = np.maximum(mean.max(axis=1) - true.max(axis=1), true.min(axis=1) - mean.min(axis=1)) / np.ptp(true, axis=1)
    figures = (
        np.sqrt(((mean - true) ** 2).mean()) / variation,
        inside[:, true.std(axis=0) > 1e-6 * true.std(axis=0).max()].mean(),
        inside[slopes >= np.quantile(slopes, 0.95, axis=1, keepdims=True)].mean(),
        (high - low).mean() / variation,
        beyond.max(),
    )
    return [*(100 * float(each) for each in figures), seconds]


def compared(label: str, each: Case, name: str = "y") -> list[str]:
    columns = []
    for allowed in False, True:
        with aligning(allowed):
            columns.append(scores(*each, name))
    return [label, *(f"{before:.3g} → {after:.3g}" for before, after in zip(*columns, strict=True))]


def shared() -> None:
    def rows() -> Iterator[list[str]]:
        fronts = runpy.run_path(str(reference.FOLDER / "fronts.py"))
        for name, problem in fronts["PROBLEMS"].items():
            arguments, x, true = fronts["runs"](problem)
            yield compared(name, (ff.Study.from_arrays(**arguments), x, true))

    table("The reference fronts, without aligning → with it, %", HEADER, rows())


def own() -> None:
    def rows() -> Iterator[list[str]]:
        plate = ff.example("plate")
        yield compared("Heated plate", (plate, plate.test.inputs, plate.test.values["temperature"]), "temperature")
        for solver, sizes in OWN.items():
            yield compared(solver.__name__, case(solver, *sizes))
        yield compared("ring, 0 + 20 runs", case(ring, *OWN[ring], (0, 20)))
        yield compared("ignition, 20 + 6 runs", case(ignition, *OWN[ignition], (20, 6)))

    table("Our own fronts, without aligning → with it, %", HEADER, rows())


def transients() -> None:
    rows = (compared(solver.__name__, case(solver, *sizes)) for solver, sizes in travelling.OWN.items())
    table("Fronts that jump between steps, without aligning → with it, %", HEADER, rows)


def unseen() -> None:
    rows = (compared(solver.__name__, case(solver, *sizes)) for solver, sizes in (UNSEEN | travelling.UNSEEN).items())
    table("More solvers, without aligning → with it, %", HEADER, rows)


def attempt(study: ff.Study, x: np.ndarray, true: np.ndarray) -> tuple[float, float, float]:
    """The errors without aligning and with it, in %, and the training time over that without the attempt."""
    seconds, models = [], []

    def timed(*arguments):
        start = time.process_time()
        models.extend([arguments[2], aligned_if_better(*arguments)])
        seconds.append(time.process_time() - start)
        return models[-1]

    with patch("finefield.emulators.training.aligned_if_better", timed):
        start, _ = time.process_time(), ff.fit(study)
        whole = time.process_time() - start
    misses = (model.mean(model.latent(study.to_unit(x), variance=False)) - true for model in models)
    before, after = (100 * np.sqrt((each**2).mean() / true.var(axis=0).mean()) for each in misses)
    return before, after, whole / (whole - sum(seconds))


def attempts(title: str, studies: Iterable[tuple[str, Iterable[Case]]]) -> None:
    def rows() -> Iterator[list[object]]:
        for name, cases in studies:
            found = [attempt(*each) for each in cases]
            gains = ", ".join(f"{before:.2g} → {after:.2g}" for before, after, _ in found if after != before)
            times = ", ".join(f"{ratio:.2f}" for before, after, ratio in found if after == before)
            yield [name, gains, times]

    table(title, ["Study", "Lined up: error", "Not lined up: time over that without the attempt"], rows())


def simulated(among: dict[str, problems.Problem]) -> Iterator[tuple[str, Iterable[Case]]]:
    for name in among:
        yield name, (each for runs in ((80, 20), (40, 6)) for each in problems.cases(name, *runs, 2, among))


def trying() -> None:
    attempts("The field sets", ((name, reference.field_cases(name)) for name in reference.SETS))
    attempts("Our simulations", simulated(problems.PROBLEMS | blind.SIMULATIONS))


def waves() -> None:
    attempts("Waves", simulated(oscillations.OWN))
    attempts("More waves and pulses", simulated(oscillations.UNSEEN))


def main(*parts: str) -> None:
    for part in parts or ("shared", "own", "transients", "unseen", "trying", "waves"):
        globals()[part]()


if __name__ == "__main__":
    main(*sys.argv[1:])
