"""Correcting the saved study's names, units and costs, and removing an empty level."""

from functools import partial

import streamlit as st

from finefield import changes
from finefield.changes.corrections import empty_levels
from finefield.changes.following import units_of
from finefield.digits import exact
from finefield.study import Study
from finefield.ui import entry
from finefield.ui.data.changing import attempt
from finefield.ui.data.units import fellows
from finefield.ui.widgets import md


def costs(study: Study) -> None:
    def save(name: str, key: str) -> None:
        text, place = st.session_state.pop(key), f"The cost of a {name} run"
        attempt(lambda project: changes.correct(project, costs={name: entry.cell(text, place)}))

    with st.container(horizontal=True):
        for index, level in enumerate(study.fidelities):
            key = f"data.cost.{index}.{level.cost}"
            st.text_input(
                f"Cost of a {md(level.name)} run",
                exact(level.cost),
                key=key,
                on_change=save,
                args=(level.name, key),
                width=200,
                help="In any unit, such as minutes. Next runs weighs what a run teaches against this.",
            )


def names(study: Study) -> None:
    units, levels = units_of(study), [each.name for each in study.fidelities]
    key = f"data.labels.{hash((*units.items(), *levels))}"

    def save() -> None:
        # Only what was typed over, so that another tab's corrections stand.
        def typed(part: str, shown: dict[str, str]) -> dict[str, str]:
            now = {name: st.session_state[f"{key}.{part}.{name}"] for name in shown}
            return {name: text for name, text in now.items() if text != shown[name]}

        same = partial(zip, strict=True)
        given = typed("unit", units)
        shared = {
            other: unit
            for name, unit in given.items()
            for other in fellows(name, study.outputs)
            if units[other] == units[name]
        }
        new = typed("name", dict(same(units, units))), shared | given, typed("level", dict(same(levels, levels)))
        attempt(lambda project: changes.correct(project, *new))

    with st.form(key, border=False):
        for name, unit in units.items():
            with st.container(horizontal=True):
                kind = "input" if name in study.input_names else "output"
                st.text_input(md(f"Name of the {kind} {name}"), name, 200, f"{key}.name.{name}", width=360)
                st.text_input(
                    md(f"Unit of {name}"), unit, 60, f"{key}.unit.{name}", placeholder="not stated", width=240
                )
        with st.container(horizontal=True):
            for name in levels:
                st.text_input(md(f"Name of the level {name}"), name, 100, f"{key}.level.{name}", width=240)
        st.caption(
            "No number is converted, and the emulators are kept. Files and simulators may go on using the old names. "
            "One unit serves all of a vector's or tensor's components."
        )
        st.form_submit_button("Save the names and units", on_click=save)


def removal(study: Study) -> None:
    """A button for each empty level of a study that has runs."""
    if any(map(len, study.levels)):
        for name in empty_levels(study):
            with st.container(border=True, horizontal=True, vertical_alignment="center"):
                st.markdown(f"The level **{md(name)}** has no runs yet.", width="content")
                change = partial(changes.remove_level, name=name)
                st.button("Remove this level", f"data.level.{name}", on_click=attempt, args=(change,))
