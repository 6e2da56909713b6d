"""`finefield import`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from finefield.cli.asking import settled
from finefield.cli.common import AsJson, Encoding, ProjectFile, emit, follow, option, pair
from finefield.components import by_component, component_name, components
from finefield.errors import FinefieldError

if TYPE_CHECKING:
    from finefield.io.importing import Recipe
    from finefield.study import Input, Study

Pairs = list[str] | None


def command(
    project: ProjectFile,
    files: Annotated[list[Path], typer.Argument(help="Files, zips and folders.", show_default=False)],
    recipe: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Replay choices saved earlier, here or on the Data page.")
    ] = None,
    save_recipe: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every choice here, to edit or replay.")
    ] = None,
    add: Annotated[bool, typer.Option("--add", help="Add the runs to the project's study.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--replace", help="Replace the project's study. It can be undone.")
    ] = False,
    inputs: Annotated[str | None, option(metavar="A,B", help="The columns that are inputs.")] = None,
    levels: Annotated[
        str | None, option(metavar="A,B", help="The files or values that are levels, cheapest first, or 'one'.")
    ] = None,
    repeats: Annotated[
        Literal["repeat", "mode", "time", "replace"] | None, option(help="What several results for one design are.")
    ] = None,
    failed: Annotated[str | None, option(metavar="VALUES", help="What a failed run gives, as -1, or 'none'.")] = None,
    level: Annotated[Pairs, typer.Option(metavar="[FILES=]LEVEL", help="Such as 'a_*.csv=fine'. Repeatable.")] = None,
    role: Annotated[
        Pairs, typer.Option(metavar="COLUMN=ROLE", help="Such as mass=scalar, or U=ignored. Repeatable.")
    ] = None,
    use: Annotated[Pairs, typer.Option(metavar="ARRAY=USE", help="Such as P.csv=values. Repeatable.")] = None,
    rename: Annotated[Pairs, typer.Option(metavar="OLD=NEW", help="Rename an input, output, vector or axis.")] = None,
    unit: Annotated[
        Pairs,
        typer.Option(
            metavar="NAME=UNIT", help="The unit to give an input, output, vector or axis, or to convert it to."
        ),
    ] = None,
    file_unit: Annotated[Pairs, typer.Option(metavar="NAME=UNIT", help="Correct the unit that files state.")] = None,
    cost: Annotated[
        list[float] | None, typer.Option(metavar="COST", help="Of one run. Give it per level, cheapest first.")
    ] = None,
    part: Annotated[
        Literal["magnitude", "real", "imaginary"] | None, typer.Option("--complex", help="For complex values.")
    ] = None,
    times: Annotated[Literal["axis", "last"] | None, typer.Option(help="Keep every time, or only the last.")] = None,
    skip: Annotated[Pairs, typer.Option(metavar="FILES", help="Leave out these files. Repeatable.")] = None,
    encoding: Encoding = "",
    as_json: AsJson = False,
) -> None:
    """Make a study of solver exports, tables or arrays, and save it in a project.

    What the files do not say is asked at a terminal. A script stops, and prints the option to add.
    """
    from finefield import changes
    from finefield.io.importing import Draft, Recipe, propose, read_files
    from finefield.io.importing.proposals import outline
    from finefield.io.project import Project, read
    from finefield.io.writing import write_files

    if project.suffix.lower() != ".h5":
        raise FinefieldError(f"Name the project first, as in `finefield import study.h5 {project}`.")
    if add and overwrite:
        raise FinefieldError("Give --add or --replace, not both.")
    before = read(project) if project.exists() or add else Project()
    study = before.need_study() if add else None
    chosen = changes.recipe_of(before) if add else Recipe()
    chosen = Recipe.from_json(recipe.read_bytes(), recipe.name) if recipe else chosen
    chosen = replace(chosen, complex_part=part or chosen.complex_part, times=times or chosen.times)
    chosen = replace(chosen, skip=(*chosen.skip, *(skip or ())))
    chosen = chosen.with_encoding(encoding).answering(inputs=inputs, levels=levels, repeats=repeats, failed=failed)
    found = read_files(files, chosen.skip, chosen.encoding)

    def proposed(chosen: Recipe) -> Draft:
        chosen = _with_uses(chosen, outline(found, chosen, study)[0], use) if use else chosen
        if level or role:
            chosen = _with_parts(chosen, outline(found, chosen, study)[0], level or [], role or [])
        if rename or unit or file_unit:
            chosen = _with_names(chosen, outline(found, chosen, study)[0], rename or [], unit or [], file_unit or [])
        return propose(found, chosen, study)

    draft = settled(proposed, chosen, may_prompt=not as_json)
    draft = replace(draft, recipe=_with_costs(draft.recipe, cost)) if cost else draft
    full = draft.recipe
    if save_recipe is not None:
        if save_recipe.suffix.lower() != ".json":
            raise FinefieldError("End the name after --save-recipe in .json.")
        write_files({save_recipe: full.to_json().encode()})

    new = draft.accepted(study)
    # Before the file is locked, and so that the morph is saved with the runs.
    follow(new.align_steps(), "Morphing")

    def change(latest: Project) -> Project:
        if add:
            return changes.add_files(latest, draft, before.need_study())
        changed = changes.use_upload(latest, new, full)
        old, now = latest.study, changed.need_study()
        if not overwrite and old and (old.fingerprint != now.fingerprint or changes.Losses.between(old, now)):
            raise FinefieldError(f"{project} has a study already. Give --add or --replace, or name a new project.")
        # Costs given here stand before any that were corrected in the earlier study.
        titles = [each.name for each in now.fidelities]
        return changes.correct(changed, costs=dict(zip(titles, cost or (), strict=False)))

    after, losses = changes.save(project, change, agreed=None)
    _show(project, after.need_study(), study, losses.sentences(past=True), as_json)


def _with_uses(chosen: Recipe, proposed: Recipe, uses: list[str]) -> Recipe:
    from finefield.io.importing.recipe import USES, matches
    from finefield.study.arrays import listing

    for name, use in (pair(text, "--use", "P.csv=values") for text in uses):
        parts = [p for p in proposed.parts if name == p.item or matches(name, p.files) or matches(f"*/{name}", p.files)]
        if use not in USES or not parts:
            known = USES if parts else [part.item or part.files for part in proposed.parts]
            raise FinefieldError(f"--use {name}={use}: the {'uses' if parts else 'arrays'} are {listing(known, 20)}.")
        for part in parts:
            chosen = chosen.with_part(part.files, part.item, use=use)
    return chosen


def _with_parts(chosen: Recipe, proposed: Recipe, levels: list[str], roles: list[str]) -> Recipe:
    from finefield.io.importing.recipe import ROLES, matches
    from finefield.io.importing.words import level_label
    from finefield.study.arrays import listing

    for text in levels:
        pattern, level = pair(text, "--level", "a_*.csv=fine") if "=" in text else ("*", text)
        parts = [p for p in proposed.parts if matches(pattern, p.files) or matches(f"*/{pattern}", p.files)]
        if not parts:
            raise FinefieldError(f"--level {text}: the files are {listing([part.files for part in proposed.parts])}.")
        for part in parts:
            chosen = chosen.with_part(part.files, part.item, level=level_label(level))
    columns = list({column: None for part in proposed.parts for column in part.columns})
    given = dict(pair(text, "--role", "mass=scalar") for text in roles)
    for name, role in given.items():
        if role not in ROLES:
            raise FinefieldError(f"--role {name}={role}: the roles are {', '.join(ROLES)}.")
    for name, role in by_component(given, columns).items():
        parts = [part for part in proposed.parts if name in part.columns]
        if not parts:
            raise FinefieldError(f"--role {name}={role}: there is no such column. Found {listing(columns, 20)}.")
        for part in parts:
            chosen = chosen.with_part(part.files, part.item, columns={name: role})
    return chosen


def _with_names(chosen: Recipe, proposed: Recipe, renames: list[str], units: list[str], stated: list[str]) -> Recipe:
    from finefield.study.arrays import listing

    variables, singled = list(proposed.variables), set[tuple[str, int]]()
    changes = [("--rename", "name", text) for text in renames] + [("--file-unit", "file_unit", t) for t in stated]
    changes += [("--unit", "unit", text) for text in units]
    for flag, attribute, text in changes:
        name, value = pair(text, flag, "Temperature=T" if attribute == "name" else "T=K")
        places = {index: name for index, each in enumerate(variables) if name in (each.found, each.name)}
        if not places:
            outputs = {
                own: i for i, each in enumerate(variables) if each.kind == "output" for own in (each.found, each.name)
            }
            places = {outputs[own]: own for own in components(name, outputs) if own in outputs}
        if not places:
            raise FinefieldError(f"{flag} {text}: the names are {listing([each.name for each in variables], 20)}.")
        for index, own in places.items():
            # What is said of one component stands before what is said of its vector.
            if own != name and (attribute, index) in singled:
                continue
            singled |= {(attribute, index)} if own == name else set()
            change: dict[str, Any] = {attribute: component_name(own, name, value) if attribute == "name" else value}
            change |= {"unit": value} if attribute == "file_unit" else {}
            variables[index] = replace(variables[index], **change)
            chosen = chosen.with_variable(variables[index])
    return chosen


def _with_costs(recipe: Recipe, costs: list[float]) -> Recipe:
    names = list(dict.fromkeys(level.name for level in recipe.levels))
    if len(costs) != len(names):
        raise FinefieldError(f"Give --cost once for each level: {', '.join(names)}.")
    return replace(recipe, levels=tuple(replace(each, cost=costs[names.index(each.name)]) for each in recipe.levels))


def _show(project: Path, study: Study, earlier: Study | None, lost: list[str], as_json: bool) -> None:
    from finefield.io.importing import overview

    tables = {
        "levels": overview.level_table(study),
        "inputs": overview.input_table(study),
        "outputs": overview.output_table(study),
    }
    notes = [note.text for note in study.notes_since(earlier)]
    data = {
        "project": project,
        "runs": {level.name: len(level) for level in study.levels},
        "test_runs": len(study.test or ()),
        "inputs": {each.name: _input(each) for each in study.inputs},
        "outputs": {name: {"unit": unit, "points": len(study.mesh(name) or [0])} for name, unit in study.units.items()},
        "notes": notes,
        "lost": lost,
    }
    shown = [each for table in tables.values() for each in (table.astype(object).fillna(""), "")]
    undo = [f"To take this back: finefield runs {project} --undo"] * bool(lost)
    emit(as_json, data, *shown, *notes, *lost, *undo, f"Saved in {project}. Next: finefield fit {project}")


def _input(each: Input) -> dict[str, Any]:
    from finefield.study.kinds import outline

    return outline(each) if each.is_choice else {"unit": each.unit, "low": each.low, "high": each.high}
