"""A plan as plain lists and flat arrays, for a program that takes one design at a time."""

from typing import Any

import numpy as np

from finefield.numerics.graphs import operations
from finefield.numerics.graphs.plans import Plan

_SOLVES = ("solve", 0), ("backsolve", 0)


def listing(plan: Plan) -> dict[str, Any]:
    """Steps, renumbered, each with its result's shape. A matrix only solved with is just its lower triangle.

    Constants are worked out here, so that both programs start from the same digits.
    """
    places = {index: place for place, index in enumerate([*plan.inputs, *plan.constants, *plan.steps])}
    triangles, steps = solved_with(plan), []
    for index in places:
        step: dict[str, Any]
        if index in plan.inputs:
            step = {"operation": "input", "name": plan.inputs[index]}
        elif index in plan.steps:
            operation, arguments, options = plan.steps[index]
            step = {"operation": operation, "arguments": [places[k] for k in arguments], "options": options}
        else:
            array = plan.constant(index)
            values = array[np.tri(len(array), dtype=bool)] if index in triangles else np.ravel(array)
            step = {"operation": "constant", "values": values}
        steps.append(step | {"shape": [operations.size((length,)) for length in plan.shapes[index]]})
    return {"steps": steps, "outputs": [places[index] for index in plan.outputs]}


def size(plan: Plan) -> int:
    """The bytes of the listing's constants, counted without working them out."""
    triangles = solved_with(plan)
    return sum((4 if index in triangles else 8) * operations.size(plan.shapes[index]) for index in plan.constants)


def solved_with(plan: Plan) -> set[int]:
    """The constants that are only ever solved with."""
    uses = [(k, (step.operation, place)) for step in plan.steps.values() for place, k in enumerate(step.arguments)]
    return set(plan.constants) - {k for k, use in uses if use not in _SOLVES} - set(plan.outputs)
