"""From users' arrays to runs, with checks on the arguments that make or extend a study."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.limits import MAX_INPUTS, MAX_POINTS, MAX_RUNS
from finefield.study import choices
from finefield.study.arrays import column_names, design_matrix, listing, numbers
from finefield.study.inputs import Input
from finefield.study.mesh import Mesh
from finefield.study.record import Fidelity, Field, Run
from finefield.study.series import TIME, Series, clock_of

_LEVEL_NAMES = {1: ["fine"], 2: ["coarse", "fine"], 3: ["coarse", "middle", "fine"]}


@dataclass(frozen=True)
class Places:
    """Where and when the user says that the values lie, each by output."""

    points: Mapping[str, Any] | None = None
    weights: Mapping[str, Any] | None = None
    times: Mapping[str, Any] | None = None
    time_unit: str = ""

    def by_level(self, outputs: Collection[str], count: int) -> list["Places"]:
        given = {"points": self.points, "weights": self.weights, "times": self.times}
        lists = [
            {o: _per_level(own, count, f"The {what} of '{o}'") for o, own in keyed(each, outputs, what).items()}
            for what, each in given.items()
        ]
        levels = ([{output: own[index] for output, own in each.items()} for each in lists] for index in range(count))
        return [Places(points, weights, times, self.time_unit) for points, weights, times in levels]

    def of(self, output: str) -> tuple[Any, ...]:
        return tuple((each or {}).get(output) for each in (self.points, self.weights, self.times))


def input_names(inputs: Sequence[Any], given: Sequence[str] | None) -> list[str]:
    """The names given, else every name in any level's table, else x1, x2 and so on."""
    if not isinstance(inputs, list | tuple) or not inputs:
        raise FinefieldError("`inputs` must be a list with one table of designs per level, cheapest first.")
    names = [str(name) for name in given] if given is not None else []
    names = names or list(dict.fromkeys(name for table in inputs[::-1] for name in column_names(table) or ()))
    if not names:
        shapes = [choices.cells_of(table).shape for table in inputs]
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


def levels(
    inputs: Sequence[Any],
    names: Sequence[str],
    fields: Mapping[str, Sequence[Any]],
    places: Places,
    costs: Sequence[float] | None,
    level_names: Sequence[str] | None,
    run_names: Sequence[Sequence[str] | None] | None,
) -> tuple[tuple[Fidelity, ...], list[Run]]:
    """The levels of a new study, and all their runs."""
    count = len(inputs)
    if not isinstance(fields, Mapping) or not all(isinstance(output, str) for output in fields):
        raise FinefieldError("`fields` must be a dict from each output's name to a list with one array per level.")
    where = places.by_level(fields, count)
    values = {output: _per_level(arrays, count, f"'{output}'") for output, arrays in fields.items()}
    titles = _per_level(level_names or _LEVEL_NAMES.get(count), count, "`level_names`")
    prices, labels = _per_level(costs, count, "`costs`"), _per_level(run_names, count, "`run_names`")
    fidelities, runs = [], []
    for index, table in enumerate(inputs):
        title = str(titles[index] or f"level {index}")
        x = design_matrix(table, names, f"The inputs of level '{title}'")
        own = {output: each[index] for output, each in values.items()}
        runs += runs_of(index, title, x, own, where[index], labels[index])
        waiting = {} if len(x) else {output: _waiting(where[index], output) for output in fields}
        price = cost(10.0**index if prices[index] is None else prices[index])
        fidelities.append(Fidelity(title, price, {output: mesh for output, mesh in waiting.items() if mesh}))
    return tuple(fidelities), runs


def runs_of(
    level: int,
    title: str,
    designs: np.ndarray,
    fields: Mapping[str, Any],
    places: Places,
    names: Sequence[str] | None,
    first: int = 1,
) -> list[Run]:
    """Runs of one level. An output given as None is one that they lack. Unnamed runs are numbered from `first`."""
    count = len(designs)
    check_count(count, title)
    if names is not None and len(names) != count:
        raise FinefieldError(f"Level '{title}' has {count} runs but {len(names)} run names. Give one name per run.")
    columns = {
        output: _output(data, places, output, count, f"'{output}' at level '{title}'")
        for output, data in fields.items()
        if data is not None
    }
    names = [f"run {first + row}" for row in range(count)] if names is None else names
    return [
        Run(str(name), level, design, {output: each[row] for output, each in columns.items()})
        for row, (name, design) in enumerate(zip(names, designs, strict=True))
    ]


def check_count(count: int, level: str) -> None:
    if count > MAX_RUNS:
        raise FinefieldError(f"A level may have {MAX_RUNS:,} runs, but '{level}' would have {count:,}. Use a subset.")


def _waiting(places: Places, output: str) -> Mesh | None:
    """The mesh for the first runs of a level that has none."""
    points, weights, times = places.of(output)
    space = None if points is None else _mesh(points, weights, 0)
    return space if times is None else _over(space, clock_of(times, TIME, places.time_unit))


def _over(space: Mesh | None, clock: Mesh) -> Mesh:
    return (clock if space is None else Series.over(space.space, clock)).shared()


def for_each_run(times: Any) -> bool:
    return np.iterable(times) and any(isinstance(each, Mesh) or np.ndim(each) for each in times)


def _output(data: Any, places: Places, output: str, count: int, what: str) -> list[Field]:
    points, weights, times = places.of(output)
    if times is None:
        return _fields(data, points, weights, count, what)
    listed = isinstance(data, list | tuple)
    tables = [numbers(each, what) for each in data] if listed else list(np.atleast_1d(numbers(data, what)))
    if len(tables) != count or any(table.ndim not in (1, 2) or not table.size for table in tables):
        found = f"{len(tables)} entries of shape {tables[0].shape}" if tables else "none"
        raise FinefieldError(f"{what} should have (steps, points) for each of {count} runs, but has {found}.")
    firsts = _fields([table[0] for table in tables], points, weights, count, what) if count else []
    if len(steps := list(times) if for_each_run(times) else [times] * count) != count:
        raise FinefieldError(
            f"{what} has {count} runs, but times for {len(steps)}. Give one list, or one for each run."
        )
    clocks = {id(each): clock_of(each, TIME, places.time_unit) for each in {id(t): t for t in steps}.values()}
    fields = []
    for number, (table, first, own) in enumerate(zip(tables, firsts, steps, strict=True), 1):
        if len(table) != len(clock := clocks[id(own)]):
            raise FinefieldError(
                f"{what} has {len(table):,} steps in run {number}, but {len(clock):,} times. "
                "Give each run as (steps, points)."
            )
        fields.append(Field(table.ravel(), _over(first.mesh, clock)))
    return fields


def _fields(data: Any, points: Any, weights: Any, count: int, what: str) -> list[Field]:
    """One output of `count` runs. Values, points and weights are each one array, or a list with an entry a run."""
    if isinstance(data, list | tuple) and len(data) == count and len({np.size(row) for row in data}) > 1:
        rows = [numbers(row, what).ravel() for row in data]
    else:
        array = numbers(data, what)
        if not count and not array.size:
            return []
        if array.ndim < 2:
            array = array.reshape(1, -1) if count == 1 else array.reshape(-1, 1)
        if array.ndim == 3 and isinstance(points, Mesh) and array.shape[1:] == points.shape:
            array = array.reshape(len(array), -1)
        if array.ndim != 2 or len(array) != count or not array.shape[1]:
            hint = "Transpose it." if array.ndim == 2 and array.shape[1] == count else "Give one row per run."
            hint += " If it is (runs, steps, points), give its `times`." * (array.ndim == 3)
            raise FinefieldError(f"{what} should have shape ({count} runs, points), but has {array.shape}. {hint}")
        rows = list(array)
    places, shares = _per_run(points, rows), _per_run(weights, rows)
    meshes: dict[tuple[int, ...], Mesh | None] = {}
    fields = []
    for number, (row, where, sizes) in enumerate(zip(rows, places, shares, strict=True), 1):
        if (key := (id(where), id(sizes), len(row))) not in meshes:
            meshes[key] = _mesh(where, sizes, len(row))
        if (mesh := meshes[key]) is not None and len(mesh) != len(row):
            raise FinefieldError(
                f"{what} has {len(row):,} values in run {number}, but its mesh has {len(mesh):,} points. "
                "Give the coordinates that belong to it."
            )
        fields.append(Field(row, mesh))
    return fields


def _per_run(given: Any, rows: Sequence[np.ndarray]) -> Sequence[Any]:
    """A list of coordinates is for all the runs, unless each of its entries is as long as one run."""
    listed = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim == 3)
    if listed and len(given) == len(rows):
        if any(isinstance(each, Mesh) or np.ndim(each) > 1 for each in given):
            return list(given)
        if all(np.ndim(each) for each in given) and (len(given) != len(rows[0]) or max(map(len, given)) > 3):
            return list(given)
    return [given] * len(rows)


def _mesh(points: Any, weights: Any, count: int) -> Mesh | None:
    if points is None:
        if count > MAX_POINTS:
            raise FinefieldError(f"A field may have {MAX_POINTS:,} points, not {count:,}. Export a coarser sample.")
        return Mesh.numbered(count).weighted(weights).shared() if count > 1 or weights is not None else None
    return (points if isinstance(points, Mesh) else Mesh.of(points)).weighted(weights).shared()


def check_names(names: Sequence[str], outputs: Collection[str]) -> None:
    if both := [name for name in names if name in outputs]:
        raise FinefieldError(f"{listing(both)} is the name of an input and of an output. Rename one.")


def declared(names: Sequence[str], units: Mapping[str, str], bounds: Mapping[str, Any]) -> tuple[Input, ...]:
    """Inputs with their declared ranges. The others start with an empty range, which the runs will widen."""
    ends = {name: numbers(pair, f"The range of '{name}'") for name, pair in bounds.items() if pair is not None}
    for name, pair in ends.items():
        if pair.shape != (2,) or not np.isfinite(pair).all() or pair[0] > pair[1]:
            raise FinefieldError(f"The range of '{name}' must be two numbers, the lower first.")
    ranges = [ends.get(name, (np.inf, -np.inf)) for name in names]
    return tuple(
        Input(name, str(units.get(name) or ""), float(low), float(high))
        for name, (low, high) in zip(names, ranges, strict=True)
    )


def with_codes(
    inputs: Sequence[Any], names: Sequence[str], kinds: Mapping[str, Any]
) -> tuple[list[Any], dict[str, list[str]]]:
    """Each level's table with codes for its words, and the words of each input that has any."""
    tables = [choices.columns_of(table, names) for table in inputs]
    words: dict[str, list[str]] = {}
    for name in names:
        cells = np.concatenate([np.empty(0, dtype=object), *(own[name] for own in tables if _is_text(own.get(name)))])
        declared = str(kinds.get(name)) == "choice" and any(isinstance(cell, str) for cell in cells)
        if declared or choices.are_words(cells):
            words[name] = []
        if (
            name in words
            and name not in kinds
            and choices.name_the_runs(max((t.get(name, cells[:0]) for t in tables), key=len))
        ):
            raise FinefieldError(
                f"The input '{name}' has another word in every run, such as '{cells[0]}'. "
                "If they name the runs, give them as `run_names`."
            )
    read = [choices.as_numbers(table, names, words) for table in inputs]
    return [table for table, _ in read], {
        name: [w for _, own in read[::-1] for w in own.get(name, ())] for name in words
    }


def _is_text(cells: np.ndarray | None) -> bool:
    return cells is not None and cells.dtype.kind in "OUT"
