"""From the points that a file gave to a run's own mesh, with the same axes in every run of an output."""

from dataclasses import replace

import numpy as np

from finefield.io.importing.solutions import Sampling
from finefield.study import Mesh


def varying_axes(points: np.ndarray) -> np.ndarray:
    """False for the z of a plane, and for an axis that holds only round-off."""
    extent = np.ptp(points, axis=0)
    varies = extent > 1e-9 * np.abs(points).max(axis=0)
    lengths = extent > 1e-12 * extent.max()
    return varies & lengths if (varies & lengths).any() else np.arange(points.shape[1]) == 0


def tidied(sampling: Sampling) -> Sampling:
    """Without constant coordinates, and with x, y and z in that order."""
    kept = np.flatnonzero(varying_axes(sampling.points)).tolist()
    if set(sampling.axes) <= set("xyz"):
        kept.sort(key=lambda index: sampling.axes[index])
    if kept == list(range(len(sampling.axes))):
        return sampling
    cells = sampling.cells if sampling.cells is not None and sampling.cells.shape[1] <= len(kept) + 1 else None
    axes, units = (tuple(names[index] for index in kept) for names in (sampling.axes, sampling.units))
    return replace(_columns(sampling, kept), axes=axes, units=units, cells=cells)


def _columns(sampling: Sampling, kept: list[int]) -> Sampling:
    support = sampling.support and _columns(sampling.support, kept)
    return replace(sampling, points=sampling.points[:, kept], support=support)


def mesh_of(sampling: Sampling) -> Mesh:
    if sampling.axes == ("point",):
        return Mesh.numbered(len(sampling.points)).weighted(sampling.weights).with_parts(sampling.parts)
    mesh = Mesh.of(sampling.points, sampling.weights, sampling.axes, sampling.units, sampling.cells, sampling.parts)
    if (own := sampling.support) is None or own.cells is None or own.cells.shape[1] > len(mesh.axes) + 1:
        return mesh
    support = Mesh.of(own.points, None, mesh.axes, mesh.units, own.cells, own.parts).shared()
    return replace(mesh, support=support, owners=own.owners)


def oriented(sampling: Sampling, axes: tuple[str, ...], units: tuple[str, ...]) -> Sampling:
    """Tidied, and with these axes if it can be: by name where the names agree, else in the order given.

    A run that is cut short may not vary along an axis that the others do. It keeps that axis.
    """
    tidy = tidied(sampling)
    if set(tidy.axes) <= set(axes) <= set(sampling.axes):
        own = tidy if len(tidy.axes) == len(axes) else replace(sampling, cells=None)
        tidy = own if own.axes == axes else replace(_columns(own, list(map(own.axes.index, axes))), axes=axes)
    return replace(tidy, axes=axes, units=units) if len(tidy.axes) == len(axes) else tidy
