"""Give loops their simplest form: tested at the top, and counted where that is exact.

    while:                           while i < n:             for i in lo to n step s:
        if i < n: body; i += s  ->       body; i += s    ->       body
        condition(i < n)

An `scf.for` here has a positive step, and a counter that never wraps.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis.effects import PURE
from polylift.analysis.ranges import Ranges, whole, within
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import (
    blocks,
    body,
    contains,
    defined_inside,
    erase,
    free_values,
    inline_block,
    made_by,
    paired,
    producer,
    redirect,
    replace,
    statements,
    terminator,
    walk,
)
from polylift.transforms.simplify import simplify

Counting = Callable[[SSAValue], SSAValue]


@dataclass(frozen=True)
class RaiseLoops(FunctionPass):
    name = "raise-loops"

    def run(self, function: Operation) -> None:
        raise_loops(function, simplify)


def raise_loops(function: Operation, clean_up: Callable[[Operation], None]) -> None:
    b = Builder(function)
    for rewrite in (test_at_top, count_loop):
        loops = [op for op in walk(function) if type(op) is scf.WhileOp]
        if any([rewrite(b, loop) for loop in loops]):  # noqa: C419 - every loop is tried
            clean_up(function)


def _continuing_side(branch: Operation, again: SSAValue) -> int | None:
    """The side of `branch` that is taken exactly when the loop goes on."""
    condition = branch.operands[0]
    if again is condition:
        return 0
    x, y = producer(again), producer(condition)
    if x is None or y is None:
        return None
    for one, other in ((x, condition), (y, again)):
        if type(one) is arith.XOrIOp and one.operands[0] is other:
            return 1 if at.integer_value(one.operands[1]) else None
    compares = type(x) is type(y) is arith.CmpiOp and x.operands == y.operands
    return 1 if compares and at.predicate(x) == at.NEGATED[at.predicate(y)] else None


def test_at_top(b: Builder, loop: Operation) -> bool:
    before, after = blocks(loop)
    condition, head = terminator(before), statements(before)
    branch = head[-1] if head else None
    if statements(after) or branch is None or type(branch) is not scf.IfOp:
        return False
    side = _continuing_side(branch, condition.operands[0])
    if side is None or statements(body(branch, 1 - side)):
        return False
    going, leaving = body(branch, side), terminator(body(branch, 1 - side)).operands
    forwarded = condition.operands[1:]
    on_exit = paired(branch.results, leaving)
    final = [on_exit.get(value, value) for value in forwarded]
    direct = [value for value in forwarded if value not in on_exit]
    wanted = [*free_values(branch), *direct, *final]
    passed = list(dict.fromkeys(value for value in wanted if defined_inside(value, loop)))
    arguments = [after.insert_arg(value.type, len(after.args)) for value in passed]
    inside = paired(passed, arguments)
    condition.operands = [condition.operands[0], *passed]
    for old, new in inside.items():
        new.name_hint = old.name_hint
        redirect(old, new, lambda user: contains(branch, user.parent_op()))
    on_turn = paired(branch.results, inline_block(going, terminator(after), ()))
    for argument, value in zip(after.args[: len(forwarded)], forwarded, strict=True):
        redirect(argument, on_turn.get(value) or inside.get(value, value))
        after.erase_arg(argument)
    erase(branch)
    regions = [loop.detach_region(region).detach_block(0) for region in loop.regions]
    types = [value.type for value in passed]
    rotated = b.before(loop).op(scf.WhileOp, loop.operands, types, blocks=regions)
    rotated.attributes.update(loop.attributes)
    outside = paired(passed, rotated.results)
    replace(loop, [outside.get(value, value) for value in final])
    return True


@dataclass(frozen=True)
class _Counter:
    position: int
    bound: SSAValue
    step: SSAValue
    test: str  # as in `counter <test> bound`
    never_wraps: bool


def _find_counter(loop: Operation) -> _Counter | None:
    before, after = blocks(loop)
    condition = terminator(before)
    test = made_by(condition.operands[0], arith.CmpiOp)
    if test is None or any(type(op) not in PURE for op in statements(before)):
        return None
    twin = paired(after.args, condition.operands[1:])
    order = at.predicate(test)
    for (counter, bound), name in (
        (test.operands[:], order),
        (test.operands[::-1], at.SWAPPED[order]),
    ):
        if counter not in before.args or defined_inside(bound, loop):
            continue
        position = before.args.index(counter)
        update = made_by(terminator(after).operands[position], arith.AddiOp)
        for old, step in (update.operands[:], update.operands[::-1]) if update else ():
            if update and twin.get(old) is counter and not defined_inside(step, loop):
                return _Counter(position, bound, step, name, at.never_wraps(update, signed=True))
    return None


def count_loop(b: Builder, loop: Operation) -> bool:
    found = _find_counter(loop)
    if found is None:
        return False
    ranges, start = Ranges(), loop.operands[found.position]
    width, step = ty.bits(start.type), at.integer_value(found.step)
    test, limit = found.test, ranges.of(found.bound)
    never_wraps, (least, greatest) = found.never_wraps, ranges.of(start)
    stays_natural = test[1] == "l" or (test, step) == ("ugt", -1)
    if test[0] == "u" and limit[0] >= 0 and least >= 0 and stays_natural:
        test = "s" + test[1:]
    # A step of one meets its bound, if it starts on the right side or may not wrap round to it.
    if test == "ne" and step == 1 and (never_wraps or greatest <= limit[0]):
        test = "slt"
    elif test == "ne" and step == -1 and (never_wraps or least >= limit[1]):
        test = "sgt"
    never_wraps |= (test, step) == ("sgt", -1)
    room = limit[1] + ranges.of(found.step)[1] - (test == "slt") <= whole(width)[1]
    b.before(loop)
    if test in ("slt", "sle") and ranges.of(found.step)[0] > 0 and (never_wraps or room):
        stop = b.add(found.bound, int(test == "sle"), nsw=True)
        _rebuild(b, loop, found, (start, stop, found.step), lambda counter: counter)
    elif test == "ult" and step == 1 and width < 64:
        # An unsigned counter is counted in 64 bits, where its bounds compare rightly as signed.
        wide = [b.resize(value, ty.I64, signed=False) for value in (start, found.bound, found.step)]
        _rebuild(b, loop, found, wide, lambda counter: b.resize(counter, start.type))
    elif test == "ult" and width == 64 and _starts_small(ranges, start, found.step):
        # No loop gets to turn 2^50 times, so a larger bound may be lowered.
        stop = b.binary(arith.MinUIOp, found.bound, 2**62)
        _rebuild(b, loop, found, (start, stop, found.step), lambda counter: counter)
    elif test in ("sgt", "sge") and step and step < 0 and never_wraps and width < 64:
        first, last = (b.resize(value, ty.I64) for value in (start, found.bound))
        span = b.add(b.sub(first, last), int(test == "sge"))
        bounds = (b.constant(0, ty.I64), span, b.constant(-step, ty.I64))
        _rebuild(b, loop, found, bounds, lambda done: b.resize(b.sub(first, done), start.type))
    else:
        return False
    return True


def _starts_small(ranges: Ranges, start: SSAValue, step: SSAValue) -> bool:
    return within(ranges.of(start), (0, 2**60)) and within(ranges.of(step), (1, 2**11))


def _rebuild(
    b: Builder, loop: Operation, found: _Counter, bounds: Values, counter_of: Counting
) -> None:
    """The old counter is still carried, for its value after the loop; it is dropped if unused."""
    before, after = blocks(loop)
    name = before.args[found.position].name_hint

    def turn(counter: SSAValue, *carried: SSAValue) -> Values:
        values = list(carried)
        values[found.position] = counter_of(counter)
        counter.name_hint = values[found.position].name_hint = name
        for old, new in zip(before.args, carried, strict=True):
            new.name_hint = old.name_hint
        forwarded = b.copy_block(before, paired(before.args, values))[1:]
        marker = b.op(scf.YieldOp)
        following = inline_block(after, marker, forwarded)
        erase(marker)
        return following

    results = b.counted_loop(bounds[0], bounds[1], bounds[2], turn, loop.operands)
    replace(loop, b.copy_block(before, paired(before.args, results))[1:])
