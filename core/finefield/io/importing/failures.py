"""Whether a value such as -1 or 999 is a result, or a script's way of saying that a run failed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from finefield.digits import counted, exact
from finefield.io.importing import doubts
from finefield.io.importing.joining import FoundRun
from finefield.io.importing.questions import UNSOLVED, Question
from finefield.study import Study
from finefield.study.arrays import listing

# A study sets aside longer codes, such as -9999, by itself. These few may well be real.
_CODES = (-1.0, -9.0, -99.0, 99.0, 999.0)


def ask(runs: Sequence[FoundRun], study: Study | None, answer: Sequence[float | str] | None) -> Question | None:
    options = {}
    for code, found in sorted(_suspects(runs, study).items()):
        names = list({run.name: None for own in found.values() for run in own})
        options[f"{code:g}"] = f"{listing(list(found), 2)} of {listing(names, 3)}"
    text = f"Does {' or '.join(options)} mean that a run failed?" * bool(options)
    given = [repr(float(code)).removesuffix(".0") for code in answer or () if code != UNSOLVED]
    if usual := doubts.usual(runs, study):
        options[UNSOLVED] = f"{counted(len(usual), 'run')}, such as '{usual[0].name}', since {usual[0].doubt}"
        text += " Most runs of a level did not finish or converge. Are they unsolved, and to be set aside?"
        given += [UNSOLVED] * bool(answer)
    if not options:
        return None
    return Question("failed", text.strip(), options, tuple(options if answer is None else given), answer is None)


def marked(runs: Sequence[FoundRun], codes: Sequence[float | str] | None, study: Study | None) -> list[FoundRun]:
    """The runs, those being failed in which an output has no value but one of the codes.

    If the user has said that there are none, the runs that were asked about are kept, however odd they look.
    """
    if codes is not None and not codes:
        kept = {run for found in _suspects(runs, study).values() for own in found.values() for run in own}
        return [replace(run, kept=run in kept) for run in runs]
    found = []
    for run in runs:
        coded = [(name, code) for name in run.outputs if (code := _code(run, name, codes or ())) is not None]
        reason = coded and f"'{coded[0][0]}' is {exact(coded[0][1])}, which stands for a failure"
        found.append(replace(run, failed=True, reason=reason) if reason else run)
    return found


def _suspects(runs: Sequence[FoundRun], study: Study | None) -> dict[float, dict[str, list[FoundRun]]]:
    """By code and output, the runs in which it is wholly that code, where its other values do not lead up to it."""
    suspects: dict[float, dict[str, list[FoundRun]]] = {}
    live = [run for run in runs if not run.failed]
    for output in dict.fromkeys(name for run in live for name in run.outputs):
        held = [(run, _code(run, output, _CODES)) for run in live if output in run.outputs]
        for code in {code for _, code in held if code is not None}:
            arrays = [each.array for run, own in held if own != code for each in run.outputs[output].values()]
            earlier = [run.outputs.get(output) for run in study.runs if run.status != "failed"] if study else []
            if _stands_apart(code, arrays + [np.array(own.ends) for own in earlier if own]):
                suspects.setdefault(code, {})[output] = [run for run, own in held if own == code]
    return suspects


def _code(run: FoundRun, output: str, codes: Sequence[float | str]) -> float | None:
    arrays = [each.array for each in run.outputs[output].values()]
    first = float(arrays[0][0])
    return first if first in codes and all((array == first).all() for array in arrays) else None


def _stands_apart(code: float, arrays: Sequence[np.ndarray]) -> bool:
    values = np.concatenate([np.empty(0), *(array[np.isfinite(array)] for array in arrays)])
    if not values.size or (values == code).any():
        return not values.size
    low, high = values.min(), values.max()
    if code < 0 <= low or max(low - code, code - high) > (high - low) / 2:
        return True
    # Among results of many digits, an exact -1 is no chance.
    return code == -1 and bool((values != values.round(2)).mean() > 0.9)
