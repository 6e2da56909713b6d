"""The one graph gives what Python gives, and its gradients are those of Python's values."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import finefield as ff
from benchmarks.exports import front
from finefield.emulators import MovingField, WarpedModel
from finefield.exports import exported
from finefield.exports.names import comment, identifiers
from finefield.numerics import windows
from finefield.numerics.graphs import traced
from finefield.optimization.problem import Problem
from finefield.optimization.scorer import Scorer
from finefield.optimization.tangents import Tangents
from finefield.quantities import Quantity, estimator, regions
from tests.shaped import shaped_study

ALLOYS = ["steel", "Copper", "aluminium"]
S = np.linspace(0, 1, 7)


def table(count, seed):
    a, b, c, d = np.random.default_rng(seed).random((4, count))
    columns = {"D": 10 ** (3 * a - 3), "fins": 2 + (6 * b).astype(int), "w": 1 + c, "ambient": np.full(count, 293.0)}
    return pd.DataFrame(columns | {"alloy": np.take(ALLOYS, (3 * d).astype(int))})


@pytest.fixture(scope="module")
def mixed():
    """Every kind of input, and a rule. T has a masked point, C spans decades, and U is a vector."""
    x = table(26, 0).query("w <= fins / 2 + 0.5")
    d, fins, w, k = (np.array(each, float)[:, None] for each in (np.log10(x.D), x.fins, x.w, x.alloy.map(len)))
    fields = {
        "T": np.where(np.arange(7) == 2, np.nan, 300 + k + np.sin(2 * w * S + 0.3 * d) * fins),
        "C": 10 ** (d * (1 + S) - w * S**2),
        "U_x": w * S + d,
        "U_y": fins * S**2,
        "drag": (w * fins + d)[:, 0],
    }
    points = {name: [np.column_stack([S, S**2])] for name in fields if name != "drag"}
    kinds, rules = {"fins": "integer", "D": "log"}, ["w <= fins / 2 + 0.5"]
    study = ff.Study.from_arrays([x], {k: [v] for k, v in fields.items()}, points, kinds=kinds, rules=rules)
    return ff.define(ff.fit(study, "fine-only"), {"Hot spot": "max(T)"})


def run(model, x):
    names = [each.name for each in model.results]
    return dict(zip(names, model.graph(*names, x=np.array(x, dtype=float)), strict=True))


def numbered(designs, model):
    return designs.assign(alloy=[model.inputs[-1].words.index(word) for word in designs.alloy])


def assert_matches(found, name, predicted):
    size = np.nanmax(np.abs(predicted.mean))
    np.testing.assert_allclose(found[name], predicted.mean, rtol=0, atol=1e-10 * size, err_msg=name)
    ends = found[f"{name}_low"], found[f"{name}_high"]
    np.testing.assert_allclose(ends, predicted.interval(), rtol=1e-7, atol=1e-7 * size, err_msg=name)


def differences(emulator, x, text, column, share=1e-3):
    step, predicted = share * x * (np.arange(x.shape[1]) == column), estimator(emulator, text)
    return (predicted.mean(x + step) - predicted.mean(x - step)) / (2 * step[:, column])


TEXTS = ["Hot spot", "min(T) * w", "std(T) / drag", "mean(C)", "std(C)", "max(C)", "(max(T) - mean(T))^2", "2 * w"]


def test_the_graph_gives_what_python_gives(mixed):
    model, x = exported(mixed, TEXTS, ["T", "C", "U", "drag"]), table(40, 1)
    x.loc[0, "fins"], x.loc[1, "ambient"], x.loc[2, "D"] = 9, 300, 2.0
    x = pd.concat([x, mixed.study.space.table(mixed.study.levels[0].inputs[:1]).eval("fins = fins + 0.5")])
    found, prediction = run(model, numbered(x, model)), mixed.predict(x)
    assert mixed.models["C"].in_logarithms
    for text in TEXTS:
        assert_matches(found, text, estimator(mixed, text).estimate(x))
    for name in "T", "C", "U", "drag":
        assert_matches(found, name, prediction[name])
    np.testing.assert_array_equal(found["outside"], prediction.outside)
    assert found["outside"][[0, 1, 2, -1]].all() and not found["outside"].all()
    assert all(found[each.name].shape == (len(x), *each.shape) for each in model.results)
    assert not run(model, [[each.default for each in model.inputs]])["outside"][0]


def test_what_python_refuses_gives_no_number(mixed):
    model = exported(mixed, ["drag", "2 * w"], ["T"])
    x = np.tile([each.default for each in model.inputs], (5, 1))
    x[:3, -1], x[3:, 0] = [3, -1, 0.5], [np.nan, np.inf]
    found = run(model, x)
    assert found.pop("outside").all() and all(np.isnan(values).all() for values in found.values())


def test_gradients_match_finite_differences(mixed):
    x = mixed.study.designs(table(6, 2))
    for text in TEXTS:
        slopes = mixed.gradient(x, text)
        expected = np.column_stack([differences(mixed, x, text, column) for column in range(3)])
        np.testing.assert_allclose(slopes[:, :3] * x[:, :3], expected * x[:, :3], rtol=1e-3, atol=1e-5, err_msg=text)
        assert np.isnan(slopes[:, 3]).all() and not slopes[:, 4].any()


def test_a_search_has_the_slopes_of_its_objective_and_margins(mixed):
    problem = Problem.of("drag", subject_to=["max(T) <= 310", "mean(C) >= 0.01"])
    scorer, x = Scorer.of(mixed, problem), mixed.study.designs(table(1, 4))
    x = x * (1 + 1e-3 * np.vstack([np.zeros(5), np.eye(5)[:3], -np.eye(5)[:3]]))
    exact, scored = (np.hstack(each.score(x)) for each in (Tangents.of(scorer), scorer))
    np.testing.assert_allclose(exact[0], scored[0], rtol=1e-6)
    np.testing.assert_allclose(exact[1:4] - exact[4:], scored[1:4] - scored[4:], rtol=2e-3, atol=1e-7)
    np.testing.assert_allclose(exact[1:4] + exact[4:], np.tile(2 * exact[0], (3, 1)), rtol=1e-12)
    assert Tangents.of(Scorer.of(mixed, replace(problem, scatter={"w": 0.01}))) is None


def test_the_derivative_graph_covers_intervals_and_fields(mixed):
    model = exported(mixed, {"peak": "max(T)"}, ["C"])
    x = numbered(table(4, 3), model).to_numpy(float)
    dx, names = x * [0.3, -0.1, 0.2, 0, 0], ["peak", "peak_high", "C", "C_low"]
    up, down = run(model, x + 1e-4 * dx), run(model, x - 1e-4 * dx)
    for name, slope in zip(names, model.derivative(*names, x=x, dx=dx), strict=True):
        np.testing.assert_allclose(slope, (up[name] - down[name]) / 2e-4, rtol=2e-3, atol=1e-5, err_msg=name)


def test_an_export_holds_each_model_once_and_no_field_for_a_mean(plate_emulator):
    def solves(graph):
        return sum(step.operation == "solve" for step in graph.program.steps)

    mean, both = (exported(plate_emulator, *each).graph for each in ([["mean(F)"]], [["mean(F)", "min(F)"], ["F"]]))
    vectors = plate_emulator.models["F"].vectors[0].tobytes()
    assert solves(mean) == solves(both) > 0
    assert (mean.numbers.tobytes().count(vectors), both.numbers.tobytes().count(vectors)) == (0, 1)


def test_what_is_exported_and_what_it_says(mixed, plate_emulator, tmp_path):
    def names(model):
        return [each.name for each in model.results if each.kind == "value"]

    assert names(model := exported(mixed)) == ["Hot spot", "drag"]
    assert names(exported(plate_emulator)) == ["mean(F)", "max(F)", "min(F)"]
    error = np.sqrt(np.mean(estimator(mixed, "drag").leave_one_out.errors ** 2))
    assert mixed.signature in model.about[0] and any(f"drag is estimated at {error:.2g} " in k for k in model.about)
    for arguments, said in [
        (("m.txt",), "End it in one of"),
        (("m.py", {"outside": "drag"}), "called 'outside'"),
        (("m.py", {"T_low": "drag"}, ["T"]), "called 'T_low'"),
        (("m.py", [3]), "as text"),
        (("m.py", []), "nothing to export"),
        (("m.py", [], ["V"]), "no output 'V'"),
    ]:
        with pytest.raises(ff.FinefieldError, match=said):
            ff.export(mixed, tmp_path / arguments[0], *arguments[1:])
    assert not list(tmp_path.iterdir())


def test_names_stay_text():
    assert identifiers(["a b", "a_b", "", "µ", "end"], ["end"]) == ["a_b_2", "a_b", "v", "mu", "end_2"]
    line = comment("*/ a ??/\n%{ --> coding: utf-7 \N{RIGHT-TO-LEFT OVERRIDE} \\")
    assert line.isprintable() and not any(each in line for each in ("*/", "??", "%{", "--", "coding:", "\\"))


PARTS = {"solid": (3, 4, 3), "surface": (4, 4), "plane": (9, 3), "curve": (24,)}


@pytest.mark.parametrize("kind", PARTS)
def test_windows_in_a_graph_are_those_of_python(kind):
    """Boxes and probes that the four shapes partly hold, wholly hold or miss."""
    level = shaped_study(kind, PARTS[kind], 1 + np.random.default_rng(0).random((4, 2))).levels[0]
    mesh, points, values = level.meshes["S"], level.nodes("S"), level.values["S"].astype(float)
    cells, axes = mesh.simplices, range(points.shape[2])
    centre, size = points[0][cells[len(cells) // 3]].mean(axis=0), np.ptp(points[0], axis=0)
    leaf = next(iter(Quantity.of("max(S)", ff.Study.from_arrays([[0, 1]], {"S": [np.eye(2)]})).weights))
    box = tuple((axis, centre[axis] - 0.1 * size[axis], centre[axis] + 0.13 * size[axis]) for axis in axes)
    places = [("at", tuple((axis, centre[axis], centre[axis]) for axis in axes)), ("max", box), ("min", box[:1])]
    places += [("std", ()), ("integral", box[:2]), ("std", box[:1]), ("mean", ((1, centre[1], centre[1]),))]
    places += [(name, ((0, 1e3, 2e3),)) for name in ("volume", "mean", "max")]
    for name, where in places:
        window = regions.window(replace(leaf, kind=name, box=where), mesh)

        def outputs(tracer, window=window):
            shape = windows.by_axis(tracer.input("p", "n", *points.shape[1:]))
            return {"found": windows.reduced(window, shape, cells, tracer.input("v", "n", len(mesh)))}

        expected = window.reduce(points.transpose(1, 2, 0), cells, values.T)[0]
        assert np.isfinite(expected[0]) or where[0][1] == 1e3
        np.testing.assert_allclose(*traced(outputs)("found", p=points, v=values), expected, rtol=1e-8, err_msg=name)


def test_a_moving_part_is_exported_with_its_points(monkeypatch):
    emulator = ff.fit(shaped_study("plane", (9, 3)).subset(outputs=["S"]), "fine-only")
    texts = ["max(S)", "integral(S)", "at(S, x=0, y=8)", "max(S, x=(15, 99))", "mean(S, y=(14, 99))"]
    x = np.vstack([1 + np.random.default_rng(0).random((12, 2)), [[1.5, -0.5]]])
    found, predicted = run(exported(emulator, texts, ["S"]), x), emulator.predict(x)["S"]
    assert any(isinstance(getattr(g, "part", 0), MovingField) for g in estimator(emulator, texts[3]).gauges.values())
    assert_matches(found, "S", predicted)
    np.testing.assert_allclose(found["S_points"][:-1], predicted.points[:-1], atol=1e-9)
    assert (found["S_folded"] > 0).tolist() == [False] * 12 + [True]
    for text in texts:
        assert_matches(found, text, estimator(emulator, text).estimate(x))
        expected = np.column_stack([differences(emulator, x[:-1], text, column, 1e-4) for column in range(2)])
        np.testing.assert_allclose(emulator.gradient(x[:-1], text), expected, rtol=2e-3, atol=1e-3, err_msg=text)
    assert 0 < np.isnan(found[texts[3]]).sum() < len(x) - 1
    monkeypatch.setattr(windows, "_MOST_PIECES", 10)
    with pytest.raises(ff.FinefieldError, match=r"'mean\(S, y=\(14, 99\)\)' cannot be exported.* Bound fewer axes"):
        exported(emulator, texts)


def test_a_front_is_exported_and_differentiated():
    emulator, x = ff.fit(front().study), 1.1 + 0.8 * np.random.default_rng(0).random((5, 2))
    text = "min(T, x=(0.4, 0.6))"
    predicted, found = estimator(emulator, text), run(exported(emulator, [text], ["T"]), x)
    assert isinstance(emulator.models["T"], WarpedModel) and emulator.models["T"] in predicted.models
    assert_matches(found, "T", emulator.predict(x)["T"])
    assert_matches(found, text, predicted.estimate(x))
    expected = np.column_stack([differences(emulator, x, text, column, 1e-5) for column in range(2)])
    np.testing.assert_allclose(emulator.gradient(x, text), expected, rtol=1e-3, atol=1e-4)
