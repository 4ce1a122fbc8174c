"""The vendors' headers, and the test doubles that are built against them."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from three_ways import PEERS

import polylift

HERE = Path(__file__).parent
RUNTIME = Path(polylift.__file__).parent / "runtime"
_HEADERS = {
    "cuda": (
        "cudaTypedefs.h",
        [*(Path(folder, "nvidia/cu13/include") for folder in sys.path), "/usr/local/cuda/include"],
        "pip install nvidia-cuda-runtime",
    ),
    "hip": (
        "hip/hip_runtime_api.h",
        [os.environ.get("POLYLIFT_TEST_HIP_INCLUDE", "/opt/rocm/include"), "/usr/include"],
        "apt install libamdhip64-dev, or set POLYLIFT_TEST_HIP_INCLUDE",
    ),
    "opencl": ("CL/cl.h", [PEERS / "pocl/include"], "benchmarks/install-peers"),
}
_DOUBLES = {
    "cuda": ("libcuda.so.1", ["cuda_double.c"]),
    "hip": ("libamdhip64.so.7", ["hip_double.c"]),
    "opencl": ("libOpenCL.so.1", ["coarse_opencl.c", "coarse_rest.c"]),
}


def _header_flags(vendor):
    name, folders, advice = _HEADERS[vendor]
    for folder in folders:
        if Path(folder, name).exists():
            return ["-isystem", str(folder), "-D__HIP_PLATFORM_AMD__"]
    pytest.skip(f"{name} is missing: {advice}")


def _gcc(*arguments, source=None):
    command = ["gcc", "-std=gnu11", "-Wall", "-Werror", *map(str, arguments)]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def vendors(tmp_path_factory):
    """`environment(name)` makes a process use a double, "pocl" or "coarse"."""

    @cache
    def double(vendor, *flags):
        folder, (name, sources) = tmp_path_factory.mktemp(vendor), _DOUBLES[vendor]
        own = ["-idirafter", RUNTIME / "include", "-iquote", RUNTIME, "-Wl,-Bsymbolic", *flags]
        sources = [HERE / source for source in sources]
        _gcc(*_header_flags(vendor), *own, "-shared", "-fPIC", *sources, "-o", folder / name)
        return folder

    def environment(name, *flags):
        if name in ("cuda", "hip"):
            return {"LD_LIBRARY_PATH": str(double(name, *flags))}
        _header_flags("opencl")
        found = {
            "OCL_ICD_VENDORS": str(PEERS / "pocl/etc/OpenCL/vendors"),
            "POCL_CACHE_DIR": os.environ["POLYLIFT_CACHE_DIR"] + "-pocl",
        }
        if name == "coarse":
            found["LD_LIBRARY_PATH"] = str(double("opencl"))
            found["COARSE_LOADER"] = str(PEERS / "pocl/lib/libOpenCL.so.1")
        return found

    return SimpleNamespace(
        runtime=RUNTIME, header_flags=_header_flags, gcc=_gcc, environment=environment
    )
