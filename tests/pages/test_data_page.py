"""The Data page."""

import numpy as np
import pytest

import finefield as ff
from finefield import limits
from finefield.io import project as files
from finefield.io.project import Project
from finefield.ui import workspace
from tests.importing.layouts import DESIGNS, POINTS, arrays, assert_is_the_study, comsol, field, sweep, text


def drop(at, uploads, key="study"):
    uploader = next(each for each in at.file_uploader if each.key.startswith(f"{key}.upload"))
    payload = [(name, data.encode() if isinstance(data, str) else data, "text/plain") for name, data in uploads.items()]
    return uploader.set_value(payload).run()


def press(at, label):
    return next(button for button in at.button if button.label.startswith(label)).click().run()


def shown(at):
    return " ".join(each.value for kind in (at.markdown, at.error, at.warning, at.success) for each in kind)


def project_on_screen(at):
    return files.read(at.session_state["_handle"].path, fresh=True)


@pytest.fixture
def uploaded(open_page):
    return press(drop(open_page("data", project=Project()), arrays()), "Use this study")


def test_what_was_read_is_shown_before_it_is_saved_and_survives_a_reload(open_page):
    drop(open_page("data", project=Project()), arrays())
    at = open_page("data")
    assert "**25** coarse and **9** fine runs" in shown(at)
    assert open_page.project().study is None
    press(at, "Use this study")
    assert_is_the_study(open_page.project().study)


@pytest.mark.parametrize(
    ("start", "prefix", "title"),
    [
        (None, "Heat_sink-", "Heat sink"),
        (Project(), "", f"{min(arrays()).partition('.')[0]} and {len(arrays()) - 1} more"),
        (Project("Mine"), "Heat_sink-", "Mine"),
    ],
)
def test_a_project_with_no_name_takes_one_from_its_files(open_page, start, prefix, title):
    at = open_page("data", project=start or Project(study=ff.example("plate")))
    at = press(drop(at, {prefix + name: data for name, data in arrays().items()}), "Use this study")
    assert project_on_screen(at).title == title


def test_trial_stale_upload(open_page, uploaded):
    emulator = ff.fit(open_page.project().study, "sc")
    open_page.handle.update(lambda project: project.with_emulator(emulator))
    at = open_page.goto(open_page.goto(uploaded, "train"), "data")
    assert not open_page.project().out_of_date(emulator)
    drop(at, {"fine_F.csv": text(field("fine") + 100, ",")})
    project = open_page.project()
    assert project.out_of_date(project.emulator())
    assert f"Out of date, since the data has changed: {emulator.title}." in shown(at).replace("\\", "")
    assert ff.fit(project.study).predict([1.5, 2.5])["F"].mean[0, -1] == pytest.approx(427.5, abs=0.2)


def test_trial_oversized_upload(open_page, uploaded, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 10_000)
    at = drop(uploaded, {"fine_F.csv": "1," * 10_000})
    assert "the limit for a file is" in shown(at)
    assert "Split the runs" in shown(at)
    assert_is_the_study(open_page.project().study)
    assert not open_page("data").error


def test_a_damaged_file_is_named_and_can_be_left_out(open_page, uploaded):
    at = drop(uploaded, {"more.txt": sweep("fine")[:-60]})
    assert "more.txt" in at.error[0].value
    assert_is_the_study(open_page.project().study)
    assert not press(at, "Go on without").error


def test_an_upload_does_not_overwrite_runs_from_elsewhere(open_page, curves):
    at = press(drop(open_page("data", study=curves), arrays()), "Use this study")
    assert open_page.project().study.fingerprint == curves.fingerprint
    assert_is_the_study(project_on_screen(at).study)
    assert "fine_F.csv" in at.selectbox("study.remove").options


def test_the_level_can_be_said_for_files_that_do_not(open_page):
    at = open_page("data", project=Project())
    for level in DESIGNS:
        at.radio("study.level").set_value(level).run()
        drop(at, {name.split("_")[1]: data for name, data in arrays().items() if name.startswith(level)})
    press(at, "Use this study")
    assert_is_the_study(open_page.project().study)


def test_a_file_name_is_never_a_path(open_page, tmp_path):
    at = drop(open_page("data", project=Project()), {"../../../../fine.txt": sweep("fine")})
    assert "**9** fine runs" in shown(at)
    assert not list(tmp_path.rglob("fine.txt"))


def test_the_page_asks_for_the_part_of_complex_values(open_page):
    export = comsol(POINTS["fine"], [f"p @ a={a}, b={b}" for a, b in DESIGNS["fine"]], field("fine") * 1j)
    at = drop(open_page("data", project=Project()), {"f.txt": export})
    next(radio for radio in at.radio if "complex" in radio.label).set_value("imaginary").run()
    press(at, "Use this study")
    np.testing.assert_allclose(open_page.project().study.levels[0].values["p"], field("fine"))


def test_runs_are_added_and_costs_corrected(open_page, uploaded):
    at = press(drop(uploaded, {"more.txt": sweep("fine", np.array([[1.1, 1.2]]))}, "more"), "Add these runs")
    next(box for box in at.text_input if box.label == "Cost of a fine run").input("2,8e2").run()
    assert [(len(level), level.cost) for level in open_page.project().study.levels] == [(25, 1), (10, 280)]


def test_an_example_is_one_click_away_with_the_fuel_cell_first(open_page):
    at = open_page("data", project=Project())
    assert next(button.key for button in at.button if button.label.startswith("Open:")) == "example.sofc"
    at.button("example.plate").click().run()
    assert workspace.handle(at.session_state["_handle"].id).read().study.origin == "plate"


def test_the_first_page_opens_the_blade_on_explore(open_page, monkeypatch):
    pages = []
    monkeypatch.setattr("finefield.ui.navigation.go", pages.append)
    at = open_page("data", study=ff.example("plate"))
    next(button for button in at.button if button.label == "Try a 3-D blade").click().run()
    assert pages == ["explore"] and at.session_state["_handle"].read().study.origin == "blade"
