"""The shared memory through which the lanes of an emulated warp pass values."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from polylift.analysis.synchronisation import WARP_SIZE
from polylift.gpu.variables import add_variable
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import (
    body,
    parent,
)


class Why(IntEnum):
    """What a thread has stopped for."""

    EXIT = 0
    BARRIER = 1
    POLL = 2  # for nothing but to let the others run
    STEP = 3  # for the lanes that are behind it
    SHUFFLE = 4  # this and the rest: for the member lanes to do the same
    BALLOT = 5
    MATCH_ANY = 6
    SYNC_WARP = 7


def why_of(op: Operation) -> Why | None:
    if type(op) is ops.Warp:
        kind = at.get_text(op, "kind")
        return Why.STEP if kind == "active_mask" else Why[kind.upper()]
    if at.get_text(op, "callee") == symbols.EXIT:
        return Why.EXIT
    return Why.BARRIER if type(op) is ops.Barrier else None


def _launch_values(b: Builder, kind: str) -> list[SSAValue]:
    return [b.launch_value(kind, axis) for axis in range(3)]


def thread_number(b: Builder) -> SSAValue:
    (x, y, z), (width, height, _) = _launch_values(b, "thread"), _launch_values(b, "block_size")
    return b.add(b.mul(b.add(b.mul(z, height), y), width), x)


class Mailboxes:
    """Arrays of one kernel, each made when it is first named. Most have a word for each thread."""

    def __init__(self, b: Builder) -> None:
        self._b, self._kernel, self._module = b, b.function, parent(b.function)
        self._arrays: set[str] = set()
        b.at_start(body(b.function))
        width, height, depth = _launch_values(b, "block_size")
        self.thread = thread_number(b)
        self.first = b.both(self.thread, -WARP_SIZE)  # thread of this warp
        self.lanes = b.minimum(b.sub(b.mul(b.mul(width, height), depth), self.first), WARP_SIZE)

    def entry(self, array: str, index: SSAValue | int) -> SSAValue:
        name = f"{symbols.name_of(self._kernel)}.{array}"
        if array not in self._arrays:
            self._arrays.add(array)
            most = at.get_number(self._kernel, symbols.MAX_THREADS, symbols.MOST_THREADS[0])
            count = 2 if array == "rounds" else -(-most // WARP_SIZE) * WARP_SIZE
            add_variable(self._module, name, "shared", 4 * count)
        return self._b.offset(self._b.address_of(name), index, ty.I32)

    def get(self, array: str, index: SSAValue | int) -> SSAValue:
        # Volatile, or PoCL 7.1 may load it again after later barriers and stores.
        return self._b.apply(ops.VolatileLoad, [self.entry(array, index)], ty.I32)

    def set(self, array: str, index: SSAValue | int, value: SSAValue) -> None:
        self._b.store(self._b.resize(value, ty.I32), self.entry(array, index))

    def publish(self, array: str, value: SSAValue) -> None:
        self.set(array, self.thread, value)

    def offer(self, op: Operation, operands: Values) -> None:
        b, why = self._b, why_of(op)
        if why in (Why.SHUFFLE, Why.BALLOT, Why.MATCH_ANY):
            self.publish("values", operands[1])
        if why is Why.MATCH_ANY:
            self.publish("high_values", b.binary(arith.ShRUIOp, operands[1], 32))

    def lanes_where(self, test: Callable[[SSAValue], SSAValue]) -> SSAValue:
        """`test` takes the number of a thread of this warp."""
        b, zero = self._b, self._b.constant(0, ty.I32)

        def turn(lane: SSAValue, found: SSAValue) -> Values:
            bit = b.resize(test(b.add(self.first, lane)), ty.I32, signed=False)
            return [b.either(found, b.binary(arith.ShLIOp, bit, b.both(lane, WARP_SIZE - 1)))]

        return b.counted_loop(zero, self.lanes, 1, turn, [zero])[0]

    def result(self, why: Why, partners: SSAValue, source: SSAValue) -> SSAValue:
        b = self._b
        if why is Why.SHUFFLE:
            return self.get("values", b.add(self.first, b.both(source, WARP_SIZE - 1)))
        if why is Why.BALLOT:
            found = self.lanes_where(lambda other: b.compare("ne", self.get("values", other), 0))
        elif why is Why.MATCH_ANY:
            own = {array: self.get(array, self.thread) for array in ("values", "high_values")}
            found = self.lanes_where(
                lambda other: b.all_of([b.compare("eq", self.get(a, other), own[a]) for a in own])
            )
        else:
            return partners
        return b.both(found, partners)
