"""What the viewer is sent of a part."""

import numpy as np
import pytest

import finefield as ff
from finefield.quantities import Quantity
from finefield.report.parts import part
from finefield.report.readings import reading
from finefield.report.scene import scene
from tests.shaped import shaped_study, unit_cells


def measure(description, name):
    """The total length of the edges, or the total area of the faces."""
    places = description["places"].reshape(-1, 3)[description["vertices"]]
    corners = places[description[name].reshape(-1, {"edges": 2, "faces": 3}[name])]
    sides = corners[:, 1:] - corners[:, :1]
    return np.linalg.norm(sides[:, 0] if name == "edges" else np.cross(*sides.swapaxes(0, 1)) / 2, axis=1).sum()


@pytest.mark.parametrize("seed", range(3))
def test_a_box_has_six_faces_and_twelve_edges_however_it_is_numbered(seed):
    rng, (points, cells) = np.random.default_rng(seed), unit_cells(4, 5, 6)
    order = rng.permutation(len(points))
    mesh = ff.Mesh.of(points[order] * [1, 2, 3], cells=rng.permuted(order.argsort()[cells], axis=1))
    drawn = part(mesh, 1000, (0, 1, 2))
    assert measure(drawn.description, "faces") == pytest.approx(2 * (2 + 3 + 6))
    assert measure(drawn.description, "edges") == pytest.approx(4 * (1 + 2 + 3))
    outer = np.isin(points[order][drawn.points], [0, 1]).any(axis=1)
    assert outer.tolist() == [True] * drawn.description["outer"] + [False] * 2 * 3 * 4


def test_cells_with_no_value_are_left_out():
    points, cells = unit_cells(5, 3, 3)
    drawn = part(ff.Mesh.of(points, cells=cells).masked(points[:, 0] < 0.6), 1000, (0, 1, 2))
    assert measure(drawn.description, "faces") == pytest.approx(4)


@pytest.mark.parametrize(("cells", "most", "solid", "area"), [(0, 300, 1, 6), (1, 600, 0, 6), (1, 300, 0, 0)])
def test_past_the_budget_a_grid_is_thinned_and_a_solid_loses_its_inside_then_its_cells(cells, most, solid, area):
    points, own = unit_cells(10, 10, 10)
    drawn = part(ff.Mesh.of(points, cells=own if cells else None), most, (0, 1, 2))
    assert most / 2 < len(drawn.points) <= most and "of the mesh's 1,000 points" in drawn.description["note"]
    assert (drawn.description["solids"] is not None) == solid
    assert measure(drawn.description, "faces") == pytest.approx(area)


def test_fields_on_one_mesh_share_it_and_only_a_length_displaces_it():
    study = shaped_study("plane")
    first, *others = (each["part"] for each in scene(ff.fit(study, "fine-only"))["outputs"] if "part" in each)
    assert len(others) == 3 and all(each is first for each in others)
    assert first["displacements"] == [{"name": "U", "components": ["U_x", "U_z"], "factors": [pytest.approx(1e-3)] * 2}]
    flowing = scene(ff.fit(shaped_study("plane", unit="m/s"), "fine-only"))
    assert flowing["outputs"][0]["part"]["displacements"] == []


def test_a_curved_surface_without_cells_is_drawn_as_dots():
    points = np.random.default_rng(0).normal(size=(300, 3))
    drawn = part(ff.Mesh.of(points / np.linalg.norm(points, axis=1, keepdims=True)), 1000, (0, 1, 2)).description
    assert (len(drawn["vertices"]), len(drawn["faces"]), drawn["solids"]) == (300, 0, None)


def test_a_probe_that_the_part_has_left_is_said_to_be_outside_it():
    emulator = ff.fit(shaped_study("plane").subset(outputs=["S"]), "fine-only")
    probe = Quantity.of("at(S, x=0, z=7)", emulator.study).on(emulator)
    assert reading(probe, [1.9, 1.5]).interval == "Outside the part at this design"
    within = reading(probe, [1.1, 1.5], [1.9, 1.5])
    assert within.value.endswith("MPa") and within.change == "The pinned design has no value"
