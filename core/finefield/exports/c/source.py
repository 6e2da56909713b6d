"""The text of the C file and its header. Users' text reaches them only as identifiers with a prefix, and comments."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from textwrap import indent, wrap

from finefield.errors import FinefieldError
from finefield.exports.c.kernels import KERNELS
from finefield.exports.c.loops import Loop, Numbers, loops_of
from finefield.exports.c.narrowing import narrowed
from finefield.exports.description import allowed
from finefield.exports.model import Constant, Exported, ExportedInput, ExportedResult
from finefield.exports.names import comment, identifiers
from finefield.exports.scripts import filled

_MOST_NUMBERS = 10_000_000  # a compiler takes some 300 bytes of memory for each


@dataclass(frozen=True)
class CCode:
    header: str
    code: str  # which starts with the header, so that it compiles under any name


def source(model: Exported, prefix: str) -> CCode:
    """The model in C. Every public name starts with `prefix`, which is an identifier."""
    model = replace(model, graph=narrowed(model.graph))
    names, numbers = [each.name for each in model.results], Numbers()
    values, work = loops_of(model.graph.plan(names, ["x"]), numbers)
    derivatives, derivative_work = loops_of(model.derivative.plan(names, ["x", "dx"]), numbers)
    derivative_work = max(work, derivative_work)  # so that a caller of both needs no more
    if (count := len(numbers.values()) + sum(each.values.size for each in model.constants)) > _MOST_NUMBERS:
        raise FinefieldError(
            f"This model holds {count:,} numbers, and a C compiler can be given about {_MOST_NUMBERS:,}. "
            "Export fewer fields and quantities, or choose .onnx."
        )
    loops = values + derivatives
    kernels = sorted({each.kernel for each in loops})
    lists, starts = list[int](), dict[frozenset[int], int]()
    for results in dict.fromkeys(each.results for each in loops):
        starts[results] = len(lists)
        lists += [*sorted(results), -1]
    constants = list(zip(_named(f"{prefix}_data", model.constants), model.constants, strict=True))
    header = _header(model, prefix, work, derivative_work, constants)
    code = filled(
        "c/model.c.in",
        p=prefix,
        header=header,
        axes=max(len(each.lengths) for each in loops),
        kernel_names=", ".join(f"k{name.title()}" for name in kernels),
        kernels="\n".join(map(_case, kernels)),
        numbers=_rows(map(literal, numbers.values().tolist() or [0.0])),
        lists=_rows(map(str, lists), 20),
        values="\n".join(_loop(each, starts[each.results]) for each in values),
        derivatives="\n".join(_loop(each, starts[each.results]) for each in derivatives),
        constants="".join(f"\n{_declared(name, each)} = {{\n{_entries(each)}\n}};\n" for name, each in constants),
    )
    return CCode(header, code)


def literal(value: float) -> str:
    """Exact, whatever the compiler's rounding, and quicker to compile than decimals."""
    if not math.isfinite(value):
        return "NAN" if math.isnan(value) else "-INFINITY" if value < 0 else "INFINITY"
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def _rows(items: Iterable[str], each: int = 5) -> str:
    listed = list(items)
    return ",\n".join(",".join(listed[start : start + each]) for start in range(0, len(listed), each))


def _case(kernel: str) -> str:
    return f"    case k{kernel.title()}: {{\n{indent(KERNELS[kernel], ' ' * 8)}\n    }} break;"


def _loop(loop: Loop, needed_by: int) -> str:
    def braced(numbers: Iterable[object]) -> str:
        return "{" + ",".join(map(str, numbers)) + "}"

    operands = [braced([each.array, each.start, braced(each.strides)]) for each in loop.operands]
    head = [f"k{loop.kernel.title()}", needed_by, loop.extent, len(loop.lengths)]
    return braced([*head, braced(loop.lengths), braced(operands)]) + ","


def _named(prefix: str, records: Sequence[ExportedInput | ExportedResult | Constant]) -> list[str]:
    return [f"{prefix}_{name}" for name in identifiers(each.name for each in records)]


def _declared(name: str, constant: Constant) -> str:
    return f"const {'int32_t' if constant.values.dtype.kind in 'iu' else 'double'} {name}[{constant.values.size}]"


def _entries(constant: Constant) -> str:
    entries = constant.values.ravel().tolist()
    return _rows(map(str, entries), 20) if constant.values.dtype.kind in "iu" else _rows(map(literal, entries))


def _note(name: str, unit: str, text: str, shape: Sequence[int] = ()) -> str:
    size = f"; {' by '.join(map(str, shape))} entries{', row by row' * (len(shape) > 1)}" if shape else ""
    return f"/* {comment(name + f' ({unit})' * bool(unit) + ': ' + text.rstrip('.') + size)} */"


def _header(
    model: Exported, prefix: str, work: int, derivative_work: int, constants: list[tuple[str, Constant]]
) -> str:
    inputs = list(zip(_named(f"{prefix}_in", model.inputs), model.inputs, strict=True))
    results = list(zip(_named(f"{prefix}_out", model.results), model.results, strict=True))
    words = [(f"{each.name} {word}", number) for each in model.inputs for number, word in enumerate(each.words)]
    choices = [
        f"#define {prefix}_is_{name} {number} /* {comment(text)} */\n"
        for name, (text, number) in zip(identifiers(text for text, _ in words), words, strict=True)
    ]
    sizes = [
        f"#define {name} {math.prod(each.shape)}\n"
        for name, each in zip(_named(f"{prefix}_size", model.results), model.results, strict=True)
        if each.shape
    ]
    return filled(
        "c/model.h.in",
        p=prefix,
        about="\n".join(f" * {line}" for sentence in model.about for line in wrap(comment(sentence), 116)) or " *",
        defaults=", ".join(f"{each.default:.15g}" for each in model.inputs),
        example=results[0][0],
        example_size=math.prod(model.results[0].shape),
        inputs="\n".join(f"    {name}, {_note(each.name, each.unit, allowed(each))}" for name, each in inputs),
        words="\n/* What x holds for each value of a choice. */\n" + "".join(choices) if choices else "",
        results="\n".join(
            f"    {name}, {_note(each.name, each.unit, each.meaning, each.shape)}" for name, each in results
        ),
        sizes="\n/* How many doubles each field holds. */\n" + "".join(sizes) if sizes else "",
        work=work,
        derivative_work=derivative_work,
        constants="".join(
            f"\n{_note(each.name, each.unit, each.meaning, each.values.shape)}\nextern {_declared(name, each)};\n"
            for name, each in constants
        ),
    )
