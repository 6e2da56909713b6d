"""Starting a project from ranges and costs, in a way that the same command can repeat."""

from collections.abc import Sequence

from finefield.errors import FinefieldError
from finefield.study import Study


def declared_study(old: Study | None, inputs: Sequence[str], costs: Sequence[float]) -> Study:
    """An empty study from --input and --cost; or `old`, which they must agree with, and any further levels."""
    ranges = {}
    for text in inputs:
        name, _, ends = (part.strip() for part in text.rpartition("="))
        try:
            low, high = map(float, ends.split(":") if ":" in ends else [ends] * 2)
        except ValueError:
            name = ""
        if not name or name in ranges:
            raise FinefieldError(f"Cannot use --input {text}. Give each input once, as in --input flow=0.5:2.")
        ranges[name] = low, high
    if old is None:
        if not ranges or not costs:
            raise FinefieldError(
                "There is no study in that project yet. Check its name, or start one: give --input NAME=LOW:HIGH for "
                "each input and --cost for each level."
            )
        return Study.empty(ranges, costs)
    own = {each.name: each for each in old.inputs}
    if ranges and (set(ranges) != set(own) or any(own[n].low > a or own[n].high < b for n, (a, b) in ranges.items())):
        raise FinefieldError("The project has other inputs or ranges. Leave out --input, or start a new project.")
    if any(level.cost != cost for level, cost in zip(old.levels, costs, strict=False)):
        listed = ", ".join(f"{level.cost:g}" for level in old.levels)
        raise FinefieldError(f"The project's levels cost {listed}. Leave out --cost, or change them on the Data page.")
    for cost in costs[len(old.levels) :]:
        old = old.with_level(cost)
    return old
