"""The study: making one, adding runs to it and correcting it. Each change returns a new study."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.stored import stored
from finefield.study import building, editing, extending, vectors
from finefield.study.arrays import design_matrix
from finefield.study.contents import StudyContents
from finefield.study.inputs import Input
from finefield.study.kinds import declaring
from finefield.study.noise import with_noise
from finefield.study.record import Fidelity, Note, Output, Run
from finefield.study.series import TIME
from finefield.study.space import InputSpace


@stored("Study")
@dataclass(frozen=True, eq=False, repr=False)
class Study(StudyContents):
    """Runs at any number of levels, cheapest first, each kept as it came.

    Make one with `Study.from_arrays`, `Study.empty` or `ff.import_study`. A study never changes: each method that edits
    it returns a new one. See docs/runs.md for which runs are used.

    Attributes
    ----------
    runs
        Every run as it was given.
    standings
        For each of `runs`, whether it is `used`, and the `reason` if it is not.
    notes
        What was found in the files and the runs, and what was done about it, in words.
    levels
        The runs in use at each level, on one mesh: `inputs`, and `values` by output. A point missing in every run is
        masked, and predicted as NaN.
    test
        The same for the test runs, or None.
    input_names, outputs
        The names.
    units
        By output.
    vectors
        The components of each vector or tensor.
    quantities
        The definitions from `ff.define`, by name.
    hints
        Kinds and rules that every run keeps to, but that were not declared.

    Examples
    --------
    >>> study = ff.Study.from_arrays([[0, 1, 2, 3], [0, 3]], {"y": [[1, 3, 5, 7], [2, 8]]})
    >>> study
    <Study of 'y' over 'x1'; runs: 4 coarse, 2 fine>
    >>> len(study.runs), study.levels[-1].inputs.shape
    (6, (2, 1))
    """

    @classmethod
    def from_arrays(
        cls,
        inputs: Sequence[Any],
        fields: Mapping[str, Sequence[Any]],
        points: Mapping[str, Any] | None = None,
        input_names: Sequence[str] | None = None,
        units: Mapping[str, str] | None = None,
        weights: Mapping[str, Any] | None = None,
        costs: Sequence[float] | None = None,
        level_names: Sequence[str] | None = None,
        run_names: Sequence[Sequence[str] | None] | None = None,
        bounds: Mapping[str, tuple[float, float] | None] | None = None,
        notes: Sequence[Note] = (),
        name: str = "",
        origin: str = "",
        kinds: Mapping[str, Any] | None = None,
        rules: Sequence[str] | str = (),
        noise: Mapping[str, Any] | None = None,
        times: Mapping[str, Any] | None = None,
    ) -> "Study":
        """Build a study from one entry per level, cheapest first. The levels may differ in designs and in meshes.

        If each run has its own mesh, give that level's `fields`, `points` and `weights` as lists with an entry for each
        run.

        Parameters
        ----------
        inputs
            (runs, inputs) arrays, or DataFrames, whose columns are matched by name. A column of words is a choice.
        fields
            For each output, (runs, points) arrays, or (runs,) for a scalar, or None at a level that lacks it. A vector
            or tensor is one array with its components last, and is predicted whole too.
        points
            For each field, (points, 1 to 3) arrays or meshes. `Mesh.of` says how points are named and joined.
        input_names
            By default the DataFrames' columns, or x1, x2 and so on.
        units
            By input or output name, and "time" for a series' times.
        weights
            For each field, (points,) arrays. The default is each point's length, area or volume.
        costs
            Of one run at each level, in any unit. The default is 1, 10, 100 and so on.
        level_names, run_names
            A name for each level, and a list of names for each level's runs.
        bounds
            Ranges to plan runs in, as (low, high) by input name. The default is the range of the runs.
        notes
            Remarks on how the runs were read, which go first in the study's `notes`.
        name, origin
            The study's title, and the built-in example that it came from, if any.
        kinds, rules
            What values an input takes, and rules between inputs: see `with_kinds` and `with_rules`.
        noise
            The standard deviation of each level's results, by output: see `with_noise`.
        times
            For each series, (steps,) arrays, or lists with each run's own. Its field is then (runs, steps, points), or
            (runs, steps) for a plain curve. See docs/time.md.

        Returns
        -------
        Study
            With every run checked. Its `notes` say if any is not used.

        Examples
        --------
        >>> power, s = np.array([10, 20, 30, 40]), np.linspace(0, 1, 5)
        >>> ff.Study.from_arrays(
        ...     inputs=[power, power[::3]],
        ...     fields={"T": [300 + 0.9 * np.outer(power, s), 300 + np.outer(power[::3], s)]},
        ...     points={"T": [s, s]},
        ...     input_names=["power"],
        ...     units={"power": "W", "T": "K"},
        ... )
        <Study of 'T' over 'power'; runs: 4 coarse, 2 fine>
        """
        fields, wholes = vectors.split(fields, times or ())
        points, weights, units, noise = (vectors.shared_out(each, wholes) for each in (points, weights, units, noise))
        times = vectors.shared_out(times, wholes)
        names = building.input_names(inputs, input_names)
        kinds = building.keyed(kinds, names, "kinds")
        inputs, words = building.with_codes(inputs, names, kinds)
        places = building.Places(points, weights, times, units.get(TIME, "") if isinstance(units, Mapping) else "")
        fidelities, runs = building.levels(inputs, names, fields, places, costs, level_names, run_names)
        units = building.keyed(units, [*names, *fields, *[TIME] * bool(times)], "units")
        declared = building.declared(names, units, building.keyed(bounds, names, "bounds"))
        outputs = tuple(Output(output, str(units.get(output) or "")) for output in fields)
        study = cls(declared, outputs, fidelities, (), tuple(notes), name, origin).with_words(words).adding(runs)
        return study.with_kinds(kinds).with_rules(rules).with_noise(noise).checked()

    @classmethod
    def empty(
        cls,
        bounds: Mapping[str, tuple[float, float] | None],
        costs: Sequence[float],
        units: Mapping[str, str] | None = None,
        level_names: Sequence[str] | None = None,
        kinds: Mapping[str, Any] | None = None,
        rules: Sequence[str] | str = (),
    ) -> "Study":
        """A study with ranges and costs but no runs yet, to plan from.

        Parameters
        ----------
        bounds
            (low, high) by input name. An input whose values `kinds` lists needs none.
        costs
            Of one run at each level, cheapest first, in any unit.
        units, level_names, kinds, rules
            As for `from_arrays`.

        Returns
        -------
        Study
            For `ff.suggest` or `finefield.runners`.

        Examples
        --------
        >>> ff.Study.empty({"power": (10, 50), "flow": (0.5, 2)}, costs=[1, 30]).input_names
        ('power', 'flow')
        """
        names = list({**bounds, **(kinds or {})})
        none = [np.empty((0, len(names)))] * len(costs)
        return cls.from_arrays(
            none, {}, None, names, units, None, costs, level_names, None, bounds, kinds=kinds, rules=rules
        )

    def checked(self) -> "Study":
        """This study, unless it has neither a run to use nor ranges to plan one in."""
        if any(each.low > each.high and not each.values for each in self.declared) and not any(map(len, self.levels)):
            reasons = " ".join(note.text for note in self.notes[len(self.remarks) :][:1])
            raise FinefieldError(f"The study has no usable run. Add runs, or give the range of every input. {reasons}")
        return self

    # Adding runs

    def adding(self, runs: Sequence[Run], replacing: bool = False) -> "Study":
        """With these runs. One at a design that the study has is a repeat; or, if `replacing`, it completes the earlier
        run or takes its place.
        """
        return extending.adding(self, runs, replacing)

    def with_record(self, runs: Iterable[Run], **changes: Any) -> "Study":
        """With these runs in place of all that it has."""
        return replace(self, runs=tuple(runs), references={}, frame=(), morphs={}, **changes)

    def noting(self, notes: Iterable[Note]) -> "Study":
        """With further remarks on how its files were read."""
        return replace(self, remarks=tuple(dict.fromkeys((*self.remarks, *notes))))

    def with_runs(
        self,
        level: int,
        inputs: Any,
        fields: Mapping[str, Any],
        points: Mapping[str, Any] | None = None,
        run_names: Sequence[str] | None = None,
        times: Mapping[str, Any] | None = None,
    ) -> "Study":
        """Add runs to a level.

        Parameters
        ----------
        level
            Its number: 0 is the cheapest, and -1 the finest.
        inputs
            (runs, inputs), as an array, a DataFrame or a dict.
        fields
            For each output, (runs, points), or (runs,) for a scalar.
        points, times
            For each field. Without them, the runs have the mesh and the steps that the level has.
        run_names
            A name for each run.

        Returns
        -------
        Study
            With the runs. One at a design that the level already has is a repeat.

        Examples
        --------
        >>> study = ff.Study.empty({"a": (0, 1)}, costs=[1, 30])
        >>> study.with_runs(0, {"a": [0.2, 0.8]}, {"y": [3.1, 4.5]})
        <Study of 'y' over 'a'; runs: 2 coarse, 0 fine>
        """
        study, inputs = extending.reading(self, inputs)
        return study.adding(extending.runs_of(self, self._index(level), inputs, fields, points, run_names, times))

    def with_test(
        self,
        inputs: Any,
        fields: Mapping[str, Any],
        run_names: Sequence[str] | None = None,
        points: Mapping[str, Any] | None = None,
        times: Mapping[str, Any] | None = None,
    ) -> "Study":
        """Set the test runs: fine runs to score against, which are never trained on.

        Parameters
        ----------
        inputs, fields, run_names, points, times
            As for `with_runs`. Without `points`, the runs are on the fine mesh.

        Returns
        -------
        Study
            With these test runs in place of any that it had.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> len(study.with_test({"x1": [0.5, 2.5]}, {"y": [2, 6]}).test)
        2
        """
        if not len(self.levels[-1]):
            raise FinefieldError("Test runs need fine training runs beside them. Add those first.")
        study, inputs = extending.reading(self, inputs)
        count = len(design_matrix(inputs, self.input_names, "The inputs of the test runs"))
        names = [f"test {row + 1}" for row in range(count)] if run_names is None else run_names
        runs = extending.runs_of(self, len(self.levels) - 1, inputs, fields, points, names, times)
        tests = [replace(run, test=True) for run in runs]
        others = (run for run in self.runs if not (run.test and run.level == len(self.levels) - 1))
        return study.with_record(others).adding(tests)

    def with_failures(
        self, level: int, inputs: Any, names: Sequence[str] | None = None, reason: str = "", incidental: bool = False
    ) -> "Study":
        """Record designs that gave no result. They are not proposed again. See docs/failures.md.

        Parameters
        ----------
        level, inputs
            As for `with_runs`.
        names
            A name for each run.
        reason
            Why they failed.
        incidental
            True if the design was not at fault, as with a killed job. Otherwise they teach where the solver fails.

        Returns
        -------
        Study
            With the failed runs.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> study.with_failures(0, {"x1": [5]}, reason="It diverged.").standings[-1].status
        'failed'
        """
        study, inputs = extending.reading(self, inputs)
        runs = extending.runs_of(self, self._index(level), study.designs(inputs), {}, None, names)
        return study.adding([replace(run, status="failed", reason=reason, incidental=incidental) for run in runs])

    # Corrections

    def set_aside(self, run: int) -> "Study":
        """Stop using a run.

        Parameters
        ----------
        run
            Its place in `runs`.

        Returns
        -------
        Study
            In which the run stays, unused.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> study.set_aside(2).standings[2].status
        'set aside'
        """
        return editing.set_aside(self, run)

    def restore(self, run: int) -> "Study":
        """Use a run again, whatever the checks say of it. If it was replaced, it takes its place back.

        Parameters
        ----------
        run
            Its place in `runs`.

        Returns
        -------
        Study
            With the run in use.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> study.set_aside(2).restore(2).standings[2].status
        'used'
        """
        return editing.restore(self, run)

    def renamed(self, names: Mapping[str, str] | None = None, levels: Sequence[str] | None = None) -> "Study":
        """Correct the names of inputs, outputs or levels.

        Parameters
        ----------
        names
            For some inputs, outputs and vectors, as {old: new}.
        levels
            A name for every level, cheapest first.

        Returns
        -------
        Study
            With the new names.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> study.renamed({"x1": "flow", "y": "drop"}, levels=["solver"])
        <Study of 'drop' over 'flow'; runs: 5 solver>
        """
        return editing.renamed(self, names, levels)

    def with_units(self, units: Mapping[str, str]) -> "Study":
        """Correct the units of inputs or outputs.

        Parameters
        ----------
        units
            By the name of an input, an output or a vector.

        Returns
        -------
        Study
            With the new labels. No number is converted.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> study.with_units({"y": "Pa"}).units
        {'y': 'Pa'}
        """
        return editing.with_units(self, units)

    def with_kinds(self, kinds: Mapping[str, Any]) -> "Study":
        """Declare what values some inputs take. See docs/inputs.md.

        Parameters
        ----------
        kinds
            By input name: "continuous", "log", "integer", "choice", or a list of its values. None withdraws a kind.

        Returns
        -------
        Study
            Whose plans, searches and analyses keep to those kinds.

        Examples
        --------
        >>> study = ff.Study.empty({"fins": (2, 9)}, costs=[1])
        >>> study.with_kinds({"fins": "integer"}).inputs[0].kind
        'integer'
        """
        if not (kinds := building.keyed(kinds, self.input_names, "kinds")):
            return self
        study = replace(self, declared=declaring(self.declared, self.space, self._all_runs, kinds), frame=()).checked()
        editing.check_rules(study)
        return study

    def with_words(self, words: Mapping[str, Iterable[str]]) -> "Study":
        """With these inputs as choices that have these names, besides any that they had."""
        return editing.with_words(self, words)

    def with_rules(self, rules: Sequence[str] | str) -> "Study":
        """Declare the rules that every design must keep. See docs/inputs.md.

        Parameters
        ----------
        rules
            Such as "inner <= outer - 1" or "a + b + c == 1".

        Returns
        -------
        Study
            With just these rules.

        Examples
        --------
        >>> study = ff.Study.empty({"inner": (1, 5), "outer": (2, 8)}, costs=[1])
        >>> study.with_rules("inner <= outer - 1").rules
        ('inner <= outer - 1',)
        """
        return editing.with_rules(self, rules)

    def with_noise(self, noise: Mapping[str, Any] | None) -> "Study":
        """State the noise of the solver's results. See docs/noise.md.

        Parameters
        ----------
        noise
            One run's standard deviation by output, in its unit: {"T": {"fine": 0.5}}, or a list with an entry for each
            level. None withdraws it, and leaves it to be estimated from repeats.

        Returns
        -------
        Study
            With the noise stated.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> study.with_noise({"y": [0.5]}).noise("y").deviation
        0.5
        """
        return with_noise(self, noise)

    def keeping_view(self, **changes: Any) -> "Study":
        """With changes to what neither the levels nor the ranges depend on."""
        study = replace(self, **changes)
        vars(study).update({name: vars(self)[name] for name in ("_view", "fingerprint") if name in vars(self)})
        return study

    def framed(self, frame: Sequence[Input]) -> "Study":
        """With the map to the unit cube that these inputs have, so that an emulator's numbers stay put."""
        maps = [(bool(each.log), each.order) for each in frame] or [(False, ())] * len(self.declared)
        return self if maps == [(each.log, each.order) for each in self.inputs] else replace(self, frame=tuple(maps))

    def following(self, other: "Study") -> "Study":
        """With the named quantities of `other`, and each of its declarations that changes nothing trained on."""
        study = self.with_quantities(other.quantities)
        if other.input_names != self.input_names:
            return study
        levels = np.repeat(range(len(self.levels)), list(map(len, self.levels)))
        for column, theirs in enumerate(other.declared):
            words = tuple({word.casefold(): word for word in (*study.declared[column].words, *theirs.words)}.values())
            if (
                own := replace(study.declared[column], kind=theirs.kind, values=theirs.values, words=words)
            ) not in study.declared:
                declared = (*study.declared[:column], own, *study.declared[column + 1 :])
                if InputSpace.holding(declared, self._all_runs, levels).signature == self.space.signature:
                    study = replace(study, declared=declared)
        if (other.rules, other.dismissed) != (study.rules, study.dismissed):
            study = study.keeping_view(rules=other.rules, dismissed=other.dismissed)
        return study

    def with_failures_of(self, other: "Study") -> "Study":
        """With the record of `other`, if that differs in its failures but in nothing that is trained on."""
        if self.runs is other.runs or list(map(len, self.levels)) != list(map(len, other.levels)):
            return self
        if self.failures.signature == other.failures.signature or self.fingerprint != other.fingerprint:
            return self
        return replace(self, runs=other.runs, output_types=other.output_types)

    def with_costs(self, costs: Sequence[float]) -> "Study":
        """Correct what a run costs.

        Parameters
        ----------
        costs
            Of one run at each level, cheapest first, in any unit.

        Returns
        -------
        Study
            With the new costs.

        Examples
        --------
        >>> ff.Study.empty({"a": (0, 1)}, costs=[1, 10]).with_costs([1, 280]).levels[-1].cost
        280.0
        """
        return editing.with_costs(self, costs)

    def with_level(self, cost: float, name: str | None = None) -> "Study":
        """Add a finer level. While it stands, test runs count as runs of their own level.

        Parameters
        ----------
        cost
            Of one run at it.
        name
            By default "level" and its number.

        Returns
        -------
        Study
            Whose finest level has no runs yet.

        Examples
        --------
        >>> ff.Study.empty({"a": (0, 1)}, costs=[1, 10]).with_level(100, "finest").levels[-1].name
        'finest'
        """
        level = Fidelity(name or f"level {len(self.fidelities)}", building.cost(cost))
        return self.with_record(self.runs, fidelities=(*self.fidelities, level))

    def without_level(self, level: int) -> "Study":
        """Remove a level that has no results.

        Parameters
        ----------
        level
            Its number.

        Returns
        -------
        Study
            With one level fewer.

        Examples
        --------
        >>> len(ff.Study.empty({"a": (0, 1)}, costs=[1, 10, 100]).without_level(2).levels)
        2
        """
        return editing.without_level(self, self._index(level))

    def subset(self, runs: Sequence[Any] | None = None, outputs: Sequence[str] | None = None) -> "Study":
        """Take some of the runs in use, and some of the outputs.

        Parameters
        ----------
        runs
            For each level, the rows to keep, or None for all.
        outputs
            The names to keep. The default is all.

        Returns
        -------
        Study
            With the same input ranges.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> study.subset([[0, 4]]).levels[0].inputs.tolist()
        [[0.0], [4.0]]
        """
        return editing.subset(self, runs, outputs)

    def with_quantities(self, quantities: Mapping[str, str]) -> "Study":
        """With just these named quantities, unchecked. Nothing that is worked out from the runs changes."""
        if quantities == self.quantities:
            return self
        study = self.keeping_view(quantities=dict(quantities))
        vars(study).update({name: vars(self)[name] for name in ("notes",) if name in vars(self)})
        return study

    def pinned(self, like: "Study | None" = None) -> "Study":
        """With its remeshed outputs' references and its morphs written down, so that an emulator's points stay put.

        `like` is a study of the same runs, whose own are taken.
        """
        if like is not None:
            return replace(self, references=like.references, morphs=like.morphs)
        finest = {o: self.levels[having[-1]].alignment(o) for o in self.outputs if (having := self.levels_with(o))}
        meshes = {o: each.mesh for o, each in finest.items() if each.derived and each.mesh is not None}
        if (meshes, morphs := self.morphs_of(self.outputs)) == (self.references, self.morphs):
            return self
        study = replace(self, references=meshes, morphs=morphs)
        vars(study)["_view"] = self._view
        return study
