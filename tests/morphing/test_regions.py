"""The morph of flat regions, against maps that have a closed form."""

import numpy as np
import pytest

import finefield as ff
from finefield.numerics.morphing import Shape, StudyMorph, folded, morph, untangle
from finefield.numerics.morphing.simplices import volumes
from tests.morphing.drawing import arc, as_points, box, elbow, ellipse, line, morphed, polygon, region, study


def places(points):
    return points[:, 0] + 1j * points[:, 1]


def node_at(points, place):
    gaps = np.abs(places(points) - place)
    assert gaps.min() < 1e-9
    return gaps.argmin()


def each(found):
    return [(fit.points, x) for fit, x in zip(found.fits, found.designs, strict=True)]


def plate(size, a, b):
    return region([box(1.4, 0.9), ellipse(0.1 + 0.15 * a, 0.25 - 0.15 * a, 0.5 * (b - 0.5))], size)


@pytest.fixture(scope="module")
def plates():
    runs = study(plate, 2, 8, 3)
    return runs, morph(*runs)


def test_an_affine_map_is_recovered_exactly():
    def matrix(a, b):
        return np.array([[1 + 0.5 * a, 0.3 * b], [0.1 - 0.2 * a, 1 - 0.3 * b]])

    def draw(size, a, b):
        own = region([polygon(0, 1, 1 + 0.8j, 0.4 + 1j, 0.9j), box(0.3, 0.2, 0.5 + 0.4j)], size * (1 + 0.2 * a))
        return Shape(own.points @ matrix(a, b) + [a, -b], own.cells)

    found = morphed(draw, 2, coarse=6, fine=2)
    undone = [(points - [a, -b]) @ np.linalg.inv(matrix(a, b)) for points, (a, b) in each(found)]
    assert np.ptp(undone, axis=0).max() < 1e-9
    assert max(fit.misfit for fit in found.fits) < 1e-9


def test_an_annulus_moves_along_its_radii_and_a_coarse_run_gives_its_true_area():
    found = morphed(lambda size, a: region([ellipse(0.5, 0.5), ellipse(0.1 + 0.2 * a, 0.1 + 0.2 * a)], size), 1)
    for points, (a,) in each(found):
        assert np.abs(np.angle(places(points) / places(found.reference.points))).max() < 0.02
        assert np.abs(places(points)).min() == pytest.approx(0.1 + 0.2 * a, rel=5e-3)
        assert volumes(points, found.reference.cells).sum() == pytest.approx(
            np.pi * (0.25 - (0.1 + 0.2 * a) ** 2), 2e-3
        )


def test_a_fillets_ends_stay_at_its_ends_however_crude_the_mesh():
    found = morphed(lambda size, a, b: region([elbow(0.25 + 0.2 * a, 0.04 + 0.2 * b)], size), 2, sizes=(0.15, 0.04))
    ends = set()
    for points, (a, b) in each(found):
        width, reach = 0.25 + 0.2 * a, 0.29 + 0.2 * a + 0.2 * b
        ends.add(tuple(node_at(points, end) for end in (width + 1j * reach, reach + 1j * width, 0, 1, 1j)))
    assert len(ends) == 1


def test_the_joint_of_two_arcs_stays_at_the_joint():
    def draw(size, a):
        small = 0.15 + 0.2 * a
        arcs = [arc(0, 0.8, 0, np.pi / 2), arc(1j * (0.8 - small), small, np.pi / 2, np.pi)]
        return region([[*arcs, *polygon(-small + 1j * (0.8 - small), -small, 0.8)[:2]]], size)

    assert len({node_at(points, 0.8j) for points, _ in each(morphed(draw, 1, coarse=6, sizes=(0.06, 0.03)))}) == 1


def test_the_joint_of_arcs_that_bend_opposite_ways_stays_at_the_joint_though_it_turns_no_angle():
    def draw(size, a):
        radius = 0.3 + 0.2 * a
        arcs = [arc(-radius, radius, 0, np.pi / 2), arc(radius * (2j - 1), radius, -np.pi / 2, -np.pi)]
        return region([[*arcs, *polygon(radius * (2j - 2), -1.2 + 2j * radius, -1.2, 0)[:3]]], size)

    assert len({node_at(points, (0.3 + 0.2 * a) * (1j - 1)) for points, (a,) in each(morphed(draw, 1, coarse=4))}) == 1


def test_a_corner_may_open_out_into_a_straight_wall():
    designs = np.array([[0], [0.25], [0.5], [0.75], [1], [0.1], [0.8]])
    shapes = [region([polygon(0, 1, 1 + (0.3 + 0.4 * a) * 1j, 0.45 + 0.5j, 0.5j)], 0.06) for (a,) in designs]
    found = morph(shapes, designs, np.arange(7) >= 5)
    assert not any(fit.fault for fit in found.fits)
    assert len({node_at(points, 0.45 + 0.5j) for points, _ in each(found)}) == 1


def test_a_hole_that_stretches_through_a_circle_does_not_turn_and_the_wall_follows_it(plates):
    _, found = plates
    rim = [node for node in np.unique(found.reference.boundary) if abs(places(found.reference.points)[node]) < 0.4]
    wall = np.abs(places(found.reference.points) - 0.45j).argmin()
    angles, offsets = [], []
    for points, (a, b) in each(found):
        angles.append(places((points[rim] - [0.5 * (b - 0.5), 0]) / [0.1 + 0.15 * a, 0.25 - 0.15 * a]))
        offsets.append((0.5 * (b - 0.5), points[wall, 0]))
    assert np.abs(np.array(angles) - angles[-1]).max() < 0.05
    assert np.polyfit(*np.transpose(offsets), 1)[0] > 0.5


def test_a_slender_body_keeps_its_tip_as_it_turns():
    found = morphed(lambda size, a: region([box(1.4, 1), ellipse(0.3, 0.08, 0, 1.4 * (a - 0.5))], size), 1, coarse=8)
    rim = [node for node in np.unique(found.reference.boundary) if abs(places(found.reference.points)[node]) < 0.4]
    undone = np.array([places(points[rim]) * np.exp(-1.4j * (a - 0.5)) for points, (a,) in each(found)])
    assert np.abs(undone - undone[-1]).max() < 0.015


def test_a_square_that_turns_past_its_symmetry_keeps_its_corners():
    found = morphed(lambda size, a: region([box(0.6, 0.6, 0, 4 * a)], size), 1, coarse=16, fine=2)
    assert len({node_at(points, (0.3 + 0.3j) * np.exp(4j * a)) for points, (a,) in each(found)}) == 1


def test_equal_holes_that_move_further_than_their_spacing_are_not_confused():
    def centres(a):
        return 0.22 * np.exp(1j * (2.6 * a + np.arange(3) * 2 * np.pi / 3))

    found = morphed(lambda size, a: region([ellipse(0.5, 0.5), *(ellipse(0.07, 0.07, c) for c in centres(a))], size), 1)
    owners = {tuple(np.flatnonzero(np.abs(places(points) - centres(a)[0]) < 0.072)) for points, (a,) in each(found)}
    assert len(set.intersection(*map(set, owners))) > 10


def test_the_border_between_named_parts_is_kept():
    found = morphed(lambda size, a, b: region([box(1, 1)], size, box(0.2 + 0.3 * a, 0.3, 0.3 * (b - 0.5))), 2, coarse=8)
    for points, (a, b) in each(found):
        arms = points[found.reference.parts["core"]] - [0.3 * (b - 0.5), 0]
        np.testing.assert_allclose([arms.max(axis=0), -arms.min(axis=0)], [[0.1 + 0.15 * a, 0.15]] * 2, atol=1e-9)
        others = np.abs(points[found.reference.parts["rest"]] - [0.3 * (b - 0.5), 0]) / [0.1 + 0.15 * a, 0.15]
        assert others.max(axis=1).min() > 1 - 1e-9


def test_a_named_piece_of_a_wall_keeps_its_ends():
    def draw(size, a):
        own = region([polygon(0, 0.2 + 0.6 * a, 1, 1 + 0.5j, 0.5j)], size)
        inlet = (own.points[:, 1] < 1e-9) & (own.points[:, 0] < 0.2 + 0.6 * a + 1e-9)
        return Shape(own.points, own.cells, {"inlet": np.flatnonzero(inlet)})

    found = morphed(draw, 1, coarse=5, fine=2)
    for points, (a,) in each(found):
        assert points[found.reference.parts["inlet"]].max(axis=0) == pytest.approx([0.2 + 0.6 * a, 0], abs=1e-9)


def test_pieces_that_lie_flat_in_space_keep_their_height():
    def draw(size, a):
        own = region([box(0.4, 0.3 + 0.3 * a), box(0.3, 0.4, 0.5 + 0.3 * a)], size)
        return Shape(np.insert(own.points, 1, 2 + a, axis=1), own.cells)

    found = morphed(draw, 1, coarse=4, fine=2)
    for points, (a,) in each(found):
        np.testing.assert_allclose(points[:, 1], 2 + a)
        assert np.abs(volumes(points[:, ::2], found.reference.cells)).sum() == pytest.approx(0.24 + 0.12 * a)
    assert found.onto(draw(0.1, 0.5), [0.5]).points[:, 1] == pytest.approx(2.5)


@pytest.mark.parametrize("seed", range(2))
def test_neither_order_nor_unit_changes_the_morph(plates, seed):
    (shapes, designs, finest), found = plates
    rng, unit = np.random.default_rng(seed), (1e-3, 39.37)[seed]

    def renumbered(shape):
        order = rng.permutation(len(shape.points))
        return Shape(unit * shape.points[order], rng.permuted(rng.permutation(order.argsort()[shape.cells]), axis=1))

    runs = rng.permutation(len(shapes))
    other = morph([renumbered(shapes[run]) for run in runs], designs[runs], finest[runs])
    np.testing.assert_array_equal(other.reference.cells, found.reference.cells)
    np.testing.assert_allclose(
        [fit.points / unit for fit in other.fits], [found.fits[r].points for r in runs], atol=1e-7
    )


def test_a_morph_made_from_its_arrays_fits_a_run_as_it_did_in_the_study(plates):
    (shapes, designs, _), found = plates
    for run in 0, 9:
        others = np.flatnonzero((designs != designs[run]).any(axis=1))
        again = StudyMorph(found.reference, tuple(found.fits[other] for other in others), designs[others])
        np.testing.assert_allclose(again.onto(shapes[run], designs[run]).points, found.fits[run].points, atol=1e-3)


def test_the_morph_is_smooth_in_the_design():
    found = morphed(lambda size, a: plate(size, a, a), 1, coarse=14, fine=2)
    points = np.array([fit.points.ravel() for fit in found.fits])
    assert np.ptp(points, axis=0).max() > 0.4
    powers = np.vander(found.designs[:, 0], 5)
    assert np.abs(powers @ np.linalg.lstsq(powers, points)[0] - points).max() < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_large_movements_fold_no_cell(seed):
    sizes = np.random.default_rng(seed).uniform(0.08, 0.2, 2)

    def draw(size, a, b):
        hole = ellipse(*sizes, 0.7 * (a - 0.5) + 0.45j * (b - 0.5)) if seed else box(0.3, 0.3, 0.6 * a - 0.3, 2 * b)
        return region([box(1.3, 1), hole], size)

    found = morphed(draw, 2, coarse=10, fine=2, seed=seed)
    assert all((volumes(points, found.reference.cells) > 0).all() for points, _ in each(found))


def test_a_boundary_layer_is_not_folded():
    def draw(size, a, b):
        count, layers = int((2.5 + a) / size), np.append(0, np.geomspace(2e-4, 1, int(0.8 / size)))
        turns = 2 * np.pi * (np.arange(count) + b) / count
        wall = ((0.15 + 0.2 * a) * np.cos(turns) + 0.1j * np.sin(turns)) * np.exp(1j * (b - 0.5))
        nodes = wall + layers[:, None] * (np.exp(1j * (turns + b - 0.5)) - wall)
        inner = np.arange(nodes.size - count).reshape(-1, count)
        ahead = np.roll(inner, -1, axis=1)
        cells = np.array([[inner, ahead, ahead + count], [inner, ahead + count, inner + count]])
        return Shape(as_points(nodes.ravel()), np.moveaxis(cells, 1, -1).reshape(-1, 3))

    found = morphed(draw, 2, coarse=8, fine=2)
    assert all((volumes(points, found.reference.cells) > 0).all() for points, _ in each(found))


WRITTEN = {
    "with four decimals": lambda own: Shape((own.points @ [[0.8, 0.6], [-0.6, 0.8]]).round(4), own.cells),
    "as a thin layer": lambda own: Shape(own.points * [1, 1e-4], own.cells),
    "cell by cell": lambda own: Shape(own.points[own.cells.ravel()], np.arange(own.cells.size).reshape(-1, 3)),
}


@pytest.mark.parametrize("way", WRITTEN)
def test_a_fillet_is_found_however_the_mesh_was_written(way):
    def draw(size, a):
        return WRITTEN[way](region([elbow(0.3, 0.1 + 0.1 * a)], size))

    found, ends = morphed(draw, 1, coarse=3, fine=2, sizes=(0.06, 0.02)), set()
    for points, (a,) in each(found):
        end = WRITTEN[way](Shape(np.array([[0.3, 0.4 + 0.1 * a]]), np.zeros((1, 3), int))).points[0]
        ends.add(node_at(points, end @ [1, 1j]))
    assert len(ends) == 1


def test_the_facets_of_a_circle_are_not_corners():
    def draw(size, a):
        rim = (0.15 + 0.1 * a) * np.exp(2j * np.pi * (np.arange(count := round(1.3 / size)) + a) / count)
        return region([box(1, 0.8), polygon(*rim)], size / 2)

    found = morphed(draw, 1, coarse=3, fine=2)
    assert len(found.reference.landmarks) == 4


def test_untangling_opens_folds_and_keeps_the_outline():
    own = region([box(1, 1)], 0.1)
    points, inner = own.points.copy(), np.abs(own.points).max(axis=1) < 0.3
    assert untangle(own, points) is points
    points[inner] += np.random.default_rng(0).normal(0, 0.08, (inner.sum(), 2))
    opened = untangle(own, points)
    assert folded(own, points).sum() > 5 and not folded(own, opened).any()
    np.testing.assert_array_equal(opened[own.boundary], points[own.boundary])


ODD = {
    "no hole": ([elbow(0.4, 0.15)], "topology", "0 holes, not 1"),
    "a piece more": (
        [elbow(0.4, 0.15), ellipse(0.08, 0.08, 0.2 + 0.2j), box(0.2, 0.2, 0.8 + 0.8j)],
        "topology",
        "2 pieces",
    ),
    "no fillet": ([elbow(0.4, 0), ellipse(0.08, 0.08, 0.2 + 0.2j)], "corner", "lacks"),
    "a square hole": ([elbow(0.4, 0.15), box(0.2, 0.2, 0.2 + 0.2j)], "corner", "has a corner"),
    "a kink": (
        [
            [*elbow(0.4, 0.15)[:2], line(1j, -0.15 + 0.5j), line(-0.15 + 0.5j, 0), *elbow(0.4, 0.15)[3:]],
            ellipse(0.08, 0.08, 0.2 + 0.2j),
        ],
        "corner",
        "has a corner",
    ),
}


@pytest.fixture(scope="module")
def brackets():
    return study(lambda size, a: region([elbow(0.4, 0.1 + 0.1 * a), ellipse(0.08, 0.08, 0.2 + 0.2j)], size), 1, 4, 3)


@pytest.mark.parametrize("name", ODD)
def test_a_run_of_another_form_has_a_fault_even_in_the_centre(brackets, name):
    (shapes, designs, finest), (loops, kind, words) = brackets, ODD[name]
    found = morph([*shapes, region(loops, 0.04)], np.vstack([designs, designs.mean()]), np.append(finest, True))
    assert [fit.fault for fit in found.fits[:-1]] == [None] * len(shapes)
    for fit in found.fits[-1], found.onto(region(loops, 0.06), [0.5]):
        assert fit.points is None and fit.fault.kind == kind and words in fit.fault.reason


def test_a_run_without_cells_or_with_other_parts_has_a_fault(brackets):
    shapes, designs, finest = brackets
    bare = Shape(shapes[0].points, shapes[0].cells[:0])
    named = Shape(shapes[1].points, shapes[1].cells, {"pin": np.arange(3)})
    faults = [fit.fault for fit in morph([bare, named, *shapes[2:]], designs, finest).fits]
    assert "how they join" in faults[0].reason and "extra part 'pin'" in faults[1].reason and not any(faults[2:])


def test_a_staircase_has_no_corners_to_match():
    def draw(size, a):
        grid = np.stack(np.meshgrid(*[np.arange(-0.6, 0.6, size)] * 2), axis=-1).reshape(-1, 2) + 0.013
        own = ff.Mesh.of(grid[np.linalg.norm(grid / [0.3 + 0.25 * a, 0.4], axis=1) < 1])
        return Shape(own.points, own.simplices)

    found = morphed(draw, 1, coarse=8, fine=6, sizes=(0.05, 0.03))
    assert all(abs(points[:, 0].max() - 0.3 - 0.25 * a) < 0.07 for points, (a,) in each(found))


def test_bare_points_keep_a_sharp_inner_corner():
    def draw(size, a):
        own = region([elbow(0.3 + 0.2 * a, 0)], size)
        return Shape(own.points, ff.Mesh.of(own.points).simplices)

    found = morphed(draw, 1, coarse=5, fine=2, sizes=(0.06, 0.04))
    assert len({node_at(points, (0.3 + 0.2 * a) * (1 + 1j)) for points, (a,) in each(found)}) == 1


@pytest.mark.parametrize("radius", [0.15, 0.17, 0.19])
def test_bare_points_keep_their_bays_when_most_of_the_outline_is_arcs(radius):
    # Four lobes and four bays, each part of a circle that touches the next.
    turns = np.arange(8) * np.pi / 4
    centres = radius / np.sin(np.pi / 8) * np.exp(1j * turns)
    lobes = [arc(c, radius, t - 5 * np.pi / 8, t + 5 * np.pi / 8) for c, t in zip(centres, turns, strict=True)]
    bays = [arc(c, radius, t - 5 * np.pi / 8, t - 11 * np.pi / 8) for c, t in zip(centres, turns, strict=True)]
    own = region([[(bays if k % 2 else lobes)[k] for k in range(8)]], 0.05)
    assert ff.Mesh.of(own.points).weights.sum() == pytest.approx(np.abs(volumes(own.points, own.cells)).sum())
