"""Build the C that ships with polylift, on first use: the runtime and the vector math library."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from polylift.diagnostics import CompileError, InternalError
from polylift.driver.dependencies import digest, folder_fingerprint, status
from polylift.driver.toolchain import Toolchain, scratch_folder
from polylift.frontend.clang import (
    DEVELOPMENT_FILES_NOTE,
    DEVICE_FLAGS,
    INCLUDE_FOLDER,
    RUNTIME_FOLDER,
    Clang,
    embedded_tool,
    ir_text,
)

SYSTEM_LIBRARIES = ("-lpthread", "-ldl", "-lm")

_RUNTIME_FLAGS = ("-O2", "-fPIC", "-std=gnu11", "-I", str(INCLUDE_FOLDER))
_DEVICE_FOLDERS = ("cccl", "device", "math", "opencl")
_MATH_FLAGS = (
    *("-O2", "-std=gnu11", "-ffreestanding", "-fno-math-errno", "-ffp-contract=off", "-fPIC"),
    "-emit-llvm",
)


def runtime_object(tools: Toolchain) -> Path:
    """The core of the runtime as one object, for the architecture's baseline processor."""
    return merged_object(tools, RUNTIME_FOLDER)


def gpu_runtime_object(tools: Toolchain) -> Path:
    """The GPU back ends, which only programs for a GPU link, beside `runtime_object`."""
    return merged_object(tools, RUNTIME_FOLDER / "gpu")


def merged_object(tools: Toolchain, folder: Path, extra_flags: Sequence[str] = ()) -> Path:
    """The C files in `folder`, one of the runtime's."""
    flags, sources = (*_RUNTIME_FLAGS, *extra_flags), sorted(folder.glob("*.c"))

    def build() -> bytes:
        from concurrent.futures import ThreadPoolExecutor

        with scratch_folder() as scratch:

            def compile_file(source: Path) -> str:
                output = str(scratch / f"{source.stem}.o")
                run_on_own_source(
                    tools, tools.clang.command(*flags, "-c", str(source), "-o", output)
                )
                return output

            with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
                objects = list(pool.map(compile_file, sources))
            merged = scratch / "merged"
            run_on_own_source(tools, [*embedded_tool("ld.lld"), "-r", *objects, "-o", str(merged)])
            return merged.read_bytes()

    read = [(path, status(path)) for path in (*map(str, sources), *_headers())]
    return tools.cache.build_once("runtime", digest("runtime", tools.identity, flags, read), build)


def _headers() -> list[str]:
    """All that the runtime's host code may include."""
    found = []
    for parent, folders, names in os.walk(RUNTIME_FOLDER):
        folders[:] = [name for name in folders if name not in _DEVICE_FOLDERS]
        found += [os.path.join(parent, name) for name in names if name.endswith(".h")]
    return sorted(found)


def math_library(tools: Toolchain, vector_bits: int) -> bytes:
    """LLVM bitcode of the math functions, for vectors of one register."""
    folder = RUNTIME_FOLDER / "math"
    flags = (*_MATH_FLAGS, tools.processor.flag, f"-DVECTOR_BITS={vector_bits}")
    command = tools.clang.command(*flags, "-c", str(folder / "library.c"), "-o-")
    key = digest("math", tools.identity, tools.processor, flags, folder_fingerprint(folder))
    return tools.cache.build_once(
        "math", key, lambda: run_on_own_source(tools, command)
    ).read_bytes()


def device_services(tools: Toolchain) -> str:
    """LLVM IR of printf and the heap, for the GPUs whose drivers have none."""
    sources = [RUNTIME_FOLDER / "gpu" / name for name in ("bessel.cu", "services.cu")]
    command = [*tools.clang.source_command("cuda"), *DEVICE_FLAGS, "-S", "-emit-llvm", "-o-"]
    texts = [source.read_bytes() for source in sources]
    key = digest("services", tools.identity, texts, folder_fingerprint(INCLUDE_FOLDER))
    build = partial(run_on_own_source, tools, [*command, "-include", *map(str, sources)])
    return ir_text(tools.cache.build_once("services", key, build).read_bytes())


def special_math(tools: Toolchain) -> str:
    """LLVM IR of the scalar math functions, for a GPU whose own library lacks some."""
    folder = RUNTIME_FOLDER / "math"
    flags = (
        *_MATH_FLAGS,
        "-Xclang",
        "-disable-llvm-passes",
        "-Xclang",
        "-disable-lifetime-markers",
    )
    command = Clang(tools.clang.program, "nvptx64-nvidia-cuda").command(*flags, "-S", "-o-")
    key = digest("special-math", tools.identity, flags, folder_fingerprint(folder))
    build = partial(run_on_own_source, tools, [*command, str(folder / "special.c")])
    return ir_text(tools.cache.build_once("math", key, build).read_bytes())


def run_on_own_source(tools: Toolchain, command: Sequence[str]) -> bytes:
    outcome = tools.run(command)
    if outcome.succeeded:
        return outcome.output
    if "file not found" in outcome.messages:
        raise CompileError(f"{outcome.messages}note: {DEVELOPMENT_FILES_NOTE}")
    raise InternalError(f"polylift's own C sources do not build\n{outcome.messages}")
