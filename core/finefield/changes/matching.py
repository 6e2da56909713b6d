"""Finding one state of a study's runs and levels in another."""

from collections import Counter
from collections.abc import Iterable

from finefield.study import Run, Study

Key = tuple[int, bool, str, bytes, int]


def keyed(runs: Iterable[Run]) -> dict[Key, Run]:
    """The runs in order, under keys that outlast a change of status or of results."""
    seen, found = Counter[tuple[int, bool, str, bytes]](), {}
    for run in runs:
        seen[key := (run.level, run.test, run.name, run.design.tobytes())] += 1
        found[(*key, seen[key])] = run
    return found


def contents(run: Run) -> frozenset[str]:
    """A run's results, whatever they are called."""
    return frozenset(own.result for own in run.outputs.values())


def level_map(old: Study, new: Study, renamed: bool = True) -> dict[int, int]:
    """Where each level of `old` is in `new`: by name or, if they may have been `renamed` and have been, by place."""
    before, after = ([each.name for each in study.fidelities] for study in (old, new))
    exchanged = set(before) == set(after) and before != after and keyed(old.runs).keys() == keyed(new.runs).keys()
    if renamed and len(before) == len(after) and (set(before) != set(after) or exchanged):
        return dict(enumerate(range(len(after))))
    return {index: after.index(name) for index, name in enumerate(before) if name in after}
