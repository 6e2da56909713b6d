"""Pages open on the main field, whatever order the solver wrote its results in, and a unit is typed once."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import streamlit as st

import finefield as ff
from finefield.advice.choice import chosen_outputs
from finefield.io.project import Project
from finefield.report import Opening
from finefield.report.ranking import ranked_quantities
from finefield.study.ranking import ranked_outputs
from finefield.ui import entry
from tests.pages.test_data_page import drop, press

LENGTHS, SHARES = np.linspace(1, 2, 5), np.linspace(0, 1, 6)


def rod(*names):
    """A rod whose length changes. Names in lower case are scalars."""
    points = [length * SHARES for length in LENGTHS]
    outputs = {name: [LENGTHS**2 if name.islower() else [1 + s**2 for s in points]] for name in names}
    return ff.Study.from_arrays([LENGTHS], outputs, {name: [points] for name in names if not name.islower()}, ["L"])


@pytest.mark.parametrize(
    ("names", "outputs", "quantities"),
    [
        (("solve_time", "mass", "U_x", "U_y", "S"), ["S", "U_x", "U_y", "mass", "solve_time"], ["max(S)", "mass"]),
        (("cpu time", "U_x", "U_y"), ["U_x", "U_y", "cpu time"], ["max(norm(U))", "volume(U_x)"]),
        (("elapsed", "cure time"), ["cure time", "elapsed"], ["`cure time`", "elapsed"]),
    ],
)
def test_whole_fields_come_first_and_solve_times_last(names, outputs, quantities):
    study = rod(*names)
    assert ranked_outputs(study, study.outputs) == outputs
    assert ranked_quantities(study)[:2] == quantities


def test_each_page_opens_on_what_matters(open_page):
    emulator = ff.fit(study := rod("solve_time", "mass", "U_x", "U_y", "S", "T"), "fine-only")
    assert Opening().state(emulator)["field"] == "S"
    result = ff.optimize(emulator, minimize="mass", subject_to="mean(T) >= 1.5", population=10, evaluations=20)
    at = open_page(
        "data", project=Project(study=study).with_emulator(emulator).with_result("optimization", "a", result)
    )
    assert next(each.value for each in at.selectbox if each.label == "Field") == "S"

    open_page.goto(at, "optimize")
    assert (at.selectbox("optimize.goals.0.sense").value, at.text_input("optimize.goals.0").value) == (
        "Minimise",
        "max(S)",
    )
    field = at.selectbox("optimize.field")
    assert (field.value, field.options) == ("T", ["S", "T", "U_x", "U_y"])
    assert field.select("S").run().selectbox("optimize.field").value == "S"
    assert open_page.goto(at, "export").multiselect("export.quantities").value == ["mass", "mean(T)"]
    learned = open_page.goto(at, "next_runs").multiselect[0]
    assert learned.placeholder == "All but solve_time" and "solve_time" not in chosen_outputs(study, None)


def test_a_unit_is_typed_once_for_a_tensor_and_a_static_result_has_no_times(open_page, monkeypatch):
    with zipfile.ZipFile(Path(__file__).parents[1] / "formats/written/calculix.zip") as archive:
        static, stepped = (archive.read(f"{name}/beam.frd") for name in ("C3D8", "increments"))
    typed = {"STRESS_yy": "MPa", "x": "mm", "z": "m"}

    def editor(table, key, on_change, **_):
        """The test client cannot type in a table."""
        if "Convert to" in table and typed:
            rows = {list(table["Name"]).index(name): {"Unit": typed.pop(name)} for name in list(typed)}
            st.session_state[key] = {"edited_rows": rows}
            on_change()
        tables.append(table)

    tables = []
    monkeypatch.setattr(entry, "editor", editor)
    at = drop(open_page("data", project=Project()), {"load=1.frd": static, "load=2.frd": static}).run()
    assert "Times or frequencies" not in [each.label for each in at.radio]
    units = next(each for each in tables[::-1] if "Convert to" in each).set_index("Name")["Unit"]
    assert list(units.filter(like="STRESS")) == ["MPa"] * 7 and list(units.filter(like="DISP")) == [""] * 3
    assert (units["x"], units["z"], units["time"]) == ("mm", "m", "") and units["y"]

    press(at, "Use this study")
    next(each for each in at.text_input if each.key.endswith(".unit.DISP_y")).input("mm")
    press(at, "Save the names")
    assert [unit for name, unit in open_page.project().study.units.items() if "DISP" in name] == ["mm"] * 3

    assert "Times or frequencies" in [each.label for each in drop(at, {"load=2.frd": stepped}).radio]
