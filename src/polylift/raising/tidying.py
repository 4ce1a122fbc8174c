"""Simplify a function without changing what it reads and writes.

The `simplify` pass forwards stores to loads and reduces strength, which suits a compiler and
not a reader. This one folds, shares equal values, and hoists integers out of loops.
"""

from __future__ import annotations

from collections.abc import Hashable

from xdsl.dialects import arith, llvm, scf, ub
from xdsl.ir import Block, Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.effects import PURE
from polylift.ir import attributes as at
from polylift.ir import folding
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import (
    all_ops,
    blocks,
    body,
    defined_inside,
    drop_results,
    erase,
    inline_block,
    is_poison,
    made_by,
    move_before,
    redirect,
    replace,
    statements,
    terminator,
)
from polylift.raising.expressions import NULL_CHECK
from polylift.raising.movable import is_speculable, is_unchanged, returns
from polylift.transforms.dead_code import remove_dead_code
from polylift.transforms.passed_values import drop_invariant_arguments, select_results

_MOST_SPECULATED = 12  # ops of a branch that becomes a select


def tidy(function: Operation) -> None:
    _Tidier(function).block(body(function), {})
    remove_dead_code(function)


class _Tidier:
    def __init__(self, function: Operation) -> None:
        self._b = Builder(function)
        # What has been loaded since the last effect. `a[i] < x ? a[i] : x` reads a[i] just once.
        self._loaded: dict[Hashable, SSAValue] = {}
        self._in_choice = False

    def block(self, block: Block, available: dict[Hashable, SSAValue]) -> None:
        for op in all_ops(block):
            self._visit(op, available)

    def _visit(self, op: Operation, available: dict[Hashable, SSAValue]) -> None:
        if type(op) in PURE:
            self._pure(op, available)
        elif type(op) is scf.IfOp:
            self._branch(op, available)
        elif type(op) is llvm.LoadOp and (choice := made_by(op.operands[0], arith.SelectOp)):
            self._load_chosen(op, choice, available)
        elif type(op) is llvm.LoadOp:
            known = self._loaded.setdefault((op.operands[0], op.results[0].type), op.results[0])
            if self._in_choice and known is not op.results[0]:
                replace(op, [known])
        elif type(op) is not scf.YieldOp:
            for inner in blocks(op):
                if type(op) is scf.WhileOp:
                    drop_invariant_arguments(op)
                self._loaded = {}
                self.block(inner, dict(available))
            self._loaded = {}
            if type(op) is scf.WhileOp:
                drop_invariant_arguments(op)
                self._hoist(op, available)

    def _load_chosen(
        self, op: Operation, choice: Operation, available: dict[Hashable, SSAValue]
    ) -> None:
        """`std::max` chooses between two references, which is a choice between two loads."""
        b, (condition, x, y) = self._b.before(op), choice.operands
        (value,) = b.branch(
            condition,
            lambda: b.copy(op, {choice.results[0]: x}).results,
            lambda: b.copy(op, {choice.results[0]: y}).results,
        )
        value.name_hint, branch = op.results[0].name_hint, op.prev_op
        replace(op, [value])
        assert branch is not None
        self._visit(branch, available)

    def _pure(self, op: Operation, available: dict[Hashable, SSAValue]) -> None:
        kind, result = type(op), op.results[0]
        if kind in (arith.ConstantOp, ub.PoisonOp):
            return
        if kind in folding.COMMUTATIVE and at.integer_value(op.operands[0]) is not None:
            op.operands = op.operands[::-1]
        key = (kind, *op.operands, id(result.type), *map(id, op.properties.values()))
        simpler = folding.fold(self._b.before(op), kind, op.operands, result.type, op.properties)
        if kind is llvm.PtrToIntOp and (made := made_by(op.operands[0], llvm.IntToPtrOp)):
            simpler = made.operands[0] if made.operands[0].type == result.type else None
        simpler = simpler or available.setdefault(key, result)
        if simpler is not result:
            if not simpler.name_hint and at.integer_value(simpler) is None:
                simpler.name_hint = result.name_hint
            replace(op, [simpler])

    def _branch(self, op: Operation, available: dict[Hashable, SSAValue]) -> None:
        b, condition, sides = self._b, op.operands[0], blocks(op)
        known = at.integer_value(condition)
        if (known is not None or is_poison(condition)) and NULL_CHECK not in op.attributes:
            self.block(sides[0 if known else 1], available)
            replace(op, inline_block(sides[0 if known else 1], op, ()))
            return
        going = [side for side in sides if returns(side)]
        if len(going) == 1 and (op.results or statements(going[0])):
            self._continue_after(op, going[0], available)
            return
        outer, loaded = self._in_choice, self._loaded
        self._in_choice = not effects.has_effects(op)
        for side in sides:
            self._loaded = dict(loaded)
            self.block(side, dict(available))
        self._in_choice, self._loaded = outer, loaded if self._in_choice else {}
        inner = [*statements(sides[0]), *statements(sides[1])]
        cheap = len(inner) <= _MOST_SPECULATED and all(map(is_speculable, inner))
        if cheap:
            move_before(inner, op)
            for each in inner:
                self._pure(each, available)
        select_results(b, op)
        if cheap:
            erase(op)

    def _continue_after(
        self, op: Operation, going: Block, available: dict[Hashable, SSAValue]
    ) -> None:
        """What follows an assertion need not be inside it."""
        rest, following = statements(going), op.next_op
        assert following is not None
        for result, value in zip(op.results, inline_block(going, following, ()), strict=True):
            redirect(result, value)
        for side in blocks(op):
            terminator(side).operands = ()
        for each in (drop_results(op, set(range(len(op.results))), op.operands), *rest):
            self._visit(each, available)

    def _hoist(self, loop: Operation, available: dict[Hashable, SSAValue]) -> None:
        for block in blocks(loop):
            for op in statements(block):
                if op.regions or any(defined_inside(value, loop) for value in op.operands):
                    continue
                always = block is body(loop)  # the test runs at least once
                if type(op) is llvm.LoadOp:
                    if (always or _is_field(op, loop)) and is_unchanged(op, loop):
                        move_before([op], loop)
                    continue
                integral = type(op) in PURE and not ty.is_float(op.results[0].type)
                if integral and (is_speculable(op) or (always and not _follows_effect(op))):
                    move_before([op], loop)
                    self._pure(op, available)


def _is_field(load: Operation, loop: Operation) -> bool:
    """Whether it reads a field of a struct that is also read just before the loop."""
    step, earlier = made_by(load.operands[0], llvm.GEPOp), loop.prev_op
    if not step or step.properties["elem_type"] != ty.I8 or ty.bits(load.results[0].type) < 32:
        return False
    if at.integer_value(step.operands[1]) is None:
        return False
    while earlier is not None and not effects.has_effects(earlier):
        if type(earlier) is llvm.LoadOp and effects.base(earlier.operands[0]) is step.operands[0]:
            return True
        earlier = earlier.prev_op
    return False


def _follows_effect(op: Operation) -> bool:
    earlier = op.prev_op
    while earlier is not None and not effects.has_effects(earlier):
        earlier = earlier.prev_op
    return earlier is not None
