"""Plan loops whose turns run on threads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import TYPE_CHECKING

from polylift.polyhedral.optimiser import contractions, operations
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

if TYPE_CHECKING:
    from polylift.polyhedral.optimiser.planner import Planner

_PIECES = 8  # for each thread, so that uneven pieces even out
_LINE_GRANULE = 64  # threads that cut up rows of an array must not share cache lines


def options(planner: Planner, group: Group, band: Sequence[Row]) -> Iterator[Option]:
    free = [row for row in band if _reductions(planner, group, row) is not None]
    for i in range(min(2, len(free))):
        if found := over(planner, group, free[i : i + 2], planner.joined):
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
    found = []
    for s in dict.fromkeys(d.sink for d in group.carried(row)):
        frame, target = group.frames[s], group.references[s][0]
        reduction = operations.reduction_of(s, planner.choices.reassociate)
        if reduction is None or not target.variables.isdisjoint(frame.free):
            return None
        others = (r for t in group.statements if t is not s for r in t.references)
        if any(r.array is target.array for r in others):
            return None
        if any(d.source is not s for d in group.carried(row) if d.sink is s):
            return None
        if any(d.array is not target.array for d in group.carried(row) if d.sink is s):
            return None
        in_order = (
            reduction.drops_nan
            and frame.pivot(row[s]) == frame.free[0]
            and len(row[s].factors) == 1
            and row[s].step(frame.free[0]) == 1
        )
        if (reduction.fussy and not in_order) or not contractions.is_self_contained(group, s):
            return None
        found.append(s)
    return tuple(found)
