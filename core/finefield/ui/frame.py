"""What every page is drawn in."""

from contextlib import suppress
from contextvars import ContextVar

import streamlit as st
from streamlit.runtime.scriptrunner import RerunException, StopException, get_script_run_ctx

from finefield.examples import EXAMPLES, example_of
from finefield.resources import resource
from finefield.ui import boundary, navigation, sidebar, state, workspace
from finefield.ui.markdown import md

_drawing = ContextVar("drawing", default=False)


def main() -> None:
    """One run of the dashboard's script."""
    assets = resource("assets")
    st.set_page_config(page_icon=str(assets / "icon.svg"), layout="wide", initial_sidebar_state=250)
    st.logo(str(assets / "logo.svg"), size="large", icon_image=str(assets / "icon.svg"))
    st.html(assets / "theme.css")
    home = st.Page(lambda: navigation.go("data"), title="Finefield", default=True)
    page = st.navigation([home, *map(navigation.page, navigation.PAGES)], position="hidden")
    st.set_page_config(page_title=f"{page.title} · Finefield")
    marker = _drawing.set(True)
    try:
        with boundary.guard():
            _draw(page)
    finally:
        _drawing.reset(marker)


def _draw(page: st.Page) -> None:
    if (missing := state.attach()) is not None:
        st.session_state["_missing"] = missing
    with state.drawing(), suppress(navigation.PageEnded):
        if page.url_path:
            # Drawn first, because a page may end itself early.
            sidebar.draw()
            _notices(page)
        page.run()


def _notices(page: st.Page) -> None:
    if "_missing" in st.session_state:
        missing = md(st.session_state.pop("_missing")[:100])
        st.warning(f"This workspace has no project “{missing}”, so here is the example. Choose yours in the sidebar.")
    _unsaved()
    if page.url_path == "data":
        sidebar.offer_undo()
        _welcome()


def _unsaved() -> None:
    if not (reason := state.handle().why_unsaved):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning(
            f"**The latest results were not saved** ({md(reason)}). You can use and export them, or download the "
            "project under Manage, until Finefield stops. To keep them, free some space or mend the folder's "
            "permissions, and save again.",
            icon=":material/save:",
        )
        again = st.button("Save again")
    if again:
        with boundary.guard():
            state.update(lambda project: project)
            st.rerun()


def _welcome() -> None:
    study = state.project().study
    example = None if study is None else example_of(study)
    if example is None:
        return
    returning = not state.handle().path.exists() and bool(workspace.titles())
    own = "choose a saved project in the sidebar" if returning else "upload your own runs below"
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**Example: {md(example.title)}.** See its fields follow the sliders, or {own}.",
            width="stretch",
        )
        for other in EXAMPLES.values():
            if other.invitation and other is not example and st.button(other.invitation, help=other.description):
                state.switch(workspace.of_example(other.name))
                navigation.go("explore")
        if st.button("Explore the example", type="primary", icon=":material/arrow_forward:", icon_position="right"):
            navigation.go("explore")


def on_error(error: Exception) -> bool:
    """Show an error from a callback or a fragment, which Streamlit runs outside `main`."""
    boundary.show(error)
    context = get_script_run_ctx()
    if context is not None and not context.fragment_ids_this_run and not _drawing.get():
        # Streamlit skips the script after a callback fails, which would leave the page blank.
        with suppress(StopException, RerunException):
            main()
    return True
