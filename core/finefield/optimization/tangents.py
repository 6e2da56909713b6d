"""A scorer's scores with their exact gradients, from one graph."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from finefield.numerics.graphs import Graph, Tracer, traced, vjp
from finefield.numerics.windows import TooManyPieces
from finefield.optimization.scorer import Scorer
from finefield.quantities.tracing import searches_many_cells

_MOST_POINTS = 20_000  # of a field whose extreme is taken; beyond, differences on a shortlist of them are quicker
_KEPT = 8  # graphs, for each emulator


@dataclass(frozen=True)
class Tangents:
    scorer: Scorer  # whose extremes are those of the whole field
    graph: Graph

    @classmethod
    def of(cls, scorer: Scorer) -> "Tangents | None":
        """None where a search takes differences instead."""
        scorer = replace(scorer, estimators={text: each.whole or each for text, each in scorer.estimators.items()})
        gauges = [gauge for each in scorer.estimators.values() for gauge in each.gauges.values()]
        if scorer.problem.scatter or any(gauge.wide and gauge.model.width > _MOST_POINTS for gauge in gauges):
            return None
        if any(map(searches_many_cells, scorer.estimators.values())):
            return None
        problem, known = scorer.problem, vars(scorer.emulator).setdefault("_tangents", {})
        key = problem.maximize, problem.minimize, problem.subject_to, problem.confidence, *problem.quantities.items()
        if key not in known:
            if len(known) >= _KEPT:
                known.clear()
            try:
                known[key] = traced(lambda tracer: _outputs(scorer, tracer))
            except TooManyPieces:
                return None
        return cls(scorer, known[key])

    def score(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`Scorer.score` of the first design, and of the others, which lie close by, on its tangent planes."""
        count = self.graph.shape("scores")[1]
        scores, gradients = self.graph("scores", "gradient", x=np.repeat(x[:1], count, axis=0), weights=np.eye(count))
        if not np.isfinite(gradients).all():
            return self.scorer.score(x)
        return self.scorer.tidied(x, scores[0] + (x - x[0]) @ gradients.T)


def _outputs(scorer: Scorer, tracer: Tracer) -> dict[str, Any]:
    x = tracer.input("x", "n", len(scorer.emulator.study.inputs))
    scores = scorer.plain(x)
    return {"scores": scores, "gradient": vjp(scores, tracer.input("weights", *scores.shape), x)}
