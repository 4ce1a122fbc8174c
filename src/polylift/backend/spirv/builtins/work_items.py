"""Where a work-item is in its launch: SPIR-V's built-in variables."""

from __future__ import annotations

from functools import cache

from polylift.backend.spirv import grammar, nodes
from polylift.backend.spirv.builtins.calls import Call, Table
from polylift.backend.spirv.nodes import I64, Node, Type

TABLE = Table()
_AXES = nodes.vector(I64, 3)
# Each variable's number, and the value along an axis that the launch lacks.
_BY_AXIS = {
    "num_groups": (24, 1),
    "local_size": (25, 1),
    "group_id": (26, 0),
    "local_id": (27, 0),
    "global_id": (28, 0),
    "global_size": (31, 1),
    "enqueued_local_size": (32, 1),
    "global_offset": (33, 0),
}
_WHOLE = {
    "local_linear_id": 29,
    "work_dim": 30,
    "global_linear_id": 34,
    "sub_group_size": 36,
    "max_sub_group_size": 37,
    "num_sub_groups": 38,
    "enqueued_num_sub_groups": 39,
    "sub_group_id": 40,
    "sub_group_local_id": 41,
} | {f"sub_group_{test}_mask": 4416 + i for i, test in enumerate(("eq", "ge", "gt", "le", "lt"))}


@cache
def variable(kind: str, t: Type) -> Node:
    number = _BY_AXIS[kind][0] if kind in _BY_AXIS else _WHOLE[kind]
    needs = ("GroupNonUniformBallot",) if number >= _WHOLE["sub_group_eq_mask"] else ()
    made = Node("Variable", nodes.pointer("input", t), [grammar.STORAGE_CLASSES["input"]], needs)
    return made.decorate("BuiltIn", number).decorate("Constant")


def is_index(node: Node) -> bool:
    """Whether it is a variable that tells the work-items of a group apart."""
    return any(node is variable(kind, _AXES) for kind in ("local_id", "global_id")) or any(
        node is variable(kind, I64) for kind in ("local_linear_id", "global_linear_id")
    )


@TABLE.named(f"get_({'|'.join(_BY_AXIS)})")
def _along_axis(call: Call, kind: str) -> Node:
    code, (_, beyond) = call.code, _BY_AXIS[kind]
    axes = code.scalars(code.let("Load", _AXES, variable(kind, _AXES)))
    return code.look_up(call.arguments[0], dict(enumerate(axes)), nodes.constant(I64, beyond))


@TABLE.named(f"get_({'|'.join(_WHOLE)})")
def _whole(call: Call, kind: str) -> Node:
    return call.code.let("Load", call.result, variable(kind, call.result))
