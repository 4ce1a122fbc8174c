"""What a work-group or a sub-group does together: collectives and asynchronous copies."""

from __future__ import annotations

from polylift.backend.spirv import nodes
from polylift.backend.spirv.builtins.atomics import scope
from polylift.backend.spirv.builtins.calls import Call, Table
from polylift.backend.spirv.nodes import BOOL, EVENT, I64, Node, Operand, Type

TABLE = Table()
_GROUP = "(work_group|sub_group)"
_OPERATIONS = {"reduce": 0, "scan_inclusive": 1, "scan_exclusive": 2, "clustered_reduce": 3}
_OPERATION = f"({'|'.join(_OPERATIONS)})"
# After `sub_group_`: the instruction, its capability, and whether it gives a boolean.
_NON_UNIFORM = {
    "elect": ("Elect", "", True),
    "non_uniform_all": ("All", "Vote", True),
    "non_uniform_any": ("Any", "Vote", True),
    "non_uniform_all_equal": ("AllEqual", "Vote", True),
    "broadcast_first": ("BroadcastFirst", "Ballot", False),
    "ballot": ("Ballot", "Ballot", False),
    "inverse_ballot": ("InverseBallot", "Ballot", True),
    "ballot_bit_extract": ("BallotBitExtract", "Ballot", True),
    "ballot_find_lsb": ("BallotFindLSB", "Ballot", False),
    "ballot_find_msb": ("BallotFindMSB", "Ballot", False),
    "non_uniform_broadcast": ("Broadcast", "Ballot", False),
    "shuffle": ("Shuffle", "Shuffle", False),
    "shuffle_xor": ("ShuffleXor", "Shuffle", False),
    "shuffle_up": ("ShuffleUp", "ShuffleRelative", False),
    "shuffle_down": ("ShuffleDown", "ShuffleRelative", False),
}


def _truth(call: Call) -> Node:
    return call.code.compare("INotEqual", call.arguments[0], 0)


def _combiner(call: Call, kind: str) -> str:
    if call.result.is_float:
        return "F" + kind.title()
    return ("I" if kind in ("add", "mul") else "US"[call.signed()]) + kind.title()


@TABLE.named(f"{_GROUP}_(all|any)")
def _vote(call: Call, group: str, kind: str) -> Node:
    holds = call.code.let("Group" + kind.title(), BOOL, scope(group), _truth(call))
    return call.code.from_truth(holds.needing("Groups"), call.result)


@TABLE.named(f"{_GROUP}_broadcast")
def _broadcast(call: Call, group: str) -> Node:
    code, (value, *source) = call.code, call.arguments
    made = code.let("GroupBroadcast", call.result, scope(group), value, code.vector(source))
    return made.needing("Groups")


@TABLE.named(f"{_GROUP}_(reduce|scan_inclusive|scan_exclusive)_(add|min|max)")
def _combine(call: Call, group: str, operation: str, kind: str) -> Node:
    operands = scope(group), _OPERATIONS[operation], call.arguments[0]
    return call.code.let("Group" + _combiner(call, kind), call.result, *operands).needing("Groups")


def _non_uniform(call: Call, name: str, capability: str, t: Type, *operands: Operand) -> Node:
    made = call.code.let("GroupNonUniform" + name, t, scope("sub_group"), *operands)
    made.needing("GroupNonUniform" + capability)
    return call.code.from_truth(made, call.result) if t is BOOL else made


@TABLE.named(f"sub_group_({'|'.join(_NON_UNIFORM)})")
def _among_active(call: Call, kind: str) -> Node:
    name, capability, is_test = _NON_UNIFORM[kind]
    operands = [_truth(call)] if name in ("All", "Any", "Ballot") else call.arguments
    if name == "Broadcast" and operands[1].number is None:
        # Before version 1.5 it takes only a constant, and few drivers load that version.
        code, (value, source) = call.code, operands
        lanes = [
            _non_uniform(call, "Shuffle", "Shuffle", lane.type, lane, source)
            for lane in code.scalars(value)
        ]
        return code.vector(lanes)
    return _non_uniform(call, name, capability, BOOL if is_test else call.result, *operands)


@TABLE.named("sub_group_ballot_(bit_count|inclusive_scan|exclusive_scan)")
def _count(call: Call, kind: str) -> Node:
    operation = ("bit_count", "inclusive_scan", "exclusive_scan").index(kind)
    return _non_uniform(call, "BallotBitCount", "Ballot", call.result, operation, *call.arguments)


@TABLE.named(f"sub_group_(?:non_uniform_)?{_OPERATION}_(logical_)?(add|mul|min|max|and|or|xor)")
def _combine_active(call: Call, operation: str, logical: str | None, kind: str) -> Node:
    value, *cluster = call.arguments
    name = "Bitwise" + kind.title() if kind in ("and", "or", "xor") else _combiner(call, kind)
    if logical:
        name, value = "Logical" + kind.title(), _truth(call)
    capability = "Clustered" if cluster else "Arithmetic"
    return _non_uniform(call, name, capability, value.type, _OPERATIONS[operation], value, *cluster)


@TABLE.named("async_work_group(?:_strided)?_copy")
def _copy(call: Call) -> Node:
    count, *stride, event = call.arguments[2:]
    ends, step = (call.pointer(0), call.pointer(1)), stride or [nodes.constant(I64, 1)]
    return call.code.let("GroupAsyncCopy", EVENT, scope("work_group"), *ends, count, *step, event)


@TABLE.named("wait_group_events")
def _wait(call: Call) -> None:
    count, events = call.arguments
    call.code.do(
        "GroupWaitEvents", scope("work_group"), count, call.code.pointing_at(events, EVENT)
    )
