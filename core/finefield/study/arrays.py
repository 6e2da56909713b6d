"""Users' arrays and tables as checked, read-only numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from finefield.errors import FinefieldError


def numbers(data: Any, what: str) -> np.ndarray:
    """A read-only array of floats that the caller cannot change afterwards. Single precision is kept."""
    try:
        array = np.asarray(data)
        if np.iscomplexobj(array):
            raise FinefieldError(f"{what}: the values are complex. Give their magnitude, real or imaginary part.")
        owner = array.base if isinstance(array.base, np.ndarray) else array
        frozen = not array.flags.writeable and not owner.flags.writeable
        kind = np.float32 if array.dtype == np.float32 else np.float64
        array = np.array(array, dtype=kind, order="C", copy=None if frozen else True)
    except (TypeError, ValueError) as error:
        raise FinefieldError(f"{what}: expected a table of numbers with rows of one length ({error}).") from None
    if np.ma.is_masked(data):
        array = np.where(np.ma.getmaskarray(data), np.nan, array)
    return freeze(array)


def freeze(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def column_names(table: Any) -> list[str] | None:
    """The names that a DataFrame, Series or dict gives its inputs. Mere column numbers are not names."""
    if not isinstance(table, pd.DataFrame | pd.Series | Mapping):
        return None
    keys = list(table.keys())
    return None if keys == list(range(len(keys))) else [str(key) for key in keys]


def design_matrix(table: Any, names: Sequence[str], what: str) -> np.ndarray:
    """(designs, inputs) in the order of `names`, by name where the table has names."""
    if isinstance(table, list) and table and isinstance(table[0], Mapping):
        table = pd.DataFrame(table)
    if (given := column_names(table)) is not None:
        if missing := [name for name in names if name not in given]:
            lost = f"inputs {listing(missing)} are" if missing[1:] else f"input {listing(missing)} is"
            raise FinefieldError(f"{what}: the {lost} missing. Found {listing(given)}.")
        if repeated := [name for name in names if given.count(name) > 1]:
            raise FinefieldError(f"{what}: there are two columns named {listing(repeated)}. Remove or rename one.")
        keys = dict(zip(given, table.keys(), strict=True))
        columns = [numbers(table[keys[name]], f"{what}, input '{name}'").ravel() for name in names]
        if len({len(column) for column in columns} - {1}) > 1:
            raise FinefieldError(f"{what}: the inputs have different numbers of values. Give one per design.")
        return freeze(np.column_stack(np.broadcast_arrays(*columns)).astype(float))
    x = numbers(table, what).astype(float)
    if x.ndim < 2 and (len(names) == 1 or x.size in (0, len(names))):
        x = x.reshape(-1, len(names))
    if x.ndim != 2 or x.shape[1] != len(names):
        width = x.shape[1] if x.ndim > 1 else 1
        lost = f" If the columns are in order, {listing(names[width:])} is missing." if width < len(names) else ""
        raise FinefieldError(
            f"{what}: expected a row per design and {len(names)} columns ({listing(names)}), but the shape is "
            f"{x.shape}.{lost}"
        )
    return freeze(x)


def listing(names: Sequence[str], most: int = 8) -> str:
    """Names for a message."""
    shown = ", ".join(f"'{name}'" for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
