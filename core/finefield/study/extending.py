"""Adding runs to a study."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.limits import MAX_RUNS
from finefield.study import building, merging, vectors, views
from finefield.study.arrays import design_matrix, listing
from finefield.study.choices import as_numbers
from finefield.study.mesh import Mesh
from finefield.study.record import Field, Output, Run

if TYPE_CHECKING:
    from finefield.study.study import Study


def adding(study: "Study", runs: Sequence[Run], replacing: bool) -> "Study":
    known = {each.name for each in study.output_types}
    new = tuple(Output(o) for o in dict.fromkeys(o for run in runs for o in run.outputs) if o not in known)
    building.check_names(study.input_names, [*known, *(each.name for each in new)])
    runs = list(map(_with_shared_meshes, runs))
    record = (*study.runs, *runs)
    if replacing:
        record = merging.merged(study.runs, runs, views.recorded_space(study.declared, record))
    counted = record if len(record) > MAX_RUNS else ()
    for (level, _), count in Counter((run.level, run.test) for run in counted if run.status != "replaced").items():
        building.check_count(count, study.fidelities[level].name)
    return study.with_record(record, output_types=study.output_types + new)


def reading(study: "Study", inputs: Any) -> tuple["Study", Any]:
    """The study with any new choices among these designs, and the designs with codes for words."""
    table, words = as_numbers(
        inputs, study.input_names, {each.name: each.words for each in study.declared if each.words}
    )
    return study.with_words(words), table


def runs_of(
    study: "Study", level: int, inputs: Any, fields: Mapping[str, Any], points: Mapping[str, Any] | None, names: Any
) -> list[Run]:
    """Further runs of a level, from arrays. Without `points`, they are on the mesh that the level has."""
    title, own = study.fidelities[level].name, [run for run in study.runs if run.level == level]
    x = design_matrix(inputs, study.input_names, f"The inputs of level '{title}'")
    if isinstance(fields, Mapping):
        listed, wholes = vectors.split({name: [runs] for name, runs in fields.items()})
        fields, points = {name: runs for name, (runs,) in listed.items()}, vectors.shared_out(points, wholes)
    if not isinstance(fields, Mapping) or (fields and study.output_types and not set(fields) & set(study.units)):
        raise FinefieldError(f"The runs' results must be a dict by output, of {listing(study.outputs)}.")
    points = building.keyed(points, fields, "points")
    kinds = list({run.layout: run for run in own}.values())
    usual = {output: _usual_mesh(study, level, kinds, output) for output in fields if points.get(output) is None}
    # Points that are merely numbered hold later runs to nothing: the first run may be the one that is cut short.
    usual = {output: mesh for output, mesh in usual.items() if mesh and (mesh.located or np.ptp(mesh.weights))}
    return building.runs_of(level, title, x, fields, points | usual, {}, names, len(own) + 1)


def _usual_mesh(study: "Study", level: int, runs: Sequence[Run], output: str) -> Mesh | None:
    meshes = {id(own.mesh): own.mesh for run in runs if (own := run.outputs.get(output)) is not None}
    if len(meshes) < 2 or output not in study.levels[level].outputs:
        return next(reversed(meshes.values()), study.fidelities[level].meshes.get(output))
    if study.moves(output) and any(mesh is not None and mesh.located for mesh in meshes.values()):
        raise FinefieldError(f"The region of '{output}' moves, so each new run needs its own `points`.")
    return study.levels[level].meshes[output]


def _with_shared_meshes(run: Run) -> Run:
    if all(own.mesh is None or own.mesh.shared() is own.mesh for own in run.outputs.values()):
        return run
    return replace(
        run, outputs={o: Field(own.values, own.mesh and own.mesh.shared()) for o, own in run.outputs.items()}
    )
