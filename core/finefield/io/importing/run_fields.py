"""One output of each run as one field on the run's own mesh, over its own times if it has several."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from finefield.errors import FinefieldError
from finefield.io.importing import alignment
from finefield.io.importing.joining import FoundRun, Time
from finefield.io.importing.names import Names
from finefield.io.importing.recipe import Times
from finefield.io.importing.solutions import Sampling, Values
from finefield.study import Field, Mesh, Note, Series
from finefield.study.alignment import align
from finefield.study.arrays import freeze, listing, numbers
from finefield.study.series import clock_of

Steps = tuple[Values, Mesh | None]  # a run's values, flat, on the points of one step; and its times, if it has any


def settle_times(runs: Sequence[FoundRun], times: Times) -> list[Note]:
    """Keep only the last time of each run, if that is asked for, or if no run has more."""
    said = defaultdict(list)  # the outputs that each note is about
    for output in list(dict.fromkeys(name for run in runs for name in run.outputs)):
        having = [run for run in runs if output in run.outputs]
        steps = {time for run in having for time in run.outputs[output] if time}
        if steps and (times == "last" or all(len(run.outputs[output]) == 1 for run in having)):
            for run in having:
                series = run.outputs[output]
                run.outputs[output] = {None: series[max(series, key=lambda time: time[1] if time else -np.inf)]}
            if len(steps) > 1:
                said[f"Only the last '{min(steps)[0]}' of each run is taken"].append(output)
    return [Note("assumed", f"{text}: {listing(outputs)}.") for text, outputs in said.items()]


def fields_of(runs: Sequence[FoundRun], output: str, names: Names, like: Mesh | None) -> dict[FoundRun, Field]:
    """The output of each run that has it. Meshes get the axes of `like`, or else the last level's commonest."""
    found = {run: run.outputs[output] for run in runs if output in run.outputs}
    if bare := [run.name for run, series in found.items() if None in series]:
        if len(bare) < len(found) and any(len(series) > 1 for series in found.values()):
            raise FinefieldError(
                f"'{output}' has no time in {listing(bare)}, but has in other runs. Keep the last time only."
            )
        apart = cache(_factors)
        steps = {run: _of_array(next(iter(series.values())), apart) for run, series in found.items()}
    else:
        steps = {run: _through_time(series, f"'{output}' of {run.name}", names) for run, series in found.items()}
    # A project of format 1 has the time as a coordinate like the others.
    if like is not None and like.clock is None and len(like.axes) > 1:
        steps = {run: _as_coordinate(*each, like) for run, each in steps.items()}
    given = [(run.level, each.sampling) for run, (each, _) in steps.items() if each.sampling is not None]
    if like is not None and like.located:
        frame = like.space.axes, like.space.units
    elif given:
        tidy = {sampling: alignment.tidied(sampling) for sampling in {s for level, s in given if level == given[-1][0]}}
        frames = Counter((tidy[s].axes, tidy[s].units) for level, s in given if level == given[-1][0])
        frame = max(frames, key=lambda each: (frames[each], len(each[0]), each))
    meshes = {s: alignment.mesh_of(alignment.oriented(s, *frame)).shared() for s in dict.fromkeys(s for _, s in given)}
    usual = (like and like.clock) or [clock for _, clock in steps.values()][-1] if steps else None
    return {
        run: _field(each, meshes[each.sampling] if each.sampling else None, clock and usual and _named(clock, usual))
        for run, (each, clock) in steps.items()
    }


def _named(clock: Mesh, like: Mesh) -> Mesh:
    return clock_of(clock.points[:, 0], like.axes[0], like.units[0])


def _field(values: Values, mesh: Mesh | None, clock: Mesh | None = None) -> Field:
    array = numbers(values.array, "The results")
    if mesh is None and len(array) > 1:
        mesh = Mesh.numbered(len(array) // (len(clock) if clock else 1)).shared()
    return Field(array, Series.over(mesh, clock).shared() if mesh and clock else mesh)


def _of_array(values: Values, apart: Callable[[Sampling], tuple[Sampling, Mesh, np.ndarray]]) -> Steps:
    if values.sampling is None or not values.sampling.time:
        return values, None
    space, clock, order = apart(values.sampling)
    return Values(values.array[order], space), clock


def _factors(whole: Sampling) -> tuple[Sampling, Mesh, np.ndarray]:
    """The points of one step of an array, its steps, and the order that puts its values step by step."""
    axis = whole.axes.index(whole.time)
    order, times = np.argsort(whole.points[:, axis], kind="stable"), np.unique(whole.points[:, axis])
    first, others = order[: len(order) // len(times)], [k for k in range(len(whole.axes)) if k != axis]
    if len(order) % len(times) or (whole.points[order, axis] != np.repeat(times, len(first))).any():
        raise FinefieldError(f"The array '{whole.time}' gives a time twice. Give each step once.")
    axes, units = (tuple(names[k] for k in others) for names in (whole.axes, whole.units))
    weights = None if whole.weights is None else whole.weights[order].reshape(len(times), -1).sum(axis=0)
    space = Sampling(whole.points[first][:, others], axes, units, weights=weights)
    return space, clock_of(times, whole.time, whole.units[axis]), order


def _through_time(series: dict[Time, Values], what: str, names: Names) -> Steps:
    """A run's solutions as one field over space and its own times; or, if each is one number, as a plain curve."""
    steps = sorted(((time, each) for time, each in series.items() if time), key=lambda step: step[0][1])
    axis, values = steps[0][0][0], [each for _, each in steps]
    if not np.isfinite([time[1] for time, _ in steps]).all():
        raise FinefieldError(f"A step of {what} has no '{axis}'. Fill it in, or remove its rows.")
    clock = clock_of([time[1] for time, _ in steps], axis, names.unit("axis", axis))
    if all(len(each.array) == 1 for each in values):
        curve = Sampling(clock.points, clock.axes, clock.units)
        return Values(freeze(np.concatenate([each.array for each in values])), curve), None
    if len({(id(each.sampling), len(each.array)) for each in values}) == 1:
        return Values(freeze(np.concatenate([each.array for each in values])), values[0].sampling), clock
    samplings = dict.fromkeys(each.sampling for each in values)
    meshes = {s: alignment.mesh_of(alignment.tidied(s)).shared() for s in samplings if s is not None}
    fields = [_field(each, meshes[each.sampling] if each.sampling else None) for each in values]
    if (aligned := align(fields)).moves:
        raise FinefieldError(
            f"The region of {what} moves with '{axis}': {aligned.why}. Keep only the last (--times last)."
        )
    mesh, rows = aligned.mesh, freeze(np.concatenate([aligned.sample(each) for each in fields]))
    space = next((s for s, own in meshes.items() if own is mesh), None)
    if space is None and mesh is not None and mesh.located:
        space = Sampling(mesh.points, mesh.axes, mesh.units, mesh.cells, mesh.given_weights, mesh.named_parts)
    return Values(rows, space), clock


def _as_coordinate(values: Values, clock: Mesh | None, like: Mesh) -> Steps:
    if clock is None or values.sampling is None or clock.axes[0] not in like.axes:
        return values, clock
    whole = Series.over(alignment.mesh_of(alignment.tidied(values.sampling)), clock)
    return Values(values.array, Sampling(whole.points, whole.axes, whole.units)), None
