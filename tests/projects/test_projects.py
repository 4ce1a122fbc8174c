"""Build a project as its authors would with nvcc, pointing only the build at polylift."""

import os
import shutil
from pathlib import Path

import pytest
from processes import output_of

HEAT = Path(__file__).parent / "heat"
# Four steps of (1, 2, 1) / 4 leave 256 * C(8, 4) / 4^4 in the middle of 100 cells.
HEAT_OUTPUT = "updated 400, peak 70, teams of 2 and 3\n"


def build_with_make(folder, toolkit):
    shutil.copytree(HEAT, folder, dirs_exist_ok=True)
    output_of("make", f"CUDA_HOME={toolkit}", cwd=folder)


def build_with_cmake(folder, toolkit):
    output_of("cmake", "-S", HEAT, "-B", folder, f"-DCMAKE_CUDA_COMPILER={toolkit}/bin/nvcc")
    output_of("cmake", "--build", folder)


def needing(program, build):
    absent = pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")
    return pytest.param(build, marks=absent, id=program)


BUILDS = pytest.mark.parametrize(
    "build", [needing("make", build_with_make), needing("cmake", build_with_cmake)]
)


@pytest.fixture(scope="module")
def toolkit(polylift, tmp_path_factory):
    done = polylift("toolkit", tmp_path_factory.mktemp("toolkit"), "-DANSWER=42")
    return Path(done.stdout.strip())


@BUILDS
def test_project(build, toolkit, tmp_path):
    build(tmp_path, toolkit)
    assert output_of(tmp_path / "heat") == HEAT_OUTPUT
    assert str(toolkit) not in output_of("ldd", tmp_path / "heat")


@BUILDS
def test_nvcc_builds_the_same_project(build, nvidia_toolkit, tmp_path):
    build(tmp_path, nvidia_toolkit)
    assert b".nv_fatbin" in (tmp_path / "heat").read_bytes()


def test_gcc_may_keep_nvidias_headers_and_library(polylift, nvidia_toolkit, tmp_path):
    """As after `make NVCC=polylift-cc`, on a machine that has NVIDIA's toolkit."""
    (tmp_path / "main.c").write_text("""
        #include <cuda_runtime_api.h>
        #include <stdio.h>
        int twice(int);
        int main(void) {
          struct cudaDeviceProp p;
          cudaGetDeviceProperties(&p, 0);
          printf("%d %d %d %d %zu %d", twice(21), p.warpSize, p.major, p.maxThreadsDim[2],
                 p.sharedMemPerBlockOptin / 1024, p.memoryPoolsSupported);
        }""")
    (tmp_path / "twice.cu").write_text("""
        __managed__ int value;
        __global__ void kernel() { value *= 2; }
        extern "C" int twice(int x) {
          value = x;
          kernel<<<1, 1>>>();
          return cudaDeviceSynchronize() + value;
        }""")
    polylift("cc", "-c", "twice.cu", cwd=tmp_path)
    folders = (f"-I{nvidia_toolkit}/include", f"-L{nvidia_toolkit}/lib64")
    output_of("gcc", "main.c", "twice.o", *folders, "-lcudart_static", "-lm", cwd=tmp_path)
    assert output_of(tmp_path / "a.out") == "42 32 8 64 163 1"


def test_toolkit_leaves_other_folders_alone(polylift, tmp_path):
    (tmp_path / "notes").touch()
    assert "is not empty" in polylift("toolkit", tmp_path, status=2).stderr
    assert os.listdir(tmp_path) == ["notes"]


def test_toolkit_passes_its_options_on(toolkit, tmp_path):
    (tmp_path / "text.c").write_text("ANSWER")
    assert output_of(toolkit / "bin/nvcc", "-E", tmp_path / "text.c").split()[-1] == "42"
