"""What an OpenFOAM case's files show of how its solve ended: too soon, unconverged or diverging."""

import math
import re
from collections import defaultdict
from contextlib import suppress

import numpy as np

from finefield.io.formats.meshes import foam
from finefield.io.formats.meshes.upload import Upload
from finefield.io.formats.source import Source

_NUMBER = rb"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?"
_ITERATION = re.compile(rb"\nTime = (%b)" % _NUMBER)
_RESIDUAL = re.compile(rb"Solving for ([^\s,]+), Initial residual = (%b|-?nan|-?inf)" % _NUMBER)
_CRITERIA = re.compile(rb"(?i)IMPLE: convergence criteria(?: found)?\s*\n((?:.*tolerance.*\n)+)")
_TOLERANCE = re.compile(rb'(?m)^\s*(?:field )?"?(\S+?)"?:?\s+tolerance (%b)' % _NUMBER)
_CONVERGED = re.compile(rb"solution converged in (%b)" % _NUMBER)
_TRIGGER = re.compile(rb"runTimeControl|stopAt[A-Z]|\btype\s+abort\b")
_HISTORY = re.compile(r"postProcessing/.+/(\d+)/[^/]+\.dat")
_SAMPLED, _WINDOW = 500, 10  # iterations
_GROWTH, _SMALL, _LARGE = 10, 1e-3, 0.05  # OpenFOAM scales a residual to start at 1
_FEWEST = 10  # steps between writes, for it to be unlikely that a solve converged just as one was due


def doubt(case: Source, upload: Upload) -> str:
    """Why the case's last results may not be those of a finished solve; "" if nothing shows it."""
    written, steady = foam.written_times(case, upload), foam.is_steady(case, upload)
    last = max(written, default=math.inf)
    logs = [log for log in foam.logs(case, upload) if foam.has_ended(log)]
    if logs and not steady:
        return ""
    for log in logs:
        text = foam.text_of(log)
        times = [float(each) for each in _ITERATION.findall(text)]
        if times and (not written or times[0] <= last <= times[-1]):  # or it is the log of an earlier stage
            triggered = times[-1] < _number(_controls(case, upload), "endTime") and _has_trigger(case, upload)
            return "" if triggered else _unconverged(text, last)
    return _stopped_early(case, upload, written, steady) if written else ""


def _unconverged(log: bytes, last: float) -> str:
    """From the residuals up to the iteration that was written last."""
    if any(float(each) <= last for each in _CONVERGED.findall(log)):
        return ""
    head, *rest = _ITERATION.split(log)
    steps = [(time, text) for time, text in zip(map(float, rest[::2]), rest[1::2], strict=True) if time <= last]
    if len(steps) < 3:  # a linear problem is solved in one
        return ""
    residuals = _residuals([text for _, text in steps[: -_WINDOW : 1 + len(steps) // _SAMPLED] + steps[-_WINDOW:]])
    when = f"at iteration {steps[-1][0]:.12g}"
    if growth := _growth(residuals):
        return f"it diverged: {when}, {growth}"
    misses = []
    for pattern, tolerance in _TOLERANCE.findall(b"".join(_CRITERIA.findall(head))):
        with suppress(re.error):
            named = [name for name in residuals if re.fullmatch(pattern, name.encode())]
            misses += [(residuals[name][-1, 1], float(tolerance), name) for name in named]
    residual, wanted, name = max(misses, key=lambda each: each[0] / max(each[1], 1e-300), default=(0, 0, ""))
    if residual <= wanted:
        return ""
    return f"it did not converge: {when}, the residual of {name} is {residual:.2g}, and residualControl asks {wanted:g}"


def _residuals(steps: list[bytes]) -> dict[str, np.ndarray]:
    """For each field, (steps, 2): the least and greatest initial residual of its components, at its first solve."""
    found = defaultdict(list)
    for text in steps:
        fields = defaultdict(list)
        for name, value in dict(_RESIDUAL.findall(text)[::-1]).items():
            fields[re.sub(r"(?<=^[UD])[xyz]\b", "", name.decode(errors="replace"))].append(float(value))
        for name, values in fields.items():
            found[name].append((np.min(values), np.max(values)))
    return {name: np.array(rows) for name, rows in found.items()}


def _growth(residuals: dict[str, np.ndarray]) -> str:
    """A field or a component that is all but uniform has a residual of noise, so no one of those is enough."""
    recent, grown = {}, {}
    for name, (values, _) in ((name, each.T) for name, each in residuals.items()):
        if not np.isfinite(values[-1]):
            return f"the residual of {name} is not a number"
        if len(values) >= 2 * _WINDOW:
            levels = np.median(np.lib.stride_tricks.sliding_window_view(values, _WINDOW), axis=1)
            # A field that the flow reaches late starts low, so only a return to an earlier height is growth.
            first = np.argmax(values >= levels[-1] / 2)
            recent[name], least = levels[-1], levels[first:].min(initial=levels[-1])
            if recent[name] > max(_SMALL, _GROWTH * least):
                grown[name] = f"the residual of {name} has grown from {least:.2g} to {recent[name]:.2g}"
    if "U" in grown or 2 * len(grown) > len(recent):
        return grown.get("U") or next(iter(grown.values()))
    if len(recent) > 1 and (lowest := min(recent.values())) > _LARGE:
        return f"every residual is still {lowest:.2g} or more"
    return ""


def _stopped_early(case: Source, upload: Upload, written: list[float], steady: bool) -> str:
    """Without a log: whether controlDict called for another write. A solver that stops by itself writes at once."""
    controls, last = _controls(case, upload), written[-1]
    end, step, interval = _number(controls, "endTime"), _number(controls, "deltaT"), _interval(controls)
    due = last + (interval if interval > 0 else 2 * max(np.diff(written), default=math.inf))
    if controls.get("stopAt") != "endTime" or not due <= end + 1e-6 * (due - last):
        return ""
    reason = f"it stopped early: its last results are at {last:.12g}, and its endTime is {end:.12g}"
    if not (_has_trigger(case, upload) or _has_criteria(case, upload, steady)):
        return reason
    periods = last / interval
    if not abs(periods - np.rint(periods)) * interval < step / 4:
        return ""
    before, reached = _last_rows(case, upload)
    if reached > last + step / 4:
        return reason
    if (reached, before) == (last, last - step) or interval < _FEWEST * step:
        return ""
    return f"{reason}. That is a regular write, and no log shows that it had converged"


def _controls(case: Source, upload: Upload) -> dict[str, str]:
    """The entries of controlDict, without those of its functions."""
    text, count = foam.dictionary(upload.find(case, "system/controlDict")), 1
    while count:
        text, count = re.subn(rb"\{[^{}]*\}", b";", text)
    return dict(re.findall(r"(\w+)\s+([^\s;]+)\s*;", text.decode(errors="replace")))


def _number(controls: dict[str, str], name: str) -> float:
    """NaN for a macro or an expression."""
    return float(value) if re.fullmatch(_NUMBER, (value := controls.get(name, "")).encode()) else math.nan


def _interval(controls: dict[str, str]) -> float:
    """The time between writes; NaN if it varies."""
    interval, step, kind = _number(controls, "writeInterval"), _number(controls, "deltaT"), controls.get("writeControl")
    if kind in ("runTime", "adjustable", "adjustableRunTime"):
        return max(interval, step)
    fixed = controls.get("adjustTimeStep", "no") in ("no", "off", "false")
    return interval * step if kind == "timeStep" and fixed else math.nan


def _has_trigger(case: Source, upload: Upload) -> bool:
    """Whether a function may stop the solve, as when a force has settled."""
    files = upload.around(case, "system/*")
    return any(_TRIGGER.search(foam.dictionary(each)) for name, each in files.items() if name.startswith("system/"))


def _has_criteria(case: Source, upload: Upload, steady: bool) -> bool:
    """Whether residuals may stop the solve. In a transient, those with braces of their own only end a step."""
    text = foam.dictionary(upload.find(case, "system/fvSolution"))
    if steady:
        return not text or bool(re.search(rb"residualControl(?!\s*\{\s*\})|#include", text))
    return bool(re.search(rb"(?s)\bPIMPLE\b.*\bresidualControl\s*\{[^{};]+;", text))


def _last_rows(case: Source, upload: Upload) -> tuple[float, float]:
    """The last two times in the histories of the latest restart; NaN if there are none."""
    found = []
    for name, source in upload.around(case, "postProcessing/**/*.dat").items():
        if (start := _HISTORY.fullmatch(name)) and re.search(rb"(?m)^#\s*Time\b", source.head(2**13)):
            rows = re.findall(rb"\n\s*(%b)\s" % _NUMBER, foam.tail(source))[-2:]
            found += [(int(start[1]), float(rows[1]), float(rows[0]))] if len(rows) == 2 else []
    _, reached, before = max(found, default=(0, math.nan, math.nan))
    return before, reached
