"""Put the runtime into the objects that users get, so that any linker can finish the program.

Each part of the runtime is a COMDAT group, and so a program keeps one copy. Since an object's own
definitions come before any library's, a Makefile may go on naming a vendor's libcudart.
"""

from __future__ import annotations

from pathlib import Path

from polylift.driver.dependencies import Dependencies, digest, status
from polylift.driver.linking import elf, libraries, nvidia_libraries, openmp, runtime_parts
from polylift.driver.linking.objects import merge_objects
from polylift.driver.options import Settings
from polylift.driver.toolchain import Toolchain

_GPU_ENTRY = "__polylift_rt_register_gpu_module"


def core(tools: Toolchain) -> Path:
    return _grouped(tools, libraries.runtime_object(tools), "__polylift_rt_register_module")


def gpu_back_ends(tools: Toolchain) -> Path:
    return _grouped(tools, libraries.gpu_runtime_object(tools), _GPU_ENTRY)


def optional(tools: Toolchain, part: runtime_parts.Part) -> Path:
    return _grouped(tools, part.build(tools), part.signature)


def library(tools: Toolchain, which: nvidia_libraries.Library) -> Path:
    return _grouped(tools, which.own_object(tools), which.entry)


def with_runtime(tools: Toolchain, settings: Settings, made: Path) -> Path:
    """`made` is an object in the cache, and so is the result."""
    data = made.read_bytes()
    needed = elf.undefined_symbols(data)
    parts = [optional(tools, part) for part in runtime_parts.defining(needed)]
    called = nvidia_libraries.called(settings, needed)
    parts += [library(tools, each) for each in called if each.is_own(settings)]
    needs_core = bool(parts) or any(name.startswith("__polylift_rt_") for name in needed)
    if _GPU_ENTRY in needed:
        parts.append(gpu_back_ends(tools))
    if needs_core:
        parts.append(core(tools))
    if openmp.library_of(settings.host_flags) == "gomp" and openmp.is_called(needed):
        openmp.check_covered(tools, needed)
        parts.append(_grouped(tools, openmp.entry_points(tools), "__kmpc_fork_call"))
    if not parts:
        return made
    key = digest("carrying", [path.name for path in (made, *parts)], tools.identity)
    if entry := tools.cache.lookup(key):
        return entry.path
    merged = merge_objects(tools, data, *(part.read_bytes() for part in parts))
    return tools.cache.store(key, merged, Dependencies()).path


def _grouped(tools: Toolchain, part: Path, signature: str) -> Path:
    def build() -> bytes:
        # The linker moves the group before its members, as the format wants.
        return merge_objects(tools, elf.as_one_group(part.read_bytes(), signature))

    key = digest("grouped", part.name, status(elf.__file__))
    return tools.cache.build_once("grouped", key, build)
