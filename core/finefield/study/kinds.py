"""Declaring what kind each input is."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from finefield.digits import exact
from finefield.errors import FinefieldError
from finefield.study.arrays import listing
from finefield.study.choices import MAX_CHOICES, are_words, coded, merged
from finefield.study.inputs import Input
from finefield.study.space import InputSpace

KINDS = ("continuous", "log", "integer", "choice")  # and "listed", which is declared by its values
MAX_VALUES = 1_000
_SPELLINGS = {
    "logarithmic": "log",
    "linear": "continuous",
    "int": "integer",
    "whole numbers": "integer",
    "auto": "",
    "categorical": "choice",
}


def declaring(
    declared: Sequence[Input], space: InputSpace, runs: np.ndarray, kinds: Mapping[str, Any]
) -> tuple[Input, ...]:
    """The inputs with these kinds. `space` holds the designs of the `runs`."""
    return tuple(
        _as(each, held, column, kinds[each.name]) if each.name in kinds else each
        for each, held, column in zip(declared, space.inputs, runs.T, strict=True)
    )


def _as(each: Input, held: Input, runs: np.ndarray, given: Any) -> Input:
    entries = _entries(given)
    if entries is not None and (each.words or are_words(np.array(entries, dtype=object))):
        if held.low <= held.high and not each.words:
            raise FinefieldError(
                f"'{each.name}' holds numbers, so its values cannot be {listing(list(map(str, entries)))}."
            )
        codes, words = coded(np.array(entries, dtype=object))
        values = tuple(np.unique(codes[np.isfinite(codes)]).tolist())
        return replace(each, kind="choice", values=values, words=merged(each.name, each.words, words))
    if entries is not None:
        return replace(each, kind="listed", values=_values(each.name, entries), log=None, order=())
    word = str(given or "").strip().lower()
    if (kind := _SPELLINGS.get(word, word)) not in ("", *KINDS):
        raise FinefieldError(f"'{given}' is no kind for '{each.name}'. Give {listing(KINDS)}, or a list of values.")
    if each.words:
        if kind not in ("", "choice"):
            raise FinefieldError(f"'{each.name}' holds words, such as '{each.words[0]}', so it can only be a choice.")
        return each
    if kind == "choice":
        if not 0 < (count := len({*each.values, *runs.tolist()})) <= MAX_CHOICES:
            raise FinefieldError(
                f"As a choice, '{each.name}' would have {count:,} values, and it needs 1 to {MAX_CHOICES}. "
                + "With no runs yet, list them by name." * (not count)
            )
        return replace(each, kind=kind, log=None)
    if kind == "log" and held.low <= 0:
        raise FinefieldError(
            f"'{each.name}' cannot be logarithmic, since it goes down to {exact(held.low)}. "
            "Keep its range above zero, or set those runs aside."
        )
    if kind == "integer" and held.low <= held.high and np.ceil(held.low - 1e-9) > held.high + 1e-9:
        raise FinefieldError(f"'{each.name}' cannot be an integer, since its range holds no whole number.")
    return replace(each, kind=kind, values=(), log=None, order=())


def _entries(given: Any) -> list[Any] | None:
    """A list, or one that was typed: `2, 2.5, 3`, or with decimal commas `2; 2,5; 3`."""
    if not isinstance(given, str):
        return list(given) if isinstance(given, Iterable) else None
    if ";" in given:
        return [re.sub(r"^([-+]?\d*),(\d+)$", r"\1.\2", part.strip()) for part in given.split(";") if part.strip()]
    return [part.strip() for part in given.split(",") if part.strip()] if "," in given else None


def _values(name: str, entries: Sequence[Any]) -> tuple[float, ...]:
    try:
        values = np.unique([float(entry) for entry in entries])
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if not (np.isfinite(values).all() and 0 < len(values) <= MAX_VALUES):
        raise FinefieldError(f"List the values of '{name}' as 1 to {MAX_VALUES:,} numbers, such as 2, 2.5, 4.")
    return tuple(values.tolist())


def outline(each: Input) -> dict[str, Any]:
    """An input, for a script."""
    if each.is_choice:
        return {"unit": each.unit, "kind": "choice", "values": each.written(np.array(list(each.labels))).tolist()}
    kind = each.kind or ("log" if each.log else "continuous")
    return {"unit": each.unit, "low": each.low, "high": each.high, "kind": kind} | (
        {"values": each.values} if each.values else {}
    )


def spelt(each: Input) -> str:
    """A declaration as it would be typed."""
    if not each.values or (each.is_choice and not each.words):
        return each.kind
    return ", ".join(each.labels.values()) + "," * (len(each.values) == 1)


def described(each: Input) -> str:
    """An input's kind, for a table."""
    if each.values:
        return f"{'a choice' if each.is_choice else 'one'} of {', '.join(each.labels.values())}"
    if each.kind == "integer":
        return "whole numbers"
    return "logarithmic" if each.log else "continuous"
