"""Coarsened kernels give the answers of plain host loops, and say what they take of a GPU."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from three_ways import driver_environment

import polylift as package
from polylift.driver.gpu.resources import Usage, occupancy
from polylift.driver.gpu.vendor_tools import find_ptxas
from polylift.gpu_target import GpuTarget

KERNELS = Path(__file__).with_name("kernels.cu")
FACTORS = ("--coarsen-threads=3", "--coarsen-blocks=2")
TILE = """
__global__ void __launch_bounds__(128) tile(const float *in, float *out) {
  __shared__ float own[3000];
  own[threadIdx.x] = in[blockIdx.x * 128 + threadIdx.x];
  __syncthreads();
  out[blockIdx.x * 128 + threadIdx.x] = own[(int)in[0]];
}
"""
REVERSE = """
kernel void reverse(global const int *in, global int *out) {
  local int own[48];
  own[get_local_id(0)] = abs(in[get_global_id(0)]);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] += own[get_local_size(0) - 1 - get_local_id(0)] + get_num_groups(0);
}
"""


@pytest.fixture
def _opencl(monkeypatch):
    for name, value in driver_environment().items():
        monkeypatch.setenv(name, str(value))


@pytest.mark.usefixtures("_opencl")
def test_on_an_opencl_device(polylift, tmp_path):
    profile = tmp_path / "profile"
    done = polylift("run", KERNELS, "--target=spirv64", *FACTORS, env={"POLYLIFT_PROFILE": profile})
    assert done.stdout == "ok\n"
    assert re.search(r"cu:\d+:\d+: remark: threads are not coarsened: it prints", done.stderr)
    assert "blocks are not coarsened: this loop may wait for another thread" in done.stderr
    assert "this warp operation may name lanes that have returned" in done.stderr
    coarsened = defaultdict(str)
    for line in profile.read_text().splitlines():
        symbol, _, taken, *_ = line.split()
        coarsened[re.sub(r"_Z\d+|PK.*", "", symbol)] += taken
    # Not a grid of one block, nor a block of 35 threads.
    rows = dict.fromkeys(("scale", "strided", "early", "uneven", "histogram"), "0110")
    warps = {"warp_sums": "011", "leavers": "0", "top_row": "10"}
    assert coarsened == rows | warps | {"product": "1", "tiled": "1"}


def test_on_the_cpu(polylift):
    done = polylift("run", KERNELS, "-DFEW_KERNELS", *FACTORS)
    assert done.stdout == "ok\n"
    assert "blocks are not coarsened" not in done.stderr


@pytest.mark.usefixtures("_opencl")
def test_opencl_source():
    module = package.compile(code=REVERSE, language="opencl", options=FACTORS, target="spirv64")
    assert b"reverse__coarse" in module.emit("spirv")
    given = -np.arange(5 * 48, dtype=np.int32)
    out = np.zeros_like(given)
    module["reverse"]((5,), (48,), (given, out))
    assert out.tolist() == (5 - given.reshape(5, 48)[:, ::-1]).ravel().tolist()


def explained(polylift, path, target):
    path.write_text(TILE)
    flags = (f"--target={target}", "-arch=sm_80", "--coarsen-blocks=2")
    (kernel,) = json.loads(polylift("explain", path, *flags, "--format=json").stdout)
    assert [each["usage"]["shared_bytes"] for each in kernel["resources"]] == [12000, 24000]
    return kernel["resources"], flags


def test_nvidia_resources(polylift, tmp_path):
    if not (ptxas := find_ptxas()):
        pytest.skip("ptxas is missing")
    found, flags = explained(polylift, tmp_path / "tile.cu", "sm_80")
    polylift("cc", "tile.cu", *flags, "-o", "tile.ptx", cwd=tmp_path)
    command = [ptxas, "-v", "-arch=sm_80", "tile.ptx"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    counts = sorted(map(int, re.findall(r"Used (\d+) registers", said)))
    assert sorted(each["usage"]["registers"] for each in found) == counts
    # 164 KiB hold 12 and 6 blocks of 4 warps, with the driver's KiB for each.
    assert [each["occupancy"] for each in found] == [48 / 64, 24 / 64]


def test_amd_resources(polylift, tmp_path):
    found, _ = explained(polylift, tmp_path / "tile.cu", "gfx90a")
    # 64 KiB hold 5 and 2 blocks of 2 waves.
    assert [each["occupancy"] for each in found] == [10 / 32, 4 / 32]


@pytest.mark.parametrize(
    ("chip", "registers", "threads", "warps"),
    [
        ("gfx906", 84, 64, 12 / 40),
        ("gfx942", 128, 256, 16 / 32),
    ],
)
def test_amd_occupancy(chip, registers, threads, warps):
    assert occupancy(GpuTarget(chip), Usage(registers, 0, 0), threads) == warps
