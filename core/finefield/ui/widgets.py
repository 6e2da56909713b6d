"""Widgets that several pages share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from finefield.digits import column_digits
from finefield.emulators import Emulator
from finefield.io.project import SavedResult
from finefield.study import Study
from finefield.study.arrays import listing
from finefield.study.ranking import ranked_outputs
from finefield.ui import jobs, state, training
from finefield.ui.boundary import guard as guard
from finefield.ui.downloads import download as download
from finefield.ui.downloads import file_name as file_name
from finefield.ui.downloads import table_downloads as table_downloads
from finefield.ui.markdown import md as md
from finefield.ui.navigation import PAGES
from finefield.ui.navigation import go as go
from finefield.ui.navigation import link as link
from finefield.ui.navigation import stop as stop

CHART_CONFIG = {"displaylogo": False, "showSendToCloud": False, "modeBarButtonsToRemove": ["sendChartToCloud"]}


def prompt(text: str, page: str | None = None, label: str | None = None) -> None:
    """Say what to do next on a page that has nothing to show yet. `text` is Markdown."""
    with st.container(border=True):
        st.markdown(text)
        if page is not None:
            link(page, label or f"Go to {PAGES[page][0]}")


def need_study() -> Study:
    """The project's study. Without one, this says how to get one and ends the page."""
    study = state.project().study
    if study is None:
        prompt("This project has no runs yet. Upload your coarse and fine results, or try an example.", "data")
        link("next_runs", "No runs at all? Plan the first ones")
        stop()
    return study


def need_results() -> Study:
    """The project's study, if any of its runs has been made."""
    study = need_study()
    if not any(len(level) for level in study.levels):
        prompt("This study has no results yet. Download a run sheet, run it, and upload the results.", "next_runs")
        stop()
    return study


def need_emulator() -> Emulator:
    """The active emulator. Without one, this offers to train the default method and ends the page."""
    need_results()
    # A job that ends between the two looks at the project must not leave the page thinking that it has nothing.
    busy = jobs.running(training.JOB)
    project = state.project()
    if project.emulators:
        emulator = project.emulator()
        if project.out_of_date(emulator):
            _offer_retraining(emulator)
        return emulator
    if state.handle().untouched_example and not busy:
        with st.spinner("Training the default method on the example…", show_time=True):
            state.handle().train_example()
        st.rerun()
    if not training.watch():
        if busy or state.project().emulators:
            st.rerun()
        with st.container(border=True):
            st.markdown("This page needs an emulator, and none has been trained on these runs yet.")
            with st.container(horizontal=True, vertical_alignment="center"):
                st.button(
                    "Train the default method", type="primary", on_click=training.start, args=([training.DEFAULT],)
                )
                link("train", "Choose methods")
    stop()


def _offer_retraining(emulator: Emulator) -> None:
    st.warning(
        f"The emulator, {md(emulator.title)}, is out of date: the data has changed since it was trained. "
        "What this page shows comes from the earlier data.",
        icon=":material/history:",
    )
    if not training.watch():
        if not state.project().out_of_date(state.project().emulator()):
            st.rerun()
        st.button("Train again on the new data", on_click=training.again, args=(emulator,))


def out_of_date(item: SavedResult | Emulator, what: str = "This result") -> bool:
    """Warn if the data has changed since `item` was made, and say whether it has."""
    stale = state.project().out_of_date(item)
    if stale:
        st.warning(f"{md(what)} is out of date: the data has changed since it was made.", icon=":material/history:")
    return stale


def field_picker(study: Study, key: str, names: Sequence[str], label: str = "Field", about: Iterable[str] = ()) -> str:
    """Choose one of `names`, which are outputs of the study or their summaries.

    It opens on the main one, and turns to one of those that the page is `about` whenever they change.
    """
    names, about = ranked_outputs(study, names), set(about)
    wanted = [name for name in names if name in about]
    if wanted and st.session_state[state.kept(f"{key}.about", [])] != wanted:
        st.session_state[f"{key}.about"] = wanted
        st.session_state[state.kept(key, wanted[0])] = wanted[0]
    if st.session_state[state.kept(key, names[0])] not in names:
        st.session_state[key] = names[0]
    shown = {name: f"{name} ({unit})" if (unit := study.unit(name)) else name for name in names}
    return st.selectbox(label, names, key=key, format_func=shown.__getitem__)


def say_if_moving(study: Study, outputs: Iterable[str]) -> None:
    """Explain why there is no map of these outputs."""
    if moving := [name for name in outputs if study.moves(name)]:
        st.caption(md(f"The region of {listing(moving, 4)} changes with the design, so there is no map of it here."))


def say_if_coarse(study: Study, outputs: Iterable[str]) -> None:
    """Warn of outputs whose predictions are not of the finest level."""
    finest = max((index for index, level in enumerate(study.levels) if len(level)), default=0)
    for name in outputs:
        if (having := study.levels_with(name)) and having[-1] < finest:
            own, fine = study.levels[having[-1]].name, study.levels[finest].name
            text = f"No {fine} run has '{name}'. Its prediction and interval are for the {own} level."
            st.caption(f":material/warning: {md(text)}")


def figures(values: Mapping[str, str]) -> None:
    """A row of large numbers by their titles. It wraps, where columns would clip them."""
    with st.container(horizontal=True, gap="medium"):
        for title, value in values.items():
            st.metric(md(title), md(value), width="content")


def number_columns(table: pd.DataFrame, titles: Mapping[str, str] | None = None) -> dict[str, Any]:
    """The `column_config` that gives each column of numbers enough digits."""
    return {
        name: st.column_config.NumberColumn((titles or {}).get(name), format=f"%.{column_digits(column)}g")
        for name, column in table.select_dtypes("number").items()
    }


def chart(figure: Figure, key: str | None = None, **options: Any) -> Any:
    """Draw a Plotly figure, without the buttons that lead to Plotly's own site."""
    return st.plotly_chart(figure, key=key, config=CHART_CONFIG | options.pop("config", {}), **options)
