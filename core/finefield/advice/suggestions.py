"""Advice as values: which designs to run at which levels, and the tables made from that."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from finefield.digits import counted, shown
from finefield.stored import stored
from finefield.study import Input, InputSpace, Study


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
    """The runs to make next, the most useful first, from `ff.suggest`.

    Attributes
    ----------
    table
        A row for each design: its inputs, `level`, the cheaper levels to `also_run`, `cost` and `reason`.
    sheet
        A run sheet: a row for each solver run, with empty columns for its results.
    sweeps
        Each level's designs as a DataFrame, by the level's number.
    runs
        The (level, design) of every solver run, for `runners.run_designs`.
    cost, summary
        Of all the runs.
    """

    inputs: tuple[Input, ...]
    level_names: tuple[str, ...]
    suggestions: tuple[Suggestion, ...]
    summary: str
    scalars: dict[str, str]  # the unit of each output that fits in a column of the run sheet; at first, "result"
    first_run: int  # where the run sheet's numbering starts
    aim: str = ""  # what was asked for, where the summary does not say

    @classmethod
    def of(cls, study: Study, suggestions: Iterable[Suggestion], summary: str) -> "Advice":
        numbers = map(re.compile(r"run_(\d{1,9})_\w+").fullmatch, [run.name for run in study.runs])
        made = sum(len(level) + len(level.failed) for level in study.levels)
        last = max([made, *(int(number[1]) for number in numbers if number)])
        scalars = {name: unit for name, unit in study.units.items() if study.is_scalar(name)}
        if not study.outputs:
            scalars = {"result" + "_" * ("result" in study.input_names): ""}
        names = tuple(level.name for level in study.levels)
        summary += " Designs where the solver is likely to fail are left out." * (
            bool(summary) and study.failures.clustered
        )
        return cls(study.inputs, names, tuple(suggestions), summary, scalars, last + 1)

    def __len__(self) -> int:
        return len(self.suggestions)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.table}" if self.suggestions else self.summary

    @property
    def cost(self) -> float:
        return sum(suggestion.cost for suggestion in self.suggestions)

    @property
    def input_names(self) -> list[str]:
        return [variable.name for variable in self.inputs]

    @property
    def units(self) -> dict[str, str]:
        return {variable.name: variable.unit for variable in self.inputs} | self.scalars

    @property
    def runs(self) -> list[tuple[int, np.ndarray]]:
        """The level and design of every solver call, the cheapest level first."""
        return sorted(((level, s.design) for s in self.suggestions for level in s.levels), key=lambda run: run[0])

    @property
    def tally(self) -> str:
        """Such as `3 runs at coarse and 1 run at fine, at a cost of 13`."""
        counts = np.bincount([level for level, _ in self.runs], minlength=len(self.level_names))
        return f"{runs_by_level(counts, self.level_names)}, at a cost of {shown(self.cost)}" if self else "no runs"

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
        """A row per solver call, to take to the solver.

        There are empty columns to fill in: one for each scalar output, and `status`. `purpose` says why.
        """
        runs = self.runs
        sheet = self._frame(
            [design for _, design in runs],
            level=pd.array([level for level, _ in runs], dtype="int64"),
            level_name=pd.array([self.level_names[level] for level, _ in runs], dtype="str"),
        )
        names = [f"run_{number:04}_{_tag(*run)}" for number, run in enumerate(runs, self.first_run)]
        sheet.insert(0, self.heading("run"), names)
        sheet[[*self.scalars, self.heading("status")]] = np.nan
        sheet[self.heading("purpose")] = f"{self.aim} {self.summary}".strip()
        return sheet

    @property
    def sweeps(self) -> dict[int, pd.DataFrame]:
        """Each level's designs alone, for a solver that sweeps one mesh at a time."""
        runs = self.runs
        return {level: self._frame([x for at, x in runs if at == level]) for level in dict(runs)}

    def heading(self, column: str) -> str:
        """What a column of the tables is called. An input keeps its own name, even if that is `level` or `cost`."""
        return self.heading(column + "_") if column in self.units else column

    def _frame(self, designs: Sequence[np.ndarray], **columns: Any) -> pd.DataFrame:
        frame = InputSpace(self.inputs).table(np.reshape(designs, (-1, len(self.inputs))))
        for name, values in columns.items():
            frame[self.heading(name)] = values
        return frame


def _tag(level: int, design: np.ndarray) -> str:
    """Result files are named after runs. Two sheets can share a number, and must not share a file."""
    digest = hashlib.sha256(repr((level, design.tolist())).encode()).digest()
    return "".join("bcdfghjklmnpqrstvwxz"[byte % 20] for byte in digest[:3])


def runs_by_level(counts: Iterable[int], names: Sequence[str]) -> str:
    parts = [f"{counted(n, 'run')} at {name}" for n, name in zip(counts, names, strict=False) if n]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
