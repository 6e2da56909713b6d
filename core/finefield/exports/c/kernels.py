"""What each operation does along one axis, in C. `numerics/graphs/operations.py` says what they mean.

`A(i)`, `B(i)` and `C(i)` are entries of the arguments, and `Y(i)` of the result. The axis has `n` entries. The array
that `gather` reads, or that `scatter` writes, has `l->extent`.
"""

import re

_FUNCTIONS = ("sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "sinh", "cosh", "asinh", "floor")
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
    "min": "a < b || a != a ? a : b",
    "max": "a > b || a != a ? a : b",
    "less": "a < b",
    "equal": "a == b",
    "where": "a != 0 ? b : c",
}
MATHS = (*_FUNCTIONS, "fabs", "pow")  # all that is called
ELEMENTWISE = frozenset(_FORMULAS)

KERNELS = {
    **{
        name: "for (i = 0; i < n; i++) Y(i) = {};".format(re.sub(r"\b[abc]\b", lambda k: f"{k[0].upper()}(i)", formula))
        for name, formula in _FORMULAS.items()
    },
    "matmul": "Y(0) = dot(n, a, sa, b, sb);",
    "distances": """\
double total = 0;
for (i = 0; i < n; i++) total += (A(i) - B(i)) * (A(i) - B(i));
Y(0) = total;""",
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
double total = 0;
for (i = 0; i < n; i++) total += A(i);
Y(0) = total;""",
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
