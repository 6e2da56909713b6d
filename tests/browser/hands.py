"""Typing and clicking as people do: key by key, with a press that takes time, and with no wait for the page."""

import re

import pandas as pd
from playwright.sync_api import expect

LONGEST_JOB = 900_000  # milliseconds


def box(tab, label):
    """The text box whose label is `label`, with or without a unit after it."""
    return tab.get_by_role("textbox", name=re.compile(rf"^{re.escape(label)}( \(.*\))?$"))


def type_in(target, text, enter=False):
    """Replace what a box holds. Without `enter`, the text is left uncommitted until the next click."""
    target.click()
    keyboard = target.page.keyboard
    keyboard.press("ControlOrMeta+a")
    keyboard.press("Backspace")
    keyboard.type(text, delay=5)
    if enter:
        keyboard.press("Enter")


def button(tab, name):
    return tab.get_by_test_id("stMain").get_by_role("button", name=re.compile(rf"(^|\s){re.escape(name)}$"))


def press(tab, name, number=0):
    button(tab, name).nth(number).click(delay=60)


def outcome(target):
    """Wait for what a job leaves. The job itself may take any time on a busy machine, and shows Stop meanwhile."""
    stop = button(target.page, "Stop")
    expect(target.or_(stop).first).to_be_visible()
    expect(stop).to_have_count(0, timeout=LONGEST_JOB)
    expect(target).to_be_visible()


def choose(tab, menu, option, number=0):
    press(tab, menu, number)
    tab.get_by_role("menuitem", name=option, exact=True).click(delay=60)


def click_grid(grid, x, y):
    """A table learns what is under the mouse only as the mouse moves."""
    expect(grid.locator("td").first).to_be_attached()
    grid.hover(position={"x": x - 2, "y": y})
    grid.click(position={"x": x, "y": y}, delay=60)


def type_cell(grid, across, row, text, commit=True):
    """`across` is a share of the table's width, and the first row is 0. Without `commit`, the cell is left open."""
    keyboard, editor = grid.page.keyboard, grid.page.locator("#portal textarea, #portal input")
    place = across * grid.bounding_box()["width"], 52 + 35 * row
    click_grid(grid, *place)
    expect(grid.locator("tbody tr").nth(row).locator("td[aria-selected=true]")).to_have_count(1)
    if not editor.count():  # a click on the selected cell opens it
        click_grid(grid, *place)
    editor.focus()
    keyboard.press("ControlOrMeta+a")
    keyboard.type(text, delay=5)
    # The table keeps only what it has drawn. On a busy machine, keys that come faster than a hand's outrun that.
    editor.evaluate("() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    if commit:
        keyboard.press("Tab")
        expect(editor).to_have_count(0)


def download(tab):
    """The table behind the page's first CSV button."""
    with tab.expect_download() as file:
        press(tab, "CSV")
    return pd.read_csv(file.value.path(), keep_default_na=False)
