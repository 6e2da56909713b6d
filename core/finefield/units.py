"""Units as engineers write them. Pint says what each symbol is worth; a unit that it cannot settle stays text."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from finefield.errors import FinefieldError

Powers = dict[str, int]

_RAISED, _PLAIN = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789"
_FACTOR = re.compile(r"(\w*H2O|°?[^\W\d_]+%?|[°%])(?:\^?(-?\d{1,2})(?!\d))?")
# What Pint would take for something else: Nm is a yarn count there, mil an angle and MM megamolar.
_ALIASES = {"mil": "thou", "MM": "mm", "Ohm": "ohm", "kOhm": "kohm", "mOhm": "mohm", "°": "deg"}
_FUSED = re.compile(r"([mkM]?N)([cm]?m)|(m?Pa)(s)")
_FUSED_BELOW = re.compile(r"([cm]?m|k?g|k?mol)(K|°C)")
_DEGREES = {"C": "°C", "F": "°F"}
_BASE = {"gram": "kg", "meter": "m", "second": "s", "ampere": "A", "kelvin": "K", "mole": "mol", "radian": "rad"}
_IN_COMSOL = {"°": "deg", "μ": "u", "Ω": "ohm", "Ohm": "ohm", "micron": "um", "coulomb": "C", "farad": "F"}


def factor(unit: str, target: str) -> float | None:
    """What turns values in `unit` into values in `target`, or None if no factor surely does.

    A missing unit is taken to be the other. °C and K have no factor, since a temperature needs an offset and a
    difference of two does not. Nor have Hz and rad/s, which count different things.
    """
    if not unit or not target or unit == target:
        return 1.0
    if (powers := _powers(unit)) is not None and powers == _powers(target):
        return 1.0
    one, other = _worth(unit), _worth(target)
    if one is None or other is None or one[1] != other[1]:
        return None
    return float(f"{one[0] / other[0]:.15g}")


def in_base_units(unit: str) -> tuple[float, Powers] | None:
    """The unit's size in SI base units, and their powers; None if that is not sure, as for °C."""
    worth = _worth(unit) if unit else None
    if worth is None or isinstance(worth[1], str) or not set(worth[1]) <= set(_BASE):
        return None
    powers = {_BASE[name]: power for name, power in worth[1].items()}
    if any(power % 1 for power in powers.values()):
        return None
    # Pint's own unit of mass is the gram.
    return float(f"{worth[0] / 1000.0 ** powers.get('kg', 0):.15g}"), {k: int(power) for k, power in powers.items()}


def is_length(unit: str) -> bool:
    return bool(unit) and factor(unit, "m") is not None


def product(factors: Iterable[tuple[str, int]]) -> str:
    """The unit of a product of powers, in the symbols given, with nothing converted; "" if any is missing."""
    total: Powers = {}
    for unit, power in factors:
        if not unit:
            return ""
        own = _powers(unit)
        for symbol, exponent in ({f"({unit})": 1} if own is None else own).items():
            total[symbol] = total.get(symbol, 0) + exponent * power
    if total.get("A") == total.get("V") == 1:
        total = {"W": total.pop("W", 0) + 1} | total | {"A": 0, "V": 0}
    return _typeset(total)


def square_root(unit: str) -> str:
    """`m²/s²` gives `m/s`; "" unless every power is even."""
    powers = _powers(unit) or {}
    return "" if any(power % 2 for power in powers.values()) else _typeset({s: p // 2 for s, p in powers.items()})


def _typeset(powers: Powers) -> str:
    raised = str.maketrans(_PLAIN, _RAISED)
    return re.sub(r"\^(\d+)", lambda found: found[1].translate(raised), _written(powers, "·")).replace("μ", "µ")


def for_comsol(unit: str, name: str = "") -> str:
    """The unit of the input `name` in COMSOL's spelling, where `C` is coulombs and `W/mK` is per millikelvin."""
    if unit.strip() in _DEGREES and re.search(r"(?i)charge|rate|capacit|^q", name):
        raise FinefieldError(
            f"'{name}' is in {unit}, which COMSOL may misread. Give its unit as {_DEGREES[unit.strip()]}, "
            "coulomb, farad or 1."
        )
    powers = _powers(unit)
    if powers is None:
        text = re.sub(r"[\[\]\s]+", " ", _plain(unit)).strip()
    else:
        # Beside watts or joules, C is a temperature.
        thermal = any(symbol[-1] in "WJ" for symbol in powers)
        text = _written({_DEGREES.get(s, s) if thermal else s: power for s, power in powers.items()}, "*")
    for ours, theirs in _IN_COMSOL.items():
        text = text.replace(ours, theirs)
    return text or ("1" if unit.strip() else "")


def _plain(unit: str) -> str:
    text = re.sub(f"[{_RAISED}]+", lambda found: "^" + found[0].translate(str.maketrans(_RAISED, _PLAIN)), unit)
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("**", "^").replace("−", "-")
    return re.sub(r"(?:\b[Dd]eg|°) ?([CF])\b", r"°\1", text).strip()


@lru_cache(maxsize=1024)
def _powers(unit: str) -> Powers | None:
    """`W/m²K` is {"W": 1, "m": -2, "K": -1}: whatever follows a stroke is below it. None for any other form."""
    text, powers = _plain(unit), Powers()
    if text == "-":
        return powers
    for place, side in enumerate(_DEGREES.get(text, text).split("/")):
        side = side.strip()
        if side.startswith("(") and side.endswith(")"):
            side = side[1:-1]
        elif place and "*" in side:  # J/kg*K is one thing to an engineer, and another to a program
            return None
        for word in re.split(r"[\s·⋅*.]+|-(?=\D)", side):
            if word not in ("1", "") and _FACTOR.sub("", word):
                return None
            for symbol, power in _FACTOR.findall(word):
                # Nm3 is a normal cubic metre, and ms-1 a speed.
                if power and (symbol == "Nm" or (symbol == "ms" and int(power) < 0)):
                    return None
                for each in _unfused(symbol, below=place > 0, above=powers):
                    powers[each] = powers.get(each, 0) + int(power or 1) * (-1 if place else 1)
    return powers


def _unfused(symbol: str, below: bool, above: Powers) -> list[str]:
    if below and symbol == "ms" and "kg" in above:
        return ["m", "s"]
    fused = _FUSED.fullmatch(symbol) or (_FUSED_BELOW.fullmatch(symbol) if below else None)
    return [each for each in fused.groups() if each] if fused else [symbol]


def _written(powers: Powers, times: str) -> str:
    above, below = (
        [symbol + f"^{sign * power}" * (sign * power > 1) for symbol, power in powers.items() if sign * power > 0]
        for sign in (1, -1)
    )
    if not below:
        return times.join(above)
    return f"{times.join(above) or 1}/{below[0] if len(below) == 1 else '(' + times.join(below) + ')'}"


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@lru_cache(maxsize=1024)
def _worth(unit: str) -> tuple[float, Any] | None:
    """The unit's size in base units, and those. A scale with an offset or a logarithm is its own base."""
    if (powers := _powers(unit)) is None:
        return None
    import pint

    registry = _registry()
    try:
        size, base = 1.0, registry.UnitsContainer()
        for symbol, power in powers.items():
            symbol = _ALIASES.get(symbol, symbol)
            own = registry.Unit(symbol.lower() if symbol.isupper() and symbol not in registry else symbol)
            if registry.Quantity(0, own).to_root_units().magnitude:
                if powers != dict.fromkeys(powers, 1) or len(powers) > 1:
                    own = registry.Unit(f"delta_{own}")  # per degree
                else:
                    return 1.0, str(own)
            scale, root = registry.get_root_units(own)
            size, base = size * scale**power, base * pint.util.to_units_container(root) ** power
    except (pint.PintError, AssertionError, ValueError, TypeError, ArithmeticError):
        return None
    return (size, base) if 0 < size < float("inf") else None
