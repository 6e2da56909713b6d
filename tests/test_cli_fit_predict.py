import json
import re
from pathlib import Path

import meshio
import numpy as np
import pandas as pd
import pytest

import finefield as ff
from finefield.cli import common, main
from finefield.emulators.batch import fit_many
from finefield.io import project as files
from finefield.progress import Progress

AT = ["--at", "b=2.5", "--at", "a=1.5"]
S = np.linspace(0, 1, 5)
TRUTH = 300 + 15 * S + 12.5 * S**2


@pytest.fixture
def finefield(tmp_path, monkeypatch, capsys, plate_emulator):
    """Runs a command beside p.h5, and gives its exit code, output and error output."""
    monkeypatch.chdir(tmp_path)
    ff.save(plate_emulator, "p.h5")
    return lambda *arguments: (main(arguments), *capsys.readouterr())


def answer(finefield, *arguments):
    code, out, err = finefield(*arguments, "--json")
    assert (code, err) == (0, "")
    return json.loads(out)


def test_fit_trains_several_methods_as_the_library_would(finefield, plate):
    trained = answer(finefield, "fit", "p.h5", "-m", "rna", "-m", "auto", "--kernel", "matern52", "--seed", "3")
    assert trained["runs"] == {"coarse": 25, "fine": 9}
    ours, alone = ff.load("p.h5"), ff.fit(plate, "rna", 3, "matern52")
    assert ours.method == "rna" and ff.load("p.h5", "auto").seed == 3
    np.testing.assert_array_equal(ours.predict([[1.2, 2.9]])["F"].mean, alone.predict([[1.2, 2.9]])["F"].mean)


def test_stopping_a_batch_starts_no_more_methods(plate, monkeypatch):
    monkeypatch.setattr("finefield.emulators.batch.cpu_count", lambda: 2)
    begun = []

    def endless(study, method, *_):
        begun.append(method)
        while True:
            yield Progress(0, 1, "working", None)

    monkeypatch.setattr("finefield.emulators.batch.fit_steps", endless)
    batches = fit_many(plate, ["sc", "rna", "lar"])
    next(batches), next(batches)
    batches.close()
    assert begun and "lar" not in begun


def test_predict_gives_quantities_with_intervals_and_flags_extrapolation(finefield, tmp_path):
    (tmp_path / "designs.csv").write_text("b;a\n2,5;1,5\n2;30\n")
    result = answer(finefield, "predict", "p.h5", "designs.csv", "-q", "max(F)")
    near, far = result["table"]
    assert near["max(F)"] == pytest.approx(327.5, abs=0.2) and near["max(F) low"] <= near["max(F)"]
    assert (near["outside the runs"], far["outside the runs"], result["units"]["max(F)"]) == (False, True, "K")
    assert "Outside the runs: 1 of 2" in finefield("predict", "p.h5", "designs.csv", "-o", "out.xlsx")[1]
    assert pd.read_excel("out.xlsx", engine="calamine")["outside the runs"].tolist() == [False, True]
    assert re.search(r"max\(F\) \(K\) +327\.[3-7]", finefield("predict", "p.h5", *AT)[1])


def test_predict_writes_a_field_as_csv_and_vtu(finefield):
    for name in ("F.csv", "F.vtu"):
        assert finefield("predict", "p.h5", *AT, "--field", "F", "--out", name)[0] == 0
    np.testing.assert_allclose(pd.read_csv("F.csv")["F (K)"], TRUTH, atol=0.2)
    np.testing.assert_allclose(meshio.read("F.vtu").point_data["F (K)"], TRUTH, atol=0.2)


def test_predict_uses_a_real_coarse_run_whatever_the_order_of_its_points(finefield, plate):
    # This run is that of a = 1.6, so an answer that ignored it would be a whole kelvin out.
    coarse = 0.9 * (TRUTH + S) + 20 + 2 * S
    pd.DataFrame({"a": 1.5, "b": 2.5, "s": S, "F": coarse})[::-1].to_csv("run.csv", index=False)
    ff.save(ff.fit(plate, "sc"), "p.h5")
    field = answer(finefield, "predict", "p.h5", "--coarse", "run.csv", "--field", "F")["table"]
    np.testing.assert_allclose([row["F"] for row in field], TRUTH + S, atol=0.2)
    (row,) = answer(finefield, "predict", "p.h5", "--coarse", "run.csv", "-q", "max(F)")["table"]
    assert row["max(F)"] == pytest.approx(328.5, abs=0.2)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["fit", "absent.h5"], "no project file"),
        (["fit", "p.h5", "-m", "best"], "no method 'best'"),
        (["fit", "p.h5", "--seed", "x"], "--seed"),
        (["fitt"], "No such command"),
        (["predict", "p.h5"], "--at a=VALUE"),
        (["predict", "p.h5", "--at", "a=1"], "'b'"),
        (["predict", "p.h5", *AT, "--at", "c=1"], "no input called 'c'. The inputs are a, b."),
        (["predict", "p.h5", "--at", "A=1"], "Did you mean 'a'?"),
        (["predict", "p.h5", "--at", "a=1,5"], "plain number"),
        (["predict", "p.h5", *AT, "-m", "rna"], "It has: auto"),
        (["predict", "p.h5", *AT, "-o", "p.h5"], ".csv or .xlsx"),
        (["predict", "p.h5", *AT, "--field", "F", "-o", "no/F.vtu"], "No such file"),
        (["predict", "p.h5", "absent.csv"], "absent.csv"),
    ],
)
def test_a_mistake_is_one_line_and_a_failing_exit_code(finefield, arguments, reason):
    code, out, err = finefield(*arguments, "--json")
    assert code > 0 and reason in err and err.count("\n") == 1
    assert json.loads(out)["error"] in err


def test_predict_refuses_an_out_of_date_emulator_and_to_write_over_its_input(finefield, plate, tmp_path):
    (tmp_path / "d.csv").write_text("a,b\n1,2\n")
    assert "one of the files being read" in finefield("predict", "p.h5", "d.csv", "-o", "./d.csv")[2]
    files.update("p.h5", lambda project: project.with_study(plate.subset([None, range(8)])))
    assert "out of date" in finefield("predict", "p.h5", *AT)[2]


@pytest.mark.parametrize("terminal", [True, False])
def test_a_bar_is_drawn_only_on_a_terminal(capsys, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    assert common.follow([Progress(1, 2, "", None), Progress(2, 2, "end", None)], "[/Training]").message == "end"
    out, err = capsys.readouterr()
    assert out == "" and ("[/Training]" in err) == terminal


def test_output_is_strict_json_and_cannot_drive_the_terminal(capsys):
    common.emit(True, {"t": pd.DataFrame({"v": [np.nan]}, index=pd.Index(["a"], name="input")), "n": np.int64(1)})
    common.emit(False, None, "T\x1b[2J")
    assert capsys.readouterr().out == '{"t": [{"input": "a", "v": null}], "n": 1}\nT?[2J\n'


def test_predict_takes_other_spellings_of_names_and_units(finefield, plate):
    x = [level.inputs for level in plate.levels]
    names, units = ["Fin height", "T in"], {"Fin height": "mm", "T in": "°C"}
    study = ff.Study.from_arrays(x, {"y": [each @ [1, 10] for each in x]}, input_names=names, units=units)
    ff.save(ff.fit(study, "lar"), "fin.h5")
    Path("designs.csv").write_text("T_IN (degC);fin_height (m)\n2,5;0,0015\n")
    assert answer(finefield, "predict", "fin.h5", "designs.csv")["table"][0]["y"] == pytest.approx(26.5, abs=0.01)
    Path("designs.csv").write_text("T in (K),Fin height\n2.5,1.5\n")
    assert "gives T in in K" in finefield("predict", "fin.h5", "designs.csv")[2]


@pytest.mark.parametrize(
    ("command", "name"),
    [(["predict", *AT], "out.csv"), (["optimize", "--minimize", "b"], "out.xlsx"), (["suggest", "-n", "1"], "out.txt")],
)
def test_out_replaces_an_earlier_result_but_never_the_runs(finefield, command, name):
    arguments = (command[0], "p.h5", *command[1:], "--out", name)
    assert finefield(*arguments)[0] == finefield(*arguments)[0] == 0
    runs = pd.DataFrame({"a": [1, 2], "b": [3, 4], "F": [310, 320]})
    (runs.to_excel if name.endswith("xlsx") else runs.to_csv)(name, index=False)
    before = Path(name).read_bytes()
    code, _, reason = finefield(*arguments)
    assert code == 1 and "would be lost" in reason and Path(name).read_bytes() == before
