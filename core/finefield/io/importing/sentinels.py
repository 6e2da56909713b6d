"""Numbers that solvers and scripts write in place of a result, such as -9999 or 1e30."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from finefield.io.importing.joining import Run
from finefield.study import Note, Study
from finefield.study.arrays import listing

_NINES = re.compile(r"-9{3,}(\.9+|\.25)?|9{4,}(\.9+)?")
_HUGE = 1e29


def clear(runs: Sequence[Run], study: Study | None) -> list[Note]:
    """Make such numbers missing values, and fail the runs that have nothing else. `study` has earlier runs."""
    notes = []
    for output in dict.fromkeys(name for run in runs for name in run.outputs):
        held = [(run, time, each) for run in runs for time, each in run.outputs.get(output, {}).items()]
        earlier = [level.values[output] for level in study.levels if output in level.values] if study else []
        marks = _marks([each.array for _, _, each in held], earlier)
        names: dict[str, None] = {}
        for run, time, each in held if marks else ():
            if (marked := np.isin(each.array, marks)).any():
                run.outputs[output][time] = replace(each, array=np.where(marked, np.nan, each.array))
                run.failed |= bool(marked.all())
                names[run.name] = None
        if names:
            shown = ", ".join(f"{mark:g}" for mark in marks)
            text = f"'{output}' is {shown} in {listing(list(names))}. That is far from all its other values"
            notes.append(Note("failed", f"{text}, and is taken to mean that there is no result."))
    return notes


def cleared(values: np.ndarray) -> np.ndarray:
    """A column with a value for each run, less such numbers."""
    usable = values.dtype.kind == "f"
    marks = _marks([*np.array(_ends(values))[:, None], values], []) if usable else []
    return np.where(np.isin(values, marks), np.nan, values)


def _marks(arrays: list[np.ndarray], earlier: list[np.ndarray]) -> list[float]:
    """The values that look like a code, and lie far outside all the others."""
    ends = {end for array in arrays for end in _ends(array)}
    suspects = sorted((end for end in ends if _is_code(end, single=len(arrays[0]) == 1)), key=abs)
    if not suspects:
        return []
    others = [end for array in (*arrays, *earlier) for end in _ends(array[~np.isin(array, suspects)])]
    marks = []
    for value in suspects:
        if others and _is_far(value, min(others), max(others)):
            marks.append(value)
        else:
            others.append(value)
    return marks


def _ends(array: np.ndarray) -> list[float]:
    finite = array[np.isfinite(array)]
    return [float(finite.min()), float(finite.max())] if finite.size else []


def _is_code(value: float, single: bool) -> bool:
    """In a field, a round number such as 999 or 1e20 may be a boundary's true value."""
    text = f"{value:.7g}"
    round_ = single and re.fullmatch(r"999|-?(1|9\.9+)e\+\d+", text)
    return abs(value) >= _HUGE or bool(round_ or _NINES.fullmatch(text))


def _is_far(value: float, low: float, high: float) -> bool:
    size = max(abs(low), abs(high))
    if value < 0 <= low:
        return True
    if abs(value) >= 1e7:  # a result may well span decades
        return abs(value) > 1e4 * size
    return max(low - value, value - high) > max(3 * (high - low), size)
