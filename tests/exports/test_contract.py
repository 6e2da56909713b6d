"""A cross-section of benchmarks/exports.py: trained emulators, through a back end, against Python."""

import pytest

import finefield as ff
from benchmarks.exports import BOUNDS, CASES, errors


@pytest.mark.parametrize(
    ("name", "method", "back_end"),
    [
        ("choice", "rna", "onnx"),
        ("three_levels", "lar", "matlab"),
        ("series", "feature-sc", "python"),
        ("scalar", "resgp", "c"),
    ],
)
def test_an_export_gives_what_python_does(name, method, back_end, tmp_path):
    case = CASES[name]()
    found = errors(case, ff.fit(case.study, method), [back_end], tmp_path)
    assert found[back_end, "mean"] < BOUNDS["mean"]
    assert found[back_end, "interval"] < BOUNDS["interval"]
