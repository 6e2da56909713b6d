"""Data: upload runs, check what was read, and see the study."""

import streamlit as st

from finefield.examples import example_of
from finefield.ui import state, widgets
from finefield.ui.data import changing, kinds, labels, noise, runs, starters, summary, upload
from finefield.ui.widgets import md

st.title("Data")
st.markdown("Drop in your coarse and fine results as your solver wrote them, with any test runs and run tables.")
# Whatever comes and goes has a container, so that the parts below it keep their place, and stay open or sorted.
with st.container(), widgets.guard():
    upload.new_study_panel()

project = state.project()
if (study := project.study) is not None:
    example = example_of(study)
    st.subheader(f"The example: {example.title}" if example else "Your study")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"It has {summary.headline(study)}.", width="content")
        if study.outputs:
            widgets.link("train", "Go on to Train")
        else:
            widgets.link("next_runs", "Plan the first runs")
    with st.container(), widgets.guard():
        if stale := ", ".join(each.title for each in project.emulators.values() if project.out_of_date(each)):
            st.warning(f"Out of date, since the data has changed: {md(stale)}. Train again.", icon=":material/history:")
        changing.undo_bar(project)
        labels.removal(study)
        summary.left_out(study)
        summary.morphs(study, saved=True)
        kinds.questions(study, "data")
        summary.notes(study.notes, "data.study", expanded=False)
        summary.variables(study)
    with st.container(), widgets.guard():
        runs.show(study, "data.study", saved=True)
    labels.costs(study)
    with st.expander("Correct names and units"):
        labels.names(study)
    with st.expander("Kinds of inputs, and rules"):
        kinds.form(study)
    if study.outputs:
        with st.expander("Noise in the results"):
            noise.form(study)
    with st.expander("Add more runs to this study", upload.waiting_to_be_added()), widgets.guard():
        upload.add_runs_panel("data")
else:
    widgets.link("next_runs", "No runs at all? Plan the first ones")

changing.ask()

st.subheader("Examples")
starters.examples()
st.subheader("Templates")
st.caption("Small studies that load as they are. Put your own numbers in, and upload the files or the zip.")
starters.templates()
