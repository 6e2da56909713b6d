"""The viewer in a page of its own, against Python."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy.special import stdtrit

import finefield as ff
from finefield.emulators import METHODS
from finefield.io.formats.typed import read_number
from finefield.io.project import Project
from finefield.numerics.graphs import portable
from finefield.report import render, scene
from finefield.report.packing import pack, script
from tests.browser.viewing import DESIGNS, GRID, MARKUP, at, field, numbers, pixel, study_on
from tests.exports import random_graphs


def test_the_browser_runs_every_operation(show):
    graph, x = random_graphs.random_graph(2), random_graphs.designs(2)
    names = list(graph.program.outputs)
    data = list(pack(portable.listing(graph.plan(names, ["x"])) | {"designs": x}))
    run = """const listed = unpack(Uint8Array.from(data)), run = compile(listed);
        return listed.designs.map((x) => run({ x }).flatMap((y) => [...y]));"""
    found = show("<p>").evaluate(f"(data) => {{ {script('unpack.js')} {script('graph.js')} {run} }}", data)
    expected = np.hstack([each.reshape(len(x), -1) for each in graph(*names, x=x)])
    np.testing.assert_allclose(np.array(found, dtype=float), expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    ("method", "kernel", "levels"),
    [(method, None, (32, 12)) for method in METHODS]
    + [
        ("rna", "matern52", (32, 12)),
        ("rna", "matern32", (32, 12)),
        ("rna", None, (32, 16, 8)),
        ("auto", None, (32, 16, 8)),
    ],
)
def test_browser_predicts_as_python_does(show, method, kernel, levels):
    emulator = ff.fit(study_on(GRID, levels), method, kernel=kernel)
    tab = show(emulator)
    for design in [[1.7, 2.6], [2.95, 1.1], DESIGNS[3], DESIGNS[30], [3.6, 0.5], [30, 2]]:
        predicted, shown = emulator.predict([design]), at(tab, design)
        mean, high = (values.reshape(9, 6).T.ravel() for values in (predicted["T"].mean, predicted["T"].interval()[1]))
        # The basis travels in single precision; at a run the variance is itself a difference of near-equal numbers.
        np.testing.assert_allclose(shown["mean"], mean, rtol=0, atol=1e-6 * np.ptp(mean))
        np.testing.assert_allclose(shown["margin"], high - mean, rtol=1e-3, atol=1e-5 * np.ptp(mean))
        assert shown["outside"] == predicted.outside[0]


def test_outside_mark_follows_runs_that_keep_to_a_line(show):
    x = np.column_stack([np.linspace(1, 3, 12), np.linspace(1, 3, 12) + 0.02 * np.cos(np.arange(12))])
    study = ff.Study.from_arrays([x], {"T": [field(x, GRID)]}, {"T": [GRID]})
    tab, designs = show(ff.fit(study, "fine-only")), [*DESIGNS[:12], [2, 2], [1.5, 1.52]]
    marked = [bool(at(tab, design)["outside"]) for design in designs]
    assert marked == study.outside(designs).tolist()
    assert set(marked) == {True, False}


def test_scalars_with_a_fixed_input_and_a_logarithm(show):
    x = np.column_stack([np.linspace(0, 1, 11), np.full(11, 5.0)])
    decay = np.exp(-12 * x[:, 0] + np.sin(9 * x[:, 0]))
    study = ff.Study.from_arrays(
        [x, x[::2]], {"H": [0.8 * decay**1.1, decay[::2]]}, input_names=["x", "c"], units={"H": "Pa"}
    )
    emulator = ff.fit(study)
    assert emulator.models["H"].logarithmic
    tab = show(emulator)
    expect(tab.get_by_text("5, fixed")).to_be_visible()
    expect(tab.get_by_role("slider")).to_have_count(1)
    tab.get_by_role("spinbutton").fill("0.73")
    tab.keyboard.press("Enter")
    predicted = emulator.predict([[0.73, 5]])["H"]
    value, _, low, high = numbers(tab.locator(".ff-scalar").inner_text())
    assert [value, low, high] == pytest.approx(np.ravel([predicted.mean, *predicted.interval()]), rel=0.02)
    expect(tab.locator(".ff-value")).to_contain_text("Pa")


def test_map_follows_a_drag_while_zoom_and_scale_hold_still(show, plane):
    tab = show(plane)
    axes = tab.locator(".ff-prediction .ff-axes")
    whole = axes.all_text_contents()
    tab.mouse.move(*pixel(tab, 0.2, 0.2))
    tab.mouse.down()
    tab.mouse.move(*pixel(tab, 0.6, 0.8))
    tab.mouse.up()
    zoomed, pictures = axes.all_text_contents(), set()
    assert zoomed != whole
    box = tab.get_by_role("slider", name="b").bounding_box()
    tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    tab.mouse.down()
    for share in 0.1, 0.4, 0.95:
        tab.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
        tab.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        pictures.add(tab.get_by_role("img", name="Prediction").evaluate("(canvas) => canvas.toDataURL()"))
        assert axes.all_text_contents() == zoomed
    tab.mouse.up()
    assert len(pictures) == 3
    tab.get_by_role("button", name="Reset zoom").click()
    assert axes.last.text_content() == whole[-1]


def test_hover_line_cut_and_pinned_difference(show, plane):
    tab = show(plane)
    at(tab, [1.5, 1.5])
    tab.get_by_role("button", name="Pin this design").click()
    shown, predicted = at(tab, [2.5, 2]), plane.predict([[2.5, 2], [1.5, 1.5]])["T"]
    change = predicted.mean[0] - predicted.mean[1]
    np.testing.assert_allclose(shown["change"], change.reshape(9, 6).T.ravel(), atol=1e-5)

    point = np.linalg.norm(GRID - [1.5, 0.64], axis=1).argmin()
    tab.mouse.move(*pixel(tab, 0.75, 0.64))
    tip = tab.locator(".ff-prediction .ff-tip")
    expect(tip).to_contain_text("x = 1.5 mm, z = 0.64 mm")
    value, _, low, high, difference, *_ = numbers(tip.inner_text())
    expected = [predicted.mean[0, point], *(edge[0, point] for edge in predicted.interval()), change[point]]
    assert [value, low, high, difference] == pytest.approx(expected, abs=(high - low) / 20 + 1e-3)
    expect(tip.locator("div").first).to_have_text(re.compile(" K$"))

    for _ in range(7):
        tab.get_by_role("button", name="Whole line").press("ArrowUp")
    expect(tab.locator(".ff-cut .ff-note")).to_have_text("z = 0.64 mm")
    tab.mouse.move(*pixel(tab, 0.75, 0.5, "cut"))
    assert numbers(tab.locator(".ff-cut .ff-tip").inner_text())[0] == pytest.approx(value, abs=high - low)


def test_an_l_shape_keeps_its_notch(show, monkeypatch):
    monkeypatch.setattr("finefield.report.nodes._SIZE", 40)
    square = np.stack(np.meshgrid(*[np.linspace(0, 1, 13)] * 2), axis=-1).reshape(-1, 2)
    points = square[(square <= 0.5).any(axis=1)]
    emulator = ff.fit(study_on(points), "resgp")
    tab = show(emulator)
    shown = at(tab, [2, 2])
    nodes = np.stack(np.meshgrid(shown["x"], shown["y"]), axis=-1).reshape(-1, 2)
    inside = (nodes < 0.5).any(axis=1)
    assert np.isnan(shown["mean"][(nodes > 0.6).all(axis=1)]).all()
    sampled = emulator.study.mesh("T").interpolation(nodes[inside]) @ emulator.predict([[2, 2]])["T"].mean[0]
    np.testing.assert_allclose(shown["mean"][inside], sampled, atol=1e-5)
    opacity = "(c, [x, y]) => c.getContext('2d').getImageData(x * c.width, (1 - y) * c.height, 1, 1).data[3]"
    canvas = tab.get_by_role("img", name="Prediction")
    assert [canvas.evaluate(opacity, place) for place in ([0.8, 0.8], [0.2, 0.8], [0.8, 0.2])] == [0, 255, 255]


def test_a_curve_in_any_order_has_a_band_and_a_gap(show):
    s = np.random.default_rng(0).permutation(np.linspace(0, 1, 21))[:, None]
    emulator = ff.fit(study_on(s, mask=s[:, 0] == 0.5), "resgp")
    tab = show(emulator)
    expected = emulator.predict([[2, 2]])["T"].mean[0][s[:, 0].argsort()]
    np.testing.assert_allclose(at(tab, [2, 2])["mean"], expected, atol=1e-5)
    for part in "line", "band":
        assert tab.locator(f".ff-prediction .ff-{part}").get_attribute("d").count("M") == 2


def test_a_field_past_the_budget_is_thinned_and_says_so(show, monkeypatch):
    monkeypatch.setattr(scene, "FIELD_BYTES", 20_000)
    points = np.stack(np.meshgrid(np.linspace(0, 2, 40), np.linspace(0, 1, 20)), axis=-1).reshape(-1, 2)
    emulator = ff.fit(study_on(points), "resgp")
    tab = show(emulator)
    expect(tab.get_by_text("of the mesh's 800 points")).to_be_visible()
    shown = at(tab, [2, 2])
    nodes = np.stack(np.meshgrid(shown["x"], shown["y"]), axis=-1).reshape(-1, 2)
    sampled = emulator.study.mesh("T").interpolation(nodes) @ emulator.predict([[2, 2]])["T"].mean[0]
    np.testing.assert_allclose(shown["mean"], sampled, atol=1e-5)


def test_trial_too_few_fine_runs_are_said_to_be_so_in_the_viewer(show):
    expect(show(ff.fit(study_on(GRID, (32, 2)))).locator(".ff-unjudged")).to_contain_text("too few fine runs")


def test_a_region_with_no_predicted_shape_gives_its_numbers_and_no_picture(show, rod_emulator):
    tab = show(render(Project().with_emulator(rod_emulator)))
    assert at(tab, [1.5, 1.2])["mean"] == pytest.approx(1.5 + 1.2 * np.linspace(0, 1, 5), abs=1e-3)
    tab.get_by_role("button", name="S", exact=True).click()
    expect(tab.locator(".ff-main")).to_contain_text("The region of S changes with the design")
    expect(tab.locator(".ff-main canvas, .ff-main svg")).to_have_count(0)
    card = tab.locator(".ff-scalar", has_text="max(S)").locator(".ff-value").inner_text()
    assert numbers(card) == pytest.approx([1.5 * 1.2], abs=1e-3) and card.endswith("MPa")
    expect(tab.get_by_role("cell", name="8 to 19")).to_be_visible()


@pytest.mark.parametrize("method", ["auto", "stacking"])
def test_decades_in_an_input_and_a_field_are_shown_as_python_has_them(show, method):
    x, s = np.column_stack([10 ** (2 * DESIGNS[:, 0] - 12), DESIGNS[:, 1]]), np.linspace(0, 1, 30)
    runs = DESIGNS[:, 1:] * np.exp(-(DESIGNS[:, :1] ** 2.5) * s)
    emulator = ff.fit(ff.Study.from_arrays([x[:12]], {"c": [runs[:12]]}, {"c": [s]}, ["D", "b"]), method)
    tab = show(emulator)
    for design in [*x[12:18], [1e-11, 2.0]]:
        seen, predicted = at(tab, design), emulator.predict(design)
        np.testing.assert_allclose(seen["mean"], predicted["c"].mean[0], rtol=1e-4, atol=1e-6 * (method != "auto"))
        margin = stdtrit(predicted["c"].dof, 0.975) * predicted["c"].std[0]
        np.testing.assert_allclose(seen["margin"], margin, rtol=1e-3, atol=1e-9)
        assert seen["outside"] == predicted.outside[0]
    tab.get_by_role("slider", name="D").fill("-8")
    assert float(tab.get_by_role("spinbutton", name="D").input_value()) == 1e-8


def test_numbers_differ_fit_their_places_and_hide_round_off(show):
    """A pressure near 1 bar that varies by a thousandth of a pascal, and a residual whose least is only round-off."""
    x = DESIGNS * [1e-7, 1] + [0, 100_000]
    pressure, residual = 1e5 + 1e-3 * field(DESIGNS, GRID), DESIGNS[:, :1] * (GRID[:, 0] + 5e-17)
    outputs = {"p": [pressure], "r": [residual], "total": [1e5 + 1e-3 * DESIGNS.sum(axis=1)]}
    study = ff.Study.from_arrays([x], outputs, {"p": [GRID], "r": [GRID]}, ["gap", "inlet"], {"p": "kg/(m·s²)"})
    tab = show(ff.fit(study, "fine-only"))
    tab.set_viewport_size({"width": 760, "height": 900})
    tab.get_by_role("button", name="Pin this design").click()
    at(tab, [2.345678e-7, 100_001.23456])
    least, most = numbers(tab.locator(".ff-prediction .ff-note").inner_text())
    assert 1e5 < least < most < 1e5 + 1
    assert numbers(tab.locator(".ff-scalar .ff-value").inner_text()) == pytest.approx([1e5 + 3.580238e-3], abs=2e-6)
    clipped = "parts => parts.filter(part => part.scrollWidth > part.clientWidth).map(part => part.outerHTML)"
    assert tab.locator(".ff-note, .ff-value, figcaption, .ff-input input").evaluate_all(clipped) == []
    tab.get_by_role("button", name="r", exact=True).click()
    tab.mouse.move(*pixel(tab, 0.01, 0.8))
    expect(tab.locator(".ff-prediction .ff-tip div")).to_have_text(
        ["0", "95% interval ± 0", "0 from the pinned design", re.compile("x = 0")]
    )
    tab.set_viewport_size({"width": 1280, "height": 900})


def test_a_typed_number_is_read_as_the_importer_reads_it_or_refused_in_words(show, plane):
    tab, rng = show(plane), np.random.default_rng(0)
    plain = ["1e5", "2.8E7", "1583,6", "0,450", "-,5", "−3", " +2. "]
    texts = plain + ["".join(rng.choice(list("0012345,,.e- "), rng.integers(1, 8))) for _ in range(400)]
    read = tab.evaluate(f"texts => {{ {script('numbers.js')} return texts.map(readNumber); }}", texts)
    assert all("value" in each for each in read[: len(plain)])
    for text, each in zip(texts, read, strict=True):
        assert "fault" in each or each["value"] == pytest.approx(read_number(text), rel=1e-14), text
    box = tab.get_by_role("spinbutton", name="b", exact=True)
    for text, words in [("1,583", "a decimal mark or a thousands separator"), ("two", "is not a number")]:
        box.fill(text)
        box.press("Enter")
        expect(tab.get_by_role("alert")).to_contain_text(words)
        expect(box).to_have_value("2")
    box.press("ArrowUp")
    expect(box).to_have_value("2.005")
    expect(tab.get_by_role("alert")).to_have_count(0)


def test_sliders_keep_to_kinds_and_rules(show):
    declared = {"kinds": {"n": "integer", "t": [0.5, 0.8, 2]}, "rules": ["a + b == 1", "n * t <= 10"]}
    empty = ff.Study.empty({"n": (2, 9), "a": (0, 1), "b": (0, 1)}, [1], **declared)
    x = empty.designs(ff.suggest(empty, 24).table)
    emulator = ff.fit(ff.Study.from_arrays([x], {"y": [x.prod(axis=1)]}, None, empty.input_names, **declared), "lar")
    tab, design = show(emulator), 'document.getElementById("ff-live").viewer.state.design'
    for name, typed in {"n": "4.4", "a": "0.3", "t": "0.7"}.items():
        tab.get_by_role("spinbutton", name=name, exact=True).fill(typed)
        tab.keyboard.press("Tab")
    assert tab.evaluate(design) == [4, 0.3, 0.7, 0.8]
    expect(tab.get_by_role("spinbutton", name="n", exact=True)).to_have_value("4")
    expect(tab.get_by_text("0.7, by the rules")).to_be_visible()
    tab.get_by_role("slider", name="t", exact=True).press("ArrowRight")
    expect(tab.locator(".ff-outside")).to_be_hidden()
    tab.get_by_role("slider", name="n", exact=True).fill("6")
    assert tab.evaluate(design) == [6, 0.3, 0.7, 2]
    expect(tab.locator(".ff-outside")).to_contain_text("breaks the rule n * t <= 10")


def test_the_chance_of_failing_follows_the_sliders(show, plane):
    expect(show(plane).locator(".ff-failing")).to_be_hidden()
    failed = [[3.1, 3.1], [3.0, 3.3], [3.3, 2.9], [3.2, 3.4], [3.4, 3.1], [3.3, 3.3], [3.1, 2.9]]
    emulator = replace(plane, study=plane.study.with_failures(0, failed).with_failures(1, [1.2, 1.9]))
    tab, warned = show(emulator), []
    for design in ([1.5, 1.5], [2.8, 2.8], [3, 3]):
        at(tab, design)
        notice = tab.locator(".ff-failing")
        assert numbers(notice.inner_text()) == [round(100 * emulator.predict(design).may_fail[0])]
        warned.append("ff-warning" in notice.get_attribute("class"))
        assert warned[-1] == emulator.study.failures.avoided(np.array([design]))[0]
    assert warned[-1] and not warned[0]


def test_a_choice_is_a_menu_and_predicts_as_python_does(show):
    words, s = np.array(["steel", MARKUP, "brass"])[np.arange(32) % 3], np.linspace(0, 1, 9)
    x = pd.DataFrame({"a": DESIGNS[:, 0], "alloy": words, "b": DESIGNS[:, 1]})
    runs = field(DESIGNS, s[:, None]) + (np.arange(32) % 3)[:, None] ** 2 * s
    study = ff.Study.from_arrays([x], {"T": [runs]}, {"T": [s]}, kinds={"alloy": ["tin"]})
    tab = show(emulator := ff.fit(study, "fine-only"))
    for word in ("brass", MARKUP, "tin"):
        tab.get_by_role("combobox", name="alloy").select_option(label=word)
        design = tab.evaluate('document.getElementById("ff-live").viewer.state.design')
        seen, predicted = at(tab, design), emulator.predict([design[0], word, design[2]])
        np.testing.assert_allclose(seen["mean"], predicted["T"].mean[0], atol=1e-4)
        assert seen["outside"] == predicted.outside[0] == (word == "tin")
    expect(tab.locator(".ff-outside")).to_contain_text("No run has this alloy")
