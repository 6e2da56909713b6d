"""Boxes, named parts and boundaries, against closed forms."""

import io
import zipfile

import numpy as np
import pytest

import finefield as ff
from finefield.io.formats.meshes.cells import Lattice
from finefield.io.formats.meshes.plan import Block, TimeStep
from finefield.io.formats.meshes.regions import point_data
from finefield.io.formats.source import Source
from finefield.numerics import levels
from finefield.quantities import Quantity
from tests.formats.meshes import WRITTEN
from tests.shaped import unit_cells
from tests.test_quantity_integrands import assert_traced

A = np.array([1.0, 2.0, 3.0])


def measured(study, text):
    """In the first run. Every route to a true value must agree."""
    quantity, level = Quantity.of(text, study), study.levels[-1]
    found = quantity.from_runs(level)
    if not any(map(study.moves, study.outputs)):
        assert quantity.from_fields(level.inputs, level.values) == pytest.approx(found)
    return found[0]


def linear(mesh):
    return ff.Study.from_arrays([A], {"T": [np.outer(A, mesh.points @ [1, 10, 100][: len(mesh.axes)])]}, {"T": [mesh]})


@pytest.fixture(scope="module", params=["2.2", "2.2-binary", "4.0", "4.1", "4.1-binary"])
def sink(request, tmp_path_factory):
    """A base of 4 x 2 x 1 and a fin of 1 x 2 x 3, as Gmsh wrote them. T = x + 10 y + 100 z, and C is 1 and 2."""
    folder = tmp_path_factory.mktemp("sink")
    with zipfile.ZipFile(WRITTEN / "groups.zip") as archive:
        for a in 1, 2:
            (folder / f"a={a}.msh").write_bytes(archive.read(f"{request.param}.msh"))
    return ff.import_study(folder)


def test_gmsh_s_physical_groups_are_parts(sink):
    expected = {
        "volume(T)": 14,
        "volume(T, part=solid)": 14,
        "volume(T, part=fin)": 6,
        "integral(T, part=fin)": 6 * 261.5,
        "integral(T, z=(1, end))": 6 * 261.5,
        "integral(T, part='heated face')": 8 * 12,
        "volume(T, part=wetted)": 20,
        "volume(T, part=wetted, z=(2, 3.5))": 9,
        "mean(T, part=root)": 111.5,
        "integral(T, part=70)": 8,
        "max(T, part=base)": 124,
        "mean(T, part=sensor)": 422,
        'share(T > 2, part="heated face", y=(0, 0.2))': 0.75,
        "median(T, part=fin)": 261.5,
        "integral(C, part=fin)": 12,
        "integral(C, z=(0.3, 1.7), x=(0, 1.5))": 2.1 + 2 * 0.7,
        "integral(C * T)": 8 * 62 + 12 * 261.5,
        "mean(T / C, part=fin)": 261.5 / 2,
        "share(C >= 2)": 6 / 14,
        "percentile(C, 60)": 2,
    }
    assert {text: measured(sink, text) for text in expected} == pytest.approx(expected)
    for text, remedy in {"max(T, part=fins)": "Did you mean fin", "integral(T, part=sensor)": "no size"}.items():
        with pytest.raises(ff.FinefieldError, match=remedy):
            Quantity.of(text, sink)


@pytest.mark.parametrize("sink", ["4.1"], indirect=True)
def test_parts_and_cells_survive_a_project_file(sink, tmp_path):
    ff.save(sink, tmp_path / "sink.h5")
    loaded = ff.load(tmp_path / "sink.h5")
    assert measured(loaded, "volume(T, part=wetted) + volume(C, z=(0.3, 1.7))") == pytest.approx(20 + 5.6 + 1.4)


@pytest.mark.parametrize(("later", "parts"), [([1, 1, 2], {"1": [0, 1], "2": [2, 3, 4, 5]}), ([1, 2, 2], {})])
def test_numbered_materials_are_parts_across_blocks_unless_they_change(later, parts):
    blocks = [Lattice([np.arange(4.0) + start, np.zeros(1), np.zeros(1)]) for start in (0, 3)]
    steps = [
        TimeStep(
            time,
            [Block("", each, {}, {"material": np.array(own, float)}) for each, own in zip(blocks, tags, strict=True)],
        )
        for time, tags in enumerate([([1, 1, 2], [2, 2, 2]), (later, [2, 2, 2])])
    ]
    ((data,), _) = point_data(Source("steps.pvd", 0, io.BytesIO), steps)
    assert {name: rows.tolist() for name, rows in data.parts.items()} == parts


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_box_is_exact_on_any_cells(axes):
    rng = np.random.default_rng(axes)
    points, cells = unit_cells(*[5] * axes) if axes > 1 else (np.linspace(0, 1, 5)[:, None], None)
    jostled = points + 0.05 * rng.uniform(-1, 1, points.shape) * (points % 1 > 0)
    for mesh in ff.Mesh.of(jostled, cells=cells, axes="xyz"[:axes]), ff.Mesh.of(points**2, axes="xyz"[:axes]):
        study = linear(mesh)
        for ends in np.sort(rng.random((3, axes, 2))):
            box = ", ".join(f"{axis}=({low}, {high})" for axis, (low, high) in zip("xyz", ends, strict=False))
            size, centre = np.ptp(ends, axis=1).prod(), ends.mean(axis=1) @ [1, 10, 100][:axes]
            assert measured(study, f"integral(T, {box})") == pytest.approx(size * centre, rel=1e-9)
            assert measured(study, f"share(T > {centre}, {box})") == pytest.approx(0.5)
        assert measured(study, "mean(T, x=0.33)") == pytest.approx(0.33 + [0, 5, 55][axes - 1])


def test_a_grid_of_cells_is_cut_exactly():
    edges = np.linspace(0, 1, 7) ** 2
    centres, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    points = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
    study = linear(ff.Mesh.of(points, np.outer(widths, widths)))
    assert measured(study, "volume(T, x=(0.01, 0.9), z=(0.2, 1))") == pytest.approx(0.89 * 0.8)


def test_a_boundary_that_is_given_as_points_does_not_cut_corners():
    points, cells = unit_cells(4, 4)
    rim = np.flatnonzero((points % 1 == 0).any(axis=1))
    left = np.flatnonzero(points[:, 0] < 0.5)
    study = linear(ff.Mesh.of(points, cells=cells, units="m", parts={"rim": rim, "left": left})).with_units({"T": "K"})
    assert measured(study, "integral(T, part=rim)") == pytest.approx(4 * 5.5)
    assert measured(study, "volume(T, part=left)") == pytest.approx(1 / 3)
    assert [Quantity.of(f"integral(T, part={part})", study).unit for part in ("rim", "left")] == ["K·m", "K·m²"]


def test_a_part_whose_shape_changes_is_measured_on_each_run():
    points, cells = unit_cells(4, 4)
    top, a = np.flatnonzero(points[:, 1] == 1), np.linspace(1, 2, 7)
    meshes = [ff.Mesh.of(points * [each, 1], cells=cells, parts={"top": top}) for each in a]
    study = ff.Study.from_arrays([a], {"T": [[1 + mesh.points[:, 0] for mesh in meshes]]}, {"T": [meshes]})
    emulator = ff.fit(study, "fine-only")
    for text, exact in {
        "integral(T, part=top)": lambda a: a + a**2 / 2,
        "share(T > 1.5, part=top)": lambda a: 1 - 0.5 / a,
        "share(T > 2.3)": lambda a: np.maximum(1 - 1.3 / a, 0),
        "argmax(T - z, x) + max(T - x, part=top)": lambda a: a + 1,
        "max(2 * T - z, x=(0, 0.7))": lambda a: 3.4 + 0 * a,
    }.items():
        quantity = Quantity.of(text, study)
        assert quantity.from_runs(study.levels[0]) == pytest.approx(exact(a))
        assert quantity.on(emulator).estimate([1.4]).mean == pytest.approx(exact(1.4), rel=2e-3)
        assert_traced(quantity.on(emulator), np.array([[1.2], [1.7]]))


def test_fields_on_different_meshes_meet_where_both_have_values():
    whole, half = (ff.Mesh.of(unit_cells(*counts)[0] * size) for counts, size in (((9, 9), 1), ((4, 3), [0.5, 1])))
    other = ff.Mesh.of(np.add(half.points, [0.4, 0]))
    fields = {name: [np.outer(A, mesh.points[:, 0])] for name, mesh in {"T": whole, "k": half, "q": other}.items()}
    study = ff.Study.from_arrays([A], fields, {"T": [whole], "k": [half], "q": [other]})
    assert measured(study, "integral(T + k)") == pytest.approx(0.25)
    with pytest.raises(ff.FinefieldError, match="box or a part that both cover"):
        Quantity.of("mean(k * q)", study)


@pytest.mark.parametrize("corners", [2, 3, 4])
def test_shares_and_percentiles_agree_with_sampling(corners):
    rng = np.random.default_rng(corners)
    values, shares = rng.normal(size=(corners, 2, 1, 3)), np.array([0.2, 0.3, 0.5])
    values[1, 0] = values[0, 0]
    cells = rng.choice(3, 100_000, p=shares)
    drawn = np.einsum("sk,kns->ns", rng.dirichlet(np.ones(corners), len(cells)), values[:, :, 0, cells])
    assert levels.share_above(list(values), shares[None, None], True)[:, 0] == pytest.approx(
        (drawn > 0).mean(axis=1), abs=0.005
    )
    level = levels.percentile(list(values), shares[None, None], 80)
    assert (drawn <= level).mean(axis=1) == pytest.approx(0.8, abs=0.005)
