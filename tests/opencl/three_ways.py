"""Run one OpenCL kernel three ways, so that each judges the others.

    spirv    polylift's SPIR-V, checked by spirv-val and loaded by an OpenCL driver
    source   the same source, built by that driver
    cpu      polylift's CPU path

The driver is PoCL, from `benchmarks/install-peers`. POLYLIFT_TEST_PEER=intel picks Intel's, which
needs its `lib` and `lib/intel-ocl-cpu` on LD_LIBRARY_PATH.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pytest

import polylift

WAYS = ("spirv", "source", "cpu")
_CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PEERS = Path(os.environ.get("POLYLIFT_PEERS") or _CACHE_HOME / "polylift-peers")
PEER = os.environ.get("POLYLIFT_TEST_PEER", "pocl")


def _installed(path):
    if not path.exists():
        pytest.skip(f"{path} is missing: run benchmarks/install-peers")
    return path


@cache
def driver():
    """pyopencl, and a queue on the peer's device."""
    os.environ["OCL_ICD_VENDORS"] = str(_installed(PEERS / PEER / "etc/OpenCL/vendors"))
    os.environ["PYOPENCL_NO_CACHE"] = "1"
    os.environ.setdefault("POCL_CACHE_DIR", os.environ["POLYLIFT_CACHE_DIR"] + "-pocl")
    cl = pytest.importorskip("pyopencl")
    platform = next(p for p in cl.get_platforms() if ("Intel" in p.name) == (PEER == "intel"))
    return cl, cl.CommandQueue(cl.Context(platform.get_devices()[:1]))


def spirv_tool(name, binary, *options):
    """The output of one of SPIRV-Tools, which must succeed."""
    tool = _installed(PEERS / "pocl/bin" / name)
    done = subprocess.run([tool, *options, "-"], input=binary, capture_output=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout.decode(errors="replace")


def to_spirv(code, options=()):
    """Valid SPIR-V, made as a user makes it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cl").write_text(code)
        command = ["cc", "--target=spirv64", *options, "kernel.cl", "-o", "kernel.spv"]
        done = subprocess.run(
            [sys.executable, "-m", "polylift", *command],
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode == 1:
            raise polylift.CompileError(done.stderr)
        assert done.returncode == 0, done.stderr
        binary = Path(folder, "kernel.spv").read_bytes()
    spirv_tool("spirv-val", binary)
    return binary


class Program:
    """OpenCL C, built each way when it is first run that way.

    Arguments are NumPy arrays and scalars, and polylift's LocalMemory, Image and Sampler. Each way
    gets its own copies. The grid counts work-groups.
    """

    def __init__(self, code, options=("-cl-std=CL3.0",), ways=WAYS):
        self.code, self.options, self.ways = code, list(options), ways

    @cached_property
    def binary(self):
        return to_spirv(self.code, self.options)

    @cached_property
    def assembly(self):
        return spirv_tool("spirv-dis", self.binary, "--no-color")

    @cached_property
    def spirv(self):
        return _build(self.binary, [])

    @cached_property
    def source(self):
        return _build(self.code, self.options)

    @cached_property
    def cpu(self):
        return polylift.compile(code=self.code, language="opencl", options=self.options)

    def run(self, way, kernel, grid, block, arguments):
        """The arguments as the kernel leaves them; an image becomes its array."""
        grid, block = np.atleast_1d(grid).tolist(), np.atleast_1d(block).tolist()
        copies = [_copy(argument) for argument in arguments]
        if way == "cpu":
            self.cpu[kernel](tuple(grid), tuple(block), tuple(copies))
        else:
            _launch(getattr(self, way), kernel, grid, block, copies)
        return [each.array if _is(each, "Image") else each for each in copies]

    def check(self, kernel, grid, block, arguments, expected=None, rtol=0, atol=0, ways=None):
        """All ways must leave the same arrays, and `expected[i]` in argument i. Returns them."""
        results = {way: self.run(way, kernel, grid, block, arguments) for way in ways or self.ways}
        judge = results.get("source") or next(iter(results.values()))
        wanted = {i: x for i, x in enumerate(judge) if isinstance(x, np.ndarray)} | (expected or {})
        for way, found in results.items():
            for i, value in wanted.items():
                message = f"argument {i} of {kernel}, run as {way}"
                if found[i].dtype.kind == "f":
                    np.testing.assert_allclose(found[i], value, rtol, atol, err_msg=message)
                else:
                    np.testing.assert_array_equal(found[i], value, err_msg=message)
        return judge


def _is(argument, kind):
    return type(argument).__name__ == kind


def _copy(argument):
    import copy

    return copy.deepcopy(argument) if _is(argument, "Image") else _aligned_copy(argument)


def _aligned_copy(argument):
    """OpenCL aligns a buffer for its widest vector."""
    if not isinstance(argument, np.ndarray):
        return argument
    room = np.empty(argument.nbytes + 128, np.uint8)
    start = -room.ctypes.data % 128
    copy = room[start : start + argument.nbytes].view(argument.dtype).reshape(argument.shape)
    copy[...] = argument
    return copy


def _build(code, options):
    cl, queue = driver()
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        return cl.Program(queue.context, code).build([*options, "-cl-kernel-arg-info"])


def _launch(program, kernel, grid, block, arguments):
    cl, queue = driver()
    given = [_for_driver(argument) for argument in arguments]
    size = [groups * items for groups, items in zip(grid, block, strict=True)]
    launched = cl.Kernel(program, kernel)
    for index, argument in enumerate(given):
        launched.set_arg(index, argument)
    cl.enqueue_nd_range_kernel(queue, launched, size, block)
    for argument, held in zip(arguments, given, strict=True):
        if isinstance(held, cl.Buffer):
            cl.enqueue_copy(queue, argument, held)
    queue.finish()


def _for_driver(argument):
    cl, queue = driver()
    if isinstance(argument, np.ndarray):
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(queue.context, flags, hostbuf=argument)
    if _is(argument, "LocalMemory"):
        return cl.LocalMemory(argument.nbytes)
    return argument.tobytes() if isinstance(argument, np.void) else argument
