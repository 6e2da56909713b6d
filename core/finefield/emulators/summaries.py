"""A number that summarises a field on a changing shape, such as `max(S)`, predicted as the quantity of that name is."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from finefield.emulators.emulator import Emulator
from finefield.emulators.prediction import OutputPrediction
from finefield.quantities import quote
from finefield.quantities.estimates import Estimate, estimator


@dataclass(frozen=True, eq=False)
class SummaryPrediction(OutputPrediction):
    """The quantity reads the summary's own `model` or the predicted field, whichever predicts it better."""

    emulator: Emulator = field(kw_only=True)
    name: str = field(kw_only=True)
    designs: np.ndarray = field(kw_only=True)

    @cached_property
    def _estimate(self) -> Estimate:
        kind, output = self.emulator.study.summaries[self.name]
        return estimator(self.emulator, f"{kind}({quote(output)})").estimate(self.designs)

    @cached_property
    def mean(self) -> np.ndarray:
        return self._estimate.mean

    @cached_property
    def std(self) -> np.ndarray:
        return self._estimate.std

    @property
    def dof(self) -> float:
        return self._estimate.dof

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        return self._estimate.interval(level)
