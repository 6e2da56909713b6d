import numpy as np
from playwright.sync_api import expect


def test_typed_measurements_give_the_inputs_and_survive_a_reload(dashboard, plate_emulator):
    tab = dashboard.open("analyse", emulator=plate_emulator)
    tab.get_by_text("Calibration", exact=True).click()
    dashboard.settle(tab)
    grid = tab.get_by_test_id("stDataFrame").first
    for share, typed in ((0.2, "at(F, s=0.25)"), (0.5, "305.625"), (0.85, "0.05")):
        grid.dblclick(position={"x": share * grid.bounding_box()["width"], "y": 52})
        tab.locator("#portal textarea, #portal input").fill(typed)
        tab.keyboard.press("Enter")
        dashboard.settle(tab)
    tab.reload()
    tab.get_by_role("button", name="Find the inputs").click()
    expect(tab.get_by_text("they say little about b")).to_be_visible()
    samples = dashboard.project(tab).result("calibration", "latest").samples
    assert np.abs(2.5 * samples["a"] + 0.3125 * samples["b"] - 5.625).max() < 0.3
