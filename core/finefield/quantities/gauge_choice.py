"""Where each reduction's prediction comes from: the predicted field, or a model of the runs' own values of it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from finefield.digits import shown
from finefield.emulators import HeldOut, Model, MovingField, OutputModel
from finefield.errors import FinefieldError
from finefield.quantities import regions
from finefield.quantities.gauges import Average, Direct, Gauge, OnPart, WherePresent
from finefield.quantities.layouts import Meshes, ReductionLayout
from finefield.quantities.quantity import Quantity, layout, levels_with, on_reference
from finefield.quantities.reductions import own_mesh
from finefield.quantities.secants import Kept, Secant, floor_of
from finefield.quantities.tree import Reduction
from finefield.study import Level, Study
from finefield.study.designs import swept_values
from finefield.study.timing import ends_of

if TYPE_CHECKING:
    from finefield.emulators import Emulator

_CHANCE = 0.05  # of leaving the usual gauge for one that is no better
_NOTABLE = 0.25  # of the field's held-out error: a smaller bias is only added to the interval
_HANDICAP = 2.0  # a share, a place or a time has kinks, which held-out errors of its own model understate
_CLOSE = 1e-3  # of the runs' spread: a model this good is not worth replacing by a slower one
_CLOSE_IF_SLOW = 5e-3  # likewise, by one that builds a field at every design


def held_out(models: Iterable[Model], study: Study) -> tuple[np.ndarray, dict[Model, HeldOut]]:
    """The designs that all of some models have held out, and each model's runs in that order."""
    designs = {model: study.from_unit(model.held_out.u) for model in models}
    x = next(iter(designs.values()))
    for own in designs.values():
        x = x[study.space.match(x, own) >= 0]
    return x, {model: model.held_out[study.space.match(x, own)] for model, own in designs.items()}


@dataclass(frozen=True, eq=False)
class GaugeChoice:
    gauge: Gauge
    x: np.ndarray  # (runs, inputs): the designs of its models' held-out runs
    truth: np.ndarray  # (runs,): the reduction in each, on the run's own mesh; NaN where it is missing
    predicted: np.ndarray  # (runs,): when each was left out
    bias: float = 0.0  # the root-mean-square change that putting those runs on one mesh makes to it
    withholds: bool = False  # whether it rests on a field that is withheld at some designs

    @classmethod
    def of(cls, gauge: Gauge, study: Study) -> "GaugeChoice":
        x, held = held_out(gauge.models, study)
        truth = gauge.given(x).value({model: runs.truth for model, runs in held.items()})
        return cls(gauge, x, truth, gauge.given(x).value({model: runs.predicted for model, runs in held.items()}))

    def answering_to(self, own: np.ndarray) -> "GaugeChoice":
        """With the values that the runs have on their own meshes as its truth."""
        return replace(self, truth=own, bias=_size(own - self.truth))

    @property
    def error(self) -> float:
        """The root-mean-square error on the held-out runs."""
        return _size(self.truth - self.predicted)


def choose_gauge(quantity: Quantity, leaf: Reduction, emulator: "Emulator") -> GaugeChoice:
    """The field is read unless resampling or a moving peak may bias that, and the runs' own values predict better."""
    study = emulator.study
    if leaf.body is not None:
        return _worked_out(quantity, leaf, emulator)
    if leaf.output in emulator.shapes and leaf.kind != "duration":
        return _following(quantity, leaf, emulator)
    if leaf.kind in ("volume", "duration") or study.moves(leaf.output):
        return _learned(quantity, leaf, emulator)
    model = emulator.model(leaf.output)
    field = GaugeChoice.of(Direct(model.reducer(leaf.kind, quantity.weights[leaf])), study)
    level = study.levels[model.levels[-1]]
    if level.alignment(leaf.output).kind == "remeshed":
        own = _own(quantity, leaf, level, field.x)
        field = field.answering_to(np.where(np.isfinite(own), own, field.truth))
        if leaf.kind not in ("min", "max") and field.bias < _NOTABLE * field.error and not model.slow:
            return field
    elif not model.slow and not regions.peak_moves(leaf.kind, quantity.weights[leaf], level.values[leaf.output]):
        return field
    try:
        learned = _learned(quantity, leaf, emulator)
    except FinefieldError:  # some run has no point in the box
        return field
    return _chosen(field, learned, study)


def _chosen(field: GaugeChoice, learned: GaugeChoice, study: Study, handicap: float = 1.0) -> GaugeChoice:
    """The field unless the other is surely better; the other way round if the field is slow to build."""
    if not any(model.slow for model in field.gauge.models):
        return learned if _surely_better(learned, field, study, handicap) else field
    close = learned.error <= _CLOSE_IF_SLOW * np.std(learned.truth)
    return learned if close or not _surely_better(field, learned, study) else field


def _worked_out(quantity: Quantity, leaf: Reduction, emulator: "Emulator") -> GaugeChoice:
    """For arithmetic on fields, a share, a place or a time."""
    study = emulator.study
    if leaf.kind in ("volume", "duration") or (laid_out := _layout(leaf, emulator)) is None:
        learned = _learned(quantity, leaf, emulator)
        ends = max(learned.gauge.floor, floor_of(leaf, set())), 1.0 if leaf.kind == "share" else np.inf
        return replace(learned, gauge=Kept(ends, learned.gauge))
    gauge = Secant.of(laid_out, emulator)
    x, held = held_out(gauge.models, study)
    latents = {model: runs.predicted for model, runs in held.items()}
    truth = _own(quantity, leaf, study.levels[levels_with(leaf, study)[-1]], x)
    truth[np.isinf(truth)] = np.nan
    field = GaugeChoice(gauge.fitted(x, latents, truth), x, truth, gauge.given(x).value(latents))
    quick = not any(model.slow for model in gauge.models)
    if quick and np.isfinite(truth).all() and field.error <= _CLOSE * truth.std():
        return field
    try:
        learned = _learned(quantity, leaf, emulator)
    except FinefieldError:  # it is missing in some run
        return field
    ends = max(learned.gauge.floor, gauge.floor), gauge.ceiling
    kept = GaugeChoice.of(Kept(ends, learned.gauge, gauge if leaf.may_never else None), study)
    kept = replace(kept, truth=_own(quantity, leaf, study.levels[learned.gauge.model.levels[-1]], kept.x))
    return _chosen(field, kept, study, _HANDICAP)


def _layout(leaf: Reduction, emulator: "Emulator") -> ReductionLayout | None:
    """On the predicted fields, in their predicted shapes and times. None if it cannot follow those."""
    if on_reference(leaf, study := emulator.study):
        return layout(leaf, study)
    for name in filter(study.moves, leaf.outputs):
        followed = name in emulator.shapes or name in emulator.times
        if not followed or study.unmorphed(name) or own_mesh(study, name).space.given_weights is not None:
            return None
    meshes = {name: study.mesh(name) for name in leaf.outputs}
    curves = [name for name, mesh in meshes.items() if name in emulator.shapes and mesh and len(mesh.axes) == 1]
    with suppress(FinefieldError):
        return ReductionLayout.of(leaf, Meshes(meshes, stretched=[*emulator.times, *curves], reshaped=emulator.shapes))
    return None


def _following(quantity: Quantity, leaf: Reduction, emulator: "Emulator") -> GaugeChoice:
    """For a field whose shape is predicted too. Only the shape can say where a box or a probe is missing."""
    study, model, mesh = emulator.study, emulator.models[leaf.output], emulator.study.mesh(leaf.output)
    assert mesh is not None, "it is a field"
    gauge: Gauge
    if not isinstance(model, OutputModel):
        return _learned(quantity, leaf, emulator)
    if leaf.kind in ("min", "max") and not leaf.box:
        gauge = Direct(model.reducer(leaf.kind, quantity.weights[leaf]))
    elif (window := regions.window(leaf, mesh)) is None:
        return _learned(quantity, leaf, emulator)
    else:
        gauge = OnPart(MovingField(model, emulator.shapes[leaf.output], mesh, window), model.held_out.u)
    field, level = GaugeChoice.of(gauge, study), study.levels[model.levels[-1]]
    field = field.answering_to(_own(quantity, leaf, level, field.x))
    try:
        learned = _learned(quantity, leaf, emulator)
    except FinefieldError:  # it is missing in some run
        return replace(field, withholds=bool(study.unmorphed(leaf.output)))
    if leaf.box and isinstance(gauge, OnPart):
        learned = replace(learned, gauge=WherePresent(gauge.part, learned.gauge))
    if study.unmorphed(leaf.output):
        return learned
    if leaf.kind == "at":
        return learned if _surely_better(learned, field, study) else field
    # A field's peak gathers the errors of all the nodes round it, and a sum has to build the cells at every design.
    if learned.error <= max(field.error, _CLOSE * learned.truth.std()):
        return learned
    if _surely_better(field, learned, study):
        return field
    if not (isinstance(gauge, Direct) and isinstance(learned.gauge, Direct)):
        return learned
    # The field's peak did better, but perhaps by luck, so each counts in inverse proportion to its squared error.
    average = GaugeChoice.of(
        Average(gauge, learned.gauge, learned.error**2 / (learned.error**2 + field.error**2)), study
    )
    return average.answering_to(_own(quantity, leaf, level, average.x))


def _surely_better(one: GaugeChoice, usual: GaugeChoice, study: Study, handicap: float = 1.0) -> bool:
    """With few runs the lower error is often only the luckier, so it must pass an F-test. A sweep repeats itself."""
    swept = swept_values(study.to_unit(usual.x), study.space.discrete(usual.x))
    dof = max((len(values) for values, _ in swept.values()), default=len(usual.x)) - 1
    return bool((handicap * one.error) ** 2 < special.fdtri(dof, dof, _CHANCE) * usual.error**2)


def _own(quantity: Quantity, leaf: Reduction, level: Level, x: np.ndarray) -> np.ndarray:
    rows = quantity.study.space.match(x, level.inputs)
    return np.where(rows >= 0, quantity.measured(leaf, level)[rows], np.nan)


def _size(errors: np.ndarray) -> float:
    """The root mean square of those that are not missing."""
    known = errors[np.isfinite(errors)]
    return float(np.sqrt(np.mean(known**2))) if known.size else 0.0


def _learned(quantity: Quantity, leaf: Reduction, emulator: "Emulator") -> GaugeChoice:
    study, name = emulator.study, f"{leaf.kind}({leaf.output})"

    def measured() -> dict[int, np.ndarray]:
        found = {index: quantity.measured(leaf, study.levels[index]) for index in levels_with(leaf, study)}
        if (finest := max((index for index, values in found.items() if len(values) > 1), default=None)) is None:
            raise FinefieldError(f"Cannot use '{quantity.text}': too few runs have '{leaf.output}'. It takes two.")
        if (lacking := ~np.isfinite(found[finest])).any():
            why = f"has no part of '{leaf.output}' there. Choose a place that every run covers."
            run = study.levels[finest].repeats[lacking.argmax()][0]
            if leaf.span and (mesh := run.outputs[leaf.clock].mesh) and ends_of(mesh)[1] < leaf.span[0] < np.inf:
                why = (
                    f"ends at {shown(ends_of(mesh)[1], mesh.units[-1])}. Choose a time that every run reaches, or end."
                )
            elif leaf.may_never:
                why = "never reaches the level. Add never=end to count that as its last time."
            elif leaf.body is not None:
                why = "gives it no value. Choose a place and a time that every run covers, and check the arithmetic."
            raise FinefieldError(f"Cannot use '{quantity.text}'. '{study.levels[finest].runs[lacking.argmax()]}' {why}")
        return {index: values for index, values in found.items() if np.isfinite(values).all()}

    model = (
        emulator.models[name]
        if name in study.summaries and name in emulator.models and leaf.whole
        else emulator.learned(leaf, measured)
    )
    return GaugeChoice.of(Direct(model.reducer("value", np.ones(1))), study)
