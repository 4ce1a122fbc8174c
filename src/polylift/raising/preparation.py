"""Bring a function to the shape that the search for affine structure expects.

Every loop is an `scf.while`. One whose test is pure is *aligned*: its test, its body and its
results all have the same carried values. A pointer that walks an array becomes an integer:

    while (p < end): *p = 0; p += 1    ->    while (start + k < end): start[k] = 0; k += 1
"""

from __future__ import annotations

from math import gcd

from xdsl.dialects import arith, llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.linear import stride_of
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.names import rename
from polylift.ir.structure import (
    blocks,
    body,
    defined_inside,
    erase,
    inline_block,
    made_by,
    move_before,
    producer,
    redirect,
    replace,
    retype,
    statements,
    terminator,
    walk,
)
from polylift.raising.descriptors import Descriptors
from polylift.raising.element_types import unify_types
from polylift.raising.exits import test_exits_at_top
from polylift.raising.expressions import addresses
from polylift.raising.loops import test_at_top
from polylift.raising.movable import is_speculable, is_unchanged
from polylift.raising.sizes import bring_sizes_to_top
from polylift.raising.tidying import tidy
from polylift.transforms.dead_code import remove_dead_code
from polylift.transforms.loop_forms import rewrite_as_while


def prepare(function: Operation, descriptors: Descriptors, late_symbols: bool) -> None:
    b = Builder(function)
    for loop in reversed(_all(function, scf.ForOp)):
        name, following = body(loop).args[0].name_hint, loop.next_op
        rewrite_as_while(b, loop)
        assert following is not None
        assert following.prev_op is not None
        rename(body(following.prev_op).args[0], name)
    tidy(function)
    _scale_offsets(b, function)
    _gather_at_top(b, function)
    descriptors.hoist()
    tidy(function)
    if late_symbols:
        bring_sizes_to_top(function)
    for loop in reversed(_loops(function)):
        if not test_at_top(b, loop):
            test_exits_at_top(b, loop)
    tidy(function)
    for loop in reversed(_loops(function)):
        if all(type(op) in effects.PURE for op in statements(body(loop))):
            _close_results(b, _count_pointers(b, _align(b, loop)))
    unify_types(function)
    remove_dead_code(function)
    for loop in reversed(_loops(function)):
        # What only the test reads is no longer passed to the body.
        if not is_aligned(loop) and all(type(op) in effects.PURE for op in statements(body(loop))):
            _align(b, loop)
    for op in reversed(walk(function)):
        if type(op) in effects.PURE and not op.results[0].first_use:
            erase(op)


def is_aligned(loop: Operation) -> bool:
    before = body(loop)
    same = tuple(terminator(before).operands[1:]) == before.args
    return same and all(type(op) in effects.PURE for op in statements(before))


def _loops(function: Operation) -> list[Operation]:
    return _all(function, scf.WhileOp)


def _all(function: Operation, kind: type[Operation]) -> list[Operation]:
    return [op for op in walk(function) if type(op) is kind]


def _scale_offsets(b: Builder, function: Operation) -> None:
    """`8 * k` bytes are k steps of 8."""
    for op in _all(function, llvm.GEPOp):
        product = made_by(op.operands[1], arith.MuliOp) if stride_of(op) == 1 else None
        if product and (size := at.integer_value(product.operands[1]) or 0) in (2, 4, 8):
            replace(op, [b.before(op).offset(op.operands[0], product.operands[0], size)])


def _gather_at_top(b: Builder, function: Operation) -> None:
    """Addresses of variables, and loads of sizes that the function never changes."""
    entry, gathered = body(function), dict[object, Operation]()
    at_top: set[object] = {entry}
    for op in walk(function):
        key: object = None
        if type(op) is ops.AddressOf:
            key = at.get_text(op, "symbol")
        elif type(op) is llvm.GEPOp and at.integer_value(op.operands[1]) is not None:
            key = (*op.operands, stride_of(op)) if op.operands[0].owner in at_top else None
        elif type(op) is llvm.LoadOp and op.operands[0].owner in at_top:
            (root,) = effects.roots(op.operands[0])
            if root.kind in ("by_value", "global") and is_unchanged(op, function):
                key = (op.operands[0], op.results[0].type)
        if key in gathered:
            replace(op, gathered[key].results)
        elif key is not None:
            gathered[key] = op
            at_top.add(op)
    for op in reversed(gathered.values()):
        op.detach()
        b.at_start(entry).insert(op)
    shared, grid = _all(function, ops.DynamicShared), _all(function, scf.ParallelOp)
    parts: dict[object, Operation] = {}
    for op in shared if grid else ():
        if (first := parts.setdefault(tuple(op.operands), op)) is op:
            move_before([op], grid[1])
        else:
            replace(op, first.results)


def _align(b: Builder, loop: Operation) -> Operation:
    before, after = blocks(loop)

    def head(values: Values) -> Values:
        return b.copy_block(before, dict(zip(before.args, values, strict=True)))

    def turn(*values: SSAValue) -> Values:
        forwarded, marker = head(values)[1:], b.op(scf.YieldOp)
        following = inline_block(after, marker, forwarded)
        erase(marker)
        return following

    def test(*values: SSAValue) -> Values:
        return [head(values)[0], *values]

    b.before(loop).while_loop(loop.operands, test, turn)
    aligned = loop.prev_op
    assert aligned is not None
    aligned.attributes.update(loop.attributes)
    for i, old in enumerate(before.args):
        for new in (body(aligned).args[i], body(aligned, 1).args[i], aligned.results[i]):
            new.name_hint = old.name_hint
    replace(loop, head(aligned.results)[1:])
    return aligned


def _count_pointers(b: Builder, loop: Operation) -> Operation:
    before, after = blocks(loop)
    ending = terminator(after)
    for i, start in enumerate(loop.operands):
        following, steps = ending.operands[i], []
        while step := made_by(following, llvm.GEPOp):
            steps.append(step)
            following = step.operands[0]
        if not steps or following is not after.args[i]:
            continue
        unit = gcd(*map(stride_of, steps))
        loop.operands[i] = b.constant(0, ty.I64)
        for value in (before.args[i], after.args[i], loop.results[i]):
            forwarding, uses = terminator(before), tuple(value.uses)
            retype(value, ty.I64)
            owner = value.owner
            b.after(owner) if isinstance(owner, Operation) else b.at_start(owner)
            address = b.offset(start, value, unit)
            for use in uses:
                if use.operation is not forwarding:
                    use.operation.operands[use.index] = address
        total: SSAValue = after.args[i]
        for step in steps:
            scaled = b.before(ending).mul(step.operands[1], stride_of(step) // unit)
            total = b.add(total, scaled, nsw=True)
        ending.operands[i] = total
        _count_to_end(b, loop, start, before.args[i], unit)
    return loop


def _count_to_end(b: Builder, loop: Operation, start: SSAValue, k: SSAValue, unit: int) -> None:
    """`start + k != end` is `k != end - start`, where nothing else relates the two pointers."""
    test = made_by(terminator(body(loop)).operands[0], arith.CmpiOp)
    ends = [*addresses(*test.operands)] if test and at.predicate(test) in ("ne", "ult") else []
    step = made_by(ends[0], llvm.GEPOp) if ends else None
    if not test or not step or tuple(step.operands) != (start, k) or stride_of(step) != unit:
        return
    if effects.base(ends[1]) is effects.base(start) or not _hoisted(test.operands[1], loop):
        return
    distance = b.before(loop).sub(test.operands[1], b.reinterpret(start, ty.I64))
    exact = at.predicate(test) == "ne"
    count = b.binary(arith.DivSIOp, b.add(distance, 0 if exact else unit - 1), unit)
    replace(test, [b.before(test).compare("ne" if exact else "slt", k, count)])


def _hoisted(value: SSAValue, loop: Operation) -> bool:
    """Moves the value's computation before the loop, if it can be."""
    if not defined_inside(value, loop):
        return True
    op = producer(value)
    if op is None or not is_speculable(op) or not all(_hoisted(x, loop) for x in op.operands):
        return False
    move_before([op], loop)
    return True


def _addends(value: SSAValue, counter: SSAValue, loop: Operation) -> list[SSAValue] | None:
    """What is added to `counter` to give `value`, if that is the same in every turn."""
    if value is counter:
        return []
    op = made_by(value, arith.AddiOp)
    for rest, addend in (op.operands[:], op.operands[::-1]) if op else ():
        if _hoisted(addend, loop) and (found := _addends(rest, counter, loop)) is not None:
            return [*found, addend]
    return None


def _close_results(b: Builder, loop: Operation) -> None:
    """After `for (i = lo; i < hi; i++) k += c`, k has grown by `max(hi - lo, 0) * c`."""
    before, after = blocks(loop)
    test = made_by(terminator(before).operands[0], arith.CmpiOp)
    if test is None or at.predicate(test) not in ("slt", "ult"):
        return
    counter, stop = test.operands
    if counter not in before.args or defined_inside(stop, loop) or ty.bits(stop.type) > 64:
        return
    steps = [_addends(*pair, loop) for pair in zip(terminator(after).operands, after.args)]  # noqa: B905
    position, signed = before.args.index(counter), at.predicate(test) == "slt"
    if [at.integer_value(step) for step in steps[position] or ()] != [1]:
        return
    if not signed and ty.bits(stop.type) == 64 and at.integer_value(loop.operands[position]) != 0:
        return
    for result, start, addends in zip(loop.results, loop.operands, steps, strict=True):
        if addends is None or not result.first_use or ty.bits(result.type) > 64:
            continue
        b.before(loop)
        low, high = (b.resize(x, ty.I64, signed) for x in (loop.operands[position], stop))
        if ty.bits(stop.type) == 64 and at.integer_value(low) != 0:
            # The bounds of a loop with no turns may be too far apart to subtract.
            turns = b.binary(arith.SubiOp, b.maximum(high, low), low, nsw=True)
        else:
            turns = b.binary(arith.SubiOp, high, low, nsw=True)
            turns = b.maximum(turns, 0) if signed or ty.bits(stop.type) < 64 else turns
        total = start
        for addend in addends:
            total = b.add(total, b.mul(b.resize(turns, start.type), addend))
        redirect(result, total)
