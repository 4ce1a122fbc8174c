"""Other ways to write a counted loop: unrolled, or with an explicit test."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import body, replace


def counter_values(loop: Operation) -> range | None:
    """Those of an `scf.for` whose bounds are constants."""
    start, stop, step = map(at.integer_value, loop.operands[:3])
    return None if start is None or stop is None or not step else range(start, stop, step)


def copy_turn(b: Builder, loop: Operation, counter: SSAValue, carried: Values) -> Values:
    block = body(loop)
    return b.copy_block(block, dict(zip(block.args, [counter, *carried], strict=True)))


def unroll_fully(b: Builder, loop: Operation) -> None:
    values: Values = loop.operands[3:]
    b.before(loop)
    for counter in counter_values(loop) or ():
        values = copy_turn(b, loop, b.constant(counter, loop.operands[0].type), values)
    replace(loop, values)


def unroll(b: Builder, loop: Operation, factor: int) -> None:
    """Puts before a loop of step 1 another that takes `factor` of its turns at a time."""
    start, stop = loop.operands[:2]
    b.before(loop)
    end = b.maximum(start, stop)
    middle = b.sub(end, b.rem(b.sub(end, start), factor))

    def turns(counter: SSAValue, *carried: SSAValue) -> Values:
        values: Values = carried
        for k in range(factor):
            values = copy_turn(b, loop, b.add(counter, k, nsw=True), values)
        return values

    results = b.counted_loop(start, middle, factor, turns, loop.operands[3:])
    loop.operands = [middle, *loop.operands[1:3], *results]


def rewrite_as_while(b: Builder, loop: Operation) -> None:
    """Rewrites an `scf.for` as an `scf.while`."""
    start, stop, step, *initial = loop.operands

    def turn(counter: SSAValue, *carried: SSAValue) -> Values:
        following = copy_turn(b, loop, counter, carried)
        return [b.add(counter, step, nsw=True), *following]

    results = b.before(loop).while_loop(
        [start, *initial], lambda *values: [b.compare("slt", values[0], stop), *values], turn
    )
    replace(loop, results[1:])
