"""The stored runs of the example, as a study. The meshes follow from the designs, so only values are stored."""

from functools import cache
from pathlib import Path

import numpy as np

from finefield.examples.blade.simulator import INPUTS, OUTPUTS, Blade
from finefield.examples.plans import run_names
from finefield.resources import resource
from finefield.study import Study

RUNS = resource("data") / "blade.npz"
QUANTITIES = {"Mass": "volume(stress) * 0.0082[g/mm³]", "Peak stress": "max(stress)"}


def read(path: Path | str) -> Study:
    """The runs that `python -m finefield.examples.blade` wrote."""
    blade = Blade()
    with np.load(path) as stored:
        designs, costs = stored["designs"], stored["seconds"]
        rows, values = ([stored[f"{part}_{of}"] for part in ("coarse", "fine", "test")] for of in ("rows", "values"))
    inputs = [designs[each] for each in rows]
    names = [np.take(run_names(len(designs)), each).tolist() for each in rows]
    meshes = [
        [blade.meshes(level, dict(zip(blade.ranges, x, strict=True)))["stress"] for x in own]
        for level, own in zip((0, 1, 1), inputs, strict=True)
    ]
    fields = {output: [list(each[:, index]) for each in values] for index, output in enumerate(OUTPUTS)}
    study = Study.from_arrays(
        inputs[:2],
        {output: each[:2] for output, each in fields.items()},
        points=dict.fromkeys(OUTPUTS, meshes[:2]),
        input_names=list(blade.ranges),
        units=INPUTS | OUTPUTS,
        costs=costs,
        run_names=names[:2],
        bounds=blade.ranges,
        name="Turbine blade",
        origin="blade",
    )
    tests = {output: each[2] for output, each in fields.items()}
    return study.with_test(inputs[2], tests, names[2], dict.fromkeys(OUTPUTS, meshes[2])).with_quantities(QUANTITIES)


@cache
def study() -> Study:
    """64 coarse runs, 16 fine ones chosen from those, and 12 test runs."""
    return read(RUNS)
