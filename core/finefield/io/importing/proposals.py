"""One pass from files to a draft recipe, and the questions that it leaves open."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from finefield.errors import FinefieldError
from finefield.io.formats import Table
from finefield.io.importing import failures, iterations, labels, levels, repeats, settings, uses, words
from finefield.io.importing.assembly import assemble, further_runs
from finefield.io.importing.files import Files, Group
from finefield.io.importing.gathering import Gathered, gather
from finefield.io.importing.inputs import Columns
from finefield.io.importing.joining import Unlisted, Unrelated
from finefield.io.importing.known import Known
from finefield.io.importing.questions import Question, Unanswered
from finefield.io.importing.recipe import FileChoices, Recipe, Use, Variable
from finefield.io.importing.variables import variables
from finefield.study import Study


@dataclass(frozen=True, eq=False)
class Draft:
    """A complete recipe, in which each open question has its suggested answer."""

    recipe: Recipe
    questions: tuple[Question, ...]  # the answered ones too
    gathered: Gathered | FinefieldError  # the runs that the recipe gives, or why it gives none

    @property
    def open(self) -> tuple[Question, ...]:
        """What is still to be asked. Nothing is, while the files have a fault that no answer would mend."""
        asked = tuple(each for each in self.questions if each.open)
        unlisted = isinstance(self.gathered, Unlisted) and all(each.topic == "inputs" for each in asked)
        return () if unlisted or isinstance(self.gathered, Unrelated) else asked

    def accepted(self, study: Study | None = None) -> Study:
        """The study, or `study` with these runs, taking every suggestion as the answer."""
        if isinstance(self.gathered, FinefieldError):
            raise self.gathered
        return assemble(self.gathered, self.recipe, study)

    def answered(self, study: Study | None = None) -> Study:
        """The same, but raising Unanswered while any question is open."""
        if self.open:
            raise Unanswered(self.open)
        return self.accepted(study)


def propose(files: Files, recipe: Recipe | None = None, study: Study | None = None, level: int | None = None) -> Draft:
    """Fill in whatever `recipe` leaves open, with a part for each group of files.

    `study` is one that the runs will join, and `level` its level for results that do not give their own.
    """
    chosen = recipe or Recipe()
    recipe, questions = outline(files, chosen, study, level)
    gathered: Gathered | FinefieldError
    try:
        gathered = gather(files, recipe, study)
        questions += _about_results(gathered, recipe, study)
    except FinefieldError as error:
        gathered, questions = error, [] if files.problems else questions
    return Draft(replace(_with_answers(recipe, questions), version=2), tuple(questions), gathered)


def _about_results(gathered: Gathered, recipe: Recipe, study: Study | None) -> Iterator[Question]:
    """Version 1 had no answers. It took 999 for a failure, -1 for a result, and results at one design for repeats."""
    first = recipe.version == 1
    answer = recipe.answers.repeats or ("repeat" if first else None)
    if codes := failures.ask(gathered.runs, study, recipe.answers.failed):
        codes = replace(codes, answer=tuple({"999"} & set(codes.answer)), open=False) if first and codes.open else codes
        recipe = _with_answers(recipe, [codes])
        yield codes
    if steps := iterations.ask(gathered.runs, study, recipe):
        yield steps
    elif again := repeats.ask(failures.marked(gathered.runs, recipe.answers.failed, study), study, answer):
        yield again
    elif study is not None:
        clashes = repeats.clashes(further_runs(gathered, recipe, study)[1], study)
        yield from filter(None, [repeats.ask_of_clashes(clashes, answer)])


def _with_answers(recipe: Recipe, questions: Iterable[Question]) -> Recipe:
    for question in questions:
        recipe = replace(recipe, answers=recipe.answers.giving(question.topic, question.answer))
    return recipe


def outline(
    files: Files, recipe: Recipe, study: Study | None = None, level: int | None = None, complete: bool = True
) -> tuple[Recipe, list[Question]]:
    """What is done with each file and column. Unless `complete`, the files need not hold a whole study."""
    recipe = recipe if study is None else _with_whole_names(_with_former_names(recipe, study), files, study)
    groups, answers = files.groups, recipe.answers
    chosen = {g: recipe.chosen(g.pattern, g.first.name, [item.path for item in g.items]) for g in groups}
    use = {group: chosen[group].use or uses.named_use(group) for group in groups}
    tabular = uses.tabular(groups, use, chosen)
    arrays = [group for group in groups if group.plain and group not in tabular]
    counts = {len(g.first.data) for g in tabular if isinstance(g.first.data, Table) and not g.first.of_a_run}
    found, asked = uses.array_uses(arrays, chosen, counts, answers.inputs)
    use |= found | dict.fromkeys(tabular, "columns")
    known = _known(study, recipe, closed="inputs" in use.values() or "inputs, first rows" in use.values())
    columns = Columns({group: chosen[group] for group in tabular}, "values" in use.values(), complete)
    roles, question = columns.settle(known, None if known.closed and study is None else answers.inputs)
    stated = labels.of_paths(groups, adding=study is not None)
    parts = {}
    for group in groups:
        own: Use = chosen[group].use or ("ignored" if stated[group] is None else use[group] or "ignored")
        numbered = bool(labels.numbered_level(group, groups)) and not words.level_in(group.segments)
        output = uses.output_name(group, own, numbered and not group.segments[-1].endswith("}"))
        base = FileChoices(group.pattern, group.first.name, own, stated[group] or "", output, roles.get(group, {}))
        merged = chosen[group].over(base)
        parts[group] = replace(merged, columns={name: merged.columns[name] for name in base.columns})
    if study is not None and level is not None:
        parts = _at_level(parts, study, level)
    parts = settings.in_words(levels.labelled(parts, chosen, answers.levels or (), study is not None), chosen)
    outputs = {name for part in parts.values() if labels.has_results(part) for name in (part.output, *part.columns)}
    for group, part in parts.items():
        if part.use in ("coordinates", "weights") and not any(str(o).startswith(part.output or "") for o in outputs):
            parts[group] = replace(part, output=chosen[group].output or "")
    choices, order = levels.settle(parts, recipe, study)
    recipe = replace(recipe, parts=tuple(parts.values()), levels=choices)
    return replace(recipe, variables=variables(parts, recipe, study)), list(filter(None, (asked or question, order)))


def _with_former_names(recipe: Recipe, study: Study) -> Recipe:
    """Files and recipes may have the names from before the user changed them."""
    former = study.former
    variables = [replace(each, name=former.get(each.name, each.name)) for each in recipe.variables]
    for was, name in former.items():
        if not any(each.found == was for each in variables):
            variables.append(Variable("input" if name in study.input_names else "output", was, name))
    names = {was: each.name for each in study.fidelities for was in each.aliases}
    names |= {each.name: each.name for each in study.fidelities}
    choices = [replace(each, name=names.get(each.name, each.name)) for each in recipe.levels]
    return replace(recipe, variables=tuple(variables), levels=tuple(choices))


def _with_whole_names(recipe: Recipe, files: Files, study: Study) -> Recipe:
    for slot in (slot for group in files.groups for slot in group.slots):
        whole = slot.among(study.input_names)
        if whole and not any(each.found == slot.name for each in recipe.variables):
            recipe = recipe.with_variable(Variable("input", slot.name, whole))
    return recipe


def _known(study: Study | None, recipe: Recipe, closed: bool) -> Known:
    if study is None:
        return Known(closed=closed)

    def spellings(names: list[str]) -> tuple[str, ...]:
        return (*names, *(each.found for each in recipe.variables if each.name in names and each.found not in names))

    scalars = list(filter(study.is_scalar, study.outputs))
    fields = [name for name in study.outputs if name not in scalars]
    return Known(spellings(list(study.input_names)), True, spellings(fields), spellings(scalars))


def _at_level(parts: dict[Group, FileChoices], study: Study, level: int) -> dict[Group, FileChoices]:
    if not -len(study.levels) <= level < len(study.levels):
        raise FinefieldError(f"There is no level {level}. Levels run from 0, the cheapest, to {len(study.levels) - 1}.")
    return {group: replace(part, level=part.level or study.levels[level].name) for group, part in parts.items()}
