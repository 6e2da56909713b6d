"""The files of one run, as a simulator wrote them. Its design and level are known, so nothing is asked."""

from collections.abc import Mapping
from dataclasses import replace

from finefield.digits import exact
from finefield.errors import FinefieldError
from finefield.io.importing import joining, repeats
from finefield.io.importing.assembly import further_runs
from finefield.io.importing.files import Files
from finefield.io.importing.gathering import Gathered, cut
from finefield.io.importing.proposals import outline
from finefield.io.importing.recipe import Recipe
from finefield.io.importing.solutions import Solution
from finefield.study import Run, Study


class NotOne(FinefieldError):
    """The files hold several results for the design."""


def run_in(study: Study, level: int, design: Mapping[str, float], files: Files, recipe: Recipe) -> tuple[Study, Run]:
    """The run in `files`, which were read as one run, and the study with the types of its outputs."""
    name = study.fidelities[level].name
    recipe, _ = outline(files, recipe.for_more_runs(), study, level)
    solutions, names, arrays = cut(files, recipe, study)
    results = [each for each in solutions if each.outputs or each.failed]
    if not results:
        raise FinefieldError("its files hold no results.")
    for each in results:
        _check_design(each, design, study)
    own = [replace(each, level=name, inputs=dict(design), key="", row=None) for each in results]
    runs = joining.join(own)
    if not repeats.ask(runs, study, None):
        typed, found = further_runs(Gathered(runs, [name], names, arrays, []), recipe, study)
        if len(found) == 1:
            return typed, found[0]
    raise NotOne("its files do not hold one result for its design.")


def _check_design(result: Solution, design: Mapping[str, float], study: Study) -> None:
    """A file that repeats the inputs may have rounded them, or the solver may not have taken them."""
    for each in (each for each in study.inputs if each.name in result.inputs):
        written, asked = result.inputs[each.name], design[each.name]
        slack = result.slack.get(each.name, 0.0) * (1 + 1e-6) + 1e-4 * abs(asked)
        if not abs(written - asked) <= slack * (not each.is_choice):
            said = [
                (each.said(value) or "another choice") if each.words else exact(value) for value in (written, asked)
            ]
            raise FinefieldError(f"{result.source} has {each.name}={said[0]}, but the run was for {said[1]}.")
