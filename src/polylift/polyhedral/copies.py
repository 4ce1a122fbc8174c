"""Make one statement again of an assignment that raising copied into several branches.

An affine condition is a conjunction, so the `else` of `if (i < n && i != 2)` appears twice.
"""

from __future__ import annotations

from polylift.ir import attributes as at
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
    )
