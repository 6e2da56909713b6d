"""Working in the span of the runs: N runs span at most N directions, however many points they have."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, svd

Columns = slice | np.ndarray
_BLOCK = 2048  # points; small enough to stay in cache


class WideMatrix(Protocol):
    """A wide matrix that is only ever read a few columns at a time."""

    @property
    def width(self) -> int: ...

    def columns(self, points: Columns) -> np.ndarray: ...


def blocks(width: int) -> Iterator[slice]:
    return (slice(start, min(start + _BLOCK, width)) for start in range(0, width, _BLOCK))


@dataclass(frozen=True)
class Runs:
    """Runs (n, d), less their mean if `centred`. Masked points read as zero."""

    values: np.ndarray
    centred: bool = False

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def columns(self, points: Columns) -> np.ndarray:
        block = self.values[:, points].astype(float)
        block[:, np.isnan(block[0])] = 0
        if self.centred:
            block -= block[0].copy()  # so that a constant point comes out as exactly zero
            block -= block.mean(axis=0)
        return block


@dataclass(frozen=True)
class Stacked:
    """The rows of `top`, then those of `bottom` as sampled at the top's points (`None` if they are the same)."""

    top: WideMatrix
    bottom: WideMatrix
    sampling: sparse.csr_array | None
    present: np.ndarray

    @property
    def width(self) -> int:
        return self.top.width

    def columns(self, points: Columns) -> np.ndarray:
        if self.sampling is None:
            lower = self.bottom.columns(points)
        else:
            rows = self.sampling[points]
            used, renumbered = np.unique(rows.indices, return_inverse=True)
            narrow = sparse.csr_array((rows.data, renumbered, rows.indptr), shape=(rows.shape[0], len(used)))
            lower = (narrow @ self.bottom.columns(used).T).T
        return np.vstack([self.top.columns(points), lower * self.present[points]])


@dataclass(frozen=True)
class Span:
    """Combinations `mix @ source` of a source's rows."""

    source: WideMatrix
    mix: np.ndarray

    @property
    def width(self) -> int:
        return self.source.width

    def columns(self, points: Columns) -> np.ndarray:
        return self.mix @ self.source.columns(points)

    def dense(self) -> np.ndarray:
        vectors = np.empty((len(self.mix), self.width))
        for block in blocks(self.width):
            vectors[:, block] = self.columns(block)
        return vectors


def triangle(source: WideMatrix) -> np.ndarray:
    """R with RᵀR = YYᵀ, for the source's rows Y. Blockwise QR keeps the digits that forming YYᵀ would lose."""
    factor = None
    for block in blocks(source.width):
        tall = source.columns(block).T
        if factor is not None:
            tall = np.hstack([factor.T, tall.T]).T
        size = min(tall.shape)
        factor = np.triu(lapack.dgeqrt(min(16, size), tall, overwrite_a=True)[0][:size])
    assert factor is not None
    return factor


def decompose(source: WideMatrix, tolerance: float = 1e-9) -> tuple[np.ndarray, Span]:
    """Coefficients (n, r) and orthonormal vectors whose product gives the rows back, the largest direction first.

    Directions smaller than `tolerance` times the largest are dropped. There is always one, if only of zeros.
    """
    left, sizes, _ = svd(triangle(source).T, full_matrices=False, lapack_driver="gesvd")
    rank = max(1, np.count_nonzero(sizes > tolerance * sizes[0]))
    left, sizes = left[:, :rank], sizes[:rank]
    return left * sizes, Span(source, left.T / np.where(sizes > 0, sizes, np.inf)[:, None])


def principal(rows: np.ndarray) -> np.ndarray:
    """The fewest rows S, largest first, with SᵀS = rowsᵀrows."""
    _, sizes, directions = svd(rows, full_matrices=False, lapack_driver="gesvd")
    return sizes[:, None] * directions


def spread_points(present: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of the present points. Golden-ratio steps cannot fall in step with a grid's rows."""
    kept = np.flatnonzero(present)
    if len(kept) <= count:
        return kept
    return kept[np.unique((np.arange(count) * (np.sqrt(5) - 1) / 2 % 1 * len(kept)).astype(int))]
