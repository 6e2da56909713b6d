"""The designs that may be chosen. Plans, searches and analyses all take theirs from here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from finefield.errors import FinefieldError
from finefield.study.arrays import listing
from finefield.study.designs import tolerance
from finefield.study.ranges import Range
from finefield.study.space import InputSpace

_MOST_TRIES = 2**15  # designs drawn in search of those that keep the rules
_WALKERS, _STEPS = 256, 400


@dataclass(frozen=True, eq=False)
class Domain:
    """A range for each input, under the study's rules. Each equality makes one input follow from the others.

    A design is (inputs,) in the user's units, and its shares are (free inputs,).
    """

    space: InputSpace
    ranges: tuple[Range, ...]
    steered: tuple[int, ...] = ()  # inputs that are to follow only if no other can

    @classmethod
    def within(cls, space: InputSpace, low: np.ndarray, high: np.ndarray) -> Self:
        return cls(space, tuple(each.between(*ends) for each, *ends in zip(space.inputs, low, high, strict=True)))

    def bounded(self, bounds: Mapping[str, Any] | None) -> Self:
        """With a user's bounds on some inputs, by name: see `Input.within`."""
        inputs, bounds = {each.name: each for each in self.space.inputs}, bounds or {}
        if unknown := [name for name in bounds if name not in inputs]:
            raise FinefieldError(
                f"There is no input {listing(unknown)} to bound. The study has {listing(list(inputs))}."
            )
        pairs = zip(inputs.values(), self.ranges, strict=True)
        return replace(self, ranges=tuple(a.within(bounds[a.name]) if a.name in bounds else own for a, own in pairs))

    @classmethod
    def whole(cls, space: InputSpace) -> Self:
        return cls(space, tuple(each.range for each in space.inputs))

    @cached_property
    def low(self) -> np.ndarray:
        return np.array([each.low for each in self.ranges])

    @cached_property
    def high(self) -> np.ndarray:
        return np.array([each.high for each in self.ranges])

    @cached_property
    def varying(self) -> np.ndarray:
        """The numbers of the inputs that are not held still."""
        return np.flatnonzero(self.low < self.high)

    @cached_property
    def free(self) -> np.ndarray:
        """Those of them that do not follow from others."""
        return np.setdiff1d(self.varying, list(self.followers)).astype(int)

    @cached_property
    def followers(self) -> dict[int, np.ndarray]:
        """By input: the factor of each other input in it, and then a constant. The widest continuous ones follow."""
        count, spans, found = len(self.ranges), self.high - self.low, dict[int, np.ndarray]()
        for row in (rule.linear(count) for rule in self.space.rules if rule.sign == "=="):
            size = np.abs(row[:-1] * spans).max()
            for column, given in found.items():
                row = row + row[column] * (given - np.eye(count + 1)[column])
            reach = np.abs(row[:-1] * spans) / (size or 1)
            merits = [
                (not each.discrete, j not in self.steered, not each.log, round(reach[j], 1), j)
                for j, each in enumerate(self.ranges)
                if reach[j] > 1e-12
            ]
            if merits:
                column = max(merits)[-1]
                step = -row / row[column]
                found = {other: given + given[column] * step for other, given in found.items()}
                found[column] = step + np.eye(count + 1)[column]
        return found

    @property
    def groups(self) -> list[list[int]]:
        """The inputs that vary, with those that rules tie together in one group."""
        tied = np.eye(len(self.ranges))
        for rule in self.space.rules:
            tied[np.ix_(*[list(rule.columns)] * 2)] = 1
        labels = connected_components(tied[np.ix_(self.varying, self.varying)])[1]
        return [self.varying[labels == label].tolist() for label in dict.fromkeys(labels)]

    def completed(self, x: np.ndarray) -> np.ndarray:
        """The designs with the inputs that follow worked out, even if that takes them past their ends."""
        x = x.copy() if self.followers else x
        for column, factors in self.followers.items():
            own, value = self.ranges[column], x @ factors[:-1] + factors[-1]
            tidy = own.nearest(np.round(value, 13 - int(np.floor(np.log10(max(-own.low, own.high))))))
            x[:, column] = np.where(np.abs(tidy - value) <= 1e-13 * max(-own.low, own.high), tidy, value)
        return x

    def conformed(self, design: np.ndarray) -> np.ndarray:
        """One design with each discrete input on its nearest value, and those that follow worked out."""
        pairs = zip(self.ranges, design[:, None], strict=True)
        values = [np.round(at) if own.whole else own.nearest(at) if own.values else at for own, at in pairs]
        return self.completed(np.column_stack(values))[0]

    def placed(self, shares: np.ndarray, place: Callable[[Range, np.ndarray], np.ndarray]) -> np.ndarray:
        """Designs in which `place` gives each free input's values from its shares."""
        x = np.tile(self.low, (len(shares), 1))
        for column, share in zip(self.free, shares.T, strict=True):
            x[:, column] = place(self.ranges[column], share)
        return self.completed(x)

    def designs(self, shares: np.ndarray, digits: int = 0) -> np.ndarray:
        """Designs as evenly spread as these shares, rounded to `digits` if that is given. Some may break a rule."""
        return self.placed(shares, (lambda own, at: own.rounded(own.drawn(at), digits)) if digits else Range.drawn)

    def shares(self, x: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """(designs, columns), by default of the free inputs."""
        found = [self.ranges[column].share(x[:, column]) for column in (self.free if columns is None else columns)]
        return np.reshape(found, (len(found), len(x))).T

    def section(self, design: np.ndarray, columns: Sequence[int], axes: Sequence[np.ndarray]) -> np.ndarray:
        """The designs of a grid over some inputs, the last changing fastest. Others are as in `design`, or follow."""
        grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
        x = np.tile(design, (len(grid), 1))
        x[:, columns] = grid
        return self.steering(columns).completed(x)

    def steering(self, columns: Sequence[int]) -> Self:
        """With these inputs free to be set."""
        steered = replace(self, steered=tuple(columns))
        if bound := [self.space.inputs[column].name for column in columns if column in steered.followers]:
            raise FinefieldError(f"By the rules, {listing(bound)} follows from the others, and cannot be varied too.")
        return steered

    def holds(self, x: np.ndarray, rounded: bool = True) -> np.ndarray:
        """Whether each design may be chosen, allowing for labels that are `rounded`."""
        slack = tolerance(self.low, self.high) * rounded
        below = np.where([each.log for each in self.ranges], tolerance(self.low, self.low) * rounded, slack)
        held = ((x >= self.low - below) & (x <= self.high + slack)).all(axis=1) & self.space.obeyed(x, rounded)
        return held & self.on_steps(x, range(len(self.ranges)), rounded)

    def breaks(self, x: np.ndarray) -> np.ndarray:
        """Whether each design breaks a rule, or keeps it only by taking an input that follows past its ends."""
        following = list(self.followers)
        beyond = (x < self.low)[:, following] | (x > self.high)[:, following]
        return beyond.any(axis=1) | ~self.space.obeyed(x, rounded=False)

    def on_steps(self, x: np.ndarray, columns: Sequence[int], rounded: bool = False) -> np.ndarray:
        """Whether each design has an allowed value of every discrete input among `columns`."""
        held = np.ones(len(x), dtype=bool)
        for own, values in ((self.ranges[j], x[:, j]) for j in columns if self.ranges[j].discrete):
            slack = 1e-5 * np.abs(values) if rounded and own.values else 1e-9 * (own.whole or np.abs(values))
            held &= np.abs(values - own.nearest(values)) <= slack * own.ordered
        return held

    def margins(self, x: np.ndarray) -> list[tuple[np.ndarray, frozenset[int]]]:
        """The room left by each inequality and by each end of an input that follows, with the inputs that it needs."""
        found = [(rule.margin(x), rule.columns) for rule in self.space.rules if rule.sign != "=="]
        for column, factors in self.followers.items():
            needs = frozenset(np.flatnonzero(factors[:-1]).tolist())
            found += [(x[:, column] - self.low[column], needs), (self.high[column] - x[:, column], needs)]
        return found

    def keeping_rules(self, draw: Callable[[int], np.ndarray], count: int, digits: int = 0) -> np.ndarray:
        """(count, free) shares whose `designs` hold. `draw(n)` gives the first n of an even sequence of shares."""
        if not self.space.rules:
            return draw(count)
        size = count
        while size < max(_MOST_TRIES, 2 * count):
            shares = draw(size := min(8 * size, max(_MOST_TRIES, 2 * count)))
            if (held := self.holds(self.designs(shares, digits), rounded=False)).sum() >= count:
                return shares[held][:count]
        shares = self._walked(shares, max(count, _WALKERS))
        if not (held := self.holds(self.designs(shares, digits), rounded=False)).any():
            rules = listing(list(dict.fromkeys(rule.text for rule in self.space.rules)))
            raise FinefieldError(f"No design within these ranges keeps the rules {rules}. Widen them, or ease a rule.")
        return np.resize(shares[held], (count, shares.shape[1]))

    def _walked(self, shares: np.ndarray, count: int) -> np.ndarray:
        """For rules that leave only a sliver: the least wrong of `shares` walk into it, and then evenly about it.

        Steps are differences between walkers, so they take the sliver's shape. None may make a walker more wrong.
        """

        def shortfalls(x: np.ndarray) -> np.ndarray:
            rooms = [np.nan_to_num(room, nan=-1e100).clip(-1e100, 0) for room, _ in self.margins(x)]
            return -np.column_stack([np.zeros(len(x)), *rooms])

        def wrong(shares: np.ndarray) -> np.ndarray:
            x = self.designs(shares)
            return np.where(self.holds(x, rounded=False), 0, 1 + (shortfalls(x) / sizes).sum(axis=1))

        rng, sizes = np.random.default_rng(0), np.quantile(shortfalls(self.designs(shares)), 0.9, axis=0)
        sizes[sizes <= 0] = 1.0
        walkers = shares[rng.permutation(np.argsort(wrong(shares), kind="stable")[:count])]
        faults = wrong(walkers)
        for _ in range(_STEPS):
            lengths = rng.choice([1.0, 0.5, 0.2], (count, 1)) / np.sqrt(max(len(self.free), 1))
            tried = walkers + lengths * (rng.permutation(walkers) - rng.permutation(walkers))
            found = wrong(tried.clip(0, 1))
            better = ((tried > 0) & (tried < 1)).all(axis=1) & (found <= faults)
            walkers[better], faults[better] = tried[better], found[better]
        return walkers

    @cached_property
    def middle(self) -> np.ndarray:
        """The design at the middle of the ranges, or failing that one that is central among those that hold."""
        shares = np.full((1, len(self.free)), 0.5)
        if not self.holds(self.designs(shares))[0]:
            shares = self.keeping_rules(lambda n: np.random.default_rng(0).random((n, len(self.free))), _WALKERS)
            shares = np.vstack([shares.mean(axis=0), shares[np.abs(shares - shares.mean(axis=0)).sum(axis=1).argmin()]])
        x = self.designs(shares)
        return x[self.holds(x).argmax()]
