"""How far a predicted part is from the true one."""

import numpy as np
from scipy.spatial import KDTree

from finefield.numerics.morphing import simplices
from finefield.study import Mesh


def gap(predicted: Mesh, true: Mesh) -> float:
    """The greatest distance from a node of either outline to the other outline. A curve or a surface is its own."""
    parts = [(mesh.points, _outline(mesh)) for mesh in (predicted.region, true.region)]
    gaps = []
    for (points, outline), (other, facets) in (parts, parts[::-1]):
        nodes = points[np.unique(outline)]
        if facets.shape[1] == 1:
            gaps.append(KDTree(other[facets[:, 0]]).query(nodes)[0].max())
        else:
            gaps.append(np.linalg.norm(simplices.closest(other, facets, nodes)[1] - nodes, axis=1).max())
    return float(max(gaps))


def size(mesh: Mesh) -> float:
    """The diagonal of the box round it."""
    return float(np.linalg.norm(np.ptp(mesh.region.bounds, axis=0)))


def _outline(mesh: Mesh) -> np.ndarray:
    if not len(cells := mesh.simplices):
        return np.arange(len(mesh))[:, None]
    spans = np.ptp(mesh.bounds, axis=0)
    filled = cells.shape[1] > np.count_nonzero(spans > 1e-7 * spans.max())
    return simplices.boundary(cells) if filled else cells
