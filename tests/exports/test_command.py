"""`finefield export`."""

import json
import runpy

import numpy as np
import pytest

import finefield as ff
from finefield.cli import main
from finefield.quantities import estimator


@pytest.fixture
def project(plate_emulator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ff.save(plate_emulator, "plate.h5")
    return "plate.h5"


def test_quantities_are_named_or_not_and_may_hold_an_equals_sign(project, plate_emulator, capsys):
    quantities = {"peak": "max(F)", "at(F, s=0.5)": "at(F, s=0.5)", "at the end": "at(F, s=1)"}
    options = ["-q", "peak=max(F)", "-q", "at(F, s=0.5)", "-q", "at the end = at(F, s=1)", "--field", "F", "--json"]
    assert main(["export", project, "-o", "plate.py", *options]) == 0
    said = json.loads(capsys.readouterr().out)
    assert said["files"] == ["plate.py"] and [each["input"] for each in said["inputs"]] == ["a", "b"]
    found = runpy.run_path("plate.py")["predict"](x := [[1.5, 2.5]])
    assert {each["result"] for each in said["results"]} <= set(found)
    for name, text in quantities.items():
        np.testing.assert_allclose(found[name], estimator(plate_emulator, text).mean(x))
    np.testing.assert_allclose(found["F"], plate_emulator.predict(x)["F"].mean)


def test_it_names_both_files_of_c(project, capsys):
    assert main(["export", project, "-o", "plate.c"]) == 0
    assert "Wrote plate.c and plate.h" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["-o", "plate.h5"], "End it in one of .fmu"),
        (["-o", "absent/plate.c"], "cannot be written"),
        (["-o", "plate.c", "-q", "y=max(F)", "-q", "y=min(F)"], "Two quantities are called 'y'"),
        (["-o", "plate.c", "--field", "G"], "'G'"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(project, tmp_path, capsys, options, reason):
    before = set(tmp_path.iterdir())
    assert main(["export", project, *options]) == 1
    assert reason in capsys.readouterr().err and set(tmp_path.iterdir()) == before
