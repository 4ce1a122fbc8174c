"""Turn a plan into loops that visit each instance once.

A loop's bounds cover its statements' domains and may be wider; each assignment has the exact
test that the bounds leave open, which is usually none.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from polylift.polyhedral.optimiser import (
    blocks,
    code,
    lanes,
    plans,
    polyhedra,
    tasks,
    terms,
)
from polylift.polyhedral.optimiser.code import Code, Routine
from polylift.polyhedral.optimiser.graph import Dependence
from polylift.polyhedral.optimiser.instances import meetings
from polylift.polyhedral.optimiser.plans import Plan
from polylift.polyhedral.optimiser.program import Program
from polylift.polyhedral.optimiser.scopes import Entry, Scope
from polylift.polyhedral.optimiser.storage import Storage
from polylift.polyhedral.optimiser.terms import Term

_SHORTEST = 12


def scan(
    program: Program,
    dependences: Sequence[Dependence],
    plan: Plan,
    reassociate: bool,
    least_work: int,
) -> Routine:
    """The routine gives up if the nest has fewer than about `least_work` instances."""
    statements, entry = program.statements, Entry(program.context)
    arrays = dict.fromkeys(each.array for s in statements for each in s.references)
    scope = Scope(
        entry,
        {s: s for s in statements},
        {s: {} for s in statements},
        program.context,
        frozenset({*program.variables, code.WORKERS}),
        tuple(each for each in arrays if each.view is None),
    )
    body = Scanner(Storage(statements, dependences), reassociate).scan(plan, scope)
    entry.requirements += _long_enough(plan, scope)
    requirements = [scope.work() - least_work, *entry.requirements] if least_work else []
    return Routine(entry.sizes, requirements, entry.buffers, body)


def _long_enough(plan: Plan, scope: Scope) -> Iterator[Term]:
    """The plan took its deepest innermost loops to be long. With very short ones it would lose."""
    deepest = max(len(s.counters) for s in scope.live)
    for each in plans.walk(plan):
        if isinstance(each, plans.Jam | plans.Reduce):
            row = each.inner.row if isinstance(each, plans.Jam) else each.rows[-1]
        elif isinstance(each, plans.Loop) and each.lanes > 1:
            row = each.row
        else:
            continue
        values = [(s, row[s]) for s in plans.statements_of(each) if len(s.counters) == deepest]
        if values and (count := scope.entry.extent(values)[1]).factors:
            yield count - _SHORTEST


@dataclass(frozen=True)
class Scanner:
    storage: Storage
    reassociate: bool

    def scan(self, plan: Plan, scope: Scope) -> list[Code]:
        scope = scope.only(plans.statements_of(plan))
        if not scope.live:
            return []
        declared, scope = self.storage.place(plan, scope)
        return [*declared, *self._scan(plan, scope)]

    def _scan(self, plan: Plan, scope: Scope) -> list[Code]:
        match plan:
            case plans.Run():
                found = [
                    c
                    for s in plan.statements
                    if s in scope.live
                    for c in code.assignment(scope.live[s], scope.presence(s))
                ]
            case plans.Series(parts):
                found = [each for part in parts for each in self.scan(part, scope)]
            case plans.Loop(row, body, 1):
                found = scope.loop(row, lambda inner: self.scan(body, inner))
            case plans.Loop():
                found = lanes.sweep(self.storage, plan, scope)
            case plans.Jam():
                found = lanes.jam(self.storage, plan, scope)
            case plans.Reduce():
                found = lanes.reduce(self.storage, plan, scope, self.reassociate)
            case plans.Strip(row, size, body, aligned):
                found = scope.strip(
                    row, terms.term(size), lambda inner, _: self.scan(body, inner), aligned
                )
            case plans.Threads():
                found = tasks.threads(plan, scope, self.scan, self.reassociate)
            case plans.Wavefront():
                found = tasks.wavefront(plan, scope, self.scan)
            case plans.Separate():
                found = self._separate(plan, scope)
            case plans.Contract():
                found = blocks.contraction(plan, scope)
        return found

    def _separate(self, plan: plans.Separate, scope: Scope) -> list[Code]:
        updates = [left for s, left in scope.live.items() if s in plan.updates]
        causes = [
            (left.domain, left.counters) for left in scope.live.values() if left not in updates
        ]
        causes += [meetings(s, t) for s in updates for t in updates]
        hidden = tuple(dict.fromkeys(name for _, names in causes for name in names))
        mixed = polyhedra.shadow(
            tuple(p for pieces, _ in causes for p in pieces), hidden, scope.known
        )
        scope = replace(scope, unplaced=())
        if mixed == terms.ALWAYS:
            return self.scan(plan.general, scope)
        return code.either(
            mixed, self.scan(plan.general, scope) if mixed else [], self.scan(plan.plain, scope)
        )
