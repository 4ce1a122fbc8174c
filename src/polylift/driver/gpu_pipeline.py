"""The whole order of the passes from the structured IR to any GPU's code."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from polylift.backend.gpu.math import BESSEL
from polylift.backend.gpu_image import describe_kernels, draft_image, host_object
from polylift.backend.gpu_records import GpuImage
from polylift.diagnostics import CompileError, Location
from polylift.driver import choices, pipeline
from polylift.driver.device_job import DeviceJob, DeviceResult, KernelReport
from polylift.driver.gpu.vendor_tools import link_code_object
from polylift.driver.machine_code import generate_for_gpu
from polylift.frontend.device_linking import link_halves
from polylift.frontend.import_module import ModuleImporter
from polylift.frontend.llvm_cleanup import clean
from polylift.frontend.llvm_parser import parse_module
from polylift.gpu.divergent_barriers import MarkDivergentBarriers
from polylift.gpu.lockstep import CheckLockstep
from polylift.gpu.outline import OutlineKernels
from polylift.ir import attributes as at
from polylift.ir import opencl, ops, symbols
from polylift.ir.structure import body, walk
from polylift.ir.text import to_text
from polylift.raising.rotation import RotateLoops
from polylift.raising.structuring import structure

Names = Mapping[str, Mapping[str, str] | None]  # see `draft_image`

# What device code calls, and the function of runtime/gpu/services.cu that it needs.
_SERVICES = {
    symbols.TRAP: "__polylift_report_trap",
    symbols.ASSERT_FAIL: "__polylift_report_assert",
    **{name: name for name in (symbols.RUNTIME_PREFIX + n for n in ("vprintf", "malloc", "free"))},
}


def gpu_passes(job: DeviceJob) -> list[ModulePass]:
    own: dict[str, list[ModulePass]] = {
        "nvidia": [MarkDivergentBarriers()],
        "amd": [CheckLockstep()],
    }
    last = own.get(job.gpu.target.vendor, [])
    return [OutlineKernels(), RotateLoops(), *choices.gpu_passes(), *last]


def compile_linked(texts: Mapping[str, str], job: DeviceJob) -> DeviceResult:
    """`texts` has clang's LLVM IR of each device half, by its module id."""
    if not texts:
        return compile_module(ModuleOp([]), {}, job)
    text, names = link_halves(texts)
    result = compile_module(*pipeline.import_device(text, job, linked=True), job, names)
    in_host = {new: old for own in names.values() for old, new in own.items()}
    return replace(
        result, kernels=(*(replace(k, symbol=in_host[k.symbol]) for k in result.kernels),)
    )


def compile_module(
    module: ModuleOp, parameters: pipeline.Parameters, job: DeviceJob, names: Names | None = None
) -> DeviceResult:
    """The module has flat pointers, and each kernel is the code of one thread."""
    pipeline.dump(module, "import", job.dump_after)
    kernels = describe_kernels(module)
    reports = [report(kernel, parameters) for kernel in symbols.kernels(module)]
    choices.attach(module, job)
    pipeline.run_passes(module, gpu_passes(job), job.dump_after)
    choices.describe_twins(module)
    reports = [_with_remarks(each, module) for each in reports]
    entries = symbols.kernels(module)  # a target may replace them as it writes its code
    if job.output == "mlir":
        return DeviceResult(to_text(module, locations=job.debug).encode(), tuple(reports))
    image = draft_image(module, job.target, kernels, names or {job.module_id: None})
    if kernels or image.variables or job.output != "obj":
        image = _with_code(module, image, job)
    if job.target == "spirv64":  # its own passes come last, and have remarks too
        reports = [_with_remarks(each, module) for each in reports]
    return finish(image, choices.completed_for_gpu(reports, entries, image, job), job)


def finish(image: GpuImage, reports: tuple[KernelReport, ...], job: DeviceJob) -> DeviceResult:
    output = host_object(image, job.triple, job.registers) if job.output == "obj" else image.code
    return DeviceResult(output, reports, image=image)


def _with_code(module: ModuleOp, image: GpuImage, job: DeviceJob) -> GpuImage:
    """The code is what the job asks for, or else what a driver loads."""
    tools, vendor = job.gpu, job.gpu.target.vendor
    if vendor != "nvidia":
        _refuse_inline_ptx(module, job.target)
        add_services(module, job)
    if vendor == "spirv":
        from polylift.driver.spirv_pipeline import compile_image

        return compile_image(module, image, job)
    from polylift.backend.gpu.module import with_image_names, write_bitcode

    form = job.output if job.output in ("llvm", "asm") else "asm" if vendor == "nvidia" else "obj"
    relocatable = job.relocatable and form != "obj"
    target, library = tools.target, tools.math_library
    bitcode = write_bitcode(module, target, library, job.fast_math, relocatable, job.ptx)
    code = generate_for_gpu(bitcode, target, form)
    if form == "obj":
        code = link_code_object(code)
    elif job.output == "cubin":
        code = tools.assemble(code, *["--compile-only"] * relocatable)[0]
    return replace(with_image_names(image), code=code)


def _refuse_inline_ptx(module: Operation, chip: str) -> None:
    for op in walk(module):
        if type(op) is ops.InlinePtx:
            note = "build with --target=sm_NN, or write it in C++"
            raise CompileError.at(
                at.location_of(op), f"inline PTX is not supported on {chip}", note
            )


def add_services(module: ModuleOp, job: DeviceJob) -> None:
    """Defines printf, the heap and the reports of faults, as far as the module calls them."""
    called = {at.get_text(op, "callee") for op in walk(module)}
    known = _SERVICES | BESSEL if job.gpu.target.vendor == "amd" else _SERVICES
    if not (wanted := [name for call, name in known.items() if call in called]):
        return
    assert job.services is not None
    source = parse_module(clean(job.services(), wanted))
    program = ModuleImporter(source, relocatable=True, for_gpu=True).reached_from(wanted)
    services = ModuleOp([*program.variables, *map(structure, program.graphs)])
    pipeline.run_passes(services, [OutlineKernels(), RotateLoops()], frozenset())
    for item in list(body(services).ops):
        item.attributes[symbols.LINKAGE] = at.text("internal")
        body(module).add_op(body(services).detach_op(item))


def report(kernel: Operation, parameters: pipeline.Parameters) -> KernelReport:
    return KernelReport(
        symbols.name_of(kernel),
        at.get_text(kernel, symbols.KERNEL),
        at.location_of(kernel) or Location(""),
        parameters.get(symbols.name_of(kernel), ()),
        "gpu",
        (),
        opencl=opencl.info_of(kernel),
    )


def _with_remarks(kernel: KernelReport, module: Operation) -> KernelReport:
    remarks = [
        remark
        for entry in symbols.kernels(module)
        if kernel.symbol in (symbols.name_of(entry), at.get_text(entry, symbols.VARIANT_OF))
        for remark in at.remarks_of(entry)
    ]
    return replace(kernel, remarks=tuple(dict.fromkeys(remarks)))
