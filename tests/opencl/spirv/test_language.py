"""The language itself through SPIR-V: spaces, variables, parameters, vectors, calls and control."""

from pathlib import Path

import numpy as np
from three_ways import Program

import polylift

PROGRAM = Program(Path(__file__).with_name("language.cl").read_text())
OURS = ("spirv", "cpu")
RECORD = np.dtype(
    {
        "names": ["tag", "weight", "counts", "colour"],
        "formats": ["i1", "f8", ("i4", 3), ("f4", 4)],
        "offsets": [0, 8, 16, 32],
    }
)


def vector(kind, *lanes):
    fields = [(f"s{i:x}", kind) for i in range(len(lanes) + (len(lanes) == 3))]
    return np.array((*lanes, 0)[: len(fields)], fields)[()]


def test_variables_start_with_their_initialisers():
    arguments = [np.zeros(4, "i4"), np.array([100, 200], "i4")]
    PROGRAM.check("variables", 1, 1, arguments, {0: [207, 8, ord("b") - 4 * 19, 43 + 7]})


def test_generic_pointers_reach_every_space():
    arguments = [np.zeros(12, "i4"), polylift.LocalMemory(16)]
    expected = [5, 0, 0, 0, 338, 223, 123, 3, 5, 0, 0, 0]
    PROGRAM.check("spaces", 1, 4, arguments, {0: expected})


def test_a_pointer_whose_space_is_in_sight_needs_no_test():
    # PoCL has one flat memory, so its `to_global` and kin accept any pointer.
    found = PROGRAM.run("spirv", "which_space", 1, 1, [np.zeros(4, "i4")])[0]
    assert [*(found[:3] & [1, 2, 4]), found[3]] == [1, 2, 4, 1]
    for space in ("CrossWorkgroup", "Workgroup", "Function"):
        lines = [line for line in PROGRAM.assembly.splitlines() if "CastToPtrExplicit" in line]
        assert sum(line.endswith(" " + space) for line in lines) == 1


def test_parameters_have_their_true_types():
    record = np.array((3, 0.25, (1, 2, 3), (0, 0, 0, 7)), RECORD)[()]
    arguments = [np.zeros(3), np.int8(-5), np.uint16(60000), np.int64(2**20)]
    arguments += [vector("f4", 1, 2, 3), record, vector("u1", *range(200, 216)), vector("f8", 0, 9)]
    total = -5 + 60000 + 2**20 + 3 + 211 + 9 + 3 + 0.25 + 7 + 321
    # In PoCL's own build, the work-items share one copy of the struct.
    PROGRAM.check("parameters", 1, 3, arguments, {0: total + np.array([1, 10, 100])}, ways=OURS)


def test_vectors():
    a, b = np.arange(32, dtype="f4").reshape(8, 4), np.arange(32, dtype="i4").reshape(8, 4) ** 2
    c, d = np.arange(128, dtype="u1").reshape(8, 16), -np.arange(64).reshape(8, 8)
    x = a[:, [0, 2, 2, 0]] * [1, 2, 1, 2]
    wide = d.copy()
    np.fill_diagonal(wide, np.arange(8) + 2**32)
    for way in PROGRAM.ways:
        found = PROGRAM.run(way, "vectors", 2, 4, [a, b, c, d])
        assert (found[0] == np.where(x < 9, x[:, ::-1], -x)).all()
        assert ([b[:, 0], b[:, 2] - b[:, 0], 0 * b[:, 0]] == found[1][:, :3].T).all()
        assert (found[2] == np.hstack([c[:, 1::2], c[:, ::2]]) + 250).all()
        assert (found[3] == wide >> 1).all()


def test_unions():
    data = np.random.default_rng(1).integers(0, 2**30, (4, 4), "i4")
    small = np.arange(16, dtype="i1").reshape(4, 4) * 7
    expected = data + 1
    expected.view("i1")[:, 5] = expected.view("i1")[:, 14]
    expected.view("u8")[:, 1] ^= expected.view("u8")[:, 0]
    for way in PROGRAM.ways:
        found = PROGRAM.run(way, "unions", 1, 4, [data, small])
        assert (found[0] == expected).all()
        assert (found[1][:, 1:3] == (small.view("i4") >> 4).view("i1")[:, [1, 0]]).all()


def test_integers_of_widths_that_spirv_lacks():
    def signed(value, bits):
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)

    program = Program(Path(__file__).with_name("widths.cl").read_text(), ways=["spirv"])
    data = np.random.default_rng(2).integers(0, 2**64, (16, 8), "u8")
    data[0, :3] = 5, 0, 5
    for by in (0, 37, 64, 101):
        expected = data.tolist()
        for p in expected:
            x, y = signed(p[1] << 64 | p[0], 128), signed(p[2], 64)
            z = x * y + (x >> by) - (y << 70)
            p[3:5] = z % 2**64, (z >> 64) % 2**64
            p[5] = (x < y) + 2 * (x % 2**128 >= y % 2**128) + 4 * (x == y)
            p[6] = int((signed(p[0], 24) >> 3) / -5) % 2**64
            p[7] = int.from_bytes(p[0].to_bytes(8), "little") ^ int(f"{p[1] % 2**32:032b}"[::-1], 2)
            p[7] ^= (p[2] << 64 | p[2]) >> by % 64 & 2**64 - 1
            sign = -1 if x < 0 else 1
            p[0] = abs(x) // abs(y) * sign * (-1 if y < 0 else 1) % 2**64
            p[1] = (abs(x) % abs(y << 20) * sign >> 30) % 2**64
            p[2] = (int(float(x >> by)) >> 20) % 2**64
        program.check("widths", 1, 16, [data, np.int32(by)], {0: np.array(expected, "u8")})


def test_functions_that_are_not_inlined_and_kernels_that_call_kernels():
    i = np.arange(4)
    expected = 7 + (i + 4) * (-1) ** i + 2 * i + 1000 * i
    PROGRAM.check("calls", 1, 4, [np.full(4, 7, "i4")], {0: expected})
    assert PROGRAM.assembly.count("DontInline") == 4


def test_control_flow_of_any_shape():
    def steps(x):
        return 0 if x == 1 else 1 + steps(3 * x + 1 if x % 2 else x // 2)

    expected = [steps(i + 1) * (1, 1, 1, -1)[i % 4] + (2000, 1000, 0, 0)[i % 4] for i in range(32)]
    arguments = [np.arange(1, 33, dtype="i4"), np.int32(0)]
    # PoCL's own build crashes on the jump into a loop.
    PROGRAM.check("control", 2, 16, arguments, {0: expected}, ways=OURS)


def test_work_item_functions():
    grid, block = (2, 1, 3), (2, 3, 1)
    expected = []
    for z, y, x in np.ndindex(3, 3, 4):
        for at, groups, items in zip((x, y, z, 0), (*grid, 1), (*block, 1), strict=True):
            expected += [at, at % items, at // items, groups * items, items, groups, 0, items]
        expected += [3, x % 2 + 2 * y]
    PROGRAM.check("work_items", grid, block, [np.zeros(len(expected), "u8")], {0: expected})
