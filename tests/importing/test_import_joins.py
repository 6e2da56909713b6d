"""Joining, aligning and converting, and what is said when that cannot be done."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import finefield as ff
from finefield.io.importing import Recipe, add_runs, import_study
from finefield.io.importing.paths import dissect, number
from finefield.io.importing.recipe import Variable
from tests.importing.layouts import (
    DESIGNS,
    LEVELS,
    POINTS,
    arrays,
    assert_is_the_study,
    comsol,
    csv,
    field,
    file_per_run,
    long_table,
    profile,
    saved,
    sources,
    suggested,
    sweep,
    text,
    zipped,
)


def load(files, **choices):
    return import_study(sources(files), Recipe(**choices))


def said(study, kind):
    return " ".join(note.text for note in study.notes if note.kind == kind)


def test_trial_levels_with_different_inputs():
    a, b = DESIGNS["coarse"].T
    with pytest.raises(ff.FinefieldError, match=r"'b' is missing from the coarse runs"):
        load(arrays() | {"coarse_inputs.csv": csv({"a": a})})
    assert load(arrays() | {"coarse_inputs.csv": csv({"b": b, "a": a})}).fingerprint == load(arrays()).fingerprint


def test_trial_failed_runs_with_an_absent_file():
    files = file_per_run() | {"run_003.csv": csv({"s": POINTS["coarse"], "F": ["NaN"] * 5})}
    del files["run_016.csv"]
    study = load(files)
    assert len(study.levels[0]) == 23
    assert "'run_3'" in said(study, "failed")
    assert "'run_16'" in said(study, "absent")
    assert ff.fit(study).predict({"a": 1.5, "b": 2.5})["F"].mean[0, -1] == pytest.approx(327.5, abs=0.2)


def test_runs_are_never_paired_by_their_order():
    files = file_per_run()
    files["runs.csv"] = csv(pd.read_csv(io.StringIO(files["runs.csv"])).drop(columns="run"))
    with pytest.raises(ff.FinefieldError, match="never paired by their order"):
        load(files)


def test_a_name_that_contradicts_the_run_table_is_refused():
    files = {f"run{n}_a={a}.csv": profile("fine", (a, 1)) for n, a in enumerate([1, 2, 3])}
    with pytest.raises(ff.FinefieldError, match=r"has a=3, but runs.csv gives 2.5"):
        suggested(sources(files | {"runs.csv": "run,a,b\n0,1,1\n1,2,1\n2,2.5,1\n"}), "inputs")


def test_a_run_table_makes_rounded_labels_exact():
    exact = DESIGNS["coarse"] * np.pi / 4
    files = {f"{level}.txt": sweep(level, DESIGNS[level] * np.pi / 4) for level in LEVELS}
    study = load(files | {"plan.csv": csv({"a": exact[::-1, 0], "b": exact[::-1, 1]})})
    np.testing.assert_allclose(study.levels[0].inputs, exact, rtol=1e-14)
    np.testing.assert_allclose(study.levels[1].inputs, DESIGNS["fine"] * np.pi / 4, rtol=1e-14)


def test_outputs_in_separate_files_join_by_input_values():
    x = DESIGNS["fine"]
    files = {"fine_F.txt": sweep("fine"), "fine_G.txt": sweep("fine", x[::-1], name="G")}
    study = load(files | {"fine_table.csv": csv({"b": x[::-1, 1], "a": x[::-1, 0], "mass": x[::-1] @ [1, np.pi]})})
    (level,) = study.levels
    np.testing.assert_array_equal(level.values["F"], level.values["G"])
    np.testing.assert_allclose(level.values["mass"][:, 0], level.inputs @ [1, np.pi])


def test_a_repeated_run_in_a_long_table_is_named():
    table = long_table("fine").drop(columns="run")
    study = suggested(sources({"fine.csv": csv(pd.concat([table, table[:9].assign(F=table.F[:9] + 0.05)]))}), "repeats")
    assert len(study.levels[0]) == 9
    assert "disagrees" in said(study, "repeated")


def test_other_conflicting_units_are_refused_by_name():
    with pytest.raises(ff.FinefieldError, match=r"coarse.txt: 'F' is in degC, but the study has 'F' in K"):
        load({"coarse.txt": sweep("coarse", name="F (degC)"), "fine.txt": sweep("fine")})


def test_lengths_among_the_inputs_are_converted_and_letter_case_overlooked():
    (a, b), (c, d) = DESIGNS["coarse"].T, DESIGNS["fine"].T
    tables = {"coarse_inputs.csv": csv({"A (µm)": 1000 * a, "B": b}), "fine_inputs.csv": csv({"a [mm]": c, "b": d})}
    study = load(arrays() | tables)
    assert_is_the_study(study)
    assert (study.input_names, study.inputs[0].unit) == (("a", "b"), "mm")


def test_unlike_outputs_are_paired_only_by_the_user():
    other = comsol(POINTS["coarse"], [f"p @ a={a}, b={b}" for a, b in DESIGNS["coarse"]], field("coarse") - 273)
    files = {"coarse.txt": other, "fine.txt": sweep("fine")}
    with pytest.raises(ff.FinefieldError, match="coarse has 'p'; fine has 'F'"):
        load(files)
    assert load(files, variables=(Variable("output", "p", "F"),)).outputs == ("F",)


def test_a_slip_in_a_column_of_numbers_is_named():
    files = arrays()
    files["fine_inputs.csv"] = files["fine_inputs.csv"].replace("2.0,3.0", "2.0,3.O")
    with pytest.raises(ff.FinefieldError, match=r"fine_inputs.csv.*3\.O"):
        load(files)


@pytest.mark.parametrize(("part", "of"), [("magnitude", np.abs), ("real", np.real), ("imaginary", np.imag)])
def test_the_user_picks_the_part_of_complex_values(part, of):
    values = field("fine") * (0.6 - 0.8j)
    files = {"f.txt": comsol(POINTS["fine"], [f"p @ a={a}, b={b}" for a, b in DESIGNS["fine"]], values)}
    with pytest.raises(ff.FinefieldError, match="magnitude, real or imaginary"):
        load(files)
    np.testing.assert_allclose(load(files, complex_part=part).levels[0].values["p"], of(values))


def transient(points, axes, times=lambda a: (0, 0.5, 2)):
    solutions = [(a, t) for a in (1, 2, 3, 4, 5) for t in times(a)]
    values = [a * t + points.sum(axis=1) for a, t in solutions]
    return {"f.txt": comsol(points, [f"u @ t={t}, a={a}" for a, t in solutions], values, axes=axes)}


def ell(count, seed=None):
    """Points of an L: the unit square less its upper right quarter. With a seed, those inside are moved."""
    x, y = (each.ravel() for each in np.meshgrid(*[np.linspace(0, 1, count)] * 2))
    points = np.column_stack([x, y])[(x <= 0.5) | (y <= 0.5)]
    inside = (
        (points > 0).all(axis=1) & (points < 1).all(axis=1) & (points < 0.5).any(axis=1) & (points != 0.5).all(axis=1)
    )
    if seed is not None:
        points[inside] += np.random.default_rng(seed).uniform(-0.2, 0.2, (inside.sum(), 2)) / count
    return points


def test_time_becomes_an_axis_and_the_notch_stays():
    study = load(transient(ell(9), "xy", lambda a: (0, 0.5, 2) if a != 2 else (0, 0.3, 1, 2)))
    mesh = study.mesh("u")
    assert (study.input_names, mesh.axes) == (("a",), ("x", "y", "t"))
    expected = study.levels[0].inputs * mesh.points[:, 2] + mesh.points[:, :2].sum(axis=1)
    np.testing.assert_allclose(study.levels[0].values["u"], expected, atol=1e-12)
    assert mesh.weights.sum() == pytest.approx(0.75 * 2, rel=0.02)


def test_a_run_that_stops_early_is_left_out_and_the_last_time_can_be_chosen():
    line = POINTS["fine"][:, None]
    assert "a=3" in said(load(transient(line, "x", lambda a: (0, 1) if a == 3 else (0, 1, 2))), "set aside")
    np.testing.assert_allclose(load(transient(line, "x"), times="last").levels[0].values["u"][:, 0], [2, 4, 6, 8, 10])


def test_a_volume_through_time_is_one_field():
    study = load(transient(np.random.default_rng(0).random((20, 3)), "xyz"))
    assert (study.outputs, study.mesh("u").shape) == (("u",), (3, 20))
    assert len(study.levels[0]) == 5


def test_a_number_through_time_becomes_a_curve():
    rows = [{"a": a, "time (s)": t, "lift": a * t**2} for a in (1, 2, 3) for t in range(6)]
    study = load({"probe.csv": csv(rows)})
    assert (study.mesh("lift").axes, study.mesh("lift").units) == (("time",), ("s",))
    np.testing.assert_array_equal(study.levels[0].values["lift"][1], 2 * np.arange(6) ** 2)


def planes(meshes):
    return {
        f"fine/a={a}.csv": csv({"x": p[:, 0], "y": p[:, 1], "z": 0.0, "T": a + p @ [2, 3]})
        for a, p in enumerate(meshes)
    }


def test_remeshed_runs_are_interpolated_onto_one_mesh():
    study = load(planes([ell(count, seed) for seed, count in enumerate((13, 15, 13, 17))]))
    mesh, level = study.mesh("T"), study.levels[0]
    np.testing.assert_allclose(level.values["T"], level.inputs + mesh.points @ [2, 3], atol=1e-9)
    assert mesh.axes == ("x", "y")
    assert "interpolated" in said(study, "remeshed")


def test_cell_centres_of_different_meshes_are_one_region():
    centres = [(np.arange(count) + 0.5) / count for count in (10, 12, 14)]
    study = load(planes([np.array([(x, y) for x in c for y in c]) for c in centres]))
    assert len(study.levels[0]) == 3


@pytest.mark.parametrize(
    ("moved", "reason"),
    [(ell(13) * [1.02, 1], "x goes from 0 to 1.02"), (ell(15) + 0.2, "from 0.2"), (1 - ell(15), "points near")],
)
def test_a_region_that_moves_is_accepted_with_the_reason(moved, reason):
    study = load(planes([ell(13), ell(13), moved]))
    assert study.moves("T") and reason in said(study, "moves")
    assert study.levels[0].values["max(T)"][2, 0] == pytest.approx(2 + (moved @ [2, 3]).max())


def test_points_missing_in_every_run_are_masked():
    values = np.where(POINTS["fine"] > 0.8, np.nan, field("fine"))
    study = load({"f.txt": comsol(POINTS["fine"], [f"F @ a={a}, b={b}" for a, b in DESIGNS["fine"]], values)})
    np.testing.assert_array_equal(study.mesh("F").present, POINTS["fine"] <= 0.8)


@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.floats(0, 1e-3)), min_size=2, max_size=5, unique=True))
def test_values_in_names_are_read_back(designs):
    _, slots = dissect([f"cases/x1={a!r}_T_in={b!r}K/out.csv" for a, b in designs])
    assert [(slot.name, slot.unit) for slot in slots] == [("x1", ""), ("T_in", "K")]
    assert [tuple(map(number, texts)) for texts in zip(*(slot.texts for slot in slots), strict=True)] == designs


def test_a_filled_in_run_sheet_adds_its_runs(curves):
    sheet = "run,x,level,level_name,H,status\nr1,0.33,0,coarse,-6.5,\nr2,0.33,1,fine,0.01,\nr3,0.9,1,fine,,\n"
    grown = add_runs(curves, sources({"sheet.csv": sheet + "r4,0.7,1,fine,,failed\n"}))
    assert [len(level) for level in grown.levels] == [22, 7]
    assert (grown.levels[1].values["H"][-1, 0], grown.levels[1].failed.tolist()) == (0.01, [[0.7]])
    assert "'r3'" in said(grown, "absent")


def test_exports_named_by_a_run_sheet_join_the_level_that_it_gives(plate):
    sheet = csv({"run": ["fine-10", "coarse-26", "fine-11"], "a": [1.1, 1.2, 1.3], "b": 2.2, "level": [1, 0, 1]})
    s = np.linspace(1, 0, 5)
    files = {
        "sheet.csv": sheet,
        "fine-10.csv": profile("fine", (1.1, 2.2), s),
        "coarse-26.csv": profile("coarse", (1.2, 2.2), s),
    }
    grown = add_runs(plate, sources(files))
    np.testing.assert_allclose(grown.levels[1].values["F"][-1], field("fine", (1.1, 2.2), s[::-1])[0])
    assert [(len(level), len(level.failed)) for level in grown.levels] == [(26, 0), (10, 0)]


def test_a_new_sweep_finds_its_level_by_its_mesh_or_is_asked_about(plate):
    x = np.array([[1.1, 1.2]])
    assert len(add_runs(load(arrays()), sources({"more.txt": sweep("fine", x)})).levels[1]) == 10
    with pytest.raises(ff.FinefieldError, match="Which level of the study is more"):
        add_runs(plate, sources({"more.txt": sweep("coarse", x)}))
    assert len(add_runs(plate, sources({"more.txt": sweep("coarse", x)}), level=0).levels[0]) == 26


def test_an_empty_study_takes_its_first_runs():
    empty = ff.Study.empty({"a": (1, 3), "b": (1, 3)}, [1, 10])
    study = add_runs(empty, sources({f"{level}.txt": sweep(level) for level in LEVELS}))
    assert_is_the_study(study)
    assert study.units == {"F": "K"}


def test_bare_arrays_are_added_in_the_order_of_the_inputs(plate):
    x = np.array([[1.1, 1.2], [1.3, 2.9]])
    grown = add_runs(plate, sources({"inputs.txt": text(x), "F.txt": text(field("coarse", x))}), level=0)
    np.testing.assert_allclose(grown.levels[0].inputs[-2:], x)


SMALL = [
    {name: data.encode() for name, data in files.items()}
    for files in (arrays(), {"fine.txt": sweep("fine")}, {"fine.csv": csv(long_table("fine"))}, file_per_run())
]


@given(st.data())
def test_damage_gives_a_message_or_a_study_and_leaves_the_old_one_alone(plate, data):
    files = dict(list(data.draw(st.sampled_from(SMALL)).items())[:6])
    name = data.draw(st.sampled_from(sorted(files)))
    place = data.draw(st.integers(0, len(files[name])))
    junk = data.draw(st.sampled_from([b"", b",", b"\n", b"x", b"nan", b"1e999", b"\0", b'"', b" "]))
    files[name] = files[name][:place] + junk + (files[name][place + 1 :] if data.draw(st.booleans()) else b"")
    before = [level.values["F"].copy() for level in plate.levels]
    for attempt in (import_study, lambda found: add_runs(plate, found)):
        try:
            study = attempt(sources(files))
        except ff.FinefieldError:
            continue
        assert all(np.isfinite(level.inputs).all() for level in study.levels)
    for level, values in zip(plate.levels, before, strict=True):
        np.testing.assert_array_equal(level.values["F"], values)


def test_an_unreadable_file_stops_the_import_until_it_is_left_out():
    files = {"cases.zip": zipped(file_per_run() | {"run_004.csv": ""})}
    with pytest.raises(ff.FinefieldError, match=r"cases.zip/run_004.csv"):
        load(files)
    assert "'run_4'" in said(load(files, skip=("*/run_004.csv",)), "absent")


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("{", "not valid JSON"),
        ('{"parts": [{"files": "a", "columns": {"x": "in"}}]}', "parts.0.columns.x"),
        ('{"z": 1}', "at z"),
    ],
)
def test_a_bad_recipe_is_named(recipe, message):
    with pytest.raises(ff.FinefieldError, match=message):
        Recipe.from_json(recipe)


def test_levels_that_nothing_tells_apart_are_asked_about():
    files = {"one.txt": sweep("fine"), "two.txt": sweep("fine")}
    with pytest.raises(ff.FinefieldError, match="in what order"):
        load(files)
    study = import_study(sources(files), levels=["two.txt", "one.txt"])
    assert [level.name for level in study.levels] == ["two", "one"]


def test_a_coarse_export_is_not_added_to_the_fine_level():
    with pytest.raises(ff.FinefieldError, match="has the 5 points of level 'coarse'"):
        add_runs(load(arrays()), sources({"more.txt": sweep("coarse", np.array([[1.1, 1.2]]))}), level=1)


@pytest.mark.parametrize("form", ["npz", "text", "table"])
def test_a_single_run_is_added_from_its_own_folder(form):
    s, values = POINTS["fine"], field("fine", (1.1, 1.2))[0]
    files = {
        "npz": {"run_07/out.npz": saved(np.savez, s=s, F=values, drag=2.5)},
        "text": {"run_07/F.txt": text(np.column_stack([s, values])), "run_07/drag.txt": "2.5\n"},
        "table": {"run_07/line.csv": csv({"s": s, "F": values}), "run_07/out.csv": "a,b,drag\n1.1,1.2,2.5\n"},
    }[form]
    empty = ff.Study.empty({"a": (1, 3), "b": (1, 3)}, [1, 10])
    fine = add_runs(empty, sources(files | {"sheet.csv": "run,a,b,level\nrun_07,1.1,1.2,1\n"})).levels[1]
    assert (fine.runs, fine.values["drag"].tolist()) == (("run_07",), [[2.5]])
    np.testing.assert_allclose(fine.values["F"][0], values)


def test_tables_without_headings_end_in_their_result():
    files = {f"{level}.txt": text(np.column_stack([x, field(level)[:, 1] ** 2])) for level, x in DESIGNS.items()}
    study = suggested(sources(files), "inputs")
    assert import_study(sources(files), inputs=[1, 2]).fingerprint == study.fingerprint
    assert (study.input_names, len(study.outputs), len(study.levels[1])) == (("x1", "x2"), 1, 9)
