"""Keep in a register what a loop updates in memory.

    for k in 0 to n:                  if 0 < n:
        C[i] += A[k]          ->          c = C[i]
                                          for k in 0 to n: c += A[k]
                                          C[i] = c

If only some turns update it, C[i] is read in the first of those, and written if there was one.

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
from polylift.ir.structure import (
    body,
    defined_inside,
    definer,
    erase,
    move_before,
    parent,
    replace,
    walk,
)
from polylift.transforms.overlap import can_separate, separate
from polylift.transforms.promotion import Cells, promote
from polylift.transforms.simplify import simplify

_SEQUENTIAL = effects.REMOVABLE - {scf.ParallelOp} | {llvm.StoreOp}
_Accesses = dict[SSAValue, list[Operation]]  # by their address


@dataclass(frozen=True)
class PromoteAccumulators(FunctionPass):
    name = "promote-accumulators"

    def run(self, function: Operation) -> None:
        b, forms, changed = Builder(function), Forms(Ranges()), False
        for loop in reversed(walk(function)):
            if type(loop) is not scf.ForOp or any(type(op) not in _SEQUENTIAL for op in walk(loop)):
                continue
            accesses = _accesses(loop)
            if found := _accumulators(function, loop, accesses, forms):
                rewrite = _rewrite
            elif found := _guarded_accumulators(function, loop, accesses, forms):
                rewrite = _rewrite_guarded
            else:
                continue
            at.add_remark(function, "accumulator", loop, "a sum in memory stays in a register")
            rewrite(b, loop, found)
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


def _accesses(loop: Operation) -> _Accesses:
    """Also moves out of the loop the fixed addresses of stores that lie under its branches."""
    found: _Accesses = {}
    inside, fixed = set(inner := walk(loop)), dict[Operation, None]()
    for op in inner:
        if pointer := effects.address(op):
            found.setdefault(pointer, []).append(op)
        elif type(op) in effects.PURE and inside.isdisjoint(map(definer, op.operands)):
            inside.remove(op)
            fixed[op] = None
    needed = {definer(op.operands[1]) for op in inner if type(op) is llvm.StoreOp}
    for op in reversed(fixed):
        needed.update(map(definer, op.operands) if op in needed else ())
    move_before([op for op in fixed if op in needed], loop)
    return found


def _is_cell(loop: Operation, pointer: SSAValue, its: list[Operation]) -> bool:
    sizes = {ty.bits(effects.accessed(op).type) for op in its}
    return len(sizes) == 1 and not defined_inside(pointer, loop)


def _guarded_accumulators(
    function: Operation, loop: Operation, accesses: _Accesses, forms: Forms
) -> _Accesses:
    """Those that one side of a branch reads and writes, and nothing else in the loop touches."""
    found: _Accesses = {}
    side = None
    for pointer, its in accesses.items():
        block = its[0].parent
        is_update = {type(op) for op in its} == {llvm.LoadOp, llvm.StoreOp}
        if is_update and _is_cell(loop, pointer, its) and all(op.parent is block for op in its):
            fits = type(parent(its[0])) is scf.IfOp and side in (None, block)
            if fits and _alone(function, pointer, accesses, forms):
                found[pointer], side = its, block
    return found


def _accumulators(
    function: Operation, loop: Operation, accesses: _Accesses, forms: Forms
) -> _Accesses:
    found = {}
    for pointer, its in accesses.items():
        stores = [op for op in its if type(op) is llvm.StoreOp]
        if not stores or not _is_cell(loop, pointer, its):
            continue
        certain = any(op.parent is body(loop) for op in stores)
        if (certain or _accessed_just_before(loop, pointer)) and _alone(
            function, pointer, accesses, forms
        ):
            found[pointer] = its
    return found


def _alone(function: Operation, pointer: SSAValue, accesses: _Accesses, forms: Forms) -> bool:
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


def _rewrite(b: Builder, loop: Operation, found: _Accesses) -> None:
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


def _rewrite_guarded(b: Builder, loop: Operation, found: _Accesses) -> None:
    side = next(iter(found.values()))[0].parent
    assert side is not None
    types = {pointer: effects.accessed(its[0]).type for pointer, its in found.items()}
    alignment = {pointer: at.get_number(its[0], "alignment") for pointer, its in found.items()}
    cell_of: dict[Operation, Hashable] = {op: p for p, its in found.items() for op in its}
    # The flag is a cell like the others, at an address that promotion leaves unused.
    flag = b.poison(ty.PTR)

    def fetch() -> None:
        for pointer, t in types.items():
            cell_of[b.store(b.load(pointer, t, alignment[pointer]), pointer)] = pointer

    is_held = b.at_start(side).load(flag, ty.I1)
    b.branch(is_held, tuple, fetch, likely=True)
    cell_of[definer(is_held)] = cell_of[b.store(b.boolean(True), flag)] = flag
    b.before(loop)
    held: Cells = {flag: b.boolean(False), **{p: b.constant(0, t) for p, t in types.items()}}
    following = loop.next_op
    assert following is not None
    promote(b, [loop], cell_of, held)

    def write_back() -> None:
        for pointer in types:
            b.store(held[pointer], pointer, alignment[pointer])

    b.before(following).branch(held[flag], write_back)
