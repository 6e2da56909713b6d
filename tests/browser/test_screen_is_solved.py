"""What is on the screen is what is solved, saved and downloaded."""

import pytest
from playwright.sync_api import expect

import finefield as ff
from finefield.io.project import Project
from tests.browser.hands import box, button, choose, click_grid, download, outcome, press, type_cell, type_in


def solve(dashboard, tab):
    press(tab, "Optimise")
    outcome(tab.get_by_role("heading", name="Results"))
    dashboard.settle(tab)
    return list(dashboard.project(tab).saved("optimization").values())[-1].value


def analyse(dashboard, emulator, question):
    tab = dashboard.open("analyse", emulator=emulator)
    tab.get_by_text(question, exact=True).click()
    dashboard.settle(tab)
    return tab


def test_a_choice_outlasts_a_look_at_edit_and_a_typed_expression_stays_whole(dashboard, plate_emulator):
    tab = dashboard.open("optimize", emulator=plate_emulator)
    for _ in range(2):
        press(tab, "Add a constraint")
        dashboard.settle(tab)
    for number in (0, 1):
        press(tab, "Edit", number)
        expect(tab.get_by_text("Or build one from a field")).to_be_visible()
        tab.keyboard.press("Escape")
    choose(tab, "Choose", "a", 0)
    choose(tab, "Choose", "mean(F)", 1)
    expect(box(tab, "Constraint 1")).to_have_value("mean(F)")
    type_in(box(tab, "Limit").first, "320", enter=True)
    expect(box(tab, "Constraint 2")).to_have_value("max(F)")
    type_in(box(tab, "Constraint 2"), "max(F) - min(F)")
    expect(tab.locator("input:focus")).to_have_value("max(F) - min(F)")
    type_in(box(tab, "Limit").last, "30")
    for label, text in [("Objective 1", "a"), ("Constraint 1", "mean(F)"), ("Constraint 2", "max(F) - min(F)")]:
        expect(box(tab, label)).to_have_value(text)
    result = solve(dashboard, tab)
    assert (result.problem.maximize, result.problem.subject_to) == (("a",), ("mean(F) <= 320", "max(F) - min(F) <= 30"))
    table = download(tab)
    assert table["a"][0] == pytest.approx(2.5, abs=0.02)
    assert table["problem"][0] == (
        "Maximise a. Subject to mean(F) <= 320, max(F) - min(F) <= 30, with 95% confidence. "
        "Ranges: a from 1 to 3, b from 1 to 3."
    )


def test_a_quantity_named_on_one_page_is_offered_on_another(dashboard, plate_emulator):
    tab = dashboard.open("optimize", emulator=plate_emulator)
    type_in(box(tab, "Objective 1"), "max(F) - at(F, s=0)")
    press(tab, "Edit")
    type_in(box(tab, "Name"), "Total rise")
    tab.get_by_role("button", name="Name it").click(delay=60)
    expect(box(tab, "Objective 1")).to_have_value("Total rise")
    tab.keyboard.press("Escape")
    dashboard.goto(tab, "Analyse")
    press(tab, "Edit")
    type_in(box(tab, "s from"), "0,5", enter=True)
    expect(tab.get_by_role("button", name="s=(0.5, 1))")).to_be_visible()
    dashboard.settle(tab)
    dashboard.reload(tab)
    choose(tab, "Choose", "max(F)")
    expect(box(tab, "Quantity")).to_have_value("max(F)")
    press(tab, "Edit")
    expect(box(tab, "s from")).to_have_value("0,5")
    tab.keyboard.press("Escape")
    choose(tab, "Choose", "min(F)")
    expect(box(tab, "Quantity")).to_have_value("min(F)")
    tab.get_by_text("Ranges of the inputs").click()
    type_in(box(tab, "a to"), "1", enter=True)
    dashboard.settle(tab)
    expect(box(tab, "Quantity")).to_have_value("min(F)")
    choose(tab, "Choose", "Total rise")
    type_in(box(tab, "a to"), "2")
    table = download(tab)
    expect(tab.get_by_text("Share of the variance of Total rise")).to_be_visible()
    assert table["total"].tolist() == pytest.approx([0.5, 0.5], abs=0.02)
    assert table[["range from", "range to"]].to_numpy().tolist() == [[1, 2], [1, 3]]
    assert (table["quantity"][0], table["definitions"][0]) == ("Total rise", "Total rise is max(F) - at(F, s=0).")


def test_tolerances_download_what_was_typed_without_enter(dashboard, plate_emulator):
    tab = analyse(dashboard, plate_emulator, "Tolerances")
    type_in(box(tab, "Must be at most"), "315,9375", enter=True)
    dashboard.settle(tab)
    type_in(box(tab, "a"), "2.5")
    row = download(tab).iloc[0]
    assert (row["design: a"], row["scatter: a"], row["upper limit (K)"]) == (2.5, "uniform ±0.04", 315.9375)
    assert row["nominal"] == pytest.approx(300 + 25 * 0.5 + 10 * 0.34375, abs=0.02)
    assert row["chance of breaking a limit"] == pytest.approx(0.5, abs=0.1)
    expect(tab.get_by_text(f"{row['chance of breaking a limit']:.1%}", exact=True)).to_be_visible()

    type_in(box(tab, "Must be at least"), "320", enter=True)
    expect(tab.get_by_text("nothing is at least 320 and at most 315.9375")).to_be_visible()
    type_in(box(tab, "b"), "2,500", enter=True)
    expect(tab.get_by_text("b: '2,500' could have a decimal mark or a thousands separator")).to_be_visible()
    expect(button(tab, "CSV")).to_have_count(0)


def test_the_first_plans_tables_take_numbers_as_the_importer_does(dashboard):
    tab = dashboard.open("next_runs", project=Project())
    inputs, levels = map(tab.get_by_test_id("stDataFrame").nth, (0, 1))
    type_cell(inputs, 0.72, 0, "2.8e7", commit=False)
    # A busy browser takes the last key and the one that ends the edit in one go.
    at_once = "e => ['7', 'Tab'].map(key => e.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true})))"
    tab.locator("#portal textarea").evaluate(at_once)
    expect(tab.locator("#portal textarea")).to_have_count(0)
    type_cell(inputs, 0.72, 1, "1583,6")
    type_cell(levels, 0.9, 1, "1e5", commit=False)
    press(tab, "Plan the runs")
    expect(tab.get_by_text("A nested Sobol plan")).to_be_visible()
    study = dashboard.project(tab).study
    assert ([each.high for each in study.inputs], study.levels[1].cost) == ([2.8e7, 1583.6], 1e5)


def test_ticking_a_row_keeps_the_sort(dashboard, plate_emulator):
    result = ff.optimize(plate_emulator, "mean(F)", "a * b", population=6, evaluations=200)
    project = Project(study=plate_emulator.study).with_result("optimization", "front", result)
    tab = dashboard.open("optimize", project=project, emulator=plate_emulator)
    grid, order = tab.get_by_test_id("stDataFrame").first, result.table["a"].sort_values(kind="stable").index.tolist()
    grid.scroll_into_view_if_needed()
    click_grid(grid, 172, 18)
    designs = grid.locator("td[aria-colindex='1']")
    expect(designs).to_have_text([str(row + 1) for row in order])
    place = next(place for place, row in enumerate(order) if row not in (result.knee, place))
    click_grid(grid, 16, 52 + 35 * place)
    expect(
        tab.get_by_role("heading", name=f"Design {result.knee + 1} beside design {order[place] + 1}")
    ).to_be_visible()
    dashboard.settle(tab)
    expect(designs).to_have_text([str(row + 1) for row in order])
