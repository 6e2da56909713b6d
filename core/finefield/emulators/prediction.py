"""What an emulator predicts at some designs, in the user's units."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from finefield.emulators.interface import Model
from finefield.emulators.latent import Latent
from finefield.emulators.model import OutputModel
from finefield.emulators.shapes import folds, unfolded
from finefield.errors import FinefieldError
from finefield.numerics.graphs import Symbol
from finefield.study import Mesh, Study
from finefield.study.arrays import listing


@dataclass(frozen=True, eq=False)
class OutputPrediction:
    """One output at some designs. Each array is built when it is first asked for.

    Attributes
    ----------
    mean
        (designs, points) for a field, (designs, steps, points) for a series on a mesh, and (designs,) for a scalar.
    std
        The root-mean-square error to expect, in the same shape.
    points
        (designs, points, axes): each design's own, where the shape changes. For remeshed runs they are those of the
        reference mesh, which may be finer than any run's. See docs/runs.md.
    cells
        Simplices, as rows of point numbers, the same for every design.
    times
        (designs, steps), for a series on a mesh.
    withheld
        (designs,): True among runs that could not be morphed. The field and its points are NaN there.
    folded
        (designs,): how many cells are inside out. Such a part may be impossible.
    """

    model: Model
    u: np.ndarray  # if these are symbols, `mean`, `std`, `interval`, `unmended` and stretching `times` are traced
    mesh: Mesh | None
    coarse: np.ndarray | None = None
    shape: OutputModel | None = None  # of the nodes' coordinates, if they move
    gaps: Callable[[], np.ndarray] | None = None  # gives `withheld`
    steps: OutputModel | None = None  # of a series' times, if they stretch

    @cached_property
    def withheld(self) -> np.ndarray:
        """(designs,): True among runs that could not be morphed. The field and its points are NaN there."""
        return np.zeros(len(self.u), dtype=bool) if self.gaps is None else self.gaps()

    def _blanked(self, values: np.ndarray) -> np.ndarray:
        if isinstance(values, Symbol):
            return np.where(self.gaps()[(..., *[None] * (values.ndim - 1))], np.nan, values) if self.gaps else values
        values[self.withheld] = np.nan
        return values

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if self.mesh is None else self._blanked(values).reshape(values.shape[0], *self.mesh.shape)

    @property
    def scalar(self) -> bool:
        return self.mesh is None

    @cached_property
    def points(self) -> np.ndarray:
        """(designs, points, axes): where a field's values lie at each design."""
        points = self.unmended()
        if self.shape is not None and self.mesh is not None:
            for own in points:
                if folds(self.mesh.space, own):
                    own[:] = unfolded(self.mesh.space, own)
        return points

    def unmended(self) -> np.ndarray:
        """`points` as predicted, before the nodes round any folded cells are moved to open them."""
        fixed = np.empty((1, 0)) if self.mesh is None else self.mesh.space.points
        if self.shape is None:
            return np.broadcast_to(fixed, (len(self.u), *fixed.shape))
        points = self.shape.mean(self.shape.latent(self.u, variance=False))
        return self._blanked(points.reshape(points.shape[0], *fixed.shape))

    @cached_property
    def times(self) -> np.ndarray | None:
        """(designs, steps) for a series on a mesh. A plain curve has its times in `points`."""
        if self.mesh is None or (times := self.mesh.times) is None:
            return None
        if self.steps is None:
            return np.broadcast_to(times, (len(self.u), len(times)))
        return self.steps.mean(self.steps.latent(self.u, variance=False))

    @cached_property
    def folded(self) -> np.ndarray:
        """(designs,): how many cells are inside out, though mending was tried. Such a part may well be impossible."""
        if self.mesh is None or self.shape is None:
            return np.zeros(len(self.u), dtype=int)
        return np.array([folds(self.mesh.space, own) for own in self.points], dtype=int)

    @property
    def cells(self) -> np.ndarray:
        """(cells, 2 to 4): simplices, the same for every design. There are none if the points do not say."""
        return np.empty((0, 2), dtype=int) if self.mesh is None else self.mesh.space.simplices

    @property
    def meshes(self) -> list[Mesh | None]:
        """Each design's own; None for a scalar."""
        if (mesh := self.mesh) is None:
            return [None] * len(self.u)
        meshes = [mesh] * len(self.u) if self.shape is None else [mesh.moved(own) for own in self.points]
        if self.steps is None or self.times is None:
            return [*meshes]
        return [each.retimed(times) for each, times in zip(meshes, self.times, strict=True)]

    @cached_property
    def latent(self) -> Latent:
        return self.model.latent(self.u, coarse=self.coarse)

    @cached_property
    def mean(self) -> np.ndarray:
        field = self.model.mean(self.model.latent(self.u, variance=False) if self.coarse is None else self.latent)
        return self._shaped(field)

    @cached_property
    def std(self) -> np.ndarray:
        """The root-mean-square error to expect."""
        return self._shaped(np.sqrt(self.model.variance(self.latent)))

    @property
    def dof(self) -> float:
        """The degrees of freedom of the Student distribution behind `interval`."""
        return self.model.dof

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The interval that holds the true value at each point.

        Parameters
        ----------
        level
            The probability that it does.

        Returns
        -------
        low, high
            Each in the shape of `mean`.

        Examples
        --------
        >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
        >>> low, high = emulator.predict({"x1": 2.5})["y"].interval(0.95)
        >>> low < high
        array([ True])
        """
        if not 0 < level < 1:
            raise FinefieldError(f"An interval's level is between 0 and 1, such as 0.95, not {level}.")
        reach = stdtrit(self.dof, (1 + level) / 2) * self.std
        if not self.model.logarithmic:
            return np.maximum(self.mean - reach, self.model.floor), self.mean + reach
        ratio = np.exp(np.minimum(reach / self.mean, 300))
        return self.mean / ratio, self.mean * ratio


@dataclass(frozen=True, eq=False)
class Prediction(Mapping[str, OutputPrediction]):
    """Every output at some designs, from `Emulator.predict`. Index it by name for an `OutputPrediction`.

    A vector is listed by its components, and may be asked for whole. Where the shape changes (docs/shapes.md), there
    are also the scalars `max(S)`, `min(S)`, `mean(S)`, `integral(S)` and `volume(S)` of each field `S` but a vector's
    components. They agree with the quantities of those names.

    Attributes
    ----------
    designs
        (designs, inputs).
    outside
        (designs,): True where the numbers are extrapolations.
    may_fail
        (designs,): the chance that the solver gives no result. See docs/failures.md.
    """

    study: Study
    designs: np.ndarray
    outputs: dict[str, OutputPrediction]

    @cached_property
    def outside(self) -> np.ndarray:
        """(designs,): True where the design is outside the runs, so that the numbers are extrapolations."""
        return self.study.outside(self.designs)

    @cached_property
    def may_fail(self) -> np.ndarray:
        """(designs,): the chance that the solver gives no result. It is zero if no run has failed."""
        return self.study.failures.chance(self.designs)

    def __getitem__(self, output: str) -> OutputPrediction:
        if output not in self.outputs and (components := self.study.vectors.get(output)):
            from finefield.emulators.vectors import VectorPrediction

            return VectorPrediction.of(output, {axis: self[name] for axis, name in components.items()})
        if output not in self.outputs:
            raise UnknownOutput(unpredicted(self.study, output, list(self)))
        return self.outputs[output]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outputs)

    def __len__(self) -> int:
        return len(self.outputs)

    def __repr__(self) -> str:
        where = f"{len(self.designs)} designs, {self.outside.sum()} outside the runs"
        return f"<Prediction of {listing(list(self))} at {where}>"


def unpredicted(study: Study, output: str, predicted: list[str]) -> str:
    if output in study.outputs and study.moves(output):
        names = listing([name for name, (_, own) in study.summaries.items() if own == output])
        return (
            f"The region of '{output}' moves, and its runs could not be morphed, so it has no field. Ask for {names}."
        )
    if any(each.name == output for each in study.output_types):
        return f"'{output}' is not predicted: too few runs have it. It takes most runs of one level, and at least two."
    return f"There is no output '{output}'. The emulator predicts {listing(predicted)}."


class UnknownOutput(FinefieldError, KeyError):
    """Also a KeyError, as a mapping's users expect."""

    __str__ = FinefieldError.__str__
