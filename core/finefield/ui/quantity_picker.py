"""Choosing several quantities: from a list, or by building another."""

import streamlit as st

from finefield.quantities import Quantity
from finefield.report.opening import readable, suggested
from finefield.study import Study
from finefield.ui import entry, state
from finefield.ui.markdown import md
from finefield.ui.quantity_builder import quantity_builder


def quantity_picker(study: Study, chosen: list[Quantity], key: str, builder: str) -> None:
    """Show `chosen`, and keep the texts of what the user makes of them under `key`. `builder` is the builder's key."""
    texts = [quantity.text for quantity in chosen]
    if st.session_state[state.kept(key, texts)] != texts:
        st.session_state[key] = texts

    def add() -> None:
        """The box is read here, since the click may be what commits it."""
        typed = [each.text for each in readable(study, [st.session_state[builder].strip()])]
        st.session_state[key] = list(dict.fromkeys([*texts, *typed]))

    with st.container(horizontal=True, vertical_alignment="center"):
        options = list(dict.fromkeys([*state.memo(study, "suggested", lambda: suggested(study)), *texts]))
        entry.several("Quantities", options, key=key, label_visibility="collapsed", placeholder="Choose quantities")
        with st.popover("Build another", icon=":material/function:"), st.container(width=620):
            quantity_builder(study, builder)
            st.button("Add it", type="primary", on_click=add)
    if meanings := [f"{each.text} is {each.expression}." for each in chosen if each.expression != each.text]:
        st.caption(md(" ".join(meanings)))
