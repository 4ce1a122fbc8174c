"""Rearrange whole vectors, in steps that instruction sets do cheaply."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import SSAValue

from polylift.ir import types as ty
from polylift.ir.builder import Builder, Values


def deinterleave(b: Builder, whole: SSAValue, period: int, fields: Sequence[int]) -> Values:
    """From a0 b0 a1 b1 and so on, the vectors a0 a1 and b0 b1."""
    total = ty.lanes(whole.type)
    if period % 2 or period == 2:
        return [b.shuffle(whole, whole, range(field, total, period)) for field in fields]
    found: dict[int, SSAValue] = {}
    for parity in sorted({field % 2 for field in fields}):
        half = b.shuffle(whole, whole, range(parity, total, 2))
        its = [field for field in fields if field % 2 == parity]
        found.update(
            zip(its, deinterleave(b, half, period // 2, [f // 2 for f in its]), strict=True)
        )
    return [found[field] for field in fields]


def interleave(b: Builder, fields: Values) -> SSAValue:
    period, count = len(fields), ty.lanes(fields[0].type)
    if period == 1:
        return fields[0]
    if period % 2 == 0:
        halves, size = (interleave(b, fields[parity::2]) for parity in (0, 1)), count * period // 2
        return b.shuffle(
            next(halves), next(halves), [i // 2 + i % 2 * size for i in range(2 * size)]
        )
    padded = b.concatenate([*fields, *[fields[0]] * ((1 << period.bit_length()) - period)])
    return b.shuffle(
        padded, padded, [i // period + i % period * count for i in range(count * period)]
    )


def transpose(b: Builder, registers: Values) -> Values:
    """Transposes each square tile that n vectors have side by side; n is 2 or 4."""
    n, count = len(registers), ty.lanes(registers[0].type)

    def unpack(x: SSAValue, y: SSAValue, high: bool, run: int) -> SSAValue:
        picks = [
            tile + high * n // 2 + start + k + count * source
            for tile in range(0, count, n)
            for start in range(0, n // 2, run)
            for source in (0, 1)
            for k in range(run)
        ]
        return b.shuffle(x, y, picks)

    pairs = [
        unpack(registers[i], registers[i + 1], high, 1)
        for i in range(0, n, 2)
        for high in (False, True)
    ]
    if n == 2:
        return pairs
    return [unpack(pairs[i], pairs[i + 2], high, 2) for i in (0, 1) for high in (False, True)]
