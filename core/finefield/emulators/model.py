"""One output's model: a graph that predicts coefficients, and the basis that turns them into a field."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from finefield.emulators.chain import build
from finefield.emulators.decades import stays_positive, suits_logarithms
from finefield.emulators.interface import Model
from finefield.emulators.latent import Basis, HeldOut, Latent
from finefield.emulators.levelwise import Differences, LevelError, level_errors
from finefield.emulators.predictor import graph_of, natural
from finefield.emulators.reducers import Reducer, exponential, reducer
from finefield.emulators.samples import Samples
from finefield.emulators.stages import Fitted, TrainingTask
from finefield.emulators.tiers import Tier, make_tiers
from finefield.numerics.basis import Runs, Span, blocks, principal
from finefield.numerics.graphs import Graph, portable
from finefield.stored import stored

_PIECE = 64  # points whose fields are built at a time
_SCALAR_DOF = 4.0


@stored("Predictor")
@dataclass(frozen=True, eq=False)
class OutputModel(Model):
    """field = offset + coefficients @ vectors, whose coefficients have covariance Σ_j parts_j · shapes_jᵀshapes_j.

    For a `logarithmic` field, that is its logarithm. A scalar's logarithm is undone within the graph.
    """

    graph: Graph  # see `predictor`
    levels: tuple[int, ...]
    offset: np.ndarray  # (d,); NaN at masked points
    vectors: np.ndarray  # (r, d)
    shapes: tuple[np.ndarray, ...]
    dof: float
    holdout: dict[str, np.ndarray]  # the "u", "truth", "mean" and "parts" of `held_out`
    coarse_mix: np.ndarray  # the cheapest level's basis, as combinations of its centred runs
    logarithmic: bool = False
    positive: bool = False
    blur: np.ndarray | None = None  # (d,): the variance that misplaced nodes add, for each unit of any part
    noise: float = 0.0

    def __post_init__(self) -> None:
        rank, stages = len(self.vectors), len(self.levels)
        found = self.graph.shape("mean"), self.graph.shape("parts"), self.vectors.shape, len(self.shapes)
        if found != (("n", rank), ("n", stages), (rank, *self.offset.shape), stages):
            raise ValueError("a model's graph does not fit its basis")
        self.offset.flags.writeable = self.vectors.flags.writeable = False

    @property
    def width(self) -> int:
        return len(self.offset)

    @cached_property
    def in_logarithms(self) -> bool:
        return self.logarithmic and self.width > 1

    def latent(self, u: np.ndarray, variance: bool = True, coarse: np.ndarray | None = None) -> Latent:
        known = {} if coarse is None else {"mean_0": coarse, "parts_0": np.zeros((len(u), 1))}
        if variance:
            return Latent(*self.graph("mean", "parts", u=u, **known))
        return Latent.exact(*self.graph("mean", u=u, **known))

    @property
    def held_out(self) -> HeldOut:
        u, truth, mean, parts = (self.holdout[name] for name in ("u", "truth", "mean", "parts"))
        return HeldOut(u, Latent.exact(truth), Latent(mean, parts))

    def mean(self, latent: Latent) -> np.ndarray:
        field = latent.mean @ self.vectors
        field += self.offset
        return valued(field, self)

    def variance(self, latent: Latent) -> np.ndarray:
        variance = latent.parts @ self.point_variance
        return variance * self.mean(latent) ** 2 if self.in_logarithms else variance

    def loadings(self, latent: Latent, weights: np.ndarray) -> np.ndarray:
        pull = weights * self.mean(latent) if self.in_logarithms else weights
        if (masked := np.isnan(self.offset)).any():
            pull = np.where(masked, 0.0, pull)
        return self.through_shapes(latent, pull @ self.vectors.T)

    def at(self, points: np.ndarray) -> Self:
        blur = None if self.blur is None else self.blur[points]
        some = replace(self, offset=self.offset[points], vectors=self.vectors[:, points], blur=blur)
        vars(some)["in_logarithms"] = self.in_logarithms  # one point of a field is not a scalar
        return some

    def variance_by_level(self, latent: Latent, weights: np.ndarray) -> np.ndarray:
        return latent.parts * self.gains(latent, weights)

    def gains(self, latent: Latent, weights: np.ndarray) -> np.ndarray:
        """(n, stages) or (stages,): the variance over the points with `weights`, for each unit of a stage's part."""
        weighted = np.nan_to_num(self.point_variance * weights)
        if not self.in_logarithms:
            return weighted.sum(axis=1)
        pieces = (np.nan_to_num(fields**2) @ weighted[:, points].T for points, fields in self._pieces(latent))
        return reduce(np.add, pieces)

    def pointwise(self, latent: Latent, statistic: Callable[[Basis, Latent], np.ndarray]) -> np.ndarray:
        if not self.in_logarithms:
            return statistic(Basis(self.offset, self.vectors, self.floor), latent)
        return np.concatenate([of_built_fields(fields, statistic) for _, fields in self._pieces(latent)], axis=-1)

    def _pieces(self, latent: Latent) -> Iterator[tuple[slice, np.ndarray]]:
        for points in (slice(start, start + _PIECE) for start in range(0, self.width, _PIECE)):
            yield points, exponential(latent.mean @ self.vectors[:, points] + self.offset[points])

    def reducer(self, kind: str, weights: np.ndarray) -> Reducer:
        return reducer(self, kind, weights)

    def level_errors(self, u: np.ndarray, weights: np.ndarray) -> list[LevelError]:
        return level_errors(self, u, weights)

    @cached_property
    def differences(self) -> Differences:
        """Only for a model that `stacking` trained."""
        return Differences(self)

    def reordered(self, points: np.ndarray, coarse_runs: np.ndarray) -> "OutputModel":
        """The same model with its fields as `[..., points]`, and with `project` taking its runs as `[coarse_runs]`."""
        vectors = self.vectors if (np.diff(points) == 1).all() else self.vectors.take(points, axis=1)
        mix = self.coarse_mix.take(coarse_runs, axis=1)
        return replace(self, offset=self.offset[points], vectors=vectors, coarse_mix=mix)

    def blurred(self, variance: np.ndarray) -> "OutputModel":
        """With this further `variance` at each point for a held-out run. It grows and shrinks with the model's own."""
        usual = self.holdout["parts"].sum(axis=1).mean()
        return replace(self, blur=variance / usual) if usual > 0 else self

    @property
    def documented(self) -> dict[str, np.ndarray]:
        return {"offset": self.offset, "vectors": self.vectors}

    @property
    def portable_bytes(self) -> tuple[int, int]:
        return portable.size(self.graph.plan(["mean", "parts"], ["u"])), 8 + 4 * len(self.vectors) + 8 * len(
            self.shapes
        )

    def portable(self, points: np.ndarray, rank: int | None = None) -> dict[str, Any]:
        """All that another program needs to predict some points, a design at a time, from `rank` vectors or all."""
        return {
            "graph": portable.listing(self.graph.plan(["mean", "parts"], ["u"])),
            "logarithmic": self.logarithmic,
            "inLogarithms": self.in_logarithms,
            "positive": self.positive,
            "offset": self.offset[points].astype(float),
            "vectors": self.vectors[:rank].astype(np.float32).T[points].ravel(),
            "variance": self.point_variance[:, points].T.ravel(),
        }

    @property
    def portable_shapes(self) -> dict[str, tuple[Any, ...]]:
        """Of the results of `portable`'s graph, which make a `Latent`."""
        return {name: self.graph.shape(name) for name in ("mean", "parts")}

    @property
    def portable_basis(self) -> dict[str, np.ndarray]:
        """The arrays that `portable` takes its points from, each (rows, points)."""
        return {"offset": self.offset[None], "vectors": self.vectors, "variance": self.point_variance}

    def rank_within(self, latent: Latent, tolerance: float) -> int:
        """How many leading vectors give the fields at some designs to within `tolerance` at every point."""
        reach = np.abs(latent.mean).max(axis=0) * np.nanmax(np.abs(self.vectors), axis=1)
        reach *= np.nanmax(self.mean(latent)) if self.in_logarithms else 1
        return max(int((np.cumsum(reach[::-1]) > tolerance).sum()), 1)

    @cached_property
    def point_variance(self) -> np.ndarray:
        """(stages, d): the variance at each point per unit of each stage's part."""
        variance = np.empty((len(self.shapes), len(self.offset)))
        for block in blocks(len(self.offset)):
            variance[:, block] = [((shape @ self.vectors[:, block]) ** 2).sum(axis=0) for shape in self.shapes]
        return variance + 0 * self.offset + (0 if self.blur is None else self.blur)

    def project(self, runs: np.ndarray, fields: np.ndarray, u: np.ndarray) -> np.ndarray:
        if self.logarithmic:
            runs, fields = np.log(runs), np.log(fields)
        span, centred = Span(Runs(runs, centred=True), self.coarse_mix), Runs(fields - runs.mean(axis=0, dtype=float))
        return np.sum([centred.columns(block) @ span.columns(block).T for block in blocks(span.width)], axis=0)


def of_built_fields(fields: np.ndarray, statistic: Callable[[Basis, Latent], np.ndarray]) -> np.ndarray:
    """`Model.pointwise`, for fields (n, points) that are not linear in their coefficients."""
    pieces = (fields[:, start : start + _PIECE] for start in range(0, fields.shape[1], _PIECE))
    found = [statistic(Basis(0 * each[0], np.eye(each.shape[1])), Latent.exact(np.nan_to_num(each))) for each in pieces]
    return np.concatenate(found, axis=-1)


def valued(field: np.ndarray, model: Model) -> np.ndarray:
    """From what a model's coefficients give to its values: the exponential, or a floor. An array is overwritten."""
    out: dict[str, Any] = {"out": field} if isinstance(field, np.ndarray) else {}
    if model.in_logarithms:
        return np.exp(np.clip(field, -300, 300, **out), **out)
    return np.maximum(field, 0, **out) if model.positive else field


def fit_output(
    study: Samples,
    output: str,
    levels: Sequence[int],
    trainer: Callable[[TrainingTask], Fitted],
    transfers: bool,
    logarithms: bool,
    kernel: str,
    seed: int,
) -> OutputModel:
    logarithm = logarithms and suits_logarithms(study, output, levels)
    tiers = make_tiers(study, output, levels, transfers, logarithm)
    top = tiers[-1]
    chain, shapes, holdout = build(tiers, trainer, kernel, seed, _least_variance(study, output, top, logarithm))
    rank = _rank(tiers, holdout)
    offset, vectors = top.values.mean(axis=0, dtype=float), Span(top.span.source, top.span.mix[:rank]).dense()
    shapes = tuple(principal(shape[:, :rank]) for shape in shapes)
    truth, held = holdout.truth.mean[:, :rank], Latent(holdout.predicted.mean[:, :rank], holdout.predicted.parts)
    line = None
    if logarithm and len(offset) == 1:
        line, offset, vectors = np.array([offset[0], vectors[0, 0]]), np.zeros(1), np.ones((1, 1))
        truth, held = np.exp(top.values).astype(float), natural(held, line)
    dof, mix = min(chain.dof(top), _most_dof(top)), tiers[0].span.mix
    graph = graph_of(chain, top.u.shape[1], rank, line)
    runs = {"u": top.u, "truth": truth, "mean": held.mean, "parts": held.parts}
    positive = not logarithm and stays_positive(study, output, levels)
    return OutputModel(graph, tuple(levels), offset, vectors, shapes, dof, runs, mix, logarithm, positive)


def _most_dof(top: Tier) -> float:
    """One number a run pins the length scales down poorly. That makes the tails heavy, until each has many runs."""
    if top.rank > 1:
        return np.inf
    return min(len(top.u) - 1.0, max(_SCALAR_DOF, len(top.u) / (len(set(top.groups)) + 1)))


def _rank(tiers: Sequence[Tier], holdout: HeldOut) -> int:
    """Keep the fine runs' whole span, and what the level below adds until the rest is a thousandth of the error."""
    top = tiers[-1]
    if top.transfer is None:
        return top.rank
    energy = ((tiers[-2].coefficients @ top.transfer) ** 2).mean(axis=0)
    sizes = (top.coefficients**2).sum(axis=1).mean() / (energy.sum() or 1)
    tail = np.cumsum(energy[::-1])[::-1] * sizes
    return max(top.rank, int(np.count_nonzero(tail > 1e-3 * np.median(holdout.predicted.parts.sum(axis=1)))))


def _least_variance(study: Samples, output: str, top: Tier, logarithm: bool) -> float:
    """Two fine runs say next to nothing about their own error. Take it to be as large as any level's variation."""
    if len(top.u) > 2 or logarithm:
        return 0.0
    spreads = [np.nanmean(level.values[output].var(axis=0)) for level in study.levels if len(level)]
    return float(max(spreads) * top.present.sum())
