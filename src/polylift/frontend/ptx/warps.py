"""Shuffles, votes, matches and reductions across a warp."""

from __future__ import annotations

import operator
from collections.abc import Callable

from polylift.frontend.ptx.special_registers import lane
from polylift.frontend.ptx.step import PREDICATE, U32, Meaning, Step, UnsupportedError
from polylift.frontend.ptx.terms import Term, packed
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty

# Each reduction, and whether a value may be combined with itself.
_REDUCTIONS: dict[str, tuple[Callable[[Term, Term], Term], bool]] = {
    "add": (operator.add, False),
    "xor": (operator.xor, False),
    "and": (operator.and_, True),
    "or": (operator.or_, True),
    "min": (Term.at_most, True),
    "max": (Term.at_least, True),
}


def _collective(step: Step, kind: str, *operands: Term) -> Term:
    values = [operand.value for operand in operands]
    return Term(step.b, step.b.op(ops.Warp, values, [ty.I32], {"kind": at.text(kind)}).results[0])


def from_lane(step: Step, x: Term, source: Term) -> Term:
    """What another lane has as `x`, which is of 32 or 64 bits. The whole warp must ask."""
    words = [_collective(step, "shuffle", step.constant(-1), w, source) for w in x.fields(32)]
    return packed(words).as_float() if x.is_float else packed(words).pattern(x.signed)


def synchronise(step: Step, members: Term | None = None) -> None:
    """Each of these lanes, or of the whole warp, then sees what the others have written."""
    members = step.constant(-1) if members is None else members
    step.b.op(ops.Warp, [members.value], (), {"kind": at.text("sync_warp")})


def _members(step: Step, position: int) -> Term:
    """The old forms without `.sync` involve whichever lanes are active."""
    return step.read(position, U32) if step.take("sync") else _collective(step, "active_mask")


def _ballot(step: Step, members: Term, flag: Term) -> Term:
    return _collective(step, "ballot", members, flag.to(32))


def _present(step: Step, members: Term) -> Term:
    """The members that have not returned."""
    return _ballot(step, members, step.constant(1, PREDICATE))


def _shuffle(step: Step) -> None:
    mode, members = step.require("up", "down", "bfly", "idx"), _members(step, 4)
    value, distance, bounds = step.sources(3, U32)
    own, distance, segment = lane(step.b).pattern(signed=True), distance & 31, bounds >> 8 & 31
    first = own & segment
    limit = first | bounds & 31 & ~segment
    if mode == "idx":
        source = first | distance & ~segment
    else:
        source = {"up": operator.sub, "down": operator.add, "bfly": operator.xor}[mode](
            own, distance
        )
    valid = source >= limit if mode == "up" else source <= limit
    if mode == "idx" and limit.known == 31:
        valid = valid.like(1)  # and so the source is the same for all lanes, if the operand is
    step.give(_collective(step, "shuffle", members, value, valid.choose(source, own)), valid)


def _vote(step: Step) -> None:
    mode, members = step.require("ballot", "any", "all", "uni"), _members(step, 2)
    flag = step.read(1, PREDICATE)
    votes = _ballot(step, members, ~flag if mode == "all" else flag)
    if mode == "uni":
        step.give(votes.equals(0) | _ballot(step, members, ~flag).equals(0))
    else:
        step.give(votes if mode == "ballot" else votes.compare("eq" if mode == "all" else "ne", 0))


def _match(step: Step) -> None:
    members = _members(step, 2)
    peers = _collective(step, "match_any", members, step.read(1).pattern().to(64))
    if step.require("any", "all") == "any":
        step.give(peers)
    else:
        agree = peers.equals(_present(step, members))
        step.give(agree.choose(peers, 0), agree)


def _reduce(step: Step) -> None:
    """A butterfly over any set of lanes.

    Before each stage, the present lanes of an aligned group all hold its total, so any of the
    neighbouring group will do as the partner.
    """
    if step.type.is_float:
        raise UnsupportedError
    combine, idempotent = _REDUCTIONS[step.require(*_REDUCTIONS)]
    total, own, present = step.read(1), lane(step.b), _present(step, _members(step, 2))
    for size in (1, 2, 4, 8, 16):
        partners = present & own.like((1 << size) - 1) << ((own ^ size) & -size)
        found = partners.differs(0)
        source = found.choose(partners.call("llvm.cttz"), own)
        other = _collective(step, "shuffle", present, total, source)
        total = combine(total, other if idempotent else found.choose(other, 0))
    step.give(total)


def _elect(step: Step) -> None:
    leader = _present(step, _members(step, 1)).call("llvm.cttz")
    step.give(leader, leader.equals(lane(step.b)))


MEANINGS: dict[str, Meaning] = {
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "elect": _elect,
    "activemask": lambda step: step.give(_collective(step, "active_mask")),
}
