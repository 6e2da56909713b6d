"""How accurate and how honest each method is. Name parts to run only those: `python -m benchmarks.accuracy fields`."""

import sys
from collections.abc import Iterable
from functools import partial
from itertools import islice
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import gmean

import finefield as ff
from benchmarks import problems, reference
from benchmarks.common import table
from benchmarks.reference import PROTOTYPE, SETS, Case, field_cases
from finefield.analysis.scores import coverage, crps, relative_error, rmse, variation
from finefield.emulators import METHODS, Method, auto

SIX = [name for name in SETS if name != "lshape"]
INGREDIENTS = (
    ("warp",),
    ("rotation",),
    ("tilt",),
    ("from least", "from greatest"),
    ("smooth",),
    ("rough",),
    ("fine trend",),
    ("shared scale",),
    ("map",),
    ("warped map",),
)


def scores(cases: Iterable[Case], method: str) -> pd.DataFrame:
    """A row for each case. Errors and coverage are percentages."""
    rows = []
    for study, x, truth in cases:
        y = ff.fit(study, method).predict(x)["y"]
        error, held = 100 * relative_error(y.mean, truth), 100 * coverage(*y.interval(0.95), truth)
        rows.append([error, held, rmse(y.mean, truth), crps(y.mean, y.std, truth, y.dof)])
    return pd.DataFrame(rows, columns=["error", "coverage", "rmse", "crps"])


def fields() -> None:
    results = {
        method: pd.DataFrame({name: scores(field_cases(name), method).mean() for name in SETS}) for method in METHODS
    }
    rows = [
        [method, *result.loc["error"], gmean(result.loc["error", SIX] / PROTOTYPE.loc["feature-sc", SIX])]
        for method, result in results.items()
    ]
    table("Error, % of variation", ["Method", *SETS, "Over the prototype feature-sc"], rows)
    rows = [[method, *(results[method].loc["error"] / PROTOTYPE.loc[method])] for method in PROTOTYPE.index]
    table("Error over that of the same method's prototype", ["Method", *SETS], rows)
    rows = [[method, *result.loc["coverage"], result.loc["coverage"].mean()] for method, result in results.items()]
    table("Test values inside 95% intervals, %", ["Method", *SETS, "Mean"], rows)


def scalars() -> None:
    rows, theirs = [], reference.rnamf_scores()
    for name, published in reference.PUBLISHED.items():
        every = [scores(reference.scalar_cases(name), method) for method in ("rna", "auto")]
        rna, best = (each.median() for each in every)
        errors = [theirs.rmse[name], published, rna.rmse, best.rmse]
        rows.append([name, *errors, theirs.crps[name], best.crps, *(each.coverage.mean() for each in every)])
    header = ["Function", "RMSE: RNAmf", "published", "rna", "auto", "CRPS: RNAmf", "auto", "Coverage: rna", "auto"]
    table("Scalar functions, over twenty designs: median scores, mean coverage", header, rows)


def with_noise_below(case: Case) -> Case:
    """The same fine runs, with coarse runs of pure noise."""
    study, x, truth = case
    coarse, fine = study.levels
    noise = np.random.default_rng(0).normal(0, variation(fine.values["y"]), coarse.values["y"].shape)
    meshes = [level.meshes["y"] for level in study.levels]
    return ff.Study.from_arrays([coarse.inputs, fine.inputs], {"y": [noise, fine.values["y"]]}, {"y": meshes}), x, truth


def hard_cases() -> None:
    study, x, truth = reference.cosmology()
    power = 100 * np.abs(10 ** (ff.fit(study).predict(x)["y"].mean - truth) - 1).mean()
    rows = [["Cosmology with 3 fine runs: mean relative error in the power, %", power]]
    for name in SETS:
        ours, alone = (scores(map(with_noise_below, field_cases(name)), m).error.mean() for m in ("auto", "fine-only"))
        rows.append([f"{name}, coarse runs of noise: error over fine-only's", ours / alone])

    def eight_fine(middle: int) -> Iterable[Case]:
        for study, x, truth in field_cases("heat", middle):
            yield study.subset([None] * (len(study.levels) - 1) + [np.arange(8)]), x, truth

    rows += [
        [f"heat, 8 fine and {n} middle runs: error, %", scores(eight_fine(n), "auto").error.mean()] for n in (0, 40)
    ]
    table("Hard cases for auto", ["Case", "Result"], rows)


def own() -> None:
    rows = []
    for coarse, fine in (80, 20), (30, 8), (40, 4):
        cases = [list(problems.cases(name, coarse, fine, 3)) for name in problems.PROBLEMS]
        for method in "auto", "feature-sc", "rna", "fine-only":
            results = pd.DataFrame([scores(each, method).mean() for each in cases])
            rows.append([f"{coarse} + {fine}", method, *results.error, results.coverage.mean()])
    table("Error on six other simulations, % of variation", ["Runs", "Method", *problems.PROBLEMS, "Coverage"], rows)


def beyond() -> None:
    rows = []
    for coarse, fine in (80, 20), (30, 8):
        cases = (problems.cases(name, coarse, fine, 3, beyond=0.2) for name in problems.PROBLEMS)
        held = [scores(each, "auto").coverage.mean() for each in cases]
        rows.append([f"{coarse} + {fine}", *held, np.mean(held)])
    table("Coverage with one input a fifth of its range outside, %", ["Runs", *problems.PROBLEMS, "Mean"], rows)


def ablation() -> None:
    """Each ingredient of auto left out in turn, on two designs of each study that had no part in choosing them."""
    named = reference.unseen_cases(2)
    cases, names = list(named.values()), np.array(list(named))

    def errors(without: tuple[str, ...]) -> np.ndarray:
        with patch.dict(METHODS, auto=Method("", "", partial(auto.train, without=without), transfers=True)):
            return np.array([scores(each, "auto").error.mean() for each in cases])

    whole, rows = errors(()), []
    for without in INGREDIENTS:
        ratios = errors(without) / whole
        rows.append([" and ".join(without), gmean(ratios), ratios.max(), names[ratios.argmax()]])
    table("Error without an ingredient, over the error with it", ["Left out", "Geometric mean", "Worst", "On"], rows)


def smt() -> None:
    from benchmarks import smt_baseline

    rows = []
    for name in SIX:
        cases, theirs = list(islice(field_cases(name), 2)), []
        for study, x, y in cases:
            fits = smt_baseline.predict(study, x, (10, 20)).values()
            theirs.append(
                [
                    [100 * relative_error(m, y), crps(m, s, y), 100 * coverage(m - 1.96 * s, m + 1.96 * s, y)]
                    for m, s, _ in fits
                ]
            )
        both, ours = np.mean(theirs, axis=0), scores(cases, "auto").mean()
        rows.append([name, both[:, 0].min(), ours.error, ours.crps / both[:, 1].min(), both[:, 2].max(), ours.coverage])
    header = ["Set", "Error: SMT", "auto", "CRPS, auto over SMT", "Coverage: SMT", "auto"]
    table("Beside SMT, with the better of 10 and 20 components, on the first two splits", header, rows)


def main(*parts: str) -> None:
    for part in fields, scalars, hard_cases, own, beyond, ablation, smt:
        if not parts or part.__name__ in parts:
            part()


if __name__ == "__main__":
    main(*sys.argv[1:])
