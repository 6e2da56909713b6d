"""Menus that spell out a quantity: what to take of a field, where, and when."""

import numpy as np
import streamlit as st

from finefield.digits import exact
from finefield.quantities import quote
from finefield.quantities.naming import magnitudes
from finefield.quantities.reductions import own_mesh, parts_of, time_axis
from finefield.study import Mesh, Study
from finefield.ui import entry

_KINDS = {
    "mean": "Mean",
    "max": "Maximum",
    "min": "Minimum",
    "std": "Standard deviation",
    "integral": "Integral",
    "at": "Value at a point",
    "percentile": "Percentile",
    "share": "Share above a level",
    "argmax": "Place of the maximum",
    "volume": "Volume of the region",
}
_REACHING = {">=": "First time that it rises to a level", "<=": "First time that it falls to a level"}
_OF_CURVES = {"end": "Value at the end", **_REACHING, "duration": "Duration"}
_OVER_TIME = {
    "": "All steps together",
    "at": "At one time",
    "end": "At the end",
    "max": "Its peak over time",
    "min": "Its least over time",
    "argmax": "The time of its peak",
    **_REACHING,
}


def menus(study: Study, fields: list[str], key: str) -> str:
    """The text of the quantity that they hold."""
    wholes = magnitudes(study)
    left, right = st.columns(2)
    field = right.selectbox("Of", [*fields, *wholes], key=f"{key}.field.{hash((*fields, *wholes))}")
    output, term = wholes.get(field, field), field if field in wholes else quote(field)
    mesh, own = _reach(study, output), f"{key}.{field}"
    series, unit = own_mesh(study, output).clock is not None, study.units[output]
    kinds = _KINDS | (_OF_CURVES if len(mesh.axes) == 1 and time_axis(study, output) else {})
    kind = left.selectbox("Take the", list(kinds), format_func=kinds.__getitem__, key=f"{key}.kind")
    axes = np.flatnonzero(np.ptp(mesh.bounds[:, : len(mesh.axes) - series], axis=0)).tolist()
    with entry.checked():
        if kind in _OF_CURVES:
            return _of_history(kind, term, [], mesh, unit, own)
        terms = [term]
        if kind == "percentile":
            terms.append(exact(entry.number("Percentile", f"{own}.percent", 95, least=1, most=100)))
        elif kind == "share":
            terms, unit = [f"{term} > {exact(entry.number('Level', f'{own}.level', 0, unit))}"], ""
        elif kind == "argmax":
            terms.append(quote(st.selectbox("Along", [mesh.axes[axis] for axis in axes], key=f"{own}.along")))
        if kind != "at" and (parts := parts_of(study, output)):
            part = st.selectbox("Part", parts, None, key=f"{own}.part", placeholder="The whole mesh")
            terms += [] if part is None else [f"part={part if part.isdigit() and part[0] != '0' else quote(part)}"]
        terms += [text for axis in axes for text in _coordinate(mesh, axis, kind == "at", f"{own}.{axis}")]
        if not series or kind == "volume":
            return _call(kind, terms)
        ways = [way for way in _OVER_TIME if way or kind != "at"]
        way = st.selectbox("Over time", ways, format_func=_OVER_TIME.__getitem__, key=f"{own}.way")
        when = [f"{quote(mesh.axes[-1])}=end"] if way == "end" else _coordinate(mesh, -1, way == "at", f"{own}.time")
        if way in ("", "at", "end"):
            return _call(kind, terms + when)
        return _of_history(way, _call(kind, terms), when, mesh, unit * (kind not in ("integral", "argmax")), own)


def _call(kind: str, terms: list[str]) -> str:
    return f"{kind}({', '.join(terms)})"


def _of_history(kind: str, history: str, window: list[str], mesh: Mesh, unit: str, key: str) -> str:
    if kind in _REACHING:
        level = entry.number("Level to reach", f"{key}.reached", 0, unit)
        return _call("first_time", [f"{history} {kind} {exact(level)}", *window])
    return _call("at", [history, f"{quote(mesh.axes[-1])}=end"]) if kind == "end" else _call(kind, [history, *window])


def _reach(study: Study, field: str) -> Mesh:
    """Two corners of a box that holds the field's mesh or, if its region moves, all of the finest runs."""
    if study.moves(field):
        meshes = [each.mesh for each in study.levels[study.levels_with(field)[-1]].fields(field) if each.mesh]
    else:
        meshes = [mesh for mesh in [study.mesh(field)] if mesh is not None]
    corners = np.vstack([each.bounds for each in meshes if each.axes == meshes[0].axes])
    return Mesh(np.array([corners.min(axis=0), corners.max(axis=0)]), meshes[0].axes, meshes[0].units, np.ones(2, bool))


def _coordinate(mesh: Mesh, axis: int, single: bool, key: str) -> list[str]:
    """One axis of a probe or a box, as text; nothing for a box that spans the whole axis."""
    name, unit = mesh.axes[axis], mesh.units[axis]
    low, high = (float(f"{end:.12g}") for end in mesh.bounds[:, axis])
    if single:
        return [f"{quote(name)}={exact(entry.number(name, f'{key}.at', (low + high) / 2, unit))}"]
    with st.container(horizontal=True):
        start, end = entry.interval(name, (f"{key}.from", f"{key}.to"), (low, high), unit)
    return [] if (start, end) == (low, high) else [f"{quote(name)}=({exact(start)}, {exact(end)})"]
