"""Collectives of work-groups and sub-groups, and asynchronous copies, against NumPy."""

import numpy as np
import pytest
from expressions import DTYPES, inputs, unvectorised
from three_ways import Program

OPERATIONS = {"add": np.add, "min": np.minimum, "max": np.maximum}
# Whole sub-groups, a short last one in three dimensions, and a single work-item.
BLOCKS = [(64, 1, 1), (5, 5, 3), (1, 1, 1)]
GROUPS = 2


def values_of(name, count):
    if name in ("half", "float", "double"):
        return (np.arange(count) * 37 % 19 - 9.5).astype(DTYPES[name])
    return inputs(name)[0][:count]


def collectives(scope, operations):
    """Each call, and what it gives a whole group of values."""
    calls = {}
    for name in operations:
        operation = OPERATIONS[name]

        def inclusive(x, operation=operation):
            return operation.accumulate(x, dtype=x.dtype)

        def exclusive(x, name=name, inclusive=inclusive):
            limits = (np.inf, -np.inf)
            if x.dtype.kind != "f":
                limits = np.iinfo(x.dtype).max, np.iinfo(x.dtype).min
            identity = dict(zip(OPERATIONS, (0, *limits), strict=True))[name]
            return np.concatenate([np.array([identity], x.dtype), inclusive(x)[:-1]])

        calls[f"{scope}_reduce_{name}(x)"] = lambda x, inclusive=inclusive: inclusive(x)[-1]
        calls[f"{scope}_scan_inclusive_{name}(x)"] = inclusive
        calls[f"{scope}_scan_exclusive_{name}(x)"] = exclusive
    return calls


def check_calls(way, tables, by_sub_group, options=(), blocks=BLOCKS):
    """`tables` has the calls for each type of `x`. `lane` and `size` describe the sub-group."""
    code = ""
    for name, calls in tables.items():
        lines = "".join(f"out[i * {len(calls)} + {k}] = {call};\n" for k, call in enumerate(calls))
        code += f"""
            kernel void on_{name}(global {name} *in, global {name} *out, global uint *width) {{
                size_t count = get_local_size(0) * get_local_size(1) * get_local_size(2);
                size_t i = get_group_id(0) * count + get_local_linear_id();
                uint lane = get_sub_group_local_id(), size = get_sub_group_size();
                {name} x = in[i];
                if (i == 0) *width = get_max_sub_group_size();
                {lines}
            }}"""
    program = Program(code, ["-cl-std=CL3.0", *options])
    for block in blocks:
        count = int(np.prod(block))
        for name, calls in tables.items():
            x = values_of(name, GROUPS * count)
            arguments = [x, np.zeros((len(x), len(calls)), x.dtype), np.zeros(1, np.uint32)]
            _, out, (width,) = program.run(way, f"on_{name}", (GROUPS, 1, 1), block, arguments)
            if way == "cpu":
                assert width == min(32, count)
            step = int(width) if by_sub_group else count
            for first in range(0, len(x), count):
                for start in range(first, first + count, step):
                    part = slice(start, min(start + step, first + count))
                    for k, (call, reference) in enumerate(calls.items()):
                        message = f"{call} of {name}, from {start} in groups of {block}"
                        np.testing.assert_array_equal(out[part, k], reference(x[part]), message)


def test_work_group_collectives(way):
    last = "get_local_size(0) - 1, get_local_size(1) - 1, get_local_size(2) - 1"
    first = values_of("int", 1)[0]  # tells the first work-group from the second
    votes = {
        "!!work_group_any(i == 3)": lambda x: x[0] == first and len(x) > 3,
        "!!work_group_all(i != 3)": lambda x: x[0] != first or len(x) <= 3,
        f"work_group_broadcast(x, {last})": lambda x: x[-1],
    }
    tables = {
        "int": collectives("work_group", ["add"]) | votes,
        "double": collectives("work_group", ["min"])
        | {"work_group_scan_exclusive_max(x)": lambda x: np.maximum.accumulate([-np.inf, *x[:-1]])},
    }
    check_calls(way, tables, False, blocks=BLOCKS if way == "cpu" else BLOCKS[1:2])


def test_sub_group_collectives(way):
    others = {
        "lane": lambda x: np.arange(len(x)),
        "size": len,
        "!!sub_group_any(x == 1)": lambda x: (x == 1).any(),
        "!!sub_group_all(x != 1)": lambda x: (x != 1).all(),
    }
    exchanges = {
        "sub_group_broadcast(x, size - 1)": lambda x: x[-1],
        "sub_group_shuffle(x, size - 1 - lane)": lambda x: x[::-1],
        "sub_group_shuffle_xor(x, (lane ^ 1) < size)": lambda x: x[
            np.minimum(np.arange(len(x)) ^ 1, len(x) - 1)
        ],
    }
    tables = {
        "uint": collectives("sub_group", ["max"]) | others | exchanges,
        "double": collectives("sub_group", ["add"]),
    }
    # A driver may end a sub-group with each row of its work-group.
    check_calls(way, tables, True, blocks=BLOCKS if way == "cpu" else [(75, 1, 1)])


def as_bits(flags):
    return sum(1 << lane for lane, flag in enumerate(flags) if flag)


def lanes_where(compare):
    return lambda x: [as_bits(compare(np.arange(len(x)), lane)) for lane in range(len(x))]


@pytest.mark.parametrize("strategy", ["simd", "fibers"])
def test_sub_group_extensions(strategy):
    """PoCL has few of these."""
    votes = "sub_group_ballot(x & 1)"
    third = "lane % 3 != 2 ? 7 : "  # what follows runs in every third work-item

    def in_thirds(reference):
        return lambda x: [7 if i % 3 != 2 else reference(x[2::3], i) for i in range(len(x))]

    ballots = {
        "get_sub_group_id() * 32 + lane - get_local_linear_id()": lambda x: 0,
        "get_num_sub_groups() + get_enqueued_num_sub_groups() - (count + 31) / 32 * 2": lambda x: 0,
        f"{votes}.x + {votes}.w": lambda x: as_bits(x & 1),
        f"sub_group_inverse_ballot({votes})": lambda x: x & 1,
        f"sub_group_ballot_bit_extract({votes}, size - 1)": lambda x: x[-1] & 1,
        "sub_group_ballot_bit_count((uint4)~0)": len,
        f"sub_group_ballot_inclusive_scan({votes})": lambda x: np.cumsum(x & 1),
        f"sub_group_ballot_exclusive_scan({votes})": lambda x: np.cumsum(x & 1) - (x & 1),
        "sub_group_ballot_find_lsb(~get_sub_group_lt_mask())": lambda x: np.arange(len(x)),
        "sub_group_ballot_find_msb((uint4)~0)": lambda x: len(x) - 1,
        "get_sub_group_eq_mask().x": lanes_where(np.equal),
        "get_sub_group_ge_mask().x": lanes_where(np.greater_equal),
        "get_sub_group_gt_mask().x": lanes_where(np.greater),
        "get_sub_group_le_mask().x": lanes_where(np.less_equal),
        f"{third}sub_group_elect()": in_thirds(lambda _, lane: lane == 2),
        f"{third}sub_group_broadcast_first(x)": in_thirds(lambda x, _: x[0]),
        f"{third}sub_group_non_uniform_broadcast(x, 2)": in_thirds(lambda x, _: x[0]),
        f"{third}sub_group_non_uniform_any(lane % 3 == 0)": in_thirds(lambda x, _: 0),
        f"{third}sub_group_non_uniform_all(lane > 1)": in_thirds(lambda x, _: 1),
        f"{third}sub_group_non_uniform_all_equal(lane % 3)": in_thirds(lambda x, _: 1),
        "sub_group_non_uniform_all_equal(lane)": lambda x: len(x) == 1,
    }
    narrow = collectives("sub_group", ["min"]) | {
        "sub_group_shuffle_up(x, lane > 0)": lambda x: np.append(x[0], x[:-1]),
        "sub_group_shuffle_down(x, lane + 1 < size)": lambda x: np.append(x[1:], x[-1]),
        "sub_group_broadcast((char3)(0, 0, x), 0).z": lambda x: x[0],
        "(in[i] = ~x, sub_group_barrier(CLK_GLOBAL_MEM_FENCE), x = ~in[i - lane], "
        "sub_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device), x)": lambda x: x[0],
    }
    tables = {"uint": ballots, "char": narrow}
    check_calls("cpu", tables, True, [f"--cpu-strategy={strategy}"])


@pytest.mark.parametrize("standard", ["CL1.2", "CL3.0"])
def test_asynchronous_copies(way, standard):
    """Each group reverses 50 elements in local memory. A vector of three moves as one of four."""
    shapes = {"uchar": 1, "float3": 4} if standard == "CL3.0" else {"int": 1}
    code = "".join(
        f"""
        kernel void on_{name}(global const {name} *in, global {name} *out) {{
            local {name} given[50], made[50];
            size_t i = get_local_id(1) * get_local_size(0) + get_local_id(0);
            in += get_group_id(0) * 100, out += get_group_id(0) * 100;
            prefetch(in, 100);
            event_t events[2];
            events[0] = async_work_group_copy(given, in, 30, 0);
            events[1] = async_work_group_strided_copy(given + 30, in + 30, 20, 3, 0);
            wait_group_events(2, events);
            for (; i < 50; i += get_local_size(0) * get_local_size(1)) made[i] = given[49 - i];
            barrier(CLK_LOCAL_MEM_FENCE);
            event_t both = async_work_group_copy(out, made, 10, 0);
            both = async_work_group_strided_copy(out + 10, made + 10, 40, 2, both);
            wait_group_events(1, &both);
        }}"""
        for name in shapes
    )
    program = Program(code, [f"-cl-std={standard}", *unvectorised(way) * (standard == "CL1.2")])
    for name, lanes in shapes.items():
        source = (np.arange(200 * lanes) % 251 + 1).astype(DTYPES[name.rstrip("23")])
        source = source.reshape(2, 100, lanes)
        made = np.concatenate([source[:, :30], source[:, 30:90:3]], axis=1)[:, ::-1]
        expected = np.zeros_like(source)
        expected[:, :10], expected[:, 10:90:2] = made[:, :10], made[:, 10:]
        for block in [(7, 3), (64, 1)][: 2 if way == "cpu" else 1]:
            _, out = program.run(way, f"on_{name}", (2, 1), block, [source, np.zeros_like(source)])
            np.testing.assert_array_equal(out[..., :3], expected[..., :3], name)
