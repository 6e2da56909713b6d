"""Named arrays from NumPy, MATLAB and HDF5 files. Nothing is unpickled, and no link to another file is followed."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from finefield.io.formats import records
from finefield.io.formats.contents import Column, Contents, Table
from finefield.io.formats.hdf5_size import check_length
from finefield.io.formats.lines import AGAIN
from finefield.io.formats.source import MAX_FILES, Source
from finefield.stored import FORMAT

_DEEPEST = 20
_MOST_LEVELS = 6
_RUN = "run|case|design|sample|sim|simulation|job"
_ELEMENT = re.compile(r"(.*?)\{(\d+)\}/(.*)")
_RUN_GROUP = re.compile(rf"(?i)((?:.*/)?(?:{_RUN})s?)[ _/-]?(\d{{1,9}})/(.*)")


@dataclass
class _Found:
    """Collects a file's arrays, and counts their size before each is read."""

    source: Source
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    size: int = 0
    visited: int = 0

    def expect(self, shape: tuple[int, ...], itemsize: int = 8) -> None:
        self.source.check_points(max(shape, default=0))
        self.size += math.prod(shape) * max(itemsize, 8)
        self.source.check_unpacked(self.size)

    def visit(self, depth: int) -> None:
        self.visited += 1
        if self.visited > MAX_FILES or depth > _DEEPEST:
            message = f"it holds over {MAX_FILES:,} arrays or nests them over {_DEEPEST} deep. Save only those needed."
            raise self.source.error(message)

    def add(self, name: str, values: np.ndarray) -> None:
        if values.dtype.names in (("real", "imag"), ("r", "i")):
            real, imaginary = (values[part] for part in values.dtype.names)
            values = real + 1j * imaginary
        if values.dtype.names:
            for part in values.dtype.names:
                self.add(f"{name}/{part}", values[part])
        elif values.size and values.dtype.kind in "biufc":
            self.arrays[name] = values.astype(complex if values.dtype.kind == "c" else float, copy=False)
        elif values.size and values.dtype.kind in "SU":
            self.arrays[name] = np.strings.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values
        else:
            self.skipped.append(name)

    def add_cells(self, name: str, count: int) -> None:
        """A cell array of single strings, such as the inputs' names, becomes one array."""
        parts = [self.arrays.get(f"{name}{{{i + 1}}}") for i in range(count)]
        if parts and all(part is not None and part.dtype.kind == "U" and part.size == 1 for part in parts):
            self.arrays[name] = np.array([self.arrays.pop(f"{name}{{{i + 1}}}").item() for i in range(count)])

    def contents(self, kind: str) -> Contents:
        left = f"Left out, as they are empty or not plain arrays in this file: {', '.join(self.skipped[:20])}."
        if not any(values.dtype.kind in "fc" for values in self.arrays.values()):
            remedy = "Save matrices of numbers, or write a table as CSV."
            raise self.source.error(f"it holds no arrays of numbers. {f'{left} ' * bool(self.skipped)}{remedy}")
        tables, notes = list[Table](), [left] * bool(self.skipped)
        for name, runs in self._records().items():
            own, said = self._tables(name, runs)
            tables, notes = tables + own, notes + said
        return Contents(self.source.name, kind, tuple(tables), arrays=self.arrays, units=self.units, notes=tuple(notes))

    def _records(self) -> dict[str, dict[int, dict[str, str]]]:
        """For each struct array or set of groups that has an element for each run: the arrays of each, by member."""
        found: dict[str, dict[int, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
        for name in self.arrays:
            if parts := _ELEMENT.fullmatch(name) or _RUN_GROUP.fullmatch(name):
                found[parts[1]][int(parts[2])][parts[3]] = name
        return {name: runs for name, runs in found.items() if self._are_runs(name, runs)}

    def _are_runs(self, name: str, elements: dict[int, dict[str, str]]) -> bool:
        """A few elements may be levels instead, each with a matrix that has a row for each of its runs."""
        if len(elements) > _MOST_LEVELS or re.search(rf"(?i)(?:{_RUN})s?$", name):
            return len(elements) > 1
        members = [(own, self.arrays[full].squeeze()) for each in elements.values() for own, full in each.items()]
        matrices = any(array.ndim > 1 and not records.POINTS.fullmatch(own) for own, array in members)
        singles = any(array.size == 1 and array.dtype.kind == "f" and own != "cost" for own, array in members)
        return len(elements) > 1 and singles and not matrices and not re.search(r"(?i)level|fid", name)

    def _tables(self, name: str, runs: dict[int, dict[str, str]]) -> tuple[list[Table], list[str]]:
        numbers = sorted(runs)
        paths = {path: full for number in numbers for path, full in runs[number].items()}
        leaves = Counter(path.rpartition("/")[2] for path in paths)
        members = {}
        for path, full in paths.items():
            leaf, unit = path.rpartition("/")[2], self.units.get(full)
            heading = (leaf if leaves[leaf] == 1 else path) + f" [{unit}]" * bool(unit)
            members[heading] = [self.arrays.pop(runs[n][path]).squeeze() if path in runs[n] else None for n in numbers]
        keys = Column("run" if "run" not in members else "run number", np.array(numbers, float), role="key")
        return records.tables_of(self.source, name, keys, members)


def read_numpy(source: Source, members: dict[str, Source] | None = None) -> Contents:
    """An .npy file, or the members of an .npz."""
    found = _Found(source)
    for name, member in (members or {source.path.stem: source}).items():
        name = name.removesuffix(".npy")
        with source.damage("a NumPy file"), member.open() as stream:
            old = np.lib.format.read_magic(stream) == (1, 0)
            shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(
                stream
            )
            if dtype.hasobject:
                found.skipped.append(f"{name} (pickled objects, which could run code)")
                continue
            found.expect(shape, dtype.itemsize)
            if math.prod(shape) * dtype.itemsize > member.size:
                raise source.error(f"{name!r} is shorter than its shape {shape} needs. {AGAIN}")
            stream.seek(0)
            found.add(name, np.lib.format.read_array(stream, allow_pickle=False))
            # A byte too many, as from a transfer in text mode, has shifted every number after it.
            if stream.read(len(np.lib.format.MAGIC_PREFIX)) not in (b"", np.lib.format.MAGIC_PREFIX):
                raise source.error(f"{name!r} is longer than its shape {shape} needs. {AGAIN}")
    return found.contents("npz" if members else "npy")


def read_matlab(source: Source) -> Contents:
    """Versions 5 to 7, which come before the HDF5-based 7.3."""
    import scipy.io

    found = _Found(source)
    with source.damage("a MATLAB file"), source.open() as stream:
        try:
            listed = scipy.io.whosmat(stream)
        except TypeError:  # it cannot list tables and other objects, which loadmat passes over
            listed = []
        for _, shape, _ in listed:
            found.expect(shape)
        stream.seek(0)
        for name, value in scipy.io.loadmat(stream).items():
            if not name.startswith("__"):
                _add_matlab(found, name, value, 0)
    return found.contents("matlab")


def _add_matlab(found: _Found, name: str, value: Any, depth: int) -> None:
    found.visit(depth)
    if type(value) is not np.ndarray:
        found.skipped.append("a MATLAB table or object" if name == "None" else name)
    elif value.dtype.names:
        for i, element in enumerate(value.ravel("F"), start=1):
            for part in value.dtype.names:
                _add_matlab(found, f"{name}{f'{{{i}}}' * (value.size > 1)}/{part}", element[part], depth + 1)
    elif value.dtype.hasobject:
        for i, element in enumerate(value.ravel("F"), start=1):
            _add_matlab(found, f"{name}{{{i}}}", element, depth + 1)
        found.add_cells(name, value.size)
    else:
        found.add(name, np.strings.rstrip(value) if value.dtype.kind == "U" else value)


def read_hdf5(source: Source) -> Contents:
    """Any HDF5 file, and MATLAB 7.3, whose arrays are stored transposed."""
    import h5py

    found = _Found(source)
    matlab = source.head(6) == b"MATLAB"

    def walk(name: str, node: Any, depth: int) -> None:
        found.visit(depth)
        if isinstance(node, h5py.Group):
            if "MATLAB_sparse" in node.attrs:
                found.skipped.append(name)
                return
            if _RUN_GROUP.fullmatch(f"{name}/"):  # a run's inputs are often attributes of its group
                for key, value in node.attrs.items():
                    if not key.startswith("MATLAB_") and np.asarray(value).dtype.kind in "iuf":
                        found.add(f"{name}/{key}", np.asarray(value))
            for key in node:
                path = f"{name}/{key}".lstrip("/")
                if not isinstance(node.get(key, getlink=True), h5py.HardLink):
                    found.skipped.append(path)
                elif not (matlab and key.startswith("#")):
                    walk(path, node[key], depth + 1)
            return
        plain = isinstance(node, h5py.Dataset) and node.shape is not None and not (node.external or node.is_virtual)
        if not plain or {"MATLAB_empty", "MATLAB_object_decode"} & set(node.attrs):
            found.skipped.append(name)
            return
        found.expect(node.shape, node.dtype.itemsize)
        values = np.asarray(node[()])
        if matlab and h5py.check_ref_dtype(node.dtype) and "MATLAB_class" not in node.attrs and "/" in name:
            struct, _, member = name.rpartition("/")  # a struct array is stored member by member
            for i, reference in enumerate(values.ravel(), start=1):
                walk(f"{struct}{{{i}}}/{member}", node.file[reference], depth + 1)
        elif matlab and h5py.check_ref_dtype(node.dtype):
            for i, reference in enumerate(values.ravel(), start=1):
                walk(f"{name}{{{i}}}", node.file[reference], depth + 1)
            found.add_cells(name, values.size)
        elif matlab and _text(node.attrs.get("MATLAB_class", "")) == "char":
            found.add(name, np.array(["".join(map(chr, row)).rstrip() for row in values.T]))
        elif h5py.check_string_dtype(node.dtype):
            found.add(name, np.array([_text(text) for text in values.ravel()]).reshape(values.shape))
        else:
            found.add(name, values.T if matlab else values)
            for key in {"unit", "units", "Unit", "Units"} & set(node.attrs):
                found.units[name] = _text(node.attrs[key])

    with source.damage("a MATLAB 7.3 file" if matlab else "HDF5"), source.open() as stream, h5py.File(stream) as file:
        if isinstance(mark := file.attrs.get("format"), bytes) and _text(mark) == FORMAT:
            raise source.error(
                "this is a Finefield project, not a solver's results. List what it holds with `finefield runs`."
            )
        if any(
            "OCTAVE_NEW_FORMAT" in file[key].attrs
            for key in file
            if isinstance(file.get(key, getlink=True), h5py.HardLink)
        ):
            raise source.error(
                "this is Octave's own kind of HDF5, which Finefield does not read. Save it with save -v7."
            )
        walk("", file, 0)
        check_length(source, stream)
    return found.contents("matlab" if matlab else "hdf5")


def _text(value: Any) -> str:
    value = np.ravel(value)[0] if np.ndim(value) else value
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
