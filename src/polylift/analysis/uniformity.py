"""How each value of a parallel loop differs between lanes that run side by side.

After Karrenberg and Hack, on structured code. A value is uniform, linear in the lane (modulo its
width), or varying, *among the lanes that are active where it is made*. So the counter of a loop
that lanes leave at different times is uniform inside it, and only its results vary.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, llvm, scf
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis.effects import PURE, has_barrier
from polylift.analysis.linear import Form, Forms, stride_of
from polylift.analysis.ranges import Ranges
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.structure import blocks, body, is_poison, producer, statements, terminator

_MOST_ALIGNED = 1 << 16
LANE_STRIDE = "polylift.lane_stride"  # of an alloca: the distance between two lanes' copies
# Of a counted loop: its lanes share a counter whatever their bounds, and this is its stride.
ONE_COUNTER = "polylift.one_counter"


@dataclass(frozen=True)
class Shape:
    stride: int | None  # from one lane to the next: 0 if uniform, None if varying
    alignment: int = 1  # a power of two that divides the first lane's value


UNIFORM = Shape(0)
VARYING = Shape(None)


def _join(x: Shape, y: Shape) -> Shape:
    if x.stride != y.stride or x.stride is None:
        return VARYING
    return x if x.alignment <= y.alignment else y


def _alignment(number: int) -> int:
    return min(number & -number, _MOST_ALIGNED) if number else _MOST_ALIGNED


def low_bits(op: Operation) -> tuple[int, bool] | None:
    """If the op divides by a constant power of two: that power, and whether it keeps the rest."""
    known = at.integer_value(op.operands[1]) if len(op.operands) == 2 else None
    if known is None or known < 0:
        return None
    if type(op) in (arith.ShRUIOp, arith.ShRSIOp) and known < ty.bits(op.results[0].type):
        return 1 << known, False
    if type(op) is arith.AndIOp and known & (known + 1) == 0:
        return known + 1, True
    return None


class Shapes:
    """`seeds` gives the shapes of the block's arguments; all else from outside it is uniform.

    With `lanes` 0 the lanes are the threads of a whole block, which do not run in step.
    """

    def __init__(self, block: Block, seeds: Mapping[SSAValue, Shape], lanes: int = 0) -> None:
        self.lanes = lanes
        self.ranges = Ranges()
        self._shapes = dict(seeds)
        self._block(block)

    def of(self, value: SSAValue) -> Shape:
        found = self._shapes.get(value)
        if found is None:
            op = producer(value)
            known = at.integer_value(value)
            found = UNIFORM if known is None else Shape(0, _alignment(known))
            if op is not None and type(op) in _KEEP_ALIGNMENT:
                found = self._shapes[value] = self._arithmetic(op)
        return found

    def is_uniform(self, value: SSAValue) -> bool:
        return self.of(value).stride == 0

    def is_divergent(self, op: Operation) -> bool:
        """Whether lanes may take different ways through an `if` or a loop."""
        if type(op) is scf.WhileOp:
            return not self.is_uniform(terminator(body(op)).operands[0])
        return not all(map(self.is_uniform, op.operands[:3]))

    def cannot_wrap(self, value: SSAValue) -> bool:
        """Whether a value that is not varying has no wrap between its first lane and its last."""
        shape = self.of(value)
        if shape.stride is None:
            return False
        span = shape.stride * self.lanes
        width = ty.bits(value.type)
        return width == 64 or 0 <= span <= min(shape.alignment, 1 << width - 1)

    def extension(self, op: Operation) -> Form | None:
        """The result of a widening cast as a sum of values that cannot wrap, if it is one."""
        forms = Forms(self.ranges, self.is_uniform)
        form = forms.of(op.operands[0], signed=type(op) is not arith.ExtUIOp)
        return form if all(self.cannot_wrap(value) for value, _ in form.terms) else None

    def _block(self, block: Block) -> None:
        for op in statements(block):
            if op.regions:
                self._control(op)
            elif op.results:
                shape = self._result(op)
                for result in op.results:
                    self._shapes[result] = shape

    def _result(self, op: Operation) -> Shape:
        kind = type(op)
        if kind in PURE:
            return VARYING if kind is ops.LaneId else self._arithmetic(op)
        if kind is llvm.LoadOp or (kind is ops.VolatileLoad and self.lanes):
            return UNIFORM if self.is_uniform(op.operands[0]) else VARYING
        if kind is llvm.AllocaOp and self.lanes:
            return Shape(at.get_number(op, LANE_STRIDE) or None)
        if kind is ops.AnyLane:
            return UNIFORM
        if kind is ops.Warp and self.lanes:
            name, uniform = at.get_text(op, "kind"), [self.is_uniform(v) for v in op.operands]
            same = {"shuffle": all(uniform[2:]), "ballot": all(uniform[:1]), "active_mask": True}
            return UNIFORM if same.get(name) else VARYING
        return VARYING

    def _arithmetic(self, op: Operation) -> Shape:
        kind, shapes = type(op), [self.of(value) for value in op.operands]
        strides = [shape.stride for shape in shapes if shape.stride is not None]
        if len(strides) < len(shapes):
            return VARYING
        result = op.results[0]
        if kind is arith.ConstantOp:
            return Shape(
                0, _alignment(at.integer_value(result) or 0) if ty.is_integer(result.type) else 1
            )
        width = ty.bits(result.type)
        if kind in (arith.AddiOp, arith.SubiOp):
            stride = strides[0] + (strides[1] if kind is arith.AddiOp else -strides[1])
            return _linear(stride, min(shape.alignment for shape in shapes), width)
        if kind is arith.MuliOp:
            alignment = min(shapes[0].alignment * shapes[1].alignment, _MOST_ALIGNED)
            factor = at.integer_value(op.operands[1])
            if factor is None:
                return VARYING if any(strides) else Shape(0, alignment)
            return _linear(strides[0] * factor, alignment, width)
        if kind in (arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.IndexCastOp):
            if not strides[0] or width <= ty.bits(op.operands[0].type):
                return _linear(strides[0], shapes[0].alignment, width)
            form = self.extension(op)
            if form is None or width > 64:
                return VARYING
            stride = sum(k * (self.of(value).stride or 0) for (value, _), k in form.terms.items())
            return _linear(stride, shapes[0].alignment, width)
        if not any(strides):
            return UNIFORM
        if kind is llvm.GEPOp:
            return _linear(strides[0] + strides[1] * stride_of(op), 1, 64)
        if kind in (llvm.PtrToIntOp, llvm.IntToPtrOp):
            return shapes[0]
        if kind is arith.SelectOp and not strides[0]:
            return _join(shapes[1], shapes[2])
        return self._within_aligned_run(op, shapes)

    def _within_aligned_run(self, op: Operation, shapes: Sequence[Shape]) -> Shape:
        """The lanes of `threadIdx.x` lie in one aligned run: `/ 32` is uniform, `% 32` linear."""
        first = shapes[0]
        span = 1 << ((first.stride or 0) * self.lanes - 1).bit_length()
        if first.stride is None or first.stride <= 0 or not 0 < span <= first.alignment:
            return VARYING
        if (split := low_bits(op)) and split[0] >= span:
            return Shape(first.stride, first.alignment) if split[1] else UNIFORM
        if type(op) is arith.CmpiOp and at.predicate(op)[1:] in ("lt", "ge"):
            return UNIFORM if shapes[1].stride == 0 and shapes[1].alignment >= span else VARYING
        return VARYING

    def _merge(self, targets: Sequence[SSAValue], sources: Sequence[SSAValue]) -> bool:
        """Lets loop arguments take these values too. Says whether any shape changed."""
        changed = False
        for target, source in zip(targets, sources, strict=True):
            old = self._shapes.get(target)
            new = (old or UNIFORM) if is_poison(source) else self.of(source)
            new = _join(old or new, new)
            changed |= new != old
            self._shapes[target] = new
        return changed

    def _control(self, op: Operation) -> None:
        shapes, inner = self._shapes, blocks(op)
        if type(op) is scf.IfOp:
            for block in inner:
                self._block(block)
            for i, result in enumerate(op.results):
                sides = [terminator(block).operands[i] for block in inner]
                real = list(dict.fromkeys(v for v in sides if not is_poison(v))) or sides[:1]
                # Only code that runs once for all the lanes that take a side can pass one
                # value out of it on their behalf.
                together = len(real) == 1 and (self.lanes or has_barrier(op))
                mixed = not together and self.is_divergent(op)
                shapes[result] = VARYING if mixed else _join(self.of(real[0]), self.of(real[-1]))
            return
        if type(op) is scf.ForOp:
            start, _, step = map(self.of, op.operands[:3])
            counter = Shape(start.stride, min(start.alignment, step.alignment))
            shapes[inner[0].args[0]] = counter if step.stride == 0 else VARYING
            carried, initial, final = inner[0].args[1:], op.operands[3:], inner[0].args[1:]
            if ONE_COUNTER in op.attributes and self.lanes and self.is_divergent(op):
                shared = Shape(at.get_number(op, ONE_COUNTER))
                shapes.update({inner[0].args[0]: shared, **dict.fromkeys(carried, VARYING)})
        else:
            carried, initial, final = inner[0].args, op.operands[:], inner[1].args
        self._merge(carried, initial)
        while True:
            self._block(inner[0])
            if type(op) is scf.WhileOp:
                forwarded = terminator(inner[0]).operands[1:]
                shapes.update(zip(final, map(self.of, forwarded), strict=True))
                self._block(inner[1])
            if not self._merge(carried, terminator(inner[-1]).operands):
                break
        divergent = self.is_divergent(op)
        for result, value in zip(op.results, final, strict=True):
            shapes[result] = VARYING if divergent else shapes[value]


_KEEP_ALIGNMENT = frozenset(
    {arith.AddiOp, arith.SubiOp, arith.MuliOp}
    | {arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.IndexCastOp}
)


def _linear(stride: int, alignment: int, width: int) -> Shape:
    if width == 1 and stride:
        return VARYING
    return Shape(ty.wrap_signed(stride, width), alignment)


def across_block(loop: Operation) -> Shapes:
    """Which values are the same for all the threads of a block."""
    return Shapes(body(loop), dict.fromkeys(body(loop).args, VARYING))
