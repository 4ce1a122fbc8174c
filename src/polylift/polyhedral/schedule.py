"""The order in which a nest's statements run.

Threads that meet at barriers run in phases, so their loop sinks inside every loop and condition
that has a barrier:

    parallel t:                         for k:
        for k:                ->            for t: S0
            S0; barrier; S1                 for t: S1
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import islpy as isl
from xdsl.ir import Operation

from polylift.ir.structure import body, terminator
from polylift.polyhedral.nest import LOOPS, Nest, Position
from polylift.polyhedral.statements import AFTER, BEFORE, Assignment

# Places among siblings alternate with counters: (0, "i", 1, "j", 0).
Order = tuple[int | str, ...]
# Until they are numbered, places are anything that sorts.
_Path = list[tuple[Position, str]]


def orders(nest: Nest, statements: Sequence[Assignment]) -> list[Order]:
    """Each statement's place in time, in the classic form of 2d + 1 dimensions."""
    paths = [_path(nest, each) for each in statements]
    found: list[list[int | str]] = [[] for _ in paths]

    def number(members: list[int], depth: int) -> None:
        for rank, place in enumerate(sorted({paths[m][depth][0] for m in members})):
            group = [m for m in members if paths[m][depth][0] == place]
            for m in group:
                found[m] += [rank, paths[m][depth][1]]
            if depth + 1 < len(paths[group[0]]):
                number(group, depth + 1)

    number(list(range(len(paths))), 0)
    return [tuple(order[:-1]) for order in found]


def _path(nest: Nest, statement: Assignment) -> _Path:
    position, counters = statement.position, iter(statement.scope.counters)
    path: _Path = []
    threads: list[str] = []  # the counters of a thread loop that is still sinking
    barriers: list[Position] = []
    for loop in (*statement.scope.loops, None):
        place = nest.positions[loop] if loop else position
        phase, inside = _phase(place, barriers) if threads else ((), False)
        if loop:
            place = (*place, 0)  # after what sets its scalars
        if not inside:
            path += [(phase if i == 0 else (), name) for i, name in enumerate(threads)]
            threads = []
        names = [next(counters) for _ in range(_rank(nest, loop))] if loop else [""]
        if waits := [nest.positions[b] for b, owner in nest.barriers.items() if owner is loop]:
            threads, barriers = names, waits
        else:
            path += [(place if i == 0 else (), name) for i, name in enumerate(names)]
    return path


def _rank(nest: Nest, loop: Operation) -> int:
    assert type(loop) in LOOPS
    return len(nest.scopes[terminator(body(loop))].counters) - len(nest.scopes[loop].counters)


def _phase(place: Position, barriers: list[Position]) -> tuple[Position, bool]:
    """A position that all of one phase shares, and whether `place` itself has a barrier inside."""
    if any(barrier[: len(place)] == place for barrier in barriers):
        return (*place, 0), True
    depth = max(_shared_length(place, barrier) for barrier in barriers)
    block = place[: depth - depth % 2]
    if depth % 2 and place[depth] == AFTER:
        return (*place[:depth], AFTER), False
    if depth % 2 and place[depth] != BEFORE:  # the branch without barriers
        return place[: depth + 1], False
    indices = [b[len(block)] for b in barriers if b[: len(block)] == block]
    earlier = [index for index in indices if index < place[len(block)]]
    return ((*block, max(earlier), AFTER) if earlier else (*block, BEFORE)), False


def _shared_length(a: Position, b: Position) -> int:
    return next(i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)


def flatten(all_orders: Sequence[Order]) -> list[Order]:
    """Drops each place that has no siblings, and pads the orders to one length."""
    forks = {order[:i] for order in all_orders for i in range(0, len(order), 2) if order[i]}
    short = [
        tuple(x for i, x in enumerate(order) if i % 2 or order[:i] in forks) for order in all_orders
    ]
    length = max(map(len, short))
    return [(*order, *[0] * (length - len(order))) for order in short]


def tree(statements: Sequence[tuple[isl.Set, Order]], depth: int = 0) -> isl.Schedule:
    """The schedule tree of statements whose orders agree before `depth`: one band a loop."""
    branches = []
    for place in sorted({order[depth] for _, order in statements}):
        group = [each for each in statements if each[1][depth] == place]
        if len(group[0][1]) == depth + 1:
            branches.append(isl.Schedule.from_domain(isl.UnionSet.from_set(group[0][0])))
            continue
        counters = [_counter(domain, str(order[depth + 1])) for domain, order in group]
        band = isl.MultiUnionPwAff.from_union_pw_aff(reduce(isl.UnionPwAff.union_add, counters))
        branches.append(tree(group, depth + 2).insert_partial_schedule(band))
    return reduce(isl.Schedule.sequence, branches)


def _counter(domain: isl.Set, name: str) -> isl.UnionPwAff:
    space = isl.LocalSpace.from_space(domain.get_space())
    index = domain.find_dim_by_name(isl.dim_type.set, name)
    return isl.UnionPwAff.from_aff(isl.Aff.var_on_domain(space, isl.dim_type.set, index))
