"""Write the IR's arithmetic. In CUDA, conversions saturate, shifts clamp and division is safe."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import arith, llvm
from xdsl.ir import Operation

from polylift.backend.spirv import nodes
from polylift.backend.spirv.code import Code
from polylift.backend.spirv.nodes import BOOL, I32, I64, Node, Type
from polylift.ir import attributes as at
from polylift.ir import folding, ops

INTEGER: dict[type[Operation], str] = {
    arith.AddiOp: "IAdd",
    arith.SubiOp: "ISub",
    arith.MuliOp: "IMul",
    arith.AndIOp: "BitwiseAnd",
    arith.OrIOp: "BitwiseOr",
    arith.XOrIOp: "BitwiseXor",
    arith.DivSIOp: "SDiv",
    arith.DivUIOp: "UDiv",
    arith.RemSIOp: "SRem",
    arith.RemUIOp: "UMod",
    arith.ShLIOp: "ShiftLeftLogical",
    arith.ShRUIOp: "ShiftRightLogical",
    arith.ShRSIOp: "ShiftRightArithmetic",
}
MIN_MAX: dict[type[Operation], str] = {
    arith.MinSIOp: "slt",
    arith.MaxSIOp: "sgt",
    arith.MinUIOp: "ult",
    arith.MaxUIOp: "ugt",
}
RESIZES = (arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.IndexCastOp)
_REAL: dict[type[Operation], str] = {
    arith.AddfOp: "FAdd",
    arith.SubfOp: "FSub",
    arith.MulfOp: "FMul",
    arith.DivfOp: "FDiv",
}
_ORDERS = {"lt": "LessThan", "le": "LessThanEqual", "gt": "GreaterThan", "ge": "GreaterThanEqual"}
INTEGER_TESTS = {"eq": "IEqual", "ne": "INotEqual"} | {
    sign + key: sign.upper() + name for sign in "su" for key, name in _ORDERS.items()
}
_REAL_TESTS = {"ord": "Ordered", "uno": "Unordered"} | {
    letter + key: prefix + name
    for letter, prefix in (("o", "FOrd"), ("u", "FUnord"))
    for key, name in {**_ORDERS, "eq": "Equal", "ne": "NotEqual"}.items()
}
_FAST_MATH = {"nnan": 1, "ninf": 2, "nsz": 4, "arcp": 8}
_FAST = 16  # allows reassociation, and all of the above


def lower(code: Code, op: Operation, x: Sequence[Node], t: Type) -> Node | None:
    kind = type(op)
    if kind in INTEGER:
        return _integer(code, op, x[0], x[1])
    if kind in MIN_MAX:
        return code.select(_compare(code, MIN_MAX[kind], x[0], x[1]), x[0], x[1])
    if kind in _REAL:
        return _real(code, op, x)
    if kind is arith.NegfOp:
        return code.let("FNegate", t, x[0])
    if kind is arith.CmpiOp:
        return _compare(code, at.predicate(op), x[0], x[1])
    if kind is arith.CmpfOp:
        test = _REAL_TESTS.get(at.predicate(op))
        return code.compare(test, x[0], x[1]) if test else _truth(at.predicate(op) == "true")
    if kind is arith.SelectOp:
        if x[1].type.space and x[1].type.space == x[2].type.space:
            t = x[1].type
        return code.select(x[0], code.coerce(x[1], t), code.coerce(x[2], t))
    return _convert(code, kind, x[0], t) if len(x) == 1 else None


def without_wrap(result: Node) -> Node:
    """Without this promise a driver can neither widen a counter nor vectorise its loop."""
    return result.decorate("NoSignedWrap").needing("SPV_KHR_no_integer_wrap_decoration")


def _truth(value: bool) -> Node:
    return nodes.constant(BOOL, value)


def _convert(code: Code, kind: type[Operation], x: Node, t: Type) -> Node | None:
    if kind in RESIZES:
        return code.resize(x, t, signed=kind is not arith.ExtUIOp)
    if kind in (arith.ExtFOp, arith.TruncFOp):
        return code.let("FConvert", t, x)
    if kind in (arith.SIToFPOp, arith.UIToFPOp):
        signed = kind is arith.SIToFPOp
        x = code.resize(x, I32, signed) if x.type is BOOL else x
        return code.let("ConvertSToF" if signed else "ConvertUToF", t, x)
    if kind in (arith.FPToSIOp, arith.FPToUIOp):
        name = "ConvertFToS" if kind is arith.FPToSIOp else "ConvertFToU"
        widened = t is BOOL or (code.is_cuda and t.bits < 32)
        result = code.let(name, I32 if widened else t, x)
        if code.is_cuda:
            # Intel's runtime for CPUs does not give zero for every NaN by itself.
            result.decorate("SaturatedConversion")
            result = code.select(code.compare("Unordered", x, x), nodes.null(result.type), result)
        return code.resize(result, t, signed=False)
    if kind in (arith.BitcastOp, ops.Bitcast):
        return code.reinterpret(x, t)
    if kind is llvm.IntToPtrOp:
        return nodes.null(t) if x.number == 0 else code.let("ConvertUToPtr", t, x)
    return code.let("ConvertPtrToU", I64, x) if kind is llvm.PtrToIntOp else None


def _integer(code: Code, op: Operation, x: Node, y: Node) -> Node:
    name = INTEGER[type(op)]
    if x.type is not BOOL and code.is_cuda and type(op) in folding.SHIFTS:
        return _clamped_shift(code, name, x, y)
    if x.type is not BOOL:
        if code.is_cuda and type(op) in folding.DIVISIONS:
            y = _safe_divisor(code, name[0] == "S", x, y)
        result = code.binary(name, x, y)
        exact = name[0] == "I" and at.never_wraps(op, signed=True)
        return without_wrap(result) if exact else result
    # A select does not let the second operand's overflow, which the source had guarded against,
    # spoil the result.
    if name in ("BitwiseAnd", "IMul"):
        return code.select(x, y, _truth(False))
    if name == "BitwiseOr":
        return code.select(x, _truth(True), y)
    if name in ("BitwiseXor", "IAdd", "ISub"):
        return code.let("LogicalNot", BOOL, x) if y.number else code.binary("LogicalNotEqual", x, y)
    return _truth(False) if name in ("SRem", "UMod") else x


def _clamped_shift(code: Code, name: str, x: Node, amount: Node) -> Node:
    if amount.number is not None and amount.number < x.type.bits:
        return code.binary(name, x, amount)
    last = nodes.constant(x.type, x.type.bits - 1)
    fits = code.compare("ULessThanEqual", amount, last)
    shifted = code.binary(name, x, code.select(fits, amount, last))
    return shifted if "Arithmetic" in name else code.select(fits, shifted, nodes.null(x.type))


def _safe_divisor(code: Code, signed: bool, x: Node, y: Node) -> Node:
    """As on the CPU, dividing by zero gives what dividing by one does."""
    if y.number not in (None, 0, (1 << y.type.bits) - 1):
        return y
    traps = code.compare("IEqual", y, 0)
    if signed:
        least = code.compare("IEqual", x, 1 << x.type.bits - 1)
        overflows = code.binary("LogicalAnd", least, code.compare("IEqual", y, -1))
        traps = code.binary("LogicalOr", traps, overflows)
    return code.select(traps, nodes.constant(y.type, 1), y)


def _compare(code: Code, test: str, x: Node, y: Node) -> Node:
    if x.type is BOOL:
        x, y = (code.resize(value, I32, signed=test[0] == "s") for value in (x, y))
    return code.compare(INTEGER_TESTS[test], x, y)


def _real(code: Code, op: Operation, x: Sequence[Node]) -> Node:
    name, flags = _REAL[type(op)], at.fast_math_flags(op)
    mode = sum(_FAST_MATH.get(flag, 0) for flag in flags)
    if "reassoc" in flags and mode == sum(_FAST_MATH.values()):
        mode = _FAST
    elif name in ("FAdd", "FSub"):
        # Short of fast math, drivers fuse only what is written as `mad`.
        for position, product in enumerate(x if "contract" in flags else ()):
            if product in code.fusable:
                return _fused(code, product, x[1 - position], position if name == "FSub" else None)
        code.may_contract &= not any(map(_is_product, x))
    result = code.binary(name, x[0], x[1])
    if name == "FMul" and "contract" in flags:
        code.fusable.add(result)
    return result.decorate("FPFastMathMode", mode) if mode else result


def _is_product(x: Node) -> bool:
    return _is_product(x.inputs[0]) if x.op == "FNegate" else x.op == "FMul"


def _fused(code: Code, product: Node, other: Node, place_in_difference: int | None) -> Node:
    first, second = product.operands
    if place_in_difference == 0:
        other = code.let("FNegate", product.type, other)
    elif place_in_difference == 1:
        first = code.let("FNegate", product.type, first)
    return code.library("mad", product.type, first, second, other)
