"""Accesses whose lanes are a few elements apart: one wide vector, and shuffles to sort it."""

from __future__ import annotations

from functools import partial, reduce

from xdsl.dialects import arith
from xdsl.ir import Attribute, SSAValue

from polylift.analysis import effects
from polylift.cpu.simd.addresses import Access
from polylift.cpu.simd.gathers import Gathers
from polylift.cpu.simd.lanes import Lanes, Mask
from polylift.cpu.simd.masking import Masking
from polylift.cpu.simd.prefetch import prefetch
from polylift.cpu.simd.shuffles import deinterleave, interleave
from polylift.cpu.simd.streaming import ALIGNMENT, STREAMED
from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Values


class Strided:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes, self._b = lanes, lanes.b
        self._gathers, self._masking = Gathers(lanes), Masking(lanes)

    def access(
        self, access: Access, first: SSAValue, mask: Mask, element: Attribute, stored: Values
    ) -> Values:
        """`first` is the first lane's address. This also prefetches, or stores past the cache."""
        lanes, b, period = self._lanes, self._b, access.period or 0
        size = lanes.count * period * access.size

        def cached() -> Values:
            if period > 0 and lanes.is_bulk:
                prefetch(lanes, access.members[0][0], first, size)
            return self.cached(access, first, mask, element, stored)

        def streamed() -> None:
            fields = dict(zip((position for _, position in access.members), stored, strict=True))
            whole = interleave(b, [fields[position] for position in range(period)])
            b.store(whole, first, ALIGNMENT).properties["nontemporal"] = at.UNIT

        is_marked = all(STREAMED in op.attributes for op, _ in access.members)
        is_dense = mask is None and period == len(access.members) and size % ALIGNMENT == 0
        if not (lanes.streams and is_marked and is_dense):
            return cached()
        is_aligned = b.compare("eq", b.both(b.reinterpret(first, ty.I64), ALIGNMENT - 1), 0)
        return b.branch(b.both(lanes.streams, is_aligned), streamed, cached)

    def cached(
        self, access: Access, first: SSAValue, mask: Mask, element: Attribute, stored: Values
    ) -> Values:
        lanes, b, masking, period = self._lanes, self._b, self._masking, access.period
        count, positions = lanes.count, [position for _, position in access.members]
        assert period is not None
        move = partial(masking.move, access.start)
        if period == 0:
            if not stored:
                return [b.broadcast(b.load(first, element, 1), count)]
            return b.store(
                b.extract(stored[0], lanes.find(lanes.bits(mask), last=True)), first, 1
            ).results
        if period == -1:
            first, order = b.offset(first, 1 - count, access.size), range(count)[::-1]
            mask = mask and b.shuffle(mask, mask, order)
            found = move(
                first, mask, lanes.vector_type(element), [b.shuffle(v, v, order) for v in stored]
            )
            return [b.shuffle(value, value, order) for value in found]
        if period == 1:
            return move(first, mask, lanes.vector_type(element), stored)
        wide, gap = ty.vector(element, count * period), period - access.span
        is_padded = partial(masking.is_padded, access.start, wide)
        # Where there are masks, one shuffle can take any lanes of two registers.
        if mask is None and access.has_runs and period > 2 and not lanes.target.has_masks:
            rows = [b.offset(first, lane * period, access.size) for lane in range(count)]
            return self._gathers.transposed(access, rows, element, stored)
        # An aligned struct can be read whole, as can anything in the block's own memory.
        is_aligned = period.bit_count() == 1 and access.alignment >= period * access.size
        if not stored and (is_padded() or (mask is None and is_aligned)):
            mask, gap = None, 0
        if period * access.size in (2, 4) and not gap and len(positions) >= period * bool(stored):
            fields = self._packed(access, first, mask, stored)
            return [b.reinterpret(field, lanes.vector_type(element)) for field in fields]
        if mask is not None and not lanes.target.has_masks and not is_padded():
            return self._whole_if_possible(access, first, mask, element, stored)
        return self._interleaved(access, first, mask, element, stored, gap)

    def _interleaved(
        self,
        access: Access,
        first: SSAValue,
        mask: Mask,
        element: Attribute,
        stored: Values,
        gap: int,
    ) -> Values:
        """`gap` counts the elements after the last lane's that may not be read."""
        lanes, b, masking, period = self._lanes, self._b, self._masking, access.period or 1
        count, positions = lanes.count, [position for _, position in access.members]
        wide, move = ty.vector(element, count * period), partial(masking.move, access.start)
        if mask is None and not stored and not gap:
            return deinterleave(b, b.load(first, wide, 1), period, positions)
        if mask is None and not stored and not masking.is_native(element):
            # The second half is read from a little earlier, so that it ends at the last element.
            half = count * period // 2
            places = (first, b.offset(first, half - gap, access.size))
            low, high = (b.load(place, ty.vector(element, half), 1) for place in places)
            starts = [lane * period + gap * (2 * lane >= count) for lane in range(count)]
            return [b.shuffle(low, high, [start + k for start in starts]) for k in positions]
        if mask is not None or len(positions) < period:
            idle = b.constant(0, lanes.vector_type(ty.I1))
            # What lies between two active lanes' elements can be read, but never written.
            used = range(access.span) if not stored else positions
            picks = [i // period + count * (i % period not in used) for i in range(count * period)]
            if mask is None and not stored:
                picks = [
                    count * (i > (count - 1) * period + access.span - 1) for i in range(len(picks))
                ]
            mask = b.shuffle(mask or lanes.everyone(), idle, picks)
        if stored:
            given = dict(zip(positions, stored, strict=True))
            whole = interleave(b, [given.get(k, stored[0]) for k in range(period)])
            return move(first, mask, wide, [whole])
        return deinterleave(b, move(first, mask, wide, ())[0], period, positions)

    def _whole_if_possible(
        self, access: Access, first: SSAValue, mask: SSAValue, element: Attribute, stored: Values
    ) -> Values:
        """Without mask registers it is slow to spread a mask over a wide vector, and for narrow
        elements LLVM would make a branch of each."""
        lanes, b, period = self._lanes, self._b, access.period or 1
        masked = partial(self._gathers.in_a_loop, access, mask, element, stored)
        if self._masking.is_native(element):
            gap = period - access.span
            masked = partial(self._interleaved, access, first, mask, element, stored, gap)
            # LLVM would join the two loads of an odd length, and then split them into elements.
            if not (lanes.is_hot and lanes.is_bulk and (stored or period.bit_count() == 1)):
                return masked()
        is_safe = lanes.is_full(mask)
        # LLVM knows no size for what an argument points to, so it keeps a read past the end.
        if not stored and all(root.kind == "argument" for root in effects.roots(access.start)):
            wide = ty.vector(element, lanes.count * period)
            is_safe = b.either(is_safe, self._masking.is_in_one_page(first, wide))
        unmasked = partial(self.cached, access, first, None, element, stored)
        return b.branch(is_safe, lanes.scoped(unmasked), lanes.scoped(masked))

    def _packed(self, access: Access, first: SSAValue, mask: Mask, stored: Values) -> Values:
        """A struct of bytes or shorts is one integer a lane, which shifts take apart."""
        lanes, b, bits = self._lanes, self._b, 8 * access.size
        word, field = ty.integer(8 * (access.stride or 0)), lanes.vector_type(ty.integer(bits))
        shifts, t = [bits * position for _, position in access.members], lanes.vector_type(word)
        if stored:
            widened = (b.resize(b.reinterpret(v, field), word, signed=False) for v in stored)
            parts = (b.binary(arith.ShLIOp, *pair) for pair in zip(widened, shifts, strict=True))
            return self._masking.move(access.start, first, mask, t, [reduce(b.either, parts)])
        (words,) = self._masking.move(access.start, first, mask, t, ())
        return [b.resize(b.binary(arith.ShRUIOp, words, k), ty.integer(bits)) for k in shifts]
