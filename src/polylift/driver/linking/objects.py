"""Make relocatable objects: of several others, and of a host half's IR."""

from __future__ import annotations

import re
from pathlib import Path

from polylift.driver import commands
from polylift.driver.dependencies import ASSEMBLER_READS, Dependencies, digest
from polylift.driver.device_job import DeviceOutput, DeviceResult
from polylift.driver.options import Settings
from polylift.driver.toolchain import Toolchain, scratch_folder
from polylift.frontend.clang import check, embedded_tool
from polylift.frontend.relocatable import relocatable_host


def merge_objects(tools: Toolchain, *objects: bytes) -> bytes:
    with scratch_folder() as scratch:
        paths = [scratch / f"{number}.o" for number in range(len(objects))]
        for path, data in zip(paths, objects, strict=True):
            path.write_bytes(data)
        merged = scratch / "merged.o"
        check(tools.run([*embedded_tool("ld.lld"), "-r", *map(str, paths), "-o", str(merged)]))
        return merged.read_bytes()


def whole_output(tools: Toolchain, result: DeviceResult, output: DeviceOutput) -> bytes:
    """The kernels' code and the host functions', in one file."""
    if output != "obj" or not (result.output and result.host_output):
        return result.output + result.host_output
    return merge_objects(tools, result.output, result.host_output)


def assemble(tools: Toolchain, settings: Settings, host_ir: bytes, scratch: Path) -> bytes:
    """Generate code for IR that is already optimised."""
    text = relocatable_host(host_ir) if settings.relocatable else host_ir
    flags = (commands.host_level(settings), "-ffp-contract=off", "-w", *settings.host_flags)
    # Instrumentation has been added once already.
    kept = [flag for flag in flags if not re.match(r"-f(sanitize|profile|coverage)", flag)]
    command = tools.clang.command(*kept, "-Xclang", "-disable-llvm-passes", "-c")
    key = digest("assembled", text, command, tools.identity)
    if entry := tools.cache.lookup(key):
        return entry.path.read_bytes()
    given, result = scratch / "host.ll", scratch / "host.o"
    given.write_bytes(text)
    check(tools.run([*command, str(given), "-o", str(result)]))
    code = result.read_bytes()
    tools.cache.store(key, code, None if ASSEMBLER_READS.search(text) else Dependencies())
    return code
