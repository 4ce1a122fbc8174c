"""Warp operations and atomics across the lanes of a vector."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.ir import Operation, SSAValue

from polylift.analysis.synchronisation import WARP_SIZE
from polylift.cpu.simd.lanes import Lanes, Mask
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Values

# What an idle lane contributes, as a function of the type's width.
_NEUTRAL: dict[str, Callable[[int], float]] = {
    **dict.fromkeys(("add", "or", "xor", "umax"), lambda _: 0),
    **dict.fromkeys(("and", "umin"), lambda _: -1),
    "max": lambda width: -(1 << width - 1),
    "min": lambda width: (1 << width - 1) - 1,
    "fadd": lambda _: -0.0,
}


def warp_operation(lanes: Lanes, op: Operation, mask: Mask) -> Values:
    """The lanes are one warp, so a shuffle is a permutation and a ballot is a mask."""
    b, kind = lanes.b, at.get_text(op, "kind")
    if kind == "sync_warp":
        return ()
    if kind == "active_mask":
        return [lanes.bits(mask)]
    members, value = op.operands[:2]
    if kind == "shuffle":
        source = op.operands[2]
        # As under fibers, a lane that takes no part gives zero.
        values = lanes.vector(value) if mask is None else b.select(mask, lanes.vector(value), 0)
        if lanes.shapes.is_uniform(source):
            return [b.extract(values, b.both(lanes.scalar(source), WARP_SIZE - 1))]
        sources = b.both(lanes.vector(source), WARP_SIZE - 1)
        return [b.apply(ops.Permute, [values, sources], values.type)]
    values = lanes.vector(value)
    if kind == "ballot":
        votes = lanes.bits(lanes.narrow(mask, b.compare("ne", values, 0)))
        if lanes.shapes.is_uniform(members):
            return [b.both(votes, lanes.scalar(members))]
        return [b.both(b.broadcast(votes, WARP_SIZE), lanes.vector(members))]

    def peers(own: Values) -> Values:
        equal = b.compare("eq", values, b.broadcast(own[0], WARP_SIZE))
        return [lanes.bits(lanes.narrow(mask, equal))]

    return [b.both(lanes.one_by_one(mask, [values], [ty.I32], peers)[0], lanes.vector(members))]


def combined_atomic(lanes: Lanes, op: Operation, mask: Mask) -> bool:
    """Does as one atomic what all lanes do to one address, if the operation allows it."""
    b, kind, result = lanes.b, at.get_text(op, "kind"), op.results[0]
    used = result.first_use is not None
    if (
        kind not in _NEUTRAL
        or not lanes.shapes.is_uniform(op.operands[0])
        or (used and kind != "add")
    ):
        return False
    values = lanes.vector(op.operands[1])
    if mask is not None:
        values = b.select(
            mask, values, b.constant(_NEUTRAL[kind](ty.bits(result.type)), values.type)
        )
    total = b.apply(ops.Reduce, [values], result.type, {"kind": at.text(kind)})
    old = b.apply(ops.Atomic, [lanes.scalar(op.operands[0]), total], result.type, op.properties)
    if used:
        earlier = b.sub(_prefix_sums(lanes, values), values)
        lanes.vectors[result] = b.add(b.broadcast(old, lanes.count), earlier)
    return True


def _prefix_sums(lanes: Lanes, values: SSAValue) -> SSAValue:
    b, zero, distance = lanes.b, lanes.b.constant(0, values.type), 1
    while distance < lanes.count:
        picks = [i - distance if i >= distance else lanes.count for i in range(lanes.count)]
        values, distance = b.add(values, b.shuffle(values, zero, picks)), 2 * distance
    return values
