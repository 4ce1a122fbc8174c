"""Guarded code computes what the source does, whether or not its assumptions hold."""

import ctypes
import re
import runpy
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import polylift

HERE = Path(__file__).parent
random_function = runpy.run_path(str(HERE / "random_nests.py"))["function"]
SIZES = list(product((-1, 0, 1, 5, 12), (-1, 0, 1, 4, 9)))


def inputs(overlapping):
    """Both arrays lie in one buffer, which has room for negative subscripts."""
    memory = (np.arange(1600.0) * 7) % 11
    return memory, memory[200:], memory[201:] if overlapping else memory[900:]


def built_by_gcc(source, folder):
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", folder / "expected.so"], check=True)
    return ctypes.CDLL(str(folder / "expected.so"))


def test_random_nests(raised, tmp_path):
    source, seeds = tmp_path / "random.c", range(12)
    source.write_text("".join(map(random_function, seeds)))
    expected, result = built_by_gcc(source, tmp_path), raised(source, guarded=True)
    result.verified()
    module = polylift.compile(code=result.text, language="mlir")
    for seed, n, m in product(seeds, (0, 1, 5, 9), (0, 1, 3, 8)):
        want, got = ((np.arange(60000.0) * 7) % 11 for _ in range(2))
        function = getattr(expected, f"f{seed}")
        function.restype = ctypes.c_double
        arrays = (ctypes.c_void_p(want[start:].ctypes.data) for start in (1000, 40000))
        assert module[f"f{seed}"](n, m, got[1000:], got[40000:]) == function(n, m, *arrays)
        assert np.array_equal(got, want), f"{n=}, {m=}: {random_function(seed)}"


@pytest.mark.parametrize("name", ["loops.c", "idioms.c"])
def test_functions(raised, name, tmp_path):
    source = HERE / name
    expected = built_by_gcc(source, tmp_path)
    module = polylift.compile(code=raised(source, guarded=True).text, language="mlir")
    for name in re.findall(r"^F\((\w+)\)", source.read_text(), re.MULTILINE):
        for (n, m), overlapping in product(SIZES, (False, True)):
            want, *arrays = inputs(overlapping)
            getattr(expected, name)(n, m, *(ctypes.c_void_p(each.ctypes.data) for each in arrays))
            got, a, b = inputs(overlapping)
            module[name](n, m, a[:512].reshape(-1, 16) if name == "fixed_length" else a, b)
            np.testing.assert_array_equal(got, want, f"{name}({n}, {m}), {overlapping=}")


def test_kernels(raised):
    source = HERE / "kernels.cu"
    expected = polylift.compile(source, options=["--cpu-strategy=fibers"])
    module = polylift.compile(code=raised(source, guarded=True).text, language="mlir")
    for name in re.findall(r"^K\((\w+)\)", source.read_text(), re.MULTILINE):
        flat = name in ("interior", "grid_stride", "reversed") or name.startswith("not_")
        shapes = [((3,), (4,)), ((1,), (2,))] if flat else [((3, 3), (4, 4)), ((1, 2), (4, 4))]
        if name == "row_per_block":
            shapes = [((2, 7), (4, 1))]
        for (n, m), (grid, block) in product(SIZES, shapes):
            if min(n, m) < 0 and name in ("early_return", "lower_product"):
                continue  # their threads would race
            (want, *before), (got, *after) = inputs(False), inputs(False)
            expected[name](grid, block, (n, m, *before), shared_mem=128)
            module[name](grid, block, (n, m, *after), shared_mem=128)
            np.testing.assert_array_equal(got, want, f"{name}({n}, {m}) on {grid} of {block}")
