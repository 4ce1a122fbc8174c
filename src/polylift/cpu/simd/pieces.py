"""Accesses whose lanes cover a few runs of elements, as the copy of a narrow tile does.

a[t / 8 * n + t % 8]     ->     a short vector for each row, and one shuffle
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from xdsl.ir import Attribute, SSAValue

from polylift.analysis.linear import Term
from polylift.analysis.ranges import whole
from polylift.cpu.simd.addresses import Access, Addresses, is_small
from polylift.cpu.simd.lanes import Lanes, Mask, without_promises
from polylift.cpu.simd.patterns import Pattern, is_integer_arithmetic
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Values
from polylift.ir.structure import definer


@dataclass(frozen=True)
class Pieces:
    rows: list[list[int]]  # all of one length: a lane for each element of a piece
    picks: list[int]  # each lane's element, counted through the pieces
    terms: dict[Term, Pattern]


def pieces_of(access: Access, addresses: Addresses) -> Pieces | None:
    """If there are at most half as many as lanes."""
    count, size = addresses.shapes.lanes, access.size
    if len(access.members) > 1 or not addresses.shapes.is_uniform(access.start):
        return None
    terms = {term: found for term in access.form.terms if (found := addresses.patterns.of(term[0]))}
    if len(terms) < len(access.form.terms):
        return None
    places = [
        (
            tuple(each.bases[lane] for each in terms.values()),
            sum(access.form.terms[term] * each.offsets[lane] for term, each in terms.items()),
        )
        for lane in range(count)
    ]
    lane_at = {place: lane for lane, place in enumerate(places)}
    if len(lane_at) < count and not access.members[0][0].results:
        return None
    runs: list[list[int]] = []
    for base, offset in sorted(lane_at):
        if not runs or places[runs[-1][-1]] != (base, offset - size):
            runs.append([])
        runs[-1].append(lane_at[base, offset])
    length = 1 << min(map(len, runs)).bit_length() - 1
    # The last piece of a run may overlap the one before.
    rows = [run[: at + length][-length:] for run in runs for at in range(0, len(run), length)]
    positions = {lane: i for i, lane in enumerate(lane for row in rows for lane in row)}
    picks = [positions[lane_at[place]] for place in places]
    return Pieces(rows, picks, terms) if 2 * len(rows) <= count else None


class Piecewise:
    def __init__(self, lanes: Lanes, access: Access, pieces: Pieces) -> None:
        self._lanes, self._b, self._access, self._pieces = lanes, lanes.b, access, pieces
        self._in_lane = cache(self._value_in_lane)
        narrow = (t for t, pattern in pieces.terms.items() if not pattern.cannot_wrap)
        self._wrapping = [term for term in narrow if ty.bits(term[0].type) < 64]
        self._is_modular = is_small(access.start) and all(
            ty.bits(value.type) == 32 for value, _ in self._wrapping
        )

    def move(
        self, mask: Mask, element: Attribute, stored: Values, scattered: Callable[[], Values]
    ) -> Values:
        """`scattered` serves a group with idle lanes, or whose index wraps within a piece."""
        lanes, b = self._lanes, self._b
        tests = [lanes.is_full(mask)]
        for term in () if self._is_modular else self._wrapping:
            tests += [test for row in self._pieces.rows for test in self._fits(term, row)]
        move = partial(self._store, stored[0]) if stored else partial(self._load, element)
        return b.branch(b.all_of(tests), lanes.scoped(move), lanes.scoped(scattered), likely=True)

    def _fits(self, term: Term, row: list[int]) -> Values:
        """Whether no lane that the piece serves is a wrap away from its first."""
        b, (value, signed), pattern = self._b, term, self._pieces.terms[term]
        own, width = pattern.offsets[row[0]], ty.bits(value.type)
        length, start = len(row), self._pieces.rows.index(row) * len(row)
        served = [lane for lane, at in enumerate(self._pieces.picks) if 0 <= at - start < length]
        steps = [pattern.offsets[lane] - own for lane in (*row, *served)]
        if max(steps) - min(steps) >= 1 << width:
            return [b.boolean(False)]
        least, greatest = whole(width) if signed else (0, (1 << width) - 1)
        first, kind = self._in_lane(value, row[0]), "s" if signed else "u"
        limits = (("ge", least, min(steps)), ("le", greatest, max(steps)))
        return [b.compare(kind + order, first, end - step) for order, end, step in limits if step]

    def _value_in_lane(self, value: SSAValue, lane: int) -> SSAValue:
        lanes, b, op = self._lanes, self._b, definer(value)
        stride = lanes.shapes.of(value).stride
        if stride is not None:
            return b.add(lanes.scalar(value), lane * stride)
        if not is_integer_arithmetic(op):
            return b.extract(lanes.vector(value), lane)
        inputs = [self._in_lane(operand, lane) for operand in op.operands]
        return b.apply(type(op), inputs, value.type, without_promises(op))

    def _address(self, row: list[int]) -> SSAValue:
        distance = self._lanes.sum_of(self._access.form, lambda v: self._in_lane(v, row[0]))
        if self._wrapping and self._is_modular:
            distance = self._b.resize(distance, ty.I32)
        return self._b.offset(self._lanes.scalar(self._access.start), distance)

    def _load(self, element: Attribute) -> Values:
        b, rows = self._b, self._pieces.rows
        t = ty.vector(element, len(rows[0])) if len(rows[0]) > 1 else element
        parts = [b.load(self._address(row), t, 1) for row in rows]
        parts += parts[:1] * ((1 << (len(parts) - 1).bit_length()) - len(parts))
        if t is element:
            joined = b.apply(ops.Assemble, parts, ty.vector(element, len(parts)))
        else:
            joined = b.concatenate(parts)
        return [b.shuffle(joined, joined, self._pieces.picks)]

    def _store(self, values: SSAValue) -> Values:
        for row in self._pieces.rows:
            self._b.store(self._b.shuffle(values, values, row), self._address(row), 1)
        return ()
