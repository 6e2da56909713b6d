"""A result is shown, reported and downloaded with what it was made from, and only while that holds."""

import time
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import finefield as ff
from finefield.analysis.scores import rmse
from finefield.io import export
from finefield.io.project import Project
from finefield.progress import Progress
from finefield.report.document import render
from finefield.ui.validate import running
from tests.pages.test_validate_and_analyse import labelled, words


@pytest.fixture(scope="module")
def waves():
    s, x = np.linspace(0, 1, 8), np.random.default_rng(0).random((30, 2))
    fine = np.sin(4 * x[:, :1] + 2 * s) * np.cos(3 * x[:, 1:])
    study = ff.Study.from_arrays([x[:20], x[:8]], {"T": [0.9 * fine[:20] ** 3, fine[:8]]})
    return ff.fit(study.with_test(x[20:], {"T": fine[20:]}), "lar")


@pytest.fixture
def csv(monkeypatch):
    """Presses a page's first CSV button, and gives the file's table."""
    written, write = [], export.to_csv
    monkeypatch.setattr(export, "to_csv", lambda *given: written.append(write(*given)) or written[-1])

    def press(at):
        labelled(at.button, "CSV").click().run()
        return pd.read_csv(BytesIO(written.pop()))

    return press


def press(open_page, at, label):
    return open_page.settle(labelled(at.button, label).click().run())


def cross_validated(open_page, emulator):
    at = open_page.settle(open_page("validate", emulator=emulator))
    labelled(at.radio, "Score on").set_value("folds").run()
    return press(open_page, at, "Validate")


def test_retraining_with_another_kernel_retires_the_scores(open_page, waves):
    at = open_page.settle(open_page("validate", emulator=waves))
    assert at.metric
    open_page.handle.update(lambda project: project.with_emulator(ff.fit(waves.study, "lar", kernel="matern32")))
    assert not at.run().metric and "the kernel of Linear autoregression changed" in words(at)
    assert "Linear autoregression (Matérn 3/2) missed T" in words(press(open_page, at, "Validate"))


def test_each_method_is_scored_with_its_own_kernel(open_page, waves, csv):
    project, test = Project("Waves").with_emulator(ff.fit(waves.study, "resgp", kernel="matern52")), waves.study.test
    at = open_page.settle(open_page("validate", project=project, emulator=waves))
    rows = csv(at).query("output == 'T'").set_index("method")
    for method, emulator in open_page.project().emulators.items():
        error = rmse(emulator.predict(test.inputs)["T"].mean, test.values["T"])
        assert rows.loc[method, ["kernel", "rmse"]].tolist() == [emulator.setup.kernel, pytest.approx(error)]
    assert set(rows["scored on"]) == {"10 test runs"} and set(rows["project"]) == {"Waves"}


def test_changing_the_folds_retires_the_scores(open_page, waves):
    at = cross_validated(open_page, waves)
    assert at.metric
    assert not labelled(at.text_input, "Folds").input("3").run().metric and "number of folds changed" in words(at)


def test_the_chosen_run_outlasts_a_change_of_method(open_page, waves):
    at = open_page.settle(open_page("validate", emulator=waves))
    labelled(at.radio, "Run").set_value("Any").run()
    run = labelled(at.selectbox, "Runs, best first").options[3]
    labelled(at.selectbox, "Runs, best first").select(run).run()
    labelled(at.main.selectbox, "Method").select("fine-only").run()
    assert labelled(at.selectbox, "Runs, best first").value == run and f": {run} (x1" in words(at)


def test_the_report_has_the_validation_that_is_on_screen(open_page, waves):
    at = cross_validated(open_page, waves)
    for on, said in [("test", "10 test runs"), ("folds", "8 fine runs, held out in 5 folds")]:
        labelled(at.radio, "Score on").set_value(on).run()
        assert render(open_page.project()).partition("Scored on ")[2].partition(".")[0] == said


def test_validation_says_that_it_was_stopped(open_page, waves, monkeypatch):
    def endless(*_, **__):
        while True:
            time.sleep(0.01)
            yield Progress(1, 5, "", None)

    monkeypatch.setattr(running, "validate_steps", endless)
    at = press(open_page, open_page("validate", emulator=waves), "Stop")
    assert [each.value for each in at.info] == ["Stopped. Nothing new was saved."]
    assert not open_page.project().saved("validation")
    assert not labelled(at.radio, "Score on").set_value("folds").run().info


def analysing(open_page, question, emulator=None, noise="0.5"):
    if emulator is not None:
        open_page("train", emulator=emulator)
    open_page.handle.keep({"analyse.question": question, "analyse.calibration.rows": [["mean(F)", "313", noise]]})
    return open_page("analyse")


def test_a_calibration_goes_when_a_measurement_changes(open_page, plate_emulator):
    assert press(open_page, analysing(open_page, "Calibration", plate_emulator), "Find the inputs").success
    at = analysing(open_page, "Calibration", noise="0.1")
    assert not at.success and "out of date: the measurements changed" in words(at)


def test_a_calibrations_error_goes_when_its_cause_does(open_page, plate_emulator):
    at = press(open_page, analysing(open_page, "Calibration", plate_emulator, "0"), "Find the inputs")
    assert "a noise above zero" in words(at)
    assert not analysing(open_page, "Calibration").error


@pytest.mark.parametrize(
    ("question", "headings"),
    [
        ("Sensitivity", {"quantity", "range from", "range to"}),
        ("Tolerances", {"design: a", "scatter: a", "upper limit (K)", "chance of breaking a limit"}),
        ("Calibration", {"measured: mean(F) (K)", "noise: mean(F) (K)", "range from"}),
    ],
)
def test_an_analysis_downloads_with_what_it_came_from(open_page, plate_emulator, csv, question, headings):
    at = analysing(open_page, question, plate_emulator)
    if question == "Tolerances":
        labelled(at.text_input, "Must be at most").input("314").run()
    elif question == "Calibration":
        press(open_page, at, "Find the inputs")
    assert {*headings, "emulator"} - {*csv(at)} == set()


def test_candidates_download_with_their_problem(open_page, plate_emulator, csv):
    result = ff.optimize(plate_emulator, "a", subject_to="max(F) <= 327", evaluations=300)
    at = open_page("optimize", project=Project().with_emulator(plate_emulator).with_result("optimization", "a", result))
    assert csv(at)["problem"].item().startswith("Maximise a. Subject to max(F) <= 327, with 95% confidence. Ranges: a")


def test_the_tolerance_loop_says_which_emulator_it_puts_in_use(open_page):
    at = open_page("next_runs", emulator=ff.fit(ff.example("plate"), "lar"))
    labelled(at.radio, "Ask for").set_value("Runs to meet a tolerance").run()
    assert "the loop trains that and puts it in use" in words(labelled(at.text_input, "Tolerance").input("1000").run())
    at = press(open_page, at, "Loop to the tolerance")
    assert open_page.project().active == "stacking"
    assert "The emulator in use is now Stacked differences" in words(at)
