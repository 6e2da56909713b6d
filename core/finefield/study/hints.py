"""Kinds and rules that the runs keep to, but that nobody has declared. They are asked about, and never assumed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from finefield.study import rules
from finefield.study.space import InputSpace
from finefield.study.tokens import quote

_FEWEST = 6  # designs
_CHANCE = 1e-3  # that some pair of unrelated inputs is in order in every run
_MOST = 8  # hints of rules


@dataclass(frozen=True)
class Hint:
    """Either `input` may be an integer, or `rule` may hold."""

    finding: str
    input: str = ""
    rule: str = ""

    @property
    def note(self) -> str:
        remedy = f"rules=[{self.rule!r}]" if self.rule else f"kinds={{{self.input!r}: 'integer'}} (or 'choice')"
        return (
            f"{self.finding} If it must be so, declare it: on the Data page, with `finefield inputs`, or by {remedy}."
        )

    def broken_by(self, space: InputSpace, x: np.ndarray) -> bool:
        names = [each.name for each in space.inputs]
        if self.rule:
            return not rules.read(self.rule, names)[0].holds(x).all()
        return bool(np.mod(x[:, names.index(self.input)], 1).any())


def hints(space: InputSpace, runs: np.ndarray) -> Iterator[Hint]:
    x = np.unique(runs, axis=0)
    if len(x) < _FEWEST:
        return
    varying = [j for j, each in enumerate(space.inputs) if np.ptp(x[:, j]) and not (each.fixed or each.is_choice)]
    for each, values in ((space.inputs[j], x[:, j]) for j in varying):
        # A sweep of a size or a temperature also has round values, but it has a unit or long strides.
        counts = not each.kind and each.unit in ("", "1", "-") and np.abs(values).max() < 2**31
        if counts and not np.mod(values, 1).any() and np.gcd.reduce((values - values.min()).astype(int)) <= 2:
            yield Hint(f"'{each.name}' is a whole number in every run.", input=each.name)
    ruled = [rule.columns for rule in space.rules]
    found = [*_equalities(space, x, varying), *_orders(space, x, varying)]
    fresh = [text for text, columns in found if not any(columns <= own for own in ruled)]
    yield from (Hint(f"Every run keeps {text}.", rule=text) for text in fresh[:_MOST])


def _equalities(space: InputSpace, x: np.ndarray, varying: list[int]) -> Iterator[tuple[str, set[int]]]:
    """Each input that those before it determine, up to the rounding of labels."""
    scaled, basis = (x - x.mean(axis=0)) / np.where(x.std(axis=0) > 0, x.std(axis=0), 1), list[int]()
    if len(x) < len(varying) + 4 or np.linalg.eigvalsh(scaled[:, varying].T @ scaled[:, varying])[0] > 1e-3 * len(x):
        return
    for j in varying:
        factors = np.linalg.lstsq(scaled[:, basis], scaled[:, j])[0]
        if np.abs(scaled[:, basis] @ factors - scaled[:, j]).max() > 0.03:
            basis.append(j)
            continue
        others = [k for k, factor in zip(basis, factors, strict=True) if abs(factor) > 0.01]
        names = [quote(space.inputs[k].name) for k in (*others, j)]
        *slopes, offset = np.linalg.lstsq(np.column_stack([x[:, others], np.ones(len(x))]), x[:, j])[0]
        for digits in range(2, 9):
            terms = zip([float(f"{-slope:.{digits}g}") for slope in slopes] + [1.0], names, strict=True)
            left = " + ".join(name if factor == 1 else f"{factor:.9g} * {name}" for factor, name in terms)
            right = float(f"{offset:.{digits}g}") if abs(offset) > 1e-4 * x[:, j].std() else 0
            text = f"{left} == {right:.9g}".replace("+ -1 * ", "- ").replace("+ -", "- ").replace("-1 * ", "-")
            if np.abs(rules.read(text, [each.name for each in space.inputs])[0].margin(x)).max() < 0.03 * x[:, j].std():
                yield text, {*others, j}
                break


def _orders(space: InputSpace, x: np.ndarray, varying: list[int]) -> Iterator[tuple[str, set[int]]]:
    """Pairs in one unit that are always in order, though their values, paired at random, would seldom all be."""
    low, high = x.min(axis=0), x.max(axis=0)
    pairs = [
        (j, k) for j, k in permutations(varying, 2) if high[j] > low[k] and space.inputs[j].unit == space.inputs[k].unit
    ]
    for j, k in pairs:
        if (x[:16, j] <= x[:16, k]).all() and (x[:, j] <= x[:, k]).all() and (x[:, j] < x[:, k]).any():
            # Count the pairings with as wide a least gap. The least of the larger ones takes its partner first.
            reach = np.sort(x[:, k]) - (x[:, k] - x[:, j]).min() * (1 - 1e-9)
            partners = (np.searchsorted(np.sort(x[:, j]), reach, "right") - np.arange(len(x))).clip(min=1)
            if np.log(partners / np.arange(len(x), 0, -1)).sum() < np.log(_CHANCE / len(pairs)):
                sign = "<" if (x[:, j] < x[:, k]).all() else "<="
                yield f"{quote(space.inputs[j].name)} {sign} {quote(space.inputs[k].name)}", {j, k}
