"""Test each loop at its top, as the source did, and change nothing else about it.

This is the half of `raise-loops` that suits a GPU: no counter is widened, and nothing is hoisted.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.ir import Operation

from polylift.ir.builder import Builder
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import walk
from polylift.raising import loops
from polylift.transforms.simplify import simplify


@dataclass(frozen=True)
class RotateLoops(FunctionPass):
    name = "rotate-loops"

    def run(self, function: Operation) -> None:
        b = Builder(function)
        rotated = [loops.test_at_top(b, op) for op in walk(function) if type(op) is scf.WhileOp]
        if any(rotated):
            simplify(function, hoist=False)
