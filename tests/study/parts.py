"""Small parts whose shape changes, each run meshed afresh, with fields that have a closed form."""

import numpy as np
from scipy.spatial import Delaunay

import finefield as ff


def area(points, cells):
    return np.linalg.det(points[cells[:, 1:]] - points[cells[:, :1]]) / 2


def plate(length, radius, count, seed=0, same_cells=False):
    """A plate of height 1 with a round hole in its middle, or none if the radius is nil."""
    if same_cells:
        own = plate(2, 0.25, count)
        arm = own.points - [1, 0.5]
        reach = np.linalg.norm(arm, axis=1, keepdims=True)
        arm *= 1 + (radius - 0.25) * (2 - 4 * reach).clip(min=0) / reach
        arm[:, 0] += (length - 2) * np.sign(arm[:, 0]) * (np.abs(arm[:, 0]) - 0.5).clip(min=0)
        return ff.Mesh.of(arm + np.array([length / 2, 0.5]), cells=own.cells)
    rng, centre = np.random.default_rng(seed), np.array([length / 2, 0.5])
    grid = np.stack(np.meshgrid(np.linspace(0, length, round(length * count)), np.linspace(0, 1, count)), -1)
    grid = grid.reshape(-1, 2)
    grid += rng.uniform(-0.2, 0.2, grid.shape) / count * ((grid > 0) & (grid < [length, 1]))
    sides = max(16, round(8 * radius * count)) * (radius > 0)
    turns = 2 * np.pi * (np.arange(sides) + rng.random()) / max(sides, 1)
    rim = centre + radius * np.column_stack([np.cos(turns), np.sin(turns)])
    points = np.vstack([rim, grid[np.linalg.norm(grid - centre, axis=1) > (radius + 0.5 / count) * (radius > 0)]])
    cells = Delaunay(points).simplices
    return ff.Mesh.of(points, cells=cells[(cells >= sides).any(axis=1) & (np.abs(area(points, cells)) > 1e-12)])


def stress(design, points, level=1):
    """Greatest at the hole's rim."""
    length, radius = design
    reach = np.linalg.norm(points - [length / 2, 0.5], axis=1)
    return (1 + 0.1 * level) * (100 + 50 * np.exp(-4 * (reach - radius)) + 20 * points[:, 0])


def designs(count, seed=0):
    return [1.6, 0.18] + np.random.default_rng(seed).random((count, 2)) * [0.8, 0.12]


def runs(x, level, same_cells=False, shape=lambda design: design):
    """A level's meshes and fields. `shape` gives the part that a design has."""
    count = (9, 15)[level]
    meshes = [plate(*shape(each), count, int(1e6 * each[0]), same_cells) for each in x]
    return meshes, [stress(each, mesh.points, level) for each, mesh in zip(x, meshes, strict=True)]


def study_of(coarse, fine, same_cells=(False, False), shape=lambda design: design, given=lambda mesh: mesh):
    made = [runs(x, level, same_cells[level], shape) for level, x in enumerate([coarse, fine])]
    meshes, values = [[given(mesh) for mesh in own] for own, _ in made], [own for _, own in made]
    return ff.Study.from_arrays([coarse, fine], {"S": values}, {"S": meshes}, ["length", "radius"])


def misses(field, x):
    """The worst errors of a prediction: of its field over the field's spread, of its area, and of its hole's radius."""
    found = []
    for design, points, mean in zip(x, field.points, field.mean, strict=True):
        true, (length, radius) = stress(design, points), design
        size = np.abs(area(points, field.cells)).sum() / (length - np.pi * radius**2)
        rim = np.linalg.norm(points - [length / 2, 0.5], axis=1).min()
        found.append([np.sqrt(np.mean((mean - true) ** 2)) / true.std(), size - 1, rim / radius - 1])
    return np.abs(found).max(axis=0)
