"""Quantities that have names. A study keeps their definitions, and a name may stand wherever a quantity may."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from finefield.errors import FinefieldError
from finefield.quantities import parsing, tree
from finefield.quantities.quantity import Quantity
from finefield.study import Study
from finefield.study.arrays import listing

if TYPE_CHECKING:
    from finefield.emulators import Emulator

Owner = TypeVar("Owner", Study, "Emulator")

MAX_NAME = 60
_NAME = re.compile(r"[^\W\d]\w*(?:[ -]\w+)*")
# Functions, and the columns that tables of results put beside a quantity's own.
_RESERVED = re.compile(
    "|".join(
        [
            *tree.REDUCTIONS,
            "abs",
            "design",
            "feasible",
            "extrapolated",
            "may fail",
            "confirmed",
            "knee",
            ".* (std|low|high)",
        ]
    )
)


def define(item: Owner, quantities: Mapping[str, str | None]) -> Owner:
    """Give names to quantities. A name may then stand wherever a quantity may. See docs/quantities.md.

    Parameters
    ----------
    item
        A study or an emulator.
    quantities
        By name, as {"Spread": "max(T) - min(T)"}. A definition may use other names. A name that exists is redefined,
        and None removes one.

    Returns
    -------
    Study or Emulator
        A new one, with the names. Nothing is retrained.

    Examples
    --------
    >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
    >>> ff.define(study, {"Gain": "y - x1"}).quantities
    {'Gain': 'y - x1'}
    """
    study = item if isinstance(item, Study) else item.study
    if not isinstance(quantities, Mapping):
        raise FinefieldError("Give the quantities by name, as {'Spread': 'max(T) - min(T)'}.")
    given = {" ".join(str(name).split()): text for name, text in quantities.items()}
    names = {name: text for name, text in (study.quantities | given).items() if text is not None}
    for name in (name for name, text in given.items() if text is None):
        if name not in study.quantities:
            known = f"The names are {listing(list(study.quantities))}." if study.quantities else "None has a name yet."
            raise FinefieldError(f"There is no quantity called '{name}'. {known}")
        if users := [other for other in names if name in parsing.used(names[other], study, study.quantities)]:
            raise FinefieldError(f"'{name}' is part of {listing(users)}. Remove or redefine that first.")
    named = study.with_quantities(names)
    for name in (name for name in given if name in names):
        _check_name(name, study)
        Quantity.of(names[name], named)
    return named if isinstance(item, Study) else item.following(named)


def _check_name(name: str, study: Study) -> None:
    if not _NAME.fullmatch(name) or len(name) > MAX_NAME:
        raise FinefieldError(
            f"'{name[:MAX_NAME]}' cannot name a quantity. Use up to {MAX_NAME} letters, digits, spaces and hyphens, "
            "starting with a letter. Its unit is worked out, so leave that off."
        )
    if name not in study.quantities and (
        _RESERVED.fullmatch(name) or name in (*study.outputs, *study.former) or _readable(name, study)
    ):
        raise FinefieldError(f"'{name}' already has a meaning here. Choose another name.")


def _readable(text: str, study: Study) -> bool:
    with suppress(FinefieldError):
        parsing.parse(text, study)
        return True
    return False


def named_quantities(study: Study) -> list[str]:
    """The names that can be used. One whose input or output has gone is kept in the study, but not offered."""
    return [name for name in parsing.definitions(study) if _readable(name, study)]


def magnitudes(study: Study) -> dict[str, str]:
    """The text for each vector field's magnitude and each tensor's von Mises value, with one of its components."""
    firsts = {name: next(iter(components.values())) for name, components in study.vectors.items()}
    texts = {f"{kind}({parsing.quote(name)})": own for name, own in firsts.items() for kind in ("norm", "mises")}
    return {text: own for text, own in texts.items() if not study.is_scalar(own) and _readable(f"max({text})", study)}


def usual_quantities(study: Study) -> list[str]:
    """The named quantities, then each scalar output, and each field's mean and extremes, and any size that varies."""
    texts = named_quantities(study)
    for output in study.outputs:
        kinds = [
            "mean",
            "max",
            "min",
            *(kind for kind in ("volume", "duration") if f"{kind}({output})" in study.summaries),
        ]
        name = parsing.quote(output)
        texts += [name] if study.is_scalar(output) else [f"{kind}({name})" for kind in kinds]
    return texts
