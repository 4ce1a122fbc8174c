"""Build the polyhedral model of each static control part of a raised function."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import islpy as isl
from xdsl.ir import Operation

from polylift.diagnostics import Location, Remark
from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir.host_ops import FUNCTION, SCOPS
from polylift.polyhedral import dependences, schedule
from polylift.polyhedral.copies import merge_copies
from polylift.polyhedral.expressions import is_pure
from polylift.polyhedral.formulas import formula
from polylift.polyhedral.names import fresh
from polylift.polyhedral.nest import Access, Nest
from polylift.polyhedral.parts import find_parts
from polylift.polyhedral.quota import DEFAULT_OPERATIONS, QuotaError, quota
from polylift.polyhedral.scop import Model, Reference, Scop, Statement
from polylift.polyhedral.statements import Assignment, assignments


@dataclass(frozen=True)
class Part:
    """A model with the IR that it stands for: `assignments` pairs with `scop.statements`."""

    scop: Scop
    nest: Nest
    assignments: tuple[Assignment, ...]


def model_of(functions: Iterable[Operation], operations: int = DEFAULT_OPERATIONS) -> Model:
    scops, remarks = [], []
    for function in functions:
        parts, said = parts_of(function, operations)
        scops += [part.scop for part in parts]
        remarks += said
    return Model(tuple(scops), tuple(remarks))


def parts_of(function: Operation, operations: int) -> tuple[list[Part], list[Remark]]:
    lines = at.get_numbers(function, SCOPS)
    nests, remarks = find_parts(function, list(zip(lines[::2], lines[1::2], strict=True)))
    remarks = [better for remark in remarks for better in _reasons(function, remark)]
    parts = []
    for nest in nests:
        if not (found := merge_copies(nest, assignments(nest))):
            continue
        try:
            parts.append(Part(_scop(nest, found, operations, remarks), nest, tuple(found)))
        except QuotaError:
            message = f"this part is left out: isl needs more than {operations} operations for it"
            remarks.append(Remark("isl-quota", _place(nest), message))
    if not parts:
        reason = "no affine code remains" if remarks else "it has no loop that assigns anything"
        message = f"the model of '{_name(function)}' is empty: {reason}"
        remarks.append(Remark("empty-model", at.location_of(function), message))
    return parts, list(dict.fromkeys(remarks))


def _reasons(function: Operation, obstacle: Remark) -> list[Remark]:
    """Raising knows which expression was at fault, so what it said of the line comes first."""

    def line(remark: Remark) -> tuple[str, int] | None:
        return (remark.location.file, remark.location.line) if remark.location else None

    said = [r for r in at.remarks_of(function) if r.id != "assumption"]
    return [r for r in said if line(r) == line(obstacle)] or [obstacle]


def _name(function: Operation) -> str:
    return next(
        filter(None, (at.get_text(function, k) for k in (symbols.KERNEL, FUNCTION, "sym_name")))
    )


def _place(nest: Nest) -> Location:
    first = next((op for op in nest.roots if op.regions and not is_pure(op)), nest.roots[-1])
    return at.location_of(first) or Location("")


def _scop(nest: Nest, found: list[Assignment], operations: int, remarks: list[Remark]) -> Scop:
    orders = schedule.orders(nest, found)
    with quota(operations):
        context = nest.context.align_params(isl.Set(nest.text("")).get_space())
        statements = tuple(
            _statement(nest, fresh(f"S{i}", nest.array_names), each, order)
            for i, (each, order) in enumerate(zip(found, orders, strict=True))
        )
        tree = schedule.tree([(s.domain, s.order) for s in statements])
        times = (
            f"{s.name}[{', '.join(each.scope.counters)}] -> [{', '.join(map(str, order))}]"
            for s, each, order in zip(statements, found, schedule.flatten(orders), strict=True)
        )
        flat = isl.UnionMap(nest.text("; ".join(times)))
        references = [r for s in statements for r in s.references]
        reads, writes, certain = (
            _union(nest, filter(wanted, references)).intersect_domain(tree.get_domain())
            for wanted in (
                lambda r: not r.writes,
                lambda r: r.writes,
                lambda r: r.writes and r.certain,
            )
        )
    exact = all(r.certain for r in references)
    for s in statements:
        if not all(r.certain for r in s.references):
            message = f"{s.name} has a condition on data: the model lists all that it may touch"
            remarks.append(Remark("may-access", s.location, message))
    try:
        with quota(operations):
            ordered = dependences.direct(tree, context, reads, writes, certain)
    except QuotaError:
        with quota(operations):
            ordered = dependences.conflicts(flat, context, reads, writes)
        exact = False
        message = (
            f"exact dependences need more than {operations} isl operations: "
            "every ordered pair of conflicting accesses is listed instead"
        )
        remarks.append(Remark("isl-quota", _place(nest), message))
    return Scop(
        function=_name(nest.function),
        location=_place(nest),
        parameters=tuple(nest.terms.names()),
        context=context,
        statements=statements,
        schedule=flat,
        schedule_tree=tree,
        flow=ordered.flow,
        anti=ordered.anti,
        output=ordered.output,
        dependences=ordered.union,
        scalars=tuple(
            dict.fromkeys(a.target.array.name for a in found if a.target.array.root is None)
        ),
        exact=exact,
    )


def _statement(nest: Nest, name: str, each: Assignment, order: schedule.Order) -> Statement:
    instance = f"{name}[{', '.join(each.scope.counters)}]"
    pieces = (isl.Set(nest.text(instance, a.scope.constraints)) for a in (each, *each.copies))
    domain = reduce(isl.Set.union, pieces).coalesce()

    def reference(access: Access) -> Reference:
        # A read under a condition inside the expression has constraints of its own.
        further = access.scope.constraints[len(each.scope.constraints) :]
        relation = isl.Map(nest.text(f"{instance} -> {access.element()}", further))
        return Reference(access.array.name, relation, access.writes, not access.scope.tests)

    write, *reads = map(reference, dict.fromkeys([each.target, *each.reads]))
    # `a[i] < b[i] ? a[i] : b[i]` reads the same elements whatever the data.
    sure = _union(nest, (r for r in reads if r.certain))
    references = (write, *(r for r in reads if r.certain or not _union(nest, [r]).is_subset(sure)))
    return Statement(
        name=name,
        location=at.location_of(each.op) or Location(""),
        text=formula(nest, each),
        domain=domain,
        reads=_union(nest, references[1:]),
        writes=_union(nest, references[:1]),
        references=references,
        order=order,
    )


def _union(nest: Nest, references: Iterable[Reference]) -> isl.UnionMap:
    found = isl.UnionMap.empty(isl.Set(nest.text("")).get_space())
    for reference in references:
        found = found.union(isl.UnionMap.from_map(reference.relation))
    return found
