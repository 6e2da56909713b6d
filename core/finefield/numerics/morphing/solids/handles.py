"""The few ways in which a warp may move the reference, and the few elements that it watches."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from finefield.numerics.morphing import simplices
from finefield.numerics.morphing.records import Shape
from finefield.numerics.morphing.solids.template import Template

WIDTH = 0.05  # of the part's size: what a border, or a surface's thickness, counts for
_HANDLES, _SAMPLES = 32, 1000
_TIGHTEST, _REACH = 0.04, 0.25  # of the part's size: the distances from a bend between which stiffness varies


def handles(shape: Shape) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The weights (points, handles) of nodes far apart, and a basis (points, 4 × handles) in which each moves its
    surroundings affinely. Distance is taken through the part, so that two fins side by side move on their own.
    """
    points, edges = shape.points, simplices.edges(shape.cells)
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1).round(9) + 1e-9
    graph = sparse.coo_array((lengths, edges.T), (len(points),) * 2)
    graph = (graph + graph.T).tocsr()
    chosen: list[int] = []
    paths, gaps = [], np.full(len(points), np.inf)
    while len(chosen) < min(_HANDLES, len(points)) or np.isinf(gaps).any():
        chosen.append(int(gaps.round(6).argmax()))
        paths.append(dijkstra(graph, indices=chosen[-1]))
        gaps = np.minimum(gaps, paths[-1])
    reach, columns = 2 * gaps.max() + lengths.mean(), []
    for handle, path in zip(chosen, paths, strict=True):
        # Paths along edges zigzag, so the straight line is taken wherever it is not much shorter.
        distances = np.maximum(np.linalg.norm(points - points[handle], axis=1), path / 1.3)
        columns.append(sparse.csc_array((1 - (distances[:, None] / reach) ** 2).clip(min=0) ** 3))
    weights = sparse.hstack(columns)
    weights = sparse.coo_array(weights * (1 / weights.sum(axis=1))[:, None])
    arms = (points[weights.row] - points[chosen][weights.col]).T
    basis = [sparse.coo_array((weights.data * arm, weights.coords), weights.shape) for arm in [1, *arms]]
    return weights.tocsr(), sparse.hstack(basis, format="csr")


def stiffening(template: Template, sizes: np.ndarray) -> np.ndarray:
    """A factor for each cell, high near a bore or a fillet, so that the field round it travels with it."""
    if not len(template.curves):
        return np.ones(len(sizes))
    places = np.pad(template.shape.points, [(0, 0), (0, 1)])
    distances = KDTree(template.curves).query(places, distance_upper_bound=_REACH)[0]
    factors = (1 / distances.clip(_TIGHTEST, _REACH)[template.shape.cells]).mean(axis=1)
    return factors * (sizes / factors).sum() / sizes.sum()


def watched(template: Template) -> tuple[np.ndarray, np.ndarray]:
    """Some of the elements, and the area that each stands for. A small face counts for more than its area."""
    elements, faces = template.elements, template.faces
    sizes = elements.frames(template.shape.points[elements.triangles])[2] * np.where(elements.border, WIDTH, 1)
    groups = np.append(faces, faces.max() + 1 + faces[np.flatnonzero(template.borders) // 3])
    order = np.argsort(groups, kind="stable")
    rows, shares = drawn((sizes / np.sqrt(np.bincount(groups, sizes).clip(min=1e-300))[groups])[order])
    return order[rows], shares * sizes.sum()


def drawn(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows drawn in proportion to their weights, one from each equal part of the total; and their shares of it."""
    marks = (np.arange(_SAMPLES) + np.arange(1, _SAMPLES + 1) * (5**0.5 - 1) / 2 % 1) / _SAMPLES
    rows, counts = np.unique(np.searchsorted(weights.cumsum(), marks * weights.sum()), return_counts=True)
    return rows, counts / _SAMPLES
