"""Map the OpenCL built-ins that the CPU's library cannot define to the ops that CUDA's become.

A launch on the CPU has no global offset, and all its work-groups have one size.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

from xdsl.dialects import arith
from xdsl.ir import Attribute, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import producer

# Each query: the launch values to multiply, those to add, and its value beyond the third axis.
_QUERIES = {
    "get_local_id": ((), ("thread",), 0),
    "get_group_id": ((), ("block",), 0),
    "get_local_size": ((), ("block_size",), 1),
    "get_enqueued_local_size": ((), ("block_size",), 1),
    "get_num_groups": ((), ("grid_size",), 1),
    "get_global_id": (("block", "block_size"), ("thread",), 0),
    "get_global_size": (("grid_size", "block_size"), (), 1),
    "get_global_offset": ((), (), 0),
}
_LINEAR = {
    "get_global_linear_id": ("get_global_id", "get_global_size"),
    "get_local_linear_id": ("get_local_id", "get_local_size"),
}
_FENCES = ("mem_fence", "read_mem_fence", "write_mem_fence", "atomic_work_item_fence")
_LOCAL_FENCE, _GLOBAL_FENCE = 1, 2
_NEAR_SCOPES = (0, 1, 4)  # the work-item, the work-group and the sub-group
_CASTS = ("__polylift_cast", "__translate_sampler_initializer")
_MODULAR = (arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp)
_MOST_DEPTH = 12  # of an expression that is narrowed


def import_primitive(
    b: Builder, symbol: str, operands: Values, results: Sequence[Attribute]
) -> Values | None:
    """The call's results, or None if `symbol` is no primitive."""
    name = source_name(symbol)
    if symbol.startswith("_Z") and name in _QUERIES:
        return [_query(b, name, operands[0])]
    if name.startswith(_CASTS):
        return [b.apply(ops.OpaqueCast, operands, results[0])]
    if not symbol.startswith("_Z"):
        return None
    if name in _LINEAR:
        return [_linear(b, *_LINEAR[name])]
    if name == "get_work_dim":
        return [b.apply(ops.WorkDimensions, (), ty.I32)]
    if name in ("barrier", "work_group_barrier"):
        if len(operands) > 1 and not _within_group(operands[0], operands[1]):
            _fence(b, "device")
        return b.op(ops.Barrier).results
    if name in _FENCES:
        near = _within_group(operands[0], operands[2] if len(operands) > 2 else None)
        return _fence(b, "block" if near else "device")
    if name == "get_fence":
        return [_fence_for(b, operands[0])]
    return None


def source_name(symbol: str) -> str:
    mangled = re.match(r"_Z(\d+)", symbol)
    return symbol[mangled.end() :][: int(mangled[1])] if mangled else symbol


def _fence(b: Builder, scope: str) -> Values:
    return b.op(ops.Fence, (), (), {"scope": at.text(scope)}).results


def _within_group(flags: SSAValue, scope: SSAValue | None) -> bool:
    only_local = at.integer_value(flags) in (0, _LOCAL_FENCE)
    return only_local or (scope is not None and at.integer_value(scope) in _NEAR_SCOPES)


def _fence_for(b: Builder, pointer: SSAValue) -> SSAValue:
    local = b.reinterpret(b.apply(ops.ToSpace, [pointer], ty.pointer("local")), ty.I64)
    return b.select(b.compare("ne", local, 0), b.constant(_LOCAL_FENCE, ty.I32), _GLOBAL_FENCE)


def _linear(b: Builder, index: str, size: str) -> SSAValue:
    number = _query(b, index, b.constant(2, ty.I32))
    for axis in (b.constant(1, ty.I32), b.constant(0, ty.I32)):
        number = b.add(b.mul(number, _query(b, size, axis)), _query(b, index, axis))
    return number


def _query(b: Builder, name: str, dimension: SSAValue) -> SSAValue:
    factors, terms, beyond = _QUERIES[name]

    def read(axis: int, kind: str) -> SSAValue:
        properties = {"kind": at.text(kind), "axis": at.number(axis)}
        return b.resize(b.apply(ops.LaunchValue, (), ty.I32, properties), ty.I64, signed=False)

    result = b.constant(beyond, ty.I64)
    for axis in (2, 1, 0):
        if at.integer_value(dimension) in (None, axis):
            value = b.mul(*map(partial(read, axis), factors)) if factors else b.constant(0, ty.I64)
            for kind in terms:
                value = b.add(value, read(axis, kind))
            result = b.select(b.compare("eq", dimension, axis), value, result)
    return result


def narrowed(b: Builder, value: SSAValue) -> SSAValue | None:
    """The low 32 bits of a 64-bit expression over 32-bit values, computed in 32 bits.

    Work-item functions give `size_t`, which most kernels cut down to `int` at once. What is left
    is then the arithmetic that CUDA's indices have.
    """
    known: dict[SSAValue, bool] = {}

    def possible(x: SSAValue, depth: int) -> bool:
        op = producer(x)
        if op is None or depth > _MOST_DEPTH:
            return False
        if x not in known:
            if type(op) in _MODULAR or (type(op) is arith.ShLIOp and _is_small(op.operands[1])):
                known[x] = all(possible(operand, depth + 1) for operand in op.operands)
            elif type(op) in (arith.ExtSIOp, arith.ExtUIOp):
                known[x] = op.operands[0].type is ty.I32
            else:
                known[x] = at.integer_value(x) is not None
        return known[x]

    made: dict[SSAValue, SSAValue] = {}

    def build(x: SSAValue) -> SSAValue:
        op = producer(x)
        if x not in made and op and len(op.operands) == 2:
            made[x] = b.binary(type(op), *map(build, op.operands))  # type: ignore[arg-type]
        return made.get(x) or b.resize(x, ty.I32)

    return build(value) if possible(value, 0) else None


def _is_small(amount: SSAValue) -> bool:
    return at.integer_value(amount) in range(32)
