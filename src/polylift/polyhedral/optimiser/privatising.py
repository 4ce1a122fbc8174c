"""Give each turn of a loop its own copy of a work array that it fills before it reads.

    for r: for p: t[p] = ...            for r: for p: copy[r][p] = ...
           for p: a[r][p] = t[p]   ->          for p: a[r][p] = copy[r][p]
                                               if r is the last: for p: t[p] = copy[r][p]

The copy is a temporary like any other, so it later shrinks to what the schedule keeps alive.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import polyhedra, terms
from polylift.polyhedral.optimiser.expressions import Array, Element, Expression
from polylift.polyhedral.optimiser.graph import Dependence
from polylift.polyhedral.optimiser.instances import runs_only_with
from polylift.polyhedral.optimiser.program import Statement, counter
from polylift.polyhedral.optimiser.terms import Condition


def privatise(
    statements: Sequence[Statement], dependences: Sequence[Dependence]
) -> list[Statement] | None:
    found = list(statements)
    for array in dict.fromkeys(s.target.array for s in statements if s.target.array.view):
        flows = [d for d in dependences if d.kind == "flow"]
        users = [s for s in statements if any(r.array is array for r in s.references)]
        if users[1:] and (depth := _depth(array, users, flows)):
            found = _expand(found, array, depth) or found
    return None if found == list(statements) else found


def _depth(array: Array, users: Sequence[Statement], flows: Sequence[Dependence]) -> int:
    """How many outer loops neither subscript the array nor carry a value in any."""
    first, depth = users[0], 0
    named = {v for s in users for r in s.references if r.array is array for v in r.variables}
    while all(first.shares_loops(s, depth + 1) for s in users) and counter(depth) not in named:
        index = terms.term(counter(depth))
        inside = (
            d for d in flows if all(first.shares_loops(s, depth + 1) for s in (d.source, d.sink))
        )
        if any(d.distance(index, index) != (0, 0) for d in inside):
            break
        depth += 1
    return depth


def _touched(s: Statement, each: Element, depth: int, axes: Sequence[str]) -> Condition:
    """The elements, as `axes`, in each turn of the outer loops."""
    pairs = zip(map(terms.term, axes), each.subscripts, strict=True)
    same = terms.restrict(s.domain, (c for pair in pairs for c in terms.equal(*pair)))
    return polyhedra.project(same, s.counters[depth:])


def _follows(s: Statement, first: Statement) -> bool:
    """Whether it uses only the element that the first has just written."""
    own = (each for each in s.references if each.array is first.target.array)
    inside = s.shares_loops(first, len(first.counters)) and runs_only_with(s, first)
    return inside and all(each == first.target for each in own)


def _expand(statements: list[Statement], array: Array, depth: int) -> list[Statement] | None:
    """The first user must fill all that the others touch, and the same part in every turn."""
    first, *others = (s for s in statements if any(r.array is array for r in s.references))
    if first.tests or any(each.array is array for each in first.reads):
        return None
    beside = [s for s in others if s.shares_loops(first, depth + 1)]
    if not all(_follows(s, first) for s in beside):
        return None
    outer = first.counters[:depth]
    axes = [f"__axis{i}" for i in range(len(first.target.subscripts))]
    filled = _touched(first, first.target, depth, axes)
    space = [*outer, *axes]
    whole = polyhedra.as_set(filled, space)
    for s in others:
        for each in (r for r in s.references if r.array is array):
            if not polyhedra.as_set(_touched(s, each, depth, axes), space).is_subset(whole):
                return None
    turns = polyhedra.as_set(polyhedra.project(filled, tuple(axes)), outer)
    last = polyhedra.as_condition(turns.lexmax(), outer)
    final = tuple(p for piece in last for p in terms.restrict(filled, piece))
    everything, finally_ = (
        polyhedra.as_set(polyhedra.project(c, outer)).params() for c in (filled, final)
    )
    if not everything.is_subset(finally_):
        return None
    copy = Array(array.name, array.element)

    def move(node: Expression) -> Element | None:
        if isinstance(node, Element) and node.array is array:
            return ex.element(copy, *map(terms.term, outer), *node.subscripts)
        return None

    inner = tuple(counter(depth + i) for i in range(len(axes)))
    renamed = {axis: terms.term(name) for axis, name in zip(axes, inner, strict=True)}
    target = ex.element(array, *renamed.values())
    inside = [s for s in statements if s.shares_loops(first, depth)]
    keep = replace(
        first,
        name=f"keep_{array.name}",
        counters=(*outer, *inner),
        domain=terms.substitute(final, renamed),
        target=target,
        value=move(target) or target,
        places=(*first.places[:depth], inside[-1].places[depth] + 1, *[0] * len(inner)),
        loop_names=(*first.loop_names[:depth], *["element"] * len(inner)),
        loop_values=tuple(renamed.values()),
    )
    found = [s.rewrite(move) if s is first or s in others else s for s in statements]
    found.insert(statements.index(inside[-1]) + 1, keep)
    return found
