"""The sets of runs that could be levels, each under the label that its files give it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from finefield.io.formats import Column, PointData
from finefield.io.importing import resolution, wide, words
from finefield.io.importing.files import MESH_SIZE, MOST_LEVELS, Group, Item
from finefield.io.importing.recipe import TEST, FileChoices
from finefield.units import is_length

_CELL_SIZE = re.compile(rf"(?i)({'|'.join(sorted(words.LEVEL_WORDS))})[ _=-]?[\d.]+[ _]?[cmuµn]m(?![a-z])")
_VALUE = re.compile(r"=(\*|[-+]?\d+(\.\d+)?)[^\W\d_]*")
_BATCHES = {"batch", "part", "chunk"}


@dataclass
class RunSet:
    """The runs that share a label."""

    shown: str  # as the files spell it
    heading: str = ""  # the column, or the word in a path, that a number belongs to
    by_cell_size: bool = False
    by_points: bool = False  # nothing but the size of their mesh sets them apart
    files: list[str] = field(default_factory=list)  # that hold nothing else
    counts: Counter[str] = field(default_factory=Counter)  # of runs, by output
    points: int = 0

    @property
    def runs(self) -> int:
        return max(self.counts.values(), default=0)

    def add(self, item: Item, part: FileChoices, share: float = 1.0) -> None:
        runs, points = _shape(item, part)
        self.points = max(self.points, points)
        for output in part.having("field", "scalar") or [(part.use == "values" and part.output) or ""]:
            self.counts[output.casefold()] += max(1, round(runs * share))


def has_results(part: FileChoices) -> bool:
    return part.use == "values" or (part.use == "columns" and bool(part.having("field", "scalar")))


def numbered_level(group: Group, groups: Sequence[Group]) -> str:
    """The level of `Y{2}`, or of `inputs2` beside `inputs1`."""
    name = group.segments[-1]
    if not group.plain or not (found := re.fullmatch(r"(.*?)(\{(\d+)\}|(\d+))", name)):
        return ""
    if found[3]:
        return f"level {found[3]}"
    twins = [other for other in groups if re.fullmatch(re.escape(found[1]) + r"\d+", other.segments[-1])]
    return f"level {int(found[4])}" if len({twin.segments[-1] for twin in twins}) > 1 else ""


def of_paths(groups: Sequence[Group], adding: bool) -> dict[Group, str | None]:
    """The label that each group's path gives: "" if none, and None for test runs below the finest level."""
    # A folder that holds everything, such as fine_tuning, is a title unless it is nothing but a level.
    folders = [set(group.pattern.split("/")[:-1]) for group in groups]
    shared = set.intersection(*folders) if folders and not adding else set()
    titles = {name for name in shared if words.subject(name, words.PLAN_WORDS)}
    segments = {group: [each for each in group.segments if each not in titles] for group in groups}
    stated = {group: words.level_in(segments[group]) or numbered_level(group, groups) for group in groups}
    hints = {group: words.weak_level(segments[group]) for group in groups if not stated[group]}
    stated |= hints if len(set(hints.values()) - {""}) > 1 else {}
    tests = [group for group in groups if any(words.TEST_WORDS.intersection(words.tokens(s)) for s in group.segments)]
    if len(tests) == len(groups) and not adding:
        own = {group: [each for each in group.segments if each not in shared] for group in groups}
        tests = [group for group in tests if any(words.TEST_WORDS.intersection(words.tokens(s)) for s in own[group])]
        if len(tests) == len(groups):
            tests = [group for group in tests if words.TEST_WORDS.intersection(words.tokens(group.segments[-1]))]
        tests = [] if len(tests) == len(groups) else tests
    finest = max(filter(None, stated.values()), key=lambda s: (words.rank(s), words.level_number(s) or 0), default="")
    labels: dict[Group, str | None] = dict(stated)
    return labels | {group: TEST if stated[group] in ("", finest) else None for group in tests}


def with_level_columns(
    group: Group, part: FileChoices, chosen: FileChoices, answer: Sequence[str], told: bool
) -> FileChoices:
    """The part with at most one column, or number in its names, that gives each run's level.

    `told` says that a run table gives the levels.
    """
    columns = dict(part.columns)
    given = [name for name in part.having("level") if name not in chosen.columns]
    by_mesh = MESH_SIZE in columns and bool(part.having("field")) and not told
    if part.level in (*words.RANKS, TEST):  # in a file that is named for its level, a mesh size is a remark
        text = [column.name for column in group.first.columns if not column.numeric]
        columns |= {name: "ignored" for name in given if name not in text and words.tokens(name) != ("level",)}
    elif part.use == "columns" and not part.having("level") and not part.level:
        free = replace(part, columns=part.columns | dict.fromkeys(chosen.columns, "status"))  # the user's roles stand
        found = _answered(group, free, answer) or ("" if told or not has_results(part) else _splitter(group, free))
        found = found or (MESH_SIZE if by_mesh and MESH_SIZE not in chosen.columns else "")
        columns |= {found: "level"} if found else {}
    return replace(part, columns=columns)


def _answered(group: Group, part: FileChoices, answer: Sequence[str]) -> str:
    """The column whose values the user has named as the levels."""
    named = {word.casefold() for entry in answer for word in entry.split("+")}
    for column in group.first.columns if named else ():
        if part.columns.get(column.name) in ("ignored", "scalar") and column.values.ndim == 1:
            cells = pd.unique(column.values[column.changes])[: len(named) + 1]
            if {words.cell_text(cell).casefold() for cell in cells} <= named:
                return column.name
    return ""


def _splitter(group: Group, part: FileChoices) -> str:
    """Whatever else differs between these runs, and is no input."""
    for slot in group.slots:
        role, few = part.columns[slot.name], 1 < len(set(slot.texts)) <= MOST_LEVELS
        if slot.name == MESH_SIZE or not few or role not in ("ignored", "key") or slot.name.lower() in _BATCHES:
            continue
        if resolution.is_size(slot.name) or (role == "ignored" and not group.first.of_a_run) or slot.assigned:
            own = words.named_role(slot.name) in ("key", "time") or slot.name.endswith(("'", " in the name"))
            if not own:
                return slot.name
    for column in group.first.columns:
        sized = part.columns.get(column.name) == "scalar" and resolution.is_size(column.name)
        if sized and 1 < len(pd.unique(column.values.ravel())) <= min(MOST_LEVELS, len(column.values) / 2):
            return column.name
    return ""


def with_file_labels(parts: Mapping[Group, FileChoices]) -> dict[Group, str]:
    """Labels for results that nothing places. Further outputs of the same runs, or further single runs, share one."""
    sets: dict[str, tuple[RunSet, Group]] = {}
    labels = {}
    for group, part in parts.items():
        own = RunSet("")
        for item in group.items:
            own.add(item, part)
        for label, (other, first) in sets.items():  # noqa: B007
            if _VALUE.sub("=", group.label) == _VALUE.sub("=", first.label):  # d=500um and d=1mm
                break
            if own.counts.keys() & other.counts.keys():
                alike = max(own.points, other.points) < 1.7 * min(own.points, other.points)
                if alike and own.runs == 1 == len(first.items) == _shape(first.first, parts[first])[0]:
                    break
            elif abs(own.runs - other.runs) <= 0.2 * other.runs:
                break
        else:
            label = words.stem(group.pattern) + (f": {group.first.name}" if group.first.name else "")
            label = group.label if label in sets else label
            sets[label] = RunSet(label), group
        sets[label][0].counts += own.counts
        sets[label][0].points = max(sets[label][0].points, own.points)
        labels[group] = label
    return labels


def run_sets(parts: Mapping[Group, FileChoices]) -> dict[str, RunSet]:
    """By label, in the order of the files."""
    sets: dict[str, RunSet] = {}
    for group, part in parts.items():
        named = part.having("level") if part.use == "columns" else []
        for index, item in enumerate(group.items if named or has_results(part) else ()):
            cells = list(_cells(group, index, named)) or [("", RunSet(""), 1)]
            total = sum(count for *_, count in cells)
            for cell, new, count in cells:
                label = TEST if part.level == TEST else words.level_label(cell) or part.level or ""
                own = sets.setdefault(label, new if cell else _of_path(group, label))
                own.add(item, part, count / total)
                own.files += [item.path, item.label] if len(cells) == 1 else []
    return {label: each for label, each in sets.items() if label not in ("", TEST)}


def _of_path(group: Group, label: str) -> RunSet:
    word = next((s for s in reversed(group.segments) if label in (words.level_in([s]), words.weak_level([s]))), "")
    heading = next((each for each in words.tokens(word) if each in words.LEVEL_WORDS), "")
    # MATLAB's cells run from the coarsest, and so do the numbers that the user gives.
    if words.level_number(label) is not None and not word and not (group.plain and group.segments[-1][-1].isdigit()):
        heading = "fidelity"
    shown = label if group.plain or label in words.RANKS else word or label
    return RunSet(shown, heading, bool(_CELL_SIZE.search(group.label)))


def _cells(group: Group, index: int, named: Sequence[str]) -> Iterator[tuple[str, RunSet, int]]:
    """Each value that gives a level in one file, with an empty set for it and its number of rows."""
    for slot in (slot for slot in group.slots if slot.name in named):
        text, name = slot.texts[index], slot.name.lower()
        shown = text if slot.name == MESH_SIZE else f"{slot.name}{'=' * slot.assigned}{text}{slot.unit}"
        yield text, RunSet(shown, name, name in resolution.SIZES or is_length(slot.unit), slot.name == MESH_SIZE), 1
        return
    for column in (column for column in group.items[index].columns if column.name in named):
        name = column.name.lower()
        size = is_length(column.unit) or "size" in words.tokens(name) or name in resolution.SIZES
        for value, count in _counted(column).items():
            yield words.cell_text(value), RunSet(words.cell_text(value), name, size), count


def _counted(column: Column) -> pd.Series:
    lengths = pd.Series(np.diff(column.changes, append=len(column.values)))
    return lengths.groupby(column.values[column.changes], sort=False, dropna=False).sum()


def _shape(item: Item, part: FileChoices) -> tuple[int, int]:
    """Roughly (runs, points)."""
    if part.use != "columns" or isinstance(item.data, np.ndarray):
        return len(item.matrix), item.matrix.size // max(len(item.matrix), 1)
    own = item.data.parameters if isinstance(item.data, PointData) else item.columns
    starts = [column.changes for column in own if part.columns.get(column.name) in ("input", "key", "level")]
    runs = len(np.unique(np.concatenate(starts))) if starts else 1
    if isinstance(item.data, PointData):
        return runs, item.data.size
    widths = [len(family.members) for family in wide.families(item.data) if part.columns.get(family.name) == "field"]
    if widths:
        return (max(widths), len(item.data)) if part.having("coordinate") else (len(item.data), max(widths))
    if part.having("field"):
        return runs, len(item.data) // runs
    return runs if part.having("time") else len(item.data), 1
