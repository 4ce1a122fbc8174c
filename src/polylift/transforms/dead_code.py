"""Remove what no effect depends on, including results of branches and values that loops carry."""

from __future__ import annotations

from xdsl.dialects import func, scf
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from polylift.analysis.effects import REMOVABLE
from polylift.ir.structure import (
    blocks,
    body,
    definer,
    drop_arguments,
    drop_operands,
    drop_results,
    erase,
    statements,
    terminator,
    walk,
)
from polylift.ir.symbols import KERNEL


def remove_dead_code(function: Operation) -> None:
    _sweep(function, *_mark(function))


def _mark(function: Operation) -> tuple[set[Operation], set[SSAValue]]:
    kept: set[Operation] = {function}
    live: set[SSAValue] = set()
    pending: list[SSAValue] = []

    def keep(op: Operation | None) -> None:
        while op is not None and op not in kept:
            kept.add(op)
            if type(op) is scf.WhileOp:
                pending.append(terminator(body(op)).operands[0])
            else:
                pending.extend(op.operands[:3] if type(op) is scf.ForOp else op.operands)
            op = op.parent_op()

    for op in walk(function):
        # A kernel that does nothing still has its grid.
        is_grid = type(op) is scf.ParallelOp and KERNEL in function.attributes
        if is_grid or type(op) not in REMOVABLE:
            keep(op)
    while pending:
        value = pending.pop()
        if value not in live:
            live.add(value)
            op = definer(value)
            keep(op)
            if op.regions and type(op) is not func.FuncOp:
                pending += _feeding(op, value)
    return kept, live


def _feeding(op: Operation, value: SSAValue) -> list[SSAValue]:
    """What must stay if this result or argument of `op` does."""
    assert isinstance(value, OpResult | BlockArgument)
    i, yields = value.index, [terminator(block).operands for block in blocks(op)]
    if type(op) is scf.IfOp:
        return [values[i] for values in yields]
    if type(op) is scf.ForOp:
        i -= isinstance(value, BlockArgument)
        return [op.operands[3 + i], yields[0][i], body(op).args[1 + i]] if i >= 0 else []
    if type(op) is scf.WhileOp:
        if value.owner is body(op):
            return [op.operands[i], yields[1][i]]
        return [yields[0][1 + i], body(op, 1).args[i]]
    return []


def _sweep(owner: Operation, kept: set[Operation], live: set[SSAValue]) -> None:
    for block in blocks(owner):
        for op in reversed(statements(block)):
            if op not in kept:
                erase(op)
            elif op.regions:
                _sweep(op, kept, live)
                _trim(op, live)


def _trim(op: Operation, live: set[SSAValue]) -> None:
    def dead(values: tuple[SSAValue, ...]) -> set[int]:
        return {i for i, value in enumerate(values) if value not in live}

    inner, operands = blocks(op), list(op.operands)
    if type(op) is scf.IfOp and (results := dead(tuple(op.results))):
        for block in inner:
            drop_operands(terminator(block), results)
    elif type(op) is scf.ForOp and (results := dead(inner[0].args[1:])):
        drop_operands(terminator(inner[0]), results)
        drop_arguments(inner[0], results, skip=1)
        operands = [value for i, value in enumerate(operands, -3) if i not in results]
    elif type(op) is scf.WhileOp:
        carried, results = dead(inner[0].args), dead(inner[1].args)
        if not carried and not results:
            return
        drop_operands(terminator(inner[0]), results, skip=1)
        drop_operands(terminator(inner[1]), carried)
        drop_arguments(inner[0], carried)
        drop_arguments(inner[1], results)
        operands = [value for i, value in enumerate(operands) if i not in carried]
    else:
        return
    drop_results(op, results, operands)
