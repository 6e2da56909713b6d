"""Telling a run table's inputs from its results, when nothing marks the boundary."""

from collections.abc import Collection, Mapping
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.stats import rankdata

from finefield.io.importing import sentinels, words

_RESULT_WORDS = {"output", "result", "objective", "response", "maximum", "minimum", "average", "error", "residual"}


def results_among(
    columns: Mapping[str, np.ndarray], inputs: Collection[str], cautious: bool, leading: Collection[str] = ()
) -> set[str]:
    """The columns that are results. Inputs come first and are chosen freely; results follow from them.

    `inputs` are already known. `cautious` asks for near proof, for a table whose results are mainly in other files.
    Among the `leading` columns, which come before any known result, an input may follow a derived number.
    """
    chosen = [values for name, values in columns.items() if name in inputs]
    results: set[str] = set()
    for name, values in columns.items():
        if name in inputs:
            continue
        values = sentinels.cleared(values)
        if np.iscomplexobj(values) or np.isnan(values).all():
            is_result = True
        elif not chosen:
            is_result = False
        elif results and not cautious and name not in leading:
            is_result = not (_is_stepped(values) and _designs([*chosen, values]) > 1.1 * _designs(chosen))
        elif _designs([values]) == 1:
            is_result = False
        elif cautious:
            is_result = _explained(chosen, values) > 0.99
        else:
            is_result = _follows(name, values, chosen, last=name == list(columns)[-1])
        if is_result:
            results.add(name)
        else:
            chosen.append(values)
    return results


def level_dependent(coarse: pd.DataFrame, fine: pd.DataFrame) -> set[str]:
    """Results, in whatever column order: where two levels share designs, the columns that they do not share."""
    names = [name for name in fine if name in coarse and fine[name].dtype.kind == coarse[name].dtype.kind == "f"]
    shared = [name for name in names if np.isin(fine[name], coarse[name]).mean() > 0.6]
    if not shared or len(fine) < 3 or coarse[shared].duplicated().mean() > 0.1:
        return set()
    twins = fine[names].merge(coarse[names].drop_duplicates(shared), on=shared)
    return set(names) - set(shared) if len(twins) > 0.6 * len(fine) else set()


def _follows(name: str, values: np.ndarray, inputs: list[np.ndarray], last: bool) -> bool:
    if _RESULT_WORDS.intersection(words.tokens(name)):
        return True
    if _designs([*inputs, values]) > 1.25 * _designs(inputs):
        return False
    steps = [_designs([column]) for column in inputs]
    crossed = all(_designs([column, values]) > count for column, count in zip(inputs, steps, strict=True))
    if (crossed or not last) and _is_stepped(values) and _designs([values]) <= max(steps):
        return False  # a further factor of a fractional plan, or one that was swept together with another
    swept = max(steps) <= len(values) / 2
    return swept or _explained(inputs, rankdata(values, nan_policy="omit")) > 0.6


def _designs(columns: list[np.ndarray]) -> int:
    """The number of different rows."""
    return len(pd.DataFrame(np.column_stack(columns)).drop_duplicates())


def _is_stepped(values: np.ndarray) -> bool:
    """Whether a column takes a few values again and again, as in a sweep."""
    return 1 < _designs([values]) <= len(values) / 2


def _explained(inputs: list[np.ndarray], values: np.ndarray) -> float:
    """The share of a column's variance that a line or quadratic in the inputs predicts, leaving each row out."""
    x = np.column_stack(inputs)
    usable = np.isfinite(x).all(axis=1) & np.isfinite(values)
    x, y = x[usable], values[usable]
    if len(y) < x.shape[1] + 5 or not np.ptp(y):
        return 0.0
    x = (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1)
    terms = [np.ones(len(y)), *x.T]
    choices = [terms]
    if len(terms) ** 2 < min(1.5 * len(y), 400):
        choices.append([a * b for a, b in combinations_with_replacement(terms, 2)])
    best = 0.0
    for choice in choices:
        basis = orth(np.column_stack(choice))
        errors = (y - basis @ (basis.T @ y)) / np.maximum(1 - np.square(basis).sum(axis=1), 1e-9)
        best = max(best, 1 - float(np.mean(errors**2) / y.var()))
    return best
