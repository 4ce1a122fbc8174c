"""Give a device with only work-groups CUDA's warps of 32, and its barriers after early returns.

OpenCL's sub-groups have any size, and its barrier needs every work-item at one place. So a warp's
lanes meet in shared memory, in one of two ways:

- Where the whole block takes the same path, a barrier stays one, and a warp operation is a store,
  a barrier and loads.
- From the first statement in which threads may part before they synchronise, they run in rounds
  (rounds.py).

Volatile accesses to shared memory keep a warp's lanes in step, as old code expects, and a loop that
waits for another thread lets a round pass in each turn.

Needs: `inline-collectives` and `make-portable`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from polylift.analysis import effects
from polylift.analysis.across_block import AcrossBlock
from polylift.analysis.synchronisation import WARP_SIZE, waiting_loops
from polylift.gpu.mailboxes import Mailboxes, Why, thread_number, why_of
from polylift.gpu.rounds import run_in_rounds
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import (
    LOOPS,
    blocks,
    body,
    contains,
    functions,
    parent,
    replace,
    statements,
    terminator,
    walk,
)
from polylift.transforms.simplify import simplify


@dataclass(frozen=True)
class EmulateWarps(ModulePass):
    name = "emulate-warps"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in symbols.kernels(op):
            _emulate(kernel)
        for function in functions(op):
            b = Builder(function)
            for inner in walk(function):
                if type(inner) is ops.LaneId:
                    replace(inner, [b.before(inner).both(thread_number(b), WARP_SIZE - 1)])


def _emulate(kernel: Operation) -> None:
    b = Builder(kernel)
    _mark_waits(b, kernel)
    sites = [op for op in walk(kernel) if why_of(op) is not None]
    if all(why_of(op) is Why.EXIT for op in sites):
        return
    shapes, top = AcrossBlock(body(kernel), {}), statements(body(kernel))
    parted = [op for op in sites if _is_apart(op, kernel, shapes.is_divergent)]
    rest = top[top.index(_around(parted[0], kernel)[-1]) :] if parted else []
    mail = Mailboxes(b)
    for op in sites:
        if type(op) is ops.Warp and _around(op, kernel)[-1] not in rest:
            replace(op, _together(b.before(op), mail, op))
    if rest:
        message = "threads may part before they synchronise here, so they run in rounds"
        at.add_remark(kernel, "rounds", parted[0], message)
        run_in_rounds(b, mail, b.before(rest[0]).op(ops.Barrier))
    simplify(kernel, hoist=False)


def _mark_waits(b: Builder, kernel: Operation) -> None:
    variables = symbols.globals_of(parent(kernel))
    waiting = dict.fromkeys(loop for loop, _ in waiting_loops(kernel))

    def may_be_shared(op: Operation) -> bool:
        return any(
            root.kind in ("shared", "unknown")
            or (root.identity in variables and _is_shared(variables[str(root.identity)]))
            for root in effects.roots(op.operands[-1])
        )

    def mark(before: Operation, kind: str, results: int) -> None:
        b.before(before).op(ops.Warp, (), [ty.I32] * results, {"kind": at.text(kind)})

    for op in walk(kernel):
        is_volatile = type(op) in (ops.VolatileLoad, ops.VolatileStore)
        is_step = is_volatile and not at.get_text(op, "ordering") and may_be_shared(op)
        if is_step and not any(contains(loop, op) for loop in waiting):
            mark(op, "active_mask", 1)
    for op in walk(kernel):
        if op in waiting:
            mark(terminator(blocks(op)[-1]), "poll", 0)
        elif type(op) in LOOPS and Why.STEP in map(why_of, walk(op)):
            # Lanes that skip the rest of a turn must not start the next before the others.
            mark(terminator(blocks(op)[-1]), "active_mask", 1)


def _together(b: Builder, mail: Mailboxes, op: Operation) -> Values:
    why = why_of(op)
    assert why is not None
    mail.offer(op, op.operands)
    b.op(ops.Barrier)
    if not op.results:
        return ()
    idle = b.sub(b.constant(WARP_SIZE, ty.I32), mail.lanes)
    present = b.binary(arith.ShRUIOp, b.constant(-1, ty.I32), idle)
    if why is Why.STEP:
        return [present]
    result = mail.result(why, b.both(present, op.operands[0]), op.operands[-1])
    b.op(ops.Barrier)
    return [result]


def _is_shared(variable: Operation) -> bool:
    return at.get_text(variable, "space") == "shared"


def _around(op: Operation, kernel: Operation) -> list[Operation]:
    """The op, and those that hold it, up to a statement of the kernel."""
    found = [op]
    while parent(found[-1]) is not kernel:
        found.append(parent(found[-1]))
    return found


def _is_apart(op: Operation, kernel: Operation, is_divergent: Callable[[Operation], bool]) -> bool:
    return why_of(op) is Why.POLL or any(map(is_divergent, _around(op, kernel)[1:]))
