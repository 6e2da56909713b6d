"""A problem as the solvers see it: points of a unit cube, and scores of order one."""

from dataclasses import dataclass

import numpy as np

from finefield.errors import FinefieldError
from finefield.optimization.scorer import Scorer
from finefield.optimization.space import Space
from finefield.optimization.tangents import Tangents
from finefield.study.failures import MOST_RISK

CLEARANCE = 1e-6  # of a constraint's spread: kept in hand, so that round-off cannot break the limit later
_UNDEFINED = 1e6  # the violation of a design at which an expression has no finite value
_BROKEN = 1e7  # and of one that breaks a rule, which is never offered, not even as the closest
_ANCHORS = 24


@dataclass(frozen=True)
class Points:
    """Scored points. Objectives are signed so that less is better."""

    u: np.ndarray  # (n, free inputs)
    objectives: np.ndarray  # (n, k)
    slack: np.ndarray  # scaled margins of the constraints and rules; the last is negative where a value is undefined
    broken: np.ndarray  # (n,): whether a rule is

    def __len__(self) -> int:
        return len(self.u)

    def __getitem__(self, rows: np.ndarray | slice) -> "Points":
        return Points(self.u[rows], self.objectives[rows], self.slack[rows], self.broken[rows])

    def __add__(self, other: "Points") -> "Points":
        pairs = (self.u, other.u), (self.objectives, other.objectives), (self.slack, other.slack)
        u, objectives, slack = map(np.vstack, pairs)
        return Points(u, objectives, slack, np.append(self.broken, other.broken))

    @property
    def violation(self) -> np.ndarray:
        return (-self.slack).clip(min=0).sum(axis=1) + _BROKEN * self.broken

    def ranked(self) -> "Points":
        """The least violation first, then the best first objective."""
        return self[np.lexsort((self.objectives[:, 0], self.violation))]

    def best(self) -> "Points":
        return self.ranked()[:1]


class Landscape:
    """Scores points and counts them. It starts from a survey, which sets the scales."""

    def __init__(self, scorer: Scorer, space: Space, count: int) -> None:
        fine = next(level for level in scorer.emulator.study.levels[::-1] if len(level))
        u = space.sample(count, fine.inputs, scorer.problem.seed)
        x = space.at(u)
        self.space, self.spent = space, len(u)
        self.scorer = scorer.narrowed(x[:_ANCHORS])
        objectives, margins = self.scorer.score(x)
        names = [*scorer.problem.objectives, *(constraint.text for constraint in scorer.constraints)]
        if (undefined := ~np.isfinite(np.hstack([objectives, margins])).any(axis=0)).any():
            for text, estimator in scorer.estimators.items():
                if estimator.missing(x).all():
                    raise FinefieldError(f"'{text}' is missing within these bounds: {estimator.why_missing}. Move it.")
            raise FinefieldError(
                f"'{names[undefined.argmax()]}' has no finite value within the bounds. "
                "Look for a division by zero, or a root of a negative number."
            )
        self.scorer = self.scorer.guarded(x, objectives)
        if any(guard.wobbles for guard in self.scorer.guards.values()):
            objectives, margins = self.scorer.score(x)
        self.objective_scale, self._margin_scale = _spread(objectives), _spread(margins)
        emulated = [bool(constraint.quantity.outputs) for constraint in scorer.constraints]
        self._clearance = CLEARANCE * np.array(emulated) * (np.ptp(np.nan_to_num(margins, posinf=0), axis=0) > 0)
        rooms, moving = space.margins(x), set(space.free[space.continuous].tolist())
        self._room_scale = _spread(np.reshape([room for room, _ in rooms], (len(rooms), len(x))).T)
        # A descent asks for a little room, which a rule that it cannot influence may not have.
        self._spare = CLEARANCE * np.array([moving.isdisjoint(needs) for _, needs in rooms])
        # Failures are kept away from, unless the bounds, rules or limits leave nowhere else to go.
        allowed, failures = (margins >= 0).all(axis=1) & ~space.broken(x), scorer.emulator.study.failures
        self.fenced = failures.clustered and not failures.avoided(x[allowed] if allowed.any() else x).all()
        self.survey = self._points(u, x, objectives, margins)
        self.tangents: Tangents | None = None

    def differentiate(self) -> None:
        """From now on have exact gradients, where they can be had, and with them the whole field at every point."""
        if tangents := Tangents.of(self.scorer):
            self.tangents, self.scorer = tangents, tangents.scorer

    def around(self, u: np.ndarray) -> Points:
        """Score a point and others close by, for its slopes. Discrete inputs may lie between their values."""
        if self.tangents is None:
            return self.score(u, whole=False)
        self.spent += 1
        x = self.space.at(u, whole=False)
        return self._points(u, x, *self.tangents.score(x))

    def score(self, u: np.ndarray, whole: bool = True) -> Points:
        """Score points, with discrete inputs on allowed values if `whole`."""
        self.spent += len(u)
        x = self.space.at(u, whole)
        return self._points(u, x, *self.scorer.score(x))

    def learn(self, u: np.ndarray) -> bool:
        """Look at the whole field at these points, so that their extremes are exact. True if scores may change."""
        if self.tangents:
            return False
        before, self.scorer = self.scorer, self.scorer.narrowed(self.space.at(u))
        return self.scorer is not before

    def rescore(self, u: np.ndarray) -> Points:
        """The same points after `learn`. They are not new designs, so they are not counted again."""
        x = self.space.at(u)
        return self._points(u, x, *self.scorer.score(x))

    def checked(self, points: Points) -> Points:
        """The points as scored on the whole field."""
        self.learn(points.u)
        return self.rescore(points.u)

    def _points(self, u: np.ndarray, x: np.ndarray, objectives: np.ndarray, margins: np.ndarray) -> Points:
        defined = np.isfinite(objectives).all(axis=1) & np.isfinite(margins).all(axis=1)
        slack = np.where(defined[:, None], margins / self._margin_scale - self._clearance, 0)
        broken = self.space.broken(x)
        rooms = np.reshape([room for room, _ in self.space.margins(x)], (len(self._spare), len(x))).T / self._room_scale
        rooms = np.nan_to_num(rooms, nan=-1.0).clip(np.where(broken, -_UNDEFINED, 0)[:, None], _UNDEFINED) + self._spare
        if self.fenced:
            rooms = np.column_stack([rooms, MOST_RISK - CLEARANCE - self.scorer.emulator.study.failures.risk(x)])
        slack = np.column_stack([slack, rooms, np.where(defined, 1, -_UNDEFINED)])
        return Points(u, np.where(defined[:, None], objectives, 0), slack, broken)


def _spread(values: np.ndarray) -> np.ndarray:
    """Each column's range, ignoring the far tails that a pole gives; 1 if it does not vary."""
    spreads = []
    for column in values.T:
        finite = column[np.isfinite(column)]
        spreads.append(np.ptp(np.quantile(finite, [0.05, 0.95])) or np.ptp(finite) or 1.0)
    return np.array(spreads)
