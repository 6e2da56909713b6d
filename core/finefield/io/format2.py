"""The layout of a project file, and the least writing that takes it from one state to the next.

`/store` holds each part and array under its key. The exception is an array that is a row of one of the study's tables:
that is kept only in the table, whose rows' keys are listed in `/rows`.
"""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any

import h5py
import numpy as np

from finefield.errors import FinefieldError
from finefield.io import codec, documented, parts
from finefield.io.datasets import Datasets
from finefield.io.parts import Needs

_SMALL_CHUNK, _LARGE_CHUNK = 2**12, 2**20  # bytes
_BLOCK = 2**24  # the most bytes of a table that are copied at a time
_KEY = np.dtype(f"S{parts.KEY_LENGTH}")


@dataclass(frozen=True)
class GrowingTable:
    """A dataset that grows by rows, and the key of each."""

    width: int
    dtype: np.dtype
    keys: list[str]
    rows: documented.Rows | None = None  # unknown if the table was read from a file

    @classmethod
    def of(cls, rows: documented.Rows, old: "GrowingTable | None") -> "GrowingTable":
        """If the runs of `old` are the first of these, only the others are looked at."""
        keys, types = list[str](), set[np.dtype]()
        if old and old.keys and old.rows and (old.rows.mark, old.rows.runs) == (rows.mark, rows.runs[: len(old.keys)]):
            keys, types = old.keys, {old.dtype}
        arrays = rows.starting(len(keys))
        dtype = np.result_type(*types.union(array.dtype for array in arrays) or [float])
        if types and dtype not in types:
            return cls.of(rows, None)
        # A row that has to be converted no longer stands for its array.
        more = [key if each.dtype == dtype else f"~{key[1:]}" for each in arrays for key in [parts.array_key(each)]]
        return cls(rows.width, dtype, keys + more, rows)

    def shared_with(self, other: "GrowingTable") -> int:
        """How many rows at the start are the same in both."""
        count = min(len(self.keys), len(other.keys))
        if self.keys[:count] == other.keys[:count]:
            return count
        return next(row for row in range(count) if self.keys[row] != other.keys[row])


@dataclass(frozen=True, eq=False)
class ProjectContents:
    """All that a file holds, or is to hold."""

    root: Any = None
    outline: Any = None
    needs: Needs = field(default_factory=Needs)
    tables: dict[str, GrowingTable] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)
    groups: dict[str, documented.ArrayGroup] = field(default_factory=dict)  # known only if they are yet to be written

    @classmethod
    def of(cls, values: dict[str, Any], old: "ProjectContents | None" = None) -> "ProjectContents":
        study = values["study"]
        root, needs = parts.encode(values)
        tables = {
            path: GrowingTable.of(rows, old.tables.get(path) if old else None)
            for path, rows in documented.tables(study).items()
        }
        groups = documented.groups(study, tables, values["emulators"], values["results"])
        marks = {path: group.mark for path, group in groups.items()}
        return cls(root, documented.outline(study), needs, tables, marks, groups)

    @cached_property
    def loose(self) -> set[str]:
        """The arrays that no table holds."""
        return set(self.needs.arrays).difference(*(table.keys for table in self.tables.values()))

    @property
    def size(self) -> int:
        """A generous estimate of the bytes that a new file would take."""
        arrays = sum(map(attrgetter("nbytes"), map(self.needs.arrays.__getitem__, self.loose)))
        text = sum(map(len, map(attrgetter("text"), self.needs.parts.values())))
        rows = sum(len(t.keys) * (t.width * t.dtype.itemsize + 100) + 2**15 for t in self.tables.values())
        return arrays + 2 * text + rows + 600 * (len(self.loose) + len(self.needs.parts)) + 2**13 * len(self.marks)

    def dropped_from(self, old: "ProjectContents") -> int:
        """The bytes of `old`'s arrays that would be wiped or moved."""
        arrays = sum(old.needs.arrays[key].nbytes for key in old.loose - self.loose)
        for path, table in old.tables.items():
            kept = table.shared_with(self.tables[path]) if path in self.tables else 0
            arrays += (len(table.keys) - kept) * table.width * table.dtype.itemsize
        return arrays


def read(file: h5py.File, known: ProjectContents) -> tuple[dict[str, Any], ProjectContents]:
    """The project's parts by name. Whatever is in `known` is not read again."""
    datasets = Datasets(file)
    index = datasets.index()
    arrays = _Arrays(datasets, index["tables"], known.needs)

    def text(key: str) -> str:
        return bytes(datasets.find(f"/store/{key}", "S")[()]).rstrip().decode("ascii")

    values, needs = parts.decode(index["project"], datasets.size, text, arrays.fetch, known.needs)
    return values, ProjectContents(index["project"], index["study"], needs, arrays.tables, dict(index["groups"]))


class _Arrays:
    """Finds an array by its key. A table's new rows are read together, and stay views of one block."""

    def __init__(self, datasets: Datasets, paths: list[str], known: Needs) -> None:
        self.datasets = datasets
        self.tables: dict[str, GrowingTable] = {}
        self.rows: dict[str, np.ndarray] = {}
        for path in paths:
            data = datasets.find(path, codec.NUMERIC)
            keys = datasets.array(_keys_path(path), "S").astype(str).tolist()
            if len(keys) != len(data) or data.ndim != 2:
                raise ValueError("a table lacks some of its rows")
            self.tables[path] = GrowingTable(data.shape[1], data.dtype, keys)
            new = [row for row, key in enumerate(keys) if key not in known.arrays]
            for stretch in np.split(new, np.flatnonzero(np.diff(new) > 1) + 1) if new else ():
                block = data[stretch[0] : stretch[-1] + 1]
                block.flags.writeable = False
                self.rows.update(zip(keys[stretch[0] : stretch[-1] + 1], block, strict=True))

    def fetch(self, key: str) -> np.ndarray:
        return self.rows[key] if key in self.rows else self.datasets.array(f"/store/{key}", codec.NUMERIC)


def write(file: h5py.File, old: ProjectContents, new: ProjectContents, check: Callable[[], None]) -> None:
    """Change `file` from `old` to `new`. `check` raises if there is no use in going on."""
    writer = _Writer(file, check)
    # Removals come first, so that HDF5 uses their room again.
    for path, mark in old.marks.items():
        if new.marks.get(path) != mark:
            writer.unlink(path)
    for key in (old.needs.parts.keys() - new.needs.parts.keys()) | (old.loose - new.loose):
        writer.wipe(f"/store/{key}")
    kept = {}
    for path, table in old.tables.items():
        if (same := new.tables.get(path)) is not None and (same.width, same.dtype) == (table.width, table.dtype):
            kept[path] = table
        else:
            writer.wipe(path)
            writer.wipe(_keys_path(path))

    for key in sorted(new.needs.parts.keys() - old.needs.parts.keys()):
        writer.put(f"/store/{key}", _padded(new.needs.parts[key].text))
    for key in sorted(new.loose - old.loose):
        writer.put(f"/store/{key}", _verified(new.needs.arrays[key], key))
    for path, table in new.tables.items():
        if path not in kept or kept[path].keys != table.keys:
            writer.table(path, kept.get(path), table)
    for path, group in new.groups.items():
        if old.marks.get(path) != group.mark:
            for name, array in group.arrays():
                key = parts.array_key(array)
                writer.put(f"{path}/{name}", file[f"/store/{key}"] if key in new.loose else array)

    if "index" in file:
        writer.wipe("/index")
    index = {"study": new.outline, "project": new.root, "tables": list(new.tables), "groups": new.marks}
    text = _padded(json.dumps(index, allow_nan=False))
    writer.put("/index", text)
    file["index"].attrs["crc32"] = zlib.crc32(text)


class _Writer:
    def __init__(self, file: h5py.File, check: Callable[[], None]) -> None:
        self.file, self.check = file, check
        self.datasets = Datasets(file)

    def place(self, path: str) -> tuple[h5py.Group, str]:
        """The group that `path` lies in, made if need be, and its name there."""
        parent, _, name = path.rpartition("/")
        if parent not in self.datasets.groups:
            outer, inner = self.place(parent)
            if not outer.id.links.exists(inner.encode()):
                outer.create_group(inner)
        return self.datasets.group(parent), name

    def put(self, path: str, value: Any) -> None:
        group, name = self.place(path)
        group[name] = value
        self.check()

    def unlink(self, path: str) -> None:
        """Remove `path` if it is there, and any groups that this leaves empty."""
        group, name = self.place(path)
        if group.id.links.exists(name.encode()):
            del group[name]
        self.datasets.groups.pop(path, None)
        if group is not self.file and not len(group):
            self.unlink(path.rpartition("/")[0])

    def wipe(self, path: str) -> None:
        """What the user has removed must not linger in a file that they may share."""
        dataset = self.datasets.find(path, codec.NUMERIC + "S")
        dataset[...] = np.zeros(dataset.shape, dataset.dtype)
        del dataset
        self.unlink(path)

    def table(self, path: str, old: GrowingTable | None, new: GrowingTable) -> None:
        first = 0 if old is None else old.shared_with(new)
        values = self.growing(path, old is None, (len(new.keys), new.width), new.dtype)
        step = max(_BLOCK // max(new.width * new.dtype.itemsize, 1), 1)
        assert new.rows is not None
        rows = list(zip(new.rows.starting(first), new.keys[first:], strict=True))
        for start in range(0, len(rows), step):
            block = [row if "~" in key else _verified(row, key) for row, key in rows[start : start + step]]
            values[first + start : first + start + step] = np.stack(block) if block[1:] else block[0][None]
            self.check()
        keys = self.growing(_keys_path(path), old is None, (len(new.keys),), _KEY)
        keys[first:] = np.array(new.keys[first:], dtype=_KEY)

    def growing(self, path: str, create: bool, shape: tuple[int, ...], dtype: np.dtype) -> h5py.Dataset:
        group, name = self.place(path)
        if create:
            return group.create_dataset(name, shape, dtype, **_chunks(shape, dtype))
        dataset = group[name]
        if shape[0] < len(dataset):
            dataset[shape[0] :] = np.zeros((len(dataset) - shape[0], *shape[1:]), dtype)
        dataset.resize(shape)
        return dataset


def _chunks(shape: tuple[int, ...], dtype: np.dtype) -> dict[str, Any]:
    """Several short rows to a chunk, or a long row cut evenly, so that little room is wasted."""
    width = max(shape[1], 1) if len(shape) > 1 else 1
    pieces = -(-width * dtype.itemsize // _LARGE_CHUNK)
    chunks = max(_SMALL_CHUNK // (width * dtype.itemsize), 1), -(-width // pieces)
    return {"chunks": chunks[: len(shape)], "maxshape": (None, width)[: len(shape)]}


def _keys_path(table: str) -> str:
    return f"/rows/{parts.text_key(table)}"


def _padded(text: str) -> np.bytes_:
    """Up to a power of two, so that a text which has grown a little fits where the last one was."""
    return np.bytes_(text.encode("ascii").ljust(1 << len(text).bit_length()))


def _verified(array: np.ndarray, key: str) -> np.ndarray:
    """A read-only array can still change, as a mapped file does. Under its old key it would spoil the project."""
    if parts.digest(array) != key:
        raise FinefieldError("An array of the study changed in memory after it was first saved. Build the study again.")
    return array
