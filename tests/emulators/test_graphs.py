"""Tracing NumPy code into a graph, running it, and reading one that came from a file."""

import json
import pickle
import tracemalloc
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc

import finefield as ff
from finefield.emulators import METHODS
from finefield.numerics.graphs import Graph, apply, jvp, traced, unfolded, vjp
from finefield.numerics.graphs.graph import VERSION
from finefield.numerics.graphs.operations import OPERATIONS
from finefield.numerics.kernels import evaluate, profile

RNG = np.random.default_rng(0)
RUNS, MATRIX, X = RNG.random((5, 3)), RNG.normal(size=(3, 4)), RNG.random((1100, 3))


def everything(x):
    """Uses every operation."""
    factor = apply("cholesky", np.exp(-apply("distances", unfolded(RUNS), RUNS)), np.full(5, 0.1))
    white = apply("solve", factor, apply("distances", x, RUNS).T).T @ apply("invert", factor)
    cube = np.sinh(x[:, :, None] - RUNS.T) / np.cosh(x[:, 1, None, None])
    pairs = (cube.transpose(0, 2, 1) @ cube).reshape(-1, 25)
    bent = np.arcsinh(np.clip(x @ MATRIX, -0.5, 0.7)) @ np.diag([1.0, 2, 3, 4])
    bent += np.outer(np.log1p(x[:, -1]), MATRIX[0])
    waves = [np.linalg.norm(np.sin(x) + np.cos(-x), axis=1), np.log(np.abs(x) + 1).mean(axis=1), x @ MATRIX[:, 0]]
    order = np.take_along_axis(np.cumsum(x, axis=1), np.argsort(-x, axis=1), 1)
    picked = np.where(x <= 0.5, x**1.5, np.floor(4 * x)) + bent.max(axis=1, keepdims=True) + order
    back = apply("backsolve", factor, white.T).T + apply("scatter", picked, 5 * x, options=(5,))
    return np.hstack([back, pairs[:, 3:9], bent, np.column_stack(waves), x[:, :0], np.expm1(RUNS[0] @ cube) ** 2])


@pytest.fixture(scope="module")
def graph():
    return traced(lambda tracer: {"y": everything(tracer.input("x", "n", 3))})


@pytest.mark.parametrize("count", [0, 1, 3, 1100])
def test_a_graph_gives_what_the_code_does(graph, count):
    assert {step.operation for step in graph.program.steps} == {*OPERATIONS, "input", "constant"}
    for each in graph, pickle.loads(pickle.dumps(graph)):
        np.testing.assert_allclose(each("y", x=X[:count])[0], everything(X[:count]), rtol=1e-12, atol=1e-13)


ODD = np.array([[np.nan, 1, np.nan], [np.inf, -np.inf, 0], [2, 2, -1], [-1.5, np.nan, 0.5], [0, 0, 0]])
CODE = [
    lambda x: np.stack([x < 0.5, x <= 2, x > 0, x >= 2, x == 2, x != 0, np.isnan(x), np.isfinite(x)], axis=-1),
    lambda x: np.hstack([(x > 0) & ~(x > 1) | (x < -1), np.logical_and(x, x - 2), np.logical_or(x, 0), x.astype(bool)]),
    lambda x: np.hstack([np.sign(x), np.ceil(x), np.nan_to_num(x, posinf=9, neginf=-9).clip(max=1.5).astype(int)]),
    lambda x: np.hstack([np.fmax(x, 0.5), np.fmin(0.5, x), np.log10(x), x**-3, 2**x, x**x, np.round(x)]),
    lambda x: np.column_stack([x.max(1), x.min(1), x.argmax(1), x.argmin(-1), x.any(1), x.all(1), np.mean(x, 1)]),
    lambda x: np.hstack(
        [np.sort(x), np.argsort(x, kind="stable"), np.diff(x), x[:, ::-2], x[..., [True, False, True]]]
    ),
    lambda x: (x[:, :, None] * MATRIX).cumsum(1).swapaxes(1, 2)[:, [[0, -1], [2, 2]], 1:].max(axis=(1, 3)),
    lambda x: np.take_along_axis(MATRIX[:1], x.argsort(1, kind="stable") - 2, 1).reshape(x.shape[0], 1, -1),
    lambda x: unfolded(MATRIX)[:, x.argmax(1)].T + unfolded(MATRIX)[x.argmin(1)][:, 1:],
    lambda x: np.take(x[:, None] * RUNS, np.array([[4, 0]]), axis=1)[..., np.int64(1), None],
]


@pytest.mark.parametrize("code", CODE)
def test_symbols_do_as_arrays_do_with_ties_and_nan(code):
    x = np.vstack([ODD, 4 * X[:5] - 2])
    with np.errstate(all="ignore"):
        expected = code(x)
    (found,) = traced(lambda tracer: {"y": code(tracer.input("x", "n", 3))})("y", x=x)
    np.testing.assert_allclose(found, expected.astype(float), rtol=1e-14, strict=True)


def test_indices_are_moved_into_range():
    indices, row = np.array([[-7, 0.9, 1.9, 1e300, np.nan, np.inf, -np.inf]]), np.array([[10.0, 20, 30]])
    assert apply("gather", row, indices).tolist() == [[10, 10, 20, 30, 10, 30, 10]]
    assert apply("scatter", np.ones((1, 7)), indices, options=(3,)).tolist() == [[4, 1, 2]]


def test_a_graph_called_on_symbols_joins_their_trace_and_shares_its_constants(graph):
    def outputs(tracer):
        x = tracer.input("x", "n", 3)
        return {"y": graph("y", x=x)[0] - graph("y", x=1 - x)[0]}

    twice = traced(outputs)
    np.testing.assert_allclose(twice("y", x=X[:4])[0], everything(X[:4]) - everything(1 - X[:4]), atol=1e-12)
    assert len(twice.numbers) == len(graph.numbers)
    assert [step.operation for step in twice.program.steps].count("cholesky") == 1


@pytest.mark.parametrize("code", [everything, *CODE[2:]])
def test_derivatives_match_finite_differences(code):
    def outputs(tracer):
        x = tracer.input("x", "n", 3)
        y = code(x)
        return {"forward": jvp(y, x, tracer.input("direction", "n", 3)), "back": vjp(y, weights, x)}

    x, direction = X[:6], X[6:12] - 0.5
    slope = (1.0 * code(x + 1e-6 * direction) - code(x - 1e-6 * direction)) / 2e-6
    weights = np.random.default_rng(1).normal(size=slope.shape[1:])
    forward, back = traced(outputs)("forward", "back", x=x, direction=direction)
    np.testing.assert_allclose(forward, slope, rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose((back * direction).sum(1), (forward * weights).reshape(6, -1).sum(1), atol=1e-11)


@pytest.mark.parametrize(
    ("code", "at", "slope"),
    [
        (lambda x: np.where(x > 0, np.log(x) * np.sqrt(x), 3 * x), -1, 3),
        (lambda x: np.where(x != 0, 1 / x, x), 0, 1),
        (lambda x: np.sqrt(np.maximum(x, 0)) + np.abs(x) + x**1.5 + x**0.3, 0, 0),
        (lambda x: np.clip(x, 0, 1) + np.minimum(1, x) + np.maximum(x, x), 1, 3),
        (lambda x: np.clip(x, 0, 1), 2, 0),
        (lambda x: np.nan_to_num(x @ np.array([[2, np.nan]])).sum(1, keepdims=True), 1, 2),
        (lambda x: x ** (0 * x + 2), -3, -6),
        (lambda x: np.log(x), -1, np.nan),
        (lambda x: np.floor(x), 0.5, 0),
    ],
)
def test_derivatives_at_awkward_places(code, at, slope):
    def outputs(tracer):
        x = tracer.input("x", "n", 1)
        return {"forward": jvp(code(x), x, 1), "back": vjp(code(x), 1, x)}

    np.testing.assert_array_equal(traced(outputs)("forward", "back", x=np.full((1, 1), float(at))), [[[slope]]] * 2)


@pytest.mark.parametrize("shape", ["matern32", "matern52"])
@pytest.mark.parametrize("gap", [0, 1e-16, 1e-12, 1e-8])
def test_a_matern_kernel_has_its_slope_on_a_run_and_beside_it(shape, gap):
    def outputs(tracer):
        x = tracer.input("x", "n", 3)
        return {"slope": vjp(evaluate(shape, x, RUNS), 1, x)}

    gaps = (RUNS + gap)[:, None] - RUNS
    exact = (2 * gaps * profile(shape, (gaps**2).sum(2))[1][..., None]).sum(1)
    np.testing.assert_allclose(traced(outputs)("slope", x=RUNS + gap)[0], exact, atol=1e-14)


def test_only_what_is_asked_for_is_run_and_a_value_can_be_replaced():
    def outputs(tracer):
        x, z = tracer.input("x", "n", 3), tracer.input("z", "n", 3)
        middle = tracer.replaceable("middle", np.exp(x))
        return {"a": middle + np.exp(x), "b": np.sin(z)}

    graph, x = traced(outputs), X[:4]
    assert [step.operation for step in graph.plan(["a"], ["x"]).steps.values()] == ["exp", "add"]
    np.testing.assert_array_equal(graph("a", x=x)[0], 2 * np.exp(x))
    np.testing.assert_array_equal(graph("a", x=x, middle=x)[0], x + np.exp(x))
    inlined = traced(lambda tracer: {"a": graph("a", x=tracer.input("x", "n", 3), middle=X[:1])[0]})
    np.testing.assert_array_equal(inlined("a", x=x)[0], X[:1] + np.exp(x))


@pytest.mark.parametrize(
    "code",
    [len, np.tanh, np.median, lambda x: x[0], lambda x: x[:, x], lambda x: np.array([x, x]), lambda x: x if x else -x],
)
def test_code_that_cannot_be_traced_says_so(code):
    with pytest.raises(TypeError, match="cannot be traced"):
        traced(lambda tracer: {"y": code(tracer.input("x", "n", 3))})


@pytest.mark.parametrize("code", [lambda x: x.sum(0), lambda x: x.T @ x, lambda x: x @ x.T])
def test_designs_cannot_be_mixed(code):
    with pytest.raises(ValueError, match="graph has"):
        traced(lambda tracer: {"y": code(tracer.input("x", "n", 3))})


def test_large_steps_are_run_a_few_designs_at_a_time():
    line = np.linspace(0, 1, 300)

    def code(x):
        row = (x.T[0][:, None] * line).T
        return np.exp(row.T[:, :, None] - line).sum(axis=2) + x[:, 1:2]

    graph = traced(lambda tracer: {"y": code(tracer.input("x", "n", 3))})
    tracemalloc.start()
    (y,) = graph("y", x=X[:600])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 600 * 300**2 / 5
    np.testing.assert_allclose(y[::50], code(X[:600:50]))


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (["eval", [0], []], "no known kind"),
        (["exp", [2], []], "no earlier step"),
        (["exp", [-1], []], "no earlier step"),
        (["add", [0], []], "too few arguments"),
        (["add", [0, 1], []], "do not broadcast"),
        (["constant", [], [1, 4]], "not among its numbers"),
        (["slice", [0], [1, 0, 4]], "past an array's end"),
        (["reshape", [0], [3, "n"]], "reshape"),
        (["input", [], ["z", "n", 2**20, 2**20]], "too large"),
        (["sum", [0], [1.0]], "no known kind"),
        (["gather", [0, 1], []], "do not broadcast"),
        (["scatter", [0, 0], [2**31]], "too large"),
        (["scatter", [0, 0], ["m"]], "wrong axis"),
        (["exp"], "unpack"),
    ],
)
def test_a_damaged_graph_is_refused(step, reason):
    steps = [["input", [], ["x", "n", 3]], ["constant", [], [0, 2, 2]], step]
    with pytest.raises(ValueError, match=reason):
        Graph(1, json.dumps({"steps": steps, "outputs": {"y": 2}}), np.ones(4))


@settings(max_examples=300)
@given(st.data())
def test_a_changed_graph_is_refused_or_gives_the_shape_that_it_states(graph, data):
    content = json.loads(graph.text)
    step = data.draw(st.sampled_from(content["steps"][1:]))
    if step[0] != "input" and (places := [(part, k) for part in step[1:] for k in range(len(part))]):
        part, k = data.draw(st.sampled_from(places))
        part[k] = data.draw(st.integers(-1, 30) | st.sampled_from(["n", "x", None, [1]]))
    step[0] = data.draw(st.sampled_from([step[0]] * 20 + list(OPERATIONS)))
    changed = None
    with suppress(ValueError):
        changed = replace(graph, text=json.dumps(content))
    if changed is not None and "x" in [step.options[0] for step in changed.program.steps if step.operation == "input"]:
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            assert changed("y", x=X[:7])[0].shape == tuple(7 if k == "n" else k for k in changed.shape("y"))


def test_a_newer_graph_in_a_file_asks_for_an_upgrade(plate, tmp_path):
    emulator = ff.fit(plate, "resgp")
    vars(emulator.models["F"].graph)["version"] = VERSION + 1
    ff.save(emulator, tmp_path / "newer.h5")
    (tmp_path / "copy.h5").write_bytes((tmp_path / "newer.h5").read_bytes())
    with pytest.raises(ff.FinefieldError, match="newer Finefield"):
        ff.load(tmp_path / "copy.h5")


@pytest.mark.parametrize("method", ["auto", "rna", "stacking"])
def test_a_graph_holds_no_matrix_of_runs_by_runs(method):
    x = qmc.Halton(2, rng=0).random(150)
    values = np.sin(3 * x[:, :1] + np.linspace(0, 1, 3)) * x[:, 1:]
    study = ff.Study.from_arrays([x, x[:100]], {"T": [values, values[:100] ** 2]})
    assert len(ff.fit(study, method).models["T"].graph.numbers) < 100**2


@pytest.mark.parametrize("method", METHODS)
def test_a_models_graph_agrees_with_its_stages_and_survives_being_stored(plate, method, trained):
    model, u = ff.fit(plate, method).models["F"], X[:9, :2]
    latent, direct = model.latent(u), trained[-1].top(u)
    np.testing.assert_allclose(latent.mean, direct.mean[:, : latent.mean.shape[1]], atol=1e-7)
    np.testing.assert_allclose(latent.parts, direct.parts, rtol=1e-3, atol=1e-12)
    np.testing.assert_array_equal(replace(model, graph=replace(model.graph)).latent(u).parts, latent.parts)
