"""Seeded random graphs, in which every operation meets many shapes, and ties, NaN and infinities."""

import numpy as np

from finefield.exports import Exported, ExportedInput, ExportedResult
from finefield.numerics.graphs import apply, traced
from finefield.numerics.graphs.operations import OPERATIONS, size

INPUTS = 24
ODD = [0, 0, 1, 1, -1, 2, -2, 0.5, 3, 1e-20, 40, np.nan, np.inf, -np.inf]
# Only constants reach these, so a back end is given their results.
RUN = [name for name, each in OPERATIONS.items() if each.constants < each.arity]


def numbers(rng, shape, odd):
    """A share `odd` of them are awkward."""
    return np.where(rng.random(shape) < odd, rng.choice(ODD, shape), rng.normal(0.5, 1.5, shape))


def designs(seed):
    rng = np.random.default_rng(seed)
    return np.array([numbers(rng, INPUTS, odd) for odd in (0, 0, 0.1, 0.3, 0.6, 1, 1)])


def _argument(rng, x, shape):
    if "n" not in shape:
        return numbers(rng, shape, rng.choice([0, 0.3]))
    start = int(rng.integers(INPUTS - size(shape) + 1))
    return np.moveaxis(
        x[:, start : start + size(shape)].reshape(-1, *[k for k in shape if k != "n"]), 0, shape.index("n")
    )


def _options(rng, name, shape):
    axis = int(rng.integers(max(len(shape), 1)))
    order = rng.permutation(len(shape)).tolist()
    return {
        "sum": (axis,),
        "concatenate": (axis,),
        "slice": (axis, *sorted(rng.choice(4, 2, replace=False).tolist())),
        "transpose": tuple(order),
        "reshape": (*[shape[k] for k in order], 1)[: int(rng.integers(5))],
        "scatter": (int(rng.integers(1, 4)),),
    }.get(name, ())


def step(rng, name, x):
    """One use of an operation, on parts of x and constants whose shapes are drawn until they fit."""
    operation = OPERATIONS[name]
    while True:
        lengths = rng.integers(1, 4, rng.integers(1, 5)).tolist()
        lengths[rng.integers(len(lengths))] = "n"
        shapes = [
            tuple(k if rng.random() < 0.7 else int(rng.integers(1, 4)) for k in lengths[rng.choice([0, 0, 0, 1, 4]) :])
            for _ in range(operation.arity)
        ]
        if operation.constants:
            shapes = [(3, 3), (3, "n")]
        options = _options(rng, name, shapes[0])
        try:
            shape = operation.shape(*shapes, *options)
        except ValueError:
            continue
        if shape.count("n") == 1 and all(size(each) <= INPUTS for each in shapes):
            break
    arguments = [_argument(rng, x, each) for each in shapes]
    if operation.constants:  # where NaN and infinities spread to is left to the linear algebra library
        arguments = [np.tril(rng.normal(size=(3, 3))) + 4 * np.eye(3), np.nan_to_num(arguments[1], posinf=1, neginf=-1)]
    return np.moveaxis(apply(name, *arguments, options=options), shape.index("n"), 0)


def exported(graph):
    inputs = tuple(ExportedInput(f"x{k}", "", 0, 1, 0.5) for k in range(INPUTS))
    return Exported(
        graph, inputs, tuple(ExportedResult(name, "", graph.shape(name)[1:], "") for name in graph.program.outputs)
    )


def random_graph(seed, uses=6):
    """With an output for each of so many uses of each operation."""
    rng = np.random.default_rng(seed)

    def outputs(tracer):
        x = tracer.input("x", "n", INPUTS)
        return {f"{name}_{k}": step(rng, name, x) for name in RUN for k in range(uses)}

    return traced(outputs)
