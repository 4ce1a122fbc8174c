"""Find the values that shape a function's loops, and bring those that branches hold to its top."""

from __future__ import annotations

from xdsl.dialects import llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.names import rename
from polylift.ir.structure import (
    blocks,
    body,
    erase,
    producer,
    redirect,
    statements,
    terminator,
    walk,
)

LOOPS = (scf.WhileOp, scf.ParallelOp)


def in_loop(op: Operation) -> bool:
    around = op.parent_op()
    return around is not None and (type(around) in LOOPS or in_loop(around))


def shaping_values(function: Operation, conditions: bool = False) -> set[SSAValue]:
    """What the bounds of loops, and the addresses inside loops, are computed from."""
    pending: list[SSAValue] = []
    for op in walk(function):
        if type(op) is scf.WhileOp:
            pending += [terminator(body(op)).operands[0], *op.operands]
        elif type(op) in (llvm.LoadOp, llvm.StoreOp) and in_loop(op):
            pending.append(op.operands[-1])
        elif conditions and type(op) is scf.IfOp and in_loop(op):
            pending.append(op.operands[0])
    found: set[SSAValue] = set()
    for value in pending:
        if value not in found and not ty.is_float(value.type):
            found.add(value)
            if source := producer(value):
                pending += source.operands if type(source) is not scf.WhileOp else ()
                pending += (effects.choices(value) or ()) if type(source) is scf.IfOp else ()
    return found


def bring_sizes_to_top(function: Operation) -> None:
    """Only a value of the function's own block can be a symbol, so a branch is cut after one.

    if ok: n = read(); loops     ->     n = if ok: read(); if ok: loops
    """
    b, shaping = Builder(function), shaping_values(function)
    for branch in reversed(walk(function)):
        if type(branch) is not scf.IfOp or in_loop(branch):
            continue
        for side, block in enumerate(blocks(branch)):
            run = statements(block)
            sizes = [i for i, op in enumerate(run) if _gives_size(op, shaping)]
            loops = [i for i, op in enumerate(run) if any(type(x) in LOOPS for x in walk(op))]
            for end in dict.fromkeys(max((i for i in sizes if i < k), default=-1) for k in loops):
                moved = [op for op in run[: end + 1] if op.parent]
                if moved and not any(type(op) is llvm.AllocaOp for op in moved):
                    shaping.update(_cut(b, branch, side, moved, shaping))


def _gives_size(op: Operation, shaping: set[SSAValue]) -> bool:
    sizes = (x for x in op.results if x in shaping and ty.is_integer(x.type) and x.type != ty.I1)
    return type(op) not in effects.PURE and any(sizes)


def _cut(
    b: Builder, branch: Operation, side: int, moved: list[Operation], shaping: set[SSAValue]
) -> list[SSAValue]:
    """Pure ops also stay behind, so that `n - 1` is still known to be that."""
    given = [x for op in moved if type(op) not in effects.PURE for x in op.results]
    mapping: dict[SSAValue, SSAValue] = {}

    def work() -> list[SSAValue]:
        for op in moved:
            b.copy(op, mapping)
        return [mapping[x] for x in given]

    def idle() -> list[SSAValue]:
        return [b.poison(x.type) for x in given]

    results = b.before(branch).branch(branch.operands[0], *((idle, work) if side else (work, idle)))
    for old, new in zip(given, results, strict=True):
        redirect(old, rename(new, old.name_hint))
    for op in reversed(moved):
        if type(op) not in effects.PURE:
            erase(op)
    return [new for old, new in zip(given, results, strict=True) if old in shaping]
