"""Hide from the driver a compared value that may have wrapped as the work-item's index grew.

    (char)index < n    ->    ((char)index ^ zero) < n, where the driver does not know `zero`

Intel's runtime for CPUs turns a guard on the index into the bounds of its loop over the work-items,
as if the guarded ones were always a single range. Plain guards such as `index + 1 < n` are left as
they are, and so keep that speed.
"""

from __future__ import annotations

from collections.abc import Sequence

from polylift.backend.spirv import nodes
from polylift.backend.spirv.arithmetic import INTEGER, INTEGER_TESTS
from polylift.backend.spirv.builtins import work_items
from polylift.backend.spirv.nodes import I32, Node, Operand, Type
from polylift.ir.types import wrap_signed

_SMALL = 1 << 24
_GROWING = frozenset({"IAdd", "ISub", "IMul", "ShiftLeftLogical"})
_FOLLOWED = frozenset({*INTEGER.values(), "UConvert", "SConvert", "CompositeExtract", "Select"})
_TESTS = frozenset(INTEGER_TESTS.values())


def conceal_wrapping(instructions: Sequence[Node]) -> list[Node]:
    """Takes one function's instructions."""
    wrapped, result = _wrapped_indices(instructions), list[Node]()

    def let(op: str, t: Type, *operands: Operand) -> Node:
        result.append(Node(op, t, operands, in_function=True))
        return result[-1]

    def concealed(x: Node) -> Node:
        axes = let("Load", I32, work_items.variable("work_dim", I32))
        zero = let("ShiftRightLogical", I32, axes, nodes.word(2))
        return let(
            "BitwiseXor", x.type, x, zero if x.type is I32 else let("UConvert", x.type, zero)
        )

    for node in instructions:
        if node.op in _TESTS:
            node.operands = [concealed(x) if x in wrapped else x for x in node.inputs]
        result.append(node)
    return result


def _wrapped_indices(instructions: Sequence[Node]) -> set[Node]:
    """What is made of the launch's sizes and of small constants alone is taken not to wrap."""
    small, indices, wrapped = set[Node](), set[Node](), set[Node]()

    def is_small(x: Node) -> bool:
        if x.number is None or x.type.op != "TypeInt":
            return x in small
        return abs(wrap_signed(x.number, x.type.bits)) < _SMALL

    for node in instructions:
        if node.op == "Load" and node.inputs[0].type.space == "input":
            small.add(node)
            if work_items.is_index(node.inputs[0]):
                indices.add(node)
        elif node.op in _FOLLOWED and node.type.op == "TypeInt":
            if all(map(is_small, node.inputs)):
                small.add(node)
            if not indices.isdisjoint(node.inputs):
                indices.add(node)
                if not wrapped.isdisjoint(node.inputs) or _wraps(node, node in small):
                    wrapped.add(node)
    return wrapped


def _wraps(node: Node, is_small: bool) -> bool:
    if node.op in _GROWING:
        return not (is_small or node.has("NoSignedWrap"))
    if node.op == "ShiftRightArithmetic" and node.inputs[0].op in _GROWING:
        return True  # another way to spell a narrow integer
    return node.type.bits < 32
