"""What the viewer says of a design itself, as one graph for `designs.js`."""

from typing import Any

import numpy as np

from finefield.emulators import Emulator
from finefield.numerics.graphs import Tracer, portable, traced


def design_graph(emulator: Emulator) -> dict[str, Any]:
    """The graph takes "x", and gives its `names`. Those with no use in this study are left out."""
    study, space = emulator.study, emulator.study.space
    gaps = [name for name in emulator.shapes if study.unmorphed(name)]

    def outputs(tracer: Tracer) -> dict[str, Any]:
        x = tracer.input("x", "n", len(space.inputs))
        u, owners = study.to_unit(x), np.equal.outer(space.owners, range(len(space.inputs)))
        lists = {
            "broken": [~rule.holds(x) for rule in space.rules],
            "split": [~each.allows(x[:, j]) for j, each in enumerate(space.inputs) if each.kind == "integer"],
            "withheld": [emulator.withheld(name, x) for name in gaps],
            "avoided": [each.chance(u) > each.limit for each in study.failures.patterns],
            "chance": [study.failures.chance(x)] if study.failures.patterns else [],
        }
        beyond = study.coverage.beyond(space.coordinates(x)) @ owners.astype(float)
        found = {"u": np.clip(u, -1e6, 1e6), "outside": study.outside(x), "beyond": beyond}
        return found | {name: np.column_stack(columns) for name, columns in lists.items() if columns}

    graph = traced(outputs)
    return {
        "graph": portable.listing(graph.plan(names := list(graph.program.outputs), ["x"])),
        "names": names,
        "rules": [rule.text for rule in space.rules],
        "counts": [each.name for each in space.inputs if each.kind == "integer"],
        "gaps": gaps,
    }
