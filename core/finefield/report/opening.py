"""What Explore or a report opens on."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from finefield.analysis.sweep import middle
from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.examples import example_of
from finefield.optimization import Problem
from finefield.quantities import Quantity, named_quantities
from finefield.report.ranking import ranked_quantities
from finefield.report.scene import drawn_fields, drawn_vectors, undrawn
from finefield.study import Input, Study
from finefield.study.choices import code_of, word_of
from finefield.study.domain import Domain
from finefield.study.ranking import ranked_outputs


@dataclass(frozen=True)
class Opening:
    """Everything is by name, so that it outlives an emulator. What is missing, or no longer fits, takes its default."""

    design: Mapping[str, float] | None = None
    pinned: Mapping[str, float] | None = None
    field: str | None = None
    looks: Sequence[Mapping[str, Any]] = ()  # each field's line, probe and scale, and the camera: see viewer.js
    quantities: Sequence[str] | None = None
    across: str | None = None  # the input that the quantities are plotted against

    def state(self, emulator: Emulator) -> dict[str, Any]:
        """The viewer's state, in which a design is a list of input values."""
        study, pinned = emulator.study, self.pinned or {}
        fields, vectors = [*drawn_fields(emulator), *undrawn(emulator)], drawn_vectors(emulator)
        first = next(iter([*ranked_outputs(study, drawn_fields(emulator)), *fields]), None)
        first = next((name for name, own in vectors.items() if first in own.values()), first)
        return {
            "design": _listed(study, self.design or {}),
            "pinned": _listed(study, pinned) if set(pinned) == set(study.input_names) else None,
            "field": self.field if self.field in (*fields, *vectors) else first,
            "looks": list(self.looks),
        }

    def chosen(self, study: Study) -> list[Quantity]:
        """The quantities that this study can give; if it can give none of them, the first two that it suggests."""
        if self.quantities is not None and ((found := readable(study, self.quantities)) or not self.quantities):
            return found
        return readable(study, suggested(study)[:2])

    def listed(self, study: Study) -> list[Quantity]:
        """The chosen quantities, and then the other named ones."""
        named = readable(study, named_quantities(study))
        return list({each.text: each for each in [*self.chosen(study), *named]}.values())


def suggested(study: Study) -> list[str]:
    """The named quantities, then the usual ones, the first of them followed by what an example's last preset seeks."""
    example, named = example_of(study), named_quantities(study)
    sought = [text for preset in example.presets[-1:] for text in preset.maximize] if example else []
    first, *others = (text for text in ranked_quantities(study) if text not in named)
    sought = [each.text for each in readable(study, sought) if each.outputs]
    return list(dict.fromkeys([*named, first, *sought, *others]))


def posed(study: Study, problem: Problem) -> list[Quantity]:
    """The results that a problem seeks or limits; none if the study can no longer give them."""
    with suppress(FinefieldError):
        return [each for each in problem.read(study)[0].values() if each.outputs]
    return []


def readable(study: Study, texts: Sequence[str]) -> list[Quantity]:
    found = []
    for text in texts:
        with suppress(FinefieldError):
            found.append(Quantity.of(text, study))
    return found


def _value(each: Input, given: Any) -> float:
    return code_of(word_of(given)) if each.words and isinstance(given, str) else float(given)


def _listed(study: Study, named: Mapping[str, float]) -> list[float]:
    """An input that is fixed, or is not named, stands at the middle of the runs."""
    usual = zip(study.inputs, middle(study).tolist(), strict=True)
    design = [value if each.fixed else _value(each, named.get(each.name, value)) for each, value in usual]
    return Domain.whole(study.space).conformed(np.array(design)).tolist()
