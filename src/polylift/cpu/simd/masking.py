"""Move the active lanes of one vector of consecutive elements, whatever the processor can mask.

Where there is no masked instruction for the element, LLVM would branch on every lane. Instead a
load takes the whole vector if that cannot fault, and a store loops over the active lanes.
"""

from __future__ import annotations

from xdsl.dialects import llvm
from xdsl.ir import Attribute, SSAValue

from polylift.cpu import abi
from polylift.cpu.simd.addresses import is_small
from polylift.cpu.simd.lanes import Lanes, Mask
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Values
from polylift.ir.structure import definer

_SMALLEST_PAGE = 4096
_MOST_BRANCHES = 4  # for so few lanes, a branch each is as good as a loop


class Masking:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes, self._b, self._target = lanes, lanes.b, lanes.target

    def is_native(self, element: Attribute) -> bool:
        target = self._target
        return target.has_masks or (target.vector_bits == 256 and ty.bits(element) >= 32)

    def is_padded(self, start: SSAValue, t: Attribute) -> bool:
        """Whether idle lanes may read and write back their places, as no other core sees them.

        An active lane is within the array, so the others are within a vector of it.
        """
        if self._target.has_masks or not is_small(start):
            return False
        array = definer(self._lanes.scalar(start))
        if type(array) is not llvm.AllocaOp:
            return type(array) is ops.DynamicShared  # the runtime leaves a page on both sides
        margin = max(at.get_number(array, abi.MARGIN), ty.size_of(t))
        array.attributes[abi.MARGIN] = at.number(margin)
        return True

    def is_in_one_page(self, place: SSAValue, t: Attribute) -> SSAValue:
        """Then the vector can be read if any of its elements can."""
        b = self._b
        within = b.both(b.reinterpret(place, ty.I64), _SMALLEST_PAGE - 1)
        return b.compare("sle", within, _SMALLEST_PAGE - ty.size_of(t))

    def move(
        self, start: SSAValue, place: SSAValue, mask: Mask, t: Attribute, stored: Values
    ) -> Values:
        """A load, or a store of `stored[0]`, at a place in the object that begins at `start`."""
        b = self._b

        def plain() -> Values:
            return b.store(stored[0], place, 1).results if stored else [b.load(place, t, 1)]

        def whole() -> Values:
            # Volatile, so that LLVM neither reasons from the object's size nor masks it again.
            return [b.apply(ops.VolatileLoad, [place], t)]

        if mask is None:
            return plain()
        if self.is_padded(start, t):
            stored = [b.select(mask, value, whole()[0]) for value in stored]
            return plain()
        is_native = self.is_native(ty.element(t))

        def masked() -> Values:
            assert mask is not None
            if not is_native and ty.lanes(t) == self._lanes.count > _MOST_BRANCHES:
                return self._by_lane(place, mask, t, stored)
            if stored:
                return b.op(ops.MaskedStore, [stored[0], place, mask]).results
            return [b.apply(ops.MaskedLoad, [place, mask], t)]

        if is_native and not (stored and self._target.masks_stores_slowly):
            return masked()
        if not stored:
            return b.branch(self.is_in_one_page(place, t), whole, masked, likely=True)
        full = b.compare("eq", b.reinterpret(mask, ty.integer(ty.lanes(t))), -1)
        return b.branch(full, plain, masked)

    def _by_lane(self, place: SSAValue, mask: SSAValue, t: Attribute, stored: Values) -> Values:
        b, element = self._b, ty.element(t)
        buffer = b.allocate(ty.size_of(t), 64)
        source, destination = (buffer, place) if stored else (place, buffer)
        b.store(stored[0] if stored else b.poison(t), buffer)

        def copy(lane: SSAValue) -> None:
            value = b.load(b.offset(source, lane, element), element, 1)
            b.store(value, b.offset(destination, lane, element), 1)

        self._lanes.each_active(mask, copy)
        return () if stored else [b.load(buffer, t)]
