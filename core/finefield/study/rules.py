"""Rules between inputs, such as `inner <= outer - 1` or `a + b + c == 1`. Nothing in one is ever run."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.study.arrays import listing
from finefield.study.tokens import MAX_LENGTH, TYPESET, quote, tokens

MAX_RULES = 100
Tree = tuple[Any, ...]  # ("number", value), ("input", column), or an operation and its operands

_MAX_DEPTH = 100
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
ARITHMETIC: dict[str, Callable[..., np.ndarray]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "abs": np.abs,
}
_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: "<", ast.GtE: "<=", ast.Eq: "=="}
_ROUND_OFF = 1e-12
_ROUNDED = {"<": _ROUND_OFF, "<=": 1e-6, "==": 1e-3}  # fractions are often written to three places


@dataclass(frozen=True, eq=False)
class Rule:
    """One comparison: 0 <, <= or == `room`."""

    text: str
    sign: str
    room: Tree

    @cached_property
    def columns(self) -> frozenset[int]:
        return _columns(self.room)

    def margin(self, x: np.ndarray) -> np.ndarray:
        """(designs,): the room left."""
        return _evaluate(self.room, x)[0]

    def tolerance(self, rounded: bool) -> float:
        """As a share of the size of its terms."""
        return _ROUNDED[self.sign] if rounded else _ROUND_OFF

    def holds(self, x: np.ndarray, rounded: bool = True) -> np.ndarray:
        room, size = _evaluate(self.room, x)
        slack = self.tolerance(rounded) * size
        return np.isfinite(room) & {"<": room > slack, "<=": room >= -slack, "==": np.abs(room) <= slack}[self.sign]

    def linear(self, inputs: int) -> np.ndarray:
        """(inputs + 1,): the factor of each input in an equality's `room`, and then its constant."""
        return _linear(self.room, inputs)


def read(text: str, names: Sequence[str]) -> list[Rule]:
    """The comparisons in a rule: two for `1 <= a <= b`."""
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise FinefieldError(f"A rule is text of at most {MAX_LENGTH:,} characters, such as 'inner < outer'.")
    try:
        syntax = ast.parse(" ".join(_spelt(token, names) for token in tokens(text, names)), mode="eval").body
        if not isinstance(syntax, ast.Compare):
            raise ValueError("compare two sides with <, <=, ==, >= or >")
        sides, rules = [_tree(side) for side in (syntax.left, *syntax.comparators)], []
        for left, sign, right in zip(sides, syntax.ops, sides[1:], strict=False):
            room = ("-", left, right) if isinstance(sign, ast.Gt | ast.GtE) else ("-", right, left)
            rules.append(rule := Rule(text, _SIGNS[type(sign)], room))
            if not rule.columns:
                raise ValueError("it compares two numbers. Put an input on one side")
            if rule.sign == "==" and not np.isfinite(rule.linear(len(names))).all():
                raise ValueError("it divides by zero")
    except (SyntaxError, RecursionError, MemoryError):
        reason = "it is not a whole comparison. Check the brackets and the signs between terms, and leave units off"
        raise FinefieldError(f"Cannot use the rule '{text}': {reason}.") from None
    except ValueError as error:
        raise FinefieldError(f"Cannot use the rule '{text}': {error}.") from None
    return rules


def renamed(text: str, names: Mapping[str, str]) -> str:
    """A rule under new names for all the inputs, as {old: new}."""
    for token in reversed(list(tokens(text, names))):
        if names.get(name := _name(token), name) != name:
            text = text[: token.start()] + quote(names[name]) + text[token.end() :]
    return text


def _name(token: re.Match[str]) -> str:
    return token["name"] or (token["quoted"] or "").replace("``", "`")


def _spelt(token: re.Match[str], names: Sequence[str]) -> str:
    """Python sees stand-ins for names, since it would reject `lambda` and rewrite `µ`."""
    if name := _name(token):
        if name not in (*names, "abs"):
            raise ValueError(f"there is no input called '{name}'. The inputs are {listing(names)}")
        return f"_{names.index(name)}" if name in names else name
    if token["unit"] or (token["number"] and not np.isfinite(float(token["number"]))):
        raise ValueError(f"write {token[0]} as a plain number, in the study's own units")
    if token["other"] and token[0] not in TYPESET:
        raise ValueError(f"{token[0]} has no meaning here")
    return repr(float(token[0])) if token["number"] else "==" if token[0] == "=" else TYPESET.get(token[0], token[0])


def _tree(syntax: ast.expr, depth: int = 0) -> Tree:
    if depth > _MAX_DEPTH:
        raise ValueError(f"it has more than {_MAX_DEPTH} terms within one another. Shorten it")
    match syntax:
        case ast.Constant(float(value)):
            return "number", value
        case ast.Name(stand_in) if stand_in != "abs":
            return "input", int(stand_in[1:])
        case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
            return "+" if isinstance(sign, ast.UAdd) else "-", ("number", 0.0), _tree(operand, depth + 1)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)], _tree(left, depth + 1), _tree(right, depth + 1)
        case ast.Call(ast.Name("abs"), [operand], []):
            return "abs", _tree(operand, depth + 1)
    raise ValueError("use only inputs, numbers with a decimal point, + - * / ^ and abs")


def _columns(tree: Tree) -> frozenset[int]:
    if tree[0] in ("number", "input"):
        return frozenset(tree[1:] if tree[0] == "input" else ())
    return frozenset().union(*map(_columns, tree[1:]))


def _evaluate(tree: Tree, x: np.ndarray) -> tuple[Any, Any]:
    """The value, and the size of the terms that were added up to give it."""
    if tree[0] in ("number", "input"):
        value = x[:, tree[1]] if tree[0] == "input" else np.float64(tree[1])
        return value, np.abs(value)
    values, sizes = zip(*(_evaluate(operand, x) for operand in tree[1:]), strict=True)
    with np.errstate(all="ignore"):
        value = ARITHMETIC[tree[0]](*values)
        return value, np.add(*sizes) if tree[0] in "+-" else np.abs(value)


def _linear(tree: Tree, inputs: int) -> np.ndarray:
    if not _columns(tree):
        return np.append(np.zeros(inputs), _evaluate(tree, np.empty((1, 0)))[0])
    if tree[0] == "input":
        return np.eye(inputs + 1)[tree[1]]
    parts, plain = [_linear(operand, inputs) for operand in tree[1:]], [not _columns(each) for each in tree[1:]]
    with np.errstate(all="ignore"):
        if tree[0] in "+-":
            return ARITHMETIC[tree[0]](*parts)
        if tree[0] in ("*", "/") and plain[1]:
            return ARITHMETIC[tree[0]](parts[0], parts[1][-1])
        if tree[0] == "*" and plain[0]:
            return parts[0][-1] * parts[1]
    raise ValueError(
        "an equality may only add up multiples of the inputs. Leave the input that follows out of the study"
    )
