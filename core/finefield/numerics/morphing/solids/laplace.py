"""Linear finite elements on segments, triangles and tetrahedra in space, and harmonic functions on them."""

from collections.abc import Callable
from math import factorial

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg, splu

from finefield.numerics.geometry import gather

_MOST_TO_FACTORISE = 10_000  # nodes inside a solid, where the work grows as the square of their number


def gradients(points: np.ndarray, cells: np.ndarray) -> tuple[list[sparse.csr_array], np.ndarray]:
    """For each axis, the matrix (cells, points) of a function's slope within each cell; and the cells' sizes."""
    spans = points[cells[:, 1:]] - points[cells[:, :1]]
    gram = spans @ spans.transpose(0, 2, 1)
    sizes = np.sqrt(np.linalg.det(gram).clip(min=0)) / factorial(spans.shape[1])
    gram += 1e-12 * np.einsum("cii->c", gram)[:, None, None] * np.eye(spans.shape[1]) + 1e-300 * np.eye(spans.shape[1])
    slopes = np.linalg.solve(gram, spans)
    slopes = np.concatenate([-slopes.sum(axis=1, keepdims=True), slopes], axis=1)
    return [gather(cells, np.ascontiguousarray(slopes[..., axis]), len(points)) for axis in range(3)], sizes


def stiffness(slopes: list[sparse.csr_array], weights: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(sum(each.T @ (each * weights[:, None]) for each in slopes))


def harmonic(matrix: sparse.csr_array, free: np.ndarray, solid: bool = False) -> Callable[[np.ndarray], np.ndarray]:
    """From values (points, 3) that are zero at the `free` nodes, the harmonic ones there; zero where none is held."""
    rows = matrix[free]
    inner = rows[:, free] + sparse.diags_array(1e-10 * matrix.diagonal()[free] + 1e-300)
    if not solid or len(free) <= _MOST_TO_FACTORISE:
        factors = splu(inner.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        return lambda values: -factors.solve(rows @ values)
    jacobi = sparse.diags_array(1 / inner.diagonal())
    return lambda values: np.column_stack([cg(inner, -load, rtol=1e-3, M=jacobi)[0] for load in (rows @ values).T])
