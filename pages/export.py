"""Export: take the emulator to a system simulation, a controller or a script."""

import streamlit as st

from finefield.ui import export, jobs, widgets

st.title("Export")
emulator = widgets.need_emulator()
st.caption(
    "An exported model runs without Finefield. It gives what you choose here, with 95% intervals and a flag for "
    "designs outside the runs."
)

busy = jobs.running(export.JOB)
with st.container(border=True):
    choice = export.choose(emulator)
    if st.button("Build the file", icon=":material/build:", disabled=busy or not (choice.quantities or choice.fields)):
        export.start(choice)
if not jobs.watch(export.JOB, now=choice.sources) and busy:
    st.rerun()
export.offer(choice)
