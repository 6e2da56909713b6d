"""The report, opened from its file."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import finefield as ff
from finefield.analysis.learning import LearningCurves
from finefield.emulators import Setup
from finefield.io.project import Project
from finefield.plots.validation import learning_figure
from finefield.quantities import Quantity
from finefield.report import Opening, formulas, render
from finefield.report.document import live, page
from finefield.report.library import embedded_plotly
from finefield.report.markup import Markup, chart, tag
from finefield.report.packing import script
from tests.browser.viewing import DESIGNS, GRID, MARKUP, field, numbers
from tests.shaped import shaped_study


def test_report_opens_offline_and_keeps_names_as_text(show):
    runs = [field(DESIGNS[:20], GRID, 0.1), field(DESIGNS[:8], GRID)]
    mesh = ff.Mesh.of(GRID, axes=[MARKUP + "x", "z"], units=MARKUP)
    units = {MARKUP: MARKUP, "b": MARKUP}
    study = ff.Study.from_arrays([DESIGNS[:20], DESIGNS[:8]], {MARKUP: runs}, {MARKUP: [mesh] * 2}, ["a", "b"], units)
    emulator = ff.fit(replace(study, name=MARKUP), "resgp")
    front = ff.optimize(emulator, maximize=[f"mean(`{MARKUP}`)"], minimize=["b"], population=12, evaluations=120)
    tab = show(render(Project().with_emulator(emulator).with_result("optimization", MARKUP, front)))
    expect(tab).to_have_title(MARKUP)
    expect(tab.get_by_text("This file contains the model")).to_be_visible()
    expect(tab.locator(".chart.js-plotly-plot")).to_have_count(5)
    expect(tab.locator(".ff-prediction .ff-scale")).to_contain_text(MARKUP)
    assert tab.locator("img").count() == 0
    tab.locator("[data-design]").last.click()
    assert float(tab.get_by_role("spinbutton", name="a", exact=True).input_value()) == pytest.approx(
        front.table["a"].iloc[-1]
    )


@pytest.mark.parametrize("most", [5, 15, 250, 3000, 1e9])
def test_the_learning_curves_labels_do_not_overprint(show, most):
    rows = [
        ("T", "auto", f"{level} mesh with wall layers", step, 4 + 9 * step, 0, 1.0, error, "")
        for level in ("coarse", "middle", "fine")
        for step, error in enumerate([most, 3.5])
    ]
    columns = ["output", "method", "level", "step", "runs", "repeat", "rmse", "error_percent", "note"]
    curves = LearningCurves("test", "", {"T": ""}, pd.DataFrame(rows, columns=columns), {"auto": Setup.of("auto")})
    drawn = tag("div", chart(learning_figure(curves, "T")), style="width: 700px")
    tab = show(page("", drawn, embedded_plotly(), tag("script", Markup(script("charts.js")), type="module")))
    expect(tab.locator(".ytick").nth(1)).to_be_attached()
    labels = tab.locator(".ytick text, .infolayer [class$=title] text")
    boxes = np.array(labels.evaluate_all("all => all.map(one => Object.values(one.getBoundingClientRect().toJSON()))"))
    low, high = boxes[:, :2], boxes[:, :2] + boxes[:, 2:4]
    assert ((low[:, None] < high - 1) & (low < high[:, None] - 1)).all(axis=2).sum() == len(boxes)


@pytest.mark.parametrize("kind", ["fixed", "decades", "moving"])
def test_a_reports_quantities_follow_the_sliders_as_python_has_them(show, plane, kind, monkeypatch):
    s = np.linspace(0, 1, 30)
    decay = {"T": [DESIGNS[:12, 1:] * np.exp(-(DESIGNS[:12, :1] ** 2.5) * np.where(s == s[3], np.nan, s))]}
    emulator, live_ones = {
        "fixed": lambda: (plane, ["max(T) - std(T)", "mean(T * T)", "abs(at(T, x=1, z=0.5) - 300) ** 2 / -b"]),
        "decades": lambda: (ff.fit(ff.Study.from_arrays([DESIGNS[:12]], decay, {"T": [s]})), ["min(T)", "mean(T)"]),
        "moving": lambda: (
            ff.fit(shaped_study("plane"), "fine-only"),
            ["max(S)", "0.0078 * volume(S)", "at(S, x=0, y=9)"],
        ),
    }[kind]()
    monkeypatch.setattr(formulas, "_SMALL", 10)
    tab = show(page("", live(emulator, Opening(quantities=live_ones))))
    steps = formulas.formula(Quantity.of(live_ones[1], emulator.study).on(emulator))["graph"]["steps"]
    assert any("borrowed" in step for step in steps) or kind == "moving"
    expect(tab.locator(".ff-readings .ff-name")).to_have_text(live_ones)
    worked = """design => {
        const { viewer } = document.getElementById("ff-live");
        viewer.moveTo(design);
        return viewer.readings.cards.map(({ formula }) => Object.values(formula.at(design)));
    }"""
    for design in [1.2, 1.9], [1.77, 1.31]:
        for number, seen in enumerate(tab.evaluate(worked, design)):
            estimate = Quantity.of(live_ones[number], emulator.study).on(emulator).estimate([design])
            mean, low, high = np.ravel([estimate.mean, *estimate.interval()])
            assert seen == pytest.approx([mean, low, high], rel=1e-6, abs=2e-3 * (high - low))
            said = numbers(tab.locator(".ff-readings .ff-value").nth(number).inner_text())[0]
            assert said == pytest.approx(mean, rel=1e-5, abs=(high - low) / 10)
