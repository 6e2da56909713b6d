"""An export claims no more than the dashboard does, and warns where the dashboard would."""

from dataclasses import replace

import numpy as np
import pytest

import finefield as ff
from finefield.cli import main
from finefield.digits import shown
from finefield.exports import exported
from finefield.exports.names import identifiers
from finefield.io.project import read
from finefield.io.validations import validations_of
from tests.exports import runners


@pytest.fixture(scope="module")
def stretched():
    """Nearly all of the error of T comes from that of its duration."""
    x, power = np.linspace(0, 1, 4), np.linspace(1, 2, 5)
    times = [np.linspace(0, 60 / each, 5) for each in power]
    runs = [300 + each**2 * np.outer(own, 1 - x**2) for each, own in zip(power, times, strict=True)]
    return ff.fit(ff.Study.from_arrays([power], {"T": [runs]}, points={"T": [x]}, times={"T": [times]}), "fine-only")


def test_with_no_validation_it_says_so_and_gives_no_figure_for_a_field_that_moves(stretched):
    about = " ".join(exported(stretched, ["duration(T)"], ["T"]).about)
    assert "not validated" in about and "accuracy of T is not known" in about and "many times too small" in about


def test_it_states_the_projects_validation(stretched, plate_emulator, tmp_path, capsys):
    ff.save(stretched, project := str(tmp_path / "p.h5"))
    assert main(["validate", project, "--method", "fine-only", "--folds", "2"]) == 0
    assert main(["export", project, "-o", str(tmp_path / "p.py"), "-q", "long=duration(T)", "--field", "T"]) == 0
    said = capsys.readouterr().out.split("Trained by")[1]
    validation = ff.validate(stretched.study, stretched.setup, folds=2)
    for name in "T", "duration(T)":
        assert f"\n{name} was missed by {shown(validation.table.set_index('output').rmse[name], digits=2)} " in said
    assert "5 fine runs, held out in 2 folds" in said and "estimate" not in said
    with pytest.raises(ff.FinefieldError, match="not of this emulator"):
        ff.export(plate_emulator, tmp_path / "p.py", validation=validation)


def test_each_output_quotes_the_newest_validation_that_judged_it(tmp_path, capsys):
    x, few = np.linspace(0, 1, 6), np.array([0.1, 0.9])
    study = ff.Study.from_arrays([x], {"a": [np.sin(4 * x)], "b": [x**3]})
    emulator = ff.fit(study.with_test(few, {"a": np.sin(4 * few), "b": few**3}), "fine-only")
    ff.save(emulator, project := str(tmp_path / "p.h5"))
    other = ["--folds", "2", "--kernel", "matern32"]
    for options in ["--folds", "2"], ["--test"], other, other:
        assert main(["validate", project, "--jobs", "1", *options]) == 0
    assert [each.value.on for each in read(project).saved("validation").values()] == ["folds", "test", "folds"]
    assert main(["export", project, "-o", str(tmp_path / "p.py")]) == 0
    assert "validated on 6 fine runs, held out in 2 folds.\na was missed" in capsys.readouterr().out

    older, newer = validations_of(read(project), emulator)[1], ff.validate(study, emulator.setup, folds=3, jobs=1)
    newer = replace(newer, entries=(newer.entries[0], replace(newer.entries[1], scores=None, failure="Broke down.")))
    about = exported(emulator, validation=[newer, older]).about[1:]
    assert [line.split(" was missed")[0][-8:] for line in about] == ["3 folds.", "a", "2 folds.", "b"]


def test_a_peak_is_predicted_validated_and_exported_alike():
    """The peak jumps from one end to the other, so the field predicts it better than a model of its own does."""
    along, lengths = np.linspace(0, 1, 12), np.linspace(1, 2, 8)
    fields = [5 + (each - 1.45) * (along - 0.5) for each in lengths]
    study = ff.Study.from_arrays([lengths], {"S": [fields]}, {"S": [[each * along[:, None] for each in lengths]]})
    emulator = ff.fit(study, "fine-only")
    new = np.array([1.1, 1.4, 1.5, 1.9])
    true = 5 + (new[:, None] - 1.45) * (along - 0.5)
    tested = study.with_test(new, {"S": list(true)}, points={"S": [each * along[:, None] for each in new]})
    validation = ff.validate(tested, emulator.setup, on="test")
    peak = exported(emulator, {"peak": "max(S)"}, ()).graph("peak", x=new[:, None])[0].ravel()
    errors = np.abs(peak - true.max(axis=1))
    assert validation.scored("max(S)")["fine-only"].rmse == pytest.approx(errors, abs=1e-9)
    assert emulator.predict(new)["max(S)"].mean == pytest.approx(peak, abs=1e-9)
    assert validation.held_out(tested, "max(S)", "fine-only", "test 2").predicted == pytest.approx(peak[1], abs=1e-9)
    direct = ff.fit(study.subset(outputs=["max(S)"]), "fine-only").predict(new)["max(S)"].mean
    assert np.abs(direct - true.max(axis=1)).max() > 10 * errors.max()


def test_it_gives_the_chance_that_the_solver_fails(tmp_path):
    x = np.random.default_rng(0).random((30, 2))
    works = x.sum(axis=1) < 1.3
    study = ff.Study.from_arrays([x[works]], {"lift": [x[works].sum(axis=1)]})
    emulator = ff.fit(study.with_failures(0, x[~works]), "fine-only")
    model, designs = exported(emulator), np.array([[0.3, 0.3], [0.8, 0.8]])
    chance = runners.python(model, designs, tmp_path)["may_fail"]
    assert chance[0] < 0.1 < 0.5 < chance[1] and chance == pytest.approx(emulator.predict(designs).may_fail)
    assert np.isfinite(model.derivative("may_fail", x=designs, dx=np.ones((2, 2)))).all()


def test_another_programs_onnx_file_is_not_replaced(stretched, tmp_path):
    onnx = pytest.importorskip("onnx")
    for _ in range(2):
        (path,) = ff.export(stretched, tmp_path / "net.onnx", ["duration(T)"])
    theirs = onnx.helper.make_model(onnx.helper.make_graph([], "net", [], []), producer_name="other")
    onnx.save(theirs, path)
    with pytest.raises(ff.FinefieldError, match="Finefield did not write it"):
        ff.export(stretched, path, ["duration(T)"])
    assert onnx.load(path) == theirs


def test_an_identifier_keeps_a_names_sign_and_its_ending():
    names = ["-lift", "at(T, x=-0.5)", "at(T, x=0.5)", "yield (-)", "x-ray"]
    assert identifiers(names) == ["minus_lift", "at_T_x_minus_0_5", "at_T_x_0_5", "yield", "x_ray"]
    value, low, high = identifiers("mean(temperature) / " * 4 + "area" + end for end in ("", "_low", "_high"))
    assert value.endswith("area") and low.endswith("area_low") and high.endswith("area_high") and len(high) <= 56
