"""Raise structured functions to the affine and memref dialects, as far as is true.

Needs: `structure` and `wrap-grid` have run. Each function is analysed (control.py, arrays.py)
and then written anew (writing.py). What could not be proved is in its `polylift.context` and
`polylift.disjoint`; what could not be raised is in its remarks.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import partial
from math import prod

from xdsl.dialects import affine, arith, func, memref, scf
from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis.effects import PURE
from polylift.ir import attributes as at
from polylift.ir import host_ops, ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.names import rename
from polylift.ir.structure import (
    all_ops,
    blocks,
    body,
    clone,
    definer,
    erase,
    functions,
    move_before,
    replace,
    walk,
)
from polylift.raising import guarding, reasons
from polylift.raising.arrays import Array, as_array
from polylift.raising.assumptions import Assumptions
from polylift.raising.control import Control, StrideLoopError
from polylift.raising.descriptors import Descriptors
from polylift.raising.expressions import Expressions, NotAffineError
from polylift.raising.launch_axes import Launch, Sizes
from polylift.raising.loops import count_loop
from polylift.raising.memrefs import Globals
from polylift.raising.polynomials import Polynomial
from polylift.raising.pragmas import Pragmas
from polylift.raising.preparation import prepare
from polylift.raising.views import ArrayFinder
from polylift.raising.writing import Writer

_Analysis = tuple[Control, list[Array], list[guarding.Exposed]]
_WITHOUT_EFFECT = PURE | {
    *(affine.ApplyOp, memref.ExtractAlignedPointerAsIndexOp, memref.ReinterpretCastOp),
    ops.View,
}


@dataclass
class Raiser:
    module: ModuleOp
    prove_parallel: Callable[[Operation], None]
    pragmas: Pragmas
    guarded: bool = False
    # By kernel symbol: the grid's and the block's size, where they are fixed.
    launches: Mapping[str, tuple[Sizes | None, Sizes | None]] = field(default_factory=dict)

    def run(self) -> None:
        self._variables = Globals(self.module)
        self._referenced = {
            name
            for op in walk(self.module)
            for name in (
                *(at.get_text(op, key) for key in ("callee", "symbol")),
                *(target for _, target, _ in symbols.relocations(op)),
            )
        }
        for original in functions(self.module):
            body(self.module).insert_op_before(self._raise(original), original)
            erase(original)
        self._variables.finish()

    def _analyse(self, original: Operation, merge_strides: bool, assume: bool) -> _Analysis:
        function = clone(original, {})
        for old, new in zip(body(original).args, body(function).args, strict=True):
            rename(new, old.name_hint)
        late = not self.guarded
        prepare(function, descriptors := Descriptors(function, assume, late), late)
        expressions, launch = Expressions(function, late), None
        if wrapper := next((op for op in walk(function) if type(op) is ops.GpuWrapper), None):
            fixed = self.launches.get(symbols.name_of(function), (None, None))
            launch = Launch(wrapper, expressions, fixed, merge_strides)
        control = Control(function, expressions, Assumptions(), launch)
        try:
            control.run()
        except StrideLoopError:
            return self._analyse(original, False, assume)
        arrays = ArrayFinder(control, partial(self._array, function), self.guarded).run()
        fields = guarding.exposed_fields(control, arrays, descriptors.stores)
        if self.guarded and not all(array for _, array in fields):
            return self._analyse(original, merge_strides, assume=False)
        return control, arrays, fields

    def _array(self, function: Operation, root: SSAValue) -> Array:
        owner, arguments = definer(root), body(function).args
        if root in arguments:
            if any(at.get_numbers(function, symbols.BY_VALUE)[arguments.index(root) :][:1]):
                raise NotAffineError("")
            passing = function.properties.get("arg_attrs")
            if type(passing) is ArrayAttr and passing.data[arguments.index(root)].data:
                raise NotAffineError("")
            if symbols.name_of(function) in self._referenced:
                raise NotAffineError("is a parameter of a function that is not inlined")
            elements = function.attributes.get(host_ops.POINTEES)
            if not root.first_use and type(elements) is ArrayAttr:
                element = elements.data[arguments.index(root)]
                if element != at.UNIT:
                    return _with_shape(Array(root, element, []), function)
        array = as_array(root)
        name = at.get_text(owner, "symbol")
        if name and not self._variables.admits(name, array.element):
            raise NotAffineError("is a variable that is also used in another way")
        return _with_shape(array, function) if root in arguments else array

    def _raise(self, original: Operation) -> Operation:
        control, arrays, fields = self._analyse(original, merge_strides=True, assume=True)
        function, assumptions = control.function, control.assumptions
        reasons.add_failures(control)
        b = Builder(function)
        for op in walk(function):
            if type(op) is scf.WhileOp and op not in control.loops:
                count_loop(b, op)
        for op in reversed(walk(function)):
            if type(op) is arith.CmpiOp and not op.results[0].first_use:
                erase(op)  # the test of a loop that is now counted
        writer = Writer(control, arrays, self._variables)
        results, raised = writer.run(), writer.function
        for key in (host_ops.POINTEES, host_ops.REFERENCES, host_ops.SHAPES):
            raised.attributes.pop(key, None)
        mentioned = [writer.maps.variable(symbol) for symbol in assumptions.finish()]
        pairs = guarding.possible_overlaps(arrays, control)
        irregular = guarding.irregular_roots(control, arrays)
        roots = [array.root for pair in pairs for array in pair]
        # No test can bound an irregular access, so guarded code must not rely on where it goes.
        proving = not (self.guarded and irregular) and (
            not control.launch or any(axis.stride_loop for axis in control.launch.axes)
        )
        if proving and irregular:
            roots = guarding.given_roots(control)
        roots = roots if roots[1:] else []
        for place, array in fields:
            roots += [place.base, array.root] if array else [place.base]
        _describe(raised, control, bool(mentioned), roots)
        writer.b.location, guard = raised.location, None
        reading = guarding.reading_tests(function)
        if self.guarded and (mentioned or pairs or fields or reading):
            arguments = [writer.mapping[value] for value in body(function).args]
            context = assumptions.alternatives()
            guard = guarding.Guard(writer, context, pairs, original, arguments, fields, reading)
        with writer.b.inside(writer.entry):
            move_before(all_ops(writer.main), writer.b.op(func.ReturnOp, results))
        tests = [guard.test] if guard else []
        _share(writer.entry, {}, {*writer.maps.values.values(), *tests})
        _sweep(raised, [*mentioned, *tests])
        _reserve_names(raised, {new for v, new in writer.maps.values.items() if not v.varies})
        self.pragmas.apply(raised)
        if proving:
            self.prove_parallel(raised)
        if guard:
            guard.enclose()
        return raised


def _with_shape(array: Array, function: Operation) -> Array:
    """A parameter gets the sizes that it is declared with, if its accesses agree."""
    shapes, elements = map(function.attributes.get, (host_ops.SHAPES, host_ops.POINTEES))
    position = body(function).args.index(array.root)
    if type(shapes) is ArrayAttr and type(elements) is ArrayAttr:
        sizes = [size.value.data for size in shapes.data[position].data]
        strides = [Polynomial.of(prod(sizes[k + 1 :])) for k in range(len(sizes))]
        if elements.data[position] == array.element and set(array.declared) <= set(strides):
            array.declared = array.strides = list(dict.fromkeys(strides))
            array.size = prod(sizes) * ty.size_of(array.element)
    return array


def _describe(raised: Operation, control: Control, assumes: bool, apart: Values) -> None:
    if assumes:
        raised.attributes[host_ops.CONTEXT] = at.text(text := control.assumptions.text())
        condition = text.partition(":")[2].strip(" }")
        at.add_remark(raised, "assumption", raised, f"the affine form assumes {condition}")
    if names := list(dict.fromkeys(map(reasons.spell, apart))):
        raised.attributes[host_ops.DISJOINT] = ArrayAttr([at.text(name) for name in names])
        message = f"the affine form assumes that none of {', '.join(names)} overlaps a written one"
        at.add_remark(raised, "assumption", raised, message)
    if launch := control.launch:
        sizes = [a.grid_size for a in launch.axes] + [a.block_size for a in launch.axes]
        raised.attributes[host_ops.LAUNCH_SIZES] = at.numbers(size.constant for size in sizes)


def _reserve_names(function: Operation, named: set[SSAValue]) -> None:
    """A symbol must be printed with the name that the context gives it."""
    names, entry = {value.name_hint for value in named}, body(function)
    for value in (*entry.args, *(result for op in all_ops(entry) for result in op.results)):
        if value not in named and value.name_hint in names:
            rename(value, f"{value.name_hint}_{'int' if ty.is_integer(value.type) else 'memory'}")


def _share(block: Block, available: dict[Hashable, SSAValue], kept: set[SSAValue]) -> None:
    """Symbols are kept, since the context knows them by name."""
    for op in all_ops(block):
        for inner in blocks(op):
            _share(inner, dict(available), kept)
        if type(op) in _WITHOUT_EFFECT and op.operands:
            result = op.results[0]
            key = (type(op), *op.operands, result.type, *op.properties.values())
            known = available.setdefault(key, result)
            if known is not result and result not in kept:
                replace(op, [known])


def _sweep(function: Operation, kept: Values) -> None:
    for op in reversed(walk(function)):
        unused = not any(result.first_use or result in kept for result in op.results)
        if unused and (type(op) in _WITHOUT_EFFECT or op.name.startswith("math.")):
            erase(op)
