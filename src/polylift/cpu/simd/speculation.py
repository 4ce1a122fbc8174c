"""Addresses that are linear in most groups of lanes, though not provably in all.

An unsigned index may wrap, `i % n` may start a new row, `min(i, n - 1)` may reach the edge, and
a texture's coordinate has been a float. A test on each group of lanes picks between a plain vector
access and a gather.
"""

from __future__ import annotations

from xdsl.dialects import arith, llvm
from xdsl.ir import Operation, SSAValue

from polylift.analysis.effects import PURE
from polylift.analysis.linear import stride_of
from polylift.analysis.uniformity import Shapes, low_bits
from polylift.cpu.simd.lanes import Lanes, Mask, without_promises
from polylift.ir import attributes as at
from polylift.ir import folding
from polylift.ir import types as ty
from polylift.ir.structure import made_by, producer

_CHOICES = folding.MIN_MAX | {arith.SelectOp}
_SCALINGS = (arith.MulfOp, arith.DivfOp)


class Guesses:
    """The stride that a value has whenever the tests pass.

    With a `factor`, that is the guess for whatever uniform value multiplies a linear one.
    """

    def __init__(self, shapes: Shapes, factor: int = 0) -> None:
        self._shapes, self.factor = shapes, factor
        self._known: dict[SSAValue, int | None] = {}

    def of(self, value: SSAValue) -> int | None:
        stride, op = self._shapes.of(value).stride, producer(value)
        if stride is not None or op is None or type(op) not in PURE:
            return stride
        if value not in self._known:
            self._known[value] = self._guess(op) if ty.bits(value.type) <= 64 else None
        return self._known[value]

    def side(self, op: Operation) -> int | None:
        """The operand that a select, a minimum or a maximum is expected to give."""
        positions = (1, 2) if type(op) is arith.SelectOp else (0, 1)
        moving = [i for i in positions if self.of(op.operands[i])]
        test = made_by(op.operands[0], arith.CmpiOp) if positions[0] else None
        if not moving and test and at.predicate(test) in ("eq", "ne"):
            return 1 + (at.predicate(test) == "eq")  # few lanes are the one that it singles out
        # A reflection or a wrap-around is computed from the ordinary index, and so comes later.
        return min(moving, key=lambda i: _depth(op.operands[i])) if moving else None

    def _may_count(self, real: SSAValue) -> bool:
        """Whether a float is a counting integer, moved or scaled by what may leave it counting."""
        op = producer(real)
        if op and type(op) in (arith.SIToFPOp, arith.UIToFPOp):
            return self.of(op.operands[0]) == 1
        if op is None or type(op) not in (arith.AddfOp, arith.SubfOp, *_SCALINGS):
            return False
        x, y = op.operands
        if type(op) in (arith.AddfOp, arith.MulfOp) and self.of(x) == 0:
            x, y = y, x
        is_known_factor = type(op) in _SCALINGS and at.float_value(y) is not None
        return self.of(y) == 0 and not is_known_factor and self._may_count(x)

    def _guess(self, op: Operation) -> int | None:
        kind, strides = type(op), [self.of(value) for value in op.operands]
        if all(stride == 0 for stride in strides):
            return 0
        if kind is arith.FPToSIOp:
            return 1 if self._may_count(op.operands[0]) else None
        if kind in _CHOICES:
            side = self.side(op)
            return None if side is None else strides[side]
        x, y = strides[0], strides[-1]
        if (
            x is None
            or y is None
            or not ty.is_integer(op.operands[-1].type)
            or kind is arith.CmpiOp
        ):
            return None
        known = at.integer_value(op.operands[-1])
        if kind in (arith.AddiOp, arith.SubiOp, llvm.GEPOp):
            return x + y * (
                stride_of(op) if kind is llvm.GEPOp else 1 if kind is arith.AddiOp else -1
            )
        if kind is arith.MuliOp and known is not None:
            return x * known
        if kind is arith.MuliOp:
            return (x + y) * self.factor if self.factor and 0 in (x, y) else None
        if kind in folding.INTEGER_CASTS:
            return (
                x if min(ty.bits(op.results[0].type), ty.bits(op.operands[0].type)) >= 16 else None
            )
        lanes, split = self._shapes.lanes, low_bits(op)
        if x > 1 and (divisor := _divisor(op)) and x % divisor == 0:
            return x // divisor
        if (x, y) == (1, 0) and (split or kind in folding.DIVISIONS):
            period = split[0] if split else known
            keeps = split[1] if split else kind in folding.REMAINDERS
            return int(keeps) if period is None or period >= lanes else None
        if sorted((x, y)) == [0, 1] and kind in (arith.AndIOp, arith.OrIOp, arith.XOrIOp):
            return 1 if known is None or (known + (kind is arith.AndIOp)) % lanes == 0 else None
        return None


def _divisor(op: Operation) -> int | None:
    """If the op gives the quotient by a positive constant."""
    if split := low_bits(op):
        return None if split[1] else split[0]
    known = at.integer_value(op.operands[-1])
    return known if type(op) in (arith.DivSIOp, arith.DivUIOp) and known and known > 0 else None


def _depth(value: SSAValue, limit: int = 6) -> int:
    op = producer(value)
    if op is None or not limit or type(op) not in PURE:
        return 0
    return 1 + max((_depth(operand, limit - 1) for operand in op.operands), default=0)


class Speculation:
    """Computes first-lane values on the guess, and collects the tests that justify it."""

    def __init__(self, lanes: Lanes, guesses: Guesses, mask: Mask) -> None:
        self._lanes, self._guesses, self._mask = lanes, guesses, mask
        self._firsts: dict[SSAValue, SSAValue] = {}
        self.tests: list[SSAValue] = []

    def first(self, value: SSAValue) -> SSAValue:
        op = producer(value)
        if op is None or self._lanes.shapes.of(value).stride is not None:
            return self._lanes.scalar(value)
        if value not in self._firsts:
            known = None if self._guesses.factor else self._lanes.guessed.get(value)
            self._firsts[value], tests = known or (self._first(op), [])
            self.tests += tests
        return self._firsts[value]

    def must_not_wrap(self, value: SSAValue, signed: bool) -> None:
        b, width = self._lanes.b, ty.bits(value.type)
        span = (self._guesses.of(value) or 0) * (self._lanes.count - 1)
        if not span or width == 64 or self._lanes.shapes.cannot_wrap(value):
            return
        least = -(1 << width - 1) if signed else 0
        limit = least + (1 << width) - 1 - span if span > 0 else least - span
        order = ("s" if signed else "u") + ("le" if span > 0 else "ge")
        fits = abs(span) < 1 << width
        self.tests.append(b.compare(order, self.first(value), limit) if fits else b.boolean(False))

    def must_hold(self, condition: SSAValue, wanted: bool) -> None:
        """In every active lane."""
        lanes, test = self._lanes, made_by(condition, arith.CmpiOp)
        if test:
            order = at.predicate(test)
            self._must_compare(order if wanted else at.NEGATED[order], *test.operands)
        else:
            holds = lanes.vector(condition)
            self.tests.append(
                lanes.all_active(self._mask, holds if wanted else lanes.b.negate(holds))
            )

    def _must_compare(self, order: str, x: SSAValue, y: SSAValue) -> None:
        lanes, b, strides = self._lanes, self._lanes.b, [self._guesses.of(x), self._guesses.of(y)]
        # Under a mask, the lanes at the ends may be idle because they would fail.
        is_run = strides[1] == 0 and self._mask is None
        if strides[0] == 0 and strides[1]:
            self._must_compare(at.SWAPPED[order], y, x)
        elif is_run and order[0] in "su" and ty.bits(x.type) < 64 and strides[0]:
            # What holds at both ends of a run that does not wrap holds between them.
            self.must_not_wrap(x, signed=order[0] == "s")
            extreme = (strides[0] > 0) == (order[1] == "l")
            end = b.add(self.first(x), extreme * strides[0] * (lanes.count - 1))
            self.tests.append(b.compare(order, end, self.first(y)))
        else:
            holds = b.compare(order, lanes.vector(x), lanes.vector(y))
            self.tests.append(lanes.all_active(self._mask, holds))

    def _remainder(self, x: SSAValue, divisor: SSAValue) -> SSAValue:
        """Unsigned. An index that wraps round an edge, as in `(i + n - 1) % n`, is not divided."""
        b = self._lanes.b
        if at.integer_value(divisor) is not None:
            return b.rem(x, divisor)
        near = b.binary(arith.MinUIOp, x, b.sub(x, divisor))
        is_near = b.compare("ult", near, divisor)
        return b.branch(is_near, lambda: [near], lambda: [b.rem(x, divisor)])[0]

    def _first(self, op: Operation) -> SSAValue:
        lanes, b, kind = self._lanes, self._lanes.b, type(op)
        strides = [self._guesses.of(value) for value in op.operands]
        if kind in _CHOICES and any(stride != 0 for stride in strides):
            side = self._guesses.side(op)
            assert side is not None
            if kind is arith.SelectOp:
                self.must_hold(op.operands[0], side == 1)
            else:
                order = op.name[-2] + ("le" if "min" in op.name else "ge")
                self._must_compare(order, op.operands[side], op.operands[1 - side])
            return self.first(op.operands[side])
        if kind is arith.FPToSIOp and strides[0] != 0:
            found = lanes.vector(op.results[0])
            first = b.extract(found, 0)
            counted = b.add(b.broadcast(first, lanes.count), lanes.steps(first.type))
            self.tests.append(lanes.all_active(self._mask, b.compare("eq", found, counted)))
            return first
        inputs = [self.first(value) for value in op.operands]
        split, last = low_bits(op), lanes.count - 1
        if kind in folding.REMAINDERS and strides[0] == 1:
            result = self._remainder(*inputs)  # the tests below leave no negative operand
        else:
            result = b.apply(kind, inputs, op.results[0].type, without_promises(op))
        if not any(strides):
            return result
        if kind in folding.INTEGER_CASTS and ty.bits(result.type) > ty.bits(inputs[0].type):
            self.must_not_wrap(op.operands[0], signed=kind is not arith.ExtUIOp)
        elif kind is arith.MuliOp and at.integer_value(op.operands[1]) is None:
            self.tests.append(b.compare("eq", inputs[strides.index(0)], self._guesses.factor))
        elif _divisor(op) and strides[0] and strides[0] > 1:
            room = (1 << ty.bits(result.type) - 1) - strides[0] * last
            self.tests.append(b.compare("ult", inputs[0], max(room, 0)))
        elif split:
            self.tests.append(b.compare("ult", b.both(inputs[0], split[0] - 1), split[0] - last))
        elif kind in folding.DIVISIONS:
            x, divisor = inputs
            rest = result if kind in folding.REMAINDERS else b.rem(x, divisor)
            self.tests += [
                b.compare("ult", x, (1 << ty.bits(x.type) - 1) - lanes.count),
                b.compare("slt", b.add(rest, last), divisor),
                b.compare("sgt", divisor, 0),
            ]
        elif kind in (arith.AndIOp, arith.OrIOp, arith.XOrIOp):
            moving, fixed = inputs if strides[0] else inputs[::-1]
            self.tests += [
                b.compare("eq", b.both(moving, last), 0),
                b.compare("eq", b.both(fixed, last), last if kind is arith.AndIOp else 0),
            ]
        return result
