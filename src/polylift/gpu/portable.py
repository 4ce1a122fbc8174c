"""Spell CUDA's less common operations with those that every OpenCL device has.

Atomics on floats, on narrow integers and with wrapping become loops of compare-and-swap. A trap
reports itself and ends its thread. No clock is portable, so `clock()` counts its own calls.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from polylift.diagnostics import CompileError
from polylift.gpu.variables import add_variable
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values
from polylift.ir.structure import functions, replace, walk

_REPORTS = {
    symbols.TRAP: "__polylift_report_trap",
    symbols.ASSERT_FAIL: "__polylift_report_assert",
}
_CLOCK, _TICKS = "__polylift_clock", 1024
_NATIVE = frozenset({"add", "sub", "and", "or", "xor", "xchg", "cas", "min", "max", "umin", "umax"})
_INTEGER: dict[str, type[Operation]] = {
    "add": arith.AddiOp,
    "sub": arith.SubiOp,
    "and": arith.AndIOp,
    "or": arith.OrIOp,
    "xor": arith.XOrIOp,
    "min": arith.MinSIOp,
    "max": arith.MaxSIOp,
    "umin": arith.MinUIOp,
    "umax": arith.MaxUIOp,
}
_OTHER: dict[str, Callable[..., SSAValue]] = {
    "xchg": lambda b, old, x: x,
    "nand": lambda b, old, x: b.negate(b.both(old, x)),
    "fadd": lambda b, old, x: b.real(arith.AddfOp, old, x),
    "fsub": lambda b, old, x: b.real(arith.SubfOp, old, x),
    "fmin": lambda b, old, x: b.function_value("llvm.minnum", [old, x], x.type),
    "fmax": lambda b, old, x: b.function_value("llvm.maxnum", [old, x], x.type),
    "cas": lambda b, old, x, expected: b.select(b.compare("eq", old, expected), x, old),
    "uinc_wrap": lambda b, old, x: b.select(b.compare("ult", old, x), b.add(old, 1), 0),
    "udec_wrap": lambda b, old, x: b.binary(arith.MinUIOp, b.sub(old, 1), x),
}


@dataclass(frozen=True)
class MakePortable(ModulePass):
    name = "make-portable"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            b = Builder(function)
            for inner in walk(function)[1:]:
                if (values := _expanded(b.before(inner), inner, op)) is not None:
                    replace(inner, values)


def _expanded(b: Builder, op: Operation, module: Operation) -> Values | None:
    if type(op) is ops.Atomic:
        t = op.results[0].type
        is_native = at.get_text(op, "kind") in _NATIVE and ty.is_integer(t) and ty.bits(t) >= 32
        return None if is_native else [_by_swapping(b, op)]
    name, x = at.get_text(op, "callee") if type(op) is func.CallOp else "", op.operands
    if name in _REPORTS:
        b.call(_REPORTS[name], x)
        return b.call(symbols.EXIT)
    if name in symbols.LIBRARY_CALLS:
        _each_byte(b, name == "memset", *x)
        return x[:1]
    if name == symbols.RUNTIME_PREFIX + "clock":
        if _CLOCK not in symbols.globals_of(module):
            add_variable(module, _CLOCK, "literal", 8)
        operands = [b.address_of(_CLOCK), b.constant(_TICKS, ty.I64)]
        return [b.apply(ops.Atomic, operands, ty.I64, {"kind": at.text("add")})]
    # CUDA lets any sleep be as short as nothing.
    return () if name == symbols.RUNTIME_PREFIX + "nanosleep" else None


def _each_byte(b: Builder, fills: bool, to: SSAValue, source: SSAValue, size: SSAValue) -> None:
    def turn(k: SSAValue) -> None:
        if fills:
            b.store(b.resize(source, ty.I8), b.offset(to, k))
            return
        forwards = b.compare("ult", *(b.reinterpret(end, ty.I64) for end in (to, source)))
        k = b.select(forwards, k, b.add(b.negate(k), size))
        b.store(b.load(b.offset(source, k), ty.I8), b.offset(to, k))

    b.counted_loop(b.constant(0, ty.I64), size, 1, turn)


def _by_swapping(b: Builder, op: Operation) -> SSAValue:
    (address, *values), kind, t = op.operands, at.get_text(op, "kind"), op.results[0].type
    if kind not in _INTEGER and kind not in _OTHER:
        message = f"the atomic operation '{kind}' is not supported for SPIR-V"
        raise CompileError.at(at.location_of(op), message)
    field, word = ty.integer(ty.bits(t)), ty.integer(max(32, ty.bits(t)))
    shift = b.constant(0, word)
    if field is not word:
        within = b.both(b.reinterpret(address, ty.I64), 3)
        address = b.offset(address, b.sub(b.constant(0, ty.I64), within))
        shift = b.mul(b.resize(within, word), 8)

    def value_in(seen: SSAValue) -> SSAValue:
        return b.reinterpret(b.resize(b.binary(arith.ShRUIOp, seen, shift), field), t)

    def attempt(seen: SSAValue) -> Values:
        old = value_in(seen)
        new = b.binary(_INTEGER[kind], old, values[0]) if kind in _INTEGER else None
        wanted = b.reinterpret(new or _OTHER[kind](b, old, *values), field)
        if field is not word:
            change = b.resize(
                b.binary(arith.XOrIOp, wanted, b.reinterpret(old, field)), word, False
            )
            wanted = b.binary(arith.XOrIOp, seen, b.binary(arith.ShLIOp, change, shift))
        properties = {**op.properties, "kind": at.text("cas")}
        found = b.apply(ops.Atomic, [address, wanted, seen], word, properties)
        return [b.compare("ne", found, seen), found]

    first = b.apply(ops.VolatileLoad, [address], word, {"ordering": at.text("monotonic")})
    return value_in(b.while_loop([first], attempt, lambda found: [found])[0])
