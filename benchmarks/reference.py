"""The reference data sets as studies, with the scores that others reached on them."""

import runpy
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

import finefield as ff
from benchmarks.common import SHARED

FOLDER = SHARED / "benchmarks"
Case = tuple[ff.Study, np.ndarray, np.ndarray]  # with test designs and their true values

# Error as a percentage of run-to-run variation, from a prototype of each method.
PROTOTYPE = pd.DataFrame(
    {
        "sofc_current": [3.45, 3.41, 3.33, 1.59],
        "sofc_potential": [2.71, 2.72, 2.64, 1.50],
        "sofc_anode_current": [5.19, 4.80, 4.85, 2.63],
        "gas_turbine": [9.51, 6.93, 7.15, 5.16],
        "airfoil_naca4412": [4.50, 3.88, 3.18, 2.88],
        "heat": [0.103, 0.118, 0.161, 0.0708],
        "lshape": [68.9, 61.4, 62.3, 59.8],
    },
    index=["sc", "feature-sc", "rna", "auto"],
)
SETS = list(PROTOTYPE)
# Median RMSE in Heo and Sung's box plots, read by eye.
PUBLISHED = {"perdikaris": 0.19, "park": 0.035, "borehole": 0.37, "currin": 0.60, "branin": 30, "franke": 0.56}


@cache
def arrays(name: str) -> dict[str, np.ndarray]:
    return dict(np.load(FOLDER / "fields" / f"{name}.npz"))


def field_cases(name: str, middle: int = 0) -> Iterator[Case]:
    """The five fixed splits. `middle` adds that many runs at the middle level, the fine designs among them."""
    data = arrays(name)
    for coarse, fine, test in zip(data["coarse_runs"], data["fine_runs"], data["test_runs"], strict=True):
        runs = {"coarse": coarse, "middle": np.append(fine, np.setdiff1d(coarse, fine))[:middle], "fine": fine}
        runs = {level: rows for level, rows in runs.items() if len(rows)}
        study = ff.Study.from_arrays(
            [data["inputs"][rows] for rows in runs.values()],
            {"y": [data[level][rows] for level, rows in runs.items()]},
            {"y": [data[f"{level}_points"] for level in runs]},
        )
        yield study, data["inputs"][test], data["fine"][test].astype(float)


def scalar_cases(name: str) -> Iterator[Case]:
    """The twenty nested designs of one test function."""
    test = pd.read_csv(FOLDER / "scalar" / f"{name}_test.csv").to_numpy()
    for _, design in pd.read_csv(FOLDER / "scalar" / f"{name}_train.csv").groupby("design"):
        levels = [level.to_numpy()[:, 2:] for _, level in design.groupby("level")]
        study = ff.Study.from_arrays([level[:, :-1] for level in levels], {"y": [level[:, -1] for level in levels]})
        yield study, test[:, :-1], test[:, -1]


def unseen_cases(repeats: int) -> dict[str, list[Case]]:
    """Moving fronts, and curves that are smooth, jump or hold a moving spot. None had a part in choosing `auto`."""
    fronts, trust = (runpy.run_path(str(FOLDER / script)) for script in ("fronts.py", "trust.py"))
    found: dict[str, list[Case]] = {}
    for seed in range(repeats):
        for name, problem in fronts["PROBLEMS"].items():
            arguments, x, truth = fronts["runs"](problem, seed)
            found.setdefault(f"{name} (front)", []).append((ff.Study.from_arrays(**arguments), x, truth))
        for name in "wavy", "spot", "jump":
            rng, points = np.random.default_rng(seed), [np.linspace(0, 1, 26), np.linspace(0, 1, 101)]
            curve, designs, x = trust[name](rng.random(3)), trust["scattered"](60, 15)(seed), rng.random((200, 3))
            low, high = (curve(*u.T[:, :, None], s) for u, s in zip(designs, points, strict=True))
            study = ff.Study.from_arrays(
                designs, {"y": [0.85 * low + np.sin(5 * designs[0][:, :1]), high]}, {"y": points}
            )
            found.setdefault(name, []).append((study, x, curve(*x.T[:, :, None], points[1])))
    return found


def rnamf_scores() -> pd.DataFrame:
    """RNAmf 1.1.4's median scores, by function."""
    return pd.read_csv(FOLDER / "scalar" / "rnamf_scores.csv").groupby("problem").median()


def cosmology() -> Case:
    """log₁₀ power spectra: 50 coarse, 3 fine and 10 test runs."""

    def read(name: str) -> np.ndarray:
        return np.loadtxt(FOLDER / "cosmology" / f"{name}.txt")

    inputs, spectra = ([read(f"train_{kind}_fidelity_{level}") for level in (0, 1)] for kind in ("input", "output"))
    study = ff.Study.from_arrays(inputs, {"y": spectra}, {"y": [read("kf")] * 2})
    return study, read("test_input"), read("test_output")


def goku() -> ff.Study:
    data = np.load(FOLDER / "cosmology" / "goku.npz")
    inputs, spectra = [data["coarse_inputs"], data["fine_inputs"]], [data["coarse"], data["fine"]]
    return ff.Study.from_arrays(inputs, {"y": spectra}, {"y": [data["points"]] * 2})
