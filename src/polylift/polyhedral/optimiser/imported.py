"""Follow a user's schedule, which has been checked against the dependences.

Its loops are kept in their order. The innermost is still vectorised, and with threads the
outermost that carries no dependence runs on them. Ties go by the source's order.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import islpy as isl

from polylift.polyhedral.optimiser import polyhedra, sharing, terms
from polylift.polyhedral.optimiser.cost import Option, in_series
from polylift.polyhedral.optimiser.groups import Group, Row
from polylift.polyhedral.optimiser.planner import Planner
from polylift.polyhedral.optimiser.program import Statement
from polylift.polyhedral.optimiser.terms import Term


def rows_of(
    statements: Sequence[Statement], schedule: isl.UnionMap
) -> tuple[list[Statement], list[Row]]:
    """A statement whose time is defined in pieces is split into those."""
    maps = schedule.get_map_list()
    times: dict[Statement, list[Term]] = {}
    for s in statements:
        for each in map(maps.get_at, range(maps.n_map())):
            if each.get_tuple_name(isl.dim_type.in_) != s.name:
                continue
            own = each.intersect_domain(polyhedra.as_set(s.domain, s.counters, s.name))
            pieces: list[tuple[isl.Set, isl.MultiAff]] = []
            function = isl.PwMultiAff.from_map(each if each.is_single_valued() else own)
            function.foreach_piece(partial(_note, pieces))
            for where, time in pieces:
                domain = polyhedra.as_condition(
                    where.intersect(own.domain()).coalesce(), s.counters
                )
                if not polyhedra.is_empty(domain):
                    values = (time.get_at(i) for i in range(time.dim(isl.dim_type.out)))
                    times[replace(s, domain=domain)] = [
                        polyhedra.as_term(x, s.counters) for x in values
                    ]
    depth = max(map(len, times.values()), default=0)
    rows: list[Row] = [
        {s: time[i] if time[i:] else terms.term(0) for s, time in times.items()}
        for i in range(depth)
    ]
    return list(times), rows


def _note(pieces: list[tuple[isl.Set, isl.MultiAff]], where: isl.Set, time: isl.MultiAff) -> None:
    pieces.append((where, time))


def follow(planner: Planner, group: Group, rows: Sequence[Row]) -> Option:
    if not rows:
        return planner.in_source_order(group)
    row, *later = rows
    if not any(row[s].factors for s in group.statements):
        ordered = sorted(group.statements, key=lambda s: row[s].constant)
        parts = groupby(ordered, lambda s: row[s].constant)
        return in_series(follow(planner, group.only(part), later) for _, part in parts)

    def loop(outer: Group) -> Option:
        return planner.loop(outer, row, lambda inner: follow(planner, inner, later))

    threaded = group.threads and sharing.over(planner, group, [row], loop)
    return threaded or loop(group)
