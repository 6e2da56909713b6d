"""Series, vectors and fronts in the viewer, against Python."""

from functools import cache

import numpy as np
import pytest
from playwright.sync_api import expect

import finefield as ff
from finefield.emulators import WarpedModel, rounding
from finefield.report import Opening, scene
from finefield.report.document import live, page
from tests.browser.test_parts_in_browser import VIEWER, move, press
from tests.browser.viewing import at, numbers, pixel
from tests.shaped import DESIGNS, unit_cells

DESIGN = [1.8, 1.3]
SHARES = np.linspace(0, 1, 9)
_HISTORY = f"() => Object.values({VIEWER}.field.history.now).map((each) => [...each])"
_ARROWS = "(arrows) => arrows.drawn.map(({ column, row, vector, pixels }) => [column, row, ...vector, ...pixels])"


def pulse(points, a, b):
    """(steps, points): it peaks at the fourth step."""
    rise = SHARES * np.exp(-SHARES / 0.375)
    return 300 + 100 * a * np.outer(rise, 2 + np.sin(b * points @ [2, 1, 0.5][: points.shape[1]] + 0.2))


def swirl(points, a, b):
    """(steps, points, axes). It is linear in space, and so exact between the points."""
    x, y = points[:, 0] - 0.5, points[:, 1] - 0.5
    return (0.2 + SHARES)[:, None, None] * np.column_stack([-a * y, b * x, a * b * x][: points.shape[1]])


@cache
def trained(*counts):
    """On a line and in a solid the runs end at different times. The plane is a grid, and the solid has cells."""
    points, cells = unit_cells(*counts)
    mesh = ff.Mesh.of(points, units="m", axes="xyz"[: len(counts)], cells=cells if len(counts) == 3 else None)
    fields = {"T": [[pulse(points, *x) for x in DESIGNS]]}
    fields |= {"U": [[swirl(points, *x) for x in DESIGNS]]} if len(counts) > 1 else {}
    times = [40 * SHARES * (1 if len(counts) == 2 else b) for _, b in DESIGNS]
    units = {name: unit for name, unit in (("T", "K"), ("U", "m/s")) if name in fields} | {"time": "s"}
    meshes, times = ({name: [each] for name in fields} for each in (mesh, times))
    return ff.fit(ff.Study.from_arrays([DESIGNS], fields, meshes, ["a", "b"], units, times=times), "fine-only")


@pytest.fixture(scope="module")
def front():
    points = np.linspace(0, 1, 120)
    runs = [b * np.tanh((0.5 * a - 0.25 + 0.03 * np.sin(5 * b) - points) / 0.02) for a, b in DESIGNS]
    emulator = ff.fit(ff.Study.from_arrays([DESIGNS], {"T": [runs]}, {"T": [points]}))
    assert isinstance(emulator.models["T"], WarpedModel)
    return emulator


def on_screen(tab):
    """The means and margins of the step that is drawn, in the mesh's order."""
    points, *values = tab.evaluate(f"""() => {{
        const {{ sheet, field, beliefs, output }} = {VIEWER}.field;
        const {{ points }} = (output.components ? beliefs.outputs.get(output.components[0]) : output).order;
        const images = sheet ? [sheet.atPoints, sheet.pointMargins] : [field.means, field.margins];
        return [points, ...images].map((each) => [...each]);
    }}""")
    return np.array(values, float)[:, np.argsort(points)]


def assert_shown(tab, predicted, step):
    (mean,), (high,) = predicted.mean, predicted.interval()[1]
    means, margins = on_screen(tab)
    np.testing.assert_allclose(means, mean[step], rtol=0, atol=1e-6 * np.ptp(mean))
    np.testing.assert_allclose(margins, (high - mean)[step], rtol=1e-3, atol=1e-5 * np.ptp(mean))


@pytest.mark.parametrize("counts", [(30,), (9, 6), (5, 5, 3)])
def test_a_series_opens_at_its_peak_and_follows_the_time_under_one_scale(show, counts):
    tab, predicted = show(trained(*counts)), trained(*counts).predict([DESIGN])["T"]
    (mean,), (high,), (times,) = predicted.mean, predicted.interval()[1], predicted.times
    move(tab, DESIGN)
    slider, scale = tab.get_by_role("slider", name="Time"), f"{VIEWER}.field.scales.prediction.range"
    low, top = tab.evaluate(scale)
    assert low <= mean.min() + 1e-4 and top >= mean.max() - 1e-4
    for step, key in (3, "ArrowRight"), (4, "End"), (8, "Tab"):
        assert_shown(tab, predicted, step)
        assert numbers(tab.locator(".ff-time output").inner_text()) == pytest.approx([times[step]], rel=1e-3)
        assert tab.evaluate(scale) == [low, top]
        slider.press(key)

    def assert_history(point):
        expected = times, mean[:, point], (high - mean)[:, point]
        np.testing.assert_allclose(tab.evaluate(_HISTORY), expected, rtol=1e-6, atol=1e-5 * np.ptp(mean))

    assert_history(mean.max(axis=0).argmax())
    tab.mouse.click(*pixel(tab, 0.4, 0.45))
    place = numbers(tab.locator(".ff-history .ff-note").inner_text().removeprefix("at the probe"))
    assert_history(point := np.abs(predicted.points[0] - place).sum(axis=1).argmin())
    assert point != mean.max(axis=0).argmax()

    tab.get_by_role("button", name="Pin this design").click()
    move(tab, [1.2, 1.6])
    tab.mouse.click(*pixel(tab, 0.01, 0.5, "history"))
    expect(slider).to_have_value("0")
    tab.get_by_role("button", name="Play").click()
    expect(slider).not_to_have_value("0")
    tab.get_by_role("button", name="Pause").click()
    step, other = int(slider.input_value()), trained(*counts).predict([[1.2, 1.6]])["T"]
    assert_shown(tab, other, step)
    change = np.array(tab.evaluate(f"[...{VIEWER}.field.images.difference]"))
    np.testing.assert_allclose(np.sort(change), np.sort(other.mean[0, step] - mean[step]), atol=1e-4)


@pytest.mark.parametrize("counts", [(9, 6), (5, 5, 3)])
def test_a_vector_is_one_entry_with_its_magnitude_components_and_arrows(show, counts):
    tab, predicted = show(trained(*counts)), trained(*counts).predict([DESIGN])["U"]
    move(tab, DESIGN)
    expect(tab.get_by_role("group", name="Field").get_by_role("button")).to_have_text(["T", "U"])
    press(tab, "Field", "U")
    assert_shown(tab, predicted.magnitude, 3)
    press(tab, "Component", "y")
    assert_shown(tab, predicted.components["y"], 3)

    field = f"{VIEWER}.field"
    if len(counts) == 2:
        arrows = np.array(tab.evaluate(f"({_ARROWS})({field}.arrows)"))
        width, height = tab.evaluate(f"(box => [box.width, box.height])({field}.plots.prediction.box)")
        places = np.column_stack([arrows[:, 0] + 0.5, height - arrows[:, 1] - 0.5]) / [width, height]
    else:
        # From above, the top face is in front.
        tab.get_by_role("button", name="Look along z").press("Enter")
        tab.evaluate("() => new Promise(requestAnimationFrame)")
        arrows = np.array(tab.evaluate(f"({_ARROWS})([...{field}.arrows.values()][0])"))
        rows = np.array(tab.evaluate(f"{field}.plots.prediction.view.rows"))
        places = np.column_stack([(arrows[:, :2] - rows[:2, 3]) / rows.diagonal()[:2], np.ones(len(arrows))])
    vectors = predicted.meshes[0].space.interpolation(places) @ predicted.mean[0, 3]
    assert 50 < len(arrows) < 600
    np.testing.assert_allclose(arrows[:, 2:-2], vectors, atol=1e-5)
    key = tab.locator(".ff-prediction .ff-key")
    pixels = (float(key.locator("svg").get_attribute("width")) - 2) / numbers(key.inner_text())[0]
    np.testing.assert_allclose(arrows[:, -2:], vectors[:, :2] * [pixels, -pixels], atol=0.1)
    tab.get_by_role("button", name="Arrows").click()
    expect(key).to_be_hidden()


def test_a_reports_rounding_is_far_inside_the_band_and_counted_in_it(show, monkeypatch):
    points, shares = np.linspace(0, 1, 60), SHARES[:, None]
    runs = [np.sin(5 * a * points * b + 3 * shares * a) * points * shares + 300 for a, b in DESIGNS]
    emulator = ff.fit(
        ff.Study.from_arrays([DESIGNS], {"T": [runs]}, {"T": [points]}, times={"T": [SHARES]}), "fine-only"
    )
    exact = len(live(emulator, Opening(quantities=[])))
    monkeypatch.setattr(rounding, "LEAST_NUMBERS", 0)
    viewer = live(emulator, Opening(quantities=[]))
    assert len(viewer) < exact - 2 * emulator.models["T"].vectors.size
    tab, whole = (
        show(page("", viewer)),
        f"(all => [[...all.prediction], [...all.margin]])({VIEWER}.field.history.whole)",
    )
    for design in DESIGN, DESIGNS[3]:
        move(tab, design)
        predicted, (means, margins) = emulator.predict([design])["T"], np.array(tab.evaluate(whole))
        errors, margin = np.abs(means - predicted.mean.ravel()), np.ravel(predicted.interval()[1] - predicted.mean)
        if design is DESIGN:
            assert (errors <= 0.05 * margin + 1e-9).all() and errors.max() > 0
            np.testing.assert_allclose(margins, margin, rtol=2e-3, atol=1e-5 * margin.max())
        assert (errors <= margins).mean() > 0.95


@pytest.mark.parametrize("least", [rounding.LEAST_NUMBERS, 0])
def test_a_front_and_its_band_are_pythons(show, front, monkeypatch, least):
    monkeypatch.setattr(rounding, "LEAST_NUMBERS", least)
    tab = show(page("", live(front, Opening(quantities=[]))))
    for design in DESIGN, [1.15, 1.9]:
        predicted, seen = front.predict([design])["T"], at(tab, design)
        (mean,), (margin,) = predicted.mean, predicted.interval()[1] - predicted.mean
        errors = np.abs(seen["mean"] - mean)
        assert errors.max() < 1e-6 * np.ptp(mean) if least else 0 < (errors / margin).max() < 0.05
        np.testing.assert_allclose(seen["margin"], margin, rtol=1e-3 if least else 0.02)


def test_a_series_past_the_budget_skips_steps_and_says_so(show, monkeypatch):
    monkeypatch.setattr(scene, "FIELD_BYTES", 100)
    monkeypatch.setattr(scene, "_FEWEST_STEPS", 3)
    tab = show(trained(30))
    move(tab, DESIGN)
    expect(tab.locator(".ff-time")).to_contain_text("step 5 of 9; only 3 are drawn")
    seen = at(tab, DESIGN)["mean"]
    np.testing.assert_allclose(seen, trained(30).predict([DESIGN])["T"].mean[0, 4], atol=1e-4)
