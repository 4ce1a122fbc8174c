"""The whole order of the passes, from clang's LLVM IR to machine code."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from polylift.backend import line_tables
from polylift.cpu import abi
from polylift.cpu.barriers import RemoveBarriers
from polylift.cpu.blocks import MapBlocks
from polylift.cpu.callees import PassThreadContext
from polylift.cpu.checks.instrument import InsertChecks
from polylift.cpu.combining import ChooseDelayedAtomics, DelayAtomics
from polylift.cpu.components import SpreadComponents
from polylift.cpu.duplicates import MergeDuplicateThreads
from polylift.cpu.entry import MakeEntries
from polylift.cpu.fibers import MakeFibers
from polylift.cpu.fission import SplitAtBarriers
from polylift.cpu.flags import GuardFlags
from polylift.cpu.guards import FoldGuards
from polylift.cpu.interior import VersionInterior
from polylift.cpu.jamming import JamLoops
from polylift.cpu.layouts import TransposeArrays
from polylift.cpu.masks import WidenMasks
from polylift.cpu.narrowing import NarrowIndices
from polylift.cpu.pressure import SplitSums
from polylift.cpu.rows import SplitRows
from polylift.cpu.short_loops import UnrollShortLoops
from polylift.cpu.small_numbers import NarrowNumbers
from polylift.cpu.storage import PlaceArrays, UnlockAtomics
from polylift.cpu.strides import InterchangeStrides
from polylift.cpu.thread_loops import LowerThreadLoops
from polylift.cpu.threads import FormWarps
from polylift.cpu.trees import UnrollTrees
from polylift.cpu.turns import SeparateTurns
from polylift.cpu.variants import ChooseStrategy, MakeVariants
from polylift.diagnostics import Location
from polylift.driver import choices, parts
from polylift.driver.device_job import DeviceJob, DeviceResult, KernelReport, Launches
from polylift.driver.machine_code import generate
from polylift.frontend.import_module import import_program
from polylift.frontend.llvm_cleanup import without_speculation
from polylift.ir import attributes as at
from polylift.ir import opencl, symbols
from polylift.ir.structure import functions
from polylift.ir.target import CpuTarget
from polylift.ir.text import to_text
from polylift.ir.verifier import verify
from polylift.raising.grid import WrapGrid
from polylift.raising.loops import RaiseLoops
from polylift.raising.structuring import structure
from polylift.signature import Parameter
from polylift.transforms.accumulators import PromoteAccumulators
from polylift.transforms.address_spaces import resolve_spaces
from polylift.transforms.coarsen_kernels import CoarsenBlocks
from polylift.transforms.constants import MarkConstants
from polylift.transforms.local_arrays import PromoteArrays
from polylift.transforms.sides import MergeSides
from polylift.transforms.simplify import Simplify

Parameters = Mapping[str, tuple[Parameter, ...]]  # of each kernel, by its symbol


def raising_passes() -> list[ModulePass]:
    return [Simplify(), WrapGrid(), Simplify(), RaiseLoops()]


def checking_passes() -> list[ModulePass]:
    """These come first, for the strategy "checked"."""
    return [Simplify(), InsertChecks()]


def cpu_passes(strategy: str) -> list[ModulePass]:
    return [
        MarkConstants(),
        PromoteArrays(),
        MergeSides(),
        MergeDuplicateThreads(),
        ChooseStrategy("fibers" if strategy == "checked" else strategy),
        PassThreadContext(),
        UnlockAtomics(),
        MakeVariants(),
        RemoveBarriers(),
        FormWarps(),
        Simplify(),
        MapBlocks(),
        Simplify(),
        RaiseLoops(),
        UnrollTrees(),
        SeparateTurns(),
        TransposeArrays(),
        SplitAtBarriers(),
        Simplify(),
        NarrowIndices(),
        FoldGuards(),
        InterchangeStrides(),
        SplitRows(),
        VersionInterior(),
        UnrollShortLoops(),
        SpreadComponents(),
        PromoteAccumulators(),
        SplitSums(),
        JamLoops(),
        GuardFlags(),
        NarrowNumbers(),
        ChooseDelayedAtomics(),
        LowerThreadLoops(),
        WidenMasks(),
        DelayAtomics(),
        MakeFibers(),
        PlaceArrays(),
        MakeEntries(),
    ]


def pass_names() -> list[str]:
    passes = (*raising_passes(), *cpu_passes("auto"), CoarsenBlocks(), InsertChecks())
    return [each.name for each in passes]


def dump(module: ModuleOp, stage: str, dump_after: frozenset[str]) -> None:
    if dump_after & {stage, "all"}:
        print(f"// after {stage}\n{to_text(module)}", file=sys.stderr)
        verify(module)


def run_passes(module: ModuleOp, passes: Sequence[ModulePass], dump_after: frozenset[str]) -> None:
    context = Context()
    for each in passes:
        each.apply(context, module)
        dump(module, each.name, dump_after)
    verify(module)


def import_device(
    ir_text: str, job: DeviceJob, relocatable: bool = False, linked: bool = False
) -> tuple[ModuleOp, Parameters]:
    for_gpu = job.target != "cpu"
    keeps_ptx = for_gpu and job.gpu.target.vendor == "nvidia"
    if job.strategy == "checked" and not for_gpu:
        ir_text = without_speculation(ir_text)
    keeps_frames = job.debug and not for_gpu
    program = import_program(ir_text, relocatable, for_gpu, linked, keeps_ptx, keeps_frames)
    module = ModuleOp([*program.variables, *map(structure, program.graphs)])
    resolve_spaces(module, has_other_callers=relocatable and not for_gpu)
    return module, program.parameters


def compile_device(ir_text: str, job: DeviceJob) -> DeviceResult:
    return compile_module(*import_device(ir_text, job, job.relocatable), job)


def compile_module(module: ModuleOp, parameters: Parameters, job: DeviceJob) -> DeviceResult:
    if job.target != "cpu":
        from polylift.driver import gpu_pipeline

        return gpu_pipeline.compile_module(module, parameters, job)
    CpuTarget(job.triple, job.cpu, job.features).attach(module)
    if job.debug:
        module.attributes[line_tables.WANTED] = at.UNIT
    children = symbols.address_taken(module)  # the host does not see all their launches
    for kernel in symbols.kernels(module):
        seen = job.launches.get(symbols.name_of(kernel))
        required = opencl.numbers_of(kernel, opencl.REQUIRED_SIZE)
        if symbols.FILLS_BOUNDS in kernel.attributes:
            required = (at.get_number(kernel, symbols.MAX_THREADS), 1, 1)
        if required and prod(required) <= symbols.MOST_THREADS[0]:
            seen = Launches(((required[0], required[1], required[2]),), complete=True)
        if seen:
            sizes = (n for size in seen.block_sizes for n in size)
            kernel.attributes[abi.SEEN_BLOCK_SIZES] = at.numbers(sizes)
            if seen.complete and symbols.name_of(kernel) not in children:
                kernel.attributes[abi.ALL_SIZES_SEEN] = at.UNIT
    dump(module, "import", job.dump_after)
    choices.attach(module, job)
    if job.strategy == "checked":
        run_passes(module, checking_passes(), job.dump_after)
    if groups := parts.divide(module, job):
        return parts.compile_parts(module, groups, job, lambda p: _for_cpu(p, parameters, job))
    return _for_cpu(module, parameters, job)


def _for_cpu(module: ModuleOp, parameters: Parameters, job: DeviceJob) -> DeviceResult:
    first = [] if job.strategy == "checked" else choices.cpu_passes(module)
    run_passes(module, [*first, *raising_passes()], job.dump_after)
    raised = to_text(module).encode() if job.output == "mlir" else b""
    run_passes(module, cpu_passes(job.strategy), job.dump_after)
    reports = tuple(_report(module, kernel, parameters) for kernel in symbols.kernels(module))
    if job.output in ("mlir", "report"):
        return DeviceResult(raised, reports)
    return DeviceResult(generate(module, job.module_id, job.output, job.math_library), reports)


def _report(module: Operation, kernel: Operation, parameters: Parameters) -> KernelReport:
    symbol = symbols.name_of(kernel)
    fastest = next(f for f in functions(module) if at.get_text(f, abi.VARIANT_OF) == symbol)
    remarks = dict.fromkeys([*at.remarks_of(kernel), *at.remarks_of(fastest)])
    report = KernelReport(
        symbol,
        at.get_text(kernel, symbols.KERNEL),
        at.location_of(kernel) or Location(""),
        parameters[symbol],
        at.get_text(fastest, abi.STRATEGY),
        tuple(remarks),
        opencl=opencl.info_of(kernel),
    )
    return choices.completed(report, kernel)
