"""From a study's meshes, as they came, to checked fits."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from finefield.numerics.geometry import incidence
from finefield.numerics.morphing import checks, planar, simplices
from finefield.numerics.morphing.checks import Topology
from finefield.numerics.morphing.records import Fault, Fit, Morpher, Shape

Learner = Callable[[Sequence[Shape], np.ndarray, np.ndarray], tuple[Morpher, Sequence[np.ndarray | Fault]]]

_FLAT = 1e-6  # of the part's size
_NO_CELLS = Fault("topology", "its points do not say how they join")


@dataclass(frozen=True, eq=False)
class _Frame:
    """Coordinates in which the parts are about 1 across, and flat regions have two axes."""

    origin: np.ndarray
    size: float
    constant: int | None  # the axis that is left out

    @classmethod
    def of(cls, shapes: Sequence[Shape]) -> "_Frame":
        low, high = (np.array([end(shape.points, axis=0) for shape in shapes]) for end in (np.min, np.max))
        extent = np.median(high - low, axis=0)
        size = float(np.linalg.norm(extent)) or 1.0
        flat = shapes[0].cells.shape[1] == len(extent) == 3 and (high - low)[:, extent.argmin()].max() <= _FLAT * size
        return cls(np.median(low + high, axis=0) / 2, size, int(extent.argmin()) if flat else None)

    def inward(self, shape: Shape) -> Shape:
        points = shape.points
        if points.shape[1] == len(self.origin):
            points = (points - self.origin) / self.size
            if self.constant is not None and np.ptp(points[:, self.constant]) <= _FLAT:
                points = np.delete(points, self.constant, axis=1)
        return _canonical(replace(shape, points=points))

    def outward(self, points: np.ndarray, run: Shape | None = None) -> np.ndarray:
        if self.constant is None:
            return points * self.size + self.origin
        points = np.insert(points, self.constant, 0, axis=1) * self.size + self.origin
        if run is not None:
            points[:, self.constant] = np.median(run.points[:, self.constant])
        return points

    def fit(self, reference: Shape, points: np.ndarray | Fault, tidy: Shape, run: Shape) -> Fit:
        fit = checks.checked(reference, points, tidy)
        return fit if fit.points is None else replace(fit, points=self.outward(fit.points, run))


@dataclass(frozen=True, eq=False)
class Morph:
    """One mesh for all levels, and its place on each run."""

    reference: Shape  # made from the finest runs, in a central shape
    fits: tuple[Fit, ...]  # a run each
    _morpher: Morpher = field(repr=False)
    _frame: _Frame = field(repr=False)
    _topology: Topology = field(repr=False)

    def onto(self, shape: Shape, design: np.ndarray) -> Fit:
        """The fit to a run that was not among the study's."""
        if not len(shape.cells):
            return Fit(None, np.nan, _NO_CELLS)
        tidy = self._frame.inward(shape)
        points = Topology.of(tidy).fault(self._topology) or self._morpher.place(tidy, np.asarray(design, float))
        return self._frame.fit(self._morpher.reference, points, tidy, shape)


def morph(shapes: Sequence[Shape], designs: np.ndarray, finest: np.ndarray) -> Morph:
    """Move one reference onto every run of every level.

    `designs` (runs, inputs) lie in the unit cube, and `finest` (runs,) marks the runs that the reference may be made
    from, of which one at least must have cells. The result does not depend on the order of the runs, their nodes or
    their cells, nor on the unit of length.
    """
    designs, finest = np.asarray(designs, float).reshape(len(shapes), -1), np.asarray(finest, bool)
    joined = [run for run, shape in enumerate(shapes) if len(shape.cells)]
    if not finest[joined].any():
        raise ValueError("A morph needs a run of the finest level that has cells.")
    kinds = {run: (shapes[run].cells.shape[1], shapes[run].points.shape[1]) for run in joined}
    kind = Counter(sorted(kinds[run] for run in joined if finest[run])).most_common(1)[0][0]
    frame = _Frame.of([shapes[run] for run in joined if kinds[run] == kind])
    tidy = {run: frame.inward(shapes[run]) for run in joined}
    distances = np.square(designs - (designs.min(axis=0) + designs.max(axis=0)) / 2).sum(axis=1).round(12)
    joined.sort(key=lambda run: (distances[run], *designs[run], not finest[run], -len(tidy[run].points)))
    topologies = {run: Topology.of(tidy[run]) for run in joined}
    counts = Counter(topologies.values())
    usual = max((topologies[run] for run in joined if finest[run] and kinds[run] == kind), key=counts.__getitem__)
    alike = [run for run in joined if topologies[run] == usual]
    morpher, placed = _learner(usual)([tidy[run] for run in alike], designs[alike], finest[alike])
    fits = [Fit(None, np.nan, topologies[run].fault(usual) if run in tidy else _NO_CELLS) for run in range(len(shapes))]
    for run, points in zip(alike, placed, strict=True):
        fits[run] = frame.fit(morpher.reference, points, tidy[run], shapes[run])
    reference = replace(morpher.reference, points=frame.outward(morpher.reference.points))
    return Morph(reference, tuple(fits), morpher, frame, usual)


def _learner(topology: Topology) -> Learner:
    if topology.corners == 2 or topology.axes == 2:
        return planar.learn
    raise NotImplementedError("Solids and curved surfaces have no morph.")


def _canonical(shape: Shape) -> Shape:
    """The same mesh however it was numbered: used points by position, and cells ascending and positive."""
    touching = incidence(shape.cells, len(shape.points))
    used = np.flatnonzero(np.bincount(shape.cells.ravel(), minlength=len(shape.points)))
    # Points that share a place, as on the two sides of a crack, are told apart by their cells.
    sides = (touching.T @ (touching @ shape.points))[used]
    order = used[np.lexsort(np.round(np.hstack([shape.points[used], sides]).T[::-1] + np.pi, 9))]
    numbers = np.full(len(shape.points), -1)
    numbers[order] = np.arange(len(order))
    points, cells = shape.points[order], np.sort(numbers[shape.cells], axis=1)
    cells = cells[(np.diff(cells, axis=1) > 0).all(axis=1)]
    cells = cells[np.unique(simplices.numbered(cells), return_index=True)[1]]
    if shape.full:
        negative = simplices.volumes(points, cells) < 0
        cells[negative, -2:] = cells[negative, -2:][:, ::-1]
    parts = {name: np.setdiff1d(numbers[rows], [-1]) for name, rows in sorted(shape.parts.items())}
    return Shape(points, cells, {name: rows for name, rows in parts.items() if len(rows)})
