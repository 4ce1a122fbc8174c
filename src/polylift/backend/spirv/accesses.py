"""Find the loads and stores that were one vector in the source, so that they are again.

    a = load p (aligned to 8); b = load p + 4    ->    a, b = load p as two lanes

A run is joined only if nothing else touches memory in between, and its first access is aligned for
the whole.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import func, llvm
from xdsl.ir import Operation, SSAValue

from polylift.backend.spirv.types import is_odd
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.structure import made_by

_TOUCH_MEMORY = (llvm.LoadOp, llvm.StoreOp, ops.VolatileLoad, ops.Atomic, func.CallOp)


def joined(statements: Sequence[Operation]) -> dict[Operation, Sequence[Operation]]:
    """For each access of a run, the run."""
    order = [op for op in statements if type(op) in _TOUCH_MEMORY or op.regions or not op.results]
    runs: dict[Operation, Sequence[Operation]] = {}
    for start, op in enumerate(order):
        if op in runs or type(op) not in (llvm.LoadOp, llvm.StoreOp):
            continue
        t = _moved(op).type
        if not (ty.is_float(t) or ty.is_integer(t)) or is_odd(t) or ty.bits(t) == 1:
            continue
        size, (base, offset), count = ty.size_of(t), _place(op), 0
        for other in order[start : start + min(16, at.get_number(op, "alignment") // size)]:
            same = type(other) is type(op) and _moved(other).type == t
            if not same or _place(other) != (base, offset + count * size):
                break
            count += 1
        if count > 1:
            # A driver may touch the padding of three lanes, which only a load can afford.
            if count != 3 or type(op) is llvm.StoreOp:
                count = 1 << count.bit_length() - 1
            run = order[start : start + count]
            runs.update(dict.fromkeys(run, run))
    return runs


def _moved(op: Operation) -> SSAValue:
    return op.results[0] if op.results else op.operands[0]


def _place(op: Operation) -> tuple[SSAValue, int]:
    address, offset = op.operands[-1], 0
    while (step := made_by(address, llvm.GEPOp)) and (n := at.integer_value(step.operands[1])):
        address, offset = step.operands[0], offset + n * ty.size_of(step.properties["elem_type"])
    return address, offset
