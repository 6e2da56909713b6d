"""VTU and other meshes, through meshio."""

import html
import re
from dataclasses import replace
from typing import Any

import numpy as np

from finefield.io.formats import simplices
from finefield.io.formats.contents import Column, Contents, PointData
from finefield.io.formats.labels import solutions
from finefield.io.formats.lines import AGAIN
from finefield.io.formats.points import NO_RESULTS, coordinates_of
from finefield.io.formats.source import Source

# Only formats that keep everything in one file: others, such as XDMF, would have meshio open any path they name.
_SIGNATURES = {
    "vtu": rb"\A[^<]{0,8}<[\s\S]*?VTKFile",
    "vtk": rb"\A\s*# vtk DataFile",
    "gmsh": rb"\A\s*\$(?:MeshFormat|Comments)",
    "ply": rb"\Aply\s+format[\s\S]*\nend_header",
}
_HELPER = re.compile(r"vtk\w+|gmsh:\w+|(?:cell|patch|point)ID|(?:cell|point)_tags")


def mesh_kind(head: bytes) -> str | None:
    return next((kind for kind, pattern in _SIGNATURES.items() if re.match(pattern, head)), None)


def read_mesh(source: Source, kind: str) -> Contents:
    import meshio

    names, cell_count = _declared(source, kind)
    with source.damage(f"a {kind.upper()} mesh"):
        with source.on_disk() as path:
            mesh = getattr(meshio, kind).read(str(path))  # meshio.read would end the process on a bad file
        if lost := names - {*mesh.point_data, *mesh.cell_data, *mesh.field_data}:
            raise source.error(f"the array {min(lost)!r} is damaged. {AGAIN}")
        if cell_count not in (None, sum(map(len, mesh.cells))):
            raise source.error("not all of its cells can be read. In ParaView, apply Merge Blocks and save as VTU.")
        data, notes = _point_data(source, mesh)
    return Contents(source.name, "vtu" if kind == "vtu" else "mesh", point_data=tuple(data), notes=tuple(notes))


def _declared(source: Source, kind: str) -> tuple[set[str], int | None]:
    """Check the sizes that the file states. For VTU, give its arrays and cells: meshio skips those it cannot read."""
    head = source.head(2**16)
    if other := re.search(rb'<VTKFile[^>]*type="(?!UnstructuredGrid)(\w+)"|\nDATASET\s+(POLYDATA)', head):
        raise source.error(
            f"VTK files of type {(other[1] or other[2]).decode()} are not supported. "
            "In ParaView, apply Merge Blocks or Append Datasets and save as VTU, or save as CSV."
        )
    stated = rb'NumberOfPoints="\s*|\nPOINTS\s+|\nelement vertex\s+|\$Nodes\s+(?:\d+ (?=\d+ \d+ \d))?'
    source.check_points(sum(map(int, re.findall(rb"(?:%b)(\d{1,18})" % stated, head))))
    if shape := re.search(rb"\nDIMENSIONS\s+(\d{1,9})\s+(\d{1,9})\s+(\d{1,9})", head):
        source.check_points(int(shape[1]) * int(shape[2]) * int(shape[3]))
    if kind != "vtu":
        return set(), None
    text = source.head(source.size).partition(b"<AppendedData")[0]
    sections = re.findall(rb"(?s)<(PointData|CellData)(?:\s[^>]*)?(?<!/)>(.*?)</\1>", text)
    names = {name for _, section in sections for name in re.findall(rb'<DataArray[^>]*?\sName="([^"]*)"', section)}
    cells = sum(map(int, re.findall(rb'NumberOfCells="\s*(\d{1,18})', text)))
    return {html.unescape(name.decode(errors="replace")) for name in names}, cells


def _point_data(source: Source, mesh: Any) -> tuple[list[PointData], list[str]]:
    points = np.asarray(mesh.points, float)
    if points.ndim != 2 or not points.size:
        raise source.error(f"it holds no points. {AGAIN}")
    top = max((block.dim for block in mesh.cells), default=0)
    chosen = [i for i, block in enumerate(mesh.cells) if block.dim == top]
    blocks = [_split(mesh.cells[i]) for i in chosen] if top else []
    if any(block is not None and block.size and not 0 <= block.min() <= block.max() < len(points) for block in blocks):
        raise source.error(f"its cells do not fit its {len(points)} points. {AGAIN}")
    if any(block is None for block in blocks):
        raise source.error("it has cells of an unknown kind. In ParaView, apply Tetrahedralize and save as VTU.")
    split = [block for block in blocks if block is not None]
    at_points, notes = _fields(source, points, mesh.point_data)
    found = [replace(at_points, cells=simplices.joined(split), name="points")]
    arrays = {name: np.concatenate([parts[i] for i in chosen]) for name, parts in mesh.cell_data.items() if split}
    if arrays:
        measured = [simplices.centres_and_sizes(points, block) for block in split]
        centres, sizes = (np.concatenate(part) for part in zip(*measured, strict=True))
        at_cells, more = _fields(source, centres, arrays)
        found.append(replace(at_cells, weights=sizes, name="cells"))
        notes += more
    if not any(data.fields for data in found):
        return found[:1], [*notes, NO_RESULTS]
    return [data for data in found if data.fields], notes


def _split(block: Any) -> np.ndarray | None:
    if not block.type.startswith("polyhedron"):
        return simplices.split(block.type, np.asarray(block.data, np.int64))
    # Cones from one node to every face, padded with empty ones so that each cell has as many.
    cones = [
        [(faces[0][0], face[0], face[i], face[i + 1]) for face in faces for i in range(1, len(face) - 1)]
        for faces in block.data
    ]
    most = max(map(len, cones))
    return np.array([cell + [cell[0][:1] * 4] * (most - len(cell)) for cell in cones], np.int64)


def _fields(source: Source, points: np.ndarray, arrays: dict[str, np.ndarray]) -> tuple[PointData, list[str]]:
    labels, columns = [], []
    for name, array in arrays.items():
        if _HELPER.fullmatch(name):
            continue
        if len(array) != len(points):
            raise source.error(f"{name!r} has {len(array)} values for {len(points)} places. {AGAIN}")
        components = np.asarray(array, float).reshape(len(points), -1).T
        suffixes = {1: [""], 2: ["_x", "_y"], 3: ["_x", "_y", "_z"]}.get(len(components))
        field, at, where = name.partition("_@_")
        # COMSOL writes underscores for spaces, but those within a parameter's name are its own.
        where = re.sub(r"(?<=[,:])_|(?<==)([^_,]*)_", r"\1 ", where)
        for i, values in enumerate(components):
            plain = field.replace("@", " at ") + (suffixes[i] if suffixes else f"_{i}")
            labels.append(f"{plain} @ {where}" if at else plain)
            columns.append(values)
    axes = [Column(axis, values) for axis, values in zip("xyz", points.T, strict=False)]
    data, notes = solutions(coordinates_of(source, axes), labels, columns)
    if helpers := [name for name in arrays if _HELPER.fullmatch(name)]:
        notes.append(f"Left out, as they are not results: {', '.join(helpers)}.")
    return data, notes
