"""Cut loops into items for the pool of threads, at run time, when sizes and threads are known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from polylift.polyhedral.optimiser import code, operations, plans, polyhedra, terms
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser.code import Code, Explained, Let
from polylift.polyhedral.optimiser.expressions import Array
from polylift.polyhedral.optimiser.plans import Plan
from polylift.polyhedral.optimiser.scopes import Scope
from polylift.polyhedral.optimiser.terms import Term, term

Scan = Callable[[Plan, Scope], list[Code]]

_LEAST_CYCLES = 20_000  # for threads to pay


def _surplus(scope: Scope, cycles: float) -> Term:
    return scope.work() - int(_LEAST_CYCLES / max(cycles, 0.01))


def threads(plan: plans.Threads, scope: Scope, scan: Scan, reassociate: bool) -> list[Code]:
    before: list[Code] = []

    def let(name: str, value: Term) -> Term:
        before.append(Let(name, value))
        return term(name)

    item = scope.fresh("item")
    surplus = let(
        f"{item}__surplus", terms.least(_surplus(scope, plan.cycles), term(code.WORKERS) - 2)
    )
    wanted = terms.pick(surplus, term(code.WORKERS) * plan.pieces, 1)
    inner, items, needs = replace(scope, threaded=True).knowing((), item), term(1), terms.ALWAYS
    opening: list[Code] = []
    shown = []
    for share in plan.shares:
        name = inner.name_for(share.row, "_from")
        end = inner.name_for(share.row, "_to")
        found = scope.range(share.row, name)
        if not found.needs:
            return []
        needs = terms.restrict(needs, found.needs[0])
        count = let(f"{name}__count", terms.greatest(found.count, 1))
        each = count.divided_up(wanted).divided_up(share.granule) * share.granule
        size = let(f"{name}__size", term(share.granule) if share.fixed else each)
        pieces = let(f"{name}__pieces", count.divided_up(size))
        turn = term(item) // items
        opening.append(Let(name, found.first + (turn - turn // pieces * pieces) * size))
        opening.append(Let(end, term(name) + size - 1))
        shown.append((name, end, found))
        wanted, items = wanted.divided_up(pieces), let(f"{name}__items", items * pieces)
        inner = inner.between(share.row, term(name), term(end)).knowing((), name, end)
    closing: list[Code] = []
    after: list[Code] = []
    for s in (each for each in plan.reductions if each in scope.live):
        target, present = scope.live[s].target, scope.presence(s)
        reduction = operations.reduction_of(scope.live[s], reassociate)
        assert reduction is not None
        own = ex.element(Array.temporary(target.array.name, target.type, registers=True))
        results = Array.temporary("results", target.type, term(code.WORKERS) * plan.pieces)
        result = ex.element(results, term(item))
        before += scope.allocate(results)
        opening += [
            code.Declare(own.array),
            *code.guarded(present, [code.Assign(own, reduction.identity or target)]),
        ]
        closing += code.guarded(present, [code.Assign(result, own)])
        combined = code.Assign(target, reduction.combine(target, result, target))
        after += code.guarded(present, [code.loop(item, 0, items - 1, [combined])])
        private = replace(inner.live[s], value=reduction.update, tests=()).rewrite(
            ex.swap(target, own)
        )
        inner = replace(inner, live={**inner.live, s: private})
    body = scan(plan.body, inner)
    actual = [*before, code.Spawn(item, items, surplus, [*opening, *body, *closing]), *after]
    for name, end, found in reversed(shown):
        piece = [Let(end, term(name) + term("piece") - 1), *body]
        body = [code.For(name, found.first, found.last, term("piece"), piece, "on threads")]
    return code.guarded(needs, [Explained(actual, body)])


def wavefront(plan: plans.Wavefront, scope: Scope, scan: Scan) -> list[Code]:
    diagonal, tile, item = (
        scope.fresh("diagonal"),
        scope.name_for(plan.rows[0], "_tile"),
        scope.fresh("item"),
    )
    inner = replace(scope, threaded=True).knowing((), diagonal, tile, item)
    indices = term(tile), term(diagonal) - term(tile)
    for row, size, index in zip(plan.rows, plan.sizes, indices, strict=True):
        inner = inner.between(row, index * size, index * size + size - 1)
    pieces = tuple(piece for s in inner.live.values() for piece in s.domain)
    hidden = tuple(dict.fromkeys(name for s in inner.live.values() for name in s.counters))
    diagonals = polyhedra.range_of(diagonal, pieces, (*hidden, tile), scope.known)
    tiles = polyhedra.range_of(tile, pieces, hidden, (*scope.known, *diagonals.known))
    body = scan(plan.body, inner.knowing((*diagonals.known, *tiles.known)))
    surplus = Let(f"{item}__surplus", _surplus(scope, plan.cycles / 16))
    spawn = code.Spawn(
        item, tiles.count, term(surplus.variable), [Let(tile, tiles.first + term(item)), *body]
    )
    shown = code.For(tile, tiles.first, tiles.last, term(1), body, "on threads")
    turn = code.guarded(tiles.needs, [Explained([spawn], [shown])])
    loop = code.loop(diagonal, diagonals.first, diagonals.last, turn)
    return code.guarded(diagonals.needs, [Explained([surplus], []), loop])
