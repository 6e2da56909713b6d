from itertools import islice, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import finefield as ff
from finefield.io.export import to_csv
from finefield.optimization import Problem, optimize_steps, pareto
from finefield.quantities import estimator

QUICK = {"population": 20, "evaluations": 600}


def test_one_objective_finds_the_analytic_optimum(plate_emulator):
    # max(F) = 300 + 10a + 5b, so the greatest a·b under 327 has 10a = 5b = 13.5.
    result = ff.optimize(plate_emulator, maximize=["a * b"], subject_to=["max(F) <= 327"], confidence=0.5)
    row = result.table.iloc[0]
    assert result.feasible
    assert (row["a"], row["b"], row["max(F)"]) == pytest.approx((1.35, 2.7, 327), abs=0.02)
    assert row["margin: max(F) <= 327"] == 0
    assert result.units["max(F) std"] == "K"
    assert result.history["best"].is_monotonic_increasing
    assert not row["extrapolated"]


def test_the_global_minimum_is_found_among_local_ones(curves):
    emulator = ff.fit(curves)
    grid = np.linspace(0, 1, 5001)
    row = ff.optimize(emulator, minimize="H").table.iloc[0]
    assert row["H"] <= emulator.predict(grid)["H"].mean.min() + 1e-6
    assert row["x"] == pytest.approx(0.757, abs=0.02)


@pytest.fixture(scope="module")
def rough():
    """Few runs of a hump that moves over 2,000 points: uncertain, and with an extreme that changes place."""
    x, s = stats.qmc.Sobol(2, rng=0).random(16), np.linspace(0, 1, 2000)
    field = (1 + np.sin(3 * x[:, :1])) * np.exp(-8 * (s - x[:, 1:]) ** 2) * (1 + s)
    return ff.fit(ff.Study.from_arrays([x], {"T": [field]}, {"T": [s]}), "fine-only")


def test_constraints_hold_at_the_confidence_asked_for(rough):
    best = {}
    for confidence in 0.5, 0.95, 0.99:
        result = ff.optimize(rough, "mean(T)", subject_to="max(T) <= 2.5", confidence=confidence)
        estimate = estimator(rough, "max(T)").estimate(result.designs())
        tail, two_sided, one_sided = stats.t.ppf([confidence, 0.975, 0.95], estimate.dof)
        room = two_sided / one_sided * tail * estimate.std[0]
        assert 0 <= 2.5 - estimate.mean[0] - room < 2e-4
        best[confidence] = result.table["mean(T)"][0]
    assert best[0.5] > best[0.95] > best[0.99]


def test_a_front_is_feasible_on_the_whole_field_and_near_the_dense_front(rough):
    result = ff.optimize(rough, "mean(T)", "x2", "max(T) <= 2.5", confidence=0.5, population=30, evaluations=1500)
    assert (len(result.table), result.evaluations) == (30, 1500)
    assert estimator(rough, "max(T)").mean(result.designs()).max() <= 2.5
    low, high = rough.study.run_range
    x = low + (high - low) * np.array(list(product(np.linspace(0, 1, 60), repeat=2)))
    x = x[estimator(rough, "max(T)").mean(x) <= 2.5]
    dense = np.column_stack([-estimator(rough, "mean(T)").mean(x), x[:, 1]])
    found, box = result.table[["mean(T)", "x2"]].to_numpy() * [-1, 1], (dense.min(axis=0), dense.max(axis=0))
    assert pareto.hypervolume(found, *box) > 0.99 * pareto.hypervolume(dense, *box)


def test_integer_and_fixed_inputs(plate_emulator):
    goal = {"maximize": "a * b", "subject_to": "max(F) <= 327"}
    assert ff.optimize(plate_emulator, **goal, integers=["a", "b"]).designs().to_numpy().tolist() == [[1, 3]]
    mixed = ff.optimize(plate_emulator, **goal, integers="b", confidence=0.5).designs().iloc[0]
    assert mixed.tolist() == pytest.approx([1.2, 3], abs=0.01)
    fixed = ff.optimize(plate_emulator, **goal, bounds={"b": (2, 2)}, confidence=0.5).designs().iloc[0]
    assert fixed.tolist() == pytest.approx([1.7, 2], abs=0.01)
    front = ff.optimize(plate_emulator, "mean(F)", "a + b", integers=["a", "b"], **QUICK)
    assert front.designs().to_numpy().tolist() == [[3, 3], [3, 2], [3, 1], [2, 1], [1, 1]]
    assert len(ff.optimize(plate_emulator, "mean(F)", "a", bounds={"a": 2, "b": 2}, **QUICK).table) == 1


def test_constraints_can_hold_under_scatter(plate_emulator):
    # With a ~ N(a0, 0.1), max(F) has a deviation of 1 K.
    goal = {"maximize": "a", "subject_to": "max(F) <= 330", "bounds": {"b": 2}}
    result = ff.optimize(plate_emulator, **goal, scatter={"a": "normal 0.1"})
    assert result.table["a"][0] == pytest.approx(2 - 0.1 * stats.norm.ppf(0.95), abs=0.01)


def test_undefined_designs_do_not_collapse_the_front(plate_emulator):
    result = ff.optimize(plate_emulator, "(a - 2)^0.5", "max(F)", **QUICK)
    assert len(result.table) == 20
    assert result.table["a"].min() >= 2
    with pytest.raises(ff.FinefieldError, match="no finite value"):
        ff.optimize(plate_emulator, "(a - 9)^0.5")


def test_same_seed_same_front_and_stopping_keeps_results(plate_emulator):
    problem = Problem.of("mean(F)", "a * b", **QUICK)
    first, again = (list(islice(optimize_steps(plate_emulator, problem), 4))[-1].state.result() for _ in range(2))
    pd.testing.assert_frame_equal(first.table, again.table)
    assert first.feasible
    assert not first.finished
    assert "stopped early" in first.notes[0]


def test_confirming_puts_true_beside_predicted(plate_emulator, plate):
    result = ff.optimize(plate_emulator, "mean(F)", "b", "max(F) <= 340", **QUICK)
    confirmed = result.confirm(
        plate.subset([None, []]).with_runs(1, result.designs([1, 0]), {"F": np.array([[341.0] * 5, [320.0] * 5])})
    ).table
    assert confirmed["true: max(F)"][:2].tolist() == [320, 341]
    assert confirmed["truly feasible"][:3].tolist() == ["yes", "no", ""]
    assert confirmed["confirmed"].sum() == 2


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({"maximize": ()}, "Name from 1"),
        ({"maximize": "3"}, "is a constant"),
        ({"minimize": "a"}, "both maximised and minimised"),
        ({"confidence": 95}, "such as 0.95"),
        ({"bounds": {"c": (0, 1)}}, "no input called 'c'"),
        ({"bounds": {"a": (2, 1)}}, "the lower first"),
        ({"bounds": {"a": (1.2, 1.8)}, "integers": "a"}, "no whole number"),
        ({"evaluations": 10**9}, "1,000,000"),
        ({"scatter": {"c": 1}}, "no input called 'c'"),
    ],
)
def test_mistakes_name_the_remedy(plate_emulator, arguments, remedy):
    with pytest.raises(ff.FinefieldError, match=remedy):
        ff.optimize(plate_emulator, **({"maximize": "a"} | arguments))


@pytest.mark.parametrize("more", [{}, {"maximize": "a", **QUICK}])
def test_trial_nothing_feasible(plate_emulator, more):
    result = ff.optimize(plate_emulator, minimize=["b"], subject_to=["max(F) <= 310"], **more)
    assert not result.feasible
    assert result.designs().to_numpy().tolist() == [[1, 1]]
    assert result.table["margin: max(F) <= 310"][0] == pytest.approx(-5, abs=0.05)
    assert not result.table["feasible"][0]
    assert "not an optimum, is a = 1, b = 1: it misses 'max(F) <= 310' by 5 K" in result.summary


def test_a_feasible_sliver_is_found(plate_emulator):
    result = ff.optimize(plate_emulator, "a", "b", "(a - 2.2)^2 + (b - 1.7)^2 <= 1e-5", **QUICK)
    assert result.feasible
    assert np.allclose(result.designs(), [2.2, 1.7], atol=0.004)


def test_trial_silent_extrapolation(plate_emulator):
    result = ff.optimize(plate_emulator, maximize="a", bounds={"a": (1, 30)})
    assert result.table["extrapolated"].tolist() == [True]
    assert "outside the runs" in result.notes[0]
    assert to_csv(result.table).decode().strip().lower().endswith("true")


@pytest.mark.parametrize("method", ["auto", "rna", "feature-sc", "fine-only"])
@pytest.mark.parametrize("text", ["H", "mean(F)", "min(F)"])
def test_trial_a_positive_quantity(method, text):
    x = np.linspace(0, 1, 6)
    h = np.exp(-12 * x) if text == "H" else np.outer(np.exp(-12 * x), [1, 2, 3])
    emulator = ff.fit(ff.Study.from_arrays([x, x], {text[-2:].strip(")"): [0.8 * h, h]}, input_names=["x"]), method)
    for goal, sign in ({"minimize": text}, 1), ({"maximize": f"-{text}"}, -1):
        row = ff.optimize(emulator, **goal).table.iloc[0]
        assert row["x"] == pytest.approx(1, abs=0.01)
        assert 0 < sign * row.iloc[1] < 2e-5


def test_a_real_change_of_sign_is_kept(plate_emulator):
    result = ff.optimize(plate_emulator, minimize="max(F) - 314", bounds={"a": (0.5, 3)})
    assert result.table.iloc[0][["a", "max(F) - 314"]].tolist() == pytest.approx([0.5, -4], abs=0.5)


@given(arrays(int, st.tuples(st.integers(1, 12), st.integers(2, 4)), elements=st.integers(0, 4)))
def test_unbeaten_agrees_with_brute_force(values):
    expected = {tuple(v) for v in values if not any((w <= v).all() and (w < v).any() for w in values)}
    assert sorted(map(tuple, values[pareto.unbeaten(values.astype(float))])) == sorted(expected)


def test_knee_and_thinning():
    t = np.linspace(0, 1, 101)
    assert pareto.knee(np.column_stack([1000 * t, np.maximum(1 - 4 * t, 0.25 - 0.25 * t)])) == 20
    assert pareto.knee(np.column_stack([t, 1 - t**2])) == 62
    assert pareto.thin(np.column_stack([t, 1 - t]), 5).tolist() == [0, 25, 50, 75, 100]


@pytest.mark.parametrize("count", [3, 4])
def test_results_warn_of_too_few_fine_runs_whenever_training_does(curves, count):
    emulator = ff.fit(curves.subset([range(21), range(count)]), "lar")
    results = (
        emulator,
        ff.optimize(emulator, minimize=["H"], **QUICK),
        ff.sensitivity(emulator, "H"),
        ff.propagate(emulator, [0.3], {"x": 0.01}, "H"),
    )
    assert [any("Add fine runs" in note for note in each.notes) for each in results] == [count == 3] * 4


def test_a_margin_has_the_digits_that_mean_something(plate_emulator):
    limits = ["max(F) <= 327", "min(F) >= 290", "mean(F) <= 400", "a / 1e9 <= 4e-9"]
    row = ff.optimize(plate_emulator, "a", subject_to=limits, confidence=0.5, evaluations=300).table.iloc[0]
    on, _, mean, small = (row[name] for name in row.index if name.startswith("margin"))
    assert on == 0 and mean == round(mean, 3) and 0 <= 400 - row["mean(F)"] - mean < 1e-3
    assert small == pytest.approx(4e-9 - row["a"] / 1e9, rel=1e-3, abs=0)
