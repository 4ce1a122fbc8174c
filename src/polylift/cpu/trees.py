"""Unroll the short loops of tree reductions and scans, where a constant distance pays.

    for d = 16; d > 0; d /= 2: x += shuffle(x, d)    ->    x += shuffle(x, 16); ... shuffle(x, 1)

A shuffle by a constant is a fixed permutation, and a remainder by one is a mask.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.ir import Operation

from polylift.cpu import abi
from polylift.ir import attributes as at
from polylift.ir import folding, ops
from polylift.ir.builder import Builder
from polylift.ir.structure import LOOPS, walk
from polylift.transforms.loop_forms import constant_turns, unroll_fully
from polylift.transforms.simplify import simplify

_MOST_TURNS = 10
_MOST_OPS = 400  # once unrolled
_MOST_NETWORK_OPS = 60  # of two loops, before either is unrolled


@dataclass(frozen=True)
class UnrollTrees(abi.FastPass):
    name = "unroll-trees"

    def run(self, function: Operation) -> None:
        b = Builder(function)
        # In a sorting network, the inner loop's bounds are constants once the outer is unrolled.
        for _ in range(2):
            changed = False
            for loop in reversed(walk(function)):
                if type(loop) in LOOPS and _gains(loop):
                    turns = constant_turns(b, loop, _MOST_TURNS)
                    if turns is not None and turns * len(walk(loop)) <= _MOST_OPS:
                        unroll_fully(b, loop, turns)
                        changed = True
            if not changed:
                return
            simplify(function)


def _gains(loop: Operation) -> bool:
    inner = walk(loop)[1:]
    if nested := [op for op in inner if type(op) in (*LOOPS, scf.ParallelOp)]:
        is_network = len(nested) == 1 and type(nested[0]) is scf.WhileOp
        return is_network and len(inner) <= _MOST_NETWORK_OPS and _shuffles(walk(nested[0]))
    divides = any(
        type(op) in folding.DIVISIONS and at.integer_value(op.operands[1]) is None for op in inner
    )
    return _shuffles(inner) or (divides and any(type(op) is ops.Barrier for op in inner))


def _shuffles(inner: list[Operation]) -> bool:
    return any(at.get_text(op, "kind") == "shuffle" for op in inner)
