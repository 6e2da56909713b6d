"""The inputs together: the unit cube, and the test for "the same design"."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, reduce
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from finefield.digits import exact
from finefield.errors import FinefieldError
from finefield.numerics.graphs import Symbol
from finefield.study import choices
from finefield.study.arrays import design_matrix
from finefield.study.inputs import Input
from finefield.study.ranges import spans_decades
from finefield.study.rules import Rule

# How far apart two writings of one value may be, as shares of the value and, at most, of the input's range.
_ROUNDED = 1e-4, 2e-3  # a label with five significant digits
_EXACT = 1e-7, 1e-7  # single precision
_ZERO = 1e-14  # of the input's size: what arithmetic leaves of zero
_WRITINGS = 3  # of one constant, at most: an input with more values is varied
_NOTHING = 1e-300


def _last_place(value: float) -> int:
    """The power of ten of its last digit, in single precision."""
    return int(Decimal(str(np.float32(value))).normalize().as_tuple().exponent)


def _constant(declared: Input, column: np.ndarray) -> float | None:
    """The number that these few values could all be roundings of, unless a range says that the input varies."""
    values = np.unique(column).tolist()
    ranged = declared.low < declared.high and not {declared.low, declared.high} <= set(values)
    if ranged or declared.values or not 1 <= len(values) <= _WRITINGS or not 1e-37 < abs(values[0]) < 1e37:
        return None
    fullest = min(values, key=lambda value: (_last_place(value), len(repr(value))))
    if any(abs(value - fullest) > 10.0 ** _last_place(value) / 2 + _EXACT[0] * abs(value) for value in values):
        return None
    return declared.low if declared.low == declared.high else fullest


def _is_swept(column: np.ndarray, groups: np.ndarray, levels: np.ndarray) -> bool:
    """Whether a level has several values, unless the designs that are otherwise the same differ only between levels."""

    def differs(*keys: np.ndarray) -> bool:
        return len(set(zip(*keys, column, strict=True))) > len(set(zip(*keys, strict=True)))

    return differs(levels, groups) or (differs(levels) and not differs(groups))


def _with_choices(each: Input, column: np.ndarray, ranks: np.ndarray) -> Input:
    run = sorted(np.unique(column).tolist(), key=lambda value: sorted(ranks[column == value].tolist()))
    values = tuple(sorted({*each.values, *run}))
    low, high = min(values, default=np.inf), max(values, default=-np.inf)
    return replace(each, low=low, high=high, values=values, order=tuple(dict.fromkeys((*each.order, *run))), log=False)


@dataclass(frozen=True, eq=False)
class InputSpace:
    """Designs are (designs, inputs) in the user's units."""

    inputs: tuple[Input, ...]
    overruled: tuple[str, ...] = ()  # inputs declared to be on another scale than their runs suggest
    rules: tuple[Rule, ...] = ()
    narrow: tuple[int, ...] = ()  # columns that do vary, though by less than a label's rounding
    constants: tuple[int, ...] = ()  # columns that are fixed, though written with more digits in some runs than others

    @classmethod
    def holding(
        cls,
        declared: Sequence[Input],
        designs: np.ndarray,
        levels: np.ndarray | None = None,
        ranks: np.ndarray | None = None,
    ) -> "InputSpace":
        """The declared ranges, widened to hold `designs`, and each input's scale.

        Choices are put in the order of their runs' `ranks`, so that not even round-off depends on what they are called.
        The runs' `levels` help to tell a narrow range from a rounded constant.
        """
        inputs, overruled = [], []
        for each, column in zip(declared, designs.T, strict=True):
            if each.is_choice:
                inputs.append(_with_choices(each, column, np.arange(len(column)) if ranks is None else ranks))
                continue
            low, high = float(column.min(initial=each.low)), float(column.max(initial=each.high))
            if each.values:
                low, high = min(low, each.values[0]), max(high, each.values[-1])
                column = np.append(column, each.values)
            seen = spans_decades(low, high, column, declared=each.low <= each.high)
            log = {"log": 0 < low < high, "continuous": False}.get(each.kind, seen)
            inputs.append(replace(each, low=low, high=high, log=log if each.log is None else each.log and low > 0))
            overruled += [each.name] * (log != seen)
        levels = np.zeros(len(designs)) if levels is None else levels
        return cls(tuple(inputs), tuple(overruled))._with_narrow(declared, designs, levels)

    def _with_narrow(self, declared: Sequence[Input], designs: np.ndarray, levels: np.ndarray) -> "InputSpace":
        """Each range within a label's rounding is either told apart, or taken for one number."""
        size, span = np.abs(self.ends).max(axis=0), np.ptp(self.ends, axis=0)
        close = [j for j, each in enumerate(self.inputs) if not (each.is_choice or each.fixed)]
        if not (found := {j: _constant(declared[j], designs[:, j]) for j in close if span[j] <= _ROUNDED[0] * size[j]}):
            return self
        resolved = [j for j in found if span[j] > _EXACT[0] * size[j]]
        narrow, inputs = [j for j in resolved if found[j] is None], list(self.inputs)
        groups = replace(self, narrow=tuple(narrow)).firsts(designs)
        narrow += [j for j in resolved if j not in narrow and _is_swept(designs[:, j], groups, levels)]
        constants = {
            j: value
            for j, value in found.items()
            if value is not None and j not in narrow and not declared[j].low < declared[j].high
        }
        for j, value in constants.items():
            inputs[j] = replace(inputs[j], low=value, high=value)
        return replace(self, inputs=tuple(inputs), narrow=tuple(narrow), constants=tuple(constants))

    def unrounded(self, x: np.ndarray) -> np.ndarray:
        """These designs, with each writing of one of the `constants` as its fullest."""
        if not self.constants:
            return x
        at = self.ends[0]
        same = np.isin(np.arange(len(at)), self.constants) & (np.abs(x - at) <= _ROUNDED[0] * np.abs(at))
        return np.where(same, at, x)

    @property
    def signature(self) -> tuple[Any, ...]:
        """All that an emulator's training depends on."""
        chosen = [(each.name, each.values) for each in self.inputs if each.is_choice]
        return (*(Input(each.name, each.unit, each.low, each.high) for each in self.inputs), *self.overruled, *chosen)

    @cached_property
    def ends(self) -> np.ndarray:
        """(2, inputs)."""
        return np.array([(each.low, each.high) for each in self.inputs]).T

    @cached_property
    def _logs(self) -> np.ndarray:
        return np.flatnonzero([bool(each.log) for each in self.inputs])

    @cached_property
    def _choices(self) -> list[int]:
        return [j for j, each in enumerate(self.inputs) if each.is_choice]

    @cached_property
    def owners(self) -> list[int]:
        """The input that each column of the unit cube belongs to. A choice has a column of 0 or 1 for each value."""
        return [j for j, each in enumerate(self.inputs) for _ in (each.slots if each.is_choice else [j])]

    @property
    def words(self) -> dict[str, tuple[str, ...]]:
        return {each.name: each.words for each in self.inputs if each.words}

    @cached_property
    def _corners(self) -> np.ndarray:
        """(2, columns): the `coordinates` of the unit cube's."""
        return np.where(np.isin(self.owners, self._choices), [[0.0], [1.0]], self.coordinates(self.ends))

    @cached_property
    def frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The origin and scale of each of the `coordinates`. A fixed input is scaled by its own size."""
        low, high = self._corners
        fixed = [self.inputs[owner].fixed for owner in self.owners]
        return low, np.where(fixed, np.where(low, np.abs(low), 1.0), high - low)

    def indicators(self, x: np.ndarray) -> np.ndarray:
        """(designs, columns), with each choice spread over its own."""
        if not self._choices:
            return x
        slots = np.array([slot for each in self.inputs for slot in (each.slots if each.is_choice else [np.nan])])
        spread = np.take(x, self.owners, axis=1)
        return np.where(np.isnan(slots), spread, spread == slots)

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        """Designs as distances are measured between them. On a logarithmic scale, zero and less are merely far away."""
        if len(self._logs):
            x = np.where(np.isin(np.arange(len(self.inputs)), self._logs), np.log(np.maximum(x, _NOTHING)), x)
        return self.indicators(x)

    def designs(self, x: Any) -> np.ndarray:
        """Designs, from an array, a DataFrame or a dict. A choice must be one that the study has."""
        matrix, words = self._read(x)
        for column in () if isinstance(x, Symbol) else self._choices:
            each = self.inputs[column]
            known = {*each.values, *map(choices.code_of, each.words)}
            if strange := sorted(set(matrix[:, column].tolist()) - known):
                given = {choices.code_of(word): word for word in words.get(each.name, ())}
                raise each.unknown(given.get(strange[0]) or exact(strange[0]))
        return matrix

    def fits(self, table: Mapping[str, Any] | pd.DataFrame) -> bool:
        """Whether designs that were written for another study, or this one earlier, have its inputs and choices."""
        if set(table) != {each.name for each in self.inputs}:
            return False
        return all(each.knows(cell) for each in self.inputs for cell in set(np.ravel(table[each.name]).tolist()))

    def _read(self, x: Any) -> tuple[np.ndarray, dict[str, list[str]]]:
        if isinstance(x, Symbol):  # it has no values to check yet: see `exports.whole`
            return cast(np.ndarray, x), {}
        names = [each.name for each in self.inputs]
        table, words = choices.as_numbers(x, names, self.words)
        matrix = design_matrix(table, names, "The designs")
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise FinefieldError(f"Design {row + 1} has no value for '{names[column]}'. Fill it in.")
        return matrix, words

    def table(self, x: np.ndarray) -> pd.DataFrame:
        """Designs as the user writes them, a column for each input."""
        return pd.DataFrame({each.name: each.written(column) for each, column in zip(self.inputs, x.T, strict=True)})

    def named(self, design: np.ndarray) -> dict[str, Any]:
        """One design likewise, in plain Python."""
        return {each.name: each.written(design[[j]]).tolist()[0] for j, each in enumerate(self.inputs)}

    def obeyed(self, x: np.ndarray, rounded: bool = True) -> np.ndarray:
        """Whether each design keeps every rule."""
        return np.logical_and.reduce([np.ones(len(x), dtype=bool), *(rule.holds(x, rounded) for rule in self.rules)])

    def possible(self, x: np.ndarray) -> np.ndarray:
        """Whether each design keeps the rules, and has whole counts and known choices. A listed size may be inexact."""
        whole = (each.allows(x[:, j]) for j, each in enumerate(self.inputs) if not each.scatters)
        return reduce(operator.and_, [*(rule.holds(x) for rule in self.rules), *whole], np.isfinite(x).all(axis=1))

    def discrete(self, x: np.ndarray) -> tuple[int, ...]:
        """The columns of the unit cube in which no allowed value lies between those of these designs."""
        filled = [each.filled_by(column) for each, column in zip(self.inputs, x.T, strict=True)]
        return tuple(place for place, owner in enumerate(self.owners) if filled[owner])

    def to_unit(self, x: Any) -> np.ndarray:
        low, span = self.frame
        return (self.coordinates(self.unrounded(self._read(x)[0])) - low) / span

    def from_unit(self, u: np.ndarray) -> np.ndarray:
        at = self._corners[0] * (1 - u) + self._corners[1] * u
        x = at[:, np.searchsorted(self.owners, range(len(self.inputs)))]
        x[:, self._logs] = np.exp(x[:, self._logs])
        for column in self._choices:
            x[:, column] = np.take(self.inputs[column].slots, at[:, np.equal(self.owners, column)].argmax(axis=1))
        return x

    def match(self, x: np.ndarray, others: np.ndarray, rounded: bool = True) -> np.ndarray:
        """The closest of `others` that is the same design as each of `x`, or -1."""
        if not len(others) or not len(x):
            return np.full(len(x), -1)
        steps, among = self._steps(x, rounded), self._steps(others, rounded)
        if len(x) == 1:  # building a tree would take longer
            distance = np.abs(among.T - steps.T).max(axis=0)
            return np.array([distance.argmin() if distance.min() < 1 + 1e-9 else -1])
        distance, index = KDTree(among).query(steps, p=np.inf, distance_upper_bound=1 + 1e-9)
        return np.where(np.isfinite(distance), index, -1)

    def is_among(self, x: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Whether each design has a `match`. This can be traced."""
        if not isinstance(x, Symbol):
            return self.match(x, others) >= 0
        gaps = np.abs(self._steps(x, True)[:, None] - self._steps(others, True))
        return (gaps.max(axis=2) < 1 + 1e-9).any(axis=1)

    def firsts(self, x: np.ndarray, rounded: bool = True) -> np.ndarray:
        """For each design, the first row that is the same design."""
        steps = self._steps(x, rounded)
        # Writings of one design stay within 1 of each other in any average of the steps, which rules out most.
        shares = np.sqrt(np.arange(2, steps.shape[1] + 2))
        order = np.argsort(along := steps @ (shares / shares.sum()))
        close = np.flatnonzero(np.diff(along[order]) <= 2 + 1e-14 * np.abs(steps).max(initial=0))
        rows = np.union1d(order[close], order[close + 1])
        pairs = rows[KDTree(steps[rows]).query_pairs(1.0, p=np.inf, output_type="ndarray")] if len(rows) else []
        if not len(pairs):
            return np.arange(len(x))
        groups = connected_components(coo_array((np.ones(len(pairs)), np.transpose(pairs)), (len(x),) * 2))[1]
        return np.unique(groups, return_index=True)[1][groups]

    def _steps(self, x: np.ndarray, rounded: bool) -> np.ndarray:
        """Coordinates in which writings of one design are at most 1 apart.

        Rounding is in proportion to the value, not to the range: over several decades the small values stay apart.
        """
        of_value, of_range = _ROUNDED if rounded else _EXACT
        size, span = np.abs(self.ends).max(axis=0), np.ptp(self.ends, axis=0)
        varied = span > of_value * size
        varied[list(self.narrow)] = True
        with np.errstate(over="ignore"):
            relative = np.arcsinh(np.clip(x * of_value / (_ZERO * size + 1e-300), -1e300, 1e300)) / of_value
            absolute = (x - self.ends[0]) / np.where(varied, of_range * span, np.inf)
        if self._choices:
            chosen = np.array([each.is_choice for each in self.inputs])
            relative, absolute = np.where(chosen, 0, relative), np.where(chosen, 1e3 * x, absolute)
        return np.hstack([relative, np.clip(absolute, -1e100, 1e100)])
