"""Let functions that were not inlined know which thread calls them.

Each takes a first parameter that points at the caller's twelve launch values. Every function has
it, so that calls through pointers and across files agree.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.analysis.synchronisation import WARP_SIZE, callees
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, update_signature
from polylift.ir.structure import body, functions, parallel_bounds, replace, walk

_KINDS = ("thread", "block", "block_size", "grid_size")


@dataclass(frozen=True)
class PassThreadContext(ModulePass):
    name = "pass-thread-context"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in symbols.kernels(op):
            if any(map(symbols.is_device_call, walk(kernel))):
                _pass_on(kernel, _record(kernel))
        for function in functions(op):
            if symbols.KERNEL not in function.attributes:
                context = body(function).insert_arg(ty.PTR, 0)
                update_signature(function)
                _pass_on(function, context)
                _read_from(function, context)


def _record(kernel: Operation) -> SSAValue:
    b, (reached, unknown) = Builder(kernel), callees(kernel)
    inner = (op for function in reached for op in walk(function))
    if not unknown and not any(type(op) in (ops.LaunchValue, ops.LaneId) for op in inner):
        return b.poison(ty.PTR)
    blocks, threads = (op for op in walk(kernel) if type(op) is scf.ParallelOp)
    values: list[SSAValue] = [*body(threads).args, *body(blocks).args]
    values += [*parallel_bounds(threads)[1], *parallel_bounds(blocks)[1]]
    record = b.at_start(body(threads)).allocate(4 * len(values), 4)
    for i, value in enumerate(values):
        b.store(b.resize(value, ty.I32), b.offset(record, i, ty.I32))
    return record


def _pass_on(function: Operation, context: SSAValue) -> None:
    for call in filter(symbols.is_device_call, walk(function)):
        operands = list(call.operands)
        operands.insert(type(call) is ops.CallIndirect, context)
        call.operands = operands


def _read_from(function: Operation, context: SSAValue) -> None:
    b = Builder(function)

    def read(kind: str, axis: int) -> SSAValue:
        return b.load(b.offset(context, 3 * _KINDS.index(kind) + axis, ty.I32), ty.I32)

    for op in walk(function):
        if type(op) is ops.LaunchValue:
            b.before(op)
            replace(op, [read(at.get_text(op, "kind"), at.get_number(op, "axis"))])
        elif type(op) is ops.LaneId:
            b.before(op)
            row = b.add(b.mul(read("thread", 2), read("block_size", 1)), read("thread", 1))
            number = b.add(b.mul(row, read("block_size", 0)), read("thread", 0))
            replace(op, [b.both(number, WARP_SIZE - 1)])
