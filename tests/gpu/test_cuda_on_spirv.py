"""Run the CUDA test programs through SPIR-V on an OpenCL driver. Each checks itself."""

import re
from pathlib import Path

import pytest
from three_ways import QUICK_PEER, driver_environment, spirv_tool

FOLDER = Path(__file__).parents[1] / "programs"
PROGRAMS = {str(path.relative_to(FOLDER))[:-3]: path for path in sorted(FOLDER.rglob("*.cu"))}
REFUSED = {
    "cases/host_and_device_bodies": "recursion",
    "device/library": "a call through a pointer",
    "language/calls": "recursion",
    "language/local_arrays": "recursion",
    "language/memory_spaces": "recursion",
}
# Its block needs 16 MB of private memory, which only PoCL can be given.
TOO_LARGE = "cases/large_local_array"
RUN = [name for name in PROGRAMS if name not in REFUSED and name != TOO_LARGE]
# A driver's time grows faster than the number of copies, so the long programs get fewer.
FACTORS = {"device": (2, 1), "language": (2, 2)}


def run(polylift, path, *flags, peer=QUICK_PEER, status=0):
    environment = driver_environment(peer)
    return polylift("run", "--target=spirv64", path, *flags, env=environment, status=status)


@pytest.mark.parametrize("name", RUN)
def test_program(polylift, name):
    assert run(polylift, PROGRAMS[name]).stdout.splitlines()[-1:] == ["ok"]


@pytest.mark.parametrize("name", RUN)
def test_coarsened_program(polylift, name):
    threads, blocks = FACTORS.get(PROGRAMS[name].parent.name, (2, 3))
    done = run(
        polylift, PROGRAMS[name], f"--coarsen-threads={threads}", f"--coarsen-blocks={blocks}"
    )
    assert done.stdout.splitlines()[-1:] == ["ok"]


def test_large_private_arrays(polylift):
    for flags in ((), ("--coarsen-threads=2", "--coarsen-blocks=2")):
        assert run(polylift, PROGRAMS[TOO_LARGE], *flags, peer="pocl").stdout == "ok\n"
    if QUICK_PEER == "intel":
        refusal = run(polylift, PROGRAMS[TOO_LARGE], status=1).stderr
        assert "each thread has 16384 bytes of local arrays" in refusal


@pytest.mark.parametrize("name", REFUSED)
def test_what_spirv_cannot_express_is_a_located_error(polylift, tmp_path, name):
    done = polylift("cc", "--target=spirv64", PROGRAMS[name], "-o", tmp_path / "k.spv", status=1)
    assert re.search(rf"\.cu:\d+:\d+: error: {REFUSED[name]} is not supported", done.stderr)


def test_a_function_that_returns_a_struct_knows_its_thread(polylift, tmp_path):
    """Intel's vectoriser, which the other tests turn off, loses it if SPIR-V returns the struct."""
    source = tmp_path / "pair.cu"
    source.write_text(r"""
    #include <cstdio>
    __device__ __noinline__ int2 pair(int x) { return make_int2(threadIdx.x, x * x); }
    __global__ void sums(int *out) {
      int2 both = pair(threadIdx.x);
      out[threadIdx.x] = both.x + both.y;
    }
    int main() {
      int *out;
      cudaMallocManaged(&out, 4 * 32);
      sums<<<1, 32>>>(out);
      cudaDeviceSynchronize();
      for (int t = 0; t < 32; t++) printf("%d ", out[t]);
    }""")
    environment = driver_environment(QUICK_PEER, optimising=True)
    printed = polylift("run", "--target=spirv64", source, env=environment).stdout
    assert printed.split() == [str(t + t * t) for t in range(32)]


def test_services_and_warps_on_pocl(polylift, tmp_path):
    source = tmp_path / "services.cu"
    source.write_text(r"""
    #include <cassert>
    #include <cstdio>
    __device__ __noinline__ int total(const int *p, int n) { assert(p); return p[0] + p[n - 1]; }
    __global__ void together(bool loud) {
      int first = __shfl_xor_sync(~0u, threadIdx.x, 1), second = __shfl_xor_sync(~0u, 2 * first, 2);
      if (loud && threadIdx.x == 33) printf("%d %d\n", first, second);
    }
    __global__ void apart(int n) {
      if (threadIdx.x >= n) return;
      long long start = clock64();
      int *own = (int *)malloc(4 * n);
      memset(own, threadIdx.x, 4 * n);
      int sum = __reduce_add_sync(~0u, total(own, n) & 255);
      free(own);
      __syncthreads();
      if (threadIdx.x == 32) printf("%s %d %d %.1f\n", "sum", sum, clock64() > start, 0.5);
    }
    __global__ void edges(const int *row, int *out) { *out = row[-8192] | row[(1 << 20) + 8192]; }
    int main() {
      int *row;
      cudaMalloc(&row, 4 << 20);
      edges<<<1, 1>>>(row, row);
      together<<<1, 64>>>(true);
      apart<<<1, 64>>>(35);
      return cudaDeviceSynchronize();
    }""")
    assert run(polylift, source, peer="pocl").stdout == "32 68\nsum 198 1 0.5\n"
    polylift("cc", "--target=spirv64", source, "-o", tmp_path / "k.spv")
    spirv_tool("spirv-val", (tmp_path / "k.spv").read_bytes())
