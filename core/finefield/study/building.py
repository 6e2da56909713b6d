"""Checks on the arguments that make or extend a study."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.limits import MAX_INPUTS, MAX_RUNS
from finefield.study.arrays import column_names, design_matrix, freeze, listing, numbers
from finefield.study.cleaning import drop_failures, merge_repeats, raw_level
from finefield.study.mesh import Mesh
from finefield.study.parts import Input, Level, Note

_LEVEL_NAMES = {1: ["fine"], 2: ["coarse", "fine"], 3: ["coarse", "middle", "fine"]}


def input_names(inputs: Sequence[Any], given: Sequence[str] | None) -> list[str]:
    """The names given, else every name in any level's table, else x1, x2 and so on."""
    if not isinstance(inputs, list | tuple) or not inputs:
        raise FinefieldError("`inputs` must be a list with one table of designs per level, cheapest first.")
    names = [str(name) for name in given] if given is not None else []
    names = names or list(dict.fromkeys(name for table in inputs[::-1] for name in column_names(table) or ()))
    if not names:
        shapes = [numbers(table, "The inputs").shape for table in inputs]
        names = [f"x{j + 1}" for j in range(max(shape[1] if len(shape) > 1 else 1 for shape in shapes))]
    if not 1 <= len(names) <= MAX_INPUTS:
        raise FinefieldError(f"A study has 1 to {MAX_INPUTS} inputs, not {len(names):,}. Is each run a row?")
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise FinefieldError(f"Two inputs are named {listing(repeated)}. Rename one.")
    return names


def keyed(mapping: Mapping[str, Any] | None, known: Collection[str], what: str) -> dict[str, Any]:
    """An optional dict whose keys must all be known."""
    if mapping is not None and not isinstance(mapping, Mapping):
        raise FinefieldError(f"`{what}` must be a dict keyed by name, such as {listing(list(known), 2)}.")
    if unknown := [key for key in mapping or {} if key not in known]:
        raise FinefieldError(f"`{what}` names {listing(unknown)}, but the study has {listing(list(known))}.")
    return dict(mapping or {})


def cost(value: Any) -> float:
    number = numbers(value, "A level's cost")
    if number.size != 1 or not 0 < number.item() < np.inf:
        raise FinefieldError(f"A level's cost must be a positive number, not {value}.")
    return float(number.item())


def _per_level(items: Any, count: int, what: str) -> list[Any]:
    if items is None:
        return [None] * count
    if isinstance(items, str | Mapping) or not hasattr(items, "__len__") or len(items) != count:
        raise FinefieldError(f"{what} must be a list with one entry for each of the {count} levels, cheapest first.")
    return list(items)


def _mesh(points: Any, weights: Any, values: Any) -> Mesh | None:
    if points is None:
        return None if weights is None else Mesh.numbered(np.shape(values)[-1]).weighted(weights)
    return (points if isinstance(points, Mesh) else Mesh.of(points)).weighted(weights)


def levels(
    inputs: Sequence[Any],
    names: Sequence[str],
    fields: Mapping[str, Sequence[Any]],
    points: Mapping[str, Any] | None,
    weights: Mapping[str, Any] | None,
    costs: Sequence[float] | None,
    level_names: Sequence[str] | None,
    run_names: Sequence[Sequence[str] | None] | None,
) -> tuple[tuple[Level, ...], list[Note]]:
    """Every level of a new study, without its failed runs."""
    count = len(inputs)
    if not isinstance(fields, Mapping) or not all(isinstance(output, str) for output in fields):
        raise FinefieldError("`fields` must be a dict from each output's name to a list with one array per level.")
    _check_outputs(names, fields)
    points, weights = keyed(points, fields, "points"), keyed(weights, fields, "weights")
    values, meshes = {}, {}
    for output, arrays in fields.items():
        values[output] = _per_level(arrays, count, f"'{output}'")
        where = _per_level(points.get(output), count, f"The points of '{output}'")
        sizes = _per_level(weights.get(output), count, f"The weights of '{output}'")
        meshes[output] = list(map(_mesh, where, sizes, values[output]))
    titles = _per_level(level_names or _LEVEL_NAMES.get(count), count, "`level_names`")
    prices, runs = _per_level(costs, count, "`costs`"), _per_level(run_names, count, "`run_names`")
    built, notes = [], []
    for index, table in enumerate(inputs):
        title = str(titles[index] or f"level {index}")
        raw = raw_level(
            title,
            cost(10.0**index if prices[index] is None else prices[index]),
            design_matrix(table, names, f"The inputs of level '{title}'"),
            {output: arrays[index] for output, arrays in values.items()},
            {output: each[index] for output, each in meshes.items()},
            runs[index],
        )
        level, found = drop_failures(raw)
        built.append(level)
        notes += found
    return tuple(built), notes


def _check_outputs(names: Sequence[str], outputs: Collection[str]) -> None:
    if both := [name for name in names if name in outputs]:
        raise FinefieldError(f"{listing(both)} is the name of an input and of an output. Rename one.")


def declared(names: Sequence[str], units: Mapping[str, str], bounds: Mapping[str, Any]) -> tuple[Input, ...]:
    """Inputs with their declared ranges. The others start with an empty range, which the runs will widen."""
    ends = {name: numbers(pair, f"The range of '{name}'") for name, pair in bounds.items()}
    for name, pair in ends.items():
        if pair.shape != (2,) or not np.isfinite(pair).all() or pair[0] > pair[1]:
            raise FinefieldError(f"The range of '{name}' must be two numbers, the lower first.")
    ranges = [ends.get(name, (np.inf, -np.inf)) for name in names]
    return tuple(
        Input(name, str(units.get(name) or ""), float(low), float(high))
        for name, (low, high) in zip(names, ranges, strict=True)
    )


def frame(inputs: Sequence[Input]) -> tuple[np.ndarray, np.ndarray]:
    """Each input's origin and scale. A fixed input is scaled by its own size."""
    spans = [(abs(each.low) or 1.0) if each.fixed else each.high - each.low for each in inputs]
    return np.array([each.low for each in inputs]), np.array(spans)


def settle(inputs: Sequence[Input], given: Sequence[Level]) -> tuple[tuple[Input, ...], tuple[Level, ...], list[Note]]:
    """Widen the ranges to hold every run, and merge repeats."""
    runs = np.vstack([level.inputs for level in given])
    inputs = tuple(
        replace(each, low=float(column.min(initial=each.low)), high=float(column.max(initial=each.high)))
        for each, column in zip(inputs, runs.T, strict=True)
    )
    if any(each.low > each.high for each in inputs):
        raise FinefieldError("The study has no usable run. Add runs, or give the range of every input.")
    merged = [merge_repeats(level, frame(inputs)[1]) for level in given]
    return inputs, tuple(level for level, _ in merged), [note for _, notes in merged for note in notes]


def _further_runs(
    old: Level, names: Sequence[str], outputs: Collection[str], inputs: Any, fields: Mapping[str, Any], runs: Any
) -> tuple[Level, list[Note]]:
    """Runs on the meshes of `old`."""
    _check_outputs(names, outputs)
    if set(fields) != set(outputs):
        raise FinefieldError(f"The runs must have the outputs {listing(list(outputs))}, not {listing(list(fields))}.")
    x = design_matrix(inputs, names, f"The inputs of level '{old.name}'")
    new = raw_level(old.name, old.cost, x, fields, old.meshes, runs, first=len(old) + len(old.failed) + 1)
    for output, values in old.values.items():
        if len(new) and new.values[output].shape[1] != values.shape[1]:
            raise FinefieldError(f"'{output}' is a single number at level '{old.name}'. Give one value per run.")
    return drop_failures(new, old)


def extend(
    old: Level,
    names: Sequence[str],
    outputs: Collection[str],
    inputs: Any,
    fields: Mapping[str, Any],
    points: Mapping[str, Any] | None,
    runs: Sequence[str] | None,
) -> tuple[Level, list[Note]]:
    """A level with more runs."""
    meshes = {output: _mesh(each, None, None) for output, each in keyed(points, outputs, "points").items()}
    if not len(old):
        old = replace(old, meshes=old.meshes | meshes, values={})
    for output, mesh in meshes.items():
        if mesh is not None and ((own := old.meshes[output]) is None or not own.same_as(mesh)):
            raise FinefieldError(
                f"The new runs of '{output}' are not on the mesh of level '{old.name}'. Resample them."
            )
    new, notes = _further_runs(old, names, outputs, inputs, fields, runs)
    if len(old) + len(new) > MAX_RUNS:
        raise FinefieldError(f"A level may have {MAX_RUNS:,} runs, and these would make {len(old) + len(new):,}.")
    failed = freeze(np.vstack([old.failed, new.failed]))
    if not len(old) or not len(new):
        return replace(old if len(old) else new, failed=failed), notes
    values = {output: freeze(np.vstack([array, new.values[output]])) for output, array in old.values.items()}
    joined = freeze(np.vstack([old.inputs, new.inputs]))
    return replace(old, inputs=joined, values=values, runs=old.runs + new.runs, failed=failed), notes


def test_runs(
    fine: Level, names: Sequence[str], outputs: Collection[str], inputs: Any, fields: Mapping[str, Any], runs: Any
) -> tuple[Level, list[Note]]:
    """Runs to score against, on the fine level's meshes."""
    if not len(fine):
        raise FinefieldError("Test runs need fine training runs beside them. Add those first.")
    count = len(design_matrix(inputs, names, "The inputs of the test runs"))
    runs = [f"test {row + 1}" for row in range(count)] if runs is None else runs
    return _further_runs(replace(fine, name="test"), names, outputs, inputs, fields, runs)
