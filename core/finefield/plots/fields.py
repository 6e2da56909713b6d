"""A field on any mesh: a curve, a heatmap on its true region, a slice through a volume, or coloured points."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from finefield.digits import column_digits, shown
from finefield.plots import pixels, theme
from finefield.plots.pixels import Cut
from finefield.plots.series import by_step, peak_step, titled
from finefield.study import Mesh

Band = tuple[np.ndarray, np.ndarray]

_MOST_ON_A_CURVE = 4000
_MOST_MARKERS = 10_000
# Beyond this ratio of length to width, a plane drawn to scale is too thin to read.
_MOST_SLENDER = 3.0


def field_figure(
    mesh: Mesh,
    values: np.ndarray,
    name: str,
    unit: str = "",
    *,
    cut: Cut | None = None,
    step: int | None = None,
    limits: tuple[float, float] | None = None,
    centred: bool = False,
    band: Band | None = None,
    title: str = "",
    colours: str = theme.SEQUENTIAL,
) -> go.Figure:
    """Draw (points,) values. `centred` puts zero in the middle of the scale; a `band` shows on curves only.

    Of a series it draws one `step`: by default, that of the peak.
    """
    step = peak_step(mesh, values) if step is None else step
    values, band = by_step(mesh, values)[step], band_at(mesh, band, step)
    mesh, time = mesh.space, theme.text(titled("", mesh, step))
    kind, label = pixels.drawing(mesh), theme.label(name, unit)
    values = np.where(mesh.present, values, np.nan)
    if limits is None and (centred or kind != "curve"):
        limits = _limits(_shown(mesh, values, cut), centred)
    figure = theme.figure(380 if kind == "curve" else 420, title={"text": theme.text(title), "font": {"size": 15}})
    if time:
        figure.update_layout(title={"subtitle": {"text": time}} if title else {"text": time}, margin_t=64)
    if kind == "curve":
        _add_curve(figure, mesh, values, label, band=band)
        padded = None if limits is None else np.add(limits, np.array([-0.05, 0.05]) * np.ptp(limits)).tolist()
        return figure.update_layout(showlegend=False, yaxis={"title": label, "range": padded})
    assert limits is not None
    # Underneath, the bar leaves three maps in a row enough width.
    below = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "ypad": 2, "xpad": 0}
    bar = {"title": {"text": label, "side": "bottom"}, "thickness": 10, "nticks": 5, **theme.TICKS, **below}
    scale = {"colorscale": theme.DIVERGING if centred else colours, "colorbar": bar}
    if kind == "points":
        _add_points(figure, mesh, values, label, {"cmin": limits[0], "cmax": limits[1], **scale})
    else:
        _add_heatmap(figure, mesh, values, label, cut, {"zmin": limits[0], "zmax": limits[1], **scale})
    return figure


def comparison_figures(
    mesh: Mesh,
    predicted: np.ndarray,
    true: np.ndarray,
    name: str,
    unit: str = "",
    *,
    cut: Cut | None = None,
    step: int | None = None,
    band: Band | None = None,
) -> tuple[go.Figure, ...]:
    """Predicted and true on one scale, then the error about zero. Curves share the first figure, so give two."""
    step = peak_step(mesh, true) if step is None else step
    error = field_figure(
        mesh, predicted - true, "Predicted − true", unit, cut=cut, step=step, centred=True, title="Error",
        band=None if band is None else (predicted - band[1], predicted - band[0]),
    )  # fmt: skip
    pair = {"Predicted": predicted, "True": true}
    predicted, true, band = by_step(mesh, predicted)[step], by_step(mesh, true)[step], band_at(mesh, band, step)
    if pixels.drawing(mesh) == "curve":
        both = theme.figure(yaxis_title=theme.label(name, unit))
        _add_curve(both, mesh.space, predicted, "Predicted", band=band)
        _add_curve(both, mesh.space, true, "True", line={"color": theme.COLOURS[1], "dash": "dot"})
        if band is not None:
            reach = _limits(np.concatenate([predicted - true, predicted - band[0], predicted - band[1]]), True)
            error.update_yaxes(range=[1.05 * end for end in reach])
        return both, error
    shared = _limits(np.stack([_shown(mesh.space, predicted, cut), _shown(mesh.space, true, cut)]), False)
    maps = (field_figure(mesh, v, name, unit, cut=cut, step=step, limits=shared, title=t) for t, v in pair.items())
    return *maps, error


def curves_figure(mesh: Mesh, curves: dict[str, np.ndarray], name: str, unit: str = "", step: int = -1) -> go.Figure:
    """Several named fields on one 1-D mesh; of a series, at one `step`."""
    figure = theme.figure(yaxis_title=theme.label(name, unit), showlegend=True)
    for number, (key, values) in enumerate(curves.items()):
        line = {"color": theme.COLOURS[number % len(theme.COLOURS)]}
        _add_curve(figure, mesh.space, by_step(mesh, values)[step], theme.text(key), line=line)
    return figure


def band_at(mesh: Mesh, band: Band | None, step: int) -> Band | None:
    return band and (by_step(mesh, band[0])[step], by_step(mesh, band[1])[step])


def _plane(mesh: Mesh, cut: Cut | None) -> tuple[pixels.PixelGrid, Cut | None]:
    if pixels.drawing(mesh) == "plane":
        return pixels.lattice(mesh), None
    cut = cut or pixels.default_cut(mesh)
    return pixels.lattice(mesh, cut, size=100), cut


def _shown(mesh: Mesh, values: np.ndarray, cut: Cut | None) -> np.ndarray:
    """The values that set the scale: of a volume, only those in the slice."""
    return _plane(mesh, cut)[0].sample(values) if pixels.drawing(mesh) == "volume" else values


def _limits(values: np.ndarray, centred: bool) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    if centred:
        reach = max(-low, high) or 1.0
        return -reach, reach
    # Rounding must not be stretched over the whole colour scale.
    pad = 0.0 if high - low > 1e-12 * abs(high) else 1e-3 * abs(high) or 1.0
    return low - pad, high + pad


def _compact(values: np.ndarray) -> np.ndarray:
    """Single precision halves what is sent, unless it would show: as for small changes on a large offset."""
    sizes = np.abs(finite := values[np.isfinite(values)])
    fits = not finite.size or (1e-30 < sizes.max() < 1e30 and np.ptp(finite) > 1e-4 * sizes.max())
    return values.astype(np.float32) if fits else values


def _axis_label(mesh: Mesh, axis: int) -> str:
    return theme.label(mesh.axes[axis], mesh.units[axis])


def _add_curve(
    figure: go.Figure,
    mesh: Mesh,
    values: np.ndarray,
    name: str,
    band: Band | None = None,
    line: dict[str, str] | None = None,
) -> None:
    (axis,) = pixels.varying_axes(mesh)
    order = np.argsort(mesh.points[:, axis], kind="stable")
    order = order[_outline(values[order])]
    x = _compact(mesh.points[order, axis])
    if band is not None and all(np.isfinite(edge[mesh.present]).all() for edge in band):
        edge = {"x": x, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
        figure.add_scatter(y=_compact(band[0][order]), showlegend=False, **edge)
        figure.add_scatter(
            y=_compact(band[1][order]), name="95% interval", fill="tonexty", fillcolor=theme.BAND, **edge
        )
    mode = "lines+markers" if len(order) <= 30 else "lines"
    figure.add_scatter(x=x, y=_compact(values[order]), name=name, mode=mode, line=line or {"color": theme.ACCENT})
    figure.update_layout(xaxis_title=_axis_label(mesh, axis), hovermode="x unified")


def _outline(values: np.ndarray) -> np.ndarray:
    """Which points to draw of a long curve: the lowest and highest of each stretch, so that no spike is lost."""
    if len(values) <= _MOST_ON_A_CURVE:
        return np.arange(len(values))
    width = -(-2 * len(values) // _MOST_ON_A_CURVE)
    stretches = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    picks = [np.nan_to_num(sign * stretches, nan=np.inf).argmin(axis=1) for sign in (1, -1)]
    return np.union1d(picks + width * np.arange(len(stretches)), [0, len(values) - 1])


def _add_heatmap(
    figure: go.Figure, mesh: Mesh, values: np.ndarray, label: str, cut: Cut | None, scale: dict[str, Any]
) -> None:
    plane, cut = _plane(mesh, cut)
    across, up = (_axis_label(mesh, axis) for axis in plane.axes)
    figure.add_heatmap(
        x=plane.lines[0],
        y=plane.lines[1],
        z=_compact(plane.sample(values).T),
        hoverongaps=False,
        hovertemplate=f"{across}: {theme.hover('x', plane.lines[0], 4)}<br>{up}: {theme.hover('y', plane.lines[1], 4)}"
        f"<br>{label}: {theme.hover('z', values)}<extra></extra>",
        **scale,
    )
    _frame(figure, mesh, plane.axes)
    if cut is not None:
        position = shown(cut.position, mesh.units[cut.axis], column_digits(mesh.bounds[:, cut.axis], 4))
        place = theme.text(f"{mesh.axes[cut.axis]} = {position}")
        title = figure.layout.title.text
        figure.update_layout(title_text=f"{title}, at {place}" if title else f"At {place}")


def _add_points(figure: go.Figure, mesh: Mesh, values: np.ndarray, label: str, scale: dict[str, Any]) -> None:
    axes, kept = pixels.varying_axes(mesh), np.flatnonzero(np.isfinite(values))
    if len(kept) > _MOST_MARKERS:
        extremes = kept[[values[kept].argmin(), values[kept].argmax()]]
        kept = np.append(np.random.default_rng(0).choice(kept, _MOST_MARKERS, replace=False), extremes)
    place = {name: _compact(mesh.points[kept, axis]) for name, axis in zip("xyz", axes, strict=False)}
    marker = {"color": _compact(values[kept]), "size": 6 if len(axes) == 2 else 3, **scale}
    hover = f"{label}: {theme.hover('marker.color', values)}<extra></extra>"
    if len(axes) == 2:
        figure.add_scatter(mode="markers", marker=marker, hovertemplate=hover, **place)
        _frame(figure, mesh, axes)
    else:
        figure.add_scatter3d(mode="markers", marker=marker, hovertemplate=hover, **place)
        figure.update_scenes(
            {f"{name}axis_title": _axis_label(mesh, axis) for name, axis in zip("xyz", axes, strict=True)}
        )


def _frame(figure: go.Figure, mesh: Mesh, axes: tuple[int, ...]) -> None:
    """Title the two axes, and draw to scale where they share a unit and the shape allows."""
    plain = {"showgrid": False, "zeroline": False, "constrain": "domain"}
    figure.update_xaxes(title=_axis_label(mesh, axes[0]), **plain)
    figure.update_yaxes(title=_axis_label(mesh, axes[1]), **plain)
    extent = np.ptp(mesh.points[:, axes], axis=0)
    if mesh.units[axes[0]] == mesh.units[axes[1]] and extent.max() <= _MOST_SLENDER * extent.min():
        figure.update_yaxes(scaleanchor="x")
