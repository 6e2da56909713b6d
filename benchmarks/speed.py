"""How fast training and prediction are, as ratios of processor time on one thread."""

import sys
import tracemalloc

import numpy as np
from scipy.interpolate import RectBivariateSpline
from threadpoolctl import threadpool_limits

import finefield as ff
from benchmarks import reference
from benchmarks.common import best_time, table


def first_prediction(study: ff.Study, method: str) -> None:
    ff.fit(study, method).predict(study.levels[0].inputs[:1])["y"].interval(0.95)


def beside_smt() -> None:
    from benchmarks import smt_baseline

    study, x, _ = next(reference.field_cases("sofc_current"))
    theirs = min(smt_baseline.predict(study, x[:1], (10,))[10][2] for _ in range(2))
    rows = []
    for method in "feature-sc", "auto":
        ours = best_time(lambda method=method: first_prediction(study, method), 5)
        rows.append([method, ours, theirs, theirs / ours])
    header = ["Method", "Seconds", "SMT on 10 components", "Times faster"]
    table("80 + 20 runs of 5,000 points, up to a first interval", header, rows)


def resampled(study: ff.Study, shape: tuple[int, int]) -> tuple[list[np.ndarray], np.ndarray]:
    """Each level's runs on a finer grid, and its points."""
    (x, z), index = study.mesh("y").grid
    axes = np.linspace(x[0], x[-1], shape[0]), np.linspace(z[0], z[-1], shape[1])
    runs = [np.empty((len(level), shape[0] * shape[1])) for level in study.levels]
    for level, values in zip(study.levels, runs, strict=True):
        for run, row in zip(level.values["y"], values, strict=True):
            row[:] = RectBivariateSpline(x, z, run[index])(*axes).ravel()
    return runs, np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)


def scaling() -> None:
    small = next(reference.field_cases("sofc_current"))[0]
    inputs, rows, before = [level.inputs for level in small.levels], [], {}
    for shape in (250, 100), (1000, 250), (2500, 1000):
        runs, points = resampled(small, shape)
        for method in "feature-sc", "auto":

            def work(runs=runs, points=points, method=method) -> None:
                first_prediction(ff.Study.from_arrays(inputs, {"y": runs}, {"y": [points, points]}), method)

            seconds = best_time(work, 2)
            tracemalloc.start()
            work()
            memory = 1 + tracemalloc.get_traced_memory()[1] / sum(run.nbytes for run in runs)
            tracemalloc.stop()
            rows.append(
                [f"{len(points):,}", method, seconds, seconds / before[method] if method in before else "", memory]
            )
            before[method] = seconds
    header = [
        "Points",
        "Method",
        "Seconds",
        "Over a tenth of the points",
        "Peak memory over data",
    ]
    table("The same runs with more points, from the arrays to a first interval", header, rows)


def single_costs() -> None:
    small, x, _ = next(reference.field_cases("sofc_current"))
    runs, points = resampled(small, (1000, 250))
    study = ff.Study.from_arrays([level.inputs for level in small.levels], {"y": runs}, {"y": [points, points]})
    rows = []
    for method in "feature-sc", "auto":
        emulator = ff.fit(study, method)
        model = emulator.models["y"]
        coefficients = model.latent(study.to_unit(x[:1])).mean
        ours = best_time(lambda e=emulator: e.predict(x[:1])["y"].mean, 100)
        bare = best_time(lambda c=coefficients, m=model: c @ m.vectors, 100)
        rows.append([f"One 250,000-point field, {method}", ours, "coefficients @ basis", bare, ours / bare])
    goku = reference.goku()
    ours, theirs = (best_time(lambda m=m: first_prediction(goku, m), 2) for m in ("auto", "feature-sc"))
    rows.append(["auto on 1,128 + 36 runs", ours, "feature-sc", theirs, ours / theirs])
    table("Other costs", ["Work", "Seconds", "Beside", "Seconds", "Ratio"], rows)


def main(*parts: str) -> None:
    with threadpool_limits(1):
        for part in beside_smt, scaling, single_costs:
            if not parts or part.__name__ in parts:
                part()


if __name__ == "__main__":
    main(*sys.argv[1:])
