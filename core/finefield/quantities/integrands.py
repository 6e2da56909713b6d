"""Reductions of arithmetic on fields. The same lines measure a run and read a prediction, and can be traced.

Arrays are (designs, steps, places), with a length of 1 where they do not vary. A value may carry a *reach*: how far the
fields' bands could move it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from finefield.numerics import levels
from finefield.numerics.clipping import simplex_size
from finefield.quantities import tree
from finefield.quantities.layouts import ReductionLayout, Tap
from finefield.quantities.tree import Coordinate, InputValue, Number, Operation, Reduction

Banded = tuple[Any, Any]  # values, and their reach or None
Reader = Callable[[Tap], Banded]  # gives (designs, points), at the tap's points

_TIED = 1e-9  # of a field's range: peaks this close are equal, and the first on the axis counts


def reduced(layout: ReductionLayout, x: np.ndarray, read: Reader) -> Banded:
    """(designs,) twice, at the designs `x`."""
    value, reach = _Integrand(layout, x, read).result()
    return value[:, 0, 0], None if reach is None else reach[:, 0, 0]


@dataclass(frozen=True, eq=False)
class _Integrand:
    layout: ReductionLayout
    x: np.ndarray
    read: Reader
    outer: "_Integrand | None" = None  # whose times it takes, if it is stepwise
    known: dict[tree.Node, Banded] = field(default_factory=dict)

    def result(self) -> Banded:
        reduction, nothing = self.layout.reduction, 0 * self.x[:, :1, None]
        if reduction.kind == "volume":
            return nothing + self._sizes.sum(axis=2)[:, :, None], None
        if reduction.kind == "duration":
            return nothing + self._times[:, -1:] - self._times[:, :1], None
        shape = len(self.layout.times), len(self.layout.places)
        values, reach = (
            each if each is None or each.shape[1:] == shape else each + nothing + np.zeros(shape)
            for each in self._worked_out(reduction.integrand)
        )
        with np.errstate(all="ignore"):
            found = self._reduced(values, reduction.never)
            return found, None if reach is None else self._reach(values, reach, found)

    def _worked_out(self, node: tree.Node) -> Banded:
        match node:
            case _ if node in self.known:
                pass
            case Number(value):
                return value, None
            case InputValue(_, column):
                return self.x[:, column, None, None], None
            case Coordinate(name):
                return self._coordinate(name), None
            case Operation(name, operands):
                self.known[node] = _operated(name, list(map(self._worked_out, operands)))
            case Reduction(stepwise=stepwise) if node in self.layout.inner:
                inner = _Integrand(self.layout.inner[node], self.x, self.read, self if stepwise else None)
                self.known[node] = inner.result()
            case _:
                values, reach = self.read(tap := self.layout.taps[node])
                self.known[node] = tap.placed(values), None if reach is None else tap.placed(reach)
        return self.known[node]

    # Times and places are the layout's own, unless they are predicted too.

    @cached_property
    def _times(self) -> Any:
        if self.outer is not None:
            return self.outer._times
        return tap.placed(self.read(tap)[0]) if (tap := self.layout.moving_times) else self.layout.times[None, :, None]

    @cached_property
    def _places(self) -> list[Any]:
        predicted = [tap.placed(self.read(tap)[0]) for tap in self.layout.moving_axes]
        return predicted or [along[None, None] for along in self.layout.places.T]

    @cached_property
    def _sizes(self) -> Any:
        if not self.layout.moving_axes:
            return self.layout.sizes[None, None]
        origin, *others = zip(*map(self._corners, self._places), strict=True)
        return simplex_size(*([end - start for end, start in zip(each, origin, strict=True)] for each in others))

    @cached_property
    def _weights(self) -> Any:
        """Of each cell at each step, in `_rows`."""
        if self.outer is not None or len(self.layout.times) == 1:
            return self._sizes
        times = self._times
        ends = np.concatenate([times[:, :1], (times[:, 1:] + times[:, :-1]) / 2, times[:, -1:]], axis=1)
        return self._rows((ends[:, 1:] - ends[:, :-1]) * self._sizes)

    def _coordinate(self, name: str) -> Any:
        return self._places[self.layout.axes.index(name)] if name in self.layout.axes else self._times

    def _corners(self, values: Any) -> list[Any]:
        cells = self.layout.cells
        return [values] if cells is None or cells.shape[1] == 1 else [np.take(values, each, 2) for each in cells.T]

    def _rows(self, values: Any) -> Any:
        """A row for each number that is asked for."""
        return values if self.outer is not None else values.reshape(-1, 1, values.shape[1] * values.shape[2])

    # The reductions

    def _reduced(self, values: Any, never: float | None) -> Any:
        reduction = self.layout.reduction
        match reduction.kind:
            case "max":
                return self._rows(values).max(axis=2)[:, :, None]
            case "min":
                return self._rows(values).min(axis=2)[:, :, None]
            case "std":
                return np.sqrt(self._mean((values - self._mean(values)) ** 2))
            case "integral":
                return self._integral(values)
            case "share":
                return levels.share_above(*self._simplices(values), reduction.strict)[:, :, None]
            case "percentile":
                return levels.percentile(*self._simplices(values), reduction.percent)[:, :, None]
            case "first_time":
                otherwise = np.nan if never is None else self._times[:, -1, 0] if never == np.inf else never
                found = levels.first_reached(values[:, :, 0], self._times[:, :, 0], reduction.strict, otherwise)
                return found[:, None, None]
            case "argmax" | "argmin":
                heights, along = self._heights(values)
                top, bottom = heights.max(axis=2)[:, :, None], heights.min(axis=2)[:, :, None]
                tied = heights >= top - _TIED * (top - bottom) - 1e-13 * np.abs(top)
                return np.where(tied, along, np.inf).min(axis=2)[:, :, None] + 0 * top
        return self._mean(values)

    def _integral(self, values: Any) -> Any:
        first, *rest = self._corners(values)
        rows, weights = self._rows(sum(rest, first)), self._weights / (1 + len(rest))
        if self.layout.moving_axes or self.layout.moving_times:
            return (rows * weights).sum(axis=2)[:, :, None]
        return rows @ weights[0].T

    def _mean(self, values: Any) -> Any:
        return self._integral(values) / self._weights.sum(axis=2)[:, :, None]

    def _heights(self, values: Any) -> tuple[Any, Any]:
        reduction = self.layout.reduction
        along = self._coordinate(reduction.axis) + np.zeros(values.shape[1:])
        return self._rows(values if reduction.kind == "argmax" else -values), self._rows(along)

    def _simplices(self, values: Any) -> tuple[list[Any], Any]:
        """Their corners and shares: cells in space, each at every step; but a history is linear between its steps."""
        corners, weights = self._corners(values), self._weights
        if self.layout.cells is None and len(self.layout.times) > 1:
            corners, weights = [values[:, :-1], values[:, 1:]], self._rows(self._times[:, 1:] - self._times[:, :-1])
        return list(map(self._rows, corners)), weights / weights.sum(axis=2)[:, :, None]

    def _reach(self, values: Any, reach: Any, found: Any) -> Any:
        """By a secant over the band, since a derivative says nothing of a share, a place or a time."""
        reduction = self.layout.reduction
        if reduction.kind in ("mean", "integral", "at"):
            return np.abs(self._reduced(reach, None))
        if reduction.kind == "std":
            return np.sqrt(self._mean(reach**2))
        if reduction.kind in tree.PLACES:  # to the furthest point that may be the peak
            (heights, along), reach = self._heights(values), self._rows(reach)
            rivals = heights + reach >= (heights - reach).max(axis=2)[:, :, None]
            return np.where(rivals, np.abs(along - found), 0.0).max(axis=2)[:, :, None]
        never = np.inf if reduction.never is None else reduction.never
        up, down = (np.abs(self._reduced(values + sign * reach, never) - found) for sign in (1, -1))
        return np.maximum(up, down)


def _operated(name: str, operands: list[Banded]) -> Banded:
    values, reaches = [each for each, _ in operands], [reach for _, reach in operands if reach is not None]
    found = tree.operate(name, values)
    if not reaches:
        return found, None
    if name in ("+", "-", "neg", "abs"):
        return found, sum(reaches[1:], reaches[0])
    if name == "norm":
        return found, tree.operate(name, reaches)
    if name == "mises":  # a norm too, but of differences, whose errors need not cancel
        return found, 1.5 * tree.operate("norm", reaches)
    changes = []
    for index, (own, reach) in enumerate(operands):
        if reach is not None:  # upwards, where a root or a logarithm is sure to have a value
            moved = [*values[:index], own - reach if name == "smaller" else own + reach, *values[index + 1 :]]
            with np.errstate(all="ignore"):
                changes.append(np.abs(tree.operate(name, moved) - found))
    return found, np.where(np.isfinite(found), sum(changes[1:], changes[0]), 0.0)  # a max may pass over log(0)
