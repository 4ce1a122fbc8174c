"""Sparse kernels for GPUs: run through SPIR-V, and assembled for the others."""

import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from processes import mlir_opt, mlir_tool, output_of
from three_ways import driver_environment

from polylift import CompileError, LaunchError, sparse

SPMV = "y(i) = A(i,j) * x(j)", {"A": "csr"}
EXPRESSIONS = [
    SPMV,
    ("Y(i,k) = A(i,j) * X(j,k)", {"A": "csc"}),
    ("M(i,r) = T(i,j,k) * U(j,r) * V(k,r)", {"T": "csf"}),
    ("S(i,j) = A(i,j) * U(i,k) * V(j,k)", {"A": "csr", "S": "csr"}),
]


def test_kernels_run_through_spirv():
    command = [sys.executable, Path(__file__).with_name("gpu_user.py"), "spirv64"]
    assert output_of(*command, env=driver_environment()) == "all agree\n"


@pytest.mark.parametrize(("text", "formats"), EXPRESSIONS)
def test_ptx_passes_ptxas(text, formats):
    long_form = {"gpu_triple": "nvptx64-nvidia-cuda", "gpu_chip": "sm_80", "gpu_features": "+ptx80"}
    assert sparse.compile(text, formats, **long_form).emit("cubin").startswith(b"\x7fELF")


def test_amd_code_links():
    assert sparse.compile(*EXPRESSIONS[1], target="gfx942").emit("hsaco").startswith(b"\x7fELF")


def test_gpu_code_is_made_only_on_request():
    on_cpu, on_gpu = (sparse.compile(*SPMV, target=t).emit("mlir") for t in (None, "sm_80"))
    assert "gpu" not in on_cpu
    assert all(name in on_gpu for name in ("gpu.module", "gpu.func", "gpu.launch_func"))
    mlir_tool("mlir-opt", on_gpu)
    mlir_opt(on_cpu)


def test_what_cannot_be_mapped_is_an_error():
    with pytest.raises(CompileError, match="csr result with a pattern of its own"):
        sparse.compile("C(i,j) = A(i,k) * B(k,j)", dict.fromkeys("ABC", "csr"), target="sm_80")


def test_without_a_driver_nothing_runs():
    if Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has a GPU")
    with pytest.raises(LaunchError, match="libcuda"):
        sparse.compile(*SPMV, target="sm_80")(sp.eye_array(3, format="csr"), np.ones(3))
