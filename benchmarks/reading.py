"""Time and memory of reading a large COMSOL export, beside pandas.read_csv on the same numbers.

Run as `python -m benchmarks.reading [megabytes]`. Each reading is done in a fresh process, so that its peak
memory is its own.
"""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import table
from finefield.io.formats import read

RUNS = 100
HEADER_LINES = 9
REPEATS = 3


def write_export(path: Path, megabytes: float, delimiter: str) -> int:
    """A 3-D sweep at full precision, padded with spaces or separated by commas. Returns the number of values."""
    rng = np.random.default_rng(0)

    def row(cells: list[str]) -> str:
        return (",".join(cells) if delimiter == "," else " ".join(cell.ljust(24) for cell in cells)) + "\n"

    rows = "".join(row([*map(repr, values)]) for values in (300 + 50 * rng.random((1000, 3 + RUNS))).tolist())
    copies = round(megabytes * 1e6 / len(rows))
    labels = [f"T (K) @ a={a:.5g}, b={b:.5g}" for a, b in rng.random((RUNS, 2))]
    entries = {"Model": "bench.mph", "Version": "COMSOL 6.2.0.339", "Date": "Jan 1 2026", "Dimension": 3}
    entries |= {"Nodes": 1000 * copies, "Expressions": RUNS, "Description": "Temperature", "Length unit": "m"}
    with path.open("w") as file:
        file.writelines(f"% {key}: {value}\n" for key, value in entries.items())
        file.write(row(["% x", "y", "z", *labels]))
        file.writelines([rows] * copies)
    return 1000 * copies * (3 + RUNS)


def resident(key: str) -> int:
    """Bytes of memory now (VmRSS) or at the peak (VmHWM), on Linux."""
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{key}:")[1].split()[0])


def measure(reader: str, path: Path, delimiter: str) -> tuple[float, int, float]:
    """CPU seconds, added peak memory, and the sum of the numbers read."""
    before, start = resident("VmRSS"), time.process_time()
    if reader == "finefield":
        (data,) = read(path).point_data
        arrays = [column.values for column in (*data.coordinates, *data.fields)]
    else:
        frame = pd.read_csv(path, sep=delimiter, skiprows=HEADER_LINES, header=None)
        arrays = [frame[name].to_numpy() for name in frame]
    return time.process_time() - start, resident("VmHWM") - before, sum(array.sum() for array in arrays)


def main(megabytes: float = 250) -> None:
    rows = []
    processes = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as folder, processes:
        for name, delimiter in (("spaces", r"\s+"), ("commas", ",")):
            path = Path(folder, "export.txt")
            array = 8 * write_export(path, megabytes, delimiter)
            readers = ("finefield", "pandas")
            results = np.array(
                [[processes.apply(measure, (r, path, delimiter)) for r in readers] for _ in range(REPEATS)]
            )
            np.testing.assert_allclose(results[:, 0, 2], results[:, 1, 2], rtol=1e-12)
            ours, theirs = results[:, :, 0].min(axis=0)
            sizes = f"{path.stat().st_size / 1e6:.0f} MB", f"{array / 1e6:.0f} MB"
            ratios = f"{ours / theirs:.2f}", f"{results[:, 0, 1].max() / array:.2f}"
            rows.append([name, *sizes, f"{ours:.2f} s", f"{theirs:.2f} s", *ratios])
    header = ["Separator", "File", "Array", "Finefield", "pandas", "Time ratio", "Peak memory / array"]
    table("Reading a COMSOL export", header, rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
