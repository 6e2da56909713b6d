"""An expression as a tree, and the arithmetic on it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from finefield.study.rules import ARITHMETIC

REDUCTIONS = ("mean", "max", "min", "std", "integral", "volume", "at")

_OPERATIONS: dict[str, Callable[..., np.ndarray]] = {**ARITHMETIC, "neg": np.negative, "larger": np.maximum}


@dataclass(frozen=True)
class Number:
    value: float
    unit: str = field(default="", compare=False)  # a label for a factor; it converts nothing


@dataclass(frozen=True)
class InputValue:
    name: str
    column: int


@dataclass(frozen=True)
class Reduction:
    """One number from one output. A scalar output has the kind "value"."""

    kind: str
    output: str
    box: tuple[tuple[int, float, float], ...] = ()  # (axis, low, high); the ends are equal for a single position


@dataclass(frozen=True)
class Operation:
    name: str
    operands: tuple["Node", ...]


Node = Number | InputValue | Reduction | Operation


def leaves(node: Node) -> Iterator[Number | InputValue | Reduction]:
    if isinstance(node, Operation):
        for operand in node.operands:
            yield from leaves(operand)
    else:
        yield node


def evaluate(node: Node, x: np.ndarray, readings: Mapping[Reduction, np.ndarray]) -> np.ndarray:
    """(n,) values at designs `x` (n, p), given each reduction's values. Not finite where the arithmetic fails."""
    match node:
        case Number(value):
            return 0 * x[:, 0] + value
        case InputValue(_, column):
            return x[:, column]
        case Reduction():
            return readings[node]
        case Operation(name, operands):
            with np.errstate(all="ignore"):
                return _OPERATIONS[name](*(evaluate(operand, x, readings) for operand in operands))


def never_negative(node: Node, positive: Collection[Reduction] = ()) -> bool:
    """Whether the form keeps the value at zero or above, given that the `positive` reductions stay there."""
    match node:
        case Number(value):
            return value >= 0
        case Reduction("std" | "volume") | Operation("abs" | "larger"):
            return True
        case Operation("**", (base, Number(power))):
            return power % 2 != 1 or never_negative(base, positive)
        case Operation("+" | "*" | "/", operands):
            return all(never_negative(each, positive) for each in operands)
    return node in positive
