"""How close the refine loop gets to the true optima of the fuel cell's problems A-D, in ten more fine runs each.

    python -m benchmarks.refining [--seeds 3] [--search]

The true optima come from the fine solver itself, with no emulator. That search takes some minutes, so its answers are
cached in the system's temporary folder until the solver's source changes; --search repeats it.
"""

import argparse
import hashlib
import json
import tempfile
from collections import deque
from dataclasses import asdict, dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from scipy.optimize import brentq, minimize

import finefield as ff
from benchmarks.common import table
from finefield.examples import EXAMPLES, Preset, sofc
from finefield.io.project import read
from finefield.optimization import Problem
from finefield.quantities import Constraint, Quantity
from finefield.runners import Refinement, Runner, Standings, refine

CELL = EXAMPLES["sofc"]
PROBLEMS = {preset.title[0]: preset for preset in CELL.presets[:4]}
NAMES = list(sofc.WIDE_RANGES)
LOW, HIGH = np.array(list(sofc.WIDE_RANGES.values())).T


@dataclass(frozen=True)
class Optimum:
    design: dict[str, float]
    value: float


@cache
def _solve(design: tuple[float, ...]) -> dict[str, tuple[float, float]]:
    """Each problem's objective and least constraint margin, from one fine solve."""
    study, inputs = CELL.study(), dict(zip(NAMES, design, strict=True))
    fields, found = CELL.simulate(inputs, -1), {}
    for name, preset in PROBLEMS.items():
        limits = [part for text in preset.subject_to for part in Constraint.of(text, study)]
        margins = [float(limit.margin(limit.quantity.from_fields(inputs, fields))[0]) for limit in limits]
        found[name] = float(Quantity.of(preset.maximize[0], study).from_fields(inputs, fields)[0]), min([1, *margins])
    return found


def true_values(preset: Preset, design: dict[str, float]) -> tuple[float, bool]:
    """The objective of one of A-D on the fine solver, and whether its constraint holds."""
    value, margin = _solve(tuple(float(design[name]) for name in NAMES))[preset.title[0]]
    return value, margin >= 0


def _at(u: np.ndarray, name: str) -> tuple[float, float]:
    return _solve(tuple((LOW + np.clip(u, 0, 1) * (HIGH - LOW)).tolist()))[name]


def _starts(name: str) -> list[np.ndarray]:
    """The best two points of a 3 × 3 × 3 × 3 grid. Under a constraint, the best three places on its edge instead."""
    if not PROBLEMS[name].subject_to:
        return sorted(map(np.array, product((0, 0.5, 1), repeat=4)), key=lambda u: -_at(u, name)[0])[:2]
    edge = []
    for porosity, temperature, pressure in product((0, 0.5, 1), (0, 1), (0, 1)):

        def margin(voltage: float, rest: tuple[float, ...] = (porosity, temperature, pressure)) -> float:
            return _at(np.insert(np.array(rest, dtype=float), 1, voltage), name)[1]

        if margin(0) < 0 < margin(1):
            edge.append(np.array([porosity, brentq(margin, 0, 1, xtol=1e-4), temperature, pressure]))
    return sorted(edge, key=lambda u: -_at(u, name)[0])[:3]


def _search(name: str) -> Optimum:
    """Polish each start by SLSQP on the solver, and keep the best design that is truly feasible."""
    ends = []
    for start in _starts(name):
        size = _at(start, name)[0]
        limit = {"type": "ineq", "fun": lambda u: 10 * (_at(u, name)[1] - 1e-6)}
        found = minimize(
            lambda u, size=size: -30 * _at(u, name)[0] / size,
            start,
            method="SLSQP",
            bounds=[(0, 1)] * 4,
            constraints=[limit] if PROBLEMS[name].subject_to else [],
            options={"eps": 1e-4, "ftol": 1e-5, "maxiter": 15},
        )
        ends += [found.x, start]
    best = max((u for u in ends if _at(u, name)[1] >= 0), key=lambda u: _at(u, name)[0])
    design = LOW + np.clip(best, 0, 1) * (HIGH - LOW)
    return Optimum(dict(zip(NAMES, design.tolist(), strict=True)), _at(best, name)[0])


def true_optima(afresh: bool = False) -> dict[str, Optimum]:
    """The optima of A-D on the fine solver."""
    source = b"".join(path.read_bytes() for path in sorted(Path(sofc.__file__).parent.glob("*.py")))
    kept = Path(tempfile.gettempdir()) / f"finefield-optima-{hashlib.sha256(source).hexdigest()[:16]}.json"
    if afresh or not kept.exists():
        kept.write_text(json.dumps({name: asdict(_search(name)) for name in PROBLEMS}))
    return {name: Optimum(**optimum) for name, optimum in json.loads(kept.read_text()).items()}


def refined(name: str, optimum: Optimum, seed: int) -> list[object]:
    """One row: the emulator's first answer, then the best fine run after refining, both solved afresh."""
    preset, study = PROBLEMS[name], CELL.study()
    problem = Problem.of(**preset.arguments, seed=seed)
    # The other fields play no part in the problem, and would only be refitted.
    study = study.subset(outputs=Quantity.of(preset.maximize[0], study).outputs)
    emulator = ff.fit(study, seed=seed)
    first, first_holds = true_values(preset, ff.optimize(emulator, **preset.arguments, seed=seed).table.iloc[0])
    with tempfile.TemporaryDirectory() as folder:
        ff.save(emulator, path := Path(folder) / "cell.h5")
        last = deque(refine(path, Runner.of("sofc"), problem, 10, seed=seed), maxlen=1)[0]
        rounds = Refinement.of(read(path), problem).table(last.study)
    value, holds = true_values(preset, Standings.of(last.study, problem).best.iloc[0])
    close = (rounds[f"true: {preset.maximize[0]}"] >= 0.99 * optimum.value) & (rounds["truly feasible"] == "yes")
    return [
        name,
        seed,
        f"{100 * (1 - first / optimum.value):.2f}" + ("" if first_holds else ", infeasible"),
        f"{100 * (1 - value / optimum.value):.3f}",
        "yes" if holds else "no",
        close.idxmax() if close.any() else "never",
        len(last.study.levels[-1]) - len(study.levels[-1]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--search", action="store_true")
    options = parser.parse_args()
    optima = true_optima(options.search)
    table(
        "True optima, on the fine solver",
        ["Problem", *NAMES, "Objective"],
        ([name, *(f"{v:.4g}" for v in each.design.values()), f"{each.value:.5g}"] for name, each in optima.items()),
    )
    table(
        "Refining: shortfall from the true optimum",
        ["Problem", "Seed", "Before (%)", "After (%)", "Feasible", "Within 1% at run", "Fine runs made"],
        (refined(name, optima[name], seed) for name in PROBLEMS for seed in range(options.seeds)),
    )


if __name__ == "__main__":
    main()
