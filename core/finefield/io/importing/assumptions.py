"""Notes on what importing took for granted, for the user to check."""

from collections.abc import Mapping

from finefield.io.importing import words
from finefield.io.importing.files import Group
from finefield.io.importing.levels import RENUMBERED, has_results, named_levels
from finefield.io.importing.recipe import Part
from finefield.study import Note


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
