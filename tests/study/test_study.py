import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import finefield as ff

PROBE = {"a": 1.5, "b": 2.5}


@pytest.fixture
def arrays(plate):
    return [each.inputs.copy() for each in plate.levels], [each.values["F"].copy() for each in plate.levels]


def build(x, f, **options):
    return ff.Study.from_arrays(x, {"F": f}, **({"input_names": ["a", "b"]} | options))


def probe(study):
    return ff.fit(study).predict(PROBE)["F"].mean[0, -1]


def test_trial_repeated_runs(arrays):
    x, f = arrays
    x[1] = np.vstack([x[1], [2, 2], [2 + 1e-10, 2], [2, 2]])
    f[1] = np.vstack([f[1], f[1][4], f[1][4], f[1][4] + 0.05])
    study = build(x, f)
    note, _ = study.notes
    assert "'run 5', 'run 10', 'run 11', 'run 12' have the same design; 'run 12' disagrees, by up to 0.05" in note.text
    assert probe(study) == pytest.approx(327.5, abs=0.2)


def test_trial_rounded_labels(arrays):
    x, f = arrays
    rounded = np.vectorize(lambda value: float(f"{value:.5g}"))(x[0] * np.pi / 4)
    study = build([rounded, x[1] * np.pi / 4], f)
    assert study.match(study.levels[1].inputs, 0).tolist() == [0, 2, 4, 10, 12, 14, 20, 22, 24]


def test_close_runs_in_a_narrow_range_are_not_matched():
    study = ff.Study.from_arrays([[1000, 1000.5, 1001], [1000.45, 1001]], {"y": [[1, 2, 3], [2, 3]]})
    assert study.match(study.levels[1].inputs, 0).tolist() == [-1, 2]


def test_trial_an_input_that_never_varies(arrays):
    x, f = arrays
    emulator = ff.fit(build([np.column_stack([each, np.full(len(each), 5)]) for each in x], f, input_names="abc"))
    assert [each.fixed for each in emulator.study.inputs] == [False, False, True]
    prediction = emulator.predict(PROBE | {"c": [5, 6]})
    assert prediction.outside.tolist() == [False, True]
    assert prediction["F"].mean[0, -1] == pytest.approx(327.5, abs=0.2)


def test_trial_levels_with_different_inputs(arrays, plate):
    x, f = arrays
    coarse, fine = (pd.DataFrame(each, columns=["a", "b"]) for each in x)
    for lacking, names in (coarse[["a"]], None), (x[0][:, :1], ["a", "b"]), (x[0][:, 0], ["a", "b"]):
        with pytest.raises(ff.FinefieldError, match="'b' is missing"):
            build([lacking, fine], f, input_names=names)
    swapped = build([coarse[["b", "a"]], fine], f, input_names=None)
    assert swapped.fingerprint == build(x, f).fingerprint


def test_trial_a_failed_run_is_named_and_left_out(arrays):
    x, f = arrays
    f[0][3], f[0][7, 2] = np.nan, np.inf
    study = build(x, f)
    assert len(study.levels[0]) == 23 and study.levels[0].failed.tolist() == x[0][[3, 7]].tolist()
    assert ["'run 4'" in study.notes[0].text, "'run 8'" in study.notes[1].text] == [True, True]
    assert probe(study) == pytest.approx(327.5, abs=0.2)


def test_a_region_that_moves_over_fixed_points_is_measured_where_each_run_has_values(arrays):
    x, f = arrays
    f[1][np.arange(9), np.arange(9) % 5] = np.nan
    study = build(x, f)
    assert study.moves("F") and study.levels[1].values["max(F)"][:, 0].tolist() == np.nanmax(f[1], axis=1).tolist()


def test_a_study_does_not_follow_later_changes_to_the_arrays(arrays):
    x, f = arrays
    study = build(x, f)
    f[1] += 100
    assert study.levels[1].values["F"][0, 0] == 300 and build(x, f).fingerprint != study.fingerprint
    with pytest.raises(ValueError, match="read-only"):
        study.levels[1].values["F"][0, 0] = 0


def test_adding_runs_one_by_one_gives_the_same_study(arrays):
    x, f = arrays
    study = ff.Study.empty({"a": (1, 3), "b": (1, 3)}, costs=[1, 10])
    for level in 0, 1:
        for design, values in zip(x[level], f[level], strict=True):
            study = study.with_runs(level, design, {"F": values})
    assert study.fingerprint == build(x, f).fingerprint


def test_test_runs_exclude_training_runs_and_survive_a_new_level(plate):
    study = plate.with_test([[1, 1], [1.5, 2.5]], {"F": np.full((2, 5), 320)})
    assert study.test.runs == ("test 2",) and study.fingerprint == plate.fingerprint
    assert [len(level) for level in study.with_level(100).levels] == [25, 10, 0]


def test_designs_off_the_line_of_the_runs_are_outside():
    line = np.linspace(0, 1, 6)[:, None] * [1, 2]
    study = ff.Study.from_arrays([line], {"y": [line[:, 0]]})
    assert study.outside([[0.5, 1], [0.9, 0.2], [1.1, 2.2]]).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fields": {"F": [np.ones((5, 25)), np.ones((9, 5))]}}, "Transpose it"),
        ({"fields": {"F": [np.ones((25, 5))]}}, "each of the 2 levels"),
        ({"fields": {"a": [np.ones(25), np.ones(9)]}}, "input and of an output"),
        ({"fields": {"F": [np.ones(25) * 1j, np.ones(9)]}}, "complex"),
        ({"fields": {"F": [["x"] * 25, np.ones(9)]}}, "table of numbers"),
        ({"points": {"F": [np.arange(4), np.arange(5)]}}, "mesh has 4 points"),
        ({"points": {"G": [None, None]}}, "names 'G'"),
        ({"costs": [1, -2]}, "positive"),
        ({"input_names": ["a", "a"]}, "Two inputs"),
        ({"inputs": [np.ones((3, 101))] * 2, "input_names": None}, "1 to 100 inputs"),
        ({"inputs": [np.ones((5001, 2))] * 2}, "5,000 runs"),
    ],
)
def test_bad_arrays_name_the_cause(arrays, change, message):
    with pytest.raises(ff.FinefieldError, match=message):
        ff.Study.from_arrays(**{"inputs": arrays[0], "fields": {"F": arrays[1]}, "input_names": ["a", "b"]} | change)


def grid(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


@given(st.integers(0, 1000), st.integers(1, 3), st.booleans())
def test_meshes_integrate_and_interpolate_a_linear_field_exactly(seed, dimension, sheared):
    rng = np.random.default_rng(seed)
    axes = [np.linspace(0, 1, 4 + k) ** 1.3 for k in range(dimension)]
    shear = np.eye(dimension) + 0.13 * sheared * np.tri(dimension, k=-1)
    mesh, slope = ff.Mesh.of(rng.permutation(grid(*axes)) @ shear), rng.normal(size=dimension)
    targets = rng.random((20, dimension)) @ shear
    assert mesh.weights.sum() == pytest.approx(1)
    assert mesh.weights @ mesh.points @ slope == pytest.approx(np.full(dimension, 0.5) @ shear @ slope)
    assert mesh.interpolation(targets) @ mesh.points @ slope == pytest.approx(targets @ slope)
    assert mesh.contains(targets).all() and not mesh.contains(targets + 2).any()


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_an_l_shape_keeps_its_notch(jitter):
    points = grid(*[np.linspace(0, 2, 21)] * 2)
    points = points[points.min(axis=1) < 1.01]
    mesh = ff.Mesh.of(points + np.random.default_rng(0).uniform(-jitter, jitter, points.shape))
    assert mesh.weights.sum() == pytest.approx(3, rel=0.02)
    assert mesh.contains([[0.5, 1.5], [1.3, 1.3]]).tolist() == [True, False]


def test_points_on_a_curved_surface_are_weighted_by_area():
    angle, height = grid(np.linspace(0, 2 * np.pi, 60, endpoint=False), np.linspace(0, 6, 60)).T
    tube = ff.Mesh.of(np.column_stack([np.cos(angle + 0.1), np.sin(angle + 0.1), height]))
    assert tube.weights.sum() == pytest.approx(12 * np.pi, rel=0.25)


def test_an_input_with_a_narrow_range_tells_designs_apart_but_a_rounded_constant_does_not():
    x = np.column_stack([101320 + np.arange(5.0), [0.123456, 0.12346, 0.123456, 0.123456, 0.12346]])
    study = ff.Study.from_arrays([x, [[101320, 0.12346]]], {"y": [np.arange(5.0), [0.5]]})
    assert study.match([[101321, 0.123456], [101322.5, 0.123456], [101330, 0.123456]], 0).tolist() == [1, -1, -1]
