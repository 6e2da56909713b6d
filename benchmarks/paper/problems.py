"""The paper's design problems, solved on an emulator and then checked on the fine solver."""

import time
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

import finefield as ff
from finefield.examples import Example, Preset
from finefield.quantities import Constraint, Quantity

# Porosity, voltage, temperature and pressure, as the paper reports them.
PUBLISHED = {
    "A": (0.9, 0.1, 800, 3),
    "B": (0.9, 0.1, 800, 3),
    "C": (0.2, 0.1, 800, 3),
    "D": (0.2009, 0.6957, 1100.4, 2.9992),
}


def on_solver(example: Example, preset: Preset, design: Mapping[str, float]) -> dict[str, float]:
    """One fine run: each objective and constrained quantity as "true: …", and whether the constraints hold."""
    study = example.study()
    inputs = {name: float(design[name]) for name in study.input_names}
    fields = example.simulate(inputs, -1)
    limits = [part for text in preset.subject_to for part in Constraint.of(text, study)]
    texts = [*preset.maximize, *preset.minimize, *(limit.quantity.text for limit in limits)]
    values = {text: Quantity.of(text, study).from_fields(inputs, fields) for text in texts}
    holds = all(limit.margin(values[limit.quantity.text])[0] >= 0 for limit in limits)
    return {f"true: {text}": float(value[0]) for text, value in values.items()} | {"truly feasible": holds}


def answer(example: Example, emulator: ff.Emulator, preset: Preset) -> dict[str, object]:
    """The emulator's answer to a problem with one objective: its row of the result's table, with the true values."""
    start = time.process_time()
    row = ff.optimize(emulator, **preset.arguments).table.iloc[0].to_dict()
    return row | {"seconds": time.process_time() - start} | on_solver(example, preset, row)


def answers(example: Example, methods: Sequence[str]) -> dict[tuple[str, str], dict[str, object]]:
    """By problem and method. The paper's own designs are run on our solver too, as the method "paper"."""
    study = example.study()
    emulators, found = [ff.fit(study, method) for method in methods], {}
    for preset, (name, published) in zip(example.presets, PUBLISHED.items(), strict=False):
        design = dict(zip(study.input_names, published, strict=True))
        found[name, "paper"] = design | on_solver(example, preset, design)
        found |= {(name, emulator.method): answer(example, emulator, preset) for emulator in emulators}
    return found


def front(example: Example, emulator: ff.Emulator, preset: Preset, evaluations: int, checks: int) -> pd.DataFrame:
    """A Pareto front in order of its first objective, with `checks` evenly spaced designs run on the fine solver."""
    start = time.process_time()
    result = ff.optimize(emulator, **preset.arguments, evaluations=evaluations)
    seconds = time.process_time() - start
    found = result.table.sort_values(result.problem.objectives[0], ignore_index=True)
    rows = np.unique(np.linspace(0, len(found) - 1, checks).round().astype(int))
    checked = pd.DataFrame([on_solver(example, preset, found.loc[row]) for row in rows], index=rows)
    return found.join(checked).assign(seconds=seconds, evaluations=result.evaluations)
