"""Write a function again, with affine ops and memrefs wherever the analyses found them.

Everything else is copied. A region is filled before its op is made, so whatever is appended to an
enclosing block meanwhile (a symbol, a view) comes before its use. Symbols that are known from the
start go to the function's entry; the body goes to `main`, which the caller puts in place.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

from xdsl.dialects import affine, arith, llvm, memref, scf, ub
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from polylift.analysis.effects import PURE
from polylift.analysis.linear import stride_of
from polylift.ir import attributes as at
from polylift.ir import folding, ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values, dense, new_function
from polylift.ir.names import rename
from polylift.ir.structure import (
    ValueMap,
    all_ops,
    blocks,
    body,
    made_by,
    producer,
    statements,
    terminator,
    users,
    walk,
)
from polylift.raising import math_ops, memrefs
from polylift.raising.arrays import Array, allocates, frees
from polylift.raising.control import Control
from polylift.raising.expressions import NULL_CHECK, NotAffineError, addresses
from polylift.raising.launch_axes import Launch
from polylift.raising.maps import Maps
from polylift.raising.polynomials import Polynomial, Variable
from polylift.raising.reasons import spell


class Writer:
    def __init__(
        self, control: Control, arrays: Sequence[Array], variables: memrefs.Globals
    ) -> None:
        self._control, self._variables, source = control, variables, control.function
        self._arrays = {array.root: array for array in arrays}
        self._array_of = {op: array for array in arrays for op in array.accesses}
        self.memrefs: ValueMap = {}  # by root
        self._views: ValueMap = {}
        self.mapping: ValueMap = {}
        self._at_top: ValueMap = {}
        e = control.expressions
        self.parameters = [a for a in body(source).args if a in e.symbols or a not in e.bound]
        types = [self._type(a, None) if a in self._arrays else a.type for a in self.parameters]
        outputs = cast("Any", source.properties["function_type"]).outputs.data
        self.function = new_function(symbols.name_of(source), types, outputs, source.location)
        self.function.attributes.update(source.attributes)
        if passing := source.properties.get("arg_attrs"):
            self.function.properties["arg_attrs"] = passing
        self.b, self.entry, self.main = Builder(self.function), body(self.function), Block()
        self.maps = Maps(self.b, self._symbol, lambda late: self.main if late else self.entry)

    def run(self) -> Values:
        """What the function returns."""
        b, source, e = self.b, body(self._control.function), self._control.expressions
        with b.inside(self.entry):
            for old in source.args:
                if old not in self.parameters:
                    self.mapping[old] = b.index(e.bound[old].constant)
                    continue
                new = rename(self.entry.args[self.parameters.index(old)], old.name_hint)
                self.mapping[old] = self._array(old, new) if old in self._arrays else new
        for op in statements(source):
            with b.inside(self.entry if op in e.prologue else self.main):
                self._op(op)
        return self._mapped(terminator(source).operands)

    def _mapped(self, values: Values) -> list[SSAValue]:
        return [self.mapping[value] for value in values]

    def _bind(self, old: Values, new: Values) -> None:
        for source, value in zip(old, new, strict=True):
            self.mapping[source] = value
            if source.name_hint and not value.name_hint and not made_by(value, arith.ConstantOp):
                rename(value, source.name_hint)

    # Symbols.

    def _symbol(self, value: SSAValue) -> tuple[SSAValue, str]:
        b, name = self.b, value.name_hint or re.sub(r"\[(\w+)\]", r"_\1", spell(value)).lstrip("*")
        if value in self.memrefs:
            return memrefs.address(b, self.memrefs[value]), f"{name}_address"
        number = self._outside_loops(value)
        if ty.is_pointer(number.type):
            return b.resize(b.reinterpret(number, ty.I64), ty.INDEX), f"{name}_address"
        name = name if name.isidentifier() else _size_name(value)
        if number.type != ty.INDEX:
            rename(number, f"{name}_int")
            number = b.op(arith.IndexCastOp, [number], [ty.INDEX]).results[0]
        return number, name

    def _outside_loops(self, value: SSAValue) -> SSAValue:
        op, late = producer(value), self._control.expressions.is_late(value)
        if op is None or op in self._control.expressions.prologue or type(op) not in PURE:
            return self.mapping[value]
        if late and op.parent is body(self._control.function):
            return self.mapping[value]
        if value not in self._at_top:
            operands = [self._outside_loops(operand) for operand in op.operands]
            with self.b.inside(self.main if late else self.entry):
                self._at_top[value] = self.pure(op, operands)
        return self._at_top[value]

    # Ops.

    def _statements(self, block: Block) -> list[SSAValue]:
        for op in statements(block):
            self._op(op)
        return self._mapped(terminator(block).operands)

    def pure(self, op: Operation, operands: Values) -> SSAValue:
        b, result = self.b, op.results[0]
        if type(op) is ub.PoisonOp:
            return b.poison(result.type)
        if type(op) is arith.ConstantOp:
            number = at.integer_value(result)
            return b.constant(
                cast("float", at.float_value(result)) if number is None else number, result.type
            )
        kind, properties = math_ops.for_function(op) or (type(op), op.properties)
        return b.apply(kind, operands, result.type, properties)

    def _op(self, op: Operation) -> None:
        b, control = self.b, self._control
        b.location = op.location
        if op in self._array_of:
            self._access(op, self._array_of[op])
        elif op.results and op.results[0] in self._arrays:
            self.mapping[op.results[0]] = self._array(op.results[0], self._define(op))
        elif frees(op) and op.operands[0] in self._arrays:
            b.op(memref.DeallocOp, [self.memrefs[op.operands[0]]])
        elif op in control.loops:
            self._loop(op)
        elif op in control.branches:
            self._branch(op)
        elif control.launch and op is control.launch.wrapper:
            self._grid(control.launch)
        elif type(op) is scf.ForOp:
            self._counted_loop(op)
        elif type(op) in PURE:
            self._bind(op.results, [self.pure(op, self._mapped(op.operands))])
        else:
            self._copy(op)

    def _copy(self, op: Operation) -> None:
        b, regions = self.b, []
        for block in blocks(op):
            regions.append(Block(arg_types=block.arg_types))
            self._bind(block.args, regions[-1].args)
            with b.inside(regions[-1]):
                for inner in all_ops(block):
                    self._op(inner)
        made = b.op(type(op), self._mapped(op.operands), op.result_types, op.properties, regions)
        made.attributes.update(op.attributes)
        made.attributes.pop(NULL_CHECK, None)
        self._bind(op.results, made.results)

    def _counted_loop(self, op: Operation) -> None:
        counter, *carried = body(op).args
        kept = [i for i, value in enumerate(carried) if value.first_use or op.results[i].first_use]

        def turn(*values: SSAValue) -> Values:
            self._bind([counter, *(carried[i] for i in kept)], values)
            following = self._statements(body(op))
            return [following[i] for i in kept]

        start, stop, step, *initial = self._mapped(op.operands)
        results = self.b.counted_loop(start, stop, step, turn, [initial[i] for i in kept])
        self._bind([op.results[i] for i in kept], results)

    def _loop(self, op: Operation) -> None:
        b, plan, after = self.b, self._control.loops[op], body(op, 1)
        kept = [i for i, r in enumerate(op.results) if r.first_use or i not in plan.inductions]
        block = Block(arg_types=[ty.INDEX, *(after.args[i].type for i in kept)])
        self.maps.values[plan.index] = rename(block.args[0], plan.index.name)
        with b.inside(block):
            self._bind([after.args[i] for i in kept], block.args[1:])
            for i, expression in plan.inductions.items():
                old = after.args[i]
                self._bind([old], [b.resize(self.maps.value(expression), old.type)])
            following = self._statements(after)
            b.op(affine.YieldOp, [following[i] for i in kept])
        initial = self._mapped([op.operands[i] for i in kept])
        made = self.maps.loop(plan.index, plan.step, initial, block)
        self._bind([op.results[i] for i in kept], made.results)

    def _branch(self, op: Operation) -> None:
        b, plan = self.b, self._control.branches[op]
        sides = [body(op, plan.side), body(op, 1 - plan.side)]
        if not plan.constraints:
            self._bind(op.results, self._statements(sides[0]))
            return
        regions = [Region(), Region()]
        for side, region in zip(sides, regions, strict=True):
            if op.results or statements(side) or side is sides[0]:
                region.add_block(Block())
                with b.inside(region.block):
                    b.op(affine.YieldOp, self._statements(side))
        condition, operands = self.maps.condition(plan.constraints)
        made = affine.IfOp.create(
            operands=operands,
            result_types=op.result_types,
            properties={"condition": condition},
            regions=regions,
            location=op.location,
        )
        self._bind(op.results, b.insert(made).results)

    # The grid.

    def _grid(self, launch: Launch) -> None:
        b, region = self.b, Block()
        axes = [axis for axis in launch.axes if axis.used and not axis.stride_loop]
        for axis in launch.axes:
            self.mapping[axis.block] = self.mapping[axis.thread] = b.index(0)
        pairs = [
            (value, index)
            for axis in axes
            for value, index in zip((axis.thread, axis.block), axis.indices[::-1], strict=False)
        ]
        threads = partial(self._statements, body(launch.threads))

        def block() -> None:
            for op in statements(body(launch.blocks))[:-1]:
                self._op(op)
            b.location = launch.wrapper.location
            self._parallel(pairs[::2], threads)

        with b.inside(region):
            if launch.nested:
                self._parallel(pairs[1::2], block)
            else:
                self._name_after_source(launch, [axis.indices[0] for axis in axes if axis.fused])
                self._parallel(sorted(pairs, key=lambda pair: pair[1].number), threads)
            b.op(ops.GpuYield)
        b.op(ops.GpuWrapper, self._mapped(launch.wrapper.operands), [ty.INDEX], blocks=[region])

    def _parallel(self, pairs: list[tuple[SSAValue, Variable]], fill: Any) -> None:
        if not pairs:
            fill()
            return
        block = Block(arg_types=[ty.INDEX] * len(pairs))
        for (old, index), new in zip(pairs, block.args, strict=True):
            self.mapping[old] = self.maps.values[index] = rename(new, index.name)
        with self.b.inside(block):
            fill()
            self.b.op(affine.YieldOp)
        self.maps.parallel([index for _, index in pairs], block)

    def _name_after_source(self, launch: Launch, indices: list[Variable]) -> None:
        for op in reversed(walk(launch.threads)):
            if type(op) in (arith.AddiOp, arith.TruncIOp) and op.results[0].name_hint:
                try:
                    index = self._control.expressions.congruent(op.results[0]).sole_variable
                except NotAffineError:
                    continue
                if index and index in indices:
                    index.name = op.results[0].name_hint

    # Arrays.

    def _type(self, root: SSAValue, size: int | None) -> Attribute:
        array = self._arrays[root]
        return memrefs.array_type(array.element, array.declared, size or array.size)

    def _array(self, root: SSAValue, new: SSAValue) -> SSAValue:
        self.memrefs[root] = rename(new, new.name_hint or root.name_hint)
        return memrefs.pointer(self.b, new)

    def _define(self, op: Operation) -> SSAValue:
        b, root, variables = self.b, op.results[0], self._variables
        array = self._arrays[root]
        if type(op) is ops.View:
            return b.op(ops.View, self._mapped(op.operands), [self._type(root, None)]).results[0]
        if type(op) is ops.DynamicShared:
            offset = [self.mapping[value] for value in op.operands]
            made = b.op(ops.DynamicShared, offset, [self._type(root, None)])
            return rename(made.results[0], root.name_hint or "shared")
        if type(op) is ops.AddressOf:
            name = at.get_text(op, "symbol")
            wanted: Any = self._type(root, variables.size(name))
            found = variables.types.setdefault(name, wanted)
            value = rename(variables.get(b, name), variables.source_name(name))
            if found != wanted:
                strides = [stride.constant for stride in array.declared]
                value = rename(memrefs.view(b, value, wanted.get_shape(), strides), value.name_hint)
            return value
        each = 1 if allocates(op) else ty.size_of(op.properties["elem_type"])
        count = at.integer_value(op.operands[0])
        sizes = []
        if count is None:
            row = array.declared[0].constant * ty.size_of(array.element)
            length = self._index(op.operands[0])
            whole = each % row == 0
            sizes = [
                b.mul(length, each // row)
                if whole
                else b.div(b.add(b.mul(length, each), row - 1), row)
            ]
        properties = {"operandSegmentSizes": dense(len(sizes), 0)}
        if at.get_number(op, "alignment") > ty.size_of(array.element):
            properties["alignment"] = op.properties["alignment"]
        kind = self._type(root, None if count is None else count * each)
        made = b.op(memref.AllocOp if allocates(op) else memref.AllocaOp, sizes, [kind], properties)
        made.attributes.update(op.attributes)
        return made.results[0]

    def _shaped(self, array: Array) -> SSAValue:
        base, maps = self.memrefs[array.root], self.maps
        if array.strides == array.declared:
            return base
        if array.root not in self._views:

            def size(each: Polynomial) -> memrefs.Size:
                return each.constant if each.is_constant else maps.value(each)

            rows = [last + 1 for last in array.rows(greatest=True)]
            late = any(variable.late for row in rows for variable in row.variables)
            home = base.owner if isinstance(base.owner, Block) else base.owner.parent
            assert home is not None
            if any(v.late for stride in array.strides for v in stride.variables):
                home = self.main if home is self.entry else home
            with self.b.inside(home):
                # No op reads the number of rows; where it is not known yet, it has no limit.
                first = self.b.index(2**31 - 1) if late else maps.extreme(rows, greatest=True)
                sizes = [first, *map(size, memrefs.inner_sizes(array.strides))]
                made = memrefs.view(self.b, base, sizes, [*map(size, array.strides)])
            self._views[array.root] = rename(made, base.name_hint)
            rename(base, f"{base.name_hint or 'array'}_flat")
        return self._views[array.root]

    def _index(self, value: SSAValue) -> SSAValue:
        value = widened.operands[0] if (widened := made_by(value, arith.ExtSIOp)) else value
        e = self._control.expressions
        if value in e.exactly_bound and e.bound[value].sole_variable in self.maps.values:
            return self.maps.value(e.bound[value])
        return self.b.resize(self.mapping[value], ty.INDEX)

    def _access(self, op: Operation, array: Array) -> None:
        b, stored = self.b, self._mapped(op.operands[:-1])
        types = [array.element] * len(op.results)
        if op in array.subscripts:
            base = self._shaped(array)
            shape, operands = self.maps.map(array.subscripts[op])
            kind = affine.StoreOp if stored else affine.LoadOp
            made = b.op(kind, [*stored, base, *operands], types, {"map": shape})
        else:
            operands = [*stored, self.memrefs[array.root], *self._subscripts(op, array)]
            made = b.op(memref.StoreOp if stored else memref.LoadOp, operands, types)
        self._bind(op.results, [b.reinterpret(x, op.results[0].type) for x in made.results])

    def _subscripts(self, op: Operation, array: Array) -> Values:
        b, pointer, size = self.b, op.operands[-1], ty.size_of(array.element)
        strides = [stride.constant * size for stride in array.declared]
        found = [b.index(0)] * len(strides)
        while step := made_by(pointer, llvm.GEPOp):
            pointer, count = step.operands
            known = at.integer_value(count)
            distance = stride_of(step) * (1 if known is None else known)
            k = next(k for k, stride in enumerate(strides) if distance % stride == 0)
            index = self._index(count) if known is None else b.index(1)
            found[k] = b.add(b.mul(index, distance // strides[k]), found[k])
        return found


def _size_name(value: SSAValue) -> str:
    """A number is named after what it is cast to, and `end - begin` after `begin`."""
    for user in users(value):
        if type(user) in folding.INTEGER_CASTS and user.results[0].name_hint:
            return user.results[0].name_hint
    while (op := producer(value)) and op.operands and type(op) in PURE:
        if type(op) is arith.SubiOp and (ends := addresses(*op.operands)) and ends[1].name_hint:
            return f"{ends[1].name_hint}_size"
        value = op.operands[0]
    return "size"
