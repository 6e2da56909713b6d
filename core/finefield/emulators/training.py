"""The list of methods, and `fit`."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from numbers import Integral
from typing import Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from finefield.digits import exact, shown
from finefield.emulators import auto, autoregressive, collocation, fine_only, nargp, rna, stacking
from finefield.emulators.emulator import Emulator
from finefield.emulators.fronts import WarpedModel
from finefield.emulators.fronts.jumps import with_jumps
from finefield.emulators.fronts.training import aligned_if_better
from finefield.emulators.interface import Model
from finefield.emulators.model import OutputModel, fit_output
from finefield.emulators.samples import Samples
from finefield.emulators.shapes import Given, Motion, MovingRegion
from finefield.emulators.stages import Fitted, TrainingTask
from finefield.errors import FinefieldError
from finefield.progress import Progress, finish
from finefield.stored import stored
from finefield.study import Study
from finefield.study.arrays import listing

FEWEST_TO_JUDGE = 4  # fine runs; with fewer, accuracy cannot be judged
KERNEL_TITLES = {"sqexp": "squared exponential", "matern32": "Matérn 3/2", "matern52": "Matérn 5/2"}
KERNELS = tuple(KERNEL_TITLES)


@dataclass(frozen=True)
class Method:
    title: str
    summary: str
    trainer: Callable[[TrainingTask], Fitted]
    levels: Literal["all", "ends", "finest"] = "all"
    transfers: bool = False  # whether it needs the level below on its own mesh
    kernels: tuple[str, ...] = KERNELS  # the first is the default
    logarithms: bool = True  # whether a positive output that spans decades may be fitted in logarithms
    noise: bool = True  # whether it can take a level's noise as known
    aligns: bool = False  # whether it lines up fronts that move, where that pays


METHODS = {
    "auto": Method(
        "Automatic blend",
        "Blends several models by how well they predict held-out runs.",
        auto.train,
        "all",
        True,
        ("sqexp",),
        aligns=True,
    ),
    "feature-sc": Method(
        "Feature-enhanced collocation",
        "Combines fine runs to match features of the coarse field.",
        collocation.train_feature_sc,
        "ends",
        noise=False,
    ),
    "sc": Method(
        "Stochastic collocation",
        "Combines fine runs to match the coarse field.",
        collocation.train_sc,
        "ends",
        noise=False,
    ),
    "rna": Method(
        "Recursive non-additive", "Each level is a nonlinear function of the design and the level below.", rna.train
    ),
    "stacking": Method(
        "Stacked differences",
        "Adds up each mesh's difference from the last.",
        stacking.train,
        "all",
        True,
        ("matern52",),
        logarithms=False,
        noise=False,
    ),
    "lar": Method(
        "Linear autoregression",
        "A multiple of the coarse field, plus a correction.",
        autoregressive.train_lar,
        transfers=True,
    ),
    "resgp": Method(
        "Residual Gaussian process", "The coarse field plus a correction.", autoregressive.train_resgp, transfers=True
    ),
    "nargp": Method(
        "Nonlinear autoregression", "A nonlinear function of the coarse field, plus a correction.", nargp.train_nargp
    ),
    "greedy-nar": Method(
        "Greedy nonlinear autoregression", "A nonlinear function of the coarse field alone.", nargp.train_greedy_nar
    ),
    "fine-only": Method(
        "Fine runs only", "Ignores the coarse runs: the yardstick for the others.", fine_only.train, "finest"
    ),
}


def method_named(method: str) -> Method:
    if method not in METHODS:
        raise FinefieldError(f"There is no method '{method}'. Choose from {', '.join(METHODS)}.")
    return METHODS[method]


@stored("Setup")
@dataclass(frozen=True)
class Setup:
    """All that decides an emulator, but for its runs. `kernel` is None only for a method that chooses its own."""

    method: str
    kernel: str | None
    seed: int

    @classmethod
    def of(cls, method: str, kernel: str | None = None, seed: int = 0) -> "Setup":
        """`kernel` goes to a method that takes one, and by default is its first."""
        kernels = method_named(method).kernels
        return cls(method, (kernel or kernels[0]) if len(kernels) > 1 else None, seed)

    @property
    def title(self) -> str:
        """Such as `Linear autoregression (Matérn 5/2)`."""
        return METHODS[self.method].title + (f" ({KERNEL_TITLES[self.kernel]})" if self.kernel else "")


def fit(study: Study, method: str = "auto", seed: int = 0, kernel: str | None = None) -> Emulator:
    """Train an emulator of a study's finest level.

    Parameters
    ----------
    study
        It needs two fine runs.
    method
        One of these. See docs/methods.md.

        - "auto": blends several models by how well they predict held-out runs. It needs no settings.
        - "feature-sc": combines fine runs to match features of the coarse field.
        - "sc": stochastic collocation, which combines fine runs to match the coarse field.
        - "rna": each level is a nonlinear function of the design and the level below.
        - "stacking": adds up each mesh's difference from the last.
        - "lar": a multiple of the coarse field, plus a correction.
        - "resgp": the coarse field, plus a correction.
        - "nargp": a nonlinear function of the coarse field, plus a correction.
        - "greedy-nar": a nonlinear function of the coarse field alone.
        - "fine-only": ignores the coarse runs, as a baseline for the others.
    seed
        The same seed gives the same emulator.
    kernel
        "sqexp" (the default), "matern32" or "matern52". "auto" and "stacking" choose their own.

    Returns
    -------
    Emulator
        Read its `notes` for anything that limits it.

    Examples
    --------
    >>> x = np.linspace(0, 1, 9)
    >>> study = ff.Study.from_arrays([x, x[::2]], {"y": [np.sin(3 * x), 2 * np.sin(3 * x[::2]) + 1]})
    >>> ff.fit(study, "lar").predict({"x1": 0.4})["y"].mean.round(2)
    array([2.86])
    """
    return finish(fit_steps(study, method, seed, kernel))


def fit_steps(
    study: Study, method: str = "auto", seed: int = 0, kernel: str | None = None, only: Sequence[str] | None = None
) -> Iterator[Progress[Emulator | None]]:
    """`fit`, one output at a time. The last state is the emulator: of all the study's targets, or `only` some."""
    if not isinstance(study, Study):
        raise FinefieldError(f"Training needs a Study, not a {type(study).__name__}. See Study.from_arrays.")
    chosen = method_named(method)
    if kernel not in (None, *chosen.kernels) or (kernel and len(chosen.kernels) == 1):
        options = f"Choose from {', '.join(chosen.kernels)}" if len(chosen.kernels) > 1 else "It chooses its own"
        raise FinefieldError(f"'{method}' cannot take the kernel '{kernel}'. {options}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise FinefieldError(f"The seed must be a whole number, zero or more, not {seed}.")
    study = replace(study, frame=()) if study.frame else study  # that was an earlier emulator's
    _check_runs(study)
    for step in (step for step in study.align_steps() if step.fraction < 1):
        yield Progress(0, 1, f"{step.message}: {step.fraction:.0%}", None)
    names, shape = study.targets if only is None else only, kernel or chosen.kernels[0]
    models, shapes, made = dict[str, Model](), {}, dict[tuple[bytes, ...], OutputModel]()
    parts: dict[Hashable, tuple[MovingRegion, Motion]] = {}
    times: dict[str, OutputModel] = {}
    for done, name in enumerate(names):
        yield Progress(done, len(names), f"Training on {name}", None)
        levels = {index: study.levels[index] for index in study.levels_with(name)}
        if name in models or max(map(len, levels.values())) < 2:
            continue
        if study.moves(name):
            if not study.has_field(name):
                raise FinefieldError(f"Too few of the finest runs of '{name}' could be morphed to learn its field.")
            if (part := MovingRegion(study, name)).key not in parts:
                parts[part.key] = part, part.motion(partial(_geometric, study, method, seed))
            part, motion = parts[part.key]
            model = _moving(study, part.fields(name), chosen, shape, seed, name)
            models[name] = part.blurred(model, motion, name)
            shapes |= {name: motion.shape} if motion.shape else {}
            times |= {name: motion.times} if motion.times else {}
            if motion.duration and f"duration({name})" in study.summaries:
                models[f"duration({name})"] = motion.duration
            continue
        given = {index: (level.values[name], level.meshes[name]) for index, level in levels.items()}
        # Fields on one mesh have one volume.
        key = tuple(values.tobytes() for values, _ in given.values()) if name in study.summaries else (name.encode(),)
        models[name] = made[key] = made.get(key) or _trained(study, given, chosen, shape, seed, name)
        if chosen.aligns:
            models[name] = _with_fronts(study, given, made[key], chosen, seed, name)
    notes = tuple(_notes(study, method, models))
    emulator = Emulator(study.pinned(), method, int(seed), models, notes, kernel, shapes, study.inputs, times)
    yield Progress(len(names), len(names), f"Trained {method}", emulator)


def together(study: Study, outputs: Sequence[str]) -> list[list[str]]:
    """The outputs in groups that are best fitted as one: fields on the same moving part share its shape."""
    groups: dict[Hashable, list[str]] = {}
    for name in outputs:
        groups.setdefault(MovingRegion(study, name).key if study.moves(name) else name, []).append(name)
    return list(groups.values())


def fit_number(emulator: Emulator, values: Mapping[int, np.ndarray]) -> OutputModel:
    """A model of one number a run, given (rows,) at some of the levels of the emulator's study."""
    given = {index: (each[:, None], None) for index, each in values.items()}
    return _trained(emulator.study, given, METHODS[_for_numbers(emulator.method)], "sqexp", emulator.seed)


def _for_numbers(method: str) -> str:
    return method if method == "fine-only" else "auto"


def _geometric(study: Study, method: str, seed: int, given: Given, sizes: bool) -> OutputModel:
    """Coordinates have no natural zero, so unlike `sizes` they are neither taken in logarithms nor kept positive."""
    model = _trained(study, given, replace(METHODS[_for_numbers(method)], logarithms=sizes), "sqexp", seed)
    return model if sizes else replace(model, positive=False)


def _moving(study: Study, given: Given, method: Method, kernel: str, seed: int, output: str) -> Model:
    """A field on a reference that moves. If only its steps do, it may still hold fronts."""
    if not method.aligns or study.reshapes(output):
        return _trained(study, given, method, kernel, seed, output)
    method = replace(method, trainer=partial(auto.train, regimes=True))
    return _with_fronts(study, given, _trained(study, given, method, kernel, seed, output), method, seed, output)


def _with_fronts(study: Study, given: Given, plain: OutputModel, method: Method, seed: int, output: str) -> Model:
    """`plain`, or a model of the warp and the aligned field if that is better. Only the whole has a floor."""

    def train(own: Given, member: str) -> OutputModel:
        simple = replace(METHODS["fine-only"] if member == "rest" else method, logarithms=False)
        noisy = member in ("aligned", "plain") and not plain.logarithmic
        return replace(_trained(study, own, simple, "sqexp", seed, output * noisy), positive=False)

    with _threads().limit(limits=1, user_api="blas"):
        model = aligned_if_better(study, given, plain, train)
    return with_jumps(model, study, output) if isinstance(model, WarpedModel) else model


_threads = cache(ThreadpoolController)


def _trained(study: Study, given: Given, method: Method, kernel: str, seed: int, output: str = "") -> OutputModel:
    """Trained in the samples' order, and given back in the study's. An `output` brings its known noise."""
    usable = [index for index in given if len(study.levels[index]) > 1]
    levels = {"all": usable, "ends": sorted({usable[0], usable[-1]}), "finest": usable[-1:]}[method.levels]
    samples, noisy = Samples.of(study, "", given), bool(output) and method.noise
    samples = samples.noisy(study, output) if noisy else samples
    # The matrices are small: more threads only slow them, and would make the answer depend on the machine.
    with _threads().limit(limits=1, user_api="blas"):
        model = fit_output(samples, "", levels, method.trainer, method.transfers, method.logarithms, kernel, seed)
    if noisy and (noise := study.noise(output, levels[-1])):
        # Held-out errors include the noise, so they overrule an estimate that is far above them.
        errors = model.mean(model.held_out.truth) - model.mean(model.held_out.predicted)
        most = np.inf if noise.stated else 1.5 * float(np.sqrt(np.nanmean(errors**2)))
        model = replace(model, noise=min(noise.deviation, most))
    return model.reordered(np.argsort(samples.levels[levels[-1]].points), np.argsort(samples.levels[levels[0]].runs))


def _check_runs(study: Study) -> None:
    fine = study.levels[-1]
    if len(fine) < 2 or not study.outputs:
        spare = not len(fine) and len(study.levels) > 1 and len(study.levels[-2]) > 1
        raise FinefieldError(
            f"Training needs results from at least 2 runs at the finest level, and '{fine.name}' has "
            f"{len(fine) if study.outputs else 'none'}. Next runs, or `suggest`, says which to make."
            + " Or remove the empty level, on the Data page or with `study.without_level(-1)`."
            * spare
        )


def _notes(study: Study, method: str, models: Mapping[str, Model]) -> Iterator[str]:
    levels = sorted({level for model in models.values() for level in model.levels})
    names, count = [study.levels[index].name for index in levels], len(study.levels[-1])
    if count < FEWEST_TO_JUDGE:
        yield f"With only {count} fine runs, accuracy cannot be judged, and the intervals are rough. Add fine runs."
    for name, model in models.items():
        if (top := study.levels[model.levels[-1]]) is not study.levels[-1]:
            yield f"'{name}' has no '{study.levels[-1].name}' runs, so what is predicted is its '{top.name}' value."
        if isinstance(model, WarpedModel):
            yield (
                f"'{name}' has fronts or peaks that move, so its runs were lined up. Without that, the error on "
                f"held-out runs is {shown(float(f'{model.gain:.2g}'))} times as large."
            )
    if 0 < len(study.levels[0]) < count:
        yield f"'{study.levels[0].name}' has fewer runs than '{study.levels[-1].name}'. Are the levels cheapest first?"
    if METHODS[method].levels == "ends" and len(study.levels) > len(levels):
        yield f"'{method}' links two levels, so it uses only {listing(names)}. 'auto' and 'rna' use them all."
    elif METHODS[method].levels == "all":
        for index, level in enumerate(study.levels):
            if index not in levels:
                yield f"Level '{level.name}' has fewer than 2 runs and is not used."
    if METHODS[method].levels == "ends" and (scalars := [name for name in models if study.is_scalar(name)]):
        yield f"'{method}' has little to work with on the scalar {listing(scalars)}. Try 'rna' or 'auto'."
    if not METHODS[method].noise and (noisy := [n for n in models if any(study.noise(n, k) for k in models[n].levels)]):
        yield f"'{method}' does not use what is known of the noise in {listing(noisy)}. 'auto' and 'rna' do."
    for variable in study.inputs:
        if variable.fixed:
            value = variable.said(variable.low) if variable.words else exact(variable.low)
            yield f"'{variable.name}' is fixed at {value} in every run, so its effect is unknown."
