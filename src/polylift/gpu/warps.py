"""Give a device with only work-groups CUDA's warps of 32, and its barriers after early returns.

OpenCL's sub-groups have any size, and its barrier needs every work-item at one place. So a warp's
lanes meet in shared memory, in one of two ways:

- Where the whole block takes the same path, a barrier stays one, and a warp operation is a store,
  a barrier and loads.
- From the first statement in which threads may part before they synchronise, they run in rounds.
  Each goes on until it must wait, and says why. After a barrier, each sees whether it may go on.

Volatile accesses to shared memory keep a warp's lanes in step, as old code expects, and a loop that
waits for another thread lets a round pass in each turn.

Needs: `inline-collectives` and `make-portable`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.analysis import effects
from polylift.analysis.synchronisation import WARP_SIZE, waiting_loops
from polylift.gpu.divergent_barriers import AcrossBlock
from polylift.gpu.resumption import RUNNING, STOPPED, Resumable, Slot
from polylift.gpu.variables import add_variable
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import (
    LOOPS,
    blocks,
    body,
    contains,
    erase,
    functions,
    inline_block,
    parent,
    replace,
    statements,
    terminator,
    walk,
)
from polylift.transforms.simplify import simplify


class Why(IntEnum):
    """What a thread has stopped for. Its status is this, and its site's number above it."""

    EXIT = 0
    BARRIER = 1
    POLL = 2  # for nothing but to let the others run
    STEP = 3  # for the lanes that are behind it
    SHUFFLE = 4  # this and the rest: for the member lanes to do the same
    BALLOT = 5
    MATCH_ANY = 6
    SYNC_WARP = 7


_STATUSES = len(Why)  # of each site


@dataclass(frozen=True)
class EmulateWarps(ModulePass):
    name = "emulate-warps"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in symbols.kernels(op):
            _Emulation(kernel).run()
        for function in functions(op):
            b = Builder(function)
            for inner in walk(function):
                if type(inner) is ops.LaneId:
                    replace(inner, [b.before(inner).both(_thread_number(b), WARP_SIZE - 1)])


def _launch_values(b: Builder, kind: str) -> list[SSAValue]:
    return [
        b.apply(ops.LaunchValue, (), ty.I32, {"kind": at.text(kind), "axis": at.number(axis)})
        for axis in range(3)
    ]


def _thread_number(b: Builder) -> SSAValue:
    (x, y, z), (width, height, _) = _launch_values(b, "thread"), _launch_values(b, "block_size")
    return b.add(b.mul(b.add(b.mul(z, height), y), width), x)


def _why(op: Operation) -> Why | None:
    if type(op) is ops.Warp:
        kind = at.get_text(op, "kind")
        return Why.STEP if kind == "active_mask" else Why[kind.upper()]
    if at.get_text(op, "callee") == symbols.EXIT:
        return Why.EXIT
    return Why.BARRIER if type(op) is ops.Barrier else None


class _Emulation:
    def __init__(self, kernel: Operation) -> None:
        self._kernel, self._b, self._module = kernel, Builder(kernel), parent(kernel)
        self._arrays: set[str] = set()

    def run(self) -> None:
        kernel, b = self._kernel, self._b
        self._mark_waits()
        sites = [op for op in walk(kernel) if _why(op) is not None]
        if all(_why(op) is Why.EXIT for op in sites):
            return
        shapes, top = AcrossBlock(body(kernel), {}), statements(body(kernel))
        parted = [op for op in sites if _is_apart(op, kernel, shapes.is_divergent)]
        rest = top[top.index(_around(parted[0], kernel)[-1]) :] if parted else []
        b.at_start(body(kernel))
        width, height, depth = _launch_values(b, "block_size")
        self._thread = _thread_number(b)
        self._first = b.both(self._thread, -WARP_SIZE)
        self._lanes = b.minimum(b.sub(b.mul(b.mul(width, height), depth), self._first), WARP_SIZE)
        for op in sites:
            if type(op) is ops.Warp and _around(op, kernel)[-1] not in rest:
                replace(op, self._together(op))
        if rest:
            message = "threads may part before they synchronise here, so they run in rounds"
            at.add_remark(kernel, "rounds", parted[0], message)
            self._in_rounds(b.before(rest[0]).op(ops.Barrier))
        simplify(kernel, hoist=False)

    def _mark_waits(self) -> None:
        kernel, b = self._kernel, self._b
        variables = symbols.globals_of(self._module)
        waiting = dict.fromkeys(loop for loop, _ in waiting_loops(kernel))

        def may_be_shared(op: Operation) -> bool:
            return any(
                root.kind in ("shared", "unknown")
                or (root.identity in variables and _is_shared(variables[str(root.identity)]))
                for root in effects.roots(op.operands[-1])
            )

        def mark(before: Operation, kind: str, results: int) -> None:
            b.before(before).op(ops.Warp, (), [ty.I32] * results, {"kind": at.text(kind)})

        for op in walk(kernel):
            is_volatile = type(op) in (ops.VolatileLoad, ops.VolatileStore)
            is_step = is_volatile and not at.get_text(op, "ordering") and may_be_shared(op)
            if is_step and not any(contains(loop, op) for loop in waiting):
                mark(op, "active_mask", 1)
        for op in walk(kernel):
            if op in waiting:
                mark(terminator(blocks(op)[-1]), "poll", 0)
            elif type(op) in LOOPS and Why.STEP in map(_why, walk(op)):
                # Lanes that skip the rest of a turn must not start the next before the others.
                mark(terminator(blocks(op)[-1]), "active_mask", 1)

    # Shared memory.

    def _entry(self, array: str, index: SSAValue | int) -> SSAValue:
        name = f"{symbols.name_of(self._kernel)}.{array}"
        if array not in self._arrays:
            self._arrays.add(array)
            most = at.get_number(self._kernel, symbols.MAX_THREADS, symbols.MOST_THREADS[0])
            count = 2 if array == "rounds" else -(-most // WARP_SIZE) * WARP_SIZE
            add_variable(self._module, name, "shared", 4 * count)
        return self._b.offset(self._b.address_of(name), index, ty.I32)

    def _get(self, array: str, index: SSAValue | int) -> SSAValue:
        # Volatile, or PoCL 7.1 may load it again after later barriers and stores.
        return self._b.apply(ops.VolatileLoad, [self._entry(array, index)], ty.I32)

    def _set(self, array: str, index: SSAValue | int, value: SSAValue) -> None:
        self._b.store(self._b.resize(value, ty.I32), self._entry(array, index))

    def _publish(self, array: str, value: SSAValue) -> None:
        self._set(array, self._thread, value)

    def _offer(self, op: Operation, operands: Values) -> None:
        b, why = self._b, _why(op)
        if why in (Why.SHUFFLE, Why.BALLOT, Why.MATCH_ANY):
            self._publish("values", operands[1])
        if why is Why.MATCH_ANY:
            self._publish("high_values", b.binary(arith.ShRUIOp, operands[1], 32))

    def _lanes_where(self, test: Callable[[SSAValue], SSAValue]) -> SSAValue:
        """`test` takes the number of a thread of this warp."""
        b, zero = self._b, self._b.constant(0, ty.I32)

        def turn(lane: SSAValue, found: SSAValue) -> Values:
            bit = b.resize(test(b.add(self._first, lane)), ty.I32, signed=False)
            return [b.either(found, b.binary(arith.ShLIOp, bit, b.both(lane, WARP_SIZE - 1)))]

        return b.counted_loop(zero, self._lanes, 1, turn, [zero])[0]

    def _result(self, why: Why, partners: SSAValue, source: SSAValue) -> SSAValue:
        b = self._b
        if why is Why.SHUFFLE:
            return self._get("values", b.add(self._first, b.both(source, WARP_SIZE - 1)))
        if why is Why.BALLOT:
            found = self._lanes_where(lambda other: b.compare("ne", self._get("values", other), 0))
        elif why is Why.MATCH_ANY:
            own = {array: self._get(array, self._thread) for array in ("values", "high_values")}
            found = self._lanes_where(
                lambda other: b.all_of([b.compare("eq", self._get(a, other), own[a]) for a in own])
            )
        else:
            return partners
        return b.both(found, partners)

    # The whole block together.

    def _together(self, op: Operation) -> Values:
        b, why = self._b.before(op), _why(op)
        assert why is not None
        self._offer(op, op.operands)
        b.op(ops.Barrier)
        if not op.results:
            return ()
        idle = b.sub(b.constant(WARP_SIZE, ty.I32), self._lanes)
        present = b.binary(arith.ShRUIOp, b.constant(-1, ty.I32), idle)
        if why is Why.STEP:
            return [present]
        result = self._result(why, b.both(present, op.operands[0]), op.operands[-1])
        b.op(ops.Barrier)
        return [result]

    # Rounds.

    def _in_rounds(self, barrier: Operation) -> None:
        """Takes over the statements after the barrier."""
        b, entry = self._b, body(self._kernel)

        def rest() -> list[Operation]:
            return statements(entry)[statements(entry).index(barrier) + 1 :]

        for op in [inner for outer in rest() for inner in walk(outer)]:
            if type(op) is scf.ForOp and any(_why(inner) is not None for inner in walk(op)):
                _as_while(b, op)
        code = rest()
        found = [op for outer in code for op in walk(outer) if _why(op) is not None]
        sites = {op: number for number, op in enumerate(found, 1)}
        reasons = sorted({why for op in found if (why := _why(op)) is not None})
        status, members, source, result = (Slot(b, ty.I32) for _ in range(4))

        def stop(op: Operation, operands: Values) -> None:
            status.set(sites[op] * _STATUSES + (_why(op) or 0))
            self._offer(op, operands)
            if operands:
                members.set(operands[0])
            if _why(op) is Why.SHUFFLE:
                source.set(operands[2])

        thread = Resumable(b, sites, stop, lambda op: [result.get() for _ in op.results])

        def round_(number: SSAValue) -> Values:
            thread.write(code, lambda: status.set(Why.EXIT))
            own = status.get()
            why = b.both(own, _STATUSES - 1)
            if reasons[-1] >= Why.STEP:
                self._publish("statuses", own)
                self._publish("members", members.get())
            # A round's number, unlike a flag, need not be cleared for the next.
            for index, least in enumerate((Why.BARRIER, Why.POLL)):
                b.branch(b.compare("uge", why, least), partial(self._set, "rounds", index, number))
            b.op(ops.Barrier)
            alive, busy = (b.compare("eq", self._get("rounds", index), number) for index in (0, 1))
            goes = b.select(
                b.compare("eq", why, Why.BARRIER), b.negate(busy), b.compare("eq", why, Why.POLL)
            )
            if reasons[-1] >= Why.STEP:
                goes = b.branch(
                    b.compare("uge", why, Why.STEP),
                    lambda: [self._meet(own, members.get(), source.get(), reasons, result)],
                    lambda: [goes],
                )[0]
            thread.place.set(b.select(goes, b.div(own, _STATUSES), STOPPED))
            b.op(ops.Barrier)
            return [alive, b.add(number, 1)]

        b.before(terminator(entry))
        for slot in (members, source, result):
            slot.set(0)
        thread.place.set(RUNNING)
        b.while_loop([b.constant(1, ty.I32)], round_, lambda number: [number])
        for index in (0, 1):
            b.before(barrier).store(b.constant(0, ty.I32), self._entry("rounds", index))
        for op in reversed(code):
            erase(op)

    def _meet(
        self,
        own: SSAValue,
        members: SSAValue,
        source: SSAValue,
        reasons: Sequence[Why],
        result: Slot,
    ) -> SSAValue:
        """Whether this lane may go on. Lanes that have ended or are at a barrier take no part."""
        b, why = self._b, self._b.both(own, _STATUSES - 1)
        is_step = b.compare("eq", why, Why.STEP)

        def has(mask: SSAValue, thread: SSAValue) -> SSAValue:
            return b.resize(b.binary(arith.ShRUIOp, mask, b.both(thread, WARP_SIZE - 1)), ty.I1)

        def is_partner(other: SSAValue) -> SSAValue:
            status = self._get("statuses", other)
            alike = b.compare("eq", b.both(status, _STATUSES - 1), why)
            same = b.compare("eq", self._get("members", other), members)
            together = b.all_of([alike, same, has(members, other)])
            return b.select(is_step, b.compare("eq", status, own), together)

        def is_awaited(other: SSAValue) -> SSAValue:
            status = self._get("statuses", other)
            its = b.both(status, _STATUSES - 1)
            for_me = b.both(
                b.compare("ugt", its, Why.STEP), has(self._get("members", other), self._thread)
            )
            behind = [
                b.compare("uge", its, Why.STEP),
                b.compare("ult", status, own),
                b.negate(for_me),
            ]
            member = b.both(b.compare("uge", its, Why.POLL), has(members, other))
            return b.select(is_step, b.all_of(behind), member)

        def receive(each: Why) -> None:
            result.set(self._result(each, partners, source))

        partners = self._lanes_where(is_partner)
        for each in reasons:
            if Why.STEP <= each < Why.SYNC_WARP:
                b.branch(b.compare("eq", why, each), partial(receive, each))
        return b.compare("eq", b.both(self._lanes_where(is_awaited), b.negate(partners)), 0)


def _is_shared(variable: Operation) -> bool:
    return at.get_text(variable, "space") == "shared"


def _around(op: Operation, kernel: Operation) -> list[Operation]:
    """The op, and those that hold it, up to a statement of the kernel."""
    found = [op]
    while parent(found[-1]) is not kernel:
        found.append(parent(found[-1]))
    return found


def _is_apart(op: Operation, kernel: Operation, is_divergent: Callable[[Operation], bool]) -> bool:
    return _why(op) is Why.POLL or any(map(is_divergent, _around(op, kernel)[1:]))


def _as_while(b: Builder, loop: Operation) -> None:
    start, stop, step, *initial = loop.operands

    def turn(*carried: SSAValue) -> Values:
        marker = b.op(scf.YieldOp)
        following = inline_block(body(loop), marker, carried)
        erase(marker)
        return [b.add(carried[0], step), *following]

    def test(*carried: SSAValue) -> Values:
        return [b.compare("slt", carried[0], stop), *carried]

    replace(loop, b.before(loop).while_loop([start, *initial], test, turn)[1:])
