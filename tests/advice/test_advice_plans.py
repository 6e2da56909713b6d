import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc

import finefield as ff
from finefield.advice import nested_plan
from finefield.advice.plans import counts_for

RANGES = {"power": (10, 50), "gap": (1e-6, 3e-6), "width": (5, 5)}


def designs(advice, level):
    return np.array([x for at, x in advice.runs if at == level])


def test_a_plan_from_nothing_is_nested_even_and_uses_the_budget():
    advice = ff.suggest(ff.Study.empty(RANGES, [1, 10, 100]), budget=1000)
    coarse, middle, fine = ({tuple(x) for x in designs(advice, level)} for level in range(3))
    assert fine < middle < coarse
    assert advice.cost == advice.table["cost"].sum() == len(coarse) + 10 * len(middle) + 100 * len(fine) == 1000
    assert advice.table.iloc[0][["level", "also_run", "cost"]].tolist() == [2, "coarse, middle", 111]
    assert (advice.table["width"] == 5).all()
    u = qmc.scale(designs(advice, 0)[:, :2], [10, 1e-6], [50, 3e-6], reverse=True)
    random = [qmc.discrepancy(np.random.default_rng(seed).random(u.shape)) for seed in range(20)]
    assert qmc.discrepancy(u) < min(random)


@given(st.lists(st.floats(1, 300), min_size=0, max_size=3), st.floats(3, 3000), st.none() | st.integers(3, 40))
def test_counts_fit_the_budget_and_never_rise(steps, size, finest):
    costs = np.cumprod([0.1, *steps])
    counts = np.array(counts_for(ff.Study.empty({"x": (0, 1)}, list(costs)), finest, size * costs.sum()))
    assert counts @ costs <= size * costs.sum() * (1 + 1e-9)
    assert (np.diff(counts) <= 0).all() and 3 <= counts[-1] <= (finest or 5000) and counts[0] <= 5000


def test_a_budget_too_small_names_the_least():
    with pytest.raises(ff.FinefieldError, match="cost 33"):
        ff.suggest(ff.Study.empty(RANGES, [1, 10]), budget=20)


def test_a_range_too_narrow_for_the_budget_gives_no_repeats_and_says_so():
    empty = ff.Study.empty({"T": (1000, 1001)}, [1])
    advice = ff.suggest(empty, budget=2000)
    x = designs(advice, 0)
    assert len(empty.with_runs(0, x, {"y": x[:, 0]}).levels[0]) == len(x) < 2000 and "too narrow" in advice.summary


def test_a_plan_made_in_two_goes_is_the_same_plan():
    empty = ff.Study.empty({"a": (0, 1), "b": (2, 3)}, [1, 5])
    study, first = empty, nested_plan(empty, [8, 3])
    for level in (0, 1):
        x = designs(first, level)[::-1]  # results come back in any order
        study = study.with_runs(level, x, {"y": x.sum(axis=1)})
    rest, whole = nested_plan(study, [16, 10]), nested_plan(empty, [16, 10])
    for level in (0, 1):
        both = [*designs(first, level), *designs(rest, level)]
        assert sorted(map(tuple, both)) == sorted(map(tuple, designs(whole, level)))
    assert not set(first.sheet["run"]) & set(rest.sheet["run"])


def test_a_design_that_failed_coarse_is_replaced_at_every_level():
    empty = ff.Study.empty(RANGES, [1, 5])
    failed = designs(nested_plan(empty, [8, 4]), 1)[:2]
    advice = nested_plan(empty.with_failures(0, failed), [8, 4])
    assert (len(designs(advice, 0)), len(designs(advice, 1))) == (8, 4)
    assert not {tuple(x) for x in failed} & {tuple(x) for _, x in advice.runs}


def test_inputs_named_like_the_tables_own_columns_keep_their_values():
    advice = ff.suggest(ff.Study.empty({"level": (10, 20), "cost": (30, 40), "run": (50, 60)}, [1, 5]))
    assert advice.table["level"].between(10, 20).all() and set(advice.table["level_"]) == {0, 1}
    assert advice.table["cost"].between(30, 40).all() and advice.sheet["run"].between(50, 60).all()


def coarse_only(values, x):
    return ff.Study.empty({"a": (0, 1), "b": (0, 1)}, [1, 20]).with_runs(0, x, {"T": values})


def test_pivoting_is_greedy_least_squares_and_carries_on_from_fine_runs():
    x = np.random.default_rng(0).random((30, 2))
    fields = np.sin(np.outer(x[:, 0], np.linspace(0, 9, 40)) + 3 * x[:, 1:])
    expected = []
    for _ in range(6):
        basis = fields[expected].T
        misses = fields.T - basis @ np.linalg.lstsq(basis, fields.T)[0]
        expected.append(np.linalg.norm(misses, axis=0).argmax())
    study = coarse_only(fields, x)
    table = ff.suggest(study, n=6).table
    assert np.array_equal(table[["a", "b"]], x[expected])
    assert set(table["level"]) == {1} and set(table["cost"]) == {20} and set(table["also_run"]) == {""}
    later = ff.suggest(study.with_runs(1, x[expected[:2]], {"T": fields[expected[:2]]}), n=4)
    assert np.array_equal(later.table[["a", "b"]], x[expected[2:]])
    again = ff.suggest(study.with_failures(1, x[expected[0]]), n=100)
    assert len(again) == 29 and "Only 29" in again.summary
    assert len(ff.suggest(study, budget=70)) == 3 and not ff.suggest(study, budget=19)


@pytest.mark.parametrize("slope", [0, 1])
def test_pivoting_a_scalar_spreads_the_runs_out(slope):
    x = np.array([(a, b) for a in np.linspace(0, 1, 7) for b in np.linspace(0, 1, 7)])
    chosen = ff.suggest(coarse_only(300 + slope * x[:, 0], x), n=5).table[["a", "b"]].to_numpy()
    assert np.linalg.norm(x[:, None] - chosen, axis=2).min(axis=1).max() <= 0.61
