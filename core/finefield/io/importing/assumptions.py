"""Notes on what importing took for granted, for the user to check."""

from collections.abc import Mapping

from finefield.io.importing import words
from finefield.io.importing.files import Group
from finefield.io.importing.levels import RENUMBERED, has_results, named_levels
from finefield.io.importing.recipe import Part
from finefield.io.importing.roles import ADVICE
from finefield.study import Note
from finefield.study.arrays import listing

_MOST_KINDS = 6  # text with more different values than this is a remark, not a setting


def of_levels(parts: Mapping[Group, Part], labels: Mapping[str, str], adding: bool) -> list[Note]:
    """Levels that no name gave, and numbers that are not the study's own. `labels` are cheapest first."""
    stated = named_levels(list(parts), adding=True)
    notes = [
        Note("assumed", f"The name of {group.label} gives no level. It is taken as {labels[str(part.level)]}.")
        for group, part in parts.items()
        if has_results(part) and part.level in labels and stated[group] == "" and not part.having("level")
    ]
    numbers = {label: number for label in labels if (number := words.level_number(label)) is not None}
    if list(numbers.values()) != list(range(len(numbers))) and not adding:
        taken = ", ".join(f"{number:g} for {labels[label]}" for label, number in numbers.items())
        notes.append(Note(RENUMBERED, f"The files' levels are taken to be {taken}."))
    return notes


def of_order(counts: Mapping[str, int]) -> list[Note]:
    """`counts` are each level's runs, cheapest first. The finest level is what will be predicted."""
    cheapest, finest = next(iter(counts)), list(counts)[-1]
    if counts[finest] <= counts[cheapest]:
        return []
    return [Note("assumed", f"'{finest}' is taken as finer than '{cheapest}', but has more runs. Check the levels.")]


def of_unused_text(parts: Mapping[Group, Part]) -> list[Note]:
    """Text that sorts the runs into a few kinds, such as a material, may be a setting that nothing else records."""
    found = {}
    for group, part in parts.items():
        for column in group.first.columns if part.use == "columns" and part.having("input") else ():
            spoken_for = column.role or column.name in ADVICE or words.named_role(column.name)
            if column.numeric or spoken_for or part.columns[column.name] != "ignored":
                continue
            kinds = list(dict.fromkeys(column.values))
            if "" not in kinds and 1 < len(kinds) <= min(_MOST_KINDS, len(column.values) / 2):
                found[column.name] = Note(
                    "assumed",
                    f"'{column.name}' holds text ({listing(kinds)}) and is not used, so all its runs are taken as one "
                    "kind. If it affects the results, write it as numbers, or give it the role of level.",
                )
    return list(found.values())
