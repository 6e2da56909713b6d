"""A run's skin, as something to be matched: by label, by place and by the way that it faces."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from finefield.numerics.morphing.records import Shape
from finefield.numerics.morphing.solids.skin import SHARP, Skin, dot, unit
from finefield.numerics.morphing.solids.template import Template

_TURN = 0.15  # the distance, in sizes of the part, that counts as much as a radian between two normals


@dataclass(frozen=True)
class Nearest:
    """For each place asked about, the element that answers to it."""

    elements: np.ndarray  # -1 where the run has none with that label
    normals: np.ndarray
    heights: np.ndarray  # from the place to the element's plane, along its normal
    beside: np.ndarray  # how far the place is beyond the element's edge, within that plane
    cosines: np.ndarray  # between the two normals

    @property
    def gaps(self) -> np.ndarray:
        """How far each place must move along its own normal."""
        return self.heights / self.cosines.clip(min=0.5)


class Target:
    def __init__(self, shape: Shape, template: Template) -> None:
        self.shape = shape
        self.skin = skin = Skin.of(shape, template.bodies)
        elements = skin.elements(skin.borders(2 * SHARP))
        if not template.sided:
            elements = elements[np.append(np.arange(len(elements.labels)), np.arange(len(skin.facets)))]
            elements.triangles[-len(skin.facets) :] = skin.facets[:, ::-1]
        corners = skin.points[elements.triangles]
        self.middles, self.normals, _ = elements.frames(corners)
        self.facets = np.zeros(len(corners), dtype=np.intp)  # each element's number in the skin
        self.facets[~elements.border] = np.arange(np.count_nonzero(~elements.border)) % len(skin.facets)
        self.sizes = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
        # How far a curved face may stand from each facet: a chord's sag, given how the skin bends round it.
        bends = np.where(skin.creases | (skin.twins < 0), 0, skin.bends).reshape(-1, 3).max(axis=1) * ~skin.flat
        self.sags = bends[self.facets] * self.sizes / 8
        # Each element is where three half-spaces meet. A border's are those at its ends, and one unbounded.
        sides = np.roll(corners, -1, axis=1) - corners
        self._outward = unit(np.cross(sides, self.normals[:, None]))
        along = unit(sides[elements.border, 0])
        self._outward[elements.border] = np.stack([-along, along, 0 * along], axis=1)
        self._limits = dot(self._outward, corners)
        self._border = elements.border
        keys = np.hstack([self.middles, _TURN * self.normals])
        groups = {label: np.flatnonzero(elements.labels == label) for label in np.unique(elements.labels)}
        self._trees = {label: (KDTree(keys[rows], balanced_tree=False), rows) for label, rows in groups.items()}

    def match(self, places: np.ndarray, normals: np.ndarray, labels: np.ndarray, tries: int = 4) -> Nearest:
        """The closest element among `tries` that have the label, lie near and face much the same way."""
        near, keys = np.full((len(places), tries), -1), np.hstack([places, _TURN * normals])
        for label in np.unique(labels):
            if label in self._trees:
                (tree, rows), asked = self._trees[label], labels == label
                found = tree.query(keys[asked], k=np.arange(1, tries + 1).clip(max=len(rows)), eps=0.2)[1]
                near[asked] = rows[found]
        offsets, facing = self.middles[near] - places[:, None], self.normals[near]
        heights, cosines = dot(offsets, facing), dot(facing, normals[:, None])
        beside = (np.einsum("ptck,pk->ptc", self._outward[near], places) - self._limits[near]).max(axis=2).clip(min=0)
        costs = np.where(self._border[near], dot(offsets, offsets), heights**2) + beside**2
        costs += (1 - cosines) * self.sizes[near[:, :1]] ** 2 * np.where(cosines > 0.5, 0.1, 10)
        best = np.arange(len(places)), (costs * (1 + 1e-6 * np.arange(tries)) + 1e-14 * np.arange(tries)).argmin(axis=1)
        missing = near[best] < 0
        return Nearest(near[best], facing[best], heights[best] * ~missing, beside[best], cosines[best] * ~missing)
