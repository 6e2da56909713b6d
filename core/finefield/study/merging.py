"""New results for designs that a study already has: the same again, the rest of a run, or a correction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from finefield.study.record import Run
from finefield.study.space import InputSpace


def rivals(runs: Sequence[Run], new: Run, space: InputSpace) -> list[int]:
    """The places of the runs at the level and design of `new`. One of its name may have had its inputs rounded."""
    numbers = [
        number
        for number, run in enumerate(runs)
        if (run.level, run.test) == (new.level, new.test) and run.status != "replaced"
    ]
    designs = np.array([runs[number].design for number in numbers]).reshape(len(numbers), len(new.design))
    if not np.isfinite(new.design).all():
        return []
    placed = np.isfinite(designs).all(axis=1)
    near = np.array(numbers, dtype=int)[placed][space.match(designs[placed], new.design[None]) >= 0]
    return [
        number
        for number in near.tolist()
        if runs[number].name == new.name or space.match(runs[number].design[None], new.design[None], False)[0] >= 0
    ]


def merged(old: Sequence[Run], new: Sequence[Run], space: InputSpace) -> tuple[Run, ...]:
    """The record with each new run in place of the old ones at its design. Those stay in it, marked as replaced."""
    runs, added = list(old), []
    for run in new:
        earlier = rivals(runs, run, space)
        results = {output: own for output, own in run.outputs.items() if own.valid() is not None}
        if run.status == "failed" or not results:
            # Saying again that a design has no result changes nothing, and does not undo a result that it has.
            added += [] if earlier else [run]
            for number in earlier if run.status == "failed" and not run.incidental else ():
                runs[number] = replace(runs[number], incidental=False) if runs[number].incidental else runs[number]
            continue
        agreeing = [number for number in earlier if agrees(runs[number], run)]
        if agreeing:
            before = runs[agreeing[-1]]
            if any((own := before.outputs.get(output)) is None or own.valid() is None for output in results):
                runs[agreeing[-1]] = replace(before, outputs=before.outputs | results, source=run.source)
            continue
        rest = runs[earlier[-1]].outputs if earlier and not runs[earlier[-1]].marked_failed else {}
        for number in earlier:
            runs[number] = replace(runs[number], status="replaced", reason=f"'{run.source or run.name}'")
        added.append(replace(run, outputs=run.outputs | rest | results))
    return (*runs, *added)


def agrees(old: Run, new: Run) -> bool:
    """Whether the two have the same values wherever both have an output."""
    both = [(own, new.outputs[output]) for output, own in old.outputs.items() if output in new.outputs]
    return not old.marked_failed and all(a.result == b.result or not (a.valid() and b.valid()) for a, b in both)
