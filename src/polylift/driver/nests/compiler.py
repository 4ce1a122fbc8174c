"""From the copy of a region to its faster version: import, raise with the guard, optimise, lower.

The result is a function that returns true if it has done the region's work, and otherwise has
changed nothing.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects import affine, scf
from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.ir import Block, Operation

from polylift.backend.host_module import host_module_text
from polylift.diagnostics import Remark
from polylift.driver.nests.host_code import NestJob
from polylift.driver.options import LoopSettings
from polylift.frontend.import_selected import import_parsed
from polylift.frontend.nests.outlining import Outline
from polylift.frontend.nests.regions import NotANestError
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import (
    body,
    erase,
    functions,
    move_before,
    producer,
    statements,
    terminator,
    walk,
)
from polylift.ir.target import CpuTarget
from polylift.ir.text import to_text
from polylift.ir.verifier import verify
from polylift.polyhedral.expressions import is_pure
from polylift.polyhedral.model import Part, parts_of
from polylift.polyhedral.nest import ALLOCATIONS
from polylift.polyhedral.optimiser.choices import Choices
from polylift.polyhedral.optimiser.rewrite import optimise
from polylift.raising.affine import Raiser
from polylift.raising.pragmas import Pragmas
from polylift.raising.structuring import structure
from polylift.transforms.lower_affine import LowerAffine
from polylift.transforms.lower_memref import LowerMemref
from polylift.transforms.lower_upstream import LowerUpstream

if TYPE_CHECKING:
    from polylift.driver.nests.schedules import UserSchedule

_UNTESTED = "a size or a pointer that it reads cannot be tested for overlap with its arrays"
_BESIDE_THE_POINT = ("empty-model", "may-access")


@dataclass(frozen=True)
class Machine:
    cpu: str
    features: str
    attributes: Mapping[str, str]  # further ones of LLVM's, for each new function


def choices_for(loops: LoopSettings, target: CpuTarget) -> Choices:
    return Choices(
        parallel=loops.parallel,
        reassociate=loops.reassociate,
        tile_sizes=loops.tile_sizes,
        fusion=loops.fusion,
        level1_bytes=loops.level1_bytes,
        level2_bytes=loops.level2_bytes,
        vector_bits=target.vector_bits,
        vector_registers=target.registers,
        operations=Choices.operations if loops.operations is None else loops.operations,
    )


def compile_nest(
    copy: Outline, machine: Machine, job: NestJob, schedule: UserSchedule | None
) -> tuple[str | None, Sequence[Remark]]:
    """LLVM IR or MLIR, or None if the optimiser expects no gain. Raises NotANestError."""

    def dump(stage: str) -> None:
        if job.dump_after & {stage, "all"}:
            print(f"// after {stage}: {copy.region.place}\n{to_text(module)}", file=sys.stderr)

    program = import_parsed(copy.module, [copy.name])
    if not program.graphs:
        raise NotANestError(*at.remarks_of(program.variables[0]))
    module = ModuleOp([structure(graph) for graph in program.graphs])
    target = CpuTarget(job.processor.triple, machine.cpu, machine.features)
    target.attach(module)
    dump("import")
    Raiser(module, lambda _: None, Pragmas(), guarded=True).run()
    dump("raise")
    (function,), choices = functions(module), choices_for(job.loops, target)
    obstacles = [each for each in at.remarks_of(function) if each.id != "assumption"]
    block = _keep_raised_branch(function)
    if block is None:
        raise NotANestError(*obstacles) if obstacles else copy.region.refusal(_UNTESTED)
    part = _whole_part(copy, function, block, choices, obstacles)
    outcome = optimise(part, choices, schedule.over(part.scop) if schedule else None)
    remarks = [Remark(r.id, r.location or copy.region.place, r.message) for r in outcome.remarks]
    if outcome.done is None:
        if schedule or any(each.id == "isl-quota" for each in remarks):
            raise NotANestError(*remarks)
        return None, remarks
    terminator(block).operands = [outcome.done]
    for op in reversed(part.nest.roots):
        if not (is_pure(op) and any(result.first_use for result in op.results)):
            erase(op)
    function.attributes.pop("polylift.remarks", None)
    dump("polyhedral")
    remarks += [schedule.applied] if schedule else []
    if job.output == "mlir":
        return to_text(module), remarks
    for each in (LowerUpstream(), LowerAffine(), LowerMemref()):
        each.apply(Context(), module)
        dump(each.name)
    verify(module)
    return "" if job.output == "report" else host_module_text(
        module, copy.name, machine.attributes
    ), remarks


def _keep_raised_branch(function: Operation) -> Block | None:
    """Makes the function return false where it would run the original, and drops the loads that
    only stood for early reads. Gives the raised code's block, or None if one of those is untested.
    """
    b, ending = Builder(function), terminator(body(function))
    guard = producer(ending.operands[0])
    inner = body(guard) if guard and type(guard) is scf.IfOp else body(function)
    loads = [producer(value) for value in terminator(inner).operands[1:]]
    if any(type(load) is not affine.LoadOp for load in loads):
        return None
    for each in dict.fromkeys([ending, terminator(inner)]):
        each.operands = each.operands[:1]
    for load in dict.fromkeys(loads):
        assert load is not None
        erase(load)
    inputs = [value.type for value in body(function).args]
    function.properties["function_type"] = FunctionType.from_lists(inputs, [ty.I1])
    if guard is None or inner is body(function):
        return inner
    kept, otherwise = Block(), Block()
    for side in (kept, otherwise):
        with b.inside(side):
            b.op(scf.YieldOp, [b.boolean(side is kept)])
    move_before(statements(inner), terminator(kept))
    ending.operands = (
        b.before(guard).op(scf.IfOp, guard.operands, [ty.I1], blocks=[kept, otherwise]).results
    )
    erase(guard)
    return kept


def _whole_part(
    copy: Outline, function: Operation, block: Block, choices: Choices, obstacles: Sequence[Remark]
) -> Part:
    """The one part that holds all that the function does."""
    # The model would take the guard for a condition on data, unless that has some other effect.
    b = Builder(function).before(terminator(body(function)))
    if (guard := block.parent_op()) is not function:
        assert guard is not None
        b.before(terminator(body(guard, 1)))
    stop = b.op(ops.Fence)
    parts, remarks = parts_of(function, choices.operations)
    erase(stop)
    inside = set(parts[0].nest.positions) if len(parts) == 1 else set()
    around = {function, block.parent_op()}
    effects = (op for op in walk(function) if op not in inside and op not in around)
    if inside and parts[0].nest.roots[0].parent is block and all(map(_is_idle, effects)):
        return parts[0]
    said = [each for each in remarks if stop.name not in each.message]
    said = [each for each in said if each.id not in _BESIDE_THE_POINT]
    if said or obstacles:
        raise NotANestError(*(said or obstacles))
    raise copy.region.refusal(
        "it is not one static control part" if parts else "it assigns nothing"
    )


def _is_idle(op: Operation) -> bool:
    return is_pure(op) or type(op) in ALLOCATIONS or op.next_op is None
