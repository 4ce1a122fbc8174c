"""From clang's LLVM IR of an OpenCL source to what its target is asked for."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from xdsl.dialects.builtin import ModuleOp

from polylift.diagnostics import CompileError, Location
from polylift.driver import choices, pipeline
from polylift.driver.device_job import DeviceJob, DeviceResult
from polylift.driver.opencl.reading import read_module
from polylift.gpu.closing_barriers import CloseBarrierRegions
from polylift.ir import opencl, ops, symbols
from polylift.ir import types as ty
from polylift.ir.structure import functions, walk
from polylift.ir.text import to_text
from polylift.raising.loops import RaiseLoops, raise_loops
from polylift.transforms.lower_opencl import LowerOpenCL
from polylift.transforms.simplify import Simplify, simplify


def compile_opencl(ir_text: str, job: DeviceJob) -> DeviceResult:
    library = None if job.target == "spirv64" else job.builtins
    module, parameters = read_module(ir_text, library, for_gpu=job.target not in ("cpu", "spirv64"))
    if job.output == "mlir":
        if job.target == "spirv64":
            # A division that its loop guards must stay there: at zero it is undefined in SPIR-V.
            tidy = partial(simplify, hoist=False)
            for function in functions(module):
                tidy(function)
                raise_loops(function, tidy)
        else:
            pipeline.run_passes(module, [Simplify(), RaiseLoops()], job.dump_after)
        return DeviceResult(to_text(module, locations=job.debug).encode(), ())
    return compile_module(module, parameters, job)


def compile_module(
    module: ModuleOp, parameters: pipeline.Parameters, job: DeviceJob
) -> DeviceResult:
    pipeline.dump(module, "import", job.dump_after)
    if job.target != "spirv64":
        pipeline.run_passes(module, [LowerOpenCL(aligned=job.target != "cpu")], job.dump_after)
        later = replace(job, dump_after=job.dump_after - {"import"})
        return pipeline.compile_module(module, parameters, later)
    from polylift.backend.gpu_image import describe_kernels, draft_image
    from polylift.driver.gpu_pipeline import finish, report
    from polylift.driver.spirv_pipeline import compile_spirv, gpu_passes

    reports = tuple(report(kernel, parameters) for kernel in symbols.kernels(module))
    pipeline.run_passes(module, [], frozenset())
    described = describe_kernels(module)
    choices.attach(module, job)
    if choices.coarsens(module):
        passes = [*gpu_passes(), *choices.gpu_passes(), CloseBarrierRegions()]
        pipeline.run_passes(module, passes, job.dump_after)
        choices.describe_twins(module)
    image = draft_image(module, job.target, described, {job.module_id: None})
    reports = choices.completed_for_gpu(reports, symbols.kernels(module), image, job)
    # The OpenCL driver owns the program's variables and its printf.
    (whole,) = image.modules
    kernels = tuple(replace(kernel, uses_output=False) for kernel in whole.kernels)
    modules = (replace(whole, kernels=kernels, variables=()),)
    code = compile_spirv(module, job)
    return finish(replace(image, code=code, modules=modules, variables=()), reports, job)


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
