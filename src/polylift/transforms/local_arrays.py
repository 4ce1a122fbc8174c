"""Keep a thread's small arrays and structs in registers.

    float sum[2]                         sum0 = a; sum1 = a
    for i in 0 to 2: sum[i] = a     ->

The loops that subscript such an array are unrolled, but only if that makes every subscript a
constant.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise

from xdsl.dialects import llvm, scf
from xdsl.ir import Operation, SSAValue

from polylift.analysis import effects
from polylift.analysis.linear import Forms
from polylift.analysis.ranges import Ranges
from polylift.ir import attributes as at
from polylift.ir import symbols
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.passes import FunctionPass
from polylift.ir.structure import LOOPS, blocks, body, definer, parent, statements, walk
from polylift.transforms.loop_forms import counter_values, unroll_fully
from polylift.transforms.promotion import Cells, promote
from polylift.transforms.simplify import simplify

_MOST_BYTES = 512
_MOST_TURNS_OF_A_PASS = 40
_MOST_ADDED_OPS = 3000
_UNROLLED = "polylift.to_unroll"
# A library's kernel holds tiles that no CPU's registers can, in code that is long to begin with.
_MOST_ADDED_TO_TILES = 200


@dataclass(frozen=True)
class PromoteArrays(FunctionPass):
    name = "promote-arrays"

    def run(self, function: Operation) -> None:
        if not _candidates(function):
            return
        b = Builder(function)
        unrolled: set[Operation] = set()
        most = (
            _MOST_ADDED_TO_TILES if symbols.HOLDS_TILES in function.attributes else _MOST_ADDED_OPS
        )
        for array in _candidates(function):
            needed = _subscript_loops(array)
            if any(map(_is_one_long_pass, needed or ())):
                continue
            if needed and _size(function, unrolled | needed) - len(walk(function)) < most:
                unrolled |= needed
        for loop in unrolled:
            loop.attributes[_UNROLLED] = at.UNIT
        # An inner loop's bounds may become constants only once the outer is unrolled.
        while ready := [
            op for op in walk(function) if _UNROLLED in op.attributes and _is_fixed(op)
        ]:
            for loop in reversed(ready):
                unroll_fully(b, loop)
            simplify(function)
        for op in walk(function) if unrolled else ():
            op.attributes.pop(_UNROLLED, None)
        if any([_promote(b, array) for array in _candidates(function)]):  # noqa: C419
            simplify(function)


def _candidates(function: Operation) -> list[Operation]:
    return [
        op
        for op in walk(function)
        if type(op) is llvm.AllocaOp
        and symbols.SHARED not in op.attributes
        and ty.size_of(op.properties["elem_type"]) <= _MOST_BYTES
        and not effects.derived_uses(op.results[0])[2]
    ]


def _subscript_loops(array: Operation) -> set[Operation] | None:
    """The loops on whose turns alone the array's subscripts, and their own bounds, depend."""
    pending = [step.operands[1] for step in effects.derived_uses(array.results[0])[0]]
    seen: set[SSAValue] = set()
    loops: set[Operation] = set()
    for value in pending:
        op = definer(value)
        if value in seen:
            continue
        seen.add(value)
        if type(op) is scf.ForOp:
            loops.add(op)
            pending += op.operands[:3]
            if value is not body(op).args[0]:
                pending += effects.choices(value) or ()
        elif type(op) in effects.PURE and op.dialect_name() == "arith":
            pending += op.operands
        else:
            return None
    return loops


def _is_one_long_pass(loop: Operation) -> bool:
    """Its elements would not fit the registers, and each is used too seldom to repay the code."""
    around = parent(loop)
    while type(around) is scf.IfOp:
        around = parent(around)
    return type(around) not in LOOPS and _most_turns(loop) > _MOST_TURNS_OF_A_PASS


def _is_fixed(loop: Operation) -> bool:
    return counter_values(loop) is not None


def _most_turns(loop: Operation) -> int:
    start, stop, step = map(Ranges().of, loop.operands[:3])
    return max(0, -((start[0] - stop[1]) // max(step[0], 1)))


def _size(op: Operation, unrolled: set[Operation]) -> int:
    inner = sum(_size(each, unrolled) for block in blocks(op) for each in statements(block))
    copies = _most_turns(op) if op in unrolled else 1
    return 1 + len(op.regions) + inner * copies


def _promote(b: Builder, array: Operation) -> bool:
    forms = Forms(Ranges())
    cell_of: dict[Operation, Hashable] = {}
    held: Cells = {}
    spans: dict[int, int] = {}
    for op in effects.derived_uses(array.results[0])[1]:
        pointer, moved = effects.address(op), effects.accessed(op).type
        assert pointer is not None
        form, width = forms.of_address(pointer)[1], ty.bits(moved)
        if form.terms or spans.setdefault(form.constant, width) != width:
            return False
        cell_of[op] = form.constant
        if form.constant not in held or not ty.is_integer(moved):
            held[form.constant] = b.poison(moved)
    starts = sorted(spans)
    if any(8 * x + spans[x] > 8 * y for x, y in pairwise(starts)):
        return False
    assert array.parent is not None
    promote(b, statements(array.parent), cell_of, held)
    return True
