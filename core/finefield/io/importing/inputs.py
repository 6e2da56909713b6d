"""Which columns are inputs: as the files state, as the user answers, or else as a question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import pandas as pd

from finefield.io.formats import PointData, Table
from finefield.io.importing import resolution, roles, uses, words
from finefield.io.importing.files import Group
from finefield.io.importing.known import Known
from finefield.io.importing.layouts import Layout, lay_out
from finefield.io.importing.questions import Question
from finefield.io.importing.recipe import FileChoices, Role
from finefield.io.importing.suggestion import is_plan, likely_results, suggested_inputs
from finefield.study.arrays import listing

Roles = dict[Group, dict[str, Role]]


@dataclass(frozen=True)
class Columns:
    """The files that are read by their columns, each with the user's choices for it."""

    chosen: Mapping[Group, FileChoices]
    has_values: bool  # whether bare arrays beside them hold results
    complete: bool = True  # whether they must give a whole study, rather than just be described

    def settle(self, known: Known, answer: Sequence[str] | None) -> tuple[Roles, Question | None]:
        """Every column's role, and the question that they rest on, if any."""
        stated = known if known.closed else self._stated(known)
        layouts = self._layouts(stated)
        inputs, question = ((), None) if stated.closed else self._open(layouts, stated)
        names = self._names()
        answer = answer and [_column(word, names) for word in answer]
        if unknown := [word for word in answer or () if not any(map(Known((word,)).is_input, names))]:
            refusal = f"The files have no column called {listing(unknown)}."
            question = replace(question or self._question(list(names), [*stated.inputs, *inputs]), refusal=refusal)
        elif answer:
            question = question and replace(question, answer=tuple(answer), open=False)
            given = known.with_inputs(answer, closed=True)
            return self._roles(self._layouts(given), given, answered=True), question
        if question is not None:
            given = known.with_inputs(question.answer, closed=True)
            return self._roles(self._layouts(given), given, answered=True), question
        return self._roles(layouts, stated.with_inputs(inputs), answered=False), None

    def _names(self) -> dict[str, None]:
        """Whatever could be an input."""
        columns = (getattr(group.first.data, "parameters", group.first.columns) for group in self.chosen)
        slots = [slot.name for group in self.chosen for slot in group.slots]
        return dict.fromkeys([*slots, *(column.name for each in columns for column in each)])

    def _stated(self, known: Known) -> Known:
        """The inputs that formats, headings and names state. A sweep or a list of inputs states all of them."""
        for group, part in self.chosen.items():
            data, own = group.first.data, part.columns
            names = [slot.name for slot in group.slots if roles.is_assigned(slot)]
            whole = []
            if isinstance(data, PointData):
                found = [name for name, role in roles.point_roles(data, known, False).items() if role == "input"]
                names += found
                columns = [column for item in group.items for column in item.columns if column.name in found]
                whole = found if len({(c.name, value) for c in columns for value in c.values}) > len(found) else []
            elif isinstance(data, Table):
                whole = [column.name for column in data.columns if column.role == "input"] or _of_run_sheet(data)
            listed = [name for name in (*names, *whole) if own.get(name, "input") == "input"]
            known = known.with_inputs([*listed, *part.having("input")], closed=bool(set(whole) & set(listed)))
        return known

    def _layouts(self, known: Known) -> dict[Group, Layout]:
        tables = [group for group in self.chosen if isinstance(group.first.data, Table)]
        axes = {group: sum(map(bool, map(roles.place_role, group.first.columns))) for group in tables}
        lists = any(not axes[g] or any(roles.counts_runs(c.name) for c in g.first.columns) for g in tables)
        alone = len({(group.first.columns[0].name, group.slots) for group in tables}) == 1 and not tables[0].slots
        alone &= self.complete and not known.inputs and not known.closed
        layouts = {}
        for group in tables:
            elsewhere = bool(known.inputs) or lists or (not self.complete and axes[group] > 1)
            layouts[group] = lay_out(group, self.chosen[group].columns, known, elsewhere, alone)
        for group in self.chosen.keys() - tables:
            data = group.first.data
            own = roles.point_roles(data, known, False) if isinstance(data, PointData) else {}
            swept = any(own.get(column.name) == "input" and len(column.changes) > 1 for column in group.first.columns)
            layouts[group] = Layout(own | self.chosen[group].columns, one_run=not swept)
        return {group: layouts[group] for group in self.chosen}

    def _open(self, layouts: Mapping[Group, Layout], known: Known) -> tuple[Sequence[str], Question | None]:
        """The further inputs that the layout of the files settles, or else the question."""
        tables = {g: layout for g, layout in layouts.items() if len(layout.numbers.columns) and not layout.one_run}
        plans = {group: layout for group, layout in tables.items() if uses.own_words(group) & words.PLAN_WORDS}
        others = {name for group in tables.keys() - plans for name in tables[group].numbers}
        apart = bool(plans) and bool(others - {name for layout in plans.values() for name in layout.numbers})
        tables = plans if apart else tables
        in_names = [] if tables else self._in_names(layouts, known)
        if not tables and not in_names and not known.inputs:
            tables = {group: layout for group, layout in layouts.items() if len(layout.numbers.columns)}
        if in_names:
            names = [*known.inputs, *(slot.name for slot in in_names)]
            return names, self._question(names, names) if any(map(roles.is_doubtful, in_names)) else None
        places = list(dict.fromkeys(name for layout in layouts.values() for name in layout.places))
        if not tables:
            return (), self._question([*known.inputs, *places], known.inputs) if places else None
        numbers = pd.concat([layout.numbers for layout in tables.values()], ignore_index=True)
        names = list(numbers)
        # Results are elsewhere if they are fields, or in files of another kind. A table's other results tell nothing.
        beside = apart or self.has_values
        beside |= any(each.has_results and (g not in tables or each.leading) for g, each in layouts.items())
        beside |= any("field" in each.roles.values() or "time" in each.roles.values() for each in tables.values())
        beside |= any(each.one_run and g not in tables for g, each in layouts.items())
        pairs = not beside and all(_is_pair(group, layout, names[0]) for group, layout in tables.items())
        if not places and not known.inputs and (len(names) == 1 or pairs):
            return names[:1], None
        shown = not places and set(names) <= {name for layout in tables.values() for name in layout.inputs}
        if beside and (shown or all(uses.own_words(group) & words.INPUT_WORDS for group in tables)):
            return names, None
        if beside:
            results = set().union(*(likely_results(layout.numbers) for layout in tables.values()))
            results |= likely_results(numbers) if known.inputs or len(tables) > 1 else set()
            if not results and not places and _at_several_levels(layouts, tables) and is_plan(numbers):
                return names, None
            shares = any("input" in layout.roles.values() for layout in tables.values())
            suggested = [
                name for name in names if name not in results and not (shares and not plans and name == names[-1])
            ]
        else:
            named = any(layout.has_results for layout in tables.values())
            suggested = suggested_inputs(numbers, needs_result=not named and (self.complete or len(names) == 2))
        sizes = [] if beside else [slot.name for g in tables for slot in g.slots if resolution.is_size(slot.name)]
        given = [name for name in known.inputs if name not in sizes]
        suggested = [name for name in suggested if not _is_remark(numbers[name])]
        return (), self._question([*known.inputs, *names, *places], [*given, *suggested], list(tables))

    def _in_names(self, layouts: Mapping[Group, Layout], known: Known) -> list[roles.Slot]:
        """The numbers in files' names, such as `Re100`, that nothing else explains."""
        if any("input" in each.roles.values() and "key" in each.roles.values() for each in layouts.values()):
            return []
        found = []
        for group, layout in layouts.items():
            own = roles.slot_roles(group, layout.roles, known, layout.one_run, False) | self.chosen[group].columns
            found += [slot for slot in group.slots if own[slot.name] is None]
        return [slot for slot in found if not (known.inputs and roles.is_count(slot))]

    def _question(self, names: Sequence[str], suggested: Sequence[str], groups: Sequence[Group] = ()) -> Question:
        where = listing([group.label for group in groups or self.chosen], 3)
        text = f"Which of the numbers in {where} are inputs, which you set for each run? The others are results."
        options = dict.fromkeys(names, "")
        for slot in (slot for group in self.chosen for slot in group.slots if slot.name in options):
            texts = list(dict.fromkeys(slot.texts))
            options[slot.name] = f"in the names: {', '.join(texts[:3])}{', ...' * (len(texts) > 3)}"
        return Question("inputs", text, options, tuple(dict.fromkeys(suggested)))

    def _roles(self, layouts: Mapping[Group, Layout], known: Known, answered: bool) -> Roles:
        found = {}
        for group, layout in layouts.items():
            own = dict(layout.roles)
            if isinstance(group.first.data, PointData):
                own = roles.point_roles(group.first.data, known, answered)
            for name in layout.numbers:
                numbers_modes = words.tokens(name) in (("mode",), ("mode", "number")) and "key" not in own.values()
                is_input = known.is_input(name, list(layout.numbers))
                remark = _is_remark(layout.numbers[name]) and name not in known.scalars
                own[name] = "input" if is_input else "key" if numbers_modes else "ignored" if remark else "scalar"
            own = {name: own[name] for name in (*(c.name for c in group.first.columns), *own) if name in own}
            slots = roles.slot_roles(group, own, known, layout.one_run, answered)
            spare = [name for name, role in slots.items() if role is None]
            slots |= dict.fromkeys(spare[-1:] if "key" not in slots.values() else (), "key")
            found[group] = own | {name: role or "ignored" for name, role in slots.items()}
        alike = len({frozenset(c.name for c in group.first.columns) for group in found}) == 1
        if not known.inputs and not self.has_values and (alike or not self.complete):  # a sweep of time or frequency
            for group in (group for group in found if len(group.items) == 1):
                found[group] = {name: "input" if role == "time" else role for name, role in found[group].items()}
        return found


def _at_several_levels(layouts: Mapping[Group, Layout], tables: Mapping[Group, Layout]) -> bool:
    """Whether one table's rows each serve the result files of several levels. A result would differ between them."""
    if len(tables) > 1 or any("level" in layout.roles.values() for layout in tables.values()):
        return False
    runs: dict[str, set[tuple[str, ...]]] = {}
    for group in layouts.keys() - tables:
        runs.setdefault(words.level_in(group.segments), set()).update(zip(*(s.texts for s in group.slots), strict=True))
    return any(runs[one] & runs[other] for one, other in combinations(filter(None, runs), 2))


def _is_remark(values: pd.Series) -> bool:
    """A mesh's number of cells, or a spreadsheet's number for a date, is seldom an input and no result."""
    name = str(values.name)
    return "date" in words.tokens(name) or resolution.counts_a_mesh(name, values.to_numpy())


def _is_pair(group: Group, layout: Layout, first: str) -> bool:
    """Whether a table has just the column `first` and a result, with no coordinate or time."""
    names = list(layout.numbers)
    places = any(roles.place_role(column) for column in group.first.columns if column.name in names)
    return names[0] == first and len(names) == 2 - layout.has_results and not places


def _of_run_sheet(table: Table) -> list[str]:
    """Our own run sheets have their inputs between the run's name and the columns `level` and `level_name`."""
    names = [column.name.rstrip("_") for column in table.columns]
    end = next((place for place in range(1, len(names)) if names[place : place + 2] == ["level", "level_name"]), 0)
    return [
        column.name
        for column in table.columns[:end]
        if not roles.counts_runs(column.name) and (column.numeric or column is not table.columns[0])
    ]


def _column(word: str, names: Mapping[str, None]) -> str:
    """A column may be named with its unit, and one with no heading by its number."""
    bare = word.rpartition(" (")[0] or word.rpartition(" [")[0]
    return next((name for name in (word, bare, f"column {word}") if name in names), word)
