"""Corrections to a study, and parts of one. None alters a run's results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from finefield.components import by_component, renamed_components
from finefield.errors import FinefieldError
from finefield.study import building, choices, merging, rules, views
from finefield.study.arrays import listing
from finefield.study.domain import Domain
from finefield.study.level import Level
from finefield.study.record import Note, Output, Run

if TYPE_CHECKING:
    from finefield.study.study import Study


def _run(study: "Study", number: int) -> Run:
    if not 0 <= number < len(study.runs):
        raise FinefieldError(f"There is no run {number}. The study's runs are numbered 0 to {len(study.runs) - 1}.")
    return study.runs[number]


def set_aside(study: "Study", number: int) -> "Study":
    run, runs = _run(study, number), list(study.runs)
    if (standing := study.standings[number]).status == "failed":
        runs[number] = replace(run, status="set aside", reason=standing.reason)
    elif run.status in ("done", "kept"):
        runs[number] = replace(run, status="set aside", reason="")
    return study.with_record(runs)


def restore(study: "Study", number: int) -> "Study":
    run, runs = _run(study, number), list(study.runs)
    if run.status == "set aside" and run.marked_failed:
        runs[number] = replace(run, status="failed")
        return study.with_record(runs)
    if run.status == "replaced":
        for other in merging.rivals(runs, run, views.recorded_space(study.declared, runs)):
            runs[other] = replace(runs[other], status="replaced", reason=f"the earlier '{run.name}'")
    runs[number] = replace(run, status="kept", reason="")
    restored = study.with_record(runs)
    if (standing := restored.standings[number]).status in ("failed", "incomplete"):
        why = standing.reason if run.outputs else "it has no results"
        raise FinefieldError(f"'{run.name}' cannot be used, since {why}. Replace it with a complete run.")
    return restored


def _all_names(study: "Study") -> list[str]:
    return [each.name for each in study.declared] + [each.name for each in study.output_types]


def _check_distinct(names: Sequence[str], what: str) -> None:
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise FinefieldError(f"Each {what} needs a name.")
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise FinefieldError(f"{listing(repeated)} would be the name of more than one {what}. Choose another.")


def _named(item: Any, name: str) -> Any:
    return replace(item, name=name, aliases=tuple(dict.fromkeys(a for a in (*item.aliases, item.name) if a != name)))


def _in_unit(item: Any, unit: str) -> Any:
    # Going back to an earlier unit withdraws the corrections since, so that files in those units are converted again.
    earlier = takewhile(lambda each: each != unit, (*item.unit_aliases, item.unit))
    return replace(item, unit=unit, unit_aliases=tuple(filter(None, earlier)))


def renamed(study: "Study", names: Mapping[str, str] | None, levels: Sequence[str] | None) -> "Study":
    names = renamed_components(names, _all_names(study)) if isinstance(names, Mapping) else names
    new = {name: name for name in _all_names(study)} | building.keyed(names, _all_names(study), "names")
    _check_distinct(list(new.values()), "input or output")
    titles = [each.name for each in study.fidelities] if levels is None else list(levels)
    if len(titles) != len(study.fidelities):
        raise FinefieldError(f"Give a name for each of the {len(study.fidelities)} levels, cheapest first.")
    if levels is not None:
        _check_distinct([*titles, views.TEST], "level")

    inputs = {name: new[name] for name in study.input_names}

    def keys(mapping: Mapping[str, Any]) -> dict[str, Any]:
        return {new[name]: value for name, value in mapping.items()}

    return replace(
        study,
        declared=tuple(_named(each, new[each.name]) for each in study.declared),
        output_types=tuple(_named(each, new[each.name]) for each in study.output_types),
        fidelities=tuple(
            replace(_named(each, title), meshes=keys(each.meshes), noise=keys(each.noise))
            for each, title in zip(study.fidelities, titles, strict=True)
        ),
        runs=tuple(
            run if all(new[name] == name for name in run.outputs) else replace(run, outputs=keys(run.outputs))
            for run in study.runs
        ),
        references=keys(study.references),
        morphs=keys(study.morphs),
        rules=tuple(rules.renamed(text, inputs) for text in study.rules),
        dismissed=tuple(rules.renamed(text, inputs) for text in study.dismissed),
    )


def with_rules(study: "Study", given: Sequence[str] | str) -> "Study":
    texts = [given] if isinstance(given, str) else list(given or ())
    if len(texts) > rules.MAX_RULES:
        raise FinefieldError(f"A study may have {rules.MAX_RULES} rules, not {len(texts):,}.")
    for text in texts:
        rules.read(text, study.input_names)
    if (texts := list(dict.fromkeys(text.strip() for text in texts))) == list(study.rules):
        return study
    ruled = study.keeping_view(rules=tuple(texts))
    check_rules(ruled)
    return ruled


def check_rules(study: "Study") -> None:
    for rule in study.space.rules:
        if chosen := [study.input_names[column] for column in rule.columns if study.inputs[column].is_choice]:
            raise FinefieldError(f"Cannot use the rule '{rule.text}': '{chosen[0]}' is a choice, and has no size.")
    if study.rules and all(each.low <= each.high for each in study.inputs):
        Domain.whole(study.space).middle  # noqa: B018  # refuses rules that no design can keep


def with_words(study: "Study", words: Mapping[str, Iterable[str]]) -> "Study":
    declared, notes = list(study.declared), []
    for name, given in words.items():
        column, spelt = study.input_names.index(name), list(dict.fromkeys(given))
        own = choices.merged(name, declared[column].words, spelt)
        declared[column] = replace(declared[column], kind="choice", words=own)
        if others := sorted(set(spelt) - set(own)):
            notes.append(Note("assumed", f"In '{name}', letter case is overlooked, as in {listing(others)}."))
    return (
        study
        if not notes and tuple(declared) == study.declared
        else replace(study, declared=tuple(declared)).noting(notes)
    )


def with_units(study: "Study", units: Mapping[str, str]) -> "Study":
    units = by_component(units, _all_names(study)) if isinstance(units, Mapping) else units
    units = {name: str(unit or "") for name, unit in building.keyed(units, _all_names(study), "units").items()}
    return replace(
        study,
        declared=tuple(_in_unit(each, units.get(each.name, each.unit)) for each in study.declared),
        output_types=tuple(_in_unit(each, units.get(each.name, each.unit)) for each in study.output_types),
    )


def with_costs(study: "Study", costs: Sequence[float]) -> "Study":
    if len(costs) != len(study.fidelities):
        raise FinefieldError(f"Give a cost for each of the {len(study.fidelities)} levels, cheapest first.")
    pairs = zip(study.fidelities, costs, strict=True)
    return replace(study, fidelities=tuple(replace(each, cost=building.cost(cost)) for each, cost in pairs))


def without_level(study: "Study", index: int) -> "Study":
    name = study.fidelities[index].name
    if len(study.fidelities) == 1:
        raise FinefieldError(f"'{name}' is the study's only level, and cannot be removed.")
    if any(run.level == index and run.outputs and not run.marked_failed for run in study.runs):
        raise FinefieldError(f"Level '{name}' has runs. Only a level with no results can be removed.")
    runs = (run if run.level < index else replace(run, level=run.level - 1) for run in study.runs if run.level != index)
    return study.with_record(runs, fidelities=study.fidelities[:index] + study.fidelities[index + 1 :])


def subset(study: "Study", rows: Sequence[Any] | None, outputs: Sequence[str] | None) -> "Study":
    """The runs are marked as kept: among fewer neighbours the checks might judge them otherwise.

    They stay morphed as they are. A summary among `outputs`, such as `max(S)`, becomes a scalar output.
    """
    names, types = list(outputs or study.outputs), {each.name: each for each in study.output_types}
    for name in names:
        study.levels_with(name)  # refuses an unknown name

    def narrowed(level: Level, index: int, test: bool) -> list[Run]:
        held, runs = [name for name in names if name in level.values], []
        for row, repeats in enumerate(level.repeats if held else ()):
            for run in repeats:
                own = {name: run.outputs.get(name) or level.field(name, row) for name in held}
                runs.append(replace(run, outputs=own, status="kept", test=test))
        failures = study.failures
        incidental = study.space.match(level.failed, failures.designs[failures.failed & (failures.levels == index)]) < 0
        pairs = zip(level.failed, incidental.tolist(), strict=True)
        return runs + [Run("", index, design, status="failed", test=test, incidental=own) for design, own in pairs]

    runs, fidelities = [], []
    for index, (level, some) in enumerate(zip(study.levels, rows or [None] * len(study.levels), strict=False)):
        part = level if some is None else level.take(some)
        runs += narrowed(part, index, False)
        meshes = {} if len(part) else {o: mesh for o in level.outputs if o in names and (mesh := level.meshes[o])}
        own = study.fidelities[index]
        noise = {name: each for name, each in own.noise.items() if name in names}
        fidelities.append(replace(own, meshes=meshes or own.meshes, noise=noise))
    if study.test is not None:
        runs += narrowed(study.test, len(study.levels) - 1, True)
    kept = tuple(types.get(name) or Output(name, study.unit(name)) for name in names)
    some = study.with_record(runs, declared=study.inputs, output_types=kept, fidelities=tuple(fidelities))
    return replace(some, morphs=study.morphs_of(names)) if runs else some
