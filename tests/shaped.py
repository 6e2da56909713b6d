"""Small studies whose runs share cells while their nodes move, with fields that are known everywhere."""

import numpy as np
from scipy.stats import qmc

import finefield as ff

DESIGNS = 1 + qmc.Sobol(2, seed=3).random(16)


def unit_cells(*counts):
    """The points and simplices of a grid on the unit square or cube."""
    points = np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in counts), indexing="ij"), axis=-1)
    grid = ff.Mesh.of(points.reshape(-1, len(counts)))
    return grid.points, grid.simplices


def wing(unit, a, b):
    """A twisted slab, or in two coordinates its middle surface."""
    along, span, across = unit[:, 0] - 0.5, unit[:, 1], unit[:, 2] - 0.5 if unit.shape[1] == 3 else 0
    angle, thick = 0.7 * (a - 1) * span, 8 * b * across * (1.1 - 3 * along**2) + 12 * along**2
    x, y = 40 * along * np.cos(angle) - thick * np.sin(angle), 40 * along * np.sin(angle) + thick * np.cos(angle)
    return np.column_stack([x, y, 30 * (1 + b) * span])


def arch(unit, a, b):
    angle, radius = 1.5 * np.pi * unit[:, 0], 5 * a + unit[:, 1] * 5 * b
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def spring(unit, a, b):
    angle = 6 * np.pi * unit[:, 0]
    return np.column_stack([10 * a * np.cos(angle), 10 * a * np.sin(angle), 2 * b * angle])


KINDS = {"solid": (wing, (9, 12, 5)), "surface": (wing, (9, 12)), "plane": (arch, (31, 6)), "curve": (spring, (90,))}


def shaped_study(kind, counts=None, designs=DESIGNS, unit="µm"):
    """S peaks inside the part, at a place that moves. U is a vector in `unit`, on a mesh in millimetres."""
    form, usual = KINDS[kind]
    box, cells = unit_cells(*(counts or usual))
    meshes = [ff.Mesh.of(form(box, a, b), units="mm", cells=cells) for a, b in designs]
    peaks = [[0.3 * a, 0.25 * b, 0.5][: box.shape[1]] for a, b in designs]
    stress = [
        50 + 100 * a * np.exp(-5 * ((box - peak) ** 2).sum(axis=1)) for (a, _), peak in zip(designs, peaks, strict=True)
    ]
    bend, names = box[:, min(1, box.shape[1] - 1)] ** 2, [f"U_{axis}" for axis in meshes[0].axes[:2]]
    fields = {
        "S": [stress],
        names[0]: [[20 * a * bend for a, _ in designs]],
        names[1]: [[-90 * b * bend for _, b in designs]],
    }
    units = {"S": "MPa"} | dict.fromkeys(names, unit)
    return ff.Study.from_arrays([designs], fields, {name: [meshes] for name in fields}, ["a", "b"], units)
