"""Turning NumPy code into a graph, by running it on symbols that record what is done to them.

Whatever involves no symbol is simply computed, and becomes a constant.
"""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from finefield.numerics.graphs.graph import Graph, shape_of
from finefield.numerics.graphs.operations import DESIGN_AXES, OPERATIONS, VIEWS, Shape, Step, need
from finefield.numerics.graphs.plans import Program, leading_to
from finefield.numerics.graphs.symbols import Symbol

_ACTIVE: ContextVar["Tracer | None"] = ContextVar("tracer", default=None)


class Tracer:
    """Collects steps. Equal steps, and equal constants, are kept once."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._shapes: list[Shape] = []
        self._symbols: dict[Any, Symbol] = {}
        self._arrays: dict[int, np.ndarray] = {}  # of the constants
        self._known: dict[int, np.ndarray] = {}  # results that the traced code had at hand

    def input(self, name: str, *shape: Any) -> Any:
        return self.record("input", options=(name, *shape))

    def replaceable(self, name: str, value: Any) -> Any:
        """`value`, unless the caller gives an input of that name in its place."""
        return self.record("input", value, options=(name, *value.shape))

    def record(self, operation: str, *arguments: Any, options: tuple[Any, ...] = ()) -> Symbol:
        step = Step(operation, tuple([(k if type(k) is Symbol else self.symbol(k)).index for k in arguments]), options)
        return self._symbols[step] if step in self._symbols else self._add(step, step)

    def symbol(self, value: Any) -> Symbol:
        if isinstance(value, Symbol):
            return value
        array = np.asarray(value, dtype=float)
        # The order in memory decides how BLAS rounds, and a variance beside a run is all round-off.
        turned = array.flags.fnc
        array = array.T if turned else array
        if (key := (array.shape, array.tobytes())) not in self._symbols:
            self._arrays[self._add(key, Step("constant", (), (0, *array.shape))).index] = array
        return self._symbols[key].T if turned else self._symbols[key]

    def recipe(self, owner: object, name: str, function: Callable[[Any], Any]) -> Symbol:
        if (key := (id(owner), name)) not in self._symbols:
            self._symbols[key] = self.symbol(function(owner))
            if name in vars(owner):
                self._known[self._symbols[key].index] = vars(owner)[name]
        return self._symbols[key]

    def inline(self, program: Program, outputs: Sequence[str], inputs: Mapping[str, Any]) -> list[Any]:
        """Repeats the steps that lead from those inputs to those outputs. An array of one row serves every design.

        A replaceable input that is not given takes its own value for good, as several graphs may use one name.
        """
        need(all(name in program.outputs for name in outputs), "none of the outputs asked for")
        steps, ends = program.steps, [program.outputs[name] for name in outputs]
        given = {k: s.options[0] for k, s in enumerate(steps) if s.operation == "input" and s.options[0] in inputs}
        made = {index: self.symbol(inputs[name]) for index, name in given.items()}
        rows = {program.shapes[k][0]: value for k, value in made.items()}
        rows |= {program.shapes[k][0]: value for k, value in made.items() if value.shape[0] in DESIGN_AXES}
        for index, value in made.items():
            axis, *lengths = program.shapes[index]
            if value.shape[0] != rows[axis].shape[0]:
                column = rows[axis][(slice(None), *[0] * (rows[axis].ndim - 1), *[None] * len(lengths))]
                made[index] = value = self.record("where", column, value, value)
            need(value.shape[1:] == tuple(lengths), f"an input '{given[index]}' of another shape")
        for index in leading_to(ends, steps, given):
            name, arguments, options = steps[index]
            if index in given:
                continue
            if name == "input":
                need(arguments, "an input that is not given")
                made[index] = made[arguments[0]]
            elif name == "constant":
                made[index] = self.symbol(program.constant(index))
            else:
                options = tuple(rows[k].shape[0] if k in rows else k for k in options)
                made[index] = self.record(name, *[made[k] for k in arguments], options=options)
                if index in program.known:
                    self._known[made[index].index] = program.known[index]
        return [made[index] for index in ends]

    def between(self, start: Symbol, ends: Sequence[Symbol]) -> list[tuple[Symbol, Step, list[Symbol]]]:
        """In order, the results after `start` that the `ends` need, each with its step and arguments."""
        found = []
        for index in leading_to([end.index for end in ends], self._steps, range(start.index + 1)):
            if index > start.index:
                step = self._steps[index]
                result, *arguments = (Symbol(self, k, self._shapes[k]) for k in (index, *step.arguments))
                found.append((result, step, arguments))
        return found

    def numbers(self, symbol: Symbol) -> np.ndarray | None:
        """The constant that a symbol is, or is a view of."""
        index = symbol.index
        while self._steps[index].operation in VIEWS:
            index = self._steps[index].arguments[0]
        return self._arrays.get(index)

    def _add(self, key: Any, step: Step) -> Symbol:
        self._shapes.append(shape_of(step, self._shapes))
        self._steps.append(step)
        self._symbols[key] = Symbol(self, len(self._steps) - 1, self._shapes[-1])
        return self._symbols[key]

    def graph(self, outputs: Mapping[str, Any]) -> Graph:
        ends = {name: self.symbol(value).index for name, value in outputs.items()}
        places = {index: place for place, index in enumerate(leading_to(ends.values(), self._steps))}
        steps, numbers, start = [], [np.empty(0)], 0
        for index in places:
            operation, arguments, options = self._steps[index]
            if operation == "constant":
                numbers.append(self._arrays[index].ravel())
                options, start = (start, *options[1:]), start + len(numbers[-1])
            steps.append(Step(operation, tuple([places[k] for k in arguments]), options))
        graph = Graph.of(steps, {name: places[index] for name, index in ends.items()}, np.concatenate(numbers))
        graph.numbers.flags.writeable = False
        graph.program.known.update({places[k]: value for k, value in self._known.items() if k in places})
        return graph


def traced(function: Callable[[Tracer], Mapping[str, Any]]) -> Graph:
    """The graph of the named arrays that `function` makes from the tracer's inputs."""
    tracer = Tracer()
    token = _ACTIVE.set(tracer)
    try:
        return tracer.graph(function(tracer))
    finally:
        _ACTIVE.reset(token)
        vars(tracer).clear()  # its symbols refer back to it, which would hold its arrays until the next collection


def apply(operation: str, *arguments: Any, options: tuple[Any, ...] = ()) -> np.ndarray:
    """One of `OPERATIONS` that NumPy has no function for, on arrays or symbols."""
    for each in arguments:
        if isinstance(each, Symbol):
            return each.tracer.record(operation, *arguments, options=options)  # type: ignore[return-value]
    return OPERATIONS[operation].function(*options)(*arguments)


def unfolded(array: np.ndarray) -> np.ndarray:
    """The array. In a trace, what is made from it is recorded as steps, so that a large result is not stored."""
    tracer = _ACTIVE.get()
    return array if tracer is None else tracer.symbol(array)  # type: ignore[return-value]


def in_batches(function: Callable[..., np.ndarray], each: int, *arrays: np.ndarray) -> np.ndarray:
    """function(*arrays), a few rows at a time if it takes `each` numbers a row. A graph sees to that by itself."""
    if _ACTIVE.get():
        return function(*arrays)
    batches = np.array_split(np.arange(len(arrays[0])), 1 + len(arrays[0]) * each // 1_000_000)
    return np.concatenate([function(*(array[rows] for array in arrays)) for rows in batches])


class recomputed:
    """A cached property that is made from `unfolded` arrays. A graph holds the steps to it, and not its value."""

    def __init__(self, function: Callable[[Any], np.ndarray]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __get__(self, owner: Any, kind: type | None = None) -> np.ndarray:
        name = self._function.__name__
        if owner is None:
            return self  # type: ignore[return-value]
        if tracer := _ACTIVE.get():
            return tracer.recipe(owner, name, self._function)  # type: ignore[return-value]
        if name not in vars(owner):
            vars(owner)[name] = self._function(owner)
        return vars(owner)[name]

    def __set__(self, owner: Any, value: np.ndarray) -> None:
        """Without this, Python would find the cached value first, and a trace would store it."""
        raise AttributeError(f"{self._function.__name__} cannot be set")
