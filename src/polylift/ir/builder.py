"""Make ops inside one function, folding as it goes.

Constants live once each at the top of the function, where they dominate every use. An address
is built only by `offset`: an `llvm.getelementptr` here always has one index, of 64 bits.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

from xdsl.dialects import arith, func, llvm, scf, ub
from xdsl.dialects.builtin import (
    DenseArrayBase,
    FloatAttr,
    FunctionType,
    IntegerAttr,
    LocationAttr,
    i32,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from polylift.ir import attributes as at
from polylift.ir import folding, nans, ops, symbols
from polylift.ir import types as ty
from polylift.ir.structure import ValueMap, body, clone, statements, terminator

Values = Sequence[SSAValue]
Number = SSAValue | int
_NONE: Mapping[str, Attribute] = {}


@cache
def dense(*values: int) -> Attribute:
    return DenseArrayBase.from_list(i32, values)


@cache
def _constant_attribute(key: int | bytes, t: Attribute) -> Attribute:
    if isinstance(key, bytes):
        return FloatAttr(struct.unpack("d", key)[0], cast("Any", t))
    return IntegerAttr(key, cast("Any", t))


@cache
def _offset_properties(stride: Attribute) -> dict[str, Attribute]:
    return {
        "elem_type": stride,
        "noWrapFlags": IntegerAttr(0, i32),
        "rawConstantIndices": dense(llvm.GEP_USE_SSA_VAL),
    }


def new_function(
    name: str, inputs: Sequence[Attribute], outputs: Sequence[Attribute], location: LocationAttr
) -> Operation:
    """A function with an empty body that belongs to no module yet."""
    properties = {
        "sym_name": at.text(name),
        "function_type": FunctionType.from_lists(inputs, outputs),
    }
    region = Region(Block(arg_types=inputs))
    return func.FuncOp.create(properties=properties, regions=[region], location=location)


def update_signature(function: Operation) -> None:
    """Makes the function's type follow the arguments of its body."""
    old = function.properties["function_type"]
    assert isinstance(old, FunctionType)
    inputs = body(function).arg_types
    function.properties["function_type"] = FunctionType.from_lists(inputs, old.outputs.data)


class Builder:
    def __init__(self, function: Operation) -> None:
        self.function = function
        self.location: LocationAttr = function.location
        self._entry = self._block = body(function)
        self._anchor: Operation | None = None
        self._constants: dict[tuple[int | bytes | None, int], SSAValue] = {}
        op = self._entry.first_op
        while op is not None and type(op) in (arith.ConstantOp, ub.PoisonOp):
            self._constants.setdefault(self._key(op.results[0]), op.results[0])
            op = op.next_op

    # Where ops go.

    @property
    def block(self) -> Block:
        return self._block

    def before(self, op: Operation) -> Builder:
        assert op.parent is not None
        self._block, self._anchor, self.location = op.parent, op, op.location
        return self

    def after(self, op: Operation) -> Builder:
        assert op.parent is not None
        self._block, self._anchor, self.location = op.parent, op.next_op, op.location
        return self

    def at_start(self, block: Block) -> Builder:
        op = block.first_op
        while op is not None and type(op) in (arith.ConstantOp, ub.PoisonOp):
            op = op.next_op
        self._block, self._anchor = block, op
        return self

    @contextmanager
    def elsewhere(self) -> Iterator[None]:
        """Comes back to the present place afterwards."""
        saved = self._block, self._anchor, self.location
        yield
        self._block, self._anchor, self.location = saved

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        with self.elsewhere():
            self._block, self._anchor = block, None
            yield

    def insert(self, op: Operation) -> Operation:
        if self._anchor is None:
            self._block.add_op(op)
        else:
            self._block.insert_op_before(op, self._anchor)
        return op

    # Ops in general.

    def op(
        self,
        kind: type[Operation],
        operands: Values = (),
        results: Sequence[Attribute] = (),
        properties: Mapping[str, Attribute] = _NONE,
        blocks: Sequence[Block] = (),
    ) -> Operation:
        made = kind.create(
            operands=operands,
            result_types=results,
            properties=properties,
            location=self.location,
            regions=[Region(block) for block in blocks],
        )
        return self.insert(made)

    def apply(
        self,
        kind: type[Operation],
        operands: Values,
        result: Attribute,
        properties: Mapping[str, Attribute] = _NONE,
    ) -> SSAValue:
        """The result of an op that has one, or something simpler that equals it."""
        folded = folding.fold(self, kind, operands, result, properties)
        if folded is not None:
            return folded
        return self.op(kind, operands, (result,), properties).results[0]

    def copy(self, op: Operation, mapping: ValueMap) -> Operation:
        return self.insert(clone(op, mapping))

    def copy_block(self, block: Block, mapping: ValueMap) -> list[SSAValue]:
        """Copies the block's statements here, and returns what the copy yields."""
        for op in statements(block):
            self.copy(op, mapping)
        return [mapping.get(value, value) for value in terminator(block).operands]

    # Constants.

    @staticmethod
    def _key(value: SSAValue) -> tuple[int | bytes | None, int]:
        real = at.float_value(value)
        return at.integer_value(value) if real is None else struct.pack("d", real), id(value.type)

    def _pooled(self, key: int | bytes | None, t: Attribute) -> SSAValue:
        found = self._constants.get((key, id(t)))
        if found is not None and found.owner.parent is not None:
            return found
        made: Operation
        if key is None:
            made = ub.PoisonOp(t)
        else:
            properties = {"value": _constant_attribute(key, t)}
            made = arith.ConstantOp.create(result_types=(t,), properties=properties)
        if self._entry.first_op is None:
            self._entry.add_op(made)
        else:
            self._entry.insert_op_before(made, self._entry.first_op)
        self._constants[key, id(t)] = made.results[0]
        return made.results[0]

    def constant(self, value: float, t: Attribute) -> SSAValue:
        """A number of any type; a vector has it in every lane."""
        if ty.is_vector(t):
            return self.broadcast(self.constant(value, ty.element(t)), ty.lanes(t))
        if ty.is_float(t):
            if bits := nans.fragile_bits(value, ty.FLOAT_NAMES[type(t)]):
                with self.elsewhere():
                    pattern = self.constant(bits, ty.integer(ty.bits(t)))
                    return self.at_start(self._entry).reinterpret(pattern, t)
            return self._pooled(struct.pack("d", value), t)
        if ty.is_opaque(t):
            return self.apply(ops.OpaqueCast, [self.constant(value, ty.I64)], t)
        if ty.is_pointer(t):
            return self.apply(llvm.IntToPtrOp, [self.constant(value, ty.I64)], t)
        return self._pooled(ty.wrap_signed(int(value), ty.bits(t)), t)

    def index(self, value: int) -> SSAValue:
        return self.constant(value, ty.INDEX)

    def boolean(self, value: bool) -> SSAValue:
        return self.constant(value, ty.I1)

    def poison(self, t: Attribute) -> SSAValue:
        return self._pooled(None, t)

    # Arithmetic.

    def _operand(self, value: Number, t: Attribute) -> SSAValue:
        return self.constant(value, t) if isinstance(value, int) else value

    def binary(self, kind: type[Operation], x: SSAValue, y: Number, nsw: bool = False) -> SSAValue:
        properties = (
            {"overflowFlags": at.overflow(nsw, False)} if kind in folding.WRAPPING else _NONE
        )
        return self.apply(kind, (x, self._operand(y, x.type)), x.type, properties)

    def real(self, kind: type[Operation], x: SSAValue, y: SSAValue) -> SSAValue:
        return self.apply(kind, (x, y), x.type, {"fastmath": at.fast_math(frozenset())})

    def add(self, x: SSAValue, y: Number, nsw: bool = False) -> SSAValue:
        return self.binary(arith.AddiOp, x, y, nsw)

    def add_numbers(self, x: SSAValue, y: SSAValue) -> SSAValue:
        """Integers or floating point, as their type says."""
        return self.real(arith.AddfOp, x, y) if ty.is_float(ty.element(x.type)) else self.add(x, y)

    def sub(self, x: SSAValue, y: Number) -> SSAValue:
        return self.binary(arith.SubiOp, x, y)

    def mul(self, x: SSAValue, y: Number) -> SSAValue:
        return self.binary(arith.MuliOp, x, y)

    def div(self, x: SSAValue, y: Number) -> SSAValue:
        """Unsigned, as is `rem`."""
        return self.binary(arith.DivUIOp, x, y)

    def rem(self, x: SSAValue, y: Number) -> SSAValue:
        return self.binary(arith.RemUIOp, x, y)

    def minimum(self, x: SSAValue, y: Number) -> SSAValue:
        """Signed, as is `maximum`."""
        return self.binary(arith.MinSIOp, x, y)

    def maximum(self, x: SSAValue, y: Number) -> SSAValue:
        return self.binary(arith.MaxSIOp, x, y)

    def both(self, x: SSAValue, y: Number) -> SSAValue:
        return self.binary(arith.AndIOp, x, y)

    def either(self, x: SSAValue, y: Number) -> SSAValue:
        return self.binary(arith.OrIOp, x, y)

    def negate(self, x: SSAValue) -> SSAValue:
        return self.binary(arith.XOrIOp, x, -1)

    def all_of(self, conditions: Values) -> SSAValue:
        result = self.boolean(True)
        for condition in conditions:
            result = self.both(result, condition)
        return result

    def compare(self, test: str, x: SSAValue, y: Number) -> SSAValue:
        properties = {"predicate": at.number(at.INTEGER_PREDICATES.index(test))}
        result = ty.shaped_like(x.type, ty.I1)
        return self.apply(arith.CmpiOp, (x, self._operand(y, x.type)), result, properties)

    def select(self, condition: SSAValue, x: SSAValue, y: Number) -> SSAValue:
        return self.apply(arith.SelectOp, (condition, x, self._operand(y, x.type)), x.type)

    def resize(self, x: SSAValue, element: Attribute, signed: bool = True) -> SSAValue:
        """Converts an integer or an index, or a vector of them, to another such type."""
        source, result = ty.element(x.type), ty.shaped_like(x.type, element)
        if source == element:
            return x
        if ty.INDEX in (source, element):
            if not signed and ty.bits(source) < 64:
                x = self.resize(x, ty.I64, signed=False)
            return self.apply(arith.IndexCastOp, [x], result)
        if ty.bits(source) > ty.bits(element):
            return self.apply(arith.TruncIOp, [x], result)
        return self.apply(arith.ExtSIOp if signed else arith.ExtUIOp, [x], result)

    def reinterpret(self, x: SSAValue, result: Attribute) -> SSAValue:
        """The same bits as another type."""
        if x.type == result:
            return x
        if ty.is_opaque(x.type) or ty.is_opaque(result):
            return self.apply(ops.OpaqueCast, [x], result)
        if ty.is_pointer(ty.element(x.type)):
            number = self.apply(llvm.PtrToIntOp, [x], ty.shaped_like(x.type, ty.I64))
            return self.reinterpret(number, result)
        if ty.is_pointer(ty.element(result)):
            number = self.reinterpret(x, ty.shaped_like(result, ty.I64))
            return self.apply(llvm.IntToPtrOp, [number], result)
        same_shape = ty.lanes(x.type) == ty.lanes(result)
        return self.apply(arith.BitcastOp if same_shape else ops.Bitcast, [x], result)

    def function_value(self, callee: str, operands: Values, result: Attribute) -> SSAValue:
        return self.apply(ops.Function, operands, result, {"callee": at.text(callee)})

    # Vectors.

    def broadcast(self, x: SSAValue, count: int) -> SSAValue:
        return self.apply(ops.Broadcast, [x], ty.vector(x.type, count))

    def extract(self, x: SSAValue, lane: Number) -> SSAValue:
        return self.apply(ops.Extract, [x, self._operand(lane, ty.I32)], ty.element(x.type))

    def shuffle(self, x: SSAValue, y: SSAValue, picks: Sequence[int]) -> SSAValue:
        if list(picks) == list(range(ty.lanes(x.type))):
            return x
        result = ty.vector(ty.element(x.type), len(picks))
        return self.apply(ops.Shuffle, [x, y], result, {"mask": dense(*picks)})

    def concatenate(self, parts: Values) -> SSAValue:
        """Joins vectors of one type; their number is a power of two."""
        while len(parts) > 1:
            picks = range(2 * ty.lanes(parts[0].type))
            parts = [
                self.shuffle(x, y, picks) for x, y in zip(parts[::2], parts[1::2], strict=True)
            ]
        return parts[0]

    # Memory.

    def offset(self, address: SSAValue, count: Number, stride: Attribute | int = 1) -> SSAValue:
        """address + count * stride, where a stride is a type or a number of bytes."""
        if isinstance(stride, int):
            stride = ty.integer(8 * stride) if stride in (1, 2, 4, 8) else ty.byte_array(stride)
        steps = self.resize(self._operand(count, ty.I64), ty.I64)
        result = ty.shaped_like(steps.type, ty.PTR) if ty.is_vector(steps.type) else address.type
        return self.apply(llvm.GEPOp, [address, steps], result, _offset_properties(stride))

    def allocate(self, size: int, alignment: int, t: Attribute = ty.PTR) -> SSAValue:
        """An array that lasts until its region ends."""
        properties = {"elem_type": ty.byte_array(size), "alignment": at.number(alignment)}
        return self.apply(llvm.AllocaOp, [self.constant(1, ty.I32)], t, properties)

    def load(self, address: SSAValue, t: Attribute, alignment: int = 0) -> SSAValue:
        alignment = alignment or ty.size_of(ty.element(t))
        properties = {"alignment": at.number(alignment), "ordering": at.number(0)}
        return self.apply(llvm.LoadOp, [address], t, properties)

    def store(self, value: SSAValue, address: SSAValue, alignment: int = 0) -> Operation:
        alignment = alignment or ty.size_of(ty.element(value.type))
        return self.op(llvm.StoreOp, [value, address], (), {"alignment": at.number(alignment)})

    def address_of(self, name: str, t: Attribute = ty.PTR) -> SSAValue:
        return self.apply(ops.AddressOf, (), t, {"symbol": at.symbol(name)})

    def launch_value(self, kind: str, axis: int) -> SSAValue:
        properties = {"kind": at.text(kind), "axis": at.number(axis)}
        return self.apply(ops.LaunchValue, (), ty.I32, properties)

    def call(self, name: str, operands: Values = (), results: Sequence[Attribute] = ()) -> Values:
        return self.op(func.CallOp, operands, results, {"callee": at.symbol(name)}).results

    # Control flow. Each callback builds a region, and returns what the region yields.

    def _region(self, types: Sequence[Attribute], build: Callable[..., Values | None]) -> Block:
        block = Block(arg_types=types)
        with self.inside(block):
            self.op(scf.YieldOp, build(*block.args) or ())
        return block

    def branch(
        self,
        condition: SSAValue,
        then: Callable[[], Values | None],
        otherwise: Callable[[], Values | None] = tuple,
        likely: bool = False,
    ) -> Values:
        known = at.integer_value(condition)
        if known is not None:
            return (then() if known else otherwise()) or ()
        first, second = self._region((), then), self._region((), otherwise)
        results = [value.type for value in terminator(first).operands]
        made = self.op(scf.IfOp, [condition], results, blocks=[first, second])
        if likely:
            made.attributes[symbols.LIKELY] = at.UNIT
        return made.results

    def counted_loop(
        self,
        start: SSAValue,
        stop: Number,
        step: Number,
        build: Callable[..., Values | None],
        carried: Values = (),
    ) -> Values:
        """`build` takes the counter, then the carried values."""
        types = [value.type for value in carried]
        bounds = [start, self._operand(stop, start.type), self._operand(step, start.type)]
        block = self._region([start.type, *types], build)
        return self.op(scf.ForOp, [*bounds, *carried], types, blocks=[block]).results

    def while_loop(
        self,
        carried: Values,
        test: Callable[..., Values],
        step: Callable[..., Values | None],
    ) -> Values:
        """`test` returns the condition, then the values for `step` and for the results."""
        first = Block(arg_types=[value.type for value in carried])
        with self.inside(first):
            condition = self.op(scf.ConditionOp, test(*first.args))
        types = [value.type for value in condition.operands[1:]]
        return self.op(
            scf.WhileOp, carried, types, blocks=[first, self._region(types, step)]
        ).results

    def parallel_loop(self, lower: Values, upper: Values) -> Operation:
        """An `scf.parallel` with unit steps and nothing in it yet. Its first axis runs fastest."""
        rank = len(lower)
        block = Block(arg_types=[ty.INDEX] * rank)
        with self.inside(block):
            self.op(scf.ReduceOp)
        properties = {"operandSegmentSizes": dense(rank, rank, rank, 0)}
        steps = [self.index(1)] * rank
        return self.op(scf.ParallelOp, [*lower, *upper, *steps], (), properties, [block])
