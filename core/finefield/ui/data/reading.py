"""What a tray's files are read as, with the means to correct that."""

import re
from dataclasses import dataclass, replace

import streamlit as st

from finefield.errors import FinefieldError
from finefield.io.importing import Draft, Files, Recipe, propose, read_files
from finefield.study import Study
from finefield.study.arrays import listing
from finefield.ui import widgets
from finefield.ui.data.corrections import Corrections
from finefield.ui.data.tray import Tray
from finefield.ui.widgets import md

_COMMAND_HINT = re.compile(r" \(--[a-z -]+\)")


@dataclass(frozen=True, eq=False)
class ImportPreview:
    """`study` is what the files give, by themselves or added to `joins`. If they give none, `refusal` says why."""

    files: Files
    chosen: Recipe
    joins: Study | None
    draft: Draft
    study: Study | None
    refusal: str = ""

    @classmethod
    def of(cls, tray: Tray, chosen: Recipe, joins: Study | None) -> "ImportPreview":
        """Only the latest is remembered, as it may be large."""
        key, stamp = f"{tray.key}.read", (tray.stamp(), chosen.skip, chosen.encoding)
        if st.session_state.get(key, (None,))[0] != stamp:
            st.session_state[key] = stamp, read_files(tray.sources(), chosen.skip, chosen.encoding), None
        _, files, last = st.session_state[key]
        if last is None or last.chosen != chosen or last.joins is not joins:
            draft = propose(files, chosen, joins)
            try:
                last = cls(files, chosen, joins, draft, draft.accepted(joins))
            except FinefieldError as error:
                last = cls(files, chosen, joins, draft, None, str(error))
            st.session_state[key] = stamp, files, last
        return last


def read(tray: Tray, chosen: Recipe, joins: Study | None) -> ImportPreview | None:
    """None, and the reason on the page, if the files cannot even be opened."""
    with widgets.guard(), st.spinner("Reading the files"):
        return ImportPreview.of(tray, chosen, joins)
    return None


def show(tray: Tray, reading: ImportPreview | None) -> None:
    if reading is not None:
        with widgets.guard():
            _corrections(tray, reading)
    _removal(tray)


def _corrections(tray: Tray, reading: ImportPreview) -> None:
    files, chosen = reading.files, reading.chosen
    corrections = Corrections(tray, files, chosen, reading.draft, reading.joins)
    if files.groups:
        corrections.files_table()
        corrections.questions()
    if reading.refusal:
        st.error(md(_COMMAND_HINT.sub("", reading.refusal)), icon=":material/error:")
    if files.problems:
        without = replace(chosen, skip=(*chosen.skip, *files.problems))
        label = f"Go on without {md(listing(list(files.problems), 3))}"
        st.button(label, f"{tray.key}.skip", on_click=tray.choose, args=(without,))
    # With a key it stays open, and on its tab, when an edit changes what is drawn above it.
    with st.expander("Correct columns, names, units and costs", key=f"{tray.key}.corrections"):
        tabs = st.tabs(["Columns", "Names and units", "Levels and costs", "Recipe"], key=f"{tray.key}.tabs")
        views = corrections.columns_table, corrections.names_table, corrections.levels_table
        for tab, view in zip(tabs, (*views, corrections.recipe_files), strict=True):
            with tab:
                view()


def _removal(tray: Tray) -> None:
    key = f"{tray.key}.remove"
    with st.container(horizontal=True):
        st.selectbox(
            "Remove a file",
            [source.name for source in tray.sources()],
            None,
            key=key,
            on_change=lambda: tray.remove(st.session_state.pop(key) or ""),
            placeholder="Remove a file",
            label_visibility="collapsed",
            width=360,
        )
        st.button("Remove all files", f"{key}.all", on_click=tray.clear)
