"""Decide how a thread loop is laid over vectors: along which axis, how wide, and how many rows."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import llvm, scf
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.synchronisation import WARP_SIZE, in_step
from polylift.analysis.uniformity import UNIFORM, VARYING, Shape, Shapes
from polylift.cpu import abi
from polylift.cpu.guards import extents
from polylift.cpu.simd.addresses import Access, Addresses
from polylift.ir import attributes as at
from polylift.ir import folding, ops, symbols
from polylift.ir import types as ty
from polylift.ir.structure import LOOPS, blocks, body, parallel_bounds, statements, walk
from polylift.ir.target import CpuTarget
from polylift.transforms.loop_forms import counter_values

_MOST_LANES = 64
_USUAL_TURNS = 64  # of a loop whose length is not known
_MOST_COPIED_OPS = 1200  # in a body that runs several rows at once


@dataclass(frozen=True)
class Plan:
    """The bulk runs as tiles of `wide` lanes by `rows`; the edges as masked groups of `narrow`."""

    axis: int
    narrow: int
    wide: int = 0  # 0: everything is an edge
    row_axis: int = 0
    rows: int = 1


def shapes_along(loop: Operation, axis: int, lanes: int) -> Shapes:
    start = Shapes(Block([scf.YieldOp()]), {}).of(parallel_bounds(loop)[0][axis])
    seeds: dict[SSAValue, Shape] = dict.fromkeys(body(loop).args, UNIFORM)
    seeds[body(loop).args[axis]] = Shape(1, min(lanes, start.alignment))
    return Shapes(body(loop), seeds, lanes)


def _access_cost(access: Access, lanes: int, registers: float) -> float:
    if access.period is None:
        return lanes * (1.5 if len(access.members) == 1 else 0.5)
    return (
        registers
        * max(1, abs(access.period))
        * (2 if access.period > 1 else 1)
        / len(access.members)
    )


def _cost(block: Block, addresses: Addresses, target: CpuTarget) -> float:
    """Rough cycles for one group of lanes."""
    shapes, accesses, total = addresses.shapes, addresses.grouped(block), 0.0
    registers = max(1, shapes.lanes / target.lanes)
    for op in statements(block):
        if op.regions:
            counted = counter_values(op) if type(op) is scf.ForOp else None
            turns = (
                len(counted) if counted is not None else _USUAL_TURNS if type(op) in LOOPS else 1
            )
            inside = sum(_cost(inner, addresses, target) for inner in blocks(op))
            total += turns * (inside + 1 + 3 * shapes.is_divergent(op))
        elif op in accesses:
            total += _access_cost(accesses[op], shapes.lanes, registers)
        elif type(op) not in effects.REMOVABLE:
            total += 4 * shapes.lanes
        elif addresses.guesses.of(op.results[0]) is None:
            slow = type(op) is ops.Function or type(op) in folding.DIVISIONS
            total += registers * (8 if slow else 0.5)
    return total


def _cost_per_thread(loop: Operation, axis: int, lanes: int, target: CpuTarget) -> float:
    cost = _cost(body(loop), Addresses(shapes_along(loop, axis, lanes)), target)
    return (cost + 1) / min(lanes, extents(loop)[axis])


def _fitting(extent: int, most: int) -> int:
    return min(most, max(4, 1 << (extent - 1).bit_length()))


def choose(loop: Operation, target: CpuTarget, thorough: bool) -> Plan | None:
    """None if the loop has one iteration."""
    sizes = extents(loop)
    if abi.IN_STEP in loop.attributes and needs_warps(loop):
        return Plan(0, WARP_SIZE, WARP_SIZE if thorough and sizes[0] >= WARP_SIZE else 0)
    axes = [axis for axis, size in enumerate(sizes) if size > 1]
    if not axes:
        return None
    axis = axes[0]
    used = [other for other in axes if other == axis or body(loop).args[other].first_use]
    if thorough and len(used) > 1 and abi.IN_STEP not in loop.attributes:
        costs = {
            a: _cost_per_thread(loop, a, _fitting(sizes[a], target.lanes), target) for a in used
        }
        # Blocks are usually long along their first axis, so another must be clearly better.
        axis = min(used, key=lambda a: costs[a] * (1 if a == axes[0] else 1.5))
    narrow = _fitting(sizes[axis], target.lanes)
    if not thorough or sizes[axis] < narrow:
        return Plan(axis, narrow)
    shapes = shapes_along(loop, axis, narrow)
    room = _room(loop, shapes, target)
    row_axis, rows = next(
        ((a, r) for a in used if a != axis if (r := _rows(loop, shapes, a, room, sizes[a])) > 1),
        (0, 1),
    )
    wide = narrow
    while 2 * wide <= min(
        _MOST_LANES,
        sizes[axis],
        narrow * min(4, room // max(rows // 2, 1) // (2 if rows > 1 else 1)),
    ):
        before, after = (_cost_per_thread(loop, axis, n, target) for n in (wide, 2 * wide))
        if after > 1.05 * before or (
            sizes[axis] <= 1024 and sizes[axis] % (2 * wide) and sizes[axis] < 8 * wide
        ):
            break
        wide *= 2
    if rows > 1 and wide == narrow and sizes[row_axis] % (2 * rows) == 0 and 2 * rows <= room // 2:
        rows *= 2
    return Plan(axis, narrow, wide, row_axis, rows)


def needs_warps(loop: Operation) -> bool:
    return any(in_step(op) or at.get_text(op, "callee") == symbols.PRINT for op in walk(loop))


def _room(loop: Operation, shapes: Shapes, target: CpuTarget) -> int:
    """How many registers' worth of threads to run at once, to hide the latency of their loops."""
    inner = walk(loop)
    carried = [
        sum(max(1, ty.bits(v.type) // 32) for v in body(op).args if shapes.of(v) is VARYING)
        for op in inner
        if type(op) in LOOPS
    ]
    if any(
        type(op) is llvm.AllocaOp or type(op) not in effects.REMOVABLE | {llvm.StoreOp}
        for op in inner
    ):
        return 1
    if any(type(op) in LOOPS and shapes.is_divergent(op) for op in inner):
        return 2 if 2 * max(carried) <= target.registers // 2 else 1
    if not any(carried):
        return 2 if any(type(op) is ops.Function for op in inner) and len(inner) < 200 else 1
    return max(1, target.registers // 2 // max(carried))


def _rows(loop: Operation, shapes: Shapes, axis: int, room: int, extent: int) -> int:
    """How many rows to run together, if they share vector loads in a loop."""
    across = Shapes(body(loop), {body(loop).args[axis]: VARYING})
    shared = any(
        type(op) is llvm.LoadOp
        and across.is_uniform(op.results[0])
        and not shapes.is_uniform(op.results[0])
        for inner in walk(loop)
        if type(inner) is scf.ForOp and not across.is_divergent(inner)
        for op in statements(body(inner))
    )
    branches = (
        op for op in walk(loop) if op.regions and op is not loop and type(op) is not scf.WhileOp
    )
    if not shared or any(
        across.is_divergent(op) and any(type(i) in LOOPS for i in walk(op)) for op in branches
    ):
        return 1
    fits = [r for r in (4, 2) if r <= min(room, extent) and r * len(walk(loop)) <= _MOST_COPIED_OPS]
    return next((r for r in fits if extent > 64 or extent % r == 0), 1)
