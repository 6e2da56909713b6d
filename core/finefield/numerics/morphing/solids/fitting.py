"""Fitting the reference to one run: a warp, a snap, and the opening of any cells that those have crushed."""

import numpy as np

from finefield.numerics.morphing import checks, simplices
from finefield.numerics.morphing.records import Fault, Shape
from finefield.numerics.morphing.solids import laplace
from finefield.numerics.morphing.solids.skin import areas, dot, unit, voters
from finefield.numerics.morphing.solids.snapping import Snap
from finefield.numerics.morphing.solids.target import Target
from finefield.numerics.morphing.solids.template import Template
from finefield.numerics.morphing.solids.warp import Warp
from finefield.numerics.morphing.untangling import untangle

_FLOOR = 0.15  # of a cell's share of the whole. It leaves room for the error of a predicted shape.
_CHECKED = 300  # nodes of each skin, for a quick check
_SAME_FACE = 0.7  # the least cosine between the normals of two faces that answer to each other
_OFF_FACE = 0.1  # of a facet's size


class Fitter:
    def __init__(self, template: Template) -> None:
        self.template, reference = template, template.shape
        slopes, sizes = laplace.gradients(reference.points, reference.cells)
        self.warp, self.snap = Warp(template, slopes, sizes), Snap(template, laplace.stiffness(slopes, sizes))
        self._solid = reference if reference.full else _thickened(reference.cells, reference.points, reference.points)

    def settled(self, target: Target, start: np.ndarray, near: bool) -> np.ndarray | Fault:
        """The first sound fit from `start`, in the order of how little they depart from it."""
        for relax in (None, False, True)[not near :]:
            points = self.fitted(target, start if relax is None else self.warp.onto(target, start, relax))
            if (fault := self.fault(target, points)) is None:
                return points
        return fault if fault and fault.kind == "topology" else points  # the full check measures any other fault

    def fitted(self, target: Target, smooth: np.ndarray) -> np.ndarray:
        """From a smooth deformation of the reference that lies near the run."""
        points, reference = self.snap.onto(target, smooth), self.template.shape
        if reference.full:
            return untangle(reference, points, springs=lambda: self.snap.springs(points), floor=_FLOOR)
        solid = _thickened(reference.cells, points, smooth).points
        tips = np.arange(len(points), len(solid))

        def springs() -> np.ndarray:
            return np.concatenate([self.snap.springs(points), np.zeros((len(tips), 3, 3))])

        return untangle(self._solid, solid, tips, springs, _FLOOR)[: len(points)]

    def fault(self, target: Target, points: np.ndarray) -> Fault | None:
        """A quick check of a fit. It also finds a rib or a pocket that only one of the two has, however shallow."""
        if np.isfinite(points).all():
            if self._misses_a_face(target, points):
                return Fault("topology", "one of its flat faces has no match in the reference")
            if self._has_a_spare_face(target, points):
                return Fault("topology", "a flat face of the reference has no match in it")
        return checks.checked(self.template.shape, points, target.shape, _CHECKED).fault

    def _misses_a_face(self, target: Target, points: np.ndarray) -> bool:
        skin, facets = target.skin, self.template.skin.facets
        if not (asked := voters(skin.planes, skin.flat)).size:
            return False
        middles = target.middles[asked.ravel()]
        found, places = simplices.closest(points, facets, middles)
        facing = np.abs(dot(unit(areas(points, facets[found])), target.normals[asked.ravel()])) > _SAME_FACE
        close = np.linalg.norm(places - middles, axis=1) < _OFF_FACE * target.sizes[asked.ravel()]
        return bool(((facing & close).reshape(asked.shape).mean(axis=1) < 0.25).any())

    def _has_a_spare_face(self, target: Target, points: np.ndarray) -> bool:
        asked = self.template.elements[self.template.voters.ravel()]
        middles, normals, _ = asked.frames(points[asked.triangles])
        match = target.match(middles, normals, asked.labels, 8)
        allowed = _OFF_FACE * target.sizes[match.elements] + target.sags[match.elements]
        found = (match.cosines > _SAME_FACE) & (np.hypot(match.heights, match.beside) < allowed)
        return bool((found.reshape(self.template.voters.shape).mean(axis=1) < 0.25).any())


def _thickened(facets: np.ndarray, points: np.ndarray, smooth: np.ndarray) -> Shape:
    """A tetrahedron on each triangle, which is inside out if that faces away from how it does at `smooth`."""
    tips = points[facets].mean(axis=1) + unit(areas(smooth, facets))
    return Shape(np.vstack([points, tips]), np.column_stack([facets, len(points) + np.arange(len(facets))]))
