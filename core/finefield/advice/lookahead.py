"""What a run would teach the emulator, worked out from its covariances without refitting.

The finest level's variance is a sum of parts, one for each level's Gaussian process. A run at z lowers that process's
variance at x by cov(x, z)² / (var(z) + noise) whatever its result, and its part falls in proportion.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from finefield.advice.region import has_run, is_open, point_shares
from finefield.emulators import METHODS, BetweenValues, Emulator, LevelError

_TINY = 1e-300


class _LevelVariance:
    """One output's process at one level, over a set of designs whose first `reference` stand for the whole region."""

    def __init__(
        self, level: int, error: LevelError | BetweenValues, causes: dict[int, np.ndarray], reference: int, noise: float
    ) -> None:
        self.level, self.error, self._reference = level, error, reference
        self._start = np.maximum(error.variance, _TINY)
        self._variance = self._start.copy()
        self._updates = np.empty((0, len(self._start)))
        self._cross: np.ndarray | None = None
        self._fall: np.ndarray | None = None
        # The variance that it causes at each level, from its own up, before any run is added.
        self.causes = causes
        self._noise = noise * self._start / np.maximum(causes[self.level], 1e-100 * noise + _TINY)

    def part(self, level: int) -> np.ndarray:
        return self.causes.get(level, 0.0) * (self._variance / self._start)

    def _covariance(self, rows: slice) -> np.ndarray:
        return self.error.covariance(rows) - self._updates[:, rows].T @ self._updates

    def fall(self, level: int) -> np.ndarray:
        """How much a run at each design would lower the average of its part of `level`'s variance."""
        if self._fall is None:
            rows = slice(self._reference)
            if self._cross is None:
                self._cross = self._covariance(rows)
            # Rounding can push a squared correlation past 1 where the variance is nearly nothing.
            removed = np.minimum(self._cross**2 / (self._variance + self._noise), self._variance[rows, None])
            self._fall = (self.causes[level] / self._start)[rows] @ removed / self._reference
        return self._fall

    def condition(self, design: int) -> None:
        """The rank-one update for a run at that design."""
        limit, deviation = np.sqrt(self._variance), np.sqrt(self._variance[design] + self._noise[design])
        update = np.clip(self._covariance(slice(design, design + 1))[0] / deviation, -limit, limit)
        self._updates = np.vstack([self._updates, update])
        self._variance = np.maximum(self._variance - update**2, 1e-12 * self._start)
        self._fall = None
        if self._cross is not None:
            self._cross -= np.outer(update[: self._reference], update)


class Lookahead:
    """The emulator's variance at some designs, as runs are pencilled in.

    Variances are averaged over each field's points with weights, divided by its run-to-run variance, and averaged over
    the outputs. Arrays have a row for each level that the emulator uses and a column for each design.
    """

    def __init__(self, emulator: Emulator, outputs: Sequence[str], reference: np.ndarray, designs: np.ndarray) -> None:
        study = emulator.study
        known = study.failures
        failures = list(zip(known.levels[known.failed].tolist(), known.designs[known.failed], strict=True))
        self.designs = np.vstack([reference, designs, *(design for _, design in failures)])
        self._reference, u = len(reference), study.to_unit(self.designs)
        self._sources = [s for name in outputs for s in _sources(emulator, name, u, len(reference), len(outputs))]
        self.levels = sorted({source.level for source in self._sources})
        self.swept = {source.level for source in self._sources if isinstance(source.error, BetweenValues)}
        self._costs = np.array([study.levels[level].cost for level in self.levels])
        self._lacking = np.array([~has_run(study, self.designs, level) for level in self.levels])
        self.open = np.array([is_open(study, self.designs, level) for level in self.levels])
        self.prospect = np.array([known.prospect(self.designs, level) for level in self.levels])
        # A failed design stays as uncertain as ever, and its neighbours would be proposed one after another.
        for design, (level, _) in enumerate(failures, len(self.designs) - len(failures)):
            self._condition(design, [level])

    @property
    def costs(self) -> np.ndarray:
        """Of a run together with those below it that do not exist yet."""
        return np.cumsum(self._lacking * self._costs[:, None], axis=0)

    def variance(self, level: int | None = None) -> np.ndarray:
        """(designs,): a level's predictive variance, by default the finest's."""
        return np.sum([source.part(self.levels[-1] if level is None else level) for source in self._sources], axis=0)

    @property
    def average(self) -> float:
        """The finest level's variance over the region."""
        return float(self.variance()[: self._reference].mean())

    def parts(self) -> np.ndarray:
        """The finest level's variance, split by the level whose process causes it."""
        return self._by_level([source.part(self.levels[-1]) for source in self._sources])

    def falls(self) -> np.ndarray:
        """How much `average` would fall with a run, and those below it that do not exist yet."""
        return np.cumsum(self._lacking * self._by_level([s.fall(self.levels[-1]) for s in self._sources]), axis=0)

    def add(self, row: int, design: int) -> list[int]:
        """Pencil in a run. Returns the study's levels that must be run for it."""
        levels = [self.levels[each] for each in np.flatnonzero(self._lacking[: row + 1, design])]
        self._condition(design, levels)
        self._lacking[: row + 1, design] = self.open[: row + 1, design] = False
        return levels

    def _condition(self, design: int, levels: Sequence[int]) -> None:
        for source in self._sources:
            if source.level in levels:
                source.condition(design)

    def _by_level(self, values: Sequence[np.ndarray]) -> np.ndarray:
        total = np.zeros((len(self.levels), len(self.designs)))
        for source, value in zip(self._sources, values, strict=True):
            total[self.levels.index(source.level)] += value
        return total


def _sources(emulator: Emulator, output: str, u: np.ndarray, reference: int, outputs: int) -> Iterator[_LevelVariance]:
    study, model = emulator.study, emulator.models[output]
    shares = point_shares(study.mesh(output))
    runs = [study.levels[level].values[output] for level in model.levels]
    variation = np.nansum(runs[-1].var(axis=0) * shares) or np.nanmean(runs[0].var(axis=0)) or 1.0
    # A level's variance is a sum over its own points.
    points = {level: np.isfinite(values[0]).sum() for level, values in zip(model.levels, runs, strict=True)}
    for error in model.level_errors(u, shares / (variation * outputs)):
        causes = {level: part * points[model.levels[-1]] / points[level] for level, part in error.causes.items()}
        noise = study.noise(output, error.level) if METHODS[emulator.method].noise else None
        own = BetweenValues.of(study, error.level, u) or error
        yield _LevelVariance(
            error.level, own, causes, reference, noise.deviation**2 / (variation * outputs) if noise else 0.0
        )
