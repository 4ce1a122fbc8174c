"""A test, made as the function starts, that control gets to an op in the first turn of its loops.

    for i < n: if flag: op      ->      0 < n and flag

Where it holds, what the op reads may be read at once. Where not, a later turn may still get there.
"""

from __future__ import annotations

from collections.abc import Container

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir.builder import Builder
from polylift.ir.structure import blocks, body, parallel_bounds, parent, terminator
from polylift.raising.movable import is_speculable, returns


class _UnknownError(Exception):
    pass


def reached(b: Builder, op: Operation, early: Container[Operation]) -> SSAValue | None:
    """Written at the builder's place, after `early`. None if it is unknown there, or false."""
    known: dict[SSAValue, SSAValue] = {}

    def first(value: SSAValue) -> SSAValue:
        owner = value.owner
        if owner is body(b.function) or owner in early or type(owner) is arith.ConstantOp:
            return value
        if value not in known:
            if isinstance(owner, Block):
                known[value] = first(_initial(owner, value))
            elif is_speculable(owner):
                operands = [*map(first, owner.operands)]
                known[value] = b.apply(type(owner), operands, value.type, owner.properties)
            else:
                raise _UnknownError
        return known[value]

    try:
        test = b.all_of([first(x) if holds else b.negate(first(x)) for x, holds in _way_to(b, op)])
    except _UnknownError:
        return None
    return None if at.integer_value(test) == 0 else test


def _initial(block: Block, value: SSAValue) -> SSAValue:
    loop, position = block.parent_op(), block.args.index(value)
    if type(loop) is scf.ParallelOp:
        return parallel_bounds(loop)[0][position]
    if type(loop) is not scf.WhileOp:
        raise _UnknownError
    given = loop.operands if block is body(loop) else terminator(body(loop)).operands[1:]
    return given[position]


def _way_to(b: Builder, op: Operation) -> list[tuple[SSAValue, bool]]:
    """The outcomes that lead to the op, outermost first. A grid is never empty."""
    found = []
    while op is not b.function:
        earlier, around = op, parent(op)
        while earlier.prev_op is not None:
            earlier = earlier.prev_op
            going = [*map(returns, blocks(earlier))]
            if not all(going):
                if type(earlier) is not scf.IfOp:
                    raise _UnknownError
                found.append((earlier.operands[0], going[0]))
        if type(around) is scf.IfOp:
            found.append((around.operands[0], op.parent is body(around)))
        elif type(around) is scf.WhileOp and op.parent is not body(around):
            found.append((terminator(body(around)).operands[0], True))
        op = around
    return found[::-1]
