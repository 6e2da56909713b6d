"""Wide tables: numbered columns such as `T_1, T_2, ...` that together are one field."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from finefield.io.formats import Column, Table
from finefield.io.importing import words

_NUMBERED = re.compile(r"(.*?)((?:(?<![^\W_])-)?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)([)\]]?)")


@dataclass(frozen=True, eq=False)
class NumberedColumns:
    """Columns whose headings differ only in a closing number."""

    prefix: str
    members: tuple[Column, ...]
    numbers: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.prefix}*"

    @property
    def output(self) -> str:
        """`T` of `T_3` or `T @ x=0.5`; "" if the headings only count points or runs."""
        name = re.sub(r"[ _@(\[]*(?:[^\W_]+ ?=)?[ _]*$", "", self.prefix)
        return "" if name.lower() in {"point", "node", "column", "col", "cell", *words.KEY_WORDS} else name

    @property
    def counts_runs(self) -> bool:
        return self.prefix.strip(" _-").lower() in words.KEY_WORDS

    @property
    def axis(self) -> str:
        """The coordinate that the numbers give; "" if they merely count."""
        if named := re.search(r"([^\W_]+) ?= ?$", self.prefix):
            return named[1]
        counting = self.numbers[0] in (0, 1) and (np.diff(self.numbers) == 1).all()
        return "" if counting else "x"

    @property
    def values(self) -> np.ndarray:
        """(rows, members)."""
        return np.column_stack([member.values for member in self.members])


def families(table: Table) -> list[NumberedColumns]:
    """Every set of numbered columns that could be a field."""
    found = defaultdict(list)
    for column in table.columns if table.headed else ():
        if not column.role and (parts := _NUMBERED.fullmatch(column.name)):
            found[parts[1]].append((float(parts[2]), column))
    ordered = {prefix: sorted(members, key=lambda member: member[0]) for prefix, members in found.items()}
    return [
        NumberedColumns(prefix, tuple(column for _, column in members), np.array([number for number, _ in members]))
        for prefix, members in ordered.items()
        if len(members) >= (4 if prefix.strip(" _-").lower() not in {"", *words.KEY_WORDS} and "=" not in prefix else 2)
    ]
