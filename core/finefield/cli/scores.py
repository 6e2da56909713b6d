"""A validation for a person to read: a short table, and the verdict that matters. JSON has every score."""

import math

import pandas as pd

from finefield.analysis.holdout import BASELINE
from finefield.analysis.scoreboard import Validation
from finefield.digits import shown
from finefield.study import Study
from finefield.study.arrays import listing

_TOO_FEW_HELD = 85  # percent, below which a verdict calls 95% intervals too narrow


def main_outputs(validation: Validation, study: Study) -> list[str]:
    """Each output, but of a vector or tensor only the component that varies most.

    A field that moves is followed by its duration, and by the extreme that varies more: the other is often fixed.
    """

    def most_varied(names: list[str]) -> list[str]:
        scored = [name for name in names if name in validation.units]
        return sorted(scored, key=lambda name: -validation.variation[name])[:1]

    wholes = {own: list(parts.values()) for parts in study.vectors.values() for own in parts.values()}
    summary = {of: name for name, of in study.summaries.items()}
    names = []
    for output in study.outputs:
        names += most_varied(wholes.get(output, [output]))
        if output not in wholes:
            names += most_varied([summary.get((kind, output), "") for kind in ("max", "min")])
            names += most_varied([summary.get(("duration", output), "")])
    return list(dict.fromkeys(names)) or list(validation.outputs)


def scores_for_reading(validation: Validation, outputs: list[str], every_verdict: bool) -> list[str | pd.DataFrame]:
    """The table of these `outputs`, what to beware of among all that were scored, and the verdicts."""
    table = validation.table
    methods = [each for each in validation.methods if each != BASELINE or each == validation.methods[0]]
    own = table[table["method"].isin(methods)]
    listed = own[own["output"].isin(outputs)]
    alone = table[table["method"] == BASELINE].set_index("output")["error_percent"]
    rows = listed.to_dict("records")
    columns = {
        "Output": listed["output"].tolist(),
        "Method": listed["method"].tolist() if methods[1:] else [],
        "Error (RMS)": [_size(row["rmse"], row["unit"]) for row in rows],
        "Of variation": [_percent(row["error_percent"]) for row in rows],
        "Fine runs alone": [_percent(alone[row["output"]]) for row in rows if BASELINE not in methods],
        "Worst run": [_size(row["worst_rmse"], row["unit"]) for row in rows],
        "Inside 95% intervals": [_percent(row["coverage_percent"]) for row in rows],
    }
    titles = ", ".join(validation.setups[each].title for each in methods)
    lines: list[str | pd.DataFrame] = [f"{titles}, scored on {validation.scored_on}.", ""]
    lines += [pd.DataFrame({title: cells for title, cells in columns.items() if cells}), ""]
    for (method, note), group in own[own["note"] != ""].groupby(["method", "note"], sort=False):
        lines.append(f"{listing(group['output'].tolist(), 4)}{f' by {method}' * bool(methods[1:])}: {note}")

    # A verdict is on the first method that could run.
    judged = own[
        [method == next(iter(validation.scored(name)), None) for name, method in own[["output", "method"]].values]
    ]
    errors = judged[judged["output"].map(lambda name: validation.verdict(name).judged)].set_index("output")
    first, rest = (errors["error_percent"][errors.index.isin(outputs) == wanted] for wanted in (True, False))
    if narrow := errors.index[errors["coverage_percent"] < _TOO_FEW_HELD].tolist():
        lines.append(f"The intervals are too narrow for {listing(narrow, 6)}: allow more margin than they show.")
    if hidden := len(validation.outputs) - len(outputs):
        worst = f" The least accurate is {rest.idxmax()}, at {_percent(rest.max())}." if len(rest) else ""
        lines.append(f"Other components and summaries: {hidden} more, which --all and `finefield report` show.{worst}")
    if every_verdict or len(outputs) == 1 or first.empty:
        verdicts = [validation.verdict(name).text for name in (outputs if every_verdict else outputs[:1])]
    else:
        verdict = validation.verdict(first.idxmax())
        outlines = [validation.verdict(name).shape for name in first.index if not verdict.shape]
        verdicts = [f"The least accurate in the table is {first.idxmax()}. {verdict}", *[*filter(None, outlines)][:1]]
    return lines[: -1 if lines[-1] == "" else None] + [f"\n{text}" for text in verdicts]


def learning_for_reading(table: pd.DataFrame, outputs: list[str]) -> list[str | pd.DataFrame]:
    """A row for each learning curve of these `outputs`."""
    table = table[table["output"].isin(outputs)]
    rows = [
        (*key, ", ".join(shown(runs, digits=3) for runs in own["runs"]), ", ".join(map(_percent, own["error_percent"])))
        for key, own in table.groupby(["output", "method", "level"], sort=False)
    ]
    curves = pd.DataFrame(rows, columns=["Output", "Method", "Level", "Runs", "Error, of variation"])
    return ["\nThe error as one level gains runs:\n", curves, *filter(None, table["note"].unique())]


def _size(value: float, unit: str) -> str:
    return shown(value, unit, 2) if math.isfinite(value) else "-"


def _percent(value: float) -> str:
    return f"{shown(value, digits=2)}%" if math.isfinite(value) else "-"
