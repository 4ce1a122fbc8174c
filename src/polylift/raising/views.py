"""Decide which pointers become arrays.

A parameter, variable or allocation that is only subscripted, with one type, becomes a memref
itself. Any other pointer stays, and gets a view for each type that loops access through it. Arrays
are taken not to overlap, so a pointer gets none if the function shows that it may be another's.

A pointer read from an affine place in a table of pointers is a row: `a[i][j]` for `double **a`.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

from xdsl.dialects import llvm, scf
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis import effects
from polylift.ir import attributes as at
from polylift.ir import ops
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.names import rename
from polylift.ir.structure import (
    blocks,
    body,
    contains,
    definer,
    made_by,
    paired,
    parent,
    replace,
    terminator,
    walk,
)
from polylift.raising import pointers, reasons
from polylift.raising.arrays import Array, allocates, as_array
from polylift.raising.control import Control
from polylift.raising.element_types import by_base, by_type, share_bytes
from polylift.raising.expressions import NotAffineError
from polylift.raising.shapes import Shapes
from polylift.raising.sizes import in_loop

_ROOTS = (llvm.AllocaOp, ops.AddressOf, ops.DynamicShared)


class ArrayFinder:
    """`own` makes an array of the pointer itself. With `tested`, overlap must be testable."""

    def __init__(self, control: Control, own: Callable[[SSAValue], Array], tested: bool) -> None:
        self._control, self._own, self._tested = control, own, tested
        self._function, self._early = control.function, control.expressions.prologue
        self.objects = pointers.Objects(self._early)
        self._accesses = by_base(self._function)
        self._order = {op: k for k, op in enumerate(walk(self._function))}
        self._tables: dict[SSAValue, SSAValue] = {}  # of each row
        self._cells: dict[SSAValue, tuple[SSAValue, int, list[int]]] = {
            op.results[0]: pointers.cell(op.operands[0])
            for op in self._order
            if type(op) is llvm.LoadOp
        }

    def run(self) -> list[Array]:
        found, arguments = [], body(self._function).args
        roots: list[SSAValue] = [value for value in arguments if ty.is_pointer(value.type)]
        roots += [op.results[0] for op in self._order if type(op) in _ROOTS or allocates(op)]
        others = [base for base in self._accesses if base not in roots]
        for base in (*roots, *sorted(others, key=lambda base: self._order[definer(base)])):
            try:
                made = self._arrays(base, base in roots)
            except NotAffineError as error:
                if inside := [op for op in self._accesses[base] if in_loop(op)]:
                    message = f"'{reasons.spell(base)}' stays a pointer: it {error.reason}"
                    at.add_remark(self._function, "pointer-kept", inside[-1], message)
                continue
            found += made
        return found

    def _arrays(self, base: SSAValue, is_root: bool) -> list[Array]:
        if is_root:
            try:
                return [self._shaped(self._own(base))]
            except NotAffineError:
                pass
        accesses = self._accesses.get(base, [])
        if not any(map(in_loop, accesses)):
            return []
        if not is_root:
            self._check_alone(base)
        groups = by_type([op for op in accesses if self._is_element(op)])
        if share_bytes(groups):
            raise NotAffineError("is accessed with several types at the same place")
        if not groups:
            raise NotAffineError("does not hold plain numbers")
        name = self._name(base)
        return [
            self._view(base, group, f"{name}_{t}" if len(groups) > 1 and t != ty.PTR else name)
            for t, group in groups.items()
        ]

    def _is_element(self, op: Operation) -> bool:
        if not ty.is_pointer(effects.accessed(op).type):
            return op in self._control.accesses and op not in self._early
        # No test at the start could show that rows are apart.
        alike = self._accesses[effects.base(op.operands[-1])] if op.results else ()
        varied = (self._cells[x.results[0]][2] for x in alike if x.result_types == (ty.PTR,))
        return not self._tested and op in self._control.accesses and any(varied)

    def _name(self, base: SSAValue) -> str:
        if base in self._tables:
            return base.name_hint or f"{self._tables[base].name_hint}_row"
        name = reasons.spell(base).lstrip("*").partition("[")[0]
        return name if name.isidentifier() else "array"

    def _shaped(self, array: Array) -> Array:
        Shapes(self._control).find(array)
        return array

    def _view(self, base: SSAValue, accesses: list[Operation], name: str) -> Array:
        b, owner = Builder(self._function), base.owner
        b.at_start(owner) if isinstance(owner, Block) else b.after(owner)
        view = rename(b.op(ops.View, [base], [ty.PTR]).results[0], name)
        if self.objects.is_early(base):
            self._early.add(definer(view))
        rows = [op.results[0] for op in accesses if op.result_types == (ty.PTR,)]
        for op in accesses:
            address = self._address_in(b.before(op), op.operands[-1], view, op)
            op.operands = [*op.operands[:-1], address]
        try:
            array = as_array(view, ty.I64 if rows else None)
        except NotAffineError:
            replace(definer(view), [base])
            raise
        self._shaped(array)
        for row in rows:
            if definer(row) in array.subscripts and self._stays_in_place(definer(row)):
                self._tables[row] = view
        return array

    def _address_in(
        self, b: Builder, address: SSAValue, view: SSAValue, user: Operation
    ) -> SSAValue:
        step = made_by(address, llvm.GEPOp)
        if step is None:
            return view
        inner = self._address_in(b, step.operands[0], view, user)
        made = b.copy(step, {step.operands[0]: inner})
        self._early.update([made] * (user in self._early))
        return made.results[0]

    def _stays_in_place(self, load: Operation) -> bool:
        """Whether nothing can move the row to another place in its table, while it is in use."""
        last = max((self._order[op] for op in self._accesses.get(load.results[0], ())), default=0)
        op: Operation | None = load
        while op is not None and self._order.get(op, 0) <= last:
            for each in walk(op):
                stores = type(each) is llvm.StoreOp
                quiet = stores or type(each) in (*effects.REMOVABLE, ops.View)
                if (stores and ty.is_pointer(each.operands[0].type)) or not (
                    quiet or pointers.is_harmless(each)
                ):
                    return False
            op = op.next_op
        return True

    def _check_alone(self, base: SSAValue) -> None:
        objects, op = self.objects, definer(base)
        fresh = all(map(pointers.is_fresh, objects.origins(base)))
        if self._tested and not fresh and not objects.is_early(base):
            raise NotAffineError(reasons.nature(base))
        if type(op) is scf.WhileOp and _walks(op, base):
            raise NotAffineError(reasons.nature(base))
        born = self._order[op]
        while base in self._tables and in_loop(op):
            op = parent(op)
        carried = isinstance(base.owner, Block)
        for other, every in self._accesses.items():
            accesses = [each for each in every if not carried or contains(op, each)] or [op]
            meets = (
                self._order[definer(other)] <= born and self._order[accesses[-1]] > self._order[op]
            )
            if other is not base and meets and self._related(base, other):
                raise NotAffineError(f"may point into '{reasons.spell(other)}'")

    def _related(self, base: SSAValue, other: SSAValue) -> bool:
        objects = self.objects
        if (base in self._tables and other in self._tables) or _exchanged(base, other, objects):
            return False
        for x in objects.origins(base):
            for y in objects.origins(other):
                if x is y or (not objects.apart(x, y) and self._may_be_copy(x, y)):
                    return True
        return False

    def _may_be_copy(self, x: SSAValue, y: SSAValue) -> bool:
        if type(definer(x)) is llvm.IntToPtrOp or type(definer(y)) is llvm.IntToPtrOp:
            return True
        if x in self._cells and y in self._cells:
            (p, start, steps), (q, other, more) = self._cells[x], self._cells[y]
            same = p is q or self._may_be_copy(p, q)
            if same and (start == other or steps or more):
                return True
        if any(each in self._cells and self._cells[each][0] is to for each, to in ((x, y), (y, x))):
            return False
        return any(
            not self.objects.is_early(copy)
            and any(self._order.get(op, 0) <= self._order[definer(copy)] for op in escapes)
            for copy, escapes in ((x, self.objects.escapes(y)), (y, self.objects.escapes(x)))
        )


def _walks(loop: Operation, pointer: SSAValue) -> bool:
    """Whether the loop moves the pointer within its array."""
    block = pointer.owner
    if not isinstance(block, Block):
        return False
    return any(
        made_by(value, llvm.GEPOp) and effects.base(value) is pointer
        for value in terminator(blocks(loop)[1]).operands
    )


def _exchanged(x: SSAValue, y: SSAValue, objects: pointers.Objects) -> bool:
    """Whether they are two buffers that a loop only swaps."""
    loop = definer(x)
    if type(loop) is not scf.WhileOp or x.owner is not y.owner:
        return False
    after = body(loop, 1)
    if tuple(terminator(body(loop)).operands[1:]) != body(loop).args:
        return False
    if x.owner is not after:
        return False
    passed, orbit = paired(after.args, terminator(after).operands), [x, y]
    for value in orbit:
        if value not in passed:
            return False
        orbit += [passed[value]] * (passed[value] not in orbit)
    starts = [objects.origins(loop.operands[after.args.index(value)]) for value in orbit]
    distinct = not any(a & b for a, b in combinations(starts, 2))
    return distinct and {passed[value] for value in orbit} == set(orbit)
