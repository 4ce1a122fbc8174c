"""Write a contraction: panels that fit the caches, packed operands, and a block of registers.

    for panel of the lanes' counter, for panel of the summed counters:
        pack what changes with the lanes alone
        for strip across: pack what changes across alone
            for strip of lanes: load the block; update it for each summed value; store it

Each target is updated in the source's order. Packed operands are padded with zeros, so a block
that juts out of the domain is updated whole, and only its loads and stores are masked.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from polylift.ir import types as ty
from polylift.polyhedral.optimiser import code, operations, plans, polyhedra, terms
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser.code import LANE, Assign, Code
from polylift.polyhedral.optimiser.contractions import operands_of
from polylift.polyhedral.optimiser.cost import LINE_BYTES
from polylift.polyhedral.optimiser.expressions import Array, Element, Expression
from polylift.polyhedral.optimiser.groups import Row
from polylift.polyhedral.optimiser.scopes import Scope
from polylift.polyhedral.optimiser.terms import Condition, Term, term


def contraction(plan: plans.Contract, scope: Scope) -> list[Code]:
    block = _Block(plan, scope)
    return [code.Explained(block.actual(), block.shown())]


def _padded(test: Condition, value: Expression, values: Mapping[str, Term]) -> Expression:
    sides = (ex.holds(test), value, ex.constant(0, value.type))
    return ex.substitute(
        value if test == terms.ALWAYS else ex.Choice(value.type, operands=sides), values
    )


class _Block:
    def __init__(self, plan: plans.Contract, scope: Scope) -> None:
        self.plan, self.scope, self.key = plan, scope, plan.statement
        s = scope.live[self.key]
        update = operations.as_update(s)
        assert update is not None
        (self.lane,) = plan.lane[self.key].variables
        self.across = plan.across[self.key].variables[0] if plan.across else ""
        self.summed = [name for name in s.counters if name not in (self.lane, self.across)]
        self.rows: list[Row] = [{self.key: term(name)} for name in self.summed]
        self.wide = plan.lanes * plan.vectors
        found = operands_of(update, s.target, self.lane, self.across, self.summed)
        self.of_lanes = found.of_lanes if plan.packs_lanes else ()
        self.of_across = found.of_across if plan.packs_across else ()
        # The summed counters are put in later, so that the operands can still be told by equality.
        self.update, self.target = update, s.target
        entry = scope.entry
        extents = {name: entry.extent([(self.key, term(name))]) for name in s.counters}
        self.firsts = {name: first for name, (first, _) in extents.items()}
        inner = [extents[name][1] for name in self.summed[1:]]
        outer = term(plan.depth) // terms.greatest(terms.product(inner), 1)
        self.depth = entry.name(terms.greatest(outer, 1))
        self.shape = [entry.name(terms.least(self.depth, extents[self.summed[0]][1])), *inner]
        self.strips = entry.name(
            terms.least(extents[self.lane][1], plan.width).divided_up(self.wide)
        )
        least = {self.lane: plan.lanes, self.summed[0]: 1 if inner else 3}
        least |= {self.across: min(plan.count, 8)} if plan.packs_lanes else {}
        gaps = (extents[name][1] - count for name, count in least.items())
        entry.requirements += [gap for gap in gaps if gap.factors]

    def shown(self) -> list[Code]:
        plan, key = self.plan, self.key
        rows = [*filter(None, [plan.across]), *self.rows, plan.lane]
        loops = self.scope.nest(rows, lambda x: code.assignment(x.live[key], x.presence(key)))
        note = f"blocks of {plan.count} by {self.wide} targets in registers, {plan.lanes} lanes"
        if plan.packs_lanes:
            note += f"; panels of {plan.depth} by {plan.width} are packed"
        return [code.Note(note), *loops]

    def actual(self) -> list[Code]:
        def panel(scope: Scope, start: Term) -> list[Code]:
            self.start = start
            return scope.strip(self.rows[0], self.depth, self._panel)

        return self.scope.strip(self.plan.lane, term(self.plan.width), panel)

    def _panel(self, scope: Scope, top: Term) -> list[Code]:
        origins = [top, *(self.firsts[name] for name in self.summed[1:])]
        self.offsets = [
            term(name) - first for name, first in zip(self.summed, origins, strict=True)
        ]
        self.slots: dict[Expression, Callable[[Term, Term], Element]] = {}
        packing = [c for each in self.of_lanes for c in self._pack_lanes(scope, each)]
        if not self.plan.across:
            return self._strip(scope, term(0))
        return [*packing, *scope.strip(self.plan.across, term(self.plan.count), self._strip)]

    def _strips(self, scope: Scope, inside: Callable[[Scope, Term], Sequence[Code]]) -> list[Code]:
        """A loop over the panel's strips of lanes; `inside` gets the index of one."""
        name = scope.fresh("strip")
        found = scope.range(self.plan.lane, name)
        first = self.start + term(name) * self.wide
        inner = scope.between(self.plan.lane, first, first + self.wide - 1)
        inner = inner.knowing([term(name)], name)
        ends = (
            (end - self.start) // self.wide
            for end in (terms.greatest(found.first, self.start), found.last)
        )
        body = code.guarded(inner.presence(self.key), inside(inner, term(name)))
        return code.guarded(found.needs, [code.loop(name, next(ends), next(ends), body)])

    def _values(self, scope: Scope) -> dict[str, Term]:
        return {name: x for name, x in scope.values[self.key].items() if name in self.summed}

    def _without(self, scope: Scope, *hidden: str) -> Condition:
        return polyhedra.project(
            scope.live[self.key].domain, tuple(filter(None, hidden)), scope.known
        )

    def _pack_lanes(self, scope: Scope, operand: Expression) -> list[Code]:
        plan = self.plan
        buffer = Array.temporary("panel", operand.type, self.strips, *self.shape, self.wide)
        self.slots[operand] = lambda strip, place: ex.element(buffer, strip, *self.offsets, place)

        def copy(inner: Scope, strip: Term) -> list[Code]:
            values, test = self._values(inner), self._without(inner, self.across)
            found: list[Code] = []
            for place in self._places():
                values[self.lane] = self.start + strip * self.wide + place
                target = ex.moved(self.slots[operand](strip, place), values)
                found.append(Assign(target, _padded(test, operand, values), lanes=plan.lanes))
            return found

        if all(each.step(self.lane) is not None for each in ex.elements(operand)):
            loops = scope.nest(self.rows, lambda inner: self._strips(inner, copy))
        else:
            loops = self._strips(
                scope,
                lambda x, strip: x.nest(
                    self.rows, lambda y: code.guarded(y.presence(self.key), copy(y, strip))
                ),
            )
        return [*scope.allocate(buffer), *loops]

    def _pack_across(self, scope: Scope, top: Term, operand: Expression) -> list[Code]:
        """In the order that the operand lies in memory."""
        plan, last = self.plan, self.summed[-1]
        if not self.summed[1:] and all(x.step(last) in (0, 1) for x in ex.elements(operand)):
            # An odd number of cache lines keeps the rows in different sets.
            length = plan.depth + max(plan.lanes, LINE_BYTES // ty.size_of(operand.type))
            buffer = Array.temporary("strip", operand.type, plan.count, length)
            self.slots[operand] = lambda _, place: ex.element(buffer, place, *self.offsets)
            row, name = scope.fresh("row"), scope.fresh("column")
            found = scope.range(self.rows[0], name)
            values = {self.across: top + term(row), last: term(name) + term(LANE)}
            target = ex.moved(self.slots[operand](top, term(row)), values)
            copy = Assign(
                target, _padded(self._without(scope, self.lane), operand, values), lanes=plan.lanes
            )
            columns = code.loop(name, found.first, found.last, [copy], plan.lanes)
            loops = code.guarded(found.needs, [code.loop(row, 0, plan.count - 1, [columns])])
            return [*scope.allocate(buffer), *loops]
        lanes = min(plan.lanes, 1 << (plan.count - 1).bit_length())
        starts = range(0, plan.count, lanes)
        buffer = Array.temporary("strip", operand.type, *self.shape, len(starts) * lanes)
        self.slots[operand] = lambda _, place: ex.element(buffer, *self.offsets, place)

        def copies(inner: Scope) -> Iterator[Code]:
            values, test = self._values(inner), self._without(inner, self.lane)
            for place in (term(LANE) + each for each in starts):
                values[self.across] = top + place
                target = ex.moved(self.slots[operand](top, place), values)
                yield Assign(target, _padded(test, operand, values), lanes=lanes)

        return [*scope.allocate(buffer), *scope.nest(self.rows, lambda x: list(copies(x)))]

    def _places(self) -> list[Term]:
        return [term(LANE) + i * self.plan.lanes for i in range(self.plan.vectors)]

    def _strip(self, scope: Scope, top: Term) -> list[Code]:
        packing = [c for each in self.of_across for c in self._pack_across(scope, top, each)]
        return [*packing, *self._strips(scope, lambda x, strip: self._registers(x, top, strip))]

    def _registers(self, scope: Scope, top: Term, strip: Term) -> list[Code]:
        plan, left = self.plan, self.start + strip * self.wide
        block = Array.temporary("block", self.target.type, plan.count, self.wide, registers=True)
        cells = [
            (ex.element(block, row, place), {self.lane: left + place, self.across: top + row})
            for row in range(plan.count)
            for place in self._places()
        ]

        def everywhere(constraint: Term) -> Term:
            """Its least value over the block."""
            corner = {
                name: first + (count - 1) * ((constraint.step(name) or 0) < 0)
                for name, first, count in (
                    (self.lane, left, self.wide),
                    (self.across, top, plan.count),
                )
            }
            return constraint.substitute(corner)

        def tidy(constraints: Sequence[Term], known: Scope) -> Condition:
            return polyhedra.project(
                terms.simplified([tuple(map(everywhere, constraints))]), (), known.known
            )

        used = self._without(scope, *self.summed)
        plain = len(used) == 1 and not any(each.nested for each in used[0])
        whole = tidy(used[0], scope) if plain else ()
        loads = code.either(
            whole,
            [Assign(cell, ex.moved(self.target, at), lanes=plan.lanes) for cell, at in cells],
            [Assign(cell, _padded(used, self.target, at), lanes=plan.lanes) for cell, at in cells],
        )
        stores = code.either(
            whole,
            [Assign(ex.moved(self.target, at), cell, lanes=plan.lanes) for cell, at in cells],
            [
                Assign(
                    ex.moved(self.target, at),
                    cell,
                    (ex.holds(terms.substitute(used, at)),),
                    plan.lanes,
                )
                for cell, at in cells
            ],
        )

        def step(inner: Scope, masked: bool) -> Iterator[Code]:
            for cell, at in cells:
                row, place = cell.subscripts
                slots = {
                    x: self.slots[x](strip, place if x in self.of_lanes else row)
                    for x in self.slots
                }
                values = at | self._values(inner)
                value = ex.substitute(
                    ex.rewrite(self.update, {**slots, self.target: cell}.get), values
                )
                tests = (ex.holds(terms.substitute(self._without(inner), at)),) if masked else ()
                yield Assign(cell, value, tests, plan.lanes)

        def careful(inner: Scope) -> list[Code]:
            safe = (
                tidy([c.substitute(self._values(inner)) for c in needed], inner) if by_step else ()
            )
            return code.either(
                safe, list(step(inner, False)) if safe else [], list(step(inner, True))
            )

        def nest(inside: Callable[[Scope], list[Code]]) -> list[Code]:
            return scope.nest(self.rows, lambda x: code.guarded(x.presence(self.key), inside(x)))

        needed = self._needed(scope)
        by_step = any(not set(self.summed).isdisjoint(c.variables) for c in needed)
        s = scope.live[self.key]
        failing = tuple(p for c in needed for p in s.restrict(-everywhere(c) - 1).domain)
        edge = polyhedra.shadow(failing, s.counters, scope.known)
        updates = code.either(
            edge, nest(careful) if edge else [], nest(lambda x: list(step(x, False)))
        )
        ahead = self.wide if self.target.step(self.lane) == 1 else 0
        prefetches = [
            code.Prefetch(
                ex.moved(self.target, {self.lane: left + ahead + offset, self.across: top + row})
            )
            for row in range(plan.count * bool(ahead and plan.packs_lanes))
            for offset in range(0, self.wide, max(1, LINE_BYTES // ty.size_of(self.target.type)))
        ]
        return [code.Declare(block), *loads, *prefetches, *updates, *stores]

    def _needed(self, scope: Scope) -> list[Term]:
        """The constraints that all of a block must meet, for an update to go without masks."""
        packed = {*self.slots, self.target}
        direct = ex.rewrite(self.update, lambda n: ex.constant(0, n.type) if n in packed else None)
        loaded = {name for each in ex.elements(direct) for name in each.variables}
        own = {self.lane, self.across}
        return [
            c
            for piece in scope.live[self.key].domain
            for c in piece
            if not own.isdisjoint(c.variables)
            and not (loaded & own).union(self.summed).isdisjoint(c.variables)
        ]
