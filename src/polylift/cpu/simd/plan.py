"""Decide how a thread loop is laid over vectors: along which axis, how wide, and how many rows."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith, func, llvm, scf
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.synchronisation import WARP_SIZE, needs_warps
from polylift.analysis.uniformity import LANE_STRIDE, UNIFORM, VARYING, Shape, Shapes
from polylift.cpu import abi
from polylift.cpu.guards import extents
from polylift.cpu.simd.addresses import Addresses
from polylift.cpu.simd.cost import has_irregular_length, scalar_cost, vector_cost
from polylift.cpu.simd.row_walks import row_walks
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.structure import LOOPS, blocks, body, parallel_bounds, statements, walk
from polylift.ir.target import CACHE_LINE, CpuTarget

_MOST_LANES = 64
_MOST_LOCAL_BYTES = 640
_MOST_COPIED_OPS = 1200  # in a body that is emitted twice, or that runs several rows at once


@dataclass(frozen=True)
class Plan:
    """The bulk runs as tiles of `wide` lanes by `rows`; the edges as masked groups of `narrow`."""

    axis: int
    narrow: int
    wide: int = 0  # 0: everything is an edge
    row_axis: int = 0
    rows: int = 1
    runs: int = 1  # tiles side by side that go through the code together, if there is one row


def shapes_along(loop: Operation, axis: int, lanes: int) -> Shapes:
    start = Shapes(Block([scf.YieldOp()]), {}).of(parallel_bounds(loop)[0][axis])
    seeds: dict[SSAValue, Shape] = dict.fromkeys(body(loop).args, UNIFORM)
    seeds[body(loop).args[axis]] = Shape(1, min(lanes, start.alignment))
    return Shapes(body(loop), seeds, lanes)


def _cost_per_thread(loop: Operation, axis: int, lanes: int, target: CpuTarget) -> float:
    cost = vector_cost(body(loop), Addresses(shapes_along(loop, axis, lanes)), target)
    return (cost + 1) / min(lanes, extents(loop)[axis])


def _fitting(extent: int, most: int) -> int:
    return min(most, max(4, 1 << (extent - 1).bit_length()))


def choose(loop: Operation, target: CpuTarget, thorough: bool) -> Plan | None:
    """None if the loop has one iteration."""
    sizes = extents(loop)
    thorough &= len(walk(loop)) <= _MOST_COPIED_OPS
    if abi.IN_STEP in loop.attributes and needs_warps(loop):
        return Plan(0, WARP_SIZE, WARP_SIZE if thorough and sizes[0] >= WARP_SIZE else 0)
    axes = [axis for axis, size in enumerate(sizes) if size > 1]
    if not axes:
        return None
    axis = axes[0]
    used = [other for other in axes if other == axis or body(loop).args[other].first_use]
    # The axes after the third count blocks, of which a worker may be given only a few.
    used = [other for other in used if other < 3 or sizes[axis] < 4 or other == axis]
    if thorough and len(used) > 1:
        # Blocks are usually long along their first axis, so another must be clearly better.
        axis = min(
            used,
            key=lambda a: (
                _cost_per_thread(loop, a, _fitting(sizes[a], target.lanes), target)
                * (1 if a == axes[0] else 1.5)
            ),
        )
    narrow = _fitting(sizes[axis], target.lanes)
    if not thorough or sizes[axis] < narrow:
        return Plan(axis, narrow)
    shapes, others = shapes_along(loop, axis, narrow), [a for a in used if a != axis]
    for other in others:
        if (rows := _rows_of_a_line(loop, shapes, other, sizes[other])) > 1:
            return Plan(axis, narrow, narrow, other, rows)
    room = _room(loop, shapes, target)
    # Each lane that walks a row is a stream, and the hardware follows only so many.
    walks = any(row_walks(op, shapes) for op in walk(loop))
    for other in others:
        if room >= 2 and _shares_loads(loop, shapes, other):
            wide = _widest(loop, axis, narrow, 1 if walks else room // 4, target)
            most = min(8, room * narrow // wide, sizes[other], _MOST_COPIED_OPS // len(walk(loop)))
            fits = (
                r for r in (8, 4, 2) if r <= most and (sizes[other] > 64 or sizes[other] % r == 0)
            )
            # An unknown block may have few rows, and what is left over runs slowly.
            rows = next((r for r in fits if r <= 4 or sizes[other] <= 64 or walks), 1)
            if rows > 1:
                return Plan(axis, narrow, wide, other, rows)
    wide = _widest(loop, axis, narrow, min(room, 2) if walks else room, target)
    # A short row has too few sums to hide the latency of their additions.
    rows = min(room * narrow // wide, 4, _MOST_COPIED_OPS // len(walk(loop)))
    if rows > 1 and wide <= 2 * narrow and not walks:
        for other in others:
            if sizes[other] <= 64 and sizes[other] % rows == 0 and _sums_in_step(loop, other):
                return Plan(axis, narrow, wide, other, rows)
    return Plan(axis, narrow, wide)


def scalars_are_faster(loop: Operation, plan: Plan, target: CpuTarget) -> bool:
    if needs_warps(loop) or plan.rows > 1:
        return False
    shapes = shapes_along(loop, plan.axis, plan.narrow)
    return scalar_cost(body(loop), shapes) < _cost_per_thread(loop, plan.axis, plan.narrow, target)


def _widest(loop: Operation, axis: int, narrow: int, registers: int, target: CpuTarget) -> int:
    wide, size = narrow, extents(loop)[axis]
    while 2 * wide <= min(_MOST_LANES, size, narrow * min(4, registers)):
        before, after = (_cost_per_thread(loop, axis, n, target) for n in (wide, 2 * wide))
        if after > 1.05 * before or (size % (2 * wide) and size < 8 * wide):
            break
        wide *= 2
    return wide


def _takes_a_ticket(op: Operation, shapes: Shapes) -> bool:
    """Such an atomic is made once for all lanes, and the cores wait for each other there."""
    is_shared = type(op) is ops.Atomic and "scope" not in op.properties
    return is_shared and bool(op.results[0].first_use) and shapes.is_uniform(op.operands[0])


def _are_light(arrays: list[Operation]) -> bool:
    """Whether many threads' copies of these local arrays stay in the cache, as plain vectors."""
    total = sum(ty.size_of(op.properties["elem_type"]) for op in arrays)
    return total <= _MOST_LOCAL_BYTES and all(at.get_number(op, LANE_STRIDE) for op in arrays)


def _room(loop: Operation, shapes: Shapes, target: CpuTarget) -> int:
    """How many registers' worth of threads to run at once, to hide the latency of their loops."""
    inner = walk(loop)
    loops = [op for op in inner if type(op) in LOOPS]
    arrays: list[Operation] = [op for op in inner if type(op) is llvm.AllocaOp]
    if any(type(op) in (func.CallOp, ops.CallIndirect) for op in inner) or not _are_light(arrays):
        return 1
    if any(_takes_a_ticket(op, shapes) for op in inner) and len(inner) < 300:
        return 4
    if not loops:
        moved = [effects.accessed(op).type for op in inner if effects.address(op)]
        widest = max(map(ty.bits, moved), default=32)
        if widest < 32 and len(inner) < 300:
            has_floats = any(ty.is_float(t) for op in inner for t in op.result_types)
            return 2 if has_floats and len(inner) > 50 else 32 // max(widest, 8)
        is_slow = any(type(op) in (ops.Function, arith.DivfOp) for op in inner)
        return 2 if is_slow and len(inner) < 300 else 1
    carried = max(
        sum(max(1, ty.bits(v.type) // 32) for v in body(op).args if shapes.of(v) is VARYING)
        for op in loops
    )
    room = max(1, target.registers // 2 // max(carried, 1))
    if len(inner) > _MOST_COPIED_OPS // 4:
        return min(room, 2 if len(inner) < _MOST_COPIED_OPS // 2 else 1)
    addresses = Addresses(shapes)
    return min(room, 2) if any(has_irregular_length(op, addresses) for op in loops) else room


def _shares_loads(loop: Operation, shapes: Shapes, axis: int) -> bool:
    """Whether rows that run together would read the same vectors in a loop."""
    across = Shapes(body(loop), {body(loop).args[axis]: VARYING})

    def shares(op: Operation, in_loop: bool) -> bool:
        if type(op) is llvm.LoadOp:
            return (
                in_loop
                and across.is_uniform(op.results[0])
                and not shapes.is_uniform(op.results[0])
            )
        if type(op) not in (scf.IfOp, scf.ForOp) or across.is_divergent(op):
            return False
        inner = (each for block in blocks(op) for each in statements(block))
        return any(shares(each, in_loop or type(op) is scf.ForOp) for each in inner)

    return any(shares(op, in_loop=False) for op in statements(body(loop)))


def _sums_in_step(loop: Operation, axis: int) -> bool:
    """Whether rows that run together would take the same turns of a loop that adds up floats."""
    across = Shapes(body(loop), {body(loop).args[axis]: VARYING})
    loops = (op for op in statements(body(loop)) if type(op) is scf.ForOp)
    return any(
        not across.is_divergent(op) and any(map(ty.is_float, op.result_types)) for op in loops
    )


def _rows_of_a_line(loop: Operation, shapes: Shapes, axis: int, extent: int) -> int:
    """If an access is scattered across the lanes but contiguous along `axis`, as in a
    transposition, the rows that make it whole cache lines."""
    addresses, index = Addresses(shapes), body(loop).args[axis]
    for op in statements(body(loop)):
        access = addresses.single(op) if type(op) in (llvm.LoadOp, llvm.StoreOp) else None
        if access and access.period is None and access.form.coefficient(index) == access.size:
            rows = min(CACHE_LINE // access.size, 1 << extent.bit_length() - 1)
            small = rows * len(walk(loop)) <= _MOST_COPIED_OPS
            if small and access.size in (4, 8) and rows * access.size >= 16:
                return rows
    return 1
