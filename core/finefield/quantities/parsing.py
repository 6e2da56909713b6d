"""Text to tree. Python's parser supplies the grammar; only the forms listed here are accepted, and nothing is run."""

import ast
import difflib
import math
import re
from collections.abc import Mapping

import numpy as np

from finefield.errors import FinefieldError
from finefield.quantities.tree import REDUCTIONS, InputValue, Node, Number, Operation, Reduction, evaluate, leaves
from finefield.study import Mesh, Study
from finefield.study.arrays import listing
from finefield.study.tokens import MAX_LENGTH, TYPESET, quote, tokens

_MAX_DEPTH = 100
_MAX_NAMES = 200  # read in one text, counting those within definitions
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_FUNCTIONS = listing([*REDUCTIONS, "abs"])
_UNCONVERTED = (
    "units are never converted, so only a number that multiplies or divides a quantity may have one. "
    "Give other numbers in the study's own units, and leave the unit off"
)

Definitions = Mapping[str, str] | None  # by name; they stand before the study's own


def definitions(study: Study, own: Definitions = None) -> dict[str, str]:
    """What each named quantity stands for. An input or output that has since taken a name keeps it."""
    taken = (*study.input_names, *study.outputs)
    return {name: text for name, text in {**study.quantities, **(own or {})}.items() if name not in taken}


def used(text: str, study: Study, own: Definitions = None) -> dict[str, str]:
    """The definitions that `text` rests on, directly or through others."""
    known, found, waiting = definitions(study, own), {}, [text]
    while waiting:
        for token in tokens(waiting.pop(), known):
            if (name := token["name"] or token["quoted"]) in known and name not in found:
                found[name] = known[name]
                waiting.append(known[name])
    return found


def parse(text: str, study: Study, own: Definitions = None) -> Node:
    """The tree of one quantity."""
    reader = _Reader(quote(text) if text in (*study.input_names, *study.outputs) else text, study, own)
    return reader.node(reader.syntax)


def comparisons(text: str, study: Study, own: Definitions = None) -> list[tuple[str, str, str]]:
    """(left, "<=" or ">=", right) for each comparison in a constraint, with the sides as the user wrote them."""
    reader = _Reader(text, study, own)
    signs = [token for token in tokens(text, reader.defined) if re.fullmatch("[<>=]=|[<>≤≥]", token[0])]
    if not isinstance(reader.syntax, ast.Compare) or len(signs) != len(reader.syntax.ops):
        raise reader.error("a constraint needs a limit, with <= or >= before it")
    if any(sign[0] == "==" for sign in signs):
        raise reader.error("a prediction cannot be held to one exact value. Give a range, as low <= quantity <= high")
    starts, ends = [0, *(sign.end() for sign in signs)], [*(sign.start() for sign in signs), len(text)]
    sides = [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]
    return [(sides[i], "<=" if sign[0][0] in "<≤" else ">=", sides[i + 1]) for i, sign in enumerate(signs)]


def constant(node: Node) -> float | None:
    """The value of a tree that holds only numbers."""
    if all(isinstance(leaf, Number) for leaf in leaves(node)):
        return float(evaluate(node, np.zeros((1, 1)), {})[0])
    return None


def _suggestion(name: str, known: list[str]) -> str:
    by_case = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name.casefold(), by_case, n=1)
    return f"Did you mean {quote(by_case[close[0]])}? " if close else ""


class _Reader:
    """One text, read against one study's names."""

    def __init__(self, text: str, study: Study, own: Definitions, outer: "_Reader | None" = None) -> None:
        if not isinstance(text, str) or not text.strip():
            raise FinefieldError(f"A quantity is text that names an input or an output, not {text!r}.")
        if len(text) > MAX_LENGTH:
            raise FinefieldError(f"An expression may have {MAX_LENGTH:,} characters, not {len(text):,}. Shorten it.")
        self.text, self.study, self.defined = text, study, definitions(study, own)
        self.within: tuple[str, ...] = () if outer is None else (*outer.within, outer.text)
        self.opened: list[str] = [] if outer is None else outer.opened
        self.names: dict[str, str] = {}
        try:
            self.syntax = ast.parse(" ".join(map(self._token, tokens(text, self.defined))), mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            raise self.error(
                "it is not a whole expression. Check the brackets and the signs between terms, leave units off "
                "numbers, and put names that hold spaces in back-quotes"
            ) from None

    def error(self, reason: str) -> FinefieldError:
        return FinefieldError(f"Cannot read '{self.text}': {reason}.")

    def _token(self, token: re.Match[str]) -> str:
        # Python sees stand-ins for names, since it would reject `lambda` and rewrite `µ`.
        stand_in = f"_{len(self.names)}"
        if token.lastgroup in ("name", "quoted", "unit"):
            self.names[stand_in] = token[token.lastgroup].replace("``", "`")
        if token.lastgroup in ("name", "quoted"):
            if self.within and (name := self.names[stand_in]) not in self.defined:
                # A definition outlives a change to the names of the inputs and outputs in it.
                renamed = not re.match(r"\s*[(=]", self.text[token.end() :]) and self.study.former.get(name)
                self.names[stand_in] = renamed or name
            return stand_in
        if token["number"]:
            if not math.isfinite(value := float(token["number"])):
                raise self.error(f"{token[0]} is too large a number")
            return f"{value!r}[{stand_in}]" if token["unit"] else repr(value)
        if token.lastgroup == "other" and token[0] not in TYPESET:
            raise self.error(f"{token[0]} has no meaning here. If it is part of a name, put the name in back-quotes")
        return TYPESET.get(token[0], token[0])

    def node(self, syntax: ast.expr, depth: int = 0) -> Node:
        if depth > _MAX_DEPTH:
            raise self.error(f"it has more than {_MAX_DEPTH} terms within one another. Shorten it")
        match syntax:
            case ast.Constant(float(value)):
                return Number(value)
            case ast.Name(stand_in) if self.names[stand_in] in self.defined:
                return self._definition(self.names[stand_in], depth)
            case ast.Name(stand_in):
                return self._variable(self.names[stand_in])
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.node(operand, depth + 1)
            case ast.UnaryOp(ast.USub(), operand):
                return self._operation("neg", [operand], depth)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return self._operation(_OPERATORS[type(operator)], [left, right], depth)
            case ast.Call(ast.Name(stand_in)):
                return self._call(self.names[stand_in].lower(), syntax, depth)
            case ast.Subscript(ast.Constant()):
                raise self.error(_UNCONVERTED)
            case ast.Compare():
                raise self.error("a comparison belongs among the constraints. Leave the limit off here")
            case ast.Tuple():
                raise self.error("a comma is out of place. Write one quantity at a time, and decimals with a point")
        raise self.error(f"use only numbers, names, + - * / ^ and the functions {_FUNCTIONS}")

    def _operation(self, name: str, operands: list[ast.expr], depth: int) -> Node:
        read = self._factor if name in ("*", "/") else self.node
        node = Operation(name, tuple(read(operand, depth + 1) for operand in operands))
        value = constant(node)
        if value is not None and any(isinstance(part, Number) and part.unit for part in node.operands):
            raise self.error(_UNCONVERTED)
        if (value is not None and not math.isfinite(value)) or (name == "/" and node.operands[1] == Number(0.0)):
            raise self.error("its arithmetic gives no finite number. Look for a division by zero")
        return node if value is None else Number(value)

    def _factor(self, syntax: ast.expr, depth: int) -> Node:
        match syntax:
            case ast.Subscript(ast.Constant(float(value)), ast.Name(unit)):
                return Number(value, self.names[unit].strip())
        return self.node(syntax, depth)

    def _definition(self, name: str, depth: int) -> Node:
        self.opened.append(name)
        if self.defined[name] in (*self.within, self.text):
            raise self.error(f"'{name}' would be defined by itself")
        if len(self.opened) > _MAX_NAMES:
            raise self.error(f"its definitions use names more than {_MAX_NAMES} times. Simplify them")
        reader = _Reader(self.defined[name], self.study, self.defined, self)
        return reader.node(reader.syntax, depth + 1)

    def _variable(self, name: str) -> Node:
        study = self.study
        if name in study.input_names:
            if study.declared[study.input_names.index(name)].is_choice:
                raise self.error(f"'{name}' is a choice, and has no size. To keep to some of its values, use bounds")
            return InputValue(name, study.input_names.index(name))
        if name not in study.outputs:
            raise self.error(
                f"there is no input or output called '{name}'. "
                f"{_suggestion(name, [*study.input_names, *study.outputs, *self.defined])}"
                f"The inputs are {listing(study.input_names)}; the outputs are {listing(study.outputs)}"
                + (f"; the named quantities are {listing(list(self.defined))}" if self.defined else "")
            )
        if not study.is_scalar(name):
            raise self.error(
                f"'{name}' is a whole field. Make one number of it, as mean({quote(name)}) or max({quote(name)})"
            )
        return Reduction("value", name)

    def _call(self, kind: str, call: ast.Call, depth: int) -> Node:
        if kind == "abs":
            if len(call.args) != 1 or call.keywords:
                raise self.error("abs takes one quantity")
            return self._operation("abs", call.args, depth)
        if kind not in REDUCTIONS:
            raise self.error(f"there is no function called '{kind}'. Choose from {_FUNCTIONS}")
        match call.args:
            case [ast.Name(stand_in)]:
                return self._reduction(kind, self.names[stand_in], call.keywords)
            case [ast.Call(ast.Name(inner), [ast.Name(field)], [])] if (kind, self.names[inner]) == ("max", "abs"):
                top, bottom = (self._reduction(end, self.names[field], call.keywords) for end in ("max", "min"))
                return Operation("larger", (top, Operation("neg", (bottom,))))
        raise self.error(
            f"{kind} takes the name of one field, then any coordinates by name, as in {kind}(field, x="
            f"{'0.5' if kind == 'at' else '(0, 0.5)'}). Do any arithmetic outside its brackets"
        )

    def _reduction(self, kind: str, name: str, keywords: list[ast.keyword]) -> Node:
        mesh = self.study.mesh(name) if name in self.study.outputs else None
        if mesh is None:
            variable = self._definition(name, 0) if name in self.defined else self._variable(name)
            if keywords or kind not in ("mean", "min", "max"):
                raise self.error(f"'{name}' is a single number, not a field. Write just {quote(name)}")
            return variable
        box = sorted(self._range(keyword, name, mesh) for keyword in keywords)
        if len({axis for axis, _, _ in box}) < len(box):
            raise self.error("it gives one coordinate twice. Remove one")
        if kind == "at" and any(low < high for _, low, high in box):
            raise self.error("at takes one position on each axis. For a range, use mean")
        return Reduction(kind, name, tuple(box))

    def _range(self, keyword: ast.keyword, output: str, mesh: Mesh) -> tuple[int, float, float]:
        name = self.names.get(keyword.arg or "", "")
        name = "z" if name == "y" and mesh.axes == ("x", "z") else name
        if name not in mesh.axes:
            raise self.error(f"'{output}' has no coordinate '{name}'. It has {listing(mesh.axes)}")
        given = keyword.value.elts if isinstance(keyword.value, ast.Tuple | ast.List) else [keyword.value] * 2
        ends = [node.value for node in map(self.node, given) if isinstance(node, Number)]
        if len(given) != 2 or len(ends) != 2:
            raise self.error(f"give {name} as one number, or as a range (low, high)")
        return mesh.axes.index(name), min(ends), max(ends)
