"""The functions of the language: their arguments, read from Python's syntax."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

from finefield.quantities import reductions, tree
from finefield.quantities.reductions import Call, Misread
from finefield.quantities.tree import Coordinate, FieldValue, Node, Number, Operation, Range, Reduction
from finefield.study import Study, vectors
from finefield.study.arrays import listing
from finefield.study.tokens import quote

_POINTWISE = ("abs", "sqrt", "log", "log10", "exp")
_EXAMPLES = {
    "at": "at(T, x=0.5)",
    "percentile": "percentile(T, 95)",
    "median": "median(T)",
    "share": "share(T > 350)",
    "argmax": "argmax(T, x)",
    "argmin": "argmin(T, x)",
    "first_time": "first_time(max(T) >= 350)",
    "duration": "duration(T)",
}
FUNCTIONS = tuple(dict.fromkeys((*tree.REDUCTIONS, *_EXAMPLES, *_POINTWISE, "norm", "mises", "coordinate")))
LISTED = listing(FUNCTIONS, len(FUNCTIONS))
# What other programs call them.
_NEAR_MISSES = {
    "norm(U)": "mag magnitude length hypot speed",
    "mean(T)": "avg ave average aveop areaave volumeave",
    "max(T)": "maximum peak maxop maxval",
    "min(T)": "minimum minop minval",
    "integral(T)": "sum total int integrate intop areaint volumeint",
    "volume(T), which is an area on a surface": "area size",
    "log(T), which is the natural logarithm": "ln",
    "sqrt(mean(T^2))": "rms",
    "std(T)": "stdev sd",
    "mises(S)": "vonmises von_mises",
    "at(T, x=0.5)": "probe value",
    "mean(T, time=end)": "final last end",
    "percentile(T, 95)": "quantile prctile",
    "share(T > 350)": "fraction above below share_above fraction_above",
    "argmax(T, x)": "where location position maxloc where_max time_of_max",
    "first_time(max(T) >= 350)": "when first time time_to time_when reach crossing",
}
_ENDS = {"start": -math.inf, "end": math.inf}
_SIGNS = {ast.Gt: (1, True), ast.GtE: (1, False), ast.Lt: (-1, True), ast.LtE: (-1, False)}


@dataclass(frozen=True)
class Calls:
    study: Study
    node: Callable[[ast.expr], Node]  # reads an argument
    word: Callable[[ast.expr | str | None], str]  # the name that one is, or ""
    is_quoted: Callable[[ast.expr], bool]
    defined: tuple[str, ...]

    def read(self, name: str, call: ast.Call) -> Node:
        if name not in FUNCTIONS:
            usual = next((form for form, names in _NEAR_MISSES.items() if name in names.split()), "")
            hint = f"Write {usual}" if usual else f"{reductions.suggestion(name, FUNCTIONS)}Choose from {LISTED}"
            raise Misread(f"there is no function called '{name}'. {hint}")
        if name in (*_POINTWISE, "norm", "mises", "coordinate") and call.keywords:
            raise Misread(f"{name} takes no coordinates. Give them to the reduction round it")
        if name in _POINTWISE:
            if len(call.args) != 1:
                raise Misread(f"{name} takes one quantity")
            return Operation(name, (self.node(call.args[0]),))
        if name in ("norm", "mises"):
            return self._of_components(name, call.args)
        if name == "coordinate":
            if len(call.args) != 1 or not self.word(call.args[0]):
                raise Misread("coordinate takes the name of an axis, as in coordinate(x)")
            return Coordinate(self.word(call.args[0]))
        if name in ("min", "max") and call.args[1:]:
            if call.keywords:
                raise Misread(f"{name} of several quantities takes no coordinates. Give them to each one")
            pair = "larger" if name == "max" else "smaller"
            return reduce(lambda first, second: Operation(pair, (first, second)), map(self.node, call.args))
        return self._reduction(name, call)

    def _of_components(self, name: str, arguments: list[ast.expr]) -> Node:
        study, whole = self.study, self.word(arguments[0]) if len(arguments) == 1 else ""
        components = study.vectors.get(whole, {}) if whole not in self.defined else {}
        terms = {
            label: Reduction("value", output) if study.is_scalar(output) else FieldValue(output)
            for label, output in components.items()
        }
        if name == "mises":
            if not {"xx", "yy", "zz", "xy"} <= terms.keys():
                raise Misread(
                    "mises takes a tensor that has xx, yy, zz and xy. In plane stress, write "
                    "sqrt(S_xx^2 - S_xx*S_yy + S_yy^2 + 3*S_xy^2)"
                )
            return Operation(name, tuple(terms.get(each, Number(0.0)) for each in ("xx", "yy", "zz", "xy", "yz", "xz")))
        if not terms:
            if len(arguments) < 2:
                known = f"The vectors are {listing(list(study.vectors))}" if study.vectors else "The study has none"
                raise Misread(f"norm takes a vector, or several terms as in norm(u, v). {known}")
            return Operation(name, tuple(map(self.node, arguments)))
        first = next(iter(components.values()))
        if not study.is_scalar(first) and len(terms) < len(reductions.own_mesh(study, first).space.axes):
            raise Misread(
                f"'{whole}' lacks a component. Import it, or write norm({', '.join(map(quote, components.values()))})"
            )
        counted = zip(terms.values(), vectors.counts(terms), strict=True)
        return Operation(name, tuple(term for term, count in counted for _ in range(count)))

    def _reduction(self, kind: str, call: ast.Call) -> Node:
        example = _EXAMPLES.get(kind, f"{kind}(T, x=(0, 0.5))")
        counts = (2,) if kind == "percentile" else (1, 2) if kind in tree.PLACES else (1,)
        if len(call.args) not in counts or (
            kind in ("share", "first_time") and not isinstance(call.args[0], ast.Compare)
        ):
            raise Misread(f"write {kind} as in {example}, with any coordinates or part by name")
        first, *rest = call.args
        given = {self.word(keyword.arg): keyword.value for keyword in call.keywords}
        if len(given) < len(call.keywords):
            raise Misread("it gives one coordinate twice. Remove one")
        part = self._part(given.pop("part")) if "part" in given else ""
        never = self._range("never", given.pop("never"))[1] if kind == "first_time" and "never" in given else None
        if never == -math.inf:
            raise Misread("give never as a time, or as end")
        ranges = {name: self._range(name, value) for name, value in given.items()}
        written = Call(kind, Number(0.0), ranges, part, bare=self._bare(first))
        if isinstance(first, ast.Compare) and kind in ("share", "first_time", "volume", "duration"):
            return self._conditional(written, first, never)
        body = self.node(first)
        if not reductions.varies(body, self.study):
            if call.keywords or kind not in ("mean", "min", "max"):
                name = self.word(first)
                if any(isinstance(leaf, Coordinate) for leaf in tree.leaves(body)):
                    return body  # which is refused, as any coordinate is outside a reduction
                raise Misread(
                    f"'{name}' is a single number, not a field. Write just {quote(name)}"
                    if name
                    else f"what {kind} is given is a single number already. Leave {kind} off"
                )
            return body
        written = replace(written, body=body)
        match kind, body:
            case "max", Operation("abs", (FieldValue() as field,)):
                top = reductions.reduction(replace(written, body=field), self.study)
                return Operation("larger", (top, tree.opposite_end(top)))
            case "percentile" | "median", _:
                percent = self._percent(rest[0]) if rest else 50.0
                found = reductions.reduction(
                    replace(written, kind={0.0: "min", 100.0: "max"}.get(percent, "percentile")), self.study
                )
                return replace(found, percent=percent) if found.kind == "percentile" else found
            case "argmax" | "argmin", _ if rest:
                if not self.word(rest[0]):
                    raise Misread(f"{kind} takes the name of an axis after the field, as in {example}")
                written = replace(written, axis=self.word(rest[0]))
        return reductions.reduction(written, self.study)

    def _conditional(self, written: Call, comparison: ast.Compare, never: float | None) -> Node:
        """The share of a region that meets a condition, its size, or the first time that it is met."""
        kind, sides = written.kind, [self.node(side) for side in (comparison.left, *comparison.comparators)]
        if not all(type(sign) in _SIGNS for sign in comparison.ops):
            raise Misread(f"{kind} compares with > or <, since a prediction is never exactly at a level")
        signs = [_SIGNS[type(sign)] for sign in comparison.ops]

        def counted(first: Node, second: Node, direction: int, strict: bool) -> Reduction:
            body = Operation("-", (first, second)[::direction])
            if not reductions.varies(body, self.study):
                raise Misread(f"{kind} needs a field on one side of its comparison, or a reduction of a series")
            own = "first_time" if kind in ("first_time", "duration") else "share"
            found = reductions.reduction(replace(written, kind=own, body=body), self.study)
            if found.spatial and own == "first_time":
                name = quote(found.output)
                raise Misread(
                    f"say where the level counts: max({name}) for anywhere, or mean({name}), or at({name}, …)"
                )
            if not found.spatial and reductions.same_history(first, second, self.study):
                raise Misread(
                    "both sides are taken at each step, so it compares a history with itself. Give the level a time, "
                    "as in max(T, time=(start, end)) for the peak, or mean(T, time=end) for the final value"
                )
            if kind == "volume" and not found.spatial:
                raise Misread(
                    "volume needs a field in its comparison. For how long a history is above a level, use duration"
                )
            return replace(found, kind="share" if kind == "duration" else own, strict=strict, never=never)

        found: Node
        match sides, signs:
            case [first, second], [sign]:
                found = share = counted(first, second, *sign)
            case [Number() as one, middle, Number() as other], [(direction, _), (onward, _)] if (
                kind != "first_time" and direction == onward and direction * (one.value - other.value) > 0
            ):
                (low, above), (high, below) = [(one, signs[0][1]), (other, signs[1][1])][::-direction]
                share = counted(middle, low, 1, above)
                found = Operation("larger", (Operation("-", (share, counted(middle, high, 1, not below))), Number(0.0)))
            case _:
                band = "" if kind == "first_time" else f", or a range of numbers as in {kind}(300 < T < 350)"
                raise Misread(f"{kind} takes one comparison{band}")
        if kind in ("volume", "duration"):
            whole = reductions.simplified(replace(share, kind=kind, strict=False), self.study)
            return Operation("of", (found, whole))
        return found

    def _bare(self, syntax: ast.expr) -> list[str]:
        if isinstance(syntax, ast.Name):
            name, study = self.word(syntax), self.study
            number = name in study.input_names or (name in study.outputs and study.is_scalar(name))
            return [name] * (number and not self.is_quoted(syntax))
        if isinstance(syntax, ast.Call):
            own = self.word(syntax.func).lower()
            pointwise = own in (*_POINTWISE, "norm") or (own in ("min", "max") and syntax.args[1:])
            return [name for each in syntax.args for name in self._bare(each)] if pointwise else []
        return [n for each in ast.iter_child_nodes(syntax) if isinstance(each, ast.expr) for n in self._bare(each)]

    def _part(self, syntax: ast.expr) -> str:
        if isinstance(syntax, ast.Constant) and isinstance(syntax.value, float):
            return f"{syntax.value:.15g}"
        if not (name := self.word(syntax)):
            raise Misread('give part the name of one part, as in part=fin or part="hot wall"')
        return name

    def _percent(self, syntax: ast.expr) -> float:
        if not isinstance(number := self.node(syntax), Number) or not 0 <= number.value <= 100:
            raise Misread("a percentile is a number from 0 to 100, as in percentile(T, 95)")
        if 0 < number.value < 1:
            raise Misread(
                f"a percentile is out of 100, so write {100 * number.value:g}. If you do mean {number.value:g}%, "
                f"write -percentile(-T, {100 - number.value:g})"
            )
        return number.value

    def _range(self, name: str, syntax: ast.expr) -> Range:
        given = syntax.elts if isinstance(syntax, ast.Tuple | ast.List) else [syntax] * 2
        taken, ends = (*self.defined, *self.study.input_names, *self.study.outputs), []
        for each in given:
            if (word := self.word(each)) and word not in taken:
                ends += [_ENDS[word]] if word in _ENDS else []
            elif isinstance(number := self.node(each), Number):
                ends.append(number.value)
        if len(given) != 2 or len(ends) != 2:
            hint = ". For a named part or boundary, write part=" * (name in reductions.FOR_PART)
            raise Misread(f"give {name} as one number, start or end, or as a range (low, high){hint}")
        return min(ends), max(ends)
