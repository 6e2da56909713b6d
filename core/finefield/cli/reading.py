"""Predicted quantities laid out for a person. Files and JSON have the full tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from finefield.cli.common import in_digits

if TYPE_CHECKING:
    import pandas as pd

    from finefield.study import Study

_INTERVAL = "95% interval"


def titled(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def designs_table(table: pd.DataFrame, units: Mapping[str, str], study: Study) -> pd.DataFrame:
    """Each quantity with its interval in place of its `std`, `low` and `high`. One design reads down the screen."""
    import pandas as pd

    text = in_digits(table, study)
    ranged = [name for name in table if all(f"{name} {part}" in table for part in ("std", "low", "high"))]
    intervals = {
        name: [
            f"{low} to {high}" if isinstance(low, str) and isinstance(high, str) else ""
            for low, high in zip(text[f"{name} low"], text[f"{name} high"], strict=True)
        ]
        for name in ranged
    }
    text = text.drop(columns=[f"{name} {part}" for name in ranged for part in ("std", "low", "high")])
    if len(table) == 1 and table.index.name is None:
        rows = [(titled(name, units.get(name)), text[name].iloc[0], *intervals.get(name, [""])) for name in text]
        return pd.DataFrame(rows, columns=["", "Value", _INTERVAL]).iloc[:, : 3 if ranged else 2]
    for name, spans in intervals.items():
        text[name] = [f"{value} ({span})" if span else value for value, span in zip(text[name], spans, strict=True)]
    return text.rename(columns=lambda name: titled(name, units.get(name)) + f", {_INTERVAL}" * (name in ranged))


def candidates_table(table: pd.DataFrame, units: Mapping[str, str], study: Study) -> pd.DataFrame:
    """An optimisation's feasible designs. Several are numbered, as `finefield run --confirm` takes them."""
    unsaid = [name for name in table if name.startswith("margin: ") and name not in study.input_names]
    unsaid += [name for name in ("feasible", "confirmed") if name in table and table[name].all()]
    unsaid += ["extrapolated"] * (not table["extrapolated"].any())
    table = table.drop(columns=unsaid)
    if len(table) > 1 and table.index.name is None:
        table = table.set_axis(table.index + 1).rename_axis("No.")
    return designs_table(table, units, study)
