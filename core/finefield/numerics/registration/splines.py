"""Quadratic B-splines on the unit box, which go on as straight lines beyond it."""

from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
from scipy import linalg


def basis(places: Any, size: int) -> tuple[Any, Any]:
    """Values and slopes (..., size, m) of `size` splines at `places` (..., 1, m). Can be traced."""
    spans = size - 2
    past = places * spans - np.arange(spans, dtype=float)[:, None]
    ramps = np.clip(past, 0.0, 1.0)
    # The slope is piecewise linear, so each spline is a line plus integrals of ramps.
    bends = np.diff(np.eye(size), 2, axis=0).T
    start, slope = np.zeros((2, size, 1))
    start[:2, 0], slope[:2, 0] = (0.5, 0.5), (-spans, spans)
    return start + slope * places + bends @ (ramps * (past - ramps / 2)), slope + (spans * bends) @ ramps


def matrices(axes: Sequence[np.ndarray], size: int, slope: int = -1) -> list[np.ndarray]:
    """For each axis of a grid, the splines' values (nodes, size); for the axis `slope`, their slopes."""
    return [basis(axis[None], size)[k == slope].T for k, axis in enumerate(axes)]


def along_axes(values: np.ndarray, factors: Sequence[np.ndarray]) -> np.ndarray:
    """Apply a matrix (new, old) along each of the last axes of `values`."""
    lead, after = values.shape[: -len(factors)], 1
    for factor in reversed(factors):
        matrix, old = factor.astype(values.dtype, copy=False), factor.shape[1]
        values = values.reshape(-1, old) @ matrix.T if after == 1 else matrix @ values.reshape(-1, old, after)
        after *= len(factor)
    return values.reshape(*lead, *map(len, factors))


@cache
def energies(size: int, dimension: int) -> tuple[np.ndarray, ...]:
    """Quadratic forms for the mean square of a spline, of its first derivatives and of its second derivatives."""
    places = (np.arange(8 * (size - 2)) + 0.5) / (8 * (size - 2))
    values, slopes = basis(places[None], size)
    curvatures = (basis(places[None] + 1e-4, size)[1] - slopes) / 1e-4
    forms = [each @ each.T / len(places) for each in (values, slopes, curvatures)]

    def form(*axes: int) -> np.ndarray:
        return reduce(np.kron, [forms[axes.count(axis)] for axis in range(dimension)])

    axes = range(dimension)
    return form(), np.sum([form(a) for a in axes], axis=0), np.sum([form(a, b) for a in axes for b in axes], axis=0)


@cache
def shapes(size: int, pinned: bool) -> np.ndarray:
    """(size, shapes): orthonormal splines along one axis, the smoothest first. Pinned ones are 0 at the ends."""
    mass, stretch, bend = energies(size, 1)
    allowed = linalg.null_space(basis(np.array([[0.0, 1.0]]), size)[0].T) if pinned else np.eye(size)
    return allowed @ linalg.eigh(allowed.T @ (bend + stretch) @ allowed, allowed.T @ mass @ allowed)[1]
