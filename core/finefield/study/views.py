"""From the record of runs to the levels that are trained and scored on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from finefield.study.arrays import freeze
from finefield.study.inputs import Input
from finefield.study.level import Level
from finefield.study.mesh import Mesh
from finefield.study.record import Fidelity, Run
from finefield.study.screening import Glance, Screened, Standing, designs_of, glances_of, screen
from finefield.study.shapes import Morphs, Shapes
from finefield.study.space import InputSpace

TEST = "test"


@dataclass(frozen=True, eq=False)
class View:
    space: InputSpace  # the declared ranges, widened to hold the runs in use
    standings: tuple[Standing, ...]
    levels: tuple[Level, ...]
    test: Level | None
    shapes: Shapes


def recorded_space(declared: Sequence[Input], runs: Sequence[Run]) -> InputSpace:
    """The ranges that hold every run, used or not."""
    designs = designs_of(glances_of(runs), len(declared))
    placed = np.isfinite(designs).all(axis=1)
    return InputSpace.holding(declared, designs[placed], _levels(runs)[placed])


def _levels(runs: Sequence[Run]) -> np.ndarray:
    return np.array([2 * run.level + run.test for run in runs])


def view(
    declared: Sequence[Input],
    outputs: Sequence[str],
    fidelities: Sequence[Fidelity],
    runs: Sequence[Run],
    references: Mapping[str, Mesh],
    morphs: Mapping[str, Morphs],
) -> View:
    """Test runs of a level that is no longer the finest are trained on like its others."""
    glances = glances_of(runs)
    designs, places = designs_of(glances, len(declared)), [list[int]() for _ in range(len(fidelities) + 1)]
    for number, run in enumerate(runs):
        places[run.level + (run.test and run.level == len(fidelities) - 1)].append(number)
    *training, tests = places
    placed = np.isfinite(designs).all(axis=1)
    space = InputSpace.holding(declared, designs[placed], _levels(runs)[placed])
    found = screen(runs, glances, training, outputs, space)
    if used := list(found.fields):
        space = InputSpace.holding(declared, designs[used], _levels(runs)[used], _ranks(declared, runs, found))
    designs = space.unrounded(designs)

    def level(name: str, cost: float, numbers: list[int]) -> Level:
        kept = [number for number in numbers if number in found.fields]
        members, inputs = [runs[number].masked(found.fields[number]) for number in kept], designs[kept]
        firsts, repeats = space.firsts(inputs, rounded=False), list(zip(members))
        again = np.flatnonzero(firsts != np.arange(len(kept))).tolist()
        for row in again:
            repeats[firsts[row]] += repeats[row]
            inputs[firsts[row]] = min(inputs[firsts[row]].tolist(), inputs[row].tolist())
        for row in reversed(again):
            del repeats[row]
        inputs = np.delete(inputs, again, axis=0)
        left = [number for number in numbers if number not in found.fields] if len(kept) < len(numbers) else []
        failed = designs[[number for number in left if placed[number] and _fails(found.standings[number])]]
        failed = failed[(space.match(failed, inputs) < 0) & (space.firsts(failed) == np.arange(len(failed)))]
        return Level(name, cost, freeze(inputs), tuple(repeats), freeze(failed))

    levels = [level(each.name, each.cost, numbers) for each, numbers in zip(fidelities, training, strict=True)]
    for output, mesh in references.items():
        index = max(index for index, each in enumerate(levels) if output in each.outputs)
        levels[index] = replace(levels[index], references={**levels[index].references, output: mesh})
    test = None
    if tests:
        _screen_tests(found, runs, glances, training[-1], tests, levels[-1], space)
        test = replace(level(TEST, levels[-1].cost, tests), onto=levels[-1])
    shapes = Shapes(levels, test or None, freeze(np.array([each.is_choice for each in declared])), morphs)
    levels = [replace(each, alone=each, aligner=partial(shapes.alignment, index)) for index, each in enumerate(levels)]
    test = replace(test, alone=test, onto=levels[-1]) if test else None
    return View(space, tuple(map(found.standings.__getitem__, range(len(runs)))), tuple(levels), test, shapes)


def _ranks(declared: Sequence[Input], runs: Sequence[Run], found: Screened) -> np.ndarray | None:
    """The place of each run in use in an order that no name decides, if there is a choice to put in order."""
    if all(numeric := [not each.is_choice for each in declared]):
        return None
    keys = [
        (runs[number].level, *runs[number].design[numeric].tolist(), *sorted(own.ends for own in fields.values()))
        for number, fields in found.fields.items()
    ]
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    return np.array([places[key] for key in keys])


def _fails(standing: Standing) -> bool:
    return standing.status in ("failed", "set aside") and not standing.by_user


def _screen_tests(
    found: Screened,
    runs: Sequence[Run],
    glances: list[Glance],
    fine: list[int],
    tests: list[int],
    level: Level,
    space: InputSpace,
) -> None:
    """Test runs are judged beside the fine runs, but have no say in which of those are used."""
    together = [*(number for number in fine if number in found.fields), *tests]
    judged = screen(runs, glances, [together], level.outputs, space)
    found.standings |= {number: judged.standings[number] for number in tests}
    sound = [number for number in tests if number in judged.fields]
    designs = designs_of([glances[number] for number in sound], len(space.inputs))
    for number, row in zip(sound, space.match(designs, level.inputs), strict=True):
        if row >= 0:
            found.standings[number] = Standing("not scored", "it is also a training run")
        elif lacking := [output for output in level.outputs if output not in judged.fields[number]]:
            found.standings[number] = Standing("incomplete", f"it has no '{lacking[0]}' yet")
        else:
            found.fields[number] = judged.fields[number]
