"""A field on a part whose shape is predicted too, read through a window that stays put in space."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from finefield.emulators.latent import Latent
from finefield.emulators.model import OutputModel
from finefield.emulators.reducers import REACH, Reading, exponential
from finefield.numerics import windows
from finefield.numerics.clipping import Window
from finefield.numerics.graphs import Symbol, vjp
from finefield.study import Mesh

_AT_ONCE = 100_000  # cells times designs, few enough to stay in the processor's cache
_FEW = 24  # designs, whose nodes are as quickly placed as bounded
_WITNESSES = 16


@dataclass(frozen=True, eq=False)
class MovingField:
    """Designs are taken in groups of like shapes, and only the cells that may meet the window are built for each.

    A graph cannot choose its cells, and takes them all.
    """

    model: OutputModel
    shape: OutputModel  # of the nodes' coordinates
    mesh: Mesh  # the reference
    window: Window

    def value(self, field: Latent, shape: Latent) -> np.ndarray:
        """(n,); missing, or a sum of nothing, where the part does not meet the window."""
        if isinstance(field.mean, Symbol):
            return self._on_every_cell(self.window, shape, self.model.mean(field))
        found = np.full(len(field), self.window.empty)
        for rows, nodes, cells, points in self._groups(shape):
            found[rows] = self.window.reduce(points, cells, self._values(field[rows], nodes))[0]
        return found

    def read(self, field: Latent, shape: Latent) -> Reading:
        """The values, with the errors that the field causes on the predicted shapes."""
        if isinstance(field.mean, Symbol):
            return self._traced(field, shape)
        model, window = self.model, self.window
        found, extra, gradient = np.full(len(field), window.empty), np.zeros(len(field)), np.zeros(field.mean.shape)
        for rows, nodes, cells, points in self._groups(shape):
            values = self._values(field[rows], nodes)
            found[rows], pull = window.reduce(points, cells, values)
            slope = values if model.in_logarithms else 1.0
            gradient[rows] = (pull * slope).T @ model.vectors[:, nodes].T
            if window.kind in ("min", "max"):
                deviation = slope * np.sqrt(np.nan_to_num(field.parts[rows] @ model.point_variance[:, nodes])).T
                band = window.reduce(points, cells, self._band(values, deviation))[0]
                extra[rows] = _threat(band - found[rows], (pull * deviation).sum(axis=0))
        return Reading.of(model, field, found, gradient, extra)

    def _traced(self, field: Latent, shape: Latent) -> Reading:
        values = self.model.mean(field)
        found = self._on_every_cell(self.window, shape, values)
        pull, extra = vjp(found, np.ones_like(found), values), np.zeros_like(found)
        if self.window.kind in ("min", "max"):
            deviation = np.sqrt(np.where(self.mesh.present, self.model.variance(field), 0))
            band = self._on_every_cell(self.window, shape, self._band(values, deviation))
            extra = _threat(band - found, (pull * deviation).sum(axis=1))
        return Reading(found, self.model.loadings(field, pull), extra)

    def _band(self, values: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        return values + (REACH if self.window.kind == "max" else -REACH) * deviation

    def _on_every_cell(self, window: Window, shape: Latent, values: np.ndarray | None = None) -> np.ndarray:
        axes = windows.by_axis(self.shape.mean(shape).reshape(-1, *self.mesh.points.shape))
        return windows.reduced(window, axes, self._cells, np.zeros_like(axes[0]) if values is None else values)

    def meets(self, shape: Latent) -> np.ndarray:
        """(n,): whether any of the part is in the window. One of a few nodes usually shows that it is."""
        window = replace(self.window, kind="at" if self.window.kind == "at" else "max")
        if isinstance(shape.mean, Symbol):
            return np.isfinite(self._on_every_cell(window, shape))
        points = self._points(shape.mean, self._witnesses)
        met = (self.window.beyond(points, points) == 0).any(axis=0) & (self.window.kind != "at")
        unsure = np.flatnonzero(~met)
        for rows, _, cells, points in self._groups(shape[unsure]):
            met[unsure[rows]] = np.isfinite(window.reduce(points, cells, np.zeros(points.shape[::2]))[0])
        return met

    @cached_property
    def _cells(self) -> np.ndarray:
        return self.mesh.simplices[self.mesh.present[self.mesh.simplices].all(axis=1)]

    @cached_property
    def _witnesses(self) -> np.ndarray:
        nodes, points = np.unique(self._cells), self.mesh.points[..., None]
        inside = nodes[self.window.beyond(points, points)[nodes, 0] == 0]
        return inside[:: 1 + len(inside) // _WITNESSES]

    def _groups(self, shape: Latent) -> Iterator[tuple[np.ndarray, np.ndarray | slice, np.ndarray, np.ndarray]]:
        """Some of the rows, some of the nodes, the cells among those, and where they stand: (nodes, axes, rows)."""
        waiting: list[tuple[np.ndarray, np.ndarray | slice, np.ndarray]] = [
            (np.arange(len(shape)), slice(None), self._cells)
        ]
        while waiting:
            rows, nodes, cells = waiting.pop()
            if not len(rows):
                continue
            coefficients = shape.mean[rows]
            points = self._points(coefficients, nodes) if len(rows) <= _FEW else None
            ends = self._bounds(coefficients, nodes) if points is None else _ends(points)
            cells = cells[np.bitwise_and.reduce(self.window.beyond(*ends)[cells.T, 0]) == 0]
            if not len(cells):
                continue
            if (used := np.bincount(cells.ravel(), minlength=len(ends[0])) > 0).mean() < 0.8:
                nodes, cells = np.arange(len(self.mesh))[nodes][used], (np.cumsum(used) - 1)[cells]
                points = None if points is None else points[used]
            if points is None and len(rows) * len(cells) > _AT_ONCE:
                order = np.argsort(coefficients[:, np.ptp(coefficients, axis=0).argmax()], kind="stable")
                waiting += [(half, nodes, cells) for half in np.array_split(rows[order], 2)]
            else:
                yield rows, nodes, cells, self._points(coefficients, nodes) if points is None else points

    def _columns(self, nodes: np.ndarray | slice) -> np.ndarray | slice:
        axes = len(self.mesh.axes)
        return nodes if isinstance(nodes, slice) else (axes * nodes[:, None] + np.arange(axes)).ravel()

    def _points(self, coefficients: np.ndarray, nodes: np.ndarray | slice) -> np.ndarray:
        flat = _built(self.shape, coefficients, self._columns(nodes))
        return flat.reshape(len(flat) // len(self.mesh.axes), len(self.mesh.axes), len(coefficients))

    def _bounds(self, coefficients: np.ndarray, nodes: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """(nodes, axes, 1) twice: coordinates that none of these shapes goes below, or above."""
        columns, low, high = self._columns(nodes), coefficients.min(axis=0), coefficients.max(axis=0)
        vectors = self.shape.vectors[:, columns]
        centre, reach = (low + high) / 2 @ vectors + self.shape.offset[columns], (high - low) / 2 @ np.abs(vectors)
        return (centre - reach).reshape(-1, len(self.mesh.axes), 1), (centre + reach).reshape(
            -1, len(self.mesh.axes), 1
        )

    def _values(self, field: Latent, nodes: np.ndarray | slice) -> np.ndarray:
        values = _built(self.model, field.mean, nodes)
        values[~self.mesh.present[nodes]] = 0
        return values


def _threat(lead: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The variance for a place just short of the peak, but less certain, whose band has this `lead` over the peak."""
    return np.maximum((lead / REACH) ** 2 - own**2, 0)


def _ends(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return points.min(axis=2, keepdims=True), points.max(axis=2, keepdims=True)


def _built(model: OutputModel, coefficients: np.ndarray, points: np.ndarray | slice) -> np.ndarray:
    """(points, n)"""
    values = model.vectors[:, points].T @ coefficients.T
    values += model.offset[points, None]
    if model.in_logarithms:
        return exponential(values)
    return np.maximum(values, 0, out=values) if model.positive else values
