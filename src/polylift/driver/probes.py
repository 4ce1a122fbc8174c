"""Look for each thing that builds need. A probe describes what it found, or raises an Error."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from functools import partial
from importlib import metadata

from polylift.diagnostics import CompileError
from polylift.driver import commands, link
from polylift.driver.libraries import DEVELOPMENT_FILES_NOTE, runtime_object
from polylift.driver.toolchain import Toolchain, scratch_folder
from polylift.frontend.clang import check, embedded_tool, find_clang, run_tool
from polylift.frontend.opencl_flags import STANDARDS, opencl_command

Probe = Callable[[], str]

_VECTOR_EXTENSIONS = {"+avx512f": "AVX-512", "+avx2": "AVX2", "+neon": "NEON", "+sse2": "SSE2"}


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
    return f"OpenCL C {STANDARDS[0][2:]} to {STANDARDS[-1][2:]}, which also runs on the CPU"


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
    "target spirv64": _opencl,
    "spirv-val": _validator,
    "OpenMP in host code": lambda: str(commands.find_openmp()[1]),
}
