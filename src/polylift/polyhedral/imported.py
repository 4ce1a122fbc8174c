"""Check a user's schedule against a model, and carry it over to another model of the same nest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import reduce
from itertools import product
from pathlib import Path

import islpy as isl

from polylift.polyhedral.schedule_files import Entry, MisfitError, ScheduleError
from polylift.polyhedral.scop import Scop, Statement

_Dim = isl.dim_type
# Of each kind of dependence: whether its first access writes, and whether its second does.
_KINDS = {"flow": (True, False), "anti": (False, True), "output": (True, True)}

Times = dict[str, isl.Map]  # by statement


def choose(
    entry: Entry, scops: Sequence[Scop], preferred: Sequence[Scop] = ()
) -> tuple[Scop, Times]:
    """The nest that the schedule is for. Raises MisfitError if there is none."""
    if heading := entry.heading:
        wanted = heading.function, Path(heading.file).name, heading.line
        scops = [s for s in scops if (s.function, Path(s.location.file).name, s.line) == wanted]
    fitting, reasons = [], []
    for scop in sorted(scops, key=lambda each: all(each is not other for other in preferred)):
        try:
            fitting.append((scop, _fit(entry.maps(scop), scop)))
        except MisfitError as error:
            reasons.append(f"the nest at {scop.location.file}:{scop.line}: {error}")
    if not fitting and reasons:
        raise MisfitError("the schedule does not fit " + "\nnote: nor ".join(reasons[:8]))
    if not fitting:
        named = f" in {heading.function} at {heading.file}:{heading.line}" if heading else ""
        raise MisfitError(f"there is no static control part{named} for the schedule")
    best = [pair for pair in fitting if any(pair[0] is each for each in preferred)] or fitting
    if len(best) > 1:
        choices = "".join(f"\n  # {s.function}, {s.location.file}:{s.line}" for s, _ in best)
        note = f"put one of these lines above it, or in OpenScop just after <OpenScop>:{choices}"
        raise ScheduleError.at(entry.place, "this schedule fits several loop nests", note)
    return best[0]


def repeats_original(entry: Entry, scops: Sequence[Scop]) -> bool:
    """Whether the schedule is for one of these nests, and changes nothing."""
    try:
        scop, times = choose(entry, scops)
    except MisfitError:
        return False
    given = _union(list(times.values())).intersect_domain(scop.domain)
    orders = (scop.schedule.intersect_domain(scop.domain), given)
    own, other = (each.lex_lt_union_map(each) for each in orders)
    return bool(own.is_equal(other))


def _fit(maps: Sequence[isl.Map], scop: Scop) -> Times:
    statements, found = {each.name: each for each in scop.statements}, Times()
    for given in maps:
        name, rank = given.get_tuple_name(_Dim.in_) or "", given.dim(_Dim.in_)
        if name not in statements:
            raise MisfitError(f"there is no statement '{name}', only {', '.join(statements)}")
        if rank != (counters := statements[name].domain.dim(_Dim.set)):
            raise MisfitError(f"{name} has {counters} counter{'s' * (counters != 1)}, not {rank}")
        if unknown := _parameters(given) - {*scop.parameters}:
            known = ", ".join(scop.parameters) or "none"
            raise MisfitError(f"there is no parameter '{min(unknown)}'; the nest has {known}")
    length = max((each.flatten_range().dim(_Dim.out) for each in maps), default=0)
    for given in maps:
        name, own = given.get_tuple_name(_Dim.in_), _padded(given.drop_unused_params(), length)
        found[name] = found[name].union(own) if name in found else own
    for name, statement in statements.items():
        if name not in found and not statement.domain.intersect_params(scop.context).is_empty():
            raise MisfitError(
                f"it gives no time for {name} (line {statement.line}: {statement.text})"
            )
    return found


def _parameters(relation: isl.Map) -> set[str]:
    return {str(name) for name in relation.drop_unused_params().get_var_names(_Dim.param)}


def _padded(time: isl.Map, length: int) -> isl.Map:
    time = time.flatten_range().reset_tuple_id(_Dim.out)
    for position in range(time.dim(_Dim.out), length):
        time = time.add_dims(_Dim.out, 1).fix_val(_Dim.out, position, isl.Val(0))
    return time


def _union(maps: Sequence[isl.Map]) -> isl.UnionMap:
    return reduce(isl.UnionMap.union, map(isl.UnionMap.from_map, maps), isl.UnionMap("{ }"))


def checked(entry: Entry, scop: Scop, times: Times) -> isl.UnionMap:
    """The schedule, with ties broken by the original order. Raises ScheduleError if illegal."""
    within = []
    for statement in scop.statements:
        domain = statement.domain.intersect_params(scop.context)
        if domain.is_empty():
            continue
        time = times[statement.name].intersect_domain(domain)
        if not (left := domain.subtract(time.domain())).is_empty():
            raise ScheduleError.at(entry.place, f"the schedule gives no time for {_instance(left)}")
        if not time.is_single_valued():
            order = isl.Map.lex_lt(time.range().get_space())
            twice = time.apply_range(order).intersect(time).domain()
            message = f"the schedule is not a function: it gives {_instance(twice)} several times"
            raise ScheduleError.at(entry.place, message)
        within.append(time)
    schedule = _union(within)
    if not schedule.is_injective():
        schedule = schedule.flat_range_product(scop.schedule)
    backwards = schedule.lex_ge_union_map(schedule)
    for kind in _KINDS:
        broken = getattr(scop, kind).intersect(backwards)
        if not broken.is_empty():
            raise _illegal(entry, scop, kind, broken)
    return schedule


def _example(points: isl.Set) -> tuple[list[int], str]:
    """A small point, and the parameters for which it is one."""
    points = points.flatten().drop_unused_params()
    names = [str(name) for name in points.get_var_names(_Dim.param)]
    whole = points.move_dims(_Dim.set, 0, _Dim.param, 0, len(names))
    natural = whole.intersect(isl.Set.nat_universe(whole.get_space()))
    point = (whole if natural.is_empty() else natural.lexmin()).sample_point()
    values = [int(str(point.get_coordinate_val(_Dim.set, k))) for k in range(whole.dim(_Dim.set))]
    given = ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=False))
    return values[len(names) :], f" when {given}" if given else ""


def _instance(points: isl.Set) -> str:
    values, when = _example(points)
    return f"{points.get_tuple_name()}{values}{when}"


def _illegal(entry: Entry, scop: Scop, kind: str, broken: isl.UnionMap) -> Exception:
    accesses = (
        [(s, r) for s in scop.statements for r in s.references if r.writes == writes]
        for writes in _KINDS[kind]
    )
    for (first, x), (second, y) in product(*accesses):
        if x.array != y.array:
            continue
        pairs = broken.intersect(_union([x.relation.apply_range(y.relation.reverse())]))
        if pairs.is_empty():
            continue
        values, when = _example(isl.Map.from_union_map(pairs).wrap())
        rank = first.domain.dim(_Dim.set)
        verbs = ["writes" if writes else "reads" for writes in _KINDS[kind]]
        return ScheduleError.at(
            second.location,
            f"the schedule in {entry.place.file} breaks the {kind} dependence on '{x.array}' from "
            f"{first.name} (line {first.line}) to {second.name} (line {second.line})",
            f"{first.name}{values[:rank]} {verbs[0]} an element that {second.name}{values[rank:]} "
            f"then {verbs[1]}{when}, but the schedule runs them in the other order",
        )
    return ScheduleError.at(entry.place, f"the schedule breaks the {kind} dependence {broken}")


def _identities(scop: Scop) -> dict[Hashable, Statement]:
    """What a statement has in any model of its nest, whatever else that model holds."""
    seen, found = Counter[Hashable](), dict[Hashable, Statement]()
    for each in scop.statements:
        key = each.line, each.domain.dim(_Dim.set), each.references[0].array in scop.scalars
        found[key, seen[key]] = each
        seen[key] += 1
    return found


def carried_over(times: Times, source: Scop, target: Scop) -> Times:
    """Statements outside the loops that only the target has run before or after the others.

    Raises MisfitError. The result must be checked again.
    """
    known, found, rest = _identities(source), Times(), []
    for key, statement in _identities(target).items():
        if key in known and known[key].name in times:
            domain = known[key].domain.intersect_params(source.context)
            time = times[known[key].name].gist_domain(domain).drop_unused_params()
            if unknown := _parameters(time) - {*target.parameters}:
                raise MisfitError(
                    f"the parameter '{min(unknown)}' is not known where the nest starts"
                )
            found[statement.name] = time.set_tuple_name(_Dim.in_, statement.name)
        elif not statement.domain.dim(_Dim.set):
            rest.append((statement.name, 2 if found else 0))
        elif not statement.domain.intersect_params(target.context).is_empty():
            raise MisfitError(f"it has no counterpart of line {statement.line}: {statement.text}")
    if not rest or not found:
        return found
    for name, time in found.items():
        found[name] = time.insert_dims(_Dim.out, 0, 1).fix_val(_Dim.out, 0, isl.Val(1))
    length = next(iter(found.values())).dim(_Dim.out)
    return found | {name: _padded(isl.Map(f"{{ {name}[] -> [{k}] }}"), length) for name, k in rest}
