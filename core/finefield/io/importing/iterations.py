"""Whether times that only count a solver's steps are a steady solve's iterations, or a transient's seconds."""

from collections.abc import Sequence

from finefield.errors import FinefieldError
from finefield.io.importing.joining import FoundRun
from finefield.io.importing.questions import Question
from finefield.io.importing.recipe import Recipe, Repeats
from finefield.study import Study
from finefield.study.arrays import listing
from finefield.study.timing import is_transient

_OPTIONS = {
    "replace": "iterations of a steady case: only the last is a result",
    "time": "time steps of a transient case: all are kept",
}


def ask(runs: Sequence[FoundRun], study: Study | None, recipe: Recipe) -> Question | None:
    """The question, unless only the last time is wanted anyway, or the study shows which they are."""
    if recipe.times == "last" or not (counted := _counted(runs)) or _as_in(study, counted):
        return None
    answer = recipe.answers.repeats or ("time" if recipe.version == 1 else None)
    sources = listing([run.source for run in counted], 2)
    text = f"In {sources}, each time is the number of its step, as in a steady OpenFOAM case. What are those results?"
    return Question(
        "repeats", text, _OPTIONS, (str(answer) if answer in _OPTIONS else "replace",), answer not in _OPTIONS
    )


def are_steady(runs: Sequence[FoundRun], study: Study | None, recipe: Recipe) -> bool:
    if recipe.times == "last" or not (counted := _counted(runs)):
        return False
    if (answer := _as_in(study, counted) or recipe.answers.repeats) not in _OPTIONS:
        raise FinefieldError(
            f"The times in {counted[0].source} may be the iterations of a steady case. Keep only the last "
            "(--times last), or give the case's system folder with them."
        )
    return answer == "replace"


def _counted(runs: Sequence[FoundRun]) -> list[FoundRun]:
    return [run for run in runs if run.counted and any(len(series) > 1 for series in run.outputs.values())]


def _as_in(study: Study | None, runs: Sequence[FoundRun]) -> Repeats | None:
    known = (run.outputs.get(name) for run in study.runs for name in runs[0].outputs) if study else ()
    field = next(filter(None, known), None)
    return None if field is None else "time" if is_transient(field.mesh) else "replace"
