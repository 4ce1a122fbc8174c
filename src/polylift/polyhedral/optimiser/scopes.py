"""What is known at one place in the loops that are being written."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from polylift.polyhedral.names import fresh
from polylift.polyhedral.optimiser import code, polyhedra, terms
from polylift.polyhedral.optimiser.code import Buffer, Code, Let
from polylift.polyhedral.optimiser.expressions import Array, Element, Expression
from polylift.polyhedral.optimiser.groups import Row
from polylift.polyhedral.optimiser.polyhedra import Range
from polylift.polyhedral.optimiser.program import Statement, solve
from polylift.polyhedral.optimiser.terms import Condition, Conjunction, Term

_STACK_BYTES = 16 << 10
_PLENTY = 1 << 30


@dataclass
class Entry:
    """What is done once, before the loops."""

    context: Conjunction
    sizes: list[Let] = field(default_factory=list)
    requirements: list[Term] = field(default_factory=list)
    buffers: list[Buffer] = field(default_factory=list)

    def name(self, value: Term) -> Term:
        if not value.nested:
            return value
        for each in self.sizes:
            if each.value == value:
                return terms.term(each.variable)
        self.sizes.append(Let(f"__size{len(self.sizes)}", value))
        return terms.term(self.sizes[-1].variable)

    def extent(self, values: Iterable[tuple[Statement, Term]]) -> tuple[Term, Term]:
        """The least of those values in the whole nest, and how many there are from it on."""
        found = value_range("__value", values, self.context)
        count = (
            terms.pick(terms.least(0, *found.needs[0]), found.count, 0)
            if found.needs
            else found.count
        )
        return self.name(found.first), self.name(count)


def value_condition(
    variable: str, values: Iterable[tuple[Statement, Term]]
) -> tuple[Condition, tuple[str, ...]]:
    """When the variable is one of the values, and the counters in that condition."""
    pieces: list[Conjunction] = []
    hidden: dict[str, None] = {}
    for s, value in values:
        pieces += terms.restrict(s.domain, terms.equal(terms.term(variable), value))
        hidden |= dict.fromkeys(s.counters)
    return tuple(dict.fromkeys(pieces)), tuple(hidden)


def value_range(
    variable: str, values: Iterable[tuple[Statement, Term]], known: Conjunction
) -> Range:
    return polyhedra.range_of(variable, *value_condition(variable, values), known)


@dataclass(frozen=True)
class Scope:
    entry: Entry
    live: Mapping[Statement, Statement]  # each statement of the plan, and what is left of it here
    values: Mapping[Statement, Mapping[str, Term]]  # of the counters that it has lost
    known: Conjunction
    names: frozenset[str]
    unplaced: tuple[Array, ...] = ()  # temporaries
    threaded: bool = False
    innermost: str = ""  # the variable of the nearest loop around it

    def only(self, statements: Iterable[Statement]) -> Scope:
        return replace(self, live={s: self.live[s] for s in statements if s in self.live})

    def row(self, row: Row, s: Statement) -> Term:
        return row[s].substitute(self.values[s])

    def name_for(self, row: Row, suffix: str = "") -> str:
        """After the source's loop that the row runs through."""
        s = max(self.live, key=lambda each: len(each.counters))
        moved = [*solve(self.row(row, s), self.live[s].counters, terms.term(0)), *row[s].variables]
        stem = next((s.loop_names[s.counters.index(c)] for c in moved if c in s.counters), "c")
        plain = all(len(row[t].factors) == 1 and not row[t].nested for t in self.live)
        return self.fresh(stem + (suffix or "_skewed" * (not plain)))

    def fresh(self, wanted: str) -> str:
        return fresh(wanted, self.names)

    def range(self, row: Row, variable: str) -> Range:
        return value_range(
            variable, ((t, self.row(row, s)) for s, t in self.live.items()), self.known
        )

    def knowing(self, facts: Iterable[Term], *names: str) -> Scope:
        known = tuple(dict.fromkeys((*self.known, *facts)))
        return replace(self, known=known, names=self.names.union(names))

    def fix(self, row: Row, variable: str) -> Scope:
        live, values = {}, {}
        for s, left in self.live.items():
            here, value = self.row(row, s), terms.term(variable)
            change = solve(here, left.counters, value)
            live[s] = (
                left.substitute(change) if change else left.restrict(*terms.equal(here, value))
            )
            values[s] = {c: x.substitute(change) for c, x in self.values[s].items()} | change
        return replace(
            self, live=live, values=values, names=self.names | {variable}, innermost=variable
        )

    def between(self, row: Row, first: Term, last: Term) -> Scope:
        live = {
            s: left.restrict(self.row(row, s) - first, last - self.row(row, s))
            for s, left in self.live.items()
        }
        return replace(self, live=live)

    def rewrite(self, change: Callable[[Expression], Expression | None]) -> Scope:
        return replace(self, live={s: left.rewrite(change) for s, left in self.live.items()})

    def presence(self, s: Statement) -> Condition:
        """Exactly when the statement has an instance left."""
        return polyhedra.project(self.live[s].domain, self.live[s].counters, self.known)

    def loop(self, row: Row, inside: Callable[[Scope], Sequence[Code]]) -> list[Code]:
        variable = self.name_for(row)
        found = self.range(row, variable)
        if not found.needs:
            return []
        body = inside(self.fix(row, variable).knowing(found.known))
        return code.guarded(found.needs, [code.loop(variable, found.first, found.last, body)])

    def nest(self, rows: Sequence[Row], inside: Callable[[Scope], Sequence[Code]]) -> list[Code]:
        if not rows:
            return list(inside(self))
        return self.loop(rows[0], lambda scope: scope.nest(rows[1:], inside))

    def strip(
        self,
        row: Row,
        size: Term,
        inside: Callable[[Scope, Term], Sequence[Code]],
        aligned: bool = False,
    ) -> list[Code]:
        variable = self.name_for(row, "_tile")
        found, start = self.range(row, variable), terms.term(variable)
        if not found.needs:
            return []
        facts = [c for c in found.known if (c.step(variable) or 0) <= 0 or not aligned]
        inner = self.between(row, start, start + size - 1).knowing(facts, variable)
        first = found.first // size * size if aligned else found.first
        return code.guarded(
            found.needs, [code.loop(variable, first, found.last, inside(inner, start), size)]
        )

    def work(self) -> Term:
        """About how many instances are left, or a huge number if there are more."""
        totals = []
        for s in self.live.values():
            total = terms.term(1)
            for name in s.counters:
                count = value_range("__value", [(s, terms.term(name))], self.known).count
                total = terms.least(total * terms.least(count, _PLENTY), _PLENTY)
            totals.append(total)
        return terms.greatest(*totals)

    def allocate(self, array: Array) -> list[Code]:
        size = array.bytes
        if not size.factors and size.constant <= _STACK_BYTES:
            return [code.Declare(array)]
        self.entry.buffers.append(Buffer(array, self.threaded))
        return []

    def uses(self, array: Array) -> list[tuple[Statement, Element]]:
        return [(s, r) for s in self.live.values() for r in s.references if r.array is array]
