"""What the files do not say is asked, and what they say is not."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import finefield as ff
from finefield.io.importing import Unanswered, propose, read_files
from tests.importing.layouts import DESIGNS, csv, field, file_per_run, profile, sources, suggested
from tests.importing.test_import_tables import COARSE, FINE, assert_levels, files, runs

CASES = Path(__file__).parent / "cases"
AB = ["a", "b"]


def asked(given, study=None, **answers):
    """The one open question."""
    with pytest.raises(Unanswered) as caught:
        ff.add_runs(study, given, **answers) if study else ff.import_study(given, **answers)
    (question,) = caught.value.questions
    assert str(caught.value).endswith(question.argument)
    return question


def test_three_independent_inputs_are_asked_about_whatever_they_are_called():
    flow, power, speed = np.random.default_rng(0).random((3, 30))
    given = files(t=pd.DataFrame({"flow": flow, "maximum power": power, "speed": speed, "T": flow + power * speed}))
    assert asked(given).argument == "inputs=['flow', 'maximum power', 'speed']"
    assert ff.import_study(given, inputs="flow, speed").outputs == ("maximum power", "T")


@pytest.mark.parametrize("seed", range(20))
def test_a_rough_result_never_passes_for_an_input(seed):
    a, b = np.random.default_rng(seed).random((2, 30))
    given = files(t=pd.DataFrame({"a": a, "b": b, "lift": np.sin(9 * a) * np.cos(7 * b), "drag": a + b}))
    assert asked(given).answer == ("a", "b")


def test_an_answer_that_does_not_fit_is_asked_again():
    assert "'c'" in asked(files(t=COARSE), inputs=["a", "c"]).refusal
    given = files(p=COARSE, q=FINE)
    assert "'r'" in asked(given, inputs=AB, levels=["p", "r"]).refusal
    assert "'q'" in asked(given, inputs=AB, levels=["p"]).refusal
    with pytest.raises(ff.FinefieldError, match="Give repeat, mode"):
        ff.import_study(given, repeats="modal")
    with pytest.raises(ff.FinefieldError, match="as numbers"):
        ff.import_study(given, failed="minus one")


def test_an_input_that_holds_words_is_refused_and_not_dropped():
    given = files(t=COARSE.assign(run=range(20), b=[f"{value:.4f} or so" for value in COARSE["T"]]))
    with pytest.raises(ff.FinefieldError, match=r"t.csv.*'b'"):
        ff.import_study(given, inputs=AB)


def test_a_date_as_a_number_is_neither_input_nor_result():
    given = files(t=COARSE.assign(date=45360 + COARSE.index // 3)[["date", "a", "b", "T"]])
    assert asked(given).answer == ("a", "b")
    assert ff.import_study(given, inputs=AB).outputs == ("T",)


def test_a_t_in_degrees_is_no_time():
    given = {f"a={a}.csv": csv({"x": [0, 1, 2], "t (°C)": [20, 20 + a, 21 + a]}) for a in (1, 2, 3)}
    assert ff.import_study(sources(given)).units == {"t": "°C"}


def test_fields_may_stand_before_the_inputs():
    long = pd.concat(COARSE.assign(time=time, T=(1 + time) * COARSE["T"]) for time in range(6))
    study = suggested(files(t=long[["T", "time", "b", "a"]]), "inputs")
    assert (study.input_names, study.mesh("T").axes) == (("b", "a"), ("time",))
    wide = pd.DataFrame({f"T_{n}": n * COARSE["T"] for n in range(6)}).join(COARSE[AB])
    assert ff.import_study(files(t=wide), inputs=AB).levels[0].values["T"].shape == (20, 6)


def test_the_error_survives_a_worker_process():
    with pytest.raises(Unanswered) as caught:
        ff.import_study(files(t=COARSE))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_headings_can_mark_the_inputs():
    table = COARSE[["T", "a", "b"]].rename(columns={"a": "Input: a (mm)", "b": "input:b"})
    study = ff.import_study(files(t=table))
    assert (study.input_names, study.inputs[0].unit, study.outputs) == (("a", "b"), "mm", ("T",))


def test_a_run_sheet_needs_no_study(curves):
    sheet = ff.suggest(curves, 3).sheet.assign(H=lambda each: each["x"] ** 2, G=1.5)
    assert ff.import_study(files(sheet=sheet)).input_names == ("x",)


def test_a_run_table_that_seems_to_hold_a_result_is_asked_about():
    given = file_per_run()
    table = pd.read_csv(sources(given)[0].open())
    for name, values in {"mass": 3 * table.a + table.b**1.1, "peak": np.cos(40.0 * table.index)}.items():
        given["runs.csv"] = csv(table.assign(**{name: values + 1e-3 * table.index}))
        assert asked(sources(given)).answer == ("a", "b")


@pytest.mark.parametrize("layout", ["run table", "long", "wide"])
@pytest.mark.parametrize("sweep_of_a_and_b", [True, False])
def test_a_rough_result_beside_the_inputs_never_passes_for_one(layout, sweep_of_a_and_b):
    x = DESIGNS["coarse"] if sweep_of_a_and_b else np.random.default_rng(0).uniform(1, 3, (25, 2))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "mass": np.sin(9 * x[:, 0]) * np.cos(7 * x[:, 1])})
    if layout == "run table":
        given = files(runs=table.assign(run=range(25)))
        given += sources({f"run_{n}.csv": profile("fine", design) for n, design in enumerate(x)})
    elif layout == "long":
        given = files(t=pd.concat(table.assign(run=range(25), x=x, F=x * table.a) for x in range(6)))
    else:
        given = files(t=table.assign(**{f"F_{n}": n * table.a for n in range(6)}))
    assert set(asked(given).options) == {"a", "b", "mass"}
    study = ff.import_study(given, inputs=AB)
    assert (set(study.outputs), study.is_scalar("mass"), len(study.levels[0])) == ({"mass", "F"}, True, 25)


def test_the_columns_before_a_time_say_which_run_a_row_is_of():
    table = pd.concat(COARSE[AB].assign(time=time, T=time * COARSE["T"]) for time in range(6))
    assert ff.import_study(files(t=table)).input_names == ("a", "b")
    assert asked(files(t=table.rename(columns={"b": "peak"}))).answer == ("a",)


def test_a_number_that_changes_only_with_the_level_is_no_sweep():
    given = file_per_run()
    table = pd.read_csv(sources(given)[0].open())
    given["runs.csv"] = csv(table.assign(minutes=table.level.map({"coarse": 1, "fine": 60})))
    assert "minutes" in asked(sources(given)).options


@pytest.mark.parametrize(
    ("prefix", "first", "step"), [("beam_", 1, 1), ("out_", 100, 100), ("beam_", 20240101, 1), ("angle-", 20, 5)]
)
def test_numbers_in_names_that_may_be_no_input_are_asked_about(prefix, first, step):
    question = asked(sources({f"{prefix}{first + n * step}.csv": profile("fine", (n, 1)) for n in range(8)}))
    assert question.answer == (prefix[:-1],) and str(first) in question.options[prefix[:-1]]


@pytest.mark.parametrize(
    "written",
    [("-0,5", "0,25", "2"), ("-.5", ".25", "2."), ("-0.5", "+0.25", "+2"), ("-500um", "0.25mm", "2mm")],
    ids=" ".join,
)
def test_values_in_names_may_be_typed_in_any_usual_way(written):
    study = ff.import_study(sources({f"d={text},b=1.csv": profile("fine", (n, 1)) for n, text in enumerate(written)}))
    (level,) = study.levels
    scale = 1000 if study.inputs[0].unit == "um" else 1
    np.testing.assert_allclose(np.sort(level.inputs[:, 0]) / scale, [-0.5, 0.25, 2])
    assert level.inputs[:, 1].tolist() == [1, 1, 1]


@pytest.mark.parametrize("written", [("0_5", "1_5", "2_5"), ("0_25", "0_5", "1_0"), ("0_5_b=1", "1_5_b=3", "2_25_b=2")])
def test_an_underscore_that_may_be_a_decimal_point_is_not_read_past(written):
    given = sources({f"a={text}.csv": profile("fine", (n, 1)) for n, text in enumerate(written)})
    with pytest.raises(ff.FinefieldError, match="may be a decimal"):
        ff.import_study(given)


@pytest.mark.parametrize("name", ["a={0}_0.csv", "a={0}_500.csv", "a={0}_{0}.csv", "a={0}/a={0}_25.csv"])
def test_a_count_after_a_value_is_no_decimal(name):
    study = ff.import_study(sources({name.format(n): profile("fine", (n, 1)) for n in (1, 2, 3)}))
    assert study.levels[0].inputs[:, 0].tolist() == [1, 2, 3]


def test_500_beside_2k_is_not_500k():
    given = sources({f"Re={text}.csv": profile("fine", (n, 1)) for n, text in enumerate(["500", "1k", "2k"])})
    with pytest.raises(ff.FinefieldError, match=r"Re=500.csv and Re=1k.csv both give 'Re', but only one has 'k'"):
        ff.import_study(given)


@pytest.mark.parametrize("counts", [range(1000, 1200, 10), [*range(1000, 1010), *range(5000, 5010)]])
def test_a_count_of_elements_can_be_an_input(counts):
    given = files(t=COARSE.assign(elements=counts))
    assert sorted(ff.import_study(given, inputs=["a", "b", "elements"]).levels[0].inputs[:, 2]) == list(counts)


def test_numbered_columns_with_nothing_beside_them_are_no_field():
    given = files(t=pd.DataFrame(np.random.default_rng(0).random((12, 5))).add_prefix("p"))
    assert asked(given).answer == ("p0", "p1", "p2", "p3")


def test_each_table_of_two_columns_begins_with_the_input():
    given = sources({"quick.csv": "flow,Tmax\n1,351\n2,330\n3,322\n", "careful.csv": "flow,T (K)\n1,355\n3,320\n"})
    recipe = ff.Recipe.from_json("""{
      "parts": [
        {"files": "quick*", "level": "coarse", "columns": {"Tmax": "scalar"}}, {"files": "careful*", "level": "fine"}
      ],
      "variables": [{"kind": "output", "found": "Tmax", "name": "T"}]
    }""")
    study = ff.import_study(given, recipe)
    assert (study.input_names, study.outputs, [len(level) for level in study.levels]) == (("flow",), ("T",), [3, 2])


def test_a_short_sweep_of_r_may_be_an_input_or_a_curve():
    table = pd.DataFrame([{"load": load, "r": r, "stress": load / r} for load in (1, 2, 3, 4) for r in (1, 2, 3)])
    assert set(asked(files(t=table)).options) == {"load", "r"}
    assert len(ff.import_study(files(t=table), inputs=["load", "r"]).levels[0]) == 12
    assert ff.import_study(files(t=table), inputs=["load"]).mesh("stress").axes == ("r",)


def test_a_list_of_inputs_names_the_columns_of_a_bare_array():
    text = {"X.csv": DESIGNS["fine"], "F.csv": field("fine")}
    given = sources({name: pd.DataFrame(array).to_csv(index=False, header=False) for name, array in text.items()})
    assert ff.import_study(given, inputs=AB).input_names == ("a", "b")


@pytest.mark.parametrize(
    "levels", [["low_speed", "high_speed"], "low_speed.csv,high_speed.csv", ["low*", "high*"], ["coarse", "fine"]]
)
def test_low_and_high_may_not_be_levels(levels):
    given = files(low_speed=COARSE, high_speed=FINE)
    assert asked(given, inputs=AB).answer == ("low_speed", "high_speed")
    assert_levels(ff.import_study(given, inputs=AB, levels=levels))


def test_sets_of_runs_can_be_one_level():
    given = files(first=COARSE[:12], second=COARSE[12:], best=FINE)
    assert_levels(ff.import_study(given, inputs=AB, levels=["first+second", "best"]))
    assert [len(level) for level in ff.import_study(given[:2], inputs=AB, levels=["one"]).levels] == [20]


def test_the_grid_with_most_cells_is_suggested_as_the_finest():
    study = suggested([CASES / "mesh-table"], "levels")
    assert [level.name for level in study.levels] == ["65x33", "129x65", "257x129", "513x257"]
    assert study.levels[-1].values["Cl"].max() == 0.873138
    more = sources({"more.csv": "alpha,Mesh,Cl\n9,257x129,0.97\n"})
    assert [len(level) for level in ff.add_runs(study, more).levels] == [5, 5, 6, 5]


def test_force_histories_are_a_run_on_each_grid():
    study = suggested([CASES / "force-histories"], "levels")
    assert study.input_names == ("height",)
    assert [(level.name, level.inputs.tolist()) for level in study.levels] == [
        ("grid1", [[2]]),
        ("grid2", [[2]]),
        ("grid3", [[3]]),
    ]
    assert (study.mesh("total_x").axes, study.levels[-1].values["total_x"][0, 0]) == (("time",), 0.4779546)


def test_modes_are_kept_apart():
    assert asked([CASES / "modes"]).argument == "repeats='mode'"
    study = ff.import_study([CASES / "modes"], repeats="mode")
    study = ff.add_runs(study, sources({"more.csv": "L (m),Eigenfrequency (Hz)\n5,4\n5,25.08\n5,70.2\n"}))
    (level,) = study.levels
    for number, frequency in enumerate((100, 627, 1755), 1):
        name = f"Eigenfrequency_{number}"
        np.testing.assert_allclose(level.values[name], frequency / level.inputs**2, rtol=1e-5)
        assert (study.units[name], len(level)) == ("Hz", 7)


@pytest.mark.parametrize(("answer", "at_1"), [("time", [100, 627, 1755]), ("repeat", [627]), ("replace", [1755])])
def test_the_same_rows_as_steps_repeats_or_corrections(answer, at_1):
    study = ff.import_study([CASES / "modes"], repeats=answer)
    assert (len(study.levels[0]), study.levels[0].values["Eigenfrequency"][0].tolist()) == (6, at_1)


def test_modes_keep_their_numbers_and_a_failed_one_moves_no_other_up():
    rows = [{"L": length, "mode": mode, "f": mode**2 / length} for length in (1, 2, 3, 4) for mode in (1, 2, 3)]
    table = pd.DataFrame(rows)
    table.loc[(table.L < 3) & (table["mode"] == 1), "f"] = -1
    study = ff.import_study(files(t=table.sample(frac=1, random_state=0)), inputs="L", repeats="mode", failed=[-1])
    (level,) = study.levels
    assert (study.outputs, sorted(level.failed[:, 0])) == (("f_1", "f_2", "f_3"), [1, 2])
    np.testing.assert_allclose(
        [level.values[f"f_{n}"] * level.inputs for n in (1, 2, 3)], np.tile([[[1]], [[4]], [[9]]], (2, 1))
    )


def test_numbered_files_that_creep_up_are_suggested_to_be_steps():
    given = {f"a={a}/F_{step:04}.csv": profile("fine", (a, step)) for a in (1, 2, 3) for step in range(5)}
    assert asked(sources(given)).answer == ("time",)


def test_a_row_that_is_merely_written_twice_is_no_question():
    assert len(ff.import_study(files(t=pd.concat([COARSE, COARSE[:2]])), inputs=AB).levels[0]) == 20


def test_a_new_result_for_an_old_design_replaces_it_only_under_the_same_name():
    study = ff.import_study(files(coarse=COARSE, fine=FINE), inputs=AB)

    def first(grown):
        level = grown.levels[1]
        return level.values["T"][grown.match(FINE[AB][:1].to_numpy(), 1)[0], 0] - FINE["T"][0]

    assert first(ff.add_runs(study, files(fine=runs(6, 1)))) == pytest.approx(1)
    assert first(ff.add_runs(study, files(fine_again=FINE))) == 0
    other = files(fine_again=runs(2, 1))
    assert set(asked(other, study).options) == {"replace", "repeat"}
    assert first(ff.add_runs(study, other, repeats="replace")) == pytest.approx(1)
    assert first(ff.add_runs(study, other, repeats="repeat")) == pytest.approx(0.5)


def test_dakota_s_rows_of_minus_one_are_queried():
    assert asked([CASES / "dakota"]).argument == "failed=[-1]"
    study = ff.import_study([CASES / "dakota"], failed=[-1])
    assert study.input_names == ("x1", "x2") and len(study.outputs) == 15 and all(map(study.is_scalar, study.outputs))
    assert (len(study.levels[0]), len(study.levels[0].failed)) == (15, 5)


def test_999_is_queried_and_can_be_kept():
    given = files(t=pd.DataFrame({"a": range(12), "T": [*np.linspace(310, 410, 11), 999]}))
    assert asked(given).answer == ("999",)
    assert ff.import_study(given, failed=[]).levels[0].values["T"].max() == 999
    assert ff.import_study(given, failed=[999]).levels[0].failed.tolist() == [[11]]


def test_a_minus_one_that_is_said_to_be_a_result_is_not_set_aside():
    given = files(t=pd.DataFrame({"a": range(12), "T": [*np.linspace(310, 410, 11), -1]}))
    assert ff.import_study(given, failed=[]).levels[0].values["T"].min() == -1


def test_a_minus_one_that_the_other_values_lead_up_to_is_a_result():
    assert len(ff.import_study(files(t=pd.DataFrame({"a": range(9), "T": np.linspace(-1, 1, 9)}))).levels[0]) == 9


def test_the_answers_go_in_the_recipe():
    coarse = pd.concat([COARSE, runs(1, 3.001), pd.DataFrame({"a": [3], "b": 3, "T": -1})])
    given = files(p=coarse, q=FINE)
    draft = propose(read_files(given))
    assert [question.topic for question in draft.open] == ["inputs", "levels", "failed", "repeats"]
    recipe = ff.Recipe.from_json(draft.recipe.to_json())
    assert ff.import_study(given, recipe).fingerprint == draft.accepted().fingerprint
    assert [level.name for level in ff.import_study(given, recipe, levels=["q", "p"]).levels] == ["q", "p"]
    assert ff.import_study(given, recipe, inputs=["a"]).outputs == ("b", "T")


@given(st.permutations(["a", "b", "T", "U"]), st.booleans())
def test_the_order_of_the_columns_does_not_matter_once_answered(order, long):
    table = COARSE.assign(U=COARSE["T"] / 2)[order]
    table = pd.concat([table.assign(x=x) for x in (0, 1, 2)]).assign(U=lambda t: t.U + t.x) if long else table
    study = ff.import_study(files(t=table), inputs=AB)
    assert (set(study.input_names), set(study.outputs), len(study.levels[0])) == ({"a", "b"}, {"T", "U"}, 20)
    assert study.is_scalar("T") and study.is_scalar("U") != long
