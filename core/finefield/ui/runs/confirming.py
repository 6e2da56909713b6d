"""Confirming candidates on the Optimise page, by the fine solver or by a run sheet, and refining."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from finefield.digits import beside, shown, together
from finefield.optimization import OptimizationResult
from finefield.plots.running import refining_figure
from finefield.runners import Refinement, Runner, Standings, confirm, refine, to_confirm
from finefield.runners.refining import MOST_RUNS
from finefield.runners.session import tried
from finefield.study import Study
from finefield.ui import entry, state, widgets
from finefield.ui.data.upload import add_runs_panel
from finefield.ui.live_chart import live_chart
from finefield.ui.next_runs.sheet import sheet_downloads
from finefield.ui.runs import common

_WAYS = ("Confirm the chosen designs", "Refine: optimise, run, refit, repeat")


def confirm_panel(result: OptimizationResult, rows: list[int]) -> None:
    """`result` has been through `confirmed`, and `rows` are the chosen candidates."""
    study = state.project().need_study()
    if not study.space.fits(result.designs()) or not len(study.levels[-1]):
        return
    st.subheader("Confirm with fine runs")
    if (runner := common.runner_for(study)) is not None:
        common.describe(runner)
    # Tabs would fall back to the first whenever a notice appears higher up the page.
    way = st.radio("Way", _WAYS, key=state.kept("runs.way", _WAYS[0]), horizontal=True, label_visibility="collapsed")
    if way == _WAYS[0]:
        panel = common.JobPanel(common.CONFIRM, {"the designs": result.designs(rows).to_numpy()})
    else:
        panel = common.JobPanel(common.REFINE, {"the problem": result.problem})
    with widgets.guard():
        if way == _WAYS[0]:
            _confirming(panel, result, rows, study, runner)
        else:
            _refining(panel, result, runner)
    common.failures(study, runner, panel)


def _confirming(
    panel: common.JobPanel, result: OptimizationResult, rows: list[int], study: Study, runner: Runner | None
) -> None:
    advice = to_confirm(result, study, rows)
    if not rows:
        st.caption("Choose one or more designs above.")
    if advice and runner is not None:
        label = f"Run {'it' if len(advice) == 1 else f'these {len(advice)}'} on the fine solver"
        panel.button(label, partial(confirm, state.handle(), runner, result, rows), "start")
    panel.watch()
    done = result.table.get("confirmed", pd.Series(False, result.table.index))
    for row in (row for row in rows if not done[row] and tried(study, result.designs([row]), -1)[0]):
        st.error(f"The fine run of design {row + 1} gave no result.", icon=":material/error:")
    if done.any():
        _beside(result, result.table[done])
    with st.expander("By hand, with a run sheet", expanded=runner is None):
        if advice:
            st.caption("Download the sheet, make its runs, and upload it again with their results.")
            sheet_downloads(advice, "runs.sheet", sweep=True)
        add_runs_panel(key="optimize")


def _beside(result: OptimizationResult, table: pd.DataFrame) -> None:
    """A line for each confirmed design and quantity, with what the interval had promised."""
    lines = [
        {
            "design": row + 1,
            "quantity": f"{text} ({result.units[text]})" if result.units[text] else text,
            **_errors(values[text], values[f"true: {text}"]),
            "in the 95% interval": _held(values, text),
            "truly feasible": values["truly feasible"],
        }
        for row, values in zip(table.index, table.to_dict("records"), strict=True)
        for text in table.columns
        if f"true: {text}" in table
    ]
    st.dataframe(lines, hide_index=True)


def _errors(predicted: float, true: float) -> dict[str, str]:
    error = beside(predicted - true, true)
    return dict(zip(("predicted", "true"), together([predicted, true], 6), strict=True), error=shown(error, digits=3))


def _held(values: dict, text: str) -> str:
    true = values[f"true: {text}"]
    if np.isnan(true):
        return "not in the fine run"
    held = values[f"{text} low"] <= true <= values[f"{text} high"] or np.isclose(true, values[text], 1e-6, 0)
    return "yes" if held else "no"


def _refining(panel: common.JobPanel, result: OptimizationResult, runner: Runner | None) -> None:
    st.caption(
        "Each round optimises, runs the answer at every level and trains again. Only fine runs count as the best."
        + " By hand: confirm the optimum with a run sheet, train again and optimise again." * (runner is None)
    )
    if runner is not None:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            runs = entry.whole("Most fine runs for this problem", "runs.rounds", 10, 1, MOST_RUNS, width=240)
            panel.button("Refine", partial(refine, state.handle(), runner, result.problem, runs), "start")
    panel.watch(partial(_progress, result))


def _progress(result: OptimizationResult) -> None:
    project, problem = state.project(), result.problem
    study, refinement = project.need_study(), Refinement.of(project, problem)
    standings = state.memo(study, ("standings", repr(problem)), partial(Standings.of, study, problem))
    if (best := standings.best).empty:
        st.markdown("**Best so far:** no fine run is feasible yet.")
    else:
        st.markdown("**Best so far, among the fine runs**")
        st.dataframe(best, column_config=common.numbers(best, standings.units))
        about = {"problem": result.posed, "values": "The fine solver's own, with no scatter.", "project": project.title}
        widgets.table_downloads(best, "best-fine-runs", "runs.best", standings.units, study.input_names, about)
    if not len(refinement.designs):
        return
    rounds = refinement.table(study, standings)
    units = standings.units | {f"true: {text}": unit for text, unit in standings.units.items()}
    feasible = (rounds["truly feasible"] == "yes").to_numpy()
    best_by_round = refinement.best_by_round(study, standings)
    for number, column in enumerate(st.columns(min(len(problem.objectives), 3))):
        text = problem.objectives[number]
        true = rounds.get(f"true: {text}", rounds[text]).to_numpy()
        figure = refining_figure(rounds[text].to_numpy(), true, feasible, best_by_round[:, number], text, units[text])
        with column:
            live_chart(figure, f"runs.refining.{number}")
    st.dataframe(rounds, column_config=common.numbers(rounds, units), placeholder="")
