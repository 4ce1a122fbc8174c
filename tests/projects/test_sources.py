"""Sources that were written for nvcc and gcc. Each program checks itself and prints `ok` last."""

import platform
from pathlib import Path

import pytest
from processes import output_of

from polylift import CompileError
from polylift.driver.linking import link
from polylift.driver.toolchain import Toolchain

FOLDER = Path(__file__).parent


def test_dialect(polylift):
    done = polylift("run", FOLDER / "dialect.cu", "-Dreal=float")
    assert done.stdout == "ok\n"
    assert "dialect.cu:18:" in done.stderr
    assert "only the other side can make this call" in done.stderr


def test_nvcc_accepts_the_dialect(nvidia_toolkit, tmp_path):
    output_of(
        nvidia_toolkit / "bin/nvcc", "-c", FOLDER / "dialect.cu", "-Dreal=float", cwd=tmp_path
    )


def test_an_old_standard_gives_way_to_libcudacxx(polylift, tmp_path):
    pytest.importorskip("nvidia.cu13")
    (tmp_path / "old.cu").write_text("""
        #include <cuda/std/type_traits>
        int main() { return cuda::std::rank<int[2][2][2]>::value; }""")
    polylift("run", tmp_path / "old.cu", "-std=c++11", status=3)


def test_a_tuple_keeps_its_old_member(polylift, tmp_path):
    pytest.importorskip("nvidia.cu13")
    (tmp_path / "old.cu").write_text("""
        #include <thrust/tuple.h>
        template <class Tuple> int last(const Tuple *all) { return all[1].template get<1>(); }
        int main() {
          thrust::tuple<int, int> pairs[] = {{2, 3}, {4, 5}}, first = pairs[0];
          return first.get<0>() * first.get<1>() + last(pairs);
        }""")
    polylift("run", tmp_path / "old.cu", status=11)


def test_the_standard_librarys_checks_run_in_kernels(polylift, tmp_path):
    (tmp_path / "k.cu").write_text("""
        #include <array>
        __global__ void k(int i) { std::array<int, 2>{}[i]; }
        int main() { return k<<<1, 1>>>(2), cudaDeviceSynchronize() == cudaErrorAssert; }""")
    done = polylift("run", "k.cu", "-D_GLIBCXX_ASSERTIONS", cwd=tmp_path, status=1)
    assert "Assertion `__n < this->size()` failed" in done.stderr


@pytest.mark.skipif(
    not any(Path("/usr/lib").glob("llvm-22/lib/clang/22/lib/*/libclang_rt.asan*")),
    reason="needs libclang-rt-22-dev",
)
def test_a_sanitizer_checks_host_code(polylift, tmp_path):
    (tmp_path / "past.c").write_text("""
        #include <stdlib.h>
        int main(int count, char **words) { return ((volatile char *)malloc(8))[7 + count]; }""")
    done = polylift("run", "past.c", "-fsanitize=address", cwd=tmp_path, status=1)
    assert "AddressSanitizer: heap-buffer-overflow" in done.stderr


def test_a_sanitizer_without_its_library_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "_LLVM_RESOURCES", tmp_path)
    with pytest.raises(CompileError, match=r"(?s)-fsanitize=thread needs.*apt install libclang-rt"):
        link.link(Toolchain.find(), ["-fsanitize=thread", "-lm"], {})


def test_flags_for_the_host_reach_every_reading_of_a_source(polylift, tmp_path):
    (tmp_path / "k.cu").write_text("""
        #ifdef _OPENMP
        #error OpenMP was turned off
        #endif
        __global__ void k() {}
        int main() { return 5; }""")
    polylift("run", "k.cu", "-Xcompiler", "-fopenmp,-fno-openmp", cwd=tmp_path, status=5)
    flag, macro = {
        "x86_64": ("-march=haswell", "__AVX2__"),
        "aarch64": ("-march=armv8.2-a", "__ARM_FEATURE_ATOMICS"),
    }[platform.machine()]
    (tmp_path / "f.c").write_text(f"int f(void) {{ return 41 + {macro}; }}")
    assert "arith.constant 42" in polylift("raise", "f.c", flag, cwd=tmp_path).stdout


def test_driver_api(polylift):
    assert polylift("run", FOLDER / "driver_api.cu", "-lcuda").stdout == "ok\n"


def test_openmp(polylift, tmp_path):
    output_of("gcc", "-fopenmp", "-fPIC", "-c", FOLDER / "openmp_gcc.c", cwd=tmp_path)
    sources = (FOLDER / "openmp.cu", tmp_path / "openmp_gcc.o")
    done = polylift("run", *sources, "-Xcompiler", "-fopenmp", env={"OMP_WAIT_POLICY": "passive"})
    assert done.stdout == "ok\n"


@pytest.mark.skipif(not any(Path("/usr/lib").glob("llvm-*/lib/libomp.so")), reason="needs libomp")
def test_what_needs_llvms_openmp_says_so(polylift, tmp_path):
    (tmp_path / "sum.c").write_text("""
        int main(void) {
          int sum = 0;
        #pragma omp parallel num_threads(2)
        #pragma omp single
        #pragma omp taskloop reduction(+ : sum)
          for (int i = 0; i < 10; i++) sum += i;
          return sum;
        }""")
    refused = polylift("run", "sum.c", "-fopenmp", cwd=tmp_path, status=1)
    assert "task reductions" in refused.stderr
    assert "-fopenmp=libomp" in refused.stderr
    polylift("run", "sum.c", "-fopenmp=libomp", cwd=tmp_path, status=45)


def test_gcc_compiles_what_only_it_accepts(polylift, tmp_path):
    (tmp_path / "nested.c").write_text(
        "int add(int x) { int f(int y) { return x + y; } return f(N); }"
    )
    (tmp_path / "main.cpp").write_text("""
        #include <cuda_runtime.h>
        extern "C" int add(int);
        int main() {
          const int one = 1;
          int *loose = &one, devices;
          cudaGetDeviceCount(&devices);
          return add(*loose + devices);
        }""")
    sources = ("nested.c", "main.cpp", "-DN=5")
    done = polylift("run", *sources, "-Xcompiler", "-fpermissive", cwd=tmp_path, status=7)
    assert "nested.c: note: clang refused this, so gcc compiled it" in done.stderr
    assert "main.cpp:6:16: error" in polylift("run", *sources, cwd=tmp_path, status=1).stderr
