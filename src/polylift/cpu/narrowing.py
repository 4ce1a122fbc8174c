"""Do an OpenCL kernel's `size_t` arithmetic in 32 bits, where the ranges show that this is exact.

    i <u extend(n)    ->  i <u min(extend(n), 2^31)      so both sides are small and signed
    i / extend(w)     ->  extend(i32(i) / w)             no vector unit divides in 64 bits
    float(i)          ->  float(i32(i))

Needs: the versions' block loops, which give the work-item indices their ranges. Guards can then
be folded, rows split and inner blocks recognised, as they are for CUDA's 32-bit indices.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis.ranges import Ranges, whole, within
from polylift.cpu import abi
from polylift.ir import attributes as at
from polylift.ir import folding, opencl
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import defined_inside, parent, producer, replace, walk
from polylift.transforms.simplify import simplify

_SMALL = (0, 2**39 - 2)
_NATURAL = (0, whole(32)[1])


@dataclass(frozen=True)
class NarrowIndices(abi.VariantPass):
    name = "narrow-indices"

    def wants(self, function: Operation) -> bool:
        return super().wants(function) and opencl.VERSION in parent(function).attributes

    def run(self, function: Operation) -> None:
        b, ranges, changed = Builder(function), Ranges(), False
        for loop in walk(function):
            for op in walk(loop) if type(loop) is scf.ParallelOp else ():
                wide = op.operands and op.operands[0].type is ty.I64
                if wide and (better := _narrowed(b.before(op), op, loop, ranges)):
                    replace(op, [better])
                    changed = True
        if changed:
            simplify(function)


def _narrowed(b: Builder, op: Operation, threads: Operation, ranges: Ranges) -> SSAValue | None:
    kind, x = type(op), op.operands[0]
    if kind in (arith.SIToFPOp, arith.UIToFPOp):
        if within(ranges.of(x), whole(32) if kind is arith.SIToFPOp else _NATURAL):
            return b.apply(arith.SIToFPOp, [b.resize(x, ty.I32)], op.results[0].type)
    elif kind is arith.CmpiOp and (test := at.predicate(op))[0] == "u":
        y = op.operands[1]
        for own, bound, order in ((x, y, test), (y, x, at.SWAPPED[test])):
            if within(ranges.of(own), _SMALL) and not defined_inside(bound, threads):
                capped = b.binary(arith.MinUIOp, bound, ranges.of(own)[1] + 1)
                return b.compare("s" + order[1:], own, capped)
    elif kind in folding.DIVISIONS and within(ranges.of(x), _NATURAL):
        signed = kind in (arith.DivSIOp, arith.RemSIOp)
        if divisor := _divisor(b, op.operands[1], signed, ranges):
            return b.resize(b.binary(kind, b.resize(x, ty.I32), divisor), ty.I64, signed)
    return None


def _divisor(b: Builder, y: SSAValue, signed: bool, ranges: Ranges) -> SSAValue | None:
    """One of 32 bits that does the same to any number below 2^31."""
    if within(ranges.of(y), whole(32)):
        return b.resize(y, ty.I32)
    if signed:
        return None
    widened = producer(y)
    if widened and type(widened) is arith.ExtUIOp and widened.operands[0].type is ty.I32:
        return widened.operands[0]
    return b.resize(b.binary(arith.MinUIOp, y, 2**31), ty.I32)
