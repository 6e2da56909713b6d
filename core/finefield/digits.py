"""Numbers as people read them: with enough digits to differ, and without round-off."""

import math
from collections.abc import Iterable
from itertools import pairwise

DIGITS = 5
_MOST = 12  # any further digits of a computed number are round-off


def shown(value: float, unit: str = "", digits: int = DIGITS) -> str:
    """To so many significant digits, and below ten million with the whole part written out: 100034, not 1.0003e+05."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "∞" if value > 0 else "-∞"
    whole = len(f"{abs(value):.0f}")
    mantissa, _, power = f"{value + 0.0:.{max(digits, whole) if whole < 8 else digits}g}".partition("e")
    if not power and whole >= 8 and mantissa.endswith("00000") and "." not in mantissa:
        mantissa, _, power = f"{value:.{len(mantissa.strip('-0'))}g}".partition("e")
    return f"{mantissa}{f'e{int(power)}' if power else ''} {unit}".strip()


def exact(value: float) -> str:
    """As a person would have typed it: 0.3 for 0.1 + 0.2."""
    return shown(value, digits=15)


def digits_for(values: Iterable[float], least: int = DIGITS) -> int:
    """The significant digits that show the smallest gap between `values` to two figures."""
    found = sorted({float(value) for value in values if math.isfinite(value)})
    pairs = [(max(-low, high), high - low) for low, high in pairwise(found)]
    needed = [_power(size) - _power(gap) + 2 for size, gap in pairs if size / 10**_MOST < gap < math.inf]
    return min(max([least, *needed]), _MOST + 1)


def column_digits(values: Iterable[float], least: int = DIGITS + 1) -> int:
    """The digits for a column: enough for a hundredth of its range, and for its whole parts below ten million."""
    found = [float(value) for value in values if math.isfinite(value)] or [0.0]
    low, high = min(found), max(found)
    whole = len(f"{max(-low, high):.0f}")
    return max(digits_for([low, low + (high - low) / 100, high], least), whole if whole < 8 else 0)


def together(values: Iterable[float], least: int = DIGITS) -> list[str]:
    """Values of one quantity, told apart. One that is only round-off beside the others is 0."""
    values = list(map(float, values))
    noise = max((abs(value) for value in values if math.isfinite(value)), default=0) / 10 ** (_MOST + 2)
    values = [0.0 if abs(value) < noise else value for value in values]
    digits = digits_for(values, least)
    return [shown(value, digits=digits) for value in values]


def span(low: float, high: float, unit: str = "", least: int = DIGITS) -> str:
    """Such as "100031.2 to 100034.7 Pa"."""
    return f"{' to '.join(together([low, high], least))} {unit}".strip()


def beside(error: float, value: float) -> float:
    """A deviation or a change in `value`; 0 if it is only that value's round-off."""
    return 0.0 if abs(error) < abs(value) / 10**_MOST else error


def counted(count: int, noun: str) -> str:
    """Such as "1 fine run" or "1,200 fine runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _power(value: float) -> int:
    return math.floor(math.log10(value))
