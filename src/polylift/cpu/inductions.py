"""In a loop with barriers, carry one offset for the block in place of an index for each thread.

    i = start(t)                      done = 0
    loop: ...; i += step      ->      loop: i = start(t) + done; ...; done += step

The index is then recomputed after each barrier, where it is still seen to be linear in the thread.
"""

from __future__ import annotations

from xdsl.dialects import arith, llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis.linear import stride_of
from polylift.analysis.uniformity import Shapes
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import blocks, paired, producer, rebuild, redirect, replace, terminator


def share_induction(b: Builder, loop: Operation, shapes: Shapes) -> Operation | None:
    """Rewrites one such value of the loop, and returns the loop that takes its place."""
    inner, skip = blocks(loop), int(type(loop) is scf.ForOp)
    end = terminator(inner[-1])
    twin = {} if skip else paired(inner[1].args, terminator(inner[0]).operands[1:])
    for i, argument in enumerate(inner[0].args[skip:]):
        update = producer(end.operands[i])
        if shapes.is_uniform(argument) or type(update) not in (arith.AddiOp, llvm.GEPOp):
            continue
        assert update is not None
        old, step = update.operands
        if argument.first_use and twin.get(old, old) is argument and shapes.is_uniform(step):
            olds = [value for value in (*twin, argument) if twin.get(value, value) is argument]
            return _rewrite(b, loop, i, olds, update)
    return None


def _rewrite(
    b: Builder, loop: Operation, i: int, olds: list[SSAValue], update: Operation
) -> Operation:
    inner, counted = blocks(loop), type(loop) is scf.ForOp
    start, step = loop.operands[i + 3 * counted], update.operands[1]
    zero = b.constant(0, step.type)

    def advanced(done: SSAValue) -> SSAValue:
        is_pointer = ty.is_pointer(start.type)
        return b.offset(start, done, stride_of(update)) if is_pointer else b.add(start, done)

    for block in inner:
        done = block.insert_arg(step.type, len(block.args))
        b.at_start(block)
        current = advanced(done)
        for old in olds:
            if old.owner is block:
                redirect(old, current)
        end = terminator(block)
        end.operands = [
            *end.operands,
            b.before(end).add(done, step) if block is inner[-1] else done,
        ]
    positions = [i] if counted else [inner[1].args.index(old) for old in olds[:-1]]
    twin = rebuild(loop, [*loop.operands, zero], [*loop.results, zero])
    b.after(twin)
    results = list[SSAValue](twin.results[:-1])
    for position in positions:
        results[position] = advanced(twin.results[-1])
    replace(loop, results)
    return twin
