"""Leaving out the columns of a step that no result depends on.

A stage often reads only the leading coefficients of the level below, and a quantity only some of a field's points.
NumPy hardly notices the rest, but in C they are a good part of the time and of the file.
"""

from typing import Any

from finefield.exports.c.kernels import ELEMENTWISE
from finefield.numerics.graphs import Graph, Tracer, traced
from finefield.numerics.graphs.operations import size
from finefield.numerics.graphs.plans import Plan


def narrowed(graph: Graph) -> Graph:
    """The same outputs from "x", with each step cut to the span of its last axis that is read."""
    names = list(graph.program.outputs)
    plan = graph.plan(names, ["x"])
    spans = {index: _whole(plan, index) for index in plan.outputs}
    reads = {}
    for index, step in reversed(plan.steps.items()):
        if (own := _reads(plan, index, spans[index])) is None:
            own, spans[index] = [_whole(plan, k) for k in step.arguments], _whole(plan, index)
        reads[index] = own
        for k, span in zip(step.arguments, own, strict=True):
            other = spans.get(k, span)
            spans[k] = range(min(span.start, other.start), max(span.stop, other.stop))

    def outputs(tracer: Tracer) -> dict[str, Any]:
        values: dict[int, Any] = {index: plan.constant(index) for index in plan.constants}
        values |= {index: tracer.input(name, *plan.shapes[index]) for index, name in plan.inputs.items()}

        def part(index: int, span: range) -> Any:
            held = spans[index] if index in plan.steps else _whole(plan, index)
            return values[index] if span == held else values[index][..., span.start - held.start :][..., : len(span)]

        for index, (name, arguments, options) in plan.steps.items():
            given = list(map(part, arguments, reads[index]))
            values[index] = given[0] if _slices_columns(plan, index) else tracer.record(name, *given, options=options)
        return {name: values[index] for name, index in zip(names, plan.outputs, strict=True)}

    return traced(outputs)


def _reads(plan: Plan, index: int, span: range) -> list[range] | None:
    """The span of each argument that gives this span of a step; None if the step cannot be cut."""
    name, arguments, options = plan.steps[index]
    if name in ELEMENTWISE:
        return [span if _whole(plan, k) == _whole(plan, index) else _whole(plan, k) for k in arguments]
    if _slices_columns(plan, index):
        return [range(options[1] + span.start, options[1] + span.stop)]
    if name == "matmul":
        return [_whole(plan, arguments[0]), span]
    return None


def _whole(plan: Plan, index: int) -> range:
    return range(size(plan.shapes[index][-1:]))


def _slices_columns(plan: Plan, index: int) -> bool:
    return plan.steps[index].operation == "slice" and plan.steps[index].options[0] == len(plan.shapes[index]) - 1
