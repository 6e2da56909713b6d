"""The skin of a solid or a surface, and what it shows of the part's design: flat faces, sharp edges and borders.

Half-edge 3 f + k runs from corner k of facet f to the next corner. The same number stands for that corner.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from finefield.numerics.morphing import simplices
from finefield.numerics.morphing.records import Shape

SHARP = 0.6  # radians between two facets' normals
FACET, RIM, PART_END, FLAT_END = range(4)  # what an element is: a label's remainder by 4
_COPLANAR = 2e-3  # radians; allows for coordinates written with six digits


@dataclass(frozen=True, eq=False)
class SkinElements:
    """Facets, and borders. A border is the first edge of its triangle, and faces away from it, in its plane."""

    triangles: np.ndarray  # (e, 3)
    labels: np.ndarray  # (e,); only elements with equal labels correspond

    def __getitem__(self, rows: np.ndarray) -> "SkinElements":
        return SkinElements(self.triangles[rows], self.labels[rows])

    @cached_property
    def border(self) -> np.ndarray:
        return self.labels % 4 != FACET

    @cached_property
    def shares(self) -> np.ndarray:
        """(e, 3): the weights of the corners that give each element's middle."""
        return np.where(self.border[:, None], [0.5, 0.5, 0], 1 / 3)

    def frames(self, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Middles, unit normals, and areas or lengths, given the corners' places (e, 3, 3)."""
        first = corners[:, 1] - corners[:, 0]
        normals = np.cross(first, corners[:, 2] - corners[:, 0]) / 2
        normals[self.border] = np.cross(first[self.border], unit(normals[self.border]))
        return np.einsum("ec,eck->ek", self.shares, corners), unit(normals), np.sqrt(dot(normals, normals))


@dataclass(frozen=True, eq=False)
class Skin:
    points: np.ndarray
    facets: np.ndarray  # (f, 3), each turning the same way as its neighbours
    labels: np.ndarray  # (f,): one number for each set of named parts
    twins: np.ndarray  # (3 f,): the neighbour's half-edge, or -1 at a rim or where several sheets meet

    @classmethod
    def of(cls, shape: Shape, bodies: Collection[str] = ()) -> "Skin":
        """`bodies` are the parts that fill a volume. Each has a skin of its own, so that they meet where they did."""
        filled = _labels(shape, shape.cells, bodies)
        pieces = [simplices.boundary(shape.cells[filled == each]) for each in np.unique(filled)] if bodies else []
        pieces = pieces or [shape.boundary if shape.full else _oriented(shape.points, shape.cells)]
        facets, owners = np.vstack(pieces), np.arange(len(pieces)).repeat([len(each) for each in pieces])
        labels = np.unique(filled)[owners] + _labels(shape, facets, set(shape.parts) - set(bodies))
        return cls(shape.points, facets, labels, twins_of(facets + len(shape.points) * owners[:, None]))

    @cached_property
    def areas(self) -> np.ndarray:
        """(f, 3): each facet's normal, as long as its area."""
        return areas(self.points, self.facets)

    @cached_property
    def bends(self) -> np.ndarray:
        """The angle between the normals on the two sides of each half-edge; π at a rim."""
        normals = unit(self.areas)
        chords = np.linalg.norm(normals.repeat(3, axis=0) - normals[self.twins // 3], axis=1)
        return np.where(self.twins < 0, np.pi, 2 * np.arcsin((chords / 2).clip(max=1)))

    @cached_property
    def planes(self) -> np.ndarray:
        """(f,): a number that facets share if they join in one plane, within the same parts."""
        return self.patches((self.bends > _COPLANAR) | self._parting)

    @cached_property
    def flat(self) -> np.ndarray:
        """(f,): whether a facet is in a flat face. A strip of a cylinder is not: it has no node inside it."""
        planes = self.planes.repeat(3)
        outer = (self.twins < 0) | (planes != planes[self.twins])
        spots = np.unique(planes.astype(np.int64) * len(self.points) + self.facets.ravel(), return_inverse=True)[1]
        inside = np.bincount(planes, np.bincount(spots, outer)[spots] == 0) > 0
        boxed = np.bincount(planes, outer & (self.bends < 2 * SHARP)) == 0
        # A fine mesh of a gentle curve is coplanar here and there, but such a patch fades out, where a face ends.
        fading = np.bincount(planes, outer & (self.bends < 4 * _COPLANAR) & ~self._parting)
        return ((inside | boxed) & (fading <= 0.2 * np.bincount(planes, outer)))[self.planes]

    @cached_property
    def _parting(self) -> np.ndarray:
        return self.labels.repeat(3) != self.labels[self.twins // 3]

    def borders(self, widest: float) -> np.ndarray:
        """For each half-edge, the kind of border that it is, or 0. Where facets bend by more than `widest`, their
        planes already say where the edge is. At a gusset's 45° they do not: one face would slide onto the other.
        """
        flat = self.flat.repeat(3) | (self.bends > SHARP) & self.flat[self.twins // 3]  # a narrow face may not show it
        ending = flat & (self.planes.repeat(3) != self.planes[self.twins // 3])
        return np.select([self.twins < 0, self.bends > widest, self._parting, ending], [RIM, 0, PART_END, FLAT_END])

    @cached_property
    def creases(self) -> np.ndarray:
        """Whether each half-edge is a sharp edge of the part. A crude mesh of a tight curve bends as much, but its
        bends zigzag, or are no sharper than those beside them.
        """
        steep = (self.bends > SHARP) & (self.twins >= 0)
        sure = steep & (self.flat.repeat(3) | self.flat[self.twins // 3])
        edges = np.flatnonzero(steep & ~sure & (np.arange(len(steep)) < self.twins))
        ends = np.column_stack([self.facets.ravel()[edges], self.facets.ravel()[following(edges)]])
        along = unit(self.points[ends[:, 1]] - self.points[ends[:, 0]])
        at = sparse.csr_array((np.ones(ends.size), (np.arange(ends.size), ends.ravel())), (ends.size, len(self.points)))
        first, second = (at @ at.T).nonzero()
        away = np.stack([along, -along], axis=1).reshape(-1, 3)
        straight = dot(away[first], away[second]) < -np.cos(SHARP)
        chains = components(first[straight] // 2, second[straight] // 2, len(edges))
        others = np.array([step for each in (edges, self.twins[edges]) for step in (following(each), before(each))])
        beside = np.where(sure | (self.twins < 0), 0, self.bends)[others].max(axis=0, initial=0)
        counts = np.bincount(chains)
        real = edges[((counts >= 3) & (np.bincount(chains, self.bends[edges] > 2 * beside) > counts / 2))[chains]]
        sure[real] = sure[self.twins[real]] = True
        return sure

    def patches(self, cut: np.ndarray) -> np.ndarray:
        """(f,): a number that facets share if they join without crossing a half-edge that is `cut`."""
        joined = np.flatnonzero(~cut & (self.twins >= 0))
        return components(joined // 3, self.twins[joined] // 3, len(self.facets))

    def elements(self, borders: np.ndarray) -> SkinElements:
        """Every facet, then every half-edge that is a border."""
        edges = np.flatnonzero(borders)
        rolled = self.facets.ravel()[np.column_stack([edges, following(edges), before(edges)])]
        labels = np.append(4 * self.labels, 4 * self.labels[edges // 3] + borders[edges])
        return SkinElements(np.vstack([self.facets, rolled]), labels)

    def hollow(self) -> bool:
        """Whether every sheet so nearly encloses a volume that it has an outside."""
        sheets, sizes = self.patches(self.twins < 0), np.linalg.norm(self.areas, axis=1)
        net = np.linalg.norm(summed(sheets, self.areas), axis=1)
        swept = _swept(self.points, self.facets, sheets)
        closed = (net < 0.4 * np.bincount(sheets, sizes)) & (np.bincount(sheets, swept) > 0)
        shut = np.bincount(sheets.repeat(3), self.twins < 0) == 0
        return bool((shut | closed & (np.bincount(sheets, swept) > 0.3 * np.bincount(sheets, np.abs(swept)))).all())


def bodies_of(shape: Shape) -> tuple[str, ...]:
    """The named parts that fill a volume, and do not merely cover a face."""
    filling = []
    for name, rows in shape.parts.items() if shape.full else ():
        own = shape.cells[np.isin(shape.cells, rows).all(axis=1)]
        if len(np.unique(own)) == len(rows) and len(own) < len(shape.cells):
            filling.append(name)
    return tuple(filling)


def voters(faces: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """(faces, 12): some of the `chosen` facets of each face that has any, to speak for it."""
    rows = np.flatnonzero(chosen)[np.argsort(faces[chosen], kind="stable")]
    _, starts, counts = np.unique(faces[rows], return_index=True, return_counts=True)
    return rows[starts[:, None] + counts[:, None] * np.arange(1, 24, 2) // 24]


def following(edges: np.ndarray) -> np.ndarray:
    return edges - edges % 3 + (edges + 1) % 3


def before(edges: np.ndarray) -> np.ndarray:
    return edges - edges % 3 + (edges + 2) % 3


def twins_of(facets: np.ndarray) -> np.ndarray:
    numbers = simplices.numbered(np.column_stack([facets.ravel(), np.roll(facets, -1, axis=1).ravel()]))
    edges = np.arange(len(numbers))
    return np.where(np.bincount(numbers)[numbers] == 2, np.bincount(numbers, edges)[numbers].astype(int) - edges, -1)


def components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    links = sparse.coo_array((np.ones(len(first)), (first, second)), (count, count))
    return connected_components(links, directed=False)[1].astype(np.intp)


def areas(points: np.ndarray, facets: np.ndarray) -> np.ndarray:
    first, second, third = points.take(facets.T, axis=0)
    return np.cross(second - first, third - first) / 2


def summed(groups: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    """The sum of each group's rows."""
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...k,...k->...", a, b)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(dot(vectors, vectors)).clip(min=1e-300)[..., None]


def _labels(shape: Shape, cells: np.ndarray, names: Collection[str]) -> np.ndarray:
    labels = np.zeros(len(cells), dtype=np.int64)
    for name in names:
        labels += crc32(name.encode()) * np.isin(cells, shape.parts[name]).all(axis=1)
    return labels


def _oriented(points: np.ndarray, facets: np.ndarray) -> np.ndarray:
    """Triangles turned to agree with their neighbours, and to face outward if their sheet has an outside."""
    twins, count = twins_of(facets), len(facets)
    edges = np.flatnonzero(twins >= 0)
    # Each facet has a node for either way up, joined to the way up of its neighbour that agrees with it.
    other = twins[edges] // 3 + count * (facets.ravel()[edges] == facets.ravel()[twins[edges]])
    ways = components(
        np.append(edges // 3, edges // 3 + count), np.append(other, (other + count) % (2 * count)), 2 * count
    )
    facets = np.where((ways[:count] > ways[count:])[:, None], facets[:, ::-1], facets)
    sheets = np.unique(np.minimum(ways[:count], ways[count:]), return_inverse=True)[1]
    inward = np.bincount(sheets, _swept(points, facets, sheets)) < 0
    return np.where(inward[sheets, None], facets[:, ::-1], facets)


def _swept(points: np.ndarray, facets: np.ndarray, sheets: np.ndarray) -> np.ndarray:
    """Three times the volume between each facet and the middle of its sheet."""
    normals, middles = areas(points, facets), points[facets].mean(axis=1)
    sizes = np.linalg.norm(normals, axis=1)
    centres = summed(sheets, middles * sizes[:, None]) / np.bincount(sheets, sizes).clip(min=1e-300)[:, None]
    return dot(normals, middles - centres[sheets])
