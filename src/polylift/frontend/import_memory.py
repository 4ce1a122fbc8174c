"""Copies and fills of known size become loads and stores, which every later pass understands."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.dialects.builtin import Float80Type
from xdsl.ir import Attribute, SSAValue

from polylift.diagnostics import CompileError
from polylift.frontend import llvm_syntax as ll
from polylift.frontend.opencl.opaque_types import opaque_type
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Builder

F80 = Float80Type()  # only in host code, and known to no pass as a float
_MOST_PIECES = 32  # more than this many make a loop
_FLOATS = {"half": ty.F16, "bfloat": ty.BF16, "float": ty.F32, "double": ty.F64, "x86_fp80": F80}
Piece = tuple[int, Attribute]


def scalar_type(kind: ll.Type) -> Attribute:
    if kind.kind == "float":
        if kind.name not in _FLOATS:
            raise CompileError.at(None, "128-bit floating point is not supported")
        return _FLOATS[kind.name]
    if kind.kind == "opaque":
        return opaque_type(kind)
    return ty.pointer(kind.name) if kind.kind == "pointer" else ty.integer(kind.bits)


def alignment_at(alignment: int, offset: int) -> int:
    return min(alignment, offset & -offset) if offset else alignment


def copy(
    b: Builder,
    to: SSAValue,
    source: SSAValue,
    size: SSAValue,
    alignment: int,
    hint: ll.Type | None,
    widest: int = 1,
) -> None:
    """The ranges do not overlap. `hint` is the type of an object at either end.

    An access promises no more alignment than its own size or `widest`.
    """

    def move(offset: SSAValue | int, pieces: list[Piece]) -> None:
        start, end = b.offset(source, offset), b.offset(to, offset)
        most = widest if isinstance(offset, int) else 1
        shifts = [
            (shift, t, min(alignment_at(alignment, shift), max(most, ty.size_of(t))))
            for shift, t in pieces
        ]
        values = [b.load(b.offset(start, shift), t, aligned) for shift, t, aligned in shifts]
        for value, (shift, _, aligned) in zip(values, shifts, strict=True):
            b.store(value, b.offset(end, shift), aligned)

    if not _piecewise(b, size, alignment, hint, move):
        move_bytes(b, to, source, size)


def move_bytes(b: Builder, to: SSAValue, source: SSAValue, size: SSAValue) -> None:
    """The ranges may overlap. The C library's functions take only flat pointers."""
    count = b.resize(size, ty.I64, signed=False)
    if not ty.space_of(to.type):
        b.call("memmove", [to, source, count], [ty.PTR])
        return
    upwards = b.compare("ult", b.reinterpret(to, ty.I64), b.reinterpret(source, ty.I64))

    def move(k: SSAValue) -> None:
        place = b.select(upwards, k, b.sub(b.sub(count, 1), k))
        b.store(b.load(b.offset(source, place), ty.I8), b.offset(to, place))

    b.counted_loop(b.constant(0, ty.I64), count, 1, move)


def fill(
    b: Builder, to: SSAValue, byte: SSAValue, size: SSAValue, alignment: int, hint: ll.Type | None
) -> None:
    def store(offset: SSAValue | int, pieces: list[Piece]) -> None:
        start = b.offset(to, offset)
        for shift, t in pieces:
            count = ty.size_of(t)
            wide = b.resize(byte, ty.integer(8 * count), signed=False)
            pattern = b.mul(wide, int.from_bytes(b"\1" * count))
            value = (
                b.constant(0, t) if at.integer_value(pattern) == 0 else b.reinterpret(pattern, t)
            )
            b.store(value, b.offset(start, shift), min(alignment_at(alignment, shift), count))

    if _piecewise(b, size, alignment, hint, store):
        return
    count = b.resize(size, ty.I64, signed=False)
    if ty.space_of(to.type):
        b.counted_loop(b.constant(0, ty.I64), count, 1, lambda k: store(k, [(0, ty.I8)]))
    else:
        b.call("memset", [to, b.resize(byte, ty.I32, signed=False), count], [ty.PTR])


def _piecewise(
    b: Builder,
    size: SSAValue,
    alignment: int,
    hint: ll.Type | None,
    emit: Callable[[SSAValue | int, list[Piece]], None],
) -> bool:
    total = at.integer_value(size)
    if total is None:
        return False
    if total == 0:
        return True
    # Following the object's own fields keeps each access the size of the others to it.
    while hint is not None and hint.kind == "array":
        hint = hint.members[0]
    if hint is not None and 0 < hint.size <= 8 * _MOST_PIECES and total % hint.size == 0:
        period, pieces = hint.size, _fields(hint)
    else:
        period = min(total & -total, 4)
        pieces = [(0, ty.integer(8 * period))]
    repeats = total // period
    if repeats == 1 or repeats * len(pieces) <= _MOST_PIECES:
        emit(0, [(k * period + shift, t) for k in range(repeats) for shift, t in pieces])
    elif alignment_at(alignment, period) >= min(alignment, max(ty.size_of(t) for _, t in pieces)):
        zero = b.constant(0, ty.I64)
        b.counted_loop(zero, repeats, 1, lambda k: emit(b.mul(k, period), pieces))
    else:
        return False
    return True


def _fields(kind: ll.Type) -> list[Piece]:
    """Covers every byte: what is padding in one member of a union is data in another."""
    pieces: list[Piece] = []
    end = 0
    for offset, leaf in (*kind.leaves, (kind.size, None)):
        while end < offset:
            width = 4 if end % 4 == 0 and offset - end >= 4 else 1
            pieces.append((end, ty.integer(8 * width)))
            end += width
        if leaf is not None:
            whole = leaf.bits == 8 * leaf.size
            pieces.append((offset, scalar_type(leaf) if whole else ty.integer(8 * leaf.size)))
            end = offset + leaf.size
    return pieces
