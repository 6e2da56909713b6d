"""Keeping a project's validations, and finding those that a report or an export may quote."""

from collections.abc import Mapping
from dataclasses import replace

from finefield.analysis.scoreboard import Validation, data_mark
from finefield.emulators import Emulator
from finefield.io.project import Project, SavedResult
from finefield.study import Study

_KIND = "validation"


def with_validation(project: Project, validation: Validation, study: Study) -> Project:
    """Save it as the latest of its kind. An earlier one stays while it alone scores some method on the same runs."""
    scored, kept = list(validation.setups.values()), dict[str, SavedResult]()
    for name, saved in reversed(project.saved(_KIND).items()):
        if (earlier := saved.value).on != validation.on:
            kept[name] = saved
        elif earlier.fingerprint == validation.fingerprint and any(s not in scored for s in earlier.setups.values()):
            kept[f"{earlier.on}, earlier {len(kept) + 1}"] = saved
            scored += earlier.setups.values()
    project = replace(project, results=project.results | {_KIND: dict(reversed(kept.items()))})
    return project.with_result(_KIND, validation.on, validation, study)


def validations_of(project: Project, emulator: Emulator) -> list[Validation]:
    """Those that scored this very emulator on the project's present runs, newest first."""
    # The project's study may have been given test runs since.
    study = emulator.study if project.study is None or project.out_of_date(emulator) else project.study
    found = (saved.value for saved in reversed(project.saved(_KIND).values()))
    current = (each for each in found if each.is_of(emulator) and each.fingerprint == data_mark(study, each.on))
    return [each.relabelled(study) for each in current]


def following(project: Project, new: Study, names: Mapping[str, str]) -> Project:
    """With the validations that hold for the project's study made those of `new`, which differs only in its labels.

    `names` has each renamed input, output and summary, as {old: new}.
    """
    old, kept = project.need_study(), project.saved(_KIND)
    for key, saved in kept.items():
        was = saved.value
        if was.fingerprint == data_mark(old, was.on) != (mark := data_mark(new, was.on)):
            now = {name: names.get(name, name) for name in (*was.outputs, *was.swept)}
            validation = replace(
                was,
                fingerprint=mark,
                units={now[name]: new.unit(now[name]) for name in was.outputs},
                variation={now[name]: value for name, value in was.variation.items()},
                entries=tuple(replace(each, output=now[each.output]) for each in was.entries),
                swept=tuple(now[name] for name in was.swept),
            )
            kept[key] = replace(saved, value=validation, fingerprint=new.fingerprint)
    return replace(project, results=project.results | {_KIND: kept}) if kept else project
