"""The sidebar: the pages, the project, and the emulator in use."""

from contextlib import suppress
from dataclasses import replace

import streamlit as st

from finefield.emulators import KERNEL_TITLES, METHODS
from finefield.errors import FinefieldError
from finefield.examples import EXAMPLES
from finefield.io import project as files
from finefield.io.project import Project
from finefield.report import render
from finefield.ui import jobs, navigation, state, workspace
from finefield.ui.boundary import guard
from finefield.ui.explore import remembered
from finefield.ui.markdown import md
from finefield.ui.widgets import download, file_name
from finefield.ui.workspace import Handle

_JUST_DELETED = "_deleted"


def draw() -> None:
    with st.sidebar:
        with st.container(gap="xxsmall"):
            for name in navigation.PAGES:
                navigation.link(name)
        st.space("xsmall")
        with guard():
            _projects()
        # A project that cannot be read is reported once, by the page.
        with suppress(FinefieldError):
            _emulator(state.project())
            _report(workspace.titled(state.project(), state.handle().id))
        if jobs.under_way(state.handle()):
            _background()


@st.fragment(run_every=3)
def _background() -> None:
    for job in jobs.under_way(state.handle()):
        st.caption(f":material/hourglass_top: {md(job.label)} in the background")


def _projects() -> None:
    handle, titles = state.handle(), workspace.titles()
    if handle.id not in titles:
        titles = {handle.id: handle.read().title if handle.untouched_example else handle.id} | titles
    labels = workspace.labels(titles)
    # The key changes with the title, or the box would go on showing the old one.
    key = f"_project.{handle.id}.{labels[handle.id]}"

    def open_chosen() -> None:
        # A quick click can still send the box of the project before, which is gone.
        if key in st.session_state:
            state.ask_for(workspace.handle(st.session_state[key]))

    st.selectbox(
        "Project",
        list(labels),
        index=list(labels).index(handle.id),
        format_func=labels.__getitem__,
        key=key,
        on_change=open_chosen,
    )
    with st.container(horizontal=True, gap="xsmall"):
        with st.popover("New", width="stretch", key=f"_new.{handle.id}"):
            _new_project()
        with st.popover("Manage", width="stretch", key=f"_manage.{handle.id}"):
            _manage(handle, titles[handle.id])


def _new_project() -> None:
    with st.form("_new_project", border=False):
        name = st.text_input("Name of the new project", max_chars=100, placeholder="My design")
        if st.form_submit_button("Create an empty project", type="primary"):
            _open(workspace.create(Project(name=name.strip())))
    for name, example in EXAMPLES.items():
        if st.button(f"Example: {md(example.title)}", icon=":material/science:", type="tertiary"):
            _open(workspace.of_example(name))
    upload = st.file_uploader(
        "Open a project file",
        key=f"_upload.{state.handle().id}",
        help=f"For a file over the limit, copy it into {md(state.handle().workspace)} instead.",
    )
    if upload is not None:
        with guard():
            _open(workspace.open_upload(upload, upload.name))


def _open(handle: Handle) -> None:
    state.switch(handle)
    navigation.go("data")


def _manage(handle: Handle, title: str) -> None:
    with st.form("_rename", border=False):
        name = st.text_input("Name of this project", title, max_chars=100)
        if st.form_submit_button("Rename"):
            handle.update(lambda project: replace(project, name=name.strip()))
            st.rerun()
    st.download_button(
        "Download the project",
        lambda: files.as_bytes(handle.read()),
        file_name(title, ".h5"),
        "application/x-hdf5",
        on_click="ignore",
        icon=":material/download:",
    )
    st.caption(f"Every change is saved as you work, in {md(handle.path)}")
    busy = bool(jobs.under_way(handle))
    if handle.path.exists() and st.button("Delete the project", icon=":material/delete:", disabled=busy):
        key = handle.delete()
        state.switch(workspace.of_example())
        st.session_state[_JUST_DELETED] = key
        navigation.go("data")
    if deleted := workspace.deleted():
        key = st.selectbox("Deleted projects", list(deleted), format_func=deleted.__getitem__)
        if st.button("Restore the project", icon=":material/restore_from_trash:"):
            _open(workspace.restore(key))


def offer_undo() -> None:
    """Say which project was deleted, until the session moves to another."""
    key = st.session_state.get(_JUST_DELETED)
    if key is None or (title := workspace.deleted().get(key)) is None:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.info(f"“{md(title)}” was deleted. You can also restore it later, under Manage.", icon=":material/delete:")
        if st.button("Undo", "_undelete", icon=":material/undo:"):
            _open(workspace.restore(key))


def _emulator(project: Project) -> None:
    if not project.emulators:
        return
    labels = {
        name: "Out of date: " * project.out_of_date(emulator) + METHODS[name].title
        for name, emulator in project.emulators.items()
    }
    active = project.emulator().method
    key = f"_emulator.{labels[active]}.{len(labels)}"

    def use() -> None:
        if key in st.session_state:  # as for the project's box
            state.update(lambda latest: replace(latest, active=st.session_state[key]))

    st.selectbox(
        "Emulator in use",
        list(labels),
        index=list(labels).index(active),
        format_func=labels.__getitem__,
        key=key,
        on_change=use,
    )
    if kernel := project.emulator().setup.kernel:
        st.caption(f"Kernel: {KERNEL_TITLES[kernel]}")


def _report(project: Project) -> None:
    if not project.emulators:
        return

    opening = remembered.opening()
    download(
        "Download a report",
        lambda: render(project, opening=opening).encode(),
        file_name(project.title, ".html"),
        "_report",
        help="One file that opens offline, with live sliders. It contains the model: share it as you would the data.",
        width="stretch",
    )
