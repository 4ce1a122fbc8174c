"""Loads and stores for a group of lanes: plain, interleaved, transposed, or at worst gathered."""

from __future__ import annotations

from xdsl.dialects import llvm
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.linear import Form
from polylift.analysis.ranges import whole, within
from polylift.cpu.simd.addresses import Access, Addresses
from polylift.cpu.simd.lanes import Lanes, Mask
from polylift.cpu.simd.prefetch import prefetch
from polylift.cpu.simd.shuffles import deinterleave, interleave, transpose
from polylift.cpu.simd.speculation import Speculation
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Values
from polylift.ir.structure import definer


class Memory:
    def __init__(self, lanes: Lanes, addresses: Addresses) -> None:
        self._lanes, self._b, self._addresses = lanes, lanes.b, addresses

    def access(self, access: Access, mask: Mask) -> None:
        lanes, b = self._lanes, self._b
        members = [op for op, _ in access.members]
        moved = [effects.accessed(op) for op in members]
        loads = bool(members[0].results)
        element = moved[0].type if len(members) == 1 else ty.integer(8 * access.size)
        element = moved[0].type if all(v.type == moved[0].type for v in moved) else element
        stored = (
            []
            if loads
            else [b.reinterpret(lanes.vector(v), lanes.vector_type(element)) for v in moved]
        )

        def scattered() -> Values:
            return self._scattered(access, mask, element, stored)

        if ty.bits(element) != 8 * access.size or access.size & (access.size - 1):
            places = self.places(access)
            found = lanes.one_by_one(
                mask, [places, *stored], [element] * loads, lambda x: self._one(x, element)
            )
        elif access.period is None:
            if len(members) == 1:
                verb = "load is a gather" if loads else "store is a scatter"
                lanes.remark("gather" if loads else "scatter", members[0], f"this {verb}")
            found = scattered()
        else:
            first, tests = self._first_address(access, mask)
            if access.period > 0 and lanes.is_bulk:
                prefetch(lanes, members[0], first, lanes.count * access.period * access.size)
            found = b.branch(
                b.all_of(tests),
                lambda: self._regular(access, first, mask, element, stored),
                lanes.scoped(scattered),
                likely=True,
            )
        for value, result in zip(moved, found, strict=False):
            lanes.vectors[value] = b.reinterpret(result, lanes.vector_type(value.type))

    def _one(self, operands: Values, element: Attribute) -> Values:
        if len(operands) == 1:
            return [self._b.load(operands[0], element, 1)]
        return self._b.store(operands[1], operands[0], 1).results

    def _first_address(self, access: Access, mask: Mask) -> tuple[SSAValue, Values]:
        lanes, guess = self._lanes, Speculation(self._lanes, self._addresses.guesses, mask)
        form = access.form
        narrow = [term for term in form.terms if ty.bits(term[0].type) < 64]
        wrapping = [term for term in narrow if not lanes.shapes.cannot_wrap(term[0])]
        if is_small(access.start) and all(ty.bits(value.type) == 32 for value, _ in wrapping):
            # An offset into a small object is right modulo 2^32, whichever lanes wrap.
            distance = lanes.sum_of(form, guess.first)
            distance = self._b.resize(distance, ty.I32) if wrapping else distance
        else:
            for value, signed in wrapping:
                guess.must_not_wrap(value, signed)
            distance = lanes.sum_of(form, guess.first)
        return self._b.offset(guess.first(access.start), distance), guess.tests

    def _regular(
        self, access: Access, first: SSAValue, mask: Mask, element: Attribute, stored: Values
    ) -> Values:
        lanes, b, period = self._lanes, self._b, access.period
        count, positions = lanes.count, [position for _, position in access.members]
        assert period is not None
        if period == 0:
            if not stored:
                return [b.broadcast(b.load(first, element, 1), count)]
            return b.store(
                b.extract(stored[0], lanes.find(lanes.bits(mask), last=True)), first, 1
            ).results
        if period == -1:
            first, order = b.offset(first, 1 - count, access.size), range(count)[::-1]
            mask = mask and b.shuffle(mask, mask, order)
            found = self._move(
                first, mask, lanes.vector_type(element), [b.shuffle(v, v, order) for v in stored]
            )
            return [b.shuffle(value, value, order) for value in found]
        if period == 1:
            return self._move(first, mask, lanes.vector_type(element), stored)
        wide, gap = ty.vector(element, count * period), period - access.span
        if mask is None and not stored and gap and not self._can_mask(element):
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
            fields = dict(zip(positions, stored, strict=True))
            whole = interleave(b, [fields.get(k, stored[0]) for k in range(period)])
            return self._move(first, mask, wide, [whole])
        return deinterleave(b, self._move(first, mask, wide, ())[0], period, positions)

    def _can_mask(self, element: Attribute) -> bool:
        target = self._lanes.target
        return target.has_masks or (target.vector_bits == 256 and ty.bits(element) >= 32)

    def _move(self, place: SSAValue, mask: Mask, t: Attribute, stored: Values) -> Values:
        b = self._b
        if mask is None:
            return b.store(stored[0], place, 1).results if stored else [b.load(place, t, 1)]

        def masked() -> Values:
            if stored:
                return b.op(ops.MaskedStore, [stored[0], place, mask]).results
            return [b.apply(ops.MaskedLoad, [place, mask], t)]

        if self._can_mask(ty.element(t)) or ty.is_vector(place.type):
            return masked()
        # The masked form will go lane by lane, so it is worth seeing whether all are active.
        full = b.compare("eq", b.reinterpret(mask, ty.integer(ty.lanes(t))), -1)
        return b.branch(full, lambda: self._move(place, None, t, stored), masked)

    def parts(self, access: Access) -> tuple[SSAValue, SSAValue, int]:
        """Each lane's address as base + index * scale, with as narrow an index as can be."""
        lanes, b, shapes = self._lanes, self._b, self._lanes.shapes
        start_stride = shapes.of(access.start).stride
        fixed: dict[tuple[SSAValue, bool], int] = {}
        moving, stride = [], start_stride or 0
        for (value, signed), factor in access.form.terms.items():
            if shapes.cannot_wrap(value):
                fixed[value, signed] = factor
                stride += factor * (shapes.of(value).stride or 0)
            else:
                moving.append((value, signed, factor))
        distance = lanes.sum_of(Form(fixed, access.form.constant))
        if start_stride is None:
            base = b.offset(lanes.vector(access.start), b.broadcast(distance, lanes.count))
        else:
            base = b.offset(lanes.scalar(access.start), distance)
        factors = [stride, *(factor for _, _, factor in moving)]
        scale = next(s for s in (8, 4, 2, 1) if all(factor % s == 0 for factor in factors))
        least, greatest = sorted((0, stride // scale * lanes.count))
        for value, signed, factor in moving:
            span = (shapes.ranges.of if signed else shapes.ranges.unsigned)(value)
            low, high = sorted(end * factor // scale for end in span)
            least, greatest = least + low, greatest + high
        fits = within((least, greatest), whole(32))
        # Within a small object, the index of an active lane is small if the rest of the sum is.
        bounded = all(
            abs(k) * max(map(abs, shapes.ranges.of(v))) < 2**26 for (v, _), k in fixed.items()
        )
        fits |= is_small(access.start) and bounded and abs(access.form.constant) < 2**26
        t = ty.I32 if fits else ty.I64
        index = lanes.steps(t, stride // scale) if stride or not moving else None
        for value, signed, factor in moving:
            part = b.resize(lanes.vector(value), t, signed)
            part = part if factor == scale else b.mul(part, factor // scale)
            index = part if index is None else b.add(index, part)
        assert index is not None
        return base, index, scale

    def places(self, access: Access, position: int = 0) -> SSAValue:
        base, index, scale = self.parts(access)
        if position:
            step = self._b.constant(position * access.size, ty.shaped_like(base.type, ty.I64))
            base = self._b.offset(base, step)
        return self._b.offset(base, index, scale)

    def _scattered(self, access: Access, mask: Mask, element: Attribute, stored: Values) -> Values:
        lanes = self._lanes
        in_runs = access.period is None and len(access.members) > 1
        if in_runs and lanes.count * access.size >= 16 and (mask is None or not stored):
            return self._transposed(access, mask, element, stored)
        found: list[SSAValue] = []
        native = lanes.target.has_masks or (not stored and "avx2" in lanes.target.enabled)
        for i, (_, position) in enumerate(access.members):
            places, values = self.places(access, position), stored[i : i + 1]
            if (native and access.size in (4, 8)) or (mask is None and access.period is None):
                found += self._move(
                    places, mask or lanes.everyone(), lanes.vector_type(element), values
                )
            else:
                results = [] if stored else [element]
                found += lanes.one_by_one(
                    mask, [places, *values], results, lambda x: self._one(x, element)
                )
        return found

    def _transposed(self, access: Access, mask: Mask, element: Attribute, stored: Values) -> Values:
        lanes, b = self._lanes, self._b
        base, index, scale = self.parts(access)
        if ty.is_vector(base.type):
            index = b.reinterpret(b.offset(base, index, scale), lanes.vector_type(ty.I64))
            base, scale = b.constant(0, ty.PTR), 0
        if mask is not None:
            # An idle lane reads what an active one does.
            safe = b.extract(index, lanes.find(lanes.bits(mask)))
            index = b.select(mask, index, b.broadcast(safe, lanes.count))
        picked = [b.extract(index, lane) for lane in range(lanes.count)]
        rows = [b.offset(base, i, scale) if scale else b.reinterpret(i, ty.PTR) for i in picked]
        run = 16 // access.size
        piece, starts = ty.vector(element, run), range(0, access.span, run)
        positions = [position for _, position in access.members]
        if stored:
            fields = dict(zip(positions, stored, strict=True))
            turned = [transpose(b, [fields[start + k] for k in range(run)]) for start in starts]
            for lane, row in enumerate(rows):
                for start, registers in zip(starts, turned, strict=True):
                    source, low = registers[lane % run], lane - lane % run
                    part = b.shuffle(source, source, range(low, low + run))
                    b.store(part, b.offset(row, start, element), 1)
            return ()
        pieces = [
            [b.load(b.offset(row, start, element), piece, 1) for start in starts] for row in rows
        ]
        columns: list[SSAValue] = []
        for k in range(len(starts)):
            columns += transpose(
                b, [b.concatenate([row[k] for row in pieces[r::run]]) for r in range(run)]
            )
        return [columns[position] for position in positions]


def is_small(start: SSAValue) -> bool:
    """Whether the pointer is the start of an object far smaller than 2^31 bytes."""
    op: Operation = definer(start)
    if type(op) is llvm.AllocaOp:
        return ty.size_of(op.properties["elem_type"]) < 2**30
    return type(op) is ops.DynamicShared
