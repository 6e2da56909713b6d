"""The morph of solids, and of surfaces in space, against shapes whose right answer is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from finefield.numerics.geometry import triangulate
from finefield.numerics.morphing import Shape, StudyMorph, folded, morph, simplices
from finefield.numerics.morphing.solids import laplace
from finefield.numerics.morphing.solids.smoothing import smoother
from finefield.numerics.morphing.solids.template import Template
from tests.morphing.building import bent, blocks, comb, morphed, rod, skin, study, volume


def fins(size, rng, height, width, base, **options):
    return comb(size, rng, 1.5 + 1.5 * height, 0.3 + 0.4 * width, 0.4 + 0.5 * base, **options)


def vane(size, rng, twist, thickness):
    def twisted(x, y, z):
        section = (x + 1j * (0.25 + 0.15 * thickness) * y) * np.exp(0.3j * twist * z)
        return section.real, section.imag, z

    return bent(rod(size, rng), twisted)


@pytest.fixture(scope="module")
def finned():
    return morphed(fins, 3)


def test_a_stretch_and_a_shift_are_recovered():
    def box(size, rng, a, b):
        return blocks([(3 * b, 3 * b + 2 + 2 * a), (0, 2), (0, 1 + b)], size, rng)

    found, _, designs = morphed(box, 2)
    shares = (found.reference.points - [1.5, 0, 0]) / [3, 2, 1.5]
    for fit, (a, b) in zip(found.fits, designs, strict=True):
        np.testing.assert_allclose(fit.points, shares * [2 + 2 * a, 2, 1 + b] + [3 * b, 0, 0], atol=0.03)


def test_every_face_edge_and_corner_of_thin_fins_goes_to_its_like(finned):
    found, shapes, designs = finned
    facets = found.reference.boundary

    def planes(height, width, base):
        half, base = 0.15 + 0.2 * width, 0.4 + 0.5 * base
        return [0, 1 - half, 1 + half, 3 - half, 3 + half, 4], [0, 2], [0, base, base + 1.5 + 1.5 * height]

    for fit, shape, design in zip(found.fits, shapes, designs, strict=True):
        for axis, pairs in enumerate(zip(planes(0.5, 0.5, 0.5), planes(*design), strict=True)):
            for before, after in zip(*pairs, strict=True):
                face = facets[np.isclose(found.reference.points[facets, axis], before).all(axis=1)]
                assert len(face)
                np.testing.assert_allclose(fit.points[face, axis], after, atol=1e-5)
        assert volume(fit.points, found.reference.cells) == pytest.approx(volume(shape.points, shape.cells), rel=1e-5)


def test_a_stored_morph_fits_a_new_run_as_it_did_its_own(finned):
    found, _, designs = finned
    stored = StudyMorph(replace(found.reference), found.fits, designs)
    again = stored.onto(fins(0.4, np.random.default_rng(5), *designs[3]), designs[3])
    assert again.misfit < 1e-6
    np.testing.assert_allclose(again.points, found.fits[3].points, atol=0.02)


def test_a_twist_is_recovered_without_sliding_round_the_section():
    found, shapes, designs = morphed(vane, 2, sizes=(0.5, 0.3))
    x, y, z = found.reference.points.T
    section = (x + 1j * y) * np.exp(-0.15j * z)
    for fit, shape, (twist, thickness) in zip(found.fits, shapes, designs, strict=True):
        true = (section.real + 1j * section.imag * (0.25 + 0.15 * thickness) / 0.325) * np.exp(0.3j * twist * z)
        misses = np.linalg.norm(fit.points - np.column_stack([true.real, true.imag, z]), axis=1)
        assert np.sqrt(np.mean(misses**2)) < 0.06  # the tip's edges travel 0.45
        assert volume(fit.points, found.reference.cells) == pytest.approx(volume(shape.points, shape.cells), rel=0.003)


def test_the_ends_of_a_rounded_edge_stay_at_its_ends():
    def rounded(size, rng, share):
        radius = 0.6 + 0.8 * share

        def rounding(x, y, z):
            a, b = (1 - x / radius).clip(min=0), (1 - y / radius).clip(min=0)
            corner = (a > 0) & (b > 0)
            pull = np.where(corner, np.maximum(a, b) / np.hypot(a, b).clip(min=1e-9), 1)
            return x + radius * a * (1 - pull), y + radius * b * (1 - pull), z

        across = (0, radius / 2, radius, 3)
        return bent(blocks([across, across, (0, 1.4)], size, rng), rounding)

    found, _, designs = morphed(rounded, 1, coarse=3, fine=2, sizes=(0.7, 0.5))
    end = np.isclose(found.reference.points[:, :2], [1, 0]).all(axis=1)
    assert end.sum() > 2
    for fit, (share,) in zip(found.fits, designs, strict=True):
        np.testing.assert_allclose(fit.points[end, :2] - [0.6 + 0.8 * share, 0], 0, atol=0.01)


@pytest.mark.parametrize("kind", ["a body", "a patch"])
def test_a_named_part_keeps_its_nodes_though_the_outline_does_not_move(kind):
    def block(size, rng, share):
        shape = blocks([(0, 1 + share, 3), (0, 1.5), (0, 1.5)], size, rng)
        x, _, z = shape.points.T
        return replace(shape, parts={"hot": np.flatnonzero((x <= 1 + share) & ((z == 0) | (kind == "a body")))})

    found, _, designs = morphed(block, 1, coarse=3, fine=2)
    hot = found.reference.parts["hot"]
    end = hot[np.isclose(found.reference.points[hot, 0], 1.5)]
    assert len(end) == {"a body": 49, "a patch": 7}[kind]
    for fit, (share,) in zip(found.fits, designs, strict=True):
        np.testing.assert_allclose(fit.points[end, 0], 1 + share, atol=1e-4)


def test_an_open_tube_bends_and_its_rims_stay_its_rims():
    def elbow(size, rng, share):
        tube = skin(rod(size, rng, 6), lambda x, y, z: (z > 1e-9) & (z < 6 - 1e-9))
        turn = 0.6 + share
        return bent(tube, lambda x, y, z: ((4 + x) * np.cos(turn * z / 6), y, (4 + x) * np.sin(turn * z / 6)))

    found, _, designs = morphed(elbow, 1, coarse=3, fine=2, sizes=(0.7, 0.45))
    x, y, z = found.reference.points.T
    along, rims = np.arctan2(z, x) / 1.1, np.unique(found.reference.boundary)
    for fit, (share,) in zip(found.fits, designs, strict=True):
        across = np.hypot(fit.points[:, 0], fit.points[:, 2]) - 4 + 1j * fit.points[:, 1]
        angles = np.arctan2(fit.points[:, 2], fit.points[:, 0]) / (0.6 + share)
        np.testing.assert_allclose(np.abs(across), 1, atol=0.08)
        np.testing.assert_allclose(angles[rims], along[rims], atol=0.01)
        np.testing.assert_allclose(angles, along, atol=0.06)
        assert np.abs(np.angle(across / (np.hypot(x, z) - 4 + 1j * y))).max() < 0.2


def test_a_sheet_may_bow_either_way_and_keeps_its_corners():
    def sheet(size, rng, bow, length):
        flat = skin(blocks([(0, 2 + 2 * length), (0, 2), (0, 1)], size, rng), lambda x, y, z: z == 0)
        return bent(flat, lambda x, y, z: (x, y, (bow - 0.5) * y * (2 - y) + 0.2 * x))

    found, _, designs = morphed(sheet, 2, sizes=(0.4, 0.25))
    corner = np.flatnonzero(np.isclose(found.reference.points[:, :2], [3, 2]).all(axis=1))
    for fit, (bow, length) in zip(found.fits, designs, strict=True):
        x, y, z = fit.points.T
        np.testing.assert_allclose(z, (bow - 0.5) * y * (2 - y) + 0.2 * x, atol=0.04)
        np.testing.assert_allclose(fit.points[corner, :2], [[2 + 2 * length, 2]], atol=0.02)


@pytest.mark.parametrize("form", [lambda shape: shape, skin], ids=["solid", "surface"])
def test_order_and_unit_change_nothing(form):
    shapes, designs, finest = study(lambda *args: form(vane(*args)), 2, coarse=2, fine=2, sizes=(0.6, 0.45))
    rng = np.random.default_rng(1)

    def shuffled(shape):
        order = rng.permutation(len(shape.points))
        cells = rng.permuted(np.argsort(order)[rng.permutation(shape.cells)], axis=1)
        return Shape(shape.points[order] / 1000, cells)

    runs = rng.permutation(len(shapes))
    plain, other = (
        morph(shapes, designs, finest),
        morph([shuffled(shapes[k]) for k in runs], designs[runs], finest[runs]),
    )
    for fit, run in zip(other.fits, runs, strict=True):
        np.testing.assert_allclose(1000 * fit.points, plain.fits[run].points, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_no_cell_folds_at_or_between_runs_of_a_random_family(seed):
    rates = np.random.default_rng(seed).uniform(-1, 1, (2, 3, 4))

    def family(size, rng, *design):
        change = np.tensordot(np.array(design) - 0.5, rates, 1)
        return bent(
            comb(size, rng, 1.5, 0.6, 0.6),
            lambda x, y, z: np.array([x, y, z]) + 0.2 * change @ [x, y, z, x * z / 3],
        )

    found, _, _ = morphed(family, 2, coarse=3, fine=2, seed=seed)
    for first, second in zip(found.fits, found.fits[1:], strict=False):
        assert not folded(found.reference, first.points).any()
        assert not folded(found.reference, (first.points + second.points) / 2).any()


def pitted(size, rng, depth):
    knots = [(0, 1, 2, 3), (0, 1, 2, 3), (0, 1 - depth, 1)]
    return blocks(knots, size, rng, lambda x, y, z: (z < 1 - depth) | (np.maximum(abs(x - 1.5), abs(y - 1.5)) > 0.5))


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        (fins, lambda size, rng: fins(size, rng, 0.5, 0.2, 0.5, fins=(1, 2, 3))),
        (fins, lambda size, rng: fins(size, rng, 0.5, 0.5, 0.5, fins=(1,))),
        (lambda size, rng, a, b, c: pitted(size, rng, 0.1 + 0.1 * a), lambda size, rng: pitted(size, rng, 1)),
        (lambda size, rng, a, b, c: pitted(size, rng, 0.1 + 0.1 * a), lambda size, rng: pitted(size, rng, 0)),
        (lambda size, rng, a, b, c: pitted(size, rng, 0), lambda size, rng: pitted(size, rng, 0.15)),
    ],
    ids=["another fin", "a fin fewer", "a hole right through", "no pocket", "a shallow pocket"],
)
def test_a_change_of_topology_is_a_fault_of_that_run_alone(usual, odd):
    shapes, designs, finest = study(usual, 3, coarse=3, fine=1)
    shapes[2] = odd(0.8, np.random.default_rng(0))
    fits = morph(shapes, designs, finest).fits
    assert [fit.fault and fit.fault.kind for fit in fits] == [None, None, "topology", None]
    assert fits[2].points is None


def test_bare_points_are_morphed_where_their_outline_can_be_recovered():
    def bare(size, rng, share):
        points = bent(rod(size, rng, 2), lambda x, y, z: (x, (0.7 + 0.4 * share) * y, z)).points
        return Shape(points, triangulate(points))

    found, _, designs = morphed(bare, 1, coarse=2, fine=2, sizes=(0.5, 0.35))
    for fit, (share,) in zip(found.fits, designs, strict=True):
        assert volume(fit.points, found.reference.cells) == pytest.approx(2 * np.pi * (0.7 + 0.4 * share), rel=0.04)


def test_a_ragged_outline_is_named_as_such():
    shapes, designs, finest = study(lambda size, rng, a: pitted(0.4, rng, 0), 1, coarse=2, fine=1)
    shapes[0] = replace(shapes[0], cells=shapes[0].cells[np.arange(len(shapes[0].cells)) % 7 > 0])
    assert "no clean outline" in morph(shapes, designs, finest).fits[0].fault.reason


def test_a_refined_reference_remembers_the_features_of_its_parent():
    shape = rod(0.5, np.random.default_rng(0))
    negative = simplices.volumes(shape.points, shape.cells)[:, None] < 0
    refined = Template.of(replace(shape, cells=np.where(negative, shape.cells[:, [0, 1, 3, 2]], shape.cells))).refined()
    volumes = simplices.volumes(refined.shape.points, refined.shape.cells)
    np.testing.assert_allclose(volumes, np.abs(simplices.volumes(shape.points, shape.cells)).repeat(8) / 8)
    found = Template.behind(refined.shape)
    assert found.faces.max() == 2
    np.testing.assert_array_equal(found.curves, refined.curves)


def test_the_iterative_extension_recovers_a_linear_field(monkeypatch):
    monkeypatch.setattr(laplace, "_MOST_TO_FACTORISE", 0)
    shape = rod(0.25, np.random.default_rng(0))
    free, values = np.setdiff1d(np.arange(len(shape.points)), shape.boundary), shape.points.copy()
    values[free] = 0
    carry = laplace.harmonic(laplace.stiffness(*laplace.gradients(shape.points, shape.cells)), free, solid=True)
    np.testing.assert_allclose(carry(values), shape.points[free], atol=0.01)


def test_the_trend_removes_jitter_and_the_coarse_levels_offset():
    rng = np.random.default_rng(0)
    designs, finest = rng.random((60, 5)), np.arange(60) < 15
    true = np.outer(designs[:, 0] * (1 + designs[:, 1]), rng.normal(size=40))
    seen = true + 0.02 * rng.normal(size=true.shape) - 0.1 * ~finest[:, None]
    assert np.std(smoother(designs, finest, seen, np.ones(60, bool)) @ seen - true) < 0.013


def meshed_by_gmsh(part):
    """The morph of a fine run onto a coarse one of another design, in mm."""
    with np.load(Path(__file__).with_name("gmsh.npz")) as file:
        shapes = [
            Shape(file[f"{part}_{level}_points"].astype(float), file[f"{part}_{level}_cells"].astype(np.intp))
            for level in ("fine", "coarse")
        ]
    found = morph(shapes, np.array([[0.5], [1]]), np.array([True, False]))
    assert found.fits[1].fault is None
    return found.reference.points, found.fits[1].points


def test_the_toe_of_a_gusset_goes_to_its_like():
    """A rib at 45° meets a wall at x = 5.88, z = 30.535 in one run, and at x = 6.539, z = 20.31 in the other."""
    before, after = meshed_by_gmsh("rib")
    toe = (np.abs(before - [5.88, 15, 30.535]) < [0.001, 2.1, 0.001]).all(axis=1)
    assert toe.sum() > 2
    np.testing.assert_allclose(after[toe][:, [0, 2]] - [6.539, 20.31], 0, atol=0.01)


def test_a_chamfer_is_followed_though_the_face_beside_it_has_no_node_inside():
    """It grows from 2.15 to 3.675 at the end of a base that is 50 long and 6 high."""
    before, after = meshed_by_gmsh("ramp")
    for old, new in ([47.85, 6], [46.325, 6]), ([50, 3.85], [50, 2.325]):
        edge = np.isclose(before[:, [0, 2]], old, atol=0.005).all(axis=1)
        assert edge.sum() > 5
        np.testing.assert_allclose(after[edge][:, [0, 2]] - new, 0, atol=0.01)


def test_a_shoulder_too_narrow_for_a_coarse_mesh_is_not_taken_for_another_face():
    """A shaft with a chamfered end. Its filleted shoulder moves from x = 28.168 to 24.166, and narrows."""
    before, after = meshed_by_gmsh("shaft")
    rim = np.isclose(before[:, 0], 28.168, atol=0.001) & (np.hypot(before[:, 1], before[:, 2]) > 15.9)
    assert rim.sum() > 20
    np.testing.assert_allclose(after[rim, 0], 24.166, atol=0.3)
