"""Turn the settings into a job for the device compiler, and check the passes that one names."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from polylift.driver.device_job import DeviceJob, DeviceOutput, KernelReport, Launches
from polylift.driver.linking.libraries import device_services, math_library, special_math
from polylift.driver.linking.objects import merge_objects
from polylift.driver.options import Settings, UsageError
from polylift.driver.toolchain import Toolchain
from polylift.driver.tuning import Tuning, device_name

if TYPE_CHECKING:
    from polylift.driver.worker import DeviceCompiler


def device_job(
    tools: Toolchain,
    settings: Settings,
    module_id: str,
    output: DeviceOutput,
    launches: Mapping[str, Launches],
    dump_after: frozenset[str] = frozenset(),
) -> DeviceJob:
    from polylift.driver.gpu.vendor_tools import GpuTools

    return DeviceJob(
        module_id=module_id,
        triple=tools.processor.triple,
        cpu=tools.processor.name,
        features=tools.processor.features,
        math_library=partial(math_library, tools),
        merge_objects=partial(merge_objects, tools),
        output=output,
        strategy=settings.strategy,
        relocatable=settings.relocatable,
        launches=launches,
        dump_after=dump_after,
        loops=settings.loops,
        target=settings.target,
        debug=settings.debug,
        tuning=_tuning_for(tools, settings),
        gpu_tools=GpuTools.find(settings.gpu) if settings.gpu else None,
        fast_math=settings.fast_math,
        ptx=settings.ptx,
        services=partial(device_services, tools),
        special_math=partial(special_math, tools),
    )


def _tuning_for(tools: Toolchain, settings: Settings) -> Tuning:
    return settings.tuning.on(device_name(settings.target, tools.processor.name))


def tuning_messages(
    tools: Toolchain, settings: Settings, kernels: Sequence[KernelReport], output: str
) -> str:
    """A report holds the remarks itself."""
    remarks = [remark for kernel in kernels for remark in kernel.remarks if output != "report"]
    return _tuning_for(tools, settings).messages(remarks) if kernels else ""


def with_builtins(tools: Toolchain, job: DeviceJob, opencl_ir: str) -> DeviceJob:
    from polylift.driver.opencl.library import library_parts

    native = job.target == "spirv64"
    return job if native else replace(job, builtins=library_parts(tools, opencl_ir))


def check_gpu_pass_names(compiler: DeviceCompiler, job: DeviceJob, *earlier: str) -> None:
    if job.dump_after:
        names = re.sub(r"\{.*?\}", "", compiler.gpu_pipeline_text(job)).split(",")
        check_pass_names(job.dump_after, [*earlier, *names])


def check_pass_names(wanted: frozenset[str], known: Sequence[str]) -> None:
    if unknown := sorted(wanted - {"all", "import", *known}):
        names = ", ".join(dict.fromkeys(known))
        raise UsageError(f"unknown pass '{unknown[0]}'; choose from all, import, {names}")
