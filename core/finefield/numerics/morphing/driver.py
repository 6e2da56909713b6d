"""From a study's meshes, as they came, to checked fits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType

import numpy as np

from finefield.numerics.geometry import incidence
from finefield.numerics.morphing import checks, planar, simplices, solids
from finefield.numerics.morphing.checks import Topology
from finefield.numerics.morphing.continuation import Trend
from finefield.numerics.morphing.records import Fault, RunMorph, Shape
from finefield.progress import Progress, finish

_FLAT = 1e-6  # of the part's size
_STRETCHED = 12  # a flat mesh's cells may be this much longer along one axis before the axes are scaled apart
_NO_CELLS = Fault("topology", "its points do not say how they join")


@dataclass(frozen=True, eq=False)
class _Frame:
    """Coordinates in which the parts are about 1 across, and flat regions have two axes."""

    origin: np.ndarray
    size: np.ndarray  # (axes,)
    constant: int | None  # the axis that is left out

    @classmethod
    def of(cls, meshes: Sequence[np.ndarray], like: Shape) -> "_Frame":
        low, high = (np.array([[end(axis) for axis in points.T] for points in meshes]) for end in (np.min, np.max))
        extent = np.median(high - low, axis=0)
        size = float(np.linalg.norm(extent)) or 1.0
        corners, sizes = like.cells.shape[1], np.full(len(extent), size)
        flat = corners == len(extent) == 3 and (high - low)[:, extent.argmin()].max() <= _FLAT * size
        if corners == 3 and (flat or len(extent) == 2):
            axes = np.argsort(extent)[-2:]
            steps = np.ptp(like.points[like.cells], axis=1).mean(axis=0)[axes]
            if 0 < _STRETCHED * steps.min() < steps.max():  # as in a thin layer, whose corners would all look alike
                steps = 2 ** np.round(np.log2(steps / steps.max()) + 0.01)
                sizes[axes] = steps * np.linalg.norm(extent[axes] / steps)
        return cls(np.median(low + high, axis=0) / 2, sizes, int(extent.argmin()) if flat else None)

    def inward(self, points: np.ndarray) -> np.ndarray:
        if points.shape[1] != len(self.origin):
            return points
        points = (points - self.origin) / self.size
        if self.constant is None or np.ptp(points[:, self.constant]) > 2 * _FLAT:
            return points
        return np.delete(points, self.constant, axis=1)

    def tidied(self, shape: Shape) -> Shape:
        return _canonical(_welded(replace(shape, points=self.inward(shape.points))))

    def outward(self, points: np.ndarray, run: Shape | None = None) -> np.ndarray:
        if self.constant is None:
            return points * self.size + self.origin
        points = np.insert(points, self.constant, 0, axis=1) * self.size + self.origin
        if run is not None:
            points[:, self.constant] = np.median(run.points[:, self.constant])
        return points

    def fit(self, reference: Shape, points: np.ndarray | Fault, tidy: Shape, run: Shape) -> RunMorph:
        fit = checks.checked(reference, points, tidy)
        return fit if fit.points is None else replace(fit, points=self.outward(fit.points, run))


@dataclass(frozen=True, eq=False)
class StudyMorph:
    """One mesh for all levels, and its place on each run."""

    reference: Shape  # made from the finest runs, in a central shape
    fits: tuple[RunMorph, ...]  # a run each
    designs: np.ndarray  # (runs, inputs)

    def onto(self, shape: Shape, design: np.ndarray) -> RunMorph:
        """The fit to a run that was not among the study's."""
        if not len(shape.cells):
            return RunMorph(None, np.nan, _NO_CELLS)
        frame, reference, usual, trend = self._learned
        tidy = frame.tidied(shape)
        start = frame.inward(trend.at(np.asarray(design, float))) if trend.values else reference.points
        points = Topology.of(tidy).fault(usual) or _kind(usual).place(reference, tidy, start)
        return frame.fit(reference, points, tidy, shape)

    @cached_property
    def _learned(self) -> tuple[_Frame, Shape, Topology, Trend]:
        trend = Trend()
        for run in np.lexsort([[fit.misfit for fit in self.fits], *self.designs.T]):
            if (points := self.fits[run].points) is not None:
                trend.add(self.designs[run], points)
        frame = _Frame.of([self.reference.points, *trend.values], self.reference)
        reference = replace(self.reference, points=frame.inward(self.reference.points))
        return frame, reference, Topology.of(reference), trend


def morph(shapes: Sequence[Shape], designs: np.ndarray, finest: np.ndarray) -> StudyMorph:
    """Move one reference onto every run of every level.

    `designs` (runs, inputs) lie in the unit cube, and `finest` (runs,) marks the runs that the reference may be made
    from, of which one at least must have cells. The result does not depend on the order of the runs, their nodes or
    their cells, nor on the unit of length.
    """
    return finish(morph_steps(shapes, designs, finest))


def morph_steps(
    shapes: Sequence[Shape], designs: np.ndarray, finest: np.ndarray
) -> Iterator[Progress[StudyMorph | None]]:
    """`morph`, a step at a time."""

    def step(done: float) -> Progress[StudyMorph | None]:
        return Progress(done, 1, f"Morphing one mesh onto {len(shapes):,} runs", None)

    designs, finest = np.asarray(designs, float).reshape(len(shapes), -1), np.asarray(finest, bool)
    joined = [run for run, shape in enumerate(shapes) if len(shape.cells)]
    if not finest[joined].any():
        raise ValueError("A morph needs a run of the finest level that has cells.")
    distances = np.square(designs - (designs.min(axis=0) + designs.max(axis=0)) / 2).sum(axis=1).round(12)
    kinds = {run: (shapes[run].cells.shape[1], shapes[run].points.shape[1]) for run in joined}
    kind = Counter(sorted(kinds[run] for run in joined if finest[run])).most_common(1)[0][0]
    usable = [run for run in joined if kinds[run] == kind]
    like = min(usable, key=lambda run: (not finest[run], distances[run], *designs[run]))
    frame = _Frame.of([shapes[run].points for run in usable], shapes[like])
    tidy, topologies = {}, {}
    for run in joined:
        yield step(0.1 * run / len(shapes))
        tidy[run] = frame.tidied(shapes[run])
        topologies[run] = Topology.of(tidy[run])
    joined.sort(key=lambda run: (distances[run], *designs[run], not finest[run], -len(tidy[run].points)))
    counts = Counter(topologies.values())
    fine = Counter(topologies[run] for run in joined if finest[run] and kinds[run] == kind)
    usual = max(fine, key=lambda topology: (fine[topology], counts[topology]))
    alike = [run for run in joined if topologies[run] == usual]
    learning = _kind(usual).learn([tidy[run] for run in alike], designs[alike], finest[alike])
    try:
        while True:
            yield step(0.1 + 0.8 * next(learning))
    except StopIteration as end:
        reference, placed = end.value
    fits = [
        RunMorph(None, np.nan, topologies[run].fault(usual) if run in tidy else _NO_CELLS) for run in range(len(shapes))
    ]
    for done, (run, points) in enumerate(zip(alike, placed, strict=True)):
        yield step(0.9 + 0.1 * done / len(alike))
        fits[run] = frame.fit(reference, points, tidy[run], shapes[run])
    found = StudyMorph(replace(reference, points=frame.outward(reference.points)), tuple(fits), designs)
    yield replace(step(1), state=found)


def _kind(topology: Topology) -> ModuleType:
    """The module that morphs such meshes.

    Its `learn(shapes, designs, finest)` is a `Learning`, for runs of one topology that come nearest the centre first.
    Its `place(reference, shape, start)` gives the reference's nodes on one more run, or a fault, from a guess at them.
    """
    if topology.corners == 2 or topology.axes == 2:
        return planar
    return solids


def _welded(shape: Shape) -> Shape:
    """Cells that all have nodes of their own, as discontinuous elements do, joined where those coincide."""
    if len(shape.points) < shape.cells.size or np.bincount(shape.cells.ravel()).max() > 1:
        return shape
    _, first, numbers = np.unique(np.round(shape.points + np.pi, 9), axis=0, return_index=True, return_inverse=True)
    return Shape(shape.points[first], numbers[shape.cells], {name: numbers[rows] for name, rows in shape.parts.items()})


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
