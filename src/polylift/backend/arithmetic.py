"""Lower arithmetic as a GPU does it: conversions saturate, shifts clamp, division cannot trap."""

from __future__ import annotations

import math
from collections.abc import Sequence

from xdsl.dialects import arith, llvm
from xdsl.ir import Operation

from polylift.backend.llvm_text import Code, Type, Value, constant
from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir.structure import made_by

_BINARY: dict[type[Operation], str] = {
    arith.AddiOp: "add",
    arith.SubiOp: "sub",
    arith.MuliOp: "mul",
    arith.AndIOp: "and",
    arith.OrIOp: "or",
    arith.XOrIOp: "xor",
    arith.AddfOp: "fadd",
    arith.SubfOp: "fsub",
    arith.MulfOp: "fmul",
    arith.DivfOp: "fdiv",
}
_DIVISIONS: dict[type[Operation], str] = {
    arith.DivSIOp: "sdiv",
    arith.DivUIOp: "udiv",
    arith.RemSIOp: "srem",
    arith.RemUIOp: "urem",
}
_SHIFTS: dict[type[Operation], str] = {
    arith.ShLIOp: "shl",
    arith.ShRUIOp: "lshr",
    arith.ShRSIOp: "ashr",
}
_MIN_MAX: dict[type[Operation], str] = {
    arith.MinSIOp: "smin",
    arith.MaxSIOp: "smax",
    arith.MinUIOp: "umin",
    arith.MaxUIOp: "umax",
}
_CASTS: dict[type[Operation], str] = {
    arith.ExtSIOp: "sext",
    arith.ExtUIOp: "zext",
    arith.TruncIOp: "trunc",
    arith.ExtFOp: "fpext",
    arith.TruncFOp: "fptrunc",
    arith.SIToFPOp: "sitofp",
    arith.UIToFPOp: "uitofp",
    arith.BitcastOp: "bitcast",
    ops.Bitcast: "bitcast",
    llvm.PtrToIntOp: "ptrtoint",
    llvm.IntToPtrOp: "inttoptr",
}
_EXACT_IN_DOUBLES, _ROUNDER = 2**48, 1.5 * 2**52


def lower_arithmetic(code: Code, op: Operation, x: Sequence[Value], t: Type) -> Value | None:
    kind = type(op)
    if kind in (arith.AndIOp, arith.OrIOp) and t.scalar == "i1":
        # A select does not let the second operand's overflow, which the source had guarded
        # against, poison the result.
        decided = constant(t, kind is arith.OrIOp)
        return code.select(x[0], *((x[1], decided) if kind is arith.AndIOp else (decided, x[1])))
    if kind in _BINARY:
        flags = [w for w, signed in (("nuw", False), ("nsw", True)) if at.never_wraps(op, signed)]
        return code.binary(" ".join([_BINARY[kind], *flags, *at.fast_math_flags(op)]), x[0], x[1])
    if kind in _CASTS:
        return code.cast(_CASTS[kind], x[0], t)
    if kind is arith.IndexCastOp:
        return code.cast("sext" if t.bits > x[0].type.bits else "trunc", x[0], t)
    if kind in (arith.CmpiOp, arith.CmpfOp):
        return code.binary(f"{op.name[-1]}cmp {at.predicate(op)}", x[0], x[1])
    if kind is arith.SelectOp:
        return code.select(*x)
    if kind is arith.NegfOp:
        return code.let(t, f"fneg {' '.join(at.fast_math_flags(op))} {x[0]}")
    if kind in _MIN_MAX:
        return code.call(f"llvm.{_MIN_MAX[kind]}.{t.suffix}", t, x)
    if kind in _SHIFTS:
        return _shift(code, _SHIFTS[kind], x[0], x[1])
    if kind in _DIVISIONS:
        return _divide(code, op, x[0], x[1])
    if kind in (arith.FPToSIOp, arith.FPToUIOp):
        if at.get_number(op, symbols.IN_RANGE) == t.bits < 32:
            return code.let(t, f"freeze {code.cast(op.name.removeprefix('arith.'), x[0], t)}")
        if symbols.IN_RANGE in op.attributes:
            return _as_clang_converts(code, True, x[0], t)
        convert = _as_clang_converts if symbols.HOST in op.attributes else _to_integer
        return convert(code, kind is arith.FPToSIOp, x[0], t)
    return None


def _shift(code: Code, opcode: str, x: Value, amount: Value) -> Value:
    t = x.type
    if opcode == "ashr":
        most = code.call(f"llvm.umin.{t.suffix}", t, [amount, constant(t, t.bits - 1)])
        return code.binary(opcode, x, most)
    in_range = code.binary("icmp ult", amount, t.bits)
    return code.select(in_range, code.binary(opcode, x, amount), constant(t, 0))


def _divide(code: Code, op: Operation, x: Value, y: Value) -> Value:
    """The result of dividing by zero is unspecified; here it is that of dividing by one."""
    opcode, t = _DIVISIONS[type(op)], x.type
    spread = made_by(op.operands[1], ops.Broadcast)
    if at.integer_value(spread.operands[0] if spread else op.operands[1]) not in (None, 0, -1):
        return code.binary(opcode, x, y)
    # An overflow that the source guarded against must not reach the test below as poison.
    x, y = (code.let(t, f"freeze {value}") for value in (x, y))
    if t.lanes and t.bits == 64:
        # Indices of 64 bits are nearly always small.
        large = code.binary("or", x, code.binary("sub", y, 1))
        large = code.call(f"llvm.vector.reduce.or.{t.suffix}", Type(t.scalar), [large])
        return code.either(
            code.binary("icmp ult", large, _EXACT_IN_DOUBLES),
            lambda: _divide_small(code, opcode, x, y, spread is not None),
            lambda: _divide_any(code, opcode, x, y, spread is not None),
        )
    return _divide_any(code, opcode, x, y, spread is not None)


def _divide_small(code: Code, opcode: str, x: Value, y: Value, is_uniform: bool) -> Value:
    """In doubles. Adding `_ROUNDER` to one rounds it to an integer in its low bits."""
    t, real = x.type, x.type.of("double")
    rounder, half = constant(real, _ROUNDER), constant(real, 0.5)
    offset = code.cast("bitcast", rounder, t)
    top, bottom = (
        code.binary("fsub", code.cast("bitcast", code.binary("add", value, offset), real), rounder)
        for value in (x, y)
    )
    ratio = _ratio(code, code.binary("fadd", top, half), bottom, is_uniform)
    result = code.binary("fadd", code.binary("fsub", ratio, half), rounder)
    if opcode[1] == "r":
        whole = code.binary("fmul", code.binary("fsub", result, rounder), bottom)
        result = code.binary("fadd", code.binary("fsub", top, whole), rounder)
    return code.binary("sub", code.cast("bitcast", result, t), offset)


def _ratio(code: Code, top: Value, bottom: Value, is_uniform: bool) -> Value:
    """By a uniform divisor it is inexact, so `top` needs half a unit more. That keeps the result
    further from any integer than its rounding error."""
    if not is_uniform:
        return code.binary("fdiv", top, bottom)
    return code.binary("fmul", top, code.binary("fdiv", constant(top.type, 1), bottom))


def _divide_any(code: Code, opcode: str, x: Value, y: Value, is_uniform: bool) -> Value:
    t, signed, traps = x.type, opcode[0] == "s", code.binary("icmp eq", y, 0)
    by_reals = t.lanes and t.bits <= 32
    if signed and not by_reals:
        least = code.binary("icmp eq", x, -(1 << t.bits - 1))
        traps = code.binary("or", traps, code.binary("and", least, code.binary("icmp eq", y, -1)))
    y = code.select(traps, constant(t, 1), y)
    if not by_reals:
        return code.binary(opcode, x, y)
    # No vector unit divides integers, but doubles hold 32-bit quotients exactly.
    real, letter = t.of("double" if t.bits > 16 else "float"), opcode[0]
    top, bottom = (code.cast(f"{letter}itofp", value, real) for value in (x, y))
    if is_uniform:
        half = constant(real, 0.5)
        half = code.call(f"llvm.copysign.{real.suffix}", real, [half, top]) if signed else half
        top = code.binary("fadd", top, half)
    ratio = _ratio(code, top, bottom, is_uniform)
    quotient = code.let(t, f"freeze {code.cast(f'fpto{letter}i', ratio, t)}")
    return quotient if opcode[1] == "d" else code.binary("sub", x, code.binary("mul", quotient, y))


def _as_clang_converts(code: Code, signed: bool, x: Value, t: Type) -> Value:
    """C leaves a value out of range undefined, but programs count on the narrow types to wrap."""
    wide = t.of("i32") if t.bits < 32 else t
    whole = code.cast("fptosi" if signed or t.bits < 32 else "fptoui", x, wide)
    return code.cast("trunc", code.let(wide, f"freeze {whole}"), t)


def _to_integer(code: Code, signed: bool, x: Value, t: Type) -> Value:
    opcode = "fptosi" if signed else "fptoui"
    if t.bits == 8 and t.lanes and not signed and x.type.scalar == "float":
        # The same in fewer steps: from 2^31 to 2^32, a float's low byte is zero.
        zero, largest = constant(x.type, 0), constant(x.type, 255)
        small = code.select(code.binary("fcmp ogt", x, zero), x, zero)
        small = code.select(code.binary("fcmp olt", x, constant(x.type, 2.0**31)), small, zero)
        small = code.select(code.binary("fcmp oge", x, constant(x.type, 2.0**32)), largest, small)
        return code.cast("trunc", code.cast("fptosi", small, t.of("i32")), t)
    if t.bits < 32:
        # A GPU converts to 32 bits, and then drops the high ones.
        return code.cast("trunc", _to_integer(code, signed, x, t.of("i32")), t)
    if not t.lanes or x.type.bits < 32:
        return code.call(f"llvm.{opcode}.sat.{t.suffix}.{x.type.suffix}", t, [x])
    # LLVM expands the saturating intrinsic on vectors lane by lane.
    limit = math.ldexp(1, t.bits - signed)
    least, greatest = (-int(limit) if signed else 0), int(limit) - 1
    # The first select is one instruction, which also gives a NaN the least value.
    floor = constant(x.type, float(least))
    result = code.cast(opcode, code.select(code.binary("fcmp ogt", x, floor), x, floor), t)
    beyond = code.binary("fcmp oge", x, constant(x.type, limit))
    result = code.select(beyond, constant(t, greatest), result)
    return code.select(code.binary("fcmp uno", x, x), constant(t, 0), result) if signed else result
