"""Map calls of intrinsics, of the headers' primitives and of C's math functions to common ops."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from xdsl.dialects import arith
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values

_REGISTERS = {"tid": "thread", "ntid": "block_size", "ctaid": "block", "nctaid": "grid_size"}
_REGISTER = re.compile(r"llvm\.nvvm\.read\.ptx\.sreg\.(n?tid|n?ctaid)\.([xyz])")
_TYPE_SUFFIXES = re.compile(r"(\.(v\d+)?(i\d+|b?f\d+|p\d+))+$")
_WARP = ("shuffle", "ballot", "match_any", "active_mask", "sync_warp")
_BARRIERS = ("nvvm.barrier0", "nvvm.barrier.cta.sync.aligned.all", "nvvm.barrier.cta.sync.all")
_FENCES = {"nvvm.membar.cta": "block", "nvvm.membar.gl": "device", "nvvm.membar.sys": "system"}
_IGNORED = ("assume", "lifetime.", "experimental.noalias", "invariant.end", "prefetch", "donothing")
_PASSED_ON = ("expect", "expect.with.probability", "launder.invariant.group", "canonicalize")
_MIN_MAX: dict[str, type[Operation]] = {
    "smin": arith.MinSIOp,
    "smax": arith.MaxSIOp,
    "umin": arith.MinUIOp,
    "umax": arith.MaxUIOp,
}
# Intrinsics that every LLVM target has for scalars and vectors, with their operand counts.
_PORTABLE = {
    **dict.fromkeys(("sqrt", "fabs", "floor", "ceil", "trunc", "rint", "round", "roundeven"), 1),
    **dict.fromkeys(("ctpop", "ctlz", "cttz", "bswap", "bitreverse", "abs"), 1),
    **dict.fromkeys(("copysign", "minnum", "maxnum", "minimum", "maximum"), 2),
    **dict.fromkeys(("sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"), 2),
    **dict.fromkeys(("fma", "fshl", "fshr"), 3),
}
_SYNONYMS = {
    "fmin": "minnum",
    "fmax": "maxnum",
    "minimumnum": "minnum",
    "maximumnum": "maxnum",
    "nearbyint": "rint",
    "scalbn": "ldexp",
}
_ROUNDING_TO_INTEGER = {"lrint": "rint", "llrint": "rint", "lround": "round", "llround": "round"}
_C_MATH = frozenset(
    {"exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "logb", "ilogb", "pow"}
    | {"sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh"}
    | {"acosh", "atanh", "erf", "erfc", "lgamma", "tgamma", "cbrt", "hypot", "fmod", "fdim"}
    | {"remainder", "ldexp", "scalbln", "nextafter", "j0", "j1", "jn", "y0", "y1", "yn"}
)
_KNOWN_MATH = _C_MATH | {*_PORTABLE, *_SYNONYMS, *_ROUNDING_TO_INTEGER}
# A program may give any other name, such as `maximum` or `bitreverse`, to a function of its own.
_IN_THE_C_LIBRARY = (
    _C_MATH
    | {"sqrt", "fabs", "floor", "ceil", "trunc", "rint", "round", "roundeven", "copysign", "fma"}
    | {"abs", "fmin", "fmax", "nearbyint", "scalbn", *_ROUNDING_TO_INTEGER}
)
_RUNTIME_NAMES = {"vprintf": symbols.PRINT, "llvm.trap": symbols.TRAP}


def import_builtin(
    b: Builder, name: str, operands: Values, results: Sequence[Attribute]
) -> Values | None:
    """The call's results, or None if `name` is no builtin."""
    if name in _RUNTIME_NAMES or name.startswith(symbols.RUNTIME_PREFIX):
        return b.call(_RUNTIME_NAMES.get(name, name), operands, results)
    if register := _REGISTER.fullmatch(name):
        return [b.launch_value(_REGISTERS[register[1]], "xyz".index(register[2]))]
    if name in ("__polylift_lane_id", "llvm.nvvm.read.ptx.sreg.laneid"):
        return [b.apply(ops.LaneId, (), ty.I32)]
    if name.startswith("__polylift_") and (collective := name[11:]) in _WARP:
        return b.op(ops.Warp, operands, results, {"kind": at.text(collective)}).results
    if name.startswith("llvm."):
        return _intrinsic(b, _TYPE_SUFFIXES.sub("", name[5:]), operands, results)
    own = name.startswith("__polylift_math_")
    stem = name.removeprefix("__polylift_math_")
    if any(value.type is ty.F32 for value in operands):
        stem = stem.removesuffix("f")
    if (own or stem in _IN_THE_C_LIBRARY) and len(results) == 1:
        return [_math(b, stem, operands, results[0])]
    return None


def _intrinsic(
    b: Builder, stem: str, operands: Values, results: Sequence[Attribute]
) -> Values | None:
    if stem in _BARRIERS and all(at.integer_value(value) == 0 for value in operands):
        return b.op(ops.Barrier).results
    if stem in _FENCES:
        return b.op(ops.Fence, (), (), {"scope": at.text(_FENCES[stem])}).results
    if stem.startswith(_IGNORED):
        return ()
    if stem in _PASSED_ON or stem == "polylift.hidden":  # see risky_operands.py
        return operands[:1]
    if stem in _MIN_MAX:
        return [b.binary(_MIN_MAX[stem], operands[0], operands[1])]
    if stem.endswith(".with.overflow"):
        return _with_overflow(b, stem[0] == "s", stem[1:4], *operands)
    if stem in _EXPANSIONS:
        return _EXPANSIONS[stem](b, operands, results)
    return [_math(b, stem, operands, results[0])] if stem in _KNOWN_MATH else None


def _math(b: Builder, stem: str, operands: Values, result: Attribute) -> SSAValue:
    if stem in _ROUNDING_TO_INTEGER:
        rounded = _math(b, _ROUNDING_TO_INTEGER[stem], operands, operands[0].type)
        return b.apply(arith.FPToSIOp, [rounded], result)
    stem = _SYNONYMS.get(stem, stem)
    if stem in _PORTABLE:
        return b.function_value("llvm." + stem, operands[: _PORTABLE[stem]], result)
    return b.function_value(stem, operands, result)


def _with_overflow(b: Builder, signed: bool, name: str, x: SSAValue, y: SSAValue) -> Values:
    kind = {"add": arith.AddiOp, "sub": arith.SubiOp, "mul": arith.MuliOp}[name]
    wide = ty.integer(2 * ty.bits(x.type))
    exact = b.binary(kind, b.resize(x, wide, signed), b.resize(y, wide, signed))
    result = b.resize(exact, x.type)
    return [result, b.compare("ne", b.resize(result, wide, signed), exact)]


def _is_class(b: Builder, operands: Values, _: Sequence[Attribute]) -> Values:
    """llvm.is.fpclass, as ranges of the number's bits."""
    x, classes = operands[0], at.integer_value(operands[1]) or 0
    width = ty.bits(x.type)
    fraction = 7 if x.type is ty.BF16 else {16: 10, 32: 23, 64: 52}[width]
    sign = 1 << width - 1
    infinity, quiet = sign - (1 << fraction), 1 << fraction - 1
    # In the order of their bits: zero, subnormal, normal, infinite, signalling, quiet.
    starts = (0, 1, 1 << fraction, infinity, infinity + 1, infinity + quiet, sign)
    positive = [classes >> bit & 1 for bit in (6, 7, 8, 9, 0, 1)]
    negative = [classes >> bit & 1 for bit in (5, 4, 3, 2, 0, 1)]
    pattern = b.reinterpret(x, ty.integer(width))
    halves = [(0, positive), (sign, negative)]
    if positive == negative:
        pattern, halves = b.both(pattern, sign - 1), halves[:1]
    found = b.boolean(False)
    for base, wanted in halves:
        for run in re.finditer("1+", "".join(map(str, wanted))):
            low, high = starts[run.start()], starts[run.end()]
            found = b.either(found, b.compare("ult", b.sub(pattern, base + low), high - low))
    return [found]


def _three_way(test: str) -> Callable[[Builder, Values, Sequence[Attribute]], Values]:
    def expand(b: Builder, operands: Values, results: Sequence[Attribute]) -> Values:
        above, below = (b.compare(test + order, *operands[:2]) for order in ("gt", "lt"))
        return [b.sub(b.resize(above, results[0], False), b.resize(below, results[0], False))]

    return expand


def _fraction_and_whole(b: Builder, operands: Values, results: Sequence[Attribute]) -> Values:
    x, t = operands[0], results[0]
    whole = b.function_value("llvm.trunc", [x], t)
    infinite = _is_class(b, [x, b.constant(0x204, ty.I32)], ())[0]
    rest = b.select(infinite, b.constant(0, t), b.real(arith.SubfOp, x, whole))
    return [b.function_value("llvm.copysign", [rest, x], t), whole]


def _mantissa_and_exponent(b: Builder, operands: Values, results: Sequence[Attribute]) -> Values:
    x = operands[0]
    ordinary = _is_class(b, [x, b.constant(0x198, ty.I32)], ())[0]
    exponent = b.select(ordinary, b.add(b.function_value("ilogb", [x], ty.I32), 1), 0)
    scaled = b.function_value("ldexp", [x, b.sub(b.constant(0, ty.I32), exponent)], x.type)
    return [scaled, b.resize(exponent, results[1])]


_EXPANSIONS: dict[str, Callable[[Builder, Values, Sequence[Attribute]], Values]] = {
    "is.fpclass": _is_class,
    "scmp": _three_way("s"),
    "ucmp": _three_way("u"),
    "modf": _fraction_and_whole,
    "frexp": _mantissa_and_exponent,
    "sincos": lambda b, x, t: [b.function_value(name, x, t[0]) for name in ("sin", "cos")],
    "fmuladd": lambda b, x, t: [b.function_value("llvm.fma", x, t[0])],
    "powi": lambda b, x, t: [
        b.function_value("pow", [x[0], b.apply(arith.SIToFPOp, x[1:], t[0])], t[0])
    ],
    "fptosi.sat": lambda b, x, t: [b.apply(arith.FPToSIOp, x, t[0])],  # a device's always saturates
    "fptoui.sat": lambda b, x, t: [b.apply(arith.FPToUIOp, x, t[0])],
    "fptosi.wrap": lambda b, x, t: [b.apply(arith.FPToSIOp, x, t[0])],  # see llvm_cleanup.py
    "fptoui.wrap": lambda b, x, t: [b.apply(arith.FPToUIOp, x, t[0])],
    # A texture reference is a variable that holds a texture object.
    "nvvm.texsurf.handle.internal": lambda b, x, t: [b.load(x[0], t[0])],
    "is.constant": lambda b, _, __: [b.boolean(False)],
    "objectsize": lambda b, x, t: [b.constant(0 if at.integer_value(x[1]) else -1, t[0])],
    "invariant.start": lambda b, _, t: [b.poison(t[0])],
    "nvvm.read.ptx.sreg.warpsize": lambda b, _, t: [b.constant(32, t[0])],
}
