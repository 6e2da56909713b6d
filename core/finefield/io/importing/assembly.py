"""From gathered runs to a new study, or to further runs of one."""

from dataclasses import replace

import numpy as np

from finefield.errors import FinefieldError
from finefield.io.importing import doubts, failures, iterations, repeats
from finefield.io.importing.gathering import Gathered
from finefield.io.importing.joining import FoundRun, Time
from finefield.io.importing.recipe import Recipe
from finefield.io.importing.recording import outputs_of, recorded
from finefield.io.importing.run_fields import settle_times
from finefield.io.importing.solutions import Values
from finefield.study import Fidelity, Note, Run, Study, building
from finefield.study.arrays import listing


def assemble(gathered: Gathered, recipe: Recipe, study: Study | None) -> Study:
    if study is None:
        return _new_study(gathered, recipe)
    study, runs = further_runs(gathered, recipe, study)
    beside = {new for new, _ in repeats.clashes(runs, study)} if recipe.answers.repeats == "repeat" else set()
    beside |= {run for run in runs if run.status == "replaced"}
    study = study.adding([run for run in runs if run not in beside], replacing=True)
    return study.adding([run for run in runs if run in beside]) if beside else study


def _settled(gathered: Gathered, recipe: Recipe, study: Study | None) -> tuple[list[FoundRun], list[Note]]:
    """Copies of the runs, with the answers applied."""
    runs = [replace(run, outputs=dict(run.outputs)) for run in gathered.runs]
    runs = failures.marked(runs, recipe.answers.failed, study)
    runs, waivers = doubts.settled(runs, recipe.answers.failed == (), study)
    times = "last" if iterations.are_steady(runs, study, recipe) else recipe.times
    runs = repeats.resolved(runs, recipe.answers.repeats, gathered.names, study)
    return runs, [*gathered.notes, *waivers, *settle_times(runs, times)]


def _new_study(gathered: Gathered, recipe: Recipe) -> Study:
    runs, notes = _settled(gathered, recipe, None)
    by_level = {level: own for level in gathered.levels if (own := [run for run in runs if run.level == level])}
    if not by_level:
        raise FinefieldError("These are all test runs. Add the runs to train on, or change the files' level.")
    inputs = list({name: None for own in reversed(by_level.values()) for run in own for name in run.inputs})
    costs = {each.name.strip() or each.found: each.cost for each in reversed(recipe.levels) if each.cost is not None}
    declared = building.declared(
        building.input_names([None], inputs),
        {name: gathered.names.unit("input", name) for name in inputs},
        gathered.arrays.ranges(inputs) or {},
    )
    fidelities = [Fidelity(level, building.cost(costs.get(level, 10.0**i))) for i, level in enumerate(by_level)]
    study, records = recorded(Study(declared, (), tuple(fidelities), name=recipe.name), runs, gathered.names)
    study = study.adding(records).checked()
    _check_shared(study)
    cheapest, finest = study.levels[0], study.levels[-1]
    if len(by_level[finest.name]) > len(by_level[cheapest.name]):
        text = f"'{finest.name}' is taken as finer than '{cheapest.name}', but has more runs. Check the levels."
        notes.append(Note("assumed", text))
    return study.noting([*notes, *_other_regions(study)])


def _check_shared(study: Study) -> None:
    """Levels with no output in common are more likely to spell one differently than to be meant so."""
    if len(study.levels) > 1 and not any(all(o in level.outputs for level in study.levels) for o in study.outputs):
        found = "; ".join(f"{level.name} has {listing(level.outputs) or 'no values'}" for level in study.levels)
        raise FinefieldError(f"No output is at every level: {found}. Give it one name at all levels (--rename).")


def _other_regions(study: Study) -> list[Note]:
    notes = []
    for output in study.outputs:
        *lower, fine = (study.levels[index].field(output, 0).mesh for index in study.levels_with(output))
        for mesh, index in zip(lower, study.levels_with(output), strict=False):
            if not (mesh and fine and mesh.located and fine.located and mesh.axes == fine.axes):
                continue
            if (np.abs(mesh.bounds - fine.bounds) > np.ptp(fine.bounds, axis=0) / 2).any() and not study.moves(output):
                text = f"'{output}' covers another region at level '{study.levels[index].name}' than at the finest."
                notes.append(Note("region", f"{text} Check the length units."))
    return notes


def _is_blank(values: dict[Time, Values]) -> bool:
    """A cell of a run sheet that has not been filled in."""
    return all(len(each.array) == 1 and np.isnan(each.array[0]) for each in values.values())


def further_runs(gathered: Gathered, recipe: Recipe, study: Study) -> tuple[Study, list[Run]]:
    """The study with what was noted in reading these runs, and the runs to add to it."""
    runs, notes = _settled(gathered, recipe, study)
    for run in runs:
        run.outputs = {output: values for output, values in run.outputs.items() if not _is_blank(values)}
    if waiting := [run.name for run in runs if not (run.outputs or run.failed)]:
        notes.append(Note("absent", f"{listing(waiting, 30)}: no results yet, so not added."))
    runs = [run for run in runs if run.outputs or run.failed]
    if not runs:
        raise FinefieldError(
            "No run in these files has a result yet. Fill in the results, or add the solver's exports."
        )
    given = outputs_of([run for run in runs if not run.failed])
    if given and any(map(len, study.levels)) and not set(given) & set(study.outputs):
        raise FinefieldError(
            f"The runs in {runs[0].source} lack {listing(study.outputs)}; they have {listing(given)}. "
            "Add the missing results, or give both spellings one name."
        )
    for name in {name for run in runs for name in run.inputs} - set(study.input_names):
        if len({run.inputs[name] for run in runs if name in run.inputs}) > 1:
            raise FinefieldError(f"'{name}' varies in the new runs, but is no input of the study. Rename or ignore it.")
        notes.append(Note("left out", f"'{name}' is no input of the study, and is not used."))
    # What was absent from earlier files may be in these.
    study = replace(study, remarks=tuple(note for note in study.remarks if note.kind != "absent"))
    return recorded(study.noting(notes), runs, gathered.names)
