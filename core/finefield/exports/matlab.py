"""The MATLAB back end: one function file, for R2016b and later, and for Octave.

MATLAB's first axis is the fastest, so every array is held with its axes reversed. Numbers then lie in the same order
as in NumPy, and broadcast alike. Users' text reaches the file as comments and identifiers.
"""

import math
import re
from collections.abc import Iterable
from pathlib import Path

from finefield.errors import FinefieldError
from finefield.exports.description import counts_nodes, describe, given_by
from finefield.exports.model import Exported
from finefield.exports.names import identifiers
from finefield.exports.replacing import save
from finefield.exports.scripts import Expression, Script, commented, filled, template
from finefield.numerics.graphs.operations import UNARY, Shape, Step

_KEYWORDS = """
    break case catch classdef continue do else elseif end end_try_catch end_unwind_protect endarguments endclassdef
    endenumeration endevents endfor endfunction endif endmethods endparfor endproperties endspmd endswitch endwhile for
    function global if otherwise parfor persistent return spmd switch try until unwind_protect unwind_protect_cleanup
    while"""
# MATLAB would call its own function of such a name, and not the file.
_OPERATORS = "and eq ge gt ldivide le lt minus mldivide mpower mrdivide mtimes ne not or plus power rdivide times"
_TYPES = {"|u1": "uint8", "<u2": "uint16", "<i4": "int32", "<f4": "single", "<f8": "double"}

# The template defines the functions that would otherwise turn complex, or pass over NaN.
_CODE = {
    **{name: f"{name}({{}})" for name in UNARY},
    "sqrt": "sqrt(ff_from({}, 0))",
    "log": "log(ff_from({}, 0))",
    "log1p": "log1p(ff_from({}, -1))",
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} .* {}",
    "divide": "{} ./ {}",
    "power": "ff_power({}, {})",
    "min": "ff_strict(@min, {}, {})",
    "max": "ff_strict(@max, {}, {})",
    "less": "double({} < {})",
    "equal": "double({} == {})",
    "where": "ff_where({}, {}, {})",
    "matmul": "ff_product({1}, {0})",
    "distances": "ff_distances({1}, {0})",
    "solve": "{1} / {0}",
    "backsolve": "{1} / {0}.'",
    "argmax": "ff_argmax({})",
    "argsort": "ff_argsort({})",
    "cumsum": "cumsum({}, 1)",
    "gather": "ff_gather({}, {})",
    "scatter": "ff_scatter({}, {}, {})",
}


def write(model: Exported, path: Path) -> None:
    script, given = Script.of(model, _number, lambda place: f"c_{{{place + 1}}}"), given_by(model)
    names, count = identifiers([each.name for each in given], _KEYWORDS.split()), len(model.results)
    starts, numbers = script.store.encoded(4000)
    arrays = [
        f"{starts[each.block]}, {(block := script.store.blocks[each.block]).nbytes}, '{_TYPES[block.dtype.str]}', "
        f"{_size(each.shape[::-1])}, '{each.layout}'"
        for each in script.entries
    ]
    results = []
    for k, (name, each) in enumerate(zip(names, model.results, strict=False), 1):
        value = f"ff_turned(reshape(rows_{{{k}}}, {_size((*each.shape[::-1], 'n'))}), {len(each.shape) + 1})"
        results.append(f"y.{name} = {value}{' ~= 0' * (each.kind == 'outside')};")
    for k, (name, constant) in enumerate(zip(names[count:], model.constants, strict=True), 1 - len(model.constants)):
        value = f"ff_turned(c_{{{len(arrays) + k}}}, {constant.values.ndim})"
        results.append(f"y.{name} = {value}{' + 1' * counts_nodes(constant)};")
    code = filled(
        "matlab.m.in",
        name=_function_name(path),
        description=commented(describe(model, names, first=1), "%"),
        inputs=len(model.inputs),
        input_names=", ".join(identifiers(each.name for each in model.inputs)),
        sizes=_row(math.prod(each.shape) for each in model.results),
        designs=script.designs,
        results="\n".join(results),
        steps="\n".join(f"{result} = {_step(result, step, arguments)};" for result, step, arguments in script.lines),
        returned=", ".join(map(str, script.results)),
        arrays="\n".join(f"c_{{{k}}} = ff_array(bytes_, {each});" for k, each in enumerate(arrays, 1)),
        numbers="\n".join(f"'{line}'" for line in numbers),
    )
    save({path: code})


def _function_name(path: Path) -> str:
    """The file's own, which must not hide a function that the file calls."""
    code = re.sub(r"%.*|'.*?'", "", template("matlab.m.in")) + " ".join([*_CODE.values(), "cat permute sum Inf NaN"])
    taken = {*re.findall(r"(?<![$\w])[A-Za-z]\w*", code), *_KEYWORDS.split(), *_OPERATORS.split()}
    if path.stem in taken or not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,62}", path.stem):
        fault = "has another use there" if path.stem in taken else "is not a letter, then letters, digits and _"
        raise FinefieldError(
            f"MATLAB calls a function by its file's name, and '{path.stem}' {fault}. "
            f"Choose another, such as {identifiers([path.stem + ' model'], taken)[0]}.m."
        )
    return path.stem


def _number(value: float) -> str:
    return f"({value!r})".replace("inf", "Inf").replace("nan", "NaN")


def _row(numbers: Iterable[object]) -> str:
    return f"[{' '.join(map(str, numbers))}]"


def _size(lengths: Shape) -> str:
    return _row([*lengths, 1, 1][: max(len(lengths), 2)])


def _step(result: Expression, step: Step, arguments: list[Expression]) -> str:
    (name, _, options), a = step, arguments[0]
    rank, size = len(a.shape), _size(result.shape[::-1])
    if name == "reshape":
        return f"reshape({a}, {size})"
    if name == "sum":
        return f"reshape(sum({a}, {rank - options[0]}), {size})"
    if name == "transpose":
        return f"permute({a}, {_row(rank - axis for axis in options[::-1])})" if rank > 1 else a.text
    if name == "concatenate":
        return f"cat({rank - options[0]}, {a}, {arguments[1]})"
    if name == "slice":
        ranges = [f"{options[1] + 1}:{options[2]}" if axis == options[0] else ":" for axis in range(-1, rank)]
        return f"{a}({', '.join(ranges[::-1])})"
    return _CODE[name].format(*arguments, *options)
