"""Arithmetic within reductions, shares, places and times: on a series, predicted, traced and optimised."""

import numpy as np
import pytest

import finefield as ff
from benchmarks.common import SHARED
from finefield.numerics.graphs import traced
from finefield.quantities import Constraint, Quantity, estimator
from tests.shaped import unit_cells

POINTS, CELLS = unit_cells(5, 3)
MESH = ff.Mesh.of(POINTS * [3, 2], cells=CELLS, units="m", parts={"end": np.flatnonzero(POINTS[:, 0] == 1)})
TIMES = np.array([0.0, 5, 10, 20, 40])
X = MESH.points[:, 0]


def solved(a):
    """T = 300 + a t (1 + x) / 4 on a plate of 3 x 2, where U = a (3, 4) x and the current is a t."""
    rise = np.multiply.outer(a, TIMES)
    flow = np.multiply.outer(np.outer(a, X), [3, 4])
    return {"T": 300 + np.multiply.outer(rise, 1 + X) / 4, "U": flow, "current": rise, "loss": a**2}


def study_of(a, solve=solved):
    return ff.Study.from_arrays(
        [a],
        {name: [values] for name, values in solve(a).items()},
        {"T": [MESH], "U": [MESH]},
        ["a"],
        {"T": "K", "U": "m/s", "current": "A", "time": "s"},
        times={"T": [TIMES], "current": [TIMES]},
    )


STUDY = study_of(np.array([2.0, 1.0, 0.5]))


@pytest.mark.parametrize(
    ("text", "expected", "unit"),
    [
        ("max(T)", 380, "K"),
        ("max(norm(U))", 30, "m/s"),
        ("max(T, time=7.5)", 315, "K"),
        ("max(T, t=(0, 15))", 330, "K"),
        ("min(T, time=(15, end))", 307.5, "K"),
        ("mean(T, time=end)", 350, "K"),
        ("mean(T)", 325, "K"),
        ("max(mean(T))", 350, "K"),
        ("mean(max(T), time=(10, 30))", 340, "K"),
        ("max(max(T) - min(T))", 60, "K"),
        ("max(T - mean(T), time=20)", 15, "K"),
        ("at(T, x=1, z=1, time=15)", 315, "K"),
        ("max(at(T, x=1, z=1))", 340, "K"),
        ("at(mean(T, part=end), time=end)", 380, "K"),
        ("volume(T)", 6, "m²"),
        ("integral(T - 300)", 6 * 25 * 40, "K·m²·s"),
        ("integral(T, time=end)", 6 * 350, "K·m²"),
        ("max(integral(T, part=end))", 760, "K·m"),
        ("integral(current * mean(U_x))", 1600 * 9, "A·m"),
        ("max(T * current / U_x, x=3)", 380 * 80 / 18, "K·A·s/m"),
        ("max(T - time)", 340, ""),
        ("duration(T)", 40, "s"),
        ("duration(max(T) > 330)", 25, "s"),
        ("duration(current < 30, time=(5, 20))", 10, "s"),
        ("share(T > 350, time=end)", 0.5, ""),
        ("max(volume(T > 350))", 3, "m²"),
        ("percentile(T, 90, time=end)", 374, "K"),
        ("median(max(T))", 340, "K"),
        ("argmax(T, time) + argmax(mean(T))", 80, "s"),
        ("argmax(T, x)", 3, "m"),
        ("first_time(max(T) >= 330)", 15, "s"),
        ("first_time(max(T) >= 300)", 0, "s"),
        ("first_time(max(T) >= 330, time=(17, end))", 17, "s"),
        ("first_time(current > 14 + a)", 8, "s"),
        ("first_time(mean(T) - 300 >= 0.9 * (mean(T, time=end) - 300))", 36, "s"),
        ("first_time(max(T) >= 400)", np.nan, "s"),
        ("first_time(max(T) >= 400, never=end)", 40, "s"),
        ("first_time(max(T) >= 400, never=99)", 99, "s"),
        ("at(current, time=end)", 80, "A"),
    ],
)
def test_a_series_gives_its_closed_forms(text, expected, unit):
    quantity, level = Quantity.of(text, STUDY), STUDY.levels[0]
    row = level.inputs[:, 0].argmax()
    assert quantity.from_runs(level)[row] == pytest.approx(expected, nan_ok=True)
    assert quantity.from_fields(level.inputs, level.values)[row] == pytest.approx(expected, nan_ok=True)
    assert quantity.unit == unit


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("max(U)", r"norm\(U\)"),
        ("first_time(T > 330)", r"max\(T\) for anywhere"),
        ("first_time(max(T), 330)", r"first_time\(max\(T\) >= 350\)"),
        ("at(T, x=1, z=1)", "time=end"),
        ("max(T, time=50)", "time from 0 to 40 s"),
        ("max(T, time=(0, 60))", "stop at 40 s, so they cannot tell of 60 s"),
        ("integral(current, time=(0, 60))", "Close the window with end"),
        ("max(T - mean(T, time=(0, 60)))", "Close the window with end"),
        ("first_time(max(T) >= 0.9 * max(T))", r"time=\(start, end\)"),
        ("max(mean(T), x=1)", "reduction over space"),
        ("max(mean(T), part=end)", "reduction over space"),
        ("mean(U_x, time=end)", "no coordinate 'time'"),
    ],
)
def test_near_misses_on_a_series(text, remedy):
    with pytest.raises(ff.FinefieldError, match=remedy):
        Quantity.of(text, STUDY)


def bent(a):
    """The same, but harder to learn, and with a peak that moves."""
    fields = solved(a + 0.3 * np.sin(4 * a))
    fields["U"] = np.multiply.outer(np.exp(-((X - a[:, None]) ** 2)), [3, 4])
    return fields


@pytest.fixture(scope="module")
def emulator():
    return ff.fit(study_of(np.linspace(0.3, 3, 9), bent), "fine-only")


def assert_traced(predicted, x):
    def ends(tracer):
        return dict(zip(("low", "high"), predicted.estimate(tracer.input("x", "n", 1)).interval(), strict=True))

    assert np.allclose(traced(ends)("low", "high", x=x), predicted.estimate(x).interval(), rtol=1e-8, equal_nan=True)


KINDS = [
    "max(norm(U))",
    "integral(a * U_x * T / loss)",
    "max(std(T - 300))",
    "share(T > 315)",
    "percentile(norm(U), 70)",
    "argmax(U_x, x)",
    "first_time(max(T) >= 350)",
]


@pytest.mark.parametrize("text", KINDS)
def test_intervals_hold_new_designs_and_a_graph_gives_the_same(text, emulator):
    predicted, x = estimator(emulator, text), np.linspace(0.35, 2.95, 40)[:, None]
    truth = predicted.quantity.from_runs(study_of(x[:, 0], bent).levels[0])
    low, high = predicted.estimate(x).interval()
    both = np.isfinite(truth + low)
    assert (np.isnan(low) == np.isnan(truth)).mean() > 0.9 and np.array_equal(predicted.missing(x), np.isnan(low))
    assert ((low <= truth) & (truth <= high))[both].mean() >= 0.85
    assert np.median((high - low)[both]) < np.ptp(truth[both])
    assert_traced(predicted, x)


def test_a_few_lucky_runs_do_not_narrow_the_band_of_a_percentile(emulator):
    (gauge,) = estimator(emulator, "percentile(T, 90, time=end)").gauges.values()
    latents = {model: model.held_out.predicted for model in gauge.models}
    x = emulator.study.from_unit(gauge.model.held_out.u)
    assert gauge.fitted(x, latents, gauge.given(x).value(latents)).gain == 1


def test_an_interval_keeps_within_what_is_possible(emulator):
    x = np.linspace(0.3, 3, 30)
    assert estimator(emulator, "share(T > 320, time=end)").estimate(x).interval()[1].max() == 1
    assert estimator(emulator, "first_time(max(T) > 350, never=end)").estimate(x).interval()[1].max() == 40
    assert np.isfinite(estimator(emulator, "max(log(x * U_x))").estimate(x).interval()).all()
    assert estimator(emulator, "mean(T - 400)").estimate(x).interval()[1].max() < 0


def test_a_level_that_is_never_reached_is_late_enough_but_not_early_enough(emulator):
    named = ff.define(emulator, {"Onset": "(first_time(max(T) >= 350))"})
    (late,) = Constraint.of("Onset >= 30", named.study)
    assert late.true_margins(STUDY.levels[0]) == pytest.approx([-5, 10, 10])
    with pytest.raises(ff.FinefieldError, match="stop at 40 s"):
        Constraint.of("Onset >= 50", named.study)
    options = {"minimize": ["a"], "population": 12, "evaluations": 150, "confidence": 0.5}
    assert ff.optimize(named, subject_to=["Onset >= 30"], **options).table["a"].iloc[0] == pytest.approx(0.3)
    result = ff.optimize(named, subject_to=["Onset <= 30"], **options)
    a = result.table["a"].iloc[0]
    assert a + 0.3 * np.sin(4 * a) == pytest.approx(50 / 30, abs=0.03)
    assert any("never=end" in note for note in result.notes)


@pytest.mark.parametrize("error", [-1e-13, 0, 1e-13])
def test_a_run_that_stops_at_a_level_reaches_it_and_does_not_pass_it(error):
    current = {"current": np.array([[0, 1, 2, 3, 7 + error]])}
    reached, passed = (Quantity.of(f"first_time(current {sign} 7)", STUDY) for sign in (">=", ">"))
    assert reached.from_fields([1.0], current) == pytest.approx([40])
    assert np.isnan(passed.from_fields([1.0], current))


def test_runs_that_end_at_different_times():
    a = np.linspace(1, 2, 7)
    times = [np.linspace(0, 10 * each, 5 + row) for row, each in enumerate(a)]
    fields = {"T": [[np.outer(t, 1 + X) for t in times]], "V": [[4 - t / t[-1] for t in times]]}
    study = ff.Study.from_arrays([a], fields, {"T": [MESH]}, times={"T": [times], "V": [times]})
    emulator = ff.fit(study, "fine-only")
    expected = {"duration(T)": 14, "mean(T, time=end)": 35, "first_time(V <= 3.5)": 7, "max(T, time=5)": 20}
    assert {text: estimator(emulator, text).estimate([1.4]).mean[0] for text in expected} == pytest.approx(
        expected, 1e-3
    )
    for text, exact in {
        "first_time(max(T) > 50)": [np.nan, 12.5],
        "duration(V < 3.5) + argmax(mean(T * V))": [16.5, 27],
        "integral(T - time)": [4.5 * 11**2, 4.5 * 18**2],
    }.items():
        assert_traced(predicted := estimator(emulator, text), x := np.array([[1.1], [1.8]]))
        assert predicted.mean(x) == pytest.approx(exact, rel=2e-3, nan_ok=True)
    with pytest.raises(ff.FinefieldError, match="never reaches the level"):
        estimator(emulator, "first_time(max(T) > 50, time=(1, end))")
    with pytest.raises(ff.FinefieldError, match="ends at 10"):
        estimator(emulator, "max(T, time=15)")
    late = estimator(emulator, "at(V, time=15)")
    assert late.missing([[1.2], [1.8]]).tolist() == [True, False] and "end before that time" in late.why_missing


def pulse(a, times):
    """(designs, times): it peaks at a time of 8 a."""
    return 300 + 60 * np.outer(1 / (8 * a), times) * np.exp(1 - np.outer(1 / (8 * a), times))


def test_intervals_hold_what_happens_between_steps():
    a, x = np.linspace(1, 2, 12), np.linspace(1.02, 1.98, 40)
    steps, dense = np.linspace(0, 30, 16), np.linspace(0, 30, 3001)
    fields = {"V": [pulse(a, steps)], "T": [np.multiply.outer(pulse(a, steps), [1, 0.5])]}
    study = ff.Study.from_arrays([a], fields, {"T": [[0.0, 1]]}, times={"T": [steps], "V": [steps]})
    emulator, exact = ff.fit(study, "fine-only"), pulse(x, dense)
    for text, truth in {
        "at(V, time=4.7)": exact[:, 470],
        "at(T, x=0, time=4.7) - 2 * at(T, x=1, time=7)": exact[:, 470] - exact[:, 700],
        "max(T)": 360 + 0 * x,
        "argmax(V)": 8 * x,
        "mean(V - at(V, time=3))": np.trapezoid(exact, dense) / 30 - exact[:, 300],
        "first_time(max(T) >= 340)": dense[(exact >= 340).argmax(axis=1)] - 0.005,
    }.items():
        predicted = estimator(emulator, text)
        (low, high), error = predicted.estimate(x).interval(), np.sqrt(np.mean((predicted.mean(x) - truth) ** 2))
        assert np.mean((low <= truth) & (truth <= high)) >= 0.85, text
        assert predicted.step_error == pytest.approx(error, rel=0.4), text
    assert_traced(predicted, x[:, None])
    assert (predicted.estimate(x, between_steps=False).std < predicted.estimate(x).std).all()
    assert estimator(emulator, "max(T, time=4)").step_error < 1e-9


@pytest.mark.parametrize("count", [6, 15])
def test_intervals_hold_a_front_that_passes_between_two_steps(count):
    def front(speed, times, s):
        return 1 - np.tanh((s - 0.1 - np.multiply.outer(speed, times)[..., None]) / 0.015)

    a, x = np.linspace(0.35, 0.7, 16), np.linspace(0.36, 0.69, 40)
    steps, dense, s = np.linspace(0, 1, count), np.linspace(0, 1, 2001), np.linspace(0, 1, 201)
    fields = {"T": [front(a, steps, s)], "V": [front(a, steps, 0.35)[..., 0]]}
    study = ff.Study.from_arrays([a], fields, {"T": [s]}, times={"T": [steps], "V": [steps]})
    emulator = ff.fit(study, "fine-only")
    for text, truth in {
        "first_time(at(T, x=0.35) >= 1)": 0.25 / x,
        "first_time(V >= 1)": 0.25 / x,
        "first_time(max(T, x=(0.34, 0.36)) >= 1)": 0.24 / x,
        "at(T, x=0.35, time=0.47)": front(x, 0.47, 0.35)[:, 0],
        "mean(T, x=0.35)": np.trapezoid(front(x, dense, 0.35)[..., 0], dense),
    }.items():
        predicted = estimator(emulator, text)
        low, high = predicted.estimate(x).interval()
        assert np.mean((low <= truth) & (truth <= high)) >= 0.85, text
        assert predicted.step_error < (0.5 * steps[1] if "first" in text else 0.7), text
    assert estimator(emulator, "mean(T)").step_error < 1e-4


def test_a_jump_over_a_short_step_is_not_taken_for_a_bend():
    a, steps = np.linspace(1, 2, 4), np.array([0, 1, 2, 2.001, 3, 4])
    study = ff.Study.from_arrays([a], {"V": [np.outer(a, steps > 2)]}, times={"V": [steps]})
    assert estimator(ff.fit(study, "fine-only"), "at(V, time=1.5)").step_error < 0.2


@pytest.mark.skipif(not (SHARED / "cases/time-series").exists(), reason="the shared cases are not here")
def test_the_time_series_case_gives_its_answers():
    emulator = ff.fit(ff.import_study(SHARED / "cases/time-series"), "fine-only")
    expected = {
        "max(T)": 380,
        "max(norm(U))": 10,
        "first_time(max(T) >= 330)": 15,
        "volume(T, part=1)": 4,
        "volume(T, part=2)": 8,
    }
    assert {text: estimator(emulator, text).mean([2])[0] for text in expected} == pytest.approx(expected, rel=1e-3)
