"""Correcting a study from the command line: nothing is lost unsaid, and every change can be taken back."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import finefield as ff
from finefield import changes, runners
from finefield.changes.matching import keyed
from finefield.cli import main
from finefield.io.project import Project, read, update
from finefield.io.validations import validations_of
from finefield.quantities import Quantity
from tests.importing.layouts import (
    DESIGNS,
    POINTS,
    assert_is_the_study,
    csv,
    field,
    file_per_run,
    profile,
    sources,
    sweep,
)
from tests.running.solvers import PYTHON, last

SWEEPS = {f"{level}.txt": sweep(level) for level in DESIGNS}
EXTRA = np.array([[1.1, 1.2]])


@pytest.fixture
def swept(run):
    run("import", "s.h5", *SWEEPS, files=SWEEPS)
    return run


def study():
    return read("s.h5", fresh=True).study


def unused(report):
    return {each["number"]: each["status"] for each in report["runs"] if each["status"] != "used"}


def test_every_run_is_listed_with_its_level_inputs_status_and_source(swept, capsys):
    listed = swept("runs", "s.h5")["runs"]
    assert [(each["level"], each["source"]) for each in listed] == [("coarse", "coarse.txt")] * 25 + [
        ("fine", "fine.txt")
    ] * 9
    assert listed[-1]["inputs"] == {"a": 3, "b": 3} and listed[-1]["status"] == "used"
    assert main(["runs", "s.h5"]) == 0
    assert capsys.readouterr().out.splitlines()[34].split()[-3:] == ["3", "fine.txt", "345"]


def test_a_run_is_set_aside_and_restored(swept):
    swept("fit", "s.h5", "--method", "sc")
    report = swept("runs", "s.h5", "--set-aside", 30)
    assert unused(report) == {30: "set aside"} and report["out_of_date"] == ["sc"]
    assert "cannot be set aside" in swept("runs", "s.h5", "--set-aside", 30, refused=True)["error"]
    assert "no run 'x'" in swept("runs", "s.h5", "--restore", "x", refused=True)["error"]
    report = swept("runs", "s.h5", "--restore", 30)
    assert not unused(report) and not report["out_of_date"]


@pytest.mark.parametrize("level", ["fine", "test"])
def test_one_run_is_replaced_and_the_earlier_one_restored(swept, level):
    swept("import", "s.h5", f"{level}.txt", "--add", files={f"{level}.txt": sweep("fine", EXTRA)})
    files = {"new.csv": csv({"s": POINTS["fine"], "F (kK)": (field("fine", EXTRA)[0] + 2) / 1000})}

    def last_run():
        return (study().test if level == "test" else study().levels[1]).values["F"][-1]

    assert unused(swept("runs", "s.h5", "--replace", "35=new.csv", files=files)) == {35: "replaced"}
    np.testing.assert_allclose(last_run(), field("fine", EXTRA)[0] + 2)
    assert unused(swept("runs", "s.h5", "--restore", 35)) == {36: "replaced"}
    np.testing.assert_allclose(last_run(), field("fine", EXTRA)[0])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (sweep("fine", EXTRA), "has a=1.1, but the run was for 3"),
        (profile("coarse", [3, 3]), "points of level 'coarse'"),
        (csv({"s": POINTS["fine"], "F": np.where(POINTS["fine"] == 0.5, np.nan, 300)}), "lacks 1 value"),
        (csv({"s": POINTS["fine"], "G": POINTS["fine"]}), "lack 'F'"),
        (sweep("fine", DESIGNS["fine"][-1:]), "these very results"),
    ],
    ids=range(5),
)
def test_a_file_that_is_not_that_run_s_replaces_nothing(swept, text, reason):
    assert reason in swept("runs", "s.h5", "--replace", "34=new.txt", files={"new.txt": text}, refused=True)["error"]
    assert len(study().runs) == 34


def test_a_failed_run_is_replaced_by_its_result(swept):
    update("s.h5", lambda project: project.with_study(project.study.with_failures(1, EXTRA, ["hard"])))
    swept("runs", "s.h5", "--replace", "hard=new.csv", files={"new.csv": profile("fine", EXTRA)})
    assert (len(study().levels[1]), len(study().levels[1].failed)) == (10, 0)


def test_corrections_keep_the_emulator_and_later_files_may_use_the_old_names(swept):
    swept("fit", "s.h5", "--method", "sc")
    swept("define", "s.h5", "Peak=max(F) + 0 * a")
    swept("validate", "s.h5", "--folds", 2, "--jobs", 1)
    before, scores = ff.load("s.h5").predict([1.5, 2.5])["F"].mean, read("s.h5").result("validation", "folds").table
    renames = ("--rename", "F=T", "--rename", "a=flow", "--rename", "fine=LES")
    report = swept("runs", "s.h5", *renames, "--unit", "T=mK", "--cost", "LES=280")
    assert report["levels"]["LES"] == {"used": 9, "cost": 280} and not report["out_of_date"]
    emulator = ff.load("s.h5")
    np.testing.assert_array_equal(emulator.predict({"flow": 1.5, "b": 2.5})["T"].mean, before)
    assert emulator.study.units == {"T": "mK"} and Quantity.of("Peak", emulator.study).outputs == ("T",)
    (validation,) = validations_of(read("s.h5"), emulator)
    assert validation.table.equals(scores.assign(output="T", unit="mK"))
    swept("import", "s.h5", "more/fine.txt", "--add", files={"more/fine.txt": sweep("fine", EXTRA)})
    np.testing.assert_allclose(study().levels[1].values["T"][-1:], field("fine", EXTRA))


def test_corrections_outlast_importing_the_files_again(swept):
    swept("runs", "s.h5", "--rename", "F=T", "--unit", "T=mK", "--cost", "fine=280", "--set-aside", 1)
    swept(
        "import", "s.h5", *SWEEPS, "--replace", files={"fine.txt": sweep("fine", np.vstack([DESIGNS["fine"], EXTRA]))}
    )
    assert study().units == {"T": "mK"}
    assert [(len(level), level.cost) for level in study().levels] == [(24, 1), (10, 280)]


@pytest.mark.parametrize("simulator", ["solve.py:simulate", f"{PYTHON} solve.py {{a}} {{b}}"])
def test_a_simulator_may_use_the_old_names(swept, simulator):
    script = (
        "import sys\n"
        "S = [n / 8 for n in range(9)]\n"
        "def simulate(design, level):\n"
        "    return {'F (K)': (S, [300 + 10 * design['a'] * s + 5 * design.get('b') * s * s for s in S])}\n"
        "if __name__ == '__main__':\n"
        "    rows = zip(*simulate(dict(zip('ab', map(float, sys.argv[1:]))), 1)['F (K)'])\n"
        "    open('F.csv', 'w').write('s (m),F (K)\\n' + ''.join(f'{s},{f}\\n' for s, f in rows))\n"
    )
    swept("runs", "s.h5", "--rename", "a=flow", "--rename", "b=speed", "--rename", "F=T", "--unit", "T=mK")
    files = {"solve.py": script, "designs.csv": "flow,speed\n1.1,1.2\n"}
    swept("run", "s.h5", "--simulator", simulator, "--designs", "designs.csv", files=files)
    np.testing.assert_allclose(study().levels[1].values["T"][-1:], field("fine", EXTRA))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--rename", "a=b"), "more than one input or output"),
        (("--rename", "a=F"), "more than one input or output"),
        (("--rename", "a="), "needs a name"),
        (("--rename", "fine=test"), "more than one level"),
        (("--cost", "fine=-1"), "cost"),
        (("--cost", "medium=3"), "no level 'medium'"),
        (("--remove-level", "fine"), "has runs"),
        (("--undo",), "no change to undo"),
    ],
)
def test_a_wrong_correction_changes_nothing(swept, options, reason):
    assert reason in swept("runs", "s.h5", *options, refused=True)["error"]
    assert_is_the_study(study(), "F")


def test_replacing_a_study_says_what_it_drops_and_can_be_undone(swept, capsys):
    swept("fit", "s.h5", "--method", "sc")
    files = {"fine.txt": sweep("fine", DESIGNS["fine"][:1])}
    assert "--add or --replace" in swept("import", "s.h5", *SWEEPS, files=files, refused=True)["error"]
    assert main(["import", "s.h5", *SWEEPS, "--replace"]) == 0
    said = capsys.readouterr().out
    assert "8 fine runs were dropped" in said and "finefield runs s.h5 --undo" in said
    assert not swept("runs", "s.h5", "--undo")["out_of_date"]
    assert_is_the_study(study())
    assert "8 fine runs would be dropped" in swept("runs", "s.h5", "--redo", refused=True)["error"]
    assert swept("runs", "s.h5", "--redo", "--yes")["levels"]["fine"]["used"] == 1


def test_importing_the_same_files_again_does_not_drop_test_runs(swept):
    swept("import", "s.h5", *SWEEPS)
    swept("import", "s.h5", "test.txt", "--add", files={"test.txt": sweep("fine", EXTRA)})
    swept("import", "s.h5", *SWEEPS, refused=True)
    assert len(study().test) == 1


def test_fewer_points_are_a_loss(run):
    files = file_per_run()
    run("import", "s.h5", *files, files=files)
    files["run_029.csv"] = profile("fine", DESIGNS["fine"][4], POINTS["fine"][[0, 1, 2, 4, 6, 8]])
    (said,) = run("import", "s.h5", *files, "--replace", files=files)["lost"]
    assert "'F' goes from 9 values to 6" in said


def simulate(design, level):
    return {"F": (POINTS["fine"], field("fine", [design["a"], design["b"]])[0])}


def test_undoing_keeps_the_runs_that_were_made_since(swept):
    swept("runs", "s.h5", "--rename", "F=T", "--rename", "a=flow")
    last(runners.run_designs("s.h5", runners.Runner.of(simulate), [(1, EXTRA)]))
    swept("runs", "s.h5", "--undo")
    np.testing.assert_allclose(study().levels[1].values["F"], field("fine", np.vstack([DESIGNS["fine"], EXTRA])))
    assert runners.Ledger.of(read("s.h5")).records[0].ticket.design == {"a": 1.1, "b": 1.2}


def test_undoing_does_not_mix_runs_in_other_units_into_the_earlier_study(swept):
    files = {f"{level}.txt": sweep(level, name="F (mK)") for level in DESIGNS}
    swept("import", "s.h5", *files, "--replace", files=files)
    last(runners.run_designs("s.h5", runners.Runner.of(simulate), [(1, EXTRA)]))
    assert "1 fine run would be dropped" in swept("runs", "s.h5", "--undo", refused=True)["error"]
    swept("runs", "s.h5", "--undo", "--yes")
    assert study().units == {"F": "K"} and len(study().runs) == 34
    assert swept("runs", "s.h5", "--redo")["levels"]["fine"]["used"] == 10


def test_forgetting_takes_dropped_runs_out_of_the_file(swept, tmp_path):
    dropped = field("fine")[-1].tobytes()
    swept("import", "s.h5", *SWEEPS, "--replace", files={"fine.txt": sweep("fine", DESIGNS["fine"][:1])})
    assert dropped in (tmp_path / "s.h5").read_bytes()
    assert swept("runs", "s.h5", "--forget")["undo"] is None
    assert dropped not in (tmp_path / "s.h5").read_bytes()


def test_inputs_are_not_renamed_under_runs_that_are_being_made(swept):
    steps = runners.run_designs("s.h5", runners.Runner.of(simulate), [(1, EXTRA), (1, EXTRA + 1)])
    next(steps)
    assert "Runs are being made" in swept("runs", "s.h5", "--rename", "a=flow", refused=True)["error"]
    assert len(last(steps).study.levels[1]) == 11


def state(project):
    study = project.study
    runs = [
        (key, run.status, {name: own.digest for name, own in run.outputs.items()})
        for key, run in keyed(study.runs).items()
    ]
    return (
        runs,
        study.input_names,
        study.units,
        [(each.name, each.cost) for each in study.fidelities],
        project.out_of_date(project.emulator()),
    )


def changed(project, kind, number):
    study = project.study
    key, level = (
        list(keyed(study.runs))[number % len(study.runs)],
        study.fidelities[number % len(study.fidelities)].name,
    )
    first, second = study.input_names
    return {
        "aside": lambda: changes.set_aside(project, [key]),
        "restore": lambda: changes.restore(project, [key]),
        "exchange": lambda: changes.correct(project, {first: second, second: first}),
        "rename": lambda: changes.correct(project, {study.outputs[0]: f"T{number}"}, levels={level: f"L{number}"}),
        "unit": lambda: changes.correct(project, units={study.outputs[0]: "K" * number}, costs={level: number + 1}),
        "deepen": lambda: changes.add_level(project, 100),
        "remove": lambda: changes.remove_level(project, level),
        "replace": lambda: changes.replace_run(
            project, key, sources({"F.csv": csv({"s": POINTS["coarse"], "F": 310 + number + POINTS["coarse"]})})
        ),
    }[kind]()


KINDS = ["aside", "restore", "exchange", "rename", "unit", "deepen", "remove", "replace"]


@given(st.lists(st.tuples(st.sampled_from(KINDS), st.integers(0, 2)), min_size=3, max_size=10))
def test_any_changes_are_undone_and_redone_exactly(plate_emulator, steps):
    project = Project().with_emulator(plate_emulator)
    states = [state(project)]
    for step in steps:
        with suppress(ff.FinefieldError):
            if (new := changed(project, *step)) is not project:
                states.append(state(project := new))
    for expected in states[-2::-1]:
        project = changes.undo(project)
        assert state(project) == expected
    for expected in states[1:]:
        project = changes.redo(project)
        assert state(project) == expected
