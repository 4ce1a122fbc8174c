"""Each family of built-in functions through its native instructions."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from three_ways import Program

import polylift

PROGRAM = Program(Path(__file__).with_name("builtins.cl").read_text())
EDGES = [0, 1, -1, 127, -129, 70000, 2**31 - 1, -(2**31)]


def test_math_common_geometric_and_relational_functions():
    v = np.random.default_rng(3).uniform(-4, 4, (8, 4)).astype("f4")
    x, y, z, w = v.T.astype("f8")
    columns = [np.sin(y), abs(x) ** y, z**3, 4 * w, x - np.floor(x), np.floor(y), np.frexp(z)[0]]
    columns += [np.frexp(w)[1], np.sin(x), np.cos(x), np.maximum(x, 0.5), np.clip(y, -1, 1)]
    columns += [x + (w - x) / 4, z >= 0, 2 * (x * y + z * w), np.sqrt(x * x + y * y + z * z)]
    columns += [y * w - z * z, np.exp(x), x * y + z, abs(w), -1 * (x > w), (y < 0) + 2 * (z < 0)]
    columns += [(v > 3).any(1) + 2 * (v > -3).all(1), np.hstack([v, -v]).diagonal()]
    expected = np.transpose(columns)
    PROGRAM.check("reals", 1, 8, [np.zeros((8, 24), "f4"), v], {0: expected}, 1e-5, 1e-6)


def test_integer_functions_and_conversions_know_their_signs():
    def clamp(n, low, high):
        return min(max(n, low), high)

    pairs, expected = [(x, y) for x in EDGES for y in EDGES], []
    for x, y in pairs:
        a, b, top = x % 2**32, y % 2**32, 2**31 - 1
        cut = max(a.bit_length() - 24, 0)
        row = [max(x, y), max(a, b), abs(y), clamp(x + y, ~top, top), max(a - b, 0), x * y >> 32]
        row += [a * b >> 32, x + y >> 1, clamp(x, -9, 9), 32 - a.bit_length(), a.bit_count()]
        row += [(a << 32 | a) << b % 32 >> 32 & 2**32 - 1, x << 32 | b, clamp(x, -128, 127)]
        row += [clamp(y, 0, 255), min(a, top), max(x, 0), a, min(b, 65535), a >> cut << cut]
        expected.append(row)
    arguments = [np.zeros((64, 20), "i8"), np.array(pairs, "i4")]
    PROGRAM.check("integers", 1, 64, arguments, {0: expected})


def test_conversions_round_and_saturate():
    given = np.array([0.5, 1.5, -2.5, 2.25, 300.75, -1e20, 1e20, 3e9], "f4")
    x = given.astype("f8")
    above = np.where(x + 1e-9 > x, np.nextafter(given, np.float32(np.inf)), given)
    columns = [np.clip(f(x), -(2**31), 2**31 - 1) for f in (np.rint, np.ceil)]
    columns += [np.clip(np.floor(x), 0, 2**32 - 1), np.clip(np.trunc(x), -128, 127)]
    columns += [np.clip(np.rint(x), 0, 255), above.view("i4")]
    PROGRAM.check("roundings", 1, 8, [np.zeros((8, 6), "i8"), given], {0: np.transpose(columns)})


def test_vector_loads_and_stores_with_halves():
    given, halves = np.arange(1, 17, dtype="f4"), np.arange(28, dtype="f2") / 4
    read = np.column_stack([halves[:16].reshape(4, 4)[:, :3], halves[:4]])
    written = [*halves[:16], *np.nextafter(given[:4].astype("f2"), np.float16(99)), *given[:8]]
    expected = {0: [*given[1:13], *read.flat], 1: written}
    PROGRAM.check("moves", 1, 4, [np.zeros(28, "f4"), halves, given], expected)


def test_the_atomics_of_opencl_1():
    arguments = [np.zeros(6, "i4"), np.zeros(2, "u4"), np.zeros(1, "i8"), np.arange(64, dtype="f4")]
    expected = {0: [32, -32, -496, -9, 96, 496], 1: [2**32 - 1] * 2, 2: [2**52 - 2**20]}
    PROGRAM.check("old_atomics", 4, 8, arguments, expected | {3: [0.5] * 32 + [*range(32)]})


def test_atomics_keep_their_orders_and_scopes():
    arguments = [np.zeros(36, "i4"), np.zeros(1, "u8"), np.ones(1, "f4"), np.zeros(1, "i4")]
    expected = {0: [496, -9, -1, -1] + [2] * 32, 1: [2**64 - 1], 2: [17]}
    for way in PROGRAM.ways:
        found = PROGRAM.run(way, "new_atomics", 4, 8, [*arguments, np.int32(5)])
        assert {i: found[i].tolist() for i in expected} == expected
    # A CPU cannot show these: device is 1 and work-group 2; 0x200 is global memory.
    for name, operands in [
        ("SMin", "%uint_1 %uint_0"),
        ("UMax", "%uint_1 %uint_520"),
        ("Load", "%uint_1 %uint_514"),
        ("CompareExchange", "%uint_2 %uint_516 %uint_0"),
    ]:
        lines = PROGRAM.assembly.splitlines()
        assert any(f"OpAtomic{name} " in line and operands in line for line in lines), name


def test_work_group_collectives():
    x = np.arange(12) ** 2 - 20
    columns = [x.sum(), -x, -4, x.cumsum() - x, x[3], 1, 0]
    expected = np.tile(np.transpose(np.broadcast_arrays(*columns)), (2, 1))
    PROGRAM.check("work_groups", 2, 12, [np.zeros((24, 7), "i4")], {0: expected})


@pytest.mark.parametrize("way", PROGRAM.ways)
def test_sub_group_collectives(way):
    found = PROGRAM.run(way, "sub_groups", 1, 32, [np.zeros((32, 9), "i4")])[0]
    size = found[0, 1]  # each implementation has its own
    lanes = np.arange(size)
    for number, rows in enumerate(found.reshape(-1, size, 9)):
        x = 3 * (number * size + lanes)
        columns = [lanes, size, number, 32 // size, x.sum(), np.maximum.accumulate(x % 7), x[1]]
        columns += [x[lanes ^ 1], (1 << lanes[::3]).sum()]
        np.testing.assert_array_equal(rows.T, np.broadcast_arrays(*columns))


def test_asynchronous_copies():
    data = np.arange(48, dtype="f4").reshape(24, 2)
    expected = np.vstack([data[:16], 2 * data[:4], 2 * data[4:16:3]])
    PROGRAM.check("copies", 1, 8, [data, polylift.LocalMemory(64)], {0: expected})


@pytest.mark.parametrize("way", PROGRAM.ways)
def test_printf(way, capfd):
    PROGRAM.run(way, "prints", 1, 1, [np.float32(1.5), np.int64(-(2**40))])
    ctypes.CDLL(None).fflush(None)
    expected = f"text  1.50 {-(2**40)} c 0x1,0x2,0xa,0xff 1.5,-1.5 1.500000e+100|\n"
    assert capfd.readouterr().out == expected
