"""Make one statement again of an assignment that raising copied into several branches.

An affine condition is a conjunction, so the `else` of `if (i < n && i != 2)` appears twice.
"""

from __future__ import annotations

from xdsl.ir import OpResult, SSAValue

from polylift.ir import attributes as at
from polylift.ir.structure import blocks, terminator
from polylift.polyhedral.expressions import is_pure
from polylift.polyhedral.formulas import formula
from polylift.polyhedral.nest import Nest
from polylift.polyhedral.statements import Assignment, exclusive


def merge_copies(nest: Nest, found: list[Assignment]) -> list[Assignment]:
    """A copy moves up to its original, past statements that never run in the same iteration."""
    kept: list[Assignment] = []
    for each in found:
        original = None
        for earlier in reversed(() if nest.barriers else kept):
            if not all(exclusive(a.position, each.position) for a in (earlier, *earlier.copies)):
                break
            if _same(nest, earlier, each):
                original = earlier
                break
        (original.copies if original else kept).append(each)
    return kept


def _same(nest: Nest, a: Assignment, b: Assignment) -> bool:
    return (
        at.location_of(a.op) == at.location_of(b.op)
        and (a.scope.loops, a.scope.tests) == (b.scope.loops, b.scope.tests)
        and formula(nest, a) == formula(nest, b)
        and _same_ops(nest, a, b)
    )


def _same_ops(nest: Nest, a: Assignment, b: Assignment) -> bool:
    """A formula shows neither signs nor widths, and all that a macro holds has one location."""
    pending: list[tuple[SSAValue, SSAValue]] = [(a.value, b.value)]
    seen = set(pending)
    for x, y in pending:
        if x is y or (x in a.inputs and y in b.inputs):
            continue
        if not (isinstance(x, OpResult) and isinstance(y, OpResult)):
            return False
        if (x.op.name, x.index, x.type) != (y.op.name, y.index, y.type):
            return False
        if not all(is_pure(op) or op in nest.positions for op in (x.op, y.op)):
            return False
        if all(op in nest.accesses or op in nest.indices for op in (x.op, y.op)):
            continue  # the formula has these in full
        if x.op.properties != y.op.properties or len(x.op.operands) != len(y.op.operands):
            return False
        inputs = (
            [*op.operands, *(terminator(block).operands[x.index] for block in blocks(op))]
            for op in (x.op, y.op)
        )
        further = [pair for pair in zip(*inputs, strict=True) if pair not in seen]
        seen.update(further)
        pending += further
    return True
