"""Text to tree. Python's parser supplies the grammar; only the forms listed here are accepted, and nothing is run."""

import ast
import math
import re
from collections.abc import Collection, Mapping

import numpy as np

from finefield.errors import FinefieldError
from finefield.quantities.calls import LISTED, Calls
from finefield.quantities.reductions import Misread, axis_named, own_mesh, suggestion
from finefield.quantities.tree import (
    Coordinate,
    FieldValue,
    InputValue,
    Node,
    Number,
    Operation,
    Reduction,
    evaluate,
    leaves,
)
from finefield.study import Study
from finefield.study.arrays import listing
from finefield.study.tokens import MAX_LENGTH, TYPESET, quote, tokens

_MAX_DEPTH = 100
_MAX_NAMES = 200  # read in one text, counting those within definitions
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_QUOTED_PART = re.compile(r"""(`(?:[^`]|``)+`)|(\bpart\s*=\s*)(["'“])([^`]*?)(?:\3|”)""")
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
    return reader.one_number(reader.node(reader.syntax))


def comparisons(text: str, study: Study, own: Definitions = None) -> list[tuple[str, str, str]]:
    """(left, "<=" or ">=", right) for each comparison in a constraint, with the sides as the user wrote them."""
    reader = _Reader(text, study, own)
    signs = limit_signs(text, reader.defined)
    if not isinstance(reader.syntax, ast.Compare) or len(signs) != len(reader.syntax.ops):
        raise reader.error("a constraint needs a limit, with <= or >= before it")
    if any(sign[0] == "==" for sign in signs):
        raise reader.error("a prediction cannot be held to one exact value. Give a range, as low <= quantity <= high")
    starts, ends = [0, *(sign.end() for sign in signs)], [*(sign.start() for sign in signs), len(text)]
    sides = [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]
    return [(sides[i], "<=" if sign[0][0] in "<≤" else ">=", sides[i + 1]) for i, sign in enumerate(signs)]


def limit_signs(text: str, known: Collection[str] = ()) -> list[re.Match[str]]:
    """The comparisons that set a limit: not those within brackets, as in `share(T > 350)`."""
    found, depth = [], 0
    for token in tokens(_with_back_quotes(text), known):
        depth += (token[0] == "(") - (token[0] == ")")
        found += [token] * (not depth and bool(re.fullmatch("[<>=]=|[<>≤≥]", token[0])))
    return found


def _with_back_quotes(text: str) -> str:
    """A part's name may be in ordinary quotes. The text keeps its length."""
    return _QUOTED_PART.sub(lambda found: found[1] or f"{found[2]}`{found[4]}`", text)


def constant(node: Node) -> float | None:
    """The value of a tree that holds only numbers."""
    if all(isinstance(leaf, Number) for leaf in leaves(node)):
        return float(evaluate(node, np.zeros((1, 1)), {})[0])
    return None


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
        self.quoted: set[str] = set()
        try:
            words = map(self._token, tokens(_with_back_quotes(text), self.defined))
            self.syntax = ast.parse(" ".join(words), mode="eval").body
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
            self.quoted |= {stand_in} if token["quoted"] else set()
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
                raise self.error(
                    "a comparison belongs among the constraints, or in share or first_time. Leave the limit off here"
                )
            case ast.Tuple():
                raise self.error("a comma is out of place. Write one quantity at a time, and decimals with a point")
        raise self.error(f"use only numbers, names, + - * / ^ and the functions {LISTED}")

    def _operation(self, name: str, operands: list[ast.expr], depth: int) -> Node:
        read = self._factor if name in ("*", "/") else self.node
        return self._folded(Operation(name, tuple(read(operand, depth + 1) for operand in operands)))

    def _folded(self, node: Operation) -> Node:
        name, value = node.name, constant(node)
        if value is not None and any(isinstance(part, Number) and part.unit for part in node.operands):
            raise self.error(_UNCONVERTED)
        if (value is not None and not math.isfinite(value)) or (name == "/" and node.operands[1] == Number(0.0)):
            raise self.error(
                "its arithmetic gives no finite number. Look for a division by zero, or a negative number's root"
            )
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
        if name in study.outputs:
            return Reduction("value", name) if study.is_scalar(name) else FieldValue(name)
        if components := study.vectors.get(name):
            raise self.error(
                f"'{name}' has components. Take norm({quote(name)}), or one of {listing(list(components.values()))}"
            )
        if any(not study.is_scalar(output) and axis_named(name, study, output) for output in study.outputs):
            return Coordinate(name)
        raise self._unknown(name)

    def _unknown(self, name: str) -> FinefieldError:
        study = self.study
        return self.error(
            f"there is no input or output called '{name}'. "
            f"{suggestion(name, [*study.input_names, *study.outputs, *study.vectors, *self.defined])}"
            f"The inputs are {listing(study.input_names)}; the outputs are {listing(study.outputs)}"
            + (f"; the named quantities are {listing(list(self.defined))}" if self.defined else "")
        )

    def _call(self, name: str, call: ast.Call, depth: int) -> Node:
        def word(syntax: ast.expr | str | None) -> str:
            stand_in = syntax.id if isinstance(syntax, ast.Name) else syntax
            return self.names.get(stand_in, "") if isinstance(stand_in, str) else ""

        def is_quoted(syntax: ast.expr) -> bool:
            return isinstance(syntax, ast.Name) and syntax.id in self.quoted

        calls = Calls(self.study, lambda syntax: self.node(syntax, depth + 1), word, is_quoted, tuple(self.defined))
        try:
            found = calls.read(name, call)
        except Misread as reason:
            raise self.error(str(reason)) from None
        return self._folded(found) if isinstance(found, Operation) else found

    def one_number(self, node: Node) -> Node:
        """`node`, unless a field or a history is left in it."""
        for leaf in leaves(node):
            if isinstance(leaf, FieldValue):
                name = quote(leaf.output)
                around = "" if isinstance(node, FieldValue) else ". Arithmetic on fields goes within those brackets"
                raise self.error(
                    f"'{leaf.output}' is a whole field. Make one number of it, as mean({name}) or max({name}){around}"
                )
            if isinstance(leaf, Coordinate):
                raise self._unknown(leaf.name)
            if isinstance(leaf, Reduction) and leaf.kind == "at" and leaf.clock and leaf.span is None:
                time = own_mesh(self.study, leaf.clock).axes[-1]
                raise self.error(f"at needs a value of {time}, such as {time}=end. For its peak, write max(at(…))")
        return node
