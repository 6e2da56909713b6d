"""Proposing the study's names, and which differently named things in the files are the same."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from finefield.io.formats import Table
from finefield.io.importing import wide, words
from finefield.io.importing.files import Group
from finefield.io.importing.recipe import FileChoices, Kind, Recipe, Role, Variable
from finefield.study import Study

KINDS: dict[Role, Kind] = {
    "input": "input",
    "field": "output",
    "scalar": "output",
    "coordinate": "axis",
    "time": "axis",
}


def found_name(column: str, part: FileChoices) -> str:
    """A column's name, or one made for a column that has none."""
    if not column.startswith("column ") or not column[7:].isdigit():
        return column
    role = part.columns[column]
    peers = part.having("field", "scalar") if KINDS.get(role) == "output" else part.having(role)
    place = peers.index(column)
    if role == "coordinate":
        return "xyz"[place % 3]
    if KINDS.get(role) == "output":
        return (part.output or "output") + (f"_{place + 1}" if len(peers) > 1 else "")
    return f"x{place + 1}" if role == "input" else role


def input_names(parts: Mapping[Group, FileChoices], width: int, study: Study | None) -> list[str]:
    """Names for the columns of a bare array of inputs."""
    lists = [[str(name).strip() for name in g.first.matrix.ravel()] for g, p in parts.items() if p.use == "input names"]
    lists += [list(study.input_names)] if study is not None else []
    lists += [part.having("input") for part in parts.values() if part.use == "columns"]
    return next((names for names in lists if len(names) == width), [f"x{index + 1}" for index in range(width)])


def input_matrix(group: Group, parts: Mapping[Group, FileChoices]) -> np.ndarray:
    """(runs, inputs), turned if the array has a column for each run."""
    matrix = group.first.matrix
    counts = {size for other, part in parts.items() if part.use == "values" for size in other.first.matrix.shape}
    widths = {g.first.matrix.shape[1:] for g, p in parts.items() if p.use == "inputs" and g.first.matrix.ndim == 2}
    if matrix.ndim == 1:
        return matrix[None, :] if matrix.shape in widths else matrix[:, None]
    matrix = matrix.reshape(len(matrix), -1)
    return matrix.T if counts and len(matrix) not in counts and matrix.shape[1] in counts else matrix


def found_in(group: Group, parts: Mapping[Group, FileChoices], study: Study | None = None) -> list[Variable]:
    """What a group's files hold, unnamed, in the units that they state."""
    part, item = parts[group], group.first
    if part.use == "values":
        return [Variable("output", part.output or "output", "", item.unit)]
    if part.use in ("inputs", "inputs, first rows"):
        return [Variable("input", name, "") for name in input_names(parts, input_matrix(group, parts).shape[1], study)]
    if part.use == "coordinates":
        return [Variable("axis", name, "", unit) for name, unit in axes_of(group)]
    if part.use != "columns":
        return []
    found = []
    for column in item.columns:
        if kind := KINDS.get(part.columns.get(column.name, "ignored")):
            name, unit = found_name(column.name, part), part.units.get(column.name, column.unit)
            found.append(Variable(kind, words.axis_name(name) if kind == "axis" else name, "", unit))
    for slot in group.slots:
        if kind := KINDS.get(part.columns[slot.name]):
            found.append(Variable(kind, slot.name, "", part.units.get(slot.name, slot.unit)))
    for family in wide.families(item.data) if isinstance(item.data, Table) else ():
        if part.columns.get(family.name) == "field":
            unit = part.units.get(family.name, family.members[0].unit)
            found.append(Variable("output", family.output or part.output or "output", "", unit))
            found += [Variable("axis", family.axis, "")] if family.axis and not part.having("coordinate") else []
    return found


def axes_of(group: Group) -> list[tuple[str, str]]:
    """The name and unit of each coordinate in an array or table of them."""
    item = group.first
    if not group.plain:
        columns = getattr(item.data, "coordinates", None) or [c for c in item.columns if c.role != "ignored"]
        return [(words.axis_name(column.name), column.unit) for column in columns if column.numeric]
    width = 1 if item.matrix.ndim == 1 else min(item.matrix.shape)
    name = words.subject(group.segments[-1], words.POINT_WORDS - {"xy", "xz"})
    if width == 1:
        return [(name if words.named_role(name) in ("coordinate", "time") else "x", item.unit)]
    return [(axis, item.unit) for axis in (("xy" if name == "xy" else "xz") if width == 2 else "xyz")]


def variables(parts: Mapping[Group, FileChoices], recipe: Recipe, study: Study | None) -> tuple[Variable, ...]:
    """Every input, output and axis found. The finest level's spelling and unit are the study's."""
    places = {each.found: index for index, each in enumerate(recipe.levels)}
    groups = sorted(parts, key=lambda group: -places.get(parts[group].level or "", -1))
    lists = {group: found_in(group, parts, study) for group in groups}
    settled = _of_study(study)
    together = [{(each.kind, each.found) for each in found} for found in (*lists.values(), settled)]
    proposed = {(each.kind, each.found): each for each in settled}
    for each in (each for found in lists.values() for each in found):
        key = each.kind, each.found
        twins = [
            other
            for other in proposed.values()
            if (other.kind, words.spelling(other.found)) == (each.kind, words.spelling(each.found))
            and not any({key, (other.kind, other.found)} <= names for names in together)
        ]
        old = proposed.get(key) or replace(each, name=twins[0].name if twins else each.found)
        proposed[key] = replace(old, unit=old.unit or each.unit)
    proposed |= {key: replace(proposed[key], name=name) for key, name in _of_arrays(parts, recipe, proposed).items()}
    used = set().union(*together[:-1])
    unnamed: tuple[Kind, str] = ("output", "output")
    if study is not None and len(study.outputs) == 1 and {key for key in used if key[0] == "output"} == {unnamed}:
        proposed[unnamed] = replace(proposed[unnamed], name=study.outputs[0])
    # A column keeps the name that the user gave it when it turns from a result into an input, or back.
    given = {
        each.found: each for each in recipe.variables if each.kind != "axis" and (each.kind, each.found) not in used
    }
    moved = [replace(given[found], kind=kind) for kind, found in proposed if kind != "axis" and found in given]
    final = proposed | {(each.kind, each.found): each for each in (*moved, *recipe.variables)}
    units: dict[tuple[Kind, str], str] = {}
    for each in (*settled, *recipe.variables, *final.values()):
        units[each.kind, each.name] = units.get((each.kind, each.name)) or each.unit
    listed = [replace(each, unit=units[each.kind, each.name]) for key, each in final.items() if key in used]
    return tuple(sorted(listed, key=lambda each: ("input", "output", "axis").index(each.kind)))


def _of_arrays(
    parts: Mapping[Group, FileChoices], recipe: Recipe, found: Collection[tuple[Kind, str]]
) -> dict[tuple[Kind, str], str]:
    """Names for what bare arrays hold: the inputs that the user lists, and results in files named for levels."""
    names: dict[tuple[Kind, str], str] = {}
    given, inputs = recipe.answers.inputs or (), [key for key in found if key[0] == "input"]
    arrays = {name for g, part in parts.items() if part.use == "inputs" for name in (g.label, g.segments[-1])}
    if arrays and arrays.isdisjoint(given) and inputs == [("input", f"x{n + 1}") for n in range(len(given))]:
        names |= dict(zip(inputs, given, strict=True))
    levels = {each.found: each.name for each in recipe.levels}
    values = [part for g, part in parts.items() if part.use == "values" and part.level == words.stem(g.label)]
    if len({levels.get(part.level or "") for part in values}) == len(values) > 1:
        names |= {("output", part.output or "output"): "output" for part in values}
    return names


def _of_study(study: Study | None) -> list[Variable]:
    if study is None:
        return []
    found = [Variable("input", each.name, each.name, each.unit) for each in study.inputs]
    found += [Variable("output", name, name, unit) for name, unit in study.units.items()]
    meshes = [mesh for output in study.outputs if (mesh := study.mesh(output))]
    axes = {axis: unit for mesh in meshes for axis, unit in zip(mesh.axes, mesh.units, strict=True)}
    return found + [Variable("axis", axis, axis, unit) for axis, unit in axes.items()]
