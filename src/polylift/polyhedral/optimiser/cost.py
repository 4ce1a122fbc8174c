"""Estimate a plan's cycles, from its arithmetic and from what it moves between caches.

Costs are totals for the whole nest. A loop keeps its data from one turn to the next in a cache
that one turn's data fits in; otherwise each turn fetches its own.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import prod

from polylift.ir import types as ty
from polylift.polyhedral.optimiser.choices import Choices
from polylift.polyhedral.optimiser.expressions import Element
from polylift.polyhedral.optimiser.groups import Group
from polylift.polyhedral.optimiser.plans import Plan, series
from polylift.polyhedral.optimiser.program import Statement

LINE_BYTES = 64
TYPICAL_THREADS = 4  # the code must not depend on the machine that compiles it
LOOP_CYCLES = 8.0
FORK_CYCLES = 3000.0
_NEAR_BYTES_A_CYCLE, _FAR_BYTES_A_CYCLE = 24.0, 5.0
_STREAMS = 24  # that the processor prefetches at once
_START_BYTES = 512  # what could have been fetched while it notices a new one
_USABLE = 0.6  # of a cache, given its conflicts and what else is in it


@dataclass(frozen=True)
class Cost:
    work: float = 0.0  # cycles
    near: float = 0.0  # bytes between the first two caches
    far: float = 0.0  # bytes beyond the second
    drag: float = 1.0  # how much slower those come for being in short runs, far apart

    def __add__(self, other: Cost) -> Cost:
        far = self.far + other.far
        drag = (self.far * self.drag + other.far * other.drag) / far if far else 1.0
        return Cost(self.work + other.work, self.near + other.near, far, drag)

    def __mul__(self, factor: float) -> Cost:
        return Cost(self.work * factor, self.near * factor, self.far * factor, self.drag)

    @property
    def cycles(self) -> float:
        far = self.far * self.drag / _FAR_BYTES_A_CYCLE
        parts = (self.work, self.near / _NEAR_BYTES_A_CYCLE, far)
        return 0.6 * max(parts) + 0.4 * sum(parts)


@dataclass(frozen=True)
class Option:
    plan: Plan
    cost: Cost


def cheapest(options: Iterable[Option]) -> Option:
    """A later one must be clearly better than an earlier."""
    best, *others = options
    for each in others:
        if each.cost.cycles < 0.97 * best.cost.cycles:
            best = each
    return best


def in_series(options: Iterable[Option]) -> Option:
    found = list(options)
    return Option(series([each.plan for each in found]), sum((o.cost for o in found), Cost()))


def entries(group: Group) -> float:
    return max(frame.entries for frame in group.frames.values())


def instances(group: Group) -> float:
    return sum(frame.volume for frame in group.frames.values())


def bytes_written(group: Group, s: Statement) -> float:
    target = group.references[s][0]
    return prod(_extents(target, dict(group.frames[s].spans))) * ty.size_of(target.type)


@dataclass(frozen=True)
class Footprint:
    size: float  # bytes that one run of a group touches
    traffic: float  # bytes that all its runs move, if none finds anything in the cache
    runs: float  # the most separate runs of neighbouring elements in one array
    drag: float


class Memory:
    def __init__(self, choices: Choices) -> None:
        self.near = choices.level1_bytes * _USABLE
        self.far = choices.level2_bytes * _USABLE
        self._known: dict[tuple[object, ...], Footprint] = {}

    def footprint(self, group: Group) -> Footprint:
        if group.key not in self._known:
            self._known[group.key] = _footprint(group)
        return self._known[group.key]

    def around(self, outer: Group, inner: Group, cost: Cost) -> Cost:
        """The cost of a loop that takes `outer` to `inner`, given that of its body."""
        turn, whole = self.footprint(inner), self.footprint(outer)
        walks = turn.runs <= _STREAMS < whole.runs
        return Cost(
            cost.work + entries(outer) * LOOP_CYCLES,
            min(cost.near, whole.traffic) if turn.size <= self.near else cost.near,
            min(cost.far, whole.traffic) if turn.size <= self.far else cost.far,
            max(cost.drag, whole.drag) if walks else cost.drag,
        )

    def once(self, group: Group, work: float) -> Cost:
        found = self.footprint(group)
        return Cost(work, found.traffic, found.traffic, found.drag)


def on_threads(group: Group, cost: Cost, items: float) -> Cost:
    threads = min(TYPICAL_THREADS, max(1.0, items))
    shared = replace(cost * (1 / threads), far=cost.far / min(threads, 2.5))
    return shared + Cost(entries(group) * FORK_CYCLES)


@dataclass(frozen=True)
class _Region:
    runs: float
    run_bytes: float
    entries: float
    written: bool
    offsets: tuple[int, ...]  # in the dimensions that it does not move in


def _footprint(group: Group) -> Footprint:
    """References to one array that move alike, though at an offset, count once."""
    regions: dict[tuple[object, ...], list[_Region]] = {}
    for s, frame in group.frames.items():
        spans = dict(frame.spans)
        for i, each in enumerate(group.references[s]):
            if each.array in group.fleeting:
                continue
            *outer, last = _extents(each, spans) or [1.0]
            shape = (each.array, *(round(extent).bit_length() for extent in (*outer, last)))
            run = (last - 1) * ty.size_of(each.type) + LINE_BYTES
            offsets = (x.constant for x, n in zip(each.subscripts, outer, strict=False) if n == 1)
            region = _Region(prod(outer), run, frame.entries, i == 0, tuple(offsets))
            regions.setdefault(shape, []).append(region)
    size = traffic = dragged = runs = 0.0
    for found in regions.values():
        copies = len({each.offsets for each in found})
        size += copies * max(each.runs * each.run_bytes for each in found)
        most = max(found, key=lambda each: each.runs * each.run_bytes * each.entries)
        moved = most.runs * most.run_bytes * most.entries
        moved *= copies + any(each.written for each in found)
        traffic, runs = traffic + moved, max(runs, most.runs)
        dragged += moved * (1 + (most.runs > _STREAMS) * min(2.0, _START_BYTES / most.run_bytes))
    return Footprint(size, traffic, runs, dragged / traffic if traffic else 1.0)


def _extents(each: Element, spans: dict[str, float]) -> list[float]:
    extents, seen = list[float](), set[str]()
    for subscript in each.subscripts:
        moving = [v for v in subscript.variables if v in spans and v not in seen]
        reach = 1 + sum(abs(subscript.step(v) or 1) * (spans[v] - 1) for v in moving)
        last = len(extents) == len(each.subscripts) - 1
        most = prod(spans[v] for v in moving) * (8 if last else 1)
        extents.append(min(reach, most))
        seen.update(moving)
    return extents
