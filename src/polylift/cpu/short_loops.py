"""Unroll the short loops of a thread whose turns are worth more together.

    for c in 0 to 3: out[3 * i + c] = f(in[3 * i + c])    ->    out[3 * i] = f(in[3 * i]); ...

The accesses of such a loop over a thread's fields then form groups, which move whole vectors.
A loop whose counter decides a branch or enters a division is unrolled too: the branch folds, and
turns share their divisions. So is one over bytes, whose sums then have known ranges.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.cpu import abi
from polylift.cpu.guards import extents
from polylift.cpu.simd.addresses import Addresses, is_small
from polylift.cpu.simd.plan import shapes_along
from polylift.ir import attributes as at
from polylift.ir import folding
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import LOOPS, blocks, body, statements, users, walk
from polylift.ir.symbols import HOLDS_TILES
from polylift.ir.target import CACHE_LINE, CpuTarget
from polylift.transforms.loop_forms import counter_values, unroll_fully
from polylift.transforms.overlap import separate_written
from polylift.transforms.simplify import simplify

_MOST_TURNS = 16
_MOST_OPS = 1200  # of a nest with fields, once unrolled and before its turns share their work
_MOST_FOLDED_OPS = 500


@dataclass(frozen=True)
class UnrollShortLoops(abi.FastVectorPass):
    name = "unroll-short-loops"

    def wants(self, function: Operation) -> bool:
        return super().wants(function) and HOLDS_TILES not in function.attributes

    def run(self, function: Operation) -> None:
        b, changed = Builder(function), False
        for threads in [op for op in walk(function) if type(op) is scf.ParallelOp]:
            nests = _short_nests(threads) if extents(threads)[0] > 1 else []
            if not nests or abi.SELDOM in threads.attributes:
                continue
            addresses = Addresses(shapes_along(threads, 0, CpuTarget.of(function).lanes))
            for nest, size in nests:
                inner = walk(nest)
                loops = [op for op in inner if type(op) is scf.ForOp]
                if _walks_fields(inner, {body(op).args[0] for op in loops}, addresses):
                    separate_written(function, inner[1:])
                elif size > _MOST_FOLDED_OPS or not (
                    any(map(_would_fold, loops)) or any(map(_reads_a_byte, inner))
                ):
                    continue
                at.add_remark(function, "unrolled", nest, "this short loop is unrolled")
                for loop in reversed(loops):
                    unroll_fully(b, loop)
                changed = True
        if changed:
            simplify(function)


def _short_nests(threads: Operation) -> list[tuple[Operation, int]]:
    """The outermost loops that hold only short ones, each with its size once all are unrolled."""
    found: list[tuple[Operation, int]] = []

    def size_of(op: Operation) -> int:
        earlier = len(found)
        size = 1 + sum(size_of(inner) for block in blocks(op) for inner in statements(block))
        if type(op) not in LOOPS:
            return size
        turns = counter_values(op) if type(op) is scf.ForOp else None
        if turns is None or len(turns) > _MOST_TURNS or size * len(turns) > _MOST_OPS:
            return _MOST_OPS
        found[earlier:] = [(op, size * len(turns))]
        return size * len(turns)

    size_of(threads)
    return found


def _walks_fields(inner: list[Operation], counters: set[SSAValue], addresses: Addresses) -> bool:
    """Whether the turns step through a few elements that lie apart from the next thread's."""
    for op in inner:
        access = addresses.single(op) if type(op) in (llvm.LoadOp, llvm.StoreOp) else None
        if access is None or is_small(access.start) or access.period in (0, 1, -1):
            continue
        is_near = access.stride and access.stride <= 2 * CACHE_LINE
        if is_near and access.size in map(access.form.coefficient, counters):
            return True
    return False


def _reads_a_byte(op: Operation) -> bool:
    return type(op) is llvm.LoadOp and op.results[0].type is ty.I8


def _would_fold(loop: Operation) -> bool:
    counter: SSAValue = body(loop).args[0]
    constant, pending = {counter}, [counter]
    for value in pending:
        for op in users(value):
            if type(op) is scf.IfOp and value in constant:
                return True
            if type(op) in folding.DIVISIONS and at.integer_value(op.operands[1]) is None:
                return True
            if type(op) in effects.PURE and op.results[0] not in pending:
                pending.append(op.results[0])
            if type(op) in effects.PURE and all(_is_known(v, constant) for v in op.operands):
                constant.add(op.results[0])
    return False


def _is_known(value: SSAValue, constant: set[SSAValue]) -> bool:
    return value in constant or at.integer_value(value) is not None
