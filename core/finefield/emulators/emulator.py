"""The trained emulator, which takes designs in the user's units."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from finefield.emulators.interface import Model
from finefield.emulators.model import OutputModel
from finefield.emulators.prediction import OutputPrediction, Prediction, UnknownOutput, unpredicted
from finefield.errors import FinefieldError
from finefield.stored import stored
from finefield.study import Field, Input, Mesh, Study
from finefield.study.alignment import Alignment
from finefield.study.arrays import listing, numbers

if TYPE_CHECKING:
    from finefield.emulators.training import Setup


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
            raise UnknownOutput(unpredicted(self.study, output, list(self.models)))
        return self.models[output]

    def learned(self, key: Hashable, measure: Callable[[], Mapping[int, np.ndarray]]) -> OutputModel:
        """A model of a number that `measure` gives for each run of some levels. It is trained when first asked for."""
        from finefield.emulators.training import fit_number

        known = vars(self).setdefault("_learned", {})
        return known[key] if key in known else known.setdefault(key, fit_number(self, measure()))

    def _project(self, output: str, fields: Any, designs: np.ndarray) -> np.ndarray:
        if output not in self.models:
            raise UnknownOutput(unpredicted(self.study, output, list(self.models)))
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
