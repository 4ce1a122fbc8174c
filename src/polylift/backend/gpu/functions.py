"""Write one function of a GPU's thread as LLVM IR.

Pointers are flat, and each is cast from its space where it starts. Every function and call is
`convergent`, so LLVM neither copies a barrier or a warp operation nor puts it under a condition.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from xdsl.dialects import arith, func, llvm, ub
from xdsl.ir import Operation, SSAValue

from polylift.backend.arithmetic import lower_arithmetic
from polylift.backend.control_flow import StructuredWriter, result_type
from polylift.backend.functions import DEVICE_PREFIX
from polylift.backend.gpu import math
from polylift.backend.gpu.vendor import (
    CONSTANT,
    F32,
    GLOBAL,
    I1,
    I8,
    SHARED,
    Vendor,
    flat,
    image_name,
)
from polylift.backend.gpu.wide_integers import from_wide_integer, to_wide_integer
from polylift.backend.gpu_records import STATE_SYMBOL
from polylift.backend.llvm_text import (
    POINTER,
    VOID,
    Type,
    Value,
    constant,
    global_name,
    llvm_type,
    quoted,
)
from polylift.diagnostics import CompileError, InternalError
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.structure import body, made_by, users, walk

DYNAMIC_SHARED = "__polylift_dynamic_shared"
FIRST_LOOP_NODE = 100

_ORDERS_THREADS = (
    *(ops.Barrier, ops.Warp, ops.Fence, ops.Atomic, ops.VolatileLoad, ops.VolatileStore),
    *(ops.InlinePtx, ops.CallIndirect, func.CallOp),
)


@dataclass
class Surroundings:
    """What the functions of one module share."""

    vendor: Vendor
    variables: dict[str, Operation]
    kernels: set[str]
    fast_math: bool
    relocatable: bool
    declarations: dict[str, str] = field(default_factory=dict)
    library_calls: dict[str, Operation] = field(default_factory=dict)  # the first of each symbol
    unrolled: list[int] = field(default_factory=list)  # the count of each loop with a pragma

    def symbol(self, name: str) -> str:
        """The host's names stay. Others must not be taken for the driver's `malloc`, or such."""
        kept = name in self.kernels or name in self.variables
        return image_name(name if kept else DEVICE_PREFIX + name)

    def linkage(self, item: Operation) -> str:
        stated = at.get_text(item, symbols.LINKAGE) or at.get_text(item, "linkage")
        shared = {"weak": "weak_odr", "public": "", "external": "external"}
        return shared.get(stated, "internal") if self.relocatable else "internal"

    def address(self, name: str) -> Value:
        """In the space where it is."""
        symbol, variable = self.symbol(name), self.variables.get(name)
        if variable is None:
            self.declarations.setdefault(symbol, f"declare void {global_name(symbol)}()")
            return Value(POINTER, global_name(symbol))
        spaces = {"shared": SHARED, "constant": CONSTANT, "literal": self.vendor.literals}
        return Value(spaces.get(at.get_text(variable, "space"), GLOBAL), global_name(symbol))


class FunctionWriter(StructuredWriter):
    def __init__(self, function: Operation, around: Surroundings) -> None:
        super().__init__(around.declarations)
        self._function, self._around, self._vendor = function, around, around.vendor

    def write(self) -> str:
        function, around, vendor = self._function, self._around, self._vendor
        if symbols.KERNEL in function.attributes:
            parameters = [self._kernel_parameter(value) for value in body(function).args]
            start, attributes = f"{vendor.visibility} {vendor.convention}", "norecurse "
            attributes += vendor.kernel_attributes(function)
        else:
            parameters = list(map(str, self._define(body(function).args)))
            # What the import did not inline is recursive, called through a pointer, or was to stay.
            start, attributes = around.linkage(function), "noinline"
        result = self._body(function)
        name = global_name(around.symbol(symbols.name_of(function)))
        return self._text(
            f"define {start} {result} {name}({', '.join(parameters)}) {attributes} #0"
        )

    def _kernel_parameter(self, value: SSAValue) -> str:
        code, kernel, t, words = self._code, self._function, llvm_type(value.type), ""
        i = body(kernel).args.index(value)
        if size := sum(at.get_numbers(kernel, symbols.BY_VALUE)[i : i + 1]):
            alignment = sum(at.get_numbers(kernel, symbols.BY_VALUE_ALIGNMENT)[i : i + 1])
            t, words = self._vendor.struct_parameter(size, alignment or min(size & -size, 16))
        elif t == POINTER:
            t = self._vendor.buffers
            restricted = i in at.get_numbers(kernel, symbols.RESTRICT)
            # LLVM takes `noalias` to hold across a barrier too, when other threads do write.
            alone = not any(type(op) in _ORDERS_THREADS for op in walk(kernel))
            words = "noalias" if restricted and (alone or _only_read(value)) else ""
        given = Value(I8 if t == I1 else t, code.fresh())
        if t == I1:
            self._values[value] = code.binary("icmp ne", given, 0)
        else:
            self._values[value] = flat(code, given) if ty.is_pointer(value.type) else given
        return f"{given.type} {words} {given.text}"

    def _loop_hints(self, loop: Operation) -> str:
        if symbols.UNROLL not in loop.attributes:
            return ""
        self._around.unrolled.append(at.get_number(loop, symbols.UNROLL))
        return f", !llvm.loop !{FIRST_LOOP_NODE + len(self._around.unrolled) - 1}"

    def _statement(self, op: Operation, x: list[Value]) -> list[Value]:
        kind, types = type(op), [llvm_type(t) for t in op.result_types]
        if kind in (func.CallOp, ops.CallIndirect):
            return self._unpacked(self._call(op, x, result_type(types)), types)
        if kind is ops.InlinePtx:
            return self._unpacked(self._inline_ptx(op, x, result_type(types)), types)
        if not types:
            self._effect(op, x)
            return []
        return [self._arithmetic(op, x, types[0]) or self._value(op, x, types[0])]

    def _arithmetic(self, op: Operation, x: list[Value], t: Type) -> Value | None:
        code, kind, found = self._code, type(op), None
        if kind in (arith.FPToSIOp, arith.FPToUIOp):
            convert = to_wide_integer if t.bits > 64 else self._vendor.to_integer
            found = convert(code, kind is arith.FPToSIOp, x[0], t)
        elif kind in (arith.SIToFPOp, arith.UIToFPOp) and x[0].type.bits > 64:
            found = from_wide_integer(code, kind is arith.SIToFPOp, x[0], t)
        elif kind is arith.DivfOp and t == F32 and self._around.fast_math:
            # Without `contract` it is one of the intrinsics that name their rounding.
            loose = "contract" in at.fast_math_flags(op)
            found = code.binary("fdiv contract afn arcp", x[0], x[1]) if loose else None
        return found or lower_arithmetic(code, op, x, t)

    def _value(self, op: Operation, x: list[Value], t: Type) -> Value:
        code, kind, vendor = self._code, type(op), self._vendor
        if kind is ub.PoisonOp:
            # A condition may still be branched on, though neither side then matters.
            return Value(t, "false" if t == I1 else "undef")
        if kind is ops.LaunchValue:
            return vendor.launch_value(code, at.get_text(op, "kind"), at.get_number(op, "axis"))
        if kind is ops.LaneId:
            return vendor.lane(code)
        if kind is ops.Warp:
            return self._collective(at.get_text(op, "kind"), x)
        if kind is ops.Function:

            def use(symbol: str) -> None:
                self._around.library_calls.setdefault(symbol, op)

            return math.function(code, vendor, at.get_text(op, "callee"), x, t, use)
        if kind is ops.Atomic:
            ordering = at.get_text(op, "ordering") or "monotonic"
            return vendor.atomic(code, at.get_text(op, "kind"), x, ordering, _among(op))
        if kind is ops.VolatileLoad:
            return code.let(t, self._volatile(op, "load", f"{t}, {self._in_space(op, 0)}", t))
        if kind is llvm.AllocaOp:
            size = ty.size_of(op.properties["elem_type"]) * (at.integer_value(op.operands[0]) or 1)
            space = str(vendor.private).removeprefix("ptr")
            name = self._array(size, at.get_number(op, "alignment"), space and f",{space}")
            return flat(code, Value(vendor.private, name))
        if kind is ops.DynamicShared:
            start = flat(code, Value(SHARED, f"@{DYNAMIC_SHARED}"))
            return code.let(POINTER, f"getelementptr i8, {start}, {x[0]}") if x else start
        if kind is ops.AddressOf:
            return self._address(at.get_text(op, "symbol"))
        return self._plain(op, x, t)

    def _address(self, name: str) -> Value:
        address, variable = self._around.address(name), self._around.variables.get(name)
        managed = variable is not None and at.get_text(variable, "space") == "managed"
        return self._set_by_runtime(address) if managed else flat(self._code, address)

    def _set_by_runtime(self, place: Value) -> Value:
        pointer = self._code.let(GLOBAL, f"load {GLOBAL}, {place}, align 8, !invariant.load !{{}}")
        return flat(self._code, pointer)

    def _collective(self, kind: str, x: list[Value]) -> Value:
        code, vendor = self._code, self._vendor
        if kind == "shuffle":
            return vendor.shuffle(code, *x)
        if kind == "ballot":
            return vendor.ballot(code, x[0], code.binary("icmp ne", x[1], 0))
        return vendor.match_any(code, *x) if kind == "match_any" else vendor.active_mask(code)

    def _volatile(self, op: Operation, opcode: str, operands: str, t: Type) -> str:
        alignment = f"align {max(t.bits // 8, 1)}"
        if not (ordering := at.get_text(op, "ordering")):
            return f"{opcode} volatile {operands}, {alignment}"
        if ordering != "monotonic" and 0 < self._vendor.target.capability < 70:
            message = f"an atomic {opcode} that orders memory needs sm_70 or later"
            raise CompileError.at(at.location_of(op), message)
        return (
            f"{opcode} atomic {operands} {self._vendor.scope(_among(op))} {ordering}, {alignment}"
        )

    def _in_space(self, op: Operation, position: int) -> Value:
        """LLVM leaves AMD's volatile accesses flat, which is slow for shared memory."""
        pointer = root = op.operands[position]
        while step := made_by(root, llvm.GEPOp):
            root = step.operands[0]
        named = made_by(root, ops.AddressOf)
        is_shared = named and self._around.address(at.get_text(named, "symbol")).type == SHARED
        space = SHARED if is_shared or made_by(root, ops.DynamicShared) else POINTER
        return self._code.cast("addrspacecast", self._values[pointer], space)

    def _effect(self, op: Operation, x: list[Value]) -> None:
        code, kind, vendor = self._code, type(op), self._vendor
        if kind is llvm.StoreOp:
            code.do(f"store {x[0]}, {x[1]}, align {at.get_number(op, 'alignment')}")
        elif kind is ops.VolatileStore:
            code.do(self._volatile(op, "store", f"{x[0]}, {self._in_space(op, 1)}", x[0].type))
        elif kind is ops.Barrier:
            vendor.barrier(code, symbols.DIVERGENT in op.attributes)
        elif kind is ops.Warp:
            vendor.sync_warp(code, x[0])
        elif kind is ops.Fence and "compiler_only" not in op.properties:
            vendor.fence(code, at.get_text(op, "scope"))
        elif kind is ops.Fence and vendor.target.vendor == "amd":
            code.do('fence syncscope("singlethread") seq_cst')
        elif kind is ops.Fence:
            code.do('call void asm sideeffect "", "~{memory}"()')
        else:
            raise InternalError(f"{op.name} from {at.location_of(op)} was not lowered")

    def _call(self, op: Operation, x: list[Value], t: Type) -> Value:
        code, name = self._code, at.get_text(op, "callee")
        if not name:
            return self._finish(t, f"call {t} {x[0].text}({_listed(x[1:])}) convergent")
        if name in symbols.LIBRARY_CALLS:
            if name == "memset":
                x = [x[0], code.cast("trunc", x[1], I8), x[2]]
            stem = "memset.p0" if name == "memset" else "memmove.p0.p0"
            code.call(f"llvm.{stem}.i64", VOID, [*x, constant(I1, 0)])
            return x[0]
        if name == "__polylift_state":
            return self._set_by_runtime(Value(GLOBAL, f"@{STATE_SYMBOL}"))
        if name in self._around.kernels:
            raise CompileError.at(at.location_of(op), "a kernel cannot call a kernel")
        service = name.removeprefix(symbols.RUNTIME_PREFIX)
        found = self._vendor.service(code, service, x, t) if service != name else None
        return found or code.call(self._around.symbol(name), t, x, "convergent nounwind")

    def _inline_ptx(self, op: Operation, x: list[Value], t: Type) -> Value:
        template, constraints = (
            quoted(at.get_text(op, key).encode(errors="surrogateescape"))
            for key in ("template", "constraints")
        )
        volatile = "volatile" in op.properties
        pure = "" if volatile or "memory" in constraints or "*" in constraints else "memory(none)"
        start = f"call {t} asm {'sideeffect' * volatile} {template}, {constraints}"
        return self._finish(t, f"{start}({_listed(x)}) convergent nounwind {pure}")

    def _finish(self, t: Type, call: str) -> Value:
        if t != VOID:
            return self._code.let(t, call)
        self._code.do(call)
        return Value(VOID, "")


def _among(op: Operation) -> str:
    return at.get_text(op, "among") or "device"


def _listed(values: Sequence[Value]) -> str:
    return ", ".join(map(str, values))


def _only_read(pointer: SSAValue) -> bool:
    return all(
        type(op) is llvm.LoadOp or (type(op) is llvm.GEPOp and _only_read(op.results[0]))
        for op in users(pointer)
    )
