"""Write one function of structured IR, whose kernels are already out of their grid loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, func, llvm, scf, ub
from xdsl.dialects.builtin import FunctionType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from polylift.backend.spirv import (
    accesses,
    arithmetic,
    builtins,
    kernels,
    nodes,
    odd_integers,
    primitives,
)
from polylift.backend.spirv.code import Code
from polylift.backend.spirv.debug import Lines
from polylift.backend.spirv.guards import conceal_guards
from polylift.backend.spirv.nodes import I8, I32, I64, VOID, InexpressibleError, Node, Type
from polylift.backend.spirv.types import filler, is_odd, lowered
from polylift.backend.spirv.variables import Variables, array_type
from polylift.diagnostics import CompileError, Location
from polylift.ir import attributes as at
from polylift.ir import opencl, ops, symbols
from polylift.ir import types as ty
from polylift.ir.structure import blocks, body, is_poison, parent, statements, terminator

_DO_NOT_INLINE = 2
_HANDLES = ("TypeImage", "TypeSampler", "TypePipe", "TypeReserveId")


@dataclass
class Surroundings:
    """What the functions of one module share."""

    variables: Variables
    callee: Callable[[Operation], Node | None]  # the function of this module that a call names
    debug_file: Location | None


def inexpressible(op: Operation, what: object) -> CompileError:
    return CompileError.at(at.location_of(op), f"{what} is not supported for SPIR-V")


class FunctionWriter:
    def __init__(self, function: Operation, around: Surroundings) -> None:
        self._function, self._around = function, around
        self._code = Code(is_cuda=opencl.VERSION not in parent(function).attributes)
        self._values: dict[SSAValue, Node] = {}
        self._lines: Lines | None = None

    @property
    def may_contract(self) -> bool:
        return self._code.may_contract

    def write(self) -> list[Node]:
        """The instructions, of which the first stands for the function."""
        code, function, entry = self._code, self._function, body(self._function)
        signature = function.properties["function_type"]
        assert isinstance(signature, FunctionType)
        results = tuple(map(lowered, signature.outputs))
        result = results[0] if len(results) == 1 else VOID
        if is_kernel := symbols.KERNEL in function.attributes:
            parameters = kernels.parameters(function)
        else:
            types = [*map(lowered, entry.arg_types)]
            types += [nodes.pointer("private", nodes.structure(results))] * (len(results) > 1)
            parameters = [Node("FunctionParameter", t, in_function=True) for t in types]
        t = nodes.other_type("TypeFunction", (result, *(each.type for each in parameters)))
        operands = (0 if is_kernel else _DO_NOT_INLINE, t)
        head = Node("Function", result, operands, in_function=True, name=symbols.name_of(function))
        if main := self._around.debug_file:
            self._lines = Lines(code, head, at.location_of(function) or main, main)
        self._values.update(zip(entry.args, parameters, strict=False))
        code.leave(self._block(entry), parameters)
        instructions = conceal_guards(code.finish())
        return [head, *parameters, *instructions, Node("FunctionEnd", in_function=True)]

    def _get(self, values: Sequence[SSAValue]) -> list[Node]:
        return [self._values[value] for value in values]

    def _declared(self, values: Sequence[SSAValue]) -> list[Node]:
        """With the types that their types in the IR stand for."""
        return [self._code.coerce(self._values[value], lowered(value.type)) for value in values]

    def _block(self, block: Block, arguments: Sequence[Node] = ()) -> list[Node]:
        self._values.update(zip(block.args, arguments, strict=False))
        inside = statements(block)
        runs = accesses.joined(inside)
        for op in inside:
            if self._lines and type(op) is not arith.ConstantOp:
                self._lines.move_to(at.location_of(op))
            try:
                if op in runs:
                    self._joined(op, runs[op])
                else:
                    self._values.update(zip(op.results, self._op(op), strict=True))
            except InexpressibleError as error:
                raise inexpressible(op, error) from None
        return self._declared(terminator(block).operands)

    def _op(self, op: Operation) -> Sequence[Node]:
        code, kind, x = self._code, type(op), self._get(op.operands)
        if kind in (arith.ConstantOp, ub.PoisonOp):
            return [_constant(op.results[0])]
        if kind is scf.IfOp:
            then, otherwise = blocks(op)
            if not (op.results or statements(otherwise)):
                return code.branch(x[0], lambda: self._block(then))
            return code.branch(x[0], lambda: self._block(then), lambda: self._block(otherwise))
        if kind is scf.ForOp:
            return self._counted(op)
        if kind is scf.WhileOp:
            return self._repeat(op)
        if kind is func.CallOp:
            callee = self._around.callee(op)
            if callee is None:
                return builtins.call(code, op, x)
            return code.call(callee, self._declared(op.operands), [*map(lowered, op.result_types)])
        # A volatile access of 128 bits must stay one access, of both limbs.
        is_whole = kind in (ops.VolatileLoad, ops.VolatileStore) and "ordering" not in op.properties
        if not is_whole and any(map(is_odd, (*op.operand_types, *op.result_types))):
            return odd_integers.lower(code, op, x)
        if kind is llvm.StoreOp:
            code.store(self._declared(op.operands[:1])[0], x[1], at.get_number(op, "alignment"))
            return ()
        if kind is ops.VolatileStore and not at.get_text(op, "ordering"):
            value = self._declared(op.operands[:1])[0]
            code.store(value, x[1], value.type.size, volatile=True)
            return ()
        if op.results and (found := self._value(op, x, lowered(op.results[0].type))):
            return [found]
        return primitives.lower(code, op, x)

    # Loops.

    def _counted(self, op: Operation) -> Sequence[Node]:
        code, (start, stop, step, *initial) = self._code, self._declared(op.operands)

        def turn(carried: list[Node]) -> list[Node]:
            following = self._block(body(op), carried)
            return [arithmetic.without_wrap(code.binary("IAdd", carried[0], step)), *following]

        return code.loop(
            [start, *initial], lambda carried: code.compare("SLessThan", carried[0], stop), turn
        )[1:]

    def _repeat(self, op: Operation) -> Sequence[Node]:
        before, after = blocks(op)
        forwarded: list[Node] = []

        def test(carried: list[Node]) -> Node:
            condition, *forwarded[:] = self._block(before, carried)
            return condition

        self._code.loop(self._declared(op.operands), test, lambda _: self._block(after, forwarded))
        return forwarded

    # Memory.

    def _joined(self, op: Operation, run: Sequence[Operation]) -> None:
        code, alignment = self._code, at.get_number(run[0], "alignment")
        address = self._values[run[0].operands[-1]]
        if type(op) is llvm.LoadOp and op is run[0]:
            t = nodes.vector(lowered(op.results[0].type), len(run))
            lanes = code.scalars(code.load(address, t, alignment))
            self._values.update(zip((each.results[0] for each in run), lanes, strict=True))
        elif type(op) is llvm.StoreOp and op is run[-1]:
            lanes = self._get([each.operands[0] for each in run])
            code.store(code.vector(lanes), address, alignment)

    def _offset(self, address: Node, count: Node, stride: Attribute) -> Node:
        size, unit = ty.size_of(stride), address.type.element
        if count.number is not None:
            size *= ty.wrap_signed(count.number, 64)
            if not unit.size or size % unit.size:
                unit = I8 if size % 4 else I32
            count = nodes.constant(I64, size // unit.size)
        elif ty.is_float(stride) or (ty.is_integer(stride) and not is_odd(stride)):
            unit = unit if unit.size == size and not ty.is_float(stride) else lowered(stride)
        elif unit.size != size:
            part = filler(size, 4)
            unit = nodes.array(part, size // part.size)
        return self._code.step(address, unit, count)

    def _value(self, op: Operation, x: list[Node], t: Type) -> Node | None:
        code, kind = self._code, type(op)
        if kind is llvm.GEPOp:
            return self._offset(x[0], x[1], op.properties["elem_type"])
        if kind is llvm.LoadOp:
            return code.load(x[0], t, at.get_number(op, "alignment"))
        if kind is ops.VolatileLoad and not at.get_text(op, "ordering"):
            return code.load(x[0], t, t.size, volatile=True)
        if kind is llvm.AllocaOp:
            size, alignment = ty.size_of(op.properties["elem_type"]), at.get_number(op, "alignment")
            t = array_type(op.results, size, alignment)
            return code.variable(t).decorate("Alignment", alignment)
        if kind is ops.AddressOf:
            return self._around.variables.address(at.get_text(op, "symbol"))
        if kind is ops.DynamicShared:
            return self._values[body(self._function).args[-1]]
        if kind is llvm.IntToPtrOp and (space := at.get_text(op, "space")):
            t = nodes.pointer(space, t.element)
        if kind is ops.SpaceCast:
            return (
                x[0] if t.space == "generic" and x[0].op != "ConstantNull" else code.coerce(x[0], t)
            )
        if kind is ops.ToSpace:
            return code.to_space(x[0], t)
        if kind is ops.OpaqueCast:
            if x[0].number != 0 or t.op in _HANDLES[:2]:
                raise InexpressibleError("this use of an image, a sampler, an event or a pipe")
            return nodes.null(t)
        if kind is ops.Extract:
            parts = code.scalars(x[0])
            return code.look_up(x[1], dict(enumerate(parts)), parts[0])
        if kind is llvm.PtrToIntOp:
            x = self._declared(op.operands)
        return arithmetic.lower(code, op, x, t)


def _constant(value: SSAValue) -> Node:
    """Poison is zero, as on the CPU: an undefined value could spoil a condition that is read."""
    number = at.integer_value(value) or 0
    if is_odd(value.type):
        return odd_integers.constant(value.type, number)
    t = lowered(value.type)
    if is_poison(value):
        return nodes.declared("Undef", t) if t.op in _HANDLES else nodes.null(t)
    real = at.float_value(value)
    return nodes.constant(t, number if real is None else real)
