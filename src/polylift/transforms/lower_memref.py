"""Turn arrays into bare pointers, as C passes them.

Only a view made in the same function knows sizes and strides that its type leaves open. A memref
that is passed, returned or carried by a loop must have them in its type, but for its first size.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from dataclasses import replace as changed
from typing import Any

from xdsl.context import Context
from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    FunctionType,
    IntAttr,
    MemRefType,
    ModuleOp,
    NoneAttr,
    StridedLayoutAttr,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.parsing.invariants import interned
from polylift.ir.structure import all_ops, blocks, body, erase, redirect, replace, retype, walk
from polylift.ir.upstream_names import ENUMS
from polylift.transforms.lower_affine import loop_nest
from polylift.transforms.lower_globals import from_memref, is_shared
from polylift.transforms.lower_upstream import atomic_update

Number = SSAValue | int


@dataclass(frozen=True)
class _View:
    """Offset and strides count elements. What is not known is None."""

    base: SSAValue
    offset: Number | None
    sizes: Sequence[Number | None]
    strides: Sequence[Number | None]


@dataclass(frozen=True)
class LowerMemref(ModulePass):
    name = "lower-memref"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for item in all_ops(body(op)):
            if item.name == "memref.global":
                body(op).insert_op_before(from_memref(item), item)
                erase(item)
            elif isinstance(signature := item.properties.get("function_type"), FunctionType):
                inputs, outputs = (
                    [ty.PTR if isinstance(t, MemRefType) else t for t in side]
                    for side in (signature.inputs, signature.outputs)
                )
                item.properties["function_type"] = FunctionType.from_lists(inputs, outputs)
                if blocks(item):
                    _Lowering(item).run()


def _element(t: Attribute) -> Attribute:
    assert isinstance(t, MemRefType)
    return interned(t.element_type)


class _Lowering:
    def __init__(self, function: Operation) -> None:
        self._b = Builder(function)
        self._op = function
        self._views: dict[SSAValue, _View] = {}
        self._types: dict[SSAValue, Any] = {}

    def run(self) -> None:
        done = []
        for op in walk(self._op):
            self._op = op
            self._b.before(op)
            own = op.name.startswith(("memref.", "polygeist.memref2"))
            if not own:
                op.operands = [self._views[v].base if v in self._views else v for v in op.operands]
            for value in (*op.results, *(v for block in blocks(op) for v in block.args)):
                if isinstance(value.type, MemRefType):
                    self._types[value] = value.type
                    if not own:
                        self._views[value] = self._typed(value, value.type)
                        retype(value, ty.PTR)
            if op.name == "polygeist.pointer2memref":
                self._views[op.results[0]] = self._typed(op.operands[0], self._types[op.results[0]])
                done.append(op)
            elif own:
                made = getattr(self, "_" + op.name.partition(".")[2])(op, *op.operands)
                if isinstance(made, _View):
                    self._views[op.results[0]] = made
                    made.base.name_hint = made.base.name_hint or op.results[0].name_hint
                    done.append(op)
                else:
                    for old, new in zip(op.results, made, strict=True):
                        new.name_hint = new.name_hint or old.name_hint
                    replace(op, made)
        for op in reversed(done):
            redirect(op.results[0], self._views[op.results[0]].base)
            erase(op)

    def _error(self, message: str, note: str = "") -> CompileError:
        return CompileError.at(at.location_of(self._op), message, note)

    def _known(self, number: Number | None) -> SSAValue:
        if number is None:
            raise self._error(
                "this needs a size, stride or offset that the array's type leaves open",
                "a memref is passed as a bare pointer; state them with memref.reinterpret_cast",
            )
        return self._b.index(number) if isinstance(number, int) else number

    def _typed(self, base: SSAValue, t: Any, dynamic: Values = ()) -> _View:
        """What the type says, with `dynamic` for its open sizes."""
        given = iter(dynamic)
        sizes = [next(given, None) if n == DYNAMIC_INDEX else n for n in t.get_shape()]
        if isinstance(t.layout, StridedLayoutAttr):
            offset, *strides = (
                n.data if isinstance(n, IntAttr) else None
                for n in (t.layout.offset, *t.layout.strides)
            )
            return _View(base, offset, sizes, strides)
        if not isinstance(t.layout, NoneAttr):
            raise self._error("only strided layouts are supported")
        products: list[Number | None] = [1]
        for size in reversed(sizes[1:]):
            last = products[-1]
            products.append(None if last is None or size is None else self._times(last, size))
        return _View(base, 0, sizes, products[::-1][: len(sizes)])

    def _times(self, x: Number, y: Number) -> Number:
        if isinstance(x, int) and isinstance(y, int):
            return x * y
        return self._b.mul(self._known(x), self._known(y))

    def _position(self, view: _View, indices: Sequence[Number]) -> SSAValue:
        total = self._known(view.offset)
        for index, stride in zip(indices, view.strides, strict=True):
            total = self._b.add(total, self._b.mul(self._known(index), self._known(stride)))
        return total

    def _address(self, array: SSAValue, indices: Sequence[Number]) -> SSAValue:
        view = self._views[array]
        return self._b.offset(
            view.base, self._position(view, indices), _element(self._types[array])
        )

    def _mixed(self, op: Operation) -> list[list[Number]]:
        """The offsets, sizes and strides of an op that makes a view."""
        rest: Iterator[SSAValue] = iter(op.operands[1:])
        found = []
        for key in ("static_offsets", "static_sizes", "static_strides"):
            numbers: Any = op.properties[key]
            assert isinstance(numbers, DenseArrayBase)
            found.append([next(rest) if n == DYNAMIC_INDEX else n for n in numbers.get_values()])
        return found

    # One method for each op, given its operands.

    def _load(self, op: Operation, array: SSAValue, *indices: SSAValue) -> Values:
        address = self._address(array, indices)
        b, t = self._b, op.results[0].type
        loaded = b.load(address, ty.I64 if t is ty.INDEX else t, at.get_number(op, "alignment"))
        return [b.resize(loaded, t) if t is ty.INDEX else loaded]

    def _store(self, op: Operation, value: SSAValue, array: SSAValue, *indices: SSAValue) -> Values:
        address = self._address(array, indices)
        value = self._b.resize(value, ty.I64) if value.type is ty.INDEX else value
        return self._b.store(value, address, at.get_number(op, "alignment")).results

    def _atomic_rmw(
        self, op: Operation, x: SSAValue, array: SSAValue, *indices: SSAValue
    ) -> Values:
        kind = ENUMS["kind"][at.get_number(op, "kind")]
        return [atomic_update(self._b, kind, self._address(array, indices), x)]

    def _bytes(self, t: Any, dynamic: Values) -> SSAValue:
        view, count = self._typed(self._b.poison(ty.PTR), t, dynamic), self._b.index(1)
        if not isinstance(t.layout, NoneAttr):
            raise self._error("a new array must have the default layout")
        for size in view.sizes:
            count = self._b.mul(count, self._known(size))
        return self._b.resize(self._b.mul(count, ty.size_of(_element(t))), ty.I64)

    def _alloca(self, op: Operation, *sizes: SSAValue) -> _View:
        b, t = self._b, op.results[0].type
        size = self._bytes(t, sizes)
        alignment = at.get_number(op, "alignment") or max(16, ty.size_of(_element(t)))
        known = at.integer_value(size)
        base = b.allocate(known or 1, alignment)
        assert isinstance(base.owner, llvm.AllocaOp)
        if known is None:
            base.owner.operands = [size]
        if is_shared(t) or symbols.SHARED in op.attributes:
            base.owner.attributes[symbols.SHARED] = at.UNIT
        return self._typed(base, t, sizes)

    def _alloc(self, op: Operation, *sizes: SSAValue) -> _View:
        t = op.results[0].type
        return self._typed(self._b.call("malloc", [self._bytes(t, sizes)], [ty.PTR])[0], t, sizes)

    def _dealloc(self, op: Operation, array: SSAValue) -> Values:
        return self._b.call("free", [self._views[array].base])

    def _get_global(self, op: Operation) -> _View:
        return self._typed(self._b.address_of(at.get_text(op, "name")), op.results[0].type)

    def _cast(self, op: Operation, array: SSAValue) -> _View:
        if op.results[0] not in self._types or array not in self._views:
            raise self._error("unranked memrefs are not supported")
        old = self._views[array]
        new = self._typed(old.base, op.results[0].type)

        def merged(xs: Sequence[Number | None], ys: Sequence[Number | None]) -> list[Number | None]:
            return [y if x is None else x for x, y in zip(xs, ys, strict=True)]

        (offset,) = merged([old.offset], [new.offset])
        return _View(
            old.base, offset, merged(old.sizes, new.sizes), merged(old.strides, new.strides)
        )

    _memory_space_cast = _cast

    def _reinterpret_cast(self, op: Operation, array: SSAValue, *_: SSAValue) -> _View:
        (offset,), sizes, strides = self._mixed(op)
        return _View(self._views[array].base, offset, sizes, strides)

    def _subview(self, op: Operation, array: SSAValue, *_: SSAValue) -> _View:
        offsets, sizes, steps = self._mixed(op)
        old, shape = self._views[array], list(self._types[op.results[0]].get_shape())
        kept: list[tuple[Number, Number]] = []
        # The result may leave out dimensions of size one.
        for size, step, stride in zip(sizes, steps, old.strides, strict=True):
            if size != 1 or shape[len(kept) : len(kept) + 1] == [1]:
                kept.append((size, self._times(step, self._known(stride))))
        if len(kept) != len(shape):
            raise self._error("the result's shape does not match the sizes")
        start = self._position(old, offsets)
        return changed(old, offset=start, sizes=[n for n, _ in kept], strides=[s for _, s in kept])

    def _view(self, op: Operation, array: SSAValue, shift: SSAValue, *sizes: SSAValue) -> _View:
        return self._typed(self._address(array, [shift]), op.results[0].type, sizes)

    def _dim(self, op: Operation, array: SSAValue, axis: SSAValue) -> Values:
        sizes, known = self._views[array].sizes, at.integer_value(axis)
        if known is None or not 0 <= known < len(sizes):
            raise self._error(f"the dimension must be a constant below {len(sizes)}")
        return [self._known(sizes[known])]

    def _copy(self, op: Operation, source: SSAValue, target: SSAValue) -> Values:
        b, t = self._b, _element(self._types[source])
        pairs = zip(self._views[source].sizes, self._views[target].sizes, strict=True)
        bounds = [(b.index(0), self._known(y if x is None else x), b.index(1)) for x, y in pairs]

        def move(indices: Values, _: Values) -> Values:
            value = b.load(self._address(source, indices), t)
            return b.store(value, self._address(target, indices)).results

        return loop_nest(b, bounds, (), move)

    def _extract_aligned_pointer_as_index(self, op: Operation, array: SSAValue) -> Values:
        return [self._b.resize(self._b.reinterpret(self._views[array].base, ty.I64), ty.INDEX)]

    def _memref2pointer(self, op: Operation, array: SSAValue) -> Values:
        view = self._views[array]
        return [self._b.offset(view.base, self._known(view.offset), _element(self._types[array]))]
