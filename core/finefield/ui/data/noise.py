"""Stating the noise in each level's results."""

import streamlit as st

from finefield import changes
from finefield.digits import exact, shown
from finefield.io.project import Project
from finefield.study import Study
from finefield.ui import entry
from finefield.ui.data.changing import attempt
from finefield.ui.widgets import md


def form(study: Study) -> None:
    stated = {
        (output, each.name): exact(each.noise[output]) if output in each.noise else ""
        for output in study.outputs
        for each in study.fidelities
    }
    key = f"data.noise.{hash(tuple(stated.items()))}"

    def save() -> None:
        typed = {place: st.session_state[f"{key}.{place}"].strip() for place in stated}

        def change(project: Project) -> Project:
            # Only what was typed over, so that another tab's statements stand.
            noise: dict[str, dict[str, float | None]] = {}
            for (output, level), text in typed.items():
                if text != stated[output, level]:
                    size = entry.cell(text, f"The noise of {output}", study.units[output]) if text else None
                    noise.setdefault(output, {})[level] = size
            return changes.state_noise(project, noise)

        attempt(change)

    with st.form(key, border=False):
        for output, unit in study.units.items():
            with st.container(horizontal=True):
                for index, level in enumerate(study.fidelities):
                    place, noise = (output, level.name), study.noise(output, index)
                    st.text_input(
                        md(f"Noise of {output} in a {level.name} run" + f" ({unit})" * bool(unit)),
                        stated[place],
                        key=f"{key}.{place}",
                        placeholder=f"{shown(noise.deviation, digits=2)} from repeats"
                        if noise and not noise.stated
                        else "not known",
                        width=300,
                    )
        st.caption(
            "The standard deviation of one measurement, at each point of a field. Where it is known, intervals are of "
            "the true value, without the noise. Train again after a change."
        )
        st.form_submit_button("Save the noise", on_click=save)
