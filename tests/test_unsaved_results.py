"""A command whose results cannot be saved still shows and exports them."""

import json

import pandas as pd
import pytest

import finefield as ff
from finefield.cli import main

WHY = "p.h5 could not be saved (No space left on device)"


@pytest.fixture
def project(plate_emulator, tmp_path, disk_space):
    ff.save(plate_emulator, tmp_path / "p.h5")
    disk_space.full = True
    return str(tmp_path / "p.h5")


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (["optimize", "--minimize", "a + b", "--evaluations", "300"], "a + b"),
        (["validate", "--method", "sc", "--folds", "2", "--jobs", "1"], "Error (RMS)"),
        (["fit", "--method", "sc"], "Trained sc on 25 coarse, 9 fine runs."),
    ],
)
def test_results_are_shown_and_said_not_to_be_saved(project, capsys, command, shown):
    assert main([*command, project]) == 1
    said = capsys.readouterr()
    assert shown in said.out and "saved" not in said.out
    assert "was not saved" in said.err and WHY in said.err and len(said.err.splitlines()) == 1


def test_an_unsaved_optimum_is_exported(project, capsys, tmp_path):
    assert main(["optimize", project, "--minimize", "a + b", "-o", str(tmp_path / "best.csv"), "--json"]) == 1
    said = json.loads(capsys.readouterr().out)
    assert WHY in said["error"]
    assert said["table"][0]["a + b"] == pd.read_csv(tmp_path / "best.csv")["a + b"][0] == pytest.approx(2)


def test_a_table_that_cannot_be_written_either_is_printed(project, capsys, monkeypatch, tmp_path):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("finefield.io.export.write_table", refuse)
    assert main(["optimize", project, "--minimize", "a + b", "-o", str(tmp_path / "best.csv")]) == 1
    said = capsys.readouterr()
    assert "extrapolated" in said.out and "Written" not in said.out and "table was not written" in said.err


def test_a_first_run_sheet_is_written_though_its_project_is_not(tmp_path, capsys, disk_space):
    disk_space.full = True
    start = ["--range", "a=0:1", "--cost", "1", "--cost", "10", "-o", str(tmp_path / "sheet.csv")]
    assert main(["suggest", str(tmp_path / "p.h5"), *start]) == 1
    assert WHY in capsys.readouterr().err
    assert pd.read_csv(tmp_path / "sheet.csv")["a"].between(0, 1).any() and not (tmp_path / "p.h5").exists()
