"""The .py, .m and .onnx files as their users meet them: names, wrong input, size, and what they say of themselves."""

import runpy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest

from finefield.errors import FinefieldError
from finefield.exports import Constant, Exported, ExportedInput, ExportedResult
from finefield.numerics.graphs import traced
from tests.exports.runners import RUNNERS, octave, written

FILES = {"python": "model.py", "matlab": "model.m", "onnx": "model.onnx"}
CELLS = np.array([[0, 1, 2], [1, 2, 300]])
NAMES = [
    "a'); error('b",
    '"""\nraise SystemExit',
    "%{",
    "c ...",
    "Δp",
    "Δp ",
    "end",
    "x",
    "v_0",
    "$steps",
    "d\\",
    "\r\u2028e",
]


def described(function, inputs, **more):
    graph = traced(lambda tracer: function(tracer.input("x", "n", len(inputs))))
    kinds = {name: "outside" if name == "outside" else "value" for name in graph.program.outputs}
    results = tuple(
        ExportedResult(name, "K", graph.shape(name)[1:], "Predicted.", kind) for name, kind in kinds.items()
    )
    return Exported(graph, inputs, results, **more)


@pytest.fixture(scope="module")
def model():
    return described(
        lambda x: {"T": x[:, :1, None] * np.arange(6.0).reshape(3, 2) + x[:, 1:, None], "outside": x[:, 0] > 4},
        (ExportedInput("load", "kN", 1, 4, 2), ExportedInput("metal", "", 0, 1, 0, ("steel", "copper"), (0, 1), True)),
        constants=(Constant("T_cells", "", CELLS, "Each cell's nodes, counted from 0."),),
        about=("Trained on 12 runs.",),
    )


@pytest.mark.parametrize("back_end", FILES)
@pytest.mark.parametrize("count", [0, 1, 1500])
def test_any_number_of_designs_gives_the_results_and_constants(model, back_end, count, tmp_path):
    x = np.column_stack([np.linspace(1, 5, count), np.arange(count) % 2])
    found = RUNNERS[back_end](model, x, tmp_path)
    np.testing.assert_array_equal(found["T"], model.graph("T", x=x)[0], strict=True)
    np.testing.assert_array_equal(found["outside"], x[:, 0] > 4)
    np.testing.assert_array_equal(found["T_cells"], CELLS)
    text = (tmp_path / FILES[back_end]).read_bytes().decode(errors="replace")
    lines = ["Trained on 12 runs.", "load (kN): 1 to 4", "0 for steel, 1 for copper", "T (K), designs by 3 by 2"]
    assert all(line in text for line in [*lines, f"counted from {int(back_end == 'matlab')}"])


@pytest.mark.parametrize("back_end", FILES)
def test_any_names_stay_text(back_end, tmp_path):
    inputs = tuple(ExportedInput(name, name, 0, 1, 0, tuple(NAMES)) for name in NAMES)
    plain = described(lambda x: {name: x[:, k] for k, name in enumerate(NAMES)}, inputs, about=tuple(NAMES))
    named = replace(plain, results=tuple(replace(each, unit=each.name, meaning=each.name) for each in plain.results))
    found = RUNNERS[back_end](named, np.arange(len(NAMES), dtype=float)[None], tmp_path)
    assert {name: each.item() for name, each in found.items()} == {name: k for k, name in enumerate(NAMES)}


@pytest.mark.parametrize("back_end", FILES)
def test_a_large_basis_is_kept_once(back_end, tmp_path):
    basis = np.random.default_rng(0).random((2, 100_000))
    inputs, cells = (ExportedInput("a", "", 0, 1, 0),) * 2, (Constant("cells", "", np.arange(100_000), ""),)
    large = described(lambda x: {"y": (x @ basis) @ basis.T}, inputs, constants=cells)
    assert written(large, back_end, tmp_path / FILES[back_end]).stat().st_size < 1.36 * (8 * 200_000 + 4 * 100_000)


def test_python_needs_only_numpy(model, tmp_path):
    written(model, "python", tmp_path / "model.py")
    code = "import model, sys; print(model.predict([2, 1])['T'].max(), {'finefield', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "11.0 set()\n"


def test_python_takes_inputs_by_name_and_refuses_others(model, tmp_path):
    predict = runpy.run_path(written(model, "python", tmp_path / "model.py"))["predict"]
    table = {"metal": "copper", "load": [2, 3]}
    for x in table, pd.DataFrame(table), [[2, "copper"], [3, 1]]:
        np.testing.assert_array_equal(predict(x)["T"], predict(np.array([[2, 1], [3, 1]]))["T"])
    for x, message in [
        (np.ones((2, 3)), r"shape \(designs, 2\), for \['load', 'metal'\], and has \(2, 3\)"),
        (3.0, "needs the shape"),
        ({"load": 2}, "needs the inputs"),
        ([2, "tin"], "must be one of .*steel.*not 'tin'"),
    ]:
        with pytest.raises(ValueError, match=message):
            predict(x)


def test_matlab_refuses_a_wrong_x(model, tmp_path):
    written(model, "matlab", tmp_path / "predict.m")
    said = octave(tmp_path, "for x = {[1; 2], 'ab', [1i 2]}, try, predict(x{1}); catch e, disp(e.message), end, end")
    assert said.count("x needs a row of 2 real numbers for each design (load, metal)") == 3


@pytest.mark.parametrize(
    ("stem", "instead"), [("fuel-cell", "fuel_cell"), ("power", "power"), ("max", "max"), ("if", "if")]
)
def test_matlab_refuses_a_file_name_that_it_could_not_call(model, tmp_path, stem, instead):
    with pytest.raises(FinefieldError, match=f"such as {instead}_model.m"):
        written(model, "matlab", tmp_path / f"{stem}.m")


@pytest.mark.parametrize("back_end", ["python", "matlab"])
def test_only_an_earlier_export_is_replaced(model, back_end, tmp_path):
    path = written(model, back_end, tmp_path / FILES[back_end])
    assert "again" in written(replace(model, about=("again",)), back_end, path).read_text()
    path.write_text("solve()")
    with pytest.raises(FinefieldError, match="would be replaced"):
        written(model, back_end, path)
    assert path.read_text() == "solve()"


def test_onnx_names_its_outputs_and_says_what_to_install(model, tmp_path, monkeypatch):
    graph = onnx.load(written(model, "onnx", tmp_path / "model.onnx")).graph
    assert [each.name for each in (*graph.input, *graph.output)] == ["x", "T", "outside", "T_cells"]
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(FinefieldError, match=r"Install it with: .*install.* onnx$"):
        written(model, "onnx", tmp_path / "model.onnx")
