"""Whether the instances of two statements run together, and when they touch one element."""

from __future__ import annotations

from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import polyhedra, terms
from polylift.polyhedral.optimiser.expressions import Element
from polylift.polyhedral.optimiser.groups import Group
from polylift.polyhedral.optimiser.program import Statement, other, other_instance
from polylift.polyhedral.optimiser.terms import Condition


def runs_only_with(s: Statement, outer: Statement) -> bool:
    inside = polyhedra.as_set(s.domain, s.counters[len(outer.counters) :]).params()
    return bool(inside.is_subset(polyhedra.as_set(outer.domain).params()))


def meeting(s: Statement, x: Element, t: Statement, y: Element, shared: int = 0) -> Condition:
    """When x of s and y of t are one element. Their first `shared` counters are equal."""
    if x.array is not y.array:
        return ()
    apart = other_instance(t.counters[shared:])
    pairs = zip(x.subscripts, ex.moved(y, apart).subscripts, strict=True)
    same = [c for pair in pairs for c in terms.equal(*pair)]
    others = terms.substitute(t.domain, apart)
    return tuple(piece for each in others for piece in terms.restrict(s.domain, (*same, *each)))


def may_meet(s: Statement, x: Element, t: Statement, y: Element, shared: int) -> bool:
    return not all(polyhedra.is_empty((piece,)) for piece in meeting(s, x, t, y, shared))


def meetings(s: Statement, t: Statement) -> tuple[Condition, tuple[str, ...]]:
    """When s writes what t touches, other than as its own target; and the counters in that."""
    found = (piece for each in t.references[s is t :] for piece in meeting(s, s.target, t, each))
    return tuple(found), (*s.counters, *map(other, t.counters))


def is_self_contained(group: Group, s: Statement) -> bool:
    """Whether its other reads never meet its target within one run of the group."""
    if group.apart:
        return True
    apart = other_instance(s.counters)
    same = [c for row in group.frames[s].rows for c in terms.equal(row, row.substitute(apart))]
    return polyhedra.is_empty(terms.restrict(meetings(s, s)[0], same))
