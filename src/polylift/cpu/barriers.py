"""Remove barriers that order no two accesses that could conflict."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.dialects import llvm, scf
from xdsl.ir import Operation

from polylift.analysis import effects
from polylift.analysis.effects import UNKNOWN, Root
from polylift.analysis.synchronisation import SYNCHRONISING
from polylift.cpu.abi import VariantPass
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir.structure import all_ops, blocks, erase, parent, walk

_Accesses = tuple[frozenset[Root], frozenset[Root]]  # what is read, and what is written


@dataclass(frozen=True)
class RemoveBarriers(VariantPass):
    name = "remove-barriers"

    def run(self, function: Operation) -> None:
        known: dict[Operation, _Accesses] = {}
        for barrier in walk(function):
            if type(barrier) is ops.Barrier:
                read, written = _accesses(_neighbours(barrier, backwards=True), known)
                read_next, written_next = _accesses(_neighbours(barrier, backwards=False), known)
                if not (
                    effects.may_overlap(written, read_next | written_next)
                    or effects.may_overlap(written_next, read)
                ):
                    message = "this barrier orders nothing, and is removed"
                    at.add_remark(function, "barrier-removed", barrier, message)
                    erase(barrier)


def _neighbours(barrier: Operation, backwards: bool) -> list[Operation]:
    """All that may run between this barrier and the nearest that surely runs, on one side."""
    found, op = list[Operation](), barrier
    while type(op) is not scf.ParallelOp:
        other = op.prev_op if backwards else op.next_op
        while other is not None:
            if type(other) is ops.Barrier:
                return found
            found.append(other)
            other = other.prev_op if backwards else other.next_op
        op = parent(op)
        if type(op) is not scf.ParallelOp:
            # Another turn of a loop; or the other side of a branch, where threads may return.
            found.append(op)
    return found


def _accesses(region: Iterable[Operation], known: dict[Operation, _Accesses]) -> _Accesses:
    read: set[Root] = set()
    written: set[Root] = set()
    for op in region:
        if type(op) not in effects.PURE:
            if op not in known:
                known[op] = _own_accesses(op, known)
            read |= known[op][0]
            written |= known[op][1]
    return frozenset(read), frozenset(written)


def _own_accesses(op: Operation, known: dict[Operation, _Accesses]) -> _Accesses:
    if pointer := effects.address(op):
        visible = frozenset(root for root in effects.roots(pointer) if root.kind != "private")
        # It may tell another block that this one's work is done.
        if type(op) in SYNCHRONISING and any(root.kind != "shared" for root in visible):
            visible |= {UNKNOWN}
        return (visible, frozenset()) if type(op) is llvm.LoadOp else (frozenset(), visible)
    read, written = _accesses((inner for block in blocks(op) for inner in all_ops(block)), known)
    understood = type(op) in effects.REMOVABLE or type(op) is ops.Barrier
    return read, written if understood else written | {UNKNOWN}
