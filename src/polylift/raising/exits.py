"""Give a loop that leaves by a test on its counters, anywhere in its body, one test at the top.

    do:                        while first or (i - 1) + 1 < n:
        body; i += 1     ->        body; i += 1; first = false
    while i < n

A turn runs if it is the first, or if the turn before it did not leave. That turn's counters are
a step behind, so its tests can be made again. Whatever a `break` skips stays under its condition.
"""

from __future__ import annotations

from xdsl.dialects import arith, llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.linear import stride_of
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.names import rename
from polylift.ir.structure import (
    ValueMap,
    blocks,
    body,
    defined_inside,
    erase,
    inline_block,
    is_poison,
    made_by,
    paired,
    producer,
    replace,
    statements,
    terminator,
)
from polylift.raising.movable import is_speculable


class _Staying:
    """What is known of a turn that is followed by another."""

    def __init__(self, loop: Operation) -> None:
        self.loop, self._sides = loop, dict[SSAValue, bool]()
        self.tests: list[tuple[SSAValue, bool]] = []
        self._learn(terminator(body(loop)).operands[0], True)

    def entry(self) -> tuple[Operation, int] | None:
        """The branch that holds all of a turn's work, and its side that does."""
        acting = [op for op in statements(body(self.loop)) if type(op) not in effects.PURE]
        holds = self._outcome(acting[0].operands[0]) if type(acting[0]) is scf.IfOp else None
        if holds is None or acting[1:] or statements(body(acting[0], int(holds))):
            return None
        return acting[0], int(not holds)

    def _learn(self, condition: SSAValue, holds: bool) -> None:
        condition = self.resolve(condition)
        if condition in self._sides or at.integer_value(condition) is not None:
            return
        op = producer(condition)
        if op and type(op) is (arith.AndIOp if holds else arith.OrIOp):
            for part in op.operands:
                self._learn(part, holds)
        elif op and type(op) is arith.XOrIOp and at.integer_value(op.operands[1]):
            self._learn(op.operands[0], not holds)
        elif op and type(op) is scf.IfOp and (side := _sole_side(op, condition, holds)) is not None:
            self._learn(op.operands[0], side == 0)
            self._learn(terminator(body(op, side)).operands[op.results.index(condition)], holds)
        else:
            self.tests.append((condition, holds))
        self._sides[condition] = holds

    def _outcome(self, condition: SSAValue) -> bool | None:
        test = made_by(condition, arith.CmpiOp)
        for known, holds in self._sides.items() if test else ():
            other = made_by(known, arith.CmpiOp)
            alike = test and other and tuple(other.operands) == tuple(test.operands)
            if test and other and alike and at.predicate(other) == at.NEGATED[at.predicate(test)]:
                return not holds
        return self._sides.get(condition)

    def resolve(self, value: SSAValue) -> SSAValue:
        while (op := producer(value)) and type(op) in (scf.IfOp, arith.SelectOp):
            if (holds := self._outcome(op.operands[0])) is None:
                break
            if type(op) is scf.IfOp:
                value = terminator(body(op, int(not holds))).operands[op.results.index(value)]
            else:
                value = op.operands[1 if holds else 2]
        return value

    def step(self, counter: SSAValue, following: SSAValue) -> tuple[int, bool] | None:
        """A pointer's is in bytes. The flag says that the counter never wraps."""
        total, exact = 0, True
        while (following := self.resolve(following)) is not counter:
            op = producer(following)
            if op is None or type(op) not in (arith.AddiOp, arith.SubiOp, llvm.GEPOp):
                return None
            if (amount := at.integer_value(op.operands[1])) is None:
                return None
            scale = stride_of(op) if type(op) is llvm.GEPOp else 1 - 2 * (type(op) is arith.SubiOp)
            total, exact = total + amount * scale, exact and at.never_wraps(op, signed=True)
            following = op.operands[0]
        return (total, exact) if total else None

    def inputs(self, value: SSAValue, seen: dict[SSAValue, None]) -> bool:
        """Lists the loop's values that this one is computed from, if that needs no memory."""
        value = self.resolve(value)
        if value not in seen and defined_inside(value, self.loop):
            op = producer(value)
            if op and not (is_speculable(op) and all(self.inputs(x, seen) for x in op.operands)):
                return False
            seen[value] = None
        return True

    def again(self, b: Builder, tests: list[tuple[SSAValue, bool]], values: ValueMap) -> SSAValue:
        """Makes the tests anew, on other values of the counters."""

        def made(value: SSAValue) -> SSAValue:
            value = self.resolve(value)
            if value not in values and (op := producer(value)) and defined_inside(value, self.loop):
                values[value] = b.copy(op, {x: made(x) for x in op.operands}).results[0]
            return values.get(value, value)

        return b.all_of([made(test) if holds else b.negate(made(test)) for test, holds in tests])

    def merged(self, staying: SSAValue, leaving: SSAValue) -> SSAValue | None:
        """One value for both kinds of turn, if the branches that are there can choose it."""
        if staying is leaving or is_poison(leaving) or is_poison(staying):
            return leaving if is_poison(staying) else staying
        op = made_by(leaving, scf.IfOp)
        holds = self._outcome(op.operands[0]) if op else None
        if op is None or holds is None or not leaving.has_one_use():
            return None
        ending, position = terminator(body(op, int(not holds))), op.results.index(leaving)
        if staying in op.results:
            staying = ending.operands[op.results.index(staying)]
        elif defined_inside(staying, self.loop):
            return None
        if (inner := self.merged(staying, ending.operands[position])) is None:
            return None
        ending.operands[position] = inner
        return leaving


def _sole_side(branch: Operation, flag: SSAValue, holds: bool) -> int | None:
    """The side that can give the flag this value, if the other cannot."""
    for side, other in enumerate(reversed(blocks(branch))):
        known = at.integer_value(terminator(other).operands[branch.results.index(flag)])
        if known is not None and bool(known) != holds:
            return side
    return None


def test_exits_at_top(b: Builder, loop: Operation) -> None:
    before, after = blocks(loop)
    if statements(after) or all(type(op) in effects.PURE for op in statements(before)):
        return
    staying, used = _Staying(loop), dict[SSAValue, None]()
    again, *forwarded = terminator(before).operands
    twin = paired(after.args, forwarded)
    following = [twin.get(value, value) for value in terminator(after).operands]
    if not all(staying.inputs(test, used) for test, _ in staying.tests):
        return
    found = {i: staying.step(x, following[i]) for i, x in enumerate(before.args) if x in used}
    steps = {i: step for i, step in found.items() if step}
    if not steps or len(steps) < len(found):
        return
    entry = staying.entry()
    wanted = [result.index for result in loop.results if result.first_use]
    origins = [forwarded[i] for i in wanted]
    if entry:
        idle = paired(entry[0].results, terminator(body(entry[0], 1 - entry[1])).operands)
        origins = [idle.get(value, value) for value in origins]
        if any(defined_inside(x, loop) and x not in before.args for x in origins):
            entry = None
    early = [(entry[0].operands[0], entry[1] == 0)] if entry else []
    late = [each for each in staying.tests if each not in early]
    # A value that leaves the loop is carried, starting as what the entry test would give it.
    starts, slots, count = list(loop.operands), dict[int, int](), len(before.args)
    b.before(terminator(before))
    for i, origin in zip(wanted, origins, strict=True):
        value, among = forwarded[i], before.args if entry else following[:count]
        sought = origin if entry else value
        slot = among.index(sought) if sought in among else None
        start = (origin if entry else b.poison(value.type)) if slot is None else starts[slot]
        if entry:
            going = origin if slot is None else following[slot]
            value = staying.merged(going, value) or b.select(again, going, value)
        if slot is None or slot in steps or slot in slots.values():
            slot = len(starts)
            starts.append(start)
            following.append(value)
        following[slot], slots[i] = value, slot

    def test(*values: SSAValue) -> Values:
        earlier: dict[SSAValue, SSAValue] = {
            before.args[i]: _advance(b, values[i], -k, nsw) for i, (k, nsw) in steps.items()
        }
        stayed = b.either(rename(values[-1], "first"), staying.again(b, late, earlier))
        now = staying.again(b, early, paired(before.args, values[:count]))
        return [b.both(now, stayed), *values]

    def turn(*values: SSAValue) -> Values:
        terminator(before).operands = following
        if entry:
            replace(entry[0], inline_block(body(*entry), entry[0], ()))
        marker = b.op(scf.YieldOp)
        found = inline_block(before, marker, values[:count])
        erase(marker)
        for i, (k, nsw) in steps.items():
            found[i] = _advance(b, values[i], k, nsw)
        return [*found, b.boolean(False)]

    names = [value.name_hint for value in before.args]
    results = b.before(loop).while_loop([*starts, b.boolean(True)], test, turn)
    rotated = producer(results[0])
    assert rotated is not None
    for block in blocks(rotated):
        for value, name in zip(block.args, names, strict=False):
            rename(value, name)
    replace(loop, [results[slots.get(i, 0)] for i in range(len(forwarded))])


def _advance(b: Builder, counter: SSAValue, amount: int, nsw: bool) -> SSAValue:
    if ty.is_pointer(counter.type):
        return b.offset(counter, 1 if amount > 0 else -1, abs(amount))
    return b.add(counter, amount, nsw)


def first_turn_flag(loop: Operation, value: SSAValue) -> int | None:
    """Its position, if the test's value is carried, and is true before the first turn only."""
    if value not in body(loop).args or value.type != ty.I1:
        return None
    i = body(loop).args.index(value)
    start, following = loop.operands[i], terminator(body(loop, 1)).operands[i]
    return i if at.integer_value(start) and at.integer_value(following) == 0 else None
