"""Fold constants, share common values and loads, tidy control flow, and hoist out of loops.

One walk from the top does all of it, so each op sees operands that are already simplified.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.dialects import arith, llvm, scf, ub
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.effects import PURE, Root
from polylift.analysis.ranges import Ranges
from polylift.ir import attributes as at
from polylift.ir import folding
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import (
    blocks,
    body,
    defined_inside,
    erase,
    inline_block,
    is_poison,
    move_before,
    replace,
    statements,
)
from polylift.transforms.dead_code import remove_dead_code
from polylift.transforms.overlap import are_separate
from polylift.transforms.passed_values import drop_invariant_arguments, select_results
from polylift.transforms.strength import cheaper

_MOST_SPECULATED = 6  # ops of a branch that becomes a select
_MOST_REMEMBERED = 64  # loads; forgetting is what keeps the pass linear
_COSTLY = folding.DIVISIONS | {arith.DivfOp}
_Memory = dict[SSAValue, tuple[SSAValue, frozenset[Root]]]


@dataclass(frozen=True)
class Simplify(FunctionPass):
    name = "simplify"

    def run(self, function: Operation) -> None:
        simplify(function)


def simplify(function: Operation, hoist: bool = True) -> None:
    _Simplifier(function, hoist).block(body(function), {})
    remove_dead_code(function)


def identity_of(op: Operation) -> Hashable:
    """What two ops share if they compute the same value."""
    # Attributes and types are made once each, so identity is a safe and fast stand-in.
    return type(op), op._operands, id(op.results[0].type), *map(id, op.properties.values())


class _Simplifier:
    def __init__(self, function: Operation, hoist: bool) -> None:
        self._b, self._hoists = Builder(function), hoist
        self._ranges, self._writes = Ranges(), effects.Writes()
        self._available: dict[Hashable, SSAValue] = {}
        self._scope: list[Hashable] = []
        self._facts: dict[SSAValue, bool] = {}  # the conditions of the branches around

    def block(self, block: Block, memory: _Memory) -> None:
        outer, self._scope = self._scope, []
        op = block.first_op
        while op is not None:
            previous, following = op.prev_op, op.next_op
            if self._facts:
                self._use_facts(op)
            if self._visit(op, memory) and op.parent is None:
                # It was replaced; what took its place is visited next.
                following = previous.next_op if previous and previous.parent else block.first_op
            op = following
        for key in self._scope:
            del self._available[key]
        self._scope = outer

    def _use_facts(self, op: Operation) -> None:
        for position, value in enumerate(op.operands):
            if value in self._facts:
                op.operands[position] = self._b.boolean(self._facts[value])

    def _visit(self, op: Operation, memory: _Memory) -> bool:
        """Says whether new ops stand in this one's place."""
        kind = type(op)
        if kind in PURE:
            return self._pure(op)
        if kind is llvm.LoadOp:
            known = memory.get(op.operands[0])
            if known and known[0].type == op.results[0].type:
                replace(op, known[:1])
            else:
                _remember(memory, op.operands[0], op.results[0])
        elif kind is scf.IfOp:
            return self._branch(op, memory)
        elif op.regions:
            return self._loop(op, memory)
        elif kind not in effects.REMOVABLE:
            self._forget(memory, op)
            if kind is llvm.StoreOp:
                _remember(memory, op.operands[1], op.operands[0])
        return False

    def _pure(self, op: Operation) -> bool:
        b, result, kind = self._b, op.results[0], type(op)
        if kind in (arith.ConstantOp, ub.PoisonOp):
            number = at.integer_value(result)
            value = at.float_value(result) if number is None else number
            pooled = b.poison(result.type) if value is None else b.constant(value, result.type)
            if pooled is not result and (value is not None or kind is ub.PoisonOp):
                replace(op, [pooled])
            return False
        if kind in folding.COMMUTATIVE and at.integer_value(op.operands[0]) is not None:
            op.operands = op.operands[::-1]
        previous = op.prev_op
        b.before(op)
        simpler = folding.fold(b, kind, op.operands, result.type, op.properties)
        simpler = simpler or cheaper(b, op, self._ranges)
        if simpler is None:
            key = identity_of(op)
            simpler = self._available.get(key)
            if simpler is None:
                self._available[key] = result
                self._scope.append(key)
                return False
        fresh = op.prev_op is not previous and previous is not None
        if result.name_hint and not simpler.name_hint and at.integer_value(simpler) is None:
            simpler.name_hint = result.name_hint
        replace(op, [simpler])
        return fresh

    def _branch(self, op: Operation, memory: _Memory) -> bool:
        b, condition, sides = self._b, op.operands[0], blocks(op)
        known = at.integer_value(condition)
        if known is not None or is_poison(condition):
            replace(op, inline_block(sides[0 if known else 1], op, ()))
            return True
        for side, holds in zip(sides, (True, False), strict=True):
            self._facts[condition] = holds
            self.block(side, dict(memory))
        del self._facts[condition]
        inner = [*statements(sides[0]), *statements(sides[1])]
        cheap = len(inner) <= _MOST_SPECULATED and all(
            type(each) in PURE and type(each) not in _COSTLY and not at.get_text(each, "callee")
            for each in inner
        )
        if cheap:
            move_before(inner, op)
        select_results(b, op)
        if cheap:
            erase(op)
            return True
        self._writes.changed(op)
        self._forget(memory, op)
        return False

    def _loop(self, op: Operation, memory: _Memory) -> bool:
        if type(op) is scf.ForOp:
            start, stop, step = map(self._ranges.of, op.operands[:3])
            if start[0] >= stop[1]:
                replace(op, op.operands[3:])
                return False
            if start[1] < stop[0] and start[0] + step[0] >= stop[1]:
                replace(op, inline_block(body(op), op, [op.operands[0], *op.operands[3:]]))
                return True
        self._forget(memory, op)
        for block in blocks(op):
            drop_invariant_arguments(op)
            self.block(block, dict(memory))
        drop_invariant_arguments(op)
        self._writes.changed(op)
        if self._hoists and type(op) in (scf.ForOp, scf.WhileOp, scf.ParallelOp):
            self._hoist(op)
        return False

    def _forget(self, memory: _Memory, op: Operation) -> None:
        if memory and (written := self._writes.of(op)):
            is_written = effects.overlap_test(written)
            for pointer in [p for p, (_, its) in memory.items() if is_written(its)]:
                if not are_separate(self._b.function, written, memory[pointer][1]):
                    del memory[pointer]

    def _hoist(self, loop: Operation) -> None:
        for block in blocks(loop):
            for op in statements(block):
                if _is_speculable(op) and not any(defined_inside(v, loop) for v in op.operands):
                    move_before([op], loop)
                    if type(op) in PURE:
                        self._pure(op)


def _is_speculable(op: Operation) -> bool:
    if type(op) is not llvm.LoadOp:
        return type(op) in PURE
    # A fixed place in a kernel's own struct can always be read, and never changes.
    pointer = op.operands[0]
    while type(pointer.owner) is llvm.GEPOp and at.integer_value(pointer.owner.operands[1]):
        pointer = pointer.owner.operands[0]
    is_argument = isinstance(pointer.owner, Block) and not ty.is_vector(pointer.type)
    return is_argument and [root.kind for root in effects.roots(pointer)] == ["by_value"]


def _remember(memory: _Memory, pointer: SSAValue, value: SSAValue) -> None:
    if len(memory) >= _MOST_REMEMBERED:
        del memory[next(iter(memory))]
    memory[pointer] = value, effects.roots(pointer)
