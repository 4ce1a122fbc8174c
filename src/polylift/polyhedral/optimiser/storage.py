"""Give each temporary its memory, inside as many loops as its values allow.

The model has a copy of a scalar for each iteration. Inside a loop that none of its values
outlive a turn of, only the copies of one turn are kept: often just one, in a register.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from polylift.ir import types as ty
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import plans, polyhedra, terms
from polylift.polyhedral.optimiser.code import LANE, Code
from polylift.polyhedral.optimiser.expressions import Array, Element, Expression
from polylift.polyhedral.optimiser.graph import Dependence
from polylift.polyhedral.optimiser.groups import Row, distance
from polylift.polyhedral.optimiser.plans import Plan
from polylift.polyhedral.optimiser.program import Statement
from polylift.polyhedral.optimiser.scopes import Scope, value_condition
from polylift.polyhedral.optimiser.terms import Term


@dataclass(frozen=True)
class Storage:
    statements: Sequence[Statement]
    dependences: Sequence[Dependence]

    def place(self, plan: Plan, scope: Scope, lanes: int = 1) -> tuple[list[Code], Scope]:
        """The temporaries that cannot be left to the inside of the plan."""
        declared: list[Code] = []
        waiting = [array for array in scope.unplaced if scope.uses(array)]
        for array in [each for each in waiting if not self._sinks(each, plan, scope)]:
            made, moves = self._lay_out(array, scope, lanes)
            declared += scope.allocate(made)
            scope = scope.rewrite(moves.get)
            waiting.remove(array)
        return declared, replace(scope, unplaced=tuple(waiting))

    def _sinks(self, array: Array, plan: Plan, scope: Scope) -> bool:
        rows: Sequence[Row]
        match plan:
            case plans.Series(parts):
                return sum(bool(scope.only(plans.statements_of(p)).uses(array)) for p in parts) == 1
            case plans.Loop(row) | plans.Strip(row):
                rows = [row]
            case plans.Jam(row, _, inner):
                rows = [row, inner.row]
            case plans.Threads(shares):
                rows = [share.row for share in shares]
            case plans.Wavefront():
                rows = plan.rows
            case _:
                return False
        own = [d for d in self.dependences if d.array is array]
        own = [d for d in own if d.source in scope.live and d.sink in scope.live]
        return all(distance(d, row) == (0, 0) for d in own for row in rows)

    def _lay_out(
        self, array: Array, scope: Scope, lanes: int
    ) -> tuple[Array, Mapping[Expression, Element]]:
        uses = scope.uses(array)
        boxes = [self._box(array, uses, i, scope) for i in range(len(uses[0][1].subscripts))]
        lane = [terms.term(LANE)] * (lanes > 1)
        subscripts = {
            each: [x - first for x, (first, _) in zip(each.subscripts, boxes, strict=True)]
            for _, each in uses
        }
        for found in subscripts.values():
            for i, (_, count) in enumerate(boxes):
                if count == terms.term(1) and not any(s.counters for s, _ in uses):
                    found[i] = terms.term(0)
        constant = not any(x.factors for found in subscripts.values() for x in found)
        extents = [count for _, count in boxes] + [terms.term(lanes)] * len(lane)
        made = Array.temporary(array.name, array.element, *extents, registers=constant)
        return made, {each: ex.element(made, *found, *lane) for each, found in subscripts.items()}

    def _box(
        self, array: Array, uses: Sequence[tuple[Statement, Element]], axis: int, scope: Scope
    ) -> tuple[Term, Term]:
        here = [(s, each.subscripts[axis]) for s, each in uses]
        if len({x for _, x in here}) == 1 and all(
            set(s.counters).isdisjoint(x.variables) for s, x in here
        ):
            return here[0][1], terms.term(1)
        first, count = scope.entry.extent(
            (s, each.subscripts[axis])
            for s in self.statements
            for each in s.references
            if each.array is array
        )
        box = polyhedra.fixed_box("__value", *value_condition("__value", here))
        if (
            box
            and (count.factors or box[1] < count.constant)
            and box[1] * ty.size_of(array.element) < 1 << 20
        ):
            return box[0], terms.term(box[1])
        return first, count
