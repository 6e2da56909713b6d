"""`finefield runs`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from finefield.cli.common import AsJson, ProjectFile, emit, follow, option, pairs
from finefield.components import by_component, renamed_components
from finefield.errors import FinefieldError

if TYPE_CHECKING:
    from finefield.io.project import Project

Texts = list[str] | None


def command(
    project: ProjectFile,
    set_aside: Annotated[Texts, option(metavar="RUN", help="Stop using a run, by name or number. Repeatable.")] = None,
    restore: Annotated[Texts, option(metavar="RUN", help="Use a run again. Repeatable.")] = None,
    replace: Annotated[Texts, option(metavar="RUN=FILE", help="Take a run's results from a file or folder.")] = None,
    rename: Annotated[Texts, option(metavar="OLD=NEW", help="Rename an input, output, vector or level.")] = None,
    unit: Annotated[
        Texts,
        option(metavar="NAME=UNIT", help="Correct the unit of an input, output or vector. No number is converted."),
    ] = None,
    cost: Annotated[Texts, option(metavar="LEVEL=COST", help="Correct the cost of one run at a level.")] = None,
    remove_level: Annotated[str | None, option(metavar="LEVEL", help="Remove a level that has no results.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last change.")] = False,
    redo: Annotated[bool, typer.Option("--redo", help="Make the change that was last undone again.")] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Drop what is kept for --undo and --redo.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Undo or redo even if that drops or replaces runs.")] = False,
    as_json: AsJson = False,
) -> None:
    """List a project's runs, set them aside or restore them, correct names, units and costs, and undo."""
    from finefield import changes
    from finefield.changes.corrections import runs_named
    from finefield.changes.following import units_of
    from finefield.io.project import read

    before = read(project)
    study = before.need_study()
    editing = any((set_aside, restore, replace, rename, unit, cost, remove_level))
    if editing + undo + redo + forget > 1:
        raise FinefieldError("Give --undo, --redo or --forget alone.")
    aside, restored = (runs_named(study, texts or ()) for texts in (set_aside, restore))
    files = [_run_and_file(text) for text in replace or ()]
    replaced = [(runs_named(study, [run])[0], path) for run, path in files]
    renames, units = pairs(rename, "--rename", "Temperature=T"), pairs(unit, "--unit", "T=K")
    variables = units_of(study)
    levels = {
        old: new for old, new in renames.items() if old not in variables and old in [e.name for e in study.fidelities]
    }
    names = renamed_components({old: new for old, new in renames.items() if old not in levels}, variables)
    # A unit or a cost may be given under the name that this same command gives.
    former = {new: old for old, new in (renames | names).items() if new not in renames | names}
    units = by_component({former.get(name, name): text for name, text in units.items()}, variables)
    costs = {former.get(name, name): _cost(text) for name, text in pairs(cost, "--cost", "fine=30").items()}

    def change(latest: Project) -> Project:
        if not editing:
            return (changes.undo if undo else changes.redo if redo else changes.forget)(latest)
        latest = changes.set_aside(latest, aside) if aside else latest
        latest = changes.restore(latest, restored) if restored else latest
        for run, path in replaced:
            latest = changes.replace_run(latest, run, path)
        latest = changes.remove_level(latest, remove_level) if remove_level else latest
        return changes.correct(latest, names, units, levels, costs)

    if not (editing or undo or redo or forget):
        _show(before, None, as_json)
        return
    try:
        after, losses = changes.save(project, change, None if yes or editing else changes.Losses())
    except changes.Unagreed as unagreed:
        raise FinefieldError(f"{unagreed} Add --yes to go on.") from None
    _show(after, losses.sentences(past=True), as_json)


def _run_and_file(text: str) -> tuple[str, Path]:
    """Either side may hold an equals sign of its own."""
    for place in (place for place, letter in enumerate(text) if letter == "="):
        if text[place + 1 :] and (path := Path(text[place + 1 :])).exists():
            return text[:place], path
    raise FinefieldError(f"Cannot use --replace {text}. Write RUN=FILE with a file that exists, as in run_7=new.vtu.")


def _cost(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise FinefieldError(f"Cannot use '{text}' as a cost. Give a number, as in --cost fine=30.") from None


def _show(project: Project, lost: list[str] | None, as_json: bool) -> None:
    """After a change, say what it `lost` instead of listing the runs."""
    from finefield.changes import History
    from finefield.io.importing import overview

    study, history = project.need_study(), History.of(project)
    stale = [name for name, emulator in project.emulators.items() if project.out_of_date(emulator)]
    last = {
        "undo": history.done[-1].text if history.done else None,
        "redo": history.undone[-1].text if history.undone else None,
    }
    lines = [f"Last change: {last['undo']}. --undo takes it back."] * bool(history.done)
    lines += [f"Undone: {last['redo']}. --redo makes it again."] * bool(history.undone)
    lines += [f"Out of date, since the data has changed: {', '.join(stale)}. Run `finefield fit` again."] * bool(stale)
    if lost is None:
        follow(study.align_steps(), "Morphing")
    runs = [
        {"number": number, "name": run.name, "level": study.level_name(run), "status": standing.status}
        | {
            "reason": standing.reason,
            "source": run.source,
            "inputs": study.space.named(run.design),
        }
        | (
            {"misfit": fit.misfit, "not_morphed": fit.reason}
            if lost is None and (fit := study.worst_fit(number - 1))
            else {}
        )
        for number, (run, standing) in enumerate(zip(study.runs, study.standings, strict=True), 1)
    ]
    levels = {level.name: {"used": len(level), "cost": level.cost} for level in study.levels}
    shown = [overview.run_table(study).astype(object).fillna(""), ""] if lost is None and study.runs else []
    data = {"runs": runs, "levels": levels, "out_of_date": stale, "lost": lost or []} | last
    emit(as_json, data, *shown, overview.level_table(study).astype(object).fillna(""), *(lost or ()), *lines)
