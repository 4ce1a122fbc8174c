"""Command lines written for nvcc and gcc mean here what they mean there."""

import shlex

import pytest

from polylift import CompileError
from polylift.driver.flags import parse
from polylift.driver.options import Source, UsageError


def options(line):
    return parse(shlex.split(line))


@pytest.mark.parametrize(
    "flags",
    [
        "-lineinfo -G --generate-line-info -m64 --machine 64 -keep",
        "-Xptxas -v -Xptxas=-dlcm=ca --ptxas-options=-v -maxrregcount 32 --maxrregcount=32",
        "--expt-relaxed-constexpr --expt-extended-lambda --extended-lambda -ccbin g++",
        "-Wno-deprecated-gpu-targets --threads 0 -Xcudafe --diag_suppress=177 -cudart static",
        "-Werror all-warnings --Werror cross-execution-space-call -prec-div=true -ftz=false",
        "-stdlib=libstdc++ -fmax-errors=3 --fmax-errors 3 -Xnvprune -v",
        "-lcudart -lcuda -l cudart_static -lcublas,curand /opt/cuda/lib64/libcudart.so.12",
        "-arch=native -rdc=false -flto -ftree-vectorize -pipe --target=cpu",
    ],
)
def test_flags_about_nvidia_or_gcc_code_generation_change_nothing(flags):
    assert options(f"a.cu {flags}") == options("a.cu")


@pytest.mark.parametrize(
    ("spelling", "plain"),
    [
        ("-D N=4 --define-macro M -U K", "-DN=4 -DM -UK"),
        ("-I a,b --include-path=c -I=d -isystem=e", "-Ia -Ib -Ic -Id -isystem e"),
        ("-Xcompiler -Wall,-fPIC --compiler-options '-O3 -DX'", "-Wall -fPIC -O3 -DX"),
        ("--std c++14 --output-file=out --compile", "-std=c++14 -oout -c"),
        ("-Xlinker -rpath,/lib -lm,z", "-Wl,-rpath,/lib -lm -lz"),
        ("-Xcompiler=-Wl,-z,now", "-Wl,-z,now"),
        ("-use_fast_math --fmad false", "--use_fast_math -fmad=false"),
        ("-gencode arch=compute_70,code=sm_70", "-arch sm_70"),
        ("--generate-code=arch=compute_52,code=[compute_52,sm_52]", "--cuda-gpu-arch=sm_52"),
        ("-Xptxas -v,--fmad=false", "-fmad=false"),
        ("-O 3", "-O3"),
        ("-dc", "-rdc=true -c"),
        ("-c --shared", "-c -fPIC"),
        ("-E -c", "-E"),
    ],
)
def test_spellings(spelling, plain):
    assert options(f"a.cu {spelling}") == options(f"a.cu {plain}") != options("a.cu")


def test_architectures():
    found = options("a.cu -arch=sm_13 -arch sm_90a -gencode=arch=compute_100,code=sm_100")
    assert found.settings.cuda_architectures == [130, 900, 1000]


def test_inputs_keep_their_order():
    assert options("-lfirst a.cu b.o c.c -Llib libd.so.1 e.cpp").inputs == [
        "-lfirst",
        Source("a.cu", "cuda"),
        "b.o",
        Source("c.c", "c"),
        "-Llib",
        "libd.so.1",
        Source("e.cpp", "c++"),
    ]


def test_x_covers_later_files_as_in_gcc_and_earlier_ones_as_in_nvcc():
    languages = [s.language for s in options("a.c -x cu b.cpp c.o -x none d.cpp").sources]
    assert languages == ["c", "cuda", "c++"]
    assert options("a.cpp -x cu").sources == [Source("a.cpp", "cuda")]


def test_option_files(tmp_path):
    (tmp_path / "flags").write_bytes(b'\xef\xbb\xbf-DA\r\n-I"two words"\r\n')
    expected = options("a.cu -DA '-Itwo words'")
    assert options(f"a.cu --options-file {tmp_path}/flags") == expected
    assert options(f"a.cu @{tmp_path}/flags") == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--cpu-stratgy=simd", "did you mean '--cpu-strategy'"),
        ("--cpu-strategy=fast", "choose from auto, simd, scalar, fibers"),
        ("--emit=bytecode", "unknown output kind 'bytecode'"),
        ("--target=tpu", "unknown target 'tpu'"),
        ("-arch=volta", "unknown GPU architecture 'volta'"),
        ("-x rust", "unknown language 'rust'"),
        ("-o", "-o needs a value"),
        ("@missing", "cannot read the option file 'missing'"),
        ("--target=sm_90 --cpu-strategy=checked", "the checks run kernels on the CPU"),
        ("kernel.cuh", "use -x cu"),
    ],
)
def test_wrong_usage(line, message):
    with pytest.raises(UsageError, match=message):
        options(f"a.cu {line}")


@pytest.mark.parametrize(
    "line", ["-fatbin", "-m32", "-stdlib=libc++", "--enable-tile", "k.clcpp", "--coverage"]
)
def test_unsupported_is_not_wrong_usage(line):
    with pytest.raises(CompileError, match="is not supported") as raised:
        options(f"a.cu {line}")
    assert not isinstance(raised.value, UsageError)


@pytest.mark.parametrize(
    ("line", "on_host", "in_kernels"),
    [
        ("-ffast-math", True, True),
        ("-Ofast", True, True),
        ("--use_fast_math", False, True),
        ("-Xcompiler -ffast-math", True, False),
        ("-O3 -Xcompiler -Ofast,-fPIC", True, False),
        ("-ffast-math -fno-fast-math", False, False),
        ("-fno-fast-math -Ofast", False, False),
        ("-Ofast -O2", False, False),
        ("--use_fast_math -Xcompiler -fno-fast-math", False, True),
    ],
)
def test_which_code_gets_fast_math(line, on_host, in_kernels):
    settings = options(f"a.cu {line}").settings
    last = [flag for flag in settings.host_flags if flag.endswith("fast-math")][-1:]
    assert (last == ["-ffast-math"], settings.fast_math) == (on_host, in_kernels)


def test_the_host_compilers_contraction_is_not_the_kernels():
    assert not options("a.cu -fmad=false -Xcompiler -ffp-contract=fast").settings.fused_multiply_add
    assert options("a.cu -Xcompiler -ffp-contract=off").settings.fused_multiply_add
