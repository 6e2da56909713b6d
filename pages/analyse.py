"""Which inputs matter, what their scatter does, and which of them explain a measurement."""

import streamlit as st

from finefield.ui import state, widgets
from finefield.ui.analyse import calibration, scatter, sensitivity

QUESTIONS = {"Sensitivity": sensitivity.show, "Tolerances": scatter.show, "Calibration": calibration.show}

st.title("Analyse")
emulator = widgets.need_emulator()
key = state.kept("analyse.question", "Sensitivity")
question = st.segmented_control("Analysis", list(QUESTIONS), key=key, required=True, label_visibility="collapsed")
QUESTIONS[question or "Sensitivity"](emulator)
