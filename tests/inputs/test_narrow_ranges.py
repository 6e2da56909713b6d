"""A range within a label's rounding, and a constant that labels round."""

from itertools import product

import numpy as np
import pytest

import finefield as ff


def lift(x):
    return x[:, 0] - 101325 + x[:, -1] ** 2


def test_a_narrow_range_is_planned_like_any_other():
    plans = [ff.suggest(ff.Study.empty({"p": (low, low + 5)}, [1, 10])).table.p - low for low in (10, 101325)]
    assert len(plans[0]) > 5 and plans[1].tolist() == pytest.approx(plans[0].tolist(), abs=1e-6)


@pytest.mark.parametrize("values", [[101325, 101330], [101325, 101327.5, 101330], [101325, 101326]])
def test_a_sweep_of_few_close_values_keeps_them_apart(values):
    x = np.array(list(product(values, [0, 0.5, 1, 2])))
    rows = np.arange(len(x))[::-3]
    study = ff.Study.from_arrays([x, x[rows]], {"y": [0.9 * lift(x), lift(x[rows])]})
    assert study.match(x[rows], 0).tolist() == rows.tolist()
    assert study.outside([[101325, 1], [values[-1] + 1, 1]]).tolist() == [False, True]


def test_two_close_values_among_scattered_runs_vary():
    x = np.column_stack([np.resize([101325, 101330], 10), np.random.default_rng(0).random(10)])
    study = ff.Study.from_arrays([x], {"y": [lift(x)]})
    assert study.match([[101325, x[0, 1]], [101330, x[0, 1]]], 0).tolist() == [0, -1]


def test_runs_are_suggested_between_three_close_values():
    study = ff.Study.from_arrays([[101325, 101327.5, 101330]], {"y": [[1, 2, 4]]}, input_names=["p"])
    assert sorted(np.digitize(ff.suggest(ff.fit(study), 2).table.p, [101325.5, 101327, 101328, 101329.5])) == [1, 3]


@pytest.mark.parametrize(("full", "written"), [(101325, 101330), (0.123456, 0.12346), (0.1, float(np.float32(0.1)))])
def test_a_constant_that_one_level_rounds_changes_no_prediction(full, written):
    a, new = np.random.default_rng(0).random((2, 16, 2))
    y = np.sin(5 * a[:, 0]) + a[:, 1]

    def predicted(fine):
        x = [np.column_stack([a, np.full(16, full)]), np.column_stack([a[:6], np.full(6, fine)])]
        study = ff.Study.from_arrays(x, {"y": [0.8 * y, y[:6]]})
        assert study.inputs[2].fixed and study.subset([None, [0, 1]]).inputs[2].fixed
        return np.array(ff.fit(study, "rna").predict(np.column_stack([new, np.full(16, fine)]))["y"].interval())

    assert predicted(written) == pytest.approx(predicted(full), abs=1e-4)
