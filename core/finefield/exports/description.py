"""What an export says about itself. The text is the user's, unescaped."""

from collections.abc import Sequence

from finefield.exports.model import Constant, Exported, ExportedInput, ExportedResult


def describe(model: Exported, names: Sequence[str], first: int = 0) -> list[str]:
    """Lines for a reader who counts from `first`, and knows the results and then the constants by those names."""
    inputs = [f"  {k}. {_titled(each.name, each.unit)}: {allowed(each)}" for k, each in enumerate(model.inputs, first)]
    given = [
        f"  {_titled(name, each.unit)}, {_size(each)}: {_meaning(each, name, first)}"
        for name, each in zip(names, given_by(model), strict=True)
    ]
    return [*model.about, "", "The columns of x:", *inputs, "", "The results, which are NaN where missing:", *given]


def given_by(model: Exported) -> list[ExportedResult | Constant]:
    return [*model.results, *model.constants]


def counts_nodes(each: ExportedResult | Constant) -> bool:
    return isinstance(each, Constant) and each.values.dtype.kind in "iu"


def _titled(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def allowed(column: ExportedInput, first: int = 0) -> str:
    if column.words:
        return ", ".join(f"{number} for {word}" for number, word in enumerate(column.words, first))
    if column.values:
        return "one of " + ", ".join(f"{value:.15g}" for value in column.values)
    if column.low == column.high:
        return f"{column.low:.15g} in every run, so its effect is unknown"
    return f"{'a whole number, ' * column.whole}{column.low:.10g} to {column.high:.10g} in the runs"


def _size(each: ExportedResult | Constant) -> str:
    if isinstance(each, Constant):
        return " by ".join(map(str, each.values.shape))
    return " by ".join(map(str, ["designs", *each.shape])) if each.shape else "one a design"


def _meaning(each: ExportedResult | Constant, name: str, first: int) -> str:
    meaning = each.meaning.replace("from 0", f"from {first}") if counts_nodes(each) else each.meaning
    return meaning if name == each.name else f"'{each.name}'. {meaning}"
