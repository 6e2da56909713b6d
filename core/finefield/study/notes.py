"""What screening and alignment found, in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from finefield.digits import counted, span
from finefield.limits import MAX_MORPHED
from finefield.numerics.morphing.checks import Topology
from finefield.study.arrays import listing
from finefield.study.level import Level
from finefield.study.morphs import shape_of
from finefield.study.noise import described
from finefield.study.record import Note, Run
from finefield.study.regions import pairing
from finefield.study.screening import Standing
from finefield.study.timing import Timed, is_transient, steps_of

if TYPE_CHECKING:
    from finefield.study.contents import StudyContents

_OUTPUTS = "\0"  # stands for "of" and their names, until all that share a note are known
_MOST = 6  # reasons in one note


def why_unused(study: "StudyContents", run: Run, standing: Standing) -> Note:
    file = f" ({run.source})" if run.source not in run.name else ""
    where = f"Level '{study.level_name(run)}': '{run.name}'{file}"
    if standing.status == "set aside":
        why = f", since {standing.reason}" if standing.reason else ""
        return Note("set aside", f"{where} is set aside{why}. Restore it if it is right.")
    if standing.status == "replaced":
        return Note("replaced", f"{where} was replaced by {standing.reason}. It can be restored.")
    if standing.status == "not scored":
        return Note("repeated", f"{where} is not scored, since {standing.reason}.")
    return Note(standing.status, f"{where} is left out, since {standing.reason}.")


def findings(study: "StudyContents") -> Iterator[Note]:
    for run, standing in zip(study.runs, study.standings, strict=True):
        if not standing.used:
            yield why_unused(study, run, standing)
    filled = [level for level in study.levels if len(level)]
    outputs = [each.name for each in study.output_types if filled]
    for output in outputs:
        if lacking := [level.name for level in filled if output not in level.outputs]:
            yield Note(
                "partial", f"'{output}' is missing from most runs of level {listing(lacking)}{_use(study, output)}"
            )
        if not study.moves(output):
            yield from _alignments([level for level in filled if output in level.outputs], output)
    yield from _steps(filled, [output for output in outputs if not study.moves(output)])
    yield from _shapes(study)
    for level in (*filled, *filter(None, [study.test])):
        stated = next((each.noise for each in study.fidelities if each.name == level.name), study.fidelities[-1].noise)
        yield from filter(None, (_repeats(level, runs, stated) for runs in level.repeats if runs[1:]))
    yield from (Note("noise", text) for text in described(study))
    yield from _against_declarations(study, filled)
    yield from (Note("hint", hint.note) for hint in study.hints)


def _against_declarations(study: "StudyContents", levels: Sequence[Level]) -> Iterator[Note]:
    for level in levels:
        kept = {f"break the rule '{rule.text}'": rule.holds(level.inputs) for rule in study.space.rules}
        for each, values in zip(study.inputs, level.inputs.T, strict=True):
            kept[f"have a value that '{each.name}' may not take"] = each.allows(values)
        for fault, rows in kept.items():
            if not rows.all():
                names = listing([level.runs[row] for row in np.flatnonzero(~rows)], 4)
                yield Note("declared", f"Level '{level.name}': these runs {fault}, and are used all the same: {names}.")


def _use(study: "StudyContents", output: str) -> str:
    having = [level.name for level in study.levels if output in level.outputs]
    return f", and is learned from {listing(having)} alone." if having else ", and is kept but not learned."


def _shapes(study: "StudyContents") -> Iterator[Note]:
    """What is found alike for several outputs is said once."""
    found: dict[Note, list[str]] = {}
    for output in filter(study.moves, study.outputs):
        for note in _shape(study, output):
            found.setdefault(note, []).append(output)
    for note, outputs in found.items():
        every = note.kind != "moves" and len(outputs) == sum(map(study.moves, study.outputs))
        yield Note(note.kind, note.text.replace(_OUTPUTS, "" if every else f" of {listing(outputs)}", 1))


def _shape(study: "StudyContents", output: str) -> Iterator[Note]:
    levels = [level for level in study.levels if output in level.outputs]
    why = next(filter(None, ((level.alone or level).alignment(output).why for level in levels)), "")
    text = f"The region{_OUTPUTS} moves{': ' * bool(why)}{why}."
    if study.stretches(output) and is_transient(levels[-1].field(output, 0).mesh):
        how = "The steps stretch with each run's duration, which is predicted too."
        yield Note("moves", f"The runs{_OUTPUTS} end at different times. {how}")
        if not study.reshapes(output):
            return
    if study.has_field(output):
        yield Note("moves", f"{text} The shape is predicted with the field.")
    else:
        text += f" Its runs {_unmatched(levels[-1], output)}, so no field is predicted. The max, min, mean, integral"
        yield Note("moves", f"{text} and volume are learned from each run's own mesh.")
    if study.has_field(output) and (recovered := _recovered(study, levels[-1], output)):
        yield recovered
    for level in (*levels, *(each for each in [study.test] if each and output in each.outputs)):
        alignment, where = level.alignment(output), f"Level '{level.name}'"
        if alignment.space.kind == "deformed" and level is not study.test:
            yield Note("deformed", f"{where}: the runs{_OUTPUTS} share their cells, and are taken node for node.")
        elif alignment.kind == "moving" and study.has_field(output):
            text = f"the runs{_OUTPUTS} {_unmatched(level, output)}, and inform quantities only."
            yield Note("unmatched", f"{where}: {text}")
        runs = (run for runs in level.repeats for run in runs)
        fits = [(run.name, fit) for run in runs if (fit := alignment.fit(run.outputs[output], run.design))]
        if sound := [(fit.misfit, name) for name, fit in fits if not fit.fault]:
            usual, (worst, name) = np.median([each[0] for each in sound]), max(sound)
            text = (
                f"{len(sound):,} of {len(fits):,} runs{_OUTPUTS} are morphed onto {len(alignment.space.mesh or ()):,}"
            )
            text += f" nodes. The misfit is usually {percent(usual)} of the part's size, and at most {percent(worst)}"
            yield Note("morphed", f"{where}: {text} ('{name}').")
        faults: dict[str, dict[str, list[str]]] = {}
        for name, fit in sorted((each for each in fits if each[1].fault), key=lambda each: each[0]):
            faults.setdefault(fit.fault, {}).setdefault(fit.reason, []).append(name)
        for kind, reasons in sorted(faults.items()):
            some = "; ".join(f"{listing(names, 8)} ({reason})" for reason, names in list(reasons.items())[:_MOST])
            more = f"; and {sum(map(len, list(reasons.values())[_MOST:]))} more" * (len(reasons) > _MOST)
            used = "scored on" if level is study.test else "used for"
            text = (
                f"the reference{_OUTPUTS} could not be morphed onto {some}{more}. Such runs are {used} quantities only"
            )
            yield Note(kind, f"{where}: {text}" + ", and no field is predicted among them" * (used == "used for") + ".")


def _recovered(study: "StudyContents", level: Level, output: str) -> Note | None:
    """Bare points cannot show a narrow hole, so the user is told how many were found."""
    mesh, part = (each and each.space for each in (level.fields(output)[0].mesh, study.mesh(output)))
    if mesh is None or part is None or mesh.region.cells is not None or part.simplices.shape[1] != 3:
        return None
    holes = counted(Topology.of(shape_of(part)).holes, "hole")
    text = f"The outline{_OUTPUTS} was recovered from points without cells, and has {holes}. If the part has more, they"
    return Note("recovered", f"{text} are too narrow to see and were filled: export the cells too.")


def percent(share: float) -> str:
    """A misfit, in two digits."""
    return f"{np.format_float_positional(round(100 * share, 4), 2, fractional=False, trim='-')}%"


def _unmatched(level: Level, output: str) -> str:
    if level.alignment(output).too_large:
        return f"are too many to morph onto a mesh so large (a morph holds up to {MAX_MORPHED:,} coordinates)"
    return "cannot be matched with one another"


def _steps(levels: Sequence[Level], outputs: Sequence[str]) -> Iterator[Note]:
    """Outputs that are read at the same steps share a note."""
    found: dict[tuple[str, str], list[str]] = {}
    for level, output in ((level, output) for level in levels for output in outputs if output in level.outputs):
        if not isinstance(whole := level.alignment(output), Timed) or whole.mesh is None:
            continue
        steps = steps_of(whole.mesh)
        if any(each.mesh and pairing(steps_of(each.mesh), steps) is None for each in level.fields(output)):
            ends = span(steps.bounds[0, 0], steps.bounds[1, 0], steps.units[0], 6)
            found.setdefault((level.name, f"{len(steps):,} values of {steps.axes[0]} from {ends}"), []).append(output)
    for (name, read), alike in found.items():
        text = f"the runs of {listing(alike)} have different steps, and are read at {read}, which all of them cover."
        yield Note("steps", f"Level '{name}': {text}")


def _alignments(levels: Sequence[Level], output: str) -> Iterator[Note]:
    for level in levels:
        alignment, where = level.alignment(output).space, f"Level '{level.name}'"
        if (mesh := alignment.mesh) is None:
            continue
        if alignment.kind == "remeshed":
            text = f"'{output}' is remeshed from run to run, and is interpolated onto {len(mesh):,} points to train on"
            yield Note("remeshed", f"{where}: {text}. True values are measured on each run's own mesh.")
        elif mesh.count < len(mesh):
            text = f"{len(mesh) - mesh.count:,} points of '{output}' have no value in any run and are masked."
            yield Note("masked", f"{where}: {text}")


def _repeats(level: Level, runs: Sequence[Run], noise: Mapping[str, float]) -> Note | None:
    """Repeats that differ by no more than their stated noise need no note."""
    odd = []
    for output in level.outputs:
        fields = [run.outputs[output] for run in runs]
        rows = [level.alignment(output).sample(each) for each in fields]
        values = np.array([each.ends for each in fields] if any(row is None for row in rows) else rows)
        gaps = np.nanmax(np.abs(values - np.median(values, axis=0)), axis=1)
        spread = np.ptp([each[0].outputs[output].ends for each in level.repeats], axis=0).max()
        odd += [
            f"'{run.name}' disagrees, by up to {gap:.3g} in '{output}'"
            for run, gap in zip(runs, gaps, strict=True)
            if gap > 6 * noise.get(output, 0) + 1e-6 * spread + 1e-12 * np.nanmax(np.abs(values))
        ]
    if not odd and any(noise.values()):
        return None
    outcome = f"{'; '.join(odd[:6])}. Their median is used" if odd else "they agree, and count once"
    return Note("repeated", f"Level '{level.name}': {listing([r.name for r in runs])} have the same design; {outcome}.")
