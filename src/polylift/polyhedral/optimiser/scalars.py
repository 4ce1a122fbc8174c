"""Get rid of the temporaries that would only hold a schedule back.

The model has already given each iteration a copy of each scalar. Two kinds need none:

    a = A[i][k]                       sum = 0                   C[i][j] = 0
    for j: C[i][j] += a * B[k][j]     for k: sum += ...    ->   for k: C[i][j] += ...
    -> C[i][j] += A[i][k] * B[k][j]   C[i][j] = sum
"""

from __future__ import annotations

from collections.abc import Sequence

from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser import terms
from polylift.polyhedral.optimiser.expressions import Array, Element
from polylift.polyhedral.optimiser.instances import may_meet, runs_only_with
from polylift.polyhedral.optimiser.operations import cycles_of
from polylift.polyhedral.optimiser.program import Statement

_CHEAP_CYCLES = 1.0  # what may be computed again for each use


def remove_scalars(statements: Sequence[Statement]) -> list[Statement]:
    found = list(statements)
    for change in (_forward, _move_into_result):
        for scalar in dict.fromkeys(s.target.array for s in found if s.target.array.view is None):
            users = [s for s in found if any(r.array is scalar for r in s.references)]
            if (depth := _depth(scalar, users)) is not None:
                found = change(found, users, scalar, depth) or found
    return [s for s in found if s.value != s.target]


def _depth(scalar: Array, users: Sequence[Statement]) -> int | None:
    """How many loops it is private to, if each of their iterations has just one element."""
    first = users[0]
    depth = len(first.target.subscripts)
    own = ex.element(scalar, *map(terms.term, first.counters[:depth]))
    simple = all(r == own for s in users for r in s.references if r.array is scalar)
    together = all(first.shares_loops(s, depth) for s in users)
    return depth if first.target == own and simple and together else None


def _forward(
    found: list[Statement], users: list[Statement], scalar: Array, depth: int
) -> list[Statement] | None:
    source, *readers = users
    if len(source.counters) != depth or source.target in source.reads:
        return None
    cheap = sum(map(cycles_of, ex.nodes(source.value))) <= _CHEAP_CYCLES
    if not cheap and (readers[1:] or any(len(s.counters) > depth for s in readers)):
        return None
    later = [s for s in found[found.index(source) + 1 :] if s.shares_loops(source, depth)]
    writers = [
        s for s in later if any(may_meet(source, r, s, s.target, depth) for r in source.reads)
    ]
    for reader in readers:
        if (
            reader.target.array is scalar
            or reader.tests[: len(source.tests)] != source.tests
            or any(source.target in ex.elements(t) for t in reader.tests[: len(source.tests)])
            or any(w.places < reader.places or w.shares_loops(reader, depth + 1) for w in writers)
            or not runs_only_with(reader, source)
        ):
            return None
    change = {source.target: source.value}
    return [
        s.rewrite(lambda node: change.get(node) if isinstance(node, Element) else None)
        if s in readers
        else s
        for s in found
        if s is not source
    ]


def _move_into_result(
    found: list[Statement], users: list[Statement], scalar: Array, depth: int
) -> list[Statement] | None:
    first, last = users[0], users[-1]
    home = last.target
    if not depth or len(last.counters) != depth or last.tests or home.type != scalar.element:
        return None
    if not any(home.step(name) in (1, -1) for name in last.counters):
        return None  # a temporary would be easier to vectorise
    if home.array.view is None or not all(runs_only_with(s, last) for s in users[:-1]):
        return None
    if not any(len(s.counters) > depth and s.target.array is scalar for s in users):
        return None
    for s in found[found.index(first) : found.index(last) + 1]:
        touched = s.reads if s is last else s.references
        if s is first and len(s.counters) == depth:
            continue  # it reads before anything is put there
        if any(may_meet(last, home, s, each, depth) for each in touched):
            return None
    own = first.target
    return [
        s.rewrite(lambda node: home if node == own else None) if s in users else s for s in found
    ]
