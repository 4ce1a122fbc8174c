"""Sort a vector's loads and stores by how their lanes' addresses relate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from xdsl.dialects import llvm
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.linear import Form, Forms
from polylift.analysis.uniformity import Shapes
from polylift.cpu.simd.patterns import Patterns
from polylift.cpu.simd.speculation import Guesses
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.structure import definer, function_of, statements
from polylift.transforms.overlap import are_separate

MOST_INTERLEAVED = 8  # elements from one lane to the next that one wide access may span
# What accesses must share to form a group: all of the address but a constant, the op, the size.
_Key = tuple[object, type[Operation], int]


@dataclass
class Access:
    """One op, or several that touch neighbouring elements: the fields of a struct, say."""

    start: SSAValue
    form: Form  # the bytes from `start` to the lowest element
    stride: int | None  # in bytes from lane to lane, for certain or on a guess
    size: int
    members: list[tuple[Operation, int]] = field(default_factory=list)  # and which element each is

    @property
    def period(self) -> int | None:
        """The stride in elements, if one wide access can serve all lanes."""
        if self.stride is None or self.stride % self.size or self.size & (self.size - 1):
            return None
        period = self.stride // self.size
        return period if -1 <= period <= MOST_INTERLEAVED else None

    @property
    def alignment(self) -> int:
        """Of the lowest element."""
        lowest, _ = min(self.members, key=lambda member: member[1])
        return at.get_number(lowest, "alignment")

    @property
    def has_runs(self) -> bool:
        """Whether each lane moves 16 bytes or more, with no gap."""
        is_dense = self.span == len(self.members)
        return is_dense and self.size in (4, 8) and self.span * self.size >= 16

    @property
    def span(self) -> int:
        return 1 + max(position for _, position in self.members)


class Addresses:
    def __init__(self, shapes: Shapes, factor: int = 0) -> None:
        self.shapes, self.guesses = shapes, Guesses(shapes, factor)
        self.patterns = Patterns(shapes)
        self._forms, self._writes = Forms(shapes.ranges), effects.Writes()

    def single(self, op: Operation) -> Access:
        pointer = effects.address(op)
        assert pointer is not None
        start, form = self._forms.of_address(pointer)
        terms = [(start, 1), *((value, k) for (value, _), k in form.terms.items())]
        strides = [k * s for value, k in terms if (s := self.guesses.of(value)) is not None]
        stride = sum(strides) if len(strides) == len(terms) else None
        return Access(start, form, stride, ty.size_of(effects.accessed(op).type), [(op, 0)])

    def grouped(self, block: Block) -> dict[Operation, Access]:
        """The access of each plain load and store. A group of loads may be made at its first
        member, and a group of stores at its last."""
        found: dict[Operation, Access] = {}
        pending: dict[_Key, list[Access]] = {}
        overwritten: dict[_Key, list[Access]] = {}  # by stores made after each group of loads

        def close(key: _Key) -> None:
            overwritten.pop(key, None)
            for access in _merge(pending.pop(key)):
                found.update((op, access) for op, _ in access.members)

        for op in statements(block):
            if type(op) in effects.PURE:
                continue
            conflicts = self._conflicts(op)
            if type(op) not in (llvm.LoadOp, llvm.StoreOp):
                for other in [
                    k for k, waiting in pending.items() if conflicts(waiting[0].start, k[1])
                ]:
                    close(other)
                continue
            access = self.single(op)
            key: _Key = (access.start, frozenset(access.form.terms.items())), type(op), access.size
            for other, waiting in list(pending.items()):
                if other[0] != key[0]:
                    stops = conflicts(waiting[0].start, other[1])
                elif other[1] is llvm.StoreOp:
                    stops = _touches(access, waiting)
                else:
                    stops = other == key and _touches(access, overwritten.get(key, []))
                    if type(op) is llvm.StoreOp:
                        overwritten.setdefault(other, []).append(access)
                if stops:
                    close(other)
            if type(op) is llvm.LoadOp and key not in pending:
                # An earlier store that still waits for its group is made later too.
                stores = (k for k in pending if k[:2] == (key[0], llvm.StoreOp))
                overwritten[key] = [store for k in stores for store in pending[k]]
            pending.setdefault(key, []).append(access)
        for key in list(pending):
            close(key)
        return found

    def _conflicts(self, op: Operation) -> Callable[[SSAValue, type[Operation]], bool]:
        """Whether a load, or a store, in the object at a start must keep its side of the op."""

        @cache
        def conflicts(start: SSAValue, kind: type[Operation]) -> bool:
            if type(op) is llvm.LoadOp:
                if kind is llvm.LoadOp:
                    return False
                touched = effects.roots(op.operands[0])
            elif type(op) is llvm.StoreOp or kind is llvm.LoadOp:
                touched = self._writes.of(op)
            else:
                return True
            return not are_separate(function_of(op), touched, effects.roots(start))

        return conflicts


def _touches(access: Access, others: list[Access]) -> bool:
    """Of accesses that differ only by constants."""
    return any(-o.size < o.form.constant - access.form.constant < access.size for o in others)


def _merge(accesses: list[Access]) -> list[Access]:
    """Accesses that differ by constants, in program order, as groups where that pays."""
    first, size = accesses[0], accesses[0].size
    offsets = [access.form.constant for access in accesses]
    low = min(offsets)
    regular = all((offset - low) % size == 0 for offset in offsets) and len(set(offsets)) == len(
        offsets
    )
    moved = effects.accessed(first.members[0][0]).type
    if (
        len(accesses) == 1
        or not regular
        or first.period in (0, 1, -1)
        or ty.bits(moved) != 8 * size
    ):
        return accesses
    members = [(a.members[0][0], (a.form.constant - low) // size) for a in accesses]
    group = Access(first.start, Form(first.form.terms, low), first.stride, size, members)
    if first.period:
        return [group] if group.span <= first.period else accesses
    # With no short stride, each lane moves whole runs of 16 bytes, which are then transposed.
    return [group] if group.has_runs else accesses


def is_small(start: SSAValue) -> bool:
    """Whether the pointer is the start of an object far smaller than 2^31 bytes."""
    op = definer(start)
    if type(op) is llvm.AllocaOp:
        return ty.size_of(op.properties["elem_type"]) < 2**30
    return type(op) is ops.DynamicShared
