"""The viewer as a component: what the browser and Python tell each other."""

import pandas as pd
import pytest
from playwright.sync_api import expect


def test_trial_silent_extrapolation_on_screen_and_the_design_survives_a_reload(dashboard, plate_emulator):
    tab = dashboard.open("explore", emulator=plate_emulator)
    a, b = (tab.get_by_role("spinbutton", name=name, exact=True) for name in "ab")
    readings = tab.locator(".ff-readings")
    expect(readings).to_contain_text("330 K")
    expect(tab.locator(".ff-outside")).to_be_hidden()

    tab.get_by_role("slider", name="b", exact=True).press("End")
    expect(b).to_have_value("3")
    expect(readings).to_contain_text("335 K")
    expect(readings).to_have_attribute("aria-busy", "false")
    a.fill("30")
    a.press("Enter")
    expect(tab.locator(".ff-outside")).to_contain_text("The runs have a from 1 to 3")
    expect(readings).not_to_contain_text("335 K")
    dashboard.settle(tab)
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Field as CSV").click()
    table = pd.read_csv(download.value.path())
    assert table["F (K)"].to_numpy() == pytest.approx(plate_emulator.predict([[30, 3]])["F"].mean[0])

    tab.reload()
    expect(a).to_have_value("30")
    dashboard.goto(tab, "Train")
    dashboard.goto(tab, "Explore")
    expect(b).to_have_value("3")
    expect(tab.locator(".ff-viewer")).to_have_count(1)
