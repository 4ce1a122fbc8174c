"""Run each thread on a stack of its own, which is slow and right for every kernel.

The thread loop's body becomes a function that the runtime calls for each thread. Barriers and
warp operations become calls that switch to another thread, as does every atomic and volatile
access, so that a thread that waits cannot keep the one that it waits for from running.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func, llvm, scf, ub
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.cpu import abi
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, new_function
from polylift.ir.structure import (
    body,
    erase,
    free_values,
    functions,
    parallel_bounds,
    producer,
    replace,
    walk,
)
from polylift.ir.symbols import RUNTIME_PREFIX

_SLOT = 16  # bytes for each value that a thread inherits


@dataclass(frozen=True)
class MakeFibers(ModulePass):
    name = "make-fibers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        helpers = [
            function
            for function in functions(op)
            if abi.VARIANT_OF not in function.attributes
            and symbols.KERNEL not in function.attributes
        ]
        frames = sum(map(_frame_bytes, helpers))
        for function in helpers:
            _call_scheduler(function)
        for variant in functions(op):
            if (
                abi.VARIANT_OF in variant.attributes
                and at.get_text(variant, abi.STRATEGY) == "fibers"
            ):
                for loop in [each for each in walk(variant) if type(each) is scf.ParallelOp]:
                    thread = _outline(variant, loop, frames)
                    body(op).insert_op_before(thread, variant)
                    _call_scheduler(thread)


def _frame_bytes(root: Operation) -> int:
    arrays = [op for op in walk(root) if type(op) is llvm.AllocaOp]
    return sum(
        ty.size_of(op.properties["elem_type"]) + at.get_number(op, "alignment") for op in arrays
    )


def _outline(variant: Operation, loop: Operation, frames: int) -> Operation:
    name = symbols.name_of(variant) + ".thread"
    thread = new_function(name, [ty.PTR, ty.I32], [], variant.location)
    outer, inner = Builder(variant).before(loop), Builder(thread)
    received, number = body(thread).args
    inherited = free_values(loop)
    record = outer.allocate(_SLOT * len(inherited), _SLOT)
    mapping: dict[SSAValue, SSAValue] = {body(loop).args[0]: inner.resize(number, ty.INDEX)}
    for i, value in enumerate(inherited):
        op = producer(value)
        if op and type(op) in (arith.ConstantOp, ub.PoisonOp):
            inner.copy(op, mapping)
        else:
            outer.store(value, outer.offset(record, _SLOT * i), _SLOT)
            mapping[value] = inner.load(inner.offset(received, _SLOT * i), value.type, _SLOT)
    inner.copy_block(body(loop), mapping)
    inner.op(func.ReturnOp)
    count = outer.resize(parallel_bounds(loop)[1][0], ty.I32)
    stack = outer.constant(frames + _frame_bytes(thread) + 8 * len(walk(thread)), ty.I64)
    outer.call(RUNTIME_PREFIX + "run_fibers", [outer.address_of(name), record, count, stack])
    erase(loop)
    return thread


def _call_scheduler(function: Operation) -> None:
    b = Builder(function)
    for op in walk(function):
        if type(op) is ops.Barrier:
            replace(op, b.before(op).call(RUNTIME_PREFIX + "barrier"))
        elif type(op) is ops.Warp:
            callee = RUNTIME_PREFIX + at.get_text(op, "kind")
            replace(op, b.before(op).call(callee, op.operands, op.result_types))
        elif type(op) in (ops.Atomic, ops.VolatileLoad, ops.VolatileStore, ops.Fence):
            b.before(op).call(RUNTIME_PREFIX + "yield")
