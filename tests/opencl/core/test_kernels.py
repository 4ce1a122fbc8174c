"""The language: each kernel of kernels.cl on the CPU, as SPIR-V, and as PoCL builds it."""

import re

import numpy as np
import pytest
from three_ways import Program

import polylift

RECORD = np.dtype(
    {
        "names": ["tag", "place", "colour", "counts"],
        "formats": ["i1", ("f4", 3), ("u1", 3), ("i2", 5)],
        "offsets": [0, 16, 32, 36],
        "itemsize": 48,
    }
)


def vector(dtype, *lanes):
    room = len(lanes) + (len(lanes) == 3)
    return np.array([*lanes, 0][:room], dtype).view([("", dtype)] * room)[0]


@pytest.mark.parametrize("axis", [0, 1, 2, 3])
def test_positions(program, axis):
    grid, block = np.array([2, 3, 2, 1]), np.array([5, 2, 3, 1])
    z, y, x = np.indices((grid * block)[2::-1]).reshape(3, -1)
    own = [x, y, z, 0 * x][axis]
    local = x % 5 + 5 * (y % 2) + 10 * (z % 3)
    columns = [own, own % block[axis], own // block[axis], grid[axis] * block[axis]]
    columns += [block[axis], grid[axis], z, local, 3, 0, 2, 1]
    expected = np.stack(np.broadcast_arrays(*columns), axis=1)
    arguments = [np.zeros(expected.shape, np.uint32), np.uint32(axis)]
    program.check("positions", (2, 3, 2), (5, 2, 3), arguments, {0: expected})


@pytest.mark.parametrize(("grid", "block", "count"), [(1, 2, 1), ((1, 1), 2, 2), (1, (2, 1, 1), 3)])
def test_work_dim_counts_the_axes_given(program, grid, block, count):
    out = np.zeros((2, 12), np.uint32)
    program.cpu["positions"](grid, block, (out, 0))
    assert list(out[:, 8]) == [count, count]


@pytest.mark.parametrize(("narrow", "wide"), [(7, 20), (-3, 2**63 + 41), (1, 2**32 + 5)])
def test_wide_indices(program, narrow, wide):
    arguments = [np.zeros((96, 8), np.uint64), np.int32(narrow), np.uint64(wide)]
    out = program.check("wide_indices", 3, 32, arguments)[0]
    huge = narrow % 2**64
    assert out[:, :3].tolist() == [[i // huge, i % huge, i // wide] for i in range(96)]


@pytest.mark.parametrize(("n", "written"), [(0, 0), (37, 37), (-1, 64)])
def test_a_negative_bound_is_huge(program, n, written):
    expected = {0: np.arange(64) < written}
    program.check("guarded", 2, 32, [np.zeros(64, np.int32), np.int32(n)], expected)


def test_a_branch_that_leads_to_a_zero_divisor_runs(program):
    out = np.zeros(2, np.int32)
    program.cpu["zero_divisor"](1, 1, (out, -9))
    assert out[1] == 5


def test_swizzles(program):
    rng = np.random.default_rng(0)
    a = rng.integers(0, 8, (40, 4)).astype(np.float32)
    wide = rng.integers(-99, 99, (40, 16), np.int16)
    expected = np.stack([1.5 + a[:, 2], a[:, 3], a[:, 2], a[:, 2] + a[:, 3]], axis=1)
    arguments = [a, np.zeros((40, 4), np.int32), wide, vector("f4", 1.5, 9)]
    program.check("swizzles", 2, 20, arguments, {0: expected})


def test_three_lanes_take_the_room_of_four(program):
    points = np.arange(40, dtype=np.float32).reshape(10, 4)
    model = np.array([(5, (-1, -2, -3), (7, 8, 9), (1, 2, 3, 4, 5))], RECORD)[0]
    arguments = [points, np.zeros(10, RECORD), model, vector("i4", 100, 200, 300)]
    tables = np.array([points[:, :3], points[:, [2, 0, 1]], [model["place"]] * 10])
    # From source, PoCL's work-items share the struct that each should have a copy of.
    for way in ("cpu", "spirv"):
        moved, records, *_ = program.run(way, "triples", 1, 10, arguments)
        assert (moved[:, :3] - (100, 200, 300) == tables[np.arange(10) % 3, range(10)]).all(), way
        assert records["colour"].tolist() == [[7, i, 9] for i in range(10)], way
        assert (records["counts"] == model["counts"] + 68 * np.eye(5)[np.arange(10) % 5]).all(), way


def test_work_items_write_lanes_of_one_vector(program):
    expected = {0: np.where(np.arange(128) % 4 == 3, -1, np.arange(128))}
    program.check("lanes_apart", 2, 64, [np.zeros(128, np.int32)], expected, ways=["cpu", "spirv"])


def test_components_run_as_threads(program):
    given = np.arange(2, 3 * 37 * 4 + 3, dtype=np.float32)
    arguments = [given, np.zeros(given.size, np.float32), np.int32(37)]
    program.check("alike", (2, 2), (32, 2), arguments, {1: [*(2 * given[:-1] - given[1:]), 0]})
    # One work-item reads its whole vector before it writes any of it.
    data = np.array([2, 3, 5, 7, 11], np.float32)
    program.cpu["alike"](1, 1, (data, data[2:], 1))
    assert list(data) == [2, 3, 1, 1, 3]
    first = np.arange(16 * 21).astype(np.uint8)
    arguments = [first, np.full(first.size, 100, np.int16)]
    program.check("alike_in_place", 3, 7, arguments, {0: np.minimum(first.astype(int) + 100, 255)})


def test_local_arguments(program):
    data = np.arange(48, dtype=np.int32).reshape(3, 16) ** 2
    expected = data.sum(axis=1, keepdims=True) + np.arange(16)[::-1]
    arguments = [data, polylift.LocalMemory(17), polylift.LocalMemory(16 * 32)]
    program.check("local_arguments", 3, 16, arguments, {0: expected})
    code = re.search(r"kernel void local_arguments.*?\n}", program.code, re.DOTALL)[0]
    for strategy in ("scalar", "fibers"):
        forced = Program(code, [f"--cpu-strategy={strategy}"], ways=["cpu"])
        forced.check("local_arguments", 3, 16, arguments, {0: expected})


def test_generic_pointers_know_their_space(program):
    i, data = np.arange(8), np.arange(16, dtype=np.int32)
    found = program.run("cpu", "generic_pointers", 1, 8, [data])[0]
    assert list(found[:8]) == list(np.choose(i % 3, [1008 + i, 2050 + i, 3070 + i]) + 101)
    assert list(found[8:]) == list(8 + i + (i % 3 == 0))


def test_variables_last_from_launch_to_launch(program):
    table = np.frombuffer(b"polylift", np.int8) - 2 * np.array([2, 3, 5, 7, 11, 13, 17, 19])
    for turn in (1, 2):
        expected = {0: [*table, 40 + turn, turn]}
        program.check("variables", 1, 8, [np.zeros(10, np.int32)], expected)
    assert list(program.cpu.variable("launches", np.int32)) == [42]


def test_a_kernel_calls_a_kernel(program):
    series = 5 + 3 * np.arange(12)
    arguments = [np.zeros(24, np.int32), np.array([(5, 3)], "i4,i4")[0]]
    program.check("fill_twice", 3, 4, arguments, {0: [*(series + 10), *series]})
