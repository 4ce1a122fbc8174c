"""CUB, Thrust and libcu++, from NVIDIA's wheel."""

from pathlib import Path

import pytest

from polylift import CompileError
from polylift.driver.gpu.vendor_tools import INSTALL_PTXAS, find_ptxas
from polylift.driver.toolchain import machine_triple
from polylift.frontend import cccl
from polylift.frontend.clang import Clang, check, find_clang, run_tool

needs_wheel = pytest.mark.skipif(not cccl.cccl_folder(), reason=f"CCCL is missing; {cccl.INSTALL}")


def preprocess(folder, header, *flags):
    (source := folder / "uses.cpp").write_text(f"#include <{header}>\n")
    command = Clang(find_clang(), machine_triple()).source_command("c++")
    return run_tool([*command, *flags, "-E", str(source)])


@needs_wheel
def test_algorithms_give_the_standard_librarys_results(polylift):
    assert polylift("run", Path(__file__).parent / "program.cu").stdout == "ok\n"


@needs_wheel
@pytest.mark.skipif(not find_ptxas(), reason=f"ptxas is missing; {INSTALL_PTXAS}")
def test_cub_assembles_for_nvidia(polylift, tmp_path):
    source = Path(__file__).parent / "cub.cuh"
    polylift("cc", "-x", "cu", "--target=sm_90", source, "-o", tmp_path / "k.cubin")
    assert b"DeviceSegmentedReduceKernel" in (tmp_path / "k.cubin").read_bytes()


@needs_wheel
def test_an_older_standard_gives_way_to_the_one_that_cccl_needs(polylift, tmp_path):
    (tmp_path / "old.cu").write_text(
        "#include <cuda/std/version>\n__global__ void k(long *x) { *x = __cplusplus; }\n"
    )
    for command in (["cc", "-E"], ["cc", "--emit=mlir"], ["raise"]):
        assert "201703" in polylift(*command, "-std=c++14", "old.cu", cwd=tmp_path).stdout


def test_without_the_wheel_the_error_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(cccl, "cccl_folder", lambda: None)
    with pytest.raises(CompileError, match=r"(?s)part of Thrust.*pip install 'nvidia-cuda-cccl"):
        check(preprocess(tmp_path, "thrust/sort.h"))
