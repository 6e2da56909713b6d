"""Writing simplices and their values as a VTU file, and a list of such files as PVD."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

_KINDS = {1: 1, 2: 3, 3: 5, 4: 10}  # VTK's vertex, line, triangle and tetrahedron, by their corners
_TYPES = {"f": ("Float64", "<f8"), "i": ("Int64", "<i8"), "u": ("UInt8", "u1")}


@dataclass(frozen=True, eq=False)
class UnstructuredGrid:
    points: np.ndarray  # (points, 3)
    cells: np.ndarray  # (cells, 1 to 4)
    arrays: dict[str, np.ndarray]  # each (points,) or (points, 3)


def to_vtu(regions: Sequence[UnstructuredGrid], numbers: Mapping[str, float]) -> bytes:
    """One grid of all the regions. An array is NaN in those that lack it, and `numbers` become field data."""
    starts = np.cumsum([0, *(len(region.points) for region in regions)])
    cells = [_right_way_out(each.points, each.cells) + start for each, start in zip(regions, starts, strict=False)]
    corners = np.concatenate([np.full(len(each), each.shape[1]) for each in cells])
    root = Element("VTKFile", type="UnstructuredGrid", version="1.0", byte_order="LittleEndian")
    root.attrib |= {"header_type": "UInt64", "compressor": "vtkZLibDataCompressor"}
    grid = SubElement(root, "UnstructuredGrid")
    about = SubElement(grid, "FieldData")
    for name, number in numbers.items():
        _array(about, name, np.array([number], float)).set("NumberOfTuples", "1")
    piece = SubElement(grid, "Piece", NumberOfPoints=str(starts[-1]), NumberOfCells=str(len(corners)))
    at_points = SubElement(piece, "PointData")
    for name, like in {name: values for region in regions for name, values in region.arrays.items()}.items():
        parts = [each.arrays.get(name, np.full((len(each.points), *like.shape[1:]), np.nan)) for each in regions]
        _array(at_points, name, np.concatenate(parts))
    if len(regions) > 1:
        numbered = np.repeat(np.arange(1, len(regions) + 1), [len(each) for each in cells])
        _array(SubElement(piece, "CellData"), "region", numbered)
    _array(SubElement(piece, "Points"), "Points", np.concatenate([region.points for region in regions]))
    listed = SubElement(piece, "Cells")
    _array(listed, "connectivity", np.concatenate([each.ravel() for each in cells]))
    _array(listed, "offsets", np.cumsum(corners))
    _array(listed, "types", np.concatenate([np.full(len(each), _KINDS[each.shape[1]], np.uint8) for each in cells]))
    indent(root)
    return tostring(root, xml_declaration=True)


def to_pvd(times: Mapping[str, float]) -> bytes:
    """The list of a series' files, given the time of each by its path from the list's own folder."""
    root = Element("VTKFile", type="Collection", version="1.0")
    collection = SubElement(root, "Collection")
    for path, time in times.items():
        SubElement(collection, "DataSet", timestep=repr(time), file=path)
    indent(root)
    return tostring(root, xml_declaration=True)


def _right_way_out(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """VTK counts an inverted tetrahedron's volume as negative. The triangles of a plane are made to face one way."""
    axes = np.arange(3) if cells.shape[1] == 4 else np.flatnonzero(np.ptp(points, axis=0))
    if len(axes) != cells.shape[1] - 1 or len(axes) < 2:
        return cells
    own = points[:, axes]
    inverted = np.linalg.det(own[cells[:, 1:]] - own[cells[:, :1]]) < 0
    return np.where(inverted[:, None], cells[:, [1, 0, *range(2, cells.shape[1])]], cells)


def _array(parent: Element, name: str, values: np.ndarray) -> Element:
    kind, dtype = _TYPES[values.dtype.kind]
    raw = np.ascontiguousarray(values, dtype).tobytes()
    packed = zlib.compress(raw, 1)
    header = np.array([1, len(raw), len(raw), len(packed)], "<u8").tobytes()
    array = SubElement(parent, "DataArray", type=kind, Name=name, format="binary")
    if values.ndim == 2:
        array.set("NumberOfComponents", str(values.shape[1]))
    array.text = (base64.b64encode(header) + base64.b64encode(packed)).decode()
    return array
