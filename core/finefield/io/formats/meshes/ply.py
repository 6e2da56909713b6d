"""PLY, through meshio: VTK's reader drops the fields."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from finefield.io.formats import simplices
from finefield.io.formats.meshes.cells import Batch, Cells
from finefield.io.formats.meshes.plan import Block, MeshFormat, ReadingPlan, TimeStep
from finefield.io.formats.meshes.upload import Upload
from finefield.io.formats.source import Source

_SIGNATURE = re.compile(rb"ply\s+format[\s\S]*\nend_header")


def _plan(source: Source, upload: Upload) -> ReadingPlan:
    source.check_points(sum(map(int, re.findall(rb"\nelement vertex\s+(\d{1,18})", source.head(2**16)))))
    return ReadingPlan({"main": source}, _read)


def _read(source: Source, folder: Path) -> Iterator[TimeStep]:
    import meshio

    mesh = meshio.ply.read(str(folder / "main"))  # meshio.read would end the process on a bad file
    batches, count = [], 0
    for block in mesh.cells:
        if (rows := simplices.split(block.type, np.asarray(block.data, np.int64))) is not None:
            batches.append(Batch(count + np.arange(len(rows)), rows))
        count += len(block)
    cells = Cells(np.asarray(mesh.points, float), batches)
    at_nodes = {name: np.asarray(values, float) for name, values in mesh.point_data.items()}
    at_cells = {name: np.concatenate(parts).astype(float)[cells.numbers] for name, parts in mesh.cell_data.items()}
    yield TimeStep(None, [Block("", cells, at_nodes, at_cells)])


PLY = MeshFormat("mesh", "a PLY mesh", lambda source, head: bool(_SIGNATURE.match(head)), _plan)
