"""Keep in a register what a loop updates in memory.

    for k in 0 to n:                  if 0 < n:
        C[i] += A[k]          ->          c = C[i]
                                          for k in 0 to n: c += A[k]
                                          C[i] = c

Needs: nothing else in the loop touches C[i]. Where that holds only if pointer arguments do not
overlap, the function records them, and whoever calls it must test that first.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.dialects import llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.linear import Forms
from polylift.analysis.ranges import Ranges
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import body, defined_inside, erase, replace, walk
from polylift.transforms.overlap import can_separate, separate
from polylift.transforms.promotion import Cells, promote
from polylift.transforms.simplify import simplify

_SEQUENTIAL = effects.REMOVABLE - {scf.ParallelOp} | {llvm.StoreOp}


@dataclass(frozen=True)
class PromoteAccumulators(FunctionPass):
    name = "promote-accumulators"

    def run(self, function: Operation) -> None:
        b, forms, changed = Builder(function), Forms(Ranges()), False
        for loop in reversed(walk(function)):
            if type(loop) is scf.ForOp and (found := _accumulators(function, loop, forms)):
                at.add_remark(function, "accumulator", loop, "a sum in memory stays in a register")
                _rewrite(b, loop, found)
                forms, changed = Forms(Ranges()), True
        if changed:
            simplify(function)


def _accessed_just_before(loop: Operation, pointer: SSAValue) -> bool:
    """Whether the thread has surely written there already, so that one more store is harmless."""
    op = loop.prev_op
    while op is not None and (type(op) in effects.REMOVABLE or type(op) is llvm.StoreOp):
        if type(op) is llvm.StoreOp and op.operands[1] is pointer:
            return True
        op = op.prev_op
    return False


def _accumulators(
    function: Operation, loop: Operation, forms: Forms
) -> dict[SSAValue, list[Operation]]:
    inner = walk(loop)
    if any(type(op) not in _SEQUENTIAL for op in inner):
        return {}
    accesses: dict[SSAValue, list[Operation]] = {}
    for op in inner:
        if pointer := effects.address(op):
            accesses.setdefault(pointer, []).append(op)
    found = {}
    for pointer, its in accesses.items():
        stores = [op for op in its if type(op) is llvm.StoreOp]
        sizes = {ty.bits(effects.accessed(op).type) for op in its}
        if not stores or len(sizes) > 1 or defined_inside(pointer, loop):
            continue
        certain = any(op.parent is body(loop) for op in stores)
        if (certain or _accessed_just_before(loop, pointer)) and _alone(
            function, pointer, accesses, forms
        ):
            found[pointer] = its
    return found


def _alone(
    function: Operation, pointer: SSAValue, accesses: dict[SSAValue, list[Operation]], forms: Forms
) -> bool:
    def size(address: SSAValue) -> int:
        return max(ty.size_of(effects.accessed(op).type) for op in accesses[address])

    own = effects.roots(pointer)
    start, place = forms.of_address(pointer)
    apart = []
    for other in accesses:
        other_start, other_place = forms.of_address(other)
        gap = other_place.plus(place, -1)
        beside = other_start is start and not gap.terms
        if other is not pointer and not (
            beside and not -size(other) < gap.constant < size(pointer)
        ):
            apart.append(effects.roots(other))
    if not all(can_separate(function, own, its) for its in apart):
        return False
    for its in apart:
        separate(function, own, its)
    return True


def _rewrite(b: Builder, loop: Operation, found: dict[SSAValue, list[Operation]]) -> None:
    def promoted() -> Values:
        mapping: dict[SSAValue, SSAValue] = {}
        alignment = {p: at.get_number(its[0], "alignment") for p, its in found.items()}
        held: Cells = {
            p: b.load(p, effects.accessed(its[0]).type, alignment[p]) for p, its in found.items()
        }
        copy = b.copy(loop, mapping)
        cell_of: dict[Operation, Hashable] = {
            op: pointer for op in walk(copy) if (pointer := effects.address(op)) in found
        }
        marker = b.op(scf.YieldOp, copy.results)
        with b.elsewhere():
            promote(b, [copy], cell_of, held)
        results = list(marker.operands)
        erase(marker)
        for pointer in found:
            b.store(held[pointer], pointer, alignment[pointer])
        return results

    b.before(loop)
    if all(_accessed_just_before(loop, pointer) for pointer in found):
        replace(loop, promoted())
    else:
        entered = b.compare("slt", loop.operands[0], loop.operands[1])
        replace(loop, b.branch(entered, promoted, lambda: loop.operands[3:]))
