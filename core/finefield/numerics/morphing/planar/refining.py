"""Splitting the reference's edges where sampling a run on it would lose detail."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from finefield.numerics.geometry import incidence
from finefield.numerics.morphing import simplices
from finefield.numerics.morphing.planar.stretches import Stretch
from finefield.numerics.morphing.records import Shape

_RINGS = 4  # of cells
_FINE_ENOUGH = 100_000  # nodes


def refined(shape: Shape, stretches: Sequence[Stretch]) -> Shape:
    """With the edges near curves and corners halved, since fields change fastest there.

    An edge that cuts across from outline to outline is split too, or else its cells could not follow every bend.
    """
    count, cells = len(shape.points), shape.cells.astype(np.int64)

    def keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.minimum(first, second) * count + np.maximum(first, second)

    edges, sides = np.unique(keys(cells, np.roll(cells, -1, axis=1)), return_inverse=True)
    ends = np.array(np.divmod(edges, count))
    middles, on_outline, held = shape.points[ends].mean(axis=0), np.zeros(len(edges), bool), np.zeros(count, bool)
    for each in stretches:
        own = np.searchsorted(edges, keys(each.nodes[:-1].astype(np.int64), each.nodes[1:]))
        middles[own], on_outline[own], held[each.nodes] = each.own.middles, True, True
    split = _near_features(shape, stretches)[ends].all(axis=0) | (held[ends].all(axis=0) & ~on_outline)
    if cells.shape[1] == 3:  # in a boundary layer, the curve would cut through the cell
        spans = np.linalg.norm(shape.points[ends[1]] - shape.points[ends[0]], axis=1)
        swept = np.linalg.norm(middles - shape.points[ends].mean(axis=0), axis=1) * spans / 2
        split[sides[swept[sides] > 0.15 * np.abs(simplices.volumes(shape.points, cells))[:, None]]] = False
        split[np.intersect1d(sides[held[cells].all(axis=1)], np.flatnonzero(on_outline))] = False  # or a new cut forms
    numbers = np.where(split, count + split.cumsum() - 1, -1)
    parts = {}
    for name, rows in shape.parts.items():
        member = np.isin(np.arange(count), rows)
        outside = np.isin(np.arange(len(edges)), sides[~member[cells].all(axis=1)])
        parts[name] = np.append(rows, numbers[split & member[ends].all(axis=0) & (on_outline | ~outside)])
    points = np.vstack([shape.points, middles[split]])
    return replace(shape, points=points, cells=_split(points, cells, numbers[sides]), parts=parts)


def _near_features(shape: Shape, stretches: Sequence[Stretch]) -> np.ndarray:
    if len(shape.points) > _FINE_ENOUGH or shape.cells.shape[1] == 2:
        return np.full(len(shape.points), len(shape.points) <= _FINE_ENOUGH)
    near, touching = np.zeros(len(shape.points), dtype=bool), incidence(shape.cells, len(shape.points))
    for each in stretches:
        near[each.nodes[[0, -1]] if each.own.straight else each.nodes] = True
    for _ in range(_RINGS):
        near = touching.T @ (touching @ near) > 0
    return near


def _split(points: np.ndarray, cells: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """`middles` has the new node between each corner and the next, or -1."""
    if cells.shape[1] == 2:
        (a, b), middle = cells.T, middles[:, 0]
        return np.vstack([cells[middle < 0], *(np.transpose(half)[middle >= 0] for half in ([a, middle], [middle, b]))])
    counts = (middles >= 0).sum(axis=1)
    # Turn each triangle so that its split edges come first.
    first = np.where(counts == 2, middles.argmin(axis=1) + 1, (middles >= 0).argmax(axis=1))
    turned = np.arange(len(cells))[:, None], (first[:, None] + np.arange(3)) % 3
    (a, b, c), (ab, bc, ca) = cells[turned].T, middles[turned].T
    shorter = np.square(points[a] - points[bc]).sum(axis=1) < 0.999 * np.square(points[ab] - points[c]).sum(axis=1)
    patterns = [
        (counts == 0, [(a, b, c)]),
        (counts == 1, [(a, ab, c), (ab, b, c)]),
        ((counts == 2) & shorter, [(ab, b, bc), (a, ab, bc), (a, bc, c)]),
        ((counts == 2) & ~shorter, [(ab, b, bc), (a, ab, c), (ab, bc, c)]),
        (counts == 3, [(a, ab, ca), (ab, b, bc), (ca, bc, c), (ab, bc, ca)]),
    ]
    return np.vstack([np.transpose(piece)[rows] for rows, pieces in patterns for piece in pieces])
