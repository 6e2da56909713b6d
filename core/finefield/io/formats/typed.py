"""One number as a person types or pastes it, read by the rules for a cell of a table."""

import numpy as np
import pyarrow as pa

from finefield import units
from finefield.errors import FinefieldError
from finefield.io.formats.values import TextColumns, is_number


def read_number(text: str, unit: str = "") -> float:
    """The value in `unit`, from such as `2.8e7`, `1583,6` or `5 mm`. An error's words follow the name of the box."""
    text = text.strip()
    refusal = FinefieldError(f"'{text[:40]}' is not a number. Write it as 0.25 or 2.8e7.")
    if not is_number(text):
        raise refusal
    either = f"{text[:40].replace(',', '.')} or {text[:40].replace(',', '')}"
    unclear = FinefieldError(f"'{text[:40]}' could have a decimal mark or a thousands separator. Write {either}.")
    column = TextColumns([pa.chunked_array([[text]])], np.ones(1, int), lambda *_: unclear).column(0, "value", "")
    if column.values.dtype.kind != "f":
        raise refusal
    factor = units.factor(column.unit, unit) if unit or not column.unit else None
    if factor is None:
        wanted = f"Give the value in {unit}." if unit else "Leave the unit off."
        raise FinefieldError(f"'{text[:40]}' cannot be converted from {column.unit}. {wanted}")
    value = float(column.values[0]) * factor
    if not np.isfinite(value):
        raise FinefieldError(f"'{text[:40]}' is not a finite number.")
    return value if factor == 1 else float(f"{value:.15g}")
