"""What a call such as `max(rho * T, part=fin)` means in one study: whose points it is worked out on, where and when."""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from finefield.quantities import tree
from finefield.quantities.tree import Coordinate, FieldValue, Node, Range, Reduction
from finefield.study import Mesh, Study
from finefield.study.arrays import listing
from finefield.study.timing import is_transient
from finefield.study.tokens import quote

_TIME = ("time", "t")
_OVER_TIME = ("first_time", "duration")
FOR_PART = ("boundary", "region", "surface", "patch", "zone", "on", "over", "in", "face", "group", "where")
_SMALLER = 0.9  # of a region's size: a field on less covers only some of it


class Misread(Exception):
    """Says why, in a clause for people."""


@dataclass(frozen=True)
class Call:
    """As it was written."""

    kind: str
    body: Node
    ranges: Mapping[str, Range] = field(default_factory=dict)
    part: str = ""
    axis: str = ""
    bare: Collection[str] = ()  # the inputs and scalars that the body names without back-quotes


def suggestion(name: str, known: Iterable[str], written: Callable[[str], str] = quote) -> str:
    by_case = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name.casefold(), by_case, n=1)
    return f"Did you mean {written(by_case[close[0]])}? " if close else ""


def parts_of(study: Study, output: str) -> list[str]:
    """The named parts of a field's finest runs, and the boundaries on which it has values of its own."""
    beside = [name.removeprefix(f"{output} on ") for name in study.outputs if name.startswith(f"{output} on ")]
    return [*own_mesh(study, output).space.parts, *beside]


def own_mesh(study: Study, output: str) -> Mesh:
    """That of one of its finest runs, since a reference may lack their parts."""
    having = study.levels_with(output)
    mesh = study.levels[having[-1]].field(output, 0).mesh if having else study.mesh(output)
    assert mesh is not None, "it is a field"
    return mesh


def time_axis(study: Study, output: str) -> str:
    """The name of a field's time, or "" if it has none."""
    mesh, stated = own_mesh(study, output), next(each.time for each in study.output_types if each.name == output)
    if mesh.clock is not None or is_transient(mesh):
        return mesh.axes[-1]
    return next((axis for axis in mesh.axes if axis == stated or axis.casefold() in _TIME), "")


def axis_named(name: str, study: Study, output: str) -> str:
    """The field's axis that goes by this name, or ""."""
    mesh = own_mesh(study, output)
    if name in mesh.axes:
        return name
    return "z" if name == "y" and mesh.space.axes == ("x", "z") else time_axis(study, output) if name in _TIME else ""


def varies(body: Node, study: Study) -> bool:
    """Whether there is anything to reduce: a field, or a reduction of a series that may be taken at each step."""
    return any(isinstance(leaf, FieldValue) or _has_history(leaf, study) for leaf in tree.leaves(body))


def same_history(first: Node, second: Node, study: Study) -> bool:
    """Whether one reduction of a series is all that varies in both, as in `max(T) >= 0.9 * max(T)`."""
    one, other = ({leaf for leaf in tree.leaves(side) if varies(leaf, study)} for side in (first, second))
    return one == other and len(one) == 1 and isinstance(one.pop(), Reduction)


def _has_history(leaf: Node, study: Study) -> bool:
    if not isinstance(leaf, Reduction) or not (leaf.clock and leaf.spatial) or leaf.span is not None:
        return False
    return leaf.axis != own_mesh(study, leaf.clock).axes[-1]


def reduction(call: Call, study: Study) -> Reduction:
    """The body `varies`."""
    body = tree.replaced(call.body, lambda leaf: _within(leaf, call, study))
    fields = [leaf.output for leaf in tree.leaves(body) if isinstance(leaf, FieldValue)]
    clocks = [name for name in fields if own_mesh(study, name).clock is not None]
    clocks += [leaf.clock for leaf in tree.leaves(body) if isinstance(leaf, Reduction) and leaf.stepwise]
    curves = [name for name in fields if len(own_mesh(study, name).axes) == 1]
    # Beside a series, a curve over time is the same at every place. Asked for a time, any curve is one.
    histories = [name for name in curves if (time_axis(study, name) if clocks else call.kind in _OVER_TIME)]
    clock, fields = next(iter(clocks + histories), ""), [name for name in fields if name not in histories]
    if call.kind in _OVER_TIME and not clock:
        raise Misread(f"{call.kind} needs a field that changes over time, and '{fields[0]}' does not")
    if call.kind == "duration":
        fields = []
    output = _carrier(fields, call.part, study) if fields else clock
    space, time = own_mesh(study, output).space.axes * bool(fields), own_mesh(study, clock).axes[-1] if clock else ""

    def axis_of(name: str) -> str:
        found = axis_named(name, study, output)
        if found in space:
            return found
        if time and name in (time, *_TIME):
            return time
        raise Misread(_no_axis(name, output, [*space, time] if time else list(space), elsewhere=bool(found)))

    def placed(leaf: tree.Leaf) -> Node:
        if isinstance(leaf, FieldValue):
            return replace(leaf, history=leaf.output in histories)
        return Coordinate(axis_of(leaf.name)) if isinstance(leaf, Coordinate) else leaf

    if both := [name for name in call.bare if name in (*space, time)]:
        raise Misread(
            f"'{both[0]}' names a coordinate as well. Write coordinate({quote(both[0])}) for that, and `{both[0]}` "
            "in back-quotes for the number"
        )
    if call.part and not fields:
        raise Misread(
            f"a history has no parts. Put part= in the reduction over space, as in {call.kind}(mean(…, part=…))"
        )
    ranges = {axis_of(name): ends for name, ends in call.ranges.items()}
    if len(ranges) < len(call.ranges):
        raise Misread("it gives one coordinate twice. Remove one")
    if call.kind == "at" and (call.part or any(low < high for low, high in ranges.values())):
        raise Misread("at takes one position on each axis. For a range or a part, use mean")
    span = ranges.pop(time, None)
    if (
        span is not None
        and span[0] == span[1]
        and (call.kind in _OVER_TIME or (call.kind == "integral" and not fields))
    ):
        raise Misread(f"the {call.kind} needs a range of {time}. Give it as (low, high)")
    box = tuple(sorted((space.index(axis), *ends) for axis, ends in ranges.items()))
    found = Reduction(call.kind, output, box, call.part * (call.part in own_mesh(study, output).space.parts), span)
    found = replace(found, body=tree.replaced(body, placed), spatial=bool(fields), clock=clock)
    if call.kind in tree.PLACES:
        axes = [*space, time] if time else list(space)
        if not call.axis and axes[1:]:
            raise Misread(f"say on which axis, as in {call.kind}({quote(output)}, {axes[0]}). It has {listing(axes)}")
        found = replace(found, axis=axis_of(call.axis or axes[0]))
    return simplified(found, study)


def simplified(found: Reduction, study: Study) -> Reduction:
    """Without its body, if weights on the reference give it. They are much quicker, and carry errors exactly."""
    if found.kind == "volume":
        found = replace(found, body=FieldValue(found.output), span=None, clock="")
    if found.kind == "duration":
        return replace(found, body=None if found.span is None else found.body)
    if found.kind not in tree.REDUCTIONS or found.body != FieldValue(found.output):
        return found
    mesh, plain = study.mesh(found.output), replace(found, body=None)
    assert mesh is not None, "it is a field"
    if study.moves(found.output):
        fixed_box = mesh.clock is None and not found.part and np.isfinite(found.box).all()
        return plain if plain.whole or fixed_box else found
    linear = found.span is None or found.kind in ("mean", "integral", "at")
    return plain if linear and (not found.part or found.part in mesh.space.parts) else found


def _within(leaf: tree.Leaf, call: Call, study: Study) -> Node:
    """What a term means inside another reduction."""
    if isinstance(leaf, Reduction) and _has_history(leaf, study):
        return replace(leaf, stepwise=True)
    if isinstance(leaf, FieldValue) and call.part and f"{leaf.output} on {call.part}" in study.outputs:
        return FieldValue(f"{leaf.output} on {call.part}")  # a solver on cells gives a boundary values of its own
    return leaf


def _carrier(fields: list[str], part: str, study: Study) -> str:
    """The others are interpolated to it. It has the least region, or else lies on cells, or else is the finest."""
    if part:
        known = list(dict.fromkeys(each for name in fields for each in parts_of(study, name)))
        having = [n for n in fields if part in own_mesh(study, n).space.parts or n.endswith(f" on {part}")]
        if not having:
            raise Misread(_no_part(part, fields[0], known, study))
        fields = having
    spaces = {name: own_mesh(study, name).space for name in fields}
    if len({mesh.digest for mesh in spaces.values()}) > 1:
        extents = {name: np.ptp(mesh.region.bounds, axis=0) for name, mesh in spaces.items()}
        sizes = {name: mesh.region.weights.sum() for name, mesh in spaces.items()}
        on_cells = [name for name, mesh in spaces.items() if mesh.given_weights is not None and mesh.cells is None]
        least = min(np.count_nonzero(each) for each in extents.values())
        fields = [name for name in fields if np.count_nonzero(extents[name]) == least]
        fields = [name for name in fields if _SMALLER * sizes[name] <= min(map(sizes.__getitem__, fields))]
        fields = [name for name in fields if name in on_cells] or fields
    return max(sorted(fields), key=lambda name: spaces[name].count)


def _no_part(part: str, output: str, known: list[str], study: Study) -> str:
    reason = f"'{output}' has no part called '{part}'. {suggestion(part, known)}"
    reason += f"Its parts are {listing(known, 20)}" if known else "Its mesh names no parts, so give a box"
    if any(each.name == output and each.location == "cells" for each in study.output_types):
        reason += f". Its values lie on cells: for a boundary, import '{output} on {part}' as a field too"
    return reason


def _no_axis(name: str, output: str, axes: list[str], elsewhere: bool) -> str:
    if elsewhere:
        return f"only a history is left here, with no '{name}'. Give it to the reduction over space, inside"
    hint = ". For a named part or boundary, write part=" * (name in FOR_PART)
    return f"'{output}' has no coordinate '{name}'. It has {listing(axes)}{hint}"
