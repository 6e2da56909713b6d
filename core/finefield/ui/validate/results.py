"""One output's verdict, leaderboard and held-out runs."""

import numpy as np
import pandas as pd
import streamlit as st

from finefield.advice.suggestions import runs_by_level
from finefield.analysis.holdout import BASELINE
from finefield.analysis.scoreboard import Validation, scored_runs
from finefield.digits import column_digits, shown
from finefield.plots import validation as plots
from finefield.study import Study
from finefield.ui import state, widgets
from finefield.ui.field_view import show_comparison
from finefield.ui.widgets import md


def method_picker(validation: Validation, methods: list[str]) -> str:
    """It starts on the emulator in use."""
    active = state.project().active
    key = state.kept(f"validate.method.{active}", active)
    if st.session_state[key] not in methods:
        st.session_state[key] = methods[0]
    return st.selectbox("Method", methods, key=key, format_func=lambda method: validation.setups[method].title)


def verdict(validation: Validation, output: str, method: str) -> None:
    found = validation.verdict(output, method)
    if not found.judged:
        st.warning(md(found.text), icon=":material/help:")
        return
    rows = validation.table[validation.table["output"] == output].set_index("method")
    own, alone = rows.loc[method], rows.loc[BASELINE, "error_percent"]
    figures = {
        "Error (root mean square)": shown(own["rmse"], own["unit"], 3),
        "Of run-to-run variation": shown(own["error_percent"], digits=3) + "%",
        "With fine runs alone": shown(alone, digits=3) + "%" if np.isfinite(alone) else "unknown",
        "Inside the 95% intervals": f"{own['coverage_percent']:.0f}%",
    }
    with st.container(border=True):
        widgets.figures(figures)
        st.markdown("\n".join(f"- {md(sentence)}" for sentence in found.sentences))


def held_out_run(validation: Validation, study: Study, output: str, method: str) -> None:
    """The best, median, worst or any run beside its prediction; for a scalar, all of them at once."""
    st.subheader("Predicted against true")
    mesh, unit = study.mesh(output), study.unit(output)
    if mesh is None:
        widgets.chart(plots.parity_figure(validation, output, method), key="validate.parity")
        st.caption("Each point is a run that the emulator had not seen, with its 95% interval.")
        return
    errors = validation.run_errors(output, method)
    ranks = {"Best": 0, "Median": len(errors) // 2, "Worst": -1}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        which = st.radio("Run", [*ranks, "Any"], key=state.kept("validate.run", "Median"), horizontal=True)
        run = errors.index[ranks[which]] if which in ranks else _any_run(list(errors.index))
    row, fold = validation.runs.index(run), validation.fold_of(run)
    design = scored_runs(study, validation.on).inputs[row]
    values = [
        f"{item.name} = {item.said(x, column_digits([item.low, item.high], 5))}"
        for item, x in zip(study.inputs, design, strict=True)
    ]
    inputs = ", ".join(values[:12]) + ", …" * (len(values) > 12)
    st.caption(md(f"Missed by {shown(errors[run], unit, 3)}: {run} ({inputs})."))
    with st.spinner("Predicting this run without its help…"):
        key = ("fold", validation.on, validation.setups[method], validation.folds.tobytes(), output, fold)
        emulator = state.memo(study, key, lambda: validation.fold_emulator(study, output, method, fold))
        held = validation.held_out(study, output, method, run, emulator)
    if np.isfinite(held.gap):
        gap = shown(held.gap, mesh.units[0], 2)
        st.caption(md(f"The maps are on the run's own mesh. The predicted outline is within {gap} of it."))
    show_comparison(held.mesh or mesh, held.predicted, held.true, output, unit, "validate.maps", (held.low, held.high))


def _any_run(runs: list[str]) -> str:
    key = state.kept("validate.any_run", runs[0])
    if st.session_state[key] not in runs:
        st.session_state[key] = runs[0]
    return st.selectbox("Runs, best first", runs, key=key, width=280)


def leaderboard(validation: Validation, output: str) -> None:
    st.subheader("Leaderboard")
    rows, unit = validation.table[validation.table["output"] == output], validation.units[output]
    suffix = f" ({unit})" if unit else ""
    titles = {
        "rmse": (f"Error{suffix}", "Root mean square, over runs and points."),
        "error_percent": ("Of variation (%)", "The error as a share of how much the runs differ from one another."),
        "worst_rmse": (f"Worst run{suffix}", "The error of the run that was predicted worst."),
        "coverage_percent": ("Inside 95% intervals (%)", "Near 95 is honest; far below is overconfident."),
        "crps": (f"CRPS{suffix}", "Rewards intervals that are both right and tight. Lower is better."),
    }
    if "shape_percent" in rows and rows["shape_percent"].notna().any():
        titles["shape_percent"] = ("Outline (% of size)", "The widest gap between the predicted and true parts.")
    columns = {
        name: st.column_config.NumberColumn(title, help=tip, format="%.3g") for name, (title, tip) in titles.items()
    }
    rows = rows.assign(method=[validation.setups[method].title for method in rows["method"]])
    scored = rows.dropna(subset="rmse")
    if len(scored):
        st.dataframe(scored[["method", *titles]], hide_index=True, column_config={"method": "Method", **columns})
    for row in rows[rows["rmse"].isna()].itertuples():
        st.info(md(f"{row.method} could not run. {row.note}"), icon=":material/block:")
    if len(scored) and validation.variation[output]:
        left, right = st.columns(2)
        with left:
            widgets.chart(plots.leaderboard_figure(validation, output), key="validate.leaderboard")
        with right:
            widgets.chart(plots.calibration_figure(validation, output), key="validate.calibration")
    widgets.table_downloads(_described(validation), f"{state.project().title} validation", "validate.table")


def _described(validation: Validation) -> pd.DataFrame:
    """The table, with all that a reader of the file alone needs to know of it."""
    project, table = state.project(), validation.table.copy()
    setups, levels = [validation.setups[method] for method in table["method"]], project.need_study().levels
    table.insert(2, "method's name", [each.title for each in setups])
    about = {
        "seed": [each.seed for each in setups],
        "scored on": validation.scored_on,
        "study's runs": runs_by_level(map(len, levels), validation.level_names),
        "project": project.title,
    }
    return table.assign(**about)
