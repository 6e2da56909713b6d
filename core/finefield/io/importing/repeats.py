"""Different results for one design: repeats of a run, its modes, its time steps, or a correction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from finefield.digits import shown
from finefield.errors import FinefieldError
from finefield.io.importing.joining import FoundRun, called, design_of
from finefield.io.importing.names import Names
from finefield.io.importing.questions import Question
from finefield.io.importing.recipe import Repeats
from finefield.study import Run, Study, merging
from finefield.study.arrays import listing

STEP = "step"  # the axis of time steps that have no time
_MOST_MODES = 50
_OPTIONS = {
    "repeat": "the same run made again: the median is used",
    "mode": "modes or other separate solutions, in order: each is an output of its own",
    "time": "time steps, in order: they become an axis of the output",
    "replace": "a correction: the last stands, and the earlier are kept but not used",
}


def ask(runs: Sequence[FoundRun], study: Study | None, answer: Repeats | None) -> Question | None:
    """The question, if any design has results that differ, and the study does not show what they are."""
    sets = _by_design(runs)
    rivals = [twins for twins in sets if _differing(twins)]
    if not rivals or _as_in(study, rivals):
        return None
    counts, first = {len(twins) for twins in sets}, rivals[0]
    sources = list(dict.fromkeys(run.source for run in first))
    like_modes = len(counts) == len(sources) == 1 and max(counts) <= 12
    suggested = ("mode" if like_modes else "time") if len(rivals) == len(sets) and _are_series(rivals) else "repeat"
    files = listing(sources, 3)
    text = f"In {files}, {_design(first[0])} has {len(first)} results that differ{_more(rivals)}. What are they?"
    return Question("repeats", text, _OPTIONS, (answer or suggested,), answer is None)


def clashes(runs: Sequence[Run], study: Study) -> list[tuple[Run, Run]]:
    """Each new run that differs from one that the study uses at its design, under another name, with that run."""
    found = []
    for new in (run for run in runs if run.status in ("done", "kept") and np.isfinite(run.design).all()):
        level = study.test if new.test else study.levels[new.level]
        row = study.space.match(new.design[None], level.inputs)[0] if level else -1
        earlier = level.repeats[row] if level and row >= 0 else ()
        if earlier and not any(_same_name(new, old) or merging.agrees(old, new) for old in earlier):
            found.append((new, earlier[-1]))
    return found


def ask_of_clashes(found: Sequence[tuple[Run, Run]], answer: Repeats | None) -> Question | None:
    if not found:
        return None
    new, old = found[0]
    text = (
        f"{called(new)} has the design of the study's '{old.name}', but other results{_more(found)}. "
        "Is it a repeat, or a correction?"
    )
    options = {name: _OPTIONS[name] for name in ("replace", "repeat")}
    return Question("repeats", text, options, (str(answer) if answer in options else "replace",), answer not in options)


def resolved(runs: Sequence[FoundRun], answer: Repeats | None, names: Names, study: Study | None) -> list[FoundRun]:
    """The runs, with each design's modes or time steps gathered into one, or its earlier results marked as replaced."""
    sets = _by_design(runs)
    rivals = [twins for twins in sets if _differing(twins)]
    answer = _as_in(study, rivals) or answer
    if answer == "replace":
        later = {run: f"'{twins[-1].name}'" for twins in rivals for run in twins[:-1]}
        return [replace(run, replaced=True, reason=later[run]) if run in later else run for run in runs]
    if answer not in ("mode", "time") or not rivals:
        return list(runs)
    sets = _by_design(runs, failed_too=True)  # a result that failed keeps its place in the order
    split = {name for twins in rivals for name in _differing(twins)}
    if answer == "mode" and (most := max(map(len, sets))) > _MOST_MODES:
        raise FinefieldError(f"A design would have {most:,} modes, and may have {_MOST_MODES}. Are they time steps?")
    gathered = []
    for twins in sets:
        twins = sorted(twins, key=lambda run: int(run.key)) if all(run.key.isdecimal() for run in twins) else twins
        outputs = {name: series for run in twins[::-1] for name, series in run.outputs.items() if name not in split}
        for name in (name for name in dict.fromkeys(n for run in twins for n in run.outputs) if name in split):
            each = list(enumerate((run.outputs[name] for run in twins if name in run.outputs), 1))
            if answer == "mode":
                outputs |= {names.derived(_mode(name, number), name): series for number, series in each}
            elif any(None not in series for _, series in each):
                raise FinefieldError(f"'{name}' of {twins[0].name} has times already, so its repeats are no steps.")
            else:
                outputs[name] = {(STEP, float(number)): series[None] for number, series in each}
        gathered.append(replace(next((run for run in twins if run.failed), twins[0]), outputs=outputs))
    return gathered


def _mode(output: str, number: int) -> str:
    return f"{output}_{number}"


def _same_name(new: Run, old: Run) -> bool:
    """A file may come again without its folder or zip."""
    short, long = sorted((new.source, old.source), key=len)
    return new.name == old.name or (bool(short) and f"/{long}".endswith(f"/{short}"))


def _as_in(study: Study | None, rivals: Sequence[Sequence[FoundRun]]) -> Repeats | None:
    """What the study's own outputs show that such results were taken for."""
    if study is None or not rivals:
        return None
    for name in _differing(rivals[0]):
        if name not in study.outputs and _mode(name, 1) in study.outputs:
            return "mode"
        if name in study.outputs and STEP in getattr(study.mesh(name), "axes", ()):
            return "time"
    return None


def _by_design(runs: Sequence[FoundRun], failed_too: bool = False) -> list[list[FoundRun]]:
    sets = defaultdict(list)
    for run in (run for run in runs if failed_too or not run.failed):
        placed = np.isfinite(list(run.inputs.values())).all()
        sets[(run.level, design_of(run.inputs)) if placed else id(run)].append(run)
    return list(sets.values())


def _arrays(twins: Sequence[FoundRun], output: str) -> list[np.ndarray]:
    series = [run.outputs[output].values() for run in twins if output in run.outputs]
    arrays = [np.concatenate([values.array for values in each]) for each in series]
    return [array for array in arrays if np.isfinite(array).any()]


def _differing(twins: Sequence[FoundRun]) -> list[str]:
    found = []
    for output in dict.fromkeys(name for run in twins for name in run.outputs) if twins[1:] else ():
        arrays = _arrays(twins, output)
        found += [output] if any(not np.array_equal(arrays[0], each, equal_nan=True) for each in arrays[1:]) else []
    return found


def _are_series(rivals: Sequence[Sequence[FoundRun]]) -> bool:
    """Modes and steps lie far apart, or run one way at every design. Repeats do neither."""
    name = _differing(rivals[0])[0]
    sizes = [np.array([np.nanmax(np.abs(array)) for array in _arrays(twins, name)] or [0]) for twins in rivals]
    steps = np.concatenate([np.diff(each) for each in sizes])
    apart = np.median([np.ptp(each) / max(each.max(), 1e-300) for each in sizes]) > 0.1
    return bool(apart or (len(steps) > len(sizes) and len(set(np.sign(steps))) == 1))


def _design(run: FoundRun) -> str:
    return ", ".join(f"{name}={shown(value, digits=6)}" for name, value in list(run.inputs.items())[:6])


def _more(rivals: Sequence[object]) -> str:
    return f", as {'does 1' if len(rivals) == 2 else f'do {len(rivals) - 1:,}'} more" if rivals[1:] else ""
