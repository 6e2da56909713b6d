"""How much faster an exported C file is than Python, at one design a call. It needs `cc`."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

import finefield as ff
from benchmarks.common import best_time, table
from finefield.quantities import estimator

QUANTITY, DESIGNS = "Power density", 200

# It reads designs, and prints the least time for one of them, and then each one's results.
PROGRAM = """
#include <stdio.h>
#include <time.h>
#include "sofc.h"
static double x[DESIGNS][sofc_inputs], y[DESIGNS][3], work[sofc_work];
int main(void) {
    double *results[sofc_results] = {0}, least = 1e9;
    if (fread(x, sizeof x, 1, stdin) != 1) return 1;
    for (int repeat = 0; repeat < 20; repeat++) {
        clock_t start = clock();
        for (int k = 0; k < DESIGNS; k++) {
            results[sofc_out_power] = y[k];
            if (INTERVAL) results[sofc_out_power_low] = y[k] + 1, results[sofc_out_power_high] = y[k] + 2;
            sofc_predict(x[k], results, work);
        }
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC / DESIGNS;
        if (seconds < least) least = seconds;
    }
    printf("%g\\n", least);
    for (int k = 0; k < DESIGNS; k++) printf("%.17g %.17g %.17g\\n", y[k][0], y[k][1], y[k][2]);
}
"""


def in_c(folder: Path, x: np.ndarray, interval: bool, flags: str = "-O2") -> tuple[float, np.ndarray]:
    options = [*flags.split(), f"-DDESIGNS={len(x)}", f"-DINTERVAL={interval:d}"]
    subprocess.run(["cc", *options, "main.c", "sofc.c", "-o", "main", "-lm"], cwd=folder, check=True)
    seconds, *values = map(float, subprocess.check_output([folder / "main"], input=x.tobytes()).split())
    return seconds, np.reshape(values, (-1, 3))[:, : 3 if interval else 1]


def main() -> None:
    emulator = ff.fit(ff.example("sofc"))
    study, power, rows = emulator.study, estimator(emulator, QUANTITY), []
    x = np.ascontiguousarray(study.from_unit(np.random.default_rng(0).random((DESIGNS, len(study.inputs)))))

    def with_interval(design: np.ndarray) -> list[np.ndarray]:
        estimate = power.estimate(design[None])
        return [estimate.mean, *estimate.interval(0.95)]

    def alone(design: np.ndarray) -> list[np.ndarray]:
        return [power.mean(design[None])]

    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "main.c").write_text(PROGRAM)
        for title, predict, fields, flags in [
            ("The power and its interval", with_interval, [], "-O2"),
            ("The same, built for this processor", with_interval, [], "-O2 -march=native"),
            ("The same, from a file that also holds a field", with_interval, ["potential"], "-O2"),
            ("The power alone", alone, [], "-O2"),
        ]:
            ff.export(emulator, folder / "sofc.c", quantities={"power": QUANTITY}, fields=fields)
            seconds, found = in_c(folder, x, predict is with_interval, flags)
            expected = np.array([predict(design) for design in x])[:, :, 0]
            python = best_time(lambda predict=predict: [predict(design) for design in x], 5) / len(x)
            difference = np.abs(found - expected).max() / np.ptp(expected[:, 0])
            rows.append([title, f"`{flags}`", 1e6 * python, 1e6 * seconds, python / seconds, difference])
    header = ["One design", "Options", "Python (µs)", "C (µs)", "Times faster", "Largest difference / range"]
    table("Exported C", header, rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
