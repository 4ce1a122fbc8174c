"""The least and greatest value that an integer can have, read as signed."""

from __future__ import annotations

from xdsl.dialects import arith, scf
from xdsl.ir import BlockArgument, Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.structure import definer, parallel_bounds

Interval = tuple[int, int]


def whole(width: int) -> Interval:
    return -(1 << width - 1), (1 << width - 1) - 1


def within(inner: Interval, outer: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


class Ranges:
    def __init__(self) -> None:
        self._known: dict[SSAValue, Interval] = {}

    def of(self, value: SSAValue) -> Interval:
        if value not in self._known:
            limits, op = whole(ty.bits(value.type)), definer(value)
            if isinstance(value, BlockArgument):
                found = self._counter(op, value.index)
            else:
                found = self.unwrapped(op)
                if found and at.never_wraps(op, signed=True):
                    found = max(found[0], limits[0]), min(found[1], limits[1])
            valid = found is not None and found[0] <= found[1] and within(found, limits)
            self._known[value] = found if found and valid else limits
        return self._known[value]

    def is_natural(self, value: SSAValue) -> bool:
        return self.of(value)[0] >= 0

    def unsigned(self, value: SSAValue) -> Interval:
        return self.of(value) if self.is_natural(value) else (0, (1 << ty.bits(value.type)) - 1)

    def _counter(self, loop: Operation, position: int) -> Interval | None:
        if type(loop) is scf.ParallelOp:
            start, stop = (bounds[position] for bounds in parallel_bounds(loop))
        elif type(loop) is scf.ForOp and position == 0:
            start, stop = loop.operands[:2]
            first, end, step = map(at.integer_value, loop.operands[:3])
            if first is not None and end is not None and step and first < end:
                return first, range(first, end, step)[-1]
        else:
            return None
        return self.of(start)[0], self.of(stop)[1] - 1

    def unwrapped(self, op: Operation) -> Interval | None:
        """The range of the op's result if integers had no width."""
        kind = type(op)
        if stated := at.get_numbers(op, symbols.RANGE):
            return stated[0], stated[1]
        if kind is arith.ConstantOp:
            known = at.integer_value(op.results[0])
            return None if known is None else (known, known)
        if kind is arith.ExtUIOp:
            return self.unsigned(op.operands[0])
        if kind in (arith.ExtSIOp, arith.TruncIOp, arith.IndexCastOp):
            return self.of(op.operands[0])
        if kind is arith.SelectOp:
            x, y = self.of(op.operands[1]), self.of(op.operands[2])
            return min(x[0], y[0]), max(x[1], y[1])
        if kind is ops.Function and at.get_text(op, "callee") == "llvm.abs":
            return 0, max(map(abs, self.of(op.operands[0])))
        if kind in _BINARY:
            return _binary(kind, self.of(op.operands[0]), self.of(op.operands[1]))
        return None


_BINARY = frozenset(
    {arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp}
    | {arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp, arith.ShLIOp, arith.ShRSIOp}
    | {arith.ShRUIOp, arith.MinSIOp, arith.MaxSIOp, arith.MinUIOp, arith.MaxUIOp}
)


def _binary(kind: type[Operation], x: Interval, y: Interval) -> Interval | None:
    if kind is arith.AddiOp:
        return x[0] + y[0], x[1] + y[1]
    if kind is arith.SubiOp:
        return x[0] - y[1], x[1] - y[0]
    if kind is arith.MuliOp:
        products = [a * b for a in x for b in y]
        return min(products), max(products)
    if kind is arith.MinSIOp:
        return min(x[0], y[0]), min(x[1], y[1])
    if kind is arith.MaxSIOp:
        return max(x[0], y[0]), max(x[1], y[1])
    if kind in (arith.AndIOp, arith.MinUIOp):
        caps = [high for low, high in (x, y) if low >= 0]
        return (0, min(caps)) if caps else None
    if kind is arith.RemUIOp and y[0] > 0:
        return 0, min(y[1] - 1, x[1] if x[0] >= 0 else y[1])
    if kind is arith.ShRSIOp and y[0] == y[1] >= 0:
        return x[0] >> min(y[0], 128), x[1] >> min(y[0], 128)
    if x[0] < 0 or y[0] < 0:
        return None
    if kind in (arith.DivSIOp, arith.DivUIOp) and y[0] > 0:
        return x[0] // y[1], x[1] // y[0]
    if kind is arith.RemSIOp and y[0] > 0:
        return 0, min(x[1], y[1] - 1)
    if kind in (arith.ShRSIOp, arith.ShRUIOp):
        return x[0] >> min(y[1], 128), x[1] >> min(y[0], 128)
    if kind is arith.ShLIOp and y[1] < 128:
        return x[0] << y[0], x[1] << y[1]
    if kind in (arith.OrIOp, arith.XOrIOp, arith.MaxUIOp):
        return 0, (1 << max(x[1], y[1]).bit_length()) - 1
    return None
