"""The order of the work: every run is fitted outward from the central one, then again from the trend of them all."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from finefield.numerics.morphing.continuation import Trend, outward
from finefield.numerics.morphing.records import Fault, Learning, Shape
from finefield.numerics.morphing.solids.fitting import Fitter
from finefield.numerics.morphing.solids.smoothing import smoother
from finefield.numerics.morphing.solids.target import Target
from finefield.numerics.morphing.solids.template import Template

_NEAR = 0.02  # of the part's size: a trend that comes this near to a run's fit needs no warp
_FEW_NODES = 2000  # a reference with fewer loses much of a field in sampling it, and costs little to refine
_WATCHED = 300  # nodes that stand for a fit, where fits are compared


def learn(shapes: Sequence[Shape], designs: np.ndarray, finest: np.ndarray) -> Learning:
    first, count = int(finest.argmax()), len(shapes)
    template = Template.of(shapes[first])
    template = template.refined() if len(shapes[first].points) < _FEW_NODES else template
    fitter, rest, trend = Fitter(template), template.shape.points, Trend()
    targets, placed, sound = {}, np.zeros((count, *rest.shape)), np.zeros(count, dtype=bool)
    for done, run in enumerate(outward(designs, first)):
        yield 0.7 * done / count
        targets[run] = Target(shapes[run], template)
        smooth = fitter.warp.onto(targets[run], trend.at(designs[run]), relax=True) if done else rest
        if not isinstance(fit := fitter.fitted(targets[run], smooth) if done else rest, Fault):
            placed[run], sound[run] = fit, True
            trend.add(designs[run], smooth)
    weights, near = _trend(designs, finest, placed[:, :: 1 + len(rest) // _WATCHED], sound)
    starts, fits = np.tensordot(weights, placed, 1), []
    for run, start in enumerate(starts):
        yield 0.7 + 0.3 * run / count
        fits.append(fitter.settled(targets.pop(run), start, near[run]))
    return template.shape, fits


def place(reference: Shape, shape: Shape, start: np.ndarray) -> np.ndarray | Fault:
    fitter = _fitter(reference)
    return fitter.settled(Target(shape, fitter.template), start, near=False)


@lru_cache(maxsize=1)
def _fitter(reference: Shape) -> Fitter:
    return Fitter(Template.behind(reference))


def _trend(
    designs: np.ndarray, finest: np.ndarray, fits: np.ndarray, sound: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weights (runs, runs) of the fits in their trend, and whether it is near each. A fit far from the trend may be
    on its run's skin and yet have slid along it, so it is left out.
    """
    for _ in range(2):
        weights = np.zeros((len(fits), len(fits)))
        weights[:, sound] = smoother(designs, finest, fits.reshape(len(fits), -1), sound)
        misses = np.quantile(np.linalg.norm(np.tensordot(weights, fits, 1) - fits, axis=2), 0.98, axis=1)
        if not (strays := sound & (misses > _NEAR + 4 * np.median(misses[sound]))).any():
            break
        sound = sound & ~strays
    return weights, sound & (misses < _NEAR)
