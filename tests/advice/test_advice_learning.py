from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import qmc

import finefield as ff
from finefield.advice import CRITERIA, criterion_map
from finefield.advice.lookahead import Lookahead
from finefield.emulators import METHODS
from finefield.examples.functions import perdikaris
from finefield.numerics.process import Process

S = np.linspace(0, 1, 9)


def wave(x, level):
    return np.sin(4 * x[:, :1] + 3 * S * x[:, 1:]) + 0.3 * level * np.cos(5 * x[:, 1:] + level * S)


def study_of(counts, costs, scale=1.0, weights=None):
    x = qmc.Sobol(2, rng=0).random(32)
    fields = {"T": [scale * wave(x[:n], level) for level, n in enumerate(counts)]}
    meshes = {"T": [ff.Mesh.of(S, weights)] * len(counts)}
    bounds = {"a": (0, scale), "b": (0, scale)}
    return ff.Study.from_arrays([scale * x[:n] for n in counts], fields, meshes, ["a", "b"], costs=costs, bounds=bounds)


@pytest.fixture(scope="module")
def three():
    return {method: ff.fit(study_of([20, 12, 6], [1, 2, 5]), method) for method in ("rna", "auto")}


@pytest.mark.parametrize("method", ["rna", "auto"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_batch_has_new_distinct_designs_with_their_true_costs(three, method, criterion):
    study = three[method].study
    advice = ff.suggest(three[method], n=6, criterion=criterion, seed=0)
    assert list(advice.table) == ["a", "b", "level", "also_run", "cost", "reason"]
    assert len(advice.table.drop_duplicates(["a", "b"])) == 6
    for row in advice.suggestions:
        lacking = [level for level in range(row.level + 1) if study.match(row.design, level)[0] < 0]
        assert list(row.levels) == lacking and row.cost == sum([1, 2, 5][level] for level in lacking)
        assert ((row.design >= 0) & (row.design <= 1)).all()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_can_advise(curves, method):
    emulator = ff.fit(curves, method)
    table = ff.suggest(emulator, n=3).table
    assert table["x"].nunique() == 3 and "nan" not in " ".join(table["reason"])
    assert table.equals(ff.suggest(emulator, n=3).table)


def with_run(chain, stage, design):
    """The same kernels, factorised afresh with one more run whose result is what was predicted."""
    links = list(chain.links)
    link, below = links[stage], replace(chain, links=links[:stage]).top(design).mean
    old = link.stage.process
    points = np.vstack([old.points, link.stage.arguments(design, below)])
    process = Process.condition(old.kernel, old.noise.min(), points, old.mean(points))
    links[stage] = replace(link, stage=replace(link.stage, process=process))
    return replace(chain, links=tuple(links))


def test_rank_one_updates_agree_with_conditioning_afresh_and_weight_the_points(trained):
    weights = 1 + 20 * S**2
    emulator = ff.fit(study_of([14, 7], [1, 3], weights=weights), "resgp", kernel="matern52")
    reference, picks = qmc.Sobol(2, rng=1).random(64), np.array([[0.1, 0.9], [0.2, 0.8]])
    variation = np.average(emulator.study.levels[1].values["T"].var(axis=0), weights=weights)

    (chain,) = trained

    def average(chain):
        return (
            np.average(emulator.models["T"].variance(chain.top(reference)), axis=1, weights=weights).mean() / variation
        )

    lookahead = Lookahead(emulator, ["T"], reference, picks)
    assert lookahead.average == pytest.approx(average(chain))
    for index, pick in enumerate(picks[:, None], len(reference)):
        coarse = with_run(chain, 0, pick)
        both = with_run(coarse, 1, pick)
        expected = average(chain) - np.array([average(coarse), average(both)])
        assert lookahead.falls()[:, index] == pytest.approx(expected, rel=0.02)
        assert lookahead.add(1, index) == [0, 1]
        assert lookahead.average == pytest.approx(average(both), rel=0.02)
        chain = both


@pytest.mark.parametrize("method", ["rna", "auto"])
def test_a_pencilled_run_removes_the_variance_at_its_design_only(three, method):
    lookahead = Lookahead(three[method], ["T"], qmc.Sobol(2, rng=1).random(16), np.array([[0.0, 1.0], [1.0, 0.0]]))
    before = lookahead.variance()[16:]
    lookahead.add(2, 16)
    assert lookahead.variance()[16] < 0.1 * before[0] and lookahead.variance()[17] > 0.5 * before[1]


def test_variance_criteria_pick_the_largest_predicted_deviation():
    x = np.array([0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.8, 0.9, 1])
    emulator = ff.fit(ff.Study.from_arrays([x], {"y": [np.sin(9 * x)]}, input_names=["x"]), "rna")
    grid = np.linspace(0, 1, 1001)
    peak = grid[emulator.predict(grid)["y"].std.argmax()]
    for criterion in ("alm", "ald", "almc"):
        assert ff.suggest(emulator, 1, criterion).table["x"][0] == pytest.approx(peak, abs=0.01)
        found = criterion_map(emulator, criterion)
        assert found.axes[0][found.values[0].argmax()] == pytest.approx(peak, abs=0.01)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_costs_decide_the_level(criterion):
    def levels(costs):
        return ff.suggest(ff.fit(study_of([24, 5], costs), "rna"), 3, criterion).table["level"]

    assert levels([1, 1e9]).max() == 0 and levels([1, 1.01]).max() == 1


def test_a_change_of_units_changes_nothing():
    plain, scaled = (ff.suggest(ff.fit(study_of([20, 8], [c, 4 * c], c), "rna")).table for c in (1.0, 1000.0))
    assert np.allclose(scaled[["a", "b", "cost"]] / 1000, plain[["a", "b", "cost"]])


def test_failed_designs_and_their_surroundings_are_avoided(three):
    emulator = three["rna"]
    for _ in range(3):
        first = ff.suggest(emulator, 1, "alm").suggestions[0]
        emulator = replace(emulator, study=emulator.study.with_failures(first.levels[0], first.design))
        later = np.array([row.design for row in ff.suggest(emulator, 4, "alm").suggestions])
        assert np.linalg.norm(later - first.design, axis=1).min() > 0.05


def test_budget_bounds_and_candidates_are_kept_to(three):
    emulator = three["rna"]
    assert ff.suggest(emulator, budget=12).cost == 12
    nothing = ff.suggest(emulator, budget=0.5)
    assert nothing.table.empty and nothing.sheet.empty and "cheapest costs 1" in nothing.summary
    table = ff.suggest(emulator, bounds={"a": (0.2, 0.3), "b": (0.5, 0.5)}).table
    assert table["a"].between(0.2, 0.3).all() and (table["b"] == 0.5).all()
    offered = np.vstack([emulator.study.levels[2].inputs, [[0.1, 0.2], [0.1, 0.2]]])
    assert ff.suggest(emulator, candidates=offered).table[["a", "b"]].to_numpy().tolist() == [[0.1, 0.2]]


def test_a_constant_output_gives_spread_designs_and_no_nan():
    x = np.linspace(0, 1, 6)
    study = ff.Study.from_arrays([x, x[::2]], {"y": [np.ones(6), np.ones(3)]}, input_names=["x"])
    advice = ff.suggest(study)
    assert advice.table["x"].nunique() == 4 and "nan" not in repr(advice)


def test_following_the_advice_learns_the_perdikaris_function():
    x, test = qmc.Sobol(1, rng=0).random(16), np.linspace(0, 1, 200)
    fields = {"y": [perdikaris(x[:13], 0), perdikaris(x[:8], 1)]}
    study, errors = ff.Study.from_arrays([x[:13], x[:8]], fields, costs=[1, 3]), []
    for _ in range(6):
        emulator = ff.fit(study, "rna")
        errors.append(np.std(emulator.predict(test)["y"].mean - perdikaris(test, 1)))
        for level, design in ff.suggest(emulator).runs:
            study = study.with_runs(level, design, {"y": perdikaris(design, level)})
    assert errors[-1] < 0.1 * errors[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "best"}, "Choose from alc"),
        ({"n": 0}, "whole number"),
        ({"n": 2.5}, "whole number"),
        ({"n": 10**9}, "1 to 256"),
        ({"budget": float("nan")}, "above zero"),
        ({"seed": -1}, "seed"),
        ({"outputs": "U"}, "no output 'U'"),
        ({"bounds": {"c": (0, 1)}}, "no input 'c'"),
        ({"bounds": {"a": (1, 0)}}, "lower first"),
        ({"bounds": {"a": (1, 1), "b": (0, 0)}}, "Every input is fixed"),
        ({"candidates": [[5.0, 5.0]]}, "within the"),
    ],
)
def test_bad_requests_are_explained(three, options, message):
    with pytest.raises(ff.FinefieldError, match=message):
        ff.suggest(three["rna"], **options)


@pytest.mark.parametrize("counts", [(3, 3), (5, 3)])
def test_a_sweep_is_settled_by_a_few_runs_between_its_values(counts):
    def solve(x):
        s = np.linspace(0, 1, 20)
        return np.sin(4 * x[:, :1] + 2 * s) * (1 + x[:, 1:]) + np.exp(-5 * (s - x[:, 1:]) ** 2)

    x, new = np.indices(counts).reshape(2, -1).T / np.subtract(counts, 1), np.random.default_rng(0).random((200, 2))
    study = ff.Study.from_arrays([x], {"y": [solve(x)]})
    first = ff.fit(study)
    advice = ff.suggest(first, 4)
    added = np.array([row.design for row in advice.suggestions])
    assert "go between them" in advice.summary
    gaps, within = np.divmod(added * np.subtract(counts, 1), 1)
    assert (np.abs(within - 0.5) < 0.3).all() and len(np.unique(gaps, axis=0)) == 4 and set(gaps[:, 1]) == {0, 1}
    second = ff.fit(study.with_runs(0, added, {"y": solve(added)}))
    before, (low, high) = (each.predict(new)["y"].interval() for each in (first, second))
    assert np.mean(high - low) < 0.6 * np.mean(before[1] - before[0])
    assert np.mean((low < solve(new)) & (solve(new) < high)) > 0.9
