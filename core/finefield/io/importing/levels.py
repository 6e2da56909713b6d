"""Which sets of runs are which level, and in what order: as names state, as the user answers, or as a question."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from finefield.digits import counted, exact
from finefield.io.importing import labels, resolution, words
from finefield.io.importing.files import MOST_LEVELS, Group
from finefield.io.importing.labels import RunSet, has_results
from finefield.io.importing.questions import ONE, Question
from finefield.io.importing.recipe import TEST, FileChoices, LevelChoice, Recipe, matches
from finefield.study import Note, Study
from finefield.study.arrays import listing

RENUMBERED = "renumbered"  # the kind of note on a study whose files did not number their levels from 0
_DEFAULT_NAMES = {1: ["fine"], 2: ["coarse", "fine"], 3: ["coarse", "middle", "fine"]}
_COUNTING_UP = ("fidelity", "fid", "refinement")

Sets = Mapping[str, RunSet]
Order = list[list[str]]  # the labels of each level, cheapest first


def labelled(
    parts: Mapping[Group, FileChoices], chosen: Mapping[Group, FileChoices], answer: Sequence[str], adding: bool
) -> dict[Group, FileChoices]:
    """The parts, with a label or a column of labels for all results that no run table places."""
    tables = [part for part in parts.values() if part.use == "columns" and not part.having("field")]
    told = any(part.having("level") or (part.level not in ("", TEST) and part.having("key")) for part in tables)
    parts = {g: labels.with_level_columns(g, part, chosen[g], answer, told) for g, part in parts.items()}
    loose = {
        group: part
        for group, part in parts.items()
        if has_results(part) and not part.level and not part.having("level")
        if not told or not (len(group.items) > 1 or part.having("key") or not part.having("input") or adding)
    }
    fields = {group: part for group, part in parts.items() if part.having("field") or part.use == "values"}
    if len(labels.run_sets(fields)) > 1:  # a run table for every level belongs to none
        loose = {group: part for group, part in loose.items() if group in fields or not part.having("input")}
    return parts | {group: replace(parts[group], level=name) for group, name in labels.with_file_labels(loose).items()}


def settle(
    parts: Mapping[Group, FileChoices], recipe: Recipe, study: Study | None
) -> tuple[tuple[LevelChoice, ...], Question | None]:
    """Every label's level, cheapest first, and the question that they rest on, if any."""
    sets = labels.run_sets(parts)
    spelt = [each.shown for each in sets.values()]
    sets = {label: each if spelt.count(each.shown) == 1 else replace(each, shown=label) for label, each in sets.items()}
    chosen = {each.found: each for each in recipe.levels}
    if study is not None:
        return _in_study(sets, parts, chosen, recipe.answers.levels, study)
    stated = _stated(sets)
    order, refusal = _parsed(recipe.answers.levels, sets)
    names = _names(order or stated or _suggested(sets), sets, own=order is not None or stated is None)
    if settled := chosen.keys() >= sets.keys():
        names = {label: each.name for label, each in chosen.items() if label in sets}
    choices = tuple(chosen.get(label) or LevelChoice(label, name) for label, name in names.items())
    if stated is not None and not (refusal and not settled):
        return choices, None
    levels = [[label for label in names if names[label] == name] for name in dict.fromkeys(names.values())]
    answer = tuple("+".join(sets[label].shown for label in level) for level in levels) if levels[1:] else (ONE,)
    text = "Are these sets of runs levels of accuracy, such as meshes, and in what order?"
    options = {each.shown: _size(each) for each in sets.values()}
    shown = tuple(tuple(sets[label].shown for label in level) for level in levels)
    is_open = not settled and order is None
    return choices, Question("levels", text, options, answer, is_open, refusal if is_open else "", levels=shown)


def notes(choices: Sequence[LevelChoice]) -> list[Note]:
    """Numbers that are not the study's own, so that later files' numbers are not taken for those."""
    numbers = {each.name: number for each in choices if (number := words.level_number(each.found)) is not None}
    if list(numbers.values()) == list(range(len(numbers))) or not numbers.keys() <= set(_default_names(len(numbers))):
        return []
    taken = ", ".join(f"{exact(number)} for {name}" for name, number in numbers.items())
    return [Note(RENUMBERED, f"The files' levels are {taken}.")]


def _size(runs: RunSet) -> str:
    return counted(runs.runs, "run") + f" of {runs.points:,} points" * (runs.points > 1)


def _stated(sets: Sets) -> Order | None:
    """The order, if the labels leave no doubt of it."""
    worded = sorted((label for label in sets if label in words.RANKS), key=words.rank)
    numbers = {label: words.level_number(label) for label in sets if label not in worded}
    if len(sets) < 2 or not numbers:
        return [[label] for label in worded or sets]
    counting = (*_COUNTING_UP, "level", "lvl", "level_name") if 0 in numbers.values() else _COUNTING_UP
    if None in numbers.values() or any(sets[label].heading not in counting for label in numbers):
        return None
    numbered = sorted(numbers, key=lambda label: numbers[label] or 0)
    if len(worded) == len(numbered):  # a run table numbers the levels that the folders name
        return [list(pair) for pair in zip(worded, numbered, strict=True)]
    return None if worded else [[label] for label in numbered]


def _suggested(sets: Sets) -> Order:
    if not sets:
        return []
    numbers = {label: _number(label) for label in sets}
    falling = 0 not in numbers.values() and _counts_down(sets, numbers)

    def fineness(label: str) -> tuple[float, ...]:
        number = -numbers[label] if falling else numbers[label]
        return words.rank(label) or words.rank(words.weak_level([label])), sets[label].points, number, -sets[label].runs

    homes: dict[str, list[str]] = {}
    for label in sorted(sets, key=lambda label: -sets[label].runs):  # `corase` is a slip, and `rans` is RANS
        slips = get_close_matches(label.casefold(), [home for home in homes if home in words.RANKS], 1, 0.8)
        homes.setdefault(slips[0] if slips and label not in words.RANKS else label.casefold(), []).append(label)
    order = sorted(homes.values(), key=lambda level: fineness(level[0]))
    cheapest, finest = sets[order[0][0]], sets[order[-1][0]]
    remeshed = finest.by_points and finest.runs >= cheapest.runs
    return [list(sets)] if remeshed or len(order) > MOST_LEVELS else order


def _number(label: str) -> float:
    """The 2 of `level 2`, or the cells of a grid of `513x257`."""
    sides = re.fullmatch(r"\d{1,9}(?: ?[x×] ?\d{1,9}){1,2}", label)
    return math.prod(map(float, re.findall(r"\d+", label))) if sides else words.level_number(label) or 0.0


def _counts_down(sets: Sets, numbers: Mapping[str, float]) -> bool:
    """Whether a smaller number seems the finer: a cell size, or grid 1 of a study that numbers from the finest."""
    if any(resolution.is_count(each.heading) or words.level_number(label) is None for label, each in sets.items()):
        return False
    if any(each.by_cell_size or not numbers[label].is_integer() for label, each in sets.items()):
        return True
    return sets[max(sets, key=numbers.__getitem__)].runs > 1.5 * sets[min(sets, key=numbers.__getitem__)].runs


def _meant(word: str, sets: Sets) -> list[str]:
    """The labels that a word of an answer names: as shown, by a file's name or a pattern, or in another spelling."""

    def in_files(runs: RunSet) -> bool:
        names = [name for path in runs.files for name in (path, words.stem(path))]
        return any(matches(pattern, name) for name in names for pattern in (word, f"*/{word}", f"{word}/*"))

    return (
        [label for label, each in sets.items() if word in (each.shown, label)]
        or [label for label, each in sets.items() if in_files(each)]
        or [label for label, each in sets.items() if words.tokens(word) == words.tokens(each.shown)]
        or [label for label in sets if label == words.level_label(word)]
    )


def _parsed(answer: Sequence[str] | None, sets: Sets) -> tuple[Order | None, str]:
    """The order that an answer gives, or why it gives none."""
    if not (answer := [entry for entry in answer or () if entry != TEST]):
        return None, ""
    if list(answer) == [ONE] and not (ONE in sets and len(sets) == 1):
        return [list(sets)], ""
    pieces = [[entry] if _meant(entry, sets) else list(map(str.strip, entry.split("+"))) for entry in answer]
    order = [[label for word in entry for label in _meant(word, sets)] for entry in pieces]
    named = [label for level in order for label in level]
    own_files = all(each.files and not each.by_points for each in sets.values())
    if not named and own_files and len(answer) == len(sets) == len(set(answer) & set(words.RANKS)):
        places = dict(zip(sets, map(words.rank, answer), strict=True))  # the level of each file, as they were given
        return [[label] for label in sorted(sets, key=places.__getitem__)], ""
    if unknown := [word for entry in pieces for word in entry if not _meant(word, sets)]:
        return None, f"No set of runs is called {listing(unknown)}."
    if odd := [each.shown for label, each in sets.items() if named.count(label) != 1]:
        return None, f"Name {listing(odd)} once among the levels."
    return order, ""


def _default_names(count: int) -> list[str]:
    return _DEFAULT_NAMES.get(count) or [f"level {index}" for index in range(count)]


def _names(order: Order, sets: Sets, own: bool) -> dict[str, str]:
    """Each label's level. With `own`, levels keep the files' names for them, where each has one."""
    worded = [next((label for label in level if label in words.RANKS), "") for level in order]
    names = worded if all(worded) else _default_names(len(order))
    if own and order[1:] and all(not sets[level[0]].by_points and not level[1:] for level in order):
        shown = [(label, sets[label]) for (label,) in order]
        names = [
            label if label in words.RANKS else f"{each.heading} {each.shown}" if _is_bare(each.shown) else each.shown
            for label, each in shown
        ]
        names = names if len(set(names)) == len(names) else _default_names(len(order))
    return {label: name for level, name in zip(order, names, strict=False) for label in level}


def _is_bare(text: str) -> bool:
    return words.level_number(words.level_label(text)) is not None and text[0].isdigit()


def _in_study(
    sets: Sets,
    parts: Mapping[Group, FileChoices],
    chosen: Mapping[str, LevelChoice],
    answer: Sequence[str] | None,
    study: Study,
) -> tuple[tuple[LevelChoice, ...], Question | None]:
    """Each label's level in a study that has its levels already."""
    own = [level.name for level in study.levels]
    labels_ = {str(part.level): RunSet(str(part.level), "level") for part in parts.values() if part.level}
    names = {label: _level_of(label, each, study) for label, each in (labels_ | dict(sets)).items() if label != TEST}
    loose = {label: each for label, each in sets.items() if not names[label]}
    names |= {label: each.name for label, each in chosen.items() if label in names and each.name in (*own, TEST)}
    refusal, order = "", _parsed(answer, sets)[0]
    if answer and loose:
        spelt = [next((name for name in (*own, TEST) if name.casefold() == word.casefold()), "") for word in answer]
        if all(spelt) and len(spelt) in (1, len(loose)):
            names |= dict(zip(loose, spelt * len(loose), strict=False))
        elif order and len(order) == len(own):
            names |= {label: name for level, name in zip(order, own, strict=True) for label in level}
        else:
            refusal = f"{listing(list(answer))} does not give each set of runs one of the study's levels."
    unplaced = [label for label in loose if not names[label]]
    for place, label in enumerate(reversed([label for level in _suggested(loose) for label in level])):
        names[label] = names[label] or own[max(0, len(own) - 1 - place)]
    choices = tuple(LevelChoice(label, name or label) for label, name in names.items())
    if not loose:
        return choices, None
    what = ", ".join(f"{each.shown} ({_size(each)})" for each in loose.values())
    text = f"Which level of the study is {what}?" if len(loose) == 1 else f"Which level is each of {what}, in turn?"
    options = {level.name: counted(len(level), "run") for level in study.levels} | {
        TEST: "fine runs, only to score against"
    }
    suggested = tuple(names[label] for label in loose)
    subjects = tuple(each.shown for each in loose.values())
    return choices, Question("levels", text, options, suggested, bool(unplaced or refusal), refusal, subjects=subjects)


def _level_of(label: str, runs: RunSet, study: Study) -> str:
    """The level that the study itself settles, by its name, its number or its mesh's size; else ""."""
    names = [level.name for level in study.levels]
    spellings = {label, runs.shown, f"{runs.heading} {runs.shown}"}
    found = [name for name in names if name in spellings]
    found = found or [each.name for each in study.fidelities if spellings.intersection(each.aliases)]
    found = found or [name for name in names if label in words.RANKS and words.level_label(name) == label]
    aliases = {"coarse": names[0], "fine": names[-1]}
    # Where the first files had numbers of their own, level 1 may be the coarse one.
    numbered = any(words.level_number(words.level_label(name)) not in (None, at) for at, name in enumerate(names))
    numbered |= any(note.kind == RENUMBERED for note in study.remarks)
    if runs.heading in ("", "level", "lvl", *_COUNTING_UP) and not numbered:
        aliases |= {f"level {index}": name for index, name in enumerate(names)}
    if found or label in aliases:
        return found[0] if found else aliases[label]
    if label in words.RANKS or (runs.heading and not runs.by_points and len(names) == 1):
        return ""
    sizes = [
        {len(own.mesh or ()) for each in level.repeats for own in each[0].outputs.values()} for level in study.levels
    ]
    fits = [name for name, own in zip(names, sizes, strict=True) if len(names) == 1 or runs.points in own]
    return fits[0] if len(fits) == 1 else ""
