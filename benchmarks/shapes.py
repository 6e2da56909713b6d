"""Studies whose shape changes, from their folders to scores: `python -m benchmarks.shapes FOLDER [NAME ...]`.

FOLDER holds what the reference data's `shapes/make.py` writes. `python -m benchmarks.shapes scale` times studies of our
own at two sizes of mesh.
"""

import os
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.spatial import Delaunay
from threadpoolctl import threadpool_limits

import finefield as ff
from benchmarks.common import table
from finefield.quantities import estimator

FIELDS = {
    "hole": "von_mises",
    "bracket": "von_mises",
    "body": "temperature",
    "heatsink": "temperature",
    "blade": "von_mises",
}
HEADER = ["Study", "Morphed", "Field (%)", "Peak (%)", "Size (%)", "Folded", "Nodes covered (%)", "Maxima covered (%)"]


def rms(values: object) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def sizes(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Each cell's signed area or volume, times 2 or 6."""
    return np.linalg.det(points[cells[:, 1:]] - points[cells[:, :1]])


def scores(emulator: ff.Emulator, output: str) -> list[object]:
    """On the test runs, with the predicted part read at each run's own nodes.

    Folded cells are also counted at every corner of the design space.
    """
    study, test = emulator.study, emulator.study.test
    assert test is not None
    field, reference = emulator.predict(test.inputs)[output], study.mesh(output)
    assert reference is not None
    low, high = field.interval()
    errors, covered, volumes, peaks = [], [], [], []
    for row in np.flatnonzero(~field.withheld):
        true = test.field(output, row)
        assert true.mesh is not None
        matrix = reference.moved(field.points[row]).interpolation(true.mesh.points)
        errors.append(rms(matrix @ field.mean[row] - true.values) / true.values.std())
        slack = 1e-9 * np.abs(true.values).max()  # a value that the solver holds fixed is right to round-off
        covered.append(
            np.mean((matrix @ low[row] - slack <= true.values) & (true.values <= matrix @ high[row] + slack))
        )
        own, right = sizes(field.points[row], field.cells), sizes(true.mesh.points, true.mesh.simplices)
        volumes.append(np.abs(own).sum() / np.abs(right).sum() - 1)
    peaks = np.array([test.field(output, row).values.max() for row in range(len(test))])
    peak, spread = estimator(emulator, f"max({output})"), peaks.std() if np.ptp(peaks) > 1e-9 * peaks.max() else np.nan
    least, most = peak.estimate(test.inputs).interval()
    corners = study.from_unit(np.array(list(np.ndindex(*[2] * len(study.inputs))), dtype=float))
    signs = np.sign(sizes(reference.points, field.cells))
    meshes = [*field.points, *emulator.predict(corners)[output].points]
    folded = sum(int((sizes(points, field.cells) * signs <= 0).sum()) for points in meshes if np.isfinite(points).all())
    morphed = sum(int(level.placed(output).sum()) for level in (*study.levels, test))
    return [
        f"{morphed} of {len(study.runs)}" + f", {field.withheld.sum()} withheld" * bool(field.withheld.any()),
        100 * rms(errors),
        100 * rms(peak.mean(test.inputs) - peaks) / spread,
        100 * rms(volumes),
        folded,
        100 * float(np.mean(covered)),
        100 * float(np.mean((least <= peaks) & (peaks <= most))) if np.isfinite(spread) else np.nan,
    ]


def spent() -> float:
    """Processor time so far, with that of the process that reads mesh files. On Linux only."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # it has ended
            stat = path.read_text().rpartition(")")[2].split()
            ticks += (int(stat[11]) + int(stat[12])) * (int(stat[1]) == os.getpid())
    return sum(os.times()[:4]) + ticks / os.sysconf("SC_CLK_TCK")


def measured(folder: Path) -> list[object]:
    marks = [spent()]
    study = ff.import_study([folder])
    marks.append(spent())
    list(study.align_steps())
    marks.append(spent())
    emulator = ff.fit(study)
    marks.append(spent())
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return [folder.name, *scores(emulator, FIELDS[folder.name]), *np.diff(marks).tolist(), marks[-1] - marks[0], memory]


def plate(design: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A plate with an elliptical hole, meshed afresh with about `count` nodes."""
    length, a, b = design
    step = np.sqrt(length / count)
    sides = [np.linspace(0, side, round(side / step) + 1) for side in (length, 1)]
    grid = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)
    grid += rng.uniform(-0.25, 0.25, grid.shape) * step * ((grid > 0) & (grid < [length, 1]))
    turns = np.linspace(0, 2 * np.pi, max(16, round(2 * np.pi * max(a, b) / step)), endpoint=False)
    centre = np.array([length / 2, 0.5])
    rim = centre + np.column_stack([a * np.cos(turns), b * np.sin(turns)])
    points = np.vstack([rim, grid[np.linalg.norm((grid - centre) / [a + step, b + step], axis=1) > 1]])
    cells = Delaunay(points).simplices
    return points, cells[(cells >= len(rim)).any(axis=1) & (np.abs(sizes(points, cells)) > 1e-12)]


def wedge(design: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A block that tapers along its length, meshed afresh with about `count` nodes."""
    length, a, b = design
    step = (length / count) ** (1 / 3)
    sides = [np.linspace(0, 1, round(side / step)) for side in (length, 1, 1)]
    grid = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 3)
    grid += rng.uniform(-0.25, 0.25, grid.shape) / list(map(len, sides)) * ((grid > 0) & (grid < 1))
    points = grid * [length, 1, 1]
    points[:, 1:] *= 1 - grid[:, :1] * [a, b]
    cells = Delaunay(points, qhull_options="Qt Qbb Qc").simplices
    return points, cells[np.abs(sizes(points, cells)) > 1e-12]


def scaling() -> Iterator[list[object]]:
    """Building, morphing and training 40 coarse and 10 fine runs. A coarse mesh has an eighth of the nodes."""
    for draw in plate, wedge:
        times = []
        for count in 4000, 40_000:
            rng = np.random.default_rng(0)
            x = [1.5, 0.1, 0.1] + rng.random((40, 3)) * [1, 0.2, 0.2]
            runs = [[draw(each, own, rng) for each in designs] for designs, own in ((x, count // 8), (x[:10], count))]
            values = [
                [np.cos(points @ design[: points.shape[1]]) for design, (points, _) in zip(x, own, strict=False)]
                for own in runs
            ]
            start = time.process_time()
            meshes = [[ff.Mesh.of(points, cells=cells) for points, cells in own] for own in runs]
            emulator = ff.fit(ff.Study.from_arrays([x, x[:10]], {"T": values}, {"T": meshes}))
            times.append(time.process_time() - start)
            if not all(level.placed("T").all() for level in emulator.study.levels):
                raise RuntimeError(f"Some runs of '{draw.__name__}' were not morphed, so the time means nothing.")
        yield [draw.__name__, *times, times[1] / times[0]]


def main(given: str = "scale", *names: str) -> None:
    if given == "scale":
        table("Ten times the nodes", ["Shape", "4,000 nodes (s)", "40,000 nodes (s)", "Ratio"], scaling())
        return
    folders = [Path(given, name) for name in names or FIELDS]
    for folder in (folder for folder in folders if not (folder / "runs.csv").exists()):
        print(f"Skipping {folder.name}: the reference data's shapes/make.py has not made {folder}.", file=sys.stderr)
    header = [*HEADER, "Import (s)", "Morph (s)", "Training (s)", "In all (s)", "Peak memory so far (MB)"]
    table("Shapes", header, (measured(folder) for folder in folders if (folder / "runs.csv").exists()))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
