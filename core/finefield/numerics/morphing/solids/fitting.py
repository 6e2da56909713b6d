"""Fitting the reference to one run: a warp, a snap, and the opening of any cells that those have crushed."""

import numpy as np

from finefield.numerics.morphing import checks
from finefield.numerics.morphing.records import Fault, Shape
from finefield.numerics.morphing.solids import faces, laplace
from finefield.numerics.morphing.solids.skin import areas, unit
from finefield.numerics.morphing.solids.snapping import Snap
from finefield.numerics.morphing.solids.target import Target
from finefield.numerics.morphing.solids.template import Template
from finefield.numerics.morphing.solids.warp import Deformation
from finefield.numerics.morphing.untangling import untangle

_FLOOR = 0.15  # of a cell's share of the whole. It leaves room for the error of a predicted shape.
_HOPELESS = 0.01  # the share of folded cells that shows a wrong match, which opening them would only hide
_CHECKED = 300  # nodes of each skin, for a quick check
_VOLUME = 0.02  # by which a fit may differ from its run


class Fitter:
    def __init__(self, template: Template) -> None:
        self.template, reference = template, template.shape
        slopes, sizes = laplace.gradients(reference.points, reference.cells)
        self.warp, self._snap = Deformation(template, slopes, sizes), Snap(template, laplace.stiffness(slopes, sizes))
        self._solid = reference if reference.full else _thickened(reference.cells, reference.points, reference.points)

    def settled(self, target: Target, start: np.ndarray, near: bool) -> np.ndarray | Fault:
        """The first sound fit from `start`, in the order of how little they depart from it."""
        if near and not isinstance(fit := self.fitted(target, start), Fault):
            return fit
        if not isinstance(fit := self.fitted(target, self.warp.onto(target, start, relax=False)), Fault):
            return fit
        return self.fitted(target, self.warp.onto(target, start, relax=True))

    def fitted(self, target: Target, smooth: np.ndarray) -> np.ndarray | Fault:
        """From a smooth deformation of the reference that lies near the run."""
        points, reference, run = self._snap.onto(target, smooth), self.template.shape, target.shape
        if fault := faces.unpaired(self.template, target, points):
            return fault
        points = self._opened(points, smooth)
        if fault := checks.checked(reference, points, run, _CHECKED).fault:
            return fault
        if run.full and abs(change := _volume(points, reference) / _volume(run.points, run) - 1) > _VOLUME:
            return Fault("misfit", f"the morph misses its volume by {abs(change):.0%}")
        return points

    def _opened(self, points: np.ndarray, smooth: np.ndarray) -> np.ndarray:
        reference = self.template.shape
        solid = points if reference.full else _thickened(reference.cells, points, smooth).points
        tips = np.arange(len(points), len(solid))
        if checks.folded(self._solid, solid).sum() > 20 + _HOPELESS * len(reference.cells):
            return points

        def springs() -> np.ndarray:
            return np.concatenate([self._snap.springs(points), np.zeros((len(tips), 3, 3))])

        return untangle(self._solid, solid, None if reference.full else tips, springs, _FLOOR)[: len(points)]


def _volume(points: np.ndarray, shape: Shape) -> float:
    return float(np.vdot(areas(points, shape.boundary), points[shape.boundary[:, 0]])) / 3


def _thickened(facets: np.ndarray, points: np.ndarray, smooth: np.ndarray) -> Shape:
    """A tetrahedron on each triangle, which is inside out if that faces away from how it does at `smooth`."""
    tips = points[facets].mean(axis=1) + unit(areas(smooth, facets))
    return Shape(np.vstack([points, tips]), np.column_stack([facets, len(points) + np.arange(len(facets))]))
