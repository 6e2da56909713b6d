"""Studies whose shape changes, from their runs to a predicted part."""

import gc
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

import finefield as ff
from finefield.analysis import holdout, outlines
from finefield.cli import main
from finefield.emulators import fit_steps
from finefield.io import project
from finefield.io.importing import overview
from finefield.numerics import interpolation, morphing
from finefield.progress import finish
from finefield.quantities import estimator
from finefield.runners import Runner, run_designs
from finefield.study import morphs
from tests.study.parts import area, designs, misses, plate, runs, stress, study_of

X, NEW = designs(14), np.array([[1.8, 0.21], [2.2, 0.27], [2.0, 0.24]])


def trained(study, method="auto"):
    """Without the five summaries, which take most of the time."""
    return finish(fit_steps(study, method, only=["S"]))


@pytest.fixture(scope="module")
def emulator():
    meshes, values = runs(NEW, 1)
    return trained(study_of(X, X[:6]).with_test(NEW, {"S": values}, points={"S": meshes}))


@pytest.fixture
def morphed(monkeypatch):
    """Counts the morphs and the fits to further runs, starting as a new process does."""
    calls = []
    for name in "_KNOWN", "_MORPHED", "_UNDER_WAY":
        monkeypatch.setattr(morphs, name, type(getattr(morphs, name))())
    for owner, name in (morphing, "morph_steps"), (morphing.StudyMorph, "onto"):
        work = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, work=work, name=name: calls.append(name) or work(*given))
    return calls


def test_the_part_is_predicted_with_its_field(emulator):
    field = emulator.predict(NEW)["S"]
    assert (misses(field, NEW) < [0.03, 0.003, 0.02]).all()
    assert emulator.shapes["S"].levels == (0, 1)
    assert emulator.study.levels[0].meshes["S"] is emulator.study.mesh("S")
    assert not field.withheld.any()


def test_no_predicted_cell_is_folded_in_the_corners_or_beyond(emulator):
    field = emulator.predict([[a, b] for a in (1.2, 1.6, 2.4, 3) for b in (0.1, 0.18, 0.3, 0.36)])["S"]
    assert all((area(points, field.cells) > 0).all() for points in field.points) and not field.folded.any()


def test_values_go_back_to_a_runs_own_nodes(emulator):
    level, own = emulator.study.levels[1], emulator.study.test.field("S", 0)
    alignment, field = level.alignment("S"), emulator.predict(NEW[0])["S"]
    (across,) = alignment.to_run(own, alignment.nodes(own)[:, 0])
    np.testing.assert_allclose(across, own.mesh.points[:, 0], atol=0.01)
    (mean,) = alignment.to_run(own, field.mean[0], points=field.points[0])
    assert np.std(mean - own.values) < 0.05 * own.values.std()


def test_a_coarse_run_on_its_own_mesh_takes_the_coarse_emulators_place(emulator):
    (mesh,), (values,) = runs(NEW[:1], 0)
    same, raised = (emulator.predict(NEW[0], {"S": [ff.Field(values + more, mesh)]})["S"] for more in (0, 5))
    assert misses(same, NEW[:1])[0] < 0.03
    assert (raised.mean - same.mean).mean() > 1
    with pytest.raises(ff.FinefieldError, match=r"own mesh.*Field"):
        emulator.predict(NEW[0], {"S": values})
    with pytest.raises(ff.FinefieldError, match="run 1 is not: it has 0 holes"):
        solid = plate(1.8, 0, 9)
        emulator.predict(NEW[0], {"S": [ff.Field(solid.points[:, 0], solid)]})


def test_the_order_of_the_runs_changes_nothing(emulator, morphed):
    first, second = emulator.predict(NEW)["S"], trained(study_of(X[::-1], X[5::-1])).predict(NEW)["S"]
    assert morphed == ["morph_steps"]
    np.testing.assert_allclose(first.points, second.points, atol=1e-9)
    np.testing.assert_allclose(first.interval(), second.interval(), rtol=1e-6)


def test_nothing_but_new_runs_calls_for_another_morph(emulator, morphed, tmp_path):
    ff.save(emulator, tmp_path / "trained.h5")
    project._RECENT.clear()
    again = ff.load(tmp_path / "trained.h5")
    for name in "points", "mean", "std":
        np.testing.assert_array_equal(*(getattr(each.predict(NEW)["S"], name) for each in (emulator, again)))
    study = again.study.renamed({"S": "T", "length": "L"}).with_costs([1, 3])
    assert [note.kind for note in study.notes].count("morphed") == 3
    fold = pickle.loads(pickle.dumps(study.subset([range(10), range(4)])))
    np.testing.assert_array_equal(fold.levels[1].values["T"], emulator.study.levels[1].values["S"][:4])
    ff.save(study.set_aside(0), tmp_path / "changed.h5")
    assert morphed == []
    meshes, values = runs(designs(1, 5), 0)
    assert study.levels[0].alignment("T").fit(ff.Field(values[0], meshes[0])).misfit < 0.01
    assert morphed == ["onto"]


def test_a_study_keeps_its_morph_in_the_project(morphed, tmp_path):
    study = study_of(X[:5], X[:3])
    steps = list(study.align_steps())
    assert "Morphing" in steps[0].message and steps[-1].fraction == 1
    ff.save(study.with_costs([1, 5]), tmp_path / "study.h5")
    morphs._KNOWN.clear()
    opened = project.read(tmp_path / "study.h5", fresh=True)
    gc.collect()
    assert opened.study.notes == study.notes and morphed == ["morph_steps"]


def test_outputs_on_the_same_meshes_share_a_morph_and_a_shape(morphed, tmp_path):
    meshes, values = runs(X[:5], 0)
    fields = {"S": [values], "T": [[2 * each for each in values]]}
    study = ff.Study.from_arrays([X[:5]], fields, dict.fromkeys(fields, [meshes]))  # noqa: RUF024
    ff.save(ff.fit(study, "fine-only"), tmp_path / "two.h5")
    shapes = project.read(tmp_path / "two.h5", fresh=True).emulator().shapes
    assert shapes["S"] is shapes["T"] and morphed == ["morph_steps"]
    assert [note.kind for note in study.notes] == ["moves", "morphed"] and "'S', 'T'" in study.notes[0].text


@pytest.mark.parametrize("same_cells", [(True, True), (True, False), (False, True)])
def test_a_level_that_shares_cells_is_taken_node_for_node(same_cells):
    study = study_of(X, X[:6], same_cells)
    for level, same in zip(study.levels, same_cells, strict=True):
        assert level.alignment("S").kind == ("deformed" if same else "morphed")
        assert not same or level.values["S"][3].tolist() == level.field("S", 3).values.tolist()
    assert (misses(trained(study).predict(NEW)["S"], NEW) < [0.03, 0.003, 0.02]).all()


def test_the_coarse_runs_inform_the_shape():
    def wavy(design):
        return design[0], 0.24 + 0.05 * np.sin(8 * design[0])

    x, new = designs(20), designs(8, 1)
    study, errors = study_of(x, x[:4], (True, True), wavy), {}
    for method in "auto", "fine-only":
        errors[method] = misses(trained(study, method).predict(new)["S"], map(wavy, new))[2]
    assert errors["auto"] < 0.02 < 0.1 < errors["fine-only"]


def test_the_band_allows_for_an_error_of_the_shape():
    """Each node's value is known well, but not where the node is."""
    rng, unit = np.random.default_rng(0), plate(1, 0, 8)
    x = rng.random((40, 1))
    meshes = [ff.Mesh.of(unit.points * [1 + a + 0.03 * rng.normal(), 1], cells=unit.cells) for (a,) in x]
    values = 100 * unit.points[:, 0] + x + 0.01 * rng.normal(size=(40, len(unit)))
    emulator = trained(ff.Study.from_arrays([x[:20]], {"S": [values[:20]]}, {"S": [meshes[:20]]}))
    field, alignment, covered = emulator.predict(x[20:])["S"], emulator.study.levels[0].alignment("S"), []
    for mesh, true, points, *band in zip(meshes[20:], values[20:], field.points, *field.interval(), strict=True):
        low, high = alignment.to_run(ff.Field(true, mesh), *band, points=points)
        covered.append((low <= true) & (true <= high))
    assert 0.85 < np.mean(covered) < 1


def test_runs_of_another_topology_are_named_and_have_no_field_among_them():
    x = designs(24)
    study = study_of(x, x[:10], shape=lambda design: (design[0], design[1] * (design[0] < 2.15)))
    solid = [run.design[0] >= 2.15 for run in study.runs]
    fine = next(note.text for note in study.notes if note.kind == "topology" and "'fine'" in note.text)
    assert "0 holes, not 1" in fine and [f"'run {k + 1}'" in fine for k in range(10)] == solid[24:]
    assert (overview.run_table(study)[overview.NO_MORPH] != "").tolist() == solid
    emulator, asked = ff.fit(study, "fine-only"), np.array([[1.8, 0.24], [2.3, 0.24], [2.16, 0.2]])
    field = emulator.predict(asked)["S"]
    assert field.withheld.tolist() == [False, True, True]
    assert all(np.isnan(each[1:]).all() for each in (field.mean, field.points, *field.interval()))
    assert misses(emulator.predict(asked[0])["S"], asked[:1])[0] < 0.05
    assert [len(emulator.models[name].held_out.u) for name in ("S", "volume(S)")] == [10 - sum(solid[24:]), 10]


def test_a_coarse_twin_does_not_vouch_for_a_fine_run_of_another_topology():
    (coarse, low), (fine, high) = runs(X[:6], 0), runs(X[:4], 1, shape=lambda x: (x[0], x[1] * (x[0] != X[0, 0])))
    study = ff.Study.from_arrays([X[:6], X[:4]], {"S": [low, high]}, {"S": [coarse, fine]})
    assert study.unmorphed("S").among(X[:4]).tolist() == [True, False, False, False]


def test_a_level_without_the_hole_has_a_reference_of_its_own():
    (coarse, low), (fine, high) = runs(X, 0, shape=lambda design: (design[0], 0)), runs(X[:8], 1)
    study = ff.Study.from_arrays([X, X[:8]], {"S": [low, high]}, {"S": [coarse, fine]})
    assert all(level.placed("S").all() for level in study.levels)
    field = trained(study).predict(NEW)["S"]
    assert not field.withheld.any() and (misses(field, NEW) < [0.05, 0.003, 0.03]).all()


def test_runs_that_cannot_be_matched_still_give_quantities():
    unit = plate(3, 0, 9).points
    values = [np.where(unit[:, 0] < length, unit[:, 0], np.nan) for length in np.linspace(1, 2.9, 6)]
    emulator = ff.fit(ff.Study.from_arrays([np.linspace(1, 2.9, 6)], {"S": [values]}, {"S": [unit]}), "fine-only")
    assert estimator(emulator, "max(S)").mean([2])[0] == pytest.approx(2, abs=0.1)
    with pytest.raises(ff.FinefieldError, match=r"region of 'S' moves.*'max\(S\)'"):
        emulator.predict([2])["S"]


@pytest.mark.parametrize("same_cells", [False, True])
def test_bare_points_will_do(same_cells):
    study = study_of(X, X[:6], (same_cells,) * 2, given=lambda mesh: mesh.points)
    assert study.levels[1].alignment("S").kind == ("deformed" if same_cells else "morphed")
    assert ["and has 1 hole." in note.text for note in study.notes if note.kind == "recovered"] == [True]
    assert (misses(trained(study).predict(NEW)["S"], NEW) < [0.03, 0.005, 0.06]).all()


def written(folder, write):
    """A folder as a script leaves it: runs.csv, with a file for each run in coarse/, fine/ and test/."""
    x = np.vstack([X, NEW])
    names = [f"run_{row + 1:03}" for row in range(len(x))]
    for title, level, rows in ("coarse", 0, range(14)), ("fine", 1, range(6)), ("test", 1, range(14, 17)):
        (folder / title).mkdir(parents=True)
        for row, mesh in zip(rows, runs(x[rows], level)[0], strict=True):
            write(folder / title / names[row], mesh, lambda points: stress(x[row], points, level))  # noqa: B023
    pd.DataFrame(x, pd.Index(names, name="run"), ["length", "radius"]).to_csv(folder / "runs.csv")
    return folder


def as_comsol(path, mesh, field):
    head = f"% Model: plate.mph\n% Version: COMSOL 6.2\n% Dimension: 2\n% Nodes: {len(mesh)}\n% Expressions: 1\n"
    rows = "".join(f"{x:.9g} {y:.9g} {s:.9g}\n" for (x, y), s in zip(mesh.points, field(mesh.points), strict=True))
    path.with_suffix(".txt").write_text(f"{head}% Length unit: mm\n% x y S (MPa)\n{rows}")


def on_cells(path, mesh, field, slab=False):
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import VTK_TRIANGLE, VTK_WEDGE, vtkUnstructuredGrid
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

    grid, points = vtkUnstructuredGrid(), vtkPoints()
    points.SetData(numpy_to_vtk(np.vstack([np.insert(mesh.points, 2, z, axis=1) for z in (0, 0.1)[: 1 + slab]]), True))
    grid.SetPoints(points)
    for cell in np.hstack([mesh.cells, mesh.cells + len(mesh)][: 1 + slab]).tolist():
        grid.InsertNextCell(VTK_WEDGE if slab else VTK_TRIANGLE, len(cell), cell)
    values = numpy_to_vtk(field(mesh.points[mesh.cells].mean(axis=1)), True)
    values.SetName("S")
    grid.GetCellData().AddArray(values)
    writer = vtkXMLUnstructuredGridWriter(file_name=str(path.with_suffix(".vtu")))
    writer.SetInputData(grid)
    writer.Write()


@pytest.mark.parametrize("write", [as_comsol, on_cells, lambda *given: on_cells(*given, slab=True)])
def test_a_folder_needs_no_setting(write, tmp_path):
    study = ff.import_study([written(tmp_path / "plate test", write)])
    assert study.input_names == ("length", "radius") and [*map(len, study.levels), len(study.test)] == [14, 6, 3]
    # No centre lies on the hole's rim, where the field is steepest.
    assert (misses(trained(study).predict(NEW)["S"], NEW) < [0.03 if write is as_comsol else 0.08, 0.005, 0.06]).all()


def test_a_table_that_may_hold_a_result_is_still_asked_about(tmp_path):
    table = pd.read_csv(written(tmp_path, as_comsol) / "runs.csv")
    table.assign(q=np.exp(60 * np.abs(table["radius"] - 0.24))).to_csv(tmp_path / "runs.csv", index=False)
    with pytest.raises(ff.FinefieldError, match="are inputs"):
        ff.import_study([tmp_path])


def test_the_commands_show_the_misfit_and_morph_once(morphed, tmp_path, capsys):
    folder, file = written(tmp_path / "plate", as_comsol), str(tmp_path / "plate.h5")
    with zipfile.ZipFile(tmp_path / "plate.zip", "w") as archive:
        for path in folder.rglob("*.*"):
            archive.write(path, path.relative_to(folder))
    main(["import", file, str(tmp_path / "plate.zip")])
    said = capsys.readouterr().out
    assert "14 of 14 runs are morphed" in said and "misfit" in said
    morphs._KNOWN.clear()
    project._RECENT.clear()
    main(["runs", file, "--json"])
    listed = json.loads(capsys.readouterr().out)["runs"]
    assert all(0 <= run["misfit"] < 0.01 for run in listed) and morphed == ["morph_steps", "onto", "onto", "onto"]


def test_sampling_a_run_does_not_flatten_a_curved_field():
    mesh, targets = plate(1, 0, 12), np.random.default_rng(0).uniform(0.15, 0.85, (200, 2))
    bowl, matrix = (lambda points: ((points - 0.3) ** 2).sum(axis=1)), mesh.interpolation(targets)
    curved = interpolation.curved(matrix, mesh.points, mesh.cells, bowl(mesh.points), targets)
    assert np.abs(curved - bowl(targets)).mean() < 0.2 * np.abs(matrix @ bowl(mesh.points) - bowl(targets)).mean()
    beyond = np.array([[1.03, 0.5]])
    plane = interpolation.curved(mesh.interpolation(beyond), mesh.points, mesh.cells, mesh.points @ [2, 3], beyond)
    assert plane == pytest.approx(beyond @ [2, 3], abs=1e-3)


@pytest.mark.parametrize("over_space", [False, True])
def test_runs_that_end_at_different_times_are_stretched(over_space):
    def run(end, count):
        axes = np.meshgrid(np.linspace(0, end, count), *[np.linspace(0, 1e-3, 7)] * over_space)
        points = np.stack(axes, axis=-1).reshape(-1, len(axes))
        return points, voltage(end, points)

    def voltage(end, points):
        return 4 - (points[:, 0] / end) ** 3 + 100 * points[:, -1] * over_space

    ends = np.linspace(2000, 3600, 6)
    points, values = zip(*(run(end, 40 + 3 * row) for row, end in enumerate(ends)), strict=True)
    field = trained(ff.Study.from_arrays([ends], {"S": [values]}, {"S": [points]})).predict([2500])["S"]
    assert field.points[0, :, 0].max() == pytest.approx(2500, rel=1e-3)
    np.testing.assert_allclose(field.mean[0], voltage(2500, field.points[0]), atol=0.005)


def test_a_level_too_large_to_morph_informs_quantities_only(monkeypatch):
    monkeypatch.setattr("finefield.study.shapes.MAX_MORPHED", 10_000)
    study = study_of(X, X[:6])
    assert "too many to morph" in next(note.text for note in study.notes if note.kind == "unmatched")
    assert trained(study).models["S"].levels == (1,)


def test_validating_and_saving_runs_do_not_morph_again(emulator, morphed, tmp_path):
    def solver(design, level):
        (mesh,), (values,) = runs(np.array([[design["length"], design["radius"]]]), level)
        return {"S": (mesh, values)}

    assert ff.validate(emulator.study, "fine-only", folds=2, jobs=1).table.set_index("output").error_percent["S"] < 100
    ff.save(emulator, tmp_path / "plate.h5")
    list(run_designs(tmp_path / "plate.h5", Runner.of(solver), [(0, designs(2, 7))]))
    assert len(ff.load(tmp_path / "plate.h5", "study").levels[0]) == 16 and morphed == []


@pytest.mark.parametrize("same_cells", [False, True])
def test_a_change_far_smaller_than_a_cell_is_seen_in_the_size(same_cells):
    def moves(radii):
        meshes = [plate(2, radius, 9, seed, same_cells) for seed, radius in enumerate(radii)]
        values = [mesh.points[:, 0] for mesh in meshes]
        return ff.Study.from_arrays([np.arange(8)], {"S": [values]}, {"S": [meshes]}).moves("S")

    assert moves(np.linspace(0.25, 0.258, 8)) and not moves(np.full(8, 0.25))


def test_fields_on_one_part_are_validated_together_with_the_scores_that_each_has_alone(monkeypatch):
    meshes, values = zip(*(runs(x, level, same_cells=True) for level, x in [(1, X[:6]), (1, NEW)]), strict=True)
    fields = [{"S": own, "T": [np.sqrt(each) for each in own]} for own in values]
    study = ff.Study.from_arrays([X[:6]], {k: [v] for k, v in fields[0].items()}, {k: [meshes[0]] for k in "ST"})
    study = study.with_test(NEW, fields[1], points=dict.fromkeys("ST", meshes[1]))
    monkeypatch.setattr(holdout, "scored_outputs", lambda study, _: list(study.outputs))  # not the summaries
    alone = ff.validate(study.subset(outputs=["T"]), "fine-only", on="test", jobs=1).table
    gaps, gap = [], outlines.gap
    monkeypatch.setattr(outlines, "gap", lambda *parts: gaps.append(parts) or gap(*parts))
    both = ff.validate(study, "fine-only", on="test", jobs=1).table
    assert len(gaps) == len(NEW) and list(both.output) == ["S", "T"] and both.rmse[0] > 5 * both.rmse[1]
    pd.testing.assert_frame_equal(both[1:].reset_index(drop=True), alone)
