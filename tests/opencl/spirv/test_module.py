"""What a SPIR-V file says about itself, what it needs of a driver, and what it cannot hold."""

import re

import numpy as np
import pytest
from three_ways import Program, driver, spirv_tool, to_spirv

from polylift import CompileError
from polylift import compile as compile_source

PLAIN = "kernel void k(global float *x, uint i) { x[i] = 1; }"
DESCRIBED = """
typedef float real;
typedef struct { int a; } Pair;
__attribute__((noinline)) int helper(int x) { return x * 3; }

kernel __attribute__((reqd_work_group_size(4, 2, 1), work_group_size_hint(8, 1, 1)))
__attribute__((vec_type_hint(ushort8)))
void k(global const real *restrict in, volatile global uint *out, local char4 *tile,
       constant Pair *pairs, Pair one, ulong count, read_only image2d_t picture, sampler_t how) {
  for (int i = 0; i < count; i++)
    out[i] = helper(in[i]);
}
"""


def assembly(code, *options):
    return spirv_tool("spirv-dis", to_spirv(code, options), "--no-color")


def needs(text):
    found = re.findall(r'Version: (\S+)|OpCapability (\w+)|OpExtension "(\w+)"', text)
    return {"".join(each) for each in found} - {"Addresses", "Kernel", "Int64"}


def test_the_command_writes_the_same_file_from_any_folder(polylift, tmp_path):
    for name in ("one", "two"):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "kernel.cl").write_text(DESCRIBED)
        polylift(
            "cc", "--target=spirv64", f"-DUNUSED={name}", "kernel.cl", "-o", "k.spv", cwd=folder
        )
    binary = (tmp_path / "one/k.spv").read_bytes()
    assert binary == (tmp_path / "two/k.spv").read_bytes() == to_spirv(DESCRIBED)
    assert b"kernel.cl" not in binary


def test_a_driver_reports_arguments_as_it_does_for_the_source():
    cl, queue = driver()
    program, info = Program(DESCRIBED), cl.kernel_arg_info
    keys = info.ADDRESS_QUALIFIER, info.ACCESS_QUALIFIER, info.TYPE_QUALIFIER, info.TYPE_NAME
    ours, theirs = (
        [[kernel.get_arg_info(i, key) for key in keys] for i in range(8)]
        for kernel in (cl.Kernel(program.spirv, "k"), cl.Kernel(program.source, "k"))
    )
    # PoCL reads the types alone, which hold no names, typedefs, `const` or sign of a pointee.
    names = ",".join(row[3] for row in theirs)
    assert f'"kernel_arg_type.k.{names},"' in program.assembly
    assert '"kernel_arg_type_qual.k.restrict const,volatile,,const,,,,,"' in program.assembly
    assert re.findall(r'OpName %\w+ "(in|how)"', program.assembly) == ["in", "how"]
    theirs[0][3], theirs[1][3] = "float*", "int*"
    for row in theirs:
        row[2] &= ~cl.kernel_arg_type_qualifier.CONST
    assert ours == theirs
    required = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
    assert cl.Kernel(program.spirv, "k").get_work_group_info(required, queue.device) == [4, 2, 1]
    modes = re.findall(r"OpExecutionMode %k (.*)", program.assembly)
    assert modes == ["LocalSize 4 2 1", "LocalSizeHint 8 1 1", f"VecTypeHint {8 << 16 | 1}"]
    assert "OpDecorate %in FuncParamAttr NoAlias" in program.assembly
    assert "NoSignedWrap" in program.assembly


@pytest.mark.parametrize(
    ("code", "wanted"),
    [
        (PLAIN, {"1.0"}),
        ("void f(int *p) { *p = 1; } kernel void k(global int *p) { f(p + 1); }", {"1.0"}),
        ("kernel void k(global half *p) { vstore_half(1.f, 0, p); }", {"1.0", "Float16Buffer"}),
        ('kernel void k(float x) { printf("%f", x); }', {"1.0", "Int8"}),
        ("kernel void k(global double8 *p) { *p = 1; }", {"1.0", "Float64", "Vector16"}),
        (
            "kernel void k(global int *p) { *p = sub_group_shuffle(*p, 1); }",
            {"1.3", "GroupNonUniformShuffle"},
        ),
        ("", {"1.0", "Linkage"}),
    ],
)
def test_a_module_asks_for_no_more_than_it_uses(code, wanted):
    assert needs(assembly(code)) == wanted


def test_the_language_version_is_recorded():
    assert "OpSource OpenCL_C 102000" in assembly(PLAIN, "-cl-std=CL1.2")
    assert "OpSource OpenCL_C 300000" in assembly(PLAIN)


def test_contraction_follows_the_source():
    code = """
    kernel void within(global float *p) { p[0] = p[0] * p[1] - p[2]; }
    kernel void across(global float *p) { float t = p[0] * p[1]; p[0] = t - p[2]; }
    #pragma OPENCL FP_CONTRACT OFF
    kernel void never(global float *p) { p[0] = p[0] * p[1] - p[2]; }
    """
    program = Program(code, ways=["spirv"])
    assert re.findall(r"%(\w+) ContractionOff", program.assembly) == ["across", "never"]
    assert program.assembly.count(" mad ") == 1
    given = np.array([1 + 2**-13, 1 - 2**-13, 1], "f4")  # fused, the result would be -2^-26
    program.check("never", 1, 1, [given], {0: [0, *given[1:]]})
    assert "FPFastMathMode" not in program.assembly
    assert "FPFastMathMode Fast" in assembly(code, "-cl-fast-relaxed-math")
    assert "FPFastMathMode NotNaN|NotInf\n" in assembly(code, "-cl-finite-math-only")


def test_debug_information_comes_only_with_g():
    program = Program(DESCRIBED + PLAIN.replace(" k(", " plain("), ["-g"], ways=["spirv"])
    assert {4, 10, 11} <= {int(n) for n in re.findall(r"OpLine %\w+ (\d+)", program.assembly)}
    assert program.assembly.count("DebugFunction") == 3
    program.check("plain", 1, 1, [np.zeros(2, "f4"), np.uint32(1)], {0: [0, 1]})
    assert not re.search("OpLine|Debug", assembly(DESCRIBED))


def test_tables_longer_than_one_instruction_can_be():
    numbers = ",".join(str(n % 251) for n in range(70_000))
    code = f"""constant uchar table[] = {{{numbers}}};
    kernel void k(global int *p) {{ p[get_global_id(0)] = table[p[get_global_id(0)]]; }}"""
    places = np.array([1, 8191, 8192, 69_999], "i4")
    Program(code, ways=["spirv"]).check("k", 1, 4, [places], {0: places % 251})


def test_pipes_halves_and_depth_images_are_valid():
    """PoCL has none of the three, so nothing here is run."""
    text = assembly("""
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(read_only pipe int4 in, write_only pipe int4 out, global half2 *h,
                  read_only image2d_depth_t depth, write_only image1d_buffer_t line) {
      int4 packet;
      if (read_pipe(in, &packet) == 0) write_pipe(out, &packet);
      reserve_id_t id = h[0].x > 0 ? reserve_read_pipe(in, 2) : CLK_NULL_RESERVE_ID;
      if (is_valid_reserve_id(id)) read_pipe(in, id, 1, &packet), commit_read_pipe(in, id);
      id = work_group_reserve_write_pipe(out, get_pipe_max_packets(out) - get_pipe_num_packets(in));
      write_pipe(out, id, 0, &packet);
      work_group_commit_write_pipe(out, id);
      h[0] = sqrt(h[1]) * 1.5h + (half)read_imagef(depth, packet.xy);
      h[1] = read_imagef(depth, CLK_FILTER_LINEAR, convert_float2(packet.zw));
      write_imageh(line, get_image_width(line) - 1, h[2].xyxy);
    }""")
    assert needs(text) >= {"1.0", "Pipes", "Float16", "ImageBasic", "SampledBuffer"}
    assert set(re.findall(r"Op(\w+Pipe\w*)", text)) == {
        *("TypePipe", "ReadPipe", "WritePipe", "ReserveReadPipePackets", "ReservedReadPipe"),
        *("CommitReadPipe", "GroupReserveWritePipePackets", "ReservedWritePipe"),
        *("GroupCommitWritePipe", "GetMaxPipePackets", "GetNumPipePackets"),
    }


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        ("int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }", "recursion"),
        ("void *global self = (global void *)&self; int f(int n) { return !self; }", "leads back"),
        (
            "__attribute__((overloadable)) int g(int); int f(int n) { return g(n); }",
            "'g' is neither",
        ),
        ("int f(int n) { if (n) __builtin_trap(); return n; }", "__builtin_trap"),
    ],
)
def test_what_spirv_cannot_express_is_a_located_error(second_line, message):
    with pytest.raises(CompileError, match=rf":2:(\d+:)? error: .*{message}"):
        to_spirv(f"\n{second_line}\nkernel void k(global int *p) {{ *p = f(*p); }}")


def test_vector_code_stays_vector_code():
    text = assembly("""kernel void k(global float4 *y, global const float4 *x, float a, int n) {
      float4 sum = 0;
      for (int i = 0; i < n; i++) sum += a * x[i] / (x[i] + 1);
      *y = sum > 0 ? sum : -sum;
    }""")
    assert re.findall(r"OpLoad %(\w+)", text) == ["v4float"]
    assert not re.search(r"= Op(F\w+|Phi|Select|ExtInst|CompositeExtract) %float ", text)
    assert text.count("OpStore") == 1


def test_a_kernel_in_its_grid_is_outlined(polylift, tmp_path):
    (tmp_path / "k.cu").write_text(
        "__global__ void k(int *p) { __shared__ int s[8]; s[threadIdx.x] = blockIdx.y;"
        " __syncthreads(); p[threadIdx.x] = s[7 - threadIdx.x]; }"
    )
    polylift("cc", "k.cu", "-o", "k.mlir", cwd=tmp_path)
    assert "gpu_wrapper" in (tmp_path / "k.mlir").read_text()
    text = polylift("opt", "k.mlir", "-p", "outline-kernels", cwd=tmp_path).stdout
    assert not re.search("gpu_wrapper|scf.parallel|alloca", text)
    for left in ('kind = "thread"', 'kind = "block"', 'space = "shared"', "polygeist.barrier"):
        assert left in text


def test_saved_mlir_keeps_a_division_in_the_loop_that_guards_it():
    code = "kernel void k(global int *o, int n) { for (int i = 0; i < n; i++) o[i] = 77 % n; }"
    text = compile_source(code=code, language="opencl", target="spirv64").emit("mlir")
    assert text.index("scf.for") < text.index("arith.remsi")
