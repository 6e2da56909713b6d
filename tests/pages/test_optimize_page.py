import base64
import json
from dataclasses import replace

import numpy as np
import pytest

import finefield as ff
from finefield.io.project import Project
from finefield.report.document import render
from finefield.ui import jobs
from tests.test_quantity_integrands import STUDY


def press(at, label):
    return next(button for button in at.button if button.label == label).click().run()


def results(open_page):
    return {name: saved.value for name, saved in open_page.project().saved("optimization").items()}


def optimise(open_page, at):
    press(at, "Optimise")
    return open_page.settle(at)


def test_trial_nothing_feasible_is_said_on_screen(open_page, plate_emulator):
    at = open_page("optimize", study=plate_emulator.study, emulator=plate_emulator)
    at.selectbox("optimize.goals.0.sense").select("Minimise")
    at.menu_button("optimize.goals.0.menu").click("b").run()
    press(at, "Add a constraint")
    assert "Nothing was solved" in press(at, "Optimise").error[0].value
    at.text_input("optimize.limits.0.limit").input("310").run()
    optimise(open_page, at)
    assert "not an optimum" in at.error[0].value
    assert not at.success
    assert at.dataframe[0].value[["a", "b", "feasible"]].to_numpy().tolist() == [[1, 1, False]]


def test_trial_silent_extrapolation_is_flagged_on_screen_and_the_form_survives(open_page, plate_emulator):
    at = open_page("optimize", study=plate_emulator.study, emulator=plate_emulator)
    at.text_input("optimize.goals.0").input("a + mean(G)").run()
    assert "no input or output called" in at.error[0].value
    at.text_input("optimize.goals.0").input("a + b").run()
    at.text_input("optimize.high.a").input("30").run()
    optimise(open_page, at)
    again = open_page("optimize")
    assert "outside the runs" in again.warning[0].value
    assert again.dataframe[0].value[["a + b", "extrapolated"]].to_numpy().tolist() == [[33, True]]
    assert (again.text_input("optimize.goals.0").value, again.text_input("optimize.high.a").value) == ("a + b", "30")


def test_menus_build_a_box_and_a_probe(open_page, plate_emulator):
    at = open_page("optimize", study=plate_emulator.study, emulator=plate_emulator)
    at.text_input("optimize.goals.0.F.0.from").input("0,5").run()
    assert at.button("optimize.goals.0.use").click().run().text_input("optimize.goals.0").value == "mean(F, s=(0.5, 1))"
    at.selectbox("optimize.goals.0.kind").select("at").run()
    assert at.button("optimize.goals.0.use").click().run().text_input("optimize.goals.0").value == "at(F, s=0.5)"


def test_menus_build_quantities_of_a_series(open_page):
    at = open_page("optimize", study=STUDY, emulator=ff.fit(STUDY, "fine-only"))
    key = "optimize.goals.0"

    def built():
        text = at.run().button(f"{key}.use").click().run().text_input(key).value
        assert not at.error
        return text

    at.selectbox(f"{key}.T.part").select("end")
    at.selectbox(f"{key}.T.way").select(">=").run().text_input(f"{key}.T.reached").input("330")
    assert built() == "first_time(mean(T, part=end) >= 330)"
    assert any("no value in 1 of them" in each.value for each in at.caption)
    next(each for each in at.selectbox if each.label == "Of").select("norm(U)")
    at.selectbox(f"{key}.kind").select("share")
    assert built() == "share(norm(U) > 0)"


def test_a_preset_runs_and_stop_keeps_its_front(open_page):
    study = ff.example("plate")
    at = open_page("optimize", study=study, emulator=ff.fit(study, "fine-only"))
    at.menu_button("optimize.preset").click_index(0).run()
    at.text_input("optimize.evaluations").input("1e6").run()
    press(at, "Optimise")
    assert jobs.under_way(open_page.handle)
    press(at, "Stop")
    open_page.settle(at)
    (result,) = results(open_page).values()
    assert (result.problem.objectives, result.problem.subject_to) == (
        ("power", "cooling"),
        ("max(temperature) <= 340",),
    )
    assert result.feasible
    assert not result.finished


def test_filters_two_candidates_and_saved_optimisations(open_page, plate_emulator):
    project = Project(study=plate_emulator.study).with_emulator(plate_emulator)
    for name, limit in ("loose", 345), ("tight", 335):
        result = ff.optimize(plate_emulator, "mean(F)", "a * b", f"max(F) <= {limit}", population=20, evaluations=400)
        project = project.with_result("optimization", name, result)
    at = open_page("optimize", project=project)
    chosen = next(box for box in at.multiselect if box.label == "Chosen designs")
    assert chosen.value == [result.knee]
    chosen.set_value([0, 19]).run()
    change = float(at.dataframe[1].value.loc["mean(F) (K)", "Change"])
    assert change == pytest.approx(result.table["mean(F)"][19] - result.table["mean(F)"][0], rel=1e-3)

    at.slider[0].set_range(312.0, at.slider[0].max).run()
    assert list(at.dataframe[0].value.index - 1) == list(result.table.index[result.table["mean(F)"] >= 312])

    at.multiselect("optimize.others").select("loose").run()
    assert at.dataframe[0].value.loc["Constraints"].tolist() == ["max(F) <= 335", "max(F) <= 345"]
    assert "Another optimisation" in at.text_input("optimize.name.tight").input("loose").run().error[0].value
    at.text_input("optimize.name.tight").input("mine").run()
    press(at, "Put its problem in the form")
    assert at.text_input("optimize.limits.0.limit").value == "335"
    assert list(results(open_page)) == ["loose", "mine"]
    press(at, "Delete it")
    assert list(results(open_page)) == ["loose"]
    press(at, "Delete it")
    again = open_page("optimize")
    again.menu_button("optimize.undo").click("mine").run()
    assert again.selectbox("optimize.shown").value == "mine"
    assert results(open_page)["mine"].table.equals(result.table)

    stale = open_page("optimize", project=replace(project, study=project.study.subset([None, range(8)])))
    assert any("This optimisation is out of date" in warning.value for warning in stale.warning)


def words(at):
    return " ".join(each.value for each in (*at.caption, *at.info, *at.warning, *at.error)).replace("\\", "")


def test_retraining_leaves_the_fields_of_a_saved_optimisation_and_its_true_one(open_page, plate, plate_emulator):
    result = ff.optimize(plate_emulator, "mean(F)")
    project = Project(study=plate).with_result("optimization", "best", result)
    at = open_page("optimize", project=project.with_study(plate.set_aside(0)), emulator=ff.fit(plate.set_aside(0)))
    figures = [json.loads(chart.proto.spec) for chart in at.get("plotly_chart")[:2]]
    assert [figure["layout"]["title"]["text"] for figure in figures] == ["Predicted", "Fine run"]
    true = figures[1]["data"][0]["y"]
    assert np.frombuffer(base64.b64decode(true["bdata"]), true["dtype"])[[0, -1]] == pytest.approx([300, 345])
    assert "predicted by the emulator as it is now" in words(at)


def test_a_result_says_what_it_solved_and_when_the_form_or_a_name_has_moved_on(open_page, plate_emulator):
    at = optimise(open_page, open_page("optimize", emulator=ff.define(plate_emulator, {"Peak": "max(F)"})))
    assert "Maximise Peak. Ranges: a from 1 to 3, b from 1 to 3. Peak is max(F)." in words(at)
    assert "another problem" not in words(at.text_input("optimize.goals.0").input("max( F )").run())
    assert "another problem" in words(at.text_input("optimize.low.a").input("2").run())
    open_page.handle.update(lambda project: project.defining({"Peak": "min(F)"}))
    assert "Peak has been redefined" in words(at.run()).replace("'", "")
    open_page.handle.update(lambda project: project.defining({"Peak": None}))
    press(at.run(), "Put its problem in the form")
    assert open_page.project().study.quantities == {"Peak": "max(F)"}
    assert "another problem" not in words(at)


def test_reversed_ranges_and_limits_are_refused_and_nothing_is_solved(open_page, plate_emulator):
    at = open_page("optimize", emulator=plate_emulator)
    assert "range of a is reversed: it runs from 4 down to 3" in words(at.text_input("optimize.low.a").input("4").run())
    at.text_input("optimize.low.a").input("")
    press(at, "Add a constraint").text_input("optimize.limits.0.quantity").input("340 <= max(F) <= 320").run()
    assert "nothing is at least 340 and at most 320" in words(optimise(open_page, at))
    assert not results(open_page)


def test_confirming_an_optimisation_does_not_put_it_out_of_date_but_another_run_does(open_page, plate, plate_emulator):
    result = ff.optimize(plate_emulator, "max(F)", subject_to=["mean(F) <= 312"])
    study = plate
    for design, stale in (result.designs(), False), ([[1.3, 2.6]], True):
        study = study.with_runs(1, design, {"F": plate_emulator.predict(design)["F"].mean})
        project = Project(study=plate).with_result("optimization", "best", result).with_study(study)
        at = open_page("optimize", project=project, emulator=plate_emulator)
        assert "The fine solver gives" in " ".join(each.value for each in (*at.success, *at.error))
        assert ("This optimisation is out of date" in words(at)) == stale


def test_runs_that_fail_later_put_an_optimisation_out_of_date(open_page, plate, plate_emulator):
    result = ff.optimize(plate_emulator, "mean(F)", evaluations=300)
    at = open_page(
        "optimize", project=Project().with_result("optimization", "old", result, plate), emulator=plate_emulator
    )
    assert "out of date" not in words(at)
    for design in ([2.9, 2.9], [2.8, 3]):
        open_page.handle.update(lambda project, x=design: project.with_study(project.study.with_failures(1, [x])))
        assert "out of date: runs have failed since" in words(at.run())
        assert "runs have failed since" in render(open_page.project())
        assert at.dataframe[0].value["may fail"].item() > 0
        assert "out of date" not in words(optimise(open_page, at))
    compared = at.multiselect("optimize.others").select("old").run().dataframe[0].value
    assert ["out of date" in text for text in compared.loc["Emulator"]] == [False, True]


def test_inputs_that_are_held_fixed_are_named_outside_the_folded_ranges(open_page):
    at = open_page("optimize", emulator=ff.fit(ff.example("plate").subset(outputs=["heat_loss"]), "lar"))
    for end in ("low", "high"):
        at.text_input(f"optimize.{end}.position").set_value("40").run()
    assert any("Held fixed" in each.value and "40 mm" in each.value for each in at.caption)
