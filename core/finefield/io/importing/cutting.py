"""Cutting tables and solver exports into solutions, by the roles of their columns."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from finefield.errors import FinefieldError
from finefield.io.formats import Column, PointData, Table
from finefield.io.importing import paths, wide, words
from finefield.io.importing.files import Group, Item
from finefield.io.importing.names import Names
from finefield.io.importing.recipe import TEST, FileChoices, Kind, Role
from finefield.io.importing.resolution import Counts
from finefield.io.importing.solutions import Sampling, Solution, Values
from finefield.io.importing.variables import found_name
from finefield.limits import MAX_RUNS
from finefield.study.choices import word_of

_FAILURES = {"failed", "fail", "failure", "error", "diverged", "crashed", "timeout", "aborted", "not", "unconverged"}
_PENDING = {"run", "yet", "started", "submitted"}  # after "not"
_KILLED = {"killed", "cancelled", "canceled", "preempted", "interrupted"}
_INCIDENTS = _KILLED | {"pending", "queued", "running", "waiting", "skipped", "licence", "license", "unreadable"}
_LABEL_ROUNDING = 1e-4  # COMSOL's labels keep five digits


def _says_failed(heading: str, cell: object) -> bool:
    said = words.tokens(words.cell_text(cell))
    # Under "status", 0 is the exit code of a run that went well.
    if words.tokens(heading) == ("converged",) and said in [("no",), ("n",), ("false",), ("0",)]:
        return True
    if said[:1] == ("not",) and _PENDING.intersection(said):
        return False
    return said[:1] != ("no",) and bool((_FAILURES | _KILLED).intersection(said))


def _says_incidental(cell: object) -> bool:
    """Whether a status gives a reason for having no result that has nothing to do with the design."""
    said = words.tokens(words.cell_text(cell))
    return bool(_INCIDENTS.intersection(said) or (said[:1] == ("not",) and _PENDING.intersection(said)))


def _blank(columns: Collection[np.ndarray], rows: slice | np.ndarray) -> bool:
    return bool(columns) and all(np.isnan(values[rows]).all() for values in columns)


def _telling_apart(values: np.ndarray) -> int:
    """The digits for runs' names: six, unless different values would then read alike."""
    distinct = np.unique(values).tolist()
    return next((n for n in range(6, 12) if len({f"{value:.{n}g}" for value in distinct}) == len(distinct)), 12)


@dataclass(frozen=True)
class Cutter:
    """Cuts one file of a group. `locate(level, output, size)` finds coordinates that are in another file."""

    item: Item
    part: FileChoices
    names: Names
    levels: Mapping[str, str]
    locate: Callable[[str, str, int], Sampling | None]

    def solutions(self, group: Group) -> list[Solution]:
        base, data = self._from_path(group), self.item.data
        if isinstance(data, PointData):
            found = list(self._exported(data, base))
        elif not isinstance(data, Table):
            raise FinefieldError(f"{self.item.label} is a bare array, with no columns. Say what it holds.")
        elif self._having("field"):
            found = list(self._long(data, base))
        else:
            found = list(self._by_run(data, base) if self._having("coordinate") else self._rows(data, base))
        several = len({(each.key, *each.inputs.values()) for each in found}) > 1
        rows = any(each.row is not None for each in found)
        listing = bool(self._having("input", "key")) and not self.item.of_a_run
        if several or (rows and (listing or (len(found) > 1 and not self._having("time")))):
            return found
        return [replace(each, name=self.item.source, path=self.item.path) for each in found]

    def _having(self, *roles: Role) -> list[Column]:
        return [column for column in self.item.columns if self.part.columns.get(column.name) in roles]

    def _numbers(self, kind: Kind, column: Column) -> tuple[str, np.ndarray]:
        """A column's name and values in the study's terms."""
        found = found_name(column.name, self.part)
        found = words.axis_name(found) if kind == "axis" else found
        unit = self.part.units.get(column.name, column.unit)
        values = column.exact if isinstance(column, Counts) and kind != "axis" else column.values
        return self.names.name(kind, found), self.names.convert(kind, found, values, unit, self.item.label)

    def _level(self, cell: object, default: str) -> str:
        label = words.level_label(words.cell_text(cell))
        return default if default == TEST or not label else self.levels.get(label, label)

    def _from_path(self, group: Group) -> Solution:
        """What the file's name says about everything in it."""
        level = self.part.level or ""
        base = Solution(self.item.label, self.item.label, self.levels.get(level, level))
        base = replace(base, doubt=self.item.doubt, counted=self.item.counted)
        for slot in group.slots:
            role, text = self.part.columns[slot.name], slot.texts[group.items.index(self.item)]
            if role == "key":
                base = replace(base, key=text)
            elif role == "level":
                base = replace(base, level=self._level(text, base.level))
            elif role in ("input", "time") and not text.startswith("about"):
                written = Column(slot.name, np.array([paths.number(text), paths.rounding(text)]), slot.unit)
                name, (value, slack) = self._numbers("input" if role == "input" else "axis", written)
                if name in self.names.words and role == "input":
                    base = replace(base, inputs=base.inputs | {name: self.names.codes(name, np.array([text]))[0]})
                elif role == "time":
                    base = replace(base, time=(name, value))
                else:
                    base = replace(base, inputs=base.inputs | {name: value}, slack=base.slack | {name: slack})
        return base

    def _described(self, base: Solution, rows: np.ndarray, rounded: bool = False) -> Iterator[Solution]:
        """A solution for each of these rows, with its inputs, time, key and level, but no outputs yet."""
        columns = {self.names.name("input", found_name(c.name, self.part)): c for c in self._having("input")}
        worded = {name: column.values for name, column in columns.items() if name in self.names.words}
        inputs = {
            name: self.names.codes(name, column.values) if name in worded else self._numbers("input", column)[1]
            for name, column in columns.items()
        }
        times = [self._numbers("axis", column) for column in self._having("time")]
        if len(times) + (base.time is not None) > 1:
            raise FinefieldError(f"{self.item.label}: only one column can be the time. Make the others inputs.")
        keys, levels, states = (self._having(role) for role in ("key", "level", "status"))
        digits = {name: _telling_apart(inputs[name][rows]) for name in list(inputs)[:6]}
        for row in rows:
            own = {name: float(values[row]) for name, values in inputs.items()}
            slack = {
                name: _LABEL_ROUNDING * abs(value) for name, value in own.items() if rounded and name not in worded
            }
            key = words.cell_text(keys[0].values[row]) if keys else base.key
            said = {
                name: word_of(worded[name][row]) if name in worded else f"{own[name]:.{count}g}"
                for name, count in digits.items()
            }
            label = ", ".join(map("=".join, said.items()))
            yield replace(
                base,
                name=(f"run {key}" if key.isdigit() else key) if keys and key else f"{self.item.source}: {label}",
                level=self._level(levels[0].values[row], base.level) if levels else base.level,
                inputs=base.inputs | own,
                slack={name: gap for name, gap in base.slack.items() if name not in own} | slack,
                key=key,
                time=(times[0][0], float(times[0][1][row])) if times else base.time,
                failed=any(_says_failed(column.name, column.values[row]) for column in states),
                incidental=any(_says_incidental(column.values[row]) for column in states),
            )

    def _sampling(self, rows: slice | np.ndarray = slice(None)) -> Sampling | None:
        axes = dict(self._numbers("axis", column.take(rows)) for column in self._having("coordinate"))
        if not axes:
            return None
        points = np.column_stack(list(axes.values()))
        if not np.isfinite(points).all():
            raise FinefieldError(f"{self.item.label}: a point has no coordinates. Fill them in, or remove its row.")
        weights = [self._numbers("output", column)[1].ravel()[rows] for column in self._having("weight")]
        units = tuple(self.names.unit("axis", axis) for axis in axes)
        return Sampling(points, tuple(axes), units, weights=weights[0] if weights else None)

    def _exported(self, data: PointData, base: Solution) -> Iterator[Solution]:
        groups: dict[tuple[Role, ...], tuple[Column, ...]] = {
            ("input", "time", "key", "level"): data.parameters,
            ("coordinate",): data.coordinates,
            ("field", "scalar", "weight"): data.fields,
        }
        for roles, columns in groups.items():
            for column in columns:
                if self.part.columns[column.name] not in (*roles, "ignored"):
                    raise FinefieldError(f"{self.item.label}: '{column.name}' can be {', '.join(roles)} or ignored.")
        sampling = self._sampling() if data.size > 1 else None
        if sampling is not None:
            weights = sampling.weights
            if weights is None and data.weights is not None and data.cells is None:
                weights = data.weights * self._measure_scale(data, sampling)
            support = None if data.support is None else self._support(data.support, sampling)
            sampling = replace(sampling, cells=data.cells, weights=weights, parts=data.parts, support=support)
        outputs = dict(self._numbers("output", column) for column in self._having("field", "scalar"))
        for row, solution in enumerate(self._described(base, np.arange(data.solutions), data.rounded)):
            yield replace(solution, outputs={name: Values(values[row], sampling) for name, values in outputs.items()})

    def _support(self, nodes: PointData, centres: Sampling) -> Sampling:
        columns = {column.name: column for column in nodes.coordinates}
        axes = [self._numbers("axis", columns[each.name])[1] for each in self._having("coordinate")]
        points = np.column_stack(axes)
        return Sampling(points, centres.axes, centres.units, nodes.cells, parts=nodes.parts, owners=nodes.owners)

    def _measure_scale(self, data: PointData, sampling: Sampling) -> float:
        """What a change of length unit does to the cells' sizes."""
        before = np.array([np.ptp(column.values) for column in self._having("coordinate")])
        return float(np.prod(np.ptp(sampling.points, axis=0)[before > 0] / before[before > 0]))

    def _long(self, table: Table, base: Solution) -> Iterator[Solution]:
        """A row for each point, of one run or of many."""
        blocks = self._blocks(len(table))
        usual = int(np.median([len(rows) for rows in blocks]))
        blocks = [each for rows in blocks for each in self._repeats(rows, usual)]
        fields = dict(self._numbers("output", column) for column in self._having("field"))
        scalars = dict(self._numbers("output", column) for column in self._having("scalar"))
        coordinates = [column.values for column in self._having("coordinate") if column.numeric]
        placing = [column.values for column in self._having("coordinate", "weight")]
        latest: dict[int, tuple[slice | np.ndarray, Sampling | None]] = {}
        for block, solution in zip(blocks, self._described(base, np.array([rows[0] for rows in blocks])), strict=True):
            rows = slice(block.start, block.stop) if isinstance(block, range) else block
            # A run that gave nothing is often a row with only its inputs.
            if _blank(coordinates, rows) and (solution.failed or _blank(fields.values(), rows)):
                yield replace(solution, failed=True)
                continue
            # Runs on the same points share them, so that later steps look at each mesh once.
            earlier, sampling = latest.get(len(block), (rows, None))
            if sampling is None or not all(np.array_equal(values[rows], values[earlier]) for values in placing):
                _, sampling = latest[len(block)] = rows, self._sampling(rows)
            outputs = {
                name: Values(values[rows], sampling or self.locate(solution.level, name, len(block)))
                for name, values in fields.items()
            }
            for name, values in scalars.items():
                if len(Column(name, values[rows]).changes) > 1:
                    raise FinefieldError(f"{self.item.label}: '{name}' varies within a run. Mark it as a field.")
                outputs[name] = Values(values[rows][:1].copy())
            yield replace(solution, outputs=outputs)

    def _blocks(self, length: int) -> list[range | np.ndarray]:
        """The rows of each solution. They mostly lie together, so only the first of each stretch is compared."""
        labels = self._having("key", "level", "input", "time")
        starting = np.zeros(length, bool)
        starting[0] = True
        for column in labels:
            starting[column.changes] = True
        if len(starts := np.flatnonzero(starting)) == 1:
            return [range(length)]
        frame = pd.DataFrame({column.name: column.values[starts] for column in labels} | {"": np.zeros(len(starts))})
        for column in self._having("level"):  # "Fine" and "fine" are one level
            frame[column.name] = frame[column.name].map({c: self._level(c, "") for c in frame[column.name].unique()})
        owners = frame.groupby(list(frame), sort=False, dropna=False).ngroup().to_numpy()
        self._check_count(owners.max() + 1)
        if owners.max() + 1 == len(starts):
            return [range(*ends) for ends in itertools.pairwise([*starts, length])]
        owners = np.repeat(owners, np.diff(starts, append=length))
        return [*np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])]

    def _repeats(self, rows: range | np.ndarray, usual: int) -> list[range | np.ndarray]:
        """Part a design that was run twice, which shows as twice the usual rows with every point repeated."""
        if usual == 1 and self._having("time") and not self._having("coordinate"):  # a history gives a time again
            return [range(row, row + 1) for row in rows]
        if len(rows) < 2 * usual or not self._having("coordinate"):
            return [rows]
        own = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
        points = [column.values[own] for column in self._having("coordinate")]
        if np.logical_and.reduce([values == values[0] for values in points]).sum() < 2:  # merely a finer mesh
            return [rows]
        turn = pd.Series(points[0]).groupby(points, dropna=False).cumcount().to_numpy()
        counts = np.bincount(turn)
        return [np.asarray(rows)[turn == each] for each in range(len(counts))] if counts[0] == counts[-1] else [rows]

    def _families(self, table: Table) -> Iterator[tuple[wide.NumberedColumns, str, np.ndarray]]:
        for family in wide.families(table):
            if self.part.columns.get(family.name) == "field":
                found = family.output or self.part.output or "output"
                unit = self.part.units.get(family.name, family.members[0].unit)
                values = self.names.convert("output", found, family.values, unit, self.item.label)
                yield family, self.names.name("output", found), values
            elif self.part.columns.get(family.name, "ignored") != "ignored":
                raise FinefieldError(f"{self.item.label}: the columns '{family.name}' can be a field or ignored.")

    def _by_run(self, table: Table, base: Solution) -> Iterator[Solution]:
        """A row for each point and a column for each run."""
        sampling = self._sampling()
        for family, name, values in self._families(table):
            for member, column in zip(family.members, values.T, strict=True):
                yield replace(base, name=member.name, key=member.name, outputs={name: Values(column, sampling)})

    def _rows(self, table: Table, base: Solution) -> Iterator[Solution]:
        """A row for each run."""
        self._check_count(len(table))
        scalars = dict(self._numbers("output", column) for column in self._having("scalar"))
        fields = list(self._families(table))
        own = {
            name: Sampling(family.numbers[:, None], (axis,), (self.names.unit("axis", axis),))
            for family, name, _ in fields
            if family.axis and (axis := self.names.name("axis", family.axis))
        }
        # A result that no row has yet is ignored, but may still say "failed".
        results = [
            *self._having("scalar"),
            *(c for c in self._having("ignored") if c.numeric and np.isnan(c.values).all()),
        ]
        said = [column.failed for column in results if column.failed is not None and not self._having("time")]
        for row, solution in enumerate(self._described(base, np.arange(len(table)))):
            failed = solution.failed or any(marks[row] for marks in said)
            outputs = {name: Values(values[row : row + 1]) for name, values in scalars.items()}
            for _, name, values in fields:
                outputs[name] = Values(values[row], self.locate(solution.level, name, values.shape[1]) or own.get(name))
            name = solution.name if self._having("key") else f"{self.item.source}, run {row + 1}"
            yield replace(solution, name=name, outputs=outputs, row=row, failed=failed)

    def _check_count(self, count: int) -> None:
        """Refuse, before cutting it up, a table that no choice of levels could fit in a study."""
        if count > MAX_RUNS * (100 if self._having("time") else len(self.levels) + 1 if self._having("level") else 1):
            raise FinefieldError(
                f"{self.item.label} would give {count:,} runs, and a level may have {MAX_RUNS:,}. "
                "If its rows are points, mark its coordinate and field columns."
            )
