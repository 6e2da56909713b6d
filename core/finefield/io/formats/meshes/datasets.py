"""Running one of VTK's readers, and turning the data sets that it gives into blocks."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from finefield.io.formats.meshes import splitting
from finefield.io.formats.meshes.cells import Cells, Lattice
from finefield.io.formats.meshes.plan import Block, TimeStep, components
from finefield.io.formats.meshes.splitting import as_numpy
from finefield.io.formats.source import Source

_HARMLESS = re.compile(r"Could not locate key")  # of remarks beside the data
_GHOSTS, _VALID, _TIME = "vtkGhostType", "vtkValidPointMask", "TimeValue"
_COPIED_OR_REFINED_CELL, _HIDDEN_CELL, _HIDDEN_POINT = 1 | 8, 32, 2


@contextmanager
def complaints() -> Iterator[None]:
    """VTK reports a damaged file in a message, often only a warning, and hands over what it read until then."""
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    window = vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(window)
    with tempfile.TemporaryFile() as printed:  # the XDMF library prints its own
        before = os.dup(2)
        os.dup2(printed.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(before, 2)
            os.close(before)
        printed.seek(0)
        others = re.findall(r"XDMF Error in \S+ line \d+ \((.*)\)", printed.read(2**16).decode(errors="replace"))
    for said in (*others, *re.split(r"(?:ERROR|Warning|Generic Warning): In [^\n]*\n", str(window.GetOutput()))):
        if said.strip() and not _HARMLESS.search(said):
            said = re.sub(r"\w+ ?\((?:0x)?[0-9a-fA-F]{6,}\):?|\S*finefield-\w+[/\\]*", "", said)
            raise ValueError(" ".join(said.split()).rstrip("."))


def times_of(reader: Any) -> list[float]:
    from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

    return list(reader.GetOutputInformation(0).Get(Pipeline.TIME_STEPS()) or ())


def own_time(data: Any) -> float | None:
    """As its shortest decimal, so that 0.1 in single precision stays 0.1."""
    array = data.GetFieldData().GetArray(_TIME)
    return None if array is None or array.GetNumberOfValues() != 1 else float(str(as_numpy(array).ravel()[0]))


class Converter:
    """Makes blocks. Where the steps of a series repeat a mesh, it is split once and shared."""

    def __init__(self, source: Source, labels: Mapping[int, Sequence[str]] | None = None) -> None:
        self._source = source
        self._labels = labels or {}  # the components' names by their number, where the format fixes them
        self._meshes: dict[bytes, tuple[Cells, np.ndarray | slice]] = {}

    def steps(self, reader: Any, timed: bool = True, afresh: Callable[[], Any] | None = None) -> Iterator[TimeStep]:
        """Every time that a reader has. One for a format without steps may make a time up."""
        with complaints():
            reader.UpdateInformation()
        times: Sequence[float | None] = times_of(reader) if timed else ()
        for time in times or [None]:
            with complaints():
                if afresh:
                    reader = afresh()
                    reader.UpdateInformation()
                reader.Update() if time is None else reader.UpdateTimeStep(time)
                data = reader.GetOutputDataObject(0)
                blocks = self.blocks(data)
            yield TimeStep(own_time(data) if time is None else time, blocks)

    def blocks(self, data: Any, name: str = "") -> list[Block]:
        """The data set, or those within it."""
        if data is None:
            raise ValueError("it holds no mesh")
        if data.IsA("vtkCompositeDataSet"):
            return [block for own, child in _children(data) for block in self.blocks(child, joined(name, own))]
        if data.IsA("vtkHyperTreeGrid"):
            from vtkmodules.vtkFiltersHyperTree import vtkHyperTreeGridToUnstructuredGrid

            data = _filtered(vtkHyperTreeGridToUnstructuredGrid(), data)
        if not data.IsA("vtkDataSet"):
            raise self._source.error(f"it holds a {data.GetClassName()}, not a mesh. In ParaView, save it as CSV.")
        return [self._block(data, name)] if data.GetNumberOfPoints() else []

    def _block(self, data: Any, name: str) -> Block:
        nodes, cells = data.GetNumberOfPoints(), data.GetNumberOfCells()
        self._source.check_points(nodes)
        at_nodes, at_cells = self._arrays(data.GetPointData(), nodes), self._arrays(data.GetCellData(), cells)
        node_flags = at_nodes.pop(_GHOSTS, np.zeros(nodes)).astype(np.uint8)
        cell_flags = at_cells.pop(_GHOSTS, np.zeros(cells)).astype(np.uint8)
        if not cell_flags.any() and (axes := _axes(data)):
            mesh, kept = self._shared(axes, lambda: (Lattice(axes), slice(None)))
        else:
            grid = _unstructured(data)
            columns = list(as_numpy(grid.GetPoints().GetData()).astype(float).T)
            if cells:
                columns = splitting.at_bezier_nodes(grid, [*columns, *at_nodes.values()])
                at_nodes = dict(zip(at_nodes, columns[3:], strict=True))
            points = np.column_stack(columns[:3])
            shape = [*splitting.ragged(grid.GetCells()), as_numpy(grid.GetCellTypes())] if cells else []
            mesh, kept = self._shared([points, cell_flags, *shape], lambda: _cells(grid, points, cell_flags))
        hidden = node_flags & _HIDDEN_POINT > 0
        if (cell_flags & _HIDDEN_CELL).any():  # as are the nodes that only such cells have
            shown = np.arange(nodes)[kept][[] if mesh.simplices is None else mesh.simplices]
            hidden |= ~np.isin(np.arange(nodes), shown)
        return Block(
            name,
            mesh,
            _masked(at_nodes, hidden, kept),
            _masked(at_cells, cell_flags & _HIDDEN_CELL > 0, mesh.numbers),
        )

    def _shared(
        self, arrays: Sequence[np.ndarray], make: Callable[[], tuple[Cells, np.ndarray | slice]]
    ) -> tuple[Cells, np.ndarray | slice]:
        key = b"".join(hashlib.sha256(np.ascontiguousarray(array).data).digest() for array in arrays)
        if key not in self._meshes:
            self._meshes[key] = make()
        return self._meshes[key]

    def _arrays(self, attributes: Any, size: int) -> dict[str, np.ndarray]:
        from vtkmodules.vtkCommonCore import vtkDoubleArray

        found: dict[str, np.ndarray] = {}
        for index in range(attributes.GetNumberOfArrays() if size else 0):
            if (array := attributes.GetArray(index)) is None:  # text
                continue
            name = array.GetName() or f"array {index + 1}"
            name = name.decode(errors="replace") if isinstance(name, bytes) else name
            if array.GetNumberOfTuples() != size:
                raise ValueError(f"{name!r} has {array.GetNumberOfTuples():,} values for {size:,} places")
            numbers, count = vtkDoubleArray(), array.GetNumberOfComponents()
            numbers.DeepCopy(array)
            labels = self._labels.get(count) or [array.GetComponentName(each) for each in range(count)]
            own = components(name, as_numpy(numbers), labels)
            # Some programs write a vector and its components too. Should they differ, both are kept.
            found |= {
                key if np.array_equal(found.get(key, values), values, equal_nan=True) else f"{key} 2": values
                for key, values in own.items()
            }
        return found


def joined(outer: str, inner: str) -> str:
    return "/".join(filter(None, (outer, inner)))


def leaves(data: Any) -> Iterator[Any]:
    """The data set, or those within it."""
    if data.IsA("vtkCompositeDataSet"):
        yield from (leaf for _, child in _children(data) for leaf in leaves(child))
    else:
        yield data


def _children(data: Any) -> Iterator[tuple[str, Any]]:
    from vtkmodules.vtkCommonDataModel import vtkCompositeDataSet

    each = data.NewIterator()
    if data.IsA("vtkDataObjectTree") and not each.IsA("vtkUniformGridAMRIterator"):
        each.VisitOnlyLeavesOff()
        each.TraverseSubTreeOff()
    each.InitTraversal()
    while not each.IsDoneWithTraversal():
        name = each.GetCurrentMetaData().Get(vtkCompositeDataSet.NAME()) if each.HasCurrentMetaData() else ""
        yield str(name or "").strip(), each.GetCurrentDataObject()
        each.GoToNextItem()


def _filtered(algorithm: Any, data: Any) -> Any:
    algorithm.SetInputDataObject(data)
    algorithm.Update()
    return algorithm.GetOutputDataObject(0)


def _axes(data: Any) -> list[np.ndarray]:
    """The values along x, y and z, if the data set is a lattice that lies along them."""
    if data.IsA("vtkRectilinearGrid"):
        axes = data.GetXCoordinates(), data.GetYCoordinates(), data.GetZCoordinates()
        if [axis.GetNumberOfTuples() for axis in axes] != list(np.diff(data.GetExtent())[::2] + 1):
            raise ValueError("its coordinates do not fit its dimensions")
        return [as_numpy(axis).astype(float) for axis in axes]
    if data.IsA("vtkImageData") and data.GetDirectionMatrix().IsIdentity():
        ends = np.reshape(data.GetExtent(), (3, 2))
        return [
            a + h * np.arange(i, j + 1) for a, h, (i, j) in zip(data.GetOrigin(), data.GetSpacing(), ends, strict=True)
        ]
    return []


def _unstructured(data: Any) -> Any:
    from vtkmodules.vtkFiltersCore import vtkAppendFilter

    if data.IsA("vtkUnstructuredGrid"):
        return data
    bare = data.NewInstance()
    bare.CopyStructure(data)
    bare.GetPointData().Initialize()  # or hidden cells would lose their shape
    bare.GetCellData().Initialize()
    append = vtkAppendFilter()
    append.SetOutputPointsPrecision(append.DOUBLE_PRECISION)
    return _filtered(append, bare)


def _cells(grid: Any, points: np.ndarray, flags: np.ndarray) -> tuple[Cells, np.ndarray | slice]:
    """The mesh without the cells that another piece or a finer level has, and which of the points it keeps."""
    spare = flags & _COPIED_OR_REFINED_CELL > 0
    batches = list(splitting.batches(grid, np.flatnonzero(~spare))) if len(flags) else []
    kept: np.ndarray | slice = slice(None)
    if spare.any():
        kept = np.unique(np.concatenate([np.empty(0, int), *(batch.rows.ravel() for batch in batches)]))
        batches = [type(each)(each.numbers, np.searchsorted(kept, each.rows), each.hollow) for each in batches]
    return Cells(points[kept], batches, flags & _HIDDEN_CELL > 0), kept


def _masked(arrays: dict[str, np.ndarray], hidden: np.ndarray, kept: np.ndarray | slice) -> dict[str, np.ndarray]:
    """A probe that falls outside the mesh is written as 0, and marked."""
    if _VALID in arrays:
        hidden = hidden | (arrays.pop(_VALID) == 0)
    return {name: np.where(hidden, np.nan, values)[kept] for name, values in arrays.items()}
