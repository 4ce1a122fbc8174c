"""Barriers, fences, and both families of atomic functions.

An order, a scope or a set of fence flags need not be a constant; then it is translated by selects.
"""

from __future__ import annotations

from polylift.backend.spirv import grammar, nodes
from polylift.backend.spirv.builtins.calls import Call, Table
from polylift.backend.spirv.code import Code
from polylift.backend.spirv.nodes import BOOL, VOID, InexpressibleError, Node, Type, word

TABLE = Table()
# OpenCL's values of memory_order, and SPIR-V's semantics for each.
RELAXED, ACQUIRE, RELEASE, ACQUIRE_RELEASE, SEQUENTIAL = 0, 2, 3, 4, 5
_SEMANTICS = {RELAXED: 0, ACQUIRE: 0x2, RELEASE: 0x4, ACQUIRE_RELEASE: 0x8, SEQUENTIAL: 0x10}
_WHEN_READING = {RELEASE: RELAXED, ACQUIRE_RELEASE: ACQUIRE}
_WHEN_WRITING = {ACQUIRE: RELAXED, ACQUIRE_RELEASE: RELEASE}
_SCOPES = ("work_item", "work_group", "device", "all_devices", "sub_group")  # memory_scope's
_MEMORIES = {"local": 0x100, "global": 0x200, "generic": 0x300}
_UPDATES = {
    "add": "IAdd",
    "sub": "ISub",
    "and": "And",
    "or": "Or",
    "xor": "Xor",
    "xchg": "Exchange",
    "inc": "IIncrement",
    "dec": "IDecrement",
}


def scope(name: str) -> Node:
    return word(grammar.SCOPES[name])


def _given_scope(code: Code, given: Node) -> Node:
    return code.look_up(given, dict(enumerate(map(scope, _SCOPES))), scope("device"))


def _fence_semantics(code: Code, flags: Node, order: Node) -> Node:
    if flags.number is not None:
        memories = (flags.number & 3) << 8 | (flags.number & 4) << 9
        table = {key: word(bits | memories) for key, bits in _SEMANTICS.items()}
        return code.look_up(order, table, table[SEQUENTIAL]) if memories else word(0)
    choices = {n: _fence_semantics(code, word(n), order) for n in range(8)}
    return code.look_up(flags, choices, choices[7])


@TABLE.named("(?:(work_group|sub_group)_)?barrier")
def _barrier(call: Call, group: str | None) -> None:
    code, (flags, *given), who = call.code, call.arguments, scope(group or "work_group")
    semantics = _fence_semantics(code, flags, word(SEQUENTIAL))
    code.do("ControlBarrier", who, _given_scope(code, given[0]) if given else who, semantics)


@TABLE.named("(read_|write_|)mem_fence")
def _fence(call: Call, kind: str) -> None:
    order = word({"read_": ACQUIRE, "write_": RELEASE, "": ACQUIRE_RELEASE}[kind])
    semantics = _fence_semantics(call.code, call.arguments[0], order)
    call.code.do("MemoryBarrier", scope("work_group"), semantics)


@TABLE.named("atomic_work_item_fence")
def _scoped_fence(call: Call) -> None:
    code, (flags, order, given) = call.code, call.arguments
    code.do("MemoryBarrier", _given_scope(code, given), _fence_semantics(code, flags, order))


@TABLE.named("get_fence")
def _fence_for(call: Call) -> Node:
    code, address = call.code, call.arguments[0]
    if address.type.space != "generic":
        return word(1 if address.type.space == "local" else 2)
    semantics = code.let("GenericPtrMemSemantics", call.result, code.pointing_at(address, nodes.I8))
    return code.binary("BitwiseAnd", code.binary("ShiftRightLogical", semantics, 8), 3)


class Access:
    """An atomic object, with the scope and the order of one access to it."""

    def __init__(self, code: Code, address: Node, order: Node, within: Node | None = None) -> None:
        self._code, self._address, self._order = code, address, order
        self._scope = within or scope("work_group" if address.type.space == "local" else "device")

    def _semantics(self, order: Node, weaker: dict[int, int]) -> Node:
        memories = _MEMORIES.get(self._address.type.space, 0)
        table = {}
        for key in _SEMANTICS:
            bits = _SEMANTICS[weaker.get(key, key)]
            table[key] = word(bits and bits | memories)
        return self._code.look_up(order, table, table[SEQUENTIAL])

    def apply(self, name: str, t: Type, *operands: Node) -> Node:
        """`t` is the object's type."""
        if t.op not in ("TypeInt", "TypeFloat") or t.bits < 32:
            raise InexpressibleError("an atomic operation on this type")
        code, writes = self._code, name in ("Store", "FlagClear")
        weaker = _WHEN_WRITING if writes else _WHEN_READING if name == "Load" else {}
        front = (
            code.pointing_at(self._address, t),
            self._scope,
            self._semantics(self._order, weaker),
        )
        if writes:
            made = code.do("Atomic" + name, *front, *operands)
        else:
            made = code.let("Atomic" + name, BOOL if "Flag" in name else t, *front, *operands)
        return made.needing("Int64Atomics") if t.bits == 64 else made

    def update(self, kind: str, t: Type, signed: bool, *operands: Node) -> Node:
        if not t.is_float or kind == "xchg":
            name = _UPDATES.get(kind) or "US"[signed] + kind.title()
            return self.apply(name, t, *operands)
        if kind == "sub":
            kind, operands = "add", (self._code.let("FNegate", t, *operands),)
        family, extension = ("Add", "add") if kind == "add" else ("MinMax", "min_max")
        return self.apply(f"F{kind.title()}EXT", t, *operands).needing(
            f"AtomicFloat{t.bits}{family}EXT", f"SPV_EXT_shader_atomic_float_{extension}"
        )

    def swap_if(self, expected: Node, wanted: Node, failure: Node | None = None) -> Node:
        """Gives the old value as an integer."""
        code, t = self._code, nodes.integer(wanted.type.bits)
        otherwise = self._semantics(failure or self._order, _WHEN_READING)
        values = code.reinterpret(wanted, t), code.reinterpret(expected, t)
        return self.apply("CompareExchange", t, otherwise, *values)


@TABLE.named("atom(?:ic)?_(add|sub|xchg|inc|dec|min|max|and|or|xor|cmpxchg)")
def _relaxed(call: Call, kind: str) -> Node:
    address, *values = call.arguments
    access = Access(call.code, address, word(RELAXED))
    if kind == "cmpxchg":
        return access.swap_if(*values)
    return access.update(kind, call.result, call.signed(), *values)


def _access(call: Call, order_at: int, scope_at: int) -> Access:
    code, x = call.code, call.arguments
    order = x[order_at] if len(x) > order_at else word(SEQUENTIAL)
    return Access(code, x[0], order, _given_scope(code, x[scope_at]) if x[scope_at:] else None)


@TABLE.named("atomic_init")
def _initialise(call: Call) -> None:
    address, value = call.arguments
    call.code.store(value, address, value.type.size)


@TABLE.named("atomic_load(?:_explicit)?")
def _load(call: Call) -> Node:
    return _access(call, 1, 2).apply("Load", call.result)


@TABLE.named("atomic_store(?:_explicit)?")
def _store(call: Call) -> None:
    _access(call, 2, 3).apply("Store", call.arguments[1].type, call.arguments[1])


@TABLE.named("atomic_(?:exchange|fetch_(add|sub|min|max|and|or|xor))(?:_explicit)?")
def _update(call: Call, kind: str | None) -> Node:
    return _access(call, 2, 3).update(kind or "xchg", call.result, call.signed(), call.arguments[1])


@TABLE.named("atomic_compare_exchange_(?:strong|weak)(?:_explicit)?")
def _compare_exchange(call: Call) -> Node:
    code, (_, holder, wanted, *orders) = call.code, call.arguments
    t = nodes.integer(wanted.type.bits)
    expected = code.load(holder, t, t.size)
    seen = _access(call, 3, 5).swap_if(expected, wanted, orders[1] if orders else None)
    failed = code.compare("INotEqual", seen, expected)
    code.branch(failed, lambda: code.store(seen, holder, t.size))
    return code.let("LogicalNot", BOOL, failed)


@TABLE.named("atomic_flag_(?:test_and_set|clear)(?:_explicit)?")
def _flag(call: Call) -> Node:
    name = "FlagClear" if call.result is VOID else "FlagTestAndSet"
    return _access(call, 1, 2).apply(name, nodes.I32)
