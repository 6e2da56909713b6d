from base64 import b64decode

import numpy as np
import plotly.io as pio
import pytest

import finefield as ff
from finefield.report import scene


def charts(at):
    return len(at.get("plotly_chart"))


def test_quantities_are_plotted_against_one_input_or_two(open_page, plate_emulator):
    at = open_page("explore", emulator=plate_emulator)
    assert charts(at) == 2
    assert at.selectbox(key="explore.across").value == "a"
    at.text_input(key="explore.builder").input("std(F)").run()
    next(button for button in at.button if button.label == "Add it").click().run()
    assert charts(at) == 3
    at.selectbox(key="explore.up").select("b").run()
    at.text_input(key="explore.constraint.1.limit").input("313").run()
    assert charts(at) == 1
    assert "Infeasible" in at.get("plotly_chart")[0].proto.spec
    assert "Run the solver here" not in [button.label for button in at.button]


def test_remembered_quantities_of_other_data_are_dropped(open_page, plate_emulator):
    at = open_page("explore", emulator=plate_emulator)
    at.session_state["explore.quantities"] = ["mean(gone)", "min(F)"]
    assert at.run().multiselect(key="explore.quantities").value == ["min(F)"]


def test_the_solver_is_compared_only_at_the_design_that_it_solved(open_page):
    at = open_page("explore", emulator=ff.fit(ff.example("plate"), "resgp"))
    before = charts(at)
    at.button(key="explore.solve").click().run()
    assert charts(at) == before + 3
    assert any("RMS error" in text.value for text in at.markdown)
    assert sum("The solver gives **" in text.value for text in at.markdown) == 3
    assert charts(at.run()) == before + 3
    at.session_state["explore.view"] = {"design": {"power": 6, "cooling": 100, "position": 50}}
    assert charts(at.run()) == before


def test_a_model_too_large_for_the_browser_is_explored_through_python(open_page, plate, monkeypatch):
    monkeypatch.setattr(scene, "MODEL_BYTES", 100)
    at = open_page("explore", emulator=ff.fit(plate, "resgp"))
    at.slider[0].set_value(1.5)
    at.slider[1].set_value(2.5).run()
    assert np.float64(at.metric[1].value.replace("\\", "").split()[0]) == pytest.approx(327.5, abs=0.2)


@pytest.mark.parametrize("most", [100, scene.MODEL_BYTES])
def test_only_a_predicted_field_is_drawn_and_offered(open_page, rod_emulator, monkeypatch, most):
    monkeypatch.setattr(scene, "MODEL_BYTES", most)
    at = open_page("explore", emulator=rod_emulator)
    assert {button.help for button in at.button if "Field" in button.label} == {
        "The predicted G at this design, with its standard deviation."
    }
    assert sum("there is no picture" in each.value for each in at.caption) == (most == 100)


def test_the_fuel_cell_opens_on_its_polarisation_and_power_curves(open_page):
    study = ff.example("sofc")
    at = open_page("explore", emulator=ff.fit(study.subset(outputs=["current", "anode_current"]), "sc"))
    assert at.multiselect(key="explore.quantities").value == ["Current density", "Power density"]
    at.session_state["explore.view"] = {"design": dict(zip(study.input_names, study.test.inputs[0], strict=True))}
    polarisation, power = (pio.from_json(each.proto.spec) for each in at.run().get("plotly_chart"))
    assert [(each.layout.title.text, each.layout.yaxis.title.text) for each in (polarisation, power)] == [
        ("Polarisation curve", "Current density (A/m²)"),
        ("Power curve", "Power density (W/m²)"),
    ]
    # What the anode's reactions make is what crosses the electrolyte.
    mesh, voltage = study.mesh("current"), study.test.inputs[0, study.input_names.index("voltage")]
    across = mesh.weights * (np.abs(mesh.points[:, mesh.axes.index("z")] - 0.15) < 0.05)
    true = np.average(study.test.values["current"][0], weights=across)
    for figure, value in [(polarisation, true), (power, true * voltage)]:
        x, y = (np.frombuffer(b64decode(figure.data[2][axis]["bdata"])) for axis in "xy")
        assert np.interp(voltage, x, y) == pytest.approx(value, rel=0.02)
