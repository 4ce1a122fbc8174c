"""Collect a worker's atomic additions in a table of its own, and apply each sum once.

A locked instruction takes tens of cycles, and far more when cores contend, as they do for the
bins of a histogram. The table mirrors lines of memory, so lanes that add to consecutive elements
do so as one vector. The runtime fills it, and applies it when the worker's part of the launch ends.

Needs: nothing in the kernel can see the delay. No result of an atomic is used, there is no fence
or volatile access, and no other access touches the same memory.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import llvm
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.cpu import abi
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import body, erase, walk
from polylift.transforms.overlap import can_separate, separate

_LINE, _SLOTS, _SPREAD = abi.SUM_LINE, 1 << 14, 10125  # of `polylift_sums` in runtime/abi.h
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
                op.properties[abi.DELAYED] = at.UNIT
                at.add_remark(
                    function, "atomics-combined", op, "each core sums these additions first"
                )


def _is_plain_sum(op: Operation) -> bool:
    relaxed = at.get_text(op, "ordering") == "monotonic" and op.results[0].first_use is None
    return (
        relaxed
        and at.get_text(op, "kind") in ("add", "fadd")
        and ty.bits(op.results[0].type) in (32, 64)
    )


@dataclass(frozen=True)
class DelayAtomics(abi.VariantPass):
    name = "delay-atomics"

    def run(self, function: Operation) -> None:
        if delayed := [op for op in walk(function) if abi.DELAYED in op.properties]:
            b = Builder(function).at_start(body(function))
            (table,) = b.call(symbols.RUNTIME_PREFIX + "sums", (), [ty.PTR])
            addends = b.allocate(_LINE, _LINE)
            for op in delayed:
                _add(b.before(op), table, addends, *op.operands)
                erase(op)


def _add(b: Builder, table: SSAValue, addends: SSAValue, first: SSAValue, value: SSAValue) -> None:
    """The value is a number, or a vector of at most a line."""
    t, address = value.type, b.reinterpret(first, ty.I64)
    is_real = ty.is_float(ty.element(t))
    kind = 1 + 2 * is_real + (ty.bits(ty.element(t)) == 64)
    region = b.add(b.div(address, _LINE * _SLOTS), kind)
    slot = b.both(b.add(b.div(address, _LINE), b.mul(region, _SPREAD)), _SLOTS - 1)
    within, tags = b.both(address, _LINE - 1), b.offset(table, _LINE * _SLOTS)

    def is_held(place: SSAValue, byte: SSAValue) -> SSAValue:
        tag = b.either(b.both(byte, -_LINE), kind)
        return b.compare("eq", b.load(b.offset(tags, place, ty.I64), ty.I64), tag)

    def hit() -> None:
        owed = b.offset(b.offset(table, b.mul(slot, _LINE)), within)
        b.store(b.add_numbers(b.load(owed, t), value), owed)

    def miss() -> None:
        b.store(value, addends)
        numbers = [b.constant(n, ty.I32) for n in (ty.lanes(t) or 1, kind)]
        b.call(symbols.RUNTIME_PREFIX + "add_later", [table, first, addends, *numbers])

    tests = [is_held(slot, address)]
    if ty.is_vector(t):
        last = ty.size_of(t) - 1
        tests.append(is_held(b.add(slot, b.div(b.add(within, last), _LINE)), b.add(address, last)))
    b.branch(b.all_of(tests), hit, miss, likely=True)
