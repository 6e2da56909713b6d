"""Numbers that came with no unit, and so took the study's, but are out of all proportion to those that have it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from finefield import units
from finefield.digits import shown
from finefield.errors import FinefieldError
from finefield.io.importing.joining import FoundRun, called
from finefield.io.importing.names import Names
from finefield.io.importing.recipe import Kind
from finefield.study import Run, Study, outliers
from finefield.study.codes import may_hold_code

Key = tuple[Kind, str]
Ends = tuple[float, float]

_FAR: dict[Kind, float] = {"axis": outliers.OTHER_LENGTH, "input": 50, "output": 50}  # times
_ZERO_CELSIUS = 273.15
_FEWEST, _SCREENED = 2, 4  # other runs: to compare with, and for the study's own checks to judge one run's size


def checked(runs: Sequence[Run], found: Sequence[FoundRun], before: Study, after: Study, names: Names) -> list[Run]:
    """The runs, with those set aside that seem to be in another unit. If most of a level do, the files are refused.

    `found` are the same runs as their files gave them. `after` is the study with the units of their outputs.
    """
    if not (keys := names.taken_on_trust):
        return list(runs)
    standings = before.standings if before.runs else ()
    used = [run for run, standing in zip(before.runs, standings, strict=True) if standing.used]
    pairs = zip(runs, found, strict=True)
    sources = {run: own.sources for run, own in pairs if run.status == "done" and not run.reason}
    sizes: dict[Key, dict[Run, Ends]] = defaultdict(dict)
    for run in (*used, *sources):
        for key, ends in _sizes(run, after):
            if key in keys:
                sizes[key][run] = ends
    doubts: dict[Run, str] = {}
    for key, own in sizes.items():
        unit = names.unit(*key)
        bare = {run: own[run] for run in sources if run in own and names.omits(*key, sources[run])}
        known = {run: ends for run, ends in own.items() if run not in bare}
        if key[0] == "input":
            planned = after.declared[after.input_names.index(key[1])]
            bare = {run: ends for run, ends in bare.items() if not planned.low <= ends[0] <= planned.high}
        for level in sorted({run.level for run in bare}):
            odd = _odd(key, unit, {run: ends for run, ends in bare.items() if run.level == level}, known)
            if 2 * len(odd) > sum(run.level == level for run in own):
                run, why = next(iter(odd.items()))
                raise FinefieldError(
                    f"{called(run)}: {why}. Write the unit in the file or convert the numbers. If they are right, "
                    f"say so (--file-unit '{key[1]}={unit}')."
                )
            doubts |= odd
    return [replace(run, reason=doubts[run]) if run in doubts else run for run in runs]


def _sizes(run: Run, study: Study) -> Iterator[tuple[Key, Ends]]:
    """The least and greatest of each input and output; and the length of the time, and of the region's longest side."""
    for each, value in zip(study.declared, run.design.tolist(), strict=True):
        if not each.is_choice and np.isfinite(value):
            yield ("input", each.name), (value, value)
    for name, own in run.outputs.items():
        if (field := own.valid()) is None or may_hold_code(field):
            continue
        yield ("output", name), field.ends
        for mesh in (field.mesh.space, field.mesh.clock) if field.mesh is not None and field.mesh.located else ():
            if mesh is not None:
                yield ("axis", mesh.axes[0]), (0.0, float(np.ptp(mesh.bounds, axis=0).max()))


def _odd(key: Key, unit: str, bare: dict[Run, Ends], known: dict[Run, Ends]) -> dict[Run, str]:
    """Those of one level's `bare` runs that do not fit the `known` ones, and why.

    A cheap level may have a scale of its own, which training learns, so its results are compared with no finer one's.
    """
    (kind, name), level = key, next(iter(bare)).level
    peers = [run for run in known if run.level == level]
    lower = peers if len(peers) >= _FEWEST else [run for run in known if run.level <= level]
    if len(compared := list(known) if kind == "input" else lower) < _FEWEST:
        return {}
    ends, others = np.array(list(bare.values())), np.array([known[run] for run in compared])
    odd = outliers.out_of_scale(np.abs(ends).max(axis=1), np.abs(others).max(axis=1), _FAR[kind])
    if kind == "output" and odd.sum() == 1 and len(peers) >= _SCREENED:
        odd[:] = False  # those checks can tell a real extreme from a fault
    for scale, offset in ("K", _ZERO_CELSIUS), ("°C", -_ZERO_CELSIUS):
        if units.factor(unit, scale) == 1:
            odd |= _shifted(ends, others, offset)
    if kind != "input":
        odd &= outliers.within_reach(*(np.array([run.design for run in each]) for each in (bare, compared)))
    # A file has one unit, though some of its runs may fit either.
    files = Counter(run.source for run in bare)
    suspects = Counter(run.source for run, own in zip(bare, odd, strict=True) if own)
    said = f"{shown(others.min())} to {shown(others.max(), unit)}"
    found = {}
    for (run, (low, high)), own in zip(bare.items(), odd, strict=True):
        if own or suspects[run.source] > max(1, files[run.source] / 3):
            size = shown(low) if low == high else f"{shown(low)} to {shown(high)}"
            what = f"it is {size}, where the other runs have {said}"
            if kind == "axis":
                what = f"the run spans {shown(high)}, where the others span up to {shown(others.max(), unit)}"
            found[run] = f"'{name}' has no unit in its file, and seems not to be in {unit}: {what}"
    return found


def _shifted(ends: np.ndarray, others: np.ndarray, offset: float) -> np.ndarray:
    """Whether the lowest temperature is far from those of the others, and the whole run fits them after `offset`."""
    low, high = others.min(axis=0), others.max(axis=0)
    gaps, after = (np.maximum(low - each, each - high).clip(min=0) for each in (ends, ends + offset))
    return (gaps[:, 0] > max(100, high[0] - low[0])) & (after[:, 0] < gaps[:, 0] / 4) & (after[:, 1] <= gaps[:, 1])
