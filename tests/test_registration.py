"""Warps against their own inverses and finite differences, and registration against features of known position."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.stats import qmc

from finefield.numerics.graphs import traced
from finefield.numerics.registration import Scan, Warp, register, search, splines, trends, warps
from finefield.numerics.registration.affine import affine_controls
from finefield.numerics.registration.completion import complete
from finefield.numerics.registration.families import WarpFamily
from finefield.numerics.registration.matching import Matching
from finefield.numerics.registration.rasters import Raster
from finefield.numerics.registration.screen import motion
from finefield.numerics.registration.unseen import unseen_deviation
from finefield.study import Mesh


def grid(*counts):
    return warps.nodes([np.linspace(0, 1, count) for count in counts]).reshape(len(counts), -1).T


def scan(field, points, runs, present=None):
    designs = qmc.Halton(2, seed=0).random(runs)
    values, mesh = np.array([field(points, *design) for design in designs]), Mesh.of(points)
    if present is not None:
        values[:, ~present], mesh = np.nan, mesh.masked(present)
    return Scan(designs, values, points, mesh.interpolation)


def in_reference(found, level, places):
    """(n, axes): where one place in each run lies in the reference."""
    return np.array([each.diagonal() for each in found.warp.to_reference(found.coefficients[level], places)]).T


def random_warp(dimension):
    rng, size = np.random.default_rng(dimension), warps.SIZES[dimension]
    smooth = splines.along_axes(
        rng.normal(size=(3, dimension, *[3] * dimension)), [splines.shapes(size, False)[:, :3]] * dimension
    )
    bounds = np.array([np.arange(dimension), 2.0 + 3 * np.arange(dimension)])
    return Warp(np.arange(dimension), bounds, smooth * 0.02 / 3 ** (dimension - 1), 0.0, np.zeros((3, 1))), rng.uniform(
        -1, 1, (4, 3)
    )


def test_the_splines_are_scipys():
    places = np.linspace(0, 1, 50)
    theirs = BSpline(np.arange(-2, 8) / 5, np.eye(7), 2)
    values, slopes = splines.basis(places[None], 7)
    assert pytest.approx(theirs(places), abs=1e-12) == values.T
    assert pytest.approx(theirs(places, 1), abs=1e-12) == slopes.T


@pytest.mark.parametrize("dimension", [1, 2, 3, 4])
def test_a_warp_and_its_inverse_undo_each_other_and_trace(dimension):
    warp, coefficients = random_warp(dimension)
    axes = [np.linspace(0.8 * low + 0.2 * high, 0.2 * low + 0.8 * high, 4) for low, high in warp.bounds.T]
    start = warps.nodes(axes).reshape(dimension, -1)
    points = warp.to_mesh(coefficients, axes)[0].reshape(dimension, -1).T
    assert np.abs(points.T - start).max() > 0.01
    back = np.array(warp.to_reference(coefficients, points))
    assert back[:, 0] == pytest.approx(start, abs=5e-4 if dimension < 4 else 5e-3)
    graph = traced(lambda tracer: {"last": warp.to_reference(tracer.input("c", "n", 3), points)[-1]})
    assert graph("last", c=coefficients)[0] == pytest.approx(back[-1], abs=1e-10)
    assert np.array(warp.to_reference(coefficients, points[2:3])) == pytest.approx(back[..., 2:3], abs=1e-12)


@pytest.mark.parametrize(("counts", "rigid"), [((200,), ()), ((60, 50), ()), ((60, 7), (1,)), ((7, 60), (0,))])
def test_the_misfits_gradient_matches_finite_differences(counts, rigid):
    rng, dimension, rigid = np.random.default_rng(0), len(counts), frozenset(rigid)
    runs = scan(lambda p, a, b: np.tanh((p.sum(1) / dimension - 0.3 - 0.3 * a) / 0.15) + b * p[:, 0], grid(*counts), 10)
    raster, terms = Raster.of(runs, runs.bounds, rigid=rigid), trends.terms(runs.designs)
    guide = np.zeros((10, dimension, *[5] * dimension))
    family = WarpFamily(guide, terms[:, 1:3], np.ones(2), 3, frozenset(), rigid)
    axes = raster.spread(np.array([[-0.3], [1.3]]).repeat(dimension, axis=1), [45] * dimension)
    matching = Matching(raster, axes, family, terms[:, 3:] @ terms[:, 3:].T / 10)
    amounts = 0.01 * rng.normal(size=len(family.strain))
    gradient = 2 * matching._gradient(matching._try(amounts))
    differences = [
        (matching._try(amounts + step).misfit - matching._try(amounts - step).misfit) / 4e-4
        for step in 2e-4 * np.eye(len(amounts))
    ]
    assert np.linalg.norm(gradient - differences) < 0.02 * np.linalg.norm(gradient)


def test_a_front_is_carried_on_through_a_hole_and_flat_parts_stay_flat():
    designs, x = qmc.Halton(2, seed=0).random(20), np.linspace(0, 1, 80)
    true = np.tanh((x - 0.5) / 0.03) * (1 + designs[:, :1]) + np.sin(9 * designs[:, 1:])
    seen = np.abs(x - np.linspace(0.1, 0.9, 20)[:, None]) > 0.08
    values = np.where(seen, true, 99.0)
    complete(designs, values, seen)
    assert np.abs(values - true).max() < 0.3  # of steps of 2 to 4
    assert values[:, :20] == pytest.approx(true[:, :20], abs=1e-4)


def test_a_curve_goes_on_as_the_one_run_that_reaches_further_does():
    designs, x = qmc.Halton(2, seed=0).random(20), np.linspace(0, 1, 200)
    true = np.sin(20 * x) + 0.1 * designs[:, :1]
    seen = x <= np.r_[1, np.linspace(0.5, 0.7, 19)][:, None]
    values = np.where(seen, true, 99.0)
    complete(designs, values, seen)
    assert values == pytest.approx(true, abs=1e-3)


def test_a_front_across_a_plane_is_carried_on_through_a_hole():
    designs, x = qmc.Halton(2, seed=0).random(20), np.linspace(0, 1, 80)[:, None] + np.zeros(5)
    true = np.tanh((x - 0.5) / 0.03) * (1 + designs[:, :1, None]) + np.sin(9 * designs[:, 1:, None])
    seen = np.abs(x - np.linspace(0.1, 0.9, 20)[:, None, None]) > 0.08
    values = np.where(seen, true, 99.0)
    complete(designs, values, seen)
    assert np.abs(values - true).max() < 0.3  # of steps of 2 to 4


@pytest.mark.parametrize("seed", range(5))
def test_affine_warps_keep_count_of_waves_that_move_by_more_than_their_spacing(seed):
    designs, x = qmc.LatinHypercube(2, rng=seed).random(40), np.linspace(0, 1, 300)
    number, phase = 22 + 8 * designs[:, :1], 3 * designs[:, 1:]
    controls = affine_controls(designs, Raster((x,), np.sin(number * x + phase), np.ones(300)))
    phases = number * warps.forward(controls, [x])[:, 0] + phase
    assert np.ptp(number + phase) > 2 * np.pi and np.ptp(phases, axis=0).max() < 1.5
    assert controls.mean(axis=0) == pytest.approx(0, abs=1e-9)


def fronts(designs):
    a, b = np.transpose(designs)
    return 0.15 + 0.25 * a + 0.05 * b**2, 0.6 + 0.1 * a + 0.2 * b


def two_fronts(width, lag=0.0):
    """The second one fades away, and `lag` misplaces both."""

    def field(points, a, b):
        first, second = (np.tanh((points[:, 0] - place + lag * a) / width) for place in fronts([a, b]))
        return (1 + b) * first + (1.05 - a) * second

    return field


@pytest.fixture(scope="module")
def curves():
    scans = [scan(two_fronts(0.03, lag=0.04), grid(60), 30), scan(two_fronts(0.006), grid(300) ** 1.2, 14)]
    return scans, register(scans)


def test_two_fronts_are_lined_up_though_the_coarse_level_smears_and_misplaces_them(curves):
    scans, found = curves
    for places in fronts(scans[1].designs):
        assert places.std() > 0.05
        usual = in_reference(found, 1, places[:, None]).mean(axis=0)
        assert (found.warp.to_mesh(found.coefficients[1], [usual]).ravel() - places).std() < 0.002
    assert (np.diff(found.warp.to_mesh(found.coefficients[1], found.axes[1])[:, 0]) > 0).all()


def test_a_warp_and_its_aligned_field_give_the_run_back(curves):
    for own, coefficients, (axis,), aligned in zip(
        curves[0], curves[1].coefficients, curves[1].axes, curves[1].aligned, strict=True
    ):
        warp = curves[1].warp
        (places,) = warp.to_reference(coefficients, own.points)
        read = np.array([np.interp(each, axis, row) for each, row in zip(places, aligned, strict=True)])
        errors = warp.origin + warp.gain(coefficients) * (read - warp.origin) - own.values
        assert errors.std() < 0.01 * own.values.std()


def test_units_and_the_order_of_points_change_nothing(curves):
    scans, found = curves
    other = []
    for own in scans:
        points = 5 + 1000 * own.points[::-1]
        other.append(Scan(own.designs, 1e-6 * (32 + 1.8 * own.values[:, ::-1]), points, Mesh.of(points).interpolation))
    again, places = register(other), fronts(scans[1].designs)[0][:, None]
    assert (in_reference(again, 1, 5 + 1000 * places) - 5) / 1000 == pytest.approx(
        in_reference(found, 1, places), abs=1e-9
    )


def test_a_spot_is_followed_over_a_masked_cloud_in_a_plane_in_space_and_its_height_taken_out():
    def centre(a, b):
        return np.array([0.25 + 0.5 * a, 0.3 + 0.3 * b, 2 + 0 * a]).T

    def spot(points, a, b):
        return 300 + (1 + 3 * a) * np.exp(-((points - centre(a, b)) ** 2).sum(axis=1) / 0.1**2)

    points = np.column_stack([qmc.Halton(2, seed=1).random(900), np.full(900, 2.0)])
    runs = scan(spot, points, 14, present=points[:, :2].sum(axis=1) < 1.7)
    found = register([runs])
    assert in_reference(found, 0, centre(*runs.designs.T)).std(axis=0).max() < 0.006
    assert np.log(found.warp.gain(found.coefficients[0])[:, 0] / (1 + 3 * runs.designs[:, 0])).std() < 0.05
    assert np.isfinite(found.aligned[0]).all()


def still(signs):
    return not (signs.near or signs.far)


def test_the_screen_passes_over_what_cannot_gain():
    rng, plane = np.random.default_rng(0), grid(30, 20)
    moving = scan(two_fronts(0.02), plane, 20)
    assert motion([moving]).far
    assert still(motion([scan(lambda p, a, b: (1 + a) * np.tanh((p[:, 0] - 0.5) / 0.02) + b * p[:, 1], plane, 20)]))
    assert not motion([scan(lambda p, a, b: a + b * p[:, 0] + rng.normal(0, 0.05, len(p)), plane, 20)]).far
    assert still(motion([replace(moving, values=np.ones_like(moving.values))]))
    assert still(motion([moving.some(4)]))
    turn = np.linspace(0, 6, 2000)
    assert still(motion([scan(two_fronts(0.02), np.column_stack([np.cos(turn), np.sin(turn)]), 20)]))


def test_waves_and_heaters_are_not_searched_as_fronts_but_a_front_beside_a_steep_layer_is():
    line = np.linspace(0, 1, 200)[:, None]

    def signs(field):
        return motion([scan(lambda p, a, b: field(p[:, 0], a, b), line, 20)])

    def heater(x, at, power):
        return max(power - 0.3, 0) * np.exp(-(((x - at) / 0.04) ** 2))

    waves = signs(lambda x, a, b: np.sin((30 + 30 * a) * x + 6 * b))
    assert waves.passing == pytest.approx(1 - 8 / np.pi**2, abs=0.03) and not waves.far
    assert still(signs(lambda x, a, b: heater(x, 0.2, a) + heater(x, 0.7, b)))
    beside = signs(lambda x, a, b: 5 * (1 + b) * np.exp(-x / 0.02) + np.tanh((x - 0.3 - 0.4 * a) / 0.02))
    assert beside.far and beside.apart < beside.passing / 2


def test_waves_get_the_full_search_only_on_request_and_if_a_stiff_warp_helps(monkeypatch):
    train = scan(lambda p, a, b: (1 + b) * np.sin((20 + 8 * a) * p[:, 0]), grid(200), 20)
    tones = scan(lambda p, a, b: np.sin((15 + 12 * a) * p[:, 0]) + np.sin((35 + 14 * b) * p[:, 0]), grid(200), 20)
    searched = []
    monkeypatch.setattr(search, "far", lambda level, plain: searched.append(level) or plain)
    assert motion([tones]).waves
    assert register([train]) is None and register([tones], waves=True) is None and not searched
    assert register([train], waves=True) is None and searched


def test_a_coarse_level_that_misplaces_every_front_shares_its_reference_with_the_fine_one():
    scans = [scan(lambda p, a, b: two_fronts(0.02)(p - 0.05, a, b), grid(80), 30), scan(two_fronts(0.02), grid(300), 6)]
    found = register(scans)
    for coarse, fine in zip(*(fronts(each.designs) for each in scans), strict=True):
        usual = in_reference(found, 0, coarse[:, None] + 0.05).mean()
        assert in_reference(found, 1, fine[:, None]).mean() == pytest.approx(usual, abs=0.01)


def test_what_no_run_reaches_is_taken_from_the_level_below():
    designs, x = qmc.Halton(2, seed=0).random(6), np.linspace(0, 1, 80)
    below = np.sin(20 * x) * (1 + designs[:, :1])
    true, seen = 0.8 * below + 3, np.tile(x < 0.7, (6, 1))
    values = np.where(seen, true, 99.0)
    complete(designs, values, seen, below)
    assert values == pytest.approx(true, abs=0.01)


def test_a_mismatch_with_the_level_below_at_a_curves_end_is_not_carried_on():
    designs, x = qmc.Halton(2, seed=0).random(6), np.linspace(0, 1, 400)
    below, true, seen = np.sin(40 * x) + 0 * designs[:, :1], np.sin(41 * x) + 3, np.tile(x < 0.63, (6, 1))
    values = np.where(seen, true, 99.0)
    complete(designs, values, seen, below)
    assert (true - 3 - below[0])[seen[0]][-1] > 0.5
    assert values[:, x > 0.685].mean(axis=1) == pytest.approx(3, abs=0.05)


def test_only_what_no_fine_run_saw_is_in_doubt():
    x, y = warps.nodes([np.linspace(0, 1, 101), np.linspace(0, 1, 21)])
    field = 10 * np.minimum(x, 0.8) + 0 * y  # which goes on flat from where the coarse runs end
    deviation = unseen_deviation(field, 0 * x, [(x < 0.805)[::2, ::2], x < 0.505])[:, 10]
    assert not deviation[:52].any() and (np.diff(deviation[84:]) > 0).all()
    assert deviation[71] == pytest.approx(10 * 0.2 * 0.2 / 2) and deviation[90] > 1


def test_levels_that_are_constant_or_have_few_runs_take_the_warps_of_another():
    full = scan(two_fronts(0.03), grid(60), 12)
    found = register([replace(full, values=np.ones_like(full.values)), full, full.some(2)])
    assert found.coefficients[0] == pytest.approx(found.coefficients[1])
    assert found.coefficients[2] == pytest.approx(found.coefficients[1][[0, -1]])
    assert in_reference(found, 1, fronts(full.designs)[0][:, None]).std() < 0.01
