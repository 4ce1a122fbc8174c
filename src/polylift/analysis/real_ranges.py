"""Bounds on a floating-point value, which may show that its conversion cannot saturate."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from polylift.analysis.ranges import Ranges
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.structure import made_by, producer

_SLACK = 2.0**-12  # covers any rounding, contraction or approximation of one op
_TINY, _LARGEST = 1e-30, 1e30
_MOST_DEPTH = 24
_ROUNDINGS = {f"llvm.{name}" for name in ("floor", "ceil", "trunc", "rint", "round", "nearbyint")}


@dataclass(frozen=True)
class Bounds:
    low: float = -math.inf
    high: float = math.inf
    may_be_nan: bool = True

    @property
    def is_finite(self) -> bool:
        return not self.may_be_nan and self.low > -_LARGEST and self.high < _LARGEST


def _around(values: list[float]) -> Bounds:
    """No rounding makes a positive number negative."""
    low, high = min(values), max(values)
    low, high = (low - max(abs(low) * _SLACK, _TINY), high + max(abs(high) * _SLACK, _TINY))
    return Bounds(max(low, 0) if min(values) >= 0 else low, high, may_be_nan=False)


class RealRanges:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._known: dict[SSAValue, Bounds] = {}

    def of(self, value: SSAValue, depth: int = _MOST_DEPTH) -> Bounds:
        known, op = at.float_value(value), producer(value)
        if known is not None:
            return Bounds() if math.isnan(known) else Bounds(known, known, may_be_nan=False)
        if op is None or not depth or ty.bits(value.type) < 32:
            return Bounds()
        if value not in self._known:
            self._known[value] = self._result(op, depth - 1)
        return self._known[value]

    def _result(self, op: Operation, depth: int) -> Bounds:
        kind = type(op)
        if kind in (arith.SIToFPOp, arith.UIToFPOp):
            read = self._ranges.of if kind is arith.SIToFPOp else self._ranges.unsigned
            return _around([*read(op.operands[0])])
        if kind is arith.SelectOp:
            return self._selected(op, depth)
        if kind is not ops.Function and kind not in _ARITHMETIC:
            return Bounds()
        x = [self.of(value, depth) for value in op.operands if ty.is_float(value.type)]
        name = at.get_text(op, "callee")
        if name in ("llvm.minnum", "llvm.maxnum"):
            return _extreme(x, smaller=name == "llvm.minnum")
        if name == "llvm.sqrt":
            high = math.sqrt(max(x[0].high, 0)) * (1 + _SLACK) + _TINY
            return Bounds(0, high, x[0].may_be_nan or x[0].low < 0)
        if not x or not all(each.is_finite for each in x):
            return Bounds()
        if name in _ROUNDINGS:
            return _around([math.floor(x[0].low), math.ceil(x[0].high)])
        if name == "llvm.fabs":
            return _around([0, abs(x[0].low), abs(x[0].high)])
        if kind is ops.Function or (kind is arith.DivfOp and x[1].low < 1e-6 and x[1].high > -1e-6):
            return Bounds()
        first, last = ((each.low, each.high) for each in (x[0], x[-1]))
        return _around([_ARITHMETIC[kind](a, b) for a in first for b in last])

    def _selected(self, op: Operation, depth: int) -> Bounds:
        """A side that the condition compares with a constant is cut off there."""
        test, sides = made_by(op.operands[0], arith.CmpfOp), []
        for value, holds in zip(op.operands[1:], (True, False), strict=True):
            found = self.of(value, depth)
            order = at.predicate(test) if test and test.operands[0] is value else ""
            limit = at.float_value(test.operands[1]) if test else None
            if limit is not None and not math.isnan(limit) and order[1:2] in ("l", "g"):
                may_be_nan = found.may_be_nan and (order[0] == "o") != holds
                if (order[1] == "l") == holds:
                    found = Bounds(min(found.low, limit), min(found.high, limit), may_be_nan)
                else:
                    found = Bounds(max(found.low, limit), max(found.high, limit), may_be_nan)
            sides.append(found)
        x, y = sides
        return Bounds(min(x.low, y.low), max(x.high, y.high), x.may_be_nan or y.may_be_nan)


def _extreme(x: list[Bounds], smaller: bool) -> Bounds:
    """If one operand is a NaN, the result is the other."""
    pick = min if smaller else max
    lows, highs = [pick(each.low for each in x)], [pick(each.high for each in x)]
    for own, other in (x, x[::-1]):
        if other.may_be_nan:
            lows.append(own.low)
            highs.append(own.high)
    return Bounds(min(lows), max(highs), all(each.may_be_nan for each in x))


_ARITHMETIC: dict[type[Operation], Callable[[float, float], float]] = {
    arith.AddfOp: lambda a, b: a + b,
    arith.SubfOp: lambda a, b: a - b,
    arith.MulfOp: lambda a, b: a * b,
    arith.DivfOp: lambda a, b: a / b,
    arith.NegfOp: lambda a, _: -a,
    arith.ExtFOp: lambda a, _: a,
    arith.TruncFOp: lambda a, _: a,
}
