"""VTK's own files: XML, legacy and VTKHDF, alone or listed by a PVD, VTM or .series file."""

import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from finefield.io.formats.hdf5_size import HDF5
from finefield.io.formats.lines import AGAIN
from finefield.io.formats.meshes import containers, vtk_text
from finefield.io.formats.meshes.datasets import Converter, complaints, joined
from finefield.io.formats.meshes.plan import MeshFormat, ReadingPlan, TimeStep
from finefield.io.formats.meshes.upload import Upload
from finefield.io.formats.source import Source

_XML = re.compile(rb"""(?s)[^<]{0,8}(?:(?:<!--.*?-->|<[?!].*?>)\s*)*+<VTKFile\b[^>]*?\stype\s*=\s*["'](\w+)""")
_LEGACY = re.compile(rb"(?i)\s*# vtk DataFile")
_SINGLE = ("UnstructuredGrid", "PolyData", "StructuredGrid", "RectilinearGrid", "ImageData", "HyperTreeGrid")
_LEVELS = ("vtkOverlappingAMR", "vtkNonOverlappingAMR", "vtkHierarchicalBoxDataSet")
_LISTS = ("Collection", "vtkMultiBlockDataSet", "vtkPartitionedDataSet", "vtkPartitionedDataSetCollection", "series")
_END = "end-of-file"
_DEEPEST = 4  # a series of multi-block files of pieces needs three
_BY_FOAM = re.compile(rb"<!-- (?:case|patch)='[^>]* time='|\A# vtk DataFile Version 2.0\n(?:.*\n){4}TimeValue ")
FOAM_TENSORS = {6: ("xx", "yy", "zz", "xy", "yz", "xz"), 9: tuple(a + b for a in "xyz" for b in "xyz")}


@dataclass(frozen=True)
class _Leaf:
    """A file that one of VTK's readers opens."""

    name: str  # for messages
    path: str
    kind: str
    part: str = ""
    time: float | None = None
    by_foam: bool = False


def _kind(source: Source, head: bytes) -> str:
    if found := _XML.match(head):
        return found[1].decode()
    if _LEGACY.match(head):
        return "legacy"
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and b'"file-series-version"' in head:
        return "series"
    return "hdf" if head.startswith(HDF5) and b"VTKHDF" in head else ""


def _entries(source: Source, kind: str) -> list[tuple[str, str, float | None]]:
    """The file, part and time of each thing that this file names."""
    if kind in (*_SINGLE, "legacy", "hdf"):
        return []
    with source.damage("a list of VTK files"):
        text = source.head(source.size)
        if kind == "series":
            return [(str(each["name"]), "", float(each["time"])) for each in json.loads(text)["files"]]
        return list(_named(vtk_text.parsed(text), ""))


def _named(element: ElementTree.Element, part: str) -> Iterator[tuple[str, str, float | None]]:
    for child in element:
        own = joined(part, child.get("name") or child.get("group") or "")
        for name in filter(None, (child.get("file"), child.get("Source"))):
            yield name, own, float(child.attrib["timestep"]) if child.get("timestep") else None
        yield from _named(child, own)


def _names(source: Source, upload: Upload) -> list[str]:
    return [name for name, _, _ in _entries(source, _kind(source, source.head(2**16)))]


def _plan(source: Source, upload: Upload) -> ReadingPlan:
    files: dict[str, Source] = {}
    leaves = list(_leaves(source, upload, files, 0))
    if any(leaf.time is not None and not math.isfinite(leaf.time) for leaf in leaves):
        raise source.error(f"one of its times is not a number. {AGAIN}")
    return ReadingPlan(files, partial(_read, leaves))


def _leaves(source: Source, upload: Upload, files: dict[str, Source], depth: int) -> Iterator[_Leaf]:
    """Lists are followed here, so that VTK looks up no name but that of a piece which has been copied for it."""
    head = source.head(2**16)
    kind = _kind(source, head)
    if kind in _LISTS:
        if depth == _DEEPEST:
            raise source.error("it names files that name it in turn. Export it again.")
        for name, part, time in _entries(source, kind):
            for leaf in _leaves(upload.need(source, name), upload, files, depth + 1):
                yield replace(leaf, part=joined(part, leaf.part), time=leaf.time if time is None else time)
        return
    if kind not in (*_SINGLE, *_LEVELS, "legacy", "hdf") and kind[1:] not in _SINGLE:
        what = f"it holds a VTK {kind}, which is no mesh" if kind else "it is not a VTK file"
        raise source.error(f"{what}. In ParaView, save it as VTU or CSV.")
    folder = str(len(files))
    pieces = dict(upload.need_below(source, name) for name, _, _ in _entries(source, kind))
    if stranger := next((each for each in pieces.values() if _kind(each, each.head(2**16)) not in _SINGLE), None):
        raise stranger.error(f"it is not a piece of a VTK mesh, as {source.name} says. {AGAIN}")
    source.check_points(sum(map(_declared_points, pieces.values())) if pieces else _declared_points(source))
    files |= {f"{folder}/{name}": piece for name, piece in pieces.items()}
    files[path := f"{folder}/{folder}.main"] = source
    yield _Leaf(source.name, path, kind, by_foam=is_by_foam(source))


def is_by_foam(source: Source) -> bool:
    """That of openfoam.com shows in the header, and that of openfoam.org only by an array of its own."""
    if _BY_FOAM.search(head := source.head(1000)):
        return True
    return bool(_LEGACY.match(head)) and b"\ncellID 1 " in source.head(source.size)


def _declared_points(source: Source) -> int:
    """The points that the headers promise, after checking the memory that their arrays would take."""
    head = source.head(2**16)
    if head.startswith(HDF5):
        return 0
    if _LEGACY.match(head):
        counts = re.findall(rb"(?im)^\s*POINTS\s+(\d+)|^\s*DIMENSIONS\s+(\d+)\s+(\d+)\s+(\d+)", head)
        return sum(math.prod(int(size) for size in each if size) for each in counts)
    text = head.partition(b"<AppendedData")[0] if b"<AppendedData" in head else source.head(source.size)

    def stated(attribute: bytes) -> list[list[int]]:
        found = re.findall(rb"""%b\s*=\s*["']([-\d\s]*)""" % attribute, text)
        return [list(map(int, each.split())) for each in found]

    extents = [math.prod(b - a + 1 for a, b in zip(e[::2], e[1::2], strict=False)) for e in stated(b"Extent")[1:]]
    points = sum(map(sum, stated(b"NumberOfPoints"))) + sum(extents)
    source.check_points(points)
    rows = max(
        points, *(sum(map(sum, stated(each))) for each in (b"NumberOfCells", b"NumberOfPolys", b"NumberOfTuples"))
    )
    source.check_unpacked(8 * rows * max(map(sum, [[3], *stated(b"NumberOfComponents")])))
    return points


def _reader(kind: str) -> Any:
    if kind == "hdf":
        return import_module("vtkmodules.vtkIOHDF").vtkHDFReader()
    if kind == "legacy":
        reader = import_module("vtkmodules.vtkIOLegacy").vtkGenericDataObjectReader()
        for arrays in ("Scalars", "Vectors", "Normals", "Tensors", "ColorScalars", "TCoords", "Fields"):
            getattr(reader, f"ReadAll{arrays}On")()
        return reader
    reader = getattr(
        import_module("vtkmodules.vtkIOXML"), f"vtkXML{'UniformGridAMR' if kind in _LEVELS else kind}Reader"
    )()
    if kind in _LEVELS:
        reader.SetMaximumLevelsToReadByDefault(0)  # all of them
    return reader


def _read(leaves: Sequence[_Leaf], source: Source, folder: Path) -> Iterator[TimeStep]:
    by_foam = any(leaf.by_foam for leaf in leaves)
    converter = Converter(source, FOAM_TENSORS if by_foam else None)
    by_time: dict[float | None, list[_Leaf]] = defaultdict(list)
    for leaf in leaves:
        by_time[leaf.time].append(leaf)
        if leaf.kind == "hdf":
            containers.check_hdf5(source, folder / leaf.path)
    if None in by_time and len(by_time) > 1:
        raise ValueError(f"it gives no time for {by_time[None][0].name}")
    for time, listed in sorted(by_time.items()):
        steps = [step for leaf in listed for step in _steps(converter, leaf, folder, named=len(leaves) > 1)]
        if len(listed) > 1 or time is not None:
            if len(steps) > len(listed):
                raise ValueError("it lists a file that has several times of its own")
            steps = [
                TimeStep(steps[0].time if time is None else time, [each for step in steps for each in step.blocks])
            ]
        yield from map(_as_solved, steps) if by_foam else steps


def _steps(converter: Converter, leaf: _Leaf, folder: Path, named: bool) -> Iterator[TimeStep]:
    reader = _reader(leaf.kind)
    reader.SetFileName(str(folder / leaf.path))
    try:
        if leaf.kind == "legacy":
            _read_to_the_end(reader, folder / leaf.path)
        elif leaf.kind != "hdf":
            for path in filter(Path.is_file, (folder / leaf.path).parent.rglob("*")):  # with its pieces
                vtk_text.check_counts(path.read_bytes())
        for step in converter.steps(reader, timed=leaf.kind == "hdf"):
            yield replace(step, blocks=[replace(block, name=joined(leaf.part, block.name)) for block in step.blocks])
    except ValueError as error:
        raise ValueError(f"{leaf.name}: {error}" if named else str(error)) from error


def _read_to_the_end(reader: Any, copy: Path) -> None:
    """VTK makes up the values that legacy text lacks. An array added after the last shows that there were enough."""
    with copy.open("r+b") as file:
        if not re.search(
            rb"(?i)\A\s*(?:.*\n\s*){2,3}?DATASET\s+(?:\w*STRUCTURED|POLYDATA|RECTILINEAR)", file.read(2**12)
        ):
            return
        file.seek(0, os.SEEK_END)
        file.write(f"\nFIELD added 1\n{_END} 1 0 int\n".encode())
    with complaints():
        reader.Update()
    data = reader.GetOutput()
    holders = [each for each in (data.GetPointData(), data.GetCellData(), data.GetFieldData()) if each.HasArray(_END)]
    if not holders:
        raise ValueError("it has fewer values than it says")
    holders[0].RemoveArray(_END)


def _as_solved(step: TimeStep) -> TimeStep:
    """OpenFOAM solves for cell values, and foamToVTK adds a smoothed copy of each at the nodes."""
    if not any(set(block.at_nodes) & set(block.at_cells) for block in step.blocks):
        return step
    blocks = [
        replace(block, at_nodes={name: each for name, each in block.at_nodes.items() if name not in block.at_cells})
        for block in step.blocks
    ]
    return replace(step, blocks=blocks, notes=["OpenFOAM's cell values are used, not their copies at the nodes."])


VTU = MeshFormat("vtu", "a VTU mesh", lambda source, head: _kind(source, head) == "UnstructuredGrid", _plan)
VTK = MeshFormat("mesh", "a VTK mesh", lambda source, head: bool(_kind(source, head)), _plan, _names)
