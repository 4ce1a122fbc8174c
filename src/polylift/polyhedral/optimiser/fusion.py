"""Fuse neighbouring parts of a group, a strip at a time, where they share data.

Inside the strip each part keeps its own loops, so fusing costs no vectorisation:

    for i: y[i] = f(A[i][*])             for strip of i:
    for i: z[*] += g(A[i][*], y[i])  ->      for i in strip: y[i] = ...
                                             for i in strip: z[*] += ...
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isinf
from typing import TYPE_CHECKING

from polylift.polyhedral.optimiser import sharing, terms
from polylift.polyhedral.optimiser.cost import Option, cheapest, in_series
from polylift.polyhedral.optimiser.groups import Group, Row, distance
from polylift.polyhedral.optimiser.plans import Strip
from polylift.polyhedral.optimiser.program import Statement

if TYPE_CHECKING:
    from polylift.polyhedral.optimiser.planner import Planner

Part = tuple[Statement, ...]

_MOST_PARTS = 8
_MOST_SHIFT = 16
_SIZES = (4096, 1024, 192, 48, 8)


def fuse(planner: Planner, group: Group, parts: Sequence[Part]) -> Option:
    """The cheapest way to cut the parts into runs, by dynamic programming."""
    best: list[list[Option]] = [[]]
    wanted = planner.choices.fusion
    for end, part in enumerate(parts):
        ways = [[*best[end], planner.joined(group.only(part))]]
        for start in reversed(range(max(0, end + 1 - _MOST_PARTS), end)):
            if wanted == "none" or group.tiled:
                break
            run = parts[start : end + 1]
            together = group.only(s for each in run for s in each)
            if not (rows := list(_rows(together, run))):
                break
            ways += [
                [*best[start], o] for row in rows for o in _strips(planner, together, run, row)
            ]
        totals = [in_series(way) for way in ways]
        chosen = totals[-1] if wanted == "max" else cheapest(totals)
        best.append(next(way for way, total in zip(ways, totals, strict=True) if total is chosen))
    return in_series(best[-1])


def _strips(planner: Planner, group: Group, parts: Sequence[Part], row: Row) -> Iterator[Option]:
    memory = planner.memory

    def strips(outer: Group) -> Option:
        room = memory.near if outer.rank == 1 else memory.far / 2
        fitting = (n for n in _SIZES if memory.footprint(outer.strip(row, n)).size <= room)
        size = next(fitting, _SIZES[-1])
        inner = replace(outer.strip(row, size), threads=False)
        body = in_series(planner.joined(inner.only(part)) for part in parts)
        return Option(Strip(row, size, body.plan), memory.around(outer, inner, body.cost))

    small = memory.footprint(group).size <= memory.far
    if not small or planner.choices.fusion == "max":
        yield strips(group)
    if group.threads and (option := sharing.over(planner, group, [row], strips)):
        yield option


def _rows(group: Group, parts: Sequence[Part]) -> Iterator[Row]:
    """By each statement's outermost loop, and by the first dimension of its largest array."""
    if not all(frame.free for frame in group.frames.values()):
        return
    outermost = {s: frame.free[0] for s, frame in group.frames.items()}
    leading = {s: _leading(group, s) for s in group.statements}
    for choice in [outermost] + [leading] * (leading != outermost):
        if row := _shifted(group, parts, {s: terms.term(name) for s, name in choice.items()}):
            yield row


def _leading(group: Group, s: Statement) -> str:
    free = group.frames[s].free
    largest = max(group.references[s], key=lambda each: len(each.variables.intersection(free)))
    return next((v for x in largest.subscripts for v in x.variables if v in free), free[0])


def _shifted(group: Group, parts: Sequence[Part], row: dict[Statement, terms.Term]) -> Row | None:
    """Delays each part until what it needs of earlier ones is done."""
    for part in parts:
        needs = (d for d in group.dependences if d.sink in part and d.source not in part)
        behind = -min([0, *(distance(d, row)[0] for d in needs)])
        if isinf(behind) or behind > _MOST_SHIFT:
            return None
        row |= {s: row[s] + int(behind) for s in part}
    return row if group.allows(row) else None
