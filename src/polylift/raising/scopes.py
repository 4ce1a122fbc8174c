"""Allocate a host function's array in the loop that declares it, so that turns do not share it.

Clang allocates every array as its function starts. A kernel's arrays stay at the top of the
thread's body, where the passes for the CPU expect them.
"""

from __future__ import annotations

from xdsl.dialects import llvm
from xdsl.ir import Operation

from polylift.analysis import effects
from polylift.ir import attributes as at
from polylift.ir import host_ops, symbols
from polylift.ir.structure import erase, functions, made_by, move_before, precedes, walk
from polylift.raising.sizes import in_loop


def place_arrays(module: Operation) -> None:
    """Also removes the calls that mark declarations."""
    for function in functions(module):
        marks = [op for op in walk(function) if at.get_text(op, "callee") == host_ops.DECLARES]
        for mark in marks if not symbols.kernels(module) else ():
            array = made_by(mark.operands[0], llvm.AllocaOp)
            if array and in_loop(mark) and _only_used_after(array, mark):
                move_before([array], mark)
        for mark in marks:
            erase(mark)


def _only_used_after(array: Operation, mark: Operation) -> bool:
    for op in (op for group in effects.derived_uses(array.results[0]) for op in group):
        if op.next_op is None and op.parent is mark.parent:
            return False
        if op is not mark and not precedes(mark, op):
            return False
    return True
