"""Running the advice on the Next runs page: once, or in a loop with its error drawn against cost."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from finefield.advice import DEFAULT_CRITERION, Advice
from finefield.advice.region import Bounds
from finefield.digits import shown
from finefield.emulators import METHODS
from finefield.plots.running import error_figure
from finefield.runners import Curve, Runner, learn, run_designs, stack
from finefield.runners.batches import abandoned, unfinished
from finefield.runners.ledger import spent
from finefield.study import Study
from finefield.ui import entry, jobs, state
from finefield.ui.live_chart import live_chart
from finefield.ui.next_runs import sheet
from finefield.ui.runs import common
from finefield.ui.widgets import md

_USUAL_RUNS = 10  # the budget on offer buys about this many further runs at every level


def run_panel(
    advice: Advice | None,
    criterion: str = DEFAULT_CRITERION,
    outputs: Sequence[str] | None = None,
    bounds: Bounds | None = None,
    stacking: Mapping[str, Any] | None = None,
) -> None:
    """The loop is a stacking design, with those arguments, if `stacking` is given; otherwise active learning.

    An empty `stacking` means that its tolerance has not been chosen yet.
    """
    study, handle = state.project().need_study(), state.handle()
    # A first plan has no output yet, and gains one as its loop runs.
    aim = {name: value for name, value in (stacking or {}).items() if value is not None}
    panel = common.JobPanel(common.NEXT, {"the goal": stacking and stacking["tolerance"], **aim})
    st.subheader("Run them here")
    if (runner := common.runner_for(study)) is not None:
        common.describe(runner)
    if runner is not None and stacking == {} and not advice:
        st.caption("Type a tolerance above first.")
    elif runner is not None and not common.busy():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            if advice:
                panel.button("Run these", partial(run_designs, handle, runner, advice.runs, train=True), "once")
            budget = _budget(study, advice.cost if advice else 0)
            if stacking:
                steps = partial(stack, handle, runner, budget=budget, **stacking)
                panel.button("Loop to the tolerance", steps, "loop", primary=False)
            elif stacking is None:
                _learning(panel, runner, budget, criterion=criterion, outputs=outputs, bounds=bounds)
        if stacking:
            st.caption(f"The bound holds for {METHODS['stacking'].title}, so the loop trains that and puts it in use.")
    panel.watch(_draw)
    common.failures(study, runner, panel)


def interrupted() -> Advice | None:
    """Show what is left of a batch that was stopped. It takes the place of new advice until it is made or dropped."""
    if common.busy() or not (advice := unfinished(state.project())):
        return None
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(md(advice.summary), width="content")
        st.button("Drop them and choose afresh", on_click=_drop)
    sheet.show(advice)
    return advice


def _drop() -> None:
    state.update(abandoned)
    jobs.forget(common.NEXT)


def _budget(study: Study, on_show: float) -> float:
    so_far = spent(study)
    usual = float(f"{so_far + max(2 * on_show, _USUAL_RUNS * sum(level.cost for level in study.levels)):.3g}")
    label = f"Budget for a loop ({shown(so_far, digits=4)} spent so far)"
    tip = "The most that all runs may cost, in the unit of the levels' costs. Runs already made count."
    return entry.number(label, "runs.budget", usual, least=0, name="Budget for a loop", width=260, help=tip)


def _learning(panel: common.JobPanel, runner: Runner, budget: float, **options: Any) -> None:
    tip = "The RMS error, as a share of the variation from run to run."
    error = entry.optional(
        "Or stop at an error of", "runs.error", None, "%", least=0, placeholder="none", width=200, help=tip
    )
    steps = partial(learn, state.handle(), runner, budget, error or None, **options)
    panel.button("Loop: suggest, run, refit", steps, "loop", primary=False)


def _draw() -> None:
    if (curve := Curve.of(state.project())) is not None:
        live_chart(error_figure(curve.table, curve.measure, curve.unit, curve.goal), "runs.curve")
