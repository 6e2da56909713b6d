"""The stored form of a graph, and the checks that let one from any file be run."""

import json
import math
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.numerics.graphs.operations import DESIGN_AXES, OPERATIONS, Shape, Step, need, size
from finefield.numerics.graphs.plans import Plan, Program
from finefield.numerics.graphs.symbols import Symbol
from finefield.stored import stored

VERSION = 2
_MOST_AXES = 4
_MOST_NUMBERS = 2**30  # in one step's result for one design


@stored("Graph")
@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Named arrays as functions of named inputs, in double precision."""

    version: int
    text: str  # JSON: {"steps": [[operation, arguments, options], ...], "outputs": {name: step}}
    numbers: np.ndarray  # every constant, end to end
    program: Program = field(init=False)
    _plans: dict[Any, Plan] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        need(type(self.version) is int and self.version > 0, "no version")
        if self.version > VERSION:
            raise FinefieldError(
                f"This emulator was trained by a newer Finefield: its graph has version {self.version}, and this one "
                f"reads up to {VERSION}. Upgrade Finefield to use it."
            )
        try:
            program = _checked(json.loads(self.text), self.numbers)
        except (TypeError, LookupError, AttributeError, RecursionError) as error:
            raise ValueError("a model's graph is not laid out as one") from error
        object.__setattr__(self, "program", program)

    @classmethod
    def of(cls, steps: Sequence[Step], outputs: Mapping[str, int], numbers: np.ndarray) -> "Graph":
        return cls(VERSION, json.dumps({"steps": steps, "outputs": outputs}, separators=(",", ":")), numbers)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """What has been worked out from the graph is left behind."""
        return Graph, (self.version, self.text, self.numbers)

    def shape(self, output: str) -> Shape:
        need(output in self.program.outputs, f"no output '{output}'")
        return self.program.shapes[self.program.outputs[output]]

    def clipped(self, output: str, bound: float, from_below: bool) -> "Graph":
        """The same graph, with that output kept from passing `bound`."""
        steps, outputs = self.program.steps, self.program.outputs
        clip = Step("max" if from_below else "min", (outputs[output], len(steps)), ())
        steps, numbers = [*steps, Step("constant", (), (len(self.numbers),)), clip], np.append(self.numbers, bound)
        numbers.flags.writeable = False
        return Graph.of(steps, outputs | {output: len(steps) - 1}, numbers)

    def plan(self, outputs: Sequence[str], inputs: Collection[str]) -> Plan:
        """Only the steps that lead from those inputs to those outputs."""
        key = (tuple(outputs), *inputs)
        if key not in self._plans:
            self._plans[key] = Plan(self.program, outputs, inputs)
        return self._plans[key]

    def __call__(self, *outputs: str, **inputs: np.ndarray) -> list[np.ndarray]:
        """Those outputs. If an input is a symbol, so are they, and the steps to them join its trace."""
        for value in inputs.values():
            if isinstance(value, Symbol):
                return value.tracer.inline(self.program, outputs, inputs)
        return self.plan(outputs, inputs).run(inputs)


def shape_of(step: Step, shapes: Sequence[Shape]) -> Shape:
    """Of a step's result, given those of the steps before it."""
    operation, arguments, options = step
    return _shape(operation, options, *[shapes[k] for k in arguments]) if operation in OPERATIONS else options[1:]


@lru_cache(4096)
def _shape(operation: str, options: tuple[Any, ...], *given: Shape) -> Shape:
    need(len(given) == OPERATIONS[operation].arity, "a step with too many or too few arguments")
    return OPERATIONS[operation].shape(*given, *options)


def _checked(content: Any, numbers: np.ndarray) -> Program:
    need(numbers.dtype == np.float64 and numbers.ndim == 1, "constants that are not a list of doubles")
    steps = [Step(name, tuple(arguments), tuple(options)) for name, arguments, options in content["steps"]]
    outputs = dict(content["outputs"].items())
    links = [(k, index) for index, step in enumerate(steps) for k in step.arguments]
    links += [(k, len(steps)) for k in outputs.values()]
    need(all(type(k) is int and 0 <= k < user for k, user in links), "a reference to no earlier step")
    need({type(option) for step in steps for option in step.options} <= {int, str}, "an option of no known kind")
    shapes: list[Shape] = []
    varies: list[bool] = []
    for step in steps:
        name, arguments, options = step
        shape, varying = shape_of(step, shapes), [varies[k] for k in arguments]
        if name in OPERATIONS:
            need(not any(varying[: OPERATIONS[name].constants]), "a matrix that is not constant")
        elif name == "constant":
            within = 0 <= options[0] <= len(numbers) - math.prod(map(operator.index, shape))
            need(within and not arguments, "a constant that is not among its numbers")
        else:
            need(name == "input", "an operation of no known kind")
            sound = isinstance(options[0], str) and shape[0] in DESIGN_AXES
            need(sound and [shapes[k] for k in arguments] in ([], [shape]), "an input that is not a row a design")
        shapes.append(shape)
        varies.append(name == "input" or any(varying))
    for shape in set(shapes):
        lengths = (k > 0 if type(k) is int else k in DESIGN_AXES and shape.count(k) == 1 for k in shape)
        need(all(lengths) and len(shape) <= _MOST_AXES, "a shape that is not one")
        need(size(shape) <= _MOST_NUMBERS, "an array too large for any memory")
    need(not any("n" in shapes[k][1:] for k in outputs.values()), "an output that is not a row a design")
    return Program(steps, shapes, varies, outputs, numbers, {})
