"""From a trained chain to the graph that predicts with it. The stages' own NumPy code is what is traced.

For n designs, and stages k = 0, 1, ... from the cheapest level up:

| Input | Shape | |
|---|---|---|
| `u` | (n, p) | The designs, in the unit cube |
| `mean_k`, `parts_k` | as those outputs | Optional: used in their place, as when the coarse run is known |
| `v`, `below_k` | (m, p), (m, r) | For `covariance_k`: other designs, and `mean_(k-1)` at them |

| Output | Shape | |
|---|---|---|
| `mean` | (n, rank) | The coefficients of the model's basis |
| `parts` | (n, stages) | Their total variance, by the stage that causes it |
| `mean_k`, `parts_k` | (n, r), (n, k + 1) | The same at each level, before any logarithm is undone |
| `variance_k`, `covariance_k` | (n,), (n, m) | A stage's own, up to a constant, with the level below at its mean |
| `NAME_k` | | Whatever the stage's `extras` names |
"""

from typing import Any

import numpy as np

from finefield.emulators.chain import Chain
from finefield.emulators.latent import Latent
from finefield.numerics.graphs import Graph, Tracer, traced


def graph_of(chain: Chain, inputs: int, rank: int, logarithm: np.ndarray | None) -> Graph:
    """`logarithm` is (a, b) for a scalar whose value is exp(a + b · the chain's output)."""

    def outputs(tracer: Tracer) -> dict[str, Any]:
        u, v = tracer.input("u", "n", inputs), tracer.input("v", "m", inputs)
        named, latent = dict[str, Any](), Latent.unknown(u)
        for k, link in enumerate(chain.links):
            w, stage = latent.mean, link.stage
            other = tracer.input(f"below_{k}", "m", w.shape[1])
            own = {"variance": stage.variance(u, w), "covariance": stage.covariance(u, w, v, other)}
            step = chain.step(k, u, latent)
            latent = Latent(tracer.replaceable(f"mean_{k}", step.mean), tracer.replaceable(f"parts_{k}", step.parts))
            own |= {"mean": latent.mean, "parts": latent.parts} | stage.extras(u, w)
            named |= {f"{name}_{k}": value for name, value in own.items()}
        top = natural(Latent(latent.mean[:, :rank], latent.parts), logarithm)
        return named | {"mean": top.mean, "parts": top.parts}

    return traced(outputs)


def natural(latent: Latent, logarithm: np.ndarray | None) -> Latent:
    """Back from logarithms, to first order in the variance."""
    if logarithm is None:
        return latent
    value = np.exp(np.clip(logarithm[0] + logarithm[1] * latent.mean, -300, 300))
    return Latent(value, latent.parts * value**2)
