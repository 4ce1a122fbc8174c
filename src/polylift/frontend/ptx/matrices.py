"""The instructions of tensor cores that one warp runs, as shuffles and ordinary arithmetic.

A warp is 8 quads of 4 lanes. One register of each lane makes a tile of 8 rows: a quad holds a row,
and each of its lanes a quarter. The registers of A are tiles from top to bottom, then from left to
right. Those of B hold its columns as rows. A lane has two neighbouring sums of each of its rows.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from xdsl.ir import SSAValue

from polylift.frontend.ptx.memory import SHARED, address
from polylift.frontend.ptx.rounding import HALF, Rounded, format_of, widened
from polylift.frontend.ptx.special_registers import lane
from polylift.frontend.ptx.step import F32, U32, Meaning, Step, Type, UnsupportedError
from polylift.frontend.ptx.terms import Term, packed, pointer_from
from polylift.frontend.ptx.warps import from_lane, synchronise
from polylift.ir import types as ty
from polylift.ir.builder import Values

_F16, _F64, _S32 = Type("f", 16), Type("f", 64), Type("s", 32)
# The types that sums may have, by the type of the factors.
_SUMS = {
    _F16: (_F16, F32),
    Type("bf", 16): (F32,),
    Type("tf", 32): (F32,),
    _F64: (_F64,),
    Type("s", 8): (_S32,),
    Type("u", 8): (_S32,),
}
_TENSOR_BITS = ~0x1FFF  # of a float, those that tf32 has


def _numbers(step: Step, position: int, t: Type, count: int) -> list[list[Term]]:
    """What each register of an operand holds, widened to the type of the arithmetic."""
    registers = step.vector(position, count)

    def number(x: Term) -> Term:
        if not t.is_float:
            return x.to(32)
        return (x & _TENSOR_BITS).as_float() if t.family == "tf" else widened(x, format_of(t))

    words = (step.evaluate(register, Type("b", max(t.bits, 32))) for register in registers)
    return [[number(x) for x in word.fields(t.bits, t.signed)] for word in words]


def _products(
    step: Step, a: list[list[Term]], b: list[list[Term]], start: list[Term]
) -> list[Term]:
    """Adds to each sum the products of its row and column, a quarter of each tile a turn."""
    own, tall = lane(step.b), len(a) // len(b)

    def turn(quarter: SSAValue, *carried: SSAValue) -> Values:
        part, sums = Term(step.b, quarter), [Term(step.b, value) for value in carried]
        row_holder = own & 28 | part
        column_holders = [((own & 3) * 2 + column) * 4 + part for column in range(2)]
        for depth, tile in enumerate(b):
            for element, y in enumerate(tile):
                columns = [from_lane(step, y, holder) for holder in column_holders]
                for half in range(tall):
                    x = from_lane(step, a[depth * tall + half][element], row_holder)
                    for i, column in enumerate(columns, 2 * half):
                        fused = x.is_float and x.call("llvm.fma", column, sums[i])
                        sums[i] = fused or x * column + sums[i]
        return [each.value for each in sums]

    results = step.b.counted_loop(step.constant(0).value, 4, 1, turn, [x.value for x in start])
    return [Term(step.b, value) for value in results]


def _multiply(step: Step) -> None:
    """D = A B + C."""
    shapes = (re.fullmatch(r"m(8|16)n8k(4|8|16|32)", word) for word in step.modifiers)
    shape = next(filter(None, shapes), None)
    if not shape or len(step.types) != 4:
        raise UnsupportedError
    for word in (shape[0], "sync", "aligned", "row", "col"):
        step.require(word)
    result, left, right, addend = step.types
    tall, deep = int(shape[1]) // 8, int(shape[2]) * min(left.bits, 32) // 128
    # Halves with a depth of 4 are laid out in another way, and fill no tile.
    if not deep or any({result, addend} - set(_SUMS.get(t, ())) for t in (left, right)):
        raise UnsupportedError
    a, b = _numbers(step, 1, left, tall * deep), _numbers(step, 2, right, deep)
    c = [x for word in _numbers(step, 3, addend, tall * (2 - (addend == _F16))) for x in word]
    if result == _S32 and step.take("satfinite"):
        exact = _products(step, a, b, [x.like(0) for x in c])
        sums = [x.call("llvm.sadd.sat", y) for x, y in zip(exact, c, strict=True)]
    else:
        sums = _products(step, a, b, c)
    if result == _F16:
        halves = [Rounded.exactly(x).to(HALF, "rn") for x in sums]
        sums = [packed(halves[i : i + 2]) for i in range(0, len(halves), 2)]
    for register, value in zip(step.vector(0, len(sums)), sums, strict=True):
        step.assign(register, value)


def _take_tile_modifiers(step: Step) -> None:
    for word in ("sync", "aligned", "m8n8"):
        step.require(word)
    if step.types != [Type("b", 16)]:
        raise UnsupportedError


def _row_addresses(step: Step, position: int) -> Callable[[Term], SSAValue]:
    """Gives the address that another lane has named."""
    space, b = step.take(*SHARED), step.b
    own = address(step, position, space)
    if not space:
        number = Term(b, b.reinterpret(own, ty.I64))
        return lambda source: pointer_from(b, from_lane(step, number, source).value)
    # As an offset of the lane's own address, it is still seen to be in one variable.
    small = step.evaluate(step.bracketed(position), _S32)
    return lambda source: b.offset(own, (from_lane(step, small, source) - small).to(64).value)


def _places(step: Step, registers: int, position: int) -> list[Sequence[SSAValue]]:
    """Of each register of the lane: one word in memory, or if the tiles are transposed, two halves.

    Lane 8 n + r names row r of tile n.
    """
    _take_tile_modifiers(step)
    count, transposed = int(step.require("x1", "x2", "x4")[1]), step.take("trans")
    step.vector(registers, count)
    synchronise(step)
    row, own = _row_addresses(step, position), lane(step.b)
    quad, quarter = own >> 2, own & 3
    rows = [quarter * 2, quarter * 2 + 1] if transposed else [quad]
    offset = (quad * 2 if transposed else quarter * 4).to(64).value
    return [[step.b.offset(row(r + 8 * tile), offset) for r in rows] for tile in range(count)]


def _load(step: Step) -> None:
    b, places = step.b, _places(step, 0, 1)
    words = [[b.load(place, ty.integer(32 // len(word))) for place in word] for word in places]
    synchronise(step)
    for register, parts in zip(step.elements(0), words, strict=True):
        step.assign(register, packed([Term(b, part) for part in parts]))


def _store(step: Step) -> None:
    for register, word in zip(step.elements(1), _places(step, 1, 0), strict=True):
        parts = step.evaluate(register, U32).fields(32 // len(word))
        for place, part in zip(word, parts, strict=True):
            step.b.store(part.value, place)
    synchronise(step)


def _transpose(step: Step) -> None:
    _take_tile_modifiers(step)
    step.require("trans")
    x, own = step.read(1, U32), lane(step.b)
    holders = (((own & 3) * 2 + row) * 4 + (own >> 3) for row in range(2))
    step.give(packed([(from_lane(step, x, holder) >> (own & 4) * 4).to(16) for holder in holders]))


MEANINGS: dict[str, Meaning] = {
    "mma": _multiply,
    "ldmatrix": _load,
    "stmatrix": _store,
    "movmatrix": _transpose,
}
