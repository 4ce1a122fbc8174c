"""Hide from the driver the tests on a work-item's index, unless all of them are plain.

    (char)index < n    ->    ((char)index | zero) < n, where the driver does not know `zero`

Intel's runtime for CPUs turns a guard into the bounds of its loop over the work-items. That is
right for a plain one, such as `index + 1 < n`, and doubles the speed of a light kernel. It skips
work-items if the index has wrapped, or if an equality stands beside another test. After a guard
such as `n - index > 0`, it reverses that of the next kernel in the file.

No index guards the whole of a function that has a barrier, so those are left alone.
"""

from __future__ import annotations

from collections.abc import Sequence

from polylift.backend.spirv import nodes
from polylift.backend.spirv.arithmetic import INTEGER_TESTS
from polylift.backend.spirv.builtins import work_items
from polylift.backend.spirv.nodes import I32, Node, Operand, Type
from polylift.ir.types import wrap_signed

_SMALL = 1 << 24
_TESTS = frozenset(INTEGER_TESTS.values())
_EQUALITIES = (INTEGER_TESTS["eq"], INTEGER_TESTS["ne"])
_COPIES = ("CompositeExtract", "UConvert", "SConvert", "Phi")


def conceal_guards(instructions: Sequence[Node]) -> Sequence[Node]:
    """Takes one function's instructions."""
    is_plain = _indices(instructions)
    tests = {n for n in instructions if n.op in _TESTS and any(x in is_plain for x in n.inputs)}
    if any(node.op == "ControlBarrier" for node in instructions) or all(
        test.op not in _EQUALITIES and is_plain.get(x, True) for test in tests for x in test.inputs
    ):
        return instructions
    result: list[Node] = []

    def let(op: str, t: Type, *operands: Operand) -> Node:
        result.append(Node(op, t, operands, in_function=True))
        return result[-1]

    def concealed(x: Node) -> Node:
        axes = let("Load", I32, work_items.variable("work_dim", I32))
        zero = let("ShiftRightLogical", I32, axes, nodes.word(2))
        zero = zero if x.type is I32 else let("UConvert", x.type, zero)
        return let("BitwiseOr", x.type, x, zero)

    for node in instructions:
        if node in tests:
            node.operands = [concealed(x) if x in is_plain else x for x in node.inputs]
        result.append(node)
    return result


def _indices(instructions: Sequence[Node]) -> dict[Node, bool]:
    """The integers that derive from an index, and whether each is that index plus an offset.

    What is made of the launch's sizes and of small constants alone is taken not to wrap.
    """
    small: set[Node] = set()
    is_plain: dict[Node, bool] = {}

    def is_small(x: Node) -> bool:
        if x.number is None or x.type.op != "TypeInt":
            return x in small
        return abs(wrap_signed(x.number, x.type.bits)) < _SMALL

    for node in instructions:
        if node.op == "Load" and node.inputs[0].type.space == "input":
            small.add(node)
            if work_items.is_index(node.inputs[0]):
                is_plain[node] = True
        elif node.typed and node.type.op == "TypeInt":
            if all(map(is_small, node.inputs)):
                small.add(node)
            if sources := [is_plain[x] for x in node.inputs if x in is_plain]:
                adds = node.op == "IAdd" or (node.op == "ISub" and node.inputs[1] not in is_plain)
                offsets = adds and (node in small or node.has("NoSignedWrap"))
                keeps = offsets or node.op in _COPIES
                is_plain[node] = all(sources) and keeps and node.type.bits >= 32
    return is_plain
