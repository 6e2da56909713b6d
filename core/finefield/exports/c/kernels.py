"""What each operation does along one axis, in C. `numerics/graphs/operations.py` says what they mean.

`A(i)`, `B(i)` and `C(i)` are entries of the arguments, and `Y(i)` of the result. The axis has `n` entries. The array
that `gather` reads, or that `scatter` writes, has `l->extent`. So has the result of a kernel of pairs.
"""

import re
from textwrap import indent

_FUNCTIONS = ("sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "asinh", "floor")
_FORMULAS = {
    **{name: f"{name}(a)" for name in _FUNCTIONS},
    "copy": "a",
    "abs": "fabs(a)",
    "add": "a + b",
    "subtract": "a - b",
    "multiply": "a * b",
    "divide": "a / b",
    "power": "pow(a, b)",
    # fmin and fmax would drop a NaN, and so give a number where the emulator gives none.
    "min": "((a < b) | (a != a)) ? a : b",
    "max": "((a > b) | (a != a)) ? a : b",
    "less": "a < b",
    "equal": "a == b",
    "where": "a != 0 ? b : c",
}
MATHS = (*_FUNCTIONS, "fabs", "pow", "sinh")  # all that is called
ELEMENTWISE = frozenset([*_FORMULAS, "sinh", "cosh"])
BLOCK = 8  # sums that a kernel of pairs forms together
COMMUTATIVE = ("add", "multiply", "min", "max", "equal")
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "min", "max")


def _entry_by_entry(name: str) -> str:
    """Arithmetic on adjacent entries goes four at a time, in a form that a compiler turns into vector instructions."""

    def formula(a: str, b: str, c: str = "") -> str:
        return re.sub(r"\b[abc]\b", lambda found: {"a": a, "b": b, "c": c}[found[0]], _FORMULAS[name])

    lines = ["i = 0;"]
    for stride in (1, 0) if name in _ARITHMETIC else ():
        four = [f"y{k} = " + formula(f"a[i + {k}]", f"b[i + {k}]" if stride else "*b") for k in range(4)]
        lines += [
            f"for (; sy == 1 && sa == 1 && sb == {stride} && i + 3 < n; i += 4) {{",
            f"    const double {', '.join(four)};",
            "    y[i] = y0, y[i + 1] = y1, y[i + 2] = y2, y[i + 3] = y3;",
            "}",
        ]
    return "\n".join([*lines, f"for (; i < n; i++) Y(i) = {formula('A(i)', 'B(i)', 'C(i)')};"])


def _pairs(term: str, rest: str) -> str:
    """Sums of `term` along a, with each of the rows of b that start at b[0], b[1] and so on.

    Most of the time goes here. The sums of a block are written out, so that a compiler keeps them in vector registers.
    `rest` gives y[j] where there are too few for a block.
    """
    lines = ["ptrdiff_t j = 0;"]
    for size, condition in (2 * BLOCK, f"j + {BLOCK} < l->extent"), (BLOCK, "j < l->extent"):
        lines += [
            f"for (; l->extent >= {size} && {condition}; j += {size}) {{",
            f"    const double *row = b + (j = j + {size} < l->extent ? j : l->extent - {size}); /* it may overlap */",
            f"    double {', '.join(f's{k} = 0' for k in range(size))};",
            "    for (i = 0; i < n; i++, row += sb) {",
            *(f"        s{k} += {term.format(a='A(i)', b=f'row[{k}]')};" for k in range(size)),
            "    }",
            f"    {', '.join(f'y[j + {k}] = s{k}' for k in range(size))};",
            "}",
        ]
    return "\n".join([*lines, "for (; j < l->extent; j++) {", indent(rest, "    "), "}"])


KERNELS = {
    **{name: _entry_by_entry(name) for name in _FORMULAS},
    "matmul": _pairs("{a} * {b}", "y[j] = dot(n, a, sa, b + j, sb);"),
    "distances": _pairs(
        "({a} - {b}) * ({a} - {b})",
        "for (y[j] = 0, i = 0; i < n; i++) y[j] += (A(i) - b[i * sb + j]) * (A(i) - b[i * sb + j]);",
    ),
    # Through exp these take half the library's time, and are within a few units of the last place.
    "cosh": """\
for (i = 0; i < n; i++) Y(i) = exp(A(i));
for (i = 0; i < n; i++) Y(i) = 0.5 * Y(i) + 0.5 / Y(i);""",
    "sinh": """\
for (i = 0; i < n; i++) Y(i) = exp(A(i));
for (i = 0; i < n; i++) Y(i) = fabs(A(i)) < 0.125 ? sinh(A(i)) : 0.5 * Y(i) - 0.5 / Y(i);""",
    "solve": """\
/* a is a lower triangle, row by row. */
for (i = 0; i < n; i++, a += i) Y(i) = (B(i) - dot(i, a, 1, y, sy)) / a[i];""",
    "backsolve": """\
ptrdiff_t j;
for (i = 0; i < n; i++) Y(i) = B(i);
for (i = n - 1, a += i * n / 2; i >= 0; a -= i--) {
    const double solved = Y(i) /= a[i];
    for (j = 0; j < i; j++) Y(j) -= solved * a[j];
}""",
    "sum": """\
const double one = 1;
Y(0) = dot(n, a, sa, &one, 0);""",
    "cumsum": """\
double total = 0;
for (i = 0; i < n; i++) Y(i) = total += A(i);""",
    "argmax": """\
ptrdiff_t best = 0;
for (i = 1; i < n; i++)
    if (EXCEEDS(A(i), A(best))) best = i;
Y(0) = (double)best;""",
    "argsort": """\
/* Heapsort, which needs no further memory. Of equal entries, the later counts as the greater. */
#define AFTER(p, q) (p > q ? !EXCEEDS(A((ptrdiff_t)q), A((ptrdiff_t)p)) : EXCEEDS(A((ptrdiff_t)p), A((ptrdiff_t)q)))
ptrdiff_t top = n / 2, end = n, child;
for (i = 0; i < n; i++) Y(i) = (double)i;
while (end > 1) {
    const double held = top ? Y(--top) : Y(--end);
    if (end < n) Y(end) = Y(0);
    for (i = top; (child = 2 * i + 1) < end; i = child) {
        if (child + 1 < end && AFTER(Y(child + 1), Y(child))) child++;
        if (!AFTER(Y(child), held)) break;
        Y(i) = Y(child);
    }
    Y(i) = held;
}""",
    "gather": "for (i = 0; i < n; i++) Y(i) = A(WITHIN(B(i), l->extent));",
    "scatter": """\
for (i = 0; i < l->extent; i++) Y(i) = 0;
for (i = 0; i < n; i++) Y(WITHIN(B(i), l->extent)) += A(i);""",
}
