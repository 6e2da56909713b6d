import numpy as np
import pytest

import finefield as ff
from finefield.analysis.sweep import by_effect, middle, sweep
from finefield.plots.sweep import contour_figure, curve_figure
from finefield.quantities import Constraint, Quantity


def test_a_curve_follows_the_closed_form_and_is_dotted_outside_the_runs(plate, plate_emulator):
    swept = sweep(plate_emulator, Quantity.of("max(F)", plate), np.array([3.5, 2.5]), ["a"])
    (a,) = swept.values
    assert (a[0], a[-1]) == (1, 3.5)
    assert swept.outside.tolist() == (a > 3.001).tolist()
    np.testing.assert_allclose(swept.mean[a <= 3], 312.5 + 10 * a[a <= 3], atol=0.2)
    assert (swept.low <= swept.mean).all() and (swept.mean <= swept.high).all()
    assert np.isnan(curve_figure(swept).data[-1].y).tolist() == swept.outside.tolist()


def test_a_contour_shades_where_any_constraint_is_broken(plate, plate_emulator):
    constraints = [*Constraint.of("max(F) <= 335.1", plate), *Constraint.of("b >= 1.5", plate)]
    swept = sweep(plate_emulator, Quantity.of("max(F)", plate), np.array([2.0, 2.0]), ["b", "a"], constraints)
    traces = {trace.name: trace for trace in contour_figure(swept).data}
    b, a = np.meshgrid(traces["Infeasible"].x, traces["Infeasible"].y)
    true = 300 + 10 * a + 5 * b
    clear = np.abs(true - 335.1) > 0.2
    np.testing.assert_allclose(traces[None].z, true, atol=0.2)
    assert np.array_equal((traces["Infeasible"].z < 0)[clear], ((true > 335.1) | (b < 1.5))[clear])
    assert (swept.safe_margin <= swept.margin).all() and (swept.safe_margin < swept.margin).any()


@pytest.mark.parametrize("names", [[], ["a", "a"], ["c"]])
def test_inputs_must_be_one_or_two_of_the_study(plate, plate_emulator, names):
    with pytest.raises(ff.FinefieldError, match="a, b"):
        sweep(plate_emulator, Quantity.of("max(F)", plate), np.array([2.0, 2.0]), names)


def test_the_input_with_most_effect_comes_first(plate, plate_emulator):
    assert by_effect(plate_emulator, Quantity.of("max(F)", plate)) == ["a", "b"]
    assert by_effect(plate_emulator, Quantity.of("max(F) + 9 * b", plate)) == ["b", "a"]


def test_the_first_design_is_among_the_runs_even_when_they_leave_the_centre_empty():
    x = np.concatenate([np.linspace(0, 0.1, 10), np.linspace(0.9, 1, 10)])
    study = ff.Study.from_arrays([x], {"y": [x]})
    assert study.outside([[0.5]])[0]
    assert middle(study)[0] in x
