"""Emit the body of a thread loop for one group of lanes.

Uniform values stay scalar and keep their real branches. A divergent branch runs each side under
a mask, skipping a side that no lane takes; a divergent loop runs until its last lane leaves.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from xdsl.dialects import arith, llvm, scf
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.ranges import whole
from polylift.analysis.uniformity import ONE_COUNTER, VARYING, low_bits
from polylift.cpu.simd.addresses import Addresses, is_small
from polylift.cpu.simd.collectives import combined_atomic, warp_operation
from polylift.cpu.simd.lanes import Lanes, Mask, without_promises
from polylift.cpu.simd.memory import Memory
from polylift.cpu.simd.speculation import Speculation
from polylift.ir import attributes as at
from polylift.ir import folding, ops
from polylift.ir import types as ty
from polylift.ir.builder import Values
from polylift.ir.structure import blocks, body, is_poison, made_by, statements, terminator, walk

_MOST_UNGUARDED = 12  # ops of a side that are cheaper to run than to skip
_MOST_DOUBLED = 150  # ops of a loop that gets a copy without masks


class Vectoriser:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes, self._b, self._shapes = lanes, lanes.b, lanes.shapes
        self._addresses = Addresses(lanes.shapes)
        self._memory = Memory(lanes, self._addresses)

    def block(self, block: Block, mask: Mask) -> None:
        lanes, b, accesses = self._lanes, self._b, self._addresses.grouped(block)
        for op in statements(block):
            kind, b.location = type(op), op.location
            if kind in effects.PURE:
                self._pure(op, mask)
            elif kind is scf.IfOp:
                self._branch(op, mask)
            elif kind is scf.ForOp:
                (self._windows if self._shapes.is_divergent(op) else self._counted)(op, mask)
            elif kind is scf.WhileOp:
                (self._divergent if self._shapes.is_divergent(op) else self._repeat)(op, mask)
            elif kind in (llvm.AllocaOp, ops.Fence) or self._is_same_for_all(op):
                b.copy(op, lanes.scalars)
            elif op in accesses:
                if op is accesses[op].members[0 if op.results else -1][0]:
                    self._memory.access(accesses[op], mask)
            elif kind is ops.AnyLane:
                lanes.bind(
                    op.results, [lanes.any(lanes.narrow(mask, lanes.vector(op.operands[0])))]
                )
            elif kind is ops.Warp:
                lanes.bind(op.results, warp_operation(lanes, op, mask))
            elif kind in (ops.VolatileLoad, ops.VolatileStore) and "ordering" not in op.properties:
                # A masked access cannot be volatile, so the compiler is fenced off on both sides.
                b.op(ops.Fence, (), (), {"scope": at.text("block")})
                self._memory.access(self._addresses.single(op), mask)
                b.op(ops.Fence, (), (), {"scope": at.text("block")})
            elif kind is ops.Atomic and self._memory.adds_to_a_run(op):
                self._memory.add(op, mask, partial(self._serial, op, mask))
            elif not (kind is ops.Atomic and combined_atomic(lanes, op, mask)):
                self._serial(op, mask)

    def _is_same_for_all(self, op: Operation) -> bool:
        plain = type(op) in (llvm.LoadOp, llvm.StoreOp, ops.VolatileLoad, ops.VolatileStore)
        return plain and all(map(self._shapes.is_uniform, op.operands))

    def _pure(self, op: Operation, mask: Mask) -> None:
        lanes, b, result = self._lanes, self._b, op.results[0]
        if self._shapes.of(result).stride is None:
            # What an address may turn out not to need waits until it is needed.
            if self._addresses.guesses.of(result) is None and type(op) is not llvm.GEPOp:
                lanes.vector(result)
            elif type(op) in folding.DIVISIONS:  # which LLVM would not move out of a loop
                lanes.guessed.pop(result, None)
                guess = Speculation(lanes, self._addresses.guesses, mask)
                lanes.guessed[result] = guess.first(result), guess.tests
            return
        inputs = [lanes.scalar(value) for value in op.operands]
        if all(map(self._shapes.is_uniform, op.operands)):
            first = b.apply(type(op), inputs, result.type, op.properties)
        elif type(op) in folding.INTEGER_CASTS and ty.bits(result.type) > ty.bits(inputs[0].type):
            form = self._shapes.extension(op)
            assert form is not None
            first = b.resize(lanes.sum_of(form), result.type)
        elif (split := low_bits(op)) and split[1] and split[0] <= self._shapes.of(result).alignment:
            # As a constant, the lane's place in its warp makes shuffles fixed permutations.
            first = b.constant(0, result.type)
        else:
            first = b.apply(type(op), inputs, result.type, without_promises(op))
        lanes.scalars[result] = first

    def _serial(self, op: Operation, mask: Mask) -> None:
        lanes, b = self._lanes, self._b
        what = "atomic operation" if effects.address(op) else "call"
        lanes.remark("serial", op, f"this {what} is made one lane at a time")
        inputs = [
            lanes.scalar(v) if self._shapes.is_uniform(v) else lanes.vector(v) for v in op.operands
        ]
        used = any(result.first_use for result in op.results)

        def run(own: Values) -> Values:
            return b.op(type(op), own, op.result_types, op.properties).results

        found = lanes.one_by_one(mask, inputs, op.result_types if used else (), run)
        lanes.bind(op.results if used else (), found)

    def _like(self, values: Values, models: Sequence[SSAValue]) -> Values:
        pairs = zip(values, models, strict=True)
        return [self._lanes.shaped(value, self._shapes.of(model)) for value, model in pairs]

    def _region(
        self, block: Block, mask: Mask, arguments: Values, models: Sequence[SSAValue]
    ) -> Values:
        """Emits a region, and returns what it yields in the shapes of `models`."""
        with self._lanes.scope():
            self._lanes.bind(block.args, arguments)
            self.block(block, mask)
            return self._like(terminator(block).operands, models)

    def _branch(self, op: Operation, mask: Mask) -> None:
        lanes, b, (then, otherwise) = self._lanes, self._b, blocks(op)
        if not self._shapes.is_divergent(op):
            results = b.branch(
                lanes.scalar(op.operands[0]),
                lambda: self._region(then, mask, (), op.results),
                lambda: self._region(otherwise, mask, (), op.results),
            )
            lanes.bind(op.results, results)
            return
        condition = lanes.vector(op.operands[0])
        first = self._side(op, then, lanes.narrow(mask, condition))
        second = self._side(op, otherwise, lanes.narrow(mask, b.negate(condition)))
        for i, result in enumerate(op.results):
            unused = [is_poison(terminator(block).operands[i]) for block in (then, otherwise)]
            if any(unused) or not ty.is_vector(first[i].type):
                lanes.bind([result], [second[i] if unused[0] else first[i]])
            else:
                lanes.bind([result], [b.select(condition, first[i], second[i])])

    def _needs_no_active_lane(self, op: Operation) -> bool:
        if type(op) is llvm.StoreOp:
            return self._memory.is_harmless(op)
        if type(op) is not llvm.LoadOp:
            return type(op) in effects.PURE and type(op) is not ops.Function
        # Elsewhere an idle load may point at an unmapped page, which is safe but very slow.
        access = self._addresses.single(op)
        # If the stride is a wrong guess, only a gather instruction does without an active lane.
        is_masked = self._lanes.target.has_masks and access.size in (4, 8)
        return is_masked and access.period == 1 and is_small(access.start)

    def _side(self, op: Operation, block: Block, mask: SSAValue) -> Values:
        b, inner = self._b, statements(block)
        if len(inner) <= _MOST_UNGUARDED and all(map(self._needs_no_active_lane, inner)):
            return self._region(block, mask, (), op.results)
        taken: list[SSAValue] = []

        def run() -> Values:
            taken.extend(self._region(block, mask, (), op.results))
            return taken

        return b.branch(self._lanes.any(mask), run, lambda: [b.poison(v.type) for v in taken])

    def _counted(self, op: Operation, mask: Mask) -> None:
        start, stop, step = map(self._lanes.scalar, op.operands[:3])
        carried = body(op).args[1:]

        def turn(*arguments: SSAValue) -> Values:
            return self._region(body(op), mask, arguments, carried)

        results = self._b.counted_loop(
            start, stop, step, turn, self._like(op.operands[3:], carried)
        )
        self._lanes.bind(op.results, results)

    def _windows(self, op: Operation, mask: Mask) -> None:
        """One counter passes through every lane's range, and skips the gaps between them."""
        lanes, b, t = self._lanes, self._b, op.operands[0].type
        lanes.remark("masked-loop", op, "lanes join and leave this loop at different times")
        start, stop = map(lanes.vector, op.operands[:2])
        runs = lanes.narrow(mask, b.compare("slt", start, stop))
        if stride := at.get_number(op, ONE_COUNTER):
            start, stop = (b.sub(bound, lanes.steps(t, stride)) for bound in (start, stop))
        least, greatest = whole(ty.bits(t))
        start = b.select(runs, start, greatest)

        def extreme(kind: str, values: SSAValue) -> SSAValue:
            return b.apply(ops.Reduce, [values], t, {"kind": at.text(kind)})

        def turn(counter: SSAValue, *carried: SSAValue) -> Values:
            spread = b.broadcast(counter, lanes.count)
            begun = b.compare("sle", start, spread)
            active = b.both(begun, b.compare("slt", spread, stop))

            def run() -> Values:
                following = self._region(body(op), active, [counter, *carried], body(op).args[1:])
                pairs = zip(following, carried, strict=True)
                return [b.add(counter, 1, nsw=True), *(b.select(active, x, y) for x, y in pairs)]

            def skip() -> Values:
                return [extreme("min", b.select(b.negate(begun), start, greatest)), *carried]

            return b.branch(lanes.any(active), run, skip, likely=True)

        end = extreme("max", b.select(runs, stop, least))
        initial = [extreme("min", start), *map(lanes.vector, op.operands[3:])]
        results = b.while_loop(initial, lambda *x: [b.compare("slt", x[0], end), *x], turn)
        lanes.bind(op.results, results[1:])

    def _repeat(self, op: Operation, mask: Mask) -> None:
        before, after = blocks(op)
        models = [terminator(before).operands[0], *after.args]
        results = self._b.while_loop(
            self._like(op.operands, before.args),
            lambda *arguments: self._region(before, mask, arguments, models),
            lambda *arguments: self._region(after, mask, arguments, before.args),
        )
        self._lanes.bind(op.results, results)

    def _is_mostly_full(self, op: Operation) -> bool:
        """Whether lanes leave only in the last turn or so, as they do a grid-stride loop."""
        test = made_by(terminator(body(op)).operands[0], arith.CmpiOp)
        if test is None or not self._lanes.is_bulk or len(walk(op)) > _MOST_DOUBLED:
            return False
        regular = all(self._addresses.guesses.of(value) is not None for value in test.operands)
        return regular and all(type(inner) in effects.PURE for inner in statements(body(op)))

    def _full_turns(self, op: Operation, start: Values) -> Values:
        """Runs without masks the turns that every lane takes. Returns what is carried then."""
        lanes, b, (before, after) = self._lanes, self._b, blocks(op)
        condition, *forwarded = terminator(before).operands

        def test(*values: SSAValue) -> Values:
            lanes.bind(before.args, values)
            self.block(before, None)
            guess = Speculation(lanes, self._addresses.guesses, None)
            guess.must_hold(condition, wanted=True)
            return [b.all_of(guess.tests), *values, *self._like(forwarded, after.args)]

        def step(*values: SSAValue) -> Values:
            return self._region(after, None, values[len(start) :], before.args)

        return b.while_loop(start, lanes.scoped(test), step)[: len(start)]

    def _divergent(self, op: Operation, mask: Mask) -> None:
        """Carries the mask of the lanes still in the loop, and each result as of a lane's exit."""
        lanes, b, (before, after) = self._lanes, self._b, blocks(op)
        lanes.remark("masked-loop", op, "lanes may leave this loop at different times")
        condition, *forwarded = terminator(before).operands
        wanted = [i for i, result in enumerate(op.results) if result.first_use]
        # A result that is just a carried vector needs no copy, if idle lanes leave that alone.
        frozen = {
            i: before.args.index(forwarded[i])
            for i in wanted
            if forwarded[i] in before.args and self._shapes.of(forwarded[i]) is VARYING
        }
        copied = [i for i in wanted if i not in frozen]
        n, m = len(before.args), len(after.args)

        def test(active: SSAValue, *values: SSAValue) -> Values:
            lanes.bind(before.args, values[:n])
            self.block(before, active)
            staying = b.both(active, lanes.vector(condition))
            kept = [
                b.select(active, lanes.vector(forwarded[i]), old)
                for i, old in zip(copied, values[n:], strict=True)
            ]
            return [lanes.any(staying), staying, *self._like(forwarded, after.args), *kept]

        def step(active: SSAValue, *values: SSAValue) -> Values:
            following = list(self._region(after, active, values[:m], before.args))
            for i, position in frozen.items():
                following[position] = b.select(active, following[position], values[i])
            return [active, *following, *values[m:]]

        start = self._like(op.operands, before.args)
        if mask is None and self._is_mostly_full(op):
            start = self._full_turns(op, start)
        empty = [b.poison(lanes.vector_type(op.results[i].type)) for i in copied]
        initial = [mask or lanes.everyone(), *start, *empty]
        results = b.while_loop(initial, lanes.scoped(test), step)[1:]
        lanes.bind([op.results[i] for i in copied], results[m:])
        lanes.bind([op.results[i] for i in frozen], [results[i] for i in frozen])
