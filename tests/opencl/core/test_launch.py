"""OpenCL kernels from Python: what they say about themselves, and what a launch is checked for."""

import pickle
from dataclasses import astuple

import numpy as np
import pytest

import polylift


def described_arguments(**changes):
    given = {
        "in": np.ones(1, np.float32),
        "table": np.array([0, 20], np.uint32),
        "out": np.zeros(8, np.int32),
        "scratch": polylift.LocalMemory(4),
        "colour": (0, 0, 200),
    }
    given["in"].flags.writeable = given["table"].flags.writeable = False
    return [*(given | changes).values()]


def test_metadata(program):
    kernel = program.cpu["described"]
    assert [astuple(argument) for argument in kernel.arguments] == [
        ("in", "real*", "float*", "global", "none", ("restrict", "const")),
        ("table", "uint2*", "uint2*", "constant", "none", ("const",)),
        ("out", "int*", "int*", "global", "none", ("volatile",)),
        ("scratch", "float*", "float*", "local", "none", ()),
        ("colour", "uchar3", "uchar3", "private", "none", ()),
    ]
    assert kernel.reqd_work_group_size == (4, 2, 1)
    assert kernel.work_group_size_hint == (8, 1, 1)
    assert kernel.vec_type_hint == "uint4"
    assert program.cpu["fill"].reqd_work_group_size is None


@pytest.mark.parametrize(
    "colour",
    [
        [0, 0, 200],
        np.array([0, 0, 200, 0], np.uint8),
        np.array([(0, 0, 200, 0)], "u1,u1,u1,u1")[0],
        np.array([(0, 0, 200)], {"names": [*"xyz"], "formats": ["u1"] * 3, "itemsize": 4})[0],
    ],
)
def test_ways_to_give_a_vector(program, colour):
    arguments = described_arguments(colour=colour)
    program.cpu["described"](1, (4, 2), arguments)
    assert list(arguments[2]) == [221] * 8


@pytest.mark.parametrize(
    ("block", "changes", "message"),
    [
        (8, {}, r"reqd_work_group_size is \(4, 2, 1\), but the block is \(8, 1, 1\)"),
        (
            (4, 2),
            {"scratch": np.zeros(4, np.float32)},
            r"'scratch' \(local float \*\).*LocalMemory",
        ),
        ((4, 2), {"scratch": polylift.LocalMemory(2**30)}, "1073741824 bytes"),
        ((4, 2), {"out": polylift.LocalMemory(4)}, "'out'.*expected an array"),
        ((4, 2), {"table": np.zeros(2, np.float32)}, "'table'.*array of uint32"),
        ((4, 2), {"table": np.zeros(3, np.uint32)}, "'table'.*whole number of 8-byte"),
        ((4, 2), {"colour": (1, 2)}, "'colour'.*expected 3 numbers"),
        ((4, 2), {"colour": (1, 2, 256)}, "'colour'.*outside the range"),
    ],
)
def test_refused_launch(program, block, changes, message):
    with pytest.raises(polylift.LaunchError, match=message):
        program.cpu["described"](1, block, described_arguments(**changes))


@pytest.mark.parametrize("size", [0, -4, 2.0, None])
def test_local_memory_has_a_size(size):
    with pytest.raises(polylift.LaunchError, match="positive number of bytes"):
        polylift.LocalMemory(size)


def test_buffers_need_only_their_elements_alignment(program):
    room = np.zeros(4 * 16 + 1, np.int32)
    out = room[1:] if room.ctypes.data % 16 == 0 else room[:-1]
    program.cpu["lanes_apart"](1, 64, (out,))
    assert list(out[-4:]) == [60, 61, 62, -1]


def test_printf_and_pickling(capfd):
    code = """kernel void show(float4 x, char2 c) {
      printf("%.1v4hlf|%v2hhd|%#v2hhx|%s|%5ld%%\\n",
             x, c, as_uchar2(c), "text", get_global_id(0) - 7);
    }"""
    module = pickle.loads(pickle.dumps(polylift.compile(code=code, language="opencl")))
    module["show"](1, 1, ((1, 2, 3, 4.5), (-1, 16)))
    assert capfd.readouterr().out == "1.0,2.0,3.0,4.5|-1,16|0xff,0x10|text|   -7%\n"


def test_a_module_for_spirv_needs_no_device_until_it_launches():
    code = "kernel void k(read_only image2d_t picture, write_only pipe int queue) {}"
    module = polylift.compile(code=code, language="opencl", target="spirv64")
    assert [argument.access for argument in module["k"].arguments] == ["read_only", "write_only"]
    assert module.emit("spirv")[:4] == (0x07230203).to_bytes(4, "little")
    assert "!polylift.image<image2d, read_only>" in module.emit("mlir")
    with pytest.raises(polylift.LaunchError, match=r"expected a polylift\.Image"):
        module["k"](1, 1, (None, None))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], [300, 8, 0, 0, 1]),
        (
            ["-cl-std=CL1.1", "-D", "GIVEN=5", "-cl-opt-disable", "-cl-mad-enable"],
            [110, 8, 0, 5, 1],
        ),
        (
            ["-cl-std=CL2.0", "-cl-single-precision-constant", "-cl-fast-relaxed-math", "-g"],
            [200, 4, 1, 0, 1],
        ),
    ],
)
def test_build_options(options, expected):
    code = """
    #ifndef GIVEN
    #define GIVEN 0
    #endif
    #ifndef __FAST_RELAXED_MATH__
    #define __FAST_RELAXED_MATH__ 0
    #endif
    kernel void k(global int *out) {
      out[0] = __OPENCL_C_VERSION__, out[1] = sizeof(1.0), out[2] = __FAST_RELAXED_MATH__;
      out[3] = GIVEN, out[4] = __POLYLIFT_CPU__;
    }"""
    out = np.zeros(5, np.int32)
    polylift.compile(code=code, language="opencl", options=options)["k"](1, 1, (out,))
    assert list(out) == expected


@pytest.mark.parametrize(("pragma", "fused"), [("ON", True), ("OFF", False)])
def test_contraction_follows_the_pragma(pragma, fused):
    code = f"""#pragma OPENCL FP_CONTRACT {pragma}
    kernel void k(global float *x) {{ x[0] = x[1] - x[0] * x[0]; }}"""
    module = polylift.compile(code=code, language="opencl", options=["-march=native"])
    assert ("contract" in module.emit("mlir")) == fused
    x = np.array([1 + 2**-12, 1], np.float32)
    module["k"](1, 1, (x,))
    assert x[0] in ([-(2**-11), -(2**-11) - 2**-24] if fused else [-(2**-11)])


@pytest.mark.parametrize(
    ("statement", "options", "message"),
    [
        ("*p = missing;", [], "undeclared identifier 'missing'"),
        ("local int *q = p;", [], "address space"),
        ("int elsewhere(int); *p = elsewhere(1);", [], "the function 'elsewhere' is not defined"),
        ("static global int count;", ["-cl-std=CL1.2"], "constant address space|static"),
        ("int x; read_pipe(from, &x);", [], "pipes are not supported on the CPU"),
        ("enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{});", [], "device-side enqueue"),
        (
            "enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ *p = 1; });",
            ["-cl-std=CL2.0"],
            "device-side enqueue is not supported",
        ),
        ('__asm__("nop");', [], "inline assembly is not supported"),
    ],
)
def test_error_names_its_line(statement, options, message):
    pipe = ", read_only pipe int from" * ("pipe" in statement)
    code = f"kernel void k(global int *p{pipe}) {{\n  *p = 0;\n  {statement}\n}}"
    with pytest.raises(polylift.CompileError, match=f"<code>:3:\\d+: error: .*({message})"):
        polylift.compile(code=code, language="opencl", options=options)
