"""Advice as values: which designs to run at which levels, and the tables made from that."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from finefield.stored import stored
from finefield.study import Input, Study


@stored("Suggestion")
@dataclass(frozen=True, eq=False)
class Suggestion:
    """One design to run at one level, and at the cheaper levels that lack it."""

    design: np.ndarray  # (inputs,), in the user's units
    levels: tuple[int, ...]  # ascending
    cost: float  # of all those levels
    reason: str

    @classmethod
    def of(cls, study: Study, design: np.ndarray, levels: Iterable[int], reason: str) -> "Suggestion":
        levels = tuple(int(level) for level in levels)
        return cls(design.copy(), levels, float(sum(study.levels[level].cost for level in levels)), reason)

    @property
    def level(self) -> int:
        return self.levels[-1]


@stored("Advice")
@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """The runs to make next, the most useful first."""

    inputs: tuple[Input, ...]
    level_names: tuple[str, ...]
    suggestions: tuple[Suggestion, ...]
    summary: str
    first_run: int = 1  # where the run sheet's numbering starts

    @classmethod
    def of(cls, study: Study, suggestions: Iterable[Suggestion], summary: str) -> "Advice":
        # Result files are named after the sheet's runs, so a later sheet must not reuse a name.
        numbers = [re.fullmatch(r"run[_ ]?(\d{1,9})", run) for level in study.levels for run in level.runs]
        made = sum(len(level) + len(level.failed) for level in study.levels)
        last = max([made, *(int(number[1]) for number in numbers if number)])
        return cls(study.inputs, tuple(level.name for level in study.levels), tuple(suggestions), summary, last + 1)

    def __len__(self) -> int:
        return len(self.suggestions)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.table}" if self.suggestions else self.summary

    @property
    def cost(self) -> float:
        return sum(suggestion.cost for suggestion in self.suggestions)

    @property
    def units(self) -> dict[str, str]:
        return {variable.name: variable.unit for variable in self.inputs}

    @property
    def runs(self) -> list[tuple[int, np.ndarray]]:
        """The level and design of every solver call, the cheapest level first."""
        return sorted(((level, s.design) for s in self.suggestions for level in s.levels), key=lambda run: run[0])

    @property
    def tally(self) -> str:
        """Such as `3 runs at coarse and 1 run at fine, at a cost of 13`."""
        counts = np.bincount([level for level, _ in self.runs], minlength=len(self.level_names))
        return f"{runs_by_level(counts, self.level_names)}, at a cost of {self.cost:.4g}" if self else "no runs"

    @property
    def table(self) -> pd.DataFrame:
        """A row per suggestion. `also_run` names the cheaper levels to run at that design too; `cost` includes them."""
        rows = self.suggestions
        also = [", ".join(self.level_names[level] for level in row.levels[:-1]) for row in rows]
        return self._frame(
            [row.design for row in rows],
            level=pd.array([row.level for row in rows], dtype="int64"),
            also_run=pd.array(also, dtype="str"),
            cost=np.array([row.cost for row in rows]),
            reason=pd.array([row.reason for row in rows], dtype="str"),
        )

    @property
    def sheet(self) -> pd.DataFrame:
        """A row per solver call, to take to the solver and bring back with the results."""
        runs = self.runs
        sheet = self._frame(
            [design for _, design in runs],
            level=pd.array([level for level, _ in runs], dtype="int64"),
            level_name=pd.array([self.level_names[level] for level, _ in runs], dtype="str"),
        )
        sheet.insert(0, self.heading("run"), [f"run_{self.first_run + row:04}" for row in range(len(runs))])
        return sheet

    def heading(self, column: str) -> str:
        """What a column of the tables is called. An input keeps its own name, even if that is `level` or `cost`."""
        return self.heading(column + "_") if column in self.units else column

    def _frame(self, designs: Sequence[np.ndarray], **columns: Any) -> pd.DataFrame:
        frame = pd.DataFrame(np.reshape(designs, (-1, len(self.inputs))), columns=list(self.units))
        for name, values in columns.items():
            frame[self.heading(name)] = values
        return frame


def runs_by_level(counts: Iterable[int], names: Sequence[str]) -> str:
    parts = [f"{n} {'run' if n == 1 else 'runs'} at {name}" for n, name in zip(counts, names, strict=False) if n]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
