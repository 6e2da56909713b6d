"""From gathered runs to a study's record of them: each as its files gave it, on its own mesh."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from finefield.errors import FinefieldError
from finefield.io.importing import unstated
from finefield.io.importing.joining import FoundRun, called
from finefield.io.importing.names import Names
from finefield.io.importing.recipe import TEST
from finefield.io.importing.run_fields import fields_of
from finefield.study import Field, Mesh, Output, Run, Study
from finefield.study.arrays import freeze, listing


def recorded(study: Study, runs: Sequence[FoundRun], names: Names) -> tuple[Study, list[Run]]:
    """The study with the types of these runs' outputs, and the runs to add to it."""
    places = {each.name: index for index, each in enumerate(study.fidelities)} | {TEST: len(study.fidelities) - 1}
    groups = [own for level in places if (own := [run for run in runs if run.level == level])]
    outputs = outputs_of([run for own in sorted(groups, key=lambda own: -places[own[0].level]) for run in own])
    results: dict[FoundRun, dict[str, Field]] = {run: {} for run in runs}
    types = {each.name: each for each in study.output_types}
    kinds = [each for level in range(len(study.fidelities)) for each in _kinds(study, level)]
    for output in outputs:
        known = [(run.level, each.mesh) for run in kinds if (each := run.outputs.get(output)) and each.mesh]
        like = max(known, key=lambda each: each[0], default=(0, None))[1]
        for run, field in fields_of([run for own in groups for run in own], output, names, like).items():
            results[run][output] = _fitted(field, run, output, places[run.level], known, study) if known else field
        times = {time[0] for run in runs for time in run.outputs.get(output, ()) if time}
        old = types.get(output) or Output(output, time=next(iter(times), ""))
        unit, location = names.unit("output", output), names.locations.get(output, "")
        types[output] = replace(old, unit=old.unit or unit, location=old.location or location)
    records = [
        Run(
            run.name,
            places[run.level],
            design,
            results[run],
            "failed" if run.failed else "replaced" if run.replaced else "kept" if run.kept else "done",
            run.reason or run.doubt * (not run.failed and not run.kept),
            run.source,
            run.level == TEST,
            run.incidental,
        )
        for own in groups
        for run, design in zip(own, freeze(_designs(own, study.input_names)), strict=True)
    ]
    typed = replace(study, output_types=tuple(types.values())).with_words(names.words)
    return typed, unstated.checked(records, [run for own in groups for run in own], study, typed, names)


def _kinds(study: Study, level: int) -> list[Run]:
    """One of the level's runs for each set of meshes."""
    return list({run.layout: run for run in study.runs if run.level == level}.values())


def _fitted(own: Field, run: FoundRun, output: str, level: int, known: list[tuple[int, Mesh]], study: Study) -> Field:
    """A further run's field, on its level's mesh if it came with no coordinates. One of another level is refused."""
    size = len(own.values)
    meshes = {index: {len(mesh): mesh for at, mesh in known if at == index} for index in range(len(study.fidelities))}
    others = [index for index, sizes in meshes.items() if list(sizes) == [size]]
    if others and size not in meshes[level] and len(meshes[level]) == 1:
        raise FinefieldError(
            f"{called(run)} is given as a {run.level} run, but '{output}' has the {size:,} points of level "
            f"'{study.fidelities[others[0]].name}'. Correct its level."
        )
    bare = all(each.sampling is None for each in run.outputs[output].values())
    return Field(own.values, meshes[level][size]) if bare and size in meshes[level] else own


def _designs(runs: Sequence[FoundRun], inputs: Sequence[str]) -> np.ndarray:
    designs = np.array([[run.inputs[name] for name in inputs] for run in runs]).reshape(len(runs), len(inputs))
    if blank := [name for name, values in zip(inputs, designs.T, strict=True) if np.isnan(values).all()]:
        raise FinefieldError(f"The input {listing(blank)} has no value in any {runs[0].level} run. Fill it in.")
    return designs


def outputs_of(runs: Sequence[FoundRun]) -> list[str]:
    return list({name: None for run in runs for name in run.outputs})
