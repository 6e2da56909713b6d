"""The designs that advice may propose: inside the ranges, not yet run, and not known to fail."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from finefield.errors import FinefieldError
from finefield.study import Mesh, Study
from finefield.study.domain import Domain

Bounds = Mapping[str, Any]  # (low, high) or one value; for a choice, some of its values

_DIGITS = 6  # designs are typed into solvers by hand, so they keep only the digits that matter


class Region(Domain):
    """The designs that advice may propose."""

    @classmethod
    def of(cls, study: Study, bounds: Bounds | None = None) -> "Region":
        """The inputs' ranges, or `bounds` where given. Equal ends fix an input."""
        region = cls.whole(study.space).bounded(bounds)
        if not len(region.free):
            raise FinefieldError("Every input is fixed, so there is only one design. Give at least one a range.")
        return region

    def sobol(self, count: int, seed: int | list[int], reach: float = 1.0) -> np.ndarray:
        """The first designs of the seed's Sobol sequence that hold. With `reach` over 1, some land on the faces."""
        from scipy.stats import qmc  # slow to import, and the dashboard starts without it

        def draw(size: int) -> np.ndarray:
            engine = qmc.Sobol(len(self.free), rng=np.random.default_rng(seed))
            points = engine.random_base2(int(max(size - 1, 1)).bit_length())[:size]
            return np.clip(0.5 + reach * (points - 0.5), 0, 1)

        return self.designs(self.keeping_rules(draw, count, _DIGITS), _DIGITS)


def among(study: Study, x: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which of `others` each design is, allowing for rounded labels as the study does; -1 if none."""
    return study.space.match(x, others)


def distinct(study: Study, x: np.ndarray) -> np.ndarray:
    """The designs, without those that the study would take for repeats of earlier ones."""
    return x[study.space.firsts(x) == np.arange(len(x))]


def has_run(study: Study, x: np.ndarray, level: int) -> np.ndarray:
    return among(study, x, study.levels[level].inputs) >= 0


def is_open(study: Study, x: np.ndarray, level: int) -> np.ndarray:
    """Whether each design is still to be had at `level`: not run there, and not failed or likely to, there or below."""
    failed = np.vstack([each.failed for each in study.levels[: level + 1]])
    return ~has_run(study, x, level) & (among(study, x, failed) < 0) & ~study.failures.avoided(x, level)


def farthest_first(points: np.ndarray, taken: np.ndarray, count: int) -> np.ndarray:
    """The rows of `points` that, one after another, lie farthest from `taken` and from those before."""
    if not len(points):
        return np.empty(0, dtype=int)
    gaps = cdist(points, taken).min(axis=1) if len(taken) else np.full(len(points), np.inf)
    order = []
    for _ in range(min(count, len(points))):
        order.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[order[-1]], axis=1))
        gaps[order[-1]] = -1
    return np.array(order, dtype=int)


def point_shares(mesh: Mesh | None) -> np.ndarray:
    """Each point's share of the field's length, area or volume. A scalar is one point."""
    return np.ones(1) if mesh is None else mesh.weights / mesh.weights.sum()
