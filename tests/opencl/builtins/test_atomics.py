"""Both families of atomic functions, with every work-item of several groups on the same cells."""

import operator
from functools import reduce

import numpy as np
import pytest
from expressions import DTYPES, inputs, wrapped
from three_ways import Program

GROUPS, SIZE = 4, 48
ITEMS = GROUPS * SIZE
START = 77
FOLDS = {
    "add": operator.add,
    "sub": operator.sub,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def legacy_calls(prefix):
    """Each call on the cell `p`, and what it makes of the cell and the work-item's `x`."""
    calls = {f"{prefix}_{name}(p, x)": fold for name, fold in FOLDS.items()}
    calls[f"{prefix}_inc(p)"] = lambda total, _: total + 1
    calls[f"{prefix}_dec(p)"] = lambda total, _: total - 1
    swap = (
        f"T seen = 0, old; do old = seen; while ((seen = {prefix}_cmpxchg(p, old, old ^ x)) != old)"
    )
    return calls | {swap: operator.xor}


def c11_calls(real):
    forms = (
        "(A, x)",
        "_explicit(A, x, memory_order_relaxed)",
        "_explicit(A, x, memory_order_acq_rel, memory_scope_device)",
    )
    folds = list(FOLDS.items())[: 4 if real else None]
    calls = {f"atomic_fetch_{name}{forms[i % 3]}": fold for i, (name, fold) in enumerate(folds)}
    orders = "memory_order_release, memory_order_relaxed"
    for swap in (
        "strong(A, &old, max(old, x))",
        f"weak_explicit(A, &old, max(old, x), {orders})",
        f"strong_explicit(A, &old, max(old, x), {orders}, memory_scope_device)",
    ):
        calls[f"T old = atomic_load(A); while (!atomic_compare_exchange_{swap})"] = max
    return calls


def kernel(name, calls, exchange):
    """Applies each call to a cell in global memory and to one in each group's local memory."""

    def on(space, cells):
        return "\n".join(
            f"{{ volatile {space} T *p = {cells} + {i}; {call}; }}" for i, call in enumerate(calls)
        )

    return f"""
        #define T {name}
        kernel void on_{name}(global T *values, global T *cells, global T *sums, global T *chain) {{
            local T shared[{len(calls)}];
            size_t i = get_local_id(0);
            T x = values[get_global_id(0)];
            if (i < {len(calls)}) shared[i] = {START};
            barrier(CLK_LOCAL_MEM_FENCE);
            {on("global", "cells").replace("(A", f"((volatile global atomic_{name} *)p")}
            {on("local", "shared").replace("(A", f"((volatile local atomic_{name} *)p")}
            chain[get_global_id(0) + 1] = {exchange};
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i < {len(calls)}) sums[get_group_id(0) * {len(calls)} + i] = shared[i];
        }}
        #undef T
    """


def check_folds(program, way, name, calls):
    dtype = DTYPES[name]
    if name in ("float", "double"):
        values, narrowed = (np.arange(ITEMS) * 37 % 101 - 50.5).astype(dtype), np.array
    else:
        values, narrowed = inputs(name)[0][:ITEMS] | 5, lambda totals: wrapped(totals, name)

    def folded(part):
        return narrowed([reduce(fold, part.tolist(), START) for fold in calls.values()])

    cells, sums = np.full(len(calls), START, dtype), np.zeros((GROUPS, len(calls)), dtype)
    arguments = [values, cells, sums, np.full(ITEMS + 1, START, dtype)]
    _, cells, sums, chain = program.run(way, f"on_{name}", GROUPS, SIZE, arguments)
    np.testing.assert_array_equal(cells, folded(values), name)
    np.testing.assert_array_equal(sums, [folded(part) for part in values.reshape(-1, SIZE)], name)
    # Each value that was exchanged into the cell came out once, but for the last.
    assert sorted(chain.tolist()) == sorted([START, *values.tolist()]), name


@pytest.mark.parametrize(
    ("standard", "prefixes"),
    [("CL1.1", {"int": "atomic", "ulong": "atom"}), ("CL3.0", {"uint": "atomic"})],
)
def test_atomics_of_opencl_1(way, standard, prefixes):
    code = "".join(
        kernel(name, legacy_calls(prefix), f"{prefix}_xchg(chain, x)")
        for name, prefix in prefixes.items()
    )
    program = Program(code, [f"-cl-std={standard}"])
    for name, prefix in prefixes.items():
        check_folds(program, way, name, legacy_calls(prefix))


def test_atomics_after_c11(way):
    tables = {name: c11_calls(name == "float") for name in ("long", "float")}
    program = Program(
        "".join(
            kernel(name, calls, f"atomic_exchange((global atomic_{name} *)chain, x)")
            for name, calls in tables.items()
        )
    )
    for name, calls in tables.items():
        check_folds(program, way, name, calls)


def test_results_of_atomics_and_a_lock(way):
    code = """
        kernel void k(global int *tickets, global int *counter, global atomic_flag *lock,
                      global int *guarded, global float *swapped, global atomic_double *cells) {
            size_t i = get_global_id(0);
            tickets[atomic_inc(counter)] += 1;
            float old = atomic_xchg(swapped + i, 0.5f);
            swapped[i] += old;
            atomic_init(cells + i, 1.5);
            atomic_store(cells + i, atomic_fetch_add(cells + i, 2.0) + i);
            double expected = -1;
            if (!atomic_compare_exchange_strong(cells + i, &expected, 0.0))
                atomic_store_explicit(cells + i, 2 * expected, memory_order_release);
            if (get_local_id(0) == 0) {
                while (atomic_flag_test_and_set_explicit(lock, memory_order_acquire)) {}
                *guarded += 1;
                atomic_flag_clear(lock);
            }
        }
    """
    numbers = np.arange(ITEMS)
    zeros = [np.zeros(count, np.int32) for count in (ITEMS, 1, 1, 1)]
    arguments = [*zeros, numbers.astype(np.float32), np.zeros(ITEMS)]
    expected = [1, ITEMS, 0, GROUPS, numbers + 0.5, 2 * numbers + 3]
    Program(code, ways=[way]).check("k", GROUPS, SIZE, arguments, dict(enumerate(expected)))
