"""The ONNX back end: standard operators of set 17, in double precision, for any number of designs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.exports.arrays import ArrayPool
from finefield.exports.description import counts_nodes, describe, given_by
from finefield.exports.extras import need
from finefield.exports.lowering import lowered
from finefield.exports.model import Exported
from finefield.exports.replacing import check_ours
from finefield.io.writing import write_files
from finefield.numerics.graphs.operations import DESIGN_AXES, Shape, Step
from finefield.numerics.graphs.plans import Plan

_MOST_BYTES = 2_000_000_000  # of one protocol buffer
_DOUBLE, _INT64 = 11, 7  # in onnx.TensorProto
_SAME = {
    **{name: name.title() for name in ("abs", "sqrt", "exp", "log", "sin", "floor", "add", "min", "max")},
    **{"subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow", "matmul": "MatMul"},
}


def write(model: Exported, path: Path) -> None:
    need("onnx", "onnx", "Writing an .onnx file")
    check_ours(path, b"Finefield")  # the producer's name comes first in the file
    import onnx

    given, helper = given_by(model), onnx.helper
    names = [each.name for each in given]
    if "x" in names:  # which the input has
        names[names.index("x")] = next(name for k in range(2, len(names) + 2) if (name := f"x_{k}") not in names)
    builder = _Builder(onnx, next(prefix for k in range(1, 99) if _starts_none(prefix := "v" * k + "_", names)))
    found = builder.translate(lowered(model.graph.plan([each.name for each in model.results], ["x"])))
    found += [builder.constant(each.values) for each in model.constants]
    shapes: list[Shape] = [("designs", *each.shape) for each in model.results]
    shapes += [each.values.shape for each in model.constants]
    outputs = []
    for name, each, value, shape in zip(names, given, found, shapes, strict=True):
        kind = _INT64 if counts_nodes(each) else _DOUBLE
        builder.nodes.append(helper.make_node("Identity", [builder.node("Cast", value, to=kind)], [name]))
        outputs.append(helper.make_tensor_value_info(name, kind, shape, each.meaning))
    if (total := sum(block.nbytes for block in builder.store.blocks)) > _MOST_BYTES:
        raise FinefieldError(f"This model takes {total / 1e9:.1f} GB, and an .onnx file holds 2. Export fewer fields.")
    x = helper.make_tensor_value_info("x", _DOUBLE, ("designs", len(model.inputs)))
    content = helper.make_model(
        helper.make_graph(builder.nodes, "emulator", [x], outputs, builder.initializers),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
        producer_name="Finefield",
        doc_string="\n".join(describe(model, names)),
    )
    write_files({path: content.SerializeToString()})


def _starts_none(prefix: str, names: Sequence[str]) -> bool:
    return not any(name.startswith(prefix) for name in names)


class _Builder:
    """Collects nodes. A value is known by its name."""

    def __init__(self, onnx: Any, prefix: str) -> None:
        self._onnx, self._prefix, self.store = onnx, prefix, ArrayPool()
        self.nodes: list[Any] = []
        self.initializers: list[Any] = []
        self._made: dict[Any, str] = {}

    def translate(self, plan: Plan) -> list[str]:
        values = dict(plan.inputs) | {index: self.constant(plan.constant(index)) for index in plan.constants}
        for index, step in plan.steps.items():
            shapes = [plan.shapes[k] for k in (index, *step.arguments)]
            values[index] = self._step(step, [values[k] for k in step.arguments], *shapes[:2])
        return [values[index] for index in plan.outputs]

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Its last output."""
        if (key := (operator, inputs, *attributes.items())) not in self._made:
            name = self._made[key] = f"{self._prefix}{len(self._made)}"
            outputs = [f"{name}_values", name] if operator == "TopK" else [name]
            self.nodes.append(self._onnx.helper.make_node(operator, inputs, outputs, **attributes))
        return self._made[key]

    def _initializer(self, key: Any, array: np.ndarray) -> str:
        if key not in self._made:
            self._made[key] = f"{self._prefix}{len(self._made)}"
            self.initializers.append(self._onnx.numpy_helper.from_array(array, self._made[key]))
        return self._made[key]

    def _integers(self, values: Any) -> str:
        return self._initializer(("integers", values), np.array(values, dtype=np.int64))

    def _shaped(self, value: str, shape: Shape) -> str:
        return self.node("Reshape", value, self._integers(tuple(-1 if k in DESIGN_AXES else k for k in shape)))

    def constant(self, array: Any) -> str:
        entry = self.store.add(array)
        block = self.store.blocks[entry.block]
        value = self.node("Cast", self._initializer(entry.block, block), to=_DOUBLE)
        if entry.layout == "turned":
            return self.node("Transpose", self._shaped(value, entry.shape[::-1]))
        if len(block) == 1:
            # ONNX Runtime rounds a lone number to single precision when it fuses or drops a step that takes it.
            # It leaves alone one that seems to depend on the input.
            value = self.node("Where", self.node("Less", self._integers(-1), self.node("Size", "x")), value, value)
        return self._shaped(value, entry.shape)

    def _step(self, step: Step, arguments: list[str], shape: Shape, first: Shape) -> str:
        """`shape` is the result's, and `first` the first argument's."""
        (name, _, options), a, node = step, arguments[0], self.node
        match name:
            case "less" | "equal":
                return node("Cast", node(name.title(), *arguments), to=_DOUBLE)
            case "where":
                return node("Where", node("Equal", a, self.constant(0)), arguments[2], arguments[1])
            case "sum":
                return node("ReduceSum", a, self._integers(options), keepdims=0)
            case "slice":
                return node("Slice", a, *[self._integers((k,)) for k in (*options[1:], options[0])])
            case "concatenate":
                return node("Concat", *arguments, axis=options[0])
            case "transpose":
                return node("Transpose", a, perm=options)
            case "reshape":
                return self._shaped(a, shape)
            case "argmax":
                return node("Cast", node("ArgMax", a, axis=-1), to=_DOUBLE)
            case "argsort":
                return node("Cast", node("TopK", a, self._integers(shape[-1:]), largest=0), to=_DOUBLE)
            case "cumsum":
                return node("CumSum", a, self._integers(-1))
            case "gather":
                step_size = self._integers(first[-1])
                starts = self._shaped(node("Range", self._integers(0), node("Size", a), step_size), (*first[:-1], 1))
                places = node("Add", starts, node("Cast", arguments[1], to=_INT64))
                return node("Gather", self._shaped(a, (-1,)), places)
            case "scatter":
                lengths = node("Concat", node("Shape", a, end=-1), self._integers(options), axis=0)
                places = node("Expand", node("Cast", arguments[1], to=_INT64), node("Shape", a))
                zeros = node("Expand", self.constant(0), lengths)
                return node("ScatterElements", zeros, places, a, axis=-1, reduction="add")
        return node(_SAME[name], *arguments)
