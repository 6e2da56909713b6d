"""CGNS, in HDF5 or in the older ADF."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from finefield.io.formats.hdf5_size import HDF5
from finefield.io.formats.meshes import containers
from finefield.io.formats.meshes.datasets import Converter, complaints
from finefield.io.formats.meshes.plan import MeshFormat, ReadingPlan, TimeStep
from finefield.io.formats.meshes.upload import Upload
from finefield.io.formats.source import Source
from finefield.study.arrays import listing

_ADF_LINK = re.compile(rb"(?s)NoDe(.{32}).{60}LK")
_ADF_SOLUTION = re.compile(rb"(?s)NoDe(.{32})FlowSolution_t")


def _recognises(source: Source, head: bytes) -> bool:
    if head.startswith(HDF5):
        return b"HDF5 MotherNode" in head
    return head[4:24] == b"ADF Database Version"


def _plan(source: Source, upload: Upload) -> ReadingPlan:
    if source.head(8) != HDF5 and (link := _ADF_LINK.search(source.head(source.size))):
        raise containers.linked(source, link[1].decode(errors="replace").strip())
    return ReadingPlan({"main.cgns": source}, _read)


def _read(source: Source, folder: Path) -> Iterator[TimeStep]:
    import h5py
    from vtkmodules.vtkIOCGNSReader import vtkCGNSReader

    if h5py.is_hdf5(path := folder / "main.cgns"):
        containers.check_hdf5(source, path)
        with h5py.File(path) as file:
            nodes = [node for base in file.values() if isinstance(base, h5py.Group) for node in base.values()]
            zones = [node[" data"][0].tolist() for node in nodes if node.attrs.get("label") == b"Zone_t"]
            inner = [each for node in nodes if isinstance(node, h5py.Group) for each in node.values()]
            solutions = [each.attrs["name"] for each in inner if each.attrs.get("label") == b"FlowSolution_t"]
        source.check_points(sum(map(math.prod, zones)))
    else:
        solutions = _ADF_SOLUTION.findall(path.read_bytes())
    reader = vtkCGNSReader()
    reader.SetFileName(str(path))
    reader.Use3DVectorOff()
    with complaints():
        reader.UpdateInformation()
    reader.EnableAllBases()
    reader.EnableAllPointArrays()
    reader.EnableAllCellArrays()
    # Unless the file says which solution is of which time, VTK takes the first, such as the initial guess, for all.
    steps = list(Converter(source).steps(reader))
    given = [sum(bool(block.at_nodes) + bool(block.at_cells) for block in step.blocks) for step in steps]
    if len(solutions) > sum(given):
        names = listing(list(dict.fromkeys(name.decode(errors="replace").strip() for name in solutions)))
        raise source.error(f"it does not say which of its solutions is the result: {names}. Export only that one.")
    yield from steps[-1:] if len(solutions) <= given[-1] else steps


CGNS = MeshFormat("cgns", "a CGNS file", _recognises, _plan)
