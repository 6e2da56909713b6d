"""A node of the skin has a side for each face and border that it lies on. Each side has a plane on a run."""

import numpy as np
from scipy import sparse

from finefield.numerics.morphing.solids.skin import RIM, SHARP, components, dot, following, unit
from finefield.numerics.morphing.solids.target import Target
from finefield.numerics.morphing.solids.template import Template

_STRIDE = 0.02  # of the part's size: the farthest that a curved face moves before it is matched again
_QUADRATURE = np.eye(3) / 2 + 1 / 6  # taken in turn, these average a parabola, and so keep a curved face's volume


class Sides:
    def __init__(self, template: Template) -> None:
        self._template, skin, elements = template, template.skin, template.elements
        count = len(skin.facets)
        joined = np.flatnonzero(~template.cut & (skin.twins >= 0))
        fans = components(joined, following(skin.twins[joined]), 3 * count)
        # A shallow edge is a border to guide the warp. Here the planes of its two faces place it.
        edges = np.flatnonzero(template.borders)
        borders = count + np.flatnonzero((template.borders[edges] == RIM) | (skin.bends[edges] <= SHARP))
        sides = np.append(fans, fans.max() + 1 + np.arange(2 * len(borders)))
        owners = np.append(np.arange(count).repeat(3), borders.repeat(2))
        first = np.unique(sides, return_index=True)[1]
        self.nodes = np.append(skin.facets, elements.triangles[borders, :2])[first]
        self.border = owners[first] >= count
        self.curved = np.append(~template.flat, np.zeros(len(borders), dtype=bool))[owners[first]]
        self._labels = elements.labels[owners[first]]
        self._faces = np.append(template.faces, np.full(len(borders), -1))[owners[first]]
        self._elements = sparse.csr_array((np.ones(len(sides)), (sides, owners)), (len(first), len(elements.labels)))

    def normals(self, points: np.ndarray) -> np.ndarray:
        elements = self._template.elements
        _, normals, sizes = elements.frames(points[elements.triangles])
        # Summed over two rings, they stay true where a few facets have been turned over.
        sums = self._elements @ (normals * sizes[:, None])
        return unit(np.where(self.border[:, None], sums, self._elements @ (self._elements.T @ sums)))

    def planes(self, target: Target, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        """Each side's normal n and offset n·x on the run; and whether `points` were near enough to trust them."""
        planes = self._of_flat_faces(target, points)[self._faces]
        loose = np.isnan(planes[:, 0])
        if not loose.any():
            return planes[:, :3], planes[:, 3], True
        normals, places, gaps = self.normals(points), points[self.nodes], np.zeros(len(loose))
        gaps[self.border] = _to_borders(target, places[self.border], normals[self.border], self._labels[self.border])
        settled = True
        if (bent := loose & ~self.border).any():
            gaps[bent], settled = self._to_curved_faces(target, points, normals[bent], bent)
        planes[loose] = np.column_stack([normals, dot(normals, places) + gaps])[loose]
        return planes[:, :3], planes[:, 3], settled and np.abs(gaps[self.border]).max(initial=0) < 0.005

    def _of_flat_faces(self, target: Target, points: np.ndarray) -> np.ndarray:
        """(faces + 1, 4): the plane that most of a flat face's facets match, or NaN."""
        template, voters = self._template, self._template.elements[self._template.voters.ravel()]
        middles, normals, _ = voters.frames(points[voters.triangles])
        match = target.match(middles, normals, voters.labels)
        found = match.elements.reshape(template.voters.shape)
        votes = np.where(match.cosines > 0.5, target.skin.planes[target.facets[match.elements]], np.nan).reshape(
            found.shape
        )
        agreeing = votes[:, :, None] == votes[:, None]
        agreeing = agreeing[np.arange(len(votes)), agreeing.sum(axis=2).argmax(axis=1)]
        sure = agreeing.mean(axis=1) > 0.6
        shares = agreeing[sure] / agreeing[sure].sum(axis=1, keepdims=True)
        facing, middles = (
            np.einsum("fv,fvk->fk", shares, each[found[sure]]) for each in (target.normals, target.middles)
        )
        planes = np.full((template.faces.max() + 2, 4), np.nan)
        planes[template.faces[template.voters[sure, 0]]] = np.column_stack([unit(facing), dot(unit(facing), middles)])
        return planes

    def _to_curved_faces(
        self, target: Target, points: np.ndarray, normals: np.ndarray, chosen: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        """The gaps of the `chosen` sides. A facet shows where a curved face is only to within its sag, and that much
        of a gap is smoothed over the run's facets: to follow their zigzag would add noise, and fold thin cells.
        """
        touching = self._elements[chosen]
        rows = np.flatnonzero(np.bincount(touching.indices))
        facets, touching = self._template.elements[rows], touching[:, rows]
        corners = points[facets.triangles]
        normals, sizes = unit(touching.T @ normals), facets.frames(corners)[2]
        match = target.match(np.einsum("fc,fck->fk", _QUADRATURE[rows % 3], corners), normals, facets.labels)
        means = sparse.diags_array(1 / (touching @ sizes).clip(min=1e-300)) @ touching @ sparse.diags_array(sizes)
        gaps, sags = means @ (match.gaps * (match.cosines > 0.3)), means @ target.sags[match.elements]
        smooth, spread = gaps, touching.T.tocsr() / 3
        for _ in range(int(np.clip(np.median(target.sizes[match.elements] ** 2 / sizes.clip(min=1e-300)), 2, 40))):
            smooth = means @ (spread @ smooth)
        gaps -= (gaps - smooth).clip(-sags, sags)
        return gaps.clip(-_STRIDE, _STRIDE), bool((np.abs(gaps) < sags + 0.1 * np.sqrt(means @ sizes)).all())


def _to_borders(target: Target, places: np.ndarray, normals: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How far each place is from the run's border. A crude mesh may not show where a flat face ends: then, zero."""
    match = target.match(places, normals, labels)
    distances = np.linalg.norm(target.middles[match.elements] - places, axis=1)
    shown = (labels % 4 == RIM) | (distances < 2 * target.sizes[match.elements] + 0.02)
    return match.gaps * (shown & (match.cosines > 0.5))
