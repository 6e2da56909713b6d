"""A small study for the viewer, and ways to read what the viewer shows."""

import re

import numpy as np
from scipy.stats import qmc

import finefield as ff

DESIGNS = 1 + 2 * qmc.Sobol(2, seed=1).random(32)
GRID = np.stack(np.meshgrid(np.linspace(0, 2, 9), np.linspace(0, 1, 6) ** 2, indexing="ij"), axis=-1).reshape(-1, 2)
MARKUP = "</script><img src='fetched.png' onerror='document.title=1'> $x$ **b**"

_AT = """(design) => {
    const viewer = document.getElementById("ff-live").viewer;
    viewer.moveTo(design);
    const { sheet, images } = viewer.field;
    return {
        mean: [...images.prediction], margin: [...images.margin], change: [...images.difference],
        x: [...sheet.x.nodes], y: [...(sheet.y?.nodes ?? [])], outside: !viewer.outside.hidden,
    };
}"""


def field(x, points, error=0.0):
    a, b, s, t = x[:, :1], x[:, 1:2], points[:, 0], points.sum(axis=1)
    return 300 + np.sin((1 + error) * a * s + b * t) * b + error * a**2


def study_on(points, levels=(32, 12), mask=None, **options):
    runs = [field(DESIGNS[:n], points, 0.1 * (len(levels) - 1 - i)) for i, n in enumerate(levels)]
    for values in runs:
        values[:, [] if mask is None else mask] = np.nan
    mesh = ff.Mesh.of(points, units="mm", **options)
    inputs = [DESIGNS[:n] for n in levels]
    return ff.Study.from_arrays(inputs, {"T": runs}, {"T": [mesh] * len(levels)}, ["a", "b"], {"T": "K", "a": "W"})


def at(tab, design):
    return {name: np.array(value, dtype=float) for name, value in tab.evaluate(_AT, list(design)).items()}


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.?\d*(?:e-?\d+)?", text.replace("−", "-"))]


def pixel(tab, across, up, panel="prediction"):
    box = tab.locator(f".ff-{panel} .ff-surface").bounding_box()
    return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]
