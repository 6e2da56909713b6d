"""Parts in WebGL: what is drawn and probed, against Python's prediction."""

from functools import cache

import numpy as np
import pytest
from playwright.sync_api import expect

import finefield as ff
from finefield.report import Opening
from finefield.report.comparison import packed_comparison, panels_against
from finefield.report.document import live, page
from finefield.report.library import embedded_library
from finefield.report.markup import Markup, tag
from finefield.report.packing import script
from finefield.report.scene import colours
from tests.browser.viewing import at, numbers, study_on
from tests.shaped import DESIGNS, shaped_study, unit_cells
from tests.study import parts

DESIGN = [1.8, 1.3]
VIEWER = "document.getElementById('ff-live').viewer"
_DRAWN = f"""() => {VIEWER}.field.shown[0][1].picture.picture.layers.map((layer) => ({{
    places: [...layer.offsets].map((offset, i) => offset + layer.origin[i % 3]),
    values: [...layer.patch.sample({VIEWER}.field.field.means)],
    faces: [...layer.patch.faces],
}}))"""
_PIXEL = f"""(place) => {{
    const {{ canvas, view }} = {VIEWER}.field.plots.prediction.picture;
    const [[column, row], {{ left, top }}] = [view.project([...place, 0]), canvas.getBoundingClientRect()];
    return [left + column, top + row, ...canvas.getContext("2d").getImageData(column, row, 1, 1).data];
}}"""


@cache
def trained(kind):
    return ff.fit(shaped_study(kind), "fine-only")


def painted(tab):
    expect(tab.locator(".ff-body canvas[aria-busy=false]").first).to_be_attached()
    expect(tab.locator("canvas[aria-busy=true]")).to_have_count(0)
    return tab


def move(tab, design):
    tab.evaluate(f"design => {VIEWER}.moveTo(design)", list(design))


def drawn(tab):
    """Each layer's places, values and faces, as the painter is given them."""
    return [
        (np.reshape(each["places"], (-1, 3)), np.array(each["values"]), np.reshape(each["faces"], (-1, 3)))
        for each in tab.evaluate(_DRAWN)
    ]


def nearest(points, places):
    gaps = np.linalg.norm(places[:, None, : points.shape[1]] - points, axis=2)
    return gaps.argmin(axis=1), gaps.min(axis=1)


def press(tab, group, name):
    tab.get_by_role("group", name=group).get_by_role("button", name=name, exact=True).click()


def pixel(tab, place):
    """Where a place is in the window, and the colour there."""
    x, y, *colour = tab.evaluate(_PIXEL, list(place))
    return (x, y), colour


@pytest.mark.parametrize("kind", ["solid", "surface", "plane", "curve"])
def test_points_values_probe_and_maximum_are_pythons(show, kind):
    tab = painted(show(trained(kind)))
    for design in [1.1, 1.9], DESIGN:
        move(tab, design)
        predicted, [(places, values, _)] = trained(kind).predict([design])["S"], drawn(tab)
        points, mean = predicted.points[0], predicted.mean[0]
        found, gaps = nearest(points, places)
        assert gaps.max() < 1e-4 * np.ptp(points, axis=0).min()
        assert len(set(found)) == len(points) - 7 * 10 * 3 * (kind == "solid")
        np.testing.assert_allclose(values, mean[found], atol=1e-5 * np.ptp(mean))

    marker = tab.locator(".ff-prediction .ff-max")
    assert numbers(marker.text_content()) == pytest.approx([mean.max()], abs=0.5)
    assert ("inside" in marker.text_content()) == (kind == "solid")
    x, y, width, height = marker.locator("circle").last.bounding_box().values()
    assert (x + width / 2, y + height / 2) == pytest.approx(pixel(tab, points[mean.argmax()])[0], abs=1)

    point = {"solid": 4 * 60 + 7 * 5, "surface": 4 * 12 + 7, "plane": 10 * 6 + 3, "curve": 40}[kind]
    where, colour = pixel(tab, points[point])
    assert colour[3] == 255
    tab.mouse.click(*where)
    for design in DESIGN, [1.3, 1.6]:  # the probe stays on its point as the part changes
        move(tab, design)
        predicted = trained(kind).predict([design])["S"]
        lines = tab.locator(".ff-prediction .ff-probe text").all_text_contents()
        low, high = (edge[0, point] for edge in predicted.interval())
        expected = [predicted.mean[0, point], 95, low, high]
        assert numbers(" ".join(lines[:2])) == pytest.approx(expected, abs=(high - low) / 10 + 1e-4)
        assert numbers(lines[2]) == pytest.approx(predicted.points[0, point], abs=0.06)


def test_a_plane_part_has_the_bars_colours_on_its_cells_and_a_line_that_stays_put(show):
    tab = painted(show(trained("plane")))
    move(tab, DESIGN)
    predicted = trained("plane").predict([DESIGN])["S"]
    (mesh,), mean = predicted.meshes, predicted.mean[0]
    low, high = tab.evaluate(f"{VIEWER}.field.scales.prediction.range")
    for cell in mesh.cells[4::30]:
        shade = colours()["prediction"].reshape(-1, 4)[int(256 * (mean[cell].mean() - low) / (high - low))]
        assert pixel(tab, mesh.points[cell].mean(axis=0))[1] == pytest.approx(shade, abs=9)
    assert pixel(tab, [0, 0])[1][3] == pixel(tab, [8, -8])[1][3] == 0

    tab.get_by_role("button", name="Whole line").press("ArrowUp")
    places, seen = (
        np.array(each, float) for each in tab.evaluate(f"(c => [c.places, c.means])({VIEWER}.field.lineCut)")
    )
    inside = mesh.contains(places, 1e-6)
    assert (np.isfinite(seen) != inside).sum() <= 1 and 50 < inside.sum() < 200
    inside &= np.isfinite(seen)
    np.testing.assert_allclose(seen[inside], mesh.interpolation(places[inside]) @ mean, atol=0.02)


def test_a_cut_shows_the_field_inside_and_a_displacement_moves_the_points(show):
    tab = painted(show(trained("solid")))
    move(tab, DESIGN)
    prediction = trained("solid").predict([DESIGN])
    (mesh,), mean = prediction["S"].meshes, prediction["S"].mean[0]
    press(tab, "Cut across", "z")
    tab.get_by_role("slider", name="Position of the cut").fill("120")
    at = tab.evaluate(f"{VIEWER}.look(null).cut.at")
    _, (places, values, faces) = drawn(tab)
    np.testing.assert_allclose(places[:, 2], at, rtol=1e-6)
    np.testing.assert_allclose(values, mesh.interpolation(places) @ mean, atol=0.02)
    assert values.max() > 200  # far more than anywhere on the surface
    sides = places[faces[:, 1:]] - places[faces[:, :1]]
    area = np.abs(np.cross(sides[:, 0], sides[:, 1])[:, 2]).sum() / 2
    assert area == pytest.approx(40 * 8 * DESIGN[1] * (1.1 - 3 / 12), rel=0.03)
    top = mesh.points[mesh.points[:, 2] > at + 30].mean(axis=0)
    assert pixel(tab, top)[1][3] == 0
    tab.get_by_role("button", name="Other half").click()
    assert pixel(tab, top)[1][3] == 255

    # In a large solid, a drag works out only what is drawn, and says so.
    tab.evaluate(f"{VIEWER}.field.field.large = true")
    tab.get_by_role("slider", name="a", exact=True).evaluate(
        "s => { s.value = 1.2; s.dispatchEvent(new Event('input')) }"
    )
    expect(tab.locator(".ff-prediction .ff-note")).to_contain_text("in what is drawn")
    dragged = trained("solid").predict([tab.evaluate(f"{VIEWER}.state.design")])["S"]
    for places, values, _ in drawn(tab):
        np.testing.assert_allclose(values, dragged.meshes[0].interpolation(places) @ dragged.mean[0], atol=0.05)
    move(tab, DESIGN)

    press(tab, "Cut across", "None")
    [(still, _, _)] = drawn(tab)
    press(tab, "Deform by", "U")
    tab.get_by_role("textbox", name="Scale of the displacement").fill("40")
    tab.keyboard.press("Enter")
    shift = np.column_stack([prediction["U_x"].mean[0], prediction["U_y"].mean[0], 0 * mean]) / 1000
    np.testing.assert_allclose(drawn(tab)[0][0] - still, 40 * shift[nearest(mesh.points, still)[0]], atol=1e-4)

    press(tab, "Show", "Uncertainty")
    widest = (prediction["S"].interval()[1] - mean).max()
    assert numbers(tab.locator(".ff-margin .ff-note").inner_text()) == pytest.approx([widest], rel=0.05)


def test_a_fixed_volume_opens_cut_and_keeps_its_cut_in_a_report(show):
    points = np.random.default_rng(0).permutation(unit_cells(5, 4, 3)[0])
    emulator = ff.fit(study_on(points), "resgp")
    tab, mean = painted(show(emulator)), emulator.predict([[2, 2]])["T"].mean[0]
    expect(tab.locator(".ff-section")).to_be_visible()
    press(tab, "Cut across", "x")
    tab.get_by_role("slider", name="Position of the cut").fill("100")
    looks = tab.evaluate(f"{VIEWER}.state.looks")
    tab = painted(show(page("", live(emulator, Opening({"a": 2, "b": 2}, looks=looks)))))
    _, (places, values, _) = drawn(tab)
    found, gaps = nearest(points, places)
    assert gaps.max() < 1e-6 and set(found) == set(np.flatnonzero(points[:, 0] == 0.25))
    np.testing.assert_allclose(values, mean[found], atol=1e-5)


def test_a_line_that_stretches_is_a_curve_on_its_own_points(show):
    s, cells = unit_cells(6)
    meshes, runs = [ff.Mesh.of(a * s, cells=cells) for a, _ in DESIGNS], [b * (a * s[:, 0]) ** 2 for a, b in DESIGNS]
    tab = show(ff.fit(ff.Study.from_arrays([DESIGNS], {"D": [runs]}, {"D": [meshes]}), "fine-only"))
    for length in 1.2, 1.8:
        seen, x = at(tab, [length, 1.5]), length * s[:, 0]
        assert [*seen["x"], *seen["mean"]] == pytest.approx([*x, *(1.5 * x**2)], abs=1e-2)


def test_a_remeshed_part_is_drawn_as_predicted_and_not_where_python_withholds_it(show):
    x = parts.designs(16)
    study = parts.study_of(x, x[:8], shape=lambda design: (design[0], design[1] * (design[0] < 2.15)))
    emulator, asked = ff.fit(study, "fine-only"), [*parts.designs(12, 1), *x[:4]]
    tab, field = painted(show(emulator)), emulator.predict(asked)["S"]
    assert set(field.withheld) == {True, False}
    for design, points, mean, withheld in zip(asked, field.points, field.mean, field.withheld, strict=True):
        move(tab, design)
        assert tab.locator(".ff-withheld").is_visible() == withheld != tab.locator(".ff-field").is_visible()
        if not withheld:
            [(places, values, _)] = drawn(tab)
            found, gaps = nearest(points, places)
            assert gaps.max() < 1e-3 and values == pytest.approx(mean[found], rel=1e-5)


def test_compared_fields_share_a_camera_and_a_probe(show):
    predicted = trained("surface").predict([DESIGN])["S"]
    (mesh,), mean, point = predicted.meshes, predicted.mean[0], 4 * 12 + 7
    data = packed_comparison(panels_against(mesh, mean, mean - mesh.points[:, 2], "S", "MPa", (mean - 2, mean + 2)))
    mount = f"mount({{ data: Uint8Array.from({list(data)}), parentElement: document.querySelector('main') }});"
    library = embedded_library()
    tab = painted(show(page("", library, tag("script", Markup(script("comparison.js") + mount), type="module"))))
    arms = tab.get_by_role("button", name="Look along y")
    arms.first.click()
    expect(tab.locator(".ff-arm-1 g[transform^='translate(46']")).to_have_count(4)
    where = tab.evaluate(
        "place => document.querySelector('.ff-comparison').comparison.panels[1].plot.view.project(place)",
        list(mesh.points[point]),
    )
    tab.locator(".ff-surface").nth(1).click(position={"x": where[0], "y": where[1]})
    expect(tab.locator(".ff-probe")).to_have_count(4)
    said = [numbers(text)[0] for text in tab.locator(".ff-probe text:first-of-type").all_text_contents()]
    height = mesh.points[point, 2]
    assert said == pytest.approx([mean[point], mean[point] - height, height, 2], abs=0.6)


def test_without_webgl_it_says_so_and_still_gives_the_numbers(show):
    without = "<script>const own = HTMLCanvasElement.prototype.getContext; HTMLCanvasElement.prototype.getContext = "
    without += "function (kind) { return kind === '2d' ? own.call(this, kind) : null; };</script><main>"
    tab = show(page("", live(trained("solid"))).replace("<main>", without, 1))
    expect(tab.locator(".ff-prediction").get_by_text("gives no WebGL")).to_be_visible()
    move(tab, DESIGN)
    most = trained("solid").predict([DESIGN])["S"].mean.max()
    assert numbers(tab.locator(".ff-prediction .ff-note").inner_text())[1] == pytest.approx(most, abs=0.5)


def test_in_the_dashboard_the_camera_outlasts_a_drag_a_rerun_and_a_reload(dashboard):
    tab = painted(dashboard.open("explore", emulator=trained("solid")))
    picture, triad = tab.get_by_role("img", name="Prediction"), tab.get_by_role("button", name="Look along x")
    x, y, width, height = picture.bounding_box().values()
    home = triad.get_attribute("transform")
    tab.mouse.move(x + width / 2, y + height / 2)
    tab.mouse.down()
    tab.mouse.move(x + width / 2 + 90, y + height / 2 + 30)
    tab.mouse.up()
    expect(triad).not_to_have_attribute("transform", home)
    turned, before = triad.get_attribute("transform"), picture.evaluate("canvas => canvas.toDataURL()")
    tab.get_by_role("slider", name="b", exact=True).press("End")
    expect(tab.locator(".ff-readings")).to_have_attribute("aria-busy", "false")
    dashboard.settle(tab)
    assert picture.evaluate("canvas => canvas.toDataURL()") != before
    expect(triad).to_have_attribute("transform", turned)
    tab.reload()
    expect(triad).to_have_attribute("transform", turned)
