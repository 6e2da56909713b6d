from dataclasses import replace

import pytest

import finefield as ff
from finefield.io.project import Project
from finefield.ui import jobs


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
    at.selectbox("optimize.goals.0").select("b")
    press(at, "Add a constraint")
    assert next(button for button in at.button if button.label == "Optimise").disabled
    at.number_input("optimize.limits.0.limit").set_value(310).run()
    optimise(open_page, at)
    assert "not an optimum" in at.error[0].value
    assert not at.success
    assert at.dataframe[0].value[["a", "b", "feasible"]].to_numpy().tolist() == [[1, 1, False]]


def test_trial_silent_extrapolation_is_flagged_on_screen_and_the_form_survives(open_page, plate_emulator):
    at = open_page("optimize", study=plate_emulator.study, emulator=plate_emulator)
    at.text_input("optimize.goals.0.typed").input("a + mean(G)").run()
    assert "no input or output called" in at.error[0].value
    at.text_input("optimize.goals.0.typed").input("a + b").run()
    at.number_input("optimize.high.a").set_value(30).run()
    optimise(open_page, at)
    again = open_page("optimize")
    assert "outside the runs" in again.warning[0].value
    assert again.dataframe[0].value[["a + b", "extrapolated"]].to_numpy().tolist() == [[33, True]]
    assert (again.selectbox("optimize.goals.0").value, again.number_input("optimize.high.a").value) == ("a + b", 30)


def test_menus_build_a_box_and_a_probe(open_page, plate_emulator):
    at = open_page("optimize", study=plate_emulator.study, emulator=plate_emulator)
    at.number_input("optimize.goals.0.F.0.from").set_value(0.5).run()
    assert at.button("optimize.goals.0.use").click().run().selectbox("optimize.goals.0").value == "mean(F, s=(0.5, 1))"
    at.selectbox("optimize.goals.0.kind").select("at").run()
    assert at.button("optimize.goals.0.use").click().run().selectbox("optimize.goals.0").value == "at(F, s=0.5)"


def test_a_preset_runs_and_stop_keeps_its_front(open_page):
    study = ff.example("plate")
    at = open_page("optimize", study=study, emulator=ff.fit(study, "fine-only"))
    at.selectbox("optimize.preset").select_index(0).run()
    at.number_input("optimize.evaluations").set_value(1_000_000).run()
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
    assert at.number_input("optimize.limits.0.limit").value == 335
    assert list(results(open_page)) == ["loose", "mine"]
    press(at, "Delete it")
    assert list(results(open_page)) == ["loose"]

    stale = open_page("optimize", project=replace(project, study=project.study.subset([None, range(8)])))
    assert any("This optimisation is out of date" in warning.value for warning in stale.warning)
