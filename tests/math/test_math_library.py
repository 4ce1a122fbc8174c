"""The math library on every target this CPU can run: error bounds, special values, exact cases.

Every call through a Build also checks that the scalar and vector forms agree bit for bit.
"""

import math

import numpy as np
import pytest
from math_builds import ARITY, TARGETS, Build, signatures
from math_references import FUNCTIONS, LONG, edges, exp10, inputs, reference, ulp_errors

FAST = ["exp", "exp10", "log", "log2", "log10", "sin", "cos", "tan", "pow"]
both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture(autouse=True)
def _quiet_floating_point():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("math")
    found = [Build(target, folder) for target in TARGETS if target.runs_here()]
    assert found
    return found


def assert_within(errors, bound, arguments, build):
    worst = np.argmax(errors - bound)
    assert (errors <= bound).all(), (
        f"{build.target}: error {errors[worst]} at {[a[worst] for a in arguments]}"
    )


def assert_exact(builds, dtype, name, arguments, expected):
    arguments = [np.array(a, dtype) for a in np.broadcast_arrays(*arguments)]
    for build in builds:
        np.testing.assert_array_equal(
            build(name, *arguments), np.array(expected, dtype), f"{name} on {build.target}"
        )


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_exports_have_plain_signatures(target, builds, tmp_path):
    expected = {}
    for scalar, suffix, width in (("float", "f", 32), ("double", "", 64)):
        for name in [*FUNCTIONS, *(f"fast_{name}" for name in FAST if suffix)]:
            kinds = [scalar, "i32" if name == "ldexp" else scalar][: ARITY.get(name, 1)]
            lanes = target.bits // width
            vectors = [f"<{lanes} x {kind}>" for kind in kinds]
            expected[name + suffix, 1] = (scalar, kinds)
            expected[name + suffix, lanes] = (vectors[0], vectors)
    if target.machine == "x86_64":
        expected.pop(("ldexp", 2), None)
    built = {build.target: build.signatures for build in builds}
    assert (built.get(target) or signatures(target, tmp_path)) == expected


@both_precisions
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_cuda_bound(builds, name, dtype):
    function = FUNCTIONS[name]
    bound = function.float_bound if dtype == np.float32 else function.double_bound
    arguments = inputs(name, dtype, 5000)
    exact = reference(name, arguments)
    for build in builds:
        results = build(name, *arguments)
        # CUDA counts from the correctly rounded result, which is itself half an ulp out.
        assert_within(ulp_errors(results, exact), bound + 0.5, arguments, build)
        if bound == 0:
            np.testing.assert_array_equal(results, exact.astype(dtype))


@both_precisions
def test_exact_points(builds, dtype):
    for name, x, expected in [
        *((name, 0, 1) for name in ("exp", "exp2", "exp10", "cos", "cosh", "erfc", "erfcx")),
        ("cyl_bessel_i0", 0, 1),
        ("normcdf", [0, np.inf], [0.5, 1]),
        ("erfc", -np.inf, 2),
        ("erf", [30, -np.inf], [1, -1]),
        ("tanh", [30, -np.inf], [1, -1]),
        ("expm1", [-100, -np.inf], -1),
        ("sin", math.pi / 2, 1),
        ("cos", [math.pi, 2 * math.pi], [-1, 1]),
        ("sinpi", [0.5, 1.5], [1, -1]),
        ("cospi", [0, 1, 2.0**60], [1, -1, 1]),
        ("atan", [1, np.inf], [math.pi / 4, math.pi / 2]),
        ("asin", 1, math.pi / 2),
        ("acos", [-1, 0], [math.pi, math.pi / 2]),
    ]:
        assert_exact(builds, dtype, name, [np.atleast_1d(x)], expected)
    y, x = [0, 1, 1, 1, np.inf, -np.inf], [-1, 0, 1, -1, np.inf, -np.inf]
    assert_exact(builds, dtype, "atan2", [y, x], np.array([4, 2, 1, 3, 1, -3]) * math.pi / 4)
    assert_exact(builds, dtype, "hypot", [[3, 5, -7], [4, 12, 0]], [5, 13, 7])


@both_precisions
def test_exact_powers_and_roots(builds, dtype):
    info = np.finfo(dtype)
    n = np.arange(info.minexp - info.nmant, info.maxexp)
    assert_exact(builds, dtype, "exp2", [n], np.ldexp(1.0, n))
    assert_exact(builds, dtype, "pow", [2, n], np.ldexp(1.0, n))
    assert_exact(builds, dtype, "log2", [np.ldexp(1.0, n)], n)
    n = n[n % 2 == 0]
    assert_exact(builds, dtype, "rsqrt", [np.ldexp(1.0, n)], np.ldexp(1.0, -n // 2))

    n = np.arange(11 if dtype == np.float32 else 23)
    tens = [float(10 ** int(k)) for k in n]
    assert_exact(builds, dtype, "exp10", [n], tens)
    assert_exact(builds, dtype, "pow", [10, n], tens)
    assert_exact(builds, dtype, "log10", [tens], n)

    n = np.arange(-255, 256)
    assert_exact(builds, dtype, "cbrt", [n**3], n)
    assert_exact(builds, dtype, "pow", [n**2, 0.5], abs(n))
    cases = [(x, y, x**y) for x in range(-4096, 4097) for y in range(34)]
    x, y, powers = zip(*(c for c in cases if abs(c[2]) <= 2 ** (info.nmant + 1)), strict=True)
    assert_exact(builds, dtype, "pow", [x, y], powers)

    (x,) = inputs("exp", dtype, 5000)
    assert_exact(builds, dtype, "pow", [x, 1], x)
    assert_exact(builds, dtype, "pow", [x * 1, 0], 1)


@both_precisions
@pytest.mark.parametrize("name", ["sin", "cos", "sinpi", "cospi", "tanh", "erf"])
def test_never_exceeds_one(builds, name, dtype):
    """Programs pass these to acos, or take the root of one minus their square."""
    (x,) = inputs(name, dtype, 5000)
    for build in builds:
        assert not (np.abs(build(name, x)) > 1).any()


def uniform(low, high):
    return np.random.default_rng(0).uniform(low, high, 100_000).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "exact", "growth"), [("fast_exp", np.exp, 1.173), ("fast_exp10", exp10, 2.97)]
)
def test_fast_exponentials(builds, name, exact, growth):
    x = np.concatenate([uniform(-2, 2), uniform(-110, 110), edges(np.float32)])
    bound = 2.5 + np.floor(np.minimum(np.abs(growth * np.nan_to_num(x)), 200))
    wanted = exact(x.astype(LONG))
    for build in builds:
        assert_within(ulp_errors(build(name, x), wanted), bound, [x], build)


@pytest.mark.parametrize(
    ("name", "near_one", "elsewhere"),
    [("log", 2**-21.41, 3), ("log2", 2**-22, 2), ("log10", 2**-24, 3)],
)
def test_fast_logarithms(builds, name, near_one, elsewhere):
    (x,) = inputs(name, np.float32, 20_000)
    exact, near = reference(name, [x]), (x >= 0.5) & (x <= 2)
    for build in builds:
        results = build(f"fast_{name}", x)
        errors = np.where(near, np.abs(results - exact), ulp_errors(results, exact))
        assert_within(errors, np.where(near, near_one, elsewhere + 0.5), [x], build)


def test_fast_trigonometry(builds):
    (wild,) = inputs("sin", np.float32, 5000)
    x = np.concatenate([uniform(-math.pi, math.pi), uniform(-1000, 1000)])
    sine, cosine = np.sin(x.astype(float)), np.cos(x.astype(float))
    for build in builds:
        assert_within(np.abs(build("fast_sin", x) - sine), 2**-21.41, [x], build)
        assert_within(np.abs(build("fast_cos", x) - cosine), 2**-21.19, [x], build)
        # CUDA defines the bound as that of the quotient of those two.
        bound = (2**-21.41 + 2**-21.19 * np.abs(sine / cosine)) / np.abs(cosine)
        assert_within(np.abs(build("fast_tan", x) - sine / cosine), bound, [x], build)
        for name in ("fast_sin", "fast_cos"):
            results = build(name, wild)
            assert (np.abs(results[np.isfinite(wild)]) < 1.000001).all()
            assert np.isnan(results[~np.isfinite(wild)]).all()


def test_fast_pow(builds):
    """CUDA defines the bound as that of exp2f(y * __log2f(x))."""
    x, y = uniform(0.01, 30), uniform(-10, 10)[::-1].copy()
    exact = x.astype(float) ** y
    bound = 2**-22 + math.log(2) * np.abs(y) * 2**-22 * np.maximum(1, 1.5 * np.abs(np.log2(x)))
    for build in builds:
        assert_within(np.abs(build("fast_pow", x, y) / exact - 1), bound, [x, y], build)
    assert_exact(builds, np.float32, "fast_pow", [[0, 2, -2], [2, 10, 2]], [0, 1024, np.nan])
