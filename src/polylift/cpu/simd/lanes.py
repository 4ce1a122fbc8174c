"""The values of one group of lanes, and masks over them.

A uniform or linear value is held as a scalar: the first lane's. Its vector is made on demand, as
is that of any pure op, so nothing is vectorised that only an address needed. A mask of None means
that every lane is active; under any other, at least one is wherever memory is touched.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from xdsl.dialects import arith, llvm
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.analysis.linear import Form
from polylift.analysis.uniformity import Shape, Shapes
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import definer, is_poison, producer
from polylift.ir.target import CpuTarget

Mask = SSAValue | None


class Lanes:
    def __init__(
        self, b: Builder, shapes: Shapes, target: CpuTarget, is_bulk: bool, is_hot: bool
    ) -> None:
        self.b, self.shapes, self.target, self.count = b, shapes, target, shapes.lanes
        self.scalars: dict[SSAValue, SSAValue] = {}
        self.vectors: ChainMap[SSAValue, SSAValue] = ChainMap()
        # Of a value that is linear on a guess: the first lane's, and the tests of the guess.
        self.guessed: dict[SSAValue, tuple[SSAValue, Values]] = {}
        self.streams: SSAValue | None = None  # whether the marked stores go past the cache
        self.is_hot = is_hot  # worth more code
        self.is_bulk = is_bulk  # rather than a copy for the threads left over

    def remark(self, name: str, about: Operation, message: str) -> None:
        if self.is_bulk:
            at.add_remark(self.b.function, name, about, message)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Vectors that are made in a region are not visible after it."""
        self.vectors = self.vectors.new_child()
        yield
        self.vectors = self.vectors.parents

    def scoped(self, build: Callable[..., Values | None]) -> Callable[..., Values]:
        def run(*arguments: SSAValue) -> Values:
            with self.scope():
                return build(*arguments) or ()

        return run

    def vector_type(self, t: Attribute) -> Attribute:
        return ty.vector(t, self.count)

    def scalar(self, value: SSAValue) -> SSAValue:
        return self.scalars.get(value, value)

    def steps(self, t: Attribute, stride: int = 1) -> SSAValue:
        """0, stride, 2 * stride and so on."""
        b, narrow = self.b, ty.I32 if ty.bits(t) < 32 or t is ty.INDEX else t
        counted = b.resize(b.apply(ops.Step, (), self.vector_type(narrow)), t)
        return counted if stride == 1 else b.mul(counted, stride)

    def vector(self, value: SSAValue) -> SSAValue:
        found = self.vectors.get(value)
        if found is None:
            b, stride = self.b, self.shapes.of(value).stride
            if is_poison(value):
                found = b.poison(self.vector_type(value.type))
            elif stride is None:
                found = self.compute(value)
            elif stride and ty.is_pointer(value.type):
                found = b.offset(self.scalar(value), self.steps(ty.I64, stride))
            else:
                found = b.broadcast(self.scalar(value), self.count)
                found = b.add(found, self.steps(value.type, stride)) if stride else found
            self.vectors[value] = found
        return found

    def shaped(self, value: SSAValue, shape: Shape) -> SSAValue:
        return self.vector(value) if shape.stride is None else self.scalar(value)

    def bind(self, olds: Sequence[SSAValue], news: Values) -> None:
        for old, new in zip(olds, news, strict=True):
            (self.vectors if ty.is_vector(new.type) else self.scalars)[old] = new

    def compute(self, value: SSAValue) -> SSAValue:
        """The vector form of a pure op."""
        op, b = producer(value), self.b
        assert op is not None
        result = self.vector_type(value.type)
        stays_scalar = type(op) in (arith.SelectOp, llvm.GEPOp) and self.shapes.is_uniform(
            op.operands[0]
        )
        operands = [
            self.scalar(v) if stays_scalar and i == 0 else self.vector(v)
            for i, v in enumerate(op.operands)
        ]
        with b.elsewhere():
            b.location = op.location
            found = b.apply(type(op), operands, result, without_promises(op))
        if symbols.IN_RANGE in op.attributes:
            definer(found).attributes[symbols.IN_RANGE] = op.attributes[symbols.IN_RANGE]
        return found

    def sum_of(self, form: Form, first: Callable[[SSAValue], SSAValue] | None = None) -> SSAValue:
        """The first lane's value of a form, in 64 bits."""
        b, total = self.b, self.b.constant(0, ty.I64)
        for (value, signed), factor in form.terms.items():
            wide = b.resize((first or self.scalar)(value), ty.I64, signed)
            total = b.add(total, b.mul(wide, factor))
        return b.add(total, form.constant)

    # Masks.

    def everyone(self) -> SSAValue:
        return self.b.constant(1, self.vector_type(ty.I1))

    def narrow(self, mask: Mask, condition: SSAValue) -> SSAValue:
        return condition if mask is None else self.b.both(mask, condition)

    def bits(self, mask: Mask) -> SSAValue:
        """A mask as an integer, with lane 0 in its lowest bit."""
        t = ty.integer(self.count)
        return self.b.constant(-1, t) if mask is None else self.b.reinterpret(mask, t)

    def any(self, mask: SSAValue) -> SSAValue:
        return self.b.compare("ne", self.bits(mask), 0)

    def is_full(self, mask: Mask) -> SSAValue:
        return self.b.compare("eq", self.bits(mask), -1)

    def all_active(self, mask: Mask, condition: SSAValue) -> SSAValue:
        """Whether the condition holds in every active lane."""
        return self.b.negate(self.any(self.narrow(mask, self.b.negate(condition))))

    def find(self, bits: SSAValue, last: bool = False) -> SSAValue:
        """The first lane among these, or the last."""
        b = self.b
        # LLVM may move an extraction before the test for any lane, and then reads the stack at
        # whatever index it has. So with no lane at all, the last is lane 0.
        bits = b.either(bits, 1) if last else bits
        zeros = b.function_value("llvm.ctlz" if last else "llvm.cttz", [bits], bits.type)
        lane = b.resize(zeros, ty.I32, signed=False)
        return b.sub(b.constant(self.count - 1, ty.I32), lane) if last else lane

    def each_active(self, mask: Mask, turn: Callable[[SSAValue], None]) -> None:
        """A loop over the numbers of the active lanes, in order."""
        b = self.b

        def next_lane(left: SSAValue) -> Values:
            turn(self.find(left))
            return [b.both(left, b.sub(left, 1))]

        if mask is None:
            b.counted_loop(b.constant(0, ty.I64), self.count, 1, turn)
        else:
            b.while_loop(
                [self.bits(mask)], lambda left: [b.compare("ne", left, 0), left], next_lane
            )

    def one_by_one(
        self,
        mask: Mask,
        inputs: Values,
        results: Sequence[Attribute],
        run: Callable[[Values], Values],
    ) -> Values:
        """Calls `run` in a loop over the active lanes, in order, and gathers what it returns.

        Vectors pass through memory, where picking a lane costs one load.
        """
        b = self.b

        def widened(t: Attribute) -> Attribute:
            return (
                ty.integer(max(8, 1 << (ty.bits(t) - 1).bit_length()))
                if ty.is_integer(t) and t is not ty.INDEX
                else t
            )

        def buffer(t: Attribute) -> SSAValue:
            return b.allocate(self.count * ty.size_of(widened(t)), 64)

        def put(value: SSAValue, place: SSAValue) -> None:
            t = ty.element(value.type)
            b.store(value if widened(t) is t else b.resize(value, widened(t)), place)

        def get(place: SSAValue, t: Attribute) -> SSAValue:
            element = ty.element(t)
            value = b.load(place, ty.shaped_like(t, widened(element)))
            return value if widened(element) is element else b.resize(value, element)

        held = {
            value: buffer(ty.element(value.type)) for value in inputs if ty.is_vector(value.type)
        }
        outputs = [buffer(t) for t in results]
        for value, place in held.items():
            put(value, place)
        for t, place in zip(results, outputs, strict=True):
            put(b.poison(self.vector_type(t)), place)

        def turn(lane: SSAValue) -> None:
            picked = {
                value: get(
                    b.offset(place, lane, widened(ty.element(value.type))), ty.element(value.type)
                )
                for value, place in held.items()
            }
            for value, place in zip(run([picked.get(v, v) for v in inputs]), outputs, strict=False):
                put(value, b.offset(place, lane, widened(value.type)))

        self.each_active(mask, turn)
        return [get(place, self.vector_type(t)) for t, place in zip(results, outputs, strict=True)]


def without_promises(op: Operation) -> dict[str, Attribute]:
    """An idle lane may overflow where no thread does."""
    if "overflowFlags" not in op.properties:
        return op.properties
    return {"overflowFlags": at.overflow(False, False)}
