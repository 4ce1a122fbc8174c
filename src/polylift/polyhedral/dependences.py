"""Which statement instances must run before which."""

from __future__ import annotations

from dataclasses import dataclass

import islpy as isl


@dataclass(frozen=True)
class Dependences:
    """Maps from an instance to later ones. Orders that follow from these are left out."""

    flow: isl.UnionMap  # from a write to the reads of its value
    anti: isl.UnionMap  # from a read to the next write of the element
    output: isl.UnionMap  # from a write to the next write of the element
    union: isl.UnionMap

    @classmethod
    def of(cls, context: isl.Set, *kinds: isl.UnionMap) -> Dependences:
        """Drops what the context rules out, without repeating its constraints."""
        flow, anti, output = (
            kind.intersect_params(context).gist_params(context).coalesce() for kind in kinds
        )
        return cls(flow, anti, output, flow.union(anti).union(output).coalesce())


def direct(
    schedule: isl.Schedule,
    context: isl.Set,
    reads: isl.UnionMap,
    writes: isl.UnionMap,
    certain: isl.UnionMap,
) -> Dependences:
    """Exact dataflow. Only the `certain` writes hide earlier accesses from later ones."""

    def solve(sinks: isl.UnionMap, sources: isl.UnionMap, must: bool) -> isl.UnionMap:
        problem = isl.UnionAccessInfo.from_sink(sinks).set_schedule(schedule)
        if must:
            problem = problem.set_must_source(certain).set_may_source(sources.subtract(certain))
        else:
            problem = problem.set_may_source(sources).set_kill(certain)
        return problem.compute_flow().get_may_dependence()

    return Dependences.of(
        context,
        solve(reads, writes, must=True),
        solve(writes, reads, must=False),
        solve(writes, writes, must=True),
    )


def conflicts(
    schedule: isl.UnionMap, context: isl.Set, reads: isl.UnionMap, writes: isl.UnionMap
) -> Dependences:
    """All ordered pairs that touch one element: more than `direct` gives, and far cheaper."""
    before = schedule.lex_lt_union_map(schedule)

    def pairs(first: isl.UnionMap, second: isl.UnionMap) -> isl.UnionMap:
        return first.apply_range(second.reverse()).intersect(before)

    return Dependences.of(
        context, pairs(writes, reads), pairs(reads, writes), pairs(writes, writes)
    )
