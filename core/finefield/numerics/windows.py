"""`clipping`'s reductions as a graph holds them: the same steps for every shape, and so taken on every cell.

Designs come first here. A shape is a list with (n, nodes) for each axis, and values are (n, nodes).
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations, product
from operator import and_
from typing import Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.numerics.clipping import Window, simplex_size

Columns = Sequence[Any]  # of arrays with one shape
_MOST_PIECES = 1_000_000  # into which a box may cut the cells
_HAIR = 1e-9  # of a cell


class TooManyPieces(FinefieldError):
    """A sum over a box would make a graph too large to run."""


def reduced(window: Window, shape: Columns, cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(n,): the results of `Window.reduce`."""
    if window.kind == "at":
        return _probe(window, shape, cells, values)
    if window.kind in ("min", "max"):
        sign = 1 if window.kind == "max" else -1
        peak = np.concatenate(list(_summits(window, shape, cells, sign * values)), axis=1).max(axis=1)
        return np.where(peak > -np.inf, sign * peak, np.nan)
    total = _integral(window, shape, cells, np.ones_like(values))
    if window.kind == "volume":
        return total
    result, size = _integral(window, shape, cells, values), np.where(total > 0, total, 1)
    if window.kind != "integral":
        result = result / size
    if window.kind == "std":
        square = _integral(window, shape, cells, (values - result[:, None]) ** 2) / size
        result = np.where(square > 0, np.sqrt(np.where(square > 0, square, 1)), 0)
    return np.where(total > 0, result, window.empty)


def by_axis(points: np.ndarray) -> Columns:
    """A shape, from (n, nodes, axes)."""
    return [points[:, :, axis] for axis in range(points.shape[2])]


def orientations(shape: Columns, cells: np.ndarray) -> np.ndarray:
    """(n, cells): numbers whose sign changes as a cell, which fills its space, turns inside out."""
    return _determinant(_edges(_corners(shape, cells)))


def _bounded(window: Window) -> list[int]:
    return np.flatnonzero(np.isfinite(window.low)).tolist()


def _corners(columns: Columns, cells: np.ndarray) -> list[Columns]:
    """For each corner, (n, cells) for each column."""
    return [[np.take(column, corner, axis=1) for column in columns] for corner in cells.T]


def _edges(corners: Sequence[Columns]) -> list[Columns]:
    return [[b - a for a, b in zip(corners[0], corner, strict=True)] for corner in corners[1:]]


def _dot(a: Columns, b: Columns) -> Any:
    return sum(x * y for x, y in zip(a, b, strict=True))


def _determinant(rows: Sequence[Columns]) -> Any:
    if len(rows) == 1:
        return rows[0][0]
    minors = [_determinant([[*row[:j], *row[j + 1 :]] for row in rows[1:]]) for j in range(len(rows))]
    return reduce(lambda rest, term: term - rest, [a * b for a, b in zip(rows[0], minors, strict=True)][::-1])


def _shares(edges: Sequence[Columns], offset: Columns) -> tuple[Columns, Any]:
    """The weights of the corners that give `offset` from the first, and whether there are any such."""
    whole = _determinant(edges)
    scale = np.where(whole == 0, 1, whole)
    shares = [_determinant([*edges[:j], offset, *edges[j + 1 :]]) / scale for j in range(len(edges))]
    return [1 - sum(shares), *shares], whole != 0


def _probe(window: Window, shape: Columns, cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    corners = _corners(shape, cells)
    edges, offset = (
        _edges(corners),
        [at - own for at, own in zip((window.low + window.high) / 2, corners[0], strict=True)],
    )
    if len(edges) < len(shape):
        shares, near = _shares([[_dot(a, b) for b in edges] for a in edges], [_dot(a, offset) for a in edges])
        off = [_dot(shares[1:], along) - own for *along, own in zip(*edges, offset, strict=True)]
        longest = reduce(np.maximum, [_dot(edge, edge) for edge in edges], 1e-300)
        gaps = np.maximum(-reduce(np.minimum, shares), np.sqrt(_dot(off, off) / longest))
    else:
        shares, near = _shares(edges, offset)
        gaps = -reduce(np.minimum, shares)
    for low, high, *along in zip(window.low, window.high, *corners, strict=True):
        near = near & (reduce(np.maximum, along) >= low) & (reduce(np.minimum, along) <= high)
    gaps = np.where(near, gaps, np.inf)
    best = (-gaps).argmax(axis=1)[:, None]
    gap, *weights = (np.take_along_axis(each, best, 1)[:, 0] for each in (gaps, *shares))
    weights = [np.maximum(weight, 0) for weight in weights]
    heights = [np.take_along_axis(own, best, 1)[:, 0] for (own,) in _corners([values], cells)]
    return np.where(gap <= window.reach, _dot(weights, heights) / sum(weights), np.nan)


def _summits(window: Window, shape: Columns, cells: np.ndarray, values: np.ndarray) -> Iterator[np.ndarray]:
    """The field wherever it may be greatest: at nodes, where edges meet a face of the box, where triangles meet an
    edge of it, and at its corners. Those that do not exist, or lie outside, are at -inf.
    """
    axes = _bounded(window)
    for count in range(min(len(axes), cells.shape[1] - 1) + 1):
        sides = np.vstack([cells[:, own] for own in combinations(range(cells.shape[1]), count + 1)])
        corners = _corners([*shape, values], np.unique(np.sort(sides, axis=1), axis=0))
        for held in combinations(axes, count):
            edges = _edges([[corner[axis] for axis in held] for corner in corners])
            for ends in product(*[(window.low[axis], window.high[axis]) for axis in held]):
                offset = [end - corners[0][axis] for axis, end in zip(held, ends, strict=True)]
                shares, sound = _shares(edges, offset) if held else ([1], True)
                *place, height = (_dot(shares, own) for own in zip(*corners, strict=True))
                tests = [(place[a] >= window.low[a]) & (place[a] <= window.high[a]) for a in axes if a not in held]
                tests += [sound, reduce(np.minimum, shares) >= -_HAIR] if held else []
                yield np.where(reduce(and_, tests), height, -np.inf) if tests else height


def _integral(window: Window, shape: Columns, cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    axes = _bounded(window)
    if len(cells) * (2 ** cells.shape[1] - 2) ** len(axes) > _MOST_PIECES and axes:
        raise TooManyPieces(f"its box would cut the {len(cells):,} cells of a moving part along {len(axes)} axes")
    corners = _corners([*(shape[axis] for axis in axes), values], cells)
    means = _within(corners, [(window.low[axis], window.high[axis]) for axis in axes])
    return (simplex_size(*_edges(_corners(shape, cells))) * means).sum(axis=1)


def _within(corners: Sequence[Columns], ranges: Sequence[tuple[float, float]]) -> Any:
    """The mean of the last column over each simplex, counting it as zero where the first ones leave their ranges."""
    if not ranges:
        return sum(corner[-1] for corner in corners) / len(corners)
    ordered = list(corners)
    for i, j in combinations(range(len(ordered)), 2):
        swap, pairs = ordered[j][0] < ordered[i][0], list(zip(ordered[i], ordered[j], strict=True))
        ordered[i], ordered[j] = [np.where(swap, b, a) for a, b in pairs], [np.where(swap, a, b) for a, b in pairs]
    fractions, pieces = zip(*(each for end in ranges[0] for each in _below(end, ordered, [], 1.0)), strict=True)
    # The pieces below the low end come first, and are taken away from those below the high end.
    joined = [
        [np.concatenate(column, axis=1) for column in zip(*own, strict=True)] for own in zip(*pieces, strict=True)
    ]
    means = np.concatenate(fractions, axis=1) * _within(joined, ranges[1:])
    halves = means.reshape(-1, 2, len(pieces) // 2, corners[0][0].shape[1]).sum(axis=2)
    return halves[:, 1] - halves[:, 0]


def _below(end: float, left: Sequence[Columns], cuts: list[Columns], fraction: Any) -> list[tuple[Any, list[Columns]]]:
    """The pieces of a simplex in which the first column is below `end`: each one's fraction, and its other columns.

    Its corners are `left`, in rising order, and `cuts`. It is split in two where its steepest edge reaches `end`.
    """
    if len(left) == 1:
        return [(fraction * (left[0][0] <= end), [corner[1:] for corner in (*left, *cuts)])]
    inner, outer = left[0], left[-1]
    crosses = (inner[0] < end) & (outer[0] > end)
    share = np.where(crosses, (end - inner[0]) / np.where(crosses, outer[0] - inner[0], 1), outer[0] <= end)
    cuts = [*cuts, [(1 - share) * a + share * b for a, b in zip(inner, outer, strict=True)]]
    pieces = _below(end, left[:-1], cuts, fraction * share) + _below(end, left[1:], cuts, fraction * (1 - share))
    return pieces if cuts[1:] else pieces[:-1]  # the highest corner's piece is empty, or above
