"""Turn each loop whose iterations are proved independent into a parallel loop.

    affine.for i in [0, n):        ->        affine.parallel i in [0, n):
        y[i] = x[i]                              y[i] = x[i]

Needs: the function's `polylift.context` holds, and its array parameters do not overlap where one
is written. A loop that carries a scalar stays as it is, and so do the loops of one GPU thread.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import islpy as isl
from xdsl.dialects import affine, func, memref
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    TensorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import definer, erase
from polylift.polyhedral.nest import ALLOCATIONS, Access, Array, LooseNest, Nest
from polylift.polyhedral.parts import find_parts
from polylift.polyhedral.quota import DEFAULT_OPERATIONS, QuotaError, quota


@dataclass(frozen=True)
class MarkParallel(FunctionPass):
    name = "mark-parallel"

    isl_quota: int = DEFAULT_OPERATIONS // 10  # for each loop

    def wants(self, function: Operation) -> bool:
        return symbols.KERNEL not in function.attributes

    def run(self, function: Operation) -> None:
        proved = []
        for nest in find_parts(function, kind=LooseNest)[0]:
            for loop in nest.positions:
                if not isinstance(loop, affine.ForOp) or loop.results:
                    continue
                try:
                    with quota(self.isl_quota):
                        if _is_parallel(nest, loop):
                            proved.append(loop)
                except QuotaError:
                    message = "this loop stays sequential: isl ran out of operations on it"
                    at.add_remark(function, "isl-quota", loop, message)
        for loop in proved:
            _make_parallel(loop)


def _is_parallel(nest: Nest, loop: Operation) -> bool:
    by_array: dict[Array, list[Access]] = {}
    for access in nest.accesses.values():
        if loop in access.scope.loops:
            by_array.setdefault(access.array, []).append(access)
    if len(by_array) > 1 and not all(map(_is_own_object, by_array)):
        return False
    if any(loop in nest.scopes[barrier].loops for barrier in nest.barriers):
        return False
    depth = len(nest.scopes[loop].counters)
    for accesses in by_array.values():
        if not any(access.writes for access in accesses):
            continue
        touched = [_footprint(nest, access, depth + 1) for access in accesses]
        written = [each for each, access in zip(touched, accesses, strict=True) if access.writes]
        pairs = reduce(isl.Map.union, written).apply_range(reduce(isl.Map.union, touched).reverse())
        for outer in range(depth):
            pairs = pairs.equate(isl.dim_type.in_, outer, isl.dim_type.out, outer)
        if not pairs.is_subset(isl.Map.identity(pairs.get_space())):
            return False
    return True


def _is_own_object(array: Array) -> bool:
    """A memref that was passed on or chosen may be any of the other arrays."""
    if not isinstance(array.root, SSAValue):
        return True
    return type(definer(array.root)) in (func.FuncOp, memref.AllocOp, ops.View, *ALLOCATIONS)


def _footprint(nest: Nest, access: Access, depth: int) -> isl.Map:
    """From the first `depth` counters to the elements that their iteration touches."""
    counters = access.scope.counters
    text = nest.text(f"[{', '.join(counters)}] -> {access.element()}", access.scope.constraints)
    relation = isl.Map(text).intersect_params(nest.context)
    return relation.project_out(isl.dim_type.in_, depth, len(counters) - depth)


def _make_parallel(loop: affine.ForOp) -> None:
    def group(size: int) -> Attribute:
        return DenseIntOrFPElementsAttr.from_list(TensorType(i32, [1]), [size])

    parallel = affine.ParallelOp.create(
        operands=loop.operands,
        properties={
            "reductions": ArrayAttr([]),
            "lowerBoundsMap": loop.lowerBoundMap,
            "lowerBoundsGroups": group(len(loop.lowerBoundMap.data.results)),
            "upperBoundsMap": loop.upperBoundMap,
            "upperBoundsGroups": group(len(loop.upperBoundMap.data.results)),
            "steps": ArrayAttr([IntegerAttr(loop.step.value.data, i64)]),
        },
        attributes=loop.attributes,
        location=loop.location,
        regions=[loop.detach_region(0)],
    )
    assert loop.parent is not None
    loop.parent.insert_op_before(parallel, loop)
    erase(loop)
