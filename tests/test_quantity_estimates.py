import numpy as np
import pytest
from scipy.stats import qmc

import finefield as ff
from finefield.quantities import Quantity, estimator

S = np.linspace(0, 1, 1500)


def hump(x):
    return 300 + 20 * x[:, :1] * np.exp(-30 * (S - 0.2 - 0.6 * x[:, 1:]) ** 2) + 3 * np.sin(4 * x[:, :1] + S)


@pytest.fixture(scope="module")
def emulator():
    x = qmc.Sobol(2, rng=1).random(32)
    fine = np.where(S > 0.99, np.nan, hump(x[:14]))
    study = ff.Study.from_arrays([x, x[:14]], {"T": [0.8 * hump(x) + 4 * S * x[:, 1:], fine]}, {"T": [S, S]})
    return ff.fit(study, "rna")


@pytest.fixture
def from_the_field(monkeypatch):
    """This hump moves, and its height would otherwise be learned from the runs' own."""
    monkeypatch.setattr("finefield.quantities.gauge_choice._CHANCE", 0)


DESIGNS = 0.05 + 0.9 * np.random.default_rng(0).random((300, 2))
TEXTS = ["mean(T)", "max(T)", "min(T, x=(0.2, 0.6))", "std(T)", "at(T, x=0.5)", "integral(T) * x1 - max(abs(T))"]


@pytest.mark.parametrize("text", TEXTS)
def test_coefficients_give_what_whole_fields_do(emulator, text, from_the_field):
    fields = {"T": emulator.predict(DESIGNS)["T"].mean}
    expected = Quantity.of(text, emulator.study).from_fields(DESIGNS, fields)
    quantity = estimator(emulator, text)
    np.testing.assert_allclose(quantity.mean(DESIGNS), expected, rtol=1e-6)
    np.testing.assert_allclose(quantity.estimate(DESIGNS).mean, expected, rtol=1e-5)


@pytest.mark.parametrize("text", TEXTS)
def test_intervals_hold_the_truth_without_being_loose(emulator, text):
    quantity = estimator(emulator, text)
    truth = quantity.quantity.from_fields(DESIGNS, {"T": hump(DESIGNS)})
    estimate = quantity.estimate(DESIGNS)
    low, high = estimate.interval(0.95)
    assert np.mean((low <= truth) & (truth <= high)) > 0.85
    assert np.median(estimate.std) < 10 * np.sqrt(np.mean((estimate.mean - truth) ** 2))


@pytest.mark.parametrize("text", ["mean(T)", "at(T, x=0.3) - at(T, x=0.35)", "mean(T) / at(T, x=0.6)"])
def test_deviation_agrees_with_sampling_the_coefficients(emulator, text):
    model, quantity, x = emulator.models["T"], estimator(emulator, text), DESIGNS[:1]
    draws = model.draw(model.latent(emulator.study.to_unit(x))[[0] * 20_000], np.random.default_rng(0))
    sampled = quantity.mean_from(np.repeat(x, 20_000, axis=0), {model: draws}).std()
    assert quantity.estimate(x).std[0] / quantity.leave_one_out.factor == pytest.approx(sampled, rel=0.05)


def test_a_square_is_not_certain_at_its_foot(emulator):
    plain = estimator(emulator, "mean(T)").estimate(DESIGNS[:1])
    square = estimator(emulator, f"(mean(T) - {plain.mean[0]:.17g})^2")
    low, high = square.estimate(DESIGNS[:1]).interval()
    assert low[0] == 0
    assert high[0] > plain.std[0] ** 2


def test_narrowing_reads_few_points_and_is_exact_where_it_looked(emulator, from_the_field):
    whole = estimator(emulator, "max(T)")
    narrow = whole.narrowed(DESIGNS[:20]).narrowed(DESIGNS[20:30])
    assert max(len(points) for points in narrow.shortlists.values()) <= 60
    np.testing.assert_allclose(narrow.estimate(DESIGNS[:30]).interval(), whole.estimate(DESIGNS[:30]).interval())
    assert (narrow.mean(DESIGNS) <= whole.mean(DESIGNS) + 1e-9).all()
    assert narrow.narrowed(DESIGNS[:30]) is narrow


def test_a_quantity_of_inputs_is_certain(emulator):
    estimate = estimator(emulator, "x1 + x2").estimate([[0.25, 0.5]])
    assert [end.item() for end in estimate.interval()] == [0.75, 0.75]
    assert (estimate.chance_below(0.7).item(), estimate.chance_below(0.8).item()) == (0, 1)


def test_a_scalar_fitted_in_logarithms_has_a_positive_interval():
    coarse, fine = np.linspace(0, 1, 12), np.linspace(0, 1, 5)
    fields = {"H": [np.exp(-12 * coarse + np.sin(5 * coarse)), np.exp(-12 * fine + np.cos(6 * fine))]}
    quantity = estimator(ff.fit(ff.Study.from_arrays([coarse, fine], fields)), "H")
    estimate = quantity.estimate(np.linspace(0.1, 0.9, 7))
    assert (estimate.interval(0.999)[0] > 0).all()
    assert estimate.chance_below(estimate.quantile(0.9)[0])[0] == pytest.approx(0.9)
