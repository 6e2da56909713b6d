"""One name and one unit for each thing, whatever each file calls it."""

import re
import unicodedata

import numpy as np
import pandas as pd

from finefield.errors import FinefieldError
from finefield.io.importing.recipe import Kind, Recipe

_METRES = {"km": 1e3, "m": 1.0, "dm": 0.1, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9}
_METRES |= {"in": 0.0254, "inch": 0.0254, "ft": 0.3048, "mil": 2.54e-5, "micron": 1e-6}


def spelling(unit: str) -> str:
    """Equal for `W/m²` and `W/m^2`, `µm` and `um`, `°C` and `degC`."""
    plain = unicodedata.normalize("NFKC", unit).replace("μ", "u").replace("°", "deg").replace("**", "")
    plain = plain.translate(dict.fromkeys(map(ord, "^*·"), None) | {ord("−"): "-"}).strip()
    if plain.isupper() and plain.lower() in _METRES:
        return plain.lower()
    # Letter case matters only in a prefix, such as the M of MW, and between seconds and siemens.
    return re.sub(
        r"(?<![A-Za-z])(M(?=[A-Za-z])(?!(?i:in|ol))|S(?![A-Za-z]))|[A-Z]", lambda at: at[1] or at[0].lower(), plain
    )


def is_length(unit: str) -> bool:
    return spelling(unit) in _METRES


def conversion(unit: str, target: str) -> float | None:
    """The factor from `unit` to `target`, or None if they differ and are not both lengths."""
    if not unit or not target or spelling(unit) == spelling(target):
        return 1.0
    return _METRES[spelling(unit)] / _METRES[spelling(target)] if is_length(unit) and is_length(target) else None


class Names:
    """Translates what is found in the files into the study's names and units."""

    def __init__(self, recipe: Recipe) -> None:
        self._names = {(each.kind, each.found): each.name.strip() or each.found for each in recipe.variables}
        self._units: dict[tuple[Kind, str], str] = {}
        self._complex_part = recipe.complex_part
        self.converted: dict[str, None] = {}  # sentences, each once
        for each in recipe.variables:
            key = each.kind, self.name(each.kind, each.found)
            self._units[key] = self._units.get(key) or each.unit

    def name(self, kind: Kind, found: str) -> str:
        return self._names.get((kind, found), found)

    def unit(self, kind: Kind, name: str) -> str:
        return self._units.get((kind, name), "")

    def convert(self, kind: Kind, found: str, values: np.ndarray, unit: str, source: str) -> np.ndarray:
        """Real numbers in the study's unit. A file that states no unit is taken to use that one."""
        if values.dtype.kind not in "biufc":
            raise FinefieldError(
                f"{source}: '{found}' holds text, such as '{_first_text(values)}', where numbers are needed. "
                "Correct it in the file, or mark it as ignored."
            )
        if np.iscomplexobj(values):
            values = self._real(values, f"{source}: '{found}'")
        name = self.name(kind, found)
        target = self._units[kind, name] = self.unit(kind, name) or unit
        factor = conversion(unit, target)
        if factor == 1:
            return values
        if factor is None:
            raise FinefieldError(
                f"{source}: '{found}' is in {unit}, but the study has '{name}' in {target}. "
                "Only lengths are converted. Export every file in the same unit."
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
