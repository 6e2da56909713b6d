"""Running each kind of export in the program that it is for. Each gives the results by their names."""

import runpy
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest
from scipy.io import loadmat, savemat

from finefield.exports import Exported
from finefield.exports.description import counts_nodes, given_by
from tests.exports.native import Compiled, through_fmu


def written(model: Exported, back_end: str, path: Path) -> Path:
    import_module(f"finefield.exports.{back_end}").write(model, path)
    return path


def python(model, x, folder):
    return runpy.run_path(written(model, "python", folder / "model.py"))["predict"](x)


def octave(folder, code):
    if not shutil.which("octave"):
        pytest.skip("needs Octave")
    command = ["octave", "--no-gui", "--no-window-system", "--norc", "--no-history", "--quiet", "--eval", code]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert not done.returncode, done.stderr
    assert "warning" not in done.stderr, done.stderr
    return done.stdout


def matlab(model, x, folder):
    """Octave's warnings show any syntax that is its own, and that MATLAB would refuse."""
    written(model, "matlab", folder / "model.m")
    savemat(folder / "x.mat", {"x": x})
    strict = "warning('on', 'Octave:language-extension'); nargin('model'); warning('off', 'Octave:language-extension');"
    octave(folder, f"{strict} load x.mat; y = struct2cell(model(x)); save -v6 y.mat y")
    shapes = [(len(x), *each.shape) for each in model.results] + [each.values.shape for each in model.constants]
    found = {}
    for each, shape, values in zip(given_by(model), shapes, loadmat(folder / "y.mat")["y"].ravel(), strict=True):
        assert (*values.shape, 1, 1)[: len(shape)] == shape
        found[each.name] = values.reshape(shape).astype(float) - counts_nodes(each)
    return found


def onnx(model, x, folder):
    import onnxruntime
    from onnx import checker

    checker.check_model(path := written(model, "onnx", folder / "model.onnx"), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return dict(zip([each.name for each in given_by(model)], session.run(None, {"x": x}), strict=True))


def c(model, x, folder):
    return Compiled(written(model, "c", folder / "model.c"), model)(x)


def fmu(model, x, folder):
    return through_fmu(written(model, "fmu", folder / "model.fmu"), model, x)


RUNNERS = {"python": python, "matlab": matlab, "onnx": onnx, "c": c, "fmu": fmu}
