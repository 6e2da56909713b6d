"""The Python back end: one file that needs only NumPy. Users' text reaches it as comments and ASCII literals."""

import math
from pathlib import Path

from finefield.exports.description import counts_nodes, describe, given_by
from finefield.exports.model import Exported
from finefield.exports.replacing import save
from finefield.exports.scripts import Expression, Script, commented, filled
from finefield.numerics.graphs.operations import BINARY, DESIGN_AXES, UNARY, Step

# Of the arguments, then the options. The template defines the functions that NumPy lacks.
_CODE = {
    **{name: f"np.{function.__name__}({{}})" for name, function in UNARY.items()},
    **{name: f"np.{function.__name__}({{}}, {{}})" for name, function in BINARY.items()},
    "less": "np.less({}, {}) * 1.0",
    "equal": "np.equal({}, {}) * 1.0",
    "where": "np.where({}, {}, {})",
    "matmul": "{} @ {}",
    "distances": "_distances({}, {})",
    "solve": "_solve({}, {})",
    "backsolve": "_solve({}.T[::-1, ::-1], {}[::-1])[::-1]",
    "sum": "{}.sum({})",
    "concatenate": "np.concatenate(({}, {}), {})",
    "argmax": "{}.argmax(-1)[..., None] * 1.0",
    "argsort": '{}.argsort(-1, "stable") * 1.0',
    "cumsum": "{}.cumsum(-1)",
    "gather": "_gather({}, {})",
    "scatter": "_scatter({}, {}, {})",
}


def write(model: Exported, path: Path) -> None:
    script, given = Script.of(model, _number, "c[{}]".format), given_by(model)
    starts, numbers = script.store.encoded(4000)
    arrays = [
        (starts[each.block], len(block := script.store.blocks[each.block]), block.dtype.str, each.shape, each.layout)
        for each in script.entries
    ]
    constants = enumerate(model.constants, len(arrays) - len(model.constants))
    code = filled(
        "python.py.in",
        description=commented(describe(model, [each.name for each in given]), "#"),
        inputs=ascii(tuple(each.name for each in model.inputs)),
        ranges=ascii({each.name: (float(each.low), float(each.high)) for each in model.inputs}),
        words=ascii({each.name: each.words for each in model.inputs if each.words}),
        units=ascii({each.name: each.unit for each in (*model.inputs, *given)}),
        results=ascii({each.name: each.shape for each in model.results}),
        flags=ascii([each.name for each in model.results if each.kind == "outside"]),
        constants=", ".join(
            f"{each.name!a}: _ARRAYS[{k}]{'.astype(int)' * counts_nodes(each)}" for k, each in constants
        ),
        designs=script.designs,
        steps="\n".join(f"    {name} = {_step(step, arguments)}" for name, step, arguments in script.lines),
        returned=", ".join(map(str, script.results)),
        arrays="\n".join(f"    {each!a}," for each in arrays),
        numbers="\n".join(numbers),
    )
    save({path: code})


def _number(value: float) -> str:
    return repr(value) if math.isfinite(value) else f"{'-' * (value < 0)}np.{abs(value)}"


def _step(step: Step, arguments: list[Expression]) -> str:
    name, _, options = step
    if name == "slice":
        return f"{arguments[0]}[{':, ' * options[0]}{options[1]}:{options[2]}]"
    if name in ("transpose", "reshape"):
        return f"np.{name}({arguments[0]}, ({''.join(f'{-1 if k in DESIGN_AXES else k},' for k in options)}))"
    return _CODE[name].format(*arguments, *options)
