"""Which of a table's numbers look like results. Mostly this only fills in the suggested answer to a question."""

import numpy as np
import pandas as pd

from finefield.io.importing import words

_FEWEST = 12  # runs
_KOLMOGOROV = 1.36  # which random draws from an even spread exceed one time in twenty


def likely_results(numbers: pd.DataFrame) -> set[str]:
    """The columns that are named like results, have gaps, or follow from the columns before them."""
    found: set[str] = set()
    for place, name in enumerate(numbers):
        values, before = numbers[name], numbers.iloc[:, :place].drop(columns=list(found))
        if values.dtype.kind == "c" or values.isna().any() or words.names_result(name):
            found |= {name} if place else set()
        elif place and 2 * values.nunique() > len(values) and _follows(values, before):
            found.add(name)
    return found


def suggested_inputs(numbers: pd.DataFrame, needs_result: bool) -> list[str]:
    """In a table that holds its own results, those come last."""
    results, names = likely_results(numbers), list(numbers)
    inputs = names[:-1] if needs_result else names[:]
    while inputs[1:] and (inputs[-1] in results or numbers[inputs[-1]].nunique() == 1):
        inputs.pop()
    # A constant between the inputs and the first result is a fixed input.
    rest = names[len(inputs) :]
    return inputs + rest[: next((place for place, name in enumerate(rest) if numbers[name].nunique() != 1), 0)]


def is_plan(numbers: pd.DataFrame) -> bool:
    """Whether there are runs enough to tell, and each column is spread evenly over its range, as results seldom are."""
    count = len(numbers)
    if count < max(_FEWEST, 3 * numbers.shape[1]) or any(kind.kind not in "fi" for kind in numbers.dtypes):
        return False
    values = np.sort(numbers.to_numpy(dtype=float), axis=0)
    shares = (values - values[0]) / np.where(np.ptp(values, axis=0) > 0, np.ptp(values, axis=0), np.inf)
    return bool(np.abs(shares - np.linspace(0, 1, count)[:, None]).max() < _KOLMOGOROV / np.sqrt(count))


def _follows(values: pd.Series, before: pd.DataFrame) -> bool:
    """Whether a sweep of the columns `before` tells the rows apart, or a plane in their ranks predicts `values`."""
    before = before.select_dtypes("float").dropna(axis="columns")
    if before.empty:
        return False
    if 2 * before.nunique().max() <= len(values) and len(before.drop_duplicates()) >= 0.8 * len(values):
        return True
    x, y = np.column_stack([np.ones(len(values)), before.rank()]), values.rank().to_numpy()
    spare = len(y) - x.shape[1]
    return spare >= 4 and np.square(y - x @ np.linalg.lstsq(x, y)[0]).sum() / spare < 0.35 * y.var(ddof=1)
