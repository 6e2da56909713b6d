"""One output of each run as one field on the run's own mesh, with time as a further axis."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from finefield.errors import FinefieldError
from finefield.io.importing import alignment
from finefield.io.importing.joining import Run, Time
from finefield.io.importing.names import Names
from finefield.io.importing.recipe import Times
from finefield.io.importing.solutions import Sampling, Values
from finefield.study import Field, Mesh, Note
from finefield.study.alignment import align
from finefield.study.arrays import freeze, listing, numbers

_MOST_SNAPSHOTS = 20


def settle_times(runs: Sequence[Run], times: Times, names: Names) -> list[Note]:
    """Reduce each output to what one mesh of up to three axes can hold, the same way at every level."""
    said = defaultdict(list)  # the outputs that each note is about
    for output in list(dict.fromkeys(name for run in runs for name in run.outputs)):
        having = [run for run in runs if output in run.outputs]
        steps = sorted({time for run in having for time in run.outputs[output] if time})
        if not steps:
            continue
        sampling = next(iter(having[0].outputs[output].values())).sampling
        if times == "last" or all(len(run.outputs[output]) == 1 for run in having):
            for run in having:
                series = run.outputs[output]
                run.outputs[output] = {None: series[max(series, key=lambda time: time[1] if time else -np.inf)]}
            if len(steps) > 1:
                said[f"Only the last '{steps[0][0]}' of each run is taken"].append(output)
        elif sampling is not None and alignment.varying_axes(sampling.points).sum() == 3:
            if len(steps) > _MOST_SNAPSHOTS:
                raise FinefieldError(
                    f"'{output}' has three axes already, and {len(steps)} values of '{steps[0][0]}'. Keep only the "
                    f"last (--times last), export at most {_MOST_SNAPSHOTS}, or mark '{steps[0][0]}' as an input."
                )
            digits = max(_digits(run.outputs[output]) for run in having)
            for run in having:
                series = run.outputs.pop(output)
                for time, values in series.items():
                    run.outputs[names.derived(_snapshot_name(output, time, digits), output)] = {None: values}
            said[f"In a volume, each '{steps[0][0]}' is a field of its own"].append(output)
    return [Note("assumed", f"{text}: {listing(outputs)}.") for text, outputs in said.items()]


def _digits(times: Iterable[Time]) -> int:
    """Five, which overlooks round-off between runs, or as many as keep one run's times apart."""
    values = {time[1] for time in times if time}
    return next(count for count in range(5, 18) if len({f"{value:.{count}g}" for value in values}) == len(values))


def _snapshot_name(output: str, time: Time, digits: int) -> str:
    return f"{output} @ {time[0]}={time[1]:.{digits}g}" if time else output


def fields_of(runs: Sequence[Run], output: str, names: Names, like: Mesh | None) -> dict[Run, Field]:
    """The output of each run that has it. Meshes get the axes of `like`, or else the last level's commonest."""
    found = {run: run.outputs[output] for run in runs if output in run.outputs}
    if bare := [run.name for run, series in found.items() if None in series]:
        if len(bare) < len(found) and any(len(series) > 1 for series in found.values()):
            raise FinefieldError(
                f"'{output}' has no time in {listing(bare)}, but has in other runs. Keep the last time only."
            )
        values = {run: next(iter(series.values())) for run, series in found.items()}
    else:
        extruded: dict[tuple[str, bytes], Sampling] = {}
        values = {
            run: _through_time(series, f"'{output}' of {run.name}", names, extruded) for run, series in found.items()
        }
    given = [(run.level, each.sampling) for run, each in values.items() if each.sampling is not None]
    if like is not None and like.located:
        frame = like.axes, like.units
    elif given:
        tidy = {sampling: alignment.tidied(sampling) for sampling in {s for level, s in given if level == given[-1][0]}}
        frames = Counter((tidy[s].axes, tidy[s].units) for level, s in given if level == given[-1][0])
        frame = max(frames, key=lambda each: (frames[each], len(each[0]), each))
    meshes = {s: alignment.mesh_of(alignment.oriented(s, *frame)).shared() for s in dict.fromkeys(s for _, s in given)}
    return {run: _field(each, None if each.sampling is None else meshes[each.sampling]) for run, each in values.items()}


def _field(values: Values, mesh: Mesh | None) -> Field:
    array = numbers(values.array, "The results")
    if mesh is None and len(array) > 1:
        mesh = Mesh.numbered(len(array)).shared()
    return Field(array, mesh)


def _through_time(
    series: dict[Time, Values], what: str, names: Names, made: dict[tuple[str, bytes], Sampling]
) -> Values:
    """A run's solutions as one field over space and its own times."""
    steps = sorted(((time, each) for time, each in series.items() if time), key=lambda step: step[0])
    axis, times = steps[0][0][0], np.array([time[1] for time, _ in steps])
    meshes = {s: alignment.mesh_of(alignment.tidied(s)) for s in {each.sampling for _, each in steps} if s is not None}
    fields = [_field(each, None if each.sampling is None else meshes[each.sampling]) for _, each in steps]
    aligned = align(fields)
    if aligned.moves:
        raise FinefieldError(
            f"The region of {what} moves with '{axis}': {aligned.why}. Keep only the last (--times last)."
        )
    mesh = aligned.mesh
    if (key := (mesh.digest if mesh else "", times.tobytes())) not in made:
        space = None
        if mesh is not None:
            space = Sampling(mesh.points, mesh.axes, mesh.units, mesh.cells, mesh.given_weights, mesh.named_parts)
        made[key] = _extruded(space, times, axis, names.unit("axis", axis))
    return Values(freeze(np.concatenate([aligned.sample(each) for each in fields])), made[key])


def _extruded(space: Sampling | None, times: np.ndarray, axis: str, unit: str) -> Sampling:
    """Every point at every time, with time slowest. Triangles become prisms, so that notches stay."""
    if space is None:
        return Sampling(times[:, None], (axis,), (unit,))
    count, mesh = len(space.points), alignment.mesh_of(space)
    points = np.column_stack([np.tile(space.points, (len(times), 1)), np.repeat(times, count)])
    parts = {name: np.add.outer(count * np.arange(len(times)), rows).ravel() for name, rows in space.parts.items()}
    whole = Sampling(points, (*space.axes, axis), (*space.units, unit), parts=parts)
    if space.weights is not None:
        whole = replace(whole, weights=np.outer(Mesh.of(times).weights, mesh.weights).ravel())
    if (mesh.grid is not None and space.cells is None) or not len(mesh.simplices) or len(times) < 2:
        return whole
    # Cutting each prism in the order of its point numbers makes neighbouring prisms' faces agree.
    base = np.sort(mesh.simplices, axis=1)
    layer = np.vstack([np.hstack([base[:, : cut + 1], base[:, cut:] + count]) for cut in range(base.shape[1])])
    return replace(whole, cells=np.vstack([layer + step * count for step in range(len(times) - 1)]))
