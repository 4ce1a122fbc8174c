"""Interleave the copies of a coarsened thread, also where they may part ways.

    if c: A      ->     if c0 and c1: A0 and A1 op by op
                        else: (if c0: A0); (if c1: A1)

A loop likewise runs the copies together for as long as all go on, and then each to its end. That
is done for tests of indices, which seldom split a warp. Tests of data would, so those copies run
one after another, as do copies with warp operations, whose lanes must stay on one path.

Needs: all copies reach each barrier together. They meet it once.
"""

from __future__ import annotations

from functools import reduce

from xdsl.dialects import func, llvm, scf
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis import synchronisation as sync
from polylift.analysis.coarsening import Differences, holds_barrier, is_barrier
from polylift.analysis.effects import PURE, choices
from polylift.diagnostics import InternalError
from polylift.ir import ops
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import (
    LOOPS,
    blocks,
    body,
    definer,
    paired,
    terminator,
    walk,
)
from polylift.transforms.coarsening import Interleaver

_SLOW = (llvm.LoadOp, func.CallOp, ops.Function, *LOOPS)  # what is worth overlapping


def interleave(b: Builder, copies: Operation, factor: int) -> None:
    """Writes all the iterations of a parallel loop from 0 to `factor` at the builder's place."""
    block = body(copies)
    maps: list[dict[SSAValue, SSAValue]] = [{block.args[0]: b.index(k)} for k in range(factor)]
    _Copies(b, Differences(block), maps).block(block)


class _Copies(Interleaver):
    def _statement(self, op: Operation) -> None:
        b, kind = self._b, type(op)
        if is_barrier(op) or kind is ops.Fence:
            b.copy(op, self._maps[0])
        elif kind is ops.AnyLane:
            self._bind(op.results, [reduce(b.either, self._each(op.operands[0]))])
        elif not op.regions or not self._shapes.is_divergent(op):
            (self._repeat if kind is scf.WhileOp else super()._statement)(op)
        elif holds_barrier(op):
            raise InternalError("the copies of a coarsened thread may part ways at a barrier")
        elif not self._is_worth_joining(op):
            super()._statement(op)
        elif kind is scf.IfOp:
            self._joint_branch(op)
        elif kind is scf.ForOp:
            self._joint_count(op)
        else:
            self._joint_repeat(op)

    def _each(self, value: SSAValue) -> list[SSAValue]:
        return [mapping.get(value, value) for mapping in self._maps]

    def _region(self, block: Block, arguments: Values, like: Values, skip: int = 0) -> Values:
        self._bind(block.args, arguments)
        self.block(block)
        return self._spread(terminator(block).operands[skip:], like)

    def _repeat(self, op: Operation) -> None:
        (before, after), condition = blocks(op), terminator(body(op)).operands[0]

        def test(*arguments: SSAValue) -> Values:
            passed = self._region(before, arguments, after.args, skip=1)
            return [self._each(condition)[0], *passed]

        initial = self._spread(op.operands, before.args)
        results = self._b.while_loop(initial, test, lambda *x: self._region(after, x, before.args))
        self._bind(op.results, results)

    def _is_worth_joining(self, op: Operation) -> bool:
        inner = walk(op)[1:]
        if any(map(sync.in_step, inner)) or not any(type(each) in _SLOW for each in inner):
            return False
        tested = terminator(body(op)).operands[:1] if type(op) is scf.WhileOp else op.operands[:3]
        return not self._depends_on_data(list(tested))

    def _depends_on_data(self, pending: list[SSAValue]) -> bool:
        seen = set(pending)
        for value in pending:
            op = definer(value)
            if self._shapes.is_uniform(value) or type(op) is scf.ParallelOp:
                continue
            if type(op) is scf.ForOp and value is body(op).args[0]:
                sources = list(op.operands[:3])
            elif op.regions:
                sources = [*(choices(value) or ()), *op.operands[: type(op) is scf.IfOp]]
            elif type(op) in PURE and op.name != "arith.cmpf":
                sources = list(op.operands)
            else:
                return True
            pending += [each for each in sources if each not in seen]
            seen.update(sources)
        return False

    def _joint_branch(self, op: Operation) -> None:
        b = self._b

        def apart() -> Values:
            for mapping in self._maps:
                b.copy(op, mapping)
            return self._spread(op.results, op.results)

        together = b.all_of(self._each(op.operands[0]))
        results = b.branch(together, lambda: self._region(body(op), (), op.results), apart)
        self._bind(op.results, results)

    def _joint_count(self, op: Operation) -> None:
        b, block = self._b, body(op)
        counter, (start, stop, step) = block.args[0], op.operands[:3]

        def test(*state: SSAValue) -> Values:
            self._bind(block.args, state)
            pairs = zip(self._each(counter), self._each(stop), strict=True)
            return [b.all_of([b.compare("slt", *pair) for pair in pairs]), *state]

        def turn(*state: SSAValue) -> Values:
            carried = self._region(block, state, block.args[1:])
            steps = (self._spread([value], [counter]) for value in (counter, step))
            return [*(b.add(x, y, nsw=True) for x, y in zip(*steps, strict=True)), *carried]

        initial = self._spread([start, *op.operands[3:]], block.args)
        self._bind(block.args, b.while_loop(initial, test, turn))
        for mapping in self._maps:
            first, *carried = (mapping[value] for value in block.args)
            rest = b.copy(op, mapping)
            rest.operands = [first, *rest.operands[1:3], *carried]

    def _joint_repeat(self, op: Operation) -> None:
        b, (before, after), count = self._b, blocks(op), len(self._maps)

        def test(*arguments: SSAValue) -> Values:
            passed = self._region(before, arguments, after.args, skip=1)
            again = self._each(terminator(before).operands[0])
            return [b.all_of(again), *again, *passed]

        initial = self._spread(op.operands, before.args)
        left = b.while_loop(initial, test, lambda *x: self._region(after, x[count:], before.args))
        self._bind(after.args, left[count:])
        for mapping, again in zip(self._maps, left, strict=False):
            mapping.update(paired(op.results, self._finish(op, mapping, again)))

    def _finish(self, op: Operation, mapping: dict[SSAValue, SSAValue], again: SSAValue) -> Values:
        """The rest of one copy's loop, from just after its test."""
        b, after = self._b, body(op, 1)
        passed = [mapping[value] for value in after.args]

        def resume() -> Values:
            following = b.copy_block(after, mapping)
            rest = b.copy(op, mapping)
            rest.operands = following
            return rest.results

        return b.branch(again, resume, lambda: passed)
