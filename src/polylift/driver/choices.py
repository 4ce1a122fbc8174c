"""Give each kernel the choices that flags or a tuning file make for it, and say what came of them."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.backend.gpu_records import Triple, Version, VersionFlags
from polylift.diagnostics import Remark
from polylift.driver.device_job import DeviceJob, KernelReport
from polylift.driver.tuning import NOT_COARSENED, STALE, Choice, Tuning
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
        if seen and job.target != "cpu" and tuning != Tuning():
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


def source_kernels(module: Operation) -> list[Operation]:
    """The kernels without their coarsened twins."""
    return [k for k in symbols.kernels(module) if twins.COARSENED_FROM not in k.attributes]


def versions(module: Operation, kernel: Operation) -> list[Version]:
    """The entry points of a kernel on a GPU, best first."""
    plain = Version(symbols.name_of(kernel))
    if (twin := twins.twins(module).get(plain.symbol)) is None:
        return [plain]

    def factors(key: str) -> Triple:
        x, y, z = at.get_numbers(twin, key) or (1, 1, 1)
        return x, y, z

    threads, merged = factors(twins.THREAD_FACTORS), factors(twins.BLOCK_FACTORS)
    flags = VersionFlags.WHOLE_THREADS * (prod(threads) > 1)
    flags |= VersionFlags.WHOLE_WARPS * (twins.WHOLE_WARPS in twin.attributes)
    flags |= VersionFlags.TAKES_SHAPE * (prod(merged) > 1)
    x, y, z = opencl.numbers_of(kernel, opencl.REQUIRED_SIZE) or (0, 0, 0)
    return [Version(symbols.name_of(twin), flags, threads, merged, (x, y, z)), plain]


def completed(report: KernelReport, kernel: Operation) -> KernelReport:
    """The report with the kernel's digest, and a remark if its threads were not coarsened."""
    remarks = report.remarks
    said = any(
        r.id == "coarsened-threads" or r.message.startswith("threads are not") for r in remarks
    )
    if at.get_number(kernel, symbols.COARSEN_THREADS) > 1 and not said:
        reason = "they run as fibers" if report.strategy == "fibers" else ""
        reason = reason or "the kernel prints, is very large, or has too few in a row"
        remarks += (Remark(NOT_COARSENED, report.location, f"threads are not coarsened: {reason}"),)
    return replace(report, remarks=remarks, digest=at.get_text(kernel, _DIGEST))
