"""Rough cycles for a thread loop's body, as vectors and as scalars. Only their ratios matter."""

from __future__ import annotations

from xdsl.dialects import arith, llvm, scf
from xdsl.ir import Block, Operation

from polylift.analysis import effects
from polylift.analysis.uniformity import ONE_COUNTER, Shapes
from polylift.cpu.simd.addresses import Access, Addresses
from polylift.cpu.simd.pieces import pieces_of
from polylift.ir import attributes as at
from polylift.ir import folding, ops
from polylift.ir import types as ty
from polylift.ir.structure import (
    LOOPS,
    blocks,
    body,
    defined_inside,
    definer,
    made_by,
    producer,
    statements,
    terminator,
    walk,
)
from polylift.ir.target import CpuTarget
from polylift.transforms.loop_forms import counter_values

_USUAL_TURNS = 64  # of a loop whose length is not known
_GATHER, _FAST_GATHER = 2, 1.5  # a lane
_SCATTER = 2.5
_PIECE = 1.5
_SERIAL = 4  # a lane of an atomic or a call, beyond the op itself
_MISPREDICTION = 5  # on average, of a branch on which threads differ
_FLOAT_LATENCY = 4
_IDLE_LANES = 2  # how much longer than its average lane a loop over data runs

_IDLE_IN_ROWS = 6  # the same for the rows of a graph, of which a few are far longer than the rest


def _turns(op: Operation) -> int:
    counted = counter_values(op) if type(op) is scf.ForOp else None
    return len(counted) if counted is not None else _USUAL_TURNS if type(op) in LOOPS else 1


def times_run(op: Operation) -> int:
    around = op.parent_op()
    return 1 if around is None else _turns(around) * times_run(around)


def _is_slow(op: Operation) -> bool:
    return type(op) is ops.Function or type(op) in folding.DIVISIONS or op.name == "arith.divf"


def _access_cost(access: Access, addresses: Addresses, target: CpuTarget) -> float:
    lanes = addresses.shapes.lanes
    registers = max(1, lanes / target.lanes)
    if access.period is None:
        if pieces := pieces_of(access, addresses):
            return _PIECE * len(pieces.rows) + registers
        gather = _FAST_GATHER if target.has_fast_gathers and access.size == 4 else _GATHER
        alone = gather if access.members[0][0].results else _SCATTER
        return lanes * (alone if len(access.members) == 1 else 0.5)
    shuffles = 2 * access.period if access.period > 1 else 1
    return registers * shuffles / len(access.members)


def has_irregular_length(op: Operation, addresses: Addresses) -> bool:
    if type(op) not in LOOPS or not addresses.shapes.is_divergent(op):
        return False
    if ONE_COUNTER in op.attributes:
        return False
    if type(op) is scf.ForOp and addresses.shapes.of(op.operands[0]).stride is None:
        return True
    test = None if type(op) is scf.ForOp else producer(terminator(body(op)).operands[0])
    ends = test.operands if test else op.operands[:2]
    return any(addresses.guesses.of(value) is None for value in ends)


def ends_where_data_says(loop: Operation) -> bool:
    pending = list(loop.operands[1:2])
    if type(loop) is scf.WhileOp:
        test = made_by(terminator(body(loop)).operands[0], arith.CmpiOp)
        pending = list(test.operands) if test and at.predicate(test)[1:] in ("lt", "le") else []
    for value in pending:
        op = producer(value)
        if op and (type(op) is arith.AddiOp or type(op) in folding.INTEGER_CASTS):
            pending += op.operands
    return any(made_by(value, llvm.LoadOp) for value in pending)


def _is_a_search(loop: Operation) -> bool:
    """Whether what a turn loads decides if there is another."""
    inner, pending = set(walk(loop)), [terminator(body(loop)).operands[0]]
    for value in pending:
        op = definer(value)
        if type(op) is llvm.LoadOp and op in inner and defined_inside(op.operands[0], loop):
            return True
        if op in inner and not (type(op) is scf.ForOp and value is body(op).args[0]):
            sources = (effects.choices(value) or ()) if op.regions else op.operands
            pending += [source for source in sources if source not in pending]
    return False


def vector_cost(block: Block, addresses: Addresses, target: CpuTarget) -> float:
    """For one group of lanes."""
    shapes, accesses, total = addresses.shapes, addresses.grouped(block), 0.0
    registers = max(1, shapes.lanes / target.lanes)
    for op in statements(block):
        if op.regions:
            inside = sum(vector_cost(inner, addresses, target) for inner in blocks(op))
            waste = 1
            if has_irregular_length(op, addresses):
                waste = _IDLE_IN_ROWS if ends_where_data_says(op) else _IDLE_LANES
            total += _turns(op) * waste * (inside + 1 + 3 * shapes.is_divergent(op))
        elif op in accesses:
            total += _access_cost(accesses[op], addresses, target)
        elif type(op) not in effects.REMOVABLE:
            total += _SERIAL * shapes.lanes
        elif addresses.guesses.of(op.results[0]) is None and op.name != "llvm.getelementptr":
            total += registers * (8 if _is_slow(op) else 0.5)
    return total


def scalar_cost(block: Block, shapes: Shapes) -> float:
    """For one thread."""
    total = 0.0
    for op in statements(block):
        if type(op) is scf.IfOp:
            sides = [scalar_cost(inner, shapes) for inner in blocks(op)]
            total += max(sides) + (_MISPREDICTION if shapes.is_divergent(op) else 0.5)
        elif op.regions:
            inside = 1 + sum(scalar_cost(inner, shapes) for inner in blocks(op))
            chained = any(ty.is_float(value.type) for value in body(op).args)
            if type(op) is scf.WhileOp and shapes.is_divergent(op) and _is_a_search(op):
                inside += _MISPREDICTION
            total += _turns(op) * max(inside, _FLOAT_LATENCY * chained)
        elif type(op) not in effects.REMOVABLE and op.name != "llvm.store":
            total += _SERIAL
        else:
            # What is linear in the thread mostly folds into an addressing mode.
            is_linear = op.results and shapes.of(op.results[0]).stride is not None
            total += (
                10 if _is_slow(op) else 1 if effects.address(op) else 0.05 if is_linear else 0.3
            )
    return total
