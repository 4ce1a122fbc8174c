"""Math, integer, geometric and relational functions, conversions, and vector loads and stores."""

from __future__ import annotations

from polylift.backend.spirv import grammar, nodes
from polylift.backend.spirv.builtins.calls import Call, Table
from polylift.backend.spirv.nodes import BOOL, F32, VOID, InexpressibleError, Node, Operand

TABLE = Table()
_ROUNDING = "(?:_(rt[ezpn]))?"
_FOR_REALS = {"min": "fmin_common", "max": "fmax_common", "clamp": "fclamp"}
_RELATIONS = {
    "isequal": "FOrdEqual",
    "isnotequal": "FUnordNotEqual",
    "isgreater": "FOrdGreaterThan",
    "isgreaterequal": "FOrdGreaterThanEqual",
    "isless": "FOrdLessThan",
    "islessequal": "FOrdLessThanEqual",
    "islessgreater": "FOrdNotEqual",
    "isordered": "Ordered",
    "isunordered": "Unordered",
    "isfinite": "IsFinite",
    "isinf": "IsInf",
    "isnan": "IsNan",
    "isnormal": "IsNormal",
    "signbit": "SignBitSet",
}


@TABLE.named(*_RELATIONS)
def _relation(call: Call) -> Node:
    holds = call.code.let(_RELATIONS[call.name], call.result.of(BOOL), *call.arguments)
    return call.code.from_truth(holds, call.result, -1 if call.result.lanes > 1 else 1)


@TABLE.named("any", "all")
def _signs(call: Call) -> Node:
    code, (total, *rest) = call.code, call.code.scalars(call.arguments[0])
    for lane in rest:
        total = code.binary("BitwiseOr" if call.name == "any" else "BitwiseAnd", total, lane)
    return code.from_truth(code.compare("SLessThan", total, 0), call.result)


@TABLE.named("dot")
def _dot(call: Call) -> Node:
    if not call.result.is_float:
        raise InexpressibleError("the dot product of integers")
    is_vector = call.arguments[0].type.lanes > 1
    return call.code.let("Dot" if is_vector else "FMul", call.result, *call.arguments)


@TABLE.named(rf"convert_([a-z]+)\d*(_sat)?{_ROUNDING}")
def _convert(call: Call, element: str, saturate: str | None, rounding: str | None) -> Node:
    code, x, t, signed = call.code, call.arguments[0], call.result, element[0] != "u"
    if not (x.type.is_float or t.is_float):
        return code.resize(_clamped(call, signed) if saturate else x, t, call.signed())
    if x.type is t:
        return x
    if not t.is_float:
        result = code.let("ConvertFToS" if signed else "ConvertFToU", t, x)
    elif x.type.is_float:
        result = code.let("FConvert", t, x)
    else:
        result = code.let("ConvertSToF" if call.signed() else "ConvertUToF", t, x)
    if rounding:
        result.decorate("FPRoundingMode", grammar.ROUNDINGS[rounding])
    return result.decorate("SaturatedConversion") if saturate else result


def _clamped(call: Call, signed: bool) -> Node:
    """The integer argument, within the range of the result's type."""
    x, sign = call.arguments[0], "s" if call.signed() else "u"
    t, have, want = x.type, x.type.bits - call.signed(), call.result.bits - signed
    if want < have:
        x = call.code.library(f"{sign}_min", t, x, nodes.constant(t, (1 << want) - 1))
    if call.signed() and (want < have or not signed):
        x = call.code.library("s_max", t, x, nodes.constant(t, -(1 << want) * signed))
    return x


@TABLE.named(r"vload(_half|a_half)?(\d*)")
def _load(call: Call, half: str | None, lanes: str) -> Node:
    name = f"vload{half or ''}n" if lanes else "vload_half"
    count = [int(lanes)] if lanes else []
    return call.code.library(name, call.result, call.arguments[0], call.pointer(1), *count)


@TABLE.named(rf"vstore(_half|a_half)?(\d*){_ROUNDING}")
def _store(call: Call, half: str | None, lanes: str, rounding: str | None) -> None:
    name = f"vstore{half or ''}n" if lanes else "vstore_half"
    operands: list[Operand] = [*call.arguments[:2], call.pointer(2)]
    if rounding:
        name, operands = name + "_r", [*operands, grammar.ROUNDINGS[rounding]]
    call.code.library(name, VOID, *operands)


@TABLE.named("prefetch")
def _prefetch(call: Call) -> None:
    call.code.library("prefetch", VOID, call.pointer(0), call.arguments[1])


@TABLE.named("printf")
def _print(call: Call) -> Node:
    operands = []
    for x in call.arguments:
        if x.type.space:
            x = call.code.pointing_at(x, nodes.I8)
        # C's promotion alone must not make a kernel need doubles.
        is_promoted = x.op == "FConvert" and x.type is nodes.F64 and x.inputs[0].type is F32
        operands.append(x.inputs[0] if is_promoted else x)
    return call.code.library("printf", call.result, *operands)


@TABLE.named(*_FOR_REALS, *(name.removeprefix("s_") for name in grammar.OPENCL_STD))
def _library(call: Call) -> Node:
    code, name, lanes = call.code, call.name, call.result.lanes
    if call.result.is_float:
        name = _FOR_REALS.get(name, name)
    elif name not in grammar.OPENCL_STD:
        name = ("s_" if call.signed() else "u_") + name
    operands = []
    for position, x in enumerate(call.arguments):
        if x.type.space:
            x = call.pointer(position)
        elif x.type.lanes == 1:
            x = code.vector([x] * lanes)
        operands.append(x)
    return code.library(name, call.result, *operands)
