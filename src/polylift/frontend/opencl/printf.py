"""Turn OpenCL's printf into the runtime's, which knows no vectors: `%v2hd` becomes `%hd,%hd`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from polylift.ir import symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values

_CONVERSION = re.compile(rb"%([-+ #0]*\d*(?:\.\d*)?)(?:v(\d+))?(hh|hl|h|l)?(.)", re.DOTALL)


def scalar_format(text: bytes) -> bytes:
    def expand(found: re.Match[bytes]) -> bytes:
        shape, lanes, length, letter = found.groups(b"")
        if not lanes:
            return found[0]
        length = b"" if length == b"hl" or letter in b"aAeEfFgG" else length
        return b",".join([b"%" + shape + length + letter] * int(lanes))

    return _CONVERSION.sub(expand, text)


def call_printf(b: Builder, text: SSAValue, arguments: Sequence[SSAValue]) -> Values:
    """`text` is a scalar format. Its conversions cut a widened `char` or `short` down again."""
    places, end = [], 0
    for value in [_promoted(b, x) for x in arguments]:
        size = ty.size_of(value.type)
        end += -end % size
        places.append((end, value))
        end += size
    with b.elsewhere():
        b.at_start(b.function.regions[0].block)
        packed = b.allocate(max(end, 1), 8, ty.pointer("private"))
    for offset, value in places:
        b.store(value, b.offset(packed, offset))
    b.call(symbols.PRINT, [text, packed], [ty.I32])
    return [b.constant(0, ty.I32)]


def _promoted(b: Builder, x: SSAValue) -> SSAValue:
    if ty.is_float(x.type) and x.type is not ty.F64:
        return b.apply(arith.ExtFOp, [x], ty.F64)
    return b.resize(x, ty.I32) if ty.is_integer(x.type) and ty.bits(x.type) < 32 else x
