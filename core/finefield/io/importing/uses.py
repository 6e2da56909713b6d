"""Proposing what each bare array is, from its name and its shape."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from finefield.io.formats import Table
from finefield.io.importing import words
from finefield.io.importing.files import Group
from finefield.io.importing.questions import Question
from finefield.io.importing.recipe import FileChoices, Use
from finefield.study.arrays import listing

_NAMED: tuple[tuple[Use, frozenset[str]], ...] = (
    ("input ranges", frozenset({"limits", "bounds", "ranges"})),
    ("weights", frozenset({"weights", "weight", "areas", "volumes"})),
    ("coordinates", words.POINT_WORDS),
    ("run numbers", frozenset({"runs", "rows", "index", "indices", "idx"})),
    ("inputs", words.PLAN_WORDS - {"runs", "cases"}),
    ("values", words.VALUE_WORDS),
)
_USE_WORDS = frozenset().union(*(names for use, names in _NAMED if use != "values"))


def own_words(group: Group) -> set[str]:
    return set(words.tokens(group.segments[-1]))


def named_use(group: Group) -> Use | None:
    """The use that a group's name gives it, if any. Tables with headings are mostly read by their columns."""
    first, name = group.first, own_words(group)
    if not group.plain:
        if not isinstance(first.data, Table):
            return "columns" if getattr(first.data, "fields", ()) else "ignored"
        axes = [words.named_role(column.name) == "coordinate" for column in first.columns if column.role != "ignored"]
        if len(group.items) == 1 and len(axes) <= 3 and (name & words.POINT_WORDS or (all(axes) and _is_mesh(group))):
            return "coordinates" if all(axes) or len(axes) < 3 else "columns"
        return "columns"
    matrix = first.matrix
    if matrix.dtype.kind not in "biufc":
        return "input names" if "names" in name else "values" if isinstance(first.data, Table) else "ignored"
    if matrix.size < 2:
        return "ignored"
    for use, names in _NAMED:
        if use == "run numbers" and not (matrix == np.round(matrix)).all():
            continue
        if name & names and not (use == "inputs" and name & words.VALUE_WORDS):
            return use
    return "coordinates" if _is_mesh(group) else None


def _is_mesh(group: Group) -> bool:
    """`mesh` alone names coordinates, but `T_mesh2` names a level."""
    return bool(own_words(group) & {"mesh", "grid"}) and not words.subject(group.segments[-1])


def tabular(
    groups: Sequence[Group], uses: Mapping[Group, Use | None], chosen: Mapping[Group, FileChoices]
) -> list[Group]:
    """The groups that are read by their columns."""
    # Narrow tables of one width, with no inputs beside them, must each hold inputs and results together.
    widths = {len(g.first.columns) if g.plain and uses[g] in (None, "values") else 0 for g in groups}
    narrow = len(widths) == 1 and 1 < min(widths) <= 12
    lone = narrow and (len(groups) == 1 or len({len(group.first.matrix) for group in groups}) > 1)
    return [g for g in groups if g.first.columns and (uses[g] == "columns" or (lone and not chosen[g].use))]


def array_uses(
    groups: Sequence[Group], chosen: Mapping[Group, FileChoices], run_counts: set[int], answer: Sequence[str] | None
) -> tuple[dict[Group, Use], Question | None]:
    """The use of each bare array, and the question if no name says which hold the inputs.

    `run_counts` are the lengths of the tables that may give inputs.
    """
    uses = {group: chosen[group].use or named_use(group) for group in groups}
    shapes = {group: group.first.matrix.shape for group in groups}
    open_ = [g for g in groups if uses[g] in (None, "values") or own_words(g) & {"x"}]
    inputs = [group for group in groups if uses[group] == "inputs"]
    for group in open_:
        others = [shapes[other] for other in open_ if other is not group and len(shapes[other]) > 1]
        rivals = [shapes[other][0] for other in inputs if other is not group]
        size, width = max(shapes[group]), min(shapes[group]) if len(shapes[group]) > 1 else 1
        fits = any(size in (*shape[1:], int(np.prod(shape[1:]))) and shape != shapes[group] for shape in others)
        is_axis = words.named_role(words.subject(group.segments[-1])) == "coordinate" and width == 1
        spare = (rivals or run_counts) and (is_axis or size not in {*rivals, *run_counts})
        free = uses[group] is None or (is_axis and not chosen[group].use)
        if width <= 3 and len(shapes[group]) <= 2 and fits and spare and free:
            uses[group] = "coordinates"
    question = None
    if not {"inputs", "inputs, first rows"} & set(uses.values()) and not run_counts:
        unnamed = {g.label: g for g in groups if uses[g] is None and len(shapes[g]) <= 2}
        if question := _which_inputs(unnamed, [shapes[g][0] for g in groups if uses[g] in (None, "values")], answer):
            uses |= {unnamed[label]: "inputs" for label in question.answer}
    return {group: use or "values" for group, use in uses.items()}, question


def _which_inputs(arrays: Mapping[str, Group], rows: list[int], answer: Sequence[str] | None) -> Question | None:
    """Of the arrays with one number of rows, the narrowest is suggested."""
    shapes = {label: group.first.matrix.shape for label, group in arrays.items()}
    narrow = sorted(shapes, key=lambda label: (len(shapes[label]) == 1, shapes[label][1:]), reverse=True)
    suggested = tuple({shapes[label][0]: label for label in narrow if rows.count(shapes[label][0]) > 1}.values())
    if not suggested:
        return None
    names = {name: label for label, group in arrays.items() for name in (group.segments[-1], label)}
    unknown = [word for word in answer or () if word not in names]
    given = tuple(names[word] for word in answer) if answer and not unknown else ()
    return Question(
        "inputs",
        "Which of these arrays hold the inputs, with a row for each run? The others are results.",
        {label: " × ".join(f"{size:,}" for size in shape) for label, shape in shapes.items()},
        given or suggested,
        not given,
        f"No array is called {listing(unknown)}." if unknown else "",
    )


def output_name(group: Group, use: Use, numbered_level: bool) -> str:
    """What a group's unnamed values are called; for coordinates and weights, the output that they seem to be for."""
    without = _USE_WORDS | {"x", "y", "z"} if use in ("coordinates", "weights") else frozenset(words.KEY_WORDS)
    segments = group.segments[-2:] if group.first.name else group.segments[-1:]
    for segment in reversed(segments):
        segment = re.sub(r"\d+$", "", segment) if numbered_level else segment
        segment = re.sub(r"[^\W_]*[=_-]?\*[^\W_]*", " ", segment) if "=*" in segment else segment
        segment = re.sub(rf"(?i)({'|'.join(sorted(words.KEY_WORDS))})[ _-]?\d+", " ", segment)
        name = words.subject(segment, without)
        if name or use in ("coordinates", "weights"):
            return name
    return "output"
