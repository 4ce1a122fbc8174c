"""Pick how a group of lanes makes each access: strided, exchanged, or at worst gathered."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.dialects import arith, llvm
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.ranges import whole
from polylift.cpu import abi
from polylift.cpu.simd.addresses import Access, Addresses, is_small
from polylift.cpu.simd.gathers import Gathers
from polylift.cpu.simd.lanes import Lanes, Mask
from polylift.cpu.simd.masking import Masking
from polylift.cpu.simd.pieces import Piecewise, pieces_of
from polylift.cpu.simd.speculation import Speculation
from polylift.cpu.simd.strided import Strided
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Values
from polylift.ir.structure import made_by, parent, users

_USUAL_STEPS = (1, 2)


class Memory:
    def __init__(self, lanes: Lanes, addresses: Addresses) -> None:
        self._lanes, self._b, self._addresses = lanes, lanes.b, addresses
        self._gathers, self._masking = Gathers(lanes), Masking(lanes)
        self._strided = Strided(lanes)
        self._hopes: dict[int, Addresses] = {}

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
        gather = partial(self._gathers.access, access, mask, element, stored)
        scattered = partial(self._unless_near, access, mask, element, gather)
        if ty.bits(element) != 8 * access.size or access.size & (access.size - 1):
            found = self._gathers.in_a_loop(access, mask, element, stored)
        elif (flipped := self._flipped_index(access)) and len(members) == 1:
            found = self._exchanged(access, flipped, mask, element, stored)
        elif (
            access.period is None
            and lanes.is_hot
            and (pieces := pieces_of(access, self._addresses))
        ):
            message = f"this {'load' if loads else 'store'} is made run by run"
            lanes.remark("pieces", members[0], message)
            found = Piecewise(lanes, access, pieces).move(mask, element, stored, gather)
        elif access.period is None:
            if len(members) == 1:
                verb = "load is a gather" if loads else "store is a scatter"
                lanes.remark("gather" if loads else "scatter", members[0], f"this {verb}")
            found = self._unless_in_steps(access, mask, element, stored, scattered, _USUAL_STEPS)
        else:
            first, tests = self._first_address(access, mask, self._addresses)
            regular = partial(self._strided.access, access, first, mask, element, stored)
            found = b.branch(b.all_of(tests), regular, lanes.scoped(scattered), likely=True)
        for value, result in zip(moved, found, strict=False):
            lanes.vectors[value] = b.reinterpret(result, lanes.vector_type(value.type))

    def adds_to_a_run(self, atomic: Operation) -> bool:
        """Whether it needs no lock, and its lanes are expected to add to consecutive elements."""
        is_own = abi.DELAYED in atomic.properties or at.get_text(atomic, "scope") == "block"
        is_sum = at.get_text(atomic, "kind") in ("add", "fadd") and not atomic.results[0].first_use
        return is_own and is_sum and self._addresses.single(atomic).period == 1

    def add(self, op: Operation, mask: Mask, by_lane: Callable[[], None]) -> None:
        lanes, b, access = self._lanes, self._b, self._addresses.single(op)
        first, tests = self._first_address(access, mask, self._addresses)

        def in_place() -> None:
            values, move = lanes.vector(op.operands[1]), self._masking.move
            (old,) = move(access.start, first, mask, values.type, ())
            move(access.start, first, mask, values.type, [b.add_numbers(old, values)])

        def later() -> None:
            values = lanes.vector(op.operands[1])
            run = min(lanes.count, abi.SUM_LINE // access.size)
            if mask is not None:
                values = b.select(mask, values, b.constant(-0.0, values.type))
            for lane in range(0, lanes.count, run):
                part = b.shuffle(values, values, range(lane, lane + run))
                place = b.offset(first, lane, access.size)
                b.op(ops.Atomic, [place, part], [part.type], op.properties)

        together = later if abi.DELAYED in op.properties else in_place
        b.branch(b.all_of(tests), lanes.scoped(together), lanes.scoped(by_lane), likely=True)

    def _unless_in_steps(
        self,
        access: Access,
        mask: Mask,
        element: Attribute,
        stored: Values,
        scattered: Callable[[], Values],
        steps: Sequence[int],
    ) -> Values:
        """A stride that is an argument, as a convolution's or BLAS's, is usually one of `steps`."""
        lanes, b, (op, _) = self._lanes, self._b, access.members[0]
        if not steps or len(access.members) > 1 or not (lanes.is_hot and lanes.is_bulk):
            return scattered()
        if steps[0] not in self._hopes:
            self._hopes[steps[0]] = Addresses(lanes.shapes, steps[0])
        hoped = self._hopes[steps[0]].single(op)
        if hoped.period != steps[0] or (stored and steps[0] > 1):
            return scattered()
        first, tests = self._first_address(hoped, mask, self._hopes[steps[0]])
        regular = partial(self._strided.cached, hoped, first, mask, element, stored)
        other = partial(self._unless_in_steps, access, mask, element, stored, scattered, steps[1:])
        return b.branch(b.all_of(tests), lanes.scoped(regular), lanes.scoped(other))

    def _unless_near(
        self, access: Access, mask: Mask, element: Attribute, scattered: Callable[[], Values]
    ) -> Values:
        """Computed indices often rise slowly, as in resampling, or follow each other, as in a
        table of neighbours. One vector then holds them all, which is cheap to test."""
        lanes, b, (op, _) = self._lanes, self._b, access.members[0]
        is_plain = op.results and len(access.members) == 1 and mask is None and lanes.is_hot
        is_computed = any(lanes.shapes.of(value).stride is None for value, _ in access.form.terms)
        if not (is_plain and is_computed) or is_small(access.start):
            return scattered()
        base, index, scale = self._gathers.parts(access)
        if ty.is_vector(base.type) or scale != access.size:
            return scattered()
        count, t, first = lanes.count, lanes.vector_type(element), b.extract(index, 0)
        place, further = b.offset(base, first, scale), b.sub(index, b.broadcast(first, count))
        limit = whole(ty.bits(first.type))[1] - count
        tests = [b.compare("slt", first, limit)]
        if access.size != 4 or not 8 <= count <= 2 * lanes.target.lanes or lanes.target.lanes < 8:
            tests.append(lanes.all_active(None, b.compare("eq", further, lanes.steps(first.type))))
            return b.branch(b.all_of(tests), lambda: [b.load(place, t, 1)], lanes.scoped(scattered))
        last = b.extract(further, count - 1)
        within = b.compare("ule", further, b.broadcast(last, count))
        tests += [b.compare("ult", last, count), lanes.all_active(None, within)]

        def picked() -> Values:
            words = lanes.vector_type(ty.I32)
            needed = b.compare(
                "sle", lanes.steps(ty.I32), b.broadcast(b.resize(last, ty.I32), count)
            )
            window = b.apply(ops.MaskedLoad, [place, needed], words)
            return [
                b.reinterpret(b.apply(ops.Permute, [window, b.resize(further, ty.I32)], words), t)
            ]

        return b.branch(b.all_of(tests), picked, lanes.scoped(scattered))

    def is_harmless(self, store: Operation) -> bool:
        """Whether a store under a branch can be made with no lane active: it goes to the block's
        own memory, as one vector, at a place that was read before the branch."""
        access, branch = self._addresses.single(store), parent(store)
        is_linear = self._lanes.shapes.of(store.operands[1]).stride == access.size
        if not is_small(access.start) or not (is_linear or self._flipped_index(access)):
            return False
        loads = (op for op in users(store.operands[1]) if type(op) is llvm.LoadOp)
        return any(op.parent is branch.parent and op.is_before_in_block(branch) for op in loads)

    def _flipped_index(self, access: Access) -> Operation | None:
        """The `t ^ d` of a subscript in which nothing else varies, as in a butterfly network."""
        lanes, shapes = self._lanes, self._lanes.shapes
        moving = [term for term in access.form.terms if not shapes.is_uniform(term[0])]
        if len(moving) != 1 or access.form.terms[moving[0]] != access.size or access.size != 4:
            return None
        op = made_by(moving[0][0], arith.XOrIOp)
        if op is None or not shapes.is_uniform(access.start) or ty.bits(moving[0][0].type) < 32:
            return None
        fixed, run = sorted(map(shapes.of, op.operands), key=lambda shape: shape.stride != 0)
        is_run = fixed.stride == 0 and run.stride == 1 and run.alignment >= lanes.count
        return op if is_run and lanes.target.lanes >= 8 else None

    def _exchanged(
        self, access: Access, flip: Operation, mask: Mask, element: Attribute, stored: Values
    ) -> Values:
        """The lanes cover one aligned run, in an order that is its own inverse."""
        lanes, b, index = self._lanes, self._b, flip.results[0]
        x, y = map(lanes.scalar, flip.operands)
        own = b.binary(arith.XOrIOp, x, y)
        start = b.both(own, -lanes.count)
        distance = lanes.sum_of(access.form, lambda v: start if v is index else lanes.scalar(v))
        first, t = b.offset(lanes.scalar(access.start), distance), lanes.vector_type(ty.I32)
        low_bits = b.broadcast(b.both(b.resize(own, ty.I32), lanes.count - 1), lanes.count)
        order = b.binary(arith.XOrIOp, lanes.steps(ty.I32), low_bits)

        def exchanged(x: SSAValue) -> SSAValue:
            return b.apply(ops.Permute, [b.reinterpret(x, t), order], t)

        mask = mask and b.compare("slt", exchanged(b.resize(mask, ty.I32)), 0)
        found = self._masking.move(
            access.start, first, mask, t, [exchanged(value) for value in stored]
        )
        return [b.reinterpret(exchanged(value), lanes.vector_type(element)) for value in found]

    def _first_address(
        self, access: Access, mask: Mask, addresses: Addresses
    ) -> tuple[SSAValue, Values]:
        lanes, guess = self._lanes, Speculation(self._lanes, addresses.guesses, mask)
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
