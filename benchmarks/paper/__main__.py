"""Redraw the figures of docs/paper.md, and print its tables.

    python -m benchmarks.paper [coarse] [learning] [features] [maps] [designs] [front] [--cached]

Results are kept in benchmarks/output/. With --cached they are drawn again without being computed again.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import joblib
import pandas as pd
from threadpoolctl import threadpool_limits

import finefield as ff
from benchmarks.common import ROOT, table
from benchmarks.paper import accuracy, figures, problems
from benchmarks.refining import CELL, NAMES, PROBLEMS, true_optima

REPEATS = 5
SIZES = (24, 48, 72, 96)  # coarse runs; every ratio divides them
RATIOS = (1, 2, 3, 4)
PLANES = CELL.every_run().subset(outputs=["current", "potential"])
E = CELL.presets[4]


def _saving(errors: pd.DataFrame, rival: str, choice: str) -> str:
    percent, wins = accuracy.saving(errors, rival, choice)
    return f"{percent:.1f} ({wins})"


def show_coarse(errors: pd.DataFrame) -> None:
    figures.coarse(errors, PLANES)
    medians = errors.pivot_table("rmse", "field", "coarse", "median")
    table("Coarse emulator: median RMSE, by coarse runs", ["Field", *map(str, medians)], medians.itertuples())


def show_learning(errors: pd.DataFrame) -> None:
    figures.learning(errors, PLANES)
    entries, rows = accuracy.CURVES + accuracy.CONTROLS, []
    settings = errors.groupby(["field", "coarse", "ratio"])
    means = errors.pivot_table("percent", ["field", "coarse", "ratio"], ["method", "choice"])
    ours = means["feature-sc", "pivoted"]
    for entry in entries:
        ratio = (means[entry] / ours).drop(1, level="ratio")
        at = [means.loc[(field, 72, 4), entry] for field in PLANES.outputs]
        rows.append([*entry, *at, ratio.median(), f"{(ratio > 1).sum()} of {len(ratio)}"])
    header = ["Method", "Fine runs", *(f"{field}, 72 + 18 runs (%)" for field in PLANES.outputs)]
    table("Error, and over 1:2 to 1:4", [*header, "Median, times feature-sc's", "feature-sc has less in"], rows)
    sizes = errors.query("method == 'feature-sc' and ratio == 4").pivot_table("rmse", "field", "coarse")
    table("feature-sc at 1:4: mean RMSE, by coarse runs", ["Field", *map(str, sizes)], sizes.itertuples())
    rivals = entries[1:6] + accuracy.CONTROLS
    table(
        f"How much less error feature-sc has (%), and in how many of {REPEATS} repeats",
        ["Field", "Coarse", "Ratio", *map(", ".join, rivals)],
        ([field, n, f"1:{k}", *(_saving(rows, *rival) for rival in rivals)] for (field, n, k), rows in settings),
    )


def show_features(errors: pd.DataFrame) -> None:
    figures.features(errors, PLANES)
    table(
        f"True coarse fields: how much less error feature-sc has than sc (%), and in how many of {REPEATS} repeats",
        ["Field", "Fine runs", *map(str, errors["fine"].unique())],
        (
            [field, choice, *(_saving(rows, "sc", choice) for _, rows in sizes.groupby("fine"))]
            for (field, sizes), choice in product(errors.groupby("field"), ("pivoted", "random"))
        ),
    )


def show_maps(cases: list[accuracy.Case]) -> None:
    figures.maps(cases, PLANES)
    rows = ([case.field, case.rank, *(f"{value:.4g}" for value in case.design), case.rmse] for case in cases)
    table("Test runs of feature-sc, from 80 + 20 runs", ["Field", "Run", *NAMES, "RMSE"], rows)


def show_designs(found: dict[tuple[str, str], dict[str, Any]]) -> None:
    optima, rows = true_optima(), []
    for (name, method), row in found.items():
        (objective,), best = PROBLEMS[name].maximize, optima[name]
        unit = 1e6 if name == "A" else 1  # A/cm³
        true, predicted, limit = row[f"true: {objective}"], "", ""
        if method == "paper":
            rows.append([name, "true optimum", _design(best.design), "", f"{best.value / unit:.4g}", "", "", ""])
        else:
            values = (row[objective + end] / unit for end in ("", " low", " high"))
            predicted = "{:.4g} ({:.4g} to {:.4g})".format(*values)
        if PROBLEMS[name].subject_to:
            limit = f"{row['true: min(potential)']:.4f}, {'holds' if row['truly feasible'] else 'broken'}"
        shortfall = f"{100 * (1 - true / best.value):.2f}"
        rows.append(
            [name, method, _design(row), predicted, f"{true / unit:.4g}", shortfall, limit, row.get("seconds", "")]
        )
    header = ["Problem", "Answer", "Design", "Predicted (95%)", "True", "Shortfall (%)", "min(potential)", "Seconds"]
    table("Problems A-D, checked on the fine solver", header, rows)


def _design(inputs: dict[str, float]) -> str:
    return ", ".join(f"{inputs[name]:.4g}" for name in NAMES)


def show_front(found: pd.DataFrame) -> None:
    figures.front(found, E)
    rows = []
    for text in *E.maximize, *E.minimize:
        miss = 100 * (found[text] / found[f"true: {text}"] - 1).abs()
        rows.append([text, found[f"true: {text}"].min(), found[f"true: {text}"].max(), miss.median(), miss.max()])
    title = f"Problem E: {len(found)} designs from {found['evaluations'][0]} evaluations in {found['seconds'][0]:.2g} s"
    table(title, ["Objective", "Least true", "Most true", "Median error (%)", "Worst error (%)"], rows)


PARTS: dict[str, tuple[Callable[[], Any], Callable[[Any], None]]] = {
    "coarse": (partial(accuracy.coarse_errors, PLANES, range(20, 101, 20), REPEATS), show_coarse),
    "learning": (partial(accuracy.learning_curves, PLANES, SIZES, RATIOS, REPEATS), show_learning),
    "features": (partial(accuracy.given_true_coarse, PLANES, 96, range(15, 86, 10), REPEATS), show_features),
    "maps": (partial(accuracy.best_median_worst, PLANES, 80, 20), show_maps),
    "designs": (partial(problems.answers, CELL, ["feature-sc", "auto"]), show_designs),
    "front": (lambda: problems.front(CELL, ff.fit(CELL.study(), "feature-sc"), E, 7_350, 20), show_front),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--cached", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"There is no part '{unknown.pop()}'. Choose from {', '.join(PARTS)}.")
    (folder := ROOT / "benchmarks" / "output").mkdir(exist_ok=True)
    for name in options.parts or PARTS:
        (compute, show), kept = PARTS[name], folder / f"paper-{name}.joblib"
        if not (options.cached and kept.exists()):
            joblib.dump(compute(), kept)
        show(joblib.load(kept))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
