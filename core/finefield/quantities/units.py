"""The unit of an expression, where the study's units settle it. Nothing is converted."""

import re

import numpy as np

from finefield.quantities.tree import InputValue, Node, Number, Operation, Reduction
from finefield.study import Study

Powers = dict[str, int]

_RAISED, _PLAIN = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789"
_FACTOR = re.compile(rf"([^\W\d{_RAISED}]+|°[A-Z])(?:\^?(-?\d+)|(⁻?[{_RAISED[1:]}]+))?")


def unit_of(node: Node, study: Study) -> str:
    """The unit as text, or "" when it cannot be told."""
    match node:
        case Number(_, unit):
            return unit
        case InputValue(_, column):
            return study.inputs[column].unit
        case Reduction("integral", output):
            mesh = study.mesh(output)
            assert mesh is not None
            lengths = [unit for unit, span in zip(mesh.units, np.ptp(mesh.points, axis=0), strict=True) if span]
            # A curved surface's area, or weights in the user's own measure, would not be this product.
            measured = mesh.given_weights is None and (
                mesh.grid is not None or (mesh.simplices.shape[1] == len(lengths) + 1 and len(mesh.simplices))
            )
            return _product([(unit, 1) for unit in (study.units[output], *lengths)]) if measured else ""
        case Reduction(_, output):
            return study.units[output]
        case Operation("*" | "/" as name, (left, right)):
            # A bare factor is as likely to convert the unit as to keep it, so it leaves the unit unknown.
            return _product([(unit_of(left, study), 1), (unit_of(right, study), 1 if name == "*" else -1)])
        case Operation("**", (base, Number(power))) if power.is_integer() and abs(power) < 10:
            return _product([(unit_of(base, study), int(power))])
        case Operation(name, operands) if name != "**":
            units = {unit_of(operand, study) for operand in operands if not isinstance(operand, Number)}
            return units.pop() if len(units) == 1 else ""
    return ""


def _product(factors: list[tuple[str, int]]) -> str:
    if not all(unit for unit, _ in factors):
        return ""
    total: Powers = {}
    for unit, power in factors:
        for symbol, own in _powers(unit).items():
            total[symbol] = total.get(symbol, 0) + own * power
    if total.get("A") == total.get("V") == 1:
        total = {"W": total.pop("W", 0) + 1} | total | {"A": 0, "V": 0}
    above, below = (
        [symbol + _raised(sign * power) for symbol, power in total.items() if sign * power > 0] for sign in (1, -1)
    )
    if not below:
        return "·".join(above)
    return f"{'·'.join(above) or 1}/{below[0] if len(below) == 1 else '(' + '·'.join(below) + ')'}"


def _powers(unit: str) -> Powers:
    """ "A/m²" is {"A": 1, "m": -2}. A unit in any other form is kept whole."""
    powers: Powers = {}
    for sign, side in zip((1, -1), unit.partition("/")[::2], strict=True):
        for word in re.findall(r"[^\s·*]+", side.strip().removeprefix("(").removesuffix(")")):
            if factor := _FACTOR.fullmatch(word):
                power = int((factor[2] or factor[3] or "1").translate(str.maketrans(_RAISED, _PLAIN)))
                powers[factor[1]] = powers.get(factor[1], 0) + sign * power
            elif word != "1":
                return {f"({unit})": 1}
    return powers


def _raised(power: int) -> str:
    return "" if power == 1 else str(power).translate(str.maketrans(_PLAIN, _RAISED))
