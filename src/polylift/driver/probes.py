"""Look for each thing that builds need. A probe describes what it found, or raises an Error."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from importlib import metadata

from polylift.diagnostics import CompileError
from polylift.driver.gpu import vendor_tools
from polylift.driver.linking import link, openmp
from polylift.driver.linking.libraries import (
    gpu_runtime_object,
    runtime_object,
)
from polylift.driver.toolchain import Toolchain, scratch_folder
from polylift.frontend.clang import (
    DEVELOPMENT_FILES_NOTE,
    RUNTIME_FOLDER,
    check,
    embedded_tool,
    find_clang,
    run_tool,
)
from polylift.frontend.fortran.flang import find_flang
from polylift.frontend.opencl.flags import STANDARDS, opencl_command
from polylift.gpu_target import AMD_CHIPS, NVIDIA_CHIPS

Probe = Callable[[], str]

_VECTOR_EXTENSIONS = {"+avx512f": "AVX-512", "+avx2": "AVX2", "+neon": "NEON", "+sse2": "SSE2"}
_DRIVER_SECONDS = 60
_DEVICE_PROBE = """\
#include <stdio.h>
#include "embed.h"
#include "gpu/embed.h"
int main(void) {
  char text[512];
  int error = __polylift_rt_gpu_describe(TARGET, text, sizeof text);
  fputs(error ? __polylift_rt_error_text() : text, stdout);
  return error != 0;
}
"""


def _package(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        raise CompileError(f"install it: pip install {name}") from None


def _tool(command: tuple[str, ...]) -> str:
    version = run_tool([*command, "--version"]).output.decode(errors="replace").partition("\n")[0]
    return f"{version.partition(' (')[0]} ({command[0]})"


def _system_libraries() -> str:
    tools = Toolchain.find()
    with scratch_folder() as scratch:
        source, result = scratch / "probe.cpp", str(scratch / "probe.o")
        source.write_text("#include <cstdio>\nint main() { delete new int(std::getchar()); }\n")
        if not tools.run(tools.clang.command("-c", str(source), "-o", result)).succeeded:
            raise CompileError(DEVELOPMENT_FILES_NOTE)
        link.link(tools, link.with_runtime(runtime_object(tools), [result]), {})
    return "a C++ program and polylift's runtime compile and link"


def _processor() -> str:
    processor = Toolchain.find().processor
    features = processor.features.split(",")
    vectors = [name for feature, name in _VECTOR_EXTENSIONS.items() if feature in features]
    cores = len(os.sched_getaffinity(0))
    threads = os.environ.get("POLYLIFT_NUM_THREADS")
    limit = f", POLYLIFT_NUM_THREADS={threads}" if threads else ""
    return ", ".join([processor.name, *vectors[:1], f"{cores} cores{limit}"])


def _opencl() -> str:
    tools = Toolchain.find()
    command = opencl_command(tools.clang, None, "spirv64")
    check(tools.run([*command, "-fsyntax-only", os.devnull]))
    return f"from CUDA, and from OpenCL C {STANDARDS[0][2:]} to {STANDARDS[-1][2:]}"


def _chips(names: Sequence[str]) -> str:
    return f"{names[0]} to {names[-1]}"


def _file(find: Callable[[], str], use: str, advice: str) -> str:
    if not (path := find()):
        raise CompileError(f"{use}; {advice}")
    return path


def _device(target: int) -> str:
    """Asks in a process of its own, since a driver may crash or hang."""
    tools = Toolchain.find()
    with scratch_folder() as scratch:
        source, code, program = (scratch / name for name in ("probe.c", "probe.o", "probe"))
        source.write_text(_DEVICE_PROBE)
        flags = (f"-I{RUNTIME_FOLDER}", f"-DTARGET={target}", "-fPIC", "-c", str(source))
        check(tools.run(tools.clang.command(*flags, "-o", str(code))))
        arguments = link.with_runtime(runtime_object(tools), [str(code)], gpu_runtime_object(tools))
        program.write_bytes(link.link(tools, arguments, {})[0])
        program.chmod(0o700)
        try:
            done = subprocess.run(
                [program], capture_output=True, text=True, timeout=_DRIVER_SECONDS, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise CompileError(f"cannot ask its driver: {error}") from None
    if done.returncode:
        reason = re.sub(r"^the kernels .*?, but |, or build with --target=cpu", "", done.stdout)
        raise CompileError(reason or f"its driver crashed\n{done.stderr}".strip())
    return done.stdout


def _fortran() -> str:
    found = find_flang()
    return f"{_tool((str(found.flang),))}, with fir-opt and its runtime"


def _validator() -> str:
    if not (path := shutil.which("spirv-val")):
        raise CompileError("no build needs it; to check SPIR-V yourself: apt install spirv-tools")
    return path


REQUIRED: dict[str, Probe] = {
    **{name: partial(_package, name) for name in ("xdsl", "llvmlite", "ziglang", "numpy")},
    "clang": lambda: _tool(find_clang()),
    "linker": lambda: _tool(embedded_tool("ld.lld")),
    "C and C++ libraries": _system_libraries,
    "cache": lambda: str(Toolchain.find().cache.folder),
    "target cpu": _processor,
}
OPTIONAL: dict[str, Probe] = {
    "Fortran": _fortran,
    "target sm_NN": partial(_chips, [*NVIDIA_CHIPS]),
    "libdevice": partial(
        _file, vendor_tools.find_libdevice, "math on sm_NN needs it", vendor_tools.INSTALL_LIBDEVICE
    ),
    "ptxas": partial(_file, vendor_tools.find_ptxas, "cubins need it", vendor_tools.INSTALL_PTXAS),
    "NVIDIA device": partial(_device, 1),
    "target gfxNNN": partial(_chips, AMD_CHIPS),
    "AMD device library": partial(
        _file, vendor_tools.find_ocml, "math on gfxNNN needs it", vendor_tools.INSTALL_OCML
    ),
    "AMD device": partial(_device, 2),
    "target spirv64": _opencl,
    "spirv-val": _validator,
    "OpenCL device": partial(_device, 3),
    "OpenMP in host code": lambda: str(openmp.gcc_header().parent.parent),
}
