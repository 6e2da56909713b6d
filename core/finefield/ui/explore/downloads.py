"""Downloads of the field on screen."""

from functools import partial

import streamlit as st

from finefield.emulators import Emulator
from finefield.io import export
from finefield.ui.explore.viewer import View
from finefield.ui.widgets import file_name, md


def buttons(emulator: Emulator, view: View) -> None:
    """The files are written at the click, with every point of the mesh."""
    if view.field is None or (mesh := emulator.study.mesh(view.field)) is None:
        return
    formats = [("CSV", "text/csv", export.field_to_csv), ("VTU", "application/xml", export.field_to_vtu)]
    for name, mime, write in formats if mesh.located else formats[:1]:
        st.download_button(
            f"Field as {name}",
            partial(write, emulator, view.design[None], view.field),
            file_name(view.field, f".{name.lower()}"),
            mime,
            on_click="ignore",
            icon=":material/download:",
            help=f"The predicted {md(view.field)} at this design, with its standard deviation.",
        )
