"""Discharge curves that each end at their own time: `python -m benchmarks.battery [method ...]`."""

import sys

import numpy as np

import finefield as ff
from benchmarks import reference
from benchmarks.common import table
from finefield.analysis.holdout import CONFIDENCES, score_runs
from finefield.analysis.scores import coverage, rmse

INPUTS = ["current", "ambient", "porosity", "diffusivity"]
SHARES = np.linspace(0, 1, 101)


def at_shares(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.interp(SHARES, (times - times[0]) / np.ptp(times), values)


def scores(study: ff.Study, method: str) -> list[float]:
    emulator, test = ff.fit(study, method), study.test
    assert test is not None
    prediction, rows = emulator.predict(test.inputs), np.arange(len(test))
    voltage, duration = prediction["voltage"], prediction["duration(voltage)"]
    true = [at_shares((own := test.field("voltage", row)).mesh.points[:, 0], own.values) for row in rows]
    errors = np.array(list(map(at_shares, voltage.points[..., 0], voltage.mean))) - true
    each, lasts = np.sqrt(np.mean(errors**2, axis=1)), test.values["duration(voltage)"][:, 0]
    held = score_runs(emulator, "voltage", test, rows).covered[:, CONFIDENCES.index(0.95)].mean()
    millivolts = [1000 * float(value) for value in (np.sqrt(np.mean(each**2)), np.median(each), each.max())]
    return [*millivolts, 100 * held, rmse(duration.mean, lasts), 100 * coverage(*duration.interval(), lasts)]


def main(methods: list[str]) -> None:
    study = ff.import_study(reference.FOLDER / "battery.zip", inputs=INPUTS)
    print(study, f"and {len(study.test or ())} test runs")
    header = ["Method", "Voltage (mV)", "Median run", "Worst run", "Covered (%)", "Duration (s)", "Covered (%)"]
    table("Test errors on the battery", header, ([method, *scores(study, method)] for method in methods))


if __name__ == "__main__":
    main(sys.argv[1:] or ["auto", "lar", "fine-only"])
