"""What raising may move, and past what."""

from __future__ import annotations

from xdsl.dialects import llvm, scf
from xdsl.ir import Block, Operation

from polylift.analysis import effects
from polylift.analysis.effects import PURE
from polylift.ir import attributes as at
from polylift.ir import folding, ops, symbols
from polylift.ir import types as ty
from polylift.ir.structure import (
    blocks,
    terminator,
    walk,
)


def is_speculable(op: Operation) -> bool:
    if type(op) in folding.DIVISIONS:
        return (at.integer_value(op.operands[1]) or 0) > 0
    return type(op) in PURE and type(op) is not ops.Function


def returns(block: Block) -> bool:
    """Whether anything runs after the block. A trap follows each call that never returns."""
    last = terminator(block).prev_op
    if last is not None and type(last) is scf.IfOp:
        return any(map(returns, blocks(last)))
    return last is None or at.get_text(last, "callee") not in symbols.NEVER_RETURN


def is_unchanged(load: Operation, during: Operation) -> bool:
    """Whether nothing in `during` can change the integer or pointer that a load reads.

    C lets a store of floating point change neither.
    """
    roots = effects.roots(load.operands[0])
    if all(root.kind == "by_value" for root in roots):
        return True
    for op in walk(during):
        if type(op) is llvm.StoreOp:
            written = effects.roots(op.operands[1])
            other_type = ty.is_float(op.operands[0].type) and roots & written <= {effects.UNKNOWN}
            if effects.may_overlap(written, roots) and not other_type:
                return False
        elif not (op.regions or type(op) in effects.REMOVABLE or op.next_op is None):
            return False
    return not ty.is_float(load.results[0].type)
