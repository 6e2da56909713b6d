import json

import numpy as np
import pandas as pd
import pytest

import finefield as ff
from finefield.cli import main
from finefield.examples.functions import poisson_level

START = ["--range", "x=0:1", "--cost", "1", "--cost", "4"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, fails=False):
        code = main(list(words))
        out, err = capsys.readouterr()
        assert bool(code) == fails, err
        return json.loads(out) if "--json" in words else out + err

    return run


def solve_and_import(run, name):
    sheet = pd.read_csv(name)
    sheet["y"] = [poisson_level(x, level)[0] for x, level in zip(sheet["x"], sheet["level"], strict=True)]
    sheet.to_csv(name, index=False)
    run("import", "p.h5", name, "--add")


def test_from_nothing_to_active_learning_by_hand(run):
    assert "Wrote 8 runs at coarse and 4 runs at fine" in run(
        "suggest", "p.h5", *START, "--budget", "24", "-o", "a.csv"
    )
    solve_and_import(run, "a.csv")
    assert "another name" in run("suggest", "p.h5", "-o", "a.csv", fails=True)
    assert pd.read_csv("a.csv")["y"].notna().all()
    run("fit", "p.h5", "-m", "rna")
    for _ in range(2):  # an untouched sheet may be written again
        answer = run("suggest", "p.h5", "-n", "2", "--criterion", "almc", "-o", "b.csv", "--json")
    assert answer["table"] == ff.suggest(ff.load("p.h5"), 2, "almc").table.to_dict("records")
    solve_and_import(run, "b.csv")
    assert sum(map(len, ff.load("p.h5", "study").levels)) == 12 + len(answer["sheet"])
    assert "out of date" in run("suggest", "p.h5", fails=True)


def test_field_files_named_after_the_sheets_runs_come_back(run, tmp_path):
    run("suggest", "p.h5", "--range", "power=1:2", "--cost", "1", "--cost", "4", "-n", "3", "-o", "sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    for name, power, level in sheet[["run", "power", "level"]].to_numpy():
        x = np.linspace(0, 1, 5 + 4 * level)
        pd.DataFrame({"x": x, "T": 300 + power * x}).to_csv(f"{name}.csv", index=False)
    run("import", "p.h5", *(path.name for path in tmp_path.glob("*.csv")), "--add")
    for level, shape in zip(ff.load("p.h5").levels, [(6, 5), (3, 9)], strict=True):
        assert level.values["T"].shape == shape and np.allclose(level.values["T"][:, -1], 300 + level.inputs[:, 0])


def test_stacking_by_hand(run):
    ask = ["suggest", "p.h5", *START, "--tolerance", "0.05", "--norm", "max"]
    for name in ("a.csv", "b.csv"):
        run(*ask, "-o", name)
        solve_and_import(run, name)
    assert "--add-level" in run(*ask, "-o", "c.csv", fails=True)
    run(*ask, "--add-level", "16", "-o", "c.csv")
    solve_and_import(run, "c.csv")
    answer = run(*ask, "--json")
    assert answer["done"] and answer["order"] == pytest.approx(2, abs=0.2) and answer["table"] == []


def test_each_level_gets_its_own_sweep(run, tmp_path):
    run("suggest", "p.h5", *START, "--unit", "x=mm", "-n", "3", "-o", "sweep.txt")
    texts = [(tmp_path / f"sweep-level{level}.txt").read_text() for level in (0, 1)]
    assert [text.count(",") + 1 for text in texts] == [6, 3] and texts[0].strip().endswith("[mm]")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--range", "x=0:1"], "--cost"),
        (["--range", "x=low:1", "--cost", "1"], "'x'"),
        ([*START, "--budget", "2"], "too small"),
        ([*START, "--tolerance", "1", "-n", "3"], "Leave out"),
    ],
)
def test_a_refused_start_leaves_no_project(run, tmp_path, words, message):
    assert message in run("suggest", "p.h5", *words, fails=True)
    assert not (tmp_path / "p.h5").exists()
