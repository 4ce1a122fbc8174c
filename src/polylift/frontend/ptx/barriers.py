"""Barriers of a block: the plain one, named ones, and `mbarrier` objects in shared memory."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.ir import Attribute, SSAValue

from polylift.frontend.ptx.memory import SCOPES, SHARED, address, atomic, atomic_properties
from polylift.frontend.ptx.step import PREDICATE, U32, U64, Meaning, Step, UnsupportedError
from polylift.frontend.ptx.terms import Term
from polylift.frontend.ptx.warps import synchronise
from polylift.ir import ops, symbols
from polylift.ir import types as ty

# Where the fields of an mbarrier start. The bytes in flight are last, since they may go negative.
_PENDING, _EXPECTED, _PHASE, _BYTES = 0, 20, 40, 41
_COUNT = (1 << 20) - 1


def _ordered(step: Step, ordering: str) -> dict[str, Attribute]:
    return atomic_properties(step, ordering, "block")


def _watch(step: Step, place: SSAValue, t: Attribute) -> Term:
    return Term(step.b, step.b.apply(ops.VolatileLoad, [place], t, _ordered(step, "acquire")))


def _when(condition: Term, act: Callable[[], object]) -> None:
    def then() -> None:
        act()

    condition.b.branch(condition.value, then)


def _word(step: Step, number: Term) -> SSAValue:
    words = step.b.function_value(symbols.BARRIER_WORDS, (), ty.PTR)
    return step.b.offset(words, number.value, ty.I32)


def _named_barrier(step: Step, waits: bool) -> None:
    """One word counts arrivals, and the last to arrive advances another, which the rest watch."""
    b, one = step.b, step.constant(1)
    name, last = step.read(0, U32) & 15, step.read(1, U32) - 1
    arrivals, rounds = _word(step, name * 2), _word(step, name * 2 + 1)
    current = _watch(step, rounds, ty.I32)
    earlier = atomic("uinc_wrap", arrivals, _ordered(step, "acq_rel"), last)
    _when(earlier.equals(last), lambda: atomic("add", rounds, _ordered(step, "acq_rel"), one))
    if waits:
        b.while_loop((), lambda: [_watch(step, rounds, ty.I32).equals(current).value], tuple)


def _count_votes(step: Step) -> None:
    """Every thread clears the count, since any one of them may have returned."""
    if len(step.operands) != 3:
        raise UnsupportedError("only a reduction over the whole block is supported")
    b, mode, flag = step.b, step.require("popc", "and", "or"), step.read(2, PREDICATE)
    place = _word(step, step.constant(symbols.BARRIER_WORD_COUNT - 1))
    b.op(ops.Barrier)
    b.store(b.constant(0, ty.I32), place)
    b.op(ops.Barrier)
    atomic("add", place, _ordered(step, "monotonic"), (~flag if mode == "and" else flag).to(32))
    b.op(ops.Barrier)
    count = Term(b, b.load(place, ty.I32))
    step.give(count if mode == "popc" else count.compare("eq" if mode == "and" else "ne", 0))


def _barrier(step: Step) -> None:
    step.ignore("cta|aligned")
    if step.take("warp"):
        step.require("sync")
        synchronise(step, step.read(0, U32))
        return
    action = step.require("sync", "arrive", "red")
    if action == "red":
        _count_votes(step)
    elif action == "arrive" or step.has(1):
        _named_barrier(step, waits=action == "sync")
    else:
        step.b.op(ops.Barrier)


def change_barrier(step: Step, place: SSAValue, change: Term) -> Term:
    """Adds to an mbarrier, and starts its next phase if nothing is left. Gives its old state."""
    old = atomic("add", place, _ordered(step, "acq_rel"), change)
    new = old + change
    restart = new >> _EXPECTED & _COUNT | 1 << _PHASE
    complete = (new & (_COUNT << _PENDING | -1 << _BYTES)).equals(0)
    _when(complete, lambda: atomic("xor", place, _ordered(step, "acq_rel"), restart))
    return old


def in_flight(count: Term) -> Term:
    return count.to(64) << _BYTES


def _arrive(step: Step, space: str, drops: bool) -> None:
    step.take("noComplete")
    operand = step.read(2, U32).to(64) if step.has(2) else step.constant(1, U64)
    expects = step.take("expect_tx")
    count = operand.like(1) if expects else operand
    change = -(count | count << _EXPECTED if drops else count)
    change += in_flight(operand) if expects else 0
    step.give(change_barrier(step, address(step, 1, space), change))


def _has_completed(step: Step, space: str) -> None:
    phase = step.read(2, U32).to(64) if step.take("parity") else step.read(2, U64) >> _PHASE
    state = _watch(step, address(step, 1, space), ty.I64)
    step.give(((state >> _PHASE ^ phase) & 1).differs(0))


def _memory_barrier(step: Step) -> None:
    step.ignore("|".join(("acquire", "release", "relaxed", *SCOPES)))
    space = step.take(*SHARED)
    if step.take("test_wait", "try_wait"):
        _has_completed(step, space)
    elif action := step.take("arrive", "arrive_drop"):
        _arrive(step, space, drops=action == "arrive_drop")
    elif action := step.take("expect_tx", "complete_tx"):
        change = in_flight(step.read(1, U32))
        change_barrier(step, address(step, 0, space), change if action == "expect_tx" else -change)
    elif step.take("init"):
        count = step.read(1, U32).to(64)
        step.b.store((count | count << _EXPECTED).value, address(step, 0, space))
    elif step.take("pending_count"):
        step.give(step.read(1, U64) >> _PENDING & _COUNT)
    else:
        step.require("inval")


MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys(("bar", "barrier"), _barrier),
    "mbarrier": _memory_barrier,
}
