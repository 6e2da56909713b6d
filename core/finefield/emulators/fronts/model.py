"""A field as an aligned field, read through a warp. docs/methods.md has the equations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag

from finefield.emulators.fronts.coarse import CoarseBasis
from finefield.emulators.fronts.fields import Fields
from finefield.emulators.fronts.frame import Frame
from finefield.emulators.fronts.reducers import Warped
from finefield.emulators.interface import Model
from finefield.emulators.latent import Basis, HeldOut, Latent
from finefield.emulators.levelwise import LevelError
from finefield.emulators.model import OutputModel, of_built_fields
from finefield.emulators.reducers import REACH, Reducer
from finefield.numerics.basis import Runs, decompose
from finefield.numerics.fitting import optimism
from finefield.numerics.graphs import Graph, Tracer, traced, vjp
from finefield.stored import stored

_IN_CACHE = 30_000  # values built at a time
_FEW_POINTS = 256  # finding the warps costs about as much as building this many
_ON_GRID = 2_000_000  # values of aligned fields at a time
_HELD = 20_000_000  # values of fields kept at a time
_TYPICAL = 8  # held-out runs that stand for all designs


@stored("WarpedPredictor")
@dataclass(frozen=True, eq=False)
class WarpedModel(Model):
    """field(x) = aligned(where the warp takes x) + rest(x), or that is its logarithm.

    The coefficients and parts of a `Latent` are those of `warp`, `aligned` and `rest`, side by side.
    """

    warp: OutputModel  # of the warp's coefficients
    aligned: OutputModel  # on the frame's grid
    rest: OutputModel  # on the mesh: what the finest runs lose on the way to the grid and back, and any plain share
    frame: Frame
    misplacement: (
        np.ndarray
    )  # (axes, stages, nodes): the variance of a place, in steps², for each unit of a warp's part
    counts: tuple[int, ...]  # the points of each level's mesh
    coarse: CoarseBasis | None = None
    logarithmic: bool = False
    positive: bool = False
    noise: float = 0.0
    scale: float = 1.0  # on the three models' variances, so that the bands hold the held-out runs
    gain: float = 1.0  # the held-out error without aligning, over that with it
    jumps: np.ndarray | None = None  # (1, nodes): the variance of runs that were read between their steps

    def __post_init__(self) -> None:
        axes, nodes = len(self.frame.axes), int(np.prod([len(axis) for axis in self.frame.axes]))
        found = self.aligned.width, len(self.frame.points), self.misplacement.shape, self.warp.levels
        if found != (nodes, self.width, (axes, len(self.levels), nodes), self.levels):
            raise ValueError("a model's warp does not fit its fields")

    @property
    def _members(self) -> tuple[OutputModel, OutputModel, OutputModel]:
        return self.warp, self.aligned, self.rest

    @property
    def levels(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.aligned.levels

    @property
    def dof(self) -> float:  # type: ignore[override]
        return min(self.warp.dof, self.aligned.dof)

    @cached_property
    def shapes(self) -> tuple[np.ndarray, ...]:  # type: ignore[override]
        rows = block_diag(*(np.vstack(each.shapes) for each in self._members))
        return tuple(np.split(rows, np.cumsum([len(shape) for each in self._members for shape in each.shapes])[:-1]))

    @property
    def width(self) -> int:
        return self.rest.width

    @property
    def in_logarithms(self) -> bool:
        return self.logarithmic

    @property
    def slow(self) -> bool:
        return True

    def latent(self, u: np.ndarray, variance: bool = True, coarse: np.ndarray | None = None) -> Latent:
        if coarse is None:
            return self._joined([member.latent(u, variance) for member in self._members])
        # A run shows its field, but not how that divides into warp and aligned field. So the variance of each stays.
        known = zip((self.warp, self.aligned), np.hsplit(coarse, [len(self.warp.coarse_mix)]), strict=True)
        found = [Latent(*member.graph("mean", "parts", u=u, mean_0=own)) for member, own in known]
        return self._joined([*found, self.rest.latent(u)])

    @cached_property
    def held_out(self) -> HeldOut:
        runs = [member.held_out for member in self._members]
        truth, predicted = self._joined([each.truth for each in runs]), self._joined([each.predicted for each in runs])
        # Every run had a say in the warps: as in a linear fit, but by at most one term for two runs.
        count, inputs = runs[0].u.shape
        factors = np.ones(truth.mean.shape[1])
        factors[: -len(self.rest.vectors) or None] = np.sqrt(optimism(min(inputs + 1, (count - 1) / 2), count))
        return HeldOut(runs[0].u, truth, Latent(truth.mean + factors * (predicted.mean - truth.mean), predicted.parts))

    def blurred(self, variance: np.ndarray) -> Self:
        return replace(self, rest=self.rest.blurred(variance / self.scale))

    def _joined(self, latents: list[Latent]) -> Latent:
        mean = np.hstack([each.mean for each in latents])
        if not latents[0].parts.shape[1]:
            return Latent.exact(mean)
        return Latent(mean, self.scale * np.hstack([each.parts for each in latents]))

    def _split(self, latent: Latent) -> Iterator[Latent]:
        rank = stage = 0
        for member in self._members:
            mean, parts = latent.mean[:, rank:], latent.parts[:, stage:]
            yield Latent(mean[:, : len(member.vectors)], parts[:, : len(member.levels)])
            rank, stage = rank + len(member.vectors), stage + len(member.levels)

    def built(self, latent: Latent, function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
        """`function` of the `Fields` of a few designs at a time. A graph sees to that by itself."""
        if not isinstance(latent.mean, np.ndarray) or len(latent) <= (step := self._rows_at_once):
            return function(Fields(self, *self._split(latent)), *arrays)
        batches = (slice(start, start + step) for start in range(0, len(latent), step))
        return np.concatenate(
            [self.built(latent[rows], function, *(a[rows] if len(a) > 1 else a for a in arrays)) for rows in batches]
        )

    @property
    def _rows_at_once(self) -> int:
        return max(min(max(_IN_CACHE // max(self.width, _FEW_POINTS), 4), _ON_GRID // self.aligned.width), 1)

    def mean(self, latent: Latent) -> np.ndarray:
        return self.built(latent, lambda fields: fields.mean)

    def variance(self, latent: Latent) -> np.ndarray:
        return self.built(latent, lambda fields: fields.variance * fields.slope**2)

    def loadings(self, latent: Latent, weights: np.ndarray) -> np.ndarray:
        """The last few are for what a slope cannot show: a front that is near, but has not arrived."""

        def some(fields: Fields, weights: np.ndarray) -> np.ndarray:
            pull = self._present(weights * fields.slope)
            bends = [(pull * (up + down)).sum(axis=1) / REACH for up, down in fields.shifts]
            return np.column_stack([self.first_order(fields, pull), *bends])

        return self.built(latent, some, weights)

    def _present(self, values: np.ndarray) -> np.ndarray:
        masked = np.isnan(self.rest.offset)
        return np.where(masked, 0.0, values) if masked.any() else values

    def first_order(self, fields: Fields, pull: np.ndarray) -> np.ndarray:
        """The loadings of a number whose derivative is `pull` in the field, before any logarithm is undone."""
        pull = pull + 0 * fields.coefficients[:, :1]
        pulls = *self._pulled("warp", "aligned", warp=fields.coefficients, aligned=fields.on_grid, pull=pull), pull
        each = zip(self._members, (fields.warp, fields.aligned, fields.rest), pulls, strict=True)
        columns = [member.through_shapes(latent, own @ member.vectors.T) for member, latent, own in each]
        if self.aligned.blur is not None:  # the nodes that no run saw are taken to be wrong together
            total = fields.aligned.parts.sum(axis=1, keepdims=True)
            columns.append(np.sqrt(total) * (pulls[1] @ np.sqrt(self.aligned.blur)[:, None]))
        return np.hstack(columns)

    @cached_property
    def _pulled(self) -> Graph:
        """Takes a derivative in the field back to the warp's coefficients and the aligned field."""

        def outputs(tracer: Tracer) -> dict[str, Any]:
            given = {"warp": self.warp.width, "aligned": self.aligned.width}
            inputs = {name: tracer.input(name, "n", width) for name, width in given.items()}
            roughly = self.frame.reader(self.frame.places(inputs["warp"]), linear=True)  # as the variance is read
            field, pull = (
                self.frame.read(inputs["warp"], inputs["aligned"], roughly),
                tracer.input("pull", "n", self.width),
            )
            return {name: vjp(field, pull, each) for name, each in inputs.items()}

        return traced(outputs)

    def at(self, points: np.ndarray) -> Self:
        return replace(self, rest=self.rest.at(points), frame=self.frame.at(points))

    def reducer(self, kind: str, weights: np.ndarray) -> Reducer:
        return Warped.of(self, kind, weights)

    def _totals(self, latent: Latent, weights: np.ndarray) -> np.ndarray:
        """(n, 3): the variance that each member causes, summed over the points with `weights`."""

        def some(fields: Fields) -> np.ndarray:
            shares, (gain, *others) = weights * fields.slope**2, fields.heights
            return np.column_stack([np.nansum(each * shares, axis=1) for each in (fields.position + gain, *others)])

        return self.built(latent, some)

    def variance_by_level(self, latent: Latent, weights: np.ndarray) -> np.ndarray:
        found = np.zeros((len(latent), len(self.levels)))
        for own, total in zip(self._split(latent), self._totals(latent, weights).T, strict=True):
            found[:, -own.parts.shape[1] :] += own.parts * (total / own.parts.sum(axis=1).clip(1e-300))[:, None]
        return found

    def level_errors(self, u: np.ndarray, weights: np.ndarray) -> list[LevelError]:
        """Those of each member, at the size that they have in the field for a typical run."""
        typical = self.held_out.predicted[:: -(-len(self.held_out.u) // _TYPICAL)]
        totals, errors = self._totals(typical, weights).sum(axis=0), []
        # A level's variance is taken for a sum over its own points, but the warp has as many numbers at every level.
        warp = dict(zip(self.levels, np.divide(self.counts, self.counts[-1]), strict=True))
        for member, own, total in zip(self._members, self._split(typical), totals, strict=True):
            gain = self.scale * total / max(own.parts.sum(), 1e-300)
            for error in replace(member, blur=None).level_errors(u, np.full(member.width, gain)):  # `total` has that
                causes = {
                    level: part * (warp[level] if member is self.warp else 1) for level, part in error.causes.items()
                }
                errors.append(replace(error, causes=causes))
        return errors

    def pointwise(self, latent: Latent, statistic: Callable[[Basis, Latent], np.ndarray]) -> np.ndarray:
        pieces = np.array_split(np.arange(self.width), min(1 + len(latent) * self.width // _HELD, self.width))
        return np.concatenate([of_built_fields(self.at(each).mean(latent), statistic) for each in pieces], axis=-1)

    def project(self, runs: np.ndarray, fields: np.ndarray, u: np.ndarray) -> np.ndarray:
        assert self.coarse is not None, "there is a coarse level"
        guesses = [member.graph("mean_0", u=u)[0] for member in (self.warp, self.aligned)]
        with np.errstate(invalid="ignore", divide="ignore"):  # at masked points
            return self.coarse.matched(np.log(fields) if self.logarithmic else fields, *guesses)

    @property
    def documented(self) -> dict[str, np.ndarray]:
        """As for any field, `offset` and `vectors` span the finest runs. But a prediction is no sum of them."""
        runs = self.mean(self.held_out.truth)
        runs = np.log(runs) if self.logarithmic else runs
        members = zip(("warp", "aligned", "rest"), self._members, strict=True)
        arrays = {"offset": runs.mean(axis=0), "vectors": decompose(Runs(runs, centred=True))[1].dense()}
        arrays |= {f"{group}/{name}": array for group, each in members for name, array in each.documented.items()}
        return arrays | {f"aligned/axes/{k}": axis for k, axis in enumerate(self.frame.axes)}

    @property
    def portable_bytes(self) -> tuple[int, int]:
        (warp, each), (aligned, node), (rest, point) = (member.portable_bytes for member in self._members)
        whole = warp + aligned + rest + each * self.warp.width + node * self.aligned.width + self.misplacement.nbytes
        whole += 0 if self.jumps is None else self.jumps.nbytes
        return whole, point + 8 * len(self.frame.axes)
