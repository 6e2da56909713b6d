"""Proposing what each bare array is, from its name and its shape."""

import re
from collections.abc import Sequence

import numpy as np

from finefield.io.formats import Table
from finefield.io.importing import words
from finefield.io.importing.files import Group
from finefield.io.importing.recipe import Use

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


def array_uses(groups: Sequence[Group], run_counts: set[int]) -> dict[Group, Use]:
    """The use of each bare array. `run_counts` are the lengths of the tables that give inputs."""
    uses = {group: named_use(group) for group in groups}
    shapes = {group: group.first.matrix.shape for group in groups}
    open_ = [group for group in groups if uses[group] in (None, "values") or own_words(group) & {"x"}]
    inputs = [group for group in groups if uses[group] == "inputs"]
    for group in open_:
        others = [shapes[other] for other in open_ if other is not group and len(shapes[other]) > 1]
        rivals = [shapes[other][0] for other in inputs if other is not group]
        size, width = max(shapes[group]), min(shapes[group]) if len(shapes[group]) > 1 else 1
        fits = any(size in (*shape[1:], int(np.prod(shape[1:]))) and shape != shapes[group] for shape in others)
        is_axis = words.named_role(words.subject(group.segments[-1])) == "coordinate" and width == 1
        spare = (rivals or run_counts) and (is_axis or size not in {*rivals, *run_counts})
        if width <= 3 and len(shapes[group]) <= 2 and fits and spare and (uses[group] is None or is_axis):
            uses[group] = "coordinates"
    if "inputs" not in uses.values() and not run_counts:
        for rows in {shapes[group][0] for group in groups}:
            peers = [group for group in groups if shapes[group][0] == rows and uses[group] in (None, "values")]
            unnamed = [group for group in peers if uses[group] is None and len(shapes[group]) <= 2]
            if len(peers) > 1 and unnamed:
                uses[min(unnamed, key=lambda group: (len(shapes[group]) == 1, shapes[group][1:]))] = "inputs"
    return {group: use or "values" for group, use in uses.items()}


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
