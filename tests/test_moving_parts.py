"""Quantities, searches, analyses and exports follow a part whose shape changes: a plate of length L and height H."""

import io
import json

import h5py
import meshio
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import Delaunay
from scipy.stats import qmc

import finefield as ff
from finefield.analysis.calibration import calibrate
from finefield.analysis.scatter import propagate, spread_map
from finefield.analysis.sensitivity import sensitivity, sensitivity_map
from finefield.analysis.sweep import by_effect, sweep
from finefield.cli import main
from finefield.io import export
from finefield.quantities import Quantity, estimator
from finefield.quantities.gauges import Average, Direct

LOW, HIGH = np.array([1, 0.5, 1]), np.array([2, 1, 3])


def designs(count, seed):
    return qmc.scale(qmc.LatinHypercube(3, seed=seed).random(count), LOW, HIGH)


def plate(length, height, across):
    unit = ff.Mesh.of(np.stack(np.meshgrid(*[np.linspace(0, 1, across)] * 2), axis=-1).reshape(-1, 2))
    return ff.Mesh.of(unit.points * [length, height], axes=["x", "y"], cells=unit.simplices)


def stress(mesh, design):
    return design[2] * (design[0] - mesh.points[:, 0]) + mesh.points[:, 1]


@pytest.fixture(scope="module")
def emulator():
    inputs = [designs(24, 0), designs(24, 0)[:14]]
    meshes = [[plate(*x[:2], across) for x in level] for level, across in zip(inputs, (4, 7), strict=True)]
    fields = [
        [bias * stress(mesh, x) for mesh, x in zip(own, level, strict=True)]
        for own, level, bias in zip(meshes, inputs, (0.9, 1), strict=True)
    ]
    return ff.fit(ff.Study.from_arrays(inputs, {"S": fields}, {"S": meshes}, ["L", "H", "q"]))


def cut(L):
    return np.clip(L, 1.2, 1.6)


EXACT = {
    "volume(S)": lambda L, H, q: L * H,
    "mean(S)": lambda L, H, q: (q * L + H) / 2,
    "integral(S)": lambda L, H, q: L * H * (q * L + H) / 2,
    "max(S)": lambda L, H, q: q * L + H,
    "at(S, x=0.7, y=0.3)": lambda L, H, q: q * (L - 0.7) + 0.3,
    "at(S, x=0, y=0)": lambda L, H, q: q * L,
    "mean(S, x=0.5)": lambda L, H, q: q * (L - 0.5) + H / 2,
    "max(S, x=(0.33, 9), y=(0, 0.4))": lambda L, H, q: q * (L - 0.33) + 0.4,
    "at(S, x=1.5, y=0.3)": lambda L, H, q: np.where(L > 1.5, q * (L - 1.5) + 0.3, np.nan),
    "max(S, x=(1.5, 9))": lambda L, H, q: np.where(L > 1.5, q * (L - 1.5) + H, np.nan),
    "volume(S, x=(1.2, 1.6))": lambda L, H, q: (cut(L) - 1.2) * H,
    "integral(S, x=(1.2, 1.6))": lambda L, H, q: (cut(L) - 1.2) * H * (q * (L - (cut(L) + 1.2) / 2) + H / 2),
}
UNSEEN = designs(300, 1)
UNSEEN = UNSEEN[np.abs(UNSEEN[:, 0] - 1.5) > 0.02]  # a probe may lie a twentieth of a cell outside


@pytest.mark.parametrize("text", EXACT)
def test_predictions_and_true_values_have_their_closed_forms(emulator, text):
    predicted, truth, fine = estimator(emulator, text), EXACT[text](*UNSEEN.T), emulator.study.levels[-1]
    estimate, there = predicted.estimate(UNSEEN), np.isfinite(truth)
    np.testing.assert_allclose(estimate.mean, truth, atol=0.01 * np.nanstd(truth))
    np.testing.assert_allclose(predicted.mean(UNSEEN[:5]), estimate.mean[:5], atol=1e-5)
    np.testing.assert_array_equal(predicted.missing(UNSEEN), ~there)
    low, high = estimate.interval()
    assert np.mean((low - 1e-4 <= truth) & (truth <= high + 1e-4), where=there) > 0.85
    assert np.isnan(low[~there]).all() and np.isnan(estimate.std[~there]).all()
    np.testing.assert_allclose(predicted.quantity.from_runs(fine), EXACT[text](*fine.inputs.T), atol=1e-4)


def test_intervals_allow_for_doubt_about_the_shape():
    """The field is the same at each node in every run. Only the length is hard to learn."""

    def length(t):
        return 2 + 0.3 * np.sin(40 * t) + t

    t, unseen = np.random.default_rng(0).random((2, 12))
    meshes = [plate(length(each), 1, 4) for each in t]
    emulator = ff.fit(ff.Study.from_arrays([t], {"S": [[plate(1, 1, 4).points[:, 0]] * 12]}, {"S": [meshes]}))
    for text, truth in {
        "at(S, x=2.4, y=0.5)": np.where(length(unseen) > 2.4, 2.4 / length(unseen), np.nan),
        "mean(S, x=(2.1, 9))": np.where(length(unseen) > 2.1, 0.5 + 1.05 / length(unseen), np.nan),
    }.items():
        estimate = estimator(emulator, text).estimate(unseen[:, None])
        misses = np.abs(estimate.mean - truth)
        assert np.nanmax(misses) > 0.01
        assert np.mean(misses < 2.5 * estimate.std, where=np.isfinite(misses)) > 0.75


def test_a_peak_that_wanders_over_the_part_is_learned_from_the_runs_own():
    rng = np.random.default_rng(0)
    x, unseen = rng.random((20, 2)), rng.random((50, 2))
    meshes, along = [plate(1 + length, 1, 21) for length in x[:, 0]], plate(1, 1, 21).points[:, 0]
    fields = [(1 + length) * np.exp(-(((along - round(20 * place) / 20) / 0.05) ** 2)) for length, place in x]
    emulator = ff.fit(ff.Study.from_arrays([x], {"S": [fields]}, {"S": [meshes]}), "fine-only")
    np.testing.assert_allclose(estimator(emulator, "max(S)").mean(unseen), 1 + unseen[:, 0], rtol=0.01)
    assert np.abs(emulator.predict(unseen)["S"].mean.max(axis=1) - 1 - unseen[:, 0]).max() > 0.1


def test_an_average_of_two_gauges_has_their_weighted_value_and_variance(emulator):
    field, number = emulator.models["S"], emulator.models["max(S)"]
    gauges = Direct(field.reducer("max", np.ones(field.width))), Direct(number.reducer("value", np.ones(1)))
    latents = {model: model.latent(emulator.study.to_unit(UNSEEN)) for model in (field, number)}
    first, second, both = (each.read(latents) for each in (*gauges, Average(*gauges, 0.7)))
    np.testing.assert_allclose(both.value, 0.7 * first.value + 0.3 * second.value)
    np.testing.assert_allclose(both.reach, np.hypot(0.7 * first.reach, 0.3 * second.reach))
    np.testing.assert_allclose(Average(*gauges, 0.7).value(latents), EXACT["max(S)"](*UNSEEN.T), rtol=0.01)


def test_fields_are_measured_on_the_meshes_given(emulator):
    quantity, x = Quantity.of("integral(S, x=(1.2, 1.6))", emulator.study), UNSEEN[:4]
    meshes = [plate(*design[:2], 3 + row) for row, design in enumerate(x)]
    found = quantity.from_fields(x, {"S": list(map(stress, meshes, x))}, {"S": meshes})
    np.testing.assert_allclose(found, EXACT[quantity.text](*x.T), atol=1e-5)
    with pytest.raises(ff.FinefieldError, match="needs each field's mesh"):
        quantity.from_fields(x, {"S": emulator.predict(x)["S"].mean})


@pytest.mark.parametrize(("text", "words"), [("at(S, x=1)", "needs a value of y"), ("volume(S, x=1)", "needs a range")])
def test_a_place_that_is_ill_put_is_refused(emulator, text, words):
    with pytest.raises(ff.FinefieldError, match=words):
        Quantity.of(text, emulator.study)


def test_a_search_keeps_to_the_designs_that_hold_its_probe(emulator):
    result = ff.optimize(emulator, minimize="volume(S)", subject_to="at(S, x=1.5, y=0.3) <= 2")
    best = result.table.iloc[0]
    assert result.feasible and best["L"] == pytest.approx(1.5, abs=0.02)
    assert best["H"] == pytest.approx(emulator.study.run_range[0][1], abs=0.01)
    assert any("is missing at" in note and "left those out" in note for note in result.notes)
    with pytest.raises(ff.FinefieldError, match="missing within these bounds"):
        ff.optimize(emulator, minimize="at(S, x=1.5, y=0.3)", bounds={"L": (1.1, 1.3)})


def test_sensitivity_leaves_out_missing_values_and_says_so(emulator):
    found = sensitivity(emulator, "at(S, x=1.5, y=0.3)", samples=512)
    assert found.table["total"].idxmax() == "L" and found.table.loc["H", "total"] < 0.01
    assert any("is missing at" in note for note in found.notes)
    with pytest.raises(ff.FinefieldError, match="missing at all"):
        sensitivity(emulator, "at(S, x=5, y=0.3)", samples=64)


def test_maps_follow_the_points_of_the_part(emulator):
    shares = sensitivity_map(emulator, "S", samples=256)
    tip = (
        shares.varies & (shares.mesh.points[:, 0] > shares.mesh.bounds[1, 0] - 1e-3) & (shares.mesh.points[:, 1] > 0.1)
    )
    np.testing.assert_allclose(shares.total["H"][tip], 1, atol=0.05)
    spread = spread_map(emulator, "S", [1.8, 0.6, 2], {"L": 0.01}, samples=256)
    np.testing.assert_allclose(spread.mesh.bounds[1], [1.8, 0.6], rtol=1e-3)
    np.testing.assert_allclose(spread.deviation, 0.02 / 3**0.5 * (1 - spread.mesh.points[:, 0] / 1.8), atol=1e-3)


@pytest.mark.parametrize("limit", ["<= 9", ">= -9"])
def test_builds_that_lack_the_probe_break_its_limits(emulator, limit):
    spread = propagate(emulator, [1.5, 0.7, 2], {"L": 0.1}, limits=f"at(S, x=1.5, y=0.3) {limit}", samples=256)
    assert spread.chance == pytest.approx(0.47, abs=0.04) and spread.from_scatter == pytest.approx(spread.chance, 1e-3)
    assert spread.table["mean"].iloc[0] == pytest.approx(0.4, abs=0.02)
    assert any("count as breaking" in note for note in spread.notes)


def test_calibration_rules_out_parts_that_lack_a_sensor(emulator):
    readings = {"at(S, x=1.5, y=0.3)": (0.7, 0.005), "at(S, x=0.5, y=0.3)": (2.7, 0.005)}
    found = calibrate(emulator, readings, {"H": 0.7}, samples=128)
    np.testing.assert_allclose(found.table.loc[["L", "q"], "median"], [1.7, 2], atol=0.02)
    assert found.explained and any("ruled out" in note for note in found.notes)


def test_a_sweep_has_a_gap_where_its_probe_is_missing(emulator):
    quantity = Quantity.of("at(S, x=1.3, y=0.3)", emulator.study)
    swept = sweep(emulator, quantity, np.array([1.5, 0.7, 2]), ["L"])
    assert np.isnan(swept.mean[swept.values[0] < 1.28]).all() and np.isfinite(swept.mean[swept.values[0] > 1.3]).all()
    assert "outside the part" in swept.notes[0] and by_effect(emulator, quantity)[0] == "L"


def test_a_table_has_each_designs_own_coordinates(emulator):
    table = pd.read_csv(io.BytesIO(export.field_to_csv(emulator, UNSEEN[:3], "S")))
    np.testing.assert_allclose(table.groupby("L")["x"].max(), np.sort(UNSEEN[:3, 0]), rtol=1e-3)
    np.testing.assert_allclose(table["S"], table["q"] * (table["L"] - table["x"]) + table["y"], atol=0.01)


def test_the_project_file_shows_other_programs_each_runs_own_mesh(emulator, tmp_path):
    ff.save(emulator, tmp_path / "plate.h5")
    with h5py.File(tmp_path / "plate.h5") as file:
        (length, height, load), run = file["/study/levels/1/inputs"][3], file["/study/levels/1/runs/3/S"]
        x, y = run["points"][:].T
        np.testing.assert_allclose([x.max(), y.max()], [length, height])
        np.testing.assert_allclose(run["values"], load * (length - x) + y, atol=1e-6)
        assert run["cells"].shape == (72, 3) and file["/emulators/auto/shapes/S/offset"].shape == (2 * 49,)


def remeshed(design, across, rng, hole=False):
    """The plate in cells of its own; with a `hole`, less those round its middle."""
    unit = np.stack(np.meshgrid(*[np.linspace(0, 1, across + rng.integers(3))] * 2), axis=-1).reshape(-1, 2)
    unit += rng.uniform(-0.1, 0.1, unit.shape) / across * ((unit > 0) & (unit < 1))
    cells = Delaunay(unit).simplices
    cells = cells[(np.abs(unit[cells].mean(axis=1) - 0.5).max(axis=1) > 0.13) | (not hole)]
    return ff.Mesh.of(unit * design[:2], axes=["x", "y"], cells=cells).take(np.unique(cells))


def remeshed_study(holed=lambda design: False):
    rng, inputs = np.random.default_rng(0), [designs(24, 0), designs(24, 0)[:14], designs(8, 5)]
    meshes = [[remeshed(x, n, rng, holed(x)) for x in level] for level, n in zip(inputs, (7, 9, 9), strict=True)]
    fields = [list(map(stress, own, level)) for own, level in zip(meshes, inputs, strict=True)]
    study = ff.Study.from_arrays(inputs[:2], {"S": fields[:2]}, {"S": meshes[:2]}, ["L", "H", "q"])
    return study.with_test(inputs[2], {"S": fields[2]}, points={"S": meshes[2]})


@pytest.fixture(scope="module")
def morphed():
    return ff.fit(remeshed_study())


@pytest.fixture(scope="module")
def partly_morphed():
    return ff.fit(remeshed_study(lambda design: design[2] > 2.6))


@pytest.mark.parametrize("text", ["max(S)", "at(S, x=1.5, y=0.3)", "integral(S, x=(1.2, 1.6))"])
def test_remeshed_runs_give_the_same_quantities(morphed, text):
    truth = EXACT[text](*UNSEEN.T)
    np.testing.assert_allclose(estimator(morphed, text).mean(UNSEEN), truth, atol=0.02 * np.nanstd(truth))


def test_a_held_out_run_is_compared_on_its_own_mesh(morphed):
    study = morphed.study.subset(outputs=["S"])
    validation = ff.validate(study, "fine-only", on="test", jobs=1)
    worst = validation.run_errors("S", "fine-only").index[-1]
    held, row = validation.held_out(study, "S", "fine-only", worst), validation.runs.index(worst)
    assert held.mesh is study.test.field("S", row).mesh
    np.testing.assert_allclose(held.predicted, stress(held.mesh, study.test.inputs[row]), atol=0.05)
    assert np.sqrt(np.mean((held.predicted - held.true) ** 2)) == pytest.approx(validation.table["worst_rmse"][0], 1e-3)
    assert held.gap < 0.01 and validation.table["shape_percent"][0] < 0.5
    assert "outline was within" in validation.verdict("S").text and "outline" not in validation.verdict("max(S)").text


def test_an_error_in_the_shape_counts_against_the_field(emulator):
    """These test runs are a tenth longer than their input says, and have the same values at the same nodes."""
    x = designs(4, 3)
    fields, meshes = [stress(plate(*each[:2], 7), each) for each in x], [plate(1.1 * L, H, 7) for L, H, _ in x]
    study = emulator.study.with_test(x, {"S": fields}, points={"S": meshes})
    validation = ff.validate(study, "fine-only", on="test", jobs=1)
    scores = validation.scored("S")["fine-only"]
    np.testing.assert_allclose(scores.gaps, 0.1 * x[:, 0] / np.hypot(1.1 * x[:, 0], x[:, 1]), rtol=0.02)
    assert (scores.rmse > 0.03 * x[:, 0] * x[:, 2]).all()


def test_among_runs_of_another_topology_numbers_come_from_the_runs_or_are_missing(partly_morphed):
    x = np.array([[1.8, 0.7, 1.5], [1.8, 0.7, 2.9]])
    np.testing.assert_array_equal(partly_morphed.withheld("S", x), [False, True])
    np.testing.assert_allclose(estimator(partly_morphed, "max(S)").mean(x), EXACT["max(S)"](*x.T), rtol=0.01)
    probe = estimator(partly_morphed, "at(S, x=1.5, y=0.1)")
    np.testing.assert_allclose(probe.estimate(x).mean, [0.55, np.nan], atol=0.02)
    assert probe.missing(x).tolist() == [False, True] and "could not be morphed" in probe.why_missing
    assert len(ff.suggest(partly_morphed, 2).table) == 2
    assert export.field_table(partly_morphed, x, "S")[0].groupby("q")["x"].count().astype(bool).tolist() == [
        True,
        False,
    ]
    with pytest.raises(ff.FinefieldError, match="has no shape at this design"):
        export.field_to_vtu(partly_morphed, x[1], "S")
    assert "No shape or field is predicted here" in " ".join(ff.optimize(partly_morphed, maximize="max(S)").notes)


def test_validation_says_which_runs_have_no_field(partly_morphed):
    study = partly_morphed.study
    validation, withheld = (
        ff.validate(study, "fine-only", on="test", jobs=1),
        partly_morphed.withheld("S", study.test.inputs),
    )
    assert sorted(validation.run_errors("S", "fine-only").index) == sorted(np.array(study.test.runs)[~withheld])
    assert withheld.any() and f"Not scored: {withheld.sum()} run" in validation.verdict("S").text
    assert validation.table["error_percent"][0] < 10 and len(validation.run_errors("max(S)", "fine-only")) == 8


def test_suggestions_aim_at_the_field_too(morphed):
    assert "'S', 'max(S)', 'volume(S)'" in ff.suggest(morphed, 2).summary


def test_a_remeshed_part_is_exported_in_its_predicted_shape(morphed, tmp_path):
    (tmp_path / "part.vtu").write_bytes(export.field_to_vtu(morphed, [1.7, 0.6, 2], "S"))
    read = meshio.read(tmp_path / "part.vtu")
    corners, (x, y, _) = read.points[read.cells_dict["triangle"], :2], read.points.T
    areas = np.linalg.det(corners[:, 1:] - corners[:, :1]) / 2
    assert areas.min() > 0 and areas.sum() == pytest.approx(1.7 * 0.6, rel=1e-3)
    np.testing.assert_allclose(read.point_data["S"], 2 * (1.7 - x) + y, atol=0.02)


def test_a_real_coarse_run_stands_in_for_the_coarse_emulator(morphed, tmp_path, capsys):
    design = np.array([1.7, 0.6, 2])
    mesh = remeshed(design, 7, np.random.default_rng(4))
    run = meshio.Mesh(np.pad(mesh.points, [(0, 0), (0, 1)]), [("triangle", mesh.cells)], {"S": stress(mesh, design)})
    run.write(path := tmp_path / "L=1.7_H=0.6_q=2.vtu")
    ff.save(morphed, project := tmp_path / "plate.h5")
    asked = [word for text in EXACT for word in ("-q", text)]
    assert main(["predict", str(project), "--coarse", str(path), "--json", *asked, "-q", "at(S, x=1.9, y=0.3)"]) == 0
    found = json.loads(capsys.readouterr().out)
    np.testing.assert_allclose([found["table"][0][text] for text in EXACT], [f(*design) for f in EXACT.values()], 0.02)
    assert found["table"][0]["at(S, x=1.9, y=0.3)"] is None and "is missing here" in found["notes"][-1]
