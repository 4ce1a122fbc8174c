"""The math, common and geometric functions, within the specification's bounds.

Exact values come from the C library's long double functions through NumPy, from mpmath and from
fractions. The special values are those of C99 and of the specification's "Edge Case Behavior".
"""

import math
from fractions import Fraction
from functools import cache

import mpmath
import numpy as np
import pytest
from expressions import (
    COUNT,
    DTYPES,
    LONG,
    Case,
    check,
    check_with_halves,
    inputs,
    unsigned,
    vector,
)

PI = 4 * np.arctan(LONG(1))
INT_MIN, INT_MAX = -(2**31), 2**31 - 1


def by_mpmath(function, x):
    """For finite arguments that are no poles. The rest become NaN."""

    @cache
    def one(value):
        if not math.isfinite(value):
            return LONG("nan")
        try:
            with mpmath.workprec(70):
                exact = mpmath.re(function(value))
        except ValueError:
            return LONG("nan")
        mantissa, exponent = mpmath.frexp(exact)
        with mpmath.workprec(70):
            head = float(mantissa)
            return np.ldexp(LONG(head) + float(mantissa - head), max(-9999, min(exponent, 9999)))

    return np.array([one(float(value)) for value in x.flat], LONG).reshape(x.shape)


def erf(x):
    return np.where(x == 0, x, by_mpmath(mpmath.erf, np.clip(x, -30, 30)))


def tgamma(x):
    limited = np.where(x < -300, x % 2 - 300, np.minimum(x, 300))
    return np.where(x == 0, 1 / x, np.where(x == np.inf, x, by_mpmath(mpmath.gamma, limited)))


def lgamma(x):
    pole = np.isinf(x) | ((x <= 0) & (x == np.floor(x)))
    return np.where(pole, np.inf, by_mpmath(mpmath.loggamma, x))


def sinpi(x):
    n = np.rint(x)
    y = np.sin(PI * (x - n)) * np.where(n % 2, -1, 1)
    return np.where(y == 0, np.copysign(0, x), y)


def cospi(x):
    folded = np.abs(x - 2 * np.rint(x / 2))
    return sinpi(0.5 - folded) + 0


def powr(x, y):
    invalid = (x < 0) | np.isnan(y * np.log(np.abs(x)))
    return np.where(invalid, np.nan, np.abs(x) ** y)


def rootn(x, n):
    root = np.abs(x) ** (1 / n)
    return np.where(n % 2, np.copysign(root, x), np.where((n == 0) | (x < 0), np.nan, root))


def remquo(x, y):
    """The remainder, and the low seven bits of the quotient."""
    rest, low = np.where(np.isfinite(x) & np.isinf(y), x, np.nan), np.zeros(x.shape, int)
    for i in zip(*np.nonzero(np.isfinite(x) & np.isfinite(y) & (y != 0)), strict=True):
        quotient = round(Fraction(float(x[i])) / Fraction(float(y[i])))
        rest[i] = math.remainder(x[i], y[i])
        low[i] = abs(quotient) % 128 * (-1 if quotient < 0 else 1)
    return rest, low


def ilogb(x):
    return np.where(x == 0, INT_MIN, np.where(np.isfinite(x), np.frexp(x)[1] - 1, INT_MAX))


def logb(x):
    return np.where(x == 0, -np.inf, np.where(np.isfinite(x), ilogb(x), np.abs(x)))


def by_magnitude(beats, tie):
    return lambda x, y: np.where(
        beats(abs(x), abs(y)), x, np.where(beats(abs(y), abs(x)), y, tie(x, y))
    )


# The bound in ulps for float and double, that for half, and the exact function.
ONE_ARGUMENT = {
    "acos": (4, 2, np.arccos),
    "acosh": (4, 2, np.arccosh),
    "acospi": (5, 2, lambda x: np.arccos(x) / PI),
    "asin": (4, 2, np.arcsin),
    "asinh": (4, 2, np.arcsinh),
    "asinpi": (5, 2, lambda x: np.arcsin(x) / PI),
    "atan": (5, 2, np.arctan),
    "atanh": (5, 2, np.arctanh),
    "atanpi": (5, 2, lambda x: np.arctan(x) / PI),
    "cbrt": (2, 2, np.cbrt),
    "ceil": (0, 0, np.ceil),
    "cos": (4, 2, np.cos),
    "cosh": (4, 2, np.cosh),
    "cospi": (4, 2, cospi),
    "degrees": (2, 2, lambda x: x * 180 / PI),
    "erf": (16, 4, erf),
    "erfc": (16, 4, lambda x: by_mpmath(mpmath.erfc, np.clip(x, -30, 30))),
    "exp": (3, 2, np.exp),
    "exp10": (3, 2, lambda x: 10**x),
    "exp2": (3, 2, np.exp2),
    "expm1": (3, 2, np.expm1),
    "fabs": (0, 0, np.abs),
    "floor": (0, 0, np.floor),
    "log": (3, 2, np.log),
    "log10": (3, 2, np.log10),
    "log1p": (2, 2, np.log1p),
    "log2": (3, 2, np.log2),
    "logb": (0, 0, logb),
    "radians": (2, 2, lambda x: x * PI / 180),
    "rint": (0, 0, np.rint),
    "round": (0, 0, lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x)),
    "rsqrt": (2, 1, lambda x: 1 / np.sqrt(x)),
    "sign": (0, 0, lambda x: np.where(x == 0, x, np.nan_to_num(np.sign(x)))),
    "sin": (4, 2, np.sin),
    "sinh": (4, 2, np.sinh),
    "sinpi": (4, 2, sinpi),
    "sqrt": (0.5, 0.5, np.sqrt),
    "tan": (5, 2, np.tan),
    "tanh": (5, 2, np.tanh),
    "tanpi": (6, 2, lambda x: sinpi(x) / cospi(x)),
    "tgamma": (16, 4, tgamma),
    "trunc": (0, 0, np.trunc),
}
TWO_ARGUMENTS = {
    "atan2": (6, 2, np.arctan2),
    "atan2pi": (6, 2, lambda x, y: np.arctan2(x, y) / PI),
    "copysign": (0, 0, np.copysign),
    "fdim": (0.5, 0.5, lambda x, y: np.where(x <= y, 0, x - y)),
    "fmod": (0, 0, np.fmod),
    "hypot": (4, 2, np.hypot),
    "pow": (16, 4, np.power),
    "powr": (16, 4, powr),
    "remainder": (0, 0, lambda x, y: remquo(x, y)[0]),
    "step": (0, 0, lambda x, y: np.where(y < x, 0, 1)),
}
WITH_INTEGER = {
    "ldexp": (0.5, 0.5, lambda x, n: np.ldexp(x, np.clip(n, -9999, 9999).astype(int))),
    "pown": (16, 4, np.power),
    "rootn": (16, 4, rootn),
}
# Either zero may come of two that differ in sign.
CHOICES = {
    "fmax": np.fmax,
    "fmin": np.fmin,
    "maxmag": by_magnitude(np.greater, np.fmax),
    "minmag": by_magnitude(np.less, np.fmin),
}


@cache
def exponents():
    choices = [*range(-7, 8), *range(-3, 4), -1074, -149, -30, 31, 128, 2**24 + 1, INT_MAX, INT_MIN]
    return np.random.default_rng(1).choice(choices, COUNT).astype(np.int32)


def tabled(name, function, *arguments):
    *bounds, exact = (ONE_ARGUMENT | TWO_ARGUMENTS | WITH_INTEGER)[function]
    columns = np.broadcast_arrays(*(a.astype(LONG).T for a in arguments))
    expression = f"{function}({', '.join('xy'[: len(arguments)])})"
    # The long double's own rounding may cross a tie.
    return Case(expression, name, arguments, exact(*columns).T, bounds[name == "half"] * 1.001)


def with_pointer(call, out, result, arguments, first, second, **bounds):
    """Two cases: what the call returns, and what it leaves in `out`."""
    lanes = "".join(map(str, first.shape[1:]))
    yield Case(f"({{ {out}{lanes} out; {call}; }})", result, arguments, first, **bounds)
    yield Case(f"({{ {out}{lanes} out; {call}; out; }})", out, arguments, second, **bounds)


def two_results(name, x, y):
    a, b, below_one = x.astype(LONG), y.astype(LONG), np.nextafter(DTYPES[name](1), 0)
    fraction = np.minimum(x - np.floor(x), below_one)
    fraction = np.where(np.isinf(x) | (x == 0), np.copysign(0, x), fraction)
    yield from with_pointer("fract(x, &out)", name, name, (x,), fraction, np.floor(x))
    yield from with_pointer("modf(x, &out)", name, name, (x,), *np.modf(a))
    mantissa, exponent = np.frexp(a)
    yield from with_pointer(
        "frexp(x, &out)", "int", name, (x,), mantissa, exponent * np.isfinite(a)
    )
    yield from with_pointer("remquo(x, y, &out)", "int", name, (x, y), *remquo(a, b))
    yield from with_pointer("sincos(x, &out)", name, name, (x,), np.sin(a), np.cos(a), ulps=4)


def math_cases(name):
    x, y, z = inputs(name)
    a, b, c = (value.astype(LONG) for value in (x, y, z))
    info = np.finfo(x.dtype)
    yield from (tabled(name, function, x) for function in ONE_ARGUMENT)
    yield from (tabled(name, function, x, y) for function in TWO_ARGUMENTS)
    yield from (tabled(name, function, x, exponents()) for function in WITH_INTEGER)
    for function, exact in CHOICES.items():
        yield Case(f"{function}(x, y)", name, (x, y), exact(a, b), signed_zeros=False)
    yield from two_results(name, x, y)
    yield Case("ilogb(x)", "int", (x,), ilogb(a))
    yield Case("nextafter(x, y)", name, (x, y), np.where(x == y, y, np.nextafter(x, y)))
    yield Case("nan(x)", name, inputs(unsigned(name))[:1], np.full(COUNT, np.nan))
    # The specification sets lgamma no bound.
    loose = {"ulps": 8, "absolute": 8 * info.eps}
    yield Case("lgamma(x)", name, (x,), lgamma(a), **loose)
    sign = np.where(
        (a <= 0) & (a == np.floor(a)), 0, np.where((a < 0) & (np.floor(a) % 2 == 1), -1, 1)
    )
    finite = np.isfinite(a)
    yield from with_pointer(
        "lgamma_r(x, &out)", "int", name, (x,), lgamma(a), sign, where=finite, **loose
    )

    # Only a fused operation finds what rounding took from a product.
    minus = -(x * y)
    lost = [
        float(Fraction(float(p)) * Fraction(float(q)) + Fraction(float(r))) if np.isfinite(r) else 0
        for p, q, r in zip(x, y, minus, strict=True)
    ]
    exact = {"where": np.isfinite(minus), "ulps": 0.5, "signed_zeros": False}
    yield Case("fma(x, y, z)", name, (x, y, minus), np.array(lost), **exact)

    tame = np.all([(np.abs(value) < 100) for value in (x, y, z)], axis=0)
    near = {"where": tame, "signed_zeros": False}
    slack = 2 * info.eps * (np.abs(a) + np.abs(b)) * (1 + np.abs(c)) + info.smallest_subnormal
    yield Case("mad(x, z, y)", name, (x, y, z), a * c + b, absolute=slack, **near)
    yield Case("mix(x, y, z)", name, (x, y, z), a + (b - a) * c, absolute=slack, **near)
    yield Case("max(x, y)", name, (x, y), np.maximum(a, b), **near)
    yield Case("min(x, y)", name, (x, y), np.minimum(a, b), **near)
    low, high = np.fmin(y, z), np.fmax(y, z)
    limited = np.fmin(np.fmax(x, low), high)
    yield Case("clamp(x, y, z)", name, (x, low, high), limited, signed_zeros=False)
    t = np.clip((a - low) / (high.astype(LONG) - low), 0, 1)
    smooth = {"absolute": 8 * info.eps, "where": tame & (low < high), "signed_zeros": False}
    yield Case("smoothstep(y, z, x)", name, (x, low, high), t * t * (3 - 2 * t), **smooth)


def fast_cases():
    """half_ forms may be 8192 ulp out. native_ forms have no bound, and get that of a GPU's."""
    x, y = (
        np.random.default_rng(seed).uniform(0.01, 1.5, COUNT).astype(np.float32) for seed in (2, 3)
    )
    a, b = x.astype(LONG), y.astype(LONG)
    stems = ("cos", "exp", "exp2", "exp10", "log", "log2", "log10", "rsqrt", "sin", "sqrt", "tan")
    exact = {f"{stem}(x)": ONE_ARGUMENT[stem][2](a) for stem in stems}
    exact |= {"recip(x)": 1 / a, "divide(x, y)": a / b, "powr(x, y)": a**b}
    for call, value in exact.items():
        yield Case(f"half_{call}", "float", (x, y), value, 8192)
        yield Case(f"native_{call}", "float", (x, y), value, 8192, absolute=2**-20)


def vector_cases():
    """Every width, scalars that stand for all lanes, and pointers to vectors."""
    (x, y, _), (u, v, _) = inputs("float"), inputs("double")
    yield tabled("float", "floor", vector(x, 16))
    yield tabled("float", "exp", vector(x, 4))
    yield tabled("float", "atan2", vector(x, 3), vector(y, 3))
    yield tabled("double", "log", vector(u, 4))
    yield tabled("double", "ldexp", vector(u, 2), exponents())
    yield tabled("float", "pown", vector(x, 2), vector(exponents(), 2))
    yield tabled("double", "step", u, vector(v, 3))
    wide = vector(x, 4)
    yield Case("fmax(x, y)", "float", (wide, y), np.fmax(wide, y[:, None]), signed_zeros=False)
    yield Case("ilogb(x)", "int", (vector(u, 3),), ilogb(vector(u, 3)))
    yield from two_results("float", vector(x, 2), vector(y, 2))


def geometric_cases(name, widths):
    info = np.finfo(DTYPES[name])
    for lanes in widths:
        p, q = (vector(a, lanes).copy() for a in inputs(name)[:2])
        # Lanes of one size, at which their squares overflow, underflow or vanish.
        sizes = np.array([[info.max / 4], [info.tiny * 3], [info.smallest_subnormal], [0]])
        p[:4] = sizes * np.array([1, -2, 1, 1][:lanes], LONG)
        a, b = p.astype(LONG), q.astype(LONG)
        given = (p, q) if lanes > 1 else (p[:, 0], q[:, 0])
        length, apart = (np.sqrt((v * v).sum(axis=1)) for v in (a, a - b))
        largest = np.maximum(np.abs(a), np.abs(b)).max(axis=1)
        tame = (largest < 60) & (largest > 0.01)
        slack = largest**2 * info.eps
        near = {"where": tame, "signed_zeros": False}
        yield Case(
            "dot(x, y)", name, given, (a * b).sum(axis=1), absolute=slack * (2 * lanes - 1), **near
        )
        yield Case("length(x)", name, given, length, 2.75 + lanes / 2)
        yield Case("distance(x, y)", name, given, apart, 2.5 + 2 * lanes)
        infinite = np.isinf(a).any(axis=1, keepdims=True)
        a1 = np.where(infinite, np.where(np.isinf(a), np.sign(a), 0 * a), a)
        size = np.sqrt((a1 * a1).sum(axis=1, keepdims=True))
        direction = np.where(size == 0, a, a1 / size).reshape(given[0].shape)
        yield Case("normalize(x)", name, given, direction, 2 + lanes)
        if lanes > 2:
            product = np.pad(np.cross(a[:, :3], b[:, :3]), ((0, 0), (0, lanes - 3)))
            near["where"] = tame[:, None]
            yield Case("cross(x, y)", name, given, product, absolute=3 * slack[:, None], **near)
        if name == "float":
            usual = tame & ((length > 1e-9) | (length == 0))
            yield Case("fast_length(x)", name, given, length, 8192, where=usual)
            yield Case("fast_distance(x, y)", name, given, apart, 8192, where=tame & (apart > 1e-9))
            usual = usual[:, None] if lanes > 1 else usual
            yield Case("fast_normalize(x)", name, given, direction, 8192, where=usual)


@pytest.mark.parametrize("name", ["float", "double"])
def test_math_and_common_functions(way, name):
    check(way, list(math_cases(name)), vectorised=name == "float")


def test_fast_forms_and_vectors(way):
    check(way, [*fast_cases(), *vector_cases()], vectorised=False)


def test_geometric_functions(way):
    cases = [*geometric_cases("float", (1, 2, 3)), *geometric_cases("double", [4])]
    check(way, cases, vectorised=False)


def test_functions_of_halves(way):
    check_with_halves(way, [*math_cases("half"), *geometric_cases("half", [3])])
