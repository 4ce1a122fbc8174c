"""The flags that choose a GPU, what each output holds, and what is refused."""

import re

import pytest

from polylift.driver import flags
from polylift.driver.options import UsageError

SCALE = 'extern "C" __global__ void scale(float *x) {\n  x[threadIdx.x] *= VALUE;\n}\n'


@pytest.fixture
def cc(polylift, tmp_path):
    def run(text, *arguments, name="k.cu", **keywords):
        (tmp_path / name).write_text(text)
        return polylift("cc", name, *arguments, cwd=tmp_path, **keywords)

    return run


@pytest.mark.parametrize(
    ("arguments", "chip", "features", "architectures"),
    [
        ("-arch=sm_90", "cpu", "", [900]),
        ("--target=sm_90a", "sm_90a", "", [900]),
        ("--target=sm_90 -arch=sm_70", "sm_90", "", [700]),
        ("--gpu-triple=nvptx64-nvidia-cuda --gpu-chip=sm_86", "sm_86", "", [860]),
        ("--gpu-chip sm_80 --gpu-features=+ptx71", "sm_80", "+ptx71", [800]),
        ("--gpu-triple=amdgcn-amd-amdhsa --gpu-chip=gfx1100", "gfx1100", "", []),
        ("--target=gfx90a:xnack-", "gfx90a", "-xnack", []),
        ("--gpu-triple=spirv64-unknown-unknown", "spirv64", "", []),
    ],
)
def test_spellings_of_a_target(arguments, chip, features, architectures):
    settings = flags.parse(["k.cu", *arguments.split()]).settings
    assert (settings.target, settings.gpu_features) == (chip, features)
    assert settings.cuda_architectures == architectures


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target=sm_81", "unknown target 'sm_81'; did you mean .*sm_80"),
        ("--gpu-chip=gfx941", "unknown GPU chip 'gfx941'; did you mean .*gfx942"),
        ("--target=tpu9000", "choose from cpu, spirv64, sm_NN"),
        ("--gpu-triple=nvptx-nvidia-cuda", "unknown GPU triple"),
        ("--gpu-triple=amdgcn-amd-amdhsa", "needs a chip"),
        ("--gpu-triple=amdgcn-amd-amdhsa --gpu-chip=sm_80", "does not go with sm_80"),
        ("--target=sm_80 --gpu-chip=sm_90", "contradicts"),
        ("--target=sm_100 --gpu-features=+ptx80", r"'\+ptx80' does not go with sm_100.*\+ptx86"),
        ("--target=gfx942 --gpu-features=+wavefrontsize32", "does not go with gfx942"),
        ("--gpu-features=+ptx80", "does not go with cpu"),
    ],
)
def test_wrong_targets(arguments, message):
    with pytest.raises(UsageError, match=message):
        flags.parse(["k.cu", *arguments.split()])


def test_suffixes_choose_the_output(cc, tmp_path, vendor_files):
    text = SCALE.replace("VALUE", "2")
    # ELF's numbers for the two vendors' machines, and AMD's for its chip.
    for chip, name, machine in (("sm_90", "k.cubin", 190), ("gfx90a", "k.hsaco", 224)):
        cc(text, f"--target={chip}", "-o", name)
        data = (tmp_path / name).read_bytes()
        assert (data[:4], data[18]) == (b"\x7fELF", machine)
    assert data[48] == 0x3F
    cc(text, "--target=sm_100", "-ptx")
    assert ".version 8.6\n.target sm_100\n" in (tmp_path / "k.ptx").read_text()
    wrong = cc(text, "--target=gfx90a", "-o", "amd.ptx", status=2).stderr
    assert "PTX is the output of --target=sm_NN, not of --target=gfx90a" in wrong


def test_a_program_does_not_depend_on_what_is_installed(cc, tmp_path, vendor_files):
    text = SCALE.replace("VALUE", "__CUDA_ARCH_LIST__") + "int main() { scale<<<1, 1>>>(0); }"
    cc(text, "--target=sm_90", "-o", "with")
    cc(text, "--target=sm_90", "-o", "without", env={"POLYLIFT_CUDA_PATH": tmp_path})
    program = (tmp_path / "with").read_bytes()
    assert program == (tmp_path / "without").read_bytes()
    assert b".target sm_90" in program
    assert b"0f44610000" in program  # 900


@pytest.mark.parametrize(
    ("chip", "output", "value", "message"),
    [
        ("sm_80", "k.cubin", "2", "a cubin needs ptxas.*\nnote: .*pip install nvidia-cuda-nvcc"),
        ("sm_80", "k.ptx", "expf(*x)", "k.cu:2:21: error: 'exp' .*pip install nvidia-nvvm"),
        ("gfx942", "k.hsaco", "expf(*x)", "k.cu:2:21: error: 'exp' .*install 'rocm-device-libs"),
    ],
)
def test_a_missing_tool_is_named(cc, tmp_path, chip, output, value, message):
    absent = dict.fromkeys(("POLYLIFT_CUDA_PATH", "POLYLIFT_ROCM_PATH"), tmp_path)
    done = cc(SCALE.replace("VALUE", value), f"--target={chip}", "-o", output, env=absent, status=1)
    assert re.search(message, done.stderr, re.DOTALL), done.stderr
    assert not (tmp_path / output).exists()


def test_explain_names_what_hangs_in_lockstep(polylift, tmp_path):
    (tmp_path / "k.cu").write_text(
        "__global__ void k(int *lock) {\n  while (atomicCAS(lock, 0, 1));\n  *lock = 0; }"
    )
    said = polylift("explain", "--target=gfx942", "k.cu", cwd=tmp_path).stdout
    assert re.search(r"k\.cu:2:\d+: this loop never ends .* \[lockstep\]", said)


INLINE_PTX = r"""extern "C" __global__ void k(unsigned *p) {
  unsigned lane, low, high;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  asm("{ .reg .pred q; setp.ne.u32 q, %2, %3;\n @q mov.b64 {%0, %1}, %4; }"
      : "=r"(low), "=r"(high) : "r"(lane), "n"(7), "l"(p));
  asm volatile("red.global.add.u32 [%0], %1;" :: "l"(p), "r"(low ^ high) : "memory");
}
"""


def test_inline_ptx_passes_through_on_nvidia(cc, vendor_files):
    ptx = cc(INLINE_PTX, "--target=sm_80", "--emit=ptx").stdout
    assert re.search(r"%laneid;.*setp\.ne\.u32 q, %r\d+, 7;.*red\.global\.add", ptx, re.DOTALL)
    cc(INLINE_PTX, "--target=sm_80", "-o", "k.cubin")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "k.cu",
            "__global__ void k(char *p) { __shared__ char a[50000]; a[*p] = 1; *p = a[p[1]]; }",
            "k.cu:1: error: 'k' declares 50000 bytes of shared memory, and sm_80 allows 49152",
        ),
        ("k.cu", "__constant__ char a[70000];", "k.cu:1: error: constant memory holds 65536"),
        ("k.cu", "struct S { char a[5000]; }; __global__ void k(S) {}", "take 5000 bytes"),
        ("k.cu", "__device__ void *self = &self;", "k.cu:1: error: PTX cannot give a variable"),
        (
            "k.cl",
            "kernel void k(read_only pipe int p) {}",
            "pipe",
        ),
    ],
)
def test_what_a_chip_lacks_is_an_error_at_its_line(cc, name, text, message):
    refused = cc(text, "--target=sm_80", "-o", "k.ptx", name=name, status=1).stderr
    assert refused.startswith(f"{name}:1")
    assert message in refused


def test_nvcc_options_reach_the_ptx(cc):
    bounded = "__global__ void __launch_bounds__(64) bounded(float *x) { *x = __expf(*x); }\n"
    text, target = SCALE + bounded, ("-DVALUE=3", "--target=sm_90", "--emit=asm")
    ptx = cc(text, *target, "-ftz=true", "-maxrregcount", "40").stdout
    assert re.findall(r"\.max\w+ \d+", ptx) == [".maxnreg 40", ".maxntid 64"]
    assert re.search(r"mul[.a-z]*\.ftz\.f32", ptx)
    assert "ex2.approx.ftz.f32" in ptx


def test_subnormals_are_flushed_only_on_nvidia(capsys):
    def flushes(*arguments):
        return flags.parse(["k.cu", *arguments]).settings.ptx.flushes

    assert flushes("--target=sm_80", "--use_fast_math")
    assert not flushes("--target=sm_80", "--use_fast_math", "--ftz=false")
    assert not flushes("--target=gfx942", "-ftz=true")
    assert "-ftz=true has no effect with --target=gfx942" in capsys.readouterr().err
    with pytest.raises(UsageError, match="takes a number"):
        flushes("-maxrregcount=many")
