"""Cells of any shape as segments, triangles or tetrahedra, with nodes in VTK's order."""

import math
from collections.abc import Sequence

import numpy as np

_HEXAHEDRON = [(0, 1, 2, 6), (0, 2, 3, 6), (0, 3, 7, 6), (0, 7, 4, 6), (0, 4, 5, 6), (0, 5, 1, 6)]
_QUAD_CORNERS = [(0, 4, 7), (1, 5, 4), (2, 6, 5), (3, 7, 6)]
_TETRA_CORNERS = [(0, 4, 6, 7), (1, 5, 4, 8), (2, 6, 5, 9), (3, 7, 8, 9)]
_SPLITS: dict[str, Sequence[Sequence[int]]] = {
    "line": [(0, 1)],
    "line3": [(0, 2), (2, 1)],
    "triangle": [(0, 1, 2)],
    "triangle6": [(0, 3, 5), (1, 4, 3), (2, 5, 4), (3, 4, 5)],
    "quad": [(0, 1, 2), (0, 2, 3)],
    "quad8": [*_QUAD_CORNERS, (4, 5, 6), (4, 6, 7)],
    "quad9": [*_QUAD_CORNERS, (4, 5, 8), (5, 6, 8), (6, 7, 8), (7, 4, 8)],
    "pixel": [(0, 1, 3), (0, 3, 2)],
    "tetra": [(0, 1, 2, 3)],
    "tetra10": [*_TETRA_CORNERS, (6, 8, 4, 5), (6, 8, 5, 9), (6, 8, 9, 7), (6, 8, 7, 4)],
    "pyramid": [(0, 1, 2, 4), (0, 2, 3, 4)],
    "wedge": [(0, 1, 2, 3), (1, 2, 3, 4), (2, 3, 4, 5)],
    "hexahedron": _HEXAHEDRON,
    "voxel": [[(0, 1, 3, 2, 4, 5, 7, 6)[node] for node in tetrahedron] for tetrahedron in _HEXAHEDRON],
}


def split(kind: str, cells: np.ndarray) -> np.ndarray | None:
    """(cells, nodes) -> (cells, simplices of each, corners); None for a kind that cannot be split."""
    if kind.startswith("polygon"):
        return cells[:, [(0, node, node + 1) for node in range(1, cells.shape[1] - 1)]]
    # Any other cell of high order lists its corners first.
    shape = kind.removeprefix("VTK_LAGRANGE_").lower().rstrip("0123456789")
    shape = {"curve": "line", "quadrilateral": "quad", "tetrahedron": "tetra"}.get(shape, shape)
    pattern = _SPLITS.get(kind, _SPLITS.get(shape))
    return None if pattern is None else cells[:, np.array(pattern)]


def joined(blocks: Sequence[np.ndarray]) -> np.ndarray | None:
    """One list of simplices from split blocks: those of the highest dimension, less any that repeat a node."""
    if not blocks:
        return None
    corners = max(block.shape[-1] for block in blocks)
    cells = np.concatenate([block.reshape(-1, corners) for block in blocks if block.shape[-1] == corners])
    cells = cells[np.diff(np.sort(cells), axis=1).all(axis=1)]
    return cells.astype(np.int64) if len(cells) else None


def centres_and_sizes(points: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centroid (cells, k) and the length, area or volume (cells,) of each cell of a split block."""
    corners = points[block]
    edges = corners[:, :, 1:] - corners[:, :, :1]
    sizes = np.sqrt(np.abs(np.linalg.det(edges @ edges.swapaxes(-1, -2)))) / math.factorial(edges.shape[2])
    shares = sizes + np.finfo(float).tiny
    shares /= shares.sum(axis=1, keepdims=True)
    # Measured from a corner, a coordinate that is constant over the cell comes back exactly.
    origin = corners[:, 0, 0]
    offsets = (corners - origin[:, None, None]).mean(axis=2)
    return origin + np.einsum("cs,csk->ck", shares, offsets), sizes.sum(axis=1)


def lattice(shape: Sequence[int]) -> np.ndarray | None:
    """The split cells between the nodes of a structured block whose first index varies fastest."""
    index = np.arange(math.prod(shape)).reshape([size for size in reversed(shape) if size > 1])
    if not index.ndim:
        return None
    ends = (slice(None, -1), slice(1, None))
    corners = [index[tuple(ends[end] for end in corner)].ravel() for corner in np.ndindex((2,) * index.ndim)]
    return split(("line", "pixel", "voxel")[index.ndim - 1], np.column_stack(corners))


def indices(numbers: np.ndarray, size: int) -> np.ndarray | None:
    """Node numbers from 1 as indices from 0; None unless each names one of `size` points."""
    valid = numbers.dtype.kind != "c" and ((numbers >= 1) & (numbers <= size) & (numbers == np.floor(numbers))).all()
    return numbers.astype(np.int64) - 1 if valid else None
