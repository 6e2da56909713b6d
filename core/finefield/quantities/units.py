"""The unit of an expression, where the study's units settle it. Nothing is converted."""

import numpy as np

from finefield.quantities import coverage
from finefield.quantities.reductions import own_mesh
from finefield.quantities.tree import PLACES, Coordinate, FieldValue, InputValue, Node, Number, Operation, Reduction
from finefield.study import Study
from finefield.units import product, square_root


def unit_of(node: Node, study: Study, axes: dict[str, str] | None = None) -> str:
    """The unit as text, or "" when it cannot be told. `axes` has those of the coordinates, within a reduction."""

    def own(operand: Node) -> str:
        return unit_of(operand, study, axes)

    match node:
        case Number(_, unit):
            return unit
        case InputValue(_, column):
            return study.inputs[column].unit
        case FieldValue(output) | Reduction("value", output):
            return study.units[output]
        case Coordinate(name):
            return (axes or {}).get(name, "")
        case Reduction():
            return _reduced(node, study)
        case Operation("*" | "/" as name, (left, right)):
            # A bare factor is as likely to convert the unit as to keep it, so it leaves the unit unknown.
            return product([(own(left), 1), (own(right), 1 if name == "*" else -1)])
        case Operation("of", (_, whole)):
            return own(whole)
        case Operation("sqrt", (base,)) | Operation("**", (base, Number(0.5))):
            return square_root(own(base))
        case Operation("**", (base, Number(power))) if power.is_integer() and abs(power) < 10:
            return product([(own(base), int(power))])
        case Operation(name, operands) if name not in ("**", "log", "log10", "exp"):
            units = {own(operand) for operand in operands if not isinstance(operand, Number)}
            return units.pop() if len(units) == 1 else ""
    return ""


def _reduced(leaf: Reduction, study: Study) -> str:
    meshes = [own_mesh(study, name) for name in (leaf.clock, leaf.output) if name]
    axes = {axis: unit for mesh in meshes for axis, unit in zip(mesh.axes, mesh.units, strict=True)}
    if leaf.kind in PLACES:
        return axes[leaf.axis]
    if leaf.kind in ("first_time", "duration"):
        return meshes[0].units[-1]
    if leaf.kind in ("share", "volume"):
        return _size(leaf, study) if leaf.kind == "volume" else ""
    unit = unit_of(leaf.integrand, study, axes)
    if leaf.kind != "integral":
        return unit
    lasts = leaf.clock and not leaf.stepwise and (leaf.span is None or leaf.span[0] < leaf.span[1])
    factors = [unit, *([_size(leaf, study)] if leaf.spatial else []), *([meshes[0].units[-1]] if lasts else [])]
    return product([(each, 1) for each in factors])


def _size(leaf: Reduction, study: Study) -> str:
    """Of a length, an area or a volume in space. Weights in the user's own measure have none."""
    mesh = own_mesh(study, leaf.output).space
    if (nodes := mesh.support) is not None and np.isclose(nodes.weights.sum(), mesh.weights.sum(), rtol=0.01, atol=0):
        mesh, leaf = nodes, Reduction(leaf.kind, leaf.output)
    lengths = [unit for unit, span in zip(mesh.units, np.ptp(mesh.bounds, axis=0), strict=True) if span]
    if mesh.given_weights is not None:
        return ""
    if leaf.part or mesh.plain_grid is None:
        if (cells := coverage.cells_of(mesh, leaf.part)) is None:
            return ""
        if cells.shape[1] <= len(lengths):  # a surface or a line, which may lie in any direction
            lengths = lengths[: cells.shape[1] - 1] if len(set(lengths)) == 1 else [""]
    return product([(unit, 1) for unit in lengths])
