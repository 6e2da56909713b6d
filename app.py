"""`streamlit run app.py` opens the dashboard, as the command `finefield` does."""

import streamlit as st

from finefield.ui import frame, server

app = st.App(frame.main, **server.options())
