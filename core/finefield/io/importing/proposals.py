"""A complete recipe for a set of files: the user's choices, and a proposal wherever there is none."""

from collections.abc import Sequence
from dataclasses import replace

from finefield.errors import FinefieldError
from finefield.io.formats import PointData, Table
from finefield.io.importing import levels, roles, settings, uses, words
from finefield.io.importing.files import Files, Group
from finefield.io.importing.name_roles import resolution_roles, slot_roles, tables_of_runs
from finefield.io.importing.recipe import Part, Recipe, Role, Use
from finefield.io.importing.variables import variables
from finefield.study import Study


def propose(files: Files, recipe: Recipe | None = None, study: Study | None = None, level: int | None = None) -> Recipe:
    """Fill in whatever `recipe` leaves open, with a part for each group.

    `study` is one that the runs will join, and `level` its level for results that do not give their own.
    """
    recipe = recipe or Recipe()
    groups = files.groups
    chosen = {g: recipe.chosen(g.pattern, g.first.name, [item.path for item in g.items]) for g in groups}
    use = {group: chosen[group].use or uses.named_use(group) for group in groups}
    # Narrow tables of one width, with no inputs beside them, must each hold inputs and results together.
    widths = {len(g.first.columns) if g.plain and use[g] in (None, "values") else 0 for g in groups}
    narrow = len(widths) == 1 and 1 < min(widths) <= 12
    lone = narrow and (len(groups) == 1 or len({len(group.first.matrix) for group in groups}) > 1)
    tabular = [g for g in groups if g.first.columns and (use[g] == "columns" or (lone and not chosen[g].use))]
    arrays = [group for group in groups if group.plain and group not in tabular]
    has_arrays = any(use[group] in (None, "values") for group in arrays)
    columns = _roles(tabular, chosen, _known(study, recipe), has_arrays)
    counts = {len(g.first.data) for g in tabular if isinstance(g.first.data, Table) and "input" in columns[g].values()}
    use |= uses.array_uses(arrays, counts) | dict.fromkeys(tabular, "columns")
    stated = levels.named_levels(groups, adding=study is not None)
    parts = {}
    for group in groups:
        own: Use = chosen[group].use or ("ignored" if stated[group] is None else use[group] or "ignored")
        numbered = bool(levels.numbered_level(group, groups)) and not words.level_in(group.segments)
        output = uses.output_name(group, own, numbered and not group.segments[-1].endswith("}"))
        base = Part(group.pattern, group.first.name, own, stated[group] or "", output, columns.get(group, {}))
        merged = chosen[group].over(base)
        parts[group] = replace(merged, columns={name: merged.columns[name] for name in base.columns})
    if study is not None and level is not None:
        if not -len(study.levels) <= level < len(study.levels):
            raise FinefieldError(
                f"There is no level {level}. Levels run from 0, the cheapest, to {len(study.levels) - 1}."
            )
        parts = {group: replace(part, level=part.level or study.levels[level].name) for group, part in parts.items()}
    parts = settings.in_words(levels.inferred_levels(parts, study))
    outputs = {name for part in parts.values() if levels.has_results(part) for name in (part.output, *part.columns)}
    for group, part in parts.items():
        if part.use in ("coordinates", "weights") and not any(str(o).startswith(part.output or "") for o in outputs):
            parts[group] = replace(part, output=chosen[group].output or "")
    parts = {group: _insisting(part, chosen[group]) for group, part in parts.items()}
    recipe = replace(recipe, parts=tuple(parts.values()), levels=levels.level_choices(parts, recipe.levels, study))
    return replace(recipe, variables=variables(parts, recipe, study))


def _insisting(part: Part, chosen: Part) -> Part:
    """The user's roles stand, even where working out the levels would change them."""
    return replace(part, columns={name: chosen.columns.get(name, role) for name, role in part.columns.items()})


def _known(study: Study | None, recipe: Recipe) -> roles.Known:
    known = roles.Known(closed=study is not None)
    if study is not None:
        known.learn(dict.fromkeys(study.input_names, "input"))
        known.learn({name: "scalar" if study.is_scalar(name) else "field" for name in study.outputs})
        known.learn({each.found: known.roles[each.name] for each in recipe.variables if each.name in known.roles})
    return known


def _roles(
    groups: Sequence[Group], chosen: dict[Group, Part], known: roles.Known, has_arrays: bool
) -> dict[Group, dict[str, Role]]:
    """Every column's role. The files that say most about themselves go first, and inform the others."""
    found: dict[Group, dict[str, Role]] = {}
    by_row = tables_of_runs(groups, known) and not any(part.having("coordinate") for part in chosen.values())
    for group in () if by_row else groups:
        known.learn({slot.name: "input" for slot in group.slots if slot.assigned and _may_be_input(slot.name, known)})
        if isinstance(group.first.data, PointData):
            found[group] = roles.point_roles(group.first.data)
            known.learn(_with_choices(found[group], chosen[group]))
    tables = {group: group.first.data for group in groups if isinstance(group.first.data, Table)}
    single = {group for group in tables if not by_row and roles.is_one_run(group, known, len(groups) == 1)}
    plans = {group for group in tables if group not in single and uses.own_words(group) & words.PLAN_WORDS}
    apart = has_arrays or bool(found or single)
    levelled = [name for group in tables for name in chosen[group].having("level")]
    listed = [item.data for g in tables if g not in single for item in g.items[: None if by_row else 1]]
    known.learn(dict.fromkeys(roles.results_by_level([t for t in listed if isinstance(t, Table)], levelled), "scalar"))
    for group in sorted(tables, key=lambda g: (g in single, g not in plans, -len(tables[g]))):
        if group in single or (not by_row and roles.is_one_run(group, known, alone=False)):
            single.add(group)
            found[group] = roles.one_run_roles(group, known)
        else:
            cautious = apart or (group in plans and len(plans) < len(tables))
            table = max((item.data for item in group.items if isinstance(item.data, Table)), key=len)
            run_table = group.first.format in roles.RUN_TABLES or (cautious and group in plans)
            found[group] = roles.table_roles(table, known, cautious, run_table)
            if words.level_in(group.segments, numbered=False):
                found[group] |= _cell_sizes(table, found[group])
            if cautious and not known.closed and uses.own_words(group) & words.INPUT_WORDS:
                found[group] = _all_inputs(table, found[group])
        known.learn(_with_choices(found[group], chosen[group]))
    if not apart and not known.closed:
        _last_is_result(found)
    has_keys = any({"key", "input"} <= set(each.values()) for each in found.values())
    for group in groups:
        own = found[group].values()
        varying = [c for c in group.first.columns if found[group].get(c.name) == "input" and len(set(c.values)) > 1]
        one_run = group in single or (group not in tables and not varying and "key" not in own)
        found[group] |= slot_roles(group, known, one_run, has_keys) | (resolution_roles(group) if by_row else {})
    if not known.closed and not has_arrays and not any("input" in each.values() for each in found.values()):
        for group in (group for group in groups if len(group.items) == 1):  # a sweep of time or frequency alone
            found[group] = {name: "input" if role == "time" else role for name, role in found[group].items()}
    return found


def _may_be_input(name: str, known: roles.Known) -> bool:
    return not known.closed and words.named_role(name) not in ("key", "level", "time")


def _with_choices(proposed: dict[str, Role], chosen: Part) -> dict[str, Role]:
    return {name: chosen.columns.get(name, role) for name, role in proposed.items()}


def _cell_sizes(table: Table, proposed: dict[str, Role]) -> dict[str, Role]:
    """In a file that is named for its level, a mesh size is a remark, or an input if it varies."""
    sizes = [c for c in table.columns if proposed.get(c.name) == "level" and (c.role or "size" in words.tokens(c.name))]
    return {column.name: "input" if len(set(column.values)) > 1 else "ignored" for column in sizes}


def _all_inputs(table: Table, proposed: dict[str, Role]) -> dict[str, Role]:
    """In a file called `inputs`, every number that is no key or level is one."""
    kept = {name: role for name, role in proposed.items() if role in ("key", "level", "status", "ignored")}
    return {column.name: kept.get(column.name, "input") for column in table.columns}


def _last_is_result(found: dict[Group, dict[str, Role]]) -> None:
    """Tables for several levels must hold a result, and results come last."""
    if any(role in ("scalar", "field") for each in found.values() for role in each.values()):
        return
    for each in found.values():
        inputs = [name for name, role in each.items() if role == "input"]
        if len(inputs) == 2 or (len(inputs) > 2 and (len(found) > 1 or "level" in each.values())):
            each[inputs[-1]] = "scalar"
