"""Read the sizes and pointers that describe arrays once, before the loops that use them.

    for i < m->rows:                       rows, data = m->rows, m->data
        m->data[i] = 0           ->        for i < rows: data[i] = 0

A load moves up, to the function's entry if it can, past whatever cannot change what it reads. It
may also pass a loop's stores into another array, which is then assumed not to hold that field.

Where the source might not have read the struct, the early read is under a test: that the pointer is
not null or, in guarded code, that the source gets there. The guard then needs that test to hold.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.dialects import llvm, scf
from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute, Operation, SSAValue

from polylift.analysis import effects
from polylift.ir import attributes as at
from polylift.ir import host_ops, ops, symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.names import rename
from polylift.ir.structure import (
    all_ops,
    blocks,
    body,
    definer,
    erase,
    parent,
    replace,
    statements,
    walk,
)
from polylift.raising import pointers
from polylift.raising.expressions import NULL_CHECK, prologue_of
from polylift.raising.movable import returns
from polylift.raising.reaching import reached
from polylift.raising.sizes import LOOPS, in_loop, shaping_values

_ACCESSES = (llvm.LoadOp, llvm.StoreOp)
_MOST_STEPS = 40_000  # steps of one function's search, which is quadratic
_Whole = tuple[SSAValue, int]  # memory of which all can be read if any can


@dataclass(frozen=True)
class Field:
    """Memory that is read early, and is assumed to lie outside the arrays that loops write."""

    base: SSAValue
    offset: int
    size: int


@dataclass
class _Climb:
    """How far a load gets."""

    anchor: Operation
    known: SSAValue | None = None  # what an earlier load or store says that it reads
    at_entry: bool = False
    unsure: bool = False  # it now runs where the source might not have read anything
    assumed: list[Operation] = field(default_factory=list)


class Descriptors:
    """`late` allows assumptions about what cannot be read as the function starts."""

    def __init__(self, function: Operation, assume: bool, late: bool) -> None:
        self._function, self._assume, self._late = function, assume, late
        self.stores: dict[Field, set[object]] = {}  # the places in the source of those passed
        self._budget = _MOST_STEPS
        self._writers: dict[Operation, list[Operation]] = {}

    def hoist(self) -> None:
        function, b = self._function, Builder(self._function)
        self._early = set(prologue := prologue_of(function))
        frontier = next(
            op for op in all_ops(body(function)) if op.next_op is None or op not in self._early
        )
        self._frontier = b.before(frontier).op(scf.YieldOp)
        self._objects = pointers.Objects(self._early)
        cells = [pointers.cell(op.operands[0]) for op in prologue if _is_load(op)]
        self._readable = {self._whole(base, offset) for base, offset, _ in cells}
        unsure: dict[_Whole, list[Operation]] = {}
        ways: dict[_Whole, SSAValue] = {}
        for load in self._candidates():
            base, offset, _ = pointers.cell(load.operands[0])
            climb = self._climb(load, self._assume)
            if climb.assumed and not (self._late or climb.at_entry):
                climb = self._climb(load, assume=False)
            whole = self._whole(base, offset)
            doubtful = climb.unsure and not self._is_readable(base, offset)
            if doubtful and not self._late and not climb.known and whole not in ways:
                if (way := self._way_to(b, load)) is None:
                    continue
                ways[whole] = way
            if climb.at_entry and not climb.unsure:
                self._readable.add(whole)
            if climb.assumed:
                place = Field(base, offset, ty.size_of(load.results[0].type))
                self.stores.setdefault(place, set()).update(op.location for op in climb.assumed)
            if climb.known:
                replace(load, [climb.known])
            elif climb.at_entry or climb.anchor is not load:
                b.before(self._frontier if climb.at_entry else climb.anchor)
                load.operands[0] = b.offset(base, offset)
                load.detach()
                b.insert(load)
                if climb.at_entry:
                    self._early.update((load, definer(load.operands[0])))
                    if doubtful:
                        unsure.setdefault(whole, []).append(load)
        # A load may be replaced, so each test is kept up to date as an operand.
        self._frontier.operands = [*ways.values()]
        so_far: list[SSAValue] = []
        for position, (whole, loads) in enumerate(unsure.items()):
            if whole not in self._readable:
                b.before(loads[0])
                if self._late:
                    so_far = [b.compare("ne", b.reinterpret(whole[0], ty.I64), 0)]
                else:
                    # A test may use what an earlier branch reads.
                    so_far = [b.all_of([*so_far, self._frontier.operands[position]])]
                _read_if(b, so_far[0], whole[0], loads)
        erase(self._frontier)

    def _way_to(self, b: Builder, load: Operation) -> SSAValue | None:
        way = reached(b.before(self._frontier), load, self._early)
        made = self._frontier.prev_op
        while made is not None and made not in self._early:
            self._early.add(made)
            made = made.prev_op
        return way

    def _whole(self, base: SSAValue, offset: int) -> _Whole:
        """Guarded code takes no element of a plain array as proof that there is another."""
        plain = base in body(self._function).args and not self._is_record(base)
        return base, offset if plain and not self._late else 0

    def _candidates(self) -> list[Operation]:
        """A plain array's elements stay where they are, unless they are bounds or subscripts."""
        function = self._function
        shaping, tested = shaping_values(function), shaping_values(function, conditions=True)
        loads = [op for op in walk(function) if _is_load(op)]
        cells = {op: pointers.cell(op.operands[0]) for op in loads}
        tables = {base for op, (base, _, steps) in cells.items() if steps and _reads_pointer(op)}
        fixed = [op for op in loads if not cells[op][2] and cells[op][0] not in tables]
        records = {cells[op][0] for op in fixed if op.results[0] in shaping}
        records -= {base for base, _, steps in cells.values() if steps}
        return [
            op
            for op in fixed
            if op.results[0] in shaping
            or (cells[op][0] in records and in_loop(op))
            or (op.results[0] in tested and self._is_record(cells[op][0]))
        ]

    def _is_record(self, base: SSAValue) -> bool:
        """Whether it is a parameter that points to something other than numbers."""
        elements, arguments = (
            self._function.attributes.get(host_ops.POINTEES),
            body(self._function).args,
        )
        if type(elements) is not ArrayAttr or base not in arguments[: len(elements)]:
            return False
        return bool(elements.data[arguments.index(base)] == at.UNIT)

    def _is_readable(self, base: SSAValue, offset: int) -> bool:
        function, read = self._function, self._whole(base, offset) in self._readable
        if read or type(definer(base)) in (llvm.AllocaOp, ops.AddressOf):
            return True
        if base not in body(function).args:
            return False
        position = body(function).args.index(base)
        by_value = any(at.get_numbers(function, symbols.BY_VALUE)[position : position + 1])
        return by_value or position in at.get_numbers(function, host_ops.REFERENCES)

    def _climb(self, load: Operation, assume: bool) -> _Climb:
        base, offset, _ = pointers.cell(load.operands[0])
        kind, entry = load.results[0].type, body(self._function)
        readable, given = self._is_readable(base, offset), base in entry.args
        best, assumed, unsure, op = _Climb(load), list[Operation](), False, load
        # What other threads store before a barrier is known only once the whole grid is passed.
        met = False
        while self._budget:
            if op.prev_op is None and op.parent is entry:
                break
            around = op.prev_op is None
            passed = parent(op) if around else op.prev_op
            assert passed is not None
            if passed is definer(base) and passed not in self._early:
                return best
            alike = type(passed) in _ACCESSES and effects.accessed(passed).type == kind
            if alike and not met and pointers.cell(passed.operands[-1]) == (base, offset, []):
                early = passed in self._early
                return _Climb(load, effects.accessed(passed), early, unsure, assumed)
            if around:
                leaves = type(passed) is scf.IfOp or op.parent is not body(passed)
            else:
                leaves = not all(map(returns, blocks(passed)))
            # Only a parameter can be checked, and only a struct is sure to have all its fields.
            whole = type(passed) is not scf.IfOp or self._is_record(base) or not self._late
            if leaves and not readable and not (given and whole):
                return best
            unsure |= leaves
            if not around or type(passed) in LOOPS:
                for writer in self._writers_in(passed):
                    self._budget = max(self._budget - 1, 0)
                    if type(writer) is ops.Barrier:
                        met = True
                        continue
                    spares = self._spares(writer, base, offset, kind)
                    if spares is False or (spares is None and not assume):
                        return best
                    assumed += [writer] * (spares is None)
            op, met = passed, met and not (around and type(passed) is ops.GpuWrapper)
            outside = type(op) in LOOPS or not in_loop(op)
            if around and outside and not met and (readable or not unsure):
                best = _Climb(op, assumed=list(assumed))
        else:
            return best
        return best if met or load in self._early else _Climb(load, None, True, unsure, assumed)

    def _writers_in(self, op: Operation) -> list[Operation]:
        if not op.regions:
            quiet = type(op) in effects.REMOVABLE or pointers.is_harmless(op)
            return [] if quiet else [op]
        if op not in self._writers:
            inner = (each for block in blocks(op) if returns(block) for each in statements(block))
            self._writers[op] = [writer for each in inner for writer in self._writers_in(each)]
        return self._writers[op]

    def _spares(self, op: Operation, base: SSAValue, offset: int, kind: Attribute) -> bool | None:
        """Whether the op leaves the field as it is; None if that can be assumed."""
        objects = self._objects
        if [root.kind for root in effects.roots(base)] == ["by_value"]:
            return True
        if pointers.callee(op) in pointers.COPIES:
            return objects.apart(op.operands[0], base)
        if type(op) is not llvm.StoreOp:
            return objects.is_private(base) and base not in map(effects.base, op.operands)
        (target, start, steps), stored = pointers.cell(op.operands[1]), op.operands[0].type
        if target is base and not steps:
            return start + ty.size_of(stored) <= offset or offset + ty.size_of(kind) <= start
        # C lets a store of floating point change neither an integer nor a pointer.
        if objects.apart(target, base) or (ty.is_float(stored) and not ty.is_float(kind)):
            return True
        related = objects.origins(target) & objects.origins(base)
        return False if related or ty.is_pointer(stored) or not in_loop(op) else None


def _read_if(b: Builder, test: SSAValue, base: SSAValue, loads: list[Operation]) -> None:
    def read() -> list[SSAValue]:
        places = [b.offset(base, pointers.cell(op.operands[0])[1]) for op in loads]
        pairs = zip(loads, places, strict=True)
        return [b.copy(op, {op.operands[0]: place}).results[0] for op, place in pairs]

    if at.integer_value(test):
        return
    results = b.branch(test, read, lambda: [b.constant(0, op.results[0].type) for op in loads])
    definer(results[0]).attributes[NULL_CHECK] = at.UNIT
    for load, result in zip(loads, results, strict=True):
        replace(load, [rename(result, load.results[0].name_hint)])


def _is_load(op: Operation) -> bool:
    return type(op) is llvm.LoadOp


def _reads_pointer(load: Operation) -> bool:
    return ty.is_pointer(load.results[0].type)
