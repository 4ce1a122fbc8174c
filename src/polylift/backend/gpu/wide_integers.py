"""Convert between reals and integers of 65 to 128 bits.

LLVM would call a library for these, and no GPU has it.
"""

from __future__ import annotations

from polylift.backend.llvm_text import Code, Type, Value, constant

_WORD, _WIDE, _DOUBLE = Type("i64"), Type("i128"), Type("double")


def to_wide_integer(code: Code, signed: bool, x: Value, t: Type) -> Value:
    """It saturates, and NaN gives zero."""
    x = code.cast("fpext", x, _DOUBLE)
    size = code.call("llvm.fabs.f64", _DOUBLE, [x]) if signed else x

    def word(real: Value) -> Value:
        return code.call("llvm.fptoui.sat.i64.f64", _WORD, [real])

    high = word(code.binary("fmul", size, constant(_DOUBLE, 2.0**-64)))
    taken = code.binary("fmul", code.cast("uitofp", high, _DOUBLE), constant(_DOUBLE, 2.0**64))
    low = word(code.binary("fsub", size, taken))
    upper = code.binary("shl", code.cast("zext", high, _WIDE), 64)
    whole = code.cast("trunc", code.binary("or", upper, code.cast("zext", low, _WIDE)), t)
    limit = 1 << t.bits - signed
    beyond = code.binary("fcmp oge", size, constant(_DOUBLE, float(limit)))
    positive = code.select(beyond, constant(t, limit - 1), whole)
    if not signed:
        return positive
    negative = code.select(beyond, constant(t, -limit), code.binary("sub", constant(t, 0), whole))
    return code.select(code.binary("fcmp olt", x, constant(_DOUBLE, 0.0)), negative, positive)


def from_wide_integer(code: Code, signed: bool, x: Value, t: Type) -> Value:
    """The top 64 bits round as the whole does, once the lowest says whether any was dropped."""
    x = code.cast("sext" if signed else "zext", x, _WIDE)
    negative = code.binary("icmp slt", x, 0) if signed else constant(Type("i1"), 0)
    size = code.select(negative, code.binary("sub", constant(_WIDE, 0), x), x)
    high = code.cast("trunc", code.binary("lshr", size, 64), _WORD)
    zeros = code.call("llvm.ctlz.i64", _WORD, [high, constant(Type("i1"), 0)])
    dropped = code.binary("sub", constant(_WORD, 64), zeros)
    shift = code.cast("zext", dropped, _WIDE)
    top = code.binary("lshr", size, shift)
    inexact = code.binary("icmp ne", code.binary("shl", top, shift), size)
    sticky = code.binary("or", code.cast("trunc", top, _WORD), code.cast("zext", inexact, _WORD))
    result, half = code.cast("uitofp", sticky, t), code.binary("lshr", dropped, 1)
    for exponent in (half, code.binary("sub", dropped, half)):
        power = code.binary("shl", constant(_WORD, 1), exponent)
        result = code.binary("fmul", result, code.cast("uitofp", power, t))
    return code.select(negative, code.let(t, f"fneg {result}"), result)
