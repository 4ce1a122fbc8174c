"""Guess how many times each loop runs, for the cost model.

A parameter that bounds loops gets the value that makes its largest array a few million elements,
which is beyond the caches. Time steps, offsets and the widths of filters are taken to be small.
"""

from __future__ import annotations

from collections.abc import Sequence

from polylift.polyhedral.optimiser import polyhedra, terms
from polylift.polyhedral.optimiser.program import Statement

_BY_RANK = (50, 4_000_000, 1500, 150, 64, 32)
_OFFSET, _FILTER, _UNKNOWN = 2, 5, 32


def typical_spans(statements: Sequence[Statement]) -> dict[Statement, dict[str, float]]:
    values = {name: terms.term(value) for name, value in _typical_values(statements).items()}
    return {s: _spans(s, terms.substitute(s.domain, values)) for s in statements}


def _typical_values(statements: Sequence[Statement]) -> dict[str, int]:
    ranks: dict[str, int] = {}
    shrinking: set[str] = set()
    plain: set[str] = set()
    for s in statements:
        for constraint in (each for piece in s.domain for each in piece):
            limited = [
                c
                for c in s.counters
                if constraint.step(c) is None or constraint.factors.get(c, 0) < 0
            ]
            for name in (v for v in constraint.variables if v not in s.counters):
                ranks.setdefault(name, -1)
                grows = constraint.factors.get(name, 1) > 0
                if not grows and any(
                    k > 0 for v, k in constraint.factors.items() if v not in s.counters
                ):
                    shrinking.add(name)
                for each in limited if grows else ():
                    ranks[name] = max(ranks[name], _rank(s, each), _loops_up_to(s, name))
                    if not _is_filter(s, each):
                        plain.add(name)

    def value(name: str, rank: int) -> int:
        if rank < 0:
            return _OFFSET
        if name not in plain or (name in shrinking and len(ranks) > len(shrinking)):
            return _FILTER
        return _BY_RANK[min(rank, len(_BY_RANK) - 1)]

    return {name: value(name, rank) for name, rank in ranks.items()}


def _rank(s: Statement, counter: str) -> int:
    """The most loops that move through an array together with this one."""
    moved = (r for r in s.references if r.array.view and counter in r.variables)
    return max(
        (min(len(r.subscripts), len(r.variables & set(s.counters))) for r in moved), default=0
    )


def _loops_up_to(s: Statement, parameter: str) -> int:
    """All pairs of a vector's elements are as many as a matrix has."""
    bounds = (c for piece in s.domain for c in piece if parameter in c.variables)
    count = len({name for c in bounds for name in s.counters if c.factors.get(name, 0) < 0})
    return 2 * (count > 1)


def _is_filter(s: Statement, counter: str) -> bool:
    """Whether it is summed over, and shifts a subscript that moves with the result."""
    others = s.target.variables.intersection(s.counters)
    return counter not in others and any(
        counter in each.variables and not others.isdisjoint(each.variables)
        for read in s.reads
        for each in read.subscripts
    )


def _spans(s: Statement, domain: terms.Condition) -> dict[str, float]:
    """Of each loop, while those around it are halfway."""
    spans: dict[str, float] = dict.fromkeys(s.counters, _UNKNOWN)
    for name in s.counters:
        points = polyhedra.as_set(domain, s.counters)
        if points.is_empty():
            break
        low, high = polyhedra.extremes(points, terms.term(name), s.counters)
        spans[name] = high - low + 1
        for value in (int(low + high) // 2, int(low)):
            fixed = terms.restrict(domain, terms.equal(terms.term(name), terms.term(value)))
            if not polyhedra.is_empty(fixed):
                domain = fixed
                break
    return spans
