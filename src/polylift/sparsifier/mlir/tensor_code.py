"""Write the code that makes, reads and fills the tensors of runtime/tensors/.

A value keeps its tensor type until the last step, so that `ownership.py` can find it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from xdsl.dialects.builtin import ArrayAttr, BytesAttr, MemRefType
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.diagnostics import Location, Remark
from polylift.ir import attributes as at
from polylift.ir import ops, symbols, tensors
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Number, Values
from polylift.ir.parsing.reader import op_class
from polylift.ir.structure import all_ops, body
from polylift.sparsifier.mlir.layouts import Layout, dense_layout, element_type, layout_of
from polylift.sparsifier.records import VALUES, Field, field_address
from polylift.transforms.lower_affine import loop_nest

PREFIX = "__polylift_tensor_"
ADDRESS = op_class("polylift.tensor_address")  # of the object that holds its operand
KEEP = op_class("polylift.keep_tensors")  # its operands must live until here
ARRAYS = ("values", "positions", "coordinates", "coordinates_buffer")  # as in runtime/tensors/
_RECORD_OFFSET = 64
Sizes = Sequence[Number]


@dataclass
class Program:
    """What the functions of one module share."""

    module: Operation
    on_gpu: bool
    counts: Counter[str] = field(default_factory=Counter)
    literals: dict[bytes, str] = field(default_factory=dict)
    kernels: dict[object, tuple[str, Sequence[Remark]]] = field(default_factory=dict)
    remarks: dict[Operation, list[Remark]] = field(default_factory=dict)  # of each structured op
    # What is known of tensors that were made in sight.
    zeros: set[SSAValue] = field(default_factory=set)
    unset: set[SSAValue] = field(default_factory=set)  # zeros that the program did not ask for
    sizes: dict[SSAValue, list[SSAValue]] = field(default_factory=dict)
    listed: dict[SSAValue, tensors.Literal] = field(default_factory=dict)  # by `sparse<>`

    def unused_name(self, stem: str) -> str:
        """No name starts with it, so that others may be derived from it."""
        names = (symbols.name_of(op) for op in all_ops(body(self.module)))
        taken = [name for name in names if name.startswith(stem)]
        while any(name.startswith(f"{stem}{self.counts[stem]}") for name in taken):
            self.counts[stem] += 1
        return f"{stem}{self.counts[stem]}"


class TensorCode:
    def __init__(self, program: Program, function: Operation) -> None:
        self.program, self.b = program, Builder(function)

    @property
    def place(self) -> Location | None:
        return at.place_in(self.b.location)

    # Calls of the runtime.

    def literal(self, data: bytes) -> SSAValue:
        known = self.program.literals
        if data not in known:
            name = known[data] = self.program.unused_name("tensor_literal_")
            words = {"sym_name": name, "source_name": name, "space": "literal"}
            properties: dict[str, Attribute] = {k: at.text(word) for k, word in words.items()}
            properties |= {"linkage": at.text("internal"), "relocations": ArrayAttr([])}
            properties |= {"size": at.number(max(len(data), 1)), "alignment": at.number(16)}
            properties["data"] = BytesAttr(data.rstrip(b"\0"))
            made = ops.Global.create(properties=properties, location=self.b.location)
            body(self.program.module).add_op(made)
        return self.b.address_of(known[data])

    def text(self, text: str) -> SSAValue:
        return self.literal(text.encode(errors="surrogateescape") + b"\0")

    def _word(self, x: Number | Layout) -> SSAValue:
        if isinstance(x, Layout):
            return self.literal(x.descriptor)
        if isinstance(x, int):
            return self.b.constant(x, ty.I64)
        return self.b.resize(x, ty.I64) if ty.is_integer(x.type) else x

    def array(self, items: Sizes) -> SSAValue:
        """Of integers or of tensors, on the stack."""
        start = self.b.allocate(8 * len(items) or 8, 8)
        for number, item in enumerate(items):
            is_tensor = isinstance(item, SSAValue) and tensors.is_tensor(item.type)
            word = self.b.apply(ADDRESS, [self._word(item)], ty.PTR) if is_tensor else item
            self.b.store(self._word(word), self.b.offset(start, number, 8), 8)
        return start

    def call(
        self, name: str, *given: Number | Layout | Sizes, results: Sequence[Attribute] = ()
    ) -> Values:
        where = self.text(str(self.place or "polylift"))
        arguments = [self.array(x) if isinstance(x, Sequence) else self._word(x) for x in given]
        made = self.b.call(PREFIX + name, [where, *arguments], results)
        listed = [x for each in given if isinstance(each, Sequence) for x in each]
        if kept := [x for x in listed if isinstance(x, SSAValue) and tensors.is_tensor(x.type)]:
            self.b.op(KEEP, kept)
        return made

    def make(self, name: str, layout: Layout, *given: Number | Layout | Sizes) -> SSAValue:
        """Calls a function that takes a layout first, and gives a tensor of it."""
        return self.call(name, layout, *given, results=[layout.type])[0]

    def require(self, holds: SSAValue, message: str, x: Number = 0, y: Number = 0) -> None:
        """Stops the program unless the condition holds. The message may have `%ld` twice."""
        b = self.b
        b.branch(holds, tuple, lambda: self.call("fail", self.text(message), x, y), likely=True)

    def require_within(self, subscripts: Values, sizes: Values) -> None:
        for subscript, size in zip(subscripts, sizes, strict=True):
            message = "the subscript %ld is out of range for a size of %ld"
            self.require(self.b.compare("ult", subscript, size), message, subscript, size)

    # Whole tensors.

    def layout(self, tensor: SSAValue) -> Layout:
        return layout_of(tensor.type)

    def indices(self, numbers: Sizes) -> list[SSAValue]:
        return [self.b.index(n) if isinstance(n, int) else n for n in numbers]

    def shape(self, t: Attribute, open_sizes: Values) -> list[SSAValue]:
        given = iter(open_sizes)
        return self.indices([next(given) if n < 0 else n for n in tensors.shape_of(t)])

    def sizes(self, x: SSAValue) -> list[SSAValue]:
        """Of a tensor or a memref."""
        if x in self.program.sizes:
            return self.program.sizes[x]
        shape = enumerate(tensors.shape_of(x.type))
        return self.indices([self._open_size(x, d) if n < 0 else n for d, n in shape])

    def _open_size(self, x: SSAValue, dimension: int) -> SSAValue:
        b = self.b
        if isinstance(x.type, MemRefType):
            return b.apply(op_class("memref.dim"), [x, b.index(dimension)], ty.INDEX)
        levels = self.layout(x).format.levels
        level = next(v for v in levels if v.dimension == dimension and not v.within)
        size = b.load(self._field(x, ("size", levels.index(level))), ty.I64)
        return b.mul(b.resize(size, ty.INDEX), level.block or 1)

    def _field(self, tensor: SSAValue, which: Field) -> SSAValue:
        record = self.b.offset(self.b.apply(ADDRESS, [tensor], ty.PTR), _RECORD_OFFSET)
        return field_address(self.b, record, which)

    def values_of(self, tensor: SSAValue) -> SSAValue:
        return self.b.load(self._field(tensor, VALUES), ty.PTR)

    def require_shape(self, sizes: Values, t: Attribute) -> None:
        for dimension, (size, stated) in enumerate(zip(sizes, tensors.shape_of(t), strict=True)):
            if stated >= 0:
                message = f"dimension {dimension} has the size %ld, but its type says %ld"
                self.require(self.b.compare("eq", size, stated), message, size, stated)

    def sized(self, tensor: SSAValue, sizes: Sizes) -> SSAValue:
        self.program.sizes[tensor] = self.indices(sizes)
        return tensor

    def new(self, layout: Layout, sizes: Sizes, zeroed: bool = False) -> SSAValue:
        return self.sized(self.make("new", layout, sizes, zeroed), sizes)

    def zeros(self, layout: Layout, sizes: Sizes) -> SSAValue:
        """Unlike the tensors of `new`, it must not be written to."""
        made = self.new(layout, sizes, zeroed=True)
        self.program.zeros.add(made)
        return made

    def constant(self, element: Attribute, sizes: Sizes, data: bytes) -> SSAValue:
        layout = dense_layout(len(sizes), element)
        return self.sized(self.make("constant", layout, sizes, self.literal(data)), sizes)

    def own(self, tensor: SSAValue, kept: bool = True) -> SSAValue:
        """An equal tensor that may be written to."""
        sizes = self.sizes(tensor)
        return self.sized(self.call("own", tensor, kept, results=[tensor.type])[0], sizes)

    def generated(
        self, element: Attribute, sizes: Sizes, value: Callable[[Values], SSAValue]
    ) -> SSAValue:
        made = self.new(dense_layout(len(sizes), element), sizes)
        cells = Cells(self, made)
        self.loops(cells.sizes, lambda subscripts: cells.store(value(subscripts), subscripts))
        return made

    def boxed(self, x: SSAValue) -> SSAValue:
        return self.generated(x.type, (), lambda _: x)

    def array_of(
        self, tensor: SSAValue, array: str = "values", level: int = 0, t: Attribute = ty.INDEX
    ) -> SSAValue:
        layout = dense_layout(1, self.layout(tensor).element if array == "values" else t)
        return self.make("array", layout, tensor, ARRAYS.index(array), level)

    def mapped(
        self, tensor: SSAValue, element: Attribute, change: Callable[[SSAValue], SSAValue]
    ) -> SSAValue:
        """The tensor with each stored value changed."""
        old = Cells(self, self.array_of(tensor))
        values = self.generated(element, old.sizes, lambda n: change(old.load(n)))
        return self.make("with_values", self.layout(tensor).holding(element), tensor, values)

    def pattern(self, tensor: SSAValue, element: Attribute) -> SSAValue:
        return self.mapped(tensor, element, lambda _: self.number(1, element))

    def entries(self, tensor: SSAValue) -> tuple[SSAValue, Callable[[SSAValue], Values]]:
        """How many values are stored, and a function that gives one's subscripts, then itself."""
        values, order = Cells(self, self.array_of(tensor)), self.layout(tensor).format.order
        (words,) = self.call("subscripts", tensor, results=[dense_layout(2, ty.INDEX).type])
        columns = Cells(self, self.sized(words, [order, *values.sizes]))
        return values.sizes[0], lambda n: [
            *(columns.load([self.b.index(d), n]) for d in range(order)),
            values.load([n]),
        ]

    def find(
        self, tensor: SSAValue, subscripts: Values, how: str = "find"
    ) -> tuple[SSAValue, SSAValue]:
        """An element of a tensor in any format, and whether it is stored."""
        b, t = self.b, self.layout(tensor).element
        (address,) = self.call(how, tensor, subscripts, results=[ty.PTR])
        found = b.compare("ne", b.reinterpret(address, ty.I64), 0)
        (value,) = b.branch(found, lambda: [self.load(address, t)], lambda: [self.number(0, t)])
        return value, found

    def insert(self, tensor: SSAValue, subscripts: Values, value: SSAValue) -> None:
        address = self.b.allocate(16, 16)
        self.store(value, address)
        self.call("insert", tensor, subscripts, address)

    # Numbers and loops.

    def pair(self, real: SSAValue, imaginary: SSAValue) -> SSAValue:
        return self.b.shuffle(self.b.broadcast(real, 2), self.b.broadcast(imaginary, 2), [0, 2])

    def number(self, value: int, t: Attribute) -> SSAValue:
        if ty.is_vector(t):
            return self.pair(*(self.b.constant(part, ty.element(t)) for part in (value, 0)))
        return self.b.constant(value, t)

    def load(self, address: SSAValue, t: Attribute) -> SSAValue:
        """Stock MLIR's `llvm.load` takes no index."""
        if t is ty.INDEX:
            return self.b.resize(self.b.load(address, ty.I64), t)
        return self.b.load(address, t)

    def store(self, x: SSAValue, address: SSAValue) -> None:
        if x.type is ty.I1:  # a whole byte, for C to read
            x = self.b.resize(x, ty.I8, signed=False)
        self.b.store(self.b.resize(x, ty.I64) if x.type is ty.INDEX else x, address)

    def loops(self, sizes: Values, inside: Callable[[Values], object]) -> None:
        def turn(counters: Values, _: Values) -> Values:
            inside(counters)
            return ()

        loop_nest(self.b, [(self.b.index(0), size, self.b.index(1)) for size in sizes], (), turn)


class Cells:
    """The elements of a memref, or of a tensor whose levels are all dense."""

    def __init__(self, code: TensorCode, array: SSAValue) -> None:
        self._code, self._array, self.sizes = code, array, code.sizes(array)
        self._is_memref = isinstance(array.type, MemRefType)
        self.element = element_type(array.type)
        if not self._is_memref:
            self._layout, self._start = code.layout(array), code.values_of(array)

    def _address(self, subscripts: Values) -> SSAValue:
        b = self._code.b
        position = b.index(0)
        for level in self._layout.format.levels:
            size, subscript = self.sizes[level.dimension], subscripts[level.dimension]
            if level.within:
                size, subscript = b.index(level.block), b.rem(subscript, level.block)
            elif level.block:
                size, subscript = b.div(size, level.block), b.div(subscript, level.block)
            position = b.add(b.mul(position, size), subscript, nsw=True)
        return b.offset(self._start, position, ty.size_of(self.element))

    def load(self, subscripts: Values) -> SSAValue:
        if not self._is_memref:
            return self._code.load(self._address(subscripts), self.element)
        return self._code.b.apply(op_class("memref.load"), [self._array, *subscripts], self.element)

    def store(self, x: SSAValue, subscripts: Values) -> None:
        if self._is_memref:
            self._code.b.op(op_class("memref.store"), [x, self._array, *subscripts])
        else:
            self._code.store(x, self._address(subscripts))
