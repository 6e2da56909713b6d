"""Fields to be drawn side by side on their parts, as `comparison.js` takes them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from finefield.plots.fields import Band, band_at
from finefield.plots.series import by_step, titled
from finefield.report.packing import pack
from finefield.report.parts import CELL_BYTES, part
from finefield.report.scene import FIELD_BYTES, colours
from finefield.report.shapes import spread_axes
from finefield.study import Mesh


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    mesh: Mesh
    values: np.ndarray
    name: str  # on the colour bar
    unit: str
    band: Band | None = None
    kind: Literal["prediction", "difference", "margin"] = "prediction"  # panels of one kind share a colour scale

    def at_step(self, step: int) -> "Panel":
        """One step of a series, with its time in the title. Any other field is its own step 0."""
        mesh = self.mesh
        values, band = by_step(mesh, self.values)[step], band_at(mesh, self.band, step)
        return replace(self, title=titled(self.title, mesh, step), mesh=mesh.space, values=values, band=band)


def panels_against(
    mesh: Mesh, predicted: np.ndarray, true: np.ndarray, name: str, unit: str, band: Band | None
) -> list[Panel]:
    """The prediction, the truth, the error, and half the width of the band if there is one."""
    panels = [
        Panel("Predicted", mesh, predicted, name, unit, band),
        Panel("True", mesh, true, name, unit),
        Panel("Error", mesh, predicted - true, "Predicted − true", unit, kind="difference"),
    ]
    if band is not None:
        panels.append(Panel("Uncertainty", mesh, (band[1] - band[0]) / 2, "± 95%", unit, kind="margin"))
    return panels


def packed_comparison(panels: Sequence[Panel]) -> bytes:
    """The meshes must have the same axes. Points at which some panel has no value are left out."""
    meshes = list(dict.fromkeys(each.mesh for each in panels))
    corners = np.concatenate([mesh.bounds for mesh in meshes])
    bounds = np.array([corners.min(axis=0), corners.max(axis=0)])
    axes, most = spread_axes(bounds), FIELD_BYTES // (len(meshes) * CELL_BYTES + len(panels) * 24)
    parts = []
    for mesh in meshes:
        known = np.logical_and.reduce(
            [mesh.present, *(np.isfinite(each.values) for each in panels if each.mesh is mesh)]
        )
        parts.append(part(mesh if known.sum() in (0, mesh.count) else mesh.masked(known), most, axes))
    numbers = [meshes.index(each.mesh) for each in panels]
    values = [each.values[parts[number].points].astype(float) for each, number in zip(panels, numbers, strict=True)]
    drawn = []
    for each, number, own in zip(panels, numbers, values, strict=True):
        points = parts[number].points
        low, high = _limits(
            each.kind, [found for other, found in zip(panels, values, strict=True) if other.kind == each.kind]
        )
        ends = {} if each.band is None else {"low": each.band[0][points], "high": each.band[1][points]}
        output = {"name": each.name, "unit": each.unit, "range": [low, high], "change": (high - low) / 4}
        cells = hashlib.sha256(points.tobytes() + parts[number].description["faces"].tobytes()).hexdigest()
        drawn.append({"title": each.title, "kind": each.kind, "part": number, "cells": cells, "values": own} | ends)
        drawn[-1]["output"] = output
    message: dict[str, Any] = {
        "parts": [each.description | {"bounds": bounds.T[list(axes)]} for each in parts],
        "panels": drawn,
        "kind": repr([meshes[0].axes[axis] for axis in axes]),
    }
    return pack(message | {"colours": colours(), "digest": hashlib.sha256(pack(message)).hexdigest()})


def _limits(kind: str, fields: list[np.ndarray]) -> tuple[float, float]:
    values = np.concatenate(fields)
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    reach = max(-low, high) or 1.0
    return {"prediction": (low, high), "difference": (-reach, reach), "margin": (0.0, reach)}[kind]
