"""Which outputs and quantities come first, on every page and in the report.

A solver's own order is a poor guide: CalculiX writes nine components before the von Mises stress, and a run table may
begin with the time that each run took.
"""

import re
from collections.abc import Iterable

from finefield.io.importing.words import tokens
from finefield.quantities import named_quantities, quote, usual_quantities
from finefield.quantities.naming import magnitudes
from finefield.study import Study
from finefield.study.record import Output
from finefield.study.vectors import gathered

_TIMING = re.compile(r"(solver?|solution|run|wall|clock|cpu|comput(e|ing|ation)|execution)time|elapsed|wallclock")
_WHOLE, _COMPONENT, _SOLVE_TIME = range(3)


def solve_times(study: Study) -> list[str]:
    """The scalars that say how long the solver took, and nothing of the design."""
    return [name for name in study.outputs if _TIMING.match("".join(tokens(name))) and study.is_scalar(name)]


def _ranks(study: Study) -> dict[str, int]:
    # Units are left out, since a component is still one while only some of its fellows have been given theirs.
    vectors = gathered((Output(each.name, location=each.location) for each in study.output_types), (), ())
    components = {name for own in vectors.values() for name in own.values()}
    ranks = {name: _COMPONENT if name in components and not study.is_scalar(name) else _WHOLE for name in study.outputs}
    return ranks | dict.fromkeys(solve_times(study), _SOLVE_TIME)


def ranked_outputs(study: Study, names: Iterable[str]) -> list[str]:
    """Whole fields, components, scalars and then solve times. A summary such as `max(S)` goes with its field."""
    ranks = _ranks(study)

    def place(name: str) -> tuple[bool, int]:
        output = name if name in ranks else study.summaries.get(name, ("", None))[1]
        if output is None:  # only runs that are not used have it
            return True, _SOLVE_TIME
        return study.is_scalar(output), ranks[output]

    return sorted(names, key=place)


def ranked_quantities(study: Study) -> list[str]:
    """The named quantities, then the usual ones, with a vector's magnitude before its components.

    A changing shape is judged by its peak against its size, so those lead.
    """
    ranks, named = _ranks(study), named_quantities(study)
    usual = [text for text in usual_quantities(study) if text not in named]

    def of_rank(rank: int) -> list[str]:
        own = {quote(name) for name in study.outputs if ranks[name] == rank}
        return [text for text in usual if text in own or text.partition("(")[2][:-1] in own]

    # A tensor's von Mises value says more than its norm, or than a vector's.
    wholes = dict(sorted(magnitudes(study).items(), key=lambda item: not item[0].startswith("mises(")))
    sizes = [f"{kind}({whole})" for whole in wholes for kind in ("max", "mean")]
    fields = {quote(name): name for name in study.outputs if ranks[name] == _WHOLE and not study.is_scalar(name)}
    peaks = [f"max({text})" for text, name in (fields | wholes).items() if f"volume({name})" in study.summaries]
    leading = []
    if peaks:
        scalars = [quote(name) for name in study.outputs if ranks[name] == _WHOLE and study.is_scalar(name)]
        volumes = [text for text in [*of_rank(_WHOLE), *usual] if text.startswith("volume(")]
        leading = [peaks[0], *scalars, *volumes[:1]]
    return list(dict.fromkeys([*named, *leading, *of_rank(_WHOLE), *sizes, *of_rank(_COMPONENT), *usual]))
