"""Run one OpenCL kernel three ways, so that each judges the others.

    spirv    polylift's SPIR-V, checked by spirv-val and loaded by an OpenCL driver
    source   the same source, built by that driver
    cpu      polylift's CPU path

The driver is PoCL, from `benchmarks/install-peers`. POLYLIFT_TEST_PEER=intel picks Intel's, which
needs its `lib` and `lib/intel-ocl-cpu` on LD_LIBRARY_PATH.
"""

import os
import re
import subprocess
import warnings
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pytest

import polylift

WAYS = ("spirv", "source", "cpu")
_CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PEERS = Path(os.environ.get("POLYLIFT_PEERS") or _CACHE_HOME / "polylift-peers")
PEER = os.environ.get("POLYLIFT_TEST_PEER", "pocl")
_HAS_INTEL = os.uname().machine == "x86_64"
# PoCL spends three seconds on the first build in each process, and Intel's runtime a tenth of that.
QUICK_PEER = os.environ.get("POLYLIFT_TEST_PEER", "intel" if _HAS_INTEL else "pocl")
_OPTIMISING = bool(os.environ.get("POLYLIFT_TEST_PEER_OPTIMISES"))
_QUICK_BUILDS = {
    # PoCL would compile each kernel again for every block size.
    "POCL_WORK_GROUP_SPECIALIZATION": "0",
    # Intel's vectoriser takes most of the time of a build, and the tests' kernels run briefly.
    "CL_CONFIG_USE_VECTORIZER": "false",
}
# OpCapability with Float16 and with Int64Atomics.
_EXTENSIONS = [np.array([2 << 16 | 17, number], "<u4").tobytes() for number in (9, 12)]


def _installed(path):
    if not path.exists():
        pytest.skip(f"{path} is missing: run benchmarks/install-peers")
    return path


def driver_environment(peer=PEER, optimising=_OPTIMISING):
    """What lets a program that polylift has built find the peer."""
    prefix = _installed(PEERS / peer)
    return ({} if optimising else _QUICK_BUILDS) | {
        "OCL_ICD_VENDORS": prefix / "etc/OpenCL/vendors",
        "LD_LIBRARY_PATH": f"{prefix}/lib:{prefix}/lib/intel-ocl-cpu",
        "POCL_CACHE_DIR": os.environ["POLYLIFT_CACHE_DIR"] + "-pocl",
    }


@cache
def driver():
    """pyopencl, and a queue on the peer's device."""
    os.environ["OCL_ICD_VENDORS"] = str(_installed(PEERS / PEER / "etc/OpenCL/vendors"))
    os.environ["PYOPENCL_NO_CACHE"] = "1"
    os.environ.setdefault("POCL_CACHE_DIR", os.environ["POLYLIFT_CACHE_DIR"] + "-pocl")
    # PoCL then compiles each kernel once for all sizes of work-group, and does not vectorise it.
    os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
    cl = pytest.importorskip("pyopencl")
    platform = next(p for p in cl.get_platforms() if ("Intel" in p.name) == (PEER == "intel"))
    return cl, cl.CommandQueue(_context(cl, platform))


@cache
def _context(cl, platform):
    """Held here, because a queue does not keep Intel's alive."""
    return cl.Context(platform.get_devices()[:1])


def spirv_tool(name, binary, *options):
    """The output of one of SPIRV-Tools, which must succeed."""
    tool = _installed(PEERS / "pocl/bin" / name)
    done = subprocess.run([tool, *options, "-"], input=binary, capture_output=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout.decode(errors="replace")


def to_spirv(code, options=()):
    """SPIR-V that has passed spirv-val."""
    module = polylift.compile(code=code, language="opencl", options=options, target="spirv64")
    binary = module.emit("spirv")
    # The validator has OpenCL's own rules, but not for later versions of SPIR-V or extensions.
    is_core = binary[5] == 0 and not any(words in binary for words in _EXTENSIONS)
    spirv_tool("spirv-val", binary, *["--target-env", "opencl2.1"] * is_core)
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

    def on(self, way):
        """Kernels by name, called as polylift's are: in place, with (grid, block, arguments)."""
        return self.cpu if way == "cpu" else _OnDriver(self, way)

    def run(self, way, kernel, grid, block, arguments):
        """The arguments as the kernel leaves them; an image becomes its array."""
        copies = [_copy(argument) for argument in arguments]
        self.on(way)[kernel](grid, block, copies)
        return [each.array if isinstance(each, polylift.Image) else each for each in copies]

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


def _copy(argument):
    """OpenCL aligns a buffer for its widest vector."""
    if isinstance(argument, polylift.Image):
        return polylift.Image(_copy(argument.array), argument.channel_order, argument.channel_type)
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


class _OnDriver:
    def __init__(self, program, way):
        self._program, self._built = program, getattr(program, way)

    def __getitem__(self, name):
        def types():
            # A driver need not describe the arguments of a kernel from SPIR-V.
            listed = re.search(
                rb"kernel_arg_type\.%b\.([^\0]*)" % name.encode(), self._program.binary
            )
            return listed[1].decode().split(",")

        return partial(_launch, driver()[0].Kernel(self._built, name), types)


def _launch(kernel, types, grid, block, arguments):
    cl, queue = driver()
    grid, block = np.atleast_1d(grid).tolist(), np.atleast_1d(block).tolist()
    given = [_for_driver(types, index, argument) for index, argument in enumerate(arguments)]
    for index, argument in enumerate(given):
        kernel.set_arg(index, argument)
    size = [groups * items for groups, items in zip(grid, block, strict=True)]
    cl.enqueue_nd_range_kernel(queue, kernel, size, block)
    for argument, held in zip(arguments, given, strict=True):
        if isinstance(argument, np.ndarray) and argument.flags.writeable:
            cl.enqueue_copy(queue, argument, held)
        elif isinstance(argument, polylift.Image) and argument.array.flags.writeable:
            # `enqueue_copy` refuses images of one dimension.
            cl._cl._enqueue_read_image(queue, held, (0, 0, 0), argument.size, argument.array)
    queue.finish()


def _for_driver(types, index, argument):
    cl, queue = driver()
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    if isinstance(argument, np.ndarray):
        return cl.Buffer(queue.context, flags, hostbuf=argument)
    if isinstance(argument, polylift.LocalMemory):
        return cl.LocalMemory(argument.nbytes)
    if isinstance(argument, polylift.Sampler):
        addressing = getattr(cl.addressing_mode, argument.addressing)
        filtering = getattr(cl.filter_mode, argument.filter)
        return cl.Sampler(queue.context, argument.normalized, addressing, filtering)
    if isinstance(argument, polylift.Image):
        return _image(types()[index], argument, flags)
    return argument.tobytes() if isinstance(argument, np.void) else argument


def _image(kind, image, flags):
    cl, queue = driver()
    description, held = cl.ImageDescriptor(), image.array
    shape = kind.removesuffix("_t").removesuffix("_depth")
    description.image_type = getattr(cl.mem_object_type, shape.upper())
    description.shape, description.pitches = image.size, (0, 0)
    description.array_size = image.size[int(kind[len("image")])] if "array" in kind else 0
    buffer = cl.Buffer(queue.context, flags, hostbuf=held) if "buffer" in kind else None
    description.num_mip_levels, description.num_samples, description.buffer = 0, 0, buffer
    if buffer:
        flags, held = cl.mem_flags.READ_WRITE, None
    return cl.Image(
        queue.context, flags, cl.ImageFormat(*image.format), hostbuf=held, desc=description
    )
