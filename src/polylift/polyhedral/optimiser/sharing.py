"""Plan loops whose turns run on threads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import TYPE_CHECKING

from polylift.polyhedral.optimiser.cost import (
    FORK_CYCLES,
    TYPICAL_THREADS,
    Option,
    entries,
    instances,
    on_threads,
)
from polylift.polyhedral.optimiser.groups import Group, Row
from polylift.polyhedral.optimiser.plans import Share, Threads
from polylift.polyhedral.optimiser.program import Statement
from polylift.polyhedral.optimiser.reductions import whole_reduction
from polylift.polyhedral.optimiser.terms import term

if TYPE_CHECKING:
    from polylift.polyhedral.optimiser.planner import Planner

_PIECES = 8  # for each thread, so that uneven pieces even out
_LINE_GRANULE = 64  # threads that cut up rows of an array must not share cache lines


def options(
    planner: Planner, group: Group, band: Sequence[Row], inside: Callable[[Group], Option]
) -> Iterator[Option]:
    free = [row for row in band if _reductions(planner, group, row) is not None]
    for i in range(min(2, len(free))):
        if found := over(planner, group, free[i : i + 2], inside):
            yield found


def over(
    planner: Planner, group: Group, rows: Sequence[Row], inside: Callable[[Group], Option]
) -> Option | None:
    """The second row is cut only if the first has too few values for the threads."""
    reductions = _reductions(planner, group, rows[0])
    if reductions is None:
        return None
    along = group.runs_along(rows[0])
    granule = _LINE_GRANULE if along else 8 if group.rank <= 2 else 1
    pieces = 2 if along and group.rank > 1 else _PIECES
    shares = [Share(rows[0], granule)]
    for row in rows[1:] if not reductions else ():
        if not group.carried(row) and not group.runs_along(row):
            shares.append(Share(row, 4))
    trips = group.trips(rows[0])
    size = ceil(trips / (TYPICAL_THREADS * pieces) / granule) * granule
    inner = replace(group.strip(rows[0], size), threads=False)
    body = inside(inner)
    cost = planner.memory.around(group, inner, body.cost)
    if cost.cycles < 4 * FORK_CYCLES * entries(group):
        return None
    items = trips / size
    for share in shares[1:]:
        items *= group.trips(share.row) / share.granule
    plan = Threads(tuple(shares), pieces, cost.cycles / instances(group), body.plan, reductions)
    return Option(plan, on_threads(group, cost, items))


def _reductions(planner: Planner, group: Group, row: Row) -> tuple[Statement, ...] | None:
    """The statements that need partial results for the row to run on threads; None if it cannot."""
    carried = group.carried(row)
    for d in carried:
        s, free = d.sink, group.frames[d.sink].free
        reduction = whole_reduction(group, s, planner.choices)
        if reduction is None or d.source is not s or d.array is not s.target.array:
            return None
        in_order = group.frames[s].is_plain and row[s] - row[s].constant == term(free[0])
        if reduction.fussy and not (reduction.drops_nan and reduction.keeps_ties and in_order):
            return None
    return tuple(dict.fromkeys(d.sink for d in carried))
