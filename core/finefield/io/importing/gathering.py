"""Following a complete recipe as far as runs: cutting the files up, and joining results to their designs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from finefield.errors import FinefieldError
from finefield.io.formats import PointData
from finefield.io.importing import joining, levels, settings, words
from finefield.io.importing.arrays import Arrays
from finefield.io.importing.cutting import Cutter
from finefield.io.importing.files import Files, Group
from finefield.io.importing.joining import FoundRun
from finefield.io.importing.names import Names
from finefield.io.importing.recipe import TEST, FileChoices, Recipe
from finefield.io.importing.solutions import Solution
from finefield.io.importing.variables import found_name
from finefield.study import Note, Study
from finefield.study.arrays import listing


@dataclass(frozen=True, eq=False)
class Gathered:
    """The runs in a set of files, in the study's names and units."""

    runs: list[FoundRun]
    levels: list[str]  # cheapest first
    names: Names
    arrays: Arrays
    notes: list[Note]


def cut(files: Files, recipe: Recipe, study: Study | None) -> tuple[list[Solution], Names, Arrays]:
    """Whatever each place in each file says about a run."""
    if files.problems:
        others = len(files.problems) - 1
        more = f" {others} other file{'s' * (others > 1)} could not be read either." if others else ""
        raise FinefieldError(next(iter(files.problems.values())) + more)
    parts = dict(zip(files.groups, recipe.parts, strict=True))
    labels = {each.found: each.name.strip() or each.found for each in recipe.levels}
    settings.check(parts)
    _check_units_in_names(parts)
    names = Names(recipe, study)
    names.check_distinct(parts)
    names.find_choices(parts)
    arrays = Arrays(parts, names, labels, study)
    solutions = arrays.designs()
    for group, part in parts.items():
        if isinstance(data := group.first.data, PointData):
            names.locations |= {names.name("output", found_name(n, part)): data.location for n in part.having("field")}
        for item in group.items if part.use == "columns" else ():
            solutions += Cutter(item, part, names, labels, arrays.locate).solutions(group)
    return solutions, names, arrays


def gather(files: Files, recipe: Recipe, study: Study | None) -> Gathered:
    """The runs for a new study, or for adding to `study`."""
    solutions, names, arrays = cut(files, recipe, study)
    solutions += arrays.results([each for each in solutions if each.inputs and each.row is not None])
    if not any(each.outputs or each.failed for each in solutions):
        raise FinefieldError("These files hold no results. Add the results, or mark the columns that are outputs.")
    arrays.check_all_used()
    named = dict.fromkeys(each.name.strip() or each.found for each in recipe.levels)
    order = [level.name for level in study.levels] if study else [name for name in named if name != TEST]
    runs, restarts = joining.resumed(joining.join(solutions, arrays.longer_lists))
    _check_related(solutions, runs)
    notes = [*files.notes, *restarts, *_pairings(recipe), *(Note("converted", text) for text in names.converted)]
    notes += levels.notes(recipe.levels) if study is None and order[1:] else []
    notes += settings.notes(names.words) if study is None else []
    notes += joining.absent(solutions, runs, study)
    if tests := [
        p.files for p in recipe.parts if p.use == "ignored" and "test" in words.tokens(p.files) and not p.item
    ]:
        notes.append(Note("read", f"Only the finest level has test runs, so these are not used: {listing(tests)}."))
    runs = _placed(runs, order, notes)
    _check_inputs(runs, study.input_names if study else list({name: None for run in runs for name in run.inputs}))
    if lists := arrays.selections():
        runs = joining.select(runs, lists, order[-1])
        sources = listing([source for source, _ in lists.values()])
        notes.append(Note("assumed", f"Runs were chosen by the first list in {sources}."))
    return Gathered(runs, order, names, arrays, notes)


def _check_units_in_names(parts: Mapping[Group, FileChoices]) -> None:
    """A number with no unit is taken to be in the others' unit, which would make Re=500 beside Re=2k 500k."""
    first: dict[str, tuple[str, str]] = {}
    for group, part in parts.items():
        for slot in (slot for slot in group.slots if part.columns.get(slot.name) == "input"):
            own = part.units.get(slot.name, slot.unit)
            file, unit = first.setdefault(slot.name, (group.first.label, own))
            if bool(own) != bool(unit):
                raise FinefieldError(
                    f"{file} and {group.first.label} both give '{slot.name}', but only one has '{own or unit}' after "
                    "the number. Write it the same way in every name."
                )


def _check_related(solutions: Sequence[Solution], runs: Sequence[FoundRun]) -> None:
    """A table of designs that has no input in common with any run is about something else."""
    inputs = {name for run in runs for name in run.inputs}
    for row in solutions:
        if row.inputs and inputs.isdisjoint(row.inputs):
            raise joining.Unrelated(
                f"{row.source} has no results, and no run has any of its columns ({listing(list(row.inputs))}) or is "
                "named in its rows. If it is no part of the study, leave it out (--skip)."
            )


def _check_inputs(runs: Sequence[FoundRun], inputs: Sequence[str]) -> None:
    for run in runs:
        if missing := [name for name in inputs if name not in run.inputs]:
            raise FinefieldError(
                f"The input {listing(missing)} is missing from the {run.level} runs of {run.source}, which have "
                f"{listing([*run.inputs, *run.outputs])}. Add it there, or give both spellings one name (--rename)."
            )


def _pairings(recipe: Recipe) -> list[Note]:
    found = {(each.kind, each.found) for each in recipe.variables}
    return [
        Note("assumed", f"'{each.found}' and '{each.name}' are taken to be the same {each.kind}.")
        for each in recipe.variables
        if each.found != each.name and (each.kind, each.name) in found
    ]


def _placed(runs: list[FoundRun], order: Sequence[str], notes: list[Note]) -> list[FoundRun]:
    """The runs that have a level. Numbers in a run table for all levels have none, and are not used."""
    stray = [run for run in runs if run.level not in (*order, TEST)]
    sizes = [len(each.array) for run in stray for series in run.outputs.values() for each in series.values()]
    if stray and (len(stray) == len(runs) or max(sizes, default=0) > 1 or any(run.level for run in stray)):
        level = f"the level '{stray[0].level}'" if stray[0].level else "no level"
        raise FinefieldError(
            f"{joining.called(stray[0])} has {level}. Say which it is, of {listing(order or ['coarse', 'fine'])} "
            "(--level)."
        )
    if sizes:
        outputs = listing(list({name: None for run in stray for name in run.outputs}))
        text = f"{stray[0].source} does not say at which level {outputs} was found, so those values are not used."
        notes.append(Note("unplaced", f"{text} Give it a level, or a column of levels."))
    return [run for run in runs if run.level in (*order, TEST)]
