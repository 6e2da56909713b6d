"""Which simplices of a Delaunay triangulation lie in a hole or notch of the region that the points fill.

A simplex's circumsphere holds no point, so one that is far larger than the mesh at its corners suggests a void. Among
a mesh's nodes that settles it. Scattered points leave such spheres by chance, and all along their hull, so there the
simplex itself must also be empty for further than chance allows.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

_LARGE, _HUGE = 1.6, 2.0  # circumradii, in those of the mesh; a good mesh's own cells stay under the first
_REGULAR = 1.05  # the median of that ratio, which is over 1.1 for scattered points
_STRAIGHT, _CURVED = 10, 30  # degrees between the faces of a wall; among scattered points the median is 20 to 50
_STEADY = 1  # degrees by which the bends along an arc differ
_ROUND = 0.02  # how closely the circumcircles in a round hole agree, in radii
_FEWEST = 4  # simplices in a void among nodes
_EMPTY = 1.15  # times log n: the points that an empty ball must have room for; chance reaches about 1


def without_voids(points: np.ndarray, cells: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The simplices (c, d + 1) that have a volume and are not in a void. `neighbours` faces each corner, or is -1."""
    edges = points[cells[:, 1:]] - points[cells[:, :1]]
    solid = np.abs(np.linalg.det(edges)) > 1e-10 * np.linalg.norm(edges, axis=2).prod(axis=1)
    if not solid.any():
        return cells[solid]
    offsets = np.zeros_like(edges[:, 0])
    offsets[solid] = np.linalg.solve(edges[solid], (edges[solid] ** 2).sum(axis=2, keepdims=True) / 2)[..., 0]
    radii, smallest = np.linalg.norm(offsets, axis=1), np.full(len(points), np.inf)
    np.minimum.at(smallest, cells[solid], radii[solid, None])
    ratios = radii / smallest[cells].max(axis=1)
    large = ratios > _LARGE
    pairs = _pairs(neighbours, large | ~solid)
    if _mostly(ratios[solid] < _REGULAR) or _has_smooth_walls(points, cells, neighbours, solid & ~large, large):
        groups = _groups(pairs, len(cells))
        void = large & ((np.bincount(groups, large) >= _FEWEST) & (np.bincount(groups, ratios > _HUGE) > 0))[groups]
        if points.shape[1] == 2:
            void |= _in_round_holes(points[cells[:, 0]] + offsets, radii, _pairs(neighbours, ratios > _REGULAR))
    else:
        void = _emptier_than_chance(points, cells, points[cells[:, 0]] + offsets, radii, large, pairs)
    return cells[solid & ~void]


def _mostly(holds: np.ndarray) -> bool:
    """Whether more than half hold, by two standard errors."""
    return bool(holds.sum() > len(holds) / 2 + np.sqrt(len(holds)))


def _pairs(neighbours: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(2, pairs): simplices that share a face, each way round."""
    own, side = np.nonzero(among[:, None] & np.append(among, False)[neighbours])
    return np.array([own, neighbours[own, side]])


def _groups(pairs: np.ndarray, count: int) -> np.ndarray:
    return connected_components(sparse.coo_array((np.ones(pairs.shape[1]), pairs), (count, count)))[1]


def _in_round_holes(centres: np.ndarray, radii: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Triangles that share a circumcircle with several more. A mesh has six nodes on an empty circle only at a hole,
    which may be no wider than two cells.
    """
    alike = np.linalg.norm(np.subtract(*centres[pairs]), axis=1) < _ROUND * radii[pairs].min(axis=0, initial=np.inf)
    groups = _groups(pairs[:, alike], len(radii))
    return np.bincount(groups)[groups] >= _FEWEST


def _has_smooth_walls(
    points: np.ndarray, cells: np.ndarray, neighbours: np.ndarray, kept: np.ndarray, large: np.ndarray
) -> bool:
    """Whether the `kept` simplices' boundary mostly runs in lines and arcs, and at most curves beside `large` ones."""
    dimension = points.shape[1]
    own, side = np.nonzero(kept[:, None] & ~np.append(kept, False)[neighbours])
    faces = np.sort(cells[own[:, None], (side[:, None] + np.arange(1, dimension + 1)) % (dimension + 1)], axis=1)
    edges = points[faces[:, 1:]] - points[faces[:, :1]]
    directions = np.cross(edges[:, 0], edges[:, 1]) if dimension == 3 else edges[:, 0]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    ridges = np.concatenate([np.delete(faces, corner, axis=1) for corner in range(dimension)]).astype(np.int64)
    order = np.argsort(keys := ridges[:, 0] * len(points) + ridges[:, -1], kind="stable")
    shared = np.flatnonzero(np.diff(keys[order]) == 0)
    joined = order[np.array([shared, shared + 1])] % len(faces)
    bends = np.degrees(np.arccos(np.abs(directions[joined].prod(axis=0).sum(axis=1)).clip(max=1)))
    beside = np.append(large, False)[neighbours[own, side]][joined].all(axis=0)
    least, most = np.full(len(faces), np.inf), np.zeros(len(faces))
    for own in joined:
        np.minimum.at(least, own, bends)
        np.maximum.at(most, own, bends)
    arcs = (bends < _CURVED) & (most - least < _STEADY)[joined].any(axis=0)
    return _mostly((bends < _STRAIGHT) | arcs) and _mostly(bends[beside] < _CURVED)


def _emptier_than_chance(
    points: np.ndarray, cells: np.ndarray, centres: np.ndarray, radii: np.ndarray, large: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """Simplices whose middle is far from every point, and the large ones whose middle is in such a one's sphere."""
    tree, middles = KDTree(points), points[cells].mean(axis=1)
    count, rows = min(len(points) - 1, 4 * points.shape[1]), np.flatnonzero(large)
    reach = tree.query(points, k=[count + 1])[0][:, 0]
    room = count * (tree.query(middles[rows])[0] / reach[cells[rows]].max(axis=1)) ** points.shape[1]
    rows = rows[room > _EMPTY * np.log(len(points))]
    sphere = np.full(len(cells), -1)
    sphere[rows] = rows
    while len(rows):
        own, rows = pairs[:, (sphere[pairs[0]] >= 0) & (sphere[pairs[1]] < 0)]
        inside = np.linalg.norm(middles[rows] - centres[sphere[own]], axis=1) < radii[sphere[own]]
        rows = rows[inside]
        sphere[rows] = sphere[own[inside]]
    return sphere >= 0
