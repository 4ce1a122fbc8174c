"""From clang's LLVM IR of an OpenCL source to what its target is asked for."""

from __future__ import annotations

from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from polylift.diagnostics import CompileError, Location
from polylift.driver import pipeline
from polylift.driver.device_job import DeviceJob, DeviceResult, KernelReport
from polylift.driver.opencl_input import read_module
from polylift.ir import attributes as at
from polylift.ir import opencl, ops, symbols
from polylift.ir import types as ty
from polylift.ir.structure import walk
from polylift.ir.text import to_text
from polylift.raising.loops import RaiseLoops
from polylift.transforms.lower_opencl import LowerOpenCL
from polylift.transforms.simplify import Simplify


def compile_opencl(ir_text: str, job: DeviceJob) -> DeviceResult:
    module, parameters = read_module(ir_text, job.builtins if job.target == "cpu" else None)
    if job.output == "mlir":
        pipeline.run_passes(module, [Simplify(), RaiseLoops()], job.dump_after)
        return DeviceResult(to_text(module, locations=job.debug).encode(), ())
    return compile_module(module, parameters, job)


def compile_module(
    module: ModuleOp, parameters: pipeline.Parameters, job: DeviceJob
) -> DeviceResult:
    pipeline.dump(module, "import", job.dump_after)
    if job.target == "cpu":
        pipeline.run_passes(module, [LowerOpenCL()], job.dump_after)
        later = replace(job, dump_after=job.dump_after - {"import"})
        return pipeline.compile_module(module, parameters, later)
    from polylift.driver.spirv_pipeline import compile_spirv

    reports = tuple(
        KernelReport(
            symbols.name_of(kernel),
            at.get_text(kernel, symbols.KERNEL),
            at.location_of(kernel) or Location(""),
            parameters.get(symbols.name_of(kernel), ()),
            "gpu",
            (),
            opencl=opencl.info_of(kernel),
        )
        for kernel in symbols.kernels(module)
    )
    pipeline.run_passes(module, [], frozenset())
    return DeviceResult(compile_spirv(module, job), reports)


def compile_parsed(module: ModuleOp, name: str, job: DeviceJob) -> DeviceResult:
    """MLIR text, for a target that needs its address spaces."""
    flat = (value for op in walk(module) for value in op.operands if value.type is ty.PTR)
    gridded = any(type(op) is ops.GpuWrapper for op in walk(module))
    if opencl.VERSION not in module.attributes or gridded or next(flat, None):
        note = "it takes what 'polylift cc --target=spirv64 --emit=mlir' writes for OpenCL"
        raise CompileError.at(Location(name), "this MLIR is not supported on spirv64", note)
    if job.output == "mlir":
        return DeviceResult(to_text(module, locations=job.debug).encode(), ())
    return compile_module(module, {}, job)
