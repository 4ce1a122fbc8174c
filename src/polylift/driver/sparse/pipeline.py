"""Compile one sparse assignment, in the child process."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from polylift.driver.device_job import DeviceJob, DeviceResult
from polylift.driver.machine_code import generate
from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir.structure import body, functions
from polylift.ir.target import CpuTarget
from polylift.ir.text import to_text
from polylift.ir.verifier import verify
from polylift.sparsifier.problem import ENTRY, RESIDENT, Plan, Problem
from polylift.sparsifier.sparsify import sparsify


def compile_sparse(problem: Problem, job: DeviceJob) -> tuple[DeviceResult, Plan]:
    module, on_gpu = ModuleOp([]), job.target != "cpu"
    CpuTarget(job.triple, job.cpu, job.features).attach(module)
    plan = sparsify(problem, ENTRY, module, on_gpu=on_gpu)
    verify(module)
    for function in functions(module):
        if symbols.name_of(function) in (ENTRY, ENTRY + RESIDENT):
            del function.properties["sym_visibility"]
            function.attributes[symbols.LINKAGE] = at.text("public")
    if job.output == "mlir":
        if on_gpu:
            from polylift.raising.upstream import use_upstream_dialects

            use_upstream_dialects(module)
        return DeviceResult(to_text(module).encode(), ()), plan
    device = _compile_kernels(module, job) if on_gpu else DeviceResult(b"", ())
    if on_gpu and job.output != "obj":
        return device, plan
    for item in (module, *functions(module)):
        item.attributes[symbols.HOST] = at.UNIT
    host = generate(module, job.module_id, job.output, job.math_library)
    return DeviceResult(device.output, device.kernels, host), plan


def _compile_kernels(module: ModuleOp, job: DeviceJob) -> DeviceResult:
    """Takes them out of the module."""
    from polylift.driver import gpu_pipeline
    from polylift.transforms.lower_launches import LowerLaunches

    LowerLaunches(job.module_id).apply(Context(), module)
    reached = {item for kernel in symbols.kernels(module) for item in symbols.reached_from(kernel)}
    device = ModuleOp([body(module).detach_op(f) for f in functions(module) if f in reached])
    return gpu_pipeline.compile_module(device, {}, job)
