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
from polylift.polyhedral.optimiser.cost import Cost, Option, bytes_written, cheapest, in_series
from polylift.polyhedral.optimiser.groups import Group, Row, distance
from polylift.polyhedral.optimiser.plans import Loop, Strip
from polylift.polyhedral.optimiser.program import Statement

if TYPE_CHECKING:
    from polylift.polyhedral.optimiser.planner import Planner

Part = tuple[Statement, ...]

_MOST_PARTS = 8
_MOST_SHIFT = 16
_SIZES = (4096, 1024, 192, 48, 8)
_FRESH_CYCLES = 1.0  # for each byte of a temporary that the system must first map and clear


def fuse(planner: Planner, group: Group, parts: Sequence[Part], by_strips: bool = True) -> Option:
    """The cheapest way to cut the parts into runs, by dynamic programming."""
    best: list[list[Option]] = [[]]
    for end in range(len(parts)):
        ways = [
            [*best[start], replace(option, cost=option.cost + _handed_on(planner, group, run))]
            for start, run, option in _runs(planner, group, parts[: end + 1], by_strips)
        ]
        totals = [in_series(way) for way in ways]
        chosen = totals[-1] if planner.choices.fusion == "max" else cheapest(totals)
        best.append(next(way for way, total in zip(ways, totals, strict=True) if total is chosen))
    return in_series(best[-1])


def _runs(
    planner: Planner, group: Group, parts: Sequence[Part], by_strips: bool
) -> Iterator[tuple[int, Group, Option]]:
    """The ways to run the last few parts together, each with the index of its first."""
    alone = group.only(parts[-1])
    yield len(parts) - 1, alone, planner.joined(alone)
    if planner.choices.fusion == "none":
        return
    for start in reversed(range(max(0, len(parts) - _MOST_PARTS), len(parts) - 1)):
        members = [s for each in parts[start:] for s in each]
        if len({s.name for s in members}) < sum(len({s.name for s in x}) for x in parts[start:]):
            return  # these are pieces of a statement, which was split to keep them apart
        one_body = all(s.places[:-1] == members[0].places[:-1] for s in members)
        if not (one_body or by_strips):
            return
        run = group.only(members)
        if one_body and run.rank:
            yield start, run, planner.in_one_body(run)
        if by_strips and not group.tiled:
            if not (rows := list(_rows(run, parts[start:]))):
                return
            yield from (
                (start, run, o) for x in rows for o in _strips(planner, run, parts[start:], x)
            )


def _handed_on(planner: Planner, group: Group, run: Group) -> Cost:
    """What it costs to keep the temporaries that the run makes for later ones."""
    leaving = (d for d in group.dependences if d.source in run.frames and d.sink not in run.frames)
    makers = {d.array: d.source for d in leaving if d.kind == "flow" and d.array.view is None}
    sizes = (bytes_written(group, s) for s in makers.values())
    return Cost(sum(size for size in sizes if size > planner.memory.far) * _FRESH_CYCLES)


def _strips(planner: Planner, group: Group, parts: Sequence[Part], row: Row) -> Iterator[Option]:
    memory = planner.memory

    def in_turn(inner: Group) -> Option:
        return fuse(planner, inner, parts, by_strips=False)

    def strips(outer: Group) -> Option:
        room = memory.near if outer.rank == 1 else memory.far / 2
        fitting = (n for n in _SIZES if memory.footprint(outer.strip(row, n)).size <= room)
        size = next(fitting, 1 if outer.rank > 2 else _SIZES[-1])
        inner = replace(outer.fix(row) if size == 1 else outer.strip(row, size), threads=False)
        body = in_turn(inner)
        plan = Loop(row, body.plan) if size == 1 else Strip(row, size, body.plan)
        return Option(plan, memory.around(outer, inner, body.cost))

    def one_loop(outer: Group) -> Option:
        return planner.loop(outer, row, planner.in_source_order)

    ways = [strips]
    if group.rank == 1 and len({(frozenset(s.domain[0]), row[s]) for s in group.statements}) == 1:
        ways.insert(0, one_loop)
    if memory.footprint(group).size > memory.far or planner.choices.fusion == "max":
        yield from (way(group) for way in ways)
    for inside in (*ways, in_turn) if group.threads else ():
        if option := sharing.over(planner, group, [row], inside):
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
