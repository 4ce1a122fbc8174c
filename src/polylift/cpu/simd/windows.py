"""Find the loops whose lanes run over windows that mostly overlap.

    for k = max(0, i - r); k < min(n, i + r); k++

Were all lanes to start together, their counters would be unrelated and each access a gather. So
they share one counter, and each takes part while that is in its own window. The lanes' values of
it are as far apart as their windows mostly are or, if that makes gathers, all the same.
"""

from __future__ import annotations

from functools import partial

from xdsl.dialects import llvm, scf
from xdsl.ir import Operation

from polylift.analysis import effects
from polylift.analysis.uniformity import ONE_COUNTER
from polylift.cpu.simd.addresses import MOST_INTERLEAVED, Addresses
from polylift.cpu.simd.cost import vector_cost
from polylift.cpu.simd.plan import shapes_along
from polylift.cpu.simd.speculation import Guesses
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.structure import body, walk
from polylift.ir.target import CpuTarget

_PLAIN = effects.REMOVABLE | {llvm.StoreOp}
_MORE_TURNS = 2.5  # of a counter that is the same in all lanes, and so covers all their windows


def may_have_windows(threads: Operation) -> bool:
    return any(_is_candidate(op) for op in walk(threads))


def _is_candidate(op: Operation) -> bool:
    if type(op) is not scf.ForOp or at.integer_value(op.operands[0]) is not None:
        return False
    return at.integer_value(op.operands[2]) == 1 and ty.bits(op.operands[0].type) in (32, 64)


def share_counters(threads: Operation, target: CpuTarget) -> bool:
    """Marks such loops, and says whether there were new ones."""
    shapes, found = shapes_along(threads, 0, target.lanes), False
    guesses = Guesses(shapes)
    for loop in filter(_is_candidate, walk(threads)):
        start = loop.operands[0]
        stride = guesses.of(start) if shapes.of(start).stride is None else None
        if stride is None or ONE_COUNTER in loop.attributes:
            continue
        # The bounds must not wrap when they are counted from the first lane.
        has_room = shapes.ranges.of(start)[0] > -(2**30)
        options = [stride] if has_room and 0 < stride <= MOST_INTERLEAVED else []
        options += [0] if abs(stride) <= 1 else []
        if options and all(type(op) in _PLAIN for op in walk(loop)):
            if len(options) > 1:
                options.sort(key=partial(_cost, threads, loop, target))
            loop.attributes[ONE_COUNTER] = at.number(options[0])
            found = True
    return found


def _cost(threads: Operation, loop: Operation, target: CpuTarget, stride: int) -> float:
    loop.attributes[ONE_COUNTER] = at.number(stride)
    turn = vector_cost(body(loop), Addresses(shapes_along(threads, 0, target.lanes)), target)
    return (turn + 2) * (1 if stride else _MORE_TURNS)
