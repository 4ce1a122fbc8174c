"""Build the shared libraries that sparse kernels need in a Python process."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from polylift.driver.dependencies import digest
from polylift.driver.linking import link
from polylift.driver.linking.libraries import run_on_own_source, runtime_object
from polylift.driver.toolchain import Toolchain, scratch_folder
from polylift.frontend.clang import RUNTIME_FOLDER, embedded_tool

_FLAGS = ("-O2", "-fPIC", "-std=gnu11", "-DSPARSE_LIBRARY")
_building = threading.Lock()  # the cache's lock is only between processes
_BASE = ("threads.c", "memory.c")
_FOLDER = RUNTIME_FOLDER / "sparse"


def support_libraries(assembles: bool) -> list[Path]:
    """The functions of runtime/sparse/, or unless it `assembles`, the few that any kernel needs.

    Each library finds those before it by their names, once they are loaded.
    """
    tools = Toolchain.find()
    files = sorted(_FOLDER.glob("*.[ch]"))
    key = digest("sparse", tools.identity, tools.processor, _FLAGS, [f.read_bytes() for f in files])
    base = _library(tools, f"base-{key}", [_FOLDER / name for name in _BASE])
    if not assembles:
        return [base]
    rest = [file for file in files if file.suffix == ".c" and file.name not in _BASE]
    return [base, _library(tools, f"rest-{key}", rest, str(base))]


def _library(tools: Toolchain, name: str, sources: Sequence[Path], *needed: str) -> Path:
    def build() -> bytes:
        with scratch_folder() as scratch:

            def compile_file(source: Path) -> str:
                made, flags = str(scratch / f"{source.stem}.o"), (*_FLAGS, tools.processor.flag)
                run_on_own_source(tools, tools.clang.command(*flags, "-c", str(source), "-o", made))
                return made

            with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
                objects = list(pool.map(compile_file, sources))
            soname = f"--soname=polylift-sparse-{name}.so"
            return link_shared(tools, *objects, *needed, "-Bsymbolic", soname)

    with _building:
        return tools.cache.build_once("sparse", digest(name), build)


def pool_library(tools: Toolchain) -> Path:
    """The runtime, for its `__polylift_parallel_for` and `__polylift_workers`."""
    flags = ["-shared", "-Wl,-Bsymbolic,-z,defs,-u,__polylift_parallel_for"]
    return link.link_cached(tools, link.with_runtime(runtime_object(tools), flags), {}).path


def link_shared(tools: Toolchain, *arguments: str) -> bytes:
    """The C library's functions are left to the process, which has them."""
    with scratch_folder() as scratch:
        output = scratch / "output"
        command = [*embedded_tool("ld.lld"), "-shared", *arguments, "-o", str(output)]
        run_on_own_source(tools, command)
        return output.read_bytes()
