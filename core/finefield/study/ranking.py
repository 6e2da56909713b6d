"""Which outputs matter most, and which say nothing of the design.

A solver's own order is a poor guide: CalculiX writes nine components before the von Mises stress, and a run table may
begin with the time that each run took.
"""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from finefield.study import vectors
from finefield.study.record import Output

if TYPE_CHECKING:
    from finefield.study.study import Study

# Other times, such as a `cure time`, may well be inputs or results.
_TIMING = re.compile(r"(solver?|solution|run|wall|clock|cpu|comput(e|ing|ation)|execution)time|elapsed|wallclock")
WHOLE, COMPONENT, INCIDENTAL = range(3)


def names_solve_time(name: str) -> bool:
    return bool(_TIMING.match(re.sub(r"[\W_]", "", name.casefold())))


def round_off(study: "Study") -> set[str]:
    """The components that hold only round-off at the finest level that has them."""
    ends = {
        name: np.array([own.ends for own in level.fields(name)])
        for level in study.levels
        for name in level.outputs
        if "_" in name and len(level)
    }
    return vectors.round_off(ends)


def incidental(study: "Study") -> list[str]:
    """Solve times and round-off. They are mostly noise, which would draw new runs to itself."""
    noise = round_off(study)
    return [name for name in study.outputs if name in noise or (names_solve_time(name) and study.is_scalar(name))]


def ranks(study: "Study") -> dict[str, int]:
    # Units are left out, since a component is still one while only some of its fellows have been given theirs.
    wholes = vectors.gathered((Output(each.name, location=each.location) for each in study.output_types), (), ())
    components = {name for own in wholes.values() for name in own.values()}
    found = {name: COMPONENT if name in components and not study.is_scalar(name) else WHOLE for name in study.outputs}
    return found | dict.fromkeys(incidental(study), INCIDENTAL)


def ranked_outputs(study: "Study", names: Iterable[str]) -> list[str]:
    """Whole fields, components, scalars and then solve times. A summary such as `max(S)` goes with its field."""
    rank = ranks(study)

    def place(name: str) -> tuple[bool, int]:
        output = name if name in rank else study.summaries.get(name, ("", None))[1]
        if output is None:  # only runs that are not used have it
            return True, INCIDENTAL
        return study.is_scalar(output), rank[output]

    return sorted(names, key=place)
