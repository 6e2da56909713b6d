"""One input: its kind, its range and the values that it allows."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from finefield.digits import DIGITS, exact, shown
from finefield.errors import FinefieldError
from finefield.stored import stored
from finefield.study import choices
from finefield.study.arrays import listing
from finefield.study.ranges import Range, read_range

_LABEL = 1e-5  # of a listed value: what writing it out may lose


@stored("Input")
@dataclass(frozen=True)
class Input:
    """A design variable and its range."""

    name: str
    unit: str
    low: float
    high: float
    aliases: tuple[str, ...] = field(default=(), compare=False, repr=False)  # former names, which files may still use
    unit_aliases: tuple[str, ...] = field(default=(), compare=False, repr=False)  # units that the user corrected
    kind: str = field(default="", repr=False)  # one of `kinds.KINDS`, if the user has said
    values: tuple[float, ...] = field(default=(), repr=False)  # ascending: all that a list or a choice allows
    words: tuple[str, ...] = field(default=(), repr=False)  # of a choice that has names: see `choices`
    order: tuple[float, ...] = field(default=(), compare=False, repr=False)  # the choices that have runs: see `holding`
    log: bool | None = field(default=None, compare=False, repr=False)  # its scale; None leaves it to be worked out

    @property
    def fixed(self) -> bool:
        return self.high - self.low <= 1e-12 * max(abs(self.low), abs(self.high))

    @property
    def scatters(self) -> bool:
        """Whether a part can be made with a slightly different value."""
        return self.kind not in ("integer", "choice")

    @property
    def is_choice(self) -> bool:
        return self.kind == "choice"

    @property
    def labels(self) -> dict[float, str]:
        """A choice's values, each with its name, in the order of a menu."""
        named = {choices.code_of(word): word for word in sorted(self.words, key=str.casefold)}
        return (
            {v: word for v, word in named.items() if v in self.values} if named else {v: exact(v) for v in self.values}
        )

    @property
    def slots(self) -> tuple[float, ...]:
        """The value that each of a choice's columns in the unit cube stands for."""
        return (*self.order, *(value for value in self.values if value not in self.order))

    def within(self, bounds: Any) -> Range:
        """The values that a user's bounds leave it: (low, high) or one value; for a choice, one or several."""
        if not self.is_choice:
            return self.between(*read_range(self.name, bounds))
        known = {label.casefold(): value for value, label in self.labels.items()}
        given = [choices.word_of(cell) for cell in (bounds if isinstance(bounds, list | tuple | set) else [bounds])]
        given = [part.strip() for word in given for part in ([word] if word.casefold() in known else word.split(","))]
        if not given or not all(word.casefold() in known for word in given):
            raise self.unknown(next((word for word in given if word.casefold() not in known), ""))
        return _among({known[word.casefold()] for word in given})

    def knows(self, written: Any) -> bool:
        """Whether this could be one of its values, as `written` gives them."""
        if self.words:
            return choices.word_of(written).casefold() in map(str.casefold, self.words)
        return not isinstance(written, str) and (written in self.values or not self.is_choice)

    def unknown(self, word: str) -> FinefieldError:
        return FinefieldError(f"'{self.name}' has no choice '{word}'. Give {listing(list(self.labels.values()), 12)}.")

    def said(self, value: float, digits: int = DIGITS) -> str:
        """One value with its unit, for a sentence."""
        return self.written(np.array([value]))[0] if self.words else shown(value, self.unit, digits)

    def between(self, low: float, high: float) -> Range:
        """The values that it may take from `low` to `high`. A choice has no ends, and keeps those that have runs."""
        if self.is_choice:
            return _among(self.order or self.values)
        values = tuple(v for v in self.values if low - _LABEL * abs(low) <= v <= high + _LABEL * abs(high))
        if whole := self.kind == "integer":
            low, high = np.ceil(low - 1e-9) + 0.0, np.floor(high + 1e-9)
        if low > high or (self.values and not values):
            what = "whole number" if whole else "listed value"
            raise FinefieldError(f"The bounds of '{self.name}' hold no {what}. Widen them.")
        low, high = (values[0], values[-1]) if values else (low, high)
        return Range(float(low), float(high), bool(self.log and low > 0), whole, values)

    def allows(self, x: np.ndarray) -> np.ndarray:
        """Whether each value is of its kind, wherever it lies."""
        if self.is_choice:
            return (x[:, None] == np.array(self.values)).any(axis=1)
        if self.values:
            return np.abs(x - self.range.nearest(x)) <= _LABEL * np.abs(x)
        return np.abs(x - np.floor(x + 0.5)) <= 1e-9 if self.kind == "integer" else np.ones(len(x), dtype=bool)

    def filled_by(self, x: np.ndarray) -> bool:
        """Whether these values leave out no allowed one between their ends."""
        if self.is_choice:
            return True
        if not (len(x) and (self.values or self.kind == "integer") and self.allows(x).all()):
            return False
        own = self.between(x.min(), x.max())
        return len(np.unique(own.nearest(x))) == (len(own.values) or own.high - own.low + 1)

    def written(self, x: np.ndarray) -> np.ndarray:
        """Values as the user writes them: a count has no decimal point."""
        if self.words:
            named = {choices.code_of(word): word for word in self.words}
            return np.array([named.get(value, "") for value in x.tolist()], dtype=object)
        counts = self.kind == "integer" or (self.values and not np.mod(self.values, 1).any())
        return x.astype(int) if counts and ((x == np.round(x)) & (np.abs(x) < 2**53)).all() else x

    @property
    def range(self) -> Range:
        return _among(self.values) if self.is_choice else self.between(self.low, self.low if self.fixed else self.high)


def _among(values: Collection[float]) -> Range:
    return Range(min(values), max(values), values=tuple(sorted(values)), ordered=False)
