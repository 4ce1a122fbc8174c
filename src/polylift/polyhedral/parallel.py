"""Turn each loop whose iterations are proved independent into a parallel loop.

    affine.for i in [0, n):        ->        affine.parallel i in [0, n):
        y[i] = x[i]                              y[i] = x[i]

Needs: the function's `polylift.context` holds, and its array parameters do not overlap where one
is written. The loops of one GPU thread stay as they are. So does a loop that carries a scalar,
unless `reductions` is set and the order of combining cannot matter.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import islpy as isl
from xdsl.dialects import affine, func, memref
from xdsl.ir import Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import body, definer, terminator
from polylift.polyhedral.nest import ALLOCATIONS, Access, Array, LooseNest, Nest
from polylift.polyhedral.parts import find_parts
from polylift.polyhedral.quota import DEFAULT_OPERATIONS, QuotaError, quota
from polylift.transforms.parallel_loops import is_reduction, make_parallel


@dataclass(frozen=True)
class MarkParallel(FunctionPass):
    name = "mark-parallel"

    isl_quota: int = DEFAULT_OPERATIONS // 10  # for each loop
    reductions: bool = False

    def wants(self, function: Operation) -> bool:
        return symbols.KERNEL not in function.attributes

    def run(self, function: Operation) -> None:
        proved = []
        for nest in find_parts(function, kind=LooseNest)[0]:
            for loop in nest.positions:
                if not isinstance(loop, affine.ForOp) or not self._may_carry(loop):
                    continue
                try:
                    with quota(self.isl_quota):
                        if _is_parallel(nest, loop):
                            proved.append(loop)
                except QuotaError:
                    message = "this loop stays sequential: isl ran out of operations on it"
                    at.add_remark(function, "isl-quota", loop, message)
        for loop in proved:
            make_parallel(loop)

    def _may_carry(self, loop: Operation) -> bool:
        pairs = zip(body(loop).args[1:], terminator(body(loop)).operands, strict=True)
        return all(
            self.reductions
            and is_reduction(carried, following)
            and (ty.is_integer(carried.type) or "reassoc" in at.fast_math_flags(definer(following)))
            for carried, following in pairs
        )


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
