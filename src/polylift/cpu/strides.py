"""Turn a grid-stride loop inside out, so that memory is read in long runs.

    parallel g in [lo, hi):              for d = 0; lo + d < n; d += s:
        for i = g; i < n; i += s:  ->        parallel i in [lo + d, min(hi + d, n)):
            body(i)                              body(i)

The counter becomes the thread index, so later passes treat the body as a kernel without the loop.
The old loop remains for counters that could wrap or pass 31 bits. Needs: the loop carries only
its counter, and nothing before it has an effect or reads memory.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.linear import Forms
from polylift.analysis.ranges import Ranges, whole
from polylift.cpu import abi
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import (
    all_ops,
    blocks,
    body,
    defined_inside,
    erase,
    made_by,
    paired,
    parallel_bounds,
    statements,
    terminator,
    walk,
)
from polylift.transforms.loop_forms import rewrite_as_while
from polylift.transforms.simplify import simplify

_MOST_OPS = 700
_MOST_OFFSET = 2**20


@dataclass(frozen=True)
class InterchangeStrides(abi.FastPass):
    name = "interchange-strides"

    def run(self, function: Operation) -> None:
        b = Builder(function)
        for threads in walk(function):
            if type(threads) is not scf.ParallelOp:
                continue
            if abi.FUSED not in threads.attributes or len(walk(threads)) > _MOST_OPS:
                continue
            loop = _first_statement(threads)
            jumps = type(loop) is scf.ForOp and at.integer_value(loop.operands[2]) is None
            if loop and jumps and defined_inside(loop.operands[0], threads) and not loop.results:
                rewrite_as_while(b, loop)
                simplify(function)
                loop = _first_statement(threads)
            if type(loop) is scf.WhileOp and _interchange(b, threads, loop):
                simplify(function)


def _first_statement(threads: Operation) -> Operation | None:
    return next((op for op in statements(body(threads)) if type(op) not in effects.PURE), None)


def _interchange(b: Builder, threads: Operation, loop: Operation) -> bool:
    before, after = blocks(loop)
    test = made_by(terminator(before).operands[0], arith.CmpiOp)
    if len(before.args) != 1 or test is None or at.predicate(test) not in ("slt", "ult"):
        return False
    update = made_by(terminator(after).operands[0], arith.AddiOp)
    twin = paired(after.args, terminator(before).operands[1:])
    if update is None or twin.get(update.operands[0]) is not before.args[0]:
        return False
    ranges, start, step, bound = Ranges(), loop.operands[0], update.operands[1], test.operands[1]
    form = Forms(ranges, modular=False).of(start)
    if test.operands[0] is not before.args[0] or form.terms != {(body(threads).args[0], True): 1}:
        return False
    if (
        defined_inside(step, threads)
        or defined_inside(bound, threads)
        or not ranges.is_natural(start)
    ):
        return False
    if any(type(op) not in effects.PURE for op in statements(before)):
        return False
    if any(result.first_use for result in loop.results) or form.constant not in range(_MOST_OFFSET):
        return False
    b.before(threads)
    # With all three below the sign bit, signed and unsigned comparisons agree.
    stride, end = b.resize(step, ty.INDEX), b.resize(bound, ty.INDEX)
    greatest, most = whole(ty.bits(start.type))[1], abi.MOST_THREADS_IN_X
    tests = [b.compare("ule", end, most), b.compare("ult", b.sub(stride, 1), most)]
    usable = b.all_of([*tests, b.compare("sle", end, b.sub(b.index(greatest), stride))])
    lower, upper = parallel_bounds(threads)
    first = b.add(lower[0], form.constant)

    def turn(low: SSAValue) -> None:
        high = abi.ranged(b.minimum(b.add(low, b.sub(upper[0], lower[0])), end), 0, most)
        bounded = abi.ranged(b.maximum(low, 0), 0, most)
        copy = b.parallel_loop([bounded, *lower[1:]], [high, *upper[1:]])
        copy.attributes.update(threads.attributes)
        mapping, counter = paired(body(threads).args, body(copy).args), body(copy).args[0]
        with b.elsewhere():
            b.at_start(body(copy))
            own = b.add(b.sub(counter, low), lower[0])
            mapping[body(threads).args[0]] = abi.ranged(own, 0, most)
            for op in statements(body(threads))[: statements(body(threads)).index(loop)]:
                b.copy(op, mapping)
            mapping[before.args[0]] = b.resize(counter, start.type)
            mapping.update(paired(after.args, b.copy_block(before, mapping)[1:]))
            b.copy_block(after, mapping)

    def turns() -> None:
        b.counted_loop(first, end, stride, turn)
        all_ops(b.block)[-1].attributes[abi.GRID_STRIDE] = at.UNIT

    b.branch(usable, turns)
    at.add_remark(b.function, "interchanged", loop, "all threads take this loop's turns together")
    threads.attributes[abi.SELDOM] = at.UNIT
    if any(effects.has_effects(op) for op in statements(body(threads)) if op is not loop):
        loop.operands[0] = b.before(loop).select(usable, bound, start)
    else:
        b.branch(b.negate(usable), lambda: b.copy(threads, {}).results)
        erase(threads)
    return True
