"""One objective: constrained gradient descent from the best points of the survey."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import minimize

from finefield.optimization.landscape import CLEARANCE, Landscape, Points

STARTS = 5
_STEP = 1e-4  # predictions carry rounding noise, on which the usual step of 1e-8 stalls
_BATCHES = 80  # of predictions for one descent, which would otherwise zigzag along a kink
_SAME = 0.01  # of each range: optima this close are one
_ROUNDS = 4  # of descending, then looking at the whole field


def improve(landscape: Landscape) -> Iterator[Points]:
    """The best point so far: after the survey, after each descent, and after each move of a discrete input."""
    landscape.differentiate()
    best = landscape.checked(landscape.survey.best())
    yield best
    for start in _starts(landscape.survey):
        if _spent(landscape):
            return
        best = _settle(landscape, landscape.rescore(start.u) if landscape.tangents else start, best)
        yield best
    discrete = ~landscape.space.continuous
    while discrete.any() and not _spent(landscape):
        before = best
        for u in landscape.space.neighbours(before.u[0]):
            if not _spent(landscape):
                best = _settle(landscape, landscape.score(u[None]), best, relax=False)
                yield best
        if np.array_equal(before.u[0, discrete], best.u[0, discrete]):
            return


def approach(landscape: Landscape) -> Iterator[Points]:
    """Descend on the violation alone, until a point is feasible. Yields the closest so far."""
    best = landscape.survey.best()
    for start in _starts(landscape.survey):
        if not best.violation[0] or _spent(landscape):
            return
        best = (best + _descend(landscape, start, landscape.space.continuous, feasibility=True)).best()
        yield best


def _spent(landscape: Landscape) -> bool:
    return landscape.spent >= landscape.scorer.problem.evaluations


def _starts(survey: Points) -> Iterator[Points]:
    """Good points that lie well apart, so that each descent may find another valley."""
    left = survey.ranked()
    for _ in range(STARTS):
        if not left.u.size:
            return
        yield left[:1]
        left = left[np.abs(left.u - left.u[0]).max(axis=1) > 0.2]


def _settle(landscape: Landscape, start: Points, best: Points, relax: bool = True) -> Points:
    """The better of `best` and what is found from `start`, whose extremes are then checked on the whole field."""
    space = landscape.space
    moving = space.continuous
    found = start
    if relax and (space.ordered & ~moving).any():
        relaxed = _descend(landscape, start, space.ordered)
        found = landscape.score(space.snap(space.at(relaxed.u)))
    for _ in range(_ROUNDS):
        if found.violation[0]:
            found = _descend(landscape, found, moving, feasibility=True)
        if not found.violation[0]:
            found = _descend(landscape, found, moving, known=best)
        if _repeats(found, best, landscape.objective_scale[0]):
            return best
        if not landscape.learn(found.u):
            return (best + found).best()
        landscape.learn(_around(found.u[0], moving))
        found = landscape.rescore(found.u)
        best = (best + found).best()
        if _spent(landscape):
            break
    return (best + _step_inside(landscape, found, moving)).best()


def _around(u: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """Points near and not so near: an extreme that has moved once will move again as the descent goes on."""
    directions = np.random.default_rng(0).normal(size=(12, len(u))) * moving / np.sqrt(len(u))
    shifts = np.geomspace(0.002, 0.05, 12)[:, None] * directions
    return (u + np.vstack([shifts, -shifts])).clip(0, 1)


def _step_inside(landscape: Landscape, found: Points, moving: np.ndarray) -> Points:
    """The best point down the violation's slope, for one that a look at the whole field put just past a limit."""
    if not found.violation[0] or not moving.any():
        return found
    slope = np.zeros(len(moving))
    slope[moving] = _Stencil(landscape, found, moving).slope(lambda points: points.violation, found.u[0, moving])
    path = found.u - np.geomspace(1e-6, 0.1, 24)[:, None] * slope / (np.linalg.norm(slope) or 1)
    return landscape.checked(landscape.score(path.clip(0, 1))).best()


def _repeats(found: Points, best: Points, scale: float) -> bool:
    """Whether a descent merely came to the same optimum again, which needs no second look at the whole field."""
    if best.violation[0]:
        return False
    return bool(
        np.abs(found.u - best.u).max() < _SAME and best.objectives[0, 0] - found.objectives[0, 0] < 1e-6 * scale
    )


def _beside(point: Points, best: Points) -> bool:
    """Whether a point is close to a feasible `best`, and shows no way to beat it."""
    better = not point.violation[0] and point.objectives[0, 0] < best.objectives[0, 0]
    return bool(not (best.violation[0] or better) and np.abs(point.u - best.u).max() < _SAME)


def _descend(
    landscape: Landscape, start: Points, moving: np.ndarray, feasibility: bool = False, known: Points | None = None
) -> Points:
    """SLSQP over the inputs marked `moving`, on the objective or else on the violation. Never worse than `start`.

    One that is closing in on an optimum that is `known` ends there.
    """
    if not moving.any():
        return start
    stencil = _Stencil(landscape, start, moving)

    def goal(points: Points) -> np.ndarray:
        if feasibility:
            return (10 * CLEARANCE - points.slack).clip(min=0).sum(axis=1)
        return (points.objectives[:, 0] - start.objectives[0, 0]) / landscape.objective_scale[0]

    def room(points: Points) -> np.ndarray:
        return points.slack - CLEARANCE / 10

    def arrived(values: np.ndarray) -> bool:
        return known is not None and _beside(stencil.at(values), known) and not _beside(start, known)

    def stop_when_spent(values: np.ndarray) -> None:
        if _spent(landscape) or stencil.batches >= _BATCHES or arrived(values):
            raise StopIteration

    limits = {"type": "ineq", "fun": lambda v: room(stencil.at(v))[0], "jac": lambda v: stencil.slope(room, v).T}
    end = minimize(
        lambda v: goal(stencil.at(v))[0],
        start.u[0, moving],
        jac=lambda v: stencil.slope(goal, v),
        method="SLSQP",
        bounds=[(0, 1)] * np.count_nonzero(moving),
        constraints=() if feasibility else limits,
        callback=stop_when_spent,
        options={"maxiter": _BATCHES, "ftol": 1e-8},
    ).x
    if known is not None and np.isfinite(end).all() and arrived(end):
        return (stencil.best + known).best()
    if np.isfinite(end).all() and not feasibility and stencil.at(end).violation[0]:
        # SLSQP closes in from outside, so step back towards the best feasible point that it saw.
        stencil.score(end + np.geomspace(1e-6, 0.5, 16)[:, None] * (stencil.best.u[0, moving] - end))
    return stencil.best


class _Stencil:
    """Values and slopes, each pair from one batch of points, remembering the best point seen.

    With exact gradients, only the rules and the map from the unit cube are left to the central differences.
    """

    def __init__(self, landscape: Landscape, start: Points, moving: np.ndarray) -> None:
        self._landscape, self._moving = landscape, moving
        self.best = self._batch = start
        self._centre, self.batches = np.empty(0), 0

    def score(self, values: np.ndarray) -> None:
        self.best = (self.best + self._landscape.score(self._placed(values), whole=False)).best()

    def _placed(self, values: np.ndarray) -> np.ndarray:
        u = np.repeat(self.best.u, len(values), axis=0)
        # An input that SLSQP leaves a hair from its bound belongs on it.
        u[:, self._moving] = np.where(np.abs(values - 0.5) > 0.5 - 1e-9, values > 0.5, np.nan_to_num(values))
        return u

    def at(self, values: np.ndarray) -> Points:
        if not np.array_equal(values, self._centre):
            shifts = _STEP * np.eye(len(values))
            self._centre, self.batches = values.copy(), self.batches + 1
            self._batch = self._landscape.around(self._placed(values + np.vstack([0 * values, shifts, -shifts])))
            self.best = (self.best + self._batch[:1]).best()
        return self._batch[:1]

    def slope(self, measure: Callable[[Points], np.ndarray], values: np.ndarray) -> np.ndarray:
        self.at(values)
        above, below = self._batch[1 : len(values) + 1], self._batch[len(values) + 1 :]
        return ((measure(above) - measure(below)).T / (above.u - below.u).sum(axis=1)).T
