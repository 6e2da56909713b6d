"""Derivatives of traced code, as further steps of its trace.

At a corner they follow the side that was taken, and at a tie the argument that depends on the design, so a value on
the bound of a `clip` still has its slope. A root's infinite slope at zero is taken as none: that is exact for a Matérn
kernel on a run, and the middle of the two sides for a norm. What `where` leaves out adds nothing, even if it is NaN.
A result that is NaN has the derivative NaN.

A change (a tangent, or a weight on its way back) is kept in any shape that broadcasts to its value's.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from finefield.numerics.graphs.operations import VIEWS, Step
from finefield.numerics.graphs.symbols import Symbol

_FLAT = ("floor", "less", "equal", "argmax", "argsort")

# The slope of a result y in each of its arguments.
_SLOPES: dict[str, Sequence[Callable[..., Any]]] = {
    "abs": [lambda y, a: np.sign(a)],
    "sqrt": [lambda y, a: np.where(y, 0.5 / y, 0)],
    "exp": [lambda y, a: y],
    "expm1": [lambda y, a: np.exp(a)],
    "log": [lambda y, a: 1 / a],
    "log1p": [lambda y, a: 1 / (1 + a)],
    "sin": [lambda y, a: np.cos(a)],
    "cos": [lambda y, a: -np.sin(a)],
    "sinh": [lambda y, a: np.cosh(a)],
    "cosh": [lambda y, a: np.sinh(a)],
    "asinh": [lambda y, a: 1 / np.sqrt(1 + a * a)],
    "multiply": [lambda y, a, b: b, lambda y, a, b: a],
    "divide": [lambda y, a, b: 1 / b, lambda y, a, b: -y / b],
    "power": [
        lambda y, a, b: np.where(a, _times(a ** (b - 1), b), b == 1),
        lambda y, a, b: np.where(y, y * np.log(a), 0),
    ],
}
_ELEMENTWISE = (*_SLOPES, "add", "subtract", "min", "max", "where", "input")


def vjp(output: Any, weights: Any, wrt: Any) -> Any:
    """The derivative of Σ weights · output in `wrt`, for each design, and with the shape of `wrt`.

    `wrt` is any symbol, and `weights` a number, array or symbol that broadcasts to the output.
    """
    output, weights = wrt.tracer.symbol(output), wrt.tracer.symbol(weights)
    path, moving = _path(wrt, [output])
    changes = {output.index: weights}
    for result, step, arguments in reversed(path):
        change, live = changes.pop(result.index), [each.index in moving for each in arguments]
        for place in _places(step, live):
            argument = arguments[place]
            if step.operation in _ELEMENTWISE:
                back = _summed(_through(change, result, step, arguments, place, live), result, argument)
            else:
                back = _backward(change, result, step, arguments, place)
            changes[argument.index] = changes[argument.index] + back if argument.index in changes else back
    found = _filled(changes.get(wrt.index, 0), wrt)
    lost = np.where(weights, np.isnan(output), 0)
    lost = lost.sum(tuple(axis for axis, length in enumerate(lost.shape) if not isinstance(length, str)))
    return np.where(lost.reshape([k if k in lost.shape else 1 for k in wrt.shape]), np.nan, found)


def jvp(outputs: Any, wrt: Any, direction: Any) -> Any:
    """How fast each of a list of outputs, or just one, changes as `wrt` moves in a direction that broadcasts to it."""
    if not isinstance(outputs, list | tuple):
        return jvp([outputs], wrt, direction)[0]
    outputs = [wrt.tracer.symbol(output) for output in outputs]
    path, moving = _path(wrt, outputs)
    changes = {wrt.index: wrt.tracer.symbol(direction)}
    for result, step, arguments in path:
        live = [each.index in moving for each in arguments]
        given = {place: changes[arguments[place].index] for place in _places(step, live)}
        if step.operation in _ELEMENTWISE:
            terms = [_through(change, result, step, arguments, place, live) for place, change in given.items()]
        else:
            terms = _forward({place: _filled(k, arguments[place]) for place, k in given.items()}, step, arguments)
        changes[result.index] = reduce(np.add, terms)
    return [np.where(output == output, changes.get(output.index, 0), np.nan) for output in outputs]


def _places(step: Step, live: Sequence[bool]) -> list[int]:
    """The arguments through which a change passes."""
    fixed = {"where": [0], "gather": [1], "scatter": [1], **{name: [0, 1] for name in _FLAT}}.get(step.operation, [])
    return [place for place, moves in enumerate(live) if moves and place not in fixed]


def _path(wrt: Symbol, outputs: Sequence[Symbol]) -> tuple[list[tuple[Symbol, Step, list[Symbol]]], set[int]]:
    """The steps that carry a change from `wrt` to the outputs, and all the symbols that change."""
    steps, moving = wrt.tracer.between(wrt, outputs), {wrt.index}
    for result, step, arguments in steps:
        if _places(step, [each.index in moving for each in arguments]):
            moving.add(result.index)
    path, needed = [], {output.index for output in outputs} & moving
    for result, step, arguments in reversed(steps):
        if result.index in needed:
            path.append((result, step, arguments))
            needed |= {arguments[place].index for place in _places(step, [k.index in moving for k in arguments])}
    return path[::-1], moving


def _through(change: Any, result: Symbol, step: Step, arguments: list[Any], place: int, live: list[bool]) -> Any:
    """A change times an elementwise step's slope in one argument. This is the same in both directions."""
    name = step.operation
    if name in _SLOPES:
        steady = name == "divide" and place == 0 and _finite(arguments[1], zero=False)
        return change / arguments[1] if steady else _times(change, _SLOPES[name][place](result, *arguments))
    if name == "where":
        return np.where(arguments[0], *((change, 0) if place == 1 else (0, change)))
    if name in ("min", "max"):
        first = live.index(True)
        return np.where(result == arguments[first], *((change, 0) if place == first else (0, change)))
    return -change if (name, place) == ("subtract", 1) else change


def _finite(value: Symbol, zero: bool = True) -> bool:
    """Whether it is known to be."""
    numbers = value.tracer.numbers(value)
    return numbers is not None and bool(np.isfinite(numbers).all() and (zero or numbers.all()))


def _times(change: Any, slope: Any) -> Any:
    """No change stays none, whatever the slope, and a constant slope of zero lets nothing through."""
    if _finite(slope, zero=False):
        return change * slope
    return np.where(slope if _finite(slope) else change, change * slope, 0)


def _clean(matrix: Any) -> Any:
    """A product cannot skip terms, so those that would spoil it, such as masked points, are made zero."""
    return matrix if _finite(matrix) else np.where(np.isfinite(matrix), matrix, 0)


def _filled(change: Any, value: Any) -> Any:
    return change if getattr(change, "shape", None) == value.shape else np.full_like(value, change)


def _ranked(change: Any, rank: int) -> Any:
    return change.reshape(*[1] * (rank - change.ndim), *change.shape)


def _summed(change: Any, result: Any, argument: Symbol) -> Any:
    """Over the axes along which the argument was repeated to give the result."""
    change, lengths = _ranked(change, result.ndim), (1,) * (result.ndim - argument.ndim) + argument.shape
    for axis, length in enumerate(result.shape):
        if lengths[axis] != length:
            change = change * length if change.shape[axis] == 1 else change.sum(axis, keepdims=True)
    return change.reshape(change.shape[result.ndim - argument.ndim :])


def _gaps(a: Any, b: Any) -> Any:
    """Expanding the squares instead would lose the digits that a Matérn kernel needs beside a run."""
    return 2 * (a[:, None, :] - b[None])


def _forward(changes: dict[int, Any], step: Step, arguments: list[Any]) -> list[Any]:
    """The terms of the change in a step's result."""
    name, record = step.operation, arguments[0].tracer.record
    if name == "distances":
        sides = [change[:, None, :] if place == 0 else -change[None] for place, change in changes.items()]
        return [_times(side, _gaps(*arguments)).sum(2) for side in sides]
    if name == "concatenate":
        parts = [changes[place] if place in changes else np.zeros_like(k) for place, k in enumerate(arguments)]
        return [record(name, *parts, options=step.options)]
    # The others are linear in each argument that can change.
    others = [_clean(each) if name == "matmul" else each for each in arguments]
    return [record(name, *others[:k], change, *others[k + 1 :], options=step.options) for k, change in changes.items()]


def _backward(change: Any, result: Any, step: Step, arguments: list[Any], place: int) -> Any:
    """The weights on one argument of a step, from those on its result."""
    (name, _, options), a, record = step, arguments[place], result.tracer.record
    if name == "sum":
        return np.expand_dims(_ranked(change, result.ndim), options[0])
    change = _filled(change, result)
    if name in VIEWS:
        if name != "slice":
            return change.reshape(a.shape) if name == "reshape" else change.transpose(*np.argsort(options))
        axis, start, stop = options
        before, later = (np.zeros_like(a.step("slice", axis, *ends)) for ends in ((0, start), (stop, a.shape[axis])))
        return np.concatenate([before, change, later], axis)
    if name == "concatenate":
        start = place * arguments[0].shape[options[0]]
        return change.step("slice", options[0], start, start + a.shape[options[0]])
    if name == "cumsum":
        return change[..., ::-1].cumsum(-1)[..., ::-1]
    if name in ("solve", "backsolve"):
        return record("solve" if name == "backsolve" else "backsolve", arguments[0], change)
    if name == "distances":
        pulls = _times(change[:, :, None], _gaps(*arguments))
        return pulls.sum(1) if place == 0 else -pulls.sum(0)
    if name == "scatter":
        return record("gather", change, arguments[1])
    if name == "gather":
        back = record("scatter", change, arguments[1], options=a.shape[-1:])
    else:  # It is the change that is transposed, so that an export needs no second copy of a constant.
        other, turned = _clean(arguments[1 - place]), change.swapaxes(-1, -2)
        back = record(name, *((turned, other) if place else (other, turned))).swapaxes(-1, -2)
    return _summed(back, back, a)
