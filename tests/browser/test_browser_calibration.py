import numpy as np
from playwright.sync_api import expect

from tests.browser.hands import button, choose, download, outcome, press, type_cell


def test_typed_measurements_give_the_inputs_for_as_long_as_they_stand(dashboard, plate_emulator):
    tab = dashboard.open("analyse", emulator=plate_emulator)
    tab.get_by_text("Calibration", exact=True).click()
    dashboard.settle(tab)
    grid = tab.get_by_test_id("stDataFrame").first
    for share, typed in ((0.2, "at(F, s=0.25)"), (0.5, "305,6250"), (0.85, "0")):
        type_cell(grid, share, 0, typed)
        dashboard.settle(tab)
    press(tab, "Find the inputs")
    expect(error := tab.get_by_text("a noise above zero")).to_be_visible()
    type_cell(grid, 0.85, 0, "5e-2")
    expect(error).to_have_count(0)
    dashboard.settle(tab)

    dashboard.reload(tab)
    press(tab, "Find the inputs")
    outcome(found := tab.get_by_text("they say little about b"))
    samples = dashboard.project(tab).result("calibration", "latest").samples
    assert np.abs(2.5 * samples["a"] + 0.3125 * samples["b"] - 5.625).max() < 0.3
    dashboard.settle(tab)
    row = download(tab).iloc[0]
    assert (row["measured: at(F, s=0.25) (K)"], row["noise: at(F, s=0.25) (K)"]) == (305.625, 0.05)
    assert (row["input"], row["range from"], row["range to"]) == ("a", 1, 3)

    choose(tab, "Add a measurement of", "max(F)")
    expect(tab.get_by_text("out of date: the measurements changed")).to_be_visible()
    expect(found.or_(button(tab, "CSV"))).to_have_count(0)
    dashboard.settle(tab)
    type_cell(grid, 0.5, 1, "hot")
    expect(tab.get_by_text("Row 2, 'Measured value': 'hot' is not a number")).to_be_visible()
