"""Run threads that may part in rounds, so that all of them meet at the same two barriers.

In a round each thread goes on until it must wait, and says why. After a barrier, each sees whether
it may go on in the next. A thread's status is why it stopped, with its site's number above that.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis.synchronisation import WARP_SIZE
from polylift.gpu.mailboxes import Mailboxes, Why, why_of
from polylift.gpu.resumption import RUNNING, STOPPED, Resumable, Slot
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import (
    body,
    erase,
    inline_block,
    replace,
    statements,
    terminator,
    walk,
)

_STATUSES = len(Why)  # of each site


def run_in_rounds(b: Builder, mail: Mailboxes, barrier: Operation) -> None:
    """Takes over the statements after the barrier."""
    entry = body(b.function)

    def rest() -> list[Operation]:
        return statements(entry)[statements(entry).index(barrier) + 1 :]

    for op in [inner for outer in rest() for inner in walk(outer)]:
        if type(op) is scf.ForOp and any(why_of(inner) is not None for inner in walk(op)):
            _as_while(b, op)
    code = rest()
    found = [op for outer in code for op in walk(outer) if why_of(op) is not None]
    sites = {op: number for number, op in enumerate(found, 1)}
    reasons = sorted({why for op in found if (why := why_of(op)) is not None})
    status, members, source, result = (Slot(b, ty.I32) for _ in range(4))

    def stop(op: Operation, operands: Values) -> None:
        status.set(sites[op] * _STATUSES + (why_of(op) or 0))
        mail.offer(op, operands)
        if operands:
            members.set(operands[0])
        if why_of(op) is Why.SHUFFLE:
            source.set(operands[2])

    thread = Resumable(b, sites, stop, lambda op: [result.get() for _ in op.results])

    def round_(number: SSAValue) -> Values:
        thread.write(code, lambda: status.set(Why.EXIT))
        own = status.get()
        why = b.both(own, _STATUSES - 1)
        if reasons[-1] >= Why.STEP:
            mail.publish("statuses", own)
            mail.publish("members", members.get())
        # A round's number, unlike a flag, need not be cleared for the next.
        for index, least in enumerate((Why.BARRIER, Why.POLL)):
            b.branch(b.compare("uge", why, least), partial(mail.set, "rounds", index, number))
        b.op(ops.Barrier)
        alive, busy = (b.compare("eq", mail.get("rounds", index), number) for index in (0, 1))
        goes = b.select(
            b.compare("eq", why, Why.BARRIER), b.negate(busy), b.compare("eq", why, Why.POLL)
        )
        if reasons[-1] >= Why.STEP:
            goes = b.branch(
                b.compare("uge", why, Why.STEP),
                lambda: [_meet(b, mail, own, members.get(), source.get(), reasons, result)],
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
        b.before(barrier).store(b.constant(0, ty.I32), mail.entry("rounds", index))
    for op in reversed(code):
        erase(op)


def _meet(
    b: Builder,
    mail: Mailboxes,
    own: SSAValue,
    members: SSAValue,
    source: SSAValue,
    reasons: Sequence[Why],
    result: Slot,
) -> SSAValue:
    """Whether this lane may go on. Lanes that have ended or are at a barrier take no part."""
    why = b.both(own, _STATUSES - 1)
    is_step = b.compare("eq", why, Why.STEP)

    def has(mask: SSAValue, thread: SSAValue) -> SSAValue:
        return b.resize(b.binary(arith.ShRUIOp, mask, b.both(thread, WARP_SIZE - 1)), ty.I1)

    def is_partner(other: SSAValue) -> SSAValue:
        status = mail.get("statuses", other)
        alike = b.compare("eq", b.both(status, _STATUSES - 1), why)
        same = b.compare("eq", mail.get("members", other), members)
        together = b.all_of([alike, same, has(members, other)])
        return b.select(is_step, b.compare("eq", status, own), together)

    def is_awaited(other: SSAValue) -> SSAValue:
        status = mail.get("statuses", other)
        its = b.both(status, _STATUSES - 1)
        for_me = b.both(
            b.compare("ugt", its, Why.STEP), has(mail.get("members", other), mail.thread)
        )
        behind = [
            b.compare("uge", its, Why.STEP),
            b.compare("ult", status, own),
            b.negate(for_me),
        ]
        member = b.both(b.compare("uge", its, Why.POLL), has(members, other))
        return b.select(is_step, b.all_of(behind), member)

    def receive(each: Why) -> None:
        result.set(mail.result(each, partners, source))

    partners = mail.lanes_where(is_partner)
    for each in reasons:
        if Why.STEP <= each < Why.SYNC_WARP:
            b.branch(b.compare("eq", why, each), partial(receive, each))
    return b.compare("eq", b.both(mail.lanes_where(is_awaited), b.negate(partners)), 0)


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
