"""Do once what both sides of a branch do.

    if c: out[i] = f(a[i])              x = a[i]
    else: out[i] = g(a[i])      ->      out[i] = if c: f(x) else: g(x)

Vectors run both sides, under masks, so this turns two masked accesses into a plain one. What is
left is often cheap enough to be a select, which scalar code cannot mispredict.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import llvm, scf
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis import effects
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir.builder import Builder
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import (
    blocks,
    erase,
    move_before,
    rebuild,
    redirect,
    replace,
    statements,
    terminator,
    walk,
)
from polylift.transforms.simplify import identity_of, simplify


@dataclass(frozen=True)
class MergeSides(FunctionPass):
    name = "merge-sides"

    def run(self, function: Operation) -> None:
        b, changed = Builder(function), False
        for op in reversed(walk(function)):
            if type(op) is scf.IfOp and all(map(statements, blocks(op))):
                changed |= _hoist(op)
                while merged := _sink_store(b, op):
                    op, changed = merged, True
        if changed:
            simplify(function)


def _movable(block: Block) -> list[Operation]:
    """The pure ops, and the loads that no effect comes before."""
    found, is_clean = [], True
    for op in statements(block):
        if type(op) in effects.PURE or (is_clean and type(op) is llvm.LoadOp):
            found.append(op)
        elif is_clean and effects.has_effects(op):
            is_clean = False
    return found


def _hoist(branch: Operation) -> bool:
    then, otherwise = blocks(branch)
    twins, changed = {identity_of(op): op for op in _movable(then)}, False
    movable = set(twins.values())
    for op in _movable(otherwise):
        # Equal operands cannot be of either side, so the op can leave.
        if twin := twins.get(identity_of(op)):
            if twin in movable:
                movable.remove(twin)
                move_before([twin], branch)
            replace(op, twin.results)
            changed = True
    return changed


def _last_store(block: Block) -> Operation | None:
    op = terminator(block).prev_op
    while op is not None and type(op) in effects.PURE:
        op = op.prev_op
    return op if type(op) is llvm.StoreOp else None


def _sink_store(b: Builder, branch: Operation) -> Operation | None:
    """Gives the branch that takes this one's place, if both sides end by storing to one place."""
    stores = [op for op in map(_last_store, blocks(branch)) if op]
    if len(stores) < 2 or len({(op.operands[1], op.operands[0].type) for op in stores}) > 1:
        return None
    # One side's store must not fall behind a point at which the other side waits for it.
    if any(type(op) in (ops.Barrier, ops.Warp) for op in walk(branch)):
        return None
    value, pointer = stores[0].operands
    alignment = min(at.get_number(op, "alignment") for op in stores)
    for block, store in zip(blocks(branch), stores, strict=True):
        terminator(block).operands = [*terminator(block).operands, store.operands[0]]
        erase(store)
    like: list[SSAValue] = [*branch.results, value]
    merged = rebuild(branch, branch.operands, like)
    for old, new in zip(branch.results, merged.results, strict=False):
        redirect(old, new)
    erase(branch)
    b.after(merged).location = stores[0].location
    b.store(merged.results[-1], pointer, alignment)
    return merged
