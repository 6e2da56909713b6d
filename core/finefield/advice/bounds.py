"""The two parts of a stacking emulator's distance from the exact solution: interpolation, and the mesh."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from finefield.advice.region import point_shares
from finefield.emulators import Differences, Emulator, OutputModel
from finefield.study import Study

_ROUNDING = 1e-11  # of the output's size
_USUAL_ORDER = 2.0


@dataclass(frozen=True, eq=False)
class ErrorBounds:
    """Error bounds for a `stacking` emulator of one output, whose meshes shrink by `refinement` from level to level.

    `norm` is "l2", the root mean square over designs and weighted points, or "max".
    """

    emulator: Emulator
    output: str
    norm: str
    refinement: float
    reference: np.ndarray  # designs in the unit cube that stand for the region

    @property
    def differences(self) -> Differences:
        return cast(OutputModel, self.emulator.models[self.output]).differences

    @cached_property
    def sizes(self) -> np.ndarray:
        """(levels,): each native norm's size over the points."""
        return self._over_points(self.differences.native_norms)

    def future_powers(self, level: int, added: np.ndarray) -> np.ndarray:
        """(1 + len(added), reference): a level's power function now, and after each of the designs `added` in turn."""
        return self.differences.future_powers(level, self.emulator.study.to_unit(added), self.reference)

    def emulation(self, powers: np.ndarray | None = None) -> float:
        """The norm of Σ R_l · power_l, now or for the given `powers`."""
        return self.over_designs(self.sizes @ (self.differences.powers(self.reference) if powers is None else powers))

    @cached_property
    def orders(self) -> list[np.ndarray]:
        """From the third level on, each run's log |Z_(l-1) / Z_l| to the base `refinement`."""
        study, orders = self.emulator.study, []
        for level in range(2, len(study.levels)):
            x = study.levels[level].inputs
            x = x[(study.match(x, level - 1) >= 0) & (study.match(x, level - 2) >= 0)]
            coarse, fine = (self._over_points(self._differences(x, each), each) for each in (level - 1, level))
            moving = (coarse > self._noise) & (fine > self._noise)
            orders.append(np.log(coarse[moving] / fine[moving]) / np.log(self.refinement))
        return orders

    @property
    def order(self) -> float | None:
        """α, the mean of `orders`."""
        estimates = np.concatenate([[], *self.orders])
        return float(estimates.mean()) if len(estimates) else None

    @cached_property
    def remainder(self) -> float | None:
        """The mesh error as a multiple of the last difference: 1 / (refinement^α - 1). None before three levels."""
        if not self.orders:
            return None
        if self.order is None or not len(self.orders[-1]):
            return 1.0 if self._last_size <= 100 * self._noise else np.inf
        # If convergence has slowed at the finest levels, the mean over all of them would flatter it. Three levels give
        # nothing to check a high order against, and one very coarse mesh is enough to fake it.
        order = min(self.order, self.orders[-1].mean(), np.inf if self.orders[1:] else _USUAL_ORDER)
        return 1 / (self.refinement**order - 1) if order > 1e-3 else np.inf

    @property
    def mesh(self) -> float | None:
        """The norm of the finest level's own error."""
        return self.remainder and self.remainder * (self._last_size if self.remainder < np.inf else 1.0)

    def pointwise(self, u: np.ndarray) -> np.ndarray:
        """(designs, points): the emulation bound plus the mesh error, which is infinite until it can be estimated."""
        mesh = np.inf if self.remainder in (None, np.inf) else self.remainder * np.abs(self._last_difference(u))
        return self.differences.powers(u).T @ self.differences.native_norms + mesh

    def over_designs(self, values: np.ndarray) -> float:
        return float(values.max() if self.norm == "max" else np.sqrt(np.mean(values**2)))

    def _over_points(self, fields: np.ndarray, level: int = -1) -> np.ndarray:
        fields = np.abs(np.nan_to_num(fields))
        if self.norm == "max":
            return fields.max(axis=1)
        return np.sqrt(fields**2 @ point_shares(self.emulator.study.levels[level].meshes[self.output]))

    @cached_property
    def _noise(self) -> float:
        return _ROUNDING * float(np.nanmax(np.abs(self.emulator.study.levels[-1].values[self.output])))

    def _differences(self, x: np.ndarray, level: int) -> np.ndarray:
        study = self.emulator.study
        coarse, fine = (study.levels[each].values[self.output][study.match(x, each)] for each in (level - 1, level))
        return fine - _on_next_mesh(study, self.output, level - 1, coarse)

    @cached_property
    def _mean_below(self) -> np.ndarray:
        """The mean of the runs of the last level but one, on the finest mesh."""
        study = self.emulator.study
        below = study.levels[-2].values[self.output].mean(axis=0, dtype=float, keepdims=True)
        return _on_next_mesh(study, self.output, len(study.levels) - 2, below)

    def _last_difference(self, u: np.ndarray) -> np.ndarray:
        return self.differences.last(u) - self._mean_below

    @cached_property
    def _last_size(self) -> float:
        batches = np.array_split(self.reference, min(len(self.reference), 1 + self._mean_below.size // 4000))
        return self.over_designs(np.concatenate([self._over_points(self._last_difference(u)) for u in batches]))


def _on_next_mesh(study: Study, output: str, level: int, fields: np.ndarray) -> np.ndarray:
    own, finer = (study.levels[each].meshes[output] for each in (level, level + 1))
    if own is None or finer is None or not (own.located and finer.located) or own.same_as(finer):
        return fields
    return (own.interpolation(finer.points) @ fields.T).T
