import json
from dataclasses import replace

import pytest

import finefield as ff
from finefield.cli import main
from finefield.io.project import Project
from finefield.report import render, sections


@pytest.fixture(scope="module")
def emulator(plate):
    return ff.fit(plate, "resgp")


def test_the_command_validates_and_writes_beside_the_project(emulator, tmp_path, capsys):
    ff.save(emulator, tmp_path / "plate.h5")
    assert main(["report", str(tmp_path / "plate.h5"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["report"] == str(tmp_path / "plate.html")
    text = (tmp_path / "plate.html").read_text("utf-8")
    assert "This file contains the model" in text
    assert "Scored on 9 fine runs, held out in 5 folds" in text


@pytest.mark.parametrize("out", ["plate.h5", "runs.csv", "missing/plate.html"])
def test_the_command_writes_over_nothing_but_a_report(emulator, tmp_path, out):
    ff.save(emulator, tmp_path / "plate.h5")
    (tmp_path / "runs.csv").write_text("a,b")
    assert main(["report", str(tmp_path / "plate.h5"), "-o", str(tmp_path / out)]) == 1
    assert ff.load(tmp_path / "plate.h5").method == "resgp"
    assert (tmp_path / "runs.csv").read_text() == "a,b"


def test_only_a_validation_of_this_emulator_on_these_runs_is_reported(plate, emulator, monkeypatch):
    monkeypatch.setattr(sections, "MOST_TO_VALIDATE", 0)
    project, found = Project().with_emulator(emulator), ff.validate(plate, ["resgp"], folds=3)
    assert "held out in 3 folds.<" in render(project.with_result("validation", "folds", found))
    rougher = ff.validate(plate, ["resgp"], folds=3, kernel="matern32")
    for other in replace(found, fingerprint="other"), ff.validate(plate, ["lar"], folds=3), rougher:
        assert "has not been validated" in render(project.with_result("validation", "folds", other))
    monkeypatch.undo()
    assert "this one was made for the report" in render(project.with_result("validation", "folds", rougher))


def test_results_from_other_data_are_marked(plate, emulator, monkeypatch):
    monkeypatch.setattr(sections, "MOST_TO_VALIDATE", 0)
    result = ff.optimize(emulator, minimize=["b"], subject_to=["max(F) <= 310"])
    project = Project().with_emulator(emulator).with_result("optimization", "1", result)
    assert "No feasible design was found" in render(project)
    assert "out of date" not in render(project)
    fewer = plate.subset([None, range(8)])
    assert "This report is about the earlier data" in render(project.with_study(fewer))
    assert "is out of date" in render(project.with_study(fewer).with_emulator(ff.fit(fewer, "resgp")))


def test_a_run_of_its_own_optimum_does_not_put_an_optimisation_out_of_date(plate, emulator, monkeypatch):
    monkeypatch.setattr(sections, "MOST_TO_VALIDATE", 0)
    result = ff.optimize(emulator, minimize=["max(F)"], subject_to=["a >= 1.3"], evaluations=300)
    project = Project().with_emulator(emulator).with_result("optimization", "1", result)
    for x, stale in (result.designs(), False), (result.designs() * 0.97 + 0.01, True):
        more = plate.with_runs(-1, x, {name: each.mean for name, each in emulator.predict(x).items()})
        assert ("is out of date" in render(project.with_study(more).with_emulator(ff.fit(more, "resgp")))) == stale
