"""The most useful runs: a first plan, pivoting or active learning, as the study allows."""

from dataclasses import replace
from typing import Any

import streamlit as st

from finefield.advice import CRITERIA, DEFAULT_CRITERION, MAX_BATCH, Advice, criterion_map, phase, suggest
from finefield.advice.plans import counts_for
from finefield.emulators import Emulator
from finefield.plots.advice import criterion_figure
from finefield.study import Study
from finefield.study.domain import Domain
from finefield.study.ranking import incidental, ranked_outputs
from finefield.ui import entry, state, widgets
from finefield.ui.next_runs import sheet
from finefield.ui.widgets import md

_BUDGET = "In the same unit as the levels' costs."
_AIMS = {
    "alc": "Most gain for the cost",
    "almc": "Least certain design",
    "ald": "Largest source of variance",
    "alm": "Each level's own variance",
}


def first_runs(study: Study) -> Advice:
    """Advice for a study with too few fine runs to train on."""
    with st.container(horizontal=True):
        if phase(study) == "plan":
            usual = sum(n * level.cost for n, level in zip(counts_for(study, None, None), study.levels, strict=True))
            budget = entry.number("Budget", f"next_runs.plan.{usual}", usual, least=0, help=_BUDGET, width=200)
            request: dict[str, Any] = {"budget": budget}
        else:
            request = {"n": entry.whole("Fine runs to choose", "next_runs.pivots", 10, 1, MAX_BATCH, width=200)}
    advice = state.memo(study, ("suggest", *request.items()), lambda: suggest(study, **request))
    st.markdown(md(advice.summary))
    sheet.show(advice)
    return advice


@entry.checked()
def choices(study: Study) -> dict[str, Any]:
    """The arguments for `suggest`."""
    outputs = state.kept("next_runs.outputs", [])
    st.session_state[outputs] = [name for name in st.session_state[outputs] if name in study.outputs]
    count, limit, rule, which = st.columns([3, 3, 5, 4])
    with count:
        n = entry.whole("Designs", "next_runs.n", 4, 1, MAX_BATCH)
    with limit:
        budget = entry.optional("Budget", "next_runs.budget", least=0, placeholder="No limit", help=_BUDGET)
    meanings = "\n".join(f"- **{name}**: {meaning}" for name, meaning in CRITERIA.items())
    key = state.kept("next_runs.criterion", DEFAULT_CRITERION)
    criterion = rule.selectbox(
        "Choose by",
        list(CRITERIA),
        key=key,
        format_func=lambda name: f"{_AIMS[name]} ({name})",
        help=f"If in doubt, keep the first.\n\n{meanings}",
    )
    left = incidental(study)
    with which:
        every = f"All but {', '.join(left)}" if 0 < len(left) < len(study.outputs) else "All"
        options = ranked_outputs(study, study.outputs)
        names = entry.several("Outputs to learn", options, key=outputs, placeholder=every)
    return {"n": n, "budget": budget, "criterion": criterion, "outputs": tuple(names) or None}


def learn(study: Study, emulator: Emulator, request: dict[str, Any]) -> Advice:
    key = ("suggest", state.token(emulator), *request.items())
    # Costs and failed designs can change without putting the emulator out of date.
    advice = state.memo(study, key, lambda: suggest(replace(emulator, study=study), **request))
    st.markdown(md(advice.summary))
    sheet.show(advice)
    return advice


def draw_map(study: Study, emulator: Emulator, request: dict[str, Any], advice: Advice) -> None:
    criterion, outputs = request["criterion"], request["outputs"]
    free = [
        study.input_names[column] for column in Domain.whole(study.space).free if not study.inputs[column].is_choice
    ]
    if not free:
        return
    st.subheader("Where a run would help most")
    across, first = free, advice.suggestions[0].design if advice else None
    if len(free) > 2:
        key = state.kept("next_runs.across", free[:2])
        st.session_state[key] = [name for name in st.session_state[key] if name in free]
        across = st.multiselect("Inputs on the map", free, key=key, max_selections=2, width=480) or free[:2]
    key_of_map = ("map", state.token(emulator), criterion, outputs, *across, first is None or first.tobytes())
    found = state.memo(
        study,
        key_of_map,
        lambda: criterion_map(replace(emulator, study=study), criterion, across, first, outputs=outputs),
    )
    widgets.chart(criterion_figure(found, study, advice), "next_runs.map")
    text = "What one run at a new design would be worth, before any of the suggested runs is made."
    if len(across) < sum(not each.fixed for each in study.inputs):
        text += f" The other inputs are {'as in the first row' if advice else 'at mid-range'}; the marks ignore them."
    st.caption(md(text))
