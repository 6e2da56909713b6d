"""A vector or tensor as one output."""

import numpy as np
import pytest

import finefield as ff
from finefield.advice import stacking_step
from finefield.advice.choice import chosen_outputs
from finefield.errors import FinefieldError

X = np.linspace(0, 1, 9)
A = np.linspace(1, 2, 6)


def flow(a):
    return np.stack([np.outer(np.sin(3 * a), 1 + X), np.outer(a**3, X - 0.5)], axis=-1)


def test_a_vector_is_given_and_predicted_whole():
    study = ff.Study.from_arrays([A], {"U": [flow(A)]}, {"U": [X]}, units={"U": "m/s"})
    assert study.vectors == {"U": {"x": "U_x", "y": "U_y"}}
    assert study.units == {"U_x": "m/s", "U_y": "m/s"}
    assert study.renamed({"U": "V"}).with_units({"V": "mm/s"}).units == {"V_x": "mm/s", "V_y": "mm/s"}
    assert study.with_noise({"U": [0.1]}).noise("U_y").deviation == 0.1
    assert chosen_outputs(study, "U") == ["U_x", "U_y"]
    with pytest.raises(FinefieldError, match="Name one of 'U_x'"):
        stacking_step(study, tolerance=0.1, output="U")
    new = np.array([1.1, 1.5, 1.9])
    assert np.array_equal(study.with_test(new, {"U": flow(new)}).test.values["U_y"], flow(new)[..., 1])
    prediction = ff.fit(study).predict(new)
    whole = prediction["U"]
    assert list(prediction) == ["U_x", "U_y"] and whole.points.shape == (3, 9, 1)
    assert np.array_equal(whole.interval()[1][..., 1], prediction["U_y"].interval()[1])
    assert whole.mean == pytest.approx(flow(new), abs=0.03)
    assert whole.magnitude.mean == pytest.approx(np.linalg.norm(whole.mean, axis=-1))
    (low, high), true = whole.magnitude.interval(), np.linalg.norm(flow(new), axis=-1)
    assert ((low <= true) & (true <= high) & (high - low < 0.5)).all()


def test_a_symmetric_tensor_has_the_magnitude_of_the_full_one():
    full = np.random.default_rng(0).normal(size=(9, 3, 3)) * A[:, None, None, None]
    full = full + full.swapaxes(2, 3)
    six = full[..., [0, 1, 2, 0, 1, 0], [0, 1, 2, 1, 2, 2]]
    prediction = ff.fit(ff.Study.from_arrays([A], {"S": [six]}, {"S": [X]}), "fine-only").predict(A)
    assert prediction["S"].magnitude.mean == pytest.approx(np.linalg.norm(full, axis=(2, 3)), rel=1e-3)
    study = ff.Study.from_arrays([A], {"S": [full]}, {"S": [X]})
    assert np.array_equal(study.levels[0].values[study.vectors["S"]["yz"]], full[..., 1, 2])


def test_components_that_do_not_belong_together():
    fields = {"U_x": [flow(A)[..., 0]], "U_y": [flow(A)[..., 1]]}
    assert not ff.Study.from_arrays([A], fields, units={"U_x": "m", "U_y": "mm"}).vectors
    assert not ff.Study.from_arrays([A], fields | {"U": [A]}).vectors
    with pytest.raises(FinefieldError, match="by itself, and as a component"):
        ff.Study.from_arrays([A], fields | {"U": [flow(A)]})
    with pytest.raises(FinefieldError, match="same number of components at every level"):
        ff.Study.from_arrays([A, A], {"U": [flow(A), flow(A)[..., 0]]})


def test_a_component_of_round_off_sets_no_run_aside_and_draws_no_runs():
    noise = np.random.default_rng(0).normal(size=(6, 9, 1)) * 1e-17
    noise[2] *= 1e3
    study = ff.Study.from_arrays([A], {"U": [np.dstack([flow(A), noise])]}, {"U": [X]})
    assert all(each.used for each in study.standings)
    assert chosen_outputs(study, None) == ["U_x", "U_y"]
    assert ff.validate(study, "fine-only", folds=2).outputs == ("U_x", "U_y")
    real = ff.Study.from_arrays([A], {"U": [np.dstack([flow(A), noise * 1e11])]}, {"U": [X]})
    assert real.standings[2].status == "set aside"


def test_a_tensor_on_a_changing_shape_is_not_summarised_by_component():
    points = [a * X for a in A]
    study = ff.Study.from_arrays([A], {"S": [[np.outer(s, np.arange(1, 7)) for s in points]]}, {"S": [points]})
    assert study.targets == study.outputs
