"""Compute cheaply with the numbers that their ranges show to be small, such as a pixel's.

    extend32(a) + 2 * extend32(b) > 100     ->     extend16(a) + 2 * extend16(b) > 100

A register holds twice as many 16-bit lanes. Sums and products are exact modulo 2^16, so only a
value that is compared, shifted or widened again need fit. A conversion from floating point is
marked if it cannot saturate.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis.ranges import Ranges, whole, within
from polylift.analysis.real_ranges import Bounds, RealRanges
from polylift.cpu import abi
from polylift.ir import attributes as at
from polylift.ir import folding, ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import producer, redirect, walk
from polylift.transforms.dead_code import remove_dead_code

_UNSIGNED = (0, 2**16 - 1)
_MODULAR = {arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp}
_FEWEST_OPS = 3  # in an expression that is worth its conversions


@dataclass(frozen=True)
class NarrowNumbers(abi.FastVectorPass):
    name = "narrow-numbers"

    def run(self, function: Operation) -> None:
        ranges, changed = Ranges(), False
        reals = RealRanges(ranges)
        for op in walk(function):
            if type(op) in (arith.FPToSIOp, arith.FPToUIOp):
                _mark_if_in_range(op, reals.of(op.operands[0]))
            elif type(op) is scf.ParallelOp and _Narrower(function, ranges).run(op):
                at.add_remark(function, "narrowed", op, "small integers take 16-bit lanes")
                changed = True
        if changed:
            remove_dead_code(function)


def _mark_if_in_range(conversion: Operation, bounds: Bounds) -> None:
    width, is_signed = ty.bits(conversion.results[0].type), type(conversion) is arith.FPToSIOp
    for bits in (width, 31) if width <= 32 and not bounds.may_be_nan else ():
        least, greatest = whole(bits) if is_signed else (0, 2 ** min(bits, 31) - 1)
        if least - 1 < bounds.low and bounds.high < greatest + 1:
            conversion.attributes[symbols.IN_RANGE] = at.number(bits)
            return


class _Narrower:
    def __init__(self, function: Operation, ranges: Ranges) -> None:
        self._b, self._ranges = Builder(function), ranges
        self._sizes: dict[SSAValue, int] = {}  # the ops of each expression that can be narrow
        self._narrow: dict[SSAValue, SSAValue] = {}

    def run(self, threads: Operation) -> bool:
        inner, b = walk(threads)[1:], self._b
        for op in inner:
            if len(op.results) == 1 and (size := self._size(op)) is not None:
                self._sizes[op.results[0]] = size
        roots = []
        for op in inner:
            value = op.results[0] if op.results else None
            if value is None or self._sizes.get(value, 0) < _FEWEST_OPS:
                continue
            if value.type is not ty.I32 or self._fits(value) or self._fits(value, signed=False):
                roots.append(op)
        for op in roots:
            self._narrowed(op.results[0])
        for op in roots:
            old = op.results[0]
            redirect(old, b.after(op).resize(self._narrow[old], old.type, self._fits(old)))
        return bool(roots)

    def _fits(self, value: SSAValue, signed: bool = True) -> bool:
        return within(self._ranges.of(value), whole(16) if signed else _UNSIGNED)

    def _size(self, op: Operation) -> int | None:
        """None unless the low 16 bits of the op's result can be had from 16-bit ops."""
        kind, x = type(op), op.operands[type(op) is arith.SelectOp :]
        if kind in (arith.ExtSIOp, arith.ExtUIOp):
            is_small = ty.bits(x[0].type) in (8, 16) and op.results[0].type is ty.I32
            return 0 if is_small else None
        sizes = [self._sizes[value] for value in x if value in self._sizes]
        known = sum(at.integer_value(value) is not None for value in x)
        if not sizes or len(sizes) + known < len(x) or x[0].type is not ty.I32:
            return None
        if kind in (arith.ShRUIOp, arith.ShRSIOp):
            is_signed = kind is arith.ShRSIOp and self._fits(x[0])
            fits = is_signed or self._fits(x[0], signed=False)
            fits &= at.integer_value(x[1]) in range(16)
        elif kind in folding.MIN_MAX or kind is arith.CmpiOp or _is_abs(op):
            fits = all(map(self._fits, x))
        elif kind is arith.TruncIOp:
            fits = ty.bits(op.results[0].type) <= 16
        else:
            fits = kind in _MODULAR or kind is arith.SelectOp
        return min(1 + sum(sizes), _FEWEST_OPS) if fits else None

    def _narrowed(self, value: SSAValue) -> SSAValue:
        b, op = self._b, producer(value)
        if (known := at.integer_value(value)) is not None:
            return b.constant(known, ty.I16)
        assert op is not None
        if value in self._narrow:
            return self._narrow[value]
        kind = type(op)
        if kind in (arith.ExtSIOp, arith.ExtUIOp):
            found = b.before(op).resize(op.operands[0], ty.I16, signed=kind is arith.ExtSIOp)
        else:
            x = [self._narrowed(v) if v.type is ty.I32 else v for v in op.operands]
            b.before(op)
            if kind is arith.TruncIOp:
                found = b.resize(x[0], value.type)
            elif kind in (arith.CmpiOp, arith.SelectOp, ops.Function):
                found = b.apply(kind, x, ty.I1 if kind is arith.CmpiOp else ty.I16, op.properties)
            else:
                is_natural = kind is arith.ShRSIOp and self._ranges.is_natural(op.operands[0])
                found = b.binary(arith.ShRUIOp if is_natural else kind, x[0], x[1])
        self._narrow[value] = found
        return found


def _is_abs(op: Operation) -> bool:
    return type(op) is ops.Function and at.get_text(op, "callee") == "llvm.abs"
