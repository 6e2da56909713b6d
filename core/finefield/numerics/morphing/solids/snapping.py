"""From near a run's skin onto it: corners first, then edges, faces and the inside, each carrying the next along."""

import numpy as np
from scipy import sparse

from finefield.numerics.morphing import simplices
from finefield.numerics.morphing.solids import laplace
from finefield.numerics.morphing.solids.sides import Sides
from finefield.numerics.morphing.solids.skin import dot, following, summed
from finefield.numerics.morphing.solids.target import Target
from finefield.numerics.morphing.solids.template import Template

_DISTINCT = 0.15  # 1 - cos of the angle between two normals that hold a node in two directions
_CURVED = 0.01  # the weight of a curved face's plane, where it disagrees with a flat one's


class Snap:
    """A node goes where the planes of its sides meet on the run.

    Its rank is the number of directions that they hold: 3 at a corner, 2 on an edge, 1 in a face and 0 inside.
    """

    def __init__(self, template: Template, matrix: sparse.csr_array) -> None:
        self._sides = sides = Sides(template)
        points, facets = template.shape.points, template.skin.facets
        normals = sides.normals(points)
        halved = normals * np.where(sides.border, 0.5, 1)[:, None]  # a border has two sides at each of its nodes
        self.ranks = (np.linalg.eigvalsh(_outer_sums(sides.nodes, halved, normals, len(points))) > _DISTINCT).sum(
            axis=1
        )
        cut = np.flatnonzero(template.cut)
        curves = simplices.edges(facets.ravel()[np.column_stack([cut, following(cut)])])
        self._carry = {}
        for rank, cells in (2, curves), (1, facets), (0, template.shape.cells):
            if (self.ranks[free := np.intersect1d(cells, np.flatnonzero(self.ranks <= rank))] == rank).any():
                own = laplace.stiffness(*laplace.gradients(points, cells)) if rank else matrix
                self._carry[rank] = free, laplace.harmonic(own, free, solid=not rank)

    def onto(self, target: Target, start: np.ndarray) -> np.ndarray:
        points = start.copy()
        for _ in range(4):
            before = points.copy()
            normals, offsets, settled = self._sides.planes(target, before)
            for rank in (3, 2, 1):
                self._follow(rank, points, before)
                self._close(rank, points, normals, offsets)
            if settled:
                break
        self._follow(0, points, start)
        return points

    def springs(self, points: np.ndarray) -> np.ndarray:
        """(nodes, 3, 3): what keeps each node on the skin. A curved face gives a little."""
        normals = self._sides.normals(points)
        return _outer_sums(
            self._sides.nodes, normals * np.where(self._sides.curved, 3, 1e7)[:, None], normals, len(points)
        )

    def _follow(self, rank: int, points: np.ndarray, start: np.ndarray) -> None:
        if rank in self._carry:
            free, carry = self._carry[rank]
            points[free] += carry(points - start) * (self.ranks[free] == rank)[:, None]

    def _close(self, rank: int, points: np.ndarray, normals: np.ndarray, offsets: np.ndarray) -> None:
        """Move the nodes of one rank onto their sides' planes, by least squares."""
        sides = np.flatnonzero(self.ranks[self._sides.nodes] == rank)
        nodes, groups = np.unique(self._sides.nodes[sides], return_inverse=True)
        normals = normals[sides]
        gaps = offsets[sides] - dot(normals, points[nodes[groups]])
        weighted = normals * np.where(self._sides.curved[sides], _CURVED, 1)[:, None]
        load = summed(groups, weighted * gaps[:, None], len(nodes))[..., None]
        if rank == 1:
            moves = load / np.bincount(groups, dot(weighted, normals)).clip(min=_CURVED)[:, None, None]
        else:
            spreads, ways = (
                each[..., -rank:] for each in np.linalg.eigh(_outer_sums(groups, normals, normals, len(nodes)))
            )
            held = ways * (spreads > _DISTINCT / 10)[:, None]  # planes that have become parallel meet nowhere
            matrix = held.mT @ _outer_sums(groups, weighted, normals, len(nodes)) @ held
            moves = held @ np.linalg.solve(matrix + 1e-12 * np.eye(rank), held.mT @ load)
        points[nodes] += moves[..., 0]


def _outer_sums(groups: np.ndarray, left: np.ndarray, right: np.ndarray, count: int) -> np.ndarray:
    return summed(groups, (left[:, :, None] * right[:, None]).reshape(-1, 9), count).reshape(-1, 3, 3)
