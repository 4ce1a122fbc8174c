"""Link GPU code across files.

With -rdc, an object holds its device half as clang wrote it. Linking gathers those from the
objects and archives, and compiles them as one program, so calls between files are inlined too.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from polylift.diagnostics import CompileError
from polylift.driver import stored
from polylift.driver.cache import Entry
from polylift.driver.dependencies import Dependencies, digest
from polylift.driver.device_job import DeviceOutput
from polylift.driver.jobs import device_job, tuning_messages
from polylift.driver.linking.libraries import run_on_own_source
from polylift.driver.linking.objects import merge_objects
from polylift.driver.options import Settings
from polylift.driver.toolchain import Toolchain, compiler_fingerprint, scratch_folder
from polylift.frontend.clang import ir_text
from polylift.gpu_target import PtxOptions

_LINKED = b"\0polylift linked module "  # then the id of one that an object has the code of
_REGISTRATION = b"__polylift_rt_register_gpu_module"


@dataclass(frozen=True)
class DeviceHalf:
    module_id: str
    target: str
    features: str
    fast_math: bool
    ir_text: str
    flushes: bool = False
    most_registers: int = 0

    @staticmethod
    def of(settings: Settings, module_id: str, ir: Path) -> DeviceHalf:
        text = ir_text(ir.read_bytes())
        target = (settings.target, settings.gpu_features)
        return DeviceHalf(module_id, *target, settings.fast_math, text, **asdict(settings.ptx))


def deferred(tools: Toolchain, settings: Settings, module_id: str, ir: Path) -> Entry:
    """An object that holds a device half, and that does not link until that is compiled."""
    key = digest("deferred", ir.name, module_id, settings, tools.identity, compiler_fingerprint())
    if entry := tools.cache.lookup(key):
        return entry
    packed = stored.packed("device", asdict(DeviceHalf.of(settings, module_id, ir)))
    return tools.cache.store(key, note(tools, packed, needing(module_id)), Dependencies())


def needing(module_id: str) -> str:
    """Assembly that refers to the record of a device half."""
    record = f"__polylift_module_{module_id}"
    return f'.section .data.rel.ro,"aw"\n.balign 8\n.hidden {record}\n.quad {record}\n'


def note(tools: Toolchain, data: bytes, more: str = "") -> bytes:
    """An object with a section that stays out of programs."""
    with scratch_folder() as scratch:
        (scratch / "data").write_bytes(data)
        text = f'.section .polylift.device,"e"\n.incbin "data"\n{more}'
        (scratch / "note.s").write_text(text + '.section .note.GNU-stack,"",%progbits\n')
        flags = ("-I", str(scratch), "-c", str(scratch / "note.s"), "-o", str(scratch / "note.o"))
        run_on_own_source(tools, tools.clang.command(*flags))
        return (scratch / "note.o").read_bytes()


def device_objects(
    tools: Toolchain, settings: Settings, arguments: Sequence[str]
) -> tuple[list[Path], bool]:
    """What the linker needs besides `arguments`, and whether the program is for a GPU."""
    halves: dict[str, DeviceHalf] = {}
    linked, has_image = set[str](), False
    for path in static_inputs(arguments):
        data = path.read_bytes()
        has_image |= _REGISTRATION in data
        held = stored.unpacked("device", DeviceHalf, path, data)
        halves.update((half.module_id, half) for half in held)
        linked.update(name.decode() for name in re.findall(_LINKED + rb"(\w+)\0", data))
    waiting = [half for name, half in halves.items() if name not in linked]
    if waiting or (settings.gpu and not has_image):
        # With no kernels too, the target decides where cudaMalloc allocates.
        entry = link_halves(tools, settings, waiting, "obj")
        sys.stderr.write(tuning_messages(tools, settings, entry.details, "obj"))
        return [entry.path], True
    return [], has_image


def link_halves(
    tools: Toolchain, settings: Settings, halves: Sequence[DeviceHalf], output: DeviceOutput
) -> Entry:
    """The entry's details are the kernels' reports."""
    targets = dict.fromkeys((half.target, half.features) for half in halves)
    if settings.gpu and settings.target not in (chip for chip, _ in targets):
        targets[settings.target, settings.gpu_features] = None
    if len(targets) > 1:
        names = " and ".join(f"{chip} {features}".strip() for chip, features in targets)
        raise CompileError.at(None, f"cannot link device code for {names}", "use one --target")
    ((chip, features),) = targets
    fast = all(half.fast_math for half in halves)
    limits = filter(None, [settings.ptx.most_registers, *(half.most_registers for half in halves)])
    ptx = PtxOptions(all(half.flushes for half in halves), min(limits, default=0))
    settings = replace(
        settings, target=chip, gpu_features=features, ptx=ptx, fast_math=fast, relocatable=False
    )
    job = device_job(tools, settings, "none", output, {})
    what = (halves, settings, output, job.gpu.identity, tools.identity, compiler_fingerprint())
    key = digest("device-link", *what)
    if entry := tools.cache.lookup(key):
        return entry
    from polylift.driver.worker import device_compiler

    with device_compiler() as compiler:
        result = compiler.link({half.module_id: half.ir_text for half in halves}, job)
    data = result.output
    if output == "obj" and halves:
        names_linked = b"".join(_LINKED + half.module_id.encode() + b"\0" for half in halves)
        data = merge_objects(tools, data, note(tools, names_linked))
    return tools.cache.store(key, data, Dependencies(), result.kernels)


def static_inputs(arguments: Sequence[str]) -> Iterator[Path]:
    """The objects and archives among a linker's arguments."""
    folders = [argument[2:] for argument in arguments if argument.startswith("-L")]
    folders += filter(None, os.environ.get("LIBRARY_PATH", "").split(":"))
    for argument in arguments:
        paths: Iterable[Path] = [] if argument.startswith("-") else [Path(argument)]
        if argument.startswith("-l"):
            name = argument[2:]
            names = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
            paths = (Path(folder, each) for folder in folders for each in names)
        found = next(filter(Path.is_file, paths), None)
        if found and not re.search(r"\.so[.\d]*$", found.name):
            yield found
