"""Starting a project from nothing, which `finefield suggest` and `finefield run` share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finefield.cli import common
from finefield.errors import FinefieldError

if TYPE_CHECKING:
    from finefield.io.project import Project
    from finefield.study import Study

Ranges = Annotated[
    list[str] | None,
    typer.Option("--range", "--bound", metavar="NAME=LOW:HIGH", help="An input's range. A new project needs them all."),
]
Costs = Annotated[
    list[float] | None,
    typer.Option("--cost", metavar="COST", help="For a new project: a run's cost at each level, cheapest first."),
]
Units = Annotated[
    list[str] | None, typer.Option("--unit", metavar="NAME=UNIT", help="For a new project: an input's unit.")
]
Kinds = Annotated[
    list[str] | None,
    typer.Option(
        "--kind", metavar="NAME=KIND", help="An input's kind: integer, log, choice, continuous, auto, or a list."
    ),
]
Rules = Annotated[
    list[str] | None, typer.Option("--rule", metavar="RULE", help="A rule between inputs, as 'inner < outer'.")
]


def open_or_start(
    path: Path,
    ranges: list[str] | None,
    costs: list[float] | None,
    units: list[str] | None = None,
    kinds: list[str] | None = None,
    rules: list[str] | None = None,
) -> tuple[Project, dict[str, Any]]:
    """The project and the ranges to keep within; or, with no study yet, an unsaved one of those ranges and costs."""
    from finefield.io.project import Project, read
    from finefield.study import Study

    bounds, kind_of = common.ranges(ranges, "--range"), common.pairs(kinds, "--kind", "D=log")
    opened = read(path) if path.exists() or not (ranges or costs) else Project()
    if opened.study is None:
        if not ((ranges or kinds) and costs):
            raise FinefieldError("To start from nothing, give every input's --range and every level's --cost.")
        return opened.with_study(
            Study.empty(bounds, costs, common.pairs(units, "--unit", "flow=kg/s"), kinds=kind_of, rules=rules or ())
        ), {}
    study = opened.study
    if study.with_kinds(kind_of).declared != study.declared or not set(rules or ()) <= set(study.rules):
        raise FinefieldError(f"{path} already has a study, declared otherwise. Change that with `finefield inputs`.")
    if costs and costs != [level.cost for level in study.levels][: len(costs)]:
        raise FinefieldError(f"{path} already has a study, with other costs. Leave --cost out, or name a new file.")
    declared = {variable.name: (variable.low, variable.high) for variable in study.inputs}
    return opened, {name: ends for name, ends in bounds.items() if ends != declared.get(name)}


def keep_started(path: Path, study: Study) -> None:
    """Save a study that `open_or_start` has just made. A project that has one is left alone."""
    from finefield.io.project import read, update

    if not path.exists() or read(path).study is None:
        update(path, lambda latest: latest if latest.study is not None else latest.with_study(study))
