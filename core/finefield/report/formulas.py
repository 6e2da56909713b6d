"""Quantities as `formula.js` works them out, so that they follow the sliders with no help from Python."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from finefield.emulators import Emulator, OutputModel
from finefield.quantities import tree
from finefield.quantities.estimates import Estimator
from finefield.quantities.gauges import Direct
from finefield.report.scene import drawn_fields

_LEARNED_BYTES = 2_000_000  # for a model that is not in the scene, since it is sent with every reading


def formula(estimator: Estimator) -> dict[str, Any] | None:
    """None unless it is arithmetic on inputs, learned numbers, sums over a fixed mesh, and whole fields' extremes."""
    emulator, quantity = estimator.emulator, estimator.quantity
    models = [_model(emulator, each) for each in estimator.models]
    leaves = []
    for leaf, gauge in estimator.gauges.items():
        if not isinstance(gauge, Direct) or (reducer := gauge.reducer.portable()) is None:
            return None
        leaves.append(reducer | {"model": estimator.models.index(gauge.model), "bias": estimator.sources[leaf].bias})
    if None in models:
        return None
    usual, truth = estimator.estimate(emulator.study.levels[-1].inputs[:1]), estimator.calibration.truth
    known = np.append(truth[np.isfinite(truth)], usual.mean)
    return {
        "root": _node(quantity.root, list(estimator.gauges)),
        "models": models,
        "leaves": leaves,
        "factor": estimator.calibration.factor * stdtrit(usual.dof, 0.975),
        "logarithmic": usual.logarithmic,
        "positive": usual.floor == 0,
        "unit": quantity.unit,
        "range": [known.min(), known.max()],
        "change": np.ptp(known) / 4,
    }


def _model(emulator: Emulator, model: OutputModel) -> dict[str, Any] | None:
    """A field's is named, and a number's is sent."""
    about = model.portable_errors
    for name in drawn_fields(emulator):
        if emulator.models[name] is model:
            return None if name in emulator.shapes and emulator.study.unmorphed(name) else about | {"output": name}
    if model.portable_bytes[0] > _LEARNED_BYTES:
        return None
    return about | {"graph": model.portable(np.arange(1))["graph"]}


def _node(node: tree.Node, leaves: list[tree.Reduction]) -> dict[str, Any]:
    match node:
        case tree.Number(value):
            return {"number": value}
        case tree.InputValue(_, column):
            return {"input": column}
        case tree.Operation(name, operands):
            return {"operation": name, "operands": [_node(each, leaves) for each in operands]}
    return {"leaf": leaves.index(node)}
