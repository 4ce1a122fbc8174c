"""Run once the threads that a kernel cannot tell apart.

If a kernel never reads `threadIdx.y`, all rows of a block do the same thing. Run in step, they
load the same values and store the same results, so one row does the work of all. Programs do
launch such blocks by mistake, and on a GPU `x[i] += y` then usually happens once, not once a row.

Needs: only plain loads, stores and barriers; anything else can count the threads.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import llvm
from xdsl.ir import Operation

from polylift.analysis import effects
from polylift.cpu.variants import thread_loop
from polylift.ir import ops, symbols
from polylift.ir.builder import Builder
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import body, users, walk

_PLAIN = effects.REMOVABLE | {llvm.StoreOp, ops.Barrier}


@dataclass(frozen=True)
class MergeDuplicateThreads(FunctionPass):
    name = "merge-duplicate-threads"

    def wants(self, function: Operation) -> bool:
        return symbols.KERNEL in function.attributes

    def run(self, function: Operation) -> None:
        threads = thread_loop(function)
        if all(type(op) in _PLAIN for op in walk(threads)):
            indices = body(threads).args
            for axis, index in enumerate(indices):
                if all(type(op) is ops.Barrier for op in users(index)):
                    threads.operands[len(indices) + axis] = Builder(function).index(1)
