"""Count the references to tensors, so that each is freed after its last use.

Every value of a tensor type owns one reference. An op that passes it on (a call, a loop, a
terminator, the runtime's `own`) takes that reference if it is the last use, and a new one
otherwise. So a tensor is written in place exactly when nothing will read the old value, as in
Perceus (Reinking, Xie, de Moura and Leijen, 2021). A pointer or a memref into a tensor keeps it
alive; if one outlives the tensor's block, the tensor is never freed.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation, SSAValue, Use

from polylift.ir import attributes as at
from polylift.ir import types as ty
from polylift.ir.builder import Builder
from polylift.ir.structure import all_ops, blocks, erase, parent, producer, statement_of, walk
from polylift.ir.tensors import is_tensor
from polylift.sparsifier.mlir.tensor_code import PREFIX

CARRYING = (
    *("func.call", "func.return", "scf.for", "scf.if", "scf.while", "scf.condition", "scf.yield"),
    *("scf.execute_region", "affine.for", "affine.if", "affine.yield"),
)
_TAKING = (PREFIX + "own", PREFIX + "export")
_ONLY_MAKING = tuple(PREFIX + name for name in ("new", "constant", "from_entries"))


def count_references(function: Operation) -> None:
    for op in reversed(walk(function)):
        if at.get_text(op, "callee") in _ONLY_MAKING and not op.results[0].first_use:
            erase(op)
    counting = _Counting(function)
    held = [
        (value, block, _uses(value))
        for op in walk(function)
        for block in blocks(op)
        for value in (*block.args, *(v for inner in all_ops(block) for v in inner.results))
        if is_tensor(value.type)
    ]
    for each in held:
        counting.settle(*each)


def _uses(tensor: SSAValue) -> list[Use]:
    """Its own, and those of whatever may point into it."""
    reached = [tensor]
    for value in reached:
        for user in (use.operation for use in value.uses):
            ends_region = user.next_op is None and value is not tensor
            for result in (parent(user) if ends_region else user).results:
                points = result.type is ty.PTR or isinstance(result.type, MemRefType)
                if points and result not in reached:
                    reached.append(result)
    return [use for value in reached for use in value.uses]


class _Counting:
    def __init__(self, function: Operation) -> None:
        self._b = Builder(function)
        self._order = {op: number for number, op in enumerate(walk(function))}

    def settle(self, tensor: SSAValue, block: Block, uses: Sequence[Use]) -> None:
        """Gives up the one reference that the block holds."""
        b = self._b
        statements = {use: op for use in uses if (op := statement_of(block, use.operation))}
        if not statements:
            maker = producer(tensor)
            start = b.after(maker) if maker and maker.parent is block else b.at_start(block)
            start.call(PREFIX + "release", [tensor])
            return
        last = max(statements.values(), key=self._order.__getitem__)
        final = [use for use, op in statements.items() if op is last]
        taken = [use for use in statements if _takes(use, tensor)]
        if type(last) is scf.IfOp:
            taken = [use for use in taken if use not in final]
            for branch in blocks(last):
                self.settle(tensor, branch, final)
        elif all(use in taken and use.operation is last for use in final):
            taken.remove(final[0])
        elif last.next_op is not None:
            b.after(last).call(PREFIX + "release", [tensor])
        for use in taken:
            b.before(use.operation).call(PREFIX + "retain", [tensor])


def _takes(use: Use, tensor: SSAValue) -> bool:
    op = use.operation
    if op.operands[use.index] is not tensor or op.name not in CARRYING:
        return False
    callee = at.get_text(op, "callee") if type(op) is func.CallOp else ""
    return callee in _TAKING or not callee.startswith(PREFIX)
