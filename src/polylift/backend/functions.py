"""Write one function of structured IR as LLVM IR for a CPU."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from xdsl.dialects import arith, func, llvm, ub
from xdsl.dialects.builtin import DenseArrayBase
from xdsl.ir import Block, Operation

from polylift.backend import host_abi, primitives
from polylift.backend.arithmetic import lower_arithmetic
from polylift.backend.control_flow import ROLLED, StructuredWriter, result_type
from polylift.backend.llvm_text import (
    POINTER,
    VOID,
    Type,
    Value,
    constant,
    constants,
    global_name,
    llvm_type,
)
from polylift.diagnostics import InternalError
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.structure import all_ops, blocks, body, parent, statements, terminator
from polylift.ir.target import CpuTarget

# A `__host__ __device__` function has one name in both halves, and the linker must not mix them.
DEVICE_PREFIX = "__polylift_device_"


@dataclass
class Surroundings:
    """What the functions of one module share."""

    target: CpuTarget
    variables: dict[str, Operation]
    in_math_library: Callable[[str], bool]
    declarations: dict[str, str] = field(default_factory=dict)


def prefix_of(item: Operation) -> str:
    """What stands before the name of a function or a variable, and the names that it uses."""
    return "" if symbols.HOST in item.attributes else DEVICE_PREFIX


def linkage_of(name: str) -> str:
    return {"weak": "weak_odr", "public": "", "external": "external"}.get(name, "internal")


def target_attributes(target: CpuTarget, further_features: str = "", **given: str) -> str:
    """Those of every function. The target's own win over the `given` ones."""
    settings = given | {
        "target-cpu": target.cpu,
        "target-features": target.features + further_features,
        "min-legal-vector-width": str(target.vector_bits),
        "prefer-vector-width": str(target.vector_bits),
        "probe-stack": "inline-asm",
    }
    return " ".join(f'"{key}"="{value}"' for key, value in settings.items())


def _is_variable_array(op: Operation) -> bool:
    return type(op) is llvm.AllocaOp and at.integer_value(op.operands[0]) is None


class FunctionWriter(StructuredWriter):
    def __init__(self, function: Operation, around: Surroundings) -> None:
        super().__init__(around.declarations)
        self._function, self._around = function, around
        self._prefix = prefix_of(function)
        # For host code, the module's functions by name.
        items = () if self._prefix else all_ops(body(parent(function)))
        self._host_functions = {symbols.name_of(op): op for op in items if op.regions}

    def write(self, attributes: str) -> str:
        function = self._function
        by_value = at.get_numbers(function, symbols.BY_VALUE)
        is_entry = symbols.KERNEL in function.attributes
        parameters = []
        for i, value in enumerate(self._define(body(function).args)):
            # Nothing writes to a kernel's struct while it runs.
            constant_struct = not is_entry and i < len(by_value) and by_value[i]
            promise = f"noalias readonly dereferenceable({by_value[i]})" if constant_struct else ""
            if not self._prefix:
                promise = host_abi.parameter_words(function, i, body(function).args[i].type)
            parameters.append(f"{value.type} {promise} {value.text}")
        result = self._body(function)
        linkage = linkage_of("internal" if is_entry else at.get_text(function, symbols.LINKAGE))
        name = global_name(self._prefix + symbols.name_of(function))
        if not self._prefix and str(result) == "i1":
            linkage += " zeroext"
        return self._text(f"define {linkage} {result} {name}({', '.join(parameters)}) {attributes}")

    def _block(self, block: Block) -> list[Value]:
        # An array of variable length lasts until its block ends, unless it may be yielded.
        grows = any(map(_is_variable_array, statements(block))) if not self._prefix else False
        grows = grows and ty.PTR not in terminator(block).operand_types
        stack = self._code.call("llvm.stacksave.p0", POINTER, []) if grows else None
        yielded = super()._block(block)
        if stack:
            self._code.call("llvm.stackrestore.p0", VOID, [stack])
        return yielded

    def _loop_hints(self, loop: Operation) -> str:
        return f", !llvm.loop {ROLLED}" if at.get_number(loop, symbols.UNROLL) == 1 else ""

    def _statement(self, op: Operation, x: list[Value]) -> list[Value]:
        if type(op) in (func.CallOp, ops.CallIndirect):
            return self._call(op, x)
        if not op.results:
            self._effect(op, x)
            return []
        t = llvm_type(op.results[0].type)
        return [lower_arithmetic(self._code, op, x, t) or self._value(op, x, t)]

    def _call(self, op: Operation, x: list[Value]) -> list[Value]:
        code, name = self._code, at.get_text(op, "callee")
        types = [llvm_type(t) for t in op.result_types]
        result = result_type(types)
        if name and self._prefix:
            attributes = "nounwind noreturn cold" if name in symbols.NEVER_RETURN else "nounwind"
            if name == symbols.RUNTIME_PREFIX + "active_mask":
                # The runtime tells the calls apart by where they return to.
                attributes += " convergent nomerge noduplicate"
            prefix = DEVICE_PREFIX if symbols.is_device_call(op) else ""
            packed = code.call(prefix + name, result, x, attributes)
        else:
            text = self._host_call(op, x, result) if not self._prefix else ""
            text = text or f"call {result} {x[0].text}({', '.join(map(str, x[1:]))})"
            if not types:
                code.do(text)
                return []
            packed = code.let(result, text)
        return self._unpacked(packed, types)

    def _host_call(self, op: Operation, x: list[Value], result: Type) -> str:
        """What is not defined here may take a variable number of arguments.

        On Linux's ABIs, a call that allows for that suits any other function too.
        """
        name = at.get_text(op, "callee")
        callee, first = self._host_functions.get(name), 0 if name else 1
        arguments = ", ".join(
            f"{value.type} {host_abi.parameter_words(callee if name else op, i, t)} {value.text}"
            for i, (value, t) in enumerate(zip(x[first:], op.operand_types[first:], strict=True))
        )
        if callee and blocks(callee):
            return f"call {result} {global_name(name)}({arguments})"
        shape = f"({', '.join([*(str(value.type) for value in x[first:]), '...'])})"
        if name:
            self._around.declarations.setdefault(
                name, f"declare {result} {global_name(name)}{shape}"
            )
        return f"call {result} {shape} {global_name(name) if name else x[0].text}({arguments})"

    # Everything else.

    def _value(self, op: Operation, x: list[Value], t: Type) -> Value:
        code, kind, target = self._code, type(op), self._around.target
        if kind in (arith.ConstantOp, llvm.GEPOp, llvm.LoadOp):
            return self._plain(op, x, t)
        if kind is ub.PoisonOp:
            # Zero, because an idle lane's value still reaches masks and addresses.
            return Value(t, "zeroinitializer")
        if kind is ops.Broadcast:
            first = code.let(t, f"insertelement {t} poison, {x[0]}, i32 0")
            return code.let(t, f"shufflevector {first}, {t} poison, {t.of('i32')} zeroinitializer")
        if kind is ops.Step:
            return constants(t.scalar, range(t.lanes))
        if kind is ops.Extract:
            return code.extract(*x)
        if kind is ops.Assemble:
            return code.assemble(x)
        if kind is ops.Conceal:
            return primitives.conceal(code, x[0], target)
        if kind is ops.Shuffle:
            picks = op.properties["mask"]
            assert isinstance(picks, DenseArrayBase)
            return code.shuffle(x[0], x[1], picks.get_values())
        if kind is ops.MaskedLoad and (parts := primitives.gather_parts(op, target)):
            base, index = self._get(parts[:2])
            return primitives.gather(code, base, index, parts[2], x[1], t)
        if kind is ops.MaskedLoad:
            name = "gather" if x[0].type.lanes else "load"
            return code.call(
                f"llvm.masked.{name}.{t.suffix}.{x[0].type.suffix}",
                t,
                [*x, Value(t, "zeroinitializer")],
            )
        if kind is ops.Function:
            # Host code gets the C library's results, as it does when clang compiles it.
            name = at.get_text(op, "callee")
            own = self._prefix or name == "rsqrt"
            has = self._around.in_math_library if own else lambda _: False
            return primitives.function(code, name, x, t, target, has)
        if kind is ops.Reduce:
            return primitives.reduce(code, at.get_text(op, "kind"), x[0])
        if kind is ops.Permute:
            return primitives.permute(code, x[0], x[1], target)
        if kind is ops.Atomic:
            return primitives.atomic(code, op, x)
        if kind is ops.VolatileLoad:
            return code.let(t, self._volatile(op, "load", f"{t}, {x[0]}", t))
        return self._address(op)

    def _address(self, op: Operation) -> Value:
        code = self._code
        if type(op) is llvm.AllocaOp:
            size = ty.size_of(op.properties["elem_type"])
            if _is_variable_array(op):
                count, alignment = self._values[op.operands[0]], at.get_number(op, "alignment")
                return code.let(POINTER, f"alloca [{size} x i8], {count}, align {alignment}")
            return Value(POINTER, self._array(size, at.get_number(op, "alignment")))
        if type(op) is ops.DynamicShared:
            attributes = "nounwind willreturn memory(none)"
            start = code.call(symbols.RUNTIME_PREFIX + "dynamic_shared", POINTER, [], attributes)
            for offset in self._get(op.operands):
                start = code.let(POINTER, f"getelementptr i8, {start}, {offset}")
            return start
        if type(op) is not ops.AddressOf:
            raise InternalError(f"{op.name} from {at.location_of(op)} was not lowered")
        name = at.get_text(op, "symbol")
        variable, symbol = self._around.variables.get(name), self._prefix + name
        space = at.get_text(variable, "space") if variable else ""
        if space == "managed":
            return code.let(POINTER, f"load ptr, ptr {global_name(symbol + '.redirect')}")
        own = self._host_functions.get(name)
        if variable is None and not (own and blocks(own)):
            self._around.declarations.setdefault(symbol, f"declare void {global_name(symbol)}()")
        address = Value(POINTER, global_name(symbol))
        return (
            code.call("llvm.threadlocal.address.p0", POINTER, [address])
            if space == "shared"
            else address
        )

    @staticmethod
    def _volatile(op: Operation, opcode: str, operands: str, t: Type) -> str:
        if ordering := at.get_text(op, "ordering"):
            return f"{opcode} atomic {operands} {ordering}, align {t.bits // 8}"
        return f"{opcode} volatile {operands}, align 1"

    def _effect(self, op: Operation, x: list[Value]) -> None:
        code, kind = self._code, type(op)
        if kind is llvm.StoreOp:
            hint = ", !nontemporal !{i32 1}" * ("nontemporal" in op.properties)
            code.do(f"store {x[0]}, {x[1]}, align {at.get_number(op, 'alignment')}{hint}")
        elif kind is ops.MaskedStore:
            name = "scatter" if x[1].type.lanes else "store"
            code.call(f"llvm.masked.{name}.{x[0].type.suffix}.{x[1].type.suffix}", VOID, x)
        elif kind is ops.Prefetch:
            # For reading, as data.
            how = (0, 3 if "soon" in op.properties else 2, 1)
            code.call("llvm.prefetch.p0", VOID, [*x, *(constant(Type("i32"), n) for n in how)])
        elif kind is ops.VolatileStore:
            code.do(self._volatile(op, "store", f"{x[0]}, {x[1]}", x[0].type))
        elif kind is ops.Fence and at.get_text(op, "scope") == "block":
            # One core runs the block, so only the compiler need be held back.
            code.do('call void asm sideeffect "", "~{memory}"()')
        elif kind is ops.Fence:
            code.do("fence seq_cst")
        else:
            raise InternalError(f"{op.name} from {at.location_of(op)} was not lowered")
