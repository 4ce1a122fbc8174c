"""Half precision, textures, groups, graphs and the rest. Each program checks itself."""

import json
import platform
import re
import subprocess
from pathlib import Path

import pytest
from processes import call
from three_ways import QUICK_PEER, driver_environment

from polylift.driver.linking.runtime_parts import PARTS
from polylift.frontend.clang import INCLUDE_FOLDER, RUNTIME_FOLDER

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "name", ["textures", "groups", "graphs", "children", "matrices", "functions"]
)
def test_on_the_cpu(polylift, name):
    assert polylift("run", HERE / f"{name}.cu").stdout == "ok\n"


def test_what_programs_take_for_granted(polylift):
    oldest = ["-march=x86-64"] if platform.machine() == "x86_64" else []
    assert polylift("run", HERE / "habits.cu", *oldest).stdout == "ok\n"


def test_a_kernel_with_clusters_is_refused_by_name(polylift, tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void __cluster_dims__(2, 1, 1) k() {}")
    said = polylift("cc", "-c", "k.cu", cwd=tmp_path, status=1).stderr
    assert said.startswith("k.cu:1:17: error: polylift does not support clusters")


def test_short_floats_give_nvccs_bits(polylift):
    """The digests are what nvcc 13.0's build prints when it is given an argument."""
    done = polylift("run", HERE / "short_floats.cu", "--cpu-strategy=simd")
    assert done.stdout == (HERE / "short_floats.txt").read_text()


@pytest.mark.parametrize("threads", [1, 3])
def test_grids_of_any_size_synchronise(polylift, threads):
    done = polylift("run", HERE / "grids.cu", "--", "fail", env={"POLYLIFT_NUM_THREADS": threads})
    assert done.stdout == "ok\n"
    assert "was not launched by cudaLaunchCooperativeKernel" in done.stderr


def test_an_object_carries_the_parts_that_it_uses(polylift, tmp_path):
    polylift("cc", "-c", HERE / "texture_references.cu", "-o", tmp_path / "references.o")
    subprocess.run(["g++", "references.o", "-o", "program"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "program", text=True) == "ok\n"


def test_calls_for_profilers_are_accepted(polylift, tmp_path):
    (tmp_path / "marks.cpp").write_text("""
    #include <cuda_profiler_api.h>
    #include <nvToolsExtCudaRt.h>
    #include <nvtx3/nvtx3.hpp>
    int main() {
      NVTX3_FUNC_RANGE();
      nvtx3::scoped_range range{"all", nvtx3::rgb{1, 2, 3}};
      nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
      event.message.ascii = "part";
      nvtxRangePushEx(&event);
      nvtxNameCudaStreamA(cudaStreamPerThread, "own");
      nvtxRangePop();
      return cudaProfilerStart() || cudaProfilerStop() ? 1 : 7;
    }""")
    assert (
        polylift("run", "marks.cpp", "-Wall", "-lnvToolsExt", cwd=tmp_path, status=7).stderr == ""
    )


def test_parts_of_the_runtime_build_without_warnings():
    sources = [path for part in PARTS for path in (RUNTIME_FOLDER / part.folder).glob("*.c")]
    flags = ("-std=gnu11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{INCLUDE_FOLDER}")
    subprocess.run(["gcc", *flags, *sources], check=True)


def test_common_forms_are_vectorised_without_gathers(polylift, tmp_path):
    (tmp_path / "k.cu").write_text("""
    #include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    #include <cuda_fp16.h>
    namespace cg = cooperative_groups;
    __global__ void halves(half *y, half a) { y[threadIdx.x] = __hfma(a, y[threadIdx.x], a); }
    __global__ void rounded(float *y, const float *x, float shift) {
      y[threadIdx.x] = x[(int)((int)threadIdx.x + shift)];
    }
    __global__ void fetch(float *y, cudaTextureObject_t x) {
      y[threadIdx.x] = tex2D<float>(x, threadIdx.x, blockIdx.x);
    }
    __global__ void strided(float *x, int n) {
      cg::grid_group grid = cg::this_grid();
      float sum = 0;
      for (int i = grid.thread_rank(); i < n; i += grid.size()) sum += x[i];
      grid.sync();
      x[threadIdx.x] = cg::reduce(cg::tiled_partition<32>(cg::this_thread_block()), sum,
                                  cg::plus<float>());
    }""")
    kernels = json.loads(polylift("explain", "k.cu", "--format=json", cwd=tmp_path).stdout)
    assert [kernel["strategy"] for kernel in kernels] == ["simd"] * 4
    gathering = {k["function"] for k in kernels for r in k["remarks"] if r["id"] == "gather"}
    assert gathering <= {"fetch"}  # for the modes that filter


@pytest.mark.parametrize("name", ["textures", "texture_references", "groups", "graphs"])
def test_on_spirv(polylift, name):
    done = polylift(
        "run", "--target=spirv64", HERE / f"{name}.cu", env=driver_environment(QUICK_PEER)
    )
    assert done.stdout == "ok\n"


@pytest.mark.parametrize(
    ("target", "output", "name"),
    [
        ("sm_90", "cubin", "grids"),
        ("sm_90", "cubin", "texture_references"),
        ("gfx942", "hsaco", "grids"),
        ("gfx942", "hsaco", "texture_references"),
    ],
)
def test_builds_for_a_gpu(polylift, tmp_path, target, output, name):
    polylift("cc", f"--target={target}", HERE / f"{name}.cu", "-o", tmp_path / f"k.{output}")
    assert (tmp_path / f"k.{output}").read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("target", "name", "message"),
    [("spirv64", "grids", "grid-wide synchronisation"), ("sm_90", "children", "only on the CPU")],
)
def test_what_a_target_lacks_is_one_located_error(polylift, tmp_path, target, name, message):
    flags = (f"--target={target}", "-o", tmp_path / "program")
    said = polylift("cc", *flags, f"{name}.cu", cwd=HERE, status=1).stderr
    assert re.match(rf"{name}\.cu:\d+:\d+: error: .*{message}", said)
    assert said.count("error:") == 1


@pytest.mark.parametrize("name", ["textures", "groups", "grids", "graphs", "children", "matrices"])
def test_nvcc_accepts_the_program(nvidia_toolkit, tmp_path, name):
    flags = ("-arch=sm_80", "-rdc=true", "-w", "-ptx")
    call(nvidia_toolkit / "bin/nvcc", *flags, HERE / f"{name}.cu", cwd=tmp_path)
