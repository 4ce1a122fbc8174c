"""Test the C runtime by itself, with hand-written kernel entries in place of the compiler's."""

import functools
import os
import platform
import re
import shutil
from pathlib import Path

import pytest
from processes import call

import polylift
from polylift.driver.linking.libraries import runtime_object
from polylift.driver.toolchain import Toolchain

HERE = Path(__file__).parent
RUNTIME = Path(polylift.__file__).parent / "runtime"
FLAGS = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", f"-I{RUNTIME}", f"-I{RUNTIME / 'include'}"]
LIBRARIES = ["-lpthread", "-ldl", "-lm"]
# Tests below check what these print, or how they end.
SPECIAL_CASES = {"printing", "missing_features", "report_pool_size"}
CASES = [
    (program, case)
    for program in ("pool", "fibers", "launches")
    for case in re.findall(r"CASE\((\w+)\)", (HERE / f"{program}.c").read_text())
    if case not in SPECIAL_CASES
]


@pytest.fixture(scope="module")
def runtime():
    return runtime_object(Toolchain.find())


@pytest.fixture(scope="module")
def built(tmp_path_factory, runtime):
    folder = tmp_path_factory.mktemp("runtime")

    @functools.cache
    def build(name):
        call("gcc", "-O1", *FLAGS, HERE / f"{name}.c", runtime, *LIBRARIES, "-o", folder / name)
        return folder / name

    return build


@pytest.mark.parametrize("threads", ["1", "2", "9"])
@pytest.mark.parametrize(("program", "case"), CASES)
def test_case(built, program, case, threads):
    assert call(built(program), case, env={"POLYLIFT_NUM_THREADS": threads}).stdout == "ok\n"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_builds_without_warnings(compiler, tmp_path):
    # Only gcc has warnings that come from its optimiser.
    clang = Toolchain.find().clang.command("-fsyntax-only")
    command = ["gcc", "-c"] if compiler == "gcc" else clang
    done = call(*command, "-O2", *FLAGS, *sorted(RUNTIME.glob("*.c")), cwd=tmp_path)
    assert done.stderr == ""


@pytest.mark.parametrize("language", [("gcc", "c", "c99"), ("g++", "c++", "c++11")], ids=str)
def test_headers_work_in_plain_files(language):
    compiler, name, standard = language
    headers = ["cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "cuda_profiler_api.h"]
    source = "".join(f"#include <{header}>\n" for header in headers)
    source += "cudaError_t f(void **p) { return cudaMalloc(p, sizeof(struct cudaDeviceProp)); }\n"
    flags = [*FLAGS[1:], f"-std={standard}", "-fsyntax-only"]
    assert call(compiler, *flags, "-x", name, "-", input=source).stderr == ""


@pytest.mark.parametrize(
    ("use", "feature"),
    [
        ("cudaIpcMemHandle_t handle;", "sharing memory"),
        ("cudaGraphicsResource_t resource;", "graphics interop"),
    ],
)
def test_missing_feature_is_named(use, feature):
    source = f"#include <cuda.h>\n#include <cuda_runtime.h>\n{use}\n"
    command = [*Toolchain.find().clang.command(), *FLAGS[1:], "-fsyntax-only", "-x", "c++", "-"]
    assert f"polylift does not support {feature}" in call(*command, input=source, status=1).stderr


def test_failed_assertion_is_printed_once_in_cudas_format(built):
    assert call(built("launches"), "errors_are_sticky").stderr == (
        "a.cu:12: void f(int): block: [5,0,0], thread: [3,2,1] Assertion `i < n` failed.\n"
    )


def test_embedded_launch_prints_no_failure(built):
    assert call(built("launches"), "embedded_failures_leave_no_trace").stderr == ""


@pytest.mark.parametrize("blocking", ["0", "1"])
def test_printf_waits_for_a_synchronisation(built, blocking):
    device = "-007 2.5 x tex 0x10000000000|3.14    |1 100%\n%n %y %\n"
    expected = f"{device}host\nok\n" if blocking == "1" else f"host\n{device}ok\n"
    done = call(built("launches"), "printing", env={"CUDA_LAUNCH_BLOCKING": blocking})
    assert done.stdout == expected


def test_missing_instructions_are_named(built):
    names = {
        "x86_64": ["avx", "avx2", "fma", "bmi2", "avx512f", "avx512vl", "sse4a", "xop", "fma4"],
        "aarch64": ["sha3", "sve", "sve2", "i8mm", "bf16", "cssc", "mops"],
    }[platform.machine()]
    present = set(Path("/proc/cpuinfo").read_text().split())
    missing = {name for name in names if name not in present}
    env = {"FEATURES": ",".join(["unheard-of", *names])}
    done = call(built("launches"), "missing_features", env=env, status=1 if missing else 0)
    assert set(re.findall(r"\w+", done.stderr)) & set(names) == missing


def test_pool_size_follows_the_affinity_mask(built):
    core = min(os.sched_getaffinity(0))
    done = call(
        built("launches"),
        "report_pool_size",
        env={"POLYLIFT_NUM_THREADS": ""},
        preexec_fn=lambda: os.sched_setaffinity(0, {core}),
    )
    assert done.stdout == "1\nok\n"


@pytest.mark.parametrize("value", ["0", "-2", "four", "3x"])
def test_bad_thread_count_is_an_error(built, value):
    env = {"POLYLIFT_NUM_THREADS": value}
    done = call(built("launches"), "report_pool_size", env=env, status=1)
    assert f"POLYLIFT_NUM_THREADS is '{value}'" in done.stderr


@pytest.mark.parametrize("host_has_runtime", [False, True])
def test_shared_objects_share_one_runtime(runtime, tmp_path, host_has_runtime):
    exports = tmp_path / "exports"
    exports.write_text("{ global: plugin_*; local: *; };")
    first, second, host = (tmp_path / name for name in ("first.so", "second.so", "host"))
    hiding = f"-Wl,--version-script={exports},--gc-sections,-Bsymbolic,-s"
    call("gcc", *FLAGS, "-shared", "-fPIC", hiding, HERE / "plugin.c", runtime, "-o", first)
    shutil.copy(first, second)
    own = ["-DHAS_RUNTIME", runtime] if host_has_runtime else []
    call("gcc", *FLAGS, HERE / "plugin_host.c", *own, *LIBRARIES, "-o", host)
    assert call(host, first, second, env={"POLYLIFT_NUM_THREADS": "3"}).stdout == "ok\n"
