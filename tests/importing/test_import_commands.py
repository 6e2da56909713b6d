"""`finefield inspect` and `finefield import`."""

import json

import numpy as np
import pytest

import finefield as ff
from finefield.cli import main
from finefield.io.importing import import_study
from finefield.resources import resource
from tests.importing.layouts import DESIGNS, arrays, assert_is_the_study, csv, field, long_table, sweep

# Points, runs, inputs and fields of each real export.
SAMPLES = {
    "01": (8, 40, 3, 1),
    "02": (8, 8, 3, 1),
    "04": (6, 3, 2, 1),
    "05": (6, 1, 2, 1),
    "06": (4, 2, 1, 1),
    "08": (100, 22, 2, 1),
    "09": (10201, 1, 1, 3),
    "10": (1330, 1, 1, 19),
    "12": (1, 126, 2, 3),
    "14": (0, 54, 4, 0),
    "15": (0, 2000, 41, 0),
    "16": (2520, 0, 0, 0),
    "17": (1, 1, 0, 5),
    "18": (504, 45, 1, 1),
    "19": (2392, 1, 0, 4),
    "20": (1, 569, 5, 6),
    "21": (258, 1, 0, 3),
    "22": (100, 1, 0, 1),
    "23": (1001, 1, 0, 20),
    "24": (441, 1, 0, 3),
    "25": (0, 27, 3, 0),
}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, files=None):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, "utf-8")
        code = main([*map(str, arguments), "--json"])
        result = json.loads(capsys.readouterr().out)
        assert bool(code) == ("error" in result)
        return result

    return run


@pytest.mark.parametrize("number", SAMPLES)
def test_inspect_counts_what_a_real_export_holds(shared, run, number):
    found = run("inspect", next((shared / "formats" / "samples").glob(f"{number}_*")))
    assert list(found) == ["format", "points", "runs", "inputs", "fields"]
    assert (found["points"], found["runs"], len(found["inputs"]), len(found["fields"])) == SAMPLES[number]
    assert all(len(values) == found["runs"] for values in found["inputs"].values())


def test_inspect_passes_over_infinities_and_says_when_there_are_no_results(shared, run, capsys):
    samples = shared / "formats" / "samples"
    level = run("inspect", next(samples.glob("05_*")))["fields"]["pelw.Lp"]
    assert level["unit"] == "dB"
    assert -np.inf < level["min"] <= 64.46080221654015 <= level["max"]
    assert main(["inspect", str(next(samples.glob("16_*")))]) == 0
    assert "no results" in capsys.readouterr().out


@pytest.mark.parametrize("text", [sweep("fine"), csv(long_table("fine").rename(columns={"F": "F (K)"}))])
def test_inspect_gives_each_runs_inputs_and_each_fields_range(run, text):
    found = run("inspect", "f.txt", files={"f.txt": text})
    assert (found["points"], found["runs"]) == (9, 9)
    assert found["inputs"] == dict(zip("ab", DESIGNS["fine"].T.tolist(), strict=True))
    assert found["fields"] == {"F": {"unit": "K", "min": 300, "max": 345}}


def test_options_are_saved_in_a_recipe_that_replays(run):
    files = {"u.txt": sweep("coarse", name="p"), "v.txt": sweep("fine")}
    options = [
        "--level",
        "u.txt=coarse",
        "--level",
        "v.txt=fine",
        "--rename",
        "p=F",
        "--unit",
        "a=W",
        "--cost",
        "2",
        "--cost",
        "50",
    ]
    assert run("import", "one.h5", *files, *options, "--save-recipe", "r.json", files=files)["runs"] == {
        "coarse": 25,
        "fine": 9,
    }
    run("import", "two.h5", *files, "--recipe", "r.json")
    study = ff.load("two.h5")
    assert_is_the_study(study, "F")
    assert study.fingerprint == ff.load("one.h5").fingerprint
    assert ([level.cost for level in study.levels], study.inputs[0].unit) == ([2, 50], "W")


def test_a_role_can_be_given(run):
    table = {"t.csv": "a,b,c\n1,5,2\n2,3,9\n4,4,1\n"}
    assert "--inputs a,b" in run("import", "s.h5", "t.csv", files=table)["error"]
    assert "no such column" in run("import", "s.h5", "t.csv", "--role", "d=scalar")["error"]
    assert list(run("import", "s.h5", "t.csv", "--role", "c=scalar", "--inputs", "a,b")["outputs"]) == ["c"]


@pytest.mark.parametrize("name", ["solve_time", "Wall time", "elapsed", "runTime", "cure_time"])
def test_the_time_that_the_solver_took_is_not_suggested_as_an_input(run, name):
    files = {f"run_{k}.csv": f"x,T\n0,{k}\n1,{k + 2}\n2,9\n" for k in (1, 2, 3, 4)}
    files["doe.csv"] = f"run,a,b,{name} (s)\n1,1,5,0.3\n2,2,3,0.9\n3,4,4,0.2\n4,3,7,0.5\n"
    suggested = run("import", "s.h5", *files, files=files)["error"].rpartition("--inputs ")[2]
    assert suggested == ("a,b,cure_time" if name == "cure_time" else "a,b")


def test_a_unit_is_given_to_every_component_of_a_vector(run):
    files = {f"a={k}.csv": f"x,U_x,U_y,U_top\n0,{k},1,2\n1,3,{k},4\n2,5,6,{k}\n" for k in (1, 2, 3)}
    run("import", "s.h5", *files, "--unit", "U=mm", files=files)
    assert ff.load("s.h5").units == {"U_x": "mm", "U_y": "mm", "U_top": ""}
    run("runs", "s.h5", "--unit", "U_y=µm")
    run("runs", "s.h5", "--rename", "U=D", "--unit", "D_x=cm", "--unit", "D=m")
    assert ff.load("s.h5").units == {"D_x": "cm", "D_y": "m", "U_top": ""}
    assert [each["output"] for each in run("noise", "s.h5", "--set", "D=0.1")["noise"]] == ["D_x", "D_y"]
    run("import", "t.h5", *files, "--rename", "U=D", "--unit", "D_x=cm", "--unit", "U=m")
    assert ff.load("t.h5").units == {"D_x": "cm", "D_y": "m", "U_top": ""}
    assert list(run("import", "u.h5", *files, "--role", "U=ignored")["outputs"]) == ["U_top"]


def test_files_of_one_name_keep_their_folders(run):
    files = {name.replace("_", "/"): text for name, text in arrays().items()}
    run("import", "s.h5", *files, files=files)
    assert_is_the_study(ff.load("s.h5"))


def test_a_study_is_replaced_or_extended_only_on_request(run):
    run("import", "s.h5", *arrays(), "--rename", "F=heat", files=arrays())
    x = np.array([[1.1, 1.2]])
    more = {"more.txt": sweep("fine", x)}
    assert "--add or --replace" in run("import", "s.h5", *more, files=more)["error"]
    assert "cut.txt" in run("import", "s.h5", "cut.txt", "--add", files={"cut.txt": more["more.txt"][:-40]})["error"]
    assert_is_the_study(ff.load("s.h5"))
    assert run("import", "s.h5", *more, "--add", "--level", "1")["runs"] == {"coarse": 25, "fine": 10}
    np.testing.assert_allclose(ff.load("s.h5").levels[1].values["heat"][-1:], field("fine", x))
    assert run("import", "s.h5", *more, "--replace")["runs"] == {"fine": 1}


@pytest.mark.parametrize("template", ["arrays", "one-table", "file-per-run"])
def test_a_template_loads_as_it_is(template):
    study = import_study([resource("data") / "templates" / template])
    assert ([len(level) for level in study.levels], study.input_names) == ([8, 4], ("power", "flow"))
    assert not study.notes


def test_a_project_given_as_data_is_called_a_project(run):
    run("import", "p.h5", "a.csv", files={"a.csv": "flow,T\n1,2\n2,3\n"})
    assert "is a Finefield project" in run("inspect", "p.h5")["error"]
    assert "is a Finefield project" in run("import", "q.h5", "p.h5")["error"]


def test_a_long_table_of_one_run_is_told_how_to_go_on(run):
    files = {"a.csv": "run,a,x,T\nrun_1,2,0,300\nrun_1,2,1,310\nrun_1,2,2,305\n"}
    assert "just one run" in run("import", "p.h5", "a.csv", files=files)["error"]
    assert run("import", "p.h5", "a.csv", "--inputs", "a")["runs"] == {"fine": 1}


def test_printed_tables_keep_small_numbers_and_tell_close_ones_apart(run, capsys):
    run("import", "p.h5", "a.csv", files={"a.csv": "D,p\n1e-9,100030.1\n2e-9,100030.2\n3e-9,100030.4\n"})
    assert main(["runs", "p.h5"]) == 0
    assert {"1e-9", "3e-9", "100030.1", "100030.2"} <= set(capsys.readouterr().out.split())
    assert main(["inspect", "a.csv"]) == 0
    assert {"100030.1", "100030.4"} <= set(capsys.readouterr().out.split())


def test_a_failure_code_of_many_digits_is_not_rounded(run):
    files = {"a.csv": "flow,T\n1,300\n2,310\n3,-1\n4,330\n5,312.34567\n"}
    assert run("import", "p.h5", "a.csv", "--failed", "-1,312.34567", files=files)["runs"] == {"fine": 3}


def test_close_times_in_a_volume_are_each_kept(run):
    corners = [f"{x},{y},{z}" for x in (0, 1) for y in (0, 1) for z in (0, 1)]
    rows = [f"{a},{t},{xyz},{a * (t - 3599)}\n" for a in (1, 2) for t in (3600.01, 3600.02) for xyz in corners]
    found = run("import", "p.h5", "a.csv", "--inputs", "a", files={"a.csv": "a,time,x,y,z,T\n" + "".join(rows)})
    assert list(found["outputs"]) == ["T"]
    assert ff.load("p.h5").mesh("T").times.tolist() == [3600.01, 3600.02]
