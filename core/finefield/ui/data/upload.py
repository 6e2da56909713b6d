"""Uploading files, checking what was made of them, and saving them as a study or as further runs."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from io import BytesIO

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from finefield import changes
from finefield.changes import Losses, Unagreed, uploads
from finefield.errors import FinefieldError
from finefield.io.disk import is_project
from finefield.io.formats import Source
from finefield.io.formats.source import EXPORT_LESS
from finefield.io.importing import Recipe
from finefield.io.importing.recipe import TEST
from finefield.io.project import Project
from finefield.study import Study
from finefield.study.arrays import listing
from finefield.ui import state, workspace
from finefield.ui.data import changing, runs, summary
from finefield.ui.data.reading import ImportPreview, read, show
from finefield.ui.data.tray import Tray
from finefield.ui.scripts import script
from finefield.ui.widgets import md

_AUTOMATIC = "Work it out"
_APART, _MORE = "A new project", "More runs for this project's study"
_INSTEAD = "This project's study, in place of what it has"
# Saving folds the preview away, which would leave the window part-way down the study, past the link to Train.
_TO_THE_TOP = """
const rise = ({ target }) =>
  target.closest?.(".st-key-save-study button")?.closest('[data-testid="stMain"]')?.scrollTo(0, 0);
export default () => {
  document.addEventListener("click", rise);
  return () => document.removeEventListener("click", rise);
};
"""


def new_study_panel() -> None:
    """The whole way from files to a study."""
    tray = Tray(state.handle(), "study")
    _uploader(tray, ["coarse", "middle", "fine", TEST], after=partial(_refresh, tray))
    if not tray.sources():
        return
    project, reading = state.project(), read(tray, tray.choices() or Recipe(), None)
    study = None if reading is None else reading.study
    saved = reading is not None and _is_saved(project, reading)
    with st.expander("What was read from the files", expanded=not saved):
        show(tray, reading)
    _unsaved(tray)
    if reading is None or study is None or saved:
        return
    with st.container(border=True):
        st.markdown(f"These files give {summary.headline(study)}. Check them, then save them as the study.")
        if len(study.levels) == 1:
            st.info("All these runs are at one level. If some are coarse and some fine, set each file's level above.")
        summary.morphs(study)
        _offer(tray, project, study, reading.draft.recipe)
        summary.left_out(study)
        summary.notes(study.notes, "data.preview")
        summary.variables(study)
        runs.show(study, "data.preview")


def _is_saved(project: Project, reading: ImportPreview) -> bool:
    if (study := reading.study) is None:
        return False
    return state.memo(project, state.token(study), lambda: uploads.is_saved(project, study, reading.draft.recipe))


def _offer(tray: Tray, project: Project, study: Study, recipe: Recipe) -> None:
    """The button that saves the upload. Unless the user chooses otherwise, it drops no run of this project."""
    old = project.study
    losses = state.memo(study, ("losses", old and state.token(old)), lambda: uploads.losses_of(project, study, recipe))
    where = _APART if losses.drops else _INSTEAD
    if losses.drops and old is not None and not old.origin:
        changing.warn(losses, "These files do not hold all of this project's study. If they took its place:")
        options = [_APART, *[_MORE] * (len(old.declared) == len(study.declared)), _INSTEAD]
        where = st.radio("Save them as", options, key=f"study.where.{hash(losses)}")
    elif not losses.drops:
        changing.warn(losses)
    script(_TO_THE_TOP, "to_the_top", "study.top")
    with st.container(horizontal=True, vertical_alignment="center", key="save-study"):
        if where == _APART:
            st.button("Use this study", type="primary", on_click=_save_apart, args=(tray, study, recipe))
            st.caption("It opens as a new project, and this one is kept.")
        elif where == _MORE:
            st.button("Check them as more runs", type="primary", on_click=_pass_on, args=(tray,))
            st.caption("They move to “Add more runs to this study”, below. Nothing is saved yet.")
        else:
            label = "Replace this project's runs" if losses.drops else "Use this study"
            st.button(label, type="primary", on_click=_save, args=(tray, study, recipe, losses))
            if old is not None:
                st.caption("It takes the place of this project's study. Undo brings that back.")


def waiting_to_be_added() -> bool:
    return bool(Tray(state.handle(), "more").sources())


def add_runs_panel(key: str) -> None:
    """Add a filled-in run sheet, or new exports, to the project's study."""
    tray, project = Tray(state.handle(), "more"), state.project()
    study = project.need_study()
    if added := st.session_state.pop(f"{key}.added", None):
        st.success(added)
    _uploader(tray, [*(level.name for level in study.levels), TEST])
    if not tray.sources():
        return
    show(tray, reading := read(tray, tray.choices() or changes.recipe_of(project), study))
    _unsaved(tray)
    if reading is None or (grown := reading.study) is None:
        return
    if grown.runs == study.runs:
        st.info("The study already has every run in these files.")
        return
    losses = state.memo(grown, "losses", lambda: Losses.between(study, grown))

    def save() -> None:
        if _agreed(tray, partial(changes.add_files, draft=reading.draft, seen=study), losses):
            tray.clear()
            now = summary.headline(state.project().need_study())
            st.session_state[f"{key}.added"] = f"The runs were added. The study has {now}."

    st.markdown(f"The study has {summary.headline(study)}. With these files it will have {summary.headline(grown)}.")
    changing.warn(losses, "These files change runs that the study has. The earlier results are kept, to restore.")
    summary.morphs(grown)
    summary.notes([note for note in grown.notes_since(study) if note.kind != "replaced"], key)
    label = "Add these runs" + ", and replace the earlier ones" * any(each.kind != "unused" for each in losses.runs)
    st.button(label, f"{key}.add", type="primary", on_click=save)


def _uploader(tray: Tray, levels: list[str], after: Callable[[], None] | None = None) -> None:
    """Each drop goes to the tray and the widget starts afresh, so that no upload is held in memory."""
    turn = st.session_state.setdefault(f"{tray.key}.turn", 0)
    key = f"{tray.key}.upload.{turn}"

    def store() -> None:
        level = st.session_state[f"{tray.key}.level"]
        st.session_state[f"{tray.key}.turn"] += 1
        try:
            if _store(tray, st.session_state[key], "" if level == _AUTOMATIC else f"{level}/") and after is not None:
                after()
        except FinefieldError as error:
            st.session_state[f"{tray.key}.refusal"] = str(error)

    st.file_uploader(
        "Solver exports, tables or arrays, singly or in a zip",
        accept_multiple_files=True,
        key=key,
        on_change=store,
        help="COMSOL, Fluent, Workbench, OpenFOAM, ParaView, Tecplot, VTU, CSV, text, Excel, NPY, NPZ, MAT or HDF5.",
    )
    # The browser turns away a file past the limit before it reaches Python, so the way round has to stand here.
    st.caption(f"If a file is past the limit, split its runs over several files. {EXPORT_LESS}")
    if refusal := st.session_state.pop(f"{tray.key}.refusal", None):
        st.error(md(refusal), icon=":material/error:")
    st.radio(
        "Level of the next files that you drop",
        [_AUTOMATIC, *levels],
        format_func=md,
        key=f"{tray.key}.level",
        horizontal=True,
        help="Names such as coarse_inputs.csv say it already, and so do meshes of different sizes.",
    )


def _store(tray: Tray, dropped: list[UploadedFile], folder: str) -> bool:
    """Keep all of the uploads or none. True if they are all new versions of files that were there."""
    if twice := [name for name, count in Counter(upload.name for upload in dropped).items() if count > 1]:
        raise FinefieldError(f"Several files are called {listing(twice)}. Zip their folders, and upload the zip.")
    for upload in dropped:
        Source(upload.name, upload.size, BytesIO).check_size()
        _refuse_project(upload)
    before, names = {source.name for source in tray.sources()}, {folder + upload.name for upload in dropped}
    for upload in dropped:
        tray.put(folder + upload.name, upload)
    if (chosen := tray.choices()) is not None and chosen.skip:
        every = tray.sources()
        tray.choose(uploads.unskipped(chosen, every, [source for source in every if source.name in names]))
    return before >= names


def _refuse_project(upload: UploadedFile) -> None:
    if is_project(upload):
        raise FinefieldError(
            f"{upload.name} is a Finefield project, not a solver's results. To open it, press New in the sidebar and "
            "drop it on “Open a project file”."
        )
    upload.seek(0)


def _agreed(tray: Tray, change: changing.Change, losses: Losses) -> bool:
    """Save a change whose `losses` were on screen, or leave the reason for `_unsaved` to show."""
    try:
        changes.save(state.handle(), change, losses)
    except Unagreed:
        st.session_state[f"{tray.key}.unsaved"] = (
            "Nothing was saved, since the project's runs changed after this page was drawn, perhaps in another tab. "
            "The page now shows what saving would do."
        )
    except FinefieldError as error:
        st.session_state[f"{tray.key}.unsaved"] = str(error)
    return f"{tray.key}.unsaved" not in st.session_state


def _unsaved(tray: Tray) -> None:
    if reason := st.session_state.pop(f"{tray.key}.unsaved", None):
        st.error(md(reason), icon=":material/error:")


def _pass_on(tray: Tray) -> None:
    tray.pour_into(Tray(state.handle(), "more"))


def _save(tray: Tray, study: Study, recipe: Recipe, losses: Losses) -> None:
    if _agreed(tray, lambda project: _named(changes.use_upload(project, study, recipe), tray), losses):
        _accept_answers(tray, recipe)


def _named(project: Project, tray: Tray) -> Project:
    return workspace.titled(project, tray.handle.id).named(tray.title())


def _accept_answers(tray: Tray, recipe: Recipe) -> None:
    """Saving with the suggested answers on screen makes them the user's."""
    tray.choose(replace(tray.choices() or Recipe(), answers=recipe.answers))


def _save_apart(tray: Tray, study: Study, recipe: Recipe) -> None:
    handle = workspace.create(changes.use_upload(Project(), study, recipe).named(tray.title()))
    _accept_answers(tray, recipe)
    tray.move_to(handle)
    state.ask_for(handle)


def _refresh(tray: Tray) -> None:
    """New versions of the study's own files take effect at once, so that no page goes on with the old ones."""
    if state.project().study is None:
        return
    reading = ImportPreview.of(tray, tray.choices() or Recipe(), None)
    if reading.study is not None:
        change = partial(uploads.use_if_update, study=reading.study, draft=reading.draft)
        changes.save(state.handle(), change, agreed=None)
