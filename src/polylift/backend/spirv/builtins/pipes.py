"""Pipes. Clang has added each packet's size and alignment to the arguments."""

from __future__ import annotations

from polylift.backend.spirv import nodes
from polylift.backend.spirv.builtins.atomics import scope
from polylift.backend.spirv.builtins.calls import Call, Table
from polylift.backend.spirv.nodes import BOOL, Node

TABLE = Table()
_GROUP = "__(?:(work_group|sub_group)_)?"


@TABLE.named("__(read|write)_pipe_([24])")
def _move(call: Call, direction: str, count: str) -> Node:
    code, packet = call.code, nodes.pointer("generic", nodes.I8)
    operands = [code.coerce(x, packet) if x.type.space else x for x in call.arguments]
    return code.let(
        "Reserved" * (count == "4") + f"{direction.title()}Pipe", call.result, *operands
    )


@TABLE.named(f"{_GROUP}reserve_(read|write)_pipe")
def _reserve(call: Call, group: str | None, direction: str) -> Node:
    op = "Group" * bool(group) + f"Reserve{direction.title()}PipePackets"
    return call.code.let(op, call.result, *([scope(group)] if group else []), *call.arguments)


@TABLE.named(f"{_GROUP}commit_(read|write)_pipe")
def _commit(call: Call, group: str | None, direction: str) -> None:
    op = "Group" * bool(group) + f"Commit{direction.title()}Pipe"
    call.code.do(op, *([scope(group)] if group else []), *call.arguments)


@TABLE.named("__get_pipe_(num|max)_packets_[rw]o")
def _count(call: Call, kind: str) -> Node:
    return call.code.let(f"Get{kind.title()}PipePackets", call.result, *call.arguments)


@TABLE.named("is_valid_reserve_id")
def _is_valid(call: Call) -> Node:
    return call.code.let("IsValidReserveId", BOOL, *call.arguments)


@TABLE.named("__polylift_null_reserve_id")
def _no_reservation(call: Call) -> Node:
    return nodes.null(call.result)
