"""Compile a CUDA source for a GPU, in steps that are cached apart.

Clang's work on the two halves does not depend on which GPU is meant, nor on how kernels are
coarsened, so builds that differ only in those share it.
"""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from polylift.driver.cache import Entry
from polylift.driver.clang_runs import with_module_id
from polylift.driver.dependencies import Dependencies, digest
from polylift.driver.device_job import DeviceOutput, Launches
from polylift.driver.gpu import device_link
from polylift.driver.jobs import check_gpu_pass_names, device_job, tuning_messages
from polylift.driver.linking.objects import merge_objects
from polylift.driver.toolchain import Toolchain, compiler_fingerprint
from polylift.driver.tuning import Tuning
from polylift.driver.unit import Product, Unit
from polylift.frontend.clang import Outcome, check, ir_text


def compile_for_gpu(unit: Unit, output: DeviceOutput) -> Product:
    tools, settings = unit.tools, unit.settings
    front = replace(unit, settings=settings.for_front_end())
    with ThreadPoolExecutor(1) as pool:
        needs_host = output == "obj" or (output == "report" and settings.loops)
        pending = pool.submit(front.host_object) if needs_host else None
        halves = [front.device_ir()]
        module_id = front.module_id(halves[0].files)
        if output == "obj" and settings.relocatable:
            device = device_link.deferred(tools, settings, module_id, halves[0].path)
        else:
            sized = output == "report" or settings.tuning != Tuning()
            launches = front.launches() if sized else {}
            device = _device_code(unit, module_id, halves[0].path, output, launches)
        halves += [pending.result()] if pending else []
    path = device.path
    if output == "obj":
        path = _merged(tools, device.path, halves[1].path, module_id)
    return Product(
        path,
        check(*(Outcome(True, b"", half.warnings) for half in halves))
        + tuning_messages(tools, settings, device.details or (), output),
        tuple(dict.fromkeys(file for half in halves for file in half.files)),
        (*(device.details or ()), *halves[-1].kernels),
    )


def _device_code(
    unit: Unit, module_id: str, ir: Path, output: DeviceOutput, launches: Mapping[str, Launches]
) -> Entry:
    """Files in the cache are named by their content, so a key holds only their names."""
    tools = unit.tools
    job = device_job(tools, unit.settings, module_id, output, launches, unit.dump_after)
    what = (ir.name, module_id, output, launches, job.gpu.identity, unit.settings)
    key = digest("gpu", *what, tools.identity, compiler_fingerprint())
    if not unit.dump_after and (entry := tools.cache.lookup(key)):
        return entry
    from polylift.driver.worker import device_compiler

    with device_compiler() as compiler:
        check_gpu_pass_names(compiler, job)
        result = compiler.compile(ir_text(ir.read_bytes()), job)
    return tools.cache.store(key, result.output, Dependencies(), result.kernels)


def _merged(tools: Toolchain, device: Path, host: Path, module_id: str) -> Path:
    key = digest("merged", device.name, host.name, module_id, tools.identity)
    if entry := tools.cache.lookup(key):
        return entry.path
    whole = merge_objects(tools, device.read_bytes(), with_module_id(host.read_bytes(), module_id))
    return tools.cache.store(key, whole, Dependencies()).path
