"""Write terms, expressions and assignments as IR, in scalars or in vectors.

What does not depend on the lane stays scalar. Under a mask, idle lanes neither load, store nor
divide.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from xdsl.dialects import arith
from xdsl.ir import Attribute, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.polyhedral.optimiser import expressions as ex
from polylift.polyhedral.optimiser.code import LANE, Assign
from polylift.polyhedral.optimiser.expressions import Apply, Array, Element, Expression
from polylift.polyhedral.optimiser.terms import Call, Condition, Term, term

# What a function takes from outside: a variable, an array's address, or one of the nest's inputs.
Capture = str | Array | SSAValue
Mask = SSAValue | None

_LANE_LIMIT = 1 << 30
_REAL_SUMS = (arith.AddfOp, arith.MulfOp)


def lowered(t: Attribute) -> Attribute:
    return ty.I64 if t == ty.INDEX else t


def _stored(t: Attribute) -> Attribute:
    return ty.I8 if t == ty.I1 else lowered(t)


class ValueWriter:
    def __init__(self, b: Builder, capture: Callable[[Capture], SSAValue]) -> None:
        self.b, self._capture = b, capture
        self.bound: ChainMap[Capture, SSAValue] = ChainMap()
        self._terms: ChainMap[Hashable, SSAValue] = ChainMap()
        self._values: ChainMap[Expression, SSAValue] = ChainMap()
        self._lanes = 1

    @contextmanager
    def region(self) -> Iterator[None]:
        """What is computed inside is forgotten afterwards."""
        saved = self.bound, self._terms, self._values
        self.bound, self._terms = self.bound.new_child(), self._terms.new_child()
        self._values = self._values.new_child()
        yield
        self.bound, self._terms, self._values = saved

    def bind(self, name: Capture, value: SSAValue) -> None:
        if name in self.bound:
            self._terms = ChainMap()
        self.bound[name] = value

    def get(self, name: Capture) -> SSAValue:
        return self.bound[name] if name in self.bound else self._capture(name)

    def branch(self, test: SSAValue, *sides: Callable[[], Values | None]) -> Values:
        def within(side: Callable[[], Values | None]) -> Callable[[], Values | None]:
            def run() -> Values | None:
                with self.region():
                    return side()

            return run

        return self.b.branch(test, within(sides[0]), within(sides[1] if sides[1:] else tuple))

    # Terms.

    def term(self, value: Term) -> SSAValue:
        b = self.b
        if not value.factors:
            return b.constant(value.constant, ty.I64)
        key = value, self._lanes if LANE in value.variables else 1
        if key not in self._terms:
            *others, (atom, factor) = value.factors.items()
            if value.constant:
                found = b.add(self.term(value - value.constant), value.constant, nsw=True)
            elif others:
                x, y = self._alike([self.term(Term(dict(others))), self.term(Term({atom: factor}))])
                found = b.add(x, y, nsw=True)
            elif factor != 1:
                found = b.mul(self.term(Term({atom: 1})), factor)
            elif atom == LANE:
                found = b.apply(ops.Step, (), ty.vector(ty.I64, self._lanes))
            else:
                found = self.get(atom) if isinstance(atom, str) else self._call(atom)
            self._terms[key] = found
        return self._terms[key]

    def _call(self, call: Call) -> SSAValue:
        b = self.b
        x, *others = self._alike([self.term(each) for each in call.operands])
        if call.name == "pick":
            return b.select(b.compare("sge", x, 0), *others)
        if call.name != "floor":
            return reduce(
                {"min": b.minimum, "max": b.maximum, "product": b.mul}[call.name], others, x
            )
        divisor = call.operands[1]
        if not divisor.factors and divisor.constant.bit_count() == 1:
            return b.binary(arith.ShRSIOp, x, divisor.constant.bit_length() - 1)
        lowest = b.select(b.compare("slt", x, 0), b.sub(b.add(x, 1), others[0]), x)
        return b.binary(arith.DivSIOp, lowest, others[0])

    def _alike(self, values: Values) -> list[SSAValue]:
        if not any(ty.is_vector(each.type) for each in values):
            return list(values)
        return [self._spread(each) for each in values]

    def _spread(self, value: SSAValue) -> SSAValue:
        return value if ty.is_vector(value.type) else self.b.broadcast(value, self._lanes)

    def condition(self, condition: Condition) -> SSAValue:
        def fold(
            join: Callable[[SSAValue, SSAValue], SSAValue], parts: Values, none: bool
        ) -> SSAValue:
            return (
                reduce(lambda x, y: join(*self._alike((x, y))), parts)
                if parts
                else self.b.boolean(none)
            )

        pieces = [
            fold(self.b.both, [self._meets(each) for each in piece], True) for piece in condition
        ]
        return fold(self.b.either, pieces, False)

    def _meets(self, constraint: Term) -> SSAValue:
        b, step = self.b, constraint.step(LANE)
        key = "holds", constraint, self._lanes
        if key not in self._terms:
            if not step or abs(step) * self._lanes >= _LANE_LIMIT:
                self._terms[key] = b.compare("sge", self.term(constraint), 0)
            else:  # narrow lanes are compared faster
                first = self.term(constraint - term(LANE) * step)
                near = b.resize(b.maximum(b.minimum(first, _LANE_LIMIT), -_LANE_LIMIT), ty.I32)
                lanes = b.mul(b.apply(ops.Step, (), ty.vector(ty.I32, self._lanes)), -step)
                self._terms[key] = b.compare("sle", lanes, self._spread(near))
        return self._terms[key]

    # Memory.

    def address(self, each: Element) -> SSAValue:
        found, size = self.get(each.array), ty.size_of(each.type)
        for subscript, stride in zip(each.subscripts, each.array.strides, strict=True):
            key = found, subscript, stride, self._lanes
            if key not in self._terms:
                count = self.b.mul(*self._alike([self.term(subscript), self.term(stride)]))
                self._terms[key] = self.b.offset(found, count, size)
            found = self._terms[key]
        return found

    def _run_of(self, each: Element) -> tuple[SSAValue, bool] | None:
        """Where the lanes' elements start, if they are neighbours; and whether they run back."""
        if (step := each.step(LANE)) not in (1, -1):
            return None
        return self.address(ex.moved(each, {LANE: term((self._lanes - 1) * (step < 0))})), step < 0

    def _turned(self, value: SSAValue, backwards: bool) -> SSAValue:
        return self.b.shuffle(value, value, range(self._lanes)[:: -1 if backwards else 1])

    def _any(self, mask: SSAValue) -> SSAValue:
        return self.b.compare("ne", self.b.reinterpret(mask, ty.integer(self._lanes)), 0)

    def _load(self, each: Element, mask: Mask) -> SSAValue:
        b, t = self.b, _stored(each.type)
        mask = None if each.array.registers else mask
        if LANE not in each.variables:
            address = self.address(each)
            if mask is None:
                return b.load(address, t)
            return self.branch(
                self._any(mask), lambda: [b.load(address, t)], lambda: [b.constant(0, t)]
            )[0]
        t = ty.vector(t, self._lanes)
        if run := self._run_of(each):
            if mask is None:
                return self._turned(b.load(run[0], t), run[1])
            return self._turned(
                b.apply(ops.MaskedLoad, [run[0], self._turned(mask, run[1])], t), run[1]
            )
        if mask is None and (runs := self._spaced(each)):
            found = b.constant(0, t)
            for address, lanes in runs:
                picks = [self._lanes + lanes[i] if i in lanes else i for i in range(self._lanes)]
                found = b.shuffle(found, b.load(address, t), picks)
            return found
        return b.apply(ops.MaskedLoad, [self.address(each), self._all(mask)], t)

    def _spaced(self, each: Element) -> list[tuple[SSAValue, dict[int, int]]]:
        """Vectors that span the lanes' elements and no more, and where in each its lanes are."""
        step, lanes = each.step(LANE) or 0, self._lanes
        if not 1 < step <= ex.MOST_STEP:
            return []
        first, found = self.address(ex.moved(each, {LANE: term(0)})), []
        for start in range(0, (lanes - 1) * step + 1, lanes):
            offset = min(start, (lanes - 1) * step + 1 - lanes)
            own = {i: i * step - offset for i in range(lanes) if start <= i * step < start + lanes}
            found.append((self.b.offset(first, offset, ty.size_of(each.type)), own))
        return found

    def _all(self, mask: Mask) -> SSAValue:
        return self._spread(self.b.boolean(True)) if mask is None else mask

    def _store(self, each: Element, value: SSAValue, mask: Mask) -> None:
        b = self.b
        value = b.resize(value, ty.I8, signed=False) if each.type == ty.I1 else value
        if self._lanes == 1:
            b.store(value, self.address(each))
            return
        value = self._spread(value)
        if mask is None and (runs := self._spaced(each)):
            yes, no = self._all(None), self._spread(b.boolean(False))
            for address, lanes in runs:
                sources = {place: lane for lane, place in lanes.items()}
                places = range(self._lanes)
                moved = b.shuffle(value, value, [sources.get(i, 0) for i in places])
                used = b.shuffle(yes, no, [0 if i in sources else self._lanes for i in places])
                b.op(ops.MaskedStore, [moved, address, used])
        elif not (run := self._run_of(each)):
            b.op(ops.MaskedStore, [value, self._spread(self.address(each)), self._all(mask)])
        elif mask is None:
            b.store(self._turned(value, run[1]), run[0])
        elif each.array.registers:
            b.store(b.select(mask, value, self._load(each, None)), run[0])
        else:
            b.op(ops.MaskedStore, [self._turned(value, run[1]), run[0], self._turned(mask, run[1])])

    # Expressions.

    def assign(self, assignment: Assign) -> None:
        self._lanes, self._values = assignment.lanes, ChainMap()
        self._assign(assignment, assignment.tests, None)
        self._lanes = 1

    def test(self, test: Expression) -> SSAValue:
        self._values = ChainMap()
        return self._value(test, None)

    def _assign(self, assignment: Assign, tests: Sequence[Expression], mask: Mask) -> None:
        if not tests:
            self._store(assignment.target, self._whole(assignment.value, mask), mask)
        elif ty.is_vector((test := self._whole(tests[0], mask)).type) or mask is not None:
            self._assign(assignment, tests[1:], self._both(mask, test))
        else:
            self.branch(test, lambda: self._assign(assignment, tests[1:], mask))

    def _both(self, mask: Mask, test: SSAValue) -> SSAValue:
        return self._spread(test) if mask is None else self.b.both(mask, self._spread(test))

    def _whole(self, node: Expression, mask: Mask) -> SSAValue:
        """Reads first what is read whatever the data, so that choices find it."""
        for each in ex.elements(node, surely=True):
            self._value(each, mask)
        return self._value(node, mask)

    def _value(self, node: Expression, mask: Mask) -> SSAValue:
        if node not in self._values:
            self._values[node] = self._compute(node, mask)
        return self._values[node]

    def _compute(self, node: Expression, mask: Mask) -> SSAValue:
        b = self.b
        match node:
            case Element():
                found = self._load(node, mask)
                found = b.compare("ne", found, 0) if node.type == ty.I1 else found
            case ex.Index():
                found = b.resize(self.term(node.value), lowered(node.type))
            case ex.Holds():
                found = self.condition(node.condition)
            case ex.Given():
                found = self.get(node.value)
            case ex.Constant():
                found = b.constant(node.value, lowered(node.type))
            case ex.Alternate():
                x, y = (self._value(each, mask) for each in node.operands)
                found = b.shuffle(x, y, range(node.first, 2 * self._lanes, 2))
            case Apply():
                found = self._apply(node, mask)
            case _:
                found = self._choose(node, mask)
        return found

    def _choose(self, node: Expression, mask: Mask) -> SSAValue:
        b, test = self.b, self._value(node.operands[0], mask)
        if mask is None and not ty.is_vector(test.type):
            varies = LANE in node.variables

            def side(each: Expression) -> Callable[[], Values]:
                return lambda: [
                    self._spread(self._whole(each, None)) if varies else self._whole(each, None)
                ]

            return self.branch(test, *map(side, node.operands[1:]))[0]
        sides = []
        for each, taken in zip(node.operands[1:], (test, b.negate(test)), strict=True):
            with self.region():
                sides.append(self._whole(each, self._both(mask, taken)))
        return b.select(*self._alike([test, *sides]))

    def _apply(self, node: Apply, mask: Mask) -> SSAValue:
        b, t = self.b, lowered(node.type)
        x = self._alike([self._value(each, mask) for each in node.operands])
        if node.name in ("index_cast", "index_castui"):
            return b.resize(x[0], t, signed=node.name == "index_cast")
        if mask is not None and ex.may_trap(node):
            x[1] = b.select(mask if ty.is_vector(x[1].type) else self._any(mask), x[1], 1)
        properties = dict(node.properties)
        if not properties and node.kind in _REAL_SUMS:
            return b.real(node.kind, *x)
        if not properties and node.kind in (arith.AddiOp, arith.MuliOp):
            return b.binary(node.kind, x[0], x[1])
        if node.kind is arith.CmpfOp:
            properties.setdefault("fastmath", at.fast_math(frozenset()))
        return b.apply(node.kind, x, ty.shaped_like(x[0].type, t), properties)
