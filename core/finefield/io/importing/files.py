"""Reading a set of files, and gathering those that differ only in the numbers in their names."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path

import numpy as np

from finefield.errors import FinefieldError
from finefield.io.formats import Column, Contents, PointData, Source, Table, postprocessing, read, sources_in, unpack
from finefield.io.formats.meshes import Bundle, gather
from finefield.io.importing import paths, resolution, side_by_side, words
from finefield.io.importing.paths import Slot
from finefield.io.importing.recipe import matches
from finefield.limits import MAX_RUNS
from finefield.study import Note
from finefield.study.arrays import listing

Given = Iterable[Source | Path | str] | Source | Path | str

MESH_SIZE = "mesh size"
_NOT_DATA = re.compile(
    r"(?i)(^|/)(readme|licen[cs]e|log\.)[^/]*$|\.(md|pdf|png|jpe?g|py|sh|m|log|json|ya?ml|toml|ini|cfg|docx?|mph)$"
)
MOST_LEVELS = 6  # more numbered files or cells than this are runs


@dataclass(frozen=True, eq=False)
class Item:
    """One table, array or set of fields in a file."""

    source: str
    name: str
    format: str
    data: Table | PointData | np.ndarray
    unit: str = ""
    of_a_run: bool = False  # the file is named for one run
    doubt: str = ""  # these two are the file's: see `Contents`
    counted: bool = False

    @property
    def path(self) -> str:
        """A zip counts as a folder, so that one recipe serves packed and unpacked files."""
        return re.sub(r"(?i)\.zip/", "/", self.source)

    @property
    def label(self) -> str:
        return f"{self.source}: {self.name}" if self.name else self.source

    @property
    def columns(self) -> tuple[Column, ...]:
        if isinstance(self.data, PointData):
            return (*self.data.parameters, *self.data.coordinates, *self.data.fields)
        return self.data.columns if isinstance(self.data, Table) else ()

    @cached_property
    def matrix(self) -> np.ndarray:
        """The item as one array, with at least two dimensions unless it is a vector."""
        if isinstance(self.data, PointData):
            return self.data.points
        if isinstance(self.data, Table):
            kept = [column for column in self.data.columns if column.role != "ignored"]
            numeric = [column for column in kept if column.numeric or not self.data.headed] or kept
            return np.atleast_1d(np.column_stack([column.values for column in numeric]).squeeze())
        return np.atleast_1d(self.data.squeeze())


@dataclass(frozen=True, eq=False)
class Group:
    """Items that are read alike. `slots` hold the values in their paths."""

    pattern: str
    items: tuple[Item, ...]
    slots: tuple[Slot, ...] = ()

    @property
    def first(self) -> Item:
        return self.items[0]

    @property
    def label(self) -> str:
        return f"{self.pattern}: {self.first.name}" if self.first.name else self.pattern

    @property
    def segments(self) -> list[str]:
        """The folders, the file's stem, then the sheet or array."""
        return [*words.stem(self.pattern).split("/"), *filter(None, self.first.name.split("/"))]

    @property
    def plain(self) -> bool:
        """Whether this is a bare array, with no headings to say what it holds."""
        data = self.first.data
        return isinstance(data, np.ndarray) or (isinstance(data, Table) and not data.headed and not self.first.of_a_run)


@dataclass(frozen=True, eq=False)
class Files:
    """What was read, and why anything else was not."""

    groups: tuple[Group, ...]
    notes: tuple[Note, ...]
    problems: dict[str, str]  # by file name


def open_all(files: Given) -> list[Source]:
    """Every file in these files, zips and folders. Paths keep the folders that tell them apart."""
    files = [files] if isinstance(files, Source | Path | str) else files
    given = list(dict.fromkeys(each for file in files for each in _expanded(file)))
    folders = [file.parent.parts for file in given if isinstance(file, Path)]
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))
    found = []
    for file in given:
        if isinstance(file, Source):
            found += unpack(file)
        else:
            above = "".join(f"{name}/" for name in file.parent.parts[shared:] if name != file.anchor)
            found += [replace(each, name=above + each.name) for each in sources_in(file)]
    return found


def _expanded(file: Source | Path | str) -> list[Source | Path]:
    """The paths that `*.csv` stands for, since the shells of Windows leave that to the program."""
    if isinstance(file, Source):
        return [file]
    found = [] if os.path.lexists(file) else sorted(glob.glob(str(file).replace("[", "[[]"), recursive=True))
    return [Path(each).absolute() for each in found or [str(file)]]


def read_files(files: Given, skip: Iterable[str] = (), encoding: str = "", one_run: bool = False) -> Files:
    """Read files, zips and folders. A file that cannot be read is recorded, so that the user may leave it out.

    `one_run` says that they all belong to a single run.
    """
    sources, patterns = open_all(files), list(skip)
    if twice := [name for name, count in Counter(source.name for source in sources).items() if count > 1]:
        raise FinefieldError(f"Two files are called {twice[0]}. Give the folders that hold them, or a zip.")

    def skipped(name: str) -> bool:
        return any(matches(each, name) for each in patterns)

    gathered = gather(sources)
    contents, problems, unread = [], {}, []
    for source in gathered.sources:
        members = source.members if isinstance(source, Bundle) else [source.name]
        if skipped(source.name) or all(map(skipped, members)) or (len(sources) > 1 and _NOT_DATA.search(source.name)):
            unread.append(source.name)
            continue
        try:
            contents.append(gathered.in_context(read(source, encoding)))
        except FinefieldError as error:
            problems[source.name] = str(error)
    contents = [gathered.converged(each) for each in postprocessing.together(contents)]
    said = defaultdict(list)
    for each in contents:
        for text in each.notes:
            said[text].append(each.source)
    notes = [Note("read", f"{listing(names, 2)}: {text}") for text, names in said.items()]
    notes += [Note("read", f"Left out without being read: {listing(unread)}.")] if unread else []
    notes += [Note("read", text) for text in gathered.notes]
    return Files(tuple(_groups(contents, one_run)), tuple(notes), problems)


def _groups(contents: list[Contents], one_run: bool) -> list[Group]:
    alike = defaultdict(list)
    for each in contents:
        alike[paths.template(each.source)].append(each)
    sets: dict[tuple[object, ...], list[Item]] = defaultdict(list)
    listed = _listed_runs(contents)
    for template, siblings in alike.items():
        one_per_run = one_run or _one_per_run([each.source for each in siblings], listed)
        for each in siblings:
            for item in _items(each, one_per_run):
                alone = Group("", (item,)).plain
                headings = frozenset(column.name for column in item.columns)
                sets[item.source if alone else template, item.name, type(item.data), headings].append(item)
    listed_inputs = [c.name for first, *_ in sets.values() if not first.of_a_run for c in first.columns]
    return [_group(items, listed_inputs) for items in sets.values()]


def _listed_runs(contents: list[Contents]) -> set[tuple[str, ...]]:
    """The names that run tables give their runs. A bare 7 under the heading `case` stands for `case 7`."""
    listed = set()
    for each in contents:
        own = set(map(words.tokens, words.stem(each.source).split("/")))
        for column in (c for table in each.tables if len(table) <= MOST_LEVELS * MAX_RUNS for c in table.columns):
            if words.named_role(column.name) == "key":
                cells = [words.tokens(words.stem(words.cell_text(value))) for value in set(column.values)]
                listed |= {(*words.tokens(column.name)[:1], *cell) if column.numeric else cell for cell in cells} - own
    return listed - {()}


def _one_per_run(names: list[str], listed: set[tuple[str, ...]]) -> bool:
    """Whether files that differ only in their numbers are runs, rather than levels or batches."""
    if any(words.tokens(segment) in listed for segment in words.stem(names[0]).split("/")):
        return True
    if "=" in names[0].rpartition("/")[2] and not words.INPUT_WORDS.intersection(words.tokens(names[0])) - {"x"}:
        return True
    slots = [slot for slot in paths.dissect(names)[1] if slot.varies and slot.name.lower() not in words.LEVEL_WORDS]
    return any(len(names) > MOST_LEVELS or slot.assigned or slot.name.lower() in words.KEY_WORDS for slot in slots)


def _group(items: list[Item], listed_inputs: list[str]) -> Group:
    items = sorted(items, key=lambda item: [token.zfill(12) for token in words.tokens(item.path)])
    pattern, slots = paths.dissect([item.path for item in items])
    headings = {column.name for column in items[0].columns}
    slots = [replace(slot, name=slot.among(listed_inputs if items[0].of_a_run else ()) or slot.name) for slot in slots]
    slots = [replace(slot, name=f"{slot.name} in the name") if slot.name in headings else slot for slot in slots]
    group = Group(pattern, tuple(items), tuple(slots))
    if group.plain:
        return replace(group, slots=())
    sizes = np.array([item.data.size if isinstance(item.data, PointData) else len(item.data) for item in items])
    for at in np.flatnonzero(sizes < sizes.max()):  # a file that is cut short is no coarser mesh
        sizes[at] = sizes.max() if _begins(items[sizes.argmax()], items[at]) else sizes[at]
    # A file whose mesh changes with time has an item for each mesh, and goes by its last.
    last = {item.source: size for item, size in zip(items, sizes, strict=True)}
    sizes = np.array([last[item.source] for item in items])
    # Remeshing changes the count a little; halving the cell size at least doubles it.
    distinct = np.unique(sizes)
    starts = distinct[np.r_[True, distinct[1:] > 1.7 * distinct[:-1]]]
    if len(starts) > 1:
        smallest = starts[np.searchsorted(starts, sizes, side="right") - 1]
        slots.append(Slot(MESH_SIZE, tuple(f"about {size} points" for size in smallest)))
    return replace(group, slots=tuple(slots))


def _begins(whole: Item, part: Item) -> bool:
    """Whether one table's points are the first of another's."""
    if not (isinstance(whole.data, Table) and isinstance(part.data, Table)):
        return False
    axes = {c.name: c.values for c in whole.columns if words.named_role(c.name) in ("coordinate", "time")}
    own = [(c.values, axes[c.name]) for c in part.columns if c.name in axes]
    return bool(own) and all(np.array_equal(values, others[: len(values)]) for values, others in own)


def _items(contents: Contents, one_per_run: bool) -> list[Item]:
    parts: list[Table | PointData] = [*contents.tables, *contents.point_data]
    parts = [resolution.with_mesh_counts(_marked(part)) if isinstance(part, Table) else part for part in parts]
    items = [Item(contents.source, part.name if len(parts) > 1 else "", contents.format, part) for part in parts]
    items = [replace(item, doubt=contents.doubt, counted=contents.counted) for item in items]
    if not one_per_run:
        items = [each for item in items for each in _by_level(item)]
    if contents.arrays and one_per_run:
        items.append(Item(contents.source, "", contents.format, _run_table(contents)))
    if one_per_run:
        return [replace(item, of_a_run=True) for item in items]
    for name, array in _stacked(contents.arrays).items():
        own = "" if contents.format == "npy" else name
        items.append(Item(contents.source, own, contents.format, array, contents.units.get(name, "")))
    return items


def _marked(table: Table) -> Table:
    """Headings such as `input: power (W)` state which columns are the inputs."""
    found = [(column, re.fullmatch(r"(?i)input ?: *(.+)", column.name)) for column in table.columns]
    names = [name[1] if name else column.name for column, name in found]
    if not any(name for _, name in found) or len(set(names)) < len(names):
        return table
    return replace(table, columns=tuple(replace(c, name=name[1], role="input") if name else c for c, name in found))


def _by_level(item: Item) -> list[Item]:
    tables = side_by_side.by_level(item.data) if isinstance(item.data, Table) else {}
    return [replace(item, name=f"{item.name}/{level}".lstrip("/"), data=each) for level, each in tables.items()] or [
        item
    ]


def _stacked(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Join a cell array that has a cell for each run, rather than for each level, into one array."""
    cells = defaultdict(list)
    for name in arrays:
        cells[re.sub(r"\{\d+\}$", "", name)].append(name)
    joined = {}
    for base, names in cells.items():
        if len(names) > MOST_LEVELS and len({arrays[name].shape for name in names}) == 1:
            joined[base] = np.stack([arrays[name] for name in names])
        else:
            joined |= {name: arrays[name] for name in names}
    return joined


def _run_table(contents: Contents) -> Table:
    """The arrays of one run's file as columns, with a row for each point."""
    columns: dict[str, np.ndarray] = {}
    for name, stored in contents.arrays.items():
        array, name = stored.squeeze(), "column 1" if contents.format == "npy" else name
        if array.dtype.kind not in "biufc":
            continue
        if array.ndim == 2 and array.shape[1] <= 3 and words.POINT_WORDS.intersection(words.tokens(name)):
            columns |= dict(zip("xyz", array.T, strict=False))
        elif array.ndim == 2 and array.shape[1] <= 4 and contents.format == "npy":
            columns |= {f"column {index + 1}": values for index, values in enumerate(array.T)}
        else:
            columns[name] = array.ravel()
    sizes = {len(values) for values in columns.values()}
    if not columns or len(sizes - {1}) > 1:
        raise FinefieldError(f"{contents.source}: one run's arrays need a value for each point, or a single value.")
    filled = {name: np.broadcast_to(values * np.float64(1), max(sizes)) for name, values in columns.items()}
    made = tuple(Column(name, values, contents.units.get(name, "")) for name, values in filled.items())
    return Table(made, headed=contents.format != "npy")
