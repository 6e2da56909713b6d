"""Explore's sliders for a model that is too large for the browser, with each kind of input."""

import numpy as np
import pandas as pd
import pytest

import finefield as ff
from finefield.report import scene
from tests.pages.test_kinds_of_inputs import labelled


def loss(x):
    return 3 * x["fins"] + 2 * np.log10(x["D"]) + 10 * (x["alloy"] == "steel") + 5 * x["sheet"]


def test_they_offer_only_what_an_input_may_be_and_predict_what_they_show(open_page, monkeypatch):
    random, sheets = np.random.default_rng(0), [0.5, 0.8, 2]
    x = pd.DataFrame(
        {
            "fins": np.arange(30) % 5 + 2,
            "D": random.permutation(np.geomspace(1e-9, 1e-5, 30)),
            "alloy": random.choice(["steel", "brass"], 30),
            "sheet": random.choice(sheets, 30),
        }
    )
    study = ff.Study.from_arrays([x], {"loss": [loss(x)]}, kinds={"fins": "integer", "sheet": sheets})
    monkeypatch.setattr(scene, "MODEL_BYTES", 100)
    at = open_page("explore", emulator=ff.fit(study, "fine-only"))
    stops = {each.label: list(map(float, each.options)) for each in at.select_slider}
    assert (stops["fins"], stops["sheet"]) == ([2, 3, 4, 5, 6], sheets)
    assert np.histogram(np.log10(stops["D"]), range(-9, -4))[0] == pytest.approx([50] * 4, abs=3)

    design = {"fins": 5, "D": stops["D"][20], "sheet": 2}
    for name, value in design.items():
        labelled(at.select_slider, name).set_value(value).run()
    codes = {word: code for code, word in study.inputs[2].labels.items()}
    assert sorted(labelled(at.selectbox, "alloy").options) == ["brass", "steel"]
    for alloy in ("steel", "brass"):
        labelled(at.selectbox, "alloy").set_value(codes[alloy]).run()
        at = open_page("explore")
        assert {each.label: each.value for each in at.select_slider} == design
        shown = float(at.metric[0].value.replace("\\", ""))
        assert shown == pytest.approx(loss(design | {"alloy": alloy}), abs=0.1)
