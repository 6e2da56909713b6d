"""Exodus II, in one file or in one for each processor."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from finefield.io.formats.hdf5_size import HDF5
from finefield.io.formats.meshes import containers
from finefield.io.formats.meshes.datasets import Converter, complaints
from finefield.io.formats.meshes.plan import MeshFormat, ReadingPlan, TimeStep
from finefield.io.formats.meshes.upload import Upload
from finefield.io.formats.source import MAX_FILES, Source
from finefield.study.arrays import listing

_PIECE = re.compile(r"(.+\.(?:e|exo|ex2|exii|g|gen))\.([1-9]\d*)\.(\d+)")  # the name, how many pieces, and which
_LISTS = ("name_nod_var", "name_elem_var", "name_sset_var", "name_glo_var")
_NEEDED = (*_LISTS, "vals_glo_var")


def _recognises(source: Source, head: bytes) -> bool:
    return head.startswith((b"CDF", HDF5)) and b"floating_point_word_size" in head


def _pieces(source: Source) -> list[str]:
    piece = _PIECE.fullmatch(source.path.name)
    if not piece or not int(piece[3]) < int(piece[2]) <= MAX_FILES:
        return []
    return [f"{piece[1]}.{piece[2]}.{index:0{len(piece[3])}}" for index in range(int(piece[2]))]


def _names(source: Source, upload: Upload) -> list[str]:
    """The first piece stands for all."""
    return _pieces(source) if re.search(r"\.0+$", source.name) else []


def _plan(source: Source, upload: Upload) -> ReadingPlan:
    if source.head(4) == b"CDF\x05":
        raise source.error("it is Exodus in NetCDF's 64-bit data format. Convert it with `nccopy -k netCDF-4`.")
    pieces = [upload.need(source, name) for name in _pieces(source)]
    count = len(pieces)
    files = {f"main.e.{count}.{index:0{len(str(count))}}": piece for index, piece in enumerate(pieces)}
    return ReadingPlan(files if count > 1 else {"main.e": source}, _read)


def _header(source: Source, path: Path) -> tuple[int, dict[str, np.ndarray]]:
    """The number of nodes, and the variables' names. NetCDF itself would fill a file that is cut short with zeros."""
    import h5py
    from scipy.io import netcdf_file

    if h5py.is_hdf5(path):
        containers.check_hdf5(source, path)
        with h5py.File(path) as file:
            return len(file.get("num_nodes", ())), {name: file[name][()] for name in _NEEDED if name in file}
    try:
        with netcdf_file(path) as file:
            arrays = {name: file.variables[name].data.copy() for name in _NEEDED if name in file.variables}
            return file.dimensions.get("num_nodes", 0), arrays
    except (ValueError, IndexError, TypeError) as error:
        raise ValueError("it is shorter than its header says") from error


def _read(source: Source, folder: Path) -> Iterator[TimeStep]:
    from vtkmodules.vtkIOIOSS import vtkIOSSReader

    paths = sorted(folder.iterdir())
    headers = [_header(source, path) for path in paths]
    source.check_points(sum(nodes for nodes, _ in headers))
    arrays = headers[0][1]
    names = {
        key: [row.tobytes().partition(b"\0")[0].decode(errors="replace").strip() for row in arrays.get(key, ())]
        for key in _LISTS
    }
    results = {name for listed in names.values() for name in listed}  # the other arrays describe the elements
    reader = vtkIOSSReader()
    reader.SetFileName(str(paths[0]))
    reader.ApplyDisplacementsOff()
    reader.ReadIdsOff()
    reader.AddProperty("ENABLE_FIELD_RECOGNITION", "off")
    with complaints():
        reader.UpdateInformation()
    reader.GetSideSetSelection().EnableAllArrays()
    for index, step in enumerate(Converter(source).steps(reader)):
        blocks = [block.keeping(results.__contains__) for block in step.blocks]
        numbers = arrays["vals_glo_var"][index].tolist() if len(arrays.get("vals_glo_var", ())) else []
        found = dict(zip(names["name_glo_var"], numbers, strict=False))
        lost = sorted(results.difference(found, *(each for b in blocks for each in (b.at_nodes, b.at_cells))))
        notes = [f"{listing(lost)} could not be read, and is left out."] if lost else []
        yield replace(step, blocks=blocks, numbers=found, notes=notes)


EXODUS = MeshFormat("exodus", "an Exodus file", _recognises, _plan, _names)
