import pandas as pd
import pytest
from playwright.sync_api import expect

import finefield as ff
from finefield.io.project import Project


def click_point(tab, chart, number):
    """Plotly covers its points with a layer that takes the mouse, and takes a click only where it shows a label."""
    plot = tab.locator(".js-plotly-plot").nth(chart)
    plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
    point = plot.locator(".point").nth(number)
    point.hover(force=True)
    expect(plot.locator(".hovertext").first).to_be_attached()
    point.click(force=True)


def test_the_scatter_and_parallel_coordinates_share_a_selection(dashboard, plate_emulator):
    result = ff.optimize(plate_emulator, "mean(F)", "a * b", population=8, evaluations=200)
    project = Project(study=plate_emulator.study).with_result("optimization", "front", result)
    tab = dashboard.open("optimize", project=project, emulator=plate_emulator)
    knee = f"Design {result.knee + 1}"
    expect(tab.get_by_role("heading", name=knee, exact=True)).to_be_visible()

    click_point(tab, 0, 0)
    expect(tab.get_by_role("heading", name=f"{knee} beside design 1")).to_be_visible()
    dashboard.settle(tab)
    click_point(tab, 1, 8 * 4 - 2)  # the last line, where it crosses the third of four axes
    expect(tab.get_by_role("heading", name=f"{knee} beside design 8")).to_be_visible()
    dashboard.settle(tab)

    with tab.expect_download() as download:
        tab.get_by_role("button", name="CSV", exact=True).first.click()
    table = pd.read_csv(download.value.path())
    assert table["mean(F) (K)"].tolist() == pytest.approx(result.table["mean(F)"].tolist())
    assert table["design"][table["knee"]].tolist() == [result.knee + 1]
