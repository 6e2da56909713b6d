"""Quantities as `formula.js` works them out, so that they follow the sliders with no help from Python."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from finefield.emulators import Emulator, OutputModel
from finefield.quantities import tree
from finefield.quantities.estimates import Estimator
from finefield.quantities.gauges import Average, Direct, Gauge
from finefield.report.scene import drawn_fields

_LEARNED_BYTES = 2_000_000  # for a model that is not in the scene, since it is sent with every reading


def formula(estimator: Estimator) -> dict[str, Any] | None:
    """None unless it is arithmetic on inputs, learned numbers, sums over a fixed mesh, and whole fields' extremes."""
    emulator, quantity = estimator.emulator, estimator.quantity
    models = [_model(emulator, each) for each in estimator.models]
    leaves: list[dict[str, Any]] = []
    nodes: dict[tree.Reduction, dict[str, Any]] = {}
    for leaf, gauge in estimator.gauges.items():
        shares: list[tuple[Gauge, float]] = [(gauge, 1.0)]
        if isinstance(gauge, Average):
            shares = [(gauge.first, gauge.share), (gauge.second, 1 - gauge.share)]
        bias, terms = estimator.sources[leaf].bias / float(np.linalg.norm([share for _, share in shares])), []
        for each, share in shares:
            if not isinstance(each, Direct) or (reducer := each.reducer.portable()) is None:
                return None
            terms.append({"operation": "*", "operands": [{"number": share}, {"leaf": len(leaves)}]})
            leaves.append(reducer | {"model": estimator.models.index(each.model), "bias": bias})
        nodes[leaf] = {"operation": "+", "operands": terms} if terms[1:] else {"leaf": len(leaves) - 1}
    if None in models:
        return None
    usual, truth = estimator.estimate(emulator.study.levels[-1].inputs[:1]), estimator.calibration.truth
    known = np.append(truth[np.isfinite(truth)], usual.mean)
    return {
        "root": _node(quantity.root, nodes),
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


def _node(node: tree.Node, leaves: dict[tree.Reduction, dict[str, Any]]) -> dict[str, Any]:
    match node:
        case tree.Number(value):
            return {"number": value}
        case tree.InputValue(_, column):
            return {"input": column}
        case tree.Operation(name, operands):
            return {"operation": name, "operands": [_node(each, leaves) for each in operands]}
    return leaves[node]
