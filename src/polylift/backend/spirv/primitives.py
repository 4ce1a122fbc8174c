"""Write the IR's own ops for launch values, barriers, fences, atomics and pure functions."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation

from polylift.backend.spirv import builtins, nodes
from polylift.backend.spirv.builtins import (
    atomics,
    intrinsics,
)
from polylift.backend.spirv.builtins.calls import Call
from polylift.backend.spirv.code import Code
from polylift.backend.spirv.nodes import I64, VOID, InexpressibleError, Node, word
from polylift.backend.spirv.types import lowered
from polylift.ir import attributes as at
from polylift.ir import ops

_QUERIES = {
    "thread": "get_local_id",
    "block": "get_group_id",
    "block_size": "get_local_size",
    "grid_size": "get_num_groups",
}
_ORDERS = {
    "acquire": atomics.ACQUIRE,
    "release": atomics.RELEASE,
    "acq_rel": atomics.ACQUIRE_RELEASE,
    "seq_cst": atomics.SEQUENTIAL,
}
_UPDATES = ("add", "sub", "and", "or", "xor", "xchg", "min", "max")
_LOCAL_AND_GLOBAL = word(3)


def lower(code: Code, op: Operation, x: Sequence[Node]) -> list[Node]:
    kind, t = type(op), lowered(op.results[0].type) if op.results else VOID
    made: Node | None
    if kind is ops.Function:
        made = intrinsics.function(code, at.get_text(op, "callee"), x, t)
    elif kind is ops.LaunchValue:
        name, axis = _QUERIES[at.get_text(op, "kind")], word(at.get_number(op, "axis"))
        made = builtins.dispatch(Call(code, name, [axis], (), I64))
        made = made and code.resize(made, t, signed=False)
    elif kind is ops.Barrier:
        made = builtins.dispatch(Call(code, "barrier", [_LOCAL_AND_GLOBAL], (), t))
    elif kind is ops.Fence:
        within = word(1 if at.get_text(op, "scope") == "block" else 2)
        arguments = [_LOCAL_AND_GLOBAL, word(atomics.SEQUENTIAL), within]
        made = builtins.dispatch(Call(code, "atomic_work_item_fence", arguments, (), t))
    elif kind in (ops.Atomic, ops.VolatileLoad, ops.VolatileStore):
        made = _atomic(code, op, x, t)
    else:
        raise InexpressibleError(
            "a call through a pointer" if kind is ops.CallIndirect else op.name
        )
    return [made] if made and op.results else []


def _atomic(code: Code, op: Operation, x: Sequence[Node], t: nodes.Type) -> Node | None:
    order, kind = word(_ORDERS.get(at.get_text(op, "ordering"), 0)), at.get_text(op, "kind")
    moved = x[0].type if type(op) is ops.VolatileStore else t
    if type(op) is not ops.Atomic and (moved.bits < 32 or moved.space):
        # SPIR-V has no such atomics, and every device moves these in one piece.
        if type(op) is ops.VolatileLoad:
            return code.load(x[0], t, t.size, volatile=True)
        code.store(code.coerce(x[0], lowered(op.operands[0].type)), x[1], moved.size, volatile=True)
        return None
    if type(op) is ops.VolatileStore:
        return atomics.Access(code, x[1], order).apply("Store", x[0].type, x[0])
    access = atomics.Access(code, x[0], order)
    if type(op) is ops.VolatileLoad:
        return access.apply("Load", t)
    if kind == "cas":
        return access.swap_if(x[2], x[1])
    if (plain := kind.lstrip("uf")) not in _UPDATES:
        raise InexpressibleError(f"the atomic operation '{kind}'")
    return access.update(plain, t, kind[0] != "u", x[1])
