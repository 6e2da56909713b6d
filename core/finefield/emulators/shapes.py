"""Training on a region that moves: the nodes' places and the steps' times as fields, and what their errors do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from finefield.emulators.interface import Model
from finefield.emulators.model import OutputModel
from finefield.numerics import morphing, windows
from finefield.study import Mesh, Study
from finefield.study.arrays import freeze
from finefield.study.timing import ends_of, steps_of

Given = Mapping[int, tuple[np.ndarray, Mesh | None]]  # some levels' values (rows, points), with their mesh

_FLAT = 1e-7  # of a box with the same edges
_MOST_RUNS = 20  # on which the effect of the shape's error is measured
_SHORTEST = 0.01  # of the shortest run: what no predicted duration is less than, so that the steps keep their order
_SAME_START = 1e-6  # of the duration
_MOST_TO_POSE = 200  # runs, nearest first


def folds(reference: Mesh, points: np.ndarray) -> int:
    """How many of the reference's cells are inside out at `points`."""
    shape = _solid_cells(reference)
    return int(morphing.folded(shape, points).sum()) if len(shape.cells) and np.isfinite(points).all() else 0


def traced_folds(reference: Mesh, points: np.ndarray) -> np.ndarray | None:
    """(n,): `folds` at symbols (n, nodes, axes). None for a curve or a surface in more dimensions than its own."""
    cells = _solid_cells(reference).cells
    if not len(cells) or cells.shape[1] != len(reference.axes) + 1:
        return None
    before, after = (windows.orientations(windows.by_axis(each), cells) for each in (reference.points[None], points))
    return (after * np.sign(before) <= 0).sum(axis=1)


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


def _at_least(model: OutputModel, least: float) -> OutputModel:
    """A positive scalar's model, with a mean that is never below `least`."""
    if model.logarithmic or not (slope := model.vectors.item()):
        return model
    graph = model.graph.clipped("mean", (least - model.offset.item()) / slope, slope > 0)
    return replace(model, graph=graph, positive=True)


@dataclass(frozen=True, eq=False)
class Motion:
    """The models of where a region's points stand."""

    shape: OutputModel | None = None  # of the nodes of space, or of a plain curve's own axis
    times: OutputModel | None = None  # of the steps of a series
    duration: OutputModel | None = None

    def placed(self, mesh: Mesh, read: Callable[[OutputModel], np.ndarray]) -> Mesh:
        """The reference, where `read` says that each model has it."""
        mesh = mesh if self.times is None else mesh.retimed(read(self.times))
        return mesh if self.shape is None else mesh.moved(read(self.shape).reshape(mesh.space.points.shape))


@dataclass(frozen=True, eq=False)
class MovingRegion:
    """The meshes of an output whose region moves. Outputs with the same `key` can share one."""

    study: Study
    output: str

    @property
    def key(self) -> tuple[tuple[str, ...], ...]:
        levels = (level.fields(self.output) if self.output in level.outputs else () for level in self.study.levels)
        references = tuple(mesh.digest for mesh in self._references.values())
        return references, *(tuple(each.mesh.digest for each in fields if each.mesh) for fields in levels)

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

    def motion(self, train: Callable[[Given, bool], OutputModel]) -> Motion:
        """`train` is told whether the values are sizes, which are positive, or else coordinates."""
        finest = self.meshes[max(self.meshes)]
        own = self.study.levels[max(self.meshes)].alignment(self.output)
        shape = train(self._positions(), False) if self._reshaped or not own.stretches else None
        if not own.stretches:
            return Motion(shape)
        levels = {index: self.study.levels[index] for index in self.meshes}
        ends = {
            index: np.array([ends_of(level.field(self.output, row).mesh or finest) for row in range(len(level))])
            for index, level in levels.items()
        }
        durations = {index: level.values[f"duration({self.output})"] for index, level in levels.items()}
        duration = train({index: (each, None) for index, each in durations.items()}, True)
        duration = _at_least(duration, _SHORTEST * durations[max(durations)].min())
        steps, starts = steps_of(finest).points[:, 0], ends[max(ends)][:, 0]
        shares = (steps - steps[0]) / np.ptp(steps)
        if np.ptp(starts) <= _SAME_START * np.ptp(steps):
            offset, vectors = steps[0] + duration.offset * shares, duration.vectors * shares
            times = replace(duration, offset=offset, vectors=vectors, logarithmic=False, positive=False)
        else:
            numbered = Mesh.numbered(len(steps))
            times = train({i: (own[:, :1] + np.diff(own) * shares, numbered) for i, own in ends.items()}, False)
        return Motion(times, None, duration) if finest.clock is None else Motion(shape, times, duration)

    @property
    def _reshaped(self) -> bool:
        return any(self.study.levels[index].alignment(self.output).space.moves for index in self.meshes)

    def _positions(self) -> Given:
        """The coordinates of the finest reference's nodes, as each level whose runs move has them."""
        finest, given = self.meshes[max(self.meshes)].space, {}
        for index, mesh in ((index, mesh.space) for index, mesh in self.meshes.items()):
            if mesh is finest or self.study.levels[index].alignment(self.output).space.moves:
                nodes = self.study.levels[index].nodes(self.output)
                if mesh is not finest and len(mesh.axes) == len(finest.axes):
                    matrix = mesh.interpolation(finest)
                    nodes = np.array([matrix @ each for each in nodes])
                given[index] = nodes.reshape(len(nodes), -1), Mesh.numbered(nodes[0].size)
        return given

    def blurred(self, model: Model, motion: Motion, output: str) -> Model:
        """`model`, allowing for the error of a field that is right at each node, when the nodes are misplaced."""
        values = self.study.levels[max(self.meshes)].values[output]
        values = np.log(values) if model.logarithmic else values
        if (known := vars(self).get("_misplacements")) is None:
            known = vars(self)["_misplacements"] = self._misplaced(motion)
        squares = sum(np.square(matrix @ values[row] - values[row]) for row, matrix in known.items())
        return model.blurred(np.nan_to_num(squares) / len(known))

    def _misplaced(self, motion: Motion) -> dict[int, sparse.csr_array]:
        """For some of the finest runs, the matrix that reads the part as predicted without it at the true nodes."""
        index, models = max(self.meshes), [each for each in (motion.shape, motion.times) if each is not None]
        level, reference, matrices = self.study.levels[index], self.meshes[index], {}
        held = {each: self.study.space.match(level.inputs, self.study.from_unit(each.held_out.u)) for each in models}
        rows = self.study.space.match(self.study.from_unit(models[0].held_out.u), level.inputs)

        def read(model: OutputModel, row: int, which: str) -> np.ndarray:
            return model.mean(getattr(model.held_out, which)[[held[model][row]]])[0]

        for row in rows[:: -(-len(rows) // _MOST_RUNS)]:
            predicted, true = (
                motion.placed(reference, partial(read, row=row, which=which)) for which in ("predicted", "truth")
            )
            matrices[row] = predicted.interpolation(true)
        return matrices

    def _designs(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a level that are on its reference, and their designs in the unit cube."""
        level = self.study.levels[index]
        rows = np.flatnonzero(level.placed(self.output))
        return rows, self.study.to_unit(level.inputs[rows])

    def _posed(self, index: int, design: np.ndarray) -> Mesh:
        """A level's reference at a design: as its run there has it, or else by a cubic spline through the nearest."""
        level, (rows, u) = self.study.levels[index], self._designs(index)
        if not level.alignment(self.output).space.moves:
            return self._references[index]
        near = np.lexsort([*u.T, cdist(u, design[None])[:, 0]])[:_MOST_TO_POSE]
        u, trend = u[near] - design, np.column_stack([np.ones(len(near)), u[near] - design])
        system = np.block([[cdist(u, u) ** 3, trend], [trend.T, np.zeros((trend.shape[1],) * 2)]])
        wanted = np.concatenate([np.linalg.norm(u, axis=1) ** 3, np.eye(trend.shape[1])[0]])
        weights = np.linalg.lstsq(system, wanted)[0][: len(near)]
        nodes = level.nodes(self.output)[rows[near]]
        points = nodes[0] + np.tensordot(weights, nodes - nodes[0], 1) if u[0].any() else nodes[0]
        return self._references[index].moved(freeze(points))
