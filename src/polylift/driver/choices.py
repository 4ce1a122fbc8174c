"""Give each kernel the choices that flags or a tuning file make, and say what came of them."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.backend.gpu.vendor import image_name
from polylift.backend.gpu_records import GpuImage, VersionFlags
from polylift.diagnostics import Remark
from polylift.driver.device_job import DeviceJob, KernelReport
from polylift.driver.gpu import resources
from polylift.driver.gpu.resources import Resources
from polylift.driver.gpu.vendor_tools import INSTALL_PTXAS
from polylift.driver.tuning import NOT_COARSENED, STALE, Choice
from polylift.ir import attributes as at
from polylift.ir import opencl, symbols
from polylift.ir.structure import blocks, functions, walk
from polylift.raising.loops import RaiseLoops
from polylift.transforms import coarsen_kernels as twins
from polylift.transforms.coarsen_kernels import CoarsenBlocks, CoarsenThreads
from polylift.transforms.simplify import Simplify

_DIGEST = "polylift.digest"


@dataclass(frozen=True)
class SetChoices(ModulePass):
    """Fix choices for every kernel, which later passes follow; 0 leaves one as it is."""

    name = "set-choices"

    coarsen_threads: int = 0
    coarsen_blocks: int = 0
    vector_width: int = 0

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in symbols.kernels(op):
            _record(kernel, Choice(self.coarsen_threads, self.coarsen_blocks, self.vector_width))


def _record(kernel: Operation, choice: Choice) -> None:
    numbers = {
        symbols.COARSEN_THREADS: choice.coarsen_threads,
        symbols.COARSEN_BLOCKS: choice.coarsen_blocks,
        symbols.VECTOR_WIDTH: choice.vector_width,
    }
    kernel.attributes.update({key: at.number(value) for key, value in numbers.items() if value})
    if choice.strategy:
        kernel.attributes[symbols.PREFERRED_STRATEGY] = at.text(choice.strategy)


def attach(module: Operation, job: DeviceJob) -> None:
    """Call once, on the module as it was imported."""
    tuning = job.tuning
    for kernel in symbols.kernels(module):
        name, seen = at.get_text(kernel, symbols.KERNEL), job.launches.get(symbols.name_of(kernel))
        if seen and job.target != "cpu":
            sizes = (n for size in seen.block_sizes for n in size)
            kernel.attributes[symbols.SEEN_BLOCK_SIZES] = at.numbers(sizes)
            kernel.attributes.update({symbols.ALL_SIZES_SEEN: at.UNIT} if seen.complete else {})
        entries = [entry for entry in tuning.entries if entry.kernel == name]
        digest = _digest(module, kernel) if entries or tuning.measuring else ""
        if digest:
            kernel.attributes[_DIGEST] = at.text(digest)
        if found := next((entry for entry in entries if entry.digest == digest), None):
            _record(kernel, found.choice)
            at.add_remark(kernel, "tuned", kernel, f"{tuning.file} chooses: {found.choice}")
        elif entries:
            message = f"the entry for '{name}' in {tuning.file} is stale, and not applied:"
            at.add_remark(kernel, STALE, kernel, f"{message} the kernel has changed; tune it again")
        _record(kernel, tuning.fixed)


def _digest(module: Operation, kernel: Operation) -> str:
    """Of the kernel and what it calls. No name of a file or a variable counts, and no line."""
    defined = {symbols.name_of(function): function for function in functions(module)}
    numbers: dict[SSAValue | str, int] = {}
    reached, parts = [kernel], list[object]()
    for function in reached:
        for op in walk(function):
            made = [*op.results, *(value for block in blocks(op) for value in block.args)]
            numbers.update({value: len(numbers) + i for i, value in enumerate(made)})
            parts += [op.name, [numbers.get(v) for v in op.operands], [str(v.type) for v in made]]
            for key, value in sorted(op.properties.items()) if op is not function else ():
                name = at.get_text(op, key) if key in ("symbol", "callee") else ""
                if name in defined and defined[name] not in reached:
                    reached.append(defined[name])
                numbered = name in defined or key == "symbol"
                parts.append(numbers.setdefault(name, len(numbers)) if numbered else str(value))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def leading_passes(choice: Choice, target: str) -> list[ModulePass]:
    """What the flags add before a target's own passes, for `--print-pipeline`."""
    setting = SetChoices(choice.coarsen_threads, choice.coarsen_blocks, choice.vector_width)
    merges = target == "cpu" and choice.coarsen_blocks > 1
    return [setting] * (setting != SetChoices()) + (_merging_on_cpu() if merges else [])


def cpu_passes(module: Operation) -> list[ModulePass]:
    """These go before the grid is wrapped. Threads are coarsened later, as they become vectors."""
    wanted = any(at.get_number(k, symbols.COARSEN_BLOCKS) > 1 for k in symbols.kernels(module))
    return _merging_on_cpu() if wanted else []


def _merging_on_cpu() -> list[ModulePass]:
    return [Simplify(), RaiseLoops(), CoarsenBlocks(in_place=True)]


def gpu_passes() -> list[ModulePass]:
    return [CoarsenThreads(), CoarsenBlocks()]


def coarsens(module: Operation) -> bool:
    keys = (symbols.COARSEN_THREADS, symbols.COARSEN_BLOCKS)
    return any(at.get_number(kernel, key) > 1 for kernel in symbols.kernels(module) for key in keys)


def describe_twins(module: Operation) -> None:
    """Says, for the image's records, which launches each coarsened twin serves and how."""
    kernels = {symbols.name_of(kernel): kernel for kernel in symbols.kernels(module)}
    for symbol, twin in twins.twins(module).items():
        threads = at.get_numbers(twin, twins.THREAD_FACTORS)
        merged = at.get_numbers(twin, twins.BLOCK_FACTORS)
        flags = VersionFlags.WHOLE_THREADS * bool(threads) | VersionFlags.TAKES_SHAPE * bool(merged)
        flags |= VersionFlags.WHOLE_WARPS * (twins.WHOLE_WARPS in twin.attributes)
        flags |= VersionFlags.WHOLE_ROWS * (twins.WHOLE_ROWS in twin.attributes)
        only = opencl.numbers_of(kernels[symbol], opencl.REQUIRED_SIZE) or (0, 0, 0)
        numbers = (*(threads or (1, 1, 1)), *(merged or (1, 1, 1)), *only, flags)
        twin.attributes[symbols.VARIANT_OF] = at.text(symbol)
        twin.attributes[symbols.GPU_VERSION] = at.numbers(numbers)


def completed(report: KernelReport, kernel: Operation) -> KernelReport:
    """The report with the kernel's remarks and digest."""
    remarks = list(dict.fromkeys([*report.remarks, *at.remarks_of(kernel)]))
    wanted = at.get_number(kernel, symbols.COARSEN_THREADS) > 1 and report.strategy != "gpu"
    if wanted and all(remark.id != "coarsened-threads" for remark in remarks):
        reason = "the kernel prints, is very large, or has too few in a row"
        reason = "they run as fibers" if report.strategy == "fibers" else reason
        message = f"threads are not coarsened: {reason}"
        remarks.append(Remark(NOT_COARSENED, report.location, message))
    return replace(report, remarks=tuple(remarks), digest=at.get_text(kernel, _DIGEST))


def completed_for_gpu(
    reports: Sequence[KernelReport], entries: Sequence[Operation], image: GpuImage, job: DeviceJob
) -> tuple[KernelReport, ...]:
    """Likewise, with what each takes of the GPU if the job asks and the vendor's tools can tell."""
    kernels = {symbols.name_of(kernel): kernel for kernel in entries}
    reports = [completed(each, kernels[each.symbol]) for each in reports]
    vendor = job.gpu.target.vendor
    wanted = job.output == "report" or (job.tuning.measuring and job.output == "obj")
    if not (wanted and reports) or vendor == "spirv":
        return tuple(reports)
    if vendor == "amd":
        usages = resources.read_code_object(image.code)
    elif job.gpu.ptxas:
        flags = ["-v", *["--compile-only"] * job.relocatable]
        usages = resources.read_ptxas(job.gpu.assemble(image.code, *flags)[1])
    else:
        message = f"its registers and occupancy are counted by ptxas; {INSTALL_PTXAS}"
        return tuple(_with_resources(each, (), message) for each in reports)
    versions = {k.versions[-1].symbol: k.versions for each in image.modules for k in each.kernels}

    def measure(report: KernelReport) -> Iterator[Resources]:
        block = _usual_block(kernels[report.symbol])
        for version in reversed(versions.get(image_name(report.symbol), ())):
            if usage := usages.get(version.symbol):
                threads = max(1, block // prod(version.thread_factors))
                share = resources.occupancy(job.gpu.target, usage, threads)
                is_coarsened = prod(version.thread_factors + version.block_factors) > 1
                yield Resources(is_coarsened, usage, threads, share)

    return tuple(_with_resources(each, tuple(measure(each))) for each in reports)


def _usual_block(kernel: Operation) -> int:
    """Its most threads, by the kernel's attributes or the host code, or else a common number."""
    flat = opencl.numbers_of(kernel, opencl.REQUIRED_SIZE)
    flat = flat or at.get_numbers(kernel, symbols.SEEN_BLOCK_SIZES)
    seen = [prod(flat[i : i + 3]) for i in range(0, len(flat), 3)]
    return max(seen or at.get_numbers(kernel, symbols.LAUNCH_BOUNDS)[:1] or [256])


def _with_resources(
    report: KernelReport, found: tuple[Resources, ...], *notes: str
) -> KernelReport:
    remarks = (Remark("resources", report.location, text) for text in (*map(str, found), *notes))
    return replace(report, remarks=(*report.remarks, *remarks), resources=found)
