"""How a field's points move in the viewer: with the design, and by a displacement that the solver gave."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from finefield import units
from finefield.emulators import Emulator
from finefield.numerics import geometry
from finefield.study import Mesh

_MOST_DESIGNS = 64
SHAPE_TOLERANCE = 1e-4  # of the part's least extent: how far leaving out basis vectors may move a point


@dataclass(frozen=True, eq=False)
class ShapeExtent:
    """Where one field's points stand over all the runs."""

    bounds: np.ndarray  # (2, the mesh's axes)
    rank: int  # the basis vectors that matter; none if the points stay put

    @property
    def axes(self) -> tuple[int, ...]:
        return spread_axes(self.bounds)


def spread_axes(bounds: np.ndarray) -> tuple[int, ...]:
    extent = np.ptp(bounds, axis=0)
    return tuple(int(axis) for axis in np.flatnonzero(extent > geometry.ROUND_OFF * extent.max())) or (0,)


def shape_of(emulator: Emulator, name: str, mesh: Mesh) -> ShapeExtent:
    if (model := emulator.shapes.get(name)) is None:
        return ShapeExtent(mesh.bounds, 0)
    study = emulator.study
    runs = study.levels[model.levels[0]].inputs
    latent = model.latent(study.to_unit(runs[:: -(-len(runs) // _MOST_DESIGNS)]), variance=False)
    fields = (model.mean(latent[[row]]).reshape(mesh.points.shape) for row in range(len(latent)))
    ends = np.concatenate([[np.nanmin(each, axis=0), np.nanmax(each, axis=0)] for each in fields])
    bounds = np.array([ends.min(axis=0), ends.max(axis=0)])
    # Halved, for the corners of the range that no run is in.
    allowed = SHAPE_TOLERANCE * np.ptp(bounds, axis=0)[list(spread_axes(bounds))].min() / 2
    return ShapeExtent(bounds, model.rank_within(latent, allowed))


def portable_shape(emulator: Emulator, name: str, shape: ShapeExtent, points: np.ndarray) -> dict[str, Any] | None:
    """The model of the coordinates of `points`, a point at a time."""
    if not shape.rank:
        return None
    coordinates = (points[:, None] * shape.bounds.shape[1] + shape.axes).ravel()
    return emulator.shapes[name].portable(coordinates, shape.rank) | {"rank": shape.rank, "variance": None}


def displacements(emulator: Emulator, mesh: Mesh, axes: tuple[int, ...], beside: list[str]) -> list[dict[str, Any]]:
    """The vectors among the fields `beside` that may be lengths: each one's component and factor along each axis."""
    study, names = emulator.study, [axis.lower() for axis in mesh.axes]
    letters = names if set(names) <= set("xyz") else "xyz"
    vectors: dict[str, dict[str, str]] = {}
    for each in study.output_types:
        if each.component and each.name in beside:
            vectors.setdefault(each.component[0], {})[each.component[1]] = each.name
    found = []
    for vector, own in vectors.items():
        components = [own.get(letters[axis]) for axis in axes]
        factors = [
            _factor(study.units[name], mesh.units[axis]) if name else 0.0
            for name, axis in zip(components, axes, strict=True)
        ]
        if any(components) and None not in factors:
            found.append({"name": vector, "components": components, "factors": factors})
    return found


def _factor(unit: str, length: str) -> float | None:
    """A displacement with no unit is taken to be in the mesh's. None for what is no length, such as a velocity."""
    if unit and not units.is_length(unit):
        return None
    return units.factor(unit, length) if unit and length else 1.0
