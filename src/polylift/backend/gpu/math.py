"""Lower math functions: to instructions where CUDA has them, else to the vendor's library."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence

from polylift.backend.functions import DEVICE_PREFIX
from polylift.backend.gpu.vendor import F32, Vendor
from polylift.backend.llvm_text import Code, Type, Value, constant
from polylift.backend.primitives import intrinsic

# AMD's library lacks these, so runtime/gpu/bessel.cu defines them, for doubles.
BESSEL = {name: f"__polylift_bessel_{name}" for name in ("jn", "yn")}

_EXPONENTIALS = {"fast_exp": math.log2(math.e), "fast_exp10": math.log2(10)}
_LOGARITHMS = {"fast_log": math.log(2), "fast_log10": math.log10(2)}


def function(
    code: Code, vendor: Vendor, name: str, x: Sequence[Value], t: Type, use: Callable[[str], None]
) -> Value:
    """`use` is told each symbol that the library must define."""
    if name.startswith("llvm."):
        return intrinsic(code, name, x, t)
    real = next(value.type for value in x if value.type.scalar[0] != "i")
    own = name in BESSEL and vendor.target.vendor == "amd"
    wide = Type("double") if own else F32 if real.bits == 16 else real
    if wide != real:
        widened = [code.cast("fpext", v, wide) if v.type == real else v for v in x]
        result = function(code, vendor, name, widened, wide if t == real else t, use)
        return code.cast("fptrunc", result, t)
    if own:
        return code.call(DEVICE_PREFIX + BESSEL[name], t, x)
    if name.startswith("fast_"):
        return _fast(code, vendor, name, x)
    if found := vendor.instruction(code, name, x):
        return found
    if name == "scalbln":
        limited = code.call("llvm.smin.i64", x[1].type, [x[1], constant(x[1].type, 4096)])
        limited = code.call("llvm.smax.i64", x[1].type, [limited, constant(x[1].type, -4096)])
        name, x = "ldexp", [x[0], code.cast("trunc", limited, Type("i32"))]
    symbol = vendor.library_name(name, real.bits)
    use(symbol)
    return code.call(symbol, t, x)


def _fast(code: Code, vendor: Vendor, name: str, x: Sequence[Value]) -> Value:
    """`__expf` and its kin, as CUDA's programming guide defines them."""

    def approximate(stem: str, value: Value) -> Value:
        return vendor.approximate(code, stem, value)

    def scaled(value: Value, factor: float) -> Value:
        (rounded,) = struct.unpack("f", struct.pack("f", factor))
        return code.binary("fmul", value, constant(F32, rounded))

    if name in _EXPONENTIALS:
        return approximate("exp2", scaled(x[0], _EXPONENTIALS[name]))
    if name in _LOGARITHMS:
        return scaled(approximate("log2", x[0]), _LOGARITHMS[name])
    if name == "fast_pow":
        return approximate("exp2", code.binary("fmul", x[1], approximate("log2", x[0])))
    if name == "fast_tan":
        return code.binary("fdiv afn arcp", approximate("sin", x[0]), approximate("cos", x[0]))
    return approximate(name.removeprefix("fast_"), x[0])
