"""Link Fortran: flang's runtime, and the CPU's device code.

An object holds its device half as IR, and the link compiles it. Only then are the device procedures
of other files in sight, which must be inlined for a kernel to be vectorised, and the launches of
other files, which tell its block size. Each half is cached with just the halves that it needs.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from polylift.driver import stored
from polylift.driver.cache import Entry
from polylift.driver.dependencies import Dependencies, digest
from polylift.driver.device_job import DeviceOutput, Launches, Strategy
from polylift.driver.gpu import device_link
from polylift.driver.jobs import device_job
from polylift.driver.options import Settings
from polylift.driver.toolchain import Toolchain, compiler_fingerprint

# The folders of runtime/fortran/ that adapt a library's functions, and how their symbols look.
_ADAPTERS = {
    "blas": re.compile(rb"cublas\w+Fortran\0"),
    "random": re.compile(rb"curand\w+Fortran\0"),
}
_IS_FORTRAN = re.compile(rb"\0(_FortranA|_QQmain\0|__plf_|cu\w+Fortran\0)")


@dataclass(frozen=True)
class Half:
    module_id: str
    ir_text: str  # empty if the file only launches kernels
    defines: Sequence[str]
    needs: Sequence[str]
    launches: Mapping[str, Launches]
    sizes: Mapping[str, Any] = field(default_factory=dict)  # see `launches.fixed_sizes`
    strategy: Strategy = "auto"
    march: str | None = None
    debug: bool = False


def deferred(tools: Toolchain, settings: Settings, half: Half) -> bytes:
    """An object that holds the half, and that does not link until that is compiled."""
    half = replace(half, sizes={}, strategy=settings.strategy, march=settings.march)
    half = replace(half, debug=settings.debug)
    data = stored.packed("fortran", asdict(half))
    return device_link.note(tools, data, device_link.needing(half.module_id) * bool(half.ir_text))


def additions(
    tools: Toolchain, settings: Settings, arguments: Sequence[str], dump_after: frozenset[str]
) -> list[str]:
    """What the linker needs after `arguments`, if there is Fortran among them."""
    halves, adapters, is_fortran = dict[str, Half](), set[str](), False
    for path in device_link.static_inputs(arguments):
        data = path.read_bytes()
        is_fortran = is_fortran or _IS_FORTRAN.search(data) is not None
        held = stored.unpacked("fortran", _read_half, path, data)
        halves.update((half.module_id, half) for half in held)
        adapters.update(name for name, symbol in _ADAPTERS.items() if symbol.search(data))
    if not is_fortran:
        return []
    from concurrent.futures import ThreadPoolExecutor

    from polylift.driver.fortran.library import host_objects
    from polylift.frontend.fortran.flang import find_flang

    def compiled(half: Half) -> str:
        own = replace(settings, march=half.march or settings.march, target="cpu")
        own.strategy = settings.strategy if half.strategy == "auto" else half.strategy
        own.host_flags = [*settings.host_flags, *["-g"] * half.debug]
        chosen = tools if own.march == settings.march else Toolchain.find(own.march)
        return str(compile_half(chosen, own, half, [*halves.values()], "obj", dump_after).path)

    with ThreadPoolExecutor(1 if dump_after else len(os.sched_getaffinity(0))) as pool:
        objects = list(pool.map(compiled, (half for half in halves.values() if half.ir_text)))
    libraries = [
        "-Wl,--no-whole-archive,--start-lib",
        *map(str, host_objects(tools, adapters)),
        "-Wl,--end-lib",
    ]
    return [*objects, *libraries, str(find_flang().runtime)]


def joined(half: Half, halves: Sequence[Half], for_linker: bool) -> str:
    from polylift.driver.worker import device_compiler

    with device_compiler() as compiler:
        return compiler.join_fortran(half.ir_text, _needed(half, halves), for_linker)


def compile_half(
    tools: Toolchain,
    settings: Settings,
    half: Half,
    halves: Sequence[Half],
    output: DeviceOutput,
    dump_after: frozenset[str],
) -> Entry:
    """The entry's details are the kernels' reports."""
    launches = merged_launches(half, halves)
    # For a GPU this gives code to look at or to load. Programs are linked by device_link.py.
    settings = replace(settings, relocatable=not settings.gpu or settings.relocatable)
    job = device_job(tools, settings, half.module_id, output, launches, dump_after)
    what = (half.module_id, half.ir_text, _needed(half, halves), launches, output, job.tuning)
    choices = (settings.target, settings.strategy, settings.gpu and (settings, job.gpu.identity))
    key = digest(
        "fortran",
        *what,
        *choices,
        job.debug,
        tools.identity,
        tools.processor,
        compiler_fingerprint(),
    )
    if not dump_after and (entry := tools.cache.lookup(key)):
        return entry
    from polylift.driver.worker import device_compiler

    text = joined(half, halves, output == "obj")
    with device_compiler() as compiler:
        result = compiler.compile(text, job)
    return tools.cache.store(key, result.output, Dependencies(), result.kernels)


def merged_launches(half: Half, halves: Iterable[Half]) -> dict[str, Launches]:
    found: dict[str, Launches] = {}
    for each in halves:
        for name in filter(half.defines.__contains__, each.launches):
            new, old = each.launches[name], found.get(name, Launches((), True))
            sizes = tuple(dict.fromkeys((*old.block_sizes, *new.block_sizes)))
            found[name] = Launches(sizes, old.complete and new.complete)
    return found


def _needed(half: Half, halves: Sequence[Half]) -> list[str]:
    definer = {name: each for each in halves for name in each.defines}
    found = [half]
    for each in found:  # grows
        for name in each.needs:
            found += [definer[name]] if name in definer and definer[name] not in found else []
    return [each.ir_text for each in found[1:]]


def _read_half(launches: Mapping[str, Any], **fields: Any) -> Half:
    """From JSON, which has no tuples."""
    own = {
        name: Launches(tuple(map(tuple, each["block_sizes"])), each["complete"])
        for name, each in launches.items()
    }
    return Half(launches=own, **fields)
