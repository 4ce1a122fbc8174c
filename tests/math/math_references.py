"""For each function: its value in long double, CUDA's error bound, and the inputs to try."""

import ctypes
import platform
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from math_builds import ARITY, TARGETS, address, link
from scipy import special

LONG = np.longdouble
PI = 4 * np.arctan(LONG(1))
SQRT2 = np.sqrt(LONG(2))


@cache
def c_library():
    host = next(target for target in TARGETS if target.machine == platform.machine())
    with tempfile.TemporaryDirectory() as folder:
        host.clang("-c", Path(__file__).with_name("long_double.c"), "-o", f"{folder}/long.o")
        return link(Path(folder, "long.o"))


def from_c(name):
    def function(x):
        values = np.array(x, dtype=LONG)
        c_library()[f"{name}_array"](address(values), ctypes.c_long(len(values)))
        return values

    return function


erf, erfc, exp10 = from_c("erf"), from_c("erfc"), from_c("exp10")


def sinpi(x):
    n = np.rint(x)
    y = np.sin(PI * (x - n)) * np.where(n / 2 == np.rint(n / 2), 1, -1)
    return np.where(y == 0, np.copysign(0, x), y)


def cospi(x):
    return sinpi(0.5 - np.abs(x - 2 * np.rint(x / 2))) + 0


def exp_of_square(x):
    head = x.astype(np.float32).astype(LONG)
    return np.where(np.abs(x) > 200, np.inf, np.exp(head * head) * np.exp((x - head) * (x + head)))


def erfcx(x):
    u = 1 / (2 * x * x)
    series = 1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u * (1 - 9 * u))))
    return np.where(x > 100, series / (x * np.sqrt(PI)), exp_of_square(x) * erfc(x))


def normcdf(x):
    tail = erfcx(np.abs(x) / SQRT2) / np.sqrt(exp_of_square(x)) / 2
    return np.where(x > 0, 1 - tail, tail)


def erfcinv(q):
    """SciPy's value, polished by Newton's method."""
    folded = np.minimum(q, 2 - q)
    y = -special.ndtri_exp(np.log(folded / 2).astype(float)) / SQRT2
    for _ in range(2):
        excess = np.where(folded > 0.5, (1 - folded) - erf(y), erfc(y) - folded)
        y = np.where(np.isfinite(y), y + excess * np.exp(y * y) * np.sqrt(PI) / 2, y)
    return np.copysign(y, 1 - q)


def erfinv(x):
    y = special.erfinv(x.astype(float)).astype(LONG)
    y -= (erf(y) - x) * np.exp(y * y) * np.sqrt(PI) / 2
    return np.copysign(np.where(np.abs(x) < 0.5, y, erfcinv(1 - np.abs(x))), x)


def bessel_i(order):
    def function(x):
        x = np.clip(x, -720, 720)
        total = np.ones_like(x)
        for group, terms in ((np.abs(x) < 30, 60), (~(np.abs(x) < 30), 520)):
            z, nested = x[group] ** 2 / 4, 1
            for k in range(terms, 0, -1):
                nested = 1 + nested * z / (k * (k + order))
            total[group] = nested
        return total * x / 2 if order else total

    return function


@dataclass(frozen=True)
class Function:
    """Bounds are in ulps from the correctly rounded result, as the CUDA guide states them."""

    reference: Callable
    float_bound: int
    double_bound: int
    intervals: tuple = ((-4, 4),)


EXPONENTIAL = ((-2, 2), (-20, 20), (-110, 110), (-760, 760))
LOGARITHMIC = ((0.5, 2), (0, 10))
PERIODIC = ((-4, 4), (-100, 100), (-2e5, 2e5), (-2e12, 2e12))
UNIT = ((-1, 1),)

FUNCTIONS = {
    "exp": Function(np.exp, 2, 1, EXPONENTIAL),
    "exp2": Function(np.exp2, 2, 1, ((-2, 2), (-160, 160), (-1100, 1100))),
    "exp10": Function(exp10, 2, 1, ((-2, 2), (-50, 50), (-330, 330))),
    "expm1": Function(np.expm1, 1, 1, EXPONENTIAL),
    "log": Function(np.log, 1, 1, LOGARITHMIC),
    "log2": Function(np.log2, 1, 1, LOGARITHMIC),
    "log10": Function(np.log10, 2, 1, LOGARITHMIC),
    "log1p": Function(np.log1p, 1, 1, ((-1, 1), (0, 10))),
    "pow": Function(np.power, 4, 2, ((0, 4), (-20, 20))),
    "sin": Function(np.sin, 2, 2, PERIODIC),
    "cos": Function(np.cos, 2, 2, PERIODIC),
    "tan": Function(np.tan, 4, 2, PERIODIC),
    "sinpi": Function(sinpi, 1, 2, PERIODIC),
    "cospi": Function(cospi, 1, 2, PERIODIC),
    "asin": Function(np.arcsin, 2, 2, UNIT),
    "acos": Function(np.arccos, 2, 2, UNIT),
    "atan": Function(np.arctan, 2, 2),
    "atan2": Function(np.arctan2, 3, 2),
    "sinh": Function(np.sinh, 3, 2, EXPONENTIAL),
    "cosh": Function(np.cosh, 2, 1, EXPONENTIAL),
    "tanh": Function(np.tanh, 2, 1, ((-1, 1), (-4, 4), (-21, 21))),
    "asinh": Function(np.arcsinh, 3, 3),
    "acosh": Function(np.arccosh, 4, 3, ((1, 1.2), (1, 10))),
    "atanh": Function(np.arctanh, 3, 2, UNIT),
    "rsqrt": Function(lambda x: 1 / np.sqrt(x), 2, 1, ((1, 4),)),
    "cbrt": Function(np.cbrt, 1, 1, ((-8, 8),)),
    "rcbrt": Function(lambda x: 1 / np.cbrt(x), 1, 1, ((-8, 8),)),
    "hypot": Function(np.hypot, 3, 2),
    "fmod": Function(np.fmod, 0, 0, ((-100, 100),)),
    "ldexp": Function(np.ldexp, 0, 0),
    "erf": Function(erf, 2, 2, ((-1.5, 1.5), (-7, 7))),
    "erfc": Function(erfc, 4, 5, ((-3, 3), (0, 11), (0, 28))),
    "erfcx": Function(erfcx, 4, 4, ((-3, 3), (-28, 100))),
    "erfinv": Function(erfinv, 2, 5, ((-1, 1), (0.98, 1))),
    "erfcinv": Function(erfcinv, 4, 6, ((0, 2), (0, 0.02))),
    "normcdf": Function(normcdf, 5, 5, ((-4, 4), (-15, 10), (-40, 0))),
    "normcdfinv": Function(lambda p: 0 - SQRT2 * erfcinv(2 * p), 5, 8, ((0, 1), (0, 0.01))),
    "cyl_bessel_i0": Function(bessel_i(0), 6, 6, ((-30, 30), (-720, 720))),
    "cyl_bessel_i1": Function(bessel_i(1), 6, 6, ((-30, 30), (-720, 720))),
}


def edges(dtype):
    """Special values, and the thresholds of the functions and of their implementations."""
    info = np.finfo(dtype)
    values = [0, info.smallest_subnormal, info.tiny, info.eps, info.max, info.max / 2, np.inf]
    values += [np.nan, 0.25, 0.5, 0.5**0.5, 1, 2**0.5, 1.5, 2, 2.5, 3, 4, 6, 10, 22, np.pi]
    values += [2.0**k for k in (13, 17, 21, 22, 23, 24, 25, 28, 30, 31, 40, 50, 51, 52, 53, 54)]
    for limit in map(LONG, (info.max, info.tiny, info.smallest_subnormal)):
        values += [np.log(limit), np.log(2 * limit), np.log2(limit), np.log10(limit)]
    values = np.array(values, dtype)
    values = np.concatenate([values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)])
    return np.concatenate([values, -values])


def random_values(function, dtype, count, rng):
    """`count` values of each kind: any bits, moderate exponents, near 1, and each interval."""
    signs = rng.choice([-1, 1], count)
    kinds = [
        np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype),
        signs * np.exp2(rng.uniform(-30, 30, count)),
        1 + signs * np.exp2(rng.uniform(-np.finfo(dtype).nmant, 0, count)),
        *(rng.uniform(*interval, count) for interval in function.intervals),
    ]
    return np.concatenate([kind.astype(dtype) for kind in kinds])


def inputs(name, dtype, count, seed=0):
    """The argument arrays, shuffled so that ordinary and special lanes share vectors."""
    rng, function, edge = np.random.default_rng(seed), FUNCTIONS[name], edges(dtype)
    x = random_values(function, dtype, count, rng)
    if name in ("sin", "cos", "tan"):
        multiples = np.rint(np.exp2(rng.uniform(0, 17 if dtype == np.float32 else 40, count)))
        x = np.concatenate([x, (multiples * PI / 2).astype(dtype)])
    if name not in ARITY:
        return [rng.permutation(np.concatenate([x, edge]))]
    y, y_edge, span = random_values(function, dtype, count, rng), edge, np.finfo(dtype).maxexp
    if name == "ldexp":
        y = rng.integers(-3 * span, 3 * span, len(x), dtype=np.int32)
        y_edge = np.array([0, 1, -1, span, -span, 2**31 - 1, -(2**31)], np.int32)
    elif name == "pow":
        # Results over the whole range, which magnify the logarithm's error most.
        spread = (rng.uniform(-1.2 * span, 1.1 * span, len(x)) / np.log2(np.abs(x))).astype(dtype)
        x, y = np.concatenate([x, x, np.abs(x)]), np.concatenate([y, np.rint(y), spread])
    elif name == "fmod":
        near_multiples = y * np.rint(np.exp2(rng.uniform(0, 55, len(y)))).astype(dtype)
        x, y = np.concatenate([x, near_multiples]), np.concatenate([y, y])
    x = np.concatenate([x, np.repeat(edge, len(y_edge))])
    y = np.concatenate([y, np.tile(y_edge, len(edge))])
    order = rng.permutation(len(x))
    return [x[order], y[order]]


def reference(name, arguments):
    # Multiplying by one quiets signalling NaNs, which the C library treats differently.
    widened = [a.astype(LONG) * 1 if a.dtype.kind == "f" else a for a in arguments]
    return FUNCTIONS[name].reference(*widened)


def ulp_errors(results, exact):
    """The distance from the exact value in ulps; infinite for a wrong NaN, sign, zero or pole."""
    info = np.finfo(results.dtype)
    beyond = np.ldexp(LONG(1), info.maxexp)
    got, wanted = np.clip(results.astype(LONG), -beyond, beyond), np.clip(exact, -beyond, beyond)
    exponent = np.frexp(np.clip(np.abs(wanted), info.tiny, info.max))[1]
    errors = np.ldexp(np.abs(got - wanted), info.nmant + 1 - exponent).astype(float)
    wrong = np.isnan(errors) | (np.signbit(got) != np.signbit(wanted))
    wrong |= ((exact == 0) | np.isinf(exact)) & (results != exact)
    return np.where(np.isnan(results) & np.isnan(exact), 0, np.where(wrong, np.inf, errors))
