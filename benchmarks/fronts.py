"""What lining up fronts gains, and what trying costs. Name parts to run those: `python -m benchmarks.fronts own`."""

import runpy
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from unittest.mock import patch

import numpy as np
from scipy.stats import qmc

import finefield as ff
from benchmarks import blind, oscillations, problems, reference
from benchmarks.common import table
from benchmarks.reference import Case
from finefield.emulators.fronts.training import aligned_if_better

HEADER = ["Study", "Error", "Coverage", "At the front", "Band", "Overshoot", "Seconds"]
Solver = Callable[..., tuple[np.ndarray, np.ndarray]]  # from cells and inputs in the unit cube, to points and values


def grid(*counts: int) -> np.ndarray:
    return np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in counts), indexing="ij"), -1).reshape(-1, len(counts))


def ring(n, a, b, c):
    """An oval front that expands and drifts."""
    points = grid(n, n)
    radius = np.hypot(points[:, 0] - 0.4 - 0.15 * b, (points[:, 1] - 0.5) * (1 + 0.3 * c))
    step = 1 - np.tanh((radius - 0.12 - 0.22 * a**1.5 - 0.5 / n) / (0.012 + 0.5 / n))
    return points, (1 + c) * step * (1 + 0.3 * points[:, 0])


def spots(n, a, b, c, d):
    """Two spots that move independently. One fades away."""
    points, spread = grid(n, n), 0.04**2 + 0.3 / n**2
    centres = [(0.15 + 0.2 * a, 0.25 + 0.5 * b), (0.65 + 0.2 * c, 0.75 - 0.4 * d)]
    first, second = (np.exp(-((points - each) ** 2).sum(1) / 2 / spread) * 0.04**2 / spread for each in centres)
    return points, (1 + a) * first + 1.5 * d * second + 0.3 * points[:, 1]


def wave(n, a, b, c):
    """A pulse in x and t, which in some runs leaves through the far end."""
    x, t = (points := grid(n, n // 2 + 5)).T
    place = 0.1 + 0.15 * b + (0.3 + 0.7 * a) * t * (1 - 0.2 * c * t) * (1 - 2 / n)
    return points, (1 + b) * np.exp(-c * t) / np.cosh((x - place) / (0.015 + 0.6 / n)) ** 2


def ignition(n, a, b, c):
    """A temperature that jumps twice, after a delay that the coarse level overstates."""
    t, delay, width = (
        np.linspace(0, 1, n),
        0.12 * np.exp(1.3 * a + 0.5 * b * (1 - 0.3 * a)) * (1 + 6 / n),
        0.003 + 0.5 / n,
    )
    main, first = (0.5 + 0.5 * np.tanh(z) for z in ((t - delay) / width, (t - 0.55 * delay) / (2 * width)))
    return t[:, None], 800 + 200 * a + (900 + 500 * c) * main * np.exp(-0.3 * (t - delay)) + 200 * b * first


def plume(n, a, b, c):
    """A plume that bends, in a volume."""
    x, y, z = (points := grid(n, n, n)).T
    spread = (0.05 + 0.04 * z) ** 2 + 0.2 / n**2
    squared = (x - 0.25 - 0.2 * a - 0.3 * b * z**2) ** 2 + (y - 0.3 - 0.4 * c + 0.1 * z * a) ** 2
    return points, (1 + c) * 0.05**2 / spread / (1 + squared / 4 / spread) ** 2 + 0.1 * a * z


def corner(n, a, b, c):
    """A slanting front across an L of scattered points."""
    edge = [point for point in grid(n, n) if point.min() == 0 or point.max() == 1]
    points = np.vstack([qmc.Halton(2, seed=n).random(n * n), edge])
    x, y = (points := points[points.min(axis=1) <= 0.6]).T
    return points, (1 + c) * np.tanh((x + (0.2 + 0.5 * b) * y + 0.3 * c * y**2 - 0.3 - 0.4 * a) / (0.03 + 0.5 / n))


def beside(n, a, b, c):
    """A wavy front beside a boundary layer that stays put."""
    x, y = (points := grid(n, n)).T
    front = np.tanh((x - 0.35 - 0.4 * a - 0.15 * b * np.sin(3 * y)) / (0.012 + 0.5 / n))
    return points, (1 + c) * np.exp(-x / 0.05) + 2 * np.sin(2 * y + c) * x + 0.6 * front


def flame(n, fuel, diffusion, wind):
    """A Fisher-KPP front that grows from a kernel in a sheared wind. Explicit upwind differences, at t = 1."""
    x, y = (each.reshape(n, n) for each in grid(n, n).T)
    rate, spread, speed = 14 + 10 * fuel, 4e-4 * (1 + diffusion), (0.05 + 0.25 * wind) * (0.5 + y)
    u, steps = np.exp(-((x - 0.35) ** 2 + (y - 0.5) ** 2) / 0.06**2), 600
    for _ in range(steps):
        g = np.pad(u, 1, "edge")
        around = (g[2:, 1:-1] + g[:-2, 1:-1] + g[1:-1, 2:] + g[1:-1, :-2] - 4 * u) * (n - 1) ** 2
        u = u + (spread * around - speed * (u - g[:-2, 1:-1]) * (n - 1) + rate * u * (1 - u)) / steps
    return grid(n, n), 300 + (1200 + 600 * fuel) * u.ravel()


def flood(n, viscosity, rate, connate):
    """Water driving oil along a core, by Buckley and Leverett's equation: a fan behind a shock. Upwind volumes."""
    start, steps = 0.05 + 0.15 * connate, 4 * n
    water = np.full(n, start)
    for _ in range(steps):
        mobile = (np.r_[0.9, water] - start) / (0.9 - start)
        flow = mobile**2 / (mobile**2 + (1 - mobile) ** 2 / (1 + 4 * viscosity))
        water = water - (0.15 + 0.2 * rate) * n / steps * np.diff(flow)
    return (np.arange(n)[:, None] + 0.5) / n, water


# The search was developed on these. Each has its inputs, and its cells at the two levels.
OWN: dict[Solver, tuple[int, tuple[int, int]]] = {
    ring: (3, (32, 80)),
    spots: (4, (32, 64)),
    wave: (3, (50, 120)),
    ignition: (3, (120, 600)),
    plume: (3, (12, 24)),
    corner: (3, (28, 60)),
    beside: (3, (32, 72)),
    flame: (3, (32, 96)),
    flood: (3, (60, 480)),
}


def bore(n, head, place, ridge):
    """The surface after a dam breaks, upstream of a ridge. Shallow-water equations, by Rusanov's flux."""
    x, steps = (np.arange(n) + 0.5) / n, 2 * n
    bed = (0.05 + 0.15 * ridge) * np.exp(-(((x - 0.65) / 0.1) ** 2))
    state = np.array([0.5 + (0.4 + 0.8 * head) * np.clip((0.3 + 0.2 * place - x) * n + 0.5, 0, 1), 0 * x])
    for _ in range(steps):
        (surface, flow), ground = (both := np.pad(state, ((0, 0), (1, 1)), "edge")), np.pad(bed, 1, "edge")
        depth = surface - ground
        flux, speed = np.array([flow, flow**2 / depth]), np.abs(flow) / depth + np.sqrt(depth)
        change = -np.diff(flux[:, 1:] + flux[:, :-1] - np.maximum(speed[1:], speed[:-1]) * np.diff(both)) / 2
        change[1] -= depth[1:-1] * (surface[2:] - surface[:-2]) / 2
        state = state + 0.3 * n / steps * change
    return x[:, None], state[0]


def grain(n, cooling, gradient, stretch):
    """A crystal that grows faster on its cold side, and along one axis. Allen and Cahn's equation, at t = 1."""
    x, y = (each.reshape(n, n) for each in grid(n, n).T)
    drive, spread, steps = 0.15 + 0.2 * cooling + 0.5 * gradient * (x - 0.5), 0.004, 800
    phase = np.tanh((0.14 - np.hypot(x - 0.45, y - 0.5)) / 0.02)
    for _ in range(steps):
        g = np.pad(phase, 1, "edge")
        along, across = g[2:, 1:-1] + g[:-2, 1:-1] - 2 * phase, g[1:-1, 2:] + g[1:-1, :-2] - 2 * phase
        around = (along + (1 + 1.5 * stretch) * across) * (n - 1) ** 2
        phase = phase + (spread * around + 20 * (1 - phase**2) * (phase + drive)) / steps
    return grid(n, n), phase.ravel()


# The crystal had no say in the search. The search along curves was checked on the dam break.
UNSEEN: dict[Solver, tuple[int, tuple[int, int]]] = {bore: (3, (80, 640)), grain: (3, (40, 96))}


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


def unseen() -> None:
    rows = (compared(solver.__name__, case(solver, *sizes)) for solver, sizes in UNSEEN.items())
    table("Two more solvers, without aligning → with it, %", HEADER, rows)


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
    for part in parts or ("shared", "own", "unseen", "trying", "waves"):
        globals()[part]()


if __name__ == "__main__":
    main(*sys.argv[1:])
