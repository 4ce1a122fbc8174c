"""Write innermost loops: in vectors, with several rows jammed together, or as a reduction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from polylift.polyhedral.optimiser import code, operations, plans, prefetching, terms
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser.code import LANE, Code, Explained
from polylift.polyhedral.optimiser.expressions import Array, Element, Expression
from polylift.polyhedral.optimiser.program import Statement
from polylift.polyhedral.optimiser.scopes import Scope
from polylift.polyhedral.optimiser.storage import Storage
from polylift.polyhedral.optimiser.terms import Condition, Term


@dataclass(frozen=True)
class _Body:
    """The statements of an innermost loop over `variable`, each with the test that it needs."""

    variable: str
    lanes: int
    declared: Sequence[Code]
    statements: Sequence[tuple[Statement, Condition]]

    @classmethod
    def of(cls, storage: Storage, plan: plans.Loop, inside: Scope, variable: str) -> _Body:
        assert isinstance(plan.body, plans.Run)
        declared, inside = storage.place(plan.body, inside, plan.lanes)
        order = [s for s in plan.body.statements if s in inside.live]
        return cls(
            variable,
            plan.lanes,
            declared,
            [(inside.live[s], inside.presence(s)) for s in order],
        )

    def at(self, values: Mapping[str, Term], *limits: Term) -> list[Code]:
        lane = terms.term(LANE if self.lanes > 1 else 0)
        change = {
            **values,
            self.variable: values.get(self.variable, terms.term(self.variable)) + lane,
        }
        found = []
        for s, condition in self.statements:
            test = terms.substitute(terms.restrict(condition, limits), change)
            found += code.assignment(s.substitute(change), test, self.lanes)
        return found

    @property
    def references(self) -> list[Element]:
        return [each for s, _ in self.statements for each in s.references if each.array.view]

    def over(self, first: Term, last: Term, hints: Sequence[Code] = ()) -> list[Code]:
        """Whole vectors, and then one with idle lanes."""
        name, lanes = self.variable, self.lanes
        whole = code.loop(name, first, last - lanes + 1, [*hints, *self.at({})], lanes)
        if lanes == 1:
            return [whole]
        rest = code.Let(name, first + terms.greatest(last - first + 1, 0) // lanes * lanes)
        end = code.Let(f"{name}__last", last)
        left = terms.term(end.variable) - terms.term(name)
        return [whole, end, rest, *code.guarded(((left,),), self.at({}, left))]

    def shown(self, first: Term, last: Term) -> Code:
        plain = code.loop(self.variable, first, last, replace(self, lanes=1).at({}))
        return replace(plain, note=f"{self.lanes} lanes" * (self.lanes > 1))


def sweep(storage: Storage, plan: plans.Loop, scope: Scope) -> list[Code]:
    variable = scope.name_for(plan.row)
    found = scope.range(plan.row, variable)
    if not found.needs:
        return []
    body = _Body.of(storage, plan, scope.fix(plan.row, variable).knowing(found.known), variable)
    hints = prefetching.in_sweep(plan, body.references, variable, scope.innermost)
    actual = [*body.declared, *body.over(found.first, found.last, hints)]
    return code.guarded(found.needs, [Explained(actual, [body.shown(found.first, found.last)])])


def jam(storage: Storage, plan: plans.Jam, scope: Scope) -> list[Code]:
    """What the rows of a strip have in common runs together; the rest row by row, before and after.

    The two loops may be tiled, and this is a tiling.
    """
    name, count, lanes = scope.name_for(plan.row), plan.count, plan.inner.lanes
    rows = scope.range(plan.row, name)
    if not rows.needs:
        return []
    middle = scope.fix(plan.row, name).knowing(rows.known)
    variable = middle.name_for(plan.inner.row)
    columns = middle.range(plan.inner.row, variable)
    if not columns.needs:
        return []
    inside = middle.fix(plan.inner.row, variable).knowing(columns.known)
    body = _Body.of(storage, plan.inner, inside, variable)
    start, low, high, after = (
        terms.term(f"{name}__{each}") for each in ("start", "low", "high", "after")
    )
    copies = [{name: start + i} for i in range(count)]
    lowest = terms.greatest(*(columns.first.substitute(each) for each in copies))
    highest = terms.least(*(columns.last.substitute(each) for each in copies))
    needs = [c.substitute(each) for c in columns.needs[0] for each in copies]
    whole = terms.least(rows.last - start - count + 1, highest - low, *needs)
    length = terms.pick(whole, (highest - low + 1) // lanes * lanes, 0)
    first = terms.pick(-after, columns.first, terms.greatest(columns.first, high + 1))
    last = terms.pick(-after, terms.least(columns.last, low - 1), columns.last)
    apart = code.guarded(columns.needs, body.over(first, last))
    hints = prefetching.in_jam(plan, body.references, (name, variable), start, high - low)
    turn = [c for i, each in enumerate(copies) for c in _transposing(body, name, count, i).at(each)]
    preload, turn = _carry(turn, variable, low) if lanes == 1 else ([], turn)
    together: list[Code] = [*preload, code.loop(variable, low, high, [*hints, *turn], lanes)]
    phase: list[Code] = [
        code.loop(name, start, terms.least(start + count - 1, rows.last), apart),
        *code.guarded(((-after, high - low),), together),
    ]
    strip: list[Code] = [
        code.Let(str(low), lowest),
        code.Let(str(high), low + length - 1),
        code.loop(str(after), 0, 1, phase),
    ]
    actual = [*body.declared, code.loop(str(start), rows.first, rows.last, strip, count)]
    plain = code.guarded(columns.needs, [body.shown(columns.first, columns.last)])
    shown = replace(code.loop(name, rows.first, rows.last, plain), note=f"{count} at a time")
    return code.guarded(rows.needs, [Explained(actual, [shown])])


def _transposing(body: _Body, row: str, count: int, copy: int) -> _Body:
    """Where the lanes of a square block walk down columns, its rows are loaded and transposed."""
    if body.lanes != count or any(test != terms.ALWAYS for _, test in body.statements):
        return body
    written = {s.target.array for s, _ in body.statements}
    lane, variable = terms.term(LANE), body.variable

    def column(each: Element) -> Expression:
        # `at` then adds the lane to the variable, and the copy to the row.
        places = (
            {variable: terms.term(variable) - lane + i, row: terms.term(row) - copy + lane}
            for i in range(count)
        )
        vectors: list[Expression] = [ex.moved(each, place) for place in places]
        for bit in range(count.bit_length() - 1):
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [ex.Alternate(each.type, copy >> bit & 1, operands=pair) for pair in pairs]
        return vectors[0]

    statements = []
    for s, test in body.statements:
        sure = () if s.tests else ex.elements(s.value, surely=True)
        lazy = any(isinstance(node, ex.Choice) for node in ex.nodes(s.value))
        columns: dict[Expression, Expression] = {
            x: column(x)
            for x in sure
            if x.array not in written and x.step(variable) is None and x.step(row) == 1 and not lazy
        }
        statements.append((replace(s, value=ex.rewrite(s.value, columns.get)), test))
    return replace(body, statements=statements)


def _carry(turn: Sequence[Code], variable: str, first: Term) -> tuple[list[Code], list[Code]]:
    """Keeps in a register what one turn writes and the next reads. Also gives the first loads."""
    assignments = [each for each in turn if isinstance(each, code.Assign)]
    earlier = {variable: terms.term(variable) - 1}
    sure = {x for a in assignments if not a.tests for x in ex.elements(a.value, surely=True)}
    before: list[Code] = []
    after: list[Code] = []
    kept: dict[Expression, Element] = {}
    for each in assignments:
        target, read = each.target, ex.moved(each.target, earlier)
        others = (a.target for a in assignments if a is not each and a.target.array is target.array)
        if each.tests or read not in sure or target.step(variable) not in (1, -1):
            continue
        if all(_in_other_rows(target, other, variable) for other in others):
            kept[read] = ex.element(Array.temporary("previous", target.type, registers=True))
            before.append(code.Declare(kept[read].array))
            before.append(code.Assign(kept[read], ex.moved(read, {variable: first})))
            after.append(code.Assign(kept[read], target))
    changed = [
        replace(
            a,
            value=ex.rewrite(a.value, kept.get),
            tests=tuple(ex.rewrite(t, kept.get) for t in a.tests),
        )
        for a in assignments
    ]
    # Right after its store, the element is still in a register.
    found: list[Code] = []
    ending: list[Code] = []
    for each in changed:
        found.append(each)
        for copy in (c for c in after if isinstance(c, code.Assign) and c.value == each.target):
            latest = ex.element(Array.temporary("latest", copy.target.type, registers=True))
            found += [code.Declare(latest.array), code.Assign(latest, copy.value)]
            ending.append(code.Assign(copy.target, latest))
    return before, [*found, *ending]


def _in_other_rows(x: Element, y: Element, variable: str) -> bool:
    pairs = zip(x.subscripts, y.subscripts, strict=True)
    gaps = (p - q for p, q in pairs if variable not in p.variables)
    return any(gap.constant and not gap.factors for gap in gaps)


def reduce(storage: Storage, plan: plans.Reduce, scope: Scope, reassociate: bool) -> list[Code]:
    before: list[Code] = []
    after: list[Code] = []
    live = {}
    for key in scope.live:
        start, live[key], ending = _in_lanes(key, scope.only([key]), plan.lanes, reassociate)
        before += start
        after += ending
    innermost = plans.Loop(plan.rows[-1], plans.Run(plan.statements), plan.lanes, plan.prefetches)
    loops = replace(scope, live=live).nest(plan.rows[:-1], lambda x: sweep(storage, innermost, x))
    return [Explained(before, []), *loops, Explained(after, [])]


def _in_lanes(
    key: Statement, scope: Scope, lanes: int, reassociate: bool
) -> tuple[list[Code], Statement, list[Code]]:
    """What starts the lanes' partial results, the statement on those, and what combines them."""
    s, present = scope.live[key], scope.presence(key)
    found = operations.reduction_of(s, reassociate)
    assert found is not None
    target, partial = s.target, Array.temporary("partial", s.target.type, lanes, registers=True)
    each, result = ex.element(partial, terms.term(LANE)), ex.element(partial, 0)
    start = code.Assign(each, found.identity or target, lanes=lanes)

    def sticky(value: Expression) -> Expression:
        """A NaN stays, so that the end notices it."""
        is_nan = ex.compare_reals("uno", each, each)
        return value if found.drops_nan else ex.select(is_nan, each, value)

    ending: list[Code] = []
    while (lanes := lanes // 2) > 0:
        place = {LANE: terms.term(LANE if lanes > 1 else 0)}
        halves = sticky(found.combine(each, ex.element(partial, place[LANE] + lanes), target))
        ending.append(code.Assign(ex.moved(each, place), ex.substitute(halves, place), (), lanes))
    store = code.Assign(target, found.combine(target, result, target) if found.identity else result)
    if found.fussy:
        rows = [{key: terms.term(name)} for name in s.counters]
        in_order = scope.nest(rows, lambda x: code.assignment(x.live[key], x.presence(key)))
        plain = ex.compare_reals("one", result, ex.constant(0, result.type))
        ending.append(code.If(plain, [store], in_order))
    else:
        ending.append(store)
    update = sticky(ex.rewrite(found.update, ex.swap(target, each)))
    return (
        [code.Declare(partial), *code.guarded(present, [start])],
        replace(s, target=each, value=update, tests=()),
        code.guarded(present, ending),
    )
