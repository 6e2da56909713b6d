"""Joining results to their designs, by key or by input values, and gathering them into runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from finefield.digits import exact, together
from finefield.errors import FinefieldError
from finefield.io.importing import words
from finefield.io.importing.recipe import TEST
from finefield.io.importing.solutions import Solution, Values
from finefield.study import Note, Run, Study
from finefield.study.arrays import listing

Time = tuple[str, float] | None


@dataclass(eq=False)
class FoundRun:
    """Everything that the files say about one design at one level."""

    name: str
    source: str
    level: str
    inputs: dict[str, float]
    key: str
    row: int | None
    failed: bool = False
    outputs: dict[str, dict[Time, Values]] = field(default_factory=dict)
    replaced: bool = False  # by a later result in the same files
    reason: str = ""  # for either
    kept: bool = False  # whatever the study's screening makes of it
    incidental: bool = False
    doubt: str = ""  # what shows that the solve did not end well
    counted: bool = False  # its times may be iterations
    sources: set[str] = field(default_factory=set)  # all the files with its results


class Unrelated(FinefieldError):
    """A file has nothing in common with the others, so that no answer about it would help."""


class Unlisted(FinefieldError):
    """A run is in no row of the run table, whichever of its columns are inputs."""


def called(result: Solution | FoundRun | Run) -> str:
    """A run's name, with its file's if that is no part of it."""
    return result.name if result.source in result.name else f"{result.source}: '{result.name}'"


class _RunTable:
    """The rows of every table that gives designs."""

    def __init__(self, rows: Sequence[Solution]) -> None:
        self.rows = list(rows)
        self._names = list(dict.fromkeys(name for row in rows for name in row.inputs))
        self._inputs = np.array([[row.inputs.get(name, np.nan) for name in self._names] for row in rows])
        self._levels = np.array([row.level for row in rows])
        self._sources = np.array([row.source for row in rows])
        self._taken: set[tuple[object, ...]] = set()
        self._keys: dict[tuple[str, ...], list[Solution]] = defaultdict(list)
        self._numbers: dict[tuple[str, ...], list[Solution]] = defaultdict(list)
        for row in rows:
            if row.key:
                key = words.tokens(words.stem(row.key))
                self._keys[key].append(row)
                self._numbers[_digits(key)].append(row)

    def by_key(self, result: Solution) -> Solution | None:
        """The row whose key is the result's, or is in its path, or has the same number."""
        path, key = words.tokens(words.stem(result.path)), words.tokens(words.stem(result.key))
        spans = [
            path[start : start + size] for size in range(len(path), 0, -1) for start in range(len(path) - size + 1)
        ]
        candidates = [self._keys.get(span, []) for span in (key, *spans) if span == key or _digits(span) != span]
        # coarse_07 is not the row of fine_07, but run_07 may be.
        spoken = {*path, *key, *words.KEY_WORDS, *words.tokens(result.level)}
        numbered = self._numbers.get(_digits(key), []) if _digits(key) else []
        for rows in (*candidates, [row for row in numbered if spoken.issuperset(words.tokens(words.stem(row.key)))]):
            rows = [row for row in rows if row.source != result.source and _same_level(row.level, result.level)]
            rows = [row for row in rows if row.level == result.level] or rows
            if len({(row.level, *row.inputs.items()) for row in rows}) > 1:
                raise FinefieldError(
                    f"{called(result)} fits several rows of {rows[0].source} ({listing([row.name for row in rows])}). "
                    "Give each run a key of its own, or say which level the file is."
                )
            if rows:
                _check_agreement(result, rows[0])
                return rows[0]
        return None

    def by_inputs(self, result: Solution) -> Solution | None:
        """The closest row whose inputs are the result's, as far as those were rounded."""
        shared = [name for name in self._names if name in result.inputs]
        if not shared:
            return None
        own = np.array([result.inputs[name] for name in shared])
        slack = np.array([result.slack.get(name, 0.0) for name in shared]) + 1e-9 * np.abs(own) + 1e-300
        with np.errstate(over="ignore", invalid="ignore"):
            gaps = (np.abs(self._inputs[:, [self._names.index(name) for name in shared]] - own) / slack).max(axis=1)
        fitting = (gaps <= 1 + 1e-6) & (self._sources != result.source)
        fitting &= np.isin(self._levels, ("", result.level)) | (not result.level)
        rows = [self.rows[index] for index in np.flatnonzero(fitting)]
        others = {frozenset(pair for pair in row.inputs.items() if pair[0] not in shared) for row in rows}
        if len(others) > 1 or len({row.level for row in rows} - {""}) > 1:
            raise FinefieldError(
                f"{called(result)} fits several rows of {rows[0].source}, which differ in their level or other inputs. "
                "Say which level the file is, or put the missing inputs in its name."
            )
        # Two close designs can share a rounded label; they are then kept apart by their order.
        turns = [(result.source, result.time, *row.inputs.values()) for row in rows]
        place = next((index for index, turn in enumerate(turns) if turn not in self._taken), 0)
        self._taken.update(turns[place : place + 1])
        return rows[place] if rows else None

    def by_position(self, results: Sequence[Solution], longer: Collection[str]) -> list[Solution]:
        """The designs of a bare array, which has nothing but its order."""
        first, lists = results[0], defaultdict(list)
        for row in self.rows:
            if _same_level(row.level, first.level):
                lists[row.source].append(row)
        fits = [
            rows for s, rows in lists.items() if len(rows) == len(results) or (s in longer and len(rows) > len(results))
        ]
        fits = [rows for rows in fits if rows[0].level == first.level] or fits
        own = set(words.tokens(first.source))
        likeness = [len(own.intersection(words.tokens(rows[0].source))) for rows in fits]
        fits = [rows for rows, like in zip(fits, likeness, strict=True) if like == max(likeness)]
        if len(fits) == 1:
            return fits[0][: len(results)]
        counts = ", ".join(f"{source} has {len(rows):,}" for source, rows in lists.items())
        if not lists:
            raise FinefieldError(
                f"No column of {first.source} is known as an input, and no other file gives inputs for its "
                f"{len(results):,} rows. Add that level's inputs, or give the columns the inputs' names (--rename)."
            )
        raise FinefieldError(
            f"{first.source} has {len(results):,} rows, and needs one table of inputs with a row for each, but "
            f"{counts}. Check each file's level and number of runs."
        )


def _digits(tokens: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(token for token in tokens if token.isdigit())


def _same_level(one: str, other: str) -> bool:
    return one == other or not one or not other


def _check_agreement(result: Solution, row: Solution) -> None:
    for name, value in result.inputs.items():
        listed = row.inputs.get(name, value)
        if abs(listed - value) > result.slack.get(name, 0.0) * (1 + 1e-6) + 1e-4 * abs(value):
            own, other = together([value, listed], 6)
            raise FinefieldError(
                f"{called(result)} has {name}={own}, but {row.source} gives {other} for '{row.name}'. Correct one."
            )


def _with_designs(solutions: Sequence[Solution], longer: Collection[str]) -> Iterator[Solution]:
    """Each result, with the exact inputs and the level of its row in a run table."""
    table = _RunTable([each for each in solutions if each.row is not None and each.inputs and not each.path])
    bare = defaultdict(list)
    for result in solutions:
        if not result.outputs and not result.failed:
            continue
        if result.row is not None and not (result.inputs or result.key or result.path):
            bare[result.source, result.level].append(result)
            continue
        # A table's own rows are already exact, and its keys may merely count them.
        listed = result.row is not None and bool(result.inputs) and not result.path
        row = None if listed else table.by_key(result)
        row = row or (None if listed and result.level else table.by_inputs(result))
        if row is None and result.row == 0 and not (result.inputs or result.key) and table.rows:
            row = table.by_position([result], ())[0]
        if row is None and not result.inputs:
            if (
                not result.path
                and table.rows
                and not any(table.by_key(e) for e in solutions if e.source == result.source)
            ):
                raise Unrelated(
                    f"{result.source} has no input, and none of its rows, such as '{result.name}', names a run of "
                    f"{table.rows[0].source}. If it is no part of the study, leave it out (--skip)."
                )
            if not table.rows and len(solutions) == 1:
                raise FinefieldError(
                    f"{result.source} holds just one run, and does not give its inputs. If it should hold more, export "
                    "it again. Otherwise add the other runs' files, or name the columns that are inputs (--inputs)."
                )
            where = f"is in no row of {table.rows[0].source}" if table.rows else "does not give its inputs"
            raise (Unlisted if table.rows else FinefieldError)(
                f"{called(result)} {where}. Runs are never paired by their order: give a run table with a column that "
                "names each run's file or folder, or put the inputs in the names, as in a=1.5_b=2.csv."
            )
        yield result if row is None else _joined(result, row)
    for results in bare.values():
        yield from map(_joined, results, table.by_position(results, longer))


def _joined(result: Solution, row: Solution) -> Solution:
    name = row.name if row.key or not result.path else result.name
    level, failed = result.level or row.level, result.failed or row.failed
    result = replace(result, incidental=result.incidental or row.incidental)
    return replace(result, name=name, level=level, inputs=result.inputs | row.inputs, key=row.key, failed=failed)


def design_of(inputs: Mapping[str, float]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((name, f"{value + 0.0:.11g}") for name, value in inputs.items()))


def join(solutions: Sequence[Solution], longer: Collection[str] = ()) -> list[FoundRun]:
    """Gather solutions into runs. A second result for the same design, output and time starts another run."""
    runs: list[FoundRun] = []
    by_design: dict[tuple[object, ...], list[FoundRun]] = defaultdict(list)
    for each in _with_designs(solutions, longer):
        twins = by_design[each.level, design_of(each.inputs)]
        free = [run for run in twins if not any(each.time in run.outputs.get(name, ()) for name in each.outputs)]
        free = [run for run in free if run.key == each.key or not (run.key and each.key)]
        run = free[0] if free else FoundRun(each.name, each.source, each.level, each.inputs, each.key, each.row)
        if not free:
            twins.append(run)
            runs.append(run)
        run.failed |= each.failed
        run.incidental |= each.incidental
        run.sources.add(each.source)
        run.counted |= each.counted
        run.doubt = run.doubt or each.doubt
        for name, values in each.outputs.items():
            run.outputs.setdefault(name, {})[each.time] = values
    return runs


def resumed(runs: Sequence[FoundRun]) -> tuple[list[FoundRun], list[Note]]:
    """A file that gives a few of a run's times again, as after a restart, holds one run. The later values stand."""
    kept: list[FoundRun] = []
    firsts: dict[tuple[object, ...], FoundRun] = {}
    again: dict[str, None] = {}
    for run in runs:
        first = firsts.setdefault((run.source, run.level, run.key, design_of(run.inputs)), run)
        pairs = [(own, first.outputs.get(name, {})) for name, own in run.outputs.items()]
        if (
            run.failed
            or not pairs
            or not all(own.keys() < whole.keys() and next(iter(whole)) not in own for own, whole in pairs)
        ):
            kept.append(run)
            continue
        for own, whole in pairs:
            whole.update(own)
        again[first.name] = None
    text = (
        f"Some times are given twice in {listing(list(again))}, as after a restart, and the later values are taken. "
        "To keep both sides of a jump, give them slightly different times."
    )
    return kept, [Note("assumed", text)] if again else []


def absent(solutions: Sequence[Solution], runs: Sequence[FoundRun], study: Study | None) -> list[Note]:
    """Name the designs that a run table lists, but for which neither a file nor the study has a result."""
    done = {(level, design_of(run.inputs)) for run in runs for level in (run.level, "")}
    missing: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in solutions:
        if row.row is not None and row.inputs and not row.outputs and (row.level, design_of(row.inputs)) not in done:
            missing[row.source, row.level] += [] if study and _has(study, row) else [row.name]
    return [
        Note("absent", f"{source} lists {listing(names, 30)}, but no {level and level + ' '}results came with it.")
        for (source, level), names in missing.items()
        if names
    ]


def _has(study: Study, row: Solution) -> bool:
    design = np.array([[row.inputs.get(name, np.nan) for name in study.input_names]])
    levels = [level for level in (*study.levels, study.test) if level and _same_level(level.name, row.level)]
    return bool(np.isfinite(design).all()) and any(study.space.match(design, each.inputs)[0] >= 0 for each in levels)


def select(runs: Sequence[FoundRun], lists: Mapping[str, tuple[str, np.ndarray]], finest: str) -> list[FoundRun]:
    """Keep the rows that lists of run numbers choose. The test list chooses among the finest level's rows."""
    rows: dict[str, dict[int | None, FoundRun]] = defaultdict(dict)
    for run in runs:
        rows[run.level][run.row] = run
    held_out = set(lists[TEST][1]) if TEST in lists else set()
    kept = [run for run in runs if run.level not in lists and run.row not in held_out]
    for level, (source, numbers) in lists.items():
        pool = rows[level] or rows[finest if level == TEST else level]
        if unknown := [number for number in numbers if number not in pool]:
            absent = exact(unknown[0])
            raise FinefieldError(f"{source} lists run {absent}, which its level lacks. Correct it, or ignore it.")
        kept += [replace(pool[number], level=level) for number in numbers]
    return kept
