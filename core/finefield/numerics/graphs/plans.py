"""Running a graph: only the steps that are needed, with constants worked out once, a few designs at a time."""

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from finefield.numerics.graphs.operations import OPERATIONS, VIEWS, Shape, Step, need, size

_MOST_DESIGNS = 512  # at a time
_MOST_NUMBERS = 4_000_000  # held at a time, unless one design needs more
_LARGE = 200  # numbers a design, from which it is quicker to overwrite an array than to make another


@dataclass(frozen=True, eq=False)
class Program:
    """A graph's steps, checked."""

    steps: list[Step]
    shapes: list[Shape]
    varies: list[bool]  # whether each depends on an input
    outputs: dict[str, int]
    numbers: np.ndarray
    known: dict[int, np.ndarray]  # the results of steps that do not vary, where they have been needed

    @np.errstate(all="ignore")
    def constant(self, index: int) -> np.ndarray:
        if index not in self.known:
            values = dict(self.known)
            order = leading_to([index], self.steps, values)
            last = {k: user for user in order if user not in values for k in self.steps[user].arguments}
            for user in [k for k in order if k not in values]:
                name, arguments, options = self.steps[user]
                if name == "constant":
                    values[user] = self.numbers[options[0] :][: size(options[1:])].reshape(options[1:])
                else:
                    values[user] = OPERATIONS[name].function(*options)(*(values[k] for k in arguments))
                if name == "cholesky":
                    self.known[user] = values[user]
                for k in {k for k in arguments if last[k] == user}:
                    del values[k]
            self.known[index] = values[index]
        return self.known[index]


def leading_to(ends: Iterable[int], steps: Sequence[Step], leaves: Container[int] = ()) -> list[int]:
    """In order, the steps that `ends` need. What lies behind `leaves` is not needed."""
    needed, waiting = set(), list(ends)
    while waiting:
        if (index := waiting.pop()) not in needed:
            needed.add(index)
            if index not in leaves:
                waiting += steps[index].arguments
    return sorted(needed)


class Plan:
    """The part of a program that gives some outputs from some inputs. This is all that a back end has to translate.

    `inputs`, `constants` and `steps` are keyed by their place in the program, which `arguments` and `outputs` refer to.
    """

    def __init__(self, program: Program, outputs: Sequence[str], inputs: Collection[str]) -> None:
        need(all(name in program.outputs for name in outputs), "none of the outputs asked for")
        steps, self._program, self.shapes = program.steps, program, program.shapes
        given = {k for k, step in enumerate(steps) if step.operation == "input" and step.options[0] in inputs}
        leaves = given | {k for k, varies in enumerate(program.varies) if not varies}
        self.inputs: dict[int, str] = {}
        self.constants: list[int] = []
        self.steps: dict[int, Step] = {}
        defaults: dict[int, int] = {}
        for index in leading_to([program.outputs[name] for name in outputs], steps, leaves):
            name, arguments, options = steps[index]
            arguments = tuple(defaults.get(k, k) for k in arguments)
            if index in given:
                self.inputs[index] = options[0]
            elif index in leaves:
                self.constants.append(index)
            elif name == "input":
                need(arguments, "an input that is not given")
                defaults[index] = arguments[0]
            else:
                self.steps[index] = Step(name, arguments, options)
        self.outputs = [defaults.get(program.outputs[name], program.outputs[name]) for name in outputs]

    def constant(self, index: int) -> np.ndarray:
        return self._program.constant(index)

    @np.errstate(all="ignore")  # both sides of a `where` are worked out
    def run(self, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        return self._machine.run([inputs[name] for name in self.inputs.values()])

    @cached_property
    def _machine(self) -> "_Machine":
        """Steps that need much memory leave room for few designs, at which large solves before them would be slow."""
        order = list(self.steps)
        cut = next((at for at, k in enumerate(order) if size(self.shapes[k]) * _MOST_DESIGNS > 4 * _MOST_NUMBERS), 0)
        if not cut:
            return _Machine(self, list(self.inputs), order, self.outputs)
        wanted = {*self.outputs, *(k for index in order[cut:] for k in self.steps[index].arguments)}
        passed = [index for index in [*self.inputs, *order[:cut]] if index in wanted]
        rest = _Machine(self, passed, order[cut:], self.outputs)
        return _Machine(self, list(self.inputs), order[:cut], passed, rest)


class _Machine:
    """Runs some of a plan's steps, and passes the results to the `rest`.

    Results are held in a short list of slots, each of which is used again once its result has been read.
    """

    def __init__(
        self, plan: Plan, inputs: list[int], order: list[int], outputs: list[int], rest: "_Machine | None" = None
    ) -> None:
        slots = {index: slot for slot, index in enumerate([*inputs, *plan.constants])}
        last = {k: index for index in order for k in plan.steps[index].arguments if k not in slots}
        last |= dict.fromkeys(outputs, -1)
        self._code: list[tuple[Callable[..., np.ndarray], int, list[int], int]] = []
        views = [index for index in order if plan.steps[index].operation in VIEWS]
        shared = {*views, *(plan.steps[index].arguments[0] for index in views)}
        first, free, sizes = len(slots), list[int](), dict[int, int]()
        for index in order:
            name, arguments, options = plan.steps[index]
            free += [slots[k] for k in set(arguments) if last.get(k) == index]
            slots[index] = slot = free.pop() if free else first + len(sizes)
            sizes[slot] = max(sizes.get(slot, 0), size(plan.shapes[index]))
            function, shape = OPERATIONS[name].function(*options), plan.shapes[index]
            spent = [k for k in arguments if last.get(k) == index and k not in shared and plan.shapes[k] == shape]
            if spent and isinstance(function, np.ufunc) and not function.signature and size(shape) >= _LARGE:
                function = _overwriting(function, arguments.index(spent[0]))
            self._code.append((function, slots[arguments[0]], [slots[k] for k in arguments[1:]], slot))
        self._slots: list[Any] = [*map(plan.constant, plan.constants), *[None] * len(sizes)]
        self._outputs, self._rest = [slots[index] for index in outputs], rest
        self._batched = ["n" in plan.shapes[index] for index in plan.outputs]
        self._designs = min(max(_MOST_NUMBERS // max(sum(sizes.values()), 1), 1), _MOST_DESIGNS)
        # With two sets of designs, the work on the second would be repeated for each batch of the first.
        paired = any("m" in plan.shapes[index] for index in plan.inputs)
        self._axes = [] if paired else [plan.shapes[index].index("n") for index in inputs]

    def run(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        count = inputs[0].shape[self._axes[0]] if self._axes else 0
        if count <= self._designs:
            return self._run(inputs)
        cuts = range(self._designs, count, self._designs)
        pieces = [np.split(array, cuts, axis) for array, axis in zip(inputs, self._axes, strict=True)]
        results = zip(*(self._run(list(batch)) for batch in zip(*pieces, strict=True)), strict=True)
        return [np.concatenate(each) if rows else each[0] for each, rows in zip(results, self._batched, strict=True)]

    def _run(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        slots = inputs + self._slots
        for function, first, others, result in self._code:
            if not others:  # most steps are so small that unpacking a list of arguments would show
                slots[result] = function(slots[first])
            elif len(others) == 1:
                slots[result] = function(slots[first], slots[others[0]])
            else:
                slots[result] = function(slots[first], *[slots[k] for k in others])
        slots = [slots[slot] for slot in self._outputs]
        return slots if self._rest is None else self._rest.run(slots)


def _overwriting(function: np.ufunc, place: int) -> Callable[..., np.ndarray]:
    return lambda *arguments: function(*arguments, out=arguments[place])
