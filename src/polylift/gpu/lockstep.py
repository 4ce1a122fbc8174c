"""Remark on what needs threads to run apart, for a GPU whose wavefronts run in step.

Nothing is changed: these are the programs that rely on the scheduling of NVIDIA's later chips.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.ir import Block, Operation

from polylift.analysis.across_block import AcrossBlock
from polylift.analysis.synchronisation import waiting_loops
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import all_ops, blocks, body, walk


@dataclass(frozen=True)
class CheckLockstep(FunctionPass):
    name = "check-lockstep"

    def wants(self, function: Operation) -> bool:
        return symbols.KERNEL in function.attributes

    def run(self, function: Operation) -> None:
        for _, poll in waiting_loops(function):
            message = "this loop never ends if it waits for a thread of its own wavefront"
            at.add_remark(function, "lockstep", poll, message)
        branches = (op for op in walk(function) if type(op) is scf.IfOp)
        split = [op for op in branches if all(map(_synchronises, blocks(op)))]
        shapes = AcrossBlock(body(function), {}) if split else None
        for op in split:
            if shapes and shapes.is_divergent(op):
                message = "threads of one wavefront cannot meet across the two sides of this branch"
                at.add_remark(function, "lockstep", op, message)


def _synchronises(side: Block) -> bool:
    return any(type(op) in (ops.Barrier, ops.Warp) for each in all_ops(side) for op in walk(each))
