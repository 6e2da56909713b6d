"""Columns of words, such as a material, which would make different designs pass for repeats."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from finefield.errors import FinefieldError
from finefield.io.formats import Column, Table
from finefield.io.importing import words
from finefield.io.importing.files import Group, Item
from finefield.io.importing.recipe import FileChoices, Role
from finefield.io.importing.roles import ADVICE
from finefield.study import Note
from finefield.study.arrays import listing
from finefield.study.choices import are_words

_BOOKKEEPING = {"note", "notes", "comment", "comments", "remark", "remarks", "description", "label", "date", "day"}
_BOOKKEEPING |= {"by", "who", "user", "author", "owner", "operator", "engineer", "analyst", "host", "machine", "batch"}
_NO_SETTING = re.compile(r"|ok|pass(ed)?|fail(ed)?|done|\d+[-/.:]\d+[-/.:]\d+.*")


def in_words(parts: Mapping[Group, FileChoices], chosen: Mapping[Group, FileChoices]) -> dict[Group, FileChoices]:
    """Propose as inputs the columns of text, such as a material, that differ between the runs of a level.

    One that stands after the results may be a result itself. Importing stops at it, until the user says what it is.
    """
    kinds: dict[tuple[str, str], set[str]] = defaultdict(set)
    for group, part in parts.items():
        for item in group.items if part.use == "columns" else ():
            levels = [column for column in item.columns if part.columns.get(column.name) == "level"][:1]
            for column in (column for column in item.columns if _may_be_setting(column, item, part)):
                rows = np.concatenate([each.changes for each in (column, *levels)])
                own = map(words.cell_text, levels[0].values[rows]) if levels else [part.level or ""] * len(rows)
                for level, text in set(zip(own, column.values[rows], strict=True)):
                    if not _NO_SETTING.fullmatch(text.casefold()):
                        kinds[column.name, words.level_label(level)].add(text.casefold())
    names = {name for (name, _), texts in kinds.items() if len(texts) > 1}
    open_ = {group: set(part.having("ignored")) - chosen[group].columns.keys() for group, part in parts.items()}
    return {
        group: replace(part, columns=part.columns | {name: _role(name, part) for name in names & open_[group]})
        for group, part in parts.items()
    }


def _role(name: str, part: FileChoices) -> Role:
    roles, place = list(part.columns.values()), list(part.columns).index(name)
    return "scalar" if {"scalar", "field"} & {*roles[:place]} and "input" not in roles[place:] else "input"


def _may_be_setting(column: Column, item: Item, part: FileChoices) -> bool:
    if column.numeric or column.role or part.columns.get(column.name) != "ignored" or not isinstance(item.data, Table):
        return False
    if column.name in ADVICE or words.named_role(column.name) or _BOOKKEEPING.intersection(words.tokens(column.name)):
        return False
    kinds = len(set(column.values[column.changes]))
    if kinds > 1 and (place := part.having("coordinate")):  # the name of a point's region is no setting
        return bool(item.data.frame().groupby(place)[column.name].nunique().max() > 1) and not item.of_a_run
    return kinds == 1 or (kinds < len(column.values) and np.mean(column.values[:100_000] == "") < 0.5)


def check(parts: Mapping[Group, FileChoices]) -> None:
    """Refuse results in words."""
    for group, part in parts.items():
        for item in group.items if part.use == "columns" else ():
            for column in item.columns:
                if part.columns.get(column.name) == "scalar" and are_words(column.values):
                    raise FinefieldError(_in_words(column, item))


def _in_words(column: Column, item: Item) -> str:
    kinds = list(dict.fromkeys(column.values[column.changes]))
    return (
        f"{item.label}: '{column.name}' holds text ({listing(kinds, 4)}), and results must be numbers. If it is a "
        f"choice that you make for each run, give it the role input (--role '{column.name}=input'); if the kinds are "
        f"levels, level (--levels); otherwise ignored (--role '{column.name}=ignored')."
    )


def notes(words: Mapping[str, Sequence[str]]) -> list[Note]:
    """For the choices of a new study."""
    return [
        Note(
            "assumed",
            f"'{name}' holds words ({listing(own, 4)}), and is taken for a choice that is made for each run. "
            f"If it makes no difference, give it the role ignored (--role '{name}=ignored').",
        )
        for name, own in words.items()
    ]
