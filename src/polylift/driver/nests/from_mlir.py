"""Reschedule the affine loop nests of the host functions in MLIR text.

    nest        ->        if not (the arrays are apart and the new version ran): nest

A function's `polylift.context` is taken to hold, as the text says it does.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import combinations

import islpy as isl
from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr
from xdsl.ir import Operation, SSAValue

from polylift.diagnostics import Location, Remark
from polylift.driver.device_job import KernelReport
from polylift.driver.nests.compiler import choices_for
from polylift.driver.nests.host_code import failure
from polylift.driver.nests.schedules import UserSchedule, match_schedules
from polylift.driver.options import LoopSettings
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import (
    all_ops,
    body,
    erase,
    functions,
    producer,
    users,
    walk,
)
from polylift.ir.target import CpuTarget
from polylift.polyhedral.expressions import is_pure
from polylift.polyhedral.model import Part, parts_of
from polylift.polyhedral.nest import ALLOCATIONS
from polylift.polyhedral.optimiser.choices import Choices
from polylift.polyhedral.optimiser.rewrite import optimise
from polylift.polyhedral.schedule_files import ScheduleError
from polylift.raising import memrefs
from polylift.transforms.lower_upstream import floor_division

_Dim = isl.dim_type


class _UntestableError(Exception):
    """The nest stays as written, for the reason in the message."""


def optimise_host(
    module: Operation, loops: LoopSettings, target: CpuTarget
) -> tuple[KernelReport, ...]:
    target.attach(module)
    choices, reports = choices_for(loops, target), []
    # Device code cannot be told from host code yet, but by what calls it.
    kernels = [op for op in walk(module) if _is_kernel(op)]
    called = {
        at.get_text(op, "callee") for f in (functions(module) if kernels else ()) for op in walk(f)
    }
    parts: list[Part] = []
    for function in functions(module):
        if function not in kernels and symbols.name_of(function) not in called:
            found, remarks = parts_of(function, choices.operations)
            parts += found
            if said := [each for each in remarks if each.id in ("not-static-control", "isl-quota")]:
                reports += [_report(function, said[0].location, "unchanged", said)] * (not found)
    schedules, misfits = list[UserSchedule](), list[Remark]()
    if loops.schedule_name:
        schedules, misfits = match_schedules(loops, [part.scop for part in parts])
    for part in parts:
        schedule = next((each for each in schedules if each.scop is part.scop), None)
        changed, outcome = _attempt(module, part, choices, schedule)
        strategy = "polyhedral" if changed else "unchanged"
        reports.append(
            _report(part.nest.function, part.scop.location, strategy, [*outcome, *misfits])
        )
        misfits = []
    return tuple(reports)


def _is_kernel(op: Operation) -> bool:
    wraps = op.name == "func.func" and any(type(inner) is ops.GpuWrapper for inner in walk(op))
    return wraps or op.name == "gpu.func" or symbols.KERNEL in op.attributes


def _report(
    function: Operation, place: Location | None, strategy: str, remarks: Sequence[Remark]
) -> KernelReport:
    name = symbols.name_of(function)
    place = place or at.location_of(function) or Location("")
    return KernelReport(name, name, place, (), strategy, tuple(remarks))


def _attempt(
    module: Operation, part: Part, choices: Choices, schedule: UserSchedule | None
) -> tuple[bool, Sequence[Remark]]:
    first, b = part.nest.roots[0], Builder(part.nest.function)
    assert first.parent is not None
    known = {*all_ops(body(module)), *all_ops(first.parent)}
    remarks: Sequence[Remark]
    try:
        original = _part_to_skip(part)
        outcome = optimise(part, choices, schedule.over(part.scop) if schedule else None)
        remarks = outcome.remarks
        if outcome.done is not None:
            new = [
                op
                for op in all_ops(first.parent)
                if op not in known and (op.operands or not is_pure(op))
            ]
            _choose_version(b, part, new, outcome.done, original)
            return True, [*remarks, *([schedule.applied] if schedule else [])]
    except ScheduleError:
        raise
    except _UntestableError as error:
        remarks = [Remark("not-static-control", part.scop.location, str(error))]
    except Exception as error:  # noqa: BLE001
        remarks = [failure(part.scop.location, error)]
    for op in reversed([*all_ops(body(module)), *all_ops(first.parent)]):
        if op not in known and not any(result.first_use for result in op.results):
            erase(op)
    if schedule:
        raise schedule.unusable(remarks)
    return False, remarks


def _choose_version(
    b: Builder, part: Part, new: Sequence[Operation], done: SSAValue, original: Sequence[Operation]
) -> None:
    def take(moved: Sequence[Operation], *results: SSAValue) -> Sequence[SSAValue]:
        for op in moved:
            op.detach()
            b.insert(op)
        return results

    following = part.nest.roots[-1].next_op
    assert following is not None
    apart = _apart(b.before(following), part)
    (ran,) = b.branch(apart, lambda: take(new, done), lambda: [b.boolean(False)])
    b.branch(b.negate(ran), lambda: take(original))


def _part_to_skip(part: Part) -> list[Operation]:
    """The ops with effects, and those that follow from them."""
    found: list[Operation] = []
    for op in part.nest.roots:
        idle = is_pure(op) or type(op) in ALLOCATIONS
        if not idle or any(producer(value) in found for value in op.operands):
            found.append(op)
    later = (user for op in found for result in op.results for user in users(result))
    if any(user not in part.nest.positions for user in later):
        raise _UntestableError("a value that it computes is used after it")
    return found


def _apart(b: Builder, part: Part) -> SSAValue:
    """Whether no array that the part writes overlaps another."""
    nest, written, views = part.nest, set(), {}
    for op, access in nest.accesses.items():
        view = op.operands[access.writes]
        if not _is_fresh(access.array.root):
            views[access.array.name] = view
            written.update([access.array.name] * access.writes)
    pairs = [pair for pair in combinations(views, 2) if written.intersection(pair)]
    spans = {name: _span(b, part, name, views[name]) for pair in pairs for name in pair}
    ends = ((spans[x], spans[y]) for x, y in pairs)
    return b.all_of(
        [b.either(b.compare("sle", x[1], y[0]), b.compare("sle", y[1], x[0])) for x, y in ends]
    )


def _is_fresh(root: object) -> bool:
    """Whether the array is made in the function, and only ever subscripted."""
    op = producer(root) if isinstance(root, SSAValue) else None
    if op is None or type(op) not in (memref.AllocOp, *ALLOCATIONS):
        return False
    return all(user.name.endswith((".load", ".store", ".dealloc")) for user in users(op.results[0]))


def _span(b: Builder, part: Part, name: str, view: SSAValue) -> tuple[SSAValue, SSAValue]:
    """The addresses of the first row that is accessed, and of the end of the last."""
    assert isinstance(view.type, MemRefType)
    start, size = memrefs.address(b, view), ty.size_of(view.type.element_type)
    if not view.type.get_shape():
        return start, b.add(start, size)
    given = {name: value for value, name in part.nest.terms.parameters.items()}
    firsts, lasts = [], []
    for statement in part.scop.statements:
        for reference in (each for each in statement.references if each.array == name):
            rows = reference.relation.intersect_domain(statement.domain).range()
            rows = rows.project_out(_Dim.set, 1, rows.dim(_Dim.set) - 1).remove_divs()
            for piece in rows.coalesce().get_basic_sets():
                firsts.append(reduce(b.maximum, _bounds(b, piece, given, 1)))
                lasts.append(reduce(b.minimum, _bounds(b, piece, given, -1)))
    if not firsts:
        return start, start
    row = b.mul(_row_length(b, view), size)
    low, high = reduce(b.minimum, firsts), b.add(reduce(b.maximum, lasts), 1)
    return b.add(start, b.mul(low, row)), b.add(start, b.mul(high, row))


def _bounds(
    b: Builder, piece: isl.BasicSet, given: dict[str, SSAValue], sign: int
) -> list[SSAValue]:
    """The lower bounds of the set's one dimension, or with a `sign` of -1 its upper ones."""
    found = []
    for constraint in piece.get_constraints():
        factor = int(str(constraint.get_coefficient_val(_Dim.set, 0)))
        if factor * sign <= 0 and not (factor and constraint.is_equality()):
            continue
        towards = -1 if factor > 0 else 1
        total = b.index(towards * int(str(constraint.get_constant_val())))
        for name, k in constraint.get_coefficients_by_name(_Dim.param).items():
            if isinstance(name, str):
                total = b.add(total, b.mul(b.resize(given[name], ty.INDEX), towards * int(str(k))))
        found.append(floor_division(b, total, b.index(abs(factor))))
    if not found:
        raise _UntestableError("a subscript has no bound")
    return found


def _row_length(b: Builder, view: SSAValue) -> SSAValue:
    """In elements, of a view whose first subscript has the longest stride."""
    op, kind = producer(view), view.type
    assert isinstance(kind, MemRefType)
    if isinstance(op, memref.ReinterpretCastOp) and op.static_offsets.get_values() == (0,):
        strides = op.static_strides.get_values()
        if strides[0] == DYNAMIC_INDEX and len(strides) > 1 and strides[-1] == 1:
            return op.strides[0]
        if strides[0] == max(strides) and min(strides) > 0:
            return b.index(strides[0])
    elif isinstance(kind.layout, NoneAttr) and DYNAMIC_INDEX not in kind.get_shape()[1:]:
        return b.index(reduce(int.__mul__, kind.get_shape()[1:], 1))
    raise _UntestableError(f"the layout of '{view.name_hint}' is not one of rows")
