"""Recount and split statements, so that more of their loops can be moved and vectorised."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import islpy as isl

from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import operations, polyhedra, terms
from polylift.polyhedral.optimiser.expressions import Array, Expression
from polylift.polyhedral.optimiser.graph import Dependence
from polylift.polyhedral.optimiser.program import Statement
from polylift.polyhedral.optimiser.terms import Term

_MOST_CUTS = 2
_HEAVY_CYCLES = 4.0


def count_by_ones(statements: Sequence[Statement]) -> list[Statement]:
    """A loop with another step is indexed by its turns."""
    found = list(statements)
    for depth in range(max((len(s.counters) for s in found), default=0)):
        for loop in dict.fromkeys(s.places[: depth + 1] for s in found if s.counters[depth:]):
            inside = [i for i, s in enumerate(found) if s.places[: depth + 1] == loop]
            if change := _turns([found[i] for i in inside], depth):
                for i in inside:
                    moved = found[i].substitute(change)
                    tidy = polyhedra.as_set(moved.domain).params().detect_equalities().coalesce()
                    found[i] = replace(moved, domain=polyhedra.as_condition(tidy))
    return found


def _turns(inside: Sequence[Statement], depth: int) -> dict[str, Term]:
    if not all(any(c.nested for piece in s.domain for c in piece) for s in inside):
        return {}
    name = inside[0].counters[depth]
    shadows = (polyhedra.project(s.domain, s.counters[depth + 1 :]) for s in inside)
    values = reduce(isl.Set.union, (polyhedra.as_set(each, [name]) for each in shadows))
    info = values.get_stride_info(0)
    step, offset = int(info.get_stride().to_python()), polyhedra.as_term(info.get_offset(), [name])
    if step <= 1 or offset.nested:
        return {}
    return {name: terms.term(name) * step + offset}


def split_at_own_reads(statements: Sequence[Statement]) -> list[Statement]:
    """Cuts a domain where a statement reads, by another subscript, the element that it writes.

    In `d[i][j] = min(d[i][j], d[i][k] + d[k][j])`, only j = k orders the iterations of j. The
    pieces before, on and after that plane each have none to keep.
    """
    found: list[Statement] = []
    for statement in statements:
        pieces = [statement]
        for plane in list(dict.fromkeys(_planes(statement)))[:_MOST_CUTS]:
            sides = ((-plane - 1,), terms.equal(plane, terms.term(0)), (plane - 1,))
            cut = (piece.restrict(*side) for piece in pieces for side in sides)
            pieces = [each for each in cut if not polyhedra.is_empty(each.domain)]
        found += pieces or [statement]
    return found


def _planes(s: Statement) -> Iterator[Term]:
    for read in s.reads:
        if read.array is not s.target.array:
            continue
        gaps = (x - y for x, y in zip(s.target.subscripts, read.subscripts, strict=True))
        match [gap for gap in gaps if gap != terms.term(0)]:
            case [gap] if not gap.nested and any(gap.step(c) for c in s.counters):
                sides = (s.restrict(gap - 1), s.restrict(-gap - 1))
                if not any(polyhedra.is_empty(side.domain) for side in sides):
                    yield gap


def split_off_inputs(
    statements: Sequence[Statement], dependences: Sequence[Dependence]
) -> list[Statement]:
    """Takes out of a recurrence the costly parts that do not wait for it.

    `sum += sqrt(x[i])` becomes `t[i] = sqrt(x[i])`, which has lanes, and `sum += t[i]`.
    """
    found: list[Statement] = []
    for s in statements:
        own = [d for d in dependences if d.source is d.sink is s and d.kind == "flow"]
        counters = list(map(terms.term, s.counters))
        inner = (d.where_equal(counters[:-1], counters[:-1]) for d in own)
        rest = s
        for part in _inputs(s) if any(inner) and not s.tests else ():
            held = ex.element(Array("part", part.type), *counters)
            found.append(replace(s, name=f"part_of_{s.name}", target=held, value=part))
            rest = rest.rewrite(ex.swap(part, held))
        found.append(rest)
    return found


def _inputs(s: Statement) -> Iterator[Expression]:
    pending = [s.value]
    for node in pending:
        if any(each.array is s.target.array for each in ex.elements(node)):
            sure = node.operands[:1] if isinstance(node, ex.Choice) else node.operands
            pending += [each for each in dict.fromkeys(sure) if each not in pending]
            continue
        cycles = sum(map(operations.cycles_of, ex.nodes(node)))
        if s.counters[-1] in node.variables and cycles >= _HEAVY_CYCLES:
            yield node
