import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import finefield as ff
from benchmarks import problems
from finefield.analysis.calibration import calibrate
from finefield.analysis.distributions import KINDS, Scatter, read_scatter, scattered, sobol_points
from finefield.analysis.scatter import propagate, spread_map
from finefield.analysis.sensitivity import sensitivity_map
from finefield.analysis.tempering import temper

MIDDLE = {"a": 2, "b": 2}
S = np.linspace(0, 1, 5)


def test_ishigami_indices():
    x = np.pi * (2 * stats.qmc.Sobol(3, rng=0).random(256) - 1)
    y = np.sin(x[:, 0]) + 7 * np.sin(x[:, 1]) ** 2 + 0.1 * x[:, 2] ** 4 * np.sin(x[:, 0])
    table = ff.sensitivity(ff.fit(ff.Study.from_arrays([x], {"y": [y]}), "fine-only"), "y").table
    for column, known in {"first_order": [0.3139, 0.4424, 0], "total": [0.5576, 0.4424, 0.2437]}.items():
        np.testing.assert_allclose(table[column], known, atol=0.015)
        assert ((table[f"{column}_low"] <= known) & (known <= table[f"{column}_high"])).all()


@pytest.mark.parametrize("text", ["at(F, s=0)", "min(F)", "at(F, s=0) - 300", "0 * a"])
def test_trial_constant_output(plate_emulator, text):
    result = ff.sensitivity(plate_emulator, text, samples=64)
    assert not result.varies
    assert "does not vary" in result.summary
    assert (result.table == 0).all(axis=None)


def test_a_small_effect_on_a_large_offset_is_still_ranked(plate_emulator):
    result = ff.sensitivity(plate_emulator, "at(F, s=1) + 1e8", samples=512)
    np.testing.assert_allclose(result.table["total"], [0.8, 0.2], atol=0.01)


def test_the_map_has_the_exact_shares_and_agrees_with_salib_at_a_point(plate_emulator):
    maps = sensitivity_map(plate_emulator, "F", samples=512)
    assert maps.varies.tolist() == [False, True, True, True, True]
    np.testing.assert_allclose(maps.first_order["a"], (S > 0) * 4 / (4 + S**2), atol=0.01)
    point = ff.sensitivity(plate_emulator, "at(F, s=0.5)", samples=512).table
    np.testing.assert_allclose([maps.total[name][2] for name in "ab"], point["total"], atol=1e-6)


def test_held_inputs_get_no_share_and_wide_ranges_are_flagged(plate_emulator):
    result = ff.sensitivity(plate_emulator, "max(F)", {"a": 2, "b": (1, 5)}, samples=256)
    np.testing.assert_allclose(result.table["total"], [0, 1], atol=0.03)
    assert "outside the runs" in result.notes[0]


@pytest.mark.parametrize("bounds", [{"c": (0, 1)}, {"a": (3, 1)}, {"a": "wide"}, {"a": 1, "b": 1}, {"a": (1, np.inf)}])
def test_bad_ranges_are_refused(plate_emulator, bounds):
    with pytest.raises(ff.FinefieldError):
        ff.sensitivity(plate_emulator, "max(F)", bounds)


@given(st.sampled_from(KINDS), st.floats(1, 3), st.floats(0.01, 0.2), st.booleans())
def test_scatter_has_the_stated_mean_and_width(plate, kind, nominal, width, relative):
    built = scattered(plate, np.array([[nominal, 2]]), {"a": Scatter(kind, width, relative)}, 1024)[0]
    deviation = width * (nominal if relative else 1) / {"uniform": np.sqrt(3), "triangular": np.sqrt(6)}.get(kind, 1)
    assert built[:, 0].mean() == pytest.approx(nominal, abs=0.01 * deviation)
    assert built[:, 0].std() == pytest.approx(deviation, rel=0.02)
    assert (built[:, 1] == 2).all()


def test_tolerances_are_read_as_people_type_them(plate):
    assert read_scatter(plate, {"a": "± 2 %", "b": "Normal 1e-2"}) == {
        "a": Scatter("uniform", 0.02, True),
        "b": Scatter("normal", 0.01),
    }
    for bad in ({"a": "0,5"}, {"a": -1}, {"a": "wobbly 2"}, {"c": 1}, {"a": np.nan}):
        with pytest.raises(ff.FinefieldError):
            read_scatter(plate, bad)


def test_spread_and_chances_match_the_closed_form(plate_emulator):
    scatter, law = {"a": "normal 0.1", "b": "normal 0.2"}, stats.norm(330, np.sqrt(2))
    spread = propagate(plate_emulator, MIDDLE, scatter, limits="327 <= max(F) <= 332")
    row = spread.table.loc["max(F)"]
    np.testing.assert_allclose(
        list(row[["mean", "std", "low", "high"]]), [330, law.std(), *law.interval(0.95)], atol=0.04
    )
    np.testing.assert_allclose(spread.limits["chance"], [law.cdf(327), law.sf(332)], atol=0.004)
    assert spread.chance == pytest.approx(law.cdf(327) + law.sf(332), abs=0.005)
    maps = spread_map(plate_emulator, "F", MIDDLE, scatter)
    np.testing.assert_allclose(maps.mean, 300 + 20 * S + 10 * S**2, atol=0.02)
    np.testing.assert_allclose(maps.deviation, np.hypot(S, S**2), atol=0.02)


def test_the_chance_of_breaking_a_limit_includes_the_emulators_error(curves):
    emulator = ff.fit(curves, "fine-only")
    predicted = emulator.predict({"x": 0.5})["H"]
    limit = f"H <= {(predicted.mean + predicted.std)[0]}"
    chances = propagate(emulator, {"x": 0.5}, {"x": 1e-6}, limits=limit, samples=64).limits.iloc[0]
    assert chances["from_scatter"] == 0
    assert 0.05 < chances["chance"] < 0.4


def test_scatter_past_the_runs_is_flagged(plate_emulator):
    spread = propagate(plate_emulator, {"a": 3, "b": 2}, {"a": 0.5}, "max(F)", samples=256)
    assert spread.outside == pytest.approx(0.5, abs=0.02)
    assert "outside the runs" in spread.notes[0]


def test_tempering_weighs_two_peaks():
    def log_likelihood(u):
        peaks = (
            np.log(weight) + stats.norm.logpdf(u, centre, 0.01).sum(axis=1) for weight, centre in [(1, 0.2), (3, 0.7)]
        )
        return np.logaddexp(*peaks)

    *_, particles = temper(log_likelihood, sobol_points(2048, 2, 0), 0)
    upper = particles[particles[:, 0] > 0.5]
    assert len(upper) / len(particles) == pytest.approx(0.75, abs=0.05)
    np.testing.assert_allclose(upper.std(axis=0), 0.01, rtol=0.1)


def test_the_posterior_of_a_linear_model_matches_the_closed_form(plate_emulator):
    slopes, truth = np.array([[5, 1.25], [10, 5]]), np.array([1.8, 2.2])
    values = 300 + slopes @ truth
    posterior = calibrate(plate_emulator, {"at(F, s=0.5)": (values[0], 0.2), "at(F, s=1)": (values[1], 0.2)})
    assert posterior.explained
    assert "too narrow" not in repr(posterior)
    np.testing.assert_allclose(posterior.table["mean"], truth, atol=0.02)
    np.testing.assert_allclose(posterior.samples.cov(), 0.04 * np.linalg.inv(slopes.T @ slopes), rtol=0.2)


def test_known_inputs_are_recovered_at_the_stated_rate_when_the_emulator_is_the_main_error():
    s, rng = np.linspace(0, 1, 9), np.random.default_rng(0)

    def field(x):
        return 3 * x[:, :1] * (1 - s) + 2 * x[:, 1:] * s + 0.3 * np.sin(7 * x[:, :1] * x[:, 1:] + 3 * s)

    inside, widths, warned = [], [], []
    for seed in range(24):
        x = stats.qmc.Sobol(2, rng=seed).random(16)
        emulator = ff.fit(ff.Study.from_arrays([x], {"T": [field(x)]}, {"T": [s]}), "fine-only")
        truth = rng.uniform(*emulator.study.run_range)
        values = field(truth[None])[0] + rng.normal(0, 0.002, len(s))
        found = calibrate(emulator, {f"at(T, x={s[i]})": (values[i], 0.002) for i in (0, 4, 8)}, samples=128)
        ends = found.interval(0.9)
        warned.append("intervals may be too narrow" in repr(found))
        inside.append((ends["low"] <= truth) & (truth <= ends["high"]))
        widths.append(ends["high"] - ends["low"])
    assert np.mean(inside) >= 0.8
    assert np.median(widths) < 0.3
    assert np.mean(warned) > 0.5


def test_many_precise_sensors_do_not_make_the_intervals_too_narrow():
    inside, rng = [], np.random.default_rng(0)
    for study, designs, fields in problems.cases("layer", 40, 10, 2):
        emulator, (low, high), places = ff.fit(study, "sc"), study.run_range, study.mesh("y").points[:, 0]
        for run in np.flatnonzero(((low <= designs) & (designs <= high)).all(axis=1))[:6]:
            measured = {f"at(y, x={places[i]})": (rng.normal(fields[run, i], 1e-5), 1e-5) for i in range(4, 200, 8)}
            found, truth = calibrate(emulator, measured, samples=128), designs[run]
            inside.append([(ends.low <= truth) & (truth <= ends.high) for ends in map(found.interval, (0.5, 0.95))])
    half, most = np.mean(inside, axis=(0, 2))
    assert 0.35 <= half <= 0.7 and most >= 0.85


def test_calibration_says_when_nothing_fits_and_when_little_is_learnt(plate_emulator):
    impossible = calibrate(plate_emulator, {"max(F)": (400, 1)}, samples=128)
    assert not impossible.explained
    assert "No design" in impossible.summary
    assert "near an end of the range" in calibrate(plate_emulator, {"max(F)": (345.5, 0.5)}, samples=256).notes[0]
    assert "say little about b" in calibrate(plate_emulator, {"at(F, s=0.25)": (305.6, 0.1)}, samples=256).summary


@pytest.mark.parametrize("measured", [{}, {"max(F)": 330}, {"max(F)": (330, 0)}, {"max(G)": (330, 1)}])
def test_bad_measurements_are_refused(plate_emulator, measured):
    with pytest.raises(ff.FinefieldError):
        calibrate(plate_emulator, measured)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("sensitivity", ["max(F)"]),
        ("sensitivity_map", ["F"]),
        ("propagate", [[2, 2], {"a": 0.1}]),
        ("spread_map", ["F", [2, 2], {"a": 0.1}]),
        ("calibrate", [{}]),
    ],
)
def test_a_study_in_place_of_an_emulator_is_named(plate, name, arguments):
    with pytest.raises(ff.FinefieldError, match="needs an emulator, not a study"):
        getattr(ff, name)(plate, *arguments)
