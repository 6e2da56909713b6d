"""What a study holds, and all that is worked out from it. `Study` adds the ways to make and change one."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.progress import Progress
from finefield.study import timing, vectors, views
from finefield.study.arrays import listing
from finefield.study.designs import Coverage
from finefield.study.failures import Failures
from finefield.study.hints import Hint, hints
from finefield.study.inputs import Input
from finefield.study.level import Level, summary_names
from finefield.study.mesh import Mesh
from finefield.study.morphs import Fit, Morph
from finefield.study.noise import Noise, noise_of
from finefield.study.notes import findings
from finefield.study.record import Fidelity, Note, Output, Run
from finefield.study.rules import read as read_rule
from finefield.study.screening import Standing
from finefield.study.shapes import Morphs
from finefield.study.space import InputSpace
from finefield.study.unmorphed import Unmorphed
from finefield.units import product


@dataclass(frozen=True, eq=False, repr=False)
class StudyContents:
    declared: tuple[Input, ...]  # a range that was not declared is empty
    output_types: tuple[Output, ...]
    fidelities: tuple[Fidelity, ...]
    runs: tuple[Run, ...] = ()
    remarks: tuple[Note, ...] = ()  # on how the files were read
    name: str = ""
    origin: str = ""  # the built-in example that the runs came from
    references: dict[str, Mesh] = field(default_factory=dict)  # of remeshed outputs, once an emulator depends on them
    quantities: dict[str, str] = field(default_factory=dict)  # expressions by name; see `ff.define`
    rules: tuple[str, ...] = ()  # that every design must keep
    dismissed: tuple[str, ...] = ()  # rules that the runs keep, but only by chance or habit
    frame: tuple[tuple[bool, tuple[float, ...]], ...] = ()  # an emulator's scales and orders of choices: see `framed`
    morphs: dict[str, Morphs] = field(default_factory=dict)  # by output, once an emulator or a fold depends on them

    def __repr__(self) -> str:
        runs = ", ".join(f"{len(level)} {level.name}" for level in self.levels)
        return f"<Study of {listing(self.outputs)} over {listing(self.input_names)}; runs: {runs}>"

    @cached_property
    def _view(self) -> views.View:
        outputs = [each.name for each in self.output_types]
        pairs = zip(self.declared, self.frame, strict=False)
        declared = [replace(each, log=log, order=order) for each, (log, order) in pairs] or self.declared
        return views.view(declared, outputs, self.fidelities, self.runs, self.references, self.morphs)

    @property
    def levels(self) -> tuple[Level, ...]:
        """The runs in use at each level."""
        return self._view.levels

    @property
    def test(self) -> Level | None:
        """Fine runs kept for scoring only."""
        return self._view.test

    @property
    def standings(self) -> tuple[Standing, ...]:
        """Whether each of `runs` is used, and why not."""
        return self._view.standings

    @cached_property
    def failures(self) -> Failures:
        """Where the solver fails."""
        return Failures.of(self.space, self.runs, self.standings)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """All that was found in the files and the runs, and what was done about it."""
        return (*self.remarks, *findings(self))

    def notes_since(self, earlier: "StudyContents | None") -> tuple[Note, ...]:
        """The notes that an earlier state of the study did not have."""
        known = set() if earlier is None else set(earlier.notes)
        return tuple(note for note in self.notes if note not in known)

    def level_name(self, run: Run) -> str:
        return views.TEST if run.test and run.level == len(self.fidelities) - 1 else self.fidelities[run.level].name

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever anything that an emulator was trained on does. Test runs, costs and notes do not count."""
        return self.digest(self.levels)

    def digest(self, levels: Iterable[Level]) -> str:
        """Changes with the inputs, the units, the stated noise, or the runs in use at these levels."""
        digest = hashlib.sha256(repr((self.space.signature, sorted(self.units.items()))).encode())
        if any(stated := [sorted(each.noise.items()) for each in self.fidelities]):
            digest.update(repr(stated).encode())
        for level in levels:
            digest.update(repr(level.inputs.shape).encode() + level.inputs.tobytes())
            rows = [
                "+".join(sorted({r.digest for r in runs})) if runs[1:] else runs[0].digest for runs in level.repeats
            ]
            digest.update(" ".join(rows).encode())
        return digest.hexdigest()[:24]

    # Inputs

    @cached_property
    def space(self) -> InputSpace:
        rules = tuple(rule for text in self.rules for rule in read_rule(text, self.input_names))
        return replace(self._view.space, rules=rules) if rules else self._view.space

    @cached_property
    def hints(self) -> tuple[Hint, ...]:
        """Kinds and rules that every run keeps to, but that were not declared."""
        return tuple(hint for hint in hints(self.space, self._all_runs) if hint.rule not in self.dismissed)

    def hints_against(self, x: np.ndarray) -> list[str]:
        """A note for each hint that some of these designs go against."""
        return [f"{hint.note} These designs do not keep to it." for hint in self.hints if hint.broken_by(self.space, x)]

    @property
    def inputs(self) -> tuple[Input, ...]:
        """With the declared ranges, widened to hold the runs."""
        return self.space.inputs

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.declared)

    def designs(self, x: Any) -> np.ndarray:
        """(designs, inputs), from an array, a DataFrame or a dict."""
        return self.space.designs(x)

    def to_unit(self, x: Any) -> np.ndarray:
        """Designs scaled so that each input's range is 0 to 1."""
        return self.space.to_unit(x)

    def from_unit(self, u: np.ndarray) -> np.ndarray:
        return self.space.from_unit(u)

    @cached_property
    def _all_runs(self) -> np.ndarray:
        return np.vstack([level.inputs for level in self.levels])

    @property
    def run_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest value of each input over the training runs; the declared range if there are none."""
        runs = self._all_runs if len(self._all_runs) else self.space.ends
        return runs.min(axis=0), runs.max(axis=0)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage.of(self.space.coordinates(self._all_runs))

    def outside(self, x: Any) -> np.ndarray:
        """Whether predictions at some designs would be extrapolations, as they are where a rule is broken.

        Parameters
        ----------
        x
            Designs, as for `Emulator.predict`.

        Returns
        -------
        ndarray
            (designs,), of booleans.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> study.outside({"x1": [2.5, 9]})
        array([False,  True])
        """
        x = self.designs(x)
        if not len(self._all_runs):
            return np.ones(len(x), dtype=bool)
        return self.coverage.outside(self.space.coordinates(x)) | ~self.space.possible(x)

    def match(self, x: Any, level: int) -> np.ndarray:
        """The row of `level` at each design, allowing for rounded labels; -1 where there is none."""
        return self.space.match(self.designs(x), self.levels[self._index(level)].inputs)

    # Outputs

    @cached_property
    def units(self) -> dict[str, str]:
        """Of each output that some level has, or is yet to have; "" if not stated."""
        held = {output for level in self.levels for output in level.outputs}
        return {each.name: each.unit for each in self.output_types if each.name in held or not held}

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.units)

    @cached_property
    def vectors(self) -> dict[str, vectors.Components]:
        """Each vector's or tensor's outputs by axis, as {"U": {"x": "U_x", "y": "U_y"}}."""
        held = [each for each in self.output_types if each.name in self.units and "_" in each.name]
        scalars = [each.name for each in held if self.is_scalar(each.name)]
        return vectors.gathered(held, scalars, (*self.input_names, *self.outputs))

    @property
    def former(self) -> dict[str, str]:
        """The present name of each renamed input and output, by each former name that no other has taken."""
        named: list[Input | Output] = [*self.declared, *self.output_types]
        present = {each.name for each in named}
        return {was: each.name for each in named for was in each.aliases if was not in present}

    def levels_with(self, name: str) -> list[int]:
        """The levels that have an output, or a summary of one such as `max(T)`."""
        found = [index for index, level in enumerate(self.levels) if name in level.values]
        if not found and name not in self.units:
            raise FinefieldError(f"There is no output '{name}'. The study has {listing(self.outputs)}.")
        return found

    def mesh(self, output: str) -> Mesh | None:
        """The output's reference mesh at the finest level that has it; None for a scalar."""
        if having := self.levels_with(output):
            return self.levels[having[-1]].meshes[output]
        return next((each.meshes[output] for each in self.fidelities[::-1] if output in each.meshes), None)

    def noise(self, output: str, level: int = -1) -> Noise | None:
        """The noise of an output, as stated or as estimated from repeats.

        Parameters
        ----------
        output
            Its name.
        level
            Its number. The default is the finest.

        Returns
        -------
        Noise or None
            Its `deviation` is one run's standard deviation. None if no noise is known.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2]], {"y": [[1, 3, 5]]}, noise={"y": [0.5]})
        >>> study.noise("y").deviation
        0.5
        """
        index, known = self._index(level), vars(self).setdefault("_noise", {})
        if (output, index) not in known:
            self.levels_with(output)  # refuses an unknown name
            known[output, index] = noise_of(self.levels[index], output, self.fidelities[index].noise.get(output))
        return known[output, index]

    def is_scalar(self, output: str) -> bool:
        having = self.levels_with(output)
        return (self.levels[having[-1]].field(output, 0).mesh if having else self.mesh(output)) is None

    def moves(self, output: str) -> bool:
        """Whether the output's region differs from run to run."""
        return self._view.shapes.moves(output)

    def reshapes(self, output: str) -> bool:
        """Whether it does so in space."""
        return self._view.shapes.reshapes(output)

    def stretches(self, output: str) -> bool:
        """Whether the output's runs end at different times, so that its steps stretch with each run's duration."""
        return self._view.shapes.stretches(output)

    def align_steps(self) -> Iterator[Progress[None]]:
        """Morph the runs now, with progress. Otherwise that is done when it is first needed."""
        for output in self.outputs:
            yield from self._view.shapes.steps(output)
        yield Progress(1, 1, "Aligned", None)

    @property
    def morphs_so_far(self) -> tuple[Morph | Fit, ...]:
        """What a project keeps, so that the runs are not morphed again."""
        return self._view.shapes.found()

    def worst_fit(self, run: int) -> Fit | None:
        """How well the reference mesh was morphed onto a run. See docs/shapes.md.

        Parameters
        ----------
        run
            Its place in `runs`.

        Returns
        -------
        Fit or None
            With its `misfit`, or its `fault`; the worst, if the run's outputs have several meshes. None if the run is
            not used, or needs no morph.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> study.worst_fit(0) is None
        True
        """
        own, level = self.runs[run], self.levels[self.runs[run].level]
        fits = [
            level.alignment(output).fit(own.outputs[output].valid() or own.outputs[output], own.design)
            for output in level.outputs
            if self.moves(output) and self.standings[run].used
        ]
        return max(filter(None, fits), key=lambda fit: (bool(fit.fault), fit.misfit), default=None)

    def morphs_of(self, outputs: Iterable[str]) -> dict[str, Morphs]:
        """Each level's morph, for those of these outputs that have any."""
        return {o: morphs for o in outputs if o in self.units and any(morphs := self._view.shapes.morphs(o))}

    def unmorphed(self, output: str) -> Unmorphed:
        """Where runs could not be morphed, so that the output's field is not predicted."""
        known = vars(self).setdefault("_unmorphed", {})
        return known[output] if output in known else known.setdefault(output, Unmorphed.of(self, output))

    @cached_property
    def summaries(self) -> dict[str, tuple[str, str]]:
        """The kind and the output of each number, such as `max(S)`, that is learned because its region moves."""
        named = ((name, kind, o) for o in filter(self.moves, self.outputs) for name, kind in summary_names(o).items())
        return {name: (kind, o) for name, kind, o in named if name not in self.units and self._learns(kind, o)}

    def _learns(self, kind: str, output: str) -> bool:
        """Over time, the duration takes the place of the volume."""
        if kind not in ("volume", "duration"):
            return True
        if not timing.is_transient(self.levels[self.levels_with(output)[-1]].field(output, 0).mesh):
            return kind == "volume"
        return self.stretches(output) if kind == "duration" else self.reshapes(output)

    def has_field(self, output: str) -> bool:
        """Whether the output's runs can be put on one mesh: where its region moves, two of the finest at least."""
        if not self.moves(output):
            return True
        finest = self.levels[self.levels_with(output)[-1]]
        return bool(finest.placed(output).sum() >= min(2, len(finest)))

    @cached_property
    def targets(self) -> tuple[str, ...]:
        """What is trained on and validated: each output that can be put on one mesh, and the summaries.

        Those of components are seldom wanted beside the whole field, and are learned only when asked for.
        """
        names, components = [], {each.name for each in self.output_types if each.component}
        components |= {name for own in self.vectors.values() for name in own.values()}
        for output in self.outputs:
            names += [output] * (predicted := self.has_field(output))
            if not (predicted and output in components):
                names += [name for name, (_, own) in self.summaries.items() if own == output]
        return tuple(names)

    def unit(self, name: str) -> str:
        """The unit of an output or a summary; "" if it cannot be told."""
        kind, output = ("", name) if name in self.units else self.summaries[name]
        return self.unit_of(kind, output)

    def unit_of(self, kind: str, output: str) -> str:
        """The unit of a reduction of an output, such as its "max" or "integral"."""
        if kind not in ("integral", "volume", "duration"):
            return self.units[output]
        own = self.levels[self.levels_with(output)[-1]].field(output, 0) if self.moves(output) else None
        if (mesh := self.mesh(output) if own is None else own.mesh) is None:
            return self.units[output]
        if kind == "duration":
            return mesh.units[-1]
        mesh = mesh.space if kind == "volume" else mesh
        lengths = [unit for unit, span in zip(mesh.units, np.ptp(mesh.bounds, axis=0), strict=True) if span]
        # A curved surface's area, or weights in the user's own measure, would not be this product.
        space, corners = mesh.space, np.count_nonzero(np.ptp(mesh.space.bounds, axis=0)) + 1
        measured = space.given_weights is None and (
            space.grid is not None or (space.simplices.shape[1] == corners and len(space.simplices))
        )
        return (
            product([(unit, 1) for unit in [self.units[output]] * (kind == "integral") + lengths]) if measured else ""
        )

    def _index(self, level: int) -> int:
        count = len(self.fidelities)
        if not -count <= level < count:
            raise FinefieldError(f"There is no level {level}. Levels run from 0, the cheapest, to {count - 1}.")
        return level % count
