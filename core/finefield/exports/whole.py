"""The one graph from designs, in the user's units, to all that an export gives. Python's own code is what is traced."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from finefield.emulators import Emulator, OutputPrediction, traced_folds
from finefield.errors import FinefieldError
from finefield.exports.account import Validations, account
from finefield.exports.model import Constant, Exported, ExportedInput, ExportedResult
from finefield.numerics.graphs import Tracer, traced
from finefield.quantities import Estimate, Estimator, estimator, named_quantities, quote, usual_quantities
from finefield.quantities.tracing import tracing
from finefield.study import Study

Quantities = Mapping[str, str] | Sequence[str] | str | None
Traced = Iterator[tuple[ExportedResult, Any]]

_OUTSIDE = "1 where the design is outside the runs or breaks a rule, so that every result may be far off; otherwise 0"
_MAY_FAIL = ExportedResult(
    "may_fail", "", (), "The chance, from 0 to 1, that the solver fails at this design", "may_fail"
)


def exported(
    emulator: Emulator,
    quantities: Quantities = None,
    fields: Sequence[str] | str = (),
    validation: Validations = None,
) -> Exported:
    """What every back end is given. The arguments are those of `export`."""
    if not isinstance(emulator, Emulator):
        raise FinefieldError(f"Export takes an emulator, not a {type(emulator).__name__}. Train one with ff.fit.")
    study, fields = emulator.study, _texts(fields or (), "Give the fields as a list of names, such as ['T'].")
    estimators = {name: estimator(emulator, text) for name, text in _named(emulator, quantities, fields).items()}
    if not estimators and not fields:
        raise FinefieldError("There is nothing to export. Name a quantity, such as 'max(T)', or a field.")
    inputs, results = _columns(study), list[ExportedResult]()
    usual = emulator.predict(study.run_range[0][None])
    constants = [each for name in fields for each in _constants(name, usual[name])]

    def outputs(tracer: Tracer) -> dict[str, Any]:
        x, known = _designs(study, tracer.input("x", "n", len(inputs)))
        prediction, found = emulator.predict(x), {}
        parts = [_quantity(name, each, x) for name, each in estimators.items()]
        parts += [_field(name, prediction[name], study) for name in fields]
        for result, value in chain(*parts, [(_MAY_FAIL, prediction.may_fail)] if study.failures.patterns else []):
            results.append(result)
            found[result.name] = np.where(known[(..., *[None] * len(result.shape))], value, np.nan)
        results.append(ExportedResult("outside", "", (), _OUTSIDE, "outside"))
        return found | {"outside": prediction.outside}

    graph = traced(outputs)
    names = Counter(["x", *(each.name for each in results), *(each.name for each in constants)])
    if twice := [name for name, count in names.items() if count > 1]:
        raise FinefieldError(
            f"Two things in the export would be called '{twice[0]}'. Give the quantity another name, as in "
            "quantities={'peak': 'max(T)'}, or rename the output."
        )
    about = account(emulator, estimators, fields, validation)
    return Exported(graph, inputs, tuple(results), tuple(constants), about)


def _texts(given: Any, remedy: str) -> list[str]:
    texts = list(given) if isinstance(given, Sequence | set) and not isinstance(given, str) else [given]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise FinefieldError(remedy)
    return list(dict.fromkeys(sorted(texts) if isinstance(given, set) else texts))


def _named(emulator: Emulator, quantities: Quantities, fields: Sequence[str]) -> dict[str, str]:
    study, remedy = emulator.study, "Give the quantities as text: ['max(T)'], or with names, {'peak': 'max(T)'}."
    if isinstance(quantities, Mapping):
        _texts([*quantities, *quantities.values()], remedy)
        return dict(quantities)
    if quantities is None:
        scalars = [name for name in study.outputs if study.is_scalar(name) and name in emulator.models]
        quantities = [*map(quote, [*named_quantities(study), *(name for name in scalars if name not in fields)])]
        quantities = quantities if quantities or fields else usual_quantities(study)
    plain = {quote(name): name for name in (*study.outputs, *study.quantities)}
    return {plain.get(text.strip(), text.strip()): text for text in _texts(quantities, remedy)}


def _columns(study: Study) -> tuple[ExportedInput, ...]:
    runs = next(level.inputs for level in study.levels[::-1] if len(level))
    runs = runs[np.lexsort(runs.T[::-1])]
    central = runs[np.lexsort([np.linalg.norm(study.to_unit(runs) - 0.5, axis=1), study.outside(runs)])[0]]
    found = []
    for each, low, high, default in zip(study.inputs, *np.array([*study.run_range, central]).tolist(), strict=True):
        if each.words:
            numbers, words = tuple(map(float, range(len(each.labels)))), tuple(each.labels.values())
            default = numbers[list(each.labels).index(default)]
            found.append(ExportedInput(each.name, each.unit, 0.0, numbers[-1], default, words, numbers, whole=True))
        else:
            values = each.values if each.is_choice else ()
            found.append(ExportedInput(each.name, each.unit, low, high, default, (), values, each.kind == "integer"))
    return tuple(found)


def _designs(study: Study, given: Any) -> tuple[Any, Any]:
    """With each word's number replaced by its code, and whether Python would take the design at all."""
    x, known = given, np.isfinite(given).all(axis=1)
    for column, each in enumerate(study.inputs):
        if each.words:
            codes, own = np.array(list(each.labels)), given[:, column, None]
            chosen = (own == np.arange(len(codes))) | (own == codes)
            x = np.where(np.arange(len(study.inputs)) == column, chosen @ codes[:, None] - ~chosen.any(1)[:, None], x)
        if each.is_choice:
            known = known & each.allows(x[:, column])
    return x, known


def _with_interval(name: str, unit: str, meaning: str, predicted: Estimate | OutputPrediction) -> Traced:
    shape = predicted.mean.shape[1:]
    yield ExportedResult(name, unit, shape, meaning, "value", name), predicted.mean
    low, high = predicted.interval()
    yield ExportedResult(f"{name}_low", unit, shape, f"The lower end of the 95% interval of {name}", "low", name), low
    yield (
        ExportedResult(f"{name}_high", unit, shape, f"The upper end of the 95% interval of {name}", "high", name),
        high,
    )


def _quantity(name: str, predicted: Estimator, x: Any) -> Traced:
    with tracing(predicted):
        yield from _with_interval(name, predicted.quantity.unit, predicted.quantity.expression, predicted.estimate(x))


def _field(name: str, predicted: OutputPrediction, study: Study) -> Traced:
    mesh, components = predicted.mesh, study.vectors.get(name, {})
    places = "" if mesh is None else " at each point" if mesh.times is None else " at each step and point"
    parts = f", by component: {', '.join(components)}" if components else ""
    yield from _with_interval(name, study.unit(next(iter(components.values()), name)), name + places + parts, predicted)
    if mesh is not None and predicted.shape is not None:
        (unit, meaning), points = _points(name, predicted), predicted.unmended()
        yield ExportedResult(f"{name}_points", unit, mesh.space.points.shape, meaning, "points", name), points
        if (folds := traced_folds(mesh.space, points)) is not None:
            meaning = f"How many cells are inside out at {name}_points. Unless it is 0, the part may be impossible"
            yield ExportedResult(f"{name}_folded", "", (), meaning, "folded", name), folds
    if mesh is not None and mesh.times is not None and predicted.steps is not None:
        meaning = f"The time of each step of {name}"
        yield ExportedResult(f"{name}_times", mesh.units[-1], mesh.times.shape, meaning, "times", name), predicted.times


def _points(name: str, predicted: OutputPrediction) -> tuple[str, str]:
    """Their unit, if they have just one, and their meaning."""
    assert predicted.mesh is not None
    axes, units = predicted.mesh.space.axes, predicted.mesh.space.units
    said = [f"{axis} in {unit}" if unit else axis for axis, unit in zip(axes, units, strict=True)]
    return units[0] if len(set(units)) == 1 else "", f"Where each point of {name} lies: {', '.join(said)}"


def _constants(name: str, predicted: OutputPrediction) -> Iterator[Constant]:
    if (mesh := predicted.mesh) is None:
        return
    if predicted.shape is None:
        unit, meaning = _points(name, predicted)
        yield Constant(f"{name}_points", unit, mesh.space.points.astype(float), meaning)
    if len(cells := predicted.cells):
        yield Constant(f"{name}_cells", "", cells, f"The points of each cell of {name}, counted from 0")
    if mesh.times is not None and predicted.steps is None:
        yield Constant(f"{name}_times", mesh.units[-1], mesh.times.astype(float), f"The time of each step of {name}")
