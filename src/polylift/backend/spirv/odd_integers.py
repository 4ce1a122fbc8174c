"""Integers of widths that SPIR-V lacks, such as the i24 or i128 that LLVM makes of a union.

Such a value is a vector of 64-bit limbs, least significant first, and zero above its width.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import arith, llvm
from xdsl.ir import Attribute, Operation

from polylift.backend.spirv import arithmetic, nodes
from polylift.backend.spirv.code import Code
from polylift.backend.spirv.nodes import BOOL, I8, I64, InexpressibleError, Node, Type
from polylift.backend.spirv.types import is_odd, lowered
from polylift.ir import attributes as at
from polylift.ir import types as ty

_Limbs = list[Node]
_LEFT, _RIGHT, _SIGNED_RIGHT = "ShiftLeftLogical", "ShiftRightLogical", "ShiftRightArithmetic"
_ZERO = nodes.constant(I64, 0)


def constant(t: Attribute, value: int) -> Node:
    value, held = ty.wrap_unsigned(value, ty.bits(t)), lowered(t)
    limbs = tuple(nodes.constant(I64, value >> 64 * i) for i in range(held.lanes))
    return nodes.declared("ConstantComposite", held, limbs) if limbs[1:] else limbs[0]


def lower(code: Code, op: Operation, x: Sequence[Node]) -> list[Node]:
    """The results of an op that takes or gives such an integer."""
    kind = type(op)
    if kind is llvm.StoreOp:
        _store(code, code.scalars(x[0]), x[1], ty.size_of(op.operands[0].type))
        return []
    t = op.results[0].type
    if kind is arith.SelectOp:
        return [code.select(*x)]
    if kind is llvm.LoadOp:
        return [_pack(code, _load(code, x[0], ty.size_of(t)), t)]
    if kind in (arith.SIToFPOp, arith.UIToFPOp) and x[0].type.lanes <= 2:
        signed = kind is arith.SIToFPOp
        a = _unpack(code, x[0], op.operands[0].type, signed)
        a.append(code.binary(_SIGNED_RIGHT, a[-1], 63) if signed else _ZERO)
        return [_to_real(code, a[:2], signed, lowered(t))]
    if kind in (arith.FPToSIOp, arith.FPToUIOp) and ty.bits(t) <= 128 and x[0].type.bits > 16:
        return [_pack(code, _from_real(code, x[0]), t)]
    name, test = arithmetic.INTEGER.get(kind, ""), arithmetic.MIN_MAX.get(kind, "")
    test = at.predicate(op) if kind is arith.CmpiOp else test
    if not (name or test or kind in arithmetic.RESIZES):
        raise _beyond(op)
    signed = kind in (arith.ExtSIOp, arith.ShRSIOp, arith.DivSIOp, arith.RemSIOp)
    signed = signed or test.startswith("s")
    a, *rest = (_unpack(code, v, u, signed) for v, u in zip(x, op.operand_types, strict=True))
    if test:
        holds = _compare(code, test, a, rest[0])
        return [holds if kind is arith.CmpiOp else code.select(holds, x[0], x[1])]
    if not name:
        filling = code.binary(_SIGNED_RIGHT, a[-1], 63) if signed else _ZERO
        return [_pack(code, a + [filling] * lowered(t).lanes, t)]
    b = rest[0]
    if len(a) == 1 or name.startswith("Bitwise"):
        a = [code.binary(name, p, q) for p, q in zip(a, b, strict=True)]
    elif name.startswith("Shift"):
        a = _shift(code, name, a, b[0], at.integer_value(op.operands[1]))
    elif name == "IMul":
        a = _multiply(code, a, b)
    elif name in ("IAdd", "ISub"):
        a = _add(code, a, b, subtract=name == "ISub")
    else:
        a = _divide(code, a, b, signed)[name in ("SRem", "UMod")]
    return [_pack(code, a, t)]


def _beyond(op: Operation) -> InexpressibleError:
    bits = max(ty.bits(t) for t in (*op.operand_types, *op.result_types) if is_odd(t))
    return InexpressibleError(f"this operation on an integer of {bits} bits")


def _unpack(code: Code, x: Node, t: Attribute, signed: bool) -> _Limbs:
    if not is_odd(t):
        return [code.resize(x, I64, signed)]
    limbs = code.scalars(x)[: -(-ty.bits(t) // 64)]
    if signed and (spare := -ty.bits(t) % 64):
        limbs[-1] = code.binary(_SIGNED_RIGHT, code.binary(_LEFT, limbs[-1], spare), spare)
    return limbs


def _pack(code: Code, limbs: _Limbs, t: Attribute) -> Node:
    held = lowered(t)
    if not is_odd(t):
        return code.resize(limbs[0], held, signed=False)
    limbs = limbs[: -(-ty.bits(t) // 64)]
    if used := ty.bits(t) % 64:
        limbs[-1] = code.binary("BitwiseAnd", limbs[-1], (1 << used) - 1)
    return code.vector(limbs + [_ZERO] * (held.lanes - len(limbs)))


def _compare(code: Code, test: str, a: _Limbs, b: _Limbs) -> Node:
    holds = nodes.constant(BOOL, test[-1] in "qe" and test != "ne")
    for i, (p, q) in enumerate(zip(a, b, strict=True)):
        here = arithmetic.INTEGER_TESTS[test if i == len(a) - 1 else test.replace("s", "u")]
        holds = code.select(code.compare("IEqual", p, q), holds, code.compare(here, p, q))
    return holds


def _add(code: Code, a: _Limbs, b: _Limbs, subtract: bool = False) -> _Limbs:
    carry, result = nodes.constant(I64, subtract), []
    for p, q in zip(a, b, strict=True):
        partial = code.binary("IAdd", p, code.binary("BitwiseXor", q, -1) if subtract else q)
        result.append(code.binary("IAdd", partial, carry))
        wraps = code.compare("ULessThan", partial, p), code.compare("ULessThan", result[-1], carry)
        carry = code.from_truth(code.binary("LogicalOr", *wraps), I64)
    return result


def _multiply(code: Code, a: _Limbs, b: _Limbs) -> _Limbs:
    total = [_ZERO] * len(a)
    for i, p in enumerate(a):
        low = [code.binary("IMul", p, q) for q in b[: len(b) - i]]
        high = [code.library("u_mul_hi", I64, p, q) for q in b[: len(b) - i - 1]]
        total = _add(code, _add(code, total, [_ZERO] * i + low), [_ZERO] * (i + 1) + high)
    return total


def _negated_if(code: Code, negative: Node, a: _Limbs) -> _Limbs:
    negated = _add(code, [_ZERO] * len(a), a, subtract=True)
    return [code.select(negative, p, q) for p, q in zip(negated, a, strict=True)]


def _is_negative(code: Code, a: _Limbs, signed: bool) -> Node:
    return code.compare("SLessThan", a[-1], 0) if signed else nodes.constant(BOOL, 0)


def _divide(code: Code, a: _Limbs, b: _Limbs, signed: bool) -> tuple[_Limbs, _Limbs]:
    """The quotient and the remainder, a bit at a time."""
    count, signs = len(a), [_is_negative(code, each, signed) for each in (a, b)]
    divisor = [*_negated_if(code, signs[1], b), _ZERO]

    def turn(carried: list[Node]) -> list[Node]:
        shifted = _shift(code, _LEFT, carried[1:], _ZERO, 1)
        rest, fits = shifted[count:], _compare(code, "uge", shifted[count:], divisor)
        less = _add(code, rest, divisor, subtract=True)
        shifted[0] = code.binary("BitwiseOr", shifted[0], code.from_truth(fits, I64))
        rest = [code.select(fits, p, q) for p, q in zip(less, rest, strict=True)]
        return [code.binary("IAdd", carried[0], 1), *shifted[:count], *rest]

    initial = [_ZERO, *_negated_if(code, signs[0], a), *[_ZERO] * (count + 1)]
    _, *found, _ = code.loop(initial, lambda c: code.compare("ULessThan", c[0], 64 * count), turn)
    differ = code.binary("LogicalNotEqual", *signs)
    return _negated_if(code, differ, found[:count]), _negated_if(code, signs[0], found[count:])


def _to_real(code: Code, a: _Limbs, signed: bool, t: Type) -> Node:
    """Of two limbs. What is shifted out stays as one low bit, so the result is rounded once."""
    negative = _is_negative(code, a, signed)
    a = _negated_if(code, negative, a)
    excess = code.binary("ISub", nodes.constant(I64, 64), code.library("clz", I64, a[1]))
    top = _shift(code, _RIGHT, a, excess, None)
    inexact = _compare(code, "ne", _shift(code, _LEFT, top, excess, None), a)
    bits = code.binary("BitwiseOr", top[0], code.from_truth(inexact, I64))
    exponent = code.resize(excess, nodes.I32, signed=False)
    size = code.library("ldexp", t, code.let("ConvertUToF", t, bits), exponent)
    return code.select(negative, code.let("FNegate", t, size), size)


def _from_real(code: Code, x: Node) -> _Limbs:
    t, size = x.type, code.library("fabs", x.type, x)
    high = code.library("trunc", t, code.binary("FMul", size, nodes.constant(t, 2.0**-64)))
    low = code.library("fma", t, high, nodes.constant(t, -(2.0**64)), size)
    limbs = [code.let("ConvertFToU", I64, part) for part in (low, high)]
    return _negated_if(code, code.compare("FOrdLessThan", x, 0), limbs)


def _shift(code: Code, name: str, a: _Limbs, amount: Node, known: int | None) -> _Limbs:
    if known is None:
        for bit in range((64 * len(a) - 1).bit_length()):
            wanted = code.compare("INotEqual", code.binary("BitwiseAnd", amount, 1 << bit), 0)
            moved = _shift(code, name, a, amount, 1 << bit)
            a = [code.select(wanted, p, q) for p, q in zip(moved, a, strict=True)]
        return a
    above = code.binary(name, a[-1], 63) if name == _SIGNED_RIGHT else _ZERO

    def limb(i: int) -> Node:
        return _ZERO if i < 0 else a[i] if i < len(a) else above

    whole, bits = divmod(-known if name == _LEFT else known, 64)
    return [
        code.binary(
            "BitwiseOr",
            code.binary(_RIGHT, limb(i), bits),
            code.binary(_LEFT, limb(i + 1), 64 - bits),
        )
        if bits
        else limb(i)
        for i in range(whole, whole + len(a))
    ]


def _pieces(size: int) -> list[tuple[int, int]]:
    """The offset and the size of each access."""
    found, offset = [], 0
    while offset < size:
        found.append((offset, next(n for n in (8, 4, 2, 1) if offset + n <= size)))
        offset += found[-1][1]
    return found


def _load(code: Code, address: Node, size: int) -> _Limbs:
    limbs = [_ZERO] * -(-size // 8)
    for offset, count in _pieces(size):
        place = code.step(address, I8, nodes.constant(I64, offset))
        piece = code.resize(code.load(place, nodes.integer(8 * count), 1), I64, signed=False)
        piece = code.binary(_LEFT, piece, offset % 8 * 8)
        limbs[offset // 8] = code.binary("BitwiseOr", limbs[offset // 8], piece)
    return limbs


def _store(code: Code, limbs: _Limbs, address: Node, size: int) -> None:
    for offset, count in _pieces(size):
        piece = code.binary(_RIGHT, limbs[offset // 8], offset % 8 * 8)
        place = code.step(address, I8, nodes.constant(I64, offset))
        code.store(code.resize(piece, nodes.integer(8 * count), signed=False), place, 1)
