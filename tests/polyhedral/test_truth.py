"""The model says what an execution does: the same elements, the same order, the same values."""

import random
import re

import numpy as np
import pytest
from executions import (
    HERE,
    SIGNATURE,
    Unrolled,
    execute,
    fresh_arrays,
    instrumented,
    interpreter,
    pairs,
)

import polylift

SIZES = [{"n": n, "m": m} for n, m in ((5, 3), (3, 6), (1, 1), (0, 2))]
NESTS = re.findall(r"^NEST\((\w+)\)", (HERE / "nests.c").read_text(), re.MULTILINE)
SEEDS = range(12)


def check_dependences(scop, run, values):
    expected = run.dependences()
    assert tuple(pairs(each, values) for each in (scop.flow, scop.anti, scop.output)) == expected
    assert pairs(scop.dependences, values) == set().union(*expected)


def check_nest(name, model, library, folder):
    (scop,) = (each for each in model if each.function == name)
    assert scop.exact
    interpret = interpreter(scop, folder)
    for values in SIZES:
        arrays, reads, writes = execute(library, name, values)
        run = Unrolled.of(scop, values)
        assert run.flat(run.writes, values) == writes
        if name in NESTS:
            assert set(run.flat(run.reads, values)) == set(reads)
        else:  # a random nest may read values that it never uses
            assert set(run.flat(run.reads, values)) <= set(reads)
        np.testing.assert_equal(interpret(run.instances, values), arrays)
        check_dependences(scop, run, values)


@pytest.fixture(scope="module")
def nests(tmp_path_factory):
    source = HERE / "nests.c"
    return polylift.scop(source), instrumented(source, tmp_path_factory.mktemp("nests"))


@pytest.mark.parametrize("name", NESTS)
def test_nest(name, nests, tmp_path):
    check_nest(name, *nests, tmp_path)


def random_nest(seed):
    """Assignments to scalars and arrays, under affine loops and conditions."""
    choose = random.Random(seed).choice

    def place(counters):
        index = lambda: choose([*counters, "0"]) + choose(["", " + 1"])  # noqa: E731
        return choose(["a", "b", "c", "a", f"x[{index()}]", f"A[{index()}][{index()}]"])

    def block(counters, depth):
        return " ".join(statement(counters, depth) for _ in range(choose([2, 2, 3])))

    def statement(counters, depth):
        kind = choose(["set", "set", "copy", "for", "if"][: 3 if depth == 3 else 5])
        if kind == "for":
            return loop(counters, depth)
        if kind == "if":
            test = f"{choose(counters)} {choose(['<', '>='])} {choose(['m', '2'])}"
            return f"if ({test}) {{ {block(counters, depth + 1)} }} else {statement(counters, 3)}\n"
        value = place(counters) + ("" if kind == "copy" else f" * 0.5 + {place(counters)}")
        return f"{place(counters)} = {value};\n"

    def loop(counters, depth):
        i = "ijk"[len(counters)]
        header = f"for (int {i} = {choose(['0', *counters])}; {i} < {choose('nm')}; {i}++)"
        return f"{header} {{ {block([*counters, i], depth + 1)} }}\n"

    start = "double a = y[0], b = 2, c = y[1];"
    end = "for (int i = 0; i < n; i++) y[i] = a + 2 * b + 4 * c;"
    return f"void random_{seed}({SIGNATURE}) {{ {start}\n{loop([], 0)}{end} }}\n"


@pytest.fixture(scope="module")
def random_nests(tmp_path_factory):
    source = tmp_path_factory.mktemp("random") / "random.c"
    source.write_text("".join(map(random_nest, SEEDS)))
    return polylift.scop(source), instrumented(source, source.parent)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_nest(seed, random_nests, tmp_path):
    check_nest(f"random_{seed}", *random_nests, tmp_path)


def run_kernel(name, grid, block, values, folder):
    """Checks the kernel's accesses and dependences, and gives its model and what that computes."""
    # Barriers decide values, but not which elements a kernel with static control touches.
    kernels = (HERE / "kernels.cu").read_text().replace("line[];", "line[4];")
    source = folder / "grid.c"
    source.write_text(f"""
        #define __global__
        #define __syncthreads()
        static struct {{ int x, y; }} blockIdx, threadIdx, blockDim = {{{block[0]}, {block[1]}}};
        {re.sub("(extern )?__shared__", "static", kernels)}
        #define EACH(i, size) for (i = 0; i < size; i++)
        void launch({SIGNATURE}) {{
          EACH(blockIdx.x, {grid[0]}) EACH(blockIdx.y, {grid[1]})
            EACH(threadIdx.x, {block[0]}) EACH(threadIdx.y, {block[1]}) {name}(n, m, A, B, x, y, F);
        }}""")
    model = polylift.scop(HERE / "kernels.cu", function=name, block_size=block)
    (scop,) = model
    assert scop.exact
    assert not model.remarks
    for axis, blocks, threads in zip("xy", grid, block, strict=True):
        values = {**values, f"grid_{axis}": blocks, f"threads_{axis}": blocks * threads}
    _, reads, writes = execute(instrumented(source, folder), "launch", values)
    run = Unrolled.of(scop, values)
    assert set(run.flat(run.reads, values)) == set(reads)
    assert sorted(run.flat(run.writes, values)) == sorted(writes)
    check_dependences(scop, run, values)
    return scop, run, interpreter(scop, folder)(run.instances, values)


@pytest.mark.parametrize("grid", [(3, 2), (1, 1)], ids=["covering", "too small"])
def test_guarded_kernel(grid, tmp_path):
    _, run, _ = run_kernel("guarded", grid, (2, 2), {"n": 5, "m": 3}, tmp_path)
    assert len(run.instances) == (45 if grid == (3, 2) else 6)


def test_tiled_product_has_dependences_between_threads(tmp_path):
    scop, run, arrays = run_kernel("tiled", (2, 3), (2, 2), {"n": 4, "m": 4}, tmp_path)
    a, b = (fresh_arrays()[name].reshape(16, 16) for name in "AB")
    np.testing.assert_allclose(arrays["F"][:24].reshape(6, 4), a[:6, :4] @ b[:4, :4])
    flow, anti, _ = run.dependences()
    for found in (flow, anti):
        assert all(first[:2] == second[:2] for (_, first), (_, second) in found)  # one block
        assert any(first[2:4] != second[2:4] for (_, first), (_, second) in found)
    assert scop.scalars == ("total",)


def test_dynamic_shared_memory_and_a_barrier_under_a_condition(tmp_path):
    _, run, arrays = run_kernel("reverse", (2, 1), (4, 1), {"n": 1, "m": 1}, tmp_path)
    x = fresh_arrays()["x"][:8].reshape(2, 4)
    np.testing.assert_equal(arrays["y"][:8].reshape(2, 4), x[:, ::-1] - x)
    assert all(a[0] == b[0] for (_, a), (_, b) in set().union(*run.dependences()))


def test_a_scalar_carried_through_barriers(tmp_path):
    _, _, arrays = run_kernel("ring", (1, 1), (4, 1), {"n": 3, "m": 2}, tmp_path)
    np.testing.assert_equal(arrays["y"][:4], 8 * np.roll(fresh_arrays()["x"][:4], -2) + 1)
