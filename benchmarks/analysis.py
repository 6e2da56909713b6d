"""Check calibration's stated rate, and the verdict's advice, against solver runs: python -m benchmarks.analysis"""

import argparse

import numpy as np

import finefield as ff
from benchmarks.common import SHARED, table
from finefield.analysis import scores
from finefield.analysis.calibration import calibrate

SETS = ("sofc_current", "sofc_potential", "gas_turbine", "airfoil_naca4412", "heat")


def study_of(data, coarse, fine, test) -> ff.Study:
    x = data["inputs"]
    fields = {"y": [data["coarse"][coarse], data["fine"][fine]]}
    study = ff.Study.from_arrays([x[coarse], x[fine]], fields, {"y": [data["coarse_points"], data["fine_points"]]})
    return study.with_test(x[test], {"y": data["fine"][test]})


def recovery(data, sensors: int, noise: float, cases: int) -> list[float]:
    """Measure unseen fine runs at random points, and count how often the intervals hold their inputs."""
    rng, inside, widths, explained = np.random.default_rng(0), [], [], []
    for split in range(5):
        study = study_of(data, *(data[key][split] for key in ("coarse_runs", "fine_runs", "test_runs")))
        emulator, mesh, truth = ff.fit(study), study.mesh("y"), study.test.values["y"]
        deviation, (low, high) = noise * scores.variation(truth), study.run_range
        within = np.flatnonzero(((low <= study.test.inputs) & (study.test.inputs <= high)).all(axis=1))
        for run in rng.choice(within, cases, replace=False):
            points = rng.choice(np.flatnonzero(scores.moving_points(truth)), sensors, replace=False)
            places = [", ".join(f"{a}={v}" for a, v in zip(mesh.axes, mesh.points[i], strict=True)) for i in points]
            values = truth[run, points] + rng.normal(0, deviation, sensors)
            measured = {f"at(y, {place})": (value, deviation) for place, value in zip(places, values, strict=True)}
            posterior, x = calibrate(emulator, measured, samples=256), study.test.inputs[run]
            ends = [posterior.interval(level).to_numpy().T for level in (0.5, 0.95)]
            inside.append([np.mean((start <= x) & (x <= end)) for start, end in ends])
            widths.append((ends[1][1] - ends[1][0]) / (high - low))
            explained.append(posterior.explained)
    return [*100 * np.mean(inside, axis=0), 100 * np.median(widths), 100 * np.mean(explained)]


def advice(data, coarse: int, fine: int) -> list[object]:
    """Set the level that the verdict names against the error after really doubling each level's runs."""
    errors, right, regret = [], [], []
    for split in range(3):
        pool, test = np.random.default_rng(split).permutation(data["coarse_runs"][split]), data["test_runs"][split]
        studies = [study_of(data, pool[:n], pool[:m], test) for n, m in ((2 * coarse, fine), (coarse, 2 * fine))]
        truth = data["fine"][test]
        after = [scores.relative_error(ff.fit(s).predict(data["inputs"][test])["y"].mean, truth) for s in studies]
        named = ff.validate(study_of(data, pool[:coarse], pool[:fine], test), jobs=1).verdict("y").add_to_level
        errors.append(after)
        right.append((named == 0, named == np.argmin(after)))
        regret.append(after[named] / min(after))
    return [*100 * np.mean(errors, axis=0), *(f"{count} of 3" for count in np.sum(right, axis=0)), np.mean(regret)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["calibration", "advice"])
    parser.add_argument("--cases", type=int, default=4, help="calibrations for each of the five splits")
    options = parser.parse_args()
    if not SHARED.is_dir():
        raise SystemExit(f"Skipped: the reference data is not at {SHARED}.")
    sets = {name: dict(np.load(SHARED / "benchmarks" / "fields" / f"{name}.npz")) for name in SETS}
    if options.only != "advice":
        table(
            "Calibration on unseen fine runs",
            [
                "Set",
                "Sensors",
                "Noise (%)",
                "In 50% interval",
                "In 95% interval",
                "Width (% of range)",
                "Explained (%)",
            ],
            (
                [name, sensors, 100 * noise, *recovery(data, sensors, noise, options.cases)]
                for name, data in sets.items()
                for sensors, noise in ((5, 0.05), (15, 0.002))
            ),
        )
    if options.only != "calibration":
        table(
            "Which runs to add",
            ["Set", "Runs", "Coarse doubled (%)", "Fine doubled (%)", "Named coarse", "Right", "Error over the best"],
            (
                [name, f"{coarse} + {fine}", *advice(data, coarse, fine)]
                for name, data in sets.items()
                for coarse, fine in ((24, 12), (40, 6))
            ),
        )


if __name__ == "__main__":
    main()
