"""Derive the math library's polynomials and print them as coefficients.h.

    python tests/math/derive_coefficients.py > src/polylift/runtime/math/coefficients.h

Each polynomial minimises the largest weighted error on a Chebyshev grid (Lawson's reweighted least
squares, in a basis orthogonalised at 60 digits). Coefficients are rounded to the working precision
one at a time, lowest degree first, and the rest are fitted again to absorb that rounding.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
import numpy as np
from mpmath import cos, erf, erfc, exp, log, pi, sin, sqrt

mp.mp.dps = 60
GRID_POINTS = 300


@dataclass(frozen=True)
class Fit:
    """P(v) approximates target(v), and an error e in P is an error e * weight(v) in the result."""

    name: str
    form: str
    interval: tuple
    target: Callable
    weight: Callable
    float_terms: int
    double_terms: int


def odd(name, form, function, limit, float_terms, double_terms):
    """A fit of function(x) = x + x^3 P(x^2) for |x| <= limit, in relative error."""
    return Fit(
        name,
        f"{form} = x + x^3 P(x^2)",
        (0, limit**2),
        lambda z: (function(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / function(sqrt(z)),
        float_terms,
        double_terms,
    )


def even(name, form, function, limit, float_terms, double_terms, relative=True):
    """A fit of function(x) = 1 + x^2 P(x^2) for |x| <= limit."""
    return Fit(
        name,
        f"{form} = 1 + x^2 P(x^2)",
        (0, limit**2),
        lambda z: (function(sqrt(z)) - 1) / z,
        lambda z: z / function(sqrt(z)) if relative else z,
        float_terms,
        double_terms,
    )


def scaled_erfcx(t, pole):
    x = pole * (1 + t) / (1 - t)
    return (1 + 2 * x) * exp(x * x) * erfc(x)


def erfinv_ratio(w):
    x = sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def erfcx_fit(pole, float_terms, double_terms):
    return Fit(
        "ERFCX",
        f"(1 + 2x) erfcx(x) = 1 + P((x - {pole}) / (x + {pole}))",
        (-1, 1),
        lambda t: scaled_erfcx(t, pole) - 1,
        lambda t: 1 / scaled_erfcx(t, pole),
        float_terms,
        double_terms,
    )


def erf_tail_fit(limit, float_terms, double_terms):
    return Fit(
        "ERF_TAIL",
        "erf(x) = 1 - 2^P(x - 1)",
        (0, limit - 1),
        lambda v: log(erfc(v + 1), 2),
        lambda v: log(2) * erfc(v + 1) / erf(v + 1),
        float_terms,
        double_terms,
    )


def log_table(size):
    """{i: (c, least r, greatest r)} for the m in [3/4, 3/2) that round to i / (5/4 size).

    c is near 1 / m, and so short that r = m c - 1 is exact.
    """
    steps, table = size * 5 // 4, {}
    for i in range(steps * 3 // 4, steps * 3 // 2 + 1):
        low, high = max((i - 0.5) / steps, 0.75), min((i + 0.5) / steps, 1.5)
        unit = size if low < 1 else 2 * size
        c = round(2 / (low + high) * unit) / unit
        table[i % size] = (c, low * c - 1, high * c - 1)
        assert max(map(abs, table[i % size][1:])) < 1 / size
    return table


def log_table_range(size):
    _, least, greatest = zip(*log_table(size).values(), strict=True)
    return min(least), max(greatest)


# Reduced arguments overshoot their ideal interval a little, since the quotient is rounded.
EXP = (-0.3467, 0.3467)
LOG = (-0.2929, 0.4143)
ATANH = 0.17158
QUADRANT = 0.79

# fmt: off
FITS = [
    Fit("EXP", "exp(x) = 1 + x + x^2 P(x)", EXP,
        lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2 / exp(x), 5, 10),
    Fit("EXPM1", "expm1(x) = x + x^2 P(x)", EXP,
        lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2 / mp.expm1(x), 6, 11),
    Fit("EXP2", "2^x = 1 + x P(x)", (-0.5, 0.5),
        lambda x: (2**x - 1) / x, lambda x: x / 2**x, 6, 11),
    Fit("FAST_EXP2", "2^x = 1 + x P(x)", (-0.5, 0.5),
        lambda x: (2**x - 1) / x, lambda x: x / 2**x / (0.7 if x > 0 else 0.5), 5, 0),
    odd("SINH", "sinh(x)", mp.sinh, EXP[1], 3, 5),
    even("COSH", "cosh(x)", mp.cosh, EXP[1], 3, 5),
    Fit("LOG", "log(1 + x) = x + x^2 P(x)", LOG,
        lambda x: (mp.log1p(x) - x) / x**2, lambda x: x**2 / mp.log1p(x), 9, 0),
    Fit("LOG", "2 atanh(x) = 2x + x^3 P(x^2)", (0, ATANH**2),
        lambda z: 2 * (mp.atanh(sqrt(z)) / sqrt(z) - 1) / z, lambda z: z / 2, 0, 7),
    Fit("FAST_LOG2", "log2(1 + x) = x P(x)", LOG,
        lambda x: log(1 + x, 2) / x, lambda x: x, 8, 0),
    Fit("POW_LOG", "2 atanh(x / 2) = x + x^3 / 12 + x^5 P(x^2)", (0, 4 * ATANH**2),
        lambda z: (2 * mp.atanh(sqrt(z) / 2) / sqrt(z) - 1 - z / 12) / z**2,
        lambda z: z**2, 3, 7),
    Fit("TABLE_EXP", "exp(x) = 1 + x + x^2 P(x)", (-0.011, 0.011),
        lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2, 2, 0),
    Fit("TABLE_EXP", "exp(x) = 1 + x + x^2 P(x)", (-0.0217, 0.0217),
        lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2, 0, 5),
    Fit("TABLE_LOG", "log(1 + x) = x + x^2 P(x)", log_table_range(32),
        lambda x: (mp.log1p(x) - x) / x**2, lambda x: x, 4, 0),
    Fit("TABLE_LOG", "log(1 + x) = x + x^2 P(x)", log_table_range(16),
        lambda x: (mp.log1p(x) - x) / x**2, lambda x: x, 0, 9),
    Fit("TABLE_POW_LOG", "log(1 + x) = x - x^2 / 2 + x^3 P(x)", log_table_range(16),
        lambda x: (mp.log1p(x) - x + x**2 / 2) / x**3, lambda x: x**2, 0, 10),
    odd("SIN", "sin(x)", sin, QUADRANT, 3, 6),
    even("COS", "cos(x)", cos, QUADRANT, 4, 7),
    odd("TAN", "tan(x)", mp.tan, QUADRANT, 6, 15),
    odd("FAST_SIN", "sin(x)", sin, 1.58, 4, 0),
    even("FAST_COS", "cos(x)", cos, 1.58, 4, 0, relative=False),
    Fit("SINPI", "sin(pi x) = pi x + x^3 P(x^2)", (0, 1 / 16),
        lambda z: (mp.sinpi(sqrt(z)) / sqrt(z) - pi) / z,
        lambda z: z * sqrt(z) / mp.sinpi(sqrt(z)), 3, 6),
    even("COSPI", "cos(pi x)", mp.cospi, 0.25, 4, 7),
    odd("ATAN", "atan(x)", mp.atan, 1, 8, 20),
    odd("ASIN", "asin(x)", mp.asin, 0.5, 5, 12),
    Fit("RCBRT", "(1 + x)^(-1/3) = P(x)", LOG,
        lambda x: 1 / mp.cbrt(1 + x), lambda x: mp.cbrt(1 + x), 6, 6),
    Fit("ERF", "erf(x) = x + x P(x^2)", (0, 1),
        lambda z: erf(sqrt(z)) / sqrt(z) - 1, lambda z: sqrt(z) / erf(sqrt(z)), 7, 12),
    erf_tail_fit(4, 7, 0),
    erf_tail_fit(6, 0, 18),
    erfcx_fit(2, 11, 0),
    erfcx_fit(4, 0, 24),
    Fit("ERFINV", "erfinv(x) = x (sqrt(pi) / 2 + w P(w)), w = -log(1 - x^2)", (0, 5),
        lambda w: (erfinv_ratio(w) - sqrt(pi) / 2) / w, lambda w: w / erfinv_ratio(w), 9, 21),
]
# fmt: on


def orthogonalise(columns):
    """Gram-Schmidt: returns the orthonormal columns and the triangular factor."""
    basis, factor = [], mp.zeros(len(columns))
    for j, column in enumerate(columns):
        for i, unit in enumerate(basis):
            factor[i, j] = overlap = mp.fdot(unit, column)
            column = [c - overlap * u for c, u in zip(column, unit, strict=True)]
        factor[j, j] = norm = sqrt(mp.fdot(column, column))
        basis.append([c / norm for c in column])
    return basis, factor


def minimax(basis, values):
    """The coordinates in `basis` that minimise the largest deviation from `values`."""
    start = [mp.fdot(unit, values) for unit in basis]
    rows = list(zip(*basis, strict=True))
    residual = np.array([float(v - mp.fdot(r, start)) for v, r in zip(values, rows, strict=True)])
    matrix, emphasis = np.array(rows, dtype=float), np.ones(len(values))
    for _ in range(100):
        root = np.sqrt(emphasis)
        step = np.linalg.lstsq(matrix * root[:, None], residual * root, rcond=None)[0]
        emphasis *= np.abs(residual - matrix @ step)
        emphasis = emphasis / emphasis.max() + 1e-12
    return [s + float(d) for s, d in zip(start, step, strict=True)]


def solve(fit, terms, rounded):
    """The rounded coefficients, lowest degree first, and their largest weighted error."""
    low, high = map(mp.mpf, fit.interval)
    grid = [
        (low + high + (high - low) * mp.cospi((i + mp.mpf(0.5)) / GRID_POINTS)) / 2
        for i in range(GRID_POINTS)
    ]
    weights = [abs(fit.weight(v)) for v in grid]
    values = [fit.target(v) * w for v, w in zip(grid, weights, strict=True)]
    # Highest degree first, so that fixing a coefficient only drops the last column.
    columns = [[w * v**k for v, w in zip(grid, weights, strict=True)] for k in range(terms)][::-1]
    basis, factor = orthogonalise(columns)
    coefficients = []
    for last in reversed(range(terms)):
        coefficient = float(rounded(minimax(basis[: last + 1], values)[last] / factor[last, last]))
        values = [v - coefficient * c for v, c in zip(values, columns[last], strict=True)]
        coefficients.append(coefficient)
    return coefficients, max(map(abs, values))


def print_array(name, kind, comment, values):
    rounded, suffix = (np.float32, "f") if kind == "float" else (np.float64, "")
    text = ", ".join(str(rounded(float(value))) + suffix for value in values)
    print(f"\n/* {comment} */\nstatic const {kind} {name}_{kind}[] = {{")
    print(textwrap.indent(textwrap.fill(text, 94), "    ") + "};")


def print_tables(kind, rounded, size, head_bits):
    """Tables that fill two 512-bit registers. A head plus e LN2_HEAD is exact."""
    powers = [2 ** (mp.mpf(i) / size) for i in range(size)]
    print_array("POWERS", kind, f"2^(i / {size})", powers)
    lows = [power - float(rounded(float(power))) for power in powers]
    print_array("POWERS_LOW", kind, "What rounding dropped from those", lows)
    inverses = [log_table(size).get(i, (1,))[0] for i in range(size)]
    print_array("INVERSES", kind, f"c near {size * 5 // 4} / i, at index i mod {size}", inverses)
    heads = [mp.nint(-log(c) * 2**head_bits) / 2**head_bits for c in inverses]
    print_array("LOGS_HEAD", kind, f"-log(c), to a multiple of 2^-{head_bits}", heads)
    tails = [-log(c) - head for c, head in zip(inverses, heads, strict=True)]
    print_array("LOGS_TAIL", kind, "The rest of -log(c)", tails)


def main():
    print("/* Minimax polynomials, lowest degree first, with the error each leaves; then tables.")
    print(" * Generated by tests/math/derive_coefficients.py, which describes the method. */")
    for fit in FITS:
        for kind, terms, rounded in (
            ("float", fit.float_terms, np.float32),
            ("double", fit.double_terms, np.float64),
        ):
            if terms:
                coefficients, error = solve(fit, terms, rounded)
                comment = f"{fit.form}; error 2^{float(log(error, 2)):.1f}"
                print_array(fit.name, kind, comment, coefficients)
    print_tables("float", np.float32, 32, 16)
    print_tables("double", np.float64, 16, 42)


if __name__ == "__main__":
    main()
