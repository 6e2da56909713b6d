"""The trained emulator and its predictions, in the user's units."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from finefield.emulators.interface import Model
from finefield.emulators.latent import Latent
from finefield.emulators.model import OutputModel
from finefield.emulators.shapes import folds, unfolded
from finefield.errors import FinefieldError
from finefield.numerics.graphs import Symbol
from finefield.stored import stored
from finefield.study import Field, Input, Mesh, Study
from finefield.study.alignment import Alignment
from finefield.study.arrays import listing, numbers

if TYPE_CHECKING:
    from finefield.emulators.training import Setup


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
            raise UnknownOutput(_unpredicted(self.study, output, list(self)))
        return self.outputs[output]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outputs)

    def __len__(self) -> int:
        return len(self.outputs)

    def __repr__(self) -> str:
        where = f"{len(self.designs)} designs, {self.outside.sum()} outside the runs"
        return f"<Prediction of {listing(list(self))} at {where}>"


def _unpredicted(study: Study, output: str, predicted: list[str]) -> str:
    if output in study.outputs and study.moves(output):
        names = listing([name for name, (_, own) in study.summaries.items() if own == output])
        return (
            f"The region of '{output}' moves, and its runs could not be morphed, so it has no field. Ask for {names}."
        )
    if any(each.name == output for each in study.output_types):
        return f"'{output}' is not predicted: too few runs have it. It takes most runs of one level, and at least two."
    return f"There is no output '{output}'. The emulator predicts {listing(predicted)}."


def _on_reference(alignment: Alignment, fields: Sequence[Any], designs: np.ndarray, what: str) -> list[np.ndarray]:
    if len(fields) != len(designs) or not all(isinstance(each, Field) for each in fields):
        raise FinefieldError(f"{what} must be a `Field` for each of the {len(designs)} designs.")
    rows = []
    for number, (given, design) in enumerate(zip(fields, designs, strict=True), 1):
        own = Field(numbers(given.values, what).ravel(), given.mesh)
        if not isinstance(own.mesh, Mesh) or len(own.mesh) != len(own.values):
            raise FinefieldError(f"{what} each need a `Mesh` with a point for each value, but run {number} has none.")
        if (row := alignment.sample(own := own.valid() or own, design)) is None:
            why = fit.reason if (fit := alignment.fit(own, design)) else "it has other cells"
            raise FinefieldError(f"{what} must be like the study's, but run {number} is not: {why}. Leave it out.")
        rows.append(row)
    return rows


class UnknownOutput(FinefieldError, KeyError):
    """Also a KeyError, as a mapping's users expect."""

    __str__ = FinefieldError.__str__


@stored("Emulator")
@dataclass(frozen=True, eq=False, repr=False)
class Emulator:
    """Predicts a study's outputs at the finest level. Make one with `ff.fit`.

    Attributes
    ----------
    study
        The runs that it was trained on.
    method, kernel, seed
        How it was trained.
    setup
        Those three together, for `ff.validate`.
    notes
        Anything that limits it, in words.

    Examples
    --------
    >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
    >>> emulator.method, emulator.study.outputs
    ('auto', ('y',))
    """

    study: Study
    method: str
    seed: int
    models: dict[str, Model]
    notes: tuple[str, ...] = ()
    kernel: str | None = None
    shapes: dict[str, OutputModel] = field(default_factory=dict)  # where the nodes stand, if the region moves
    frame: tuple[Input, ...] = ()  # the inputs as the models take them; none if all are on a plain scale
    times: dict[str, OutputModel] = field(default_factory=dict)  # of a series' steps, if they stretch

    def __post_init__(self) -> None:
        object.__setattr__(self, "study", self.study.framed(self.frame))

    def __repr__(self) -> str:
        return f"<Emulator '{self.method}' of {listing(list(self.models))}>" + "".join(f"\n{n}" for n in self.notes)

    @property
    def setup(self) -> "Setup":
        from finefield.emulators.training import Setup

        return Setup.of(self.method, self.kernel, self.seed)

    @property
    def title(self) -> str:
        """The method's full name, with its kernel."""
        return self.setup.title

    def predict(self, x: Any, coarse: Mapping[str, Any] | None = None) -> Prediction:
        """Predict every output at some designs.

        Parameters
        ----------
        x
            The designs, in your units: an array (designs, inputs), a DataFrame or a dict.
        coarse
            Real runs of the cheapest level at those designs, by output, to use in place of that level's prediction.
            They are (designs, points) on its reference mesh or, if each has its own mesh, a `Field` for each design.

        Returns
        -------
        Prediction
            Index it by output.

        Examples
        --------
        >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
        >>> prediction = emulator.predict({"x1": [2.5, 9]})
        >>> prediction["y"].mean[:1].round(1), prediction.outside
        (array([6.]), array([False,  True]))
        """
        designs = self.study.designs(x)
        u = np.clip(self.study.to_unit(designs), -1e6, 1e6)
        if coarse is not None and not isinstance(coarse, Mapping):
            raise FinefieldError("`coarse` must be a dict from an output's name to its coarse runs, one per design.")
        known = {output: self._project(output, fields, designs) for output, fields in (coarse or {}).items()}
        outputs = {}
        for output, model in self.models.items():
            gaps = partial(self.withheld, output, designs) if output in self.shapes else None
            mesh, shape = self.study.mesh(output), self.shapes.get(output)
            outputs[output] = OutputPrediction(model, u, mesh, known.get(output), shape, gaps, self.times.get(output))
        for name, (kind, output) in self.study.summaries.items():
            if kind != "duration" and name in outputs and output in outputs and name not in known:
                from finefield.emulators.summaries import SummaryPrediction

                outputs[name] = SummaryPrediction(self.models[name], u, None, emulator=self, name=name, designs=designs)
        return Prediction(self.study, designs, outputs)

    def gradient(self, x: Any, quantity: str) -> np.ndarray:
        """The exact derivatives of a predicted quantity.

        Parameters
        ----------
        x
            Designs, as for `predict`.
        quantity
            Such as "max(T)", or a name from `ff.define`. See docs/quantities.md.

        Returns
        -------
        ndarray
            (designs, inputs), in the quantity's unit for each unit of the input. A count is taken as continuous. A
            choice has no neighbouring values, and its column is 0. The effect of an input that no run varies is
            unknown, and its column is NaN. Where the quantity has no value, nor has its slope. Where a peak jumps from
            one point to another, the slope is that of one side.

        Examples
        --------
        >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
        >>> emulator.gradient([[2.5]], "3 * y").round(1)
        array([[6.]])
        """
        from finefield.quantities.tracing import gradient

        return gradient(self, x, quantity)

    def withheld(self, output: str, x: Any) -> np.ndarray:
        """(designs,): True where a field is not predicted, since the runs nearby could not be morphed."""
        return self.study.unmorphed(output).among(self.study.designs(x))

    @property
    def signature(self) -> str:
        """For a file that must say what made it: the method, its seed and the runs that it learned from."""
        runs = " and ".join(f"{len(level)} {level.name}" for level in self.study.levels if len(level))
        return f"{self.title}, seed {self.seed}, on {runs} runs"

    def following(self, study: Study) -> "Emulator":
        """The same models, with what `study` declares and names, and with its failures: see `Study.following`."""
        if (own := self.study.following(study).with_failures_of(study)) is self.study:
            return self
        emulator = replace(self, study=own)
        vars(emulator)["_learned"] = vars(self).setdefault("_learned", {})
        return emulator

    def model(self, output: str) -> Model:
        """An output's model, or an error that says why there is none."""
        if output not in self.models:
            raise UnknownOutput(_unpredicted(self.study, output, list(self.models)))
        return self.models[output]

    def learned(self, key: Hashable, measure: Callable[[], Mapping[int, np.ndarray]]) -> OutputModel:
        """A model of a number that `measure` gives for each run of some levels. It is trained when first asked for."""
        from finefield.emulators.training import fit_number

        known = vars(self).setdefault("_learned", {})
        return known[key] if key in known else known.setdefault(key, fit_number(self, measure()))

    def _project(self, output: str, fields: Any, designs: np.ndarray) -> np.ndarray:
        if output not in self.models:
            raise UnknownOutput(_unpredicted(self.study, output, list(self.models)))
        model, what = self.models[output], f"The coarse runs of '{output}'"
        if len(model.levels) < 2:
            raise FinefieldError(f"This '{self.method}' emulator uses the fine runs alone. Leave the coarse run out.")
        level = self.study.levels[model.levels[0]]
        runs, alignment = level.values[output], level.alignment(output) if output in level.outputs else None
        runs = runs[level.placed(output)] if alignment and alignment.moves else runs
        if alignment and isinstance(fields, list | tuple) and any(isinstance(each, Field) for each in fields):
            fields = _on_reference(alignment, fields, designs, what)
        values, shape = numbers(fields, what), (len(designs), runs.shape[1])
        if alignment and alignment.mesh and values.shape == (len(designs), *alignment.mesh.shape):
            values = values.reshape(shape)
        if values.shape != shape and alignment and (alignment.kind == "morphed" or alignment.stretches):
            raise FinefieldError(
                f"{what} each have their own mesh. Give a list of `Field(values, mesh)`, one a design."
            )
        if values.shape != shape and (values.ndim > 1 or 1 not in shape or values.size != np.prod(shape)):
            raise FinefieldError(f"{what} should have shape {shape}, a row per design, but have {values.shape}.")
        values = values.reshape(shape)
        usable = np.isfinite(values) & (values > 0) if model.logarithmic else np.isfinite(values)
        if (bad := (~usable & np.isfinite(runs[0])).any(axis=1)).any():
            wanted = "positive, as the training runs are" if model.logarithmic else "complete"
            raise FinefieldError(f"{what} must be {wanted}, but run {bad.argmax() + 1} is not. Leave it out.")
        return model.project(runs, values, self.study.to_unit(designs))
