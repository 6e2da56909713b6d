"""Choosing a mesh's format, and reading it apart from this process."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from finefield.io.formats.contents import Contents
from finefield.io.formats.isolated import run_isolated
from finefield.io.formats.meshes import cgns, ensight, exodus, foam, frd, gmsh, ply, regions, vtk_files, xdmf
from finefield.io.formats.meshes.plan import MeshFormat, TimeStep
from finefield.io.formats.meshes.upload import Upload
from finefield.io.formats.source import Source

FORMATS = (
    vtk_files.VTU, vtk_files.VTK, foam.FOAM, ensight.ENSIGHT, xdmf.XDMF, exodus.EXODUS, cgns.CGNS, frd.FRD,
    gmsh.GMSH, ply.PLY,
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Bundle(Source):
    """A file that stands for others of its upload too."""

    upload: Upload
    members: frozenset[str]


def mesh_format(source: Source, head: bytes) -> MeshFormat | None:
    return next((each for each in FORMATS if each.recognises(source, head)), None)


def read_mesh(source: Source, kind: MeshFormat) -> Contents:
    with source.damage(kind.title):
        plan = kind.plan(source, source.upload if isinstance(source, Bundle) else Upload([source]))
    source.check_unpacked(sum(file.size for file in plan.files.values()))
    return run_isolated(partial(_contents, plan.read, kind.name, kind.title), source, plan.files)


def _contents(
    read: Callable[[Source, Path], Iterator[TimeStep]], name: str, title: str, source: Source, folder: Path
) -> Contents:
    with source.damage(title):
        data, notes = regions.point_data(source, read(source, folder))
    return Contents(source.name, name, point_data=tuple(data), notes=tuple(notes))
