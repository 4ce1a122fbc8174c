"""Find rows that a group's dependences all run forward in. Such a band can be permuted and tiled.

The source's own loops are tried first. Where they are not enough, isl's scheduler looks for
skews and shifts, in the manner of Pluto (Bondhugula et al., 2008).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import count

import islpy as isl

from polylift.polyhedral.optimiser import polyhedra, terms
from polylift.polyhedral.optimiser.graph import Dependence
from polylift.polyhedral.optimiser.groups import Group, Row
from polylift.polyhedral.optimiser.program import Statement, other
from polylift.polyhedral.optimiser.terms import Condition, Conjunction, Term
from polylift.polyhedral.quota import QuotaError, quota

_MOST_STATEMENTS = 24
_SCHEDULER_OPERATIONS = 300_000
_MOST_WEIGHT = 64
_NEAR = 12
_IN, _OUT = isl.dim_type.in_, isl.dim_type.out
_BAND: object = isl.schedule_node_type.band
_SETTINGS = {
    "schedule_serialize_sccs": 0,
    "schedule_whole_component": 1,
    "schedule_maximize_band_depth": 1,
    "schedule_outer_coincidence": 0,
    "schedule_treat_coalescing": 0,
}


class Bands:
    def __init__(self) -> None:
        self._scheduled: dict[tuple[object, ...], list[Row]] = {}

    @staticmethod
    def as_written(group: Group) -> list[Row]:
        return _usable(group, _as_written(group))

    def of(self, group: Group) -> list[Row]:
        best = self.as_written(group)
        if len(best) < group.rank:
            best = max(best, _usable(group, group.hints), key=len)
        if len(best) < group.rank > 1 and _may_gain(group):
            key = tuple((s, frozenset(frame.rows)) for s, frame in group.frames.items())
            if key not in self._scheduled:
                self._scheduled[key] = _schedule(group)
            best = max(best, _usable(group, self._scheduled[key]), key=len)
        return best


def _may_gain(group: Group) -> bool:
    """Skewing does nothing for the order of the updates of one element."""
    first, *others = group.statements
    if others:
        return len(others) < _MOST_STATEMENTS and len(group.dependences) <= _MOST_WEIGHT
    subscripts = first.target.subscripts
    return any(d.distance(x, x) != (0, 0) for d in group.dependences for x in subscripts)


def _as_written(group: Group) -> Iterable[Row]:
    for depth in count():
        if (row := group.common_row(depth)) is None:
            return
        yield row


def _usable(group: Group, rows: Iterable[Row]) -> list[Row]:
    """The legal ones that each run through a further counter, one step at a time."""
    frames, found = dict(group.frames), []
    for row in rows:
        moves = [s for s, frame in frames.items() if frame.pivot(row[s])]
        whole = all(s in moves or frame.is_constant(row[s]) for s, frame in frames.items())
        if moves and whole and group.allows(row):
            found.append(row)
            frames = {s: frame.fix(row[s], f"__row{len(found)}") for s, frame in frames.items()}
    return found


def _schedule(group: Group) -> list[Row]:
    names = {s: f"S{i}" for i, s in enumerate(group.statements)}
    sizes = _Sizes()
    domains = (
        polyhedra.as_set(sizes.symbolic(_inside(group, s)), s.counters, name)
        for s, name in names.items()
    )
    domain = reduce(isl.UnionSet.union, map(isl.UnionSet.from_set, domains))
    order = near = isl.UnionMap("{ }")
    weight = 0
    for each in dict.fromkeys(
        (d.source, d.sink, p) for d in group.dependences for p in _outline(d)
    ):
        source, sink, (piece, uniform) = each
        dimensions = [*source.counters, *map(other, sink.counters)]
        relation = isl.Map.from_range(polyhedra.as_set(sizes.symbolic((piece,)), dimensions))
        relation = relation.move_dims(_IN, 0, _OUT, 0, len(source.counters))
        relation = relation.set_tuple_name(_IN, names[source]).set_tuple_name(_OUT, names[sink])
        order, near = order.union(relation), near.union(relation) if uniform else near
        weight += 1 if uniform else 2
    if weight > _MOST_WEIGHT:
        return []
    problem = isl.ScheduleConstraints.on_domain(domain).set_validity(order).set_proximity(near)
    context = isl.DEFAULT_CONTEXT
    earlier = {key: getattr(context, f"get_{key}")() for key in _SETTINGS}
    try:
        for key, value in _SETTINGS.items():
            getattr(context, f"set_{key}")(value)
        with quota(_SCHEDULER_OPERATIONS):
            node = problem.compute_schedule().get_root().get_child(0)
    except (isl.Error, QuotaError):
        return []
    finally:
        for key, value in earlier.items():
            getattr(context, f"set_{key}")(value)
    if node.get_type() != _BAND:
        return []
    members = node.band_get_partial_schedule()
    rows = (_row(members.get_at(i), names, group) for i in range(members.dim(isl.dim_type.out)))
    return [{s: x.substitute(sizes.values) for s, x in row.items()} for row in rows if row]


def _outline(d: Dependence) -> Iterator[tuple[Conjunction, bool]]:
    """The pieces of a dependence with as few constraints as give its direction.

    The scheduler's time grows steeply with their number. Each piece comes with whether it is
    uniform: a constant step between counters of the same depth.
    """
    count = len(d.source.counters)

    def is_small(c: Term) -> bool:
        return abs(c.constant) <= _NEAR and set(c.variables).issubset(d.dimensions)

    for piece in polyhedra.as_condition(d.pairs, d.dimensions):
        equalities = tuple(c for c in piece if -c in piece)
        points = polyhedra.as_set((piece,), d.dimensions)
        pairs = zip(d.dimensions[:count], d.dimensions[count:], strict=False)
        gaps = [terms.term(y) - terms.term(x) for x, y in pairs]
        steps = [polyhedra.extremes(points, gap, d.dimensions) for gap in gaps]
        if 2 * count == len(d.dimensions) and all(low == high for low, high in steps):
            same = (
                terms.equal(gap, terms.term(int(x)))
                for gap, (x, _) in zip(gaps, steps, strict=True)
            )
            yield tuple(c for pair in same for c in pair), True
        elif all(map(is_small, equalities)):
            yield tuple(c for c in piece if is_small(c)), False
        else:
            yield piece, False


class _Sizes:
    """Large constants make the scheduler's numbers explode, so parameters stand for them.

    That may change the problem, but each row is checked against the true dependences.
    """

    def __init__(self) -> None:
        self.values: dict[str, Term] = {}

    def symbolic(self, condition: Condition) -> Condition:
        return tuple(
            tuple(c for each in piece for c in self._constraint(each)) for piece in condition
        )

    def _constraint(self, each: Term) -> Conjunction:
        size, sign = abs(each.constant), 1 if each.constant > 0 else -1
        if size <= 2 * _NEAR:
            return (each,)
        near = (name for name, x in self.values.items() if abs(x.constant - size) <= _NEAR)
        name = next(near, f"__size{len(self.values)}")
        value = self.values.setdefault(name, terms.term(size))
        return each + (terms.term(name) - value) * sign, terms.term(name) - _NEAR


def _inside(group: Group, s: Statement) -> terms.Condition:
    """The loops around the group are parameters, so that isl does not find them again."""
    fixed = (
        terms.equal(row, terms.term(f"__loop{i}")) for i, row in enumerate(group.frames[s].rows)
    )
    return terms.restrict(s.domain, (each for pair in fixed for each in pair))


def _row(member: isl.UnionPwAff, names: dict[Statement, str], group: Group) -> Row | None:
    functions = member.get_pw_aff_list()
    by_name = {
        each.get_domain_space().get_tuple_name(isl.dim_type.set): each.get_pieces()
        for each in map(functions.get_at, range(functions.n_pw_aff()))
    }
    row = {}
    for s, name in names.items():
        if len(by_name.get(name, ())) != 1:
            return None
        outer = {f"__loop{i}": each for i, each in enumerate(group.frames[s].rows)}
        row[s] = polyhedra.as_term(by_name[name][0][1], s.counters).substitute(outer)
    return row
