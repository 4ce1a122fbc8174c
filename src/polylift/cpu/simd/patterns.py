"""Which lanes of a varying integer lie a known distance apart, as in `t / 8 * n + t % 8`."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from xdsl.dialects import arith, llvm
from xdsl.ir import Operation, SSAValue

from polylift.analysis.effects import PURE
from polylift.analysis.uniformity import Shapes, low_bits
from polylift.ir import attributes as at
from polylift.ir import folding, ops
from polylift.ir import types as ty
from polylift.ir.structure import producer

_MOST_ALIGNED = 1 << 30
_MOST_DEPTH = 40
_BITWISE = {arith.AndIOp: operator.and_, arith.OrIOp: operator.or_, arith.XOrIOp: operator.xor}


@dataclass(frozen=True)
class Pattern:
    """Each lane holds an unknown base plus its offset, modulo the value's width."""

    bases: tuple[int, ...]  # lanes with the same number have the same base
    offsets: tuple[int, ...]
    alignment: int = 1  # a power of two that divides every base

    @property
    def cannot_wrap(self) -> bool:
        return all(0 <= offset < self.alignment for offset in self.offsets)

    def split(self, alignment: int) -> Pattern:
        """The same values, with offsets below a divisor of the alignment: no sum then carries."""
        pairs = zip(self.bases, self.offsets, strict=True)
        bases = _numbered((base, offset // alignment) for base, offset in pairs)
        return Pattern(bases, tuple(offset % alignment for offset in self.offsets), alignment)


def _numbered(keys: Iterable[Hashable]) -> tuple[int, ...]:
    numbers: dict[Hashable, int] = {}
    return tuple(numbers.setdefault(key, len(numbers)) for key in keys)


def _joined(x: Pattern, y: Pattern, offsets: Iterable[int]) -> Pattern:
    bases = _numbered(zip(x.bases, y.bases, strict=True))
    return Pattern(bases, tuple(offsets), min(x.alignment, y.alignment))


def is_integer_arithmetic(op: Operation) -> bool:
    types = (*op.operand_types, *op.result_types)
    return type(op) in PURE and all(ty.is_integer(t) and ty.bits(t) in (32, 64) for t in types)


class Patterns:
    """For a group of lanes that are all active."""

    def __init__(self, shapes: Shapes) -> None:
        self._shapes, self._zeros = shapes, (0,) * shapes.lanes
        self._known: dict[SSAValue, Pattern | None] = {}

    def of(self, value: SSAValue, depth: int = 0) -> Pattern | None:
        """None if no two lanes are related."""
        if value not in self._known:
            found = self._find(value, depth)
            self._known[value] = (
                found if found and len(set(found.bases)) < len(self._zeros) else None
            )
        return self._known[value]

    def _find(self, value: SSAValue, depth: int) -> Pattern | None:
        shape, op, count = self._shapes.of(value), producer(value), self._shapes.lanes
        if (known := at.integer_value(value)) is not None:
            return Pattern(self._zeros, (known,) * count, _MOST_ALIGNED)
        # A constant addend goes to the offsets, where it does not spoil the alignment.
        is_shifted = type(op) is arith.AddiOp and at.integer_value(op.operands[1]) is not None
        if shape.stride is not None and not (shape.stride and is_shifted):
            steps = tuple(lane * shape.stride for lane in range(count))
            return Pattern(self._zeros, steps, min(shape.alignment, 1 << ty.bits(value.type) - 1))
        if op is None or depth > _MOST_DEPTH or type(op) is ops.LaneId:
            return None
        if type(op) not in PURE and type(op) is not llvm.LoadOp:
            return None
        inputs = []
        for operand in op.operands:
            if (pattern := self.of(operand, depth + 1)) is None:
                return None
            inputs.append(pattern)
        if is_integer_arithmetic(op) and (found := self._arithmetic(op, inputs[0], inputs[-1])):
            return found
        # Lanes with equal operands have equal results.
        columns = [column for each in inputs for column in (each.bases, each.offsets)]
        return Pattern(_numbered(zip(*columns, strict=True)), self._zeros)

    def _arithmetic(self, op: Operation, x: Pattern, y: Pattern) -> Pattern | None:
        kind, known = type(op), at.integer_value(op.operands[-1])
        if kind in (arith.AddiOp, arith.SubiOp):
            combine = operator.add if kind is arith.AddiOp else operator.sub
            return _joined(x, y, map(combine, x.offsets, y.offsets))
        if kind is arith.MuliOp and known:
            alignment = min(x.alignment * (known & -known), _MOST_ALIGNED)
            return Pattern(x.bases, tuple(offset * known for offset in x.offsets), alignment)
        if kind in folding.INTEGER_CASTS:
            return x.split(x.alignment)
        if kind in _BITWISE:
            alignment = min(x.alignment, y.alignment)
            x, y = x.split(alignment), y.split(alignment)
            if kind is arith.AndIOp and known is not None and 0 <= known < alignment:
                low = tuple(offset & known for offset in x.offsets)
                return Pattern(self._zeros, low, _MOST_ALIGNED)
            return _joined(x, y, map(_BITWISE[kind], x.offsets, y.offsets))
        if power := low_bits(op):
            x = x.split(x.alignment)
            quotients = tuple(offset // power[0] for offset in x.offsets)
            return Pattern(x.bases, quotients, max(1, x.alignment // power[0]))
        if kind in (arith.DivUIOp, arith.RemUIOp) and known and known > 0:
            x = x.split(min(x.alignment, known & -known))
            return x if kind is arith.RemUIOp else replace(x, offsets=self._zeros, alignment=1)
        return None
