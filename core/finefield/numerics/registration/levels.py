"""One level's runs, blurred to any degree, with the two things done to its warps: improving and judging them."""

from dataclasses import dataclass, field, replace
from math import comb

import numpy as np

from finefield.numerics.registration import trends, warps
from finefield.numerics.registration.affine import affine_controls
from finefield.numerics.registration.amplitudes import Amplitude
from finefield.numerics.registration.completion import complete
from finefield.numerics.registration.families import WarpFamily
from finefield.numerics.registration.matching import Matching
from finefield.numerics.registration.rasters import Raster, Scan, WarpedRuns
from finefield.numerics.registration.trends import FieldTrend

_COMPARED = {1: 1024, 2: 4096, 3: 8000, 4: 8000}  # the most nodes at which runs are compared, by the number of axes
_PICTURED = 40_000  # and the most that a picture is refined to
_SLICES = 2  # compared along a rigid axis, for each of the warp's splines
_STEPS = 2.0**17  # to which values are rounded, in each unit of variation
_UNKNOWNS = 900
_SHARP = 0.01  # the blur of a quick look
_CURVED = 3.0  # what the strain of a term that is not linear in the design counts for


@dataclass(frozen=True)
class SearchStep:
    """One step of a search."""

    blur: float  # as a share of the box
    shapes: int  # of the warp, along each axis
    degree: int  # of the warp, as a polynomial in the design
    template: int | None  # that of the aligned runs. 0 compares only where they are steep, and None uses a `FieldTrend`


@dataclass(frozen=True, eq=False)
class LevelWarps:
    """A level's warps."""

    controls: np.ndarray  # (n, axes, splines along each axis ...)
    pinned: frozenset[int] = frozenset()
    trend: FieldTrend | None = None
    error: float = np.inf  # of held-out runs, over the runs' variation


@dataclass(frozen=True, eq=False)
class RasterLevel:
    """A level's runs, in the form in which they are compared."""

    designs: np.ndarray
    raster: Raster  # with the gains taken out, about 0, and in units of the runs' variation
    gains: np.ndarray  # (n,)
    guide: np.ndarray  # the level below's warps at these designs, or none at all
    below: "tuple[RasterLevel, LevelWarps] | None" = None
    _pictures: dict[tuple[float, bool], Raster] = field(default_factory=dict)

    @staticmethod
    def pictured(
        scan: Scan, bounds: np.ndarray, most: int = _PICTURED, rigid: frozenset[int] = frozenset()
    ) -> tuple[np.ndarray, Raster]:
        """The designs, and the runs no finer than they can be compared, on at `most` that many nodes."""
        budget = min(2 ** len(bounds.T) * _COMPARED[len(bounds.T)], most)
        raster = Raster.of(scan, bounds, 4 * budget, rigid, _SLICES * warps.SIZES[len(bounds.T)])
        return scan.designs, raster.blurred(0, raster.afforded(np.array(raster.inside.shape), budget))

    @classmethod
    def of(cls, designs: np.ndarray, raster: Raster, amplitude: Amplitude) -> "RasterLevel":
        dimension, variation = len(raster.axes), np.sqrt(raster.values.var(axis=0).mean()) or 1.0
        values = amplitude.removed(designs, raster.values)
        # The search magnifies round-off, so it must be given the very same numbers in any unit.
        values = np.round((values - values.mean()) / variation * _STEPS) / _STEPS
        raster = replace(raster, values=values.astype(np.float32))
        guide = np.zeros((len(designs), dimension, *[warps.SIZES[dimension]] * dimension))
        return cls(designs, raster, np.exp(amplitude.logarithms(designs)), guide)

    def above(self, level: "RasterLevel", fit: LevelWarps) -> "RasterLevel":
        """This level, guided by a coarser one."""
        return replace(self, guide=level.warps_at(fit, self.designs), below=(level, fit))

    def warps_at(self, fit: LevelWarps, designs: np.ndarray) -> np.ndarray:
        """The controls at any designs."""
        if np.array_equal(designs, self.designs):
            return fit.controls
        return np.tensordot(FieldTrend.fit(self.designs, fit.controls).at(designs), fit.controls, 1)

    def affine(self, fit: LevelWarps) -> LevelWarps:
        """With the shifts and stretches that best line up a curve's runs, as a quadratic in the design."""
        terms = trends.terms(self.designs)[:, 1 : max(self._count(2), self.designs.shape[1] + 1)]
        controls = np.tensordot(terms @ terms.T / len(terms), affine_controls(self.designs, self.raster), 1)
        return replace(fit, controls=controls)

    def improved(self, fit: LevelWarps, stage: SearchStep) -> LevelWarps:
        pictures, axes = self._picture(stage.blur, stage.template == 0), self._grid(fit, stage.blur)
        # Completed values stay as they are through a stage, so they serve only once the warps have nearly settled.
        view = self._view(pictures, fit, axes) if stage.template is None else pictures.view(fit.controls, axes)
        known, family, trend = self._known(view, stage.blur), self._family(fit, stage), fit.trend
        if stage.template is None:
            trend = self._trend(fit, view, known)
            matching = Matching(pictures, axes, family, trend.whitening, known, view.values)
        else:
            matching = Matching(pictures, axes, family, self._beyond(stage.template), known)
        return LevelWarps(matching.solve(fit.controls), fit.pinned, trend)

    def met(self, fit: LevelWarps, blur: float, shapes: int) -> LevelWarps:
        """Moved until the features lie where the level below's aligned runs have theirs.

        All runs move alike, but for a share of how far each had moved already.
        """
        pictures, axes = self._picture(blur), self._grid(fit, blur)
        view, below = pictures.view(fit.controls, axes), self._below(axes, blur)
        (mean, spread), (lower_mean, lower_spread) = (_moments(each, view.weights) for each in (view.values, below))
        known = mean + (below - lower_mean) * spread / lower_spread
        family = self._family(fit, SearchStep(blur, shapes, 1, 1))
        terms = np.column_stack([np.ones(len(below)), family.terms[:, 0]])
        family = replace(family, terms=terms, costs=np.ones(2)).around(fit.controls)
        return replace(fit, controls=Matching(pictures, axes, family, np.eye(len(below)), known).solve(fit.controls))

    def misfit(self, fit: LevelWarps) -> float:
        """What a quadratic in the design leaves of the aligned runs, over their variation. Quicker than `judged`."""
        view = self._picture(_SHARP).view(fit.controls, self._grid(fit, _SHARP))
        return view.size(np.tensordot(self._beyond(2).astype(np.float32), view.values, 1))

    def judged(self, fit: LevelWarps) -> LevelWarps:
        """With the error that this level adds to that of the one below."""
        view = self._view(self._picture(0), fit, self._grid(fit, 0))
        known = self._known(view, 0)
        trend = self._trend(fit, view, known)
        errors = np.tensordot((self.gains[:, None] * trend.held_out).astype(np.float32), view.values - known, 1)
        return replace(fit, trend=trend, error=view.size(errors))

    def _view(self, pictures: Raster, fit: LevelWarps, axes: list[np.ndarray]) -> WarpedRuns:
        view = pictures.view(fit.controls, axes)
        complete(self.designs, view.values, view.cover >= 0.45 ** len(axes))
        return view

    def _trend(self, fit: LevelWarps, view: WarpedRuns, known: np.ndarray | float) -> FieldTrend:
        return FieldTrend.fit(self.designs, (view.values - known) * np.sqrt(view.cover.mean(axis=0)), fit.trend)

    def _count(self, degree: int) -> int:
        """How many terms a polynomial has, as far as the runs can afford them."""
        return min(comb(self.designs.shape[1] + degree, degree), len(self.designs) // 2)

    def _beyond(self, degree: int) -> np.ndarray:
        """(n, n): takes values to what a polynomial in the design leaves of them."""
        rest = trends.terms(self.designs)[:, self._count(degree) :]
        return rest @ rest.T / len(rest)

    def _family(self, fit: LevelWarps, stage: SearchStep) -> WarpFamily:
        (runs, dimension, size), inputs = self.guide.shape[:3], self.designs.shape[1]
        shapes, moving = min(stage.shapes, size - 2 * bool(fit.pinned)), len(self.raster.moving)
        while shapes > 1 and inputs * moving * shapes**dimension > _UNKNOWNS:
            shapes -= 1
        count = max(min(self._count(stage.degree), _UNKNOWNS // (moving * shapes**dimension)), inputs + 1)
        slopes = np.linalg.lstsq(self.designs - self.designs.mean(axis=0), fit.controls.reshape(runs, -1))[0]
        relevance = np.linalg.norm(slopes, axis=1)
        terms = trends.terms(self.designs, relevance + 0.1 * relevance.max() + 1e-12)[:, 1:count]
        if self.below:  # a coarse level tends to misplace features by a share of how far they have moved
            terms = trends.led_by(self.guide, terms)[:, : max(runs // 2 - 1, 1)]
        costs = np.where(np.arange(terms.shape[1]) < inputs, 1.0, _CURVED)
        return WarpFamily(self.guide, terms, costs, shapes, fit.pinned, self.raster.rigid).around(fit.controls)

    def _density(self, blur: float) -> np.ndarray:
        """How many nodes along each axis resolve the blurred runs."""
        needed = np.minimum(self.raster.inside.shape, 1 / blur + 2 if blur else np.inf)
        needed[list(self.raster.rigid)] = [len(self.raster.axes[axis]) for axis in self.raster.rigid]
        return needed

    def _grid(self, fit: LevelWarps, blur: float) -> list[np.ndarray]:
        margins = [0 if axis in fit.pinned else blur for axis in range(len(self.raster.axes))]
        box = warps.reach(fit.controls) + np.outer([-1, 1], margins)
        counts = self.raster.afforded(self._density(blur) * np.ptp(box, axis=0), _COMPARED[len(margins)])
        return self.raster.spread(box, counts)

    def _picture(self, blur: float, steep: bool = False) -> Raster:
        if (blur, steep) not in self._pictures:
            # Pictures are read linearly, so they are made finer than they need be otherwise.
            density = self._density(blur)
            counts = self.raster.finer(density, min(3 if blur else 6, _PICTURED / density.prod()))
            picture = (self.raster.steepness() if steep else self.raster).blurred(blur, counts)
            if steep:
                squares = picture.values.clip(min=0)
                sizes = squares.mean(axis=tuple(range(1, squares.ndim)), keepdims=True)
                picture = replace(picture, values=np.sqrt(squares / (sizes + 1e-20)))
            self._pictures[blur, steep] = picture
        return self._pictures[blur, steep]

    def _below(self, axes: list[np.ndarray], blur: float) -> np.ndarray:
        """The level below's aligned runs, at these designs."""
        assert self.below is not None, "there is a level below"
        level, fit = self.below
        assert fit.trend is not None, "it has been judged"
        below = level._view(level._picture(blur), fit, axes).values
        return np.tensordot(fit.trend.at(self.designs).astype(np.float32), below, 1)

    def _known(self, view: WarpedRuns, blur: float) -> np.ndarray | float:
        """The multiple of the level below's aligned runs that best accounts for these."""
        if self.below is None:
            return 0.0
        below = self._below(view.axes, blur)
        curved = trends.terms(self.designs)[:, self._count(1) :].T.astype(np.float32)
        own, lower = (np.tensordot(curved, each, 1) * np.sqrt(view.cover.mean(axis=0)) for each in (view.values, below))
        return below * float(np.clip(np.vdot(own, lower) / (np.vdot(lower, lower) + 1e-20), 0, 1.5))


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The weighted mean and standard deviation."""
    mean = float(np.average(values, weights=weights))
    return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weights))) or 1.0
