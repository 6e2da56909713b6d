"""One name and one unit for each thing, whatever each file calls it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
import pandas as pd

from finefield import units
from finefield.errors import FinefieldError
from finefield.io.importing.files import Group
from finefield.io.importing.recipe import FileChoices, Kind, Recipe
from finefield.io.importing.variables import found_in, found_name
from finefield.study import Study, choices


class Names:
    """Translates what is found in the files into the study's names and units."""

    def __init__(self, recipe: Recipe, study: Study | None = None) -> None:
        # Units that the user has corrected in the study. Files that still state them are not converted.
        self._wrong = {each.name: each.unit_aliases for each in study.declared} if study else {}
        self._wrong |= {each.name: each.unit_aliases for each in study.output_types} if study else {}
        self._names = {(each.kind, each.found): each.name.strip() or each.found for each in recipe.variables}
        self._units: dict[tuple[Kind, str], str] = {}
        self._stated = {(e.kind, e.found): e.file_unit for e in recipe.variables if e.file_unit is not None}
        self._sources: dict[tuple[Kind, str, bool], set[str]] = defaultdict(set)  # by whether they state the unit
        self._complex_part = recipe.complex_part
        self.converted: dict[str, None] = {}  # sentences, each once
        self.locations: dict[str, Literal["nodes", "cells", ""]] = {}  # by output, where the files say
        self.words = {each.name: list(each.words) for each in study.declared if each.words} if study else {}
        self._numeric = set(study.input_names) - set(self.words) if study else set()
        for each in recipe.variables:
            key = each.kind, self.name(each.kind, each.found)
            self._units[key] = self._units.get(key) or each.unit

    def name(self, kind: Kind, found: str) -> str:
        return self._names.get((kind, found), found)

    def unit(self, kind: Kind, name: str) -> str:
        return self._units.get((kind, name), "")

    def omits(self, kind: Kind, name: str, sources: Collection[str]) -> bool:
        """Whether a run from these files came with no unit for something. One file may give that for all runs."""
        stating, bare = (self._sources.get((kind, name, each), set()) for each in (True, False))
        return bool(bare) and (not stating or (stating.isdisjoint(sources) and not bare.isdisjoint(sources)))

    @property
    def taken_on_trust(self) -> set[tuple[Kind, str]]:
        """What has a unit, though some file states none."""
        return {(kind, name) for kind, name, stated in self._sources if not stated and self.unit(kind, name)}

    def derived(self, name: str, output: str) -> str:
        """`name`, which is a mode of `output`, and so has its unit and location."""
        self._units["output", name], self.locations[name] = self.unit("output", output), self.locations.get(output, "")
        return name

    def check_distinct(self, parts: Mapping[Group, FileChoices]) -> None:
        """Refuse one name for two things that stand in the same file, since one would overwrite the other."""
        for group in parts:
            seen: dict[tuple[bool, str], str] = {}
            for each in found_in(group, parts):
                name = self.name(each.kind, each.found)
                if (first := seen.setdefault((each.kind == "axis", name), each.found)) != each.found:
                    raise FinefieldError(
                        f"{group.label}: '{first}' and '{each.found}' would both be called '{name}'. "
                        "Give each a name of its own."
                    )

    def find_choices(self, parts: Mapping[Group, FileChoices]) -> None:
        """An input that is words in one file is a choice in all, though another may have only such names as 316."""
        for group, part in parts.items():
            for column in (c for item in group.items for c in item.columns if part.columns.get(c.name) == "input"):
                name = self.name("input", found_name(column.name, part))
                if name not in (*self._numeric, *self.words) and choices.are_words(column.values):
                    self.words |= {} if choices.name_the_runs(column.values) else {name: []}

    def codes(self, name: str, cells: np.ndarray) -> np.ndarray:
        """A choice's cells as they stand in designs. Its words are kept."""
        codes, words = choices.coded(cells)
        self.words[name] = list(dict.fromkeys((*self.words[name], *words)))
        return codes

    def convert(self, kind: Kind, found: str, values: np.ndarray, unit: str, source: str) -> np.ndarray:
        """Real numbers in the study's unit. A file that states no unit is taken to use that one."""
        if values.dtype.kind not in "biufc":
            raise FinefieldError(
                f"{source}: '{found}' holds text, such as '{_first_text(values)}', where numbers are needed. "
                "Correct it in the file, or mark it as ignored."
            )
        if np.iscomplexobj(values):
            values = self._real(values, f"{source}: '{found}'")
        name, unit = self.name(kind, found), self._stated.get((kind, found), unit)
        self._sources[kind, name, bool(unit)].add(source)
        target = self._units[kind, name] = self.unit(kind, name) or unit
        factor = 1.0 if kind != "axis" and unit in self._wrong.get(name, ()) else units.factor(unit, target)
        if factor == 1:
            return values
        if factor is None:
            raise FinefieldError(
                f"{source}: '{found}' is in {unit}, but the study has '{name}' in {target}. "
                "No factor turns one into the other. Export every file in one unit or, if the file's is wrong, "
                "correct it (--file-unit)."
            )
        self.converted[f"'{name}' was converted from {unit} to {target}."] = None
        return values * factor

    def _real(self, values: np.ndarray, what: str) -> np.ndarray:
        if self._complex_part == "magnitude":
            return np.abs(values)
        if self._complex_part == "imaginary":
            return values.imag
        if self._complex_part == "real" or not values.imag.any():
            return values.real
        raise FinefieldError(f"{what} is complex. Choose its magnitude, real or imaginary part (--complex).")


def _first_text(values: np.ndarray) -> str:
    """The cell most likely to be at fault: one that is neither blank nor a number."""
    cells = pd.Series(values.ravel()).astype(str)
    odd = cells[pd.to_numeric(cells, errors="coerce").isna() & (cells != "")]
    return str(next(iter(odd), ""))[:40]
