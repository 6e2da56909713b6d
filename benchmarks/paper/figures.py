"""The reproduction's figures: measured values in, a PNG in docs/images/ out."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.ticker import FixedLocator, NullFormatter, StrMethodFormatter

import finefield as ff
from benchmarks.common import ROOT
from benchmarks.paper.accuracy import CURVES, Case
from finefield.examples import Preset

# Okabe and Ito's colours, each with its own marker, since several curves lie on one another.
STYLES = {
    "feature-sc": ("#D55E00", "o"),
    "sc": ("#0072B2", "x"),
    "lar": ("#009E73", "^"),
    "resgp": ("#56B4E9", "v"),
    "nargp": ("#E69F00", "s"),
    "greedy-nar": ("#CC79A7", "D"),
    "rna": ("#888888", "+"),
    "auto": ("#000000", "*"),
}
PERCENT = "error (% of variation)"


def _panels(rows: int, columns: int, height: float, **shared: str | bool) -> tuple[plt.Figure, np.ndarray]:
    return plt.subplots(rows, columns, figsize=(10, height), layout="constrained", squeeze=False, **shared)


def _save(figure: plt.Figure, name: str) -> None:
    figure.savefig(ROOT / "docs" / "images" / f"paper-{name}.png", dpi=90)
    plt.close(figure)


def _logarithmic(panel: plt.Axes) -> None:
    panel.set_yscale("log")
    panel.yaxis.set_major_locator(FixedLocator(np.outer(10.0 ** np.arange(-6, 4), [1, 2, 5]).ravel()))
    panel.yaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    panel.grid(axis="y", alpha=0.25)


def _curve(panel: plt.Axes, errors: pd.DataFrame, method: str, label: str, line: str = "-") -> None:
    """The mean over the repeats."""
    means, (colour, marker) = errors.groupby("fine")["percent"].mean(), STYLES[method]
    panel.plot(means, linestyle=line, color=colour, marker=marker, label=label, linewidth=1.2, fillstyle="none")
    panel.set_xticks(means.index)


def coarse(errors: pd.DataFrame, study: ff.Study) -> None:
    figure, panels = _panels(1, len(study.outputs), 3)
    for panel, field in zip(panels[0], study.outputs, strict=True):
        sizes, boxes = zip(*errors[errors["field"] == field].groupby("coarse")["rmse"], strict=True)
        panel.boxplot(boxes, tick_labels=sizes, flierprops={"markersize": 2}, medianprops={"color": "#D55E00"})
        panel.set(title=field, xlabel="coarse runs", ylabel=f"RMSE of a test run ({study.units[field]})", yscale="log")
    _save(figure, "coarse")


def learning(errors: pd.DataFrame, study: ff.Study) -> None:
    ratios = errors["ratio"].unique()
    figure, panels = _panels(len(study.outputs), len(ratios), 6.4, sharey="row")
    for row, field in zip(panels, study.outputs, strict=True):
        for panel, ratio in zip(row, ratios, strict=True):
            groups = errors[(errors["field"] == field) & (errors["ratio"] == ratio)].groupby(["method", "choice"])
            for method, choice in CURVES:
                _curve(panel, groups.get_group((method, choice)), method, f"{method}, {choice} runs")
            panel.set(title=f"{field}, 1:{ratio}", xlabel="fine runs")
            _logarithmic(panel)
        row[0].set_ylabel(PERCENT)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    _save(figure, "learning")


def features(errors: pd.DataFrame, study: ff.Study) -> None:
    figure, panels = _panels(1, len(study.outputs), 3.4)
    for panel, field in zip(panels[0], study.outputs, strict=True):
        for (choice, method), rows in errors[errors["field"] == field].groupby(["choice", "method"]):
            _curve(panel, rows, method, f"{method}, {choice} runs", "-" if choice == "pivoted" else "--")
        panel.set(title=field, xlabel="fine runs", ylabel=PERCENT)
        _logarithmic(panel)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    _save(figure, "features")


def maps(cases: Sequence[Case], study: ff.Study) -> None:
    for field in study.outputs:
        (x, z), index = study.mesh(field).grid
        figure, panels = _panels(3, 3, 5, sharex=True, sharey=True)
        for row, case in zip(panels, [case for case in cases if case.field == field], strict=True):
            both, error = np.append(case.predicted, case.true), case.predicted - case.true
            scale, reach = {"vmin": both.min(), "vmax": both.max()}, np.abs(error).max()
            row[0].pcolormesh(x, z, case.predicted[index].T, **scale)
            true = row[1].pcolormesh(x, z, case.true[index].T, **scale)
            missed = row[2].pcolormesh(x, z, error[index].T, cmap="RdBu_r", vmin=-reach, vmax=reach)
            figure.colorbar(true, ax=row[1], label=study.units[field])
            figure.colorbar(missed, ax=row[2], label=study.units[field])
            row[0].set_ylabel(f"{case.rank}\nz (mm)")
        for column, title in zip(panels.T, ("Predicted", "True", "Predicted − true"), strict=True):
            column[0].set_title(f"{title} {field}")
            column[-1].set_xlabel("x (mm)")
        _save(figure, f"maps-{field}")


def front(found: pd.DataFrame, preset: Preset) -> None:
    figure, ((trade, designs),) = _panels(1, 2, 3.4, sharex=True)
    current, loss = *preset.maximize, *preset.minimize
    amps, checked = found[current] / 1e6, found.dropna(subset=f"true: {current}")
    trade.plot(amps, found[loss], ".", color=STYLES["feature-sc"][0], markersize=4, label="predicted by feature-sc")
    pairs = checked[[current, f"true: {current}"]].T / 1e6, checked[[loss, f"true: {loss}"]].T
    trade.plot(*(pair.to_numpy() for pair in pairs), color="grey", linewidth=0.7)
    trade.plot(*(pair.iloc[1] for pair in pairs), "ko", fillstyle="none", markersize=5, label="on the fine solver")
    trade.set(xlabel=f"{current} (A/cm³)", ylabel=f"{loss} (V)")
    trade.legend(frameon=False)
    for (name, (low, high)), marker in zip(preset.bounds.items(), "o.x+", strict=True):
        designs.plot(amps, (found[name] - low) / (high - low), marker, markersize=4, fillstyle="none", label=name)
    designs.set(xlabel=f"predicted {current} (A/cm³)", ylabel="input, from least (0) to most (1)")
    designs.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    _save(figure, "front")
