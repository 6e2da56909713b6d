"""Kinds and rules are asked about and declared on Data, and every page then works with them."""

import numpy as np
import pytest

import finefield as ff
from finefield.io.project import Project
from finefield.optimization.result import KIND
from finefield.ui.next_runs.start import empty_study
from tests.inputs.test_kinds_and_rules import BOUNDS, DECLARED, loss, planned
from tests.pages.test_data_page import press


def labelled(widgets, label):
    return next(each for each in widgets if each.label == label)


def test_the_data_page_asks_and_keeps_the_answers(open_page):
    x = planned(BOUNDS, 48, **DECLARED)
    at = open_page("data", study=ff.Study.from_arrays([x], {"loss": [loss(x)]}, units={"inner": "mm", "outer": "mm"}))
    press(press(at, "Whole numbers only"), "No, it need not hold")
    study = open_page.project().study
    assert (study.inputs[0].kind, study.rules, study.hints) == ("integer", (), ())
    labelled(at.text_input, "Values of sheet").input("0,5; 0,8; 2")
    labelled(at.text_area, "Rules between inputs").input("inner ≤ outer − 1\n")
    press(at, "Save the kinds and rules")
    study = open_page.project().study
    assert (study.inputs[3].values, len(study.rules)) == ((0.5, 0.8, 2), 1)


def test_the_data_page_shows_the_repeats_noise_and_takes_a_stated_one(open_page):
    at = open_page("data", study=ff.Study.from_arrays([[0, 0, 1, 2]], {"T": [[1, 2, 3, 4]]}, units={"T": "K"}))
    box = labelled(at.text_input, "Noise of T in a fine run (K)")
    assert box.placeholder == "0.71 from repeats"
    box.input("0,05")
    press(at, "Save the noise")
    assert open_page.project().study.noise("T").deviation == 0.05


def test_a_first_plan_takes_kinds_and_rules():
    rows = [("t", "mm", "", "", "2, 3"), ("n", "", "1", "9", "Integer")]
    study = empty_study(rows, [("fine", "1")], ["n > t"])
    assert [each.range.discrete for each in study.inputs] == [True, True] and study.input_names == ("t", "n")


@pytest.fixture(scope="module")
def emulator():
    declared = {"kinds": DECLARED["kinds"] | {"alloy": ["steel", "brass"]}, "rules": [*DECLARED["rules"], "a + b == 1"]}
    x = planned(BOUNDS | {"a": (0, 1), "b": (0, 1), "D": (1e-9, 1e-5)}, 30, **declared)
    values = loss(x) + (x["alloy"] == "steel") * (20 - 60 * x["a"])
    return ff.fit(ff.Study.from_arrays([x], {"loss": [values]}, **declared), "fine-only")


@pytest.mark.parametrize("page", ["data", "explore", "optimize", "analyse", "next_runs"])
def test_the_pages_open(open_page, emulator, page):
    at = open_page(page, emulator=emulator)
    assert not at.error and len(at.get("plotly_chart")) + len(at.text_input)


def test_tolerances_start_from_a_possible_design(open_page, emulator):
    at = open_page("analyse", emulator=emulator)
    at.session_state["analyse.question"] = "Tolerances"
    assert not at.run().error and at.get("plotly_chart")
    assert "Scatter of fins" not in [each.label for each in at.selectbox]
    assert "whole number" in labelled(at.text_input, "fins").input("5.5").run().error[0].value


def test_a_front_is_drawn_and_filtered_by_a_choice(open_page, emulator):
    result = ff.optimize(emulator, minimize=["loss", "a"], population=16, evaluations=480)
    project = Project().with_emulator(emulator).with_result(KIND, "1: both", result, emulator.study)
    at = open_page("optimize", project=project)
    assert set(result.table["alloy"]) == {"steel", "brass"} and not at.error
    next(each for each in at.multiselect if ".filter." in each.key).select("brass").run()
    assert f"keep {(result.table['alloy'] == 'brass').sum()} of" in " ".join(each.value for each in at.caption)


def test_an_optimisation_held_to_one_choice_is_compared_with_another(open_page, emulator):
    project = Project().with_emulator(emulator)
    for name, bounds in {"all": {}, "steel": {"alloy": ["steel"], "a": (0.1, 0.5)}}.items():
        result = ff.optimize(emulator, minimize="loss", bounds=bounds, population=8, evaluations=40)
        project = project.with_result(KIND, name, result, emulator.study)
    at = open_page("optimize", project=project)
    at.multiselect(key="optimize.others").select("all").run()
    assert at.dataframe[0].value.loc["Bounds"].tolist() == ["alloy steel; a 0.1 to 0.5", "runs"]


def test_a_candidate_keeps_the_digits_of_a_narrow_range(open_page):
    x = np.linspace(100030.1, 100030.4, 6)[:, None]
    emulator = ff.fit(ff.Study.from_arrays([x], {"p": [x[:, 0] + 0.2]}), "fine-only")
    result = ff.optimize(emulator, "p", population=8, evaluations=40)
    at = open_page("optimize", project=Project().with_emulator(emulator).with_result(KIND, "1: p", result))
    cells = next(each.value["Design 1"] for each in at.dataframe if "Design 1" in each.value)
    assert (float(cells["x1"]), float(cells["p"].split()[0])) == pytest.approx((100030.4, 100030.6), abs=0.01)
