"""Show that two sets of objects are apart, if need be by a promise that the launch will test."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import BlockArgument, Operation

from polylift.analysis.effects import Root, address, may_overlap, roots, written_roots
from polylift.ir import attributes as at
from polylift.ir.symbols import CHECKED, EXCLUSIVE, MAY_ASSUME, SLOW_TWIN

_MOST_ARGUMENTS = 64  # the runtime takes them as bits


def can_separate(function: Operation, own: frozenset[Root], other: frozenset[Root]) -> bool:
    if not may_overlap(own, other):
        return True
    arguments = all(root.kind == "argument" for root in own | other)
    testable = arguments and max(_positions(own | other)) < _MOST_ARGUMENTS
    allowed = MAY_ASSUME in function.attributes and SLOW_TWIN not in function.attributes
    return testable and allowed and own.isdisjoint(other)


def separate(function: Operation, own: frozenset[Root], other: frozenset[Root]) -> None:
    """Records on the function what its caller must test, once `can_separate` has said yes."""
    if may_overlap(own, other):
        for key, objects in ((EXCLUSIVE, own), (CHECKED, own | other)):
            known = at.get_numbers(function, key)
            function.attributes[key] = at.numbers(sorted({*known, *_positions(objects)}))


def separate_written(function: Operation, inner: Sequence[Operation]) -> None:
    """Promises, as far as it can, that the stores among these ops change no other argument."""
    touched = {roots(pointer) for op in inner if (pointer := address(op))}
    for own in {written_roots(op) for op in inner if not op.regions}:
        for other in touched:
            if can_separate(function, own, other):
                separate(function, own, other)


def are_separate(function: Operation, x: frozenset[Root], y: frozenset[Root]) -> bool:
    """By their nature, or by what has been promised so far."""
    if not may_overlap(x, y):
        return True
    if EXCLUSIVE not in function.attributes:
        return False
    exclusive, checked = (set(at.get_numbers(function, key)) for key in (EXCLUSIVE, CHECKED))
    promised = _positions(x) <= exclusive or _positions(y) <= exclusive
    return promised and _positions(x | y) <= checked and can_separate(function, x, y)


def _positions(objects: frozenset[Root]) -> set[int]:
    return {root.identity.index for root in objects if isinstance(root.identity, BlockArgument)}
