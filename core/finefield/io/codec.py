"""Values to and from JSON. How arrays and records are kept is left to the file's format.

Decoding builds only the classes in `stored.TYPES`.
"""

import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

import finefield
from finefield.stored import TAGS, TYPES

NUMERIC = "biufc"
_STORE_NOTHING = ("cli", "ui", "plots", "report", "examples", "exports")
_COLUMN_TYPES = ("object", "str", "string", "boolean", "Int64", "Float64", "category")


class Encoder(ABC):
    @abstractmethod
    def array(self, value: np.ndarray) -> dict[str, Any]:
        """The entry for an array of numbers."""

    @abstractmethod
    def instance(self, value: Any) -> dict[str, Any]:
        """The entry for an object of a stored class."""

    def sequence(self, values: tuple[Any, ...]) -> Any:
        return [self.encode(item) for item in values]

    def encode(self, value: Any) -> Any:
        if type(value) in TAGS:
            return self.instance(value)
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, tuple):
            return self.sequence(value)
        if isinstance(value, list):
            return {"list": [self.encode(item) for item in value]}
        if isinstance(value, np.ndarray):
            if value.dtype.kind in NUMERIC:
                return self.array(value)
            items = [self.encode(item) for item in value.flat]
            return {"items": items, "shape": list(value.shape), "text": value.dtype.kind != "O"}
        if isinstance(value, pd.DataFrame):
            return self.table(value)
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        raise TypeError(f"A project file cannot store a {type(value).__name__}")

    def table(self, value: pd.DataFrame) -> dict[str, Any]:
        return {
            "table": [self.column(value.iloc[:, i]) for i in range(value.shape[1])],
            "columns": self.labels(value.columns),
            "index": self.labels(value.index),
            "attrs": self.encode(value.attrs),
        }

    def labels(self, index: pd.Index) -> dict[str, Any]:
        levels = [self.column(index.get_level_values(i)) for i in range(index.nlevels)]
        return {"names": self.encode(tuple(index.names)), "levels": levels}

    def column(self, column: pd.Series | pd.Index) -> dict[str, Any]:
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in NUMERIC:
            return self.array(column.to_numpy(copy=True))
        if str(column.dtype) not in _COLUMN_TYPES:
            raise TypeError(f"A project file cannot store a column of {column.dtype}")
        return {"cells": [self.encode(None if cell is pd.NA else cell) for cell in column], "type": str(column.dtype)}


class Decoder(ABC):
    """A damaged entry raises ValueError, or whatever the classes raise. `size` is the file's, in bytes."""

    def __init__(self, size: int) -> None:
        self.size = size

    @abstractmethod
    def kept(self, node: dict[str, Any]) -> Any:
        """The array or record that an entry names."""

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
            case {"items": list(items), "shape": list(shape), "text": bool(text)}:
                array = np.fromiter(self.decode(items), dtype=object, count=len(items)).reshape(shape)
                return self.strings(array) if text else array
            case {"cells": list(cells), "type": str(kind)} if kind in _COLUMN_TYPES:
                return pd.Series(self.decode(cells), dtype=kind)
            case {"table": list(columns)}:
                return self.table(columns, node)
        return self.kept(node)

    def strings(self, array: np.ndarray) -> np.ndarray:
        # Fixed-width text is as wide as its longest entry, which a short index could make enormous.
        narrow = array.size * max(map(len, array.flat), default=0) <= self.size
        return array.astype(str) if narrow else array

    def table(self, columns: list[Any], node: dict[str, Any]) -> pd.DataFrame:
        index = self.labels(node["index"])
        series = {i: pd.Series(self.decode(column), copy=False) for i, column in enumerate(columns)}
        # Equal columns share one dataset, but each takes memory of its own.
        if sum(map(len, series.values())) > 8 * self.size:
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


def stored_class(tag: str) -> type:
    modules = _modules()
    while tag not in TYPES:
        module = next(modules, None)
        if module is None:
            raise ValueError(f"it holds a {tag[:40]!r}, which this version does not know")
        import_module(module)
    return TYPES[tag]
