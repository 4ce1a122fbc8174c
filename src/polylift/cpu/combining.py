"""Collect a worker's atomic additions in a small table, and apply each sum once.

A locked instruction takes tens of cycles, and far more when cores contend, as they do for the
bins of a histogram. The table is direct-mapped by address; an entry is applied when another
needs its place, and when the worker's range of blocks ends.

Needs: nothing in the kernel can see the delay. No result of an atomic is used, there is no fence
or volatile access, and no other access touches the same memory.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith, llvm
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.analysis import effects
from polylift.cpu import abi
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import body, erase, terminator, walk
from polylift.transforms.overlap import can_separate, separate

_ENTRIES = 1024
_DELAYED = "polylift.delayed"
_HARMLESS = effects.REMOVABLE | {llvm.StoreOp, ops.Barrier, ops.Warp, ops.Atomic}


def _shared_atomics(function: Operation) -> list[Operation]:
    return [op for op in walk(function) if type(op) is ops.Atomic and "scope" not in op.properties]


@dataclass(frozen=True)
class ChooseDelayedAtomics(abi.VariantPass):
    """Runs before vectorisation, while the objects that addresses lie in can still be seen."""

    name = "choose-delayed-atomics"

    def run(self, function: Operation) -> None:
        atomics, inner = _shared_atomics(function), walk(function)[1:-1]
        if symbols.MAY_ASSUME not in function.attributes or not all(map(_is_plain_sum, atomics)):
            return
        if any(type(op) not in _HARMLESS for op in inner):
            return
        launch = body(function).args[-3]
        others = {
            effects.roots(pointer)
            for op in inner
            if (pointer := effects.address(op)) and op not in atomics
            if effects.base(pointer) is not launch
        }
        for op in atomics:
            own = effects.roots(op.operands[0])
            if all(can_separate(function, own, other) for other in others):
                for other in others:
                    separate(function, own, other)
                op.properties[_DELAYED] = at.UNIT
                at.add_remark(
                    function, "atomics-combined", op, "each core sums these additions first"
                )


def _is_plain_sum(op: Operation) -> bool:
    relaxed = at.get_text(op, "ordering") == "monotonic" and op.results[0].first_use is None
    return (
        relaxed and at.get_text(op, "kind") in ("add", "fadd") and ty.bits(op.results[0].type) >= 32
    )


@dataclass(frozen=True)
class DelayAtomics(abi.VariantPass):
    name = "delay-atomics"

    def run(self, function: Operation) -> None:
        b, tables = Builder(function), dict[Attribute, _Table]()
        for op in _shared_atomics(function):
            if op.properties.pop(_DELAYED, None):
                t = op.results[0].type
                if t not in tables:
                    tables[t] = _Table(b, op)
                tables[t].add(op)


class _Table:
    """Each entry is an address, null if the entry is free, and the sum that is owed to it."""

    def __init__(self, b: Builder, model: Operation) -> None:
        self._b, self._type, self._properties = b, model.results[0].type, dict(model.properties)
        entry, start = body(b.function), b.constant(0, ty.I64)
        self._memory = b.at_start(entry).allocate(16 * _ENTRIES, 64)
        b.counted_loop(start, _ENTRIES, 1, lambda i: b.store(start, self._entry(i)).results)
        b.before(terminator(entry))
        b.counted_loop(start, _ENTRIES, 1, lambda i: self._apply(self._entry(i)))

    def _entry(self, number: SSAValue) -> SSAValue:
        return self._b.offset(self._memory, number, 16)

    def _apply(self, entry: SSAValue) -> None:
        b = self._b
        owner = b.load(entry, ty.I64)

        def pay() -> None:
            operands = [b.reinterpret(owner, ty.PTR), b.load(b.offset(entry, 8), self._type)]
            b.op(ops.Atomic, operands, [self._type], self._properties)

        b.branch(b.compare("ne", owner, 0), pay)

    def add(self, op: Operation) -> None:
        b, (pointer, value) = self._b.before(op), op.operands
        owner = b.reinterpret(pointer, ty.I64)
        entry = self._entry(b.both(b.div(owner, ty.size_of(self._type)), _ENTRIES - 1))
        owed = b.offset(entry, 8)

        def hit() -> None:
            old, real = b.load(owed, self._type), ty.is_float(self._type)
            b.store(b.real(arith.AddfOp, old, value) if real else b.add(old, value), owed)

        def miss() -> None:
            self._apply(entry)
            b.store(owner, entry)
            b.store(value, owed)

        b.branch(b.compare("eq", b.load(entry, ty.I64), owner), hit, miss, likely=True)
        erase(op)
