"""Find the vendors' files that some outputs need. One that is missing is an error."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from polylift import processes
from polylift.diagnostics import CompileError, InternalError, Location
from polylift.driver.dependencies import status
from polylift.driver.toolchain import scratch_folder
from polylift.frontend.clang import embedded_tool, run_tool
from polylift.gpu_target import GpuTarget

INSTALL_PTXAS = "install it: pip install nvidia-cuda-nvcc"
INSTALL_LIBDEVICE = "install it: pip install nvidia-nvvm"
INSTALL_OCML = "install it: apt install 'rocm-device-libs*'"  # some releases add a version

_NVIDIA_WHEELS = ("nvidia/cu13", "nvidia/cuda_nvcc")
_OCML = ("amdgcn/bitcode/ocml.bc", "lib/amdgcn/bitcode/ocml.bc", "lib/*/amdgcn/bitcode/ocml.bc")
_VERSIONED_OCML = "lib/llvm*/lib/clang/*/amdgcn/bitcode/ocml.bc"


def _cuda_folders() -> Iterator[Path]:
    if only := os.environ.get("POLYLIFT_CUDA_PATH"):
        yield Path(only)
        return
    yield from (Path(folder, wheel) for wheel in _NVIDIA_WHEELS for folder in sys.path if folder)
    yield from map(Path, filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH"))))
    if program := shutil.which("ptxas"):
        yield Path(program).resolve().parents[1]
    yield from map(Path, ("/usr/local/cuda", "/usr/lib/cuda", "/usr/lib/nvidia-cuda-toolkit"))


def _first(folders: Iterable[Path], *patterns: str) -> str:
    found = (path for f in folders for pattern in patterns for path in sorted(f.glob(pattern)))
    return str(next(found, ""))


def find_ptxas() -> str:
    """Its path, or nothing; and so for the others."""
    on_path = "" if os.environ.get("POLYLIFT_CUDA_PATH") else shutil.which("ptxas")
    return _first(_cuda_folders(), "bin/ptxas") or on_path or ""


def find_libdevice() -> str:
    return _first(_cuda_folders(), "nvvm/libdevice/libdevice.10.bc", "libdevice/libdevice.10.bc")


def find_library(name: str, first: Iterable[str] = ()) -> str:
    """One of NVIDIA's, such as cublas. Stubs and a polylift toolkit's scripts have no version."""
    file = f"lib{name}.so.*"
    if found := _first(map(Path, first), file):
        return found
    folders = [*_cuda_folders()]
    if not os.environ.get("POLYLIFT_CUDA_PATH"):
        wheel = name.removesuffix("Lt")
        folders += [*(Path(folder, "nvidia", wheel) for folder in sys.path if folder), Path("/usr")]
    return _first(folders, f"lib64/{file}", f"lib/{file}", f"lib/*-linux-gnu/{file}")


def find_ocml() -> str:
    only = os.environ.get("POLYLIFT_ROCM_PATH")
    folders = [only] if only else [os.environ.get("ROCM_PATH"), "/opt/rocm", sys.prefix, "/usr"]
    return _first(map(Path, filter(None, folders)), *_OCML, _VERSIONED_OCML)


@dataclass(frozen=True)
class GpuTools:
    """What was found for one target. Its `identity` is part of cache keys."""

    target: GpuTarget
    math: str = ""
    ptxas: str = ""

    @staticmethod
    def find(target: GpuTarget) -> GpuTools:
        if target.vendor == "nvidia":
            return GpuTools(target, find_libdevice(), find_ptxas())
        return GpuTools(target, find_ocml() if target.vendor == "amd" else "")

    @property
    def identity(self) -> object:
        return [(path, status(path)) for path in (self.math, self.ptxas) if path]

    def math_library(self, function: str, place: Location | None) -> bytes:
        """The vendor's bitcode, for a call of `function` at `place`."""
        if self.math:
            return Path(self.math).read_bytes()
        nvidia = self.target.vendor == "nvidia"
        library = "NVIDIA's libdevice" if nvidia else "AMD's device library"
        message = f"'{function}' on {self.target.chip} needs {library}, which was not found"
        raise CompileError.at(place, message, INSTALL_LIBDEVICE if nvidia else INSTALL_OCML)

    def assemble(self, ptx: bytes, *flags: str) -> tuple[bytes, str]:
        """The cubin, and what ptxas said."""
        if not self.ptxas:
            raise CompileError.at(None, "a cubin needs ptxas, which was not found", INSTALL_PTXAS)
        with scratch_folder() as scratch:
            (scratch / "kernels.ptx").write_bytes(ptx)
            command = [
                self.ptxas,
                f"-arch={self.target.chip}",
                *flags,
                "kernels.ptx",
                "-o",
                "cubin",
            ]
            done = processes.run(command, scratch)
            said = (done.stdout + done.stderr).decode(errors="replace")
            if done.returncode == 0:
                return (scratch / "cubin").read_bytes(), said
        message = f"{self.ptxas} refused the code for {self.target.chip}\n{said.rstrip()}"
        raise CompileError.at(None, message, "its line numbers are those of --emit=ptx")


def link_code_object(code: bytes) -> bytes:
    """What HIP loads, from an AMDGPU object."""
    with scratch_folder() as scratch:
        given, made = scratch / "kernels.o", scratch / "kernels.hsaco"
        given.write_bytes(code)
        flags = ("-shared", "--no-undefined", "--threads=1", str(given), "-o", str(made))
        outcome = run_tool([*embedded_tool("ld.lld"), *flags])
        if not outcome.succeeded:
            raise InternalError(f"the code object does not link\n{outcome.messages}")
        return made.read_bytes()
