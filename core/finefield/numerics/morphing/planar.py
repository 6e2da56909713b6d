"""The morph for curves and for regions in a plane."""

from collections.abc import Sequence

import numpy as np

from finefield.numerics.morphing.interior import Extension
from finefield.numerics.morphing.records import Fault, Learning, Shape
from finefield.numerics.morphing.untangling import untangle


def _loops(shape: Shape) -> list[np.ndarray]:
    following, loops = dict(shape.boundary.tolist()), []
    while following:
        loop = [min(following)]
        while loop[-1] in following:
            loop.append(following.pop(loop[-1]))
        loops.append(np.array(loop))
    return sorted(loops, key=lambda loop: -np.ptp(shape.points[loop], axis=0).sum())


def _along(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    steps = np.diff(points @ [1, 1j])
    along = np.append(0, np.abs(steps).cumsum())
    return along, along[:-1][np.abs(np.angle(steps / np.roll(steps, 1))) > 1.3]


class Planar:
    def __init__(self, reference: Shape) -> None:
        self.reference, self.loops = reference, _loops(reference)
        self.extension = Extension(reference.points, reference.cells, np.concatenate([x[:-1] for x in self.loops]))

    def place(self, shape: Shape) -> np.ndarray | Fault:
        places = []
        for mine, theirs in zip(self.loops, _loops(shape), strict=True):
            source, target = self.reference.points[mine], shape.points[theirs]
            (along, corners), (other, others) = _along(source), _along(target)
            if len(corners) and len(corners) != len(others):
                return Fault("corner", f"it has {len(others)} corners, not {len(corners)}")
            if len(corners):
                knots = np.append(corners, corners[0] + along[-1])
                ends = np.concatenate([others, others + other[-1]])
                shares = np.where(along < knots[0], along + along[-1], along)[:-1]
                tries = [np.interp(shares, knots, ends[k : k + len(knots)]) for k in range(len(corners))]
            else:
                tries = [(along[:-1] / along[-1] + k / 360) * other[-1] for k in range(360)]
            found = np.stack([np.interp(np.array(tries) % other[-1], other, axis) for axis in target.T], axis=2)
            places.append(found[(found - source[:-1]).var(axis=1).sum(axis=1).argmin()])
        return untangle(self.reference, self.extension.moved(np.vstack(places)))


def learn(shapes: Sequence[Shape], designs: np.ndarray, finest: np.ndarray) -> Learning:
    morpher = Planar(shapes[int(finest.argmax())])
    yield 0.0
    return morpher.reference, [morpher.place(shape) for shape in shapes]


def place(reference: Shape, shape: Shape, start: np.ndarray) -> np.ndarray | Fault:
    return Planar(reference).place(shape)
