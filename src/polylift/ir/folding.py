"""What an op comes to when its operands are constants, or an algebraic identity applies.

The builder asks before it makes an op, and the `simplify` pass asks about those that exist.
Division by zero and oversized shifts are left alone: each target has its own answer to them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from xdsl.dialects import arith, llvm
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.attributes import integer_value
from polylift.ir.structure import is_poison, made_by, producer

if TYPE_CHECKING:
    from polylift.ir.builder import Builder


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# Each integer op: whether it reads its operands as unsigned, and its value.
_EVALUATE: dict[type[Operation], tuple[bool, Callable[[int, int], int]]] = {
    arith.AddiOp: (False, operator.add),
    arith.SubiOp: (False, operator.sub),
    arith.MuliOp: (False, operator.mul),
    arith.AndIOp: (False, operator.and_),
    arith.OrIOp: (False, operator.or_),
    arith.XOrIOp: (False, operator.xor),
    arith.ShLIOp: (False, operator.lshift),
    arith.ShRSIOp: (False, operator.rshift),
    arith.ShRUIOp: (True, operator.rshift),
    arith.DivSIOp: (False, _quotient),
    arith.DivUIOp: (True, operator.floordiv),
    arith.RemSIOp: (False, lambda a, b: a - b * _quotient(a, b)),
    arith.RemUIOp: (True, operator.mod),
    arith.MinSIOp: (False, min),
    arith.MaxSIOp: (False, max),
    arith.MinUIOp: (True, min),
    arith.MaxUIOp: (True, max),
}
SHIFTS: frozenset[type[Operation]] = frozenset({arith.ShLIOp, arith.ShRSIOp, arith.ShRUIOp})
DIVISIONS = frozenset({arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp})
REMAINDERS = frozenset({arith.RemSIOp, arith.RemUIOp})
MIN_MAX = frozenset({arith.MinSIOp, arith.MaxSIOp, arith.MinUIOp, arith.MaxUIOp})
COMMUTATIVE = MIN_MAX | {arith.AddiOp, arith.MuliOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp}
WRAPPING = frozenset({arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.ShLIOp})  # with flags for it
INTEGER_CASTS = frozenset({arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.IndexCastOp})

_IDENTITY: dict[type[Operation], int] = {
    **dict.fromkeys((arith.AddiOp, arith.SubiOp, arith.OrIOp, arith.XOrIOp, *SHIFTS), 0),
    **dict.fromkeys((arith.MuliOp, arith.DivSIOp, arith.DivUIOp), 1),
    arith.AndIOp: -1,
}
_ABSORBING: dict[type[Operation], int] = {arith.MuliOp: 0, arith.AndIOp: 0, arith.OrIOp: -1}


def fold(
    b: Builder,
    kind: type[Operation],
    operands: Sequence[SSAValue],
    result: Attribute,
    properties: Mapping[str, Attribute],
) -> SSAValue | None:
    """A simpler value equal to the op's result, if there is one."""
    if ty.is_vector(result):
        return None
    if kind in _EVALUATE:
        return _binary(b, kind, operands[0], operands[1])
    if kind in INTEGER_CASTS:
        return _cast(b, kind, operands[0], result)
    if kind is arith.CmpiOp:
        code = properties["predicate"]
        assert type(code) is IntegerAttr
        return _compare(b, at.INTEGER_PREDICATES[code.value.data], operands[0], operands[1])
    if kind is arith.SelectOp:
        return _select(b, *operands)
    if kind is llvm.GEPOp and integer_value(operands[1]) == 0:
        return operands[0]
    if kind is arith.BitcastOp and (inner := made_by(operands[0], arith.BitcastOp)):
        return inner.operands[0] if inner.operands[0].type == result else None
    return None


def _binary(b: Builder, kind: type[Operation], x: SSAValue, y: SSAValue) -> SSAValue | None:
    left, right = integer_value(x), integer_value(y)
    width = ty.bits(x.type)
    if right is None:
        if left is not None and kind in COMMUTATIVE:
            return _binary(b, kind, y, x)
        if x is y and kind in (arith.SubiOp, arith.XOrIOp):
            return b.constant(0, x.type)
        return x if x is y and (kind in MIN_MAX or kind in (arith.AndIOp, arith.OrIOp)) else None
    if (kind in DIVISIONS and right == 0) or (kind in SHIFTS and not 0 <= right < width):
        return None
    if left is not None:
        unsigned, evaluate = _EVALUATE[kind]
        if unsigned:
            left, right = ty.wrap_unsigned(left, width), ty.wrap_unsigned(right, width)
        return b.constant(evaluate(left, right), x.type)
    if _IDENTITY.get(kind) == right:
        return x
    if _ABSORBING.get(kind) == right:
        return y
    if right == 1 and kind in (arith.RemSIOp, arith.RemUIOp):
        return b.constant(0, x.type)
    if kind is arith.XOrIOp and width == 1:
        if test := made_by(x, arith.CmpiOp):
            return b.compare(at.NEGATED[at.predicate(test)], *test.operands)
        if (inner := made_by(x, arith.XOrIOp)) and integer_value(inner.operands[1]):
            return inner.operands[0]
    return None


def _cast(b: Builder, kind: type[Operation], x: SSAValue, result: Attribute) -> SSAValue | None:
    known = integer_value(x)
    if known is not None:
        unsigned = kind is arith.ExtUIOp
        return b.constant(ty.wrap_unsigned(known, ty.bits(x.type)) if unsigned else known, result)
    inner = producer(x)
    if inner is None or type(inner) not in INTEGER_CASTS:
        return None
    source = inner.operands[0]
    if ty.bits(source.type) > ty.bits(x.type):
        return None
    if source.type == result:
        return source
    widens = kind is not arith.IndexCastOp and ty.bits(result) > ty.bits(source.type)
    if widens and type(inner) is arith.ExtUIOp:
        return b.apply(arith.ExtUIOp, [source], result)
    if widens and type(inner) is arith.ExtSIOp and kind is not arith.ExtUIOp:
        return b.apply(arith.ExtSIOp, [source], result)
    return None


def _compare(b: Builder, test: str, x: SSAValue, y: SSAValue) -> SSAValue | None:
    left, right = integer_value(x), integer_value(y)
    if x is y:
        left = right = 0
    if left is not None and right is not None:
        if test[0] == "u":
            width = ty.bits(x.type)
            left, right = ty.wrap_unsigned(left, width), ty.wrap_unsigned(right, width)
        return b.boolean(getattr(operator, test[-2:])(left, right))
    if left is not None:
        return b.compare(at.SWAPPED[test], y, x)
    if right in (0, 1) and test in ("eq", "ne") and (widened := made_by(x, arith.ExtUIOp)):
        flag = widened.operands[0]
        if ty.bits(flag.type) == 1:
            return flag if (test == "ne") == (right == 0) else b.negate(flag)
    return None


def _select(b: Builder, condition: SSAValue, x: SSAValue, y: SSAValue) -> SSAValue | None:
    known = integer_value(condition)
    if known is not None:
        return x if known else y
    if x is y or is_poison(y):
        return x
    if is_poison(x):
        return y
    if ty.bits(x.type) == 1:
        # No value of this IR is poison in LLVM's sense, so a short circuit is a plain `and`.
        if (known := integer_value(y)) is not None:
            return b.either(b.negate(condition), x) if known else b.both(condition, x)
        if (known := integer_value(x)) is not None:
            return b.either(condition, y) if known else b.both(b.negate(condition), y)
    test = made_by(condition, arith.CmpiOp)
    if test and {x, y} == set(test.operands) and (order := at.predicate(test)) not in ("eq", "ne"):
        smaller = (order[1] == "l") == (x is test.operands[0])
        kinds = (
            (arith.MaxSIOp, arith.MinSIOp) if order[0] == "s" else (arith.MaxUIOp, arith.MinUIOp)
        )
        return b.binary(kinds[smaller], x, y)
    return None
