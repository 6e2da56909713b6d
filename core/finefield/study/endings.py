"""Which runs are cut short."""

from collections.abc import Sequence

import numpy as np

from finefield.study import regions
from finefield.study.record import Field


def cut_short(fields: Sequence[Field], designs: np.ndarray) -> dict[int, str]:
    """The runs that lack a part of space or of time, and what each lacks."""
    meshes = [each.mesh for each in fields]
    found = regions.cut_short([mesh and mesh.space for mesh in meshes], designs)
    if any(mesh and mesh.clock for mesh in meshes):
        found |= regions.cut_short([mesh and mesh.clock and mesh.clock.unmasked for mesh in meshes], designs)
    return found
