"""Say which runs to make next, hand out a run sheet, and take the results back."""

from typing import Any

import streamlit as st

from finefield.advice import Advice, phase
from finefield.digits import shown
from finefield.ui import state, widgets
from finefield.ui.data.upload import add_runs_panel
from finefield.ui.next_runs import sheet, stacking, start, useful
from finefield.ui.runs.common import busy
from finefield.ui.runs.next_runs import interrupted, run_panel
from finefield.ui.widgets import md

USEFUL, TOLERANCE = "The most useful runs", "Runs to meet a tolerance"

st.title("Next runs")
study = state.project().study
if study is None:
    st.markdown("This project has no runs yet. Give the inputs' ranges and what a run costs, to get a first plan.")
    start.form(None)
    widgets.link("data", "Already have results? Upload them")
    widgets.stop()

levels = "; ".join(f"{len(level)} {level.name}, costing {shown(level.cost)} each" for level in study.levels)
failed = sum(len(level.failed) for level in study.levels)
avoided = f" Designs that gave no usable result ({failed}) are not proposed again."
st.caption(md(f"Runs so far: {levels}." + avoided * bool(failed)))
goal = st.radio("Ask for", [USEFUL, TOLERANCE], key=state.kept("next_runs.goal", USEFUL), horizontal=True)

# The later parts are drawn first: results must be uploadable even while there is no emulator to give advice.
asking, running, by_hand, pictures = (st.container() for _ in range(4))
by_hand.subheader("Run them by hand")
taking, bringing = by_hand.columns([2, 3], gap="large")
with bringing, widgets.guard():
    st.markdown("**2. Upload the results**")
    st.caption(
        "The run sheet with its results filled in, or together with each run's file, named after the run. "
        "Write `failed` under `status` for a run that failed."
    )
    add_runs_panel("next_runs")
taking.markdown("**1. Download the run sheet**")
has_runs = any(len(level) for level in study.levels)
with st.expander("Start a new plan from nothing" if has_runs else "Change the ranges and costs"):
    start.form(study)

advice: Advice | None = None
loop: dict[str, Any] = {}
with asking, widgets.guard():
    if goal == TOLERANCE:
        request = loop["stacking"] = stacking.choices(study) or {}
        if not (advice := interrupted()) and request and not busy():
            advice = stacking.show(study, step := stacking.step_for(study, request))
            with pictures:
                stacking.draw_bounds(study, step)
    elif phase(study) != "learning":
        advice = None if busy() else interrupted() or useful.first_runs(study)
    else:
        request = useful.choices(study)
        loop = {"criterion": request["criterion"], "outputs": request["outputs"]}
        advice = interrupted()
        # An emulator that is out of date would ask for runs that have just been made.
        if not (advice or busy() or state.project().out_of_date(emulator := widgets.need_emulator())):
            advice = useful.learn(study, emulator, request)
            with pictures:
                useful.draw_map(study, emulator, request, advice)

with taking:
    if advice:
        sheet.downloads(advice)
    else:
        st.caption("There are no runs to download at present.")
with running:
    run_panel(advice, **loop)
