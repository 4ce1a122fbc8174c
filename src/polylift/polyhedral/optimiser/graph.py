"""The dependences between statements, and the order that they leave open."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import islpy as isl

from polylift.polyhedral import dependences, schedule
from polylift.polyhedral.optimiser import polyhedra, terms
from polylift.polyhedral.optimiser.expressions import Array, Element
from polylift.polyhedral.optimiser.program import Statement, other, other_instance
from polylift.polyhedral.optimiser.terms import Conjunction, Term


@dataclass(eq=False)
class Dependence:
    source: Statement
    sink: Statement
    array: Array
    kind: str  # flow, anti or output
    pairs: isl.Set  # the source's counters, then the sink's
    _distances: dict[Term, tuple[float, float]] = field(default_factory=dict)
    _narrowed: dict[tuple[Term, ...], Dependence | None] = field(default_factory=dict)

    @property
    def dimensions(self) -> list[str]:
        return [*self.source.counters, *map(other, self.sink.counters)]

    def _gap(self, at_source: Term, at_sink: Term) -> Term:
        return at_sink.substitute(other_instance(self.sink.counters)) - at_source

    def distance(self, at_source: Term, at_sink: Term) -> tuple[float, float]:
        """The least and the most by which a function grows from the source to the sink."""
        gap = self._gap(at_source, at_sink)
        if gap not in self._distances:
            self._distances[gap] = polyhedra.extremes(self.pairs, gap, self.dimensions)
        return self._distances[gap]

    def where_equal(self, at_source: Sequence[Term], at_sink: Sequence[Term]) -> Dependence | None:
        """The part of it in which those functions do not change."""
        pairs = [p for p in zip(at_source, at_sink, strict=True) if self.distance(*p) != (0, 0)]
        if not pairs:
            return self
        if any(low > 0 or high < 0 for low, high in (self.distance(*p) for p in pairs)):
            return None
        gaps = tuple(self._gap(*p) for p in pairs)
        if gaps not in self._narrowed:
            same = ((*gaps, *(-gap for gap in gaps)),)
            left = self.pairs.intersect(polyhedra.as_set(same, self.dimensions))
            narrower = replace(self, pairs=left, _distances={}, _narrowed={})
            self._narrowed[gaps] = None if left.is_empty() else narrower
        return self._narrowed[gaps]


def find_dependences(statements: Sequence[Statement], context: Conjunction) -> list[Dependence]:
    names = {s: f"S{i}" for i, s in enumerate(statements)}
    named = {name: s for s, name in names.items()}
    domains = {s: polyhedra.as_set(s.domain, s.counters, name) for s, name in names.items()}
    known = polyhedra.as_set((context,)).params()
    found = []
    for array in dict.fromkeys(s.target.array for s in statements):
        users = [s for s in statements if any(r.array is array for r in s.references)]

        def touched(pairs: Iterable[tuple[Statement, Element]], of: Array = array) -> isl.UnionMap:
            total = isl.UnionMap("{ }")
            for s, each in pairs:
                if each.array is of:
                    total = total.union(_access(s, names[s], each).intersect_domain(domains[s]))
            return total

        ordered = dependences.direct(
            schedule.tree([(domains[s], _order(s, statements)) for s in users]),
            known,
            touched((s, each) for s in users for each in s.reads),
            touched((s, s.target) for s in users),
            touched((s, s.target) for s in users if not s.tests),
        )
        for kind in ("flow", "anti", "output"):
            maps = getattr(ordered, kind).intersect_params(known).get_map_list()
            for each in map(maps.get_at, range(maps.n_map())):
                source, sink = (named[each.get_tuple_name(side)] for side in _SIDES)
                if not each.is_empty():
                    found.append(Dependence(source, sink, array, kind, each.wrap().flatten()))
    position = {s: i for i, s in enumerate(statements)}
    return sorted(found, key=lambda d: (position[d.source], position[d.sink]))


_SIDES = (isl.dim_type.in_, isl.dim_type.out)


def _order(s: Statement, statements: Sequence[Statement]) -> schedule.Order:
    """The pieces of a split statement share their places, so each gets a last one of its own."""
    places = [place * len(statements) for place in s.places]
    places[-1] += statements.index(s)
    order: list[int | str] = [places[0]]
    for name, place in zip(s.counters, places[1:], strict=True):
        order += [name, place]
    return tuple(order)


def _access(s: Statement, name: str, each: Element) -> isl.Map:
    parameters = [v for v in terms.variables_of(each.subscripts) if v not in s.counters]
    subscripts = ", ".join(f"({subscript})" for subscript in each.subscripts)
    instance = f"{name}[{', '.join(s.counters)}]"
    return isl.Map(f"[{', '.join(parameters)}] -> {{ {instance} -> A[{subscripts}] }}")


def components(
    statements: Sequence[Statement], edges: Iterable[tuple[Statement, Statement]]
) -> list[tuple[Statement, ...]]:
    """Those that lie on cycles together, in an order that the edges allow and near the text's."""
    needs = {s: {s} for s in statements}
    for source, sink in edges:
        needs[sink].add(source)
    for middle in statements:
        for s in statements:
            if middle in needs[s]:
                needs[s] |= needs[middle]
    pending = list(
        dict.fromkeys(
            tuple(t for t in statements if t in needs[s] and s in needs[t]) for s in statements
        )
    )
    found: list[tuple[Statement, ...]] = []
    done: set[Statement] = set()
    while pending:
        ready = next(each for each in pending if needs[each[0]] <= done.union(each))
        pending.remove(ready)
        found.append(ready)
        done.update(ready)
    return found
