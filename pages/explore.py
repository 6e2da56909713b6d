"""Explore: move the inputs and watch the prediction."""

import streamlit as st

from finefield.ui import widgets
from finefield.ui.explore import downloads, quantities, sweeps, truth
from finefield.ui.explore.viewer import live_viewer

st.title("Explore")
emulator = widgets.need_emulator()
view = live_viewer(emulator)

with st.container(horizontal=True, vertical_alignment="center"):
    truth.button(emulator)
    downloads.buttons(emulator, view)
truth.comparison(emulator, view)

st.subheader("Quantities at this design")
chosen = quantities.choose(emulator.study)
quantities.show(emulator, chosen, view.design)
sweeps.show(emulator, chosen, view.design)
