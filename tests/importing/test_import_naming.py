"""Names and units are recognised however they are spelled or encoded, or else refused."""

import numpy as np
import pytest

import finefield as ff
from finefield.io.importing.recipe import Variable
from tests.importing.layouts import csv, field, profile, sources, sweep
from tests.importing.test_import_tables import COARSE, files

AB = ["a", "b"]


def test_further_runs_can_be_given_the_study_s_names():
    study, more = ff.import_study(files(t=COARSE[:15]), inputs=AB), files(u=COARSE[15:].set_axis(list("pqT"), axis=1))
    with pytest.raises(ff.FinefieldError, match=r"No column of u.csv is known as an input.*--rename"):
        ff.add_runs(study, more)
    recipe = ff.Recipe(variables=(Variable("output", "p", "a"), Variable("output", "q", "b")))  # as first proposed
    np.testing.assert_allclose(ff.add_runs(study, more, recipe=recipe).levels[0].inputs, COARSE[AB])


def test_a_further_input_is_not_taken_for_a_result():
    study = ff.import_study(files(t=COARSE[:15]), inputs=AB)
    with pytest.raises(ff.FinefieldError, match="'c' varies in the new runs, but is no input"):
        ff.add_runs(study, files(u=COARSE[15:].assign(c=range(5))), inputs=["a", "b", "c"])


@pytest.mark.parametrize(("coarse", "fine"), [("Nm", "mm"), ("pA", "Pa")])
def test_units_that_only_look_alike_are_refused_until_corrected(coarse, fine):
    given = sources(
        {"coarse.txt": sweep("coarse", name=f"F ({coarse})"), "fine.txt": sweep("fine", name=f"F ({fine})")}
    )
    with pytest.raises(ff.FinefieldError, match=f"coarse.txt: 'F' is in {coarse}, but the study has 'F' in {fine}"):
        ff.import_study(given)
    study = ff.import_study(given, ff.Recipe(variables=(Variable("output", "F", "F", "N", file_unit="N"),)))
    assert (study.units["F"], study.levels[0].values["F"].max()) == ("N", field("coarse").max())


def test_other_units_are_converted():
    given = sources({"coarse.txt": sweep("coarse", name="F (bar)"), "fine.txt": sweep("fine", name="F (kPa)")})
    np.testing.assert_allclose(ff.import_study(given).levels[0].values["F"], 100 * field("coarse"))


@pytest.mark.parametrize("name", ["b", "T"])
def test_two_columns_cannot_share_a_name(name):
    recipe = ff.Recipe(variables=(Variable("input", "a", name),))
    with pytest.raises(ff.FinefieldError, match=f"t.csv: 'a' and '{name}' would both be called '{name}'"):
        ff.import_study(files(t=COARSE), recipe, inputs=AB)


def test_an_input_is_recognised_in_the_spelling_of_our_sweep_file():
    study = ff.import_study(sources({"fine.txt": sweep("fine").replace(" a=", " flow rate=")}))
    back = {"more.txt": sweep("fine", np.array([[1.1, 1.2]])).replace(" a=", " flow_rate=")}
    grown = ff.add_runs(study, sources(back))
    assert (grown.input_names, len(grown.levels[0])) == (("flow rate", "b"), 10)
    study = ff.import_study(files(t=COARSE[:15].rename(columns={"a": "flow rate"})), inputs=["flow rate", "b"])
    assert len(ff.add_runs(study, files(u=COARSE[15:].rename(columns={"a": "flow_rate"}))).levels[0]) == 20
    grown = ff.add_runs(study, sources({"case_flow_rate=7_b=2.csv": "T\n3\n"}))
    assert grown.levels[0].values["T"][grown.match(np.array([[7.0, 2.0]]), 0)[0], 0] == 3


def test_a_name_of_two_words_finds_its_column_in_the_run_table():
    table = csv({"flow rate": [0.333, 1.667, 2.5], "b": [1, 2, 4]})
    given = {f"flow_rate={rate}.csv": profile("fine", (rate, 1)) for rate in (0.33, 1.67, 2.5)} | {"runs.csv": table}
    study = ff.import_study(sources(given), inputs=["flow rate", "b"])
    assert study.input_names == ("flow rate", "b") and study.levels[0].inputs[:, 0].tolist() == [0.333, 1.667, 2.5]


def test_utf_8_with_many_signs_is_not_taken_for_windows_1252():
    rows = [f"run_{n},coarse,2024-03-1{n},\u2212{n}.341,288.7{n},ok" for n in range(8)]
    study = ff.import_study(sources({"t.csv": "\n".join(["run,level,date,angle,T (°C),status", *rows, ""])}))
    assert (study.units, study.inputs[0].low) == ({"T": "°C"}, -7.341)


@pytest.mark.parametrize(
    ("encoding", "names"), [("shift_jis", ("流量", "温度")), ("cp1251", ("Расход", "Температура"))]
)
def test_the_encoding_can_be_named(encoding, names):
    given = sources({"t.csv": f"{','.join(names)}\n1,5\n2,6\n3,8\n".encode(encoding)})
    study = ff.import_study(given, encoding=encoding)
    assert (*study.input_names, *study.outputs) == names
    assert ff.import_study(given, ff.Recipe.from_json(f'{{"encoding": "{encoding}"}}')).outputs == names[1:]
