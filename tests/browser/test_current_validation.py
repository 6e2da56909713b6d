"""Validate shows what its controls say, and only while the project still holds what was scored."""

import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import finefield as ff
from tests.browser.hands import box, outcome, press, type_in


@pytest.fixture(scope="module")
def study():
    s, x = np.linspace(0, 1, 8), np.random.default_rng(0).random((30, 2))
    fine = {"T": np.sin(4 * x[:, :1] + 2 * s) * np.cos(3 * x[:, 1:]), "U": np.exp(x[:, :1] * s - x[:, 1:] ** 2)}
    made = ff.Study.from_arrays([x[:20], x[:8]], {name: [0.9 * y[:20] ** 3, y[:8]] for name, y in fine.items()})
    return made.with_test(x[20:], {name: y[20:] for name, y in fine.items()})


def choose(dashboard, tab, label, option):
    tab.get_by_test_id("stMain").get_by_role("combobox", name=label).click()
    tab.get_by_role("option", name=option).first.click()
    dashboard.settle(tab)


def tick(dashboard, tab, label):
    tab.get_by_test_id("stRadio").get_by_text(label).click()
    dashboard.settle(tab)


def scored(dashboard, tab):
    outcome(tab.get_by_role("heading", name="Leaderboard"))
    dashboard.settle(tab)


def download(tab, button):
    with tab.expect_download() as file:
        button.click()
    return Path(file.value.path())


def test_the_controls_the_maps_and_the_report_agree_through_a_cross_validation(dashboard, study):
    tab = dashboard.open("validate", emulator=ff.fit(study, "lar"))
    scored(dashboard, tab)
    expect(tab.get_by_test_id("stMultiSelect")).to_contain_text("Linear autoregression")
    choose(dashboard, tab, "Output", "U")
    tick(dashboard, tab, "Worst")
    tick(dashboard, tab, "Cross-validation")
    press(tab, "Validate")
    scored(dashboard, tab)
    errors = dashboard.project(tab).result("validation", "folds").run_errors("U", "lar")
    expect(tab.get_by_text(f": {errors.index[-1]} (x1")).to_be_visible()
    expect(tab.get_by_role("radio", name="Worst")).to_be_checked()
    expect(tab.get_by_role("combobox", name="Output")).to_have_value("U")

    tick(dashboard, tab, "Any")
    choose(dashboard, tab, "Runs, best first", errors.index[3])
    choose(dashboard, tab, re.compile("Method$"), re.compile("fine.*only", re.IGNORECASE))
    expect(tab.get_by_text(f": {errors.index[3]} (x1")).to_be_visible()

    type_in(box(tab, "Folds"), "3", enter=True)
    expect(tab.get_by_text("the number of folds changed")).to_be_visible()
    expect(tab.get_by_test_id("stMetric")).to_have_count(0)

    tick(dashboard, tab, "The 10 test runs")
    report = download(tab, tab.get_by_role("button", name="Download a report"))
    assert "Scored on 10 test runs" in report.read_text()
