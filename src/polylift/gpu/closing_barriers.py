"""End with a barrier each side of a branch that has one and then lets its threads part.

    if uniform: (barrier; if own: A)    ->    if uniform: (barrier; if own: A; barrier)

Without it PoCL 7.1 may send every work-item the way that the first takes at the inner branch.

Needs: a whole work-group reaches each barrier together, and so the end of its region too.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.ir import Operation

from polylift.analysis.coarsening import holds_barrier
from polylift.ir import ops
from polylift.ir.builder import Builder
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import blocks, statements, terminator, walk


@dataclass(frozen=True)
class CloseBarrierRegions(FunctionPass):
    name = "close-barrier-regions"

    def run(self, function: Operation) -> None:
        b = Builder(function)
        for branch in reversed([op for op in walk(function) if type(op) is scf.IfOp]):
            for side in blocks(branch):
                inner = statements(side)
                holders = [i for i, op in enumerate(inner) if holds_barrier(op)]
                if holders and any(op.regions for op in inner[holders[-1] + 1 :]):
                    b.before(terminator(side)).op(ops.Barrier)
