"""Map the OpenCL built-ins that the CPU's library cannot define to the ops that CUDA's become.

A launch on the CPU has no global offset, and all its work-groups have one size.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.ir import Attribute, SSAValue

from polylift.frontend.mangling import source_name
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import producer
from polylift.ir.work_items import work_item_value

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
    if symbol.startswith("_Z") and (found := work_item_value(b, name, operands)):
        return [found]
    if name.startswith(_CASTS):
        return [b.apply(ops.OpaqueCast, operands, results[0])]
    if not symbol.startswith("_Z"):
        return None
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


def _fence(b: Builder, scope: str) -> Values:
    return b.op(ops.Fence, (), (), {"scope": at.text(scope)}).results


def _within_group(flags: SSAValue, scope: SSAValue | None) -> bool:
    only_local = at.integer_value(flags) in (0, _LOCAL_FENCE)
    return only_local or (scope is not None and at.integer_value(scope) in _NEAR_SCOPES)


def _fence_for(b: Builder, pointer: SSAValue) -> SSAValue:
    local = b.reinterpret(b.apply(ops.ToSpace, [pointer], ty.pointer("local")), ty.I64)
    return b.select(b.compare("ne", local, 0), b.constant(_LOCAL_FENCE, ty.I32), _GLOBAL_FENCE)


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
