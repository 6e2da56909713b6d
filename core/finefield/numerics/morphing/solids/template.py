"""The reference mesh with its features, which are found once, before it is refined."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from finefield.numerics.morphing import simplices
from finefield.numerics.morphing.records import Shape
from finefield.numerics.morphing.solids.skin import SHARP, Skin, SkinElements, bodies_of, twins_of, voters

_TRIANGLES = [[0, 3, 4], [3, 1, 5], [4, 5, 2], [5, 4, 3]]  # among a triangle's corners, then its edges' middles
_HALVES = np.array([[0, 3, 2], [0, 1, 3], [3, 1, 2], [3, 3, 3]])  # the parent's half-edge of each; 3 for none
_TIPS = [[0, 4, 5, 6], [4, 1, 7, 8], [5, 7, 2, 9], [6, 8, 9, 3]]
_CORES = [(4, 9, [5, 6, 8, 7]), (5, 8, [4, 7, 9, 6]), (6, 7, [4, 5, 9, 8])]  # a diagonal, and the ring round it


@dataclass(frozen=True, eq=False)
class Template:
    shape: Shape
    skin: Skin
    flat: np.ndarray  # (f,)
    borders: np.ndarray  # (3 f,): the kind of each half-edge, or 0
    cut: np.ndarray  # (3 f,): whether it parts two faces
    curves: np.ndarray  # (k, 4): the place and radius of each tight bend in a curved face
    bodies: tuple[str, ...]
    sided: bool  # whether every run's facets can be told to face outward

    @classmethod
    def of(cls, shape: Shape) -> "Template":
        bodies = bodies_of(shape)
        skin = Skin.of(shape, bodies)
        borders = skin.borders(1.5 * SHARP)
        cut = skin.creases | (borders > 0) | (borders[skin.twins] > 0)
        return cls(shape, skin, skin.flat, borders, cut, _curves(skin, cut), bodies, shape.full or skin.hollow())

    @classmethod
    def behind(cls, reference: Shape) -> "Template":
        """The template of a stored reference. A refined one keeps its parent's nodes first, and its cells in order."""
        corners = reference.cells.shape[1]
        if len(reference.cells) % 2 ** (corners - 1) == 0:
            cells = reference.cells.reshape(-1, 2 ** (corners - 1), corners)[:, :corners].min(axis=2)
            count = int(cells.max()) + 1
            if count + len(simplices.edges(cells)) == len(reference.points) and len(np.unique(cells)) == count:
                parts = {name: rows[rows < count] for name, rows in reference.parts.items()}
                refined = cls.of(Shape(reference.points[:count], cells, parts)).refined()
                if np.allclose(refined.shape.points, reference.points, atol=1e-5):
                    return replace(refined, shape=reference)
        return cls.of(reference)

    @cached_property
    def faces(self) -> np.ndarray:
        """(f,): the face that each facet is in."""
        return self.skin.patches(self.cut)

    @cached_property
    def elements(self) -> SkinElements:
        return self.skin.elements(self.borders)

    @cached_property
    def voters(self) -> np.ndarray:
        """Some facets of each flat face."""
        return voters(self.faces, self.flat)

    def refined(self) -> "Template":
        """With every edge halved."""
        shape, count = self.shape, len(self.shape.points)
        edges = simplices.edges(shape.cells)
        points = np.vstack([shape.points, shape.points[edges].mean(axis=1)])

        def with_middles(cells: np.ndarray) -> np.ndarray:
            pairs = np.sort(cells[:, list(combinations(range(cells.shape[1]), 2))], axis=2)
            return np.hstack([cells, count + np.searchsorted(edges @ [count, 1], pairs @ [count, 1])])

        facets = with_middles(self.skin.facets)[:, _TRIANGLES].reshape(-1, 3)
        cells = with_middles(shape.cells)
        cells = _eighths(points, cells) if shape.full else cells[:, _TRIANGLES].reshape(-1, 3)
        parts = {}
        for name, rows in shape.parts.items():
            whole = [each[np.isin(each, rows).all(axis=1)] for each in (shape.cells, self.skin.facets, edges)]
            found = [each for each in (whole if name in self.bodies else whole[1:]) if len(each)]
            parts[name] = np.union1d(rows, with_middles(found[0])) if found else rows
        borders, cut = (
            np.pad(each.reshape(-1, 3), [(0, 0), (0, 1)])[:, _HALVES].ravel() for each in (self.borders, self.cut)
        )
        sheets = self.skin.patches(self.skin.twins < 0).repeat(4)[:, None]
        skin = Skin(points, facets, self.skin.labels.repeat(4), twins_of(facets + len(points) * sheets))
        flat = self.flat.repeat(4)
        return replace(self, shape=Shape(points, cells, parts), skin=skin, flat=flat, borders=borders, cut=cut)


def _curves(skin: Skin, cut: np.ndarray) -> np.ndarray:
    edges = np.flatnonzero(~cut & ~skin.flat.repeat(3) & (np.arange(len(cut)) < skin.twins))
    middles = skin.points[skin.facets].mean(axis=1)
    pairs = middles[edges // 3], middles[skin.twins[edges] // 3]
    radii = np.linalg.norm(pairs[0] - pairs[1], axis=1) / skin.bends[edges].clip(min=1e-9)
    return np.column_stack([(pairs[0] + pairs[1]) / 2, radii])[radii < 1]


def _eighths(points: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Tetrahedra of ten nodes, each cut into four tips, and four more round its core's shortest diagonal."""
    diagonals = [np.square(points[nodes[:, a]] - points[nodes[:, b]]).sum(axis=1) for a, b, _ in _CORES]
    choices = np.array([_TIPS + [[a, b, ring[k - 1], ring[k]] for k in range(4)] for a, b, ring in _CORES])
    chosen = choices[np.argmin(diagonals * np.array([[1], [1.0001], [1.0002]]), axis=0)]
    cells = np.take_along_axis(nodes, chosen.reshape(len(nodes), -1), axis=1).reshape(-1, 4)
    return np.where(simplices.volumes(points, cells)[:, None] < 0, cells[:, [0, 1, 3, 2]], cells)
