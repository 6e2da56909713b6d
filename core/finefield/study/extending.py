"""Adding runs to a study."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.limits import MAX_RUNS
from finefield.study import building, merging, vectors, views
from finefield.study.arrays import design_matrix, listing
from finefield.study.choices import as_numbers
from finefield.study.mesh import Mesh
from finefield.study.record import Field, Output, Run
from finefield.study.series import Series, clock_of
from finefield.study.timing import is_transient, steps_of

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
    return study.with_record(record, output_types=tuple(_with_time(each, runs) for each in study.output_types + new))


def _with_time(output: Output, runs: Sequence[Run]) -> Output:
    mesh = next((run.outputs[output.name].mesh for run in runs if output.name in run.outputs), None)
    timed = not output.time and mesh is not None and (mesh.clock is not None or is_transient(mesh))
    return replace(output, time=mesh.axes[-1]) if timed and mesh else output


def reading(study: "Study", inputs: Any) -> tuple["Study", Any]:
    """The study with any new choices among these designs, and the designs with codes for words."""
    table, words = as_numbers(
        inputs, study.input_names, {each.name: each.words for each in study.declared if each.words}
    )
    return study.with_words(words), table


def runs_of(
    study: "Study",
    level: int,
    inputs: Any,
    fields: Mapping[str, Any],
    points: Mapping[str, Any] | None,
    names: Any,
    times: Mapping[str, Any] | None = None,
) -> list[Run]:
    """Further runs of a level, from arrays. Without `points`, they are on the mesh that the level has."""
    title, own = study.fidelities[level].name, [run for run in study.runs if run.level == level]
    x = design_matrix(inputs, study.input_names, f"The inputs of level '{title}'")
    if isinstance(fields, Mapping):
        listed, wholes = vectors.split({name: [runs] for name, runs in fields.items()}, _stepped(study, fields, times))
        times = vectors.shared_out(times, wholes)
        fields, points = {name: runs for name, (runs,) in listed.items()}, vectors.shared_out(points, wholes)
    if not isinstance(fields, Mapping) or (fields and study.output_types and not set(fields) & set(study.units)):
        raise FinefieldError(f"The runs' results must be a dict by output, of {listing(study.outputs)}.")
    points, times = building.keyed(points, fields, "points"), building.keyed(times, fields, "times")
    kinds = list({run.layout: run for run in own}.values())
    for output in fields:
        meshes = {id(each.mesh): each.mesh for run in kinds if (each := run.outputs.get(output)) is not None}
        known = list(meshes.values()) or [study.fidelities[level].meshes.get(output)]
        given = points.get(output)
        if isinstance(given[0] if isinstance(given, list | tuple) and given else given, Series):
            continue
        if (last := known[-1]) is not None and (last.clock is not None or times.get(output) is not None):
            times[output] = _usual_times(times.get(output), [steps_of(each) for each in known if each], output)
            known = [None if each is None or each.clock is None else each.space for each in known]
        elif times.get(output) is not None and output in study.outputs and (other := _any_mesh(study, output)):
            times[output] = _usual_times(times[output], [steps_of(other)], output)
        if points.get(output) is None:
            usual = _usual_mesh(study, level, list({id(each): each for each in known}.values()), output)
            # Points that are merely numbered hold later runs to nothing: the first run may be the one cut short.
            points[output] = usual if usual and (usual.located or np.ptp(usual.weights)) else None
    return building.runs_of(level, title, x, fields, building.Places(points, {}, times), names, len(own) + 1)


def _stepped(study: "Study", names: Iterable[str], times: Any) -> list[str]:
    """Those of some outputs and vectors whose runs have steps before their points."""
    series = {
        o for run in study.runs[-1:] + study.runs[:1] for o, own in run.outputs.items() if own.mesh and own.mesh.clock
    }
    return [name for name in names if name in (times or ()) or {name, f"{name}_x", f"{name}_xx"} & series]


def _any_mesh(study: "Study", output: str) -> Mesh | None:
    return next((run.outputs[output].mesh for run in study.runs if output in run.outputs), None)


def _usual_mesh(study: "Study", level: int, meshes: Sequence[Mesh | None], output: str) -> Mesh | None:
    if len(meshes) < 2 or output not in study.levels[level].outputs:
        return meshes[-1]
    own = study.levels[level].alignment(output)
    moves = own.space.moves if own.mesh and own.mesh.clock else study.moves(output)
    if moves and any(mesh is not None and mesh.located for mesh in meshes):
        raise FinefieldError(f"The region of '{output}' moves, so each new run needs its own `points`.")
    return own.mesh and own.mesh.space


def _usual_times(given: Any, clocks: Sequence[Mesh], output: str) -> Any:
    """The times given, with the name and unit that the level's have; or else the level's own."""
    if given is None and len({each.digest for each in clocks}) > 1:
        raise FinefieldError(f"The runs of '{output}' have different steps, so each new run needs its own `times`.")
    if given is None:
        return clocks[-1]
    named = partial(clock_of, axis=clocks[-1].axes[-1], unit=clocks[-1].units[-1])
    return [named(each) for each in given] if building.for_each_run(given) else named(given)


def _with_shared_meshes(run: Run) -> Run:
    if all(own.mesh is None or own.mesh.shared() is own.mesh for own in run.outputs.values()):
        return run
    return replace(
        run, outputs={o: Field(own.values, own.mesh and own.mesh.shared()) for o, own in run.outputs.items()}
    )
