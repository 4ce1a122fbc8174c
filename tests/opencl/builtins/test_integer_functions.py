"""The integer and relational functions, against Python's integers and NumPy's comparisons."""

import numpy as np
from expressions import (
    DTYPES,
    INTEGERS,
    Case,
    check,
    check_with_halves,
    inputs,
    signed,
    unsigned,
    vector,
    wrapped,
)


def integer_functions(name):
    info = np.iinfo(DTYPES[name])
    bits, ones = info.bits, 2**info.bits - 1

    def saturated(x):
        return min(max(x, info.min), info.max)

    return {
        "abs(x)": lambda x: max(x, -x),
        "abs_diff(x, y)": lambda x, y: abs(x - y),
        "add_sat(x, y)": lambda x, y: saturated(x + y),
        "sub_sat(x, y)": lambda x, y: saturated(x - y),
        "hadd(x, y)": lambda x, y: (x + y) // 2,
        "rhadd(x, y)": lambda x, y: (x + y + 1) // 2,
        "max(x, y)": lambda x, y: max(y, x),
        "min(x, y)": lambda x, y: min(y, x),
        "clamp(x, min(y, z), max(y, z))": lambda x, y, z: sorted((x, y, z))[1],
        "clz(x)": lambda x: bits - (x & ones).bit_length(),
        "ctz(x)": lambda x: (x & -x).bit_length() - 1 if x else bits,
        "popcount(x)": lambda x: (x & ones).bit_count(),
        "mul_hi(x, y)": lambda x, y: x * y >> bits,
        "mad_hi(x, y, z)": lambda x, y, z: (x * y >> bits) + z,
        "mad_sat(x, y, z)": lambda x, y, z: saturated(x * y + z),
        "rotate(x, y)": lambda x, y: (x & ones) << y % bits | (x & ones) >> bits - y % bits,
    }


def integer_case(expression, result, reference, arguments):
    arguments = arguments[: reference.__code__.co_argcount]
    # A scalar stands for every lane.
    columns = np.broadcast_arrays(*(a.astype(object).T for a in arguments))
    exact = np.frompyfunc(reference, len(columns), 1)(*columns).T
    return Case(expression, result, arguments, wrapped(exact, result))


def test_integer_functions(way):
    cases = []
    for name in INTEGERS:
        x, y, z = inputs(name)
        for expression, reference in integer_functions(name).items():
            result = unsigned(name) if expression.startswith("abs") else name
            cases.append(integer_case(expression, result, reference, (x, y, z)))
        if x.itemsize < 8:
            wide, low = INTEGERS[INTEGERS.index(name) + 2], y.view(DTYPES[unsigned(name)])
            joined = x.astype(object) << 8 * x.itemsize | low.astype(object)
            cases.append(Case("upsample(x, y)", wide, (x, low), wrapped(joined, wide)))
    for name in ("int", "uint"):
        x, y, z = inputs(name)
        x, y = x >> 8, y >> 8
        cases.append(integer_case("mul24(x, y)", name, lambda x, y: x * y, (x, y)))
        cases.append(integer_case("mad24(x, y, z)", name, lambda x, y, z: x * y + z, (x, y, z)))
    for name, lanes, expression, vectors in [
        ("uchar", 4, "add_sat(x, y)", 2),
        ("short", 2, "rotate(x, y)", 2),
        ("int", 3, "mad_sat(x, y, z)", 3),
        ("ulong", 2, "mul_hi(x, y)", 2),
        ("char", 4, "max(x, y)", 1),
        ("uint", 3, "clamp(x, min(y, z), max(y, z))", 1),
    ]:
        given = [vector(a, lanes) if i < vectors else a for i, a in enumerate(inputs(name))]
        cases.append(integer_case(expression, name, integer_functions(name)[expression], given))
    check(way, cases, vectorised=False)


TESTS = {
    "isequal(x, y)": np.equal,
    "isnotequal(x, y)": np.not_equal,
    "isgreater(x, y)": np.greater,
    "isgreaterequal(x, y)": np.greater_equal,
    "isless(x, y)": np.less,
    "islessequal(x, y)": np.less_equal,
    "islessgreater(x, y)": lambda x, y: (x < y) | (x > y),
    "isordered(x, y)": lambda x, y: ~np.isnan(x) & ~np.isnan(y),
    "isunordered(x, y)": lambda x, y: np.isnan(x) | np.isnan(y),
    "isfinite(x)": lambda x, _: np.isfinite(x),
    "isinf(x)": lambda x, _: np.isinf(x),
    "isnan(x)": lambda x, _: np.isnan(x),
    "isnormal(x)": lambda x, _: np.isfinite(x) & (np.abs(x) >= np.finfo(x.dtype).tiny),
    "signbit(x)": lambda x, _: np.signbit(x),
}


def comparisons(name, lanes):
    scalars = inputs(name)[:2]
    vectors = [vector(a, lanes) for a in scalars]
    for expression, holds in TESTS.items():
        yield Case(expression, "int", scalars, holds(*scalars).astype(int))
        yield Case(expression, signed(name), vectors, -holds(*vectors).astype(int))


def selections(name, lanes):
    (x, y, z), bits = inputs(name), unsigned(name)
    u, v, w = (a.view(DTYPES[bits]) for a in (x, y, z))
    yield Case(f"as_{bits}(bitselect(x, y, z))", bits, (x, y, z), u & ~w | v & w)
    which = inputs(bits if lanes % 2 else signed(name))[2]
    yield Case("select(x, y, z)", name, (x, y, which), np.where(which, y, x))
    x, y, which = (vector(a, lanes) for a in (x, y, which))
    highest = which.view(DTYPES[signed(name)]) < 0
    yield Case("select(x, y, z)", name, (x, y, which), np.where(highest, y, x))


def shuffles(name, lanes, picks):
    x, y = (vector(a, lanes) for a in inputs(name)[:2])
    mask = vector(inputs(unsigned(name))[2], picks)
    for expression, table in (("shuffle(x, z)", x), ("shuffle2(x, y, z)", np.hstack([x, y]))):
        picked = np.take_along_axis(table, (mask % table.shape[1]).astype(int), axis=1)
        yield Case(expression, name, (x, y, mask), picked)


def test_relational_functions_and_shuffles(way):
    cases = [*comparisons("float", 3), *comparisons("double", 2)]
    for name, lanes in [("char", 2), ("ulong", 2), ("float", 3)]:
        cases += selections(name, lanes)
    for name, lanes in [("char", 16), ("int", 3)]:
        x = inputs(name)[0]
        # With random signs, a long vector would hardly ever have all or none set.
        few = vector(np.where(np.arange(len(x)) % 5, x & np.iinfo(x.dtype).max, x), lanes)
        cases.append(Case("any(x)", "int", (few,), (few < 0).any(axis=1)))
        cases.append(Case("all(~x)", "int", (few,), (few >= 0).all(axis=1)))
        cases.append(Case("any(x) + 2 * all(x)", "int", (x,), 3 * (x < 0)))
    for shape in [("uchar", 8, 2), ("float", 2, 4)]:
        cases += shuffles(*shape)
    x = vector(inputs("int")[0], 4)
    cases.append(Case("shuffle(x, (uint2)(7, 1))", "int", (x,), x[:, [3, 1]]))
    check(way, cases, vectorised=False)


def test_relational_functions_of_halves(way):
    check_with_halves(
        way, [*comparisons("half", 2), *selections("half", 2), *shuffles("half", 2, 2)]
    )
