"""An expression as a tree, and the arithmetic on it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from finefield.study.rules import ARITHMETIC

REDUCTIONS = ("mean", "max", "min", "std", "integral", "volume", "at")  # those that a field's weights can give
PLACES = ("argmax", "argmin")


def _mises(xx: Any, yy: Any, zz: Any, xy: Any, yz: Any, xz: Any) -> np.ndarray:
    return np.sqrt(((xx - yy) ** 2 + (yy - zz) ** 2 + (zz - xx) ** 2) / 2 + 3 * (xy**2 + yz**2 + xz**2))


OPERATIONS: dict[str, Callable[..., np.ndarray]] = {
    **ARITHMETIC,
    "neg": np.negative,
    "of": np.multiply,  # a share of a whole, in the whole's unit
    "larger": np.maximum,
    "smaller": np.minimum,
    "sqrt": np.sqrt,
    "log": np.log,
    "log10": np.log10,
    "exp": np.exp,
    "norm": lambda *parts: np.sqrt(sum(part**2 for part in parts)),
    "mises": _mises,
}


@dataclass(frozen=True)
class Number:
    value: float
    unit: str = field(default="", compare=False)  # a label for a factor; it converts nothing


@dataclass(frozen=True)
class InputValue:
    name: str
    column: int


@dataclass(frozen=True)
class FieldValue:
    """A field, point by point."""

    output: str
    history: bool = False  # it is a curve over time, and the same at every place


@dataclass(frozen=True)
class Coordinate:
    name: str


Range = tuple[float, float]  # the ends are equal for a single position; -inf is the axis's start, and inf its end


@dataclass(frozen=True)
class Reduction:
    """One number from a field, or from a `body` of arithmetic on fields. A scalar output has the kind "value"."""

    kind: str
    output: str  # the field on whose points it is worked out
    box: tuple[tuple[int, float, float], ...] = ()  # (axis, low, high), in that field's space
    part: str = ""
    span: Range | None = None  # of time
    body: "Node | None" = None  # None if weights on the output's reference mesh give it
    spatial: bool = True  # False if the body is only a history, such as the mean at each step
    clock: str = ""  # the output at whose steps a body is worked out
    stepwise: bool = False  # it is over space alone, and gives the reduction round it a history
    axis: str = ""  # on which a place is asked for
    percent: float = 0.0
    strict: bool = False  # a share or a first time counts where the body is above 0, and not where it is 0
    never: float | None = None  # the first time of a level that is not reached; None if it is then missing

    @property
    def whole(self) -> bool:
        """Whether it is of all of one output."""
        return self.body is None and not (self.box or self.part or self.span)

    @property
    def integrand(self) -> "Node":
        return FieldValue(self.output) if self.body is None else self.body

    @property
    def may_never(self) -> bool:
        """Whether it is missing where a level is not reached."""
        terms = leaves(self, within=True)
        return any(isinstance(each, Reduction) and each.kind == "first_time" and each.never is None for each in terms)

    @property
    def outputs(self) -> tuple[str, ...]:
        found = [self.output]
        for leaf in () if self.body is None else leaves(self.body):
            found += (
                leaf.outputs if isinstance(leaf, Reduction) else [leaf.output] if isinstance(leaf, FieldValue) else []
            )
        return tuple(dict.fromkeys(found))


@dataclass(frozen=True)
class Operation:
    name: str
    operands: tuple["Node", ...]


Leaf = Number | InputValue | FieldValue | Coordinate | Reduction
Node = Leaf | Operation


def leaves(node: Node, within: bool = False) -> Iterator[Leaf]:
    """`within` goes on into the reductions' bodies."""
    if isinstance(node, Operation):
        for operand in node.operands:
            yield from leaves(operand, within)
        return
    yield node
    if within and isinstance(node, Reduction) and node.body is not None:
        yield from leaves(node.body, within)


def replaced(node: Node, change: Callable[[Leaf], Node]) -> Node:
    if isinstance(node, Operation):
        return Operation(node.name, tuple(replaced(operand, change) for operand in node.operands))
    return change(node)


def operate(name: str, operands: list[Any]) -> np.ndarray:
    """Not finite where the arithmetic fails."""
    with np.errstate(all="ignore"):
        return OPERATIONS[name](*operands)


def evaluate(node: Node, x: np.ndarray, readings: Mapping[Reduction, np.ndarray]) -> np.ndarray:
    """(n,) values at designs `x` (n, p), given each reduction's values."""
    match node:
        case Number(value):
            return 0 * x[:, 0] + value
        case InputValue(_, column):
            return x[:, column]
        case Operation(name, operands):
            return operate(name, [evaluate(operand, x, readings) for operand in operands])
    assert isinstance(node, Reduction), "fields and coordinates stand only within a reduction"
    return readings[node]


def never_negative(node: Node, positive: Collection[Node] = ()) -> bool:
    """Whether the form keeps the value at zero or above, given that the `positive` leaves stay there."""
    match node:
        case Number(value):
            return value >= 0
        case Reduction("std" | "volume" | "duration" | "share") | Operation("abs" | "sqrt" | "exp" | "norm" | "mises"):
            return True
        case Reduction("mean" | "max" | "min" | "integral" | "at" | "percentile", body=body) if body is not None:
            return node in positive or never_negative(body, positive)
        case Operation("larger", (first, second)):
            # max(abs(T)) is the larger of max(T) and -min(T).
            mirrored = isinstance(first, Reduction) and first.kind == "max" and second == opposite_end(first)
            return mirrored or never_negative(first, positive) or never_negative(second, positive)
        case Operation("**", (base, Number(power))):
            return power % 2 != 1 or never_negative(base, positive)
        case Operation("+" | "*" | "/" | "of" | "smaller", operands):
            return all(never_negative(each, positive) for each in operands)
    return node in positive


def opposite_end(top: Reduction) -> Operation:
    return Operation("neg", (replace(top, kind="min"),))
