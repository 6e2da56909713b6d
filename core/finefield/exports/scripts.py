"""A plan as a line for each step, for Python and MATLAB, and the templates that every source file is made from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.resources import files
from string import Template
from textwrap import wrap

from finefield.exports.arrays import ArrayPool, PackedArray
from finefield.exports.model import Exported
from finefield.exports.names import comment
from finefield.exports.replacing import MARK
from finefield.numerics.graphs.operations import Shape, Step, size
from finefield.numerics.graphs.portable import solved_with

_MOST_NUMBERS = 8_000_000  # held at a time, unless one design needs more
_MOST_DESIGNS = 1024


@dataclass(frozen=True)
class Expression:
    """An array in the code."""

    text: str
    shape: Shape

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Script:
    store: ArrayPool
    entries: list[PackedArray]  # the graph's constant arrays, then the model's
    lines: list[
        tuple[Expression, Step, list[Expression]]
    ]  # a variable, the step that sets it, and that step's arguments
    results: list[Expression]
    designs: int  # how many to take at a time

    @classmethod
    def of(cls, model: Exported, number: Callable[[float], str], array: Callable[[int], str]) -> "Script":
        """`number` spells a number, and `array` one of the `entries`. A variable is used again once it is spent."""
        plan = model.graph.plan([each.name for each in model.results], ["x"])
        store, entries, triangles = ArrayPool(), list[PackedArray](), solved_with(plan)
        terms = {index: Expression("x", plan.shapes[index]) for index in plan.inputs}
        for index in plan.constants:
            terms[index] = Expression(array(len(entries)), plan.shapes[index])
            if plan.shapes[index]:
                entries.append(store.add(plan.constant(index), index in triangles))
            else:
                terms[index] = Expression(number(float(plan.constant(index))), ())
        entries += [store.add(each.values) for each in model.constants]
        last = {k: index for index, step in plan.steps.items() for k in step.arguments if k in plan.steps}
        last |= dict.fromkeys(plan.outputs, -1)
        lines, free, sizes = [], list[str](), dict[str, int]()
        for index, step in plan.steps.items():
            free += [terms[k].text for k in dict.fromkeys(step.arguments) if last.get(k) == index]
            name = free.pop() if free else f"v{len(sizes)}_"
            terms[index], sizes[name] = (
                Expression(name, plan.shapes[index]),
                max(sizes.get(name, 0), size(plan.shapes[index])),
            )
            lines.append((terms[index], step, [terms[k] for k in step.arguments]))
        designs = min(max(_MOST_NUMBERS // (sum(sizes.values()) or 1), 1), _MOST_DESIGNS)
        return cls(store, entries, lines, [terms[index] for index in plan.outputs], designs)


def template(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def filled(name: str, /, **values: object) -> str:
    return Template(template(name)).substitute(values, mark=MARK)


def commented(lines: Iterable[str], sign: str) -> str:
    rows = []
    for line in lines:
        indent = "  " * line.startswith(" ")
        rows += wrap(comment(line), 116, initial_indent=indent, subsequent_indent=2 * indent) or [""]
    return "\n".join(f"{sign} {row}".rstrip() for row in rows)
