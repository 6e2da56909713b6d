"""A vector's or tensor's prediction, from those of its components."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from finefield.emulators.prediction import OutputPrediction
from finefield.errors import FinefieldError
from finefield.study.vectors import counts


@dataclass(frozen=True, eq=False)
class Magnitude:
    """The length of a vector, or the Frobenius norm of a tensor, in the shape of one component's prediction."""

    components: dict[str, OutputPrediction]

    def _length(self, parts: list[np.ndarray]) -> np.ndarray:
        squares = [count * part**2 for count, part in zip(counts(self.components), parts, strict=True)]
        return np.sqrt(np.sum(squares, axis=0))

    @cached_property
    def mean(self) -> np.ndarray:
        return self._length([each.mean for each in self.components.values()])

    @cached_property
    def std(self) -> np.ndarray:
        """The length of the error, which bounds the error of the length however the components' errors go together."""
        return self._length([each.std for each in self.components.values()])

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """(low, high), which hold the true magnitude with probability `level` or more."""
        reach = self._length([each.interval(level)[1] - each.mean for each in self.components.values()])
        return np.maximum(self.mean - reach, 0), self.mean + reach


@dataclass(frozen=True, eq=False)
class VectorPrediction(OutputPrediction):
    """`mean`, `std` and `interval` have a last axis, for the `components`. The rest is that of the first component."""

    components: dict[str, OutputPrediction] = field(default_factory=dict)  # by axis, or by pair of axes

    @classmethod
    def of(cls, name: str, components: dict[str, OutputPrediction]) -> "VectorPrediction":
        first, *others = components.values()
        for other in others:
            if first.mesh is not other.mesh and not (first.mesh and other.mesh and first.mesh.same_as(other.mesh)):
                raise FinefieldError(f"The components of '{name}' lie on different points. Ask for each by its name.")
        return cls(**{key: getattr(first, key) for key in first.__dataclass_fields__}, components=components)

    @cached_property
    def magnitude(self) -> Magnitude:
        return Magnitude(self.components)

    @cached_property
    def mean(self) -> np.ndarray:
        return np.stack([each.mean for each in self.components.values()], axis=-1)

    @cached_property
    def std(self) -> np.ndarray:
        return np.stack([each.std for each in self.components.values()], axis=-1)

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        low, high = zip(*(each.interval(level) for each in self.components.values()), strict=True)
        return np.stack(low, axis=-1), np.stack(high, axis=-1)
