import io
import itertools
import threading
import time
from dataclasses import replace

import pytest
from streamlit.testing.v1 import AppTest

import finefield as ff
from finefield.emulators import METHODS
from finefield.io import project as files
from finefield.ui import boundary, jobs, navigation, workspace


def click(at, label):
    return next(button for button in at.button if button.label == label).click().run()


def box(at, label):
    return next(widget for widget in at.selectbox if widget.label == label)


def text(at):
    return " ".join(each.value for kind in (at.markdown, at.caption, at.error, at.warning) for each in kind)


@pytest.mark.parametrize("page", [name for name in navigation.PAGES if name not in ("data", "next_runs")])
def test_an_empty_page_says_what_to_do_next(open_page, page):
    assert "Upload your coarse and fine results" in text(open_page(page, project=files.Project()))


def test_training_saves_each_method_and_reports_one_that_does_not_suit(open_page, plate, monkeypatch):
    def refuse(_):
        raise ff.FinefieldError("It needs more runs.")

    monkeypatch.setitem(METHODS, "rna", replace(METHODS["rna"], trainer=refuse))
    at = open_page("train", study=plate)
    at.multiselect[0].set_value(["sc", "rna", "fine-only"]).run()
    at = open_page.settle(click(at, "Train"))
    assert set(open_page.project().emulators) == {"sc", "fine-only"}
    assert open_page.project().active == "sc"
    assert at.error[0].value == "**Recursive non-additive** was not trained. It needs more runs."

    box(at, "Emulator in use").select("fine-only").run()
    assert open_page.project().active == "fine-only"
    at.button(key="use.sc").click().run()
    assert box(at, "Emulator in use").value == "sc"
    box(at, "Emulator in use").select("fine-only").run()
    at.button(key="remove.fine-only").click().run()
    assert list(open_page.project().emulators) == ["sc"] and open_page.project().active == "sc"


def test_choices_survive_a_page_switch_and_a_new_session(open_page, plate):
    at = open_page("train", study=plate)
    at.multiselect[0].set_value(["rna"]).run()
    open_page.goto(at, "validate")
    assert open_page.goto(at, "train").multiselect[0].value == ["rna"]
    assert open_page("train").multiselect[0].value == ["rna"]
    assert open_page("train", study=plate).multiselect[0].value == ["auto"]


def test_changed_data_marks_the_emulator_out_of_date_until_it_is_trained_again(open_page, plate, plate_emulator):
    at = open_page("train", study=plate.subset([None, range(8)]), emulator=plate_emulator)
    assert "out of date" in text(at) and box(at, "Emulator in use").options == ["Out of date: Automatic blend"]
    at = open_page.settle(click(at, "Train again"))
    assert "out of date" not in text(at)
    assert len(open_page.project().emulator().study.levels[1]) == 8


def test_projects_are_made_renamed_switched_and_deleted(open_page, plate):
    at = open_page("train", study=plate)
    next(field for field in at.text_input if field.label == "Name of this project").set_value("Pump")
    click(at, "Rename")
    assert open_page.project().name == "Pump" and open_page.project().study.fingerprint == plate.fingerprint
    next(field for field in at.text_input if field.label == "Name of the new project").set_value("Valve")
    click(at, "Create an empty project")
    assert box(at, "Project").options == ["Valve", "Pump"]
    assert at.session_state["_handle"].read().study is None
    box(at, "Project").select(open_page.handle.id).run()
    assert at.session_state["_handle"] == open_page.handle
    click(at, "Delete the project")
    assert list(workspace.titles().values()) == ["Valve"]
    assert [files.read(path).name for path in open_page.handle.workspace.glob("deleted/*.h5")] == ["Pump"]
    click(at, "Undo")
    assert open_page.project().name == "Pump" and at.session_state["_handle"] == open_page.handle


def test_a_deleted_project_comes_back_beside_one_that_took_its_place(open_page, plate):
    open_page("train", study=plate)
    handle = workspace.handle("timed")
    ff.save(plate, handle.path)
    handle.path.with_suffix(".runs").mkdir()
    key = handle.delete()
    files.update(handle.path, lambda _: files.Project("Newer"))
    back = workspace.restore(key)
    assert (handle.read().title, back.read().title) == ("Newer", "timed")
    assert back.read().study.fingerprint == plate.fingerprint and back.path.with_suffix(".runs").is_dir()
    for gone in (key, "../timed"):
        with pytest.raises(ff.FinefieldError, match="no longer in the folder"):
            workspace.restore(gone)


def test_a_file_goes_by_its_own_name_if_it_has_no_other(open_page, plate):
    at = open_page("train", study=plate)
    for stem, name in {"timed": "", "mine": "Pump", "yours": "Pump"}.items():
        ff.save(replace(plate, name=name), workspace.handle(stem).path)
    assert set(box(at.run(), "Project").options) == {"Untitled project", "timed", "Pump (mine.h5)", "Pump (yours.h5)"}


def test_the_yardstick_is_the_last_to_take_over(open_page, plate, plate_emulator):
    project, stale = files.Project(study=plate), ff.fit(plate.subset([None, range(8)]), "sc")
    for emulator in (ff.fit(plate, "fine-only"), stale, ff.fit(plate, "resgp"), plate_emulator):
        project = project.with_emulator(emulator)
    at = open_page("train", project=project)
    for removed, following in [("auto", "resgp"), ("resgp", "sc"), ("sc", "fine-only")]:
        at.button(key=f"remove.{removed}").click().run()
        assert open_page.project().emulator().method == following


def test_an_uploaded_project_becomes_a_new_one_and_a_broken_upload_leaves_nothing(open_page, plate_emulator, tmp_path):
    ff.save(plate_emulator, tmp_path / "cell.h5")
    whole = (tmp_path / "cell.h5").read_bytes()
    with pytest.raises(ff.FinefieldError, match="The uploaded file is incomplete"):
        workspace.open_upload(io.BytesIO(whole[:-100]), "cell.h5")
    assert not [path for path in (tmp_path / "workspace").rglob("*") if path.is_file()]
    handle = workspace.open_upload(io.BytesIO(whole), "../cell.h5")
    assert workspace.titles() == {handle.id: "cell"} and handle.read().emulator().method == "auto"


def test_the_url_cannot_name_a_file_outside_the_workspace(open_page, plate, tmp_path):
    at = open_page("train", study=plate)
    ff.save(plate, tmp_path / "secret.h5")
    for name in ("../secret", str(tmp_path / "secret"), "x" * 500, "a\0b"):
        at.query_params["project"] = name
        assert "has no project" in open_page.goto(at, "train").warning[0].value
        assert at.session_state["_handle"].read().study.origin == "sofc"
    assert list(workspace.titles()) == [open_page.handle.id], "a visit to the example leaves no file"


def test_a_damaged_project_is_one_message_and_the_sidebar_still_works(open_page, plate):
    at = open_page("train", study=plate)
    open_page.handle.path.write_bytes(open_page.handle.path.read_bytes()[:3000])
    at.run()
    assert len(at.error) == 1 and "incomplete or damaged" in at.error[0].value
    click(at, "Create an empty project")
    assert not at.error


def test_a_fault_is_logged_and_not_shown(caplog):
    at = AppTest.from_string("from finefield.ui.boundary import guard\nwith guard():\n    {}['secret']").run(timeout=60)
    assert not at.exception and boundary.UNEXPECTED in at.error[0].value and "secret" not in at.error[0].value
    assert "secret" in caplog.text


def test_a_stopped_job_keeps_its_last_snapshot_and_a_failed_one_changes_nothing(open_page):
    handle, begun, closed = workspace.create(files.Project()), threading.Event(), []

    def count():
        try:
            for step in itertools.count(1):
                yield step
                begun.set()
                time.sleep(0.001)
        finally:
            closed.append(step)

    def fail():
        yield 0
        raise ff.FinefieldError("No good.")

    def finish(project, last):
        return replace(project, name=str(last))

    job = jobs.Job(handle, count(), finish, "Counting")
    begun.wait()
    job.stop()
    job.wait()
    assert closed == [job.last] and handle.read().name == str(job.last)
    failed = jobs.Job(handle, fail(), finish, "Failing")
    failed.wait()
    assert failed.error == "No good." and handle.read().name == str(job.last)
