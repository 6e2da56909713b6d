"""Where the solver fails, learned from the runs that gave no result through a fault of their design."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np

from finefield.numerics.classifier import Classifier, classify
from finefield.numerics.traceable import nearest
from finefield.study.record import Run
from finefield.study.screening import Standing
from finefield.study.space import InputSpace

HEADING = "may fail"  # of the chance, in a table
MOST_RISK = 0.2  # that a search or a suggestion takes
FAR = 10.0  # in ranges of an input: no design counts as farther away

_BESIDE = 0.1  # so that a lone failure is closed in on by halves, and not tried again a hair away
_SURE = 0.9  # the probability that failures follow a pattern, short of which no design is avoided


@dataclass(frozen=True, eq=False)
class Pattern:
    """One level's failures. The classifier takes (u - origin) / span, which puts the designs tried in the unit cube."""

    level: int
    origin: np.ndarray
    span: np.ndarray
    classifier: Classifier
    background: float  # the usual chance where runs succeed: what would be lost to failures anywhere
    limit: float  # the chance above which a design is avoided; 1 if the failures may well be random

    def chance(self, u: np.ndarray) -> np.ndarray:
        return self.classifier.chance((np.clip(u, -FAR, FAR) - self.origin) / self.span)

    def risk(self, u: np.ndarray) -> np.ndarray:
        if self.limit == 1:
            return np.zeros(len(u))
        return (self.chance(u) - self.background) / (1 - self.background)


@dataclass(frozen=True, eq=False)
class Failures:
    """The designs that teach where the solver fails. A `level` is by default the finest."""

    space: InputSpace
    designs: np.ndarray  # (runs, inputs), sorted; none if no run failed
    levels: np.ndarray  # (runs,)
    failed: np.ndarray  # (runs,)

    @classmethod
    def of(cls, space: InputSpace, runs: Sequence[Run], standings: Sequence[Standing]) -> "Failures":
        """A failure is forgotten once its design has a result at that level or a finer one."""
        table = np.empty((0, len(space.inputs) + 2))
        if any(standing.blames_design for standing in standings):
            rows = [
                (*run.design, run.level, not standing.used)
                for run, standing in zip(runs, standings, strict=True)
                if standing.used or (standing.blames_design and not run.incidental)
            ]
            table = np.unique(np.reshape(rows, (-1, table.shape[1])), axis=0)
            table = table[np.isfinite(table).all(axis=1)]
        x, levels, failed = table[:, :-2], table[:, -2].astype(int), table[:, -1] > 0
        kept = np.ones(len(x), dtype=bool)
        for level in np.unique(levels[failed]):
            own = failed & (levels == level)
            kept[own] = space.match(x[own], x[~failed & (levels >= level)]) < 0
        kept &= (failed & kept).any()
        return cls(space, x[kept], levels[kept], failed[kept])

    def __bool__(self) -> bool:
        return bool(len(self.designs))

    @property
    def signature(self) -> tuple[bytes, ...]:
        """Equal if the same is learned."""
        return self.designs.tobytes(), self.levels.tobytes(), self.failed.tobytes()

    @cached_property
    def patterns(self) -> tuple[Pattern, ...]:
        """One for each level with failures that those below do not explain. Finer levels' results count too."""
        found = list[Pattern]()
        for level in np.unique(self.levels[self.failed]).tolist():
            rows = np.flatnonzero(np.where(self.failed, self.levels == level, self.levels >= level))
            rows = rows[self.space.firsts(self.designs[rows]) == np.arange(len(rows))]
            u, failed = self.space.to_unit(self.designs[rows]).clip(-FAR, FAR), self.failed[rows]
            for below in found:
                new = ~failed | (below.risk(u) <= MOST_RISK)
                u, failed = u[new], failed[new]
            if failed.any():
                found.append(_pattern(level, u.tobytes(), failed.tobytes()))
        return tuple(found)

    def chance(self, x: Any, level: int | None = None) -> np.ndarray:
        """(designs,): the chance of no result, at whichever of `level` and those below is the likeliest to fail."""
        u = self.space.to_unit(x)
        return reduce(np.maximum, (each.chance(u) for each in self._up_to(level)), np.zeros_like(u[:, 0]))

    def risk(self, x: Any, level: int | None = None) -> np.ndarray:
        """(designs,): the chance that the design itself makes a run fail. It is nil if failures may well be random."""
        u = self.space.to_unit(x)
        return np.max([np.zeros(len(u)), *(each.risk(u) for each in self._up_to(level))], axis=0)

    def avoided(self, x: np.ndarray, level: int | None = None) -> np.ndarray:
        """(designs,): whether searches and suggestions keep away."""
        return self.risk(x, level) > MOST_RISK if self.clustered and len(x) else np.zeros(len(x), dtype=bool)

    def beside(self, x: Any, level: int | None = None) -> np.ndarray:
        """(designs,): whether a run that failed is closer than any result at its level or a finer one."""
        u = self.space.to_unit(x)
        close = np.zeros_like(u[:, 0]) > 0
        for own in np.unique(self.levels[self.failed & (level is None or self.levels <= level)]):
            sets = self.failed & (self.levels == own), ~self.failed & (self.levels >= own)
            bad, good = (nearest(u, self.space.to_unit(self.designs)[rows]) for rows in sets)
            close = close | (bad <= good)
        return close

    def prospect(self, x: Any, level: int | None = None) -> np.ndarray:
        """(designs,): the share of its gain that a run is credited with, when runs are chosen."""
        return (1 - self.chance(x, level)) * np.where(self.beside(x, level), _BESIDE, 1)

    def near(self, x: Any) -> np.ndarray:
        """(designs,): whether to warn: the design is `beside` a failure, or has half the risk that is avoided."""
        return self.beside(x) | (self.risk(x) > MOST_RISK / 2)

    @property
    def clustered(self) -> bool:
        """Whether the failures clearly depend on the design."""
        return any(each.limit < 1 for each in self.patterns)

    def _up_to(self, level: int | None) -> list[Pattern]:
        return [each for each in self.patterns if level is None or each.level <= level]


@lru_cache(16)  # a study is made anew at every change
def _pattern(level: int, places: bytes, outcomes: bytes) -> Pattern:
    failed = np.frombuffer(outcomes, dtype=bool)
    u = np.frombuffer(places).reshape(len(failed), -1)
    origin, span = u.min(axis=0), np.where(np.ptp(u, axis=0) > 1e-9, np.ptp(u, axis=0), 1.0)
    classifier = classify(tried := (u - origin) / span, failed)
    background = float(np.median(classifier.chance(tried if failed.all() else tried[~failed])))
    limit = background + MOST_RISK * (1 - background) if classifier.belief >= _SURE and not failed.all() else 1.0
    return Pattern(level, origin, span, classifier, background, limit)
