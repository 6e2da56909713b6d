"""Declaring a project's kinds of inputs, rules and noise. Emulators follow, unless scales or noise would differ."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from finefield.changes.history import recorded
from finefield.digits import exact
from finefield.errors import FinefieldError
from finefield.io.project import Project
from finefield.study import Input, Study
from finefield.study.arrays import listing
from finefield.study.kinds import spelt


def declare(
    project: Project,
    kinds: Mapping[str, Any] | None = None,
    add: Sequence[str] = (),
    remove: Sequence[str] = (),
    dismiss: Sequence[str] = (),
) -> Project:
    """Set kinds as `Study.with_kinds` does, `add` and `remove` rules, and `dismiss` rules that the runs hint at."""
    old = project.need_study()
    gone, refused = _among(old.rules, remove, "rule"), _among([hint.rule for hint in old.hints], dismiss, "hint")
    study = old.with_rules([]).with_kinds(kinds or {}).with_rules([*(r for r in old.rules if r not in gone), *add])
    study = study.keeping_view(dismissed=(*study.dismissed, *refused))
    pairs = zip(old.declared, study.declared, strict=True)
    texts = [f"set the kind of '{new.name}' to {spelt(new) or 'automatic'}" for was, new in pairs if was != new]
    texts += [f"removed the rule '{rule}'" for rule in old.rules if rule not in study.rules]
    texts += [f"added the rule '{rule}'" for rule in study.rules if rule not in old.rules]
    texts += [f"said that '{rule}' need not hold" for rule in refused]
    return recorded(project, project.with_study(study), ", ".join(texts), {}) if texts else project


def state_noise(project: Project, noise: Mapping[str, Any]) -> Project:
    """As `Study.with_noise` does."""
    old = project.need_study()
    study = old.with_noise(noise)
    texts = [
        f"set the noise of '{name}' at '{new.name}' to {exact(new.noise[name]) if name in new.noise else 'not known'}"
        for was, new in zip(old.fidelities, study.fidelities, strict=True)
        for name in was.noise | new.noise
        if was.noise.get(name) != new.noise.get(name)
    ]
    return recorded(project, project.with_study(study), ", ".join(texts), {}) if texts else project


def _among(known: Sequence[str], texts: Sequence[str], what: str) -> list[str]:
    """Spaces do not count."""
    by_text = {"".join(each.split()): each for each in known if each}
    if unknown := [text for text in texts if "".join(text.split()) not in by_text]:
        raise FinefieldError(
            f"There is no {what} '{unknown[0]}'. The study has {listing(list(by_text.values())) or 'none'}."
        )
    return [by_text["".join(text.split())] for text in texts]


def _declaration(each: Input) -> Any:
    if each.is_choice:
        return list(each.labels.values()) if each.words and each.values else each.kind
    return each.values or each.kind


def declared_as_before(old: Study, study: Study) -> Study:
    """A study that was read anew, with each declaration of the `old` one that still fits it."""
    for each in (each for each in old.declared if each.kind):
        with suppress(FinefieldError):
            study = study.with_kinds({each.name: _declaration(each)})
    for rule in old.rules:
        with suppress(FinefieldError):
            study = study.with_rules([*study.rules, rule])
    for level in old.fidelities:
        for output, size in level.noise.items():
            with suppress(FinefieldError):
                if study.units.get(output) == old.units.get(output):
                    study = study.with_noise({output: {level.name: size}})
    return study.keeping_view(dismissed=old.dismissed)
