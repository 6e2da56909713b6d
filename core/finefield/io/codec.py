"""Values to and from HDF5: each array is a dataset, and one JSON index holds the names, numbers and structure.

Reading builds only the classes in `stored.TYPES`, and only from plain datasets inside the file itself.
"""

import dataclasses
import json
import math
import pkgutil
import zlib
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any
from urllib.parse import quote

import h5py
import numpy as np
import pandas as pd

import finefield
from finefield.stored import TYPES

_STORE_NOTHING = ("cli", "ui", "plots", "report", "examples")
_NUMERIC = "biufc"
_COLUMN_TYPES = ("object", "str", "string", "boolean", "Int64", "Float64", "category")


def write(file: h5py.File, values: dict[str, Any]) -> None:
    """Store each of `values` under its own name."""
    encoder = _Encoder(file)
    index = {name: encoder.encode(value, f"/{name}") for name, value in values.items()}
    text = json.dumps(index, allow_nan=False).encode("ascii")
    file["index"] = np.bytes_(text)
    file["index"].attrs["crc32"] = zlib.crc32(text)


def read(file: h5py.File) -> dict[str, Any]:
    """What `write` stored. A damaged file raises ValueError, or whatever h5py and the classes raise."""
    decoder = _Decoder(file)
    dataset = decoder.dataset("/index", "S")
    text = bytes(dataset[()])
    if zlib.crc32(text) != dataset.attrs["crc32"]:
        raise ValueError("the index fails its checksum")
    return {name: decoder.decode(node) for name, node in json.loads(text).items()}


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(_bytes(array).data)


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _child(path: str, key: str) -> str:
    """Names such as `a/b`, `.` and the empty one mean something else to HDF5."""
    return f"{path}/{quote(key, safe=' ()').replace('.', '%2E') or '%'}"


class _Encoder:
    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.tags = {cls: tag for tag, cls in TYPES.items()}
        # Each entry keeps its object alive, so that no other object can take the same id.
        self.objects: dict[int, tuple[str, object]] = {}
        self.arrays: dict[tuple[Any, ...], tuple[str, np.ndarray]] = {}

    def encode(self, value: Any, path: str) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, tuple | list):
            items = [self.encode(item, f"{path}/{i}") for i, item in enumerate(value)]
            return items if isinstance(value, tuple) else {"list": items}
        if isinstance(value, np.ndarray):
            return self.array(value, path)
        if isinstance(value, pd.DataFrame):
            return self.table(value, path)
        if type(value) in self.tags:
            return self.instance(value, path)
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.encode(item, _child(path, key)) for key, item in value.items()}}
        raise TypeError(f"{path} holds a {type(value).__name__}, which a project file cannot store")

    def instance(self, value: Any, path: str) -> dict[str, Any]:
        if id(value) in self.objects:
            return {"same": self.objects[id(value)][0]}
        self.objects[id(value)] = path, value
        names = [field.name for field in dataclasses.fields(value) if field.init]
        fields = {name: self.encode(getattr(value, name), f"{path}/{name}") for name in names}
        return {"class": self.tags[type(value)], "path": path, "fields": fields}

    def array(self, value: np.ndarray, path: str) -> dict[str, Any]:
        if value.dtype.kind not in _NUMERIC:
            items = self.encode(tuple(value.flat), path)
            return {"items": items, "shape": value.shape, "text": value.dtype.kind != "O"}
        # MATLAB would read HDF5's booleans as the words TRUE and FALSE.
        data = np.asarray(value, dtype=np.uint8 if value.dtype == bool else None, order="C")
        checksum = _checksum(data)
        key = (checksum, data.shape, data.dtype.str)
        first, twin = self.arrays.setdefault(key, (path, data))
        if first != path and (twin is data or np.array_equal(_bytes(twin), _bytes(data))):
            self.file[path] = self.file[first]
            path = first
        else:
            self.file[path] = data
        node = {"array": path, "crc32": checksum}
        # The order in memory decides how BLAS rounds, so keeping it keeps predictions to the last bit.
        flags = {"boolean": value.dtype == bool, "fortran": value.flags.fnc}
        return node | {flag: True for flag, on in flags.items() if on}

    def table(self, value: pd.DataFrame, path: str) -> dict[str, Any]:
        return {
            "table": [self.column(value.iloc[:, i], f"{path}/{i}") for i in range(value.shape[1])],
            "columns": self.labels(value.columns, f"{path}/columns"),
            "index": self.labels(value.index, f"{path}/index"),
            "attrs": self.encode(value.attrs, f"{path}/attrs"),
        }

    def labels(self, index: pd.Index, path: str) -> dict[str, Any]:
        levels = [self.column(index.get_level_values(i), f"{path}/{i}") for i in range(index.nlevels)]
        return {"names": self.encode(tuple(index.names), path), "levels": levels}

    def column(self, column: pd.Series | pd.Index, path: str) -> dict[str, Any]:
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in _NUMERIC:
            return self.array(column.to_numpy(), path)
        if str(column.dtype) not in _COLUMN_TYPES:
            raise TypeError(f"{path} is a column of {column.dtype}, which a project file cannot store")
        cells = tuple(None if cell is pd.NA else cell for cell in column)
        return {"cells": self.encode(cells, path), "type": str(column.dtype)}


class _Decoder:
    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.unread = file.id.get_filesize()
        self.objects: dict[str, Any] = {}
        self.arrays: dict[str, np.ndarray] = {}

    def decode(self, node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return tuple(self.decode(item) for item in node)
            case {"list": list(items)}:
                return [self.decode(item) for item in items]
            case {"float": str(word)}:
                return float(word)
            case {"dict": dict(items)}:
                return {key: self.decode(item) for key, item in items.items()}
            case {"same": str(path)}:
                return self.objects[path]
            case {"class": str(tag), "path": str(path), "fields": dict(fields)}:
                self.objects[path] = _stored_class(tag)(**{name: self.decode(item) for name, item in fields.items()})
                return self.objects[path]
            case {"array": str(path), "crc32": int(checksum)}:
                array = self.array(path, checksum)
                array = array.view(bool) if node.get("boolean") else array
                return self.fortran(array, path) if node.get("fortran") else array
            case {"items": list(items), "shape": list(shape), "text": bool(text)}:
                array = np.fromiter(self.decode(items), dtype=object, count=len(items)).reshape(shape)
                return self.strings(array) if text else array
            case {"cells": list(cells), "type": str(kind)} if kind in _COLUMN_TYPES:
                return pd.Series(self.decode(cells), dtype=kind)
            case {"table": list(columns)}:
                return self.table(columns, node)
        raise ValueError("the index holds an entry of no known kind")

    def spend(self, size: int) -> None:
        """Nothing is compressed, so a sound file never needs much more memory than its own size."""
        self.unread -= size
        if self.unread < 0:
            raise ValueError("it claims more data than it holds")

    def dataset(self, path: str, kinds: str) -> h5py.Dataset:
        node = self.file
        for name in path.split("/")[1:]:
            if not isinstance(node.get(name, getlink=True), h5py.HardLink):
                raise ValueError("an array is missing, or is a link to somewhere else")
            node = node[name]
        if node.is_virtual or node.external or node.chunks or node.dtype.kind not in kinds:
            raise ValueError("an array is compressed, is not numbers, or is kept outside the file")
        self.spend(math.prod(node.shape) * node.dtype.itemsize)
        return node

    def array(self, path: str, checksum: int) -> np.ndarray:
        if path not in self.arrays:
            array = self.dataset(path, _NUMERIC)[...]
            if _checksum(array) != checksum:
                raise ValueError("an array fails its checksum")
            array.flags.writeable = False
            self.arrays[path] = array
        return self.arrays[path]

    def fortran(self, array: np.ndarray, path: str) -> np.ndarray:
        key = f"{path}\0{array.dtype}"
        if key not in self.arrays:
            self.arrays[key] = np.asfortranarray(array)
            self.arrays[key].flags.writeable = False
        return self.arrays[key]

    def strings(self, array: np.ndarray) -> np.ndarray:
        # Fixed-width text is as wide as its longest entry, which a short index could make enormous.
        narrow = array.size * max(map(len, array.flat), default=0) <= self.file.id.get_filesize()
        return array.astype(str) if narrow else array

    def table(self, columns: list[Any], node: dict[str, Any]) -> pd.DataFrame:
        index = self.labels(node["index"])
        series = {i: pd.Series(self.decode(column), copy=False) for i, column in enumerate(columns)}
        # Equal columns share one dataset, but each takes memory of its own.
        if sum(map(len, series.values())) > 8 * self.file.id.get_filesize():
            raise ValueError("a table claims more data than the file holds")
        frame = pd.DataFrame(series, index=range(len(index)))
        frame = frame.set_axis(index).set_axis(self.labels(node["columns"]), axis="columns")
        frame.attrs = self.decode(node["attrs"])
        return frame

    def labels(self, node: dict[str, Any]) -> pd.Index:
        levels, names = [self.decode(level) for level in node["levels"]], self.decode(node["names"])
        if len(levels) > 1:
            return pd.MultiIndex.from_arrays(levels, names=names)
        return pd.Index(levels[0], name=names[0])


def _modules() -> Iterator[str]:
    """Classes register when their module is imported. The file never chooses what is imported."""
    for home in pkgutil.iter_modules(finefield.__path__):
        if home.ispkg and home.name not in _STORE_NOTHING:
            package = import_module(f"finefield.{home.name}")
            yield package.__name__
            yield from (module.name for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."))


def _stored_class(tag: str) -> type:
    modules = _modules()
    while tag not in TYPES:
        module = next(modules, None)
        if module is None:
            raise ValueError(f"it holds a {tag[:40]!r}, which this version does not know")
        import_module(module)
    return TYPES[tag]
