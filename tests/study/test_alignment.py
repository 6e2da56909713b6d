"""Putting runs on one mesh: against closed forms and VTK, and in any order."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import Delaunay

import finefield as ff
from finefield.quantities import Quantity, estimator


def box(dimension, count, seed, spot=None):
    """The unit box with its inner nodes shaken, and with a fine patch at `spot`."""
    rng, line = np.random.default_rng(seed), np.linspace(0, 1, count)
    points = np.stack(np.meshgrid(*[line] * dimension), axis=-1).reshape(-1, dimension)
    points += rng.uniform(-0.25, 0.25, points.shape) / count * ((points > 0) & (points < 1))
    if spot is not None:
        points = np.vstack([points, spot, spot + rng.uniform(-0.06, 0.06, (15 * dimension, dimension))])
    if dimension == 1:
        return ff.Mesh.of(points)
    cells = Delaunay(points).simplices
    return ff.Mesh.of(points, cells=cells[np.abs(np.linalg.det(points[cells[:, 1:]] - points[cells[:, :1]])) > 1e-12])


def shuffled(mesh, rng):
    order = rng.permutation(len(mesh))
    cells = None if mesh.cells is None else rng.permutation(np.argsort(order)[mesh.cells])
    return ff.Mesh.of(mesh.points[order], cells=cells), order


def study_of(x, meshes, function):
    return ff.Study.from_arrays(
        [x], {"T": [[function(each, mesh.points) for each, mesh in zip(x, meshes, strict=True)]]}, {"T": [meshes]}
    )


def hot_spot(x, points):
    return 300 + 100 * np.exp(-((points - x) ** 2).sum(axis=1) / 0.03**2)


@pytest.mark.parametrize("cells", [True, False])
@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_the_reference_is_fine_round_every_runs_hot_spot(dimension, cells):
    x = np.linspace(0.23, 0.77, 6)
    meshes = [box(dimension, 7, seed, np.full(dimension, at)) for seed, at in enumerate(x)]
    study = study_of(x, meshes if cells else [ff.Mesh.of(mesh.points) for mesh in meshes], hot_spot)
    reference = study.mesh("T")
    assert not study.moves("T")
    np.testing.assert_allclose(study.levels[0].values["T"].max(axis=1), 400)
    assert reference.weights.sum() == pytest.approx(1)
    assert all((np.abs(reference.points - at) < 0.07).all(axis=1).sum() > 5 for at in x)
    result = ff.optimize(ff.fit(study), maximize="x1", subject_to="max(T) <= 390")
    assert not result.feasible and result.table["max(T)"][0] == pytest.approx(400)


@given(st.integers(0, 1000), st.integers(1, 3), st.floats(-3, 3), st.booleans())
@settings(max_examples=12)
def test_a_linear_field_is_aligned_exactly_in_any_units(seed, dimension, decades, cells):
    stretch, slope = np.geomspace(10**decades, 1, dimension), np.random.default_rng(seed).normal(size=dimension)
    meshes = [box(dimension, 5 + k, seed + k) for k in range(3)]
    meshes = [ff.Mesh.of(each.points * stretch, cells=each.cells if cells else None) for each in meshes]
    study = study_of([1, 2, 3], meshes, lambda x, points: x * points / stretch @ slope)
    expected = np.outer([1, 2, 3], study.mesh("T").points / stretch @ slope)
    np.testing.assert_allclose(study.levels[0].values["T"], expected, atol=1e-8 if cells else 0.02)


def test_points_too_many_to_triangulate_are_still_interpolated_linearly():
    rng = np.random.default_rng(0)
    mesh, targets = ff.Mesh.of(rng.random((100_001, 3))), rng.uniform(0.1, 0.9, (500, 3))
    assert not len(mesh.simplices)
    errors = mesh.interpolation(targets) @ mesh.points @ [1, 2, 3] - targets @ [1, 2, 3]
    assert np.abs(errors).max() < 1e-6


def two_materials(count, seed):
    """Two blocks side by side, each with nodes of its own along x = 0.5."""
    left, right = box(2, count, seed), box(2, count + 1, seed + 1)
    points = np.vstack([left.points * [0.5, 1], right.points * [0.5, 1] + [0.5, 0]])
    mesh = ff.Mesh.of(points, cells=np.vstack([left.cells, right.cells + len(left)]))
    mesh, order = shuffled(mesh, np.random.default_rng(seed))
    return mesh, np.where(order < len(left), 100.0, 10.0)


@pytest.mark.parametrize("remeshed", [False, True])
def test_a_jump_stays_a_jump(remeshed):
    mesh, values = two_materials(5, 0)
    runs = [two_materials(4 + load, load) for load in range(4)]
    if not remeshed:
        runs = [(own, values[order]) for own, order in (shuffled(mesh, np.random.default_rng(k)) for k in range(4))]
    loads = np.arange(1, 5)
    fields = [load * own for load, (_, own) in zip(loads, runs, strict=True)]
    study = ff.Study.from_arrays([loads], {"S": [fields]}, {"S": [[each for each, _ in runs]]})
    assert set(study.levels[0].values["S"][2].round(9)) == {30, 300}
    emulator, right = ff.fit(study), {"max(S)": 300, "mean(S)": 165, "at(S, x=0.49, y=0.3)": 300}
    for text, value in (right | {"at(S, x=0.51, y=0.3)": 30}).items():
        assert estimator(emulator, text).mean([3])[0] == pytest.approx(value, rel=1e-4)


def test_a_jump_along_a_line_stays_wherever_each_run_has_it():
    lines = [np.sort([*np.linspace(0, 1, 8 + k), at, at]) for k, at in enumerate([0.31, 0.52, 0.73])]
    steps = [1.0 * (np.arange(len(line)) > np.diff(line).argmin()) for line in lines]
    study = ff.Study.from_arrays([[1, 2, 3]], {"p": [steps]}, {"p": [lines]})
    values = study.levels[0].values["p"]
    assert set(values.ravel()) == {0, 1}
    np.testing.assert_allclose(values @ study.mesh("p").weights, [0.69, 0.48, 0.27])


def disc(count, radius=1.0):
    rings = [r * np.exp(2j * np.pi * (np.arange(n) + r) / n) for r, n in ((1, count), (0.6, count // 2), (0.2, 3))]
    points = radius * np.column_stack([np.concatenate(rings).real, np.concatenate(rings).imag])
    return ff.Mesh.of(points, cells=Delaunay(points).simplices)


def test_facets_of_a_curved_edge_are_no_movement_but_a_larger_disc_is():
    def linear(x, points):
        return x + points[:, 0]

    assert not study_of([1, 2, 3], [disc(12), disc(17), disc(30)], linear).moves("T")
    assert study_of([1, 2, 3], [disc(29), disc(31, 1.2), disc(30)], linear).moves("T")


def test_a_flat_face_that_moves_by_a_tenth_of_a_cell_is_noticed():
    meshes = [box(2, 9, seed) for seed in range(3)]
    meshes = [ff.Mesh.of(each.points * [1 + k / 100, 1], cells=each.cells) for k, each in enumerate(meshes)]
    assert study_of([1, 2, 3], meshes, lambda x, points: x + points[:, 0]).moves("T")


def test_a_fine_patch_in_a_grid_of_points_leaves_no_gap():
    coarse, patch = (
        np.stack(np.meshgrid(a, a), axis=-1).reshape(-1, 2) for a in (np.linspace(0, 1, 11), np.linspace(0.42, 0.48, 7))
    )
    assert ff.Mesh.of(np.vstack([coarse, patch])).weights.sum() == pytest.approx(1)


def test_runs_on_one_mesh_are_not_copied():
    values = np.random.default_rng(0).random((5, 7)) + 1
    values.flags.writeable = False
    assert ff.Study.from_arrays([np.arange(5)], {"T": [values]}).levels[0].values["T"] is values


def response(x, points, level):
    wave = np.sin(3 * x[0] + 2 * points[:, 0]) * (1 + x[1] * points[:, -1])
    return 300 + (20 if level else 17) * wave + 30 * np.exp(-20 * (points[:, 0] - x[1]) ** 2)


@pytest.mark.parametrize(
    ("seed", "dimension", "kind", "method"),
    [
        (1, 1, "remeshed", "auto"),
        (2, 1, "points", "rna"),
        (3, 2, "shared", "auto"),
        (4, 2, "points", "feature-sc"),
        (5, 3, "remeshed", "rna"),
        (6, 3, "shared", "feature-sc"),
    ],
)
def test_neither_the_order_of_runs_and_nodes_nor_their_batches_change_a_prediction(seed, dimension, kind, method):
    rng = np.random.default_rng(seed)
    x, runs = rng.random((12, 2)), []
    for level, count in enumerate([12, 6]):
        for row in range(count):
            mesh = box(dimension, 4 + level + 8 * (dimension == 1), seed + (row if kind != "shared" else 0))
            mesh = ff.Mesh.of(mesh.points) if kind == "points" else mesh
            runs.append((level, x[row], mesh, response(x[row], mesh.points, level)))

    def built(runs, sizes):
        study = ff.Study.empty({"a": (0, 1), "b": (0, 1)}, costs=[1, 10])
        for batch in np.split(np.arange(len(runs)), sizes):
            for level in 0, 1:
                if own := [runs[k][1:] for k in batch if runs[k][0] == level]:
                    designs, meshes, values = map(list, zip(*own, strict=True))
                    study = study.with_runs(level, designs, {"T": values}, {"T": meshes})
                    study.notes  # noqa: B018 (a look at the study half way must leave no trace)
        return ff.fit(study, method)

    mixed = []
    for level, design, mesh, values in (runs[k] for k in rng.permutation(len(runs))):
        mesh, order = shuffled(mesh, rng)
        mixed.append((level, design, mesh, values[order]))
    designs, emulators = rng.random((3, 2)), (built(runs, []), built(mixed, np.sort(rng.integers(18, size=3))))
    first, second = (each.predict(designs)["T"] for each in emulators)
    here, there = (np.lexsort(each.points[0].T) for each in (first, second))
    np.testing.assert_array_equal(first.points[0][here], second.points[0][there])
    np.testing.assert_allclose(first.mean[:, here], second.mean[:, there], rtol=1e-7)
    np.testing.assert_allclose(first.std[:, here], second.std[:, there], rtol=1e-3)
    np.testing.assert_allclose(*(estimator(each, "max(T)").mean(designs) for each in emulators), rtol=1e-7)
    if kind == "shared":
        np.testing.assert_array_equal(first.points[0], runs[-1][2].points)


def test_predictions_keep_the_runs_own_order_of_nodes():
    mesh, x = shuffled(box(2, 6, 0), np.random.default_rng(0))[0], np.linspace(1, 2, 6)
    field = ff.fit(study_of(x, [mesh] * 6, lambda x, points: x * points @ [1, 3])).predict([1.5])["T"]
    np.testing.assert_allclose(field.mean[0], 1.5 * mesh.points @ [1, 3], atol=1e-3)


def test_validation_scores_each_run_on_its_own_mesh():
    x = np.linspace(0.23, 0.77, 6)
    study = study_of(x, [box(2, 7, seed, np.full(2, at)) for seed, at in enumerate(x)], hot_spot)
    validation = ff.validate(study, "fine-only", jobs=1)
    held, own = validation.held_out(study, "T", "fine-only", "run 3"), study.runs[2].outputs["T"]
    assert held.mesh is own.mesh and held.true.tolist() == own.values.tolist()
    missed = np.sqrt(np.mean((held.predicted - own.values) ** 2))
    assert validation.run_errors("T", "fine-only")["run 3"] == pytest.approx(missed)


def test_a_peak_that_moves_over_one_mesh_is_predicted_from_the_runs_own_peaks():
    s, x = np.linspace(0, 1, 401), np.random.default_rng(0).random((14, 2))
    values = 300 + (50 + 50 * x[:, :1]) * np.exp(-(((s - 0.1 - 0.8 * x[:, 1:]) / 0.03) ** 2))
    emulator = ff.fit(ff.Study.from_arrays([x], {"T": [values]}, {"T": [s]}), "rna")
    designs = np.random.default_rng(1).uniform(0.2, 0.8, (20, 2))
    true = 350 + 50 * designs[:, 0]
    assert np.abs(emulator.predict(designs)["T"].mean.max(axis=1) - true).max() > 20
    np.testing.assert_allclose(estimator(emulator, "max(T)").mean(designs), true, atol=1)


def bars(same_cells):
    """Bars of length L and height 1, with S = load · x / L."""
    x = [1, 1] + np.random.default_rng(0).random((20, 2)) * [1, 2]
    meshes = [box(2, 5, 0) if same_cells else box(2, 5 + k % 3, k) for k in range(len(x))]
    meshes = [ff.Mesh.of(m.points * [L, 1], units="mm", cells=m.cells) for m, (L, _) in zip(meshes, x, strict=True)]
    fields = [load * mesh.points[:, 0] / length for mesh, (length, load) in zip(meshes, x, strict=True)]
    return ff.Study.from_arrays([x], {"S": [fields]}, {"S": [meshes]}, ["L", "load"], {"S": "MPa"})


@pytest.mark.parametrize("method", ["auto", "feature-sc", "rna"])
def test_quantities_of_a_region_that_moves_are_learned_from_each_runs_own_mesh(method):
    emulator = ff.fit(bars(same_cells=False), method)
    right = {"max(S)": 2.2, "min(S)": 0, "mean(S)": 1.1, "integral(S)": 1.54, "volume(S)": 1.4}
    for text, value in (right | {"at(S, x=0.7, y=0.5)": 1.1, "integral(S) / volume(S)": 1.1}).items():
        assert estimator(emulator, text).mean([1.4, 2.2])[0] == pytest.approx(value, abs=0.01)
    assert Quantity.of("volume(S)", emulator.study).unit == "mm²"
    assert np.isnan(estimator(emulator, "at(S, x=1.8, y=0.5)").mean([1.4, 2.2])[0])


def test_runs_that_share_cells_are_taken_node_for_node():
    field, unit = ff.fit(bars(same_cells=True)).predict([1.4, 2.2])["S"], box(2, 5, 0)
    np.testing.assert_allclose(field.points[0], unit.points * [1.4, 1], atol=1e-3)
    np.testing.assert_allclose(field.mean[0], 2.2 * unit.points[:, 0], atol=1e-3)
    np.testing.assert_array_equal(field.cells, unit.cells)


def test_a_region_that_moves_is_validated_and_advised_on():
    study = bars(same_cells=False)
    table = ff.validate(study, "fine-only", jobs=1).table.set_index("output")
    assert table.loc["volume(S)", "unit"] == "mm²" and table.loc["max(S)", "error_percent"] < 1
    assert len(ff.suggest(study, 2)) == 2
