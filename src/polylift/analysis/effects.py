"""What ops do besides giving results, and which of their addresses may overlap."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from xdsl.dialects import arith, func, llvm, scf, ub
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir.structure import (
    all_ops,
    blocks,
    blocks_around,
    body,
    definer,
    is_poison,
    made_by,
    terminator,
    walk,
)

# Ops that depend on their operands alone and cannot fail. Division is one: on a device, dividing
# by zero does not trap.
PURE: frozenset[type[Operation]] = frozenset(
    [
        *arith.Arith.operations,
        *(ub.PoisonOp, llvm.GEPOp, llvm.PtrToIntOp, llvm.IntToPtrOp),
        *(ops.LaunchValue, ops.LaneId, ops.DynamicShared, ops.AddressOf, ops.Function),
        *(ops.SpaceCast, ops.ToSpace, ops.OpaqueCast, ops.WorkDimensions),
        *(ops.Bitcast, ops.Broadcast, ops.Step, ops.Extract, ops.Shuffle, ops.Permute, ops.Reduce),
        *(ops.Assemble, ops.Conceal),
    ]
)
READS: frozenset[type[Operation]] = frozenset({llvm.LoadOp, ops.MaskedLoad})
STRUCTURE: frozenset[type[Operation]] = frozenset(
    {scf.IfOp, scf.ForOp, scf.WhileOp, scf.ParallelOp, scf.YieldOp, scf.ConditionOp, scf.ReduceOp}
)
# Ops that can go if nothing uses their results or anything inside them.
REMOVABLE = PURE | READS | STRUCTURE | {llvm.AllocaOp}
_ADDRESS_OPERAND: dict[type[Operation], int] = {
    **dict.fromkeys((llvm.LoadOp, ops.MaskedLoad, ops.VolatileLoad, ops.Atomic), 0),
    **dict.fromkeys((llvm.StoreOp, ops.MaskedStore, ops.VolatileStore), 1),
}


def address(op: Operation) -> SSAValue | None:
    """Where a load, a store or an atomic op points."""
    position = _ADDRESS_OPERAND.get(type(op))
    return None if position is None else op.operands[position]


def accessed(op: Operation) -> SSAValue:
    """The value that such an op moves."""
    return op.results[0] if op.results else op.operands[0]


def has_effects(op: Operation) -> bool:
    return any(type(inner) not in REMOVABLE for inner in walk(op))


def is_pure(op: Operation) -> bool:
    return all(type(inner) in PURE or type(inner) in STRUCTURE for inner in walk(op))


def barrier_holders(root: Operation) -> list[Operation]:
    """The ops inside this one that have a barrier inside them, outermost first."""
    inner = walk(root)
    holding = blocks_around((op for op in inner if type(op) is ops.Barrier), root)
    return [op for op in inner[1:] if op.regions and not holding.isdisjoint(blocks(op))]


def has_barrier(op: Operation) -> bool:
    return any(type(inner) is ops.Barrier for inner in walk(op))


class Root(NamedTuple):
    """An object that an address may lie in."""

    kind: str  # private, shared, argument, by_value, constant, global or unknown
    identity: SSAValue | str | None = None


UNKNOWN = Root("unknown")
_ANYTHING = frozenset({UNKNOWN})


def base(pointer: SSAValue) -> SSAValue:
    while step := made_by(pointer, llvm.GEPOp):
        pointer = step.operands[0]
    return pointer


def roots(pointer: SSAValue) -> frozenset[Root]:
    found, pending = set(), [base(pointer)]
    seen = set(pending)
    for value in pending:
        cast = made_by(value, ops.SpaceCast) or made_by(value, ops.ToSpace)
        sources = list(cast.operands) if cast else choices(value)
        if sources is None:
            found.add(_root(value))
        for source in map(base, sources or ()):
            if source not in seen and not is_poison(source):
                seen.add(source)
                pending.append(source)
    return frozenset(found)


def choices(value: SSAValue) -> list[SSAValue] | None:
    """The values that control flow may choose for this one."""
    op = definer(value)
    assert isinstance(value, OpResult | BlockArgument)
    i, is_result = value.index, isinstance(value, OpResult)
    if type(op) is arith.SelectOp:
        return list(op.operands[1:])
    if type(op) is scf.IfOp:
        return [terminator(block).operands[i] for block in blocks(op)]
    if type(op) is scf.ForOp:
        i -= not is_result
        return [op.operands[3 + i], terminator(body(op)).operands[i]]
    if type(op) is scf.WhileOp:
        if value.owner is body(op):
            return [op.operands[i], terminator(body(op, 1)).operands[i]]
        return [terminator(body(op)).operands[1 + i]]
    return None


def _root(value: SSAValue) -> Root:
    op = definer(value)
    if type(op) is llvm.AllocaOp:
        return Root("shared" if symbols.SHARED in op.attributes else "private", value)
    if type(op) is ops.DynamicShared:
        return Root("shared", *op.operands)
    if type(op) is ops.AddressOf:
        kind = "constant" if symbols.READ_ONLY in op.attributes else "global"
        return Root(kind, at.get_text(op, "symbol"))
    if type(op) is func.FuncOp and isinstance(value, BlockArgument):
        sizes = at.get_numbers(op, symbols.BY_VALUE)
        if value.index < len(sizes):
            return Root("by_value" if sizes[value.index] else "argument", value)
    return UNKNOWN


# The kinds of object that one of each kind may be, under another name. No thread writes to a
# constant, or to a struct that its kernel was given.
_ALIASES = {
    "unknown": {"unknown", "argument", "global", "shared", "private"},
    "argument": {"unknown", "argument", "global"},
    "global": {"unknown", "argument"},
    "shared": {"unknown"},
    "private": {"unknown"},
}


def overlap_test(xs: Iterable[Root]) -> Callable[[Iterable[Root]], bool]:
    """`may_overlap` of one large set with each of many small ones."""
    changing = {x for x in xs if x.kind in _ALIASES}
    aliases = {alias for kind in {x.kind for x in changing} for alias in _ALIASES[kind]}
    return lambda ys: any(y.kind in aliases or y in changing for y in ys)


def may_overlap(xs: Iterable[Root], ys: frozenset[Root]) -> bool:
    """Whether a write to one set of objects may change the other."""
    return overlap_test(xs)(ys)


class Writes:
    """`written_roots` for many ops of one nest, which walks each region only once."""

    def __init__(self) -> None:
        self._known: dict[Operation, frozenset[Root]] = {}

    def of(self, op: Operation) -> frozenset[Root]:
        if type(op) in (llvm.StoreOp, ops.MaskedStore):
            return roots(op.operands[1])
        if type(op) not in REMOVABLE:
            return _ANYTHING
        if not op.regions:
            return frozenset()
        if op not in self._known:
            found: set[Root] = set()
            for inner in (each for block in blocks(op) for each in all_ops(block)):
                if (written := self.of(inner)) is _ANYTHING:
                    self._known[op] = _ANYTHING
                    break
                found |= written
            self._known.setdefault(op, frozenset(found))
        return self._known[op]

    def changed(self, op: Operation) -> None:
        self._known.pop(op, None)


def written_roots(op: Operation) -> frozenset[Root]:
    """What may hold other values after the op, for the thread that runs it."""
    return Writes().of(op)


def derived_uses(pointer: SSAValue) -> tuple[list[Operation], list[Operation], list[Operation]]:
    """The offsets taken from a pointer, the loads and stores there, and its other users."""
    steps, accesses, escapes = list[Operation](), list[Operation](), list[Operation]()
    pending = [pointer]
    for value in pending:
        for use in value.uses:
            op = use.operation
            if type(op) is llvm.GEPOp:
                steps.append(op)
                pending.append(op.results[0])
            elif (
                type(op) in (llvm.LoadOp, llvm.StoreOp) and use.index == _ADDRESS_OPERAND[type(op)]
            ):
                accesses.append(op)
            else:
                escapes.append(op)
    return steps, accesses, escapes
