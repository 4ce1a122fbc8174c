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
from polylift.ir.structure import erase, parent, walk


@dataclass(frozen=True)
class RemoveBarriers(VariantPass):
    name = "remove-barriers"

    def run(self, function: Operation) -> None:
        for barrier in walk(function):
            if type(barrier) is ops.Barrier:
                read, written = _accesses(_neighbours(barrier, backwards=True))
                read_next, written_next = _accesses(_neighbours(barrier, backwards=False))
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


def _accesses(region: Iterable[Operation]) -> tuple[frozenset[Root], frozenset[Root]]:
    read: set[Root] = set()
    written: set[Root] = set()
    for op in (inner for outer in region for inner in walk(outer)):
        if pointer := effects.address(op):
            visible = [root for root in effects.roots(pointer) if root.kind != "private"]
            (read if type(op) is llvm.LoadOp else written).update(visible)
            # It may tell another block that this one's work is done.
            if type(op) in SYNCHRONISING and any(root.kind != "shared" for root in visible):
                written.add(UNKNOWN)
        elif type(op) not in effects.REMOVABLE and type(op) is not ops.Barrier:
            written.add(UNKNOWN)
    return frozenset(read), frozenset(written)
