"""The commands, on the kinds of project and command line that users bring."""

import ctypes
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"

SCALE = """
namespace kernels {
__global__ void scale(float *x, float by, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= by;
}
}
extern "C" int scale_on_device(float *x, float by, int n) {
  kernels::scale<<<(n + 63) / 64, 64>>>(x, by, n);
  return cudaDeviceSynchronize();
}
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)


@pytest.fixture(scope="module")
def scale_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scale")
    write(folder, {"scale.cu": SCALE})
    return folder


def test_the_examples(polylift):
    assert polylift("run", EXAMPLES / "saxpy.cu").stdout.endswith(": 0 wrong\n")
    assert (
        "499500, expected 499500" in polylift("run", EXAMPLES / "reduction.cu", "--", 1000).stdout
    )
    assert b"NumPy agrees" in subprocess.check_output([sys.executable, EXAMPLES / "blur.py"])


def test_run_hands_over_arguments_streams_status_and_signals(polylift, tmp_path):
    source = r"""
        #include <signal.h>
        #include <stdio.h>
        int main(int argc, char **argv) {
          if (argc == 1) raise(SIGPIPE);
          for (int i = 0; i < argc; i++) printf("%s|", argv[i]);
          fputc(getchar(), stderr);
          return 42;
        }
    """
    write(tmp_path, {"echo.c": source})
    arguments = ["--help", "two words", "--traceback", "--"]
    done = polylift("run", "echo.c", "--", *arguments, cwd=tmp_path, input="x", status=42)
    assert (done.stdout, done.stderr) == ("echo|--help|two words|--traceback|--|", "x")
    polylift("run", "echo.c", cwd=tmp_path, status=-signal.SIGPIPE)


def test_a_makefile_written_for_nvcc(tmp_path):
    files = {
        "Makefile": (
            "FLAGS = -O3 -arch=sm_13 -lineinfo -Xcompiler -Wall -Xptxas -v -MMD -MP\n"
            "program: main.o scale.o offset.o fill.o\n\t$(NVCC) $^ -o $@ -lcudart -lcuda -lm\n"
            + "".join(f"%.o: %.{s}\n\t$(NVCC) $(FLAGS) -c $<\n" for s in ("cu", "cpp", "c"))
        ),
        "scale.cu": SCALE + "static __global__ void local(float *x) { *x = -1; }\n",
        "offset.cu": """
            static __global__ void local(float *x) {
            #ifdef __CUDA_ARCH__
              x[threadIdx.x] += __CUDA_ARCH__;
            #endif
            }
            void offset(float *x, int n) { local<<<1, n>>>(x); cudaDeviceSynchronize(); }
        """,
        "fill.c": """
            #include <cuda_runtime.h>
            float *fill(int n) {
              float *x;
              cudaMallocManaged((void **)&x, n * sizeof *x, cudaMemAttachGlobal);
              for (int i = 0; i < n; i++) x[i] = i;
              return x;
            }
        """,
        "project.h": 'extern "C" { float *fill(int); int scale_on_device(float *, float, int); }\n',
        "main.cpp": """
            #include <cuda_runtime.h>
            #include <iostream>
            #include "project.h"
            void offset(float *, int);
            int main() {
              float *x = fill(100);
              scale_on_device(x, 3, 100);
              offset(x, 100);
              std::cout << x[99];
              return cudaFree(x);
            }
        """,
    }
    write(tmp_path, files)
    compiler = Path(sys.executable).with_name("polylift-cc")
    subprocess.run(["make", "-j4", f"NVCC={compiler}"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "program"], env={}) == b"427"
    assert (tmp_path / "main.d").read_text() == "main.o: main.cpp \\\n  project.h\nproject.h:\n"


def test_a_shared_library(polylift, scale_folder, tmp_path):
    polylift("cc", "-shared", "scale.cu", "-o", tmp_path / "libscale.so", cwd=scale_folder)
    values = (ctypes.c_float * 3)(1, 2, 3)
    library = ctypes.CDLL(str(tmp_path / "libscale.so"))
    assert library.scale_on_device(values, ctypes.c_float(2), 3) == 0
    assert list(values) == [2, 4, 6]

    main = """
        #include <cuda_runtime.h>
        int scale_on_device(float *, float, int);
        int main(void) {
          float *x;
          cudaMallocHost((void **)&x, sizeof *x);
          *x = 5;
          scale_on_device(x, 7, 1);
          return *x;
        }
    """
    write(tmp_path, {"main.c": main})
    polylift("run", "main.c", "-L.", "-lscale", cwd=tmp_path, status=35)


def test_old_code_that_nvcc_accepts(polylift, tmp_path):
    source = """
        #include <stdio.h>
        #define FORMAT "%d"
        __device__ int store(int *x, int value) { *x = value; }
        __global__ void kernel(int *x, double d) {
          register int values[] = {d, 2};
          store(x, values[0] + values[1]);
        }
        int show(char *label, int value) throw(int) { printf("%s"FORMAT, label, value); }
        int main() {
          int *x;
          cudaMallocManaged(&x, sizeof *x);
          kernel<<<1, 1>>>(x, 3.5);
          cudaThreadSynchronize();
          show("x=", *x);
          puts(" done");
        }
    """
    write(tmp_path, {"old.cu": source, "older.c": "twice(x) { return abs(x) * 2; }\n"})
    done = polylift("run", "old.cu", "older.c", "-O0", "-g", "-G", cwd=tmp_path)
    assert done.stdout == "x=5 done\n"
    assert done.stderr.count("old.cu:9:") == 1  # both halves warn of the missing return


@pytest.mark.parametrize(("flags", "fused"), [([], True), (["-fmad=false"], False)])
def test_only_device_code_fuses_multiply_and_add(polylift, tmp_path, flags, fused):
    source = """
        __managed__ float value = 1 + 0x1p-12f;
        __host__ __device__ float residue(float x) { return x * x - (1 + 0x1p-11f); }
        __global__ void kernel() { value = residue(value); }
        int main() {
          printf("%a ", residue(value));
          kernel<<<1, 1>>>();
          cudaDeviceSynchronize();
          printf("%a", value);
        }
    """
    write(tmp_path, {"fma.cu": source})
    done = polylift("run", "fma.cu", "-march=native", *flags, cwd=tmp_path)
    assert done.stdout == ("0x0p+0 0x1p-24" if fused else "0x0p+0 0x0p+0")


def test_odd_file_names_byte_order_marks_and_line_ends(polylift, tmp_path):
    folder = tmp_path / os.fsdecode(b"a b#$,\xc3\xa9\xff")
    folder.mkdir()
    (folder / "v:1.h").write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n#define VALUE \\\r\n 7\r\n")
    (folder / "my 'k'.cu").write_bytes(
        b'\xef\xbb\xbf#include "v:1.h"\r\n__global__ void k() { printf("%d", VALUE); }\r\n'
        b"int main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }"
    )
    assert polylift("run", folder / "my 'k'.cu").stdout == "7"
    assert polylift("run", folder / "my 'k'.cu", "-v").stderr == ""


def test_preprocessing_and_make_rules(polylift, tmp_path):
    write(tmp_path, {"a.cpp": '#include "b c.h"\nint x = N + __CUDACC_VER_MAJOR__;\n', "b c.h": ""})
    assert "int x = 4 + 12;" in polylift("cc", "-E", "-xcu", "-DN=4", "a.cpp", cwd=tmp_path).stdout
    rule = polylift("cc", "-MM", "-MT", "out.o", "-x", "cu", "a.cpp", cwd=tmp_path).stdout
    assert rule == "out.o: a.cpp \\\n  b\\ c.h\n"


def test_emit(polylift, scale_folder, tmp_path):
    assert "scale" in polylift("cc", "scale.cu", "--emit=mlir", cwd=scale_folder).stdout
    polylift("cc", "scale.cu", "-o", tmp_path / "scale.ll", cwd=scale_folder)
    assert " x float>" in (tmp_path / "scale.ll").read_text()


@pytest.mark.parametrize(
    ("processor", "present", "absent"),
    [("haswell", "%ymm", "%zmm"), ("znver4", "%zmm", ".4s"), ("neoverse-n1", ".4s", "%ymm")],
)
def test_march_sets_the_vector_width(polylift, scale_folder, processor, present, absent):
    text = polylift("cc", "scale.cu", "--emit=asm", f"-march={processor}", cwd=scale_folder).stdout
    assert present in text
    assert absent not in text


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-user")
def test_a_binary_says_that_the_processor_is_too_old(polylift, tmp_path):
    polylift("cc", EXAMPLES / "saxpy.cu", "-march=haswell", "-o", tmp_path / "saxpy")
    command = ["qemu-x86_64", "-cpu", "Nehalem", tmp_path / "saxpy"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode > 0
    assert "avx2" in done.stderr


def test_print_pipeline_and_dump_after(polylift, scale_folder):
    passes = polylift("cc", "--print-pipeline").stdout.strip().split(",")
    compile_with = ["cc", "-c", "scale.cu", "-o", os.devnull]
    dumped = polylift(*compile_with, f"--dump-after={passes[0]}", cwd=scale_folder).stderr
    assert passes[0] in dumped
    assert "scale" in dumped
    done = polylift(*compile_with, "--dump-after=frob", cwd=scale_folder, status=2)
    assert "unknown pass 'frob'" in done.stderr
    assert passes[0] in done.stderr


def test_explain(polylift, scale_folder):
    text = polylift("explain", "scale.cu", cwd=scale_folder).stdout
    assert text.startswith("scale.cu:3: kernel kernels::scale: simd\n")
    (entry,) = json.loads(polylift("explain", "scale.cu", "--format=json", cwd=scale_folder).stdout)
    assert (entry["function"], entry["line"], entry["strategy"]) == ("kernels::scale", 3, "simd")
    for remark in entry["remarks"]:
        assert f"{remark['message']} [{remark['id']}]" in text
        assert 3 <= remark["line"] <= 6
    forced = polylift("explain", "scale.cu", "--cpu-strategy=fibers", cwd=scale_folder).stdout
    assert "kernels::scale: fibers" in forced


def test_doctor_and_help(polylift):
    report = polylift("doctor").stdout
    assert "clang version 22" in report
    assert "MISSING" not in report
    for command in ("run", "cc", "explain", "doctor"):
        assert f"  {command} " in polylift("--help").stdout
        assert polylift(command, "--help").stdout.startswith(f"usage: polylift {command}")


@pytest.mark.skipif(not any(Path("/usr/lib").glob("llvm-*/lib/libomp.so")), reason="needs libomp")
def test_openmp_in_host_code(polylift, tmp_path):
    source = """
        #include <omp.h>
        __global__ void add(int *total, int value) { atomicAdd(total, value); }
        int main() {
          int *total;
          cudaMallocManaged(&total, sizeof *total);
          *total = 0;
          #pragma omp parallel num_threads(3)
          add<<<1, 10>>>(total, omp_get_thread_num() + 1);
          cudaDeviceSynchronize();
          return *total;
        }
    """
    write(tmp_path, {"main.cu": source})
    polylift("run", "main.cu", "-Xcompiler", "-fopenmp", "-lgomp", cwd=tmp_path, status=60)


def test_device_code_links_across_files(polylift, tmp_path):
    files = {
        "twice.cu": "__device__ int base = 1;\n__device__ int twice(int x) { return 2 * x; }\n",
        "main.cu": """
            extern __device__ int base;
            __device__ int twice(int);
            __global__ void kernel() { printf("%d", base + twice(20)); }
            int main() { kernel<<<1, 1>>>(); return cudaDeviceSynchronize(); }
        """,
    }
    write(tmp_path, files)
    polylift("cc", "-dc", "main.cu", "twice.cu", cwd=tmp_path)
    polylift("cc", "-dlink", "main.o", "twice.o", "-o", "link.o", cwd=tmp_path)
    assert polylift("run", "main.o", "twice.o", "link.o", cwd=tmp_path).stdout == "41"


def test_a_function_of_another_file_may_have_the_name_of_an_intrinsic(polylift, tmp_path):
    declaration = 'extern "C" __device__ unsigned bitreverse(unsigned x, int bits)'
    (tmp_path / "bits.cu").write_text(declaration + " { return __brev(x) >> (32 - bits); }")
    (tmp_path / "main.cu").write_text(f"""
        {declaration};
        __global__ void show(unsigned x) {{ printf("%u", bitreverse(x, 3)); }}
        int main() {{ show<<<1, 1>>>(1); return cudaDeviceSynchronize(); }}
    """)
    assert polylift("run", "-rdc=true", "main.cu", "bits.cu", cwd=tmp_path).stdout == "4"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the flags are x86's")
@pytest.mark.parametrize("flag", ["-mavx2", "-march=haswell"])
def test_both_halves_see_the_macros_of_the_hosts_instructions(polylift, tmp_path, flag):
    (tmp_path / "main.cu").write_text("#ifndef __AVX2__\n#error\n#endif\n")
    assert polylift("cc", "-MM", "-Xcompiler", flag, "main.cu", cwd=tmp_path).stdout.split() == [
        "main.o:",
        "main.cu",
    ]
