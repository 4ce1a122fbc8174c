"""Put every barrier under control flow that all the copies of a coarsened thread follow together.

    if c:                         if any(c):
        A; barrier; B      ->         if c: A
                                      barrier
                                      if c: B

A loop likewise goes on while any copy does. The thread then meets each barrier once, for as long
as one of its copies would, and the work between barriers is left to those that reach it.
"""

from __future__ import annotations

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis.coarsening import Differences, holds_barrier, is_harmless
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import (
    ValueMap,
    blocks,
    body,
    erase,
    parallel_bounds,
    statements,
    terminator,
    walk,
)
from polylift.transforms.loop_forms import rewrite_as_while


def divergent_holders(b: Builder, copies: Operation) -> list[Operation]:
    """The branches and loops with barriers that the iterations of `copies` may take differently.

    Counted loops among them are rewritten with an explicit test.
    """
    found: list[Operation] = []
    while holders := [op for op in walk(copies)[1:] if op.regions and holds_barrier(op)]:
        shapes = Differences(body(copies), guarded={x for op in found for x in walk(op)[1:]})
        more = [op for op in holders if op not in found and shapes.is_divergent(op)]
        if not more:
            break
        counted = [op for op in more if type(op) is scf.ForOp]
        for loop in reversed(counted):
            rewrite_as_while(b, loop)
        found = [] if counted else found + more
    return found


def guard_barriers(b: Builder, copies: Operation, divergent: list[Operation]) -> Operation:
    """Replaces the loop over the copies."""
    if not divergent:
        return copies
    guarded = b.before(copies).parallel_loop(*parallel_bounds(copies))
    mapping: ValueMap = {body(copies).args[0]: body(guarded).args[0]}
    _Guards(b.at_start(body(guarded)), set(divergent), mapping).block(body(copies), None)
    erase(copies)
    return guarded


class _Guards:
    """A mask says whether the copy is active; None if all are. At least one always is."""

    def __init__(self, b: Builder, divergent: set[Operation], mapping: ValueMap) -> None:
        self._b, self._divergent, self._map = b, divergent, mapping

    def _new(self, values: Values) -> list[SSAValue]:
        return [self._map.get(value, value) for value in values]

    def _bind(self, olds: Values, news: Values) -> None:
        self._map.update(zip(olds, news, strict=True))

    def block(self, block: Block, mask: SSAValue | None, arguments: Values = ()) -> list[SSAValue]:
        if arguments:
            self._bind(block.args, arguments)
        run: list[Operation] = []
        made: set[SSAValue] = set()
        for op in statements(block):
            self._b.location = op.location
            if holds_barrier(op):
                self._flush(run, mask)
                run, made = [], set()
                self._meeting(op, mask)
            elif mask is None or (is_harmless(op) and made.isdisjoint(op.operands)):
                self._b.copy(op, self._map)
            else:
                run.append(op)
                made.update(op.results)
        self._flush(run, mask)
        return self._new(terminator(block).operands)

    def _flush(self, run: list[Operation], mask: SSAValue | None) -> None:
        if not run or mask is None:
            return
        b, results = self._b, [value for op in run for value in op.results]

        def work() -> Values:
            return [value for op in run for value in b.copy(op, self._map).results]

        self._bind(results, b.branch(mask, work, lambda: self._nothing(results)))

    def _nothing(self, like: Values) -> Values:
        return [self._b.poison(value.type) for value in like]

    def _any(self, mask: SSAValue) -> SSAValue:
        return self._b.op(ops.AnyLane, [mask], [ty.I1]).results[0]

    def _meeting(self, op: Operation, mask: SSAValue | None) -> None:
        b, given, inner = self._b, self._new(op.operands), blocks(op)
        if not inner:
            results: Values = b.copy(op, self._map).results
        elif op in self._divergent:
            results = (self._branch if type(op) is scf.IfOp else self._loop)(op, mask)
        elif type(op) is scf.IfOp:
            results = b.branch(
                given[0], lambda: self.block(inner[0], mask), lambda: self.block(inner[1], mask)
            )
        elif type(op) is scf.ForOp:
            results = b.counted_loop(
                given[0], given[1], given[2], lambda *x: self.block(inner[0], mask, x), given[3:]
            )
        else:
            results = b.while_loop(
                given,
                lambda *x: self.block(inner[0], mask, x),
                lambda *x: self.block(inner[1], mask, x),
            )
        self._bind(op.results, results)

    def _branch(self, op: Operation, mask: SSAValue | None) -> Values:
        b, (condition,), (then, otherwise) = self._b, self._new(op.operands), blocks(op)

        def side(block: Block) -> Values:
            taken = condition if block is then else b.negate(condition)
            taken = taken if mask is None else b.select(mask, taken, 0)
            if not any(map(holds_barrier, block.ops)):
                return self.block(block, taken)
            return b.branch(
                self._any(taken),
                lambda: self.block(block, taken),
                lambda: self._nothing(op.results),
            )

        # The side without a barrier goes first: the other would have waited for it.
        order = sorted((then, otherwise), key=lambda block: any(map(holds_barrier, block.ops)))
        given = {block: side(block) for block in order}
        pairs = zip(given[then], given[otherwise], strict=True)
        return [b.select(condition, x, y) for x, y in pairs]

    def _loop(self, op: Operation, mask: SSAValue | None) -> Values:
        """It carries whether the copy is still in it, and what the copy had when it left."""
        b, (before, after), count = self._b, blocks(op), len(op.results)

        def test(live: SSAValue, *carried: SSAValue) -> Values:
            again, *values = self.block(before, live, carried[count:])
            kept = [b.select(live, *pair) for pair in zip(values, carried[:count], strict=True)]
            live = b.select(live, again, 0)
            return [self._any(live), live, *kept, *values]

        def step(live: SSAValue, *passed: SSAValue) -> Values:
            return [live, *passed[:count], *self.block(after, live, passed[count:])]

        initial = [mask or b.boolean(True), *self._nothing(op.results), *self._new(op.operands)]
        return b.while_loop(initial, test, step)[1 : 1 + count]
