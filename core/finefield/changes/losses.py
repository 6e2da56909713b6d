"""What a change to a study would cost, so that the user can be told first."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from finefield.changes.matching import contents, level_map
from finefield.errors import FinefieldError
from finefield.study import Run, Study
from finefield.study.arrays import listing
from finefield.study.views import recorded_space

Kind = Literal["dropped", "unused", "reduced", "replaced"]
_FATES: dict[Kind, str] = {
    "dropped": "dropped",
    "unused": "taken out of use",
    "reduced": "left with fewer points or outputs",
    "replaced": "replaced by other results",
}


@dataclass(frozen=True)
class Loss:
    """What would become of one run. `number` is its place in the study before the change."""

    kind: Kind
    level: str
    run: str
    number: int
    detail: str = ""


@dataclass(frozen=True)
class Losses:
    runs: tuple[Loss, ...] = ()

    @classmethod
    def between(cls, old: Study | None, new: Study | None) -> "Losses":
        """A run that the user sets aside is no loss, and nor is a failure that gains a result."""
        return cls() if old is None or new is None or old.runs is new.runs else cls(tuple(_losses(old, new)))

    def __bool__(self) -> bool:
        return bool(self.runs)

    @property
    def drops(self) -> bool:
        """Whether any run or point would go, with nothing in its place."""
        return any(loss.kind != "replaced" for loss in self.runs)

    def within(self, agreed: "Losses") -> bool:
        return set(self.runs) <= set(agreed.runs)

    def sentences(self, past: bool = False) -> list[str]:
        found = []
        for kind, fate in _FATES.items():
            for level in dict.fromkeys(loss.level for loss in self.runs if loss.kind == kind):
                own = [loss for loss in self.runs if (loss.kind, loss.level) == (kind, level)]
                first = f"'{own[0].run}'" if own[1:] else "it"
                why = f" In {first}, {own[0].detail}." if own[0].detail else ""
                noun, verb = ("runs", "were") if own[1:] else ("run", "was")
                names = listing([loss.run for loss in own], 8)
                found.append(f"{len(own):,} {level} {noun} {verb if past else 'would be'} {fate}: {names}.{why}")
        return found


class Unagreed(FinefieldError):
    """A change was not made, since the user has not agreed to its `losses`."""

    def __init__(self, losses: Losses) -> None:
        super().__init__(f"Nothing was changed. {' '.join(losses.sentences())}")
        self.losses = losses


def _losses(old: Study, new: Study) -> Iterator[Loss]:
    successors = _successors(old, new)
    for number, run in enumerate(old.runs):
        if run.status == "replaced" or not np.isfinite(run.design).all():
            continue
        where = old.level_name(run), run.name, number
        if (place := successors.get(number)) is None:
            yield Loss("dropped", *where)
            continue
        successor, standing = new.runs[place], new.standings[place]
        if old.standings[number].used and not (standing.used or standing.by_user):
            yield Loss("unused", *where, standing.reason)
        elif old.standings[number].status == "failed" or contents(run) <= contents(successor):
            continue
        elif lack := _lack(run, successor):
            yield Loss("reduced", *where, lack)
        else:
            yield Loss("replaced", *where)


def _successors(old: Study, new: Study) -> dict[int, int]:
    """For each run of `old`, a run of `new` at its level and design: one with the same results, if there is one."""
    if len(old.declared) != len(new.declared):
        return {}
    levels, runs = level_map(old, new), (*old.runs, *new.runs)
    x = np.array([run.design for run in runs]).reshape(len(runs), len(old.declared))
    if set(old.input_names) == set(new.input_names):
        x[len(old.runs) :] = x[len(old.runs) :, [new.input_names.index(name) for name in old.input_names]]
    placed = np.flatnonzero(np.isfinite(x).all(axis=1))
    firsts = recorded_space(old.declared, old.runs).firsts(x[placed]) if old.runs else placed
    groups = defaultdict[tuple[int | None, bool, int], tuple[list[int], list[int]]](lambda: ([], []))
    for row, first in zip(placed.tolist(), firsts.tolist(), strict=True):
        if (run := runs[row]).status != "replaced":
            later = row >= len(old.runs)
            groups[run.level if later else levels.get(run.level), run.test, first][later].append(row)
    found = dict[int, int]()
    for before, after in groups.values():
        same = {row: other for row in before for other in after if contents(runs[row]) == contents(runs[other])}
        spare = [other for other in after if other not in same.values()]
        found |= same | dict(zip((row for row in before if row not in same), spare, strict=False))
    return {row: other - len(old.runs) for row, other in found.items()}


def _lack(run: Run, successor: Run) -> str:
    """What `successor` has less of, in words; "" if nothing."""
    kept = contents(successor)
    for output, own in run.outputs.items():
        if own.result in kept:
            continue
        if output not in successor.outputs:
            return f"'{output}' is gone"
        before, after = (int(np.isfinite(each.values).sum()) for each in (own, successor.outputs[output]))
        if after < before:
            return f"'{output}' goes from {before:,} values to {after:,}"
    return ""
