"""Conversions, and vector loads and stores, against exact arithmetic in long double."""

from functools import cache

import numpy as np
import pytest
from expressions import (
    COUNT,
    DTYPES,
    INTEGERS,
    LONG,
    Case,
    check,
    check_with_halves,
    inputs,
    unvectorised,
    vector,
    wrapped,
)
from three_ways import Program

WHOLE = {"_rte": np.rint, "_rtz": np.trunc, "_rtp": np.ceil, "_rtn": np.floor}


@cache
def sources(name):
    """Values around each integer type's limits, and around ties of the narrower real types."""
    near = [2**k + d for k in (7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64) for d in (-1, 0, 1, 3)]
    near += [65504, 65519, 65520, 2**40 + 2**16, 2**40 + 2**16 + 1, 2**62 + 2**38 + 1]
    if name in INTEGERS:
        values = wrapped([*near, *(-n for n in near)], name)
    else:
        near += [127.5, 128.5, 255.5, 32767.5, 65535.5, 2**31 - 0.5, 2**32 - 0.5, 2.5]
        near += [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-24, 2**-25, 3 * 2**-25, 2**-150]
        near += [2.0**128 - 2.0**103]
        values = np.array([float(n) for n in near]).astype(DTYPES[name])
        values = np.concatenate([values, np.nextafter(values, 0), np.nextafter(values, np.inf)])
        values = np.concatenate([values, -values])
    return np.concatenate([values, inputs(name)[0][len(values) :]])


def rounded(x, name, mode):
    """x as a real of that type: a whole number of its last places."""
    info, exact = np.finfo(DTYPES[name]), x.astype(LONG)
    place = np.maximum(np.frexp(exact)[1] - 1, info.minexp) - info.nmant
    result = np.ldexp(WHOLE[mode](np.ldexp(exact, -place)), place)
    inward = {"_rte": False, "_rtz": True, "_rtp": exact < 0, "_rtn": exact > 0}[mode]
    overflow = np.copysign(np.where(inward & np.isfinite(exact), info.max, np.inf), exact)
    return np.where(np.abs(result) > info.max, overflow, result)


def conversion(to, x, suffix=""):
    expression = f"convert_{to}{''.join(map(str, x.shape[1:]))}{suffix}(x)"
    mode = suffix.removeprefix("_sat")
    if to not in INTEGERS:
        return Case(expression, to, (x,), rounded(x, to, mode or "_rte"))
    if x.dtype.kind != "f" and "_sat" not in suffix:
        return Case(expression, to, (x,), wrapped(x.astype(object), to))
    info, whole = np.iinfo(DTYPES[to]), WHOLE[mode or "_rtz"](x.astype(LONG))
    limited = np.clip(np.where(np.isnan(whole), 0, whole), LONG(info.min), LONG(info.max))
    defined = "_sat" in suffix or limited == whole
    return Case(expression, to, (x,), limited.astype(DTYPES[to]), where=defined)


def to_integers(name):
    for turn, to in enumerate(INTEGERS):
        # The mode applies before the limits and apart from them, so each type need not see each.
        modes = list(WHOLE) if to == "int" else [list(WHOLE)[turn % 4]]
        for suffix in ("", "_sat", *modes, *("_sat" + mode for mode in modes)):
            yield conversion(to, sources(name), suffix)


def test_conversions_to_integers(way):
    cases = [*to_integers("float"), *to_integers("double")]
    for name in INTEGERS:
        cases += [conversion(to, sources(name), "_sat") for to in INTEGERS]
        cases += [conversion(to, sources(name)) for to in ("uchar", "long")]
    cases.append(conversion("ushort", sources("int"), "_sat_rtp"))
    cases.append(conversion("uchar", vector(sources("float"), 4), "_sat_rte"))
    cases.append(conversion("int", vector(sources("uchar"), 16)))
    cases.append(conversion("short", vector(sources("long"), 3), "_sat"))
    check(way, cases, vectorised=False)


def test_conversions_to_reals(way):
    cases = [
        conversion(to, sources(name), mode)
        for to in ("float", "double")
        for name in (*INTEGERS, "float", "double")
        for mode in (
            ("", *WHOLE) if sources(name).itemsize >= np.dtype(DTYPES[to]).itemsize else [""]
        )
    ]
    cases.append(conversion("float", vector(sources("uint"), 8), "_rtp"))
    cases.append(conversion("double", vector(sources("char"), 3), "_rtn"))
    check(way, cases, vectorised=False)


def test_conversions_of_halves(way):
    cases = [conversion(to, sources("half"), "_sat_rtn") for to in INTEGERS]
    cases += [conversion(to, sources("half")) for to in ("int", "half", "float", "double")]
    for name in ("short", "ulong", "float", "double"):
        cases += [conversion("half", sources(name), mode) for mode in ("", *WHOLE)]
    check_with_halves(way, [*cases, conversion("half", vector(sources("int"), 3), "_rtz")])


def test_halves_in_memory(way):
    """These need no arithmetic on halves, so every device has them."""
    cases = []
    for name in ("float", "double"):
        x = sources(name)
        for mode in ("", *WHOLE):
            stored = (
                f"({{ ushort h; vstore_half{mode}(x, 0, (half *)&h); vload_half(0, (half *)&h); }})"
            )
            cases.append(Case(stored, "float", (x,), rounded(x, "half", mode or "_rte")))
    x = vector(sources("float"), 4)
    stored = "({ ushort4 h; vstorea_half4_rtp(x, 0, (half *)&h); vloada_half4(0, (half *)&h); })"
    cases.append(Case(stored, "float", (x,), rounded(x, "half", "_rtp")))
    check(way, cases)


# The function's stem, the element in memory, and the elements from one offset to the next.
MOVES = [
    *(("2", "long", 2), ("3", "float", 3), ("4", "uchar", 4), ("8", "short", 8), ("16", "int", 16)),
    *(("3", "double", 3), ("_half", "half", 1), ("_half3", "half", 3), ("a_half3", "half", 4)),
    *(("_half8", "half", 8), ("a_half2", "half", 2)),
]


@pytest.mark.parametrize(("standard", "moves"), [("CL1.1", MOVES[::2]), ("CL3.0", MOVES[1::2])])
def test_vector_loads_and_stores_in_each_address_space(way, standard, moves):
    """Data goes from constant or global memory through private and local memory, and back."""
    parameters, lines, arguments, expected = [], [], [], {}
    for n, (stem, name, step) in enumerate(moves):
        lanes, space = int(stem.rpartition("f")[2] or 1), ("global const", "constant")[n % 2]
        # Only the aligned forms need more than the alignment of an element.
        skew, room = step if stem[0] == "a" else 1, "ushort" if name == "half" else name
        parameters += [f"{space} {name} *from{n}", f"global {name} *to{n}"]
        lines.insert(0, f"local {room}16 shared{n}[64];")
        lines.append(f"""{{
            {room}16 own[2];
            private {name} *p = (private {name} *)own;
            local {name} *l = (local {name} *)shared{n};
            vstore{stem}(vload{stem}(i, from{n} + {skew}), 1, p);
            vstore{stem}(vload{stem}(1, p), i, l);
            vstore{stem}(vload{stem}(i, l), 63 - i, to{n} + {skew});
        }}""")
        source = (np.arange(COUNT + 32) % 120 + 1).astype(DTYPES[name])
        wanted, body = np.zeros_like(source), slice(skew, skew + 64 * step)
        wanted[body].reshape(64, step)[::-1, :lanes] = source[body].reshape(64, step)[:, :lanes]
        arguments += [source, np.zeros_like(source)]
        expected[2 * n + 1] = wanted
    statements = "\n".join(lines)
    code = f"kernel void k({', '.join(parameters)}) {{ size_t i = get_local_id(0); {statements} }}"
    options = [f"-cl-std={standard}", *unvectorised(way) * (standard == "CL1.1")]
    Program(code, options, [way]).check("k", 1, 64, arguments, expected)
