"""Training on a part whose shape changes: the nodes' places as a field, and what their error does to other fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from finefield.emulators.model import OutputModel
from finefield.numerics import morphing
from finefield.study import Mesh, Study
from finefield.study.arrays import freeze

Given = Mapping[int, tuple[np.ndarray, Mesh | None]]  # some levels' values (rows, points), with their mesh

_FLAT = 1e-7  # of a box with the same edges
_MOST_RUNS = 20  # on which the effect of the shape's error is measured
_MOST_TO_POSE = 200  # runs, nearest first


def folds(reference: Mesh, points: np.ndarray) -> int:
    """How many of the reference's cells are inside out at `points`."""
    shape = _solid_cells(reference)
    return int(morphing.folded(shape, points).sum()) if len(shape.cells) and np.isfinite(points).all() else 0


def unfolded(reference: Mesh, points: np.ndarray) -> np.ndarray:
    """`points`, with the nodes round folded cells moved to open them, where that can be done."""
    return morphing.untangle(_solid_cells(reference), points)


def _solid_cells(mesh: Mesh) -> morphing.Shape:
    """Without cells that are flat but for round-off, and so have no inside."""
    if "_solid_cells" not in vars(mesh):
        cells = mesh.simplices
        if len(cells) and cells.shape[1] == len(mesh.axes) + 1:
            edges = mesh.points[cells[:, 1:]] - mesh.points[cells[:, :1]]
            cells = cells[np.abs(np.linalg.det(edges)) > _FLAT * np.linalg.norm(edges, axis=2).prod(axis=1)]
        vars(mesh)["_solid_cells"] = morphing.Shape(mesh.points, cells)
    return vars(mesh)["_solid_cells"]


@dataclass(frozen=True, eq=False)
class Part:
    """The meshes of an output whose region moves. Outputs with the same `key` can share one."""

    study: Study
    output: str

    @property
    def key(self) -> tuple[tuple[str, ...], ...]:
        levels = (level.fields(self.output) if self.output in level.outputs else () for level in self.study.levels)
        return tuple(tuple(each.mesh.digest for each in fields if each.mesh) for fields in levels)

    @cached_property
    def _references(self) -> dict[int, Mesh]:
        """Of the levels with runs enough on one."""
        levels = {index: self.study.levels[index] for index in self.study.levels_with(self.output)}
        usable = {index: level for index, level in levels.items() if level.placed(self.output).sum() > 1}
        return {index: mesh for index, level in usable.items() if (mesh := level.meshes[self.output]) is not None}

    @cached_property
    def meshes(self) -> dict[int, Mesh]:
        """Each level's reference. If they differ, all are put in the shape of one design, so that they overlie."""
        if len({mesh.digest for mesh in self._references.values()}) == 1:
            return self._references
        finest = self._designs(max(self._references))[1]
        finest = finest[np.lexsort(finest.T[::-1])]
        central = finest[cdist(finest, finest.mean(axis=0, keepdims=True)).round(9).argmin()]
        return {index: self._posed(index, central) for index in self._references}

    def fields(self, output: str) -> Given:
        return {index: (self.study.levels[index].values[output], mesh) for index, mesh in self.meshes.items()}

    def positions(self) -> Given:
        """The coordinates of the finest reference's nodes, as each level whose runs move has them."""
        finest, given = self.meshes[max(self.meshes)], {}
        for index, mesh in self.meshes.items():
            if mesh is finest or self.study.levels[index].alignment(self.output).moves:
                nodes = self.study.levels[index].nodes(self.output)
                if mesh is not finest and len(mesh.axes) == len(finest.axes):
                    matrix = mesh.interpolation(finest)
                    nodes = np.array([matrix @ each for each in nodes])
                given[index] = nodes.reshape(len(nodes), -1), Mesh.numbered(nodes[0].size)
        return given

    def blurred(self, model: OutputModel, shape: OutputModel, output: str) -> OutputModel:
        """`model`, allowing for the error of a field that is right at each node, when the nodes are misplaced."""
        values = self.study.levels[max(self.meshes)].values[output]
        values = np.log(values) if model.logarithmic else values
        if (known := vars(self).get("_misplacements")) is None:
            known = vars(self)["_misplacements"] = self._misplaced(shape)
        squares = sum(np.square(matrix @ values[row] - values[row]) for row, matrix in known.items())
        return model.blurred(np.nan_to_num(squares) / len(known))

    def _misplaced(self, shape: OutputModel) -> dict[int, sparse.csr_array]:
        """For some of the finest runs, the matrix that reads the part as predicted without it at the true nodes."""
        index, held = max(self.meshes), shape.held_out
        level, reference, matrices = self.study.levels[index], self.meshes[index], {}
        rows = self.study.space.match(self.study.from_unit(held.u), level.inputs)
        for run in range(0, len(rows), -(-len(rows) // _MOST_RUNS)):
            predicted, true = (
                reference.moved(shape.mean(each[[run]]).reshape(reference.points.shape))
                for each in (held.predicted, held.truth)
            )
            matrices[rows[run]] = predicted.interpolation(true)
        return matrices

    def _designs(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a level that are on its reference, and their designs in the unit cube."""
        level = self.study.levels[index]
        rows = np.flatnonzero(level.placed(self.output))
        return rows, self.study.to_unit(level.inputs[rows])

    def _posed(self, index: int, design: np.ndarray) -> Mesh:
        """A level's reference at a design: as its run there has it, or else by a cubic spline through the nearest."""
        level, (rows, u) = self.study.levels[index], self._designs(index)
        if not level.alignment(self.output).moves:
            return self._references[index]
        near = np.lexsort([*u.T, cdist(u, design[None])[:, 0]])[:_MOST_TO_POSE]
        u, trend = u[near] - design, np.column_stack([np.ones(len(near)), u[near] - design])
        system = np.block([[cdist(u, u) ** 3, trend], [trend.T, np.zeros((trend.shape[1],) * 2)]])
        wanted = np.concatenate([np.linalg.norm(u, axis=1) ** 3, np.eye(trend.shape[1])[0]])
        weights = np.linalg.lstsq(system, wanted)[0][: len(near)]
        nodes = level.nodes(self.output)[rows[near]]
        points = nodes[0] + np.tensordot(weights, nodes - nodes[0], 1) if u[0].any() else nodes[0]
        return self._references[index].moved(freeze(points))
