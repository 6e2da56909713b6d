"""Keeping a project's emulators, validations, ledger of runs and recipe in step with a corrected study."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from finefield.changes.matching import level_map
from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.io import validations
from finefield.io.importing import Recipe
from finefield.io.project import Project
from finefield.runners.ledger import Ledger, Ticket
from finefield.study import Input, Output, Study
from finefield.study.level import summary_names

RECIPE = "recipe"  # the kind under which a project keeps what it knows of its upload


def variables_of(study: Study) -> list[Input | Output]:
    return [*study.declared, *study.output_types]


def units_of(study: Study) -> dict[str, str]:
    """Of every input and output."""
    return {each.name: each.unit for each in variables_of(study)}


def relabelled(project: Project, new: Study, names: Mapping[str, str]) -> Project:
    """The project with `new`: its own study with other `names`, as {old: new}, or other units, costs or levels."""
    old, emulators = project.need_study(), dict(project.emulators)
    for method, emulator in emulators.items():
        # One that was trained on another study altogether may not take the names. It is out of date in any case.
        with suppress(FinefieldError):
            emulators[method] = _emulator(emulator, old, new, names)
    if (ledger := Ledger.of(project)) != Ledger():
        project = _ledger(ledger, names, level_map(old, new)).into(project)
    if text := project.result(RECIPE, "data"):
        project = project.with_result(RECIPE, "data", _recipe(Recipe.from_json(text), old, new, names).to_json())
    if len(old.fidelities) == len(new.fidelities):
        project = validations.following(project, new, _with_summaries(names, old))
    return replace(project, emulators=emulators).with_study(new)


def _with_summaries(names: Mapping[str, str], study: Study) -> dict[str, str]:
    """As {old: new}, with `max(T)` and the like for each renamed output `T`."""
    renames = dict(names)
    for output in set(names) & set(study.outputs):
        renames |= dict(zip(summary_names(output), summary_names(names[output]), strict=True))
    return renames


def _emulator(emulator: Emulator, old: Study, new: Study, names: Mapping[str, str]) -> Emulator:
    study, before, after = emulator.study, units_of(old), units_of(new)
    own = {name: names.get(name, name) for name in units_of(study) if name in before}
    renames = {was: name for was, name in own.items() if name != was}
    units = {name: after[name] for was, name in own.items() if after.get(name, before[was]) != before[was]}
    places = {old.fidelities[place].name: new.fidelities[now] for place, now in level_map(old, new).items()}
    levels = [places.get(each.name, each) for each in study.fidelities]
    titles, costs = [each.name for each in levels], [each.cost for each in levels]
    if not (renames or units) and all(
        (a.name, a.cost) == (b.name, b.cost) for a, b in zip(levels, study.fidelities, strict=True)
    ):
        return emulator
    study = study.renamed(renames, titles).with_units(units).with_costs(costs)
    renames = _with_summaries(renames, emulator.study)
    models = {renames.get(name, name): model for name, model in emulator.models.items()}
    shapes = {renames.get(name, name): model for name, model in emulator.shapes.items()}
    times = {renames.get(name, name): model for name, model in emulator.times.items()}
    return replace(emulator, study=study, models=models, shapes=shapes, times=times)


def _recipe(recipe: Recipe, old: Study, new: Study, names: Mapping[str, str]) -> Recipe:
    """The recipe that brings later files in under the new names. A name that the study now has means what it says."""
    units, variables = units_of(new), []
    for each in recipe.variables:
        name = names.get(each.name, each.name)
        if each.kind == "axis" or name not in units:
            variables.append(each)
        elif each.found == name or each.found not in names.values():
            variables.append(replace(each, name=name, unit=units[name]))
    titles = {old.fidelities[before].name: new.fidelities[after].name for before, after in level_map(old, new).items()}
    levels = (replace(each, name=titles.get(each.name, each.name)) for each in recipe.levels)
    kept = tuple(each for each in levels if each.found == each.name or each.found not in titles.values())
    return replace(recipe, variables=tuple(variables), levels=kept)


def _ledger(ledger: Ledger, names: Mapping[str, str], levels: Mapping[int, int]) -> Ledger:
    def moved(ticket: Ticket) -> Ticket:
        design = {names.get(name, name): value for name, value in ticket.design.items()}
        return replace(ticket, level=levels[ticket.level], design=design)

    return Ledger(
        tuple(moved(ticket) for ticket in ledger.waiting if ticket.level in levels),
        tuple(replace(each, ticket=moved(each.ticket)) for each in ledger.records if each.ticket.level in levels),
    )
