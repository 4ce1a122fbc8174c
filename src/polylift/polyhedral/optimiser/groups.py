"""Statements that are being scheduled together, inside the loops chosen for them so far."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import graph, terms
from polylift.polyhedral.optimiser.expressions import Array, Element
from polylift.polyhedral.optimiser.graph import Dependence
from polylift.polyhedral.optimiser.program import Statement, solve
from polylift.polyhedral.optimiser.terms import Term

# One dimension of a schedule: for each statement, a function of its counters.
Row = Mapping[Statement, Term]


@dataclass(frozen=True)
class Frame:
    """How far a statement has come."""

    volume: float  # a guess at its instances in the whole nest
    spans: tuple[tuple[str, float], ...]  # the counters that are still free, and their trips
    values: tuple[tuple[str, Term], ...] = ()  # the others, in terms of loops and free counters
    rows: tuple[Term, ...] = ()

    @cached_property
    def free(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.spans)

    @cached_property
    def known(self) -> dict[str, Term]:
        return dict(self.values)

    @cached_property
    def entries(self) -> float:
        """How often the loops that are left are entered."""
        found = self.volume
        for _, span in self.spans:
            found /= span
        return found

    @property
    def is_plain(self) -> bool:
        """Whether no loop around it is skewed by a free counter."""
        return all(set(self.free).isdisjoint(value.variables) for _, value in self.values)

    def pivot(self, row: Term) -> str | None:
        """The counter that a loop over the row would run through."""
        return next(iter(solve(row.substitute(self.known), self.free, terms.term(0))), None)

    def is_constant(self, row: Term) -> bool:
        return set(self.free).isdisjoint(row.substitute(self.known).variables)

    def trips(self, row: Term) -> float:
        return dict(self.spans).get(self.pivot(row) or "", 1.0)

    def fix(self, row: Term, variable: str) -> Frame:
        change = solve(row.substitute(self.known), self.free, terms.term(variable))
        values = [
            *((name, value.substitute(change)) for name, value in self.values),
            *change.items(),
        ]
        spans = tuple(each for each in self.spans if each[0] not in change)
        return Frame(self.volume, spans, tuple(values), (*self.rows, row))

    def strip(self, row: Term, size: float) -> Frame:
        pivot = self.pivot(row)
        spans = tuple(
            (n, max(1, min(span, size)) if n == pivot else span) for n, span in self.spans
        )
        return replace(self, spans=spans)


@dataclass(frozen=True)
class Group:
    frames: Mapping[Statement, Frame]  # in the order of the text
    dependences: tuple[Dependence, ...]  # those that no loop around it carries
    depth: int = 0
    threads: bool = False  # whether it may start them
    tiled: bool = False
    apart: bool = False  # each statement here meets its own target only by that very subscript
    hints: tuple[Row, ...] = ()  # rows that are known to be legal in any order

    @cached_property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(self.frames)

    @cached_property
    def key(self) -> tuple[object, ...]:
        """The order of the loops around it does not matter, but which rows go together does."""
        frames = ((s, f.spans) for s, f in self.frames.items())
        rows = frozenset(zip(*(f.rows for f in self.frames.values()), strict=True))
        return self.threads, self.tiled, self.apart, rows, *frames

    @property
    def variable(self) -> str:
        """Stands for the innermost loop around it."""
        return f"__loop{self.depth}"

    @property
    def rank(self) -> int:
        return max(len(frame.free) for frame in self.frames.values())

    @cached_property
    def references(self) -> dict[Statement, list[Element]]:
        """In terms of loops and free counters. The target comes first."""
        return {s: [ex.moved(r, f.known) for r in s.references] for s, f in self.frames.items()}

    def only(self, statements: Iterable[Statement]) -> Group:
        chosen = set(statements)
        frames = {s: frame for s, frame in self.frames.items() if s in chosen}
        inside = tuple(d for d in self.dependences if d.source in chosen and d.sink in chosen)
        return replace(self, frames=frames, dependences=inside)

    def fix(self, row: Row) -> Group:
        variable = f"__loop{self.depth + 1}"
        frames = {s: frame.fix(row[s], variable) for s, frame in self.frames.items()}
        left = (d.where_equal([row[d.source]], [row[d.sink]]) for d in self.dependences)
        return replace(
            self, frames=frames, dependences=tuple(filter(None, left)), depth=self.depth + 1
        )

    def strip(self, row: Row, size: float) -> Group:
        return replace(self, frames={s: f.strip(row[s], size) for s, f in self.frames.items()})

    def trips(self, row: Row) -> float:
        return max(frame.trips(row[s]) for s, frame in self.frames.items())

    def moves(self, row: Row) -> bool:
        return any(frame.pivot(row[s]) for s, frame in self.frames.items())

    def is_straight(self, row: Row) -> bool:
        frames = self.frames.items()
        return all(
            len(set(f.free) & set(row[s].substitute(f.known).variables)) < 2 for s, f in frames
        )

    def runs_along(self, row: Row) -> bool:
        """Whether the row moves along the last dimension of the largest array."""
        s = max(self.statements, key=lambda each: self.frames[each].volume)
        frame = self.frames[s]
        arrays = (each for each in self.references[s] if each.array not in self.fleeting)
        largest = max(arrays, key=lambda x: len(x.variables.intersection(frame.free)), default=None)
        pivot = frame.pivot(row[s])
        return bool(largest and pivot and largest.step(pivot))

    def carried(self, row: Row) -> list[Dependence]:
        return [d for d in self.dependences if distance(d, row) != (0, 0)]

    def allows(self, row: Row) -> bool:
        return all(distance(d, row)[0] >= 0 for d in self.dependences)

    def components(self, glued: bool) -> list[tuple[Statement, ...]]:
        """With `glued`, statements that pass a temporary within one iteration stay together."""
        edges = [(d.source, d.sink) for d in self.dependences]
        edges += [(d.sink, d.source) for d in self.dependences if glued and is_fleeting(d)]
        return graph.components(self.statements, edges)

    @cached_property
    def fleeting(self) -> frozenset[Array]:
        """Temporaries that one iteration of the group both makes and uses."""
        return frozenset(d.array for d in self.dependences if is_fleeting(d))

    def common_row(self, depth: int) -> Row | None:
        """That loop of the source, if it is around all of the statements."""
        first = self.statements[0]
        if not all(first.shares_loops(s, depth + 1) for s in self.statements):
            return None
        return dict.fromkeys(self.statements, terms.term(first.counters[depth]))

    def has(self, row: Row) -> bool:
        """Whether a loop over the row would order nothing more."""
        fixed = (row[s] in f.rows or f.is_constant(row[s]) for s, f in self.frames.items())
        return all(fixed) and not self.carried(row)


def distance(d: Dependence, row: Row) -> tuple[float, float]:
    return d.distance(row[d.source], row[d.sink])


def is_fleeting(d: Dependence) -> bool:
    depth = len(d.source.counters)
    return (
        d.array.view is None
        and d.source.target.array is d.array
        and len(d.sink.counters) == depth == len(d.source.target.subscripts) > 0
        and d.source.shares_loops(d.sink, depth)
    )
