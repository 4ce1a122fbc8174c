"""Mark the barriers that a warp's threads may reach at different times.

NVIDIA's fast barrier needs every thread of a warp that is still running to arrive together. That
holds under conditions that the whole block shares, and under one whose other side only returns.
After a `return` inside a loop it does not: those threads are still on their way out.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import func, scf
from xdsl.ir import Operation

from polylift.analysis.across_block import AcrossBlock
from polylift.analysis.effects import has_barrier
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import blocks, body, parent, statements, walk


@dataclass(frozen=True)
class MarkDivergentBarriers(FunctionPass):
    name = "mark-divergent-barriers"

    def wants(self, function: Operation) -> bool:
        return has_barrier(function)

    def run(self, function: Operation) -> None:
        shapes = AcrossBlock(body(function), {})
        for barrier in walk(function):
            if type(barrier) is not ops.Barrier:
                continue
            # Nothing is known about how a function other than a kernel was reached.
            together, op = symbols.KERNEL in function.attributes, parent(barrier)
            while together and op is not function:
                together, op = not shapes.is_divergent(op) or _others_return(op), parent(op)
            if not together:
                barrier.attributes[symbols.DIVERGENT] = at.UNIT


def _others_return(op: Operation) -> bool:
    if type(op) is not scf.IfOp or all(map(statements, blocks(op))):
        return False
    while type(op) is scf.IfOp and op.next_op is not None and op.next_op.next_op is None:
        op = parent(op)
    return type(op) is func.FuncOp
