"""Every operation, in every back end and in derivatives. The viewer's turn is in tests/browser/test_live_viewer.py."""

import numpy as np
import pytest

from finefield.numerics.graphs import apply, jvp, traced, vjp
from finefield.numerics.graphs.operations import OPERATIONS
from finefield.numerics.kernels import evaluate
from finefield.numerics.triangular import factorise
from tests.exports.random_graphs import INPUTS, designs, exported, random_graph
from tests.exports.runners import RUNNERS

each_back_end = pytest.mark.parametrize("back_end", [name for name in RUNNERS if name != "fmu"])  # which wraps the C


@pytest.fixture(scope="module")
def graph():
    return random_graph(0)


def agrees(graph, x, back_end, folder, rtol, atol):
    found, names = RUNNERS[back_end](exported(graph), x, folder), list(graph.program.outputs)
    for name, expected in zip(names, graph(*names, x=x), strict=True):
        np.testing.assert_allclose(found[name], expected, rtol, atol, err_msg=name, strict=True)


@each_back_end
def test_a_back_end_gives_what_numpy_does(graph, back_end, tmp_path):
    assert set(OPERATIONS) - {step.operation for step in graph.program.steps} == {"cholesky", "invert"}
    agrees(graph, designs(0), back_end, tmp_path, 1e-12, 1e-14)


@each_back_end
def test_a_back_end_keeps_every_digit(back_end, tmp_path):
    """ONNX Runtime would round lone numbers, and an inverse would get the variance beside a run wrong by 1e-9."""
    rng = np.random.default_rng(0)
    runs, table = rng.random((150, 2)), rng.random((INPUTS, 3))
    factor = factorise(evaluate("sqexp", runs, runs), np.full(150, 1e-13))[0]

    def outputs(tracer):
        x = tracer.input("x", "n", INPUTS)
        white = apply("solve", factor, evaluate("sqexp", x[:, :2], runs).T)
        return {
            "explained": (white**2).sum(0),
            "third": np.exp((x @ table) / 3 / 7),
            "tenth": np.exp((x * 0.1) @ table),
            "nearly": np.exp(x * (1 + 1e-9)),
            "tiny": np.log(x * 0 + 1e-300),
            "small": np.sinh(np.log1p(np.expm1(np.arcsinh(x * 1e-9)))),
            "turned": (table.T @ x.T).T @ table.T,
        }

    agrees(traced(outputs), rng.random((3, INPUTS)), back_end, tmp_path, 2e-14, 0)


def test_every_operations_derivatives_match_finite_differences(graph):
    rng, names = np.random.default_rng(1), list(graph.program.outputs)
    weights = [rng.normal(size=graph.shape(name)[1:]) for name in names]

    def outputs(tracer):
        x = tracer.input("x", "n", INPUTS)
        pairs = zip(names, graph(*names, x=x), weights, strict=True)
        back = {f"back {name}": vjp(y, weight, x) for name, y, weight in pairs}
        return back | dict(zip(names, jvp(graph(*names, x=x), x, tracer.input("dx", "n", INPUTS)), strict=True))

    x, dx, slopes = rng.uniform(0.1, 2.9, (4, INPUTS)), rng.normal(size=(4, INPUTS)), traced(outputs)
    sides = [graph(*names, x=x + step * dx) for step in (1e-6, -1e-6)]
    for name, weight, up, down in zip(names, weights, *sides, strict=True):
        (forward, back), sound = slopes(name, f"back {name}", x=x, dx=dx), np.isfinite(up)
        np.testing.assert_allclose(forward[sound], (up[sound] - down[sound]) / 2e-6, 1e-5, 1e-6, err_msg=name)
        if sound.all():
            along = (forward * weight).reshape(4, -1).sum(1)
            np.testing.assert_allclose((back * dx).sum(1), along, 1e-10, 1e-10, err_msg=name)
