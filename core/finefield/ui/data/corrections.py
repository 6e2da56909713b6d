"""Tables in which the user corrects what was proposed."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from finefield.digits import together
from finefield.io.importing import Draft, Files, Recipe, overview
from finefield.io.importing.files import Group
from finefield.io.importing.questions import Topic
from finefield.io.importing.recipe import ROLES, TEST, USES, FileChoices
from finefield.io.importing.variables import found_in
from finefield.study import Study
from finefield.ui import entry
from finefield.ui.data.questions import Form
from finefield.ui.data.tray import Tray
from finefield.ui.data.units import fellows

_ANY_LEVEL = "any"
_MOST_ROWS = 60
_SPACE = ("x", "y", "z")
_ENCODINGS = {
    "": "Automatic",
    "utf-8": "UTF-8",
    "cp1252": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp932": "Japanese (Shift-JIS)",
    "gb18030": "Simplified Chinese (GB18030)",
    "cp950": "Traditional Chinese (Big5)",
    "cp949": "Korean (EUC-KR)",
}
_Change = Callable[[Recipe, int, Mapping[str, Any]], Recipe]


@dataclass(frozen=True)
class Corrections:
    """`chosen` is the user's part of the draft's recipe. `study` is one that the runs will join."""

    tray: Tray
    files: Files
    chosen: Recipe
    draft: Draft
    study: Study | None

    @property
    def recipe(self) -> Recipe:
        return self.draft.recipe

    def _editor(self, name: str, table: pd.DataFrame, editable: Mapping[str, Any], *changes: _Change) -> None:
        # A key that follows the contents stops an edit from being applied again to other rows.
        key = f"{self.tray.key}.{name}.{hashlib.sha256(table.to_csv().encode()).hexdigest()[:12]}"

        def save() -> None:
            chosen = self.chosen
            for change, (row, cells) in product(changes, st.session_state[key]["edited_rows"].items()):
                chosen = change(chosen, int(row), table.iloc[int(row)].to_dict() | cells)
            self.tray.choose(chosen)

        fixed = [column for column in table if column not in editable]
        # Each edit draws the table afresh, which would scroll it back to its first row.
        height = "content" if len(table) <= _MOST_ROWS else "auto"
        options = {"hide_index": True, "height": height, "placeholder": ""}
        entry.editor(table, key, disabled=fixed, column_config=editable, on_change=save, **options)

    def files_table(self) -> None:
        table = overview.file_table(self.files, self.recipe)
        table["Level"] = table["Level"].replace("", _ANY_LEVEL)
        table.loc[[not _names_output(part) for part in self.recipe.parts], "Output"] = ""
        usual = [level.name for level in self.study.levels] if self.study else ["coarse", "middle", "fine"]
        levels = [*(each.found for each in self.recipe.levels), *table["Level"], *usual, TEST, _ANY_LEVEL]

        def change(chosen: Recipe, row: int, cells: Mapping[str, Any]) -> Recipe:
            part, old = self.recipe.parts[row], table.iloc[row]
            fields = {"Used as": "use", "Level": "level", "Output": "output"}
            new = {field: cells[column] for column, field in fields.items() if cells[column] != old[column]}
            new |= {"level": ""} if new.get("level") == _ANY_LEVEL else {}
            return chosen.with_part(part.files, part.item, **new)

        editable = {
            "Used as": st.column_config.SelectboxColumn(options=USES, required=True),
            "Level": st.column_config.SelectboxColumn(
                options=list(dict.fromkeys(levels)),
                required=True,
                help="“any”: the file serves every level, or a column or the run table gives each run's level.",
            ),
            "Output": st.column_config.TextColumn(
                help="What unnamed values are called, or whose coordinates these are."
            ),
        }
        self._editor("files", table, editable, change)

    def columns_table(self) -> None:
        self.encoding()
        pairs = zip(self.files.groups, self.recipe.parts, strict=True)
        tabular = {group.label: (group, part) for group, part in pairs if part.use == "columns"}
        if not tabular:
            st.caption("These files are bare arrays, with no columns to give roles to.")
            return
        group, part = tabular[st.selectbox("Columns of", list(tabular), key=f"{self.tray.key}.columns")]
        rows = [(name, *_sample(group, name, part), role) for name, role in part.columns.items()]
        table = pd.DataFrame(rows, columns=["Column", "First values", "Unit in the file", "Role"])

        def change(chosen: Recipe, row: int, cells: Mapping[str, Any]) -> Recipe:
            name, _, unit, role = rows[row]
            if cells["Role"] != role:
                # This answers the question too, so that no new suggestion changes the rows that were left alone.
                for asked in (each for each in self.draft.questions if each.topic == "inputs"):
                    if "input" in (role, cells["Role"]):
                        others = [each for each in chosen.answers.inputs or asked.answer if each != name]
                        chosen = chosen.answering(inputs=others if role == "input" else [*others, name])
                # The same column means the same thing in every level's file.
                for _, other in tabular.values():
                    if other.columns.get(name) == role and (other is part or not name.startswith("column ")):
                        chosen = chosen.with_part(other.files, other.item, columns={name: cells["Role"]})
            if (stated := cells["Unit in the file"] or "") != unit:
                chosen = chosen.with_part(part.files, part.item, units={name: stated.strip()})
            return chosen

        editable = {"Role": st.column_config.SelectboxColumn(options=ROLES, required=True), "Unit in the file": {}}
        self._editor(f"columns.{list(tabular).index(group.label)}", table, editable, change)
        st.caption(
            "An **input** is what you set. A **field** has a value at each point, a **scalar** one for the run. "
            "A **key** names the run, to join it to its files."
        )

    def names_table(self) -> None:
        variables = self.recipe.variables
        parts = dict(zip(self.files.groups, self.recipe.parts, strict=True))
        found = [each for group in parts for each in found_in(group, parts, self.study)]
        stated = [
            each.file_unit
            if each.file_unit is not None
            else ", ".join({f.unit: None for f in found if (f.kind, f.found) == (each.kind, each.found) and f.unit})
            for each in variables
        ]
        rows = [
            (each.kind, each.found, each.name, own or each.unit, "" if own in ("", each.unit) else each.unit)
            for each, own in zip(variables, stated, strict=True)
        ]

        def change(chosen: Recipe, row: int, cells: Mapping[str, Any]) -> Recipe:
            old, (*_, was, target) = variables[row], rows[row]
            unit, wanted = ((cells[column] or "").strip() for column in ("Unit", "Convert to"))
            new = replace(old, name=(cells["Name"] or old.found).strip())
            if (unit, wanted) != (was, target):
                alone = ", " not in unit  # else the files state several, and each stands
                new = replace(new, unit=wanted or (unit if alone else ""), file_unit=unit if alone else None)
                for twin in (each for each in variables if (each.kind, each.name) == (old.kind, old.name)):
                    chosen = chosen.with_variable(replace(twin, unit=new.unit))
            return chosen.with_variable(new)

        def share(chosen: Recipe, row: int, cells: Mapping[str, Any]) -> Recipe:
            if tuple(cells[column] or "" for column in ("Unit", "Convert to")) != rows[row][3:]:
                for other in _sharing_unit(rows, row):
                    chosen = change(chosen, other, {**cells, "Name": rows[other][2]})
            return chosen

        table = pd.DataFrame(rows, columns=["Kind", "In the files", "Name", "Unit", "Convert to"])
        # Sharing comes first, so that where several rows are pasted, each keeps what it was given.
        self._editor("names", table, {"Name": {}, "Unit": {}, "Convert to": {}}, share, change)
        st.caption(
            "Give two rows one name to pair them across levels. **Unit** says what the files' numbers are in, and "
            "changes none of them. **Convert to** does. One unit serves all of a vector's or tensor's components, and "
            "x, y and z where they have none."
        )

    def levels_table(self) -> None:
        levels = self.recipe.levels
        rows = [(each.found, each.name, place + 1, each.cost) for place, each in enumerate(levels)]
        table = pd.DataFrame(rows, columns=["In the files", "Name", "Order", "Cost"]).astype({"Cost": float})

        def change(chosen: Recipe, row: int, cells: Mapping[str, Any]) -> Recipe:
            cost = None if pd.isna(cells["Cost"]) else float(cells["Cost"])
            new = [each for each in levels if each is not levels[row]]
            new.insert(
                int(cells["Order"]) - 1, replace(levels[row], name=cells["Name"] or levels[row].found, cost=cost)
            )
            return replace(chosen, levels=tuple(new))

        editable: dict[str, Any] = {"Name": {}}
        if self.study is None:
            editable["Order"] = st.column_config.NumberColumn(
                min_value=1, step=1, required=True, help="Cheapest first."
            )
            editable["Cost"] = st.column_config.NumberColumn(min_value=1e-12, help="Of one run, such as in minutes.")
        self._editor("levels", table, editable, change)
        st.caption("Only the ratios of the costs matter, and only for choosing next runs. Unless given: 1, 10, 100.")

    def questions(self) -> None:
        """Ask what only the user can say, where the files call for it."""
        for question in self.draft.questions:
            Form(question, self.tray.key, partial(self._answer, question.topic)).show()
        items = [group.first for group in self.files.groups]
        arrays = [each for item in items for each in (item.data, *(column.values for column in item.columns))]
        if any(isinstance(array, np.ndarray) and np.iscomplexobj(array) for array in arrays):
            parts = {"magnitude": "Magnitude", "real": "Real part", "imaginary": "Imaginary part"}
            self._radio("The values are complex. Which part do you want?", "complex_part", parts)
        if any(map(_has_steps, self.files.groups, self.recipe.parts)):
            self._radio("Times or frequencies", "times", {"axis": "Keep all, as an axis", "last": "Keep the last"})

    def _answer(self, topic: Topic, answer: Sequence[str]) -> None:
        chosen = replace(self.chosen, levels=()) if topic == "levels" else self.chosen
        self.tray.choose(chosen.answering(**{topic: answer}))

    def encoding(self) -> None:
        key = f"{self.tray.key}.encoding.{self.chosen.encoding}"
        options = list(dict.fromkeys([*_ENCODINGS, self.chosen.encoding]))
        st.selectbox(
            "Encoding of text files",
            options,
            options.index(self.chosen.encoding),
            lambda name: _ENCODINGS.get(name, name),
            key,
            "Change it if the headings are garbled. Any other name that Python knows can be typed in.",
            lambda: self.tray.choose(replace(self.chosen, encoding=st.session_state[key] or "")),
            accept_new_options=True,
            width=360,
        )

    def _radio(self, label: str, field: str, options: Mapping[str, str]) -> None:
        now = getattr(self.recipe, field)
        key = f"{self.tray.key}.{field}.{now}"
        st.radio(
            label,
            list(options),
            list(options).index(now) if now in options else None,
            options.__getitem__,
            key,
            on_change=lambda: self.tray.choose(replace(self.chosen, **{field: st.session_state[key]})),
            horizontal=True,
        )

    def recipe_files(self) -> None:
        key = f"{self.tray.key}.recipe"

        def load() -> None:
            if upload := st.session_state[key]:
                self.tray.choose(Recipe.from_json(upload.getvalue(), upload.name))

        st.caption("A recipe holds these choices, and no results. Replay it on other files, here or in a script:")
        st.code("finefield import study.h5 FILES... --recipe recipe.json", language=None)
        with st.container(horizontal=True):
            st.download_button(
                "Download the recipe", self.recipe.to_json(), "recipe.json", key=f"{key}.save", on_click="ignore"
            )
            st.button("Undo my corrections", f"{key}.undo", on_click=self.tray.choose, args=(Recipe(),))
        st.file_uploader("Use a saved recipe", "json", key=key, on_change=load)


def _sharing_unit(rows: Sequence[tuple[str, ...]], row: int) -> list[int]:
    """The other rows of the table of names that take a unit typed in `row`. One with its own unit keeps that."""
    kind, _, name, *units = rows[row]
    alike = {place: each[2] for place, each in enumerate(rows) if each[0] == kind and list(each[3:]) == units}
    names = fellows(name, (each[2] for each in rows if each[0] == kind)) if kind == "output" else []
    if kind == "axis" and name in _SPACE and not any(units):
        names = [axis for axis in _SPACE if axis != name]
    return [place for place, each in alike.items() if each in names]


def _has_steps(group: Group, part: FileChoices) -> bool:
    """Whether there are times to choose among. A static solver stamps its one result with a time too."""
    names = part.having("time")
    columns = [column.values for item in group.items for column in item.columns if column.name in names]
    in_names = any(slot.name in names for slot in group.slots)
    return in_names or any((values != columns[0].flat[:1]).any() for values in columns)


def _names_output(part: FileChoices) -> bool:
    """Whether the part's output name has any effect."""
    unnamed = [name for name in part.having("field", "scalar") if name.startswith("column ") or name.endswith("*")]
    return part.use in ("values", "coordinates", "weights") or (part.use == "columns" and bool(unnamed))


def _sample(group: Group, name: str, part: FileChoices) -> tuple[str, str]:
    """A few values of a column, and its unit."""
    for column in group.first.columns:
        if column.name == name:
            first = column.values.flat[:3]
            cells = together(first) if first.dtype.kind in "iuf" else map(str, first)
            return ", ".join(cells), part.units.get(name, column.unit)
    for slot in group.slots:
        if slot.name == name:
            return f"{', '.join(slot.texts[:3])} (from the files' names or sizes)", part.units.get(name, slot.unit)
    return "numbered columns", part.units.get(name, "")
