"""Named parts, from a file to the record and back out."""

import numpy as np
import pytest
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkMultiBlockDataSet
from vtkmodules.vtkIOXML import vtkXMLMultiBlockDataWriter, vtkXMLUnstructuredGridReader

import finefield as ff
from finefield.io import export, project
from finefield.io.formats import read
from finefield.runners import caller
from finefield.runners.ledger import Ticket
from finefield.runners.results import with_result
from finefield.study import Field, Mesh

LINE = Mesh.of(np.arange(6.0), cells=[[0, 1], [1, 2], [3, 4], [4, 5]])
NAMED = LINE.with_parts({"left": [2, 0, 1], "right": [3, 4, 5], "ends": [0, 5]})


def places(mesh):
    return {name: sorted(mesh.points[rows, 0]) for name, rows in mesh.parts.items()}


def study_on(meshes):
    x = np.arange(1.0, len(meshes) + 1)
    fields = [a + mesh.points[:, 0] for a, mesh in zip(x, meshes, strict=True)]
    return ff.Study.from_arrays([x], {"T": [fields]}, {"T": [meshes]}, ["a"])


def write_blocks(path, power):
    """A core of 2 by 1, with a fin of 1 by 1 beside it."""
    blocks = vtkMultiBlockDataSet()
    for index, (name, start, nodes) in enumerate([("core", 0, 5), ("fin", 2, 3)]):
        block = vtkImageData(dimensions=(nodes, 3, 1), origin=(start, 0, 0), spacing=(0.5, 0.5, 1))
        values = numpy_to_vtk(300 + power * np.tile(start + 0.5 * np.arange(nodes), 3), deep=True)
        values.SetName("T")
        block.GetPointData().AddArray(values)
        blocks.SetBlock(index, block)
        blocks.GetMetaData(index).Set(blocks.NAME(), name)
    writer = vtkXMLMultiBlockDataWriter(file_name=str(path))
    writer.SetInputData(blocks)
    writer.Write()


def test_parts_go_from_the_files_through_the_project_to_paraview(tmp_path):
    (runs := tmp_path / "runs").mkdir()
    for power in range(1, 6):
        write_blocks(runs / f"power={power}.vtm", power)
    ff.save(ff.fit(ff.import_study([runs], inputs=["power"]), "fine-only"), tmp_path / "p.h5")
    emulator = project.read(tmp_path / "p.h5", fresh=True).emulator()
    for run in emulator.study.runs:
        mesh = run.outputs["T"].mesh
        areas = {name: mesh.take(rows).weights.sum() for name, rows in mesh.parts.items()}
        assert areas == pytest.approx({"core": 2, "fin": 1})
    (tmp_path / "out.vtu").write_bytes(export.field_to_vtu(emulator, {"power": 2.5}, "T"))
    reader = vtkXMLUnstructuredGridReader(file_name=str(tmp_path / "out.vtu"))
    reader.Update()
    x = vtk_to_numpy(reader.GetOutput().GetPoints().GetData())[:, 0]
    core, fin = (vtk_to_numpy(reader.GetOutput().GetPointData().GetArray(f"part {n}")) == 1 for n in ("core", "fin"))
    assert (core.sum(), x[core].max(), fin.sum(), x[fin].min()) == (15, 2, 9, 2)


def zones(power, time):
    text = ""
    for title, start in (("core", 0), ("fin", 2)):
        text += f'ZONE T="{title}", I=2, J=2, F=POINT, SOLUTIONTIME={time}\n'
        text += "".join(f"{x} {y} {300 + power * time + x}\n" for y in (0, 1) for x in (start, start + 1))
    return text


def test_tecplot_zones_are_parts_at_every_time(tmp_path):
    for power in (1, 2, 3):
        (tmp_path / f"power={power}.dat").write_text('VARIABLES = "x" "y" "T"\n' + zones(power, 1) + zones(power, 2))
    assert list(read(tmp_path / "power=1.dat").point_data[0].parts) == ["core", "fin"]
    mesh = ff.import_study([tmp_path], inputs=["power"]).mesh("T")
    assert places(mesh) == {"core": [0] * 4 + [1] * 4, "fin": [2] * 4 + [3] * 4}
    assert set(mesh.points[mesh.parts["fin"], 2]) == {1, 2}


def test_parts_follow_their_points():
    assert places(NAMED.take(np.array([5, 3, 1, 0, 2, 4]))) == places(NAMED)
    assert places(NAMED.take(np.array([4, 3, 1]))) == {"left": [1], "right": [3, 4]}
    assert places(Field(np.array([1, np.nan, 1, 1, 1, 1]), NAMED).valid().mesh) == places(NAMED)


def test_parts_tell_meshes_and_studies_apart():
    assert LINE.digest == "23794074258278f9765d37f98ade0f9a"
    assert len({LINE.digest, NAMED.digest, LINE.with_parts({"left": [0, 1]}).digest}) == 3
    plain, named = study_on([LINE] * 3), study_on([NAMED] * 3)
    assert named.fingerprint != plain.fingerprint == "997fa3e44d3b4697f6f84348"
    assert (places(plain.mesh("T")), places(named.mesh("T"))) == ({}, places(NAMED))


def test_the_reference_has_only_the_parts_on_which_the_runs_agree():
    grown = LINE.with_parts(NAMED.parts | {"ends": [0, 1, 5]})
    study = study_on([NAMED, NAMED.take(np.arange(6)[::-1]), grown])
    assert places(study.mesh("T")) == {"left": [0, 1, 2], "right": [3, 4, 5]}
    assert places(study.runs[2].outputs["T"].mesh)["ends"] == [0, 1, 5]
    remeshed = [Mesh.of(np.linspace(0, 1, count), parts={"tip": [count - 1]}) for count in (11, 14, 17)]
    assert study_on(remeshed).mesh("T").parts == {}


def test_a_simulator_may_return_parts(tmp_path):
    caller.save({"T": (NAMED, 4.0 + np.arange(6))}, tmp_path)
    study = with_result(study_on([NAMED] * 3), Ticket(1, "ab", 0, {"a": 4.0}, ""), tmp_path, [], None)
    assert places(study.runs[-1].outputs["T"].mesh) == places(NAMED)


@pytest.mark.parametrize("rows", [[6], [-1], [0.5], [True, False]])
def test_a_part_must_be_point_numbers(rows):
    with pytest.raises(ff.FinefieldError, match="'fin' must be a list of point numbers, 0 to 5"):
        LINE.with_parts({"fin": rows})
