"""The order of the passes from the structured IR to SPIR-V."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from polylift.backend.spirv.module import write_spirv
from polylift.driver.device_job import DeviceJob
from polylift.driver.pipeline import run_passes
from polylift.gpu.outline import OutlineKernels
from polylift.raising.rotation import RotateLoops


def gpu_passes() -> list[ModulePass]:
    return [OutlineKernels(), RotateLoops()]


def compile_spirv(module: ModuleOp, job: DeviceJob) -> bytes:
    run_passes(module, gpu_passes(), job.dump_after)
    return write_spirv(module, job.debug)
