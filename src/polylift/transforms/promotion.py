"""Keep memory cells in SSA values, threading them through branches and loops."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from xdsl.dialects import llvm, scf
from xdsl.ir import Block, Operation, SSAValue

from polylift.ir.builder import Builder
from polylift.ir.structure import blocks, erase, rebuild, replace, statements, terminator, walk

Cells = dict[Hashable, SSAValue]


def promote(
    b: Builder, region: Sequence[Operation], cell_of: Mapping[Operation, Hashable], held: Cells
) -> None:
    """Removes the loads and stores in `cell_of` from these ops.

    `held` gives what each cell holds before them, and is updated to what it holds after.
    """
    for op in region:
        if op in cell_of:
            cell = cell_of[op]
            b.before(op)
            if type(op) is llvm.LoadOp:
                replace(op, [b.reinterpret(held[cell], op.results[0].type)])
            else:
                held[cell] = b.reinterpret(op.operands[0], held[cell].type)
                erase(op)
        elif op.regions and (inside := [each for each in walk(op) if each in cell_of]):
            stores = (cell_of[each] for each in inside if type(each) is llvm.StoreOp)
            _carry(b, op, cell_of, held, list(dict.fromkeys(stores)))


def _carry(
    b: Builder,
    op: Operation,
    cell_of: Mapping[Operation, Hashable],
    held: Cells,
    changed: Sequence[Hashable],
) -> None:
    initial = [held[cell] for cell in changed]
    is_loop = type(op) is not scf.IfOp

    def visit(block: Block) -> None:
        inside = dict(held)
        for cell in changed if is_loop else ():
            inside[cell] = block.insert_arg(held[cell].type, len(block.args))
        promote(b, statements(block), cell_of, inside)
        end = terminator(block)
        end.operands = [*end.operands, *(inside[cell] for cell in changed)]

    for block in blocks(op):
        visit(block)
    if changed:
        count = len(op.results)
        twin = rebuild(op, [*op.operands, *(initial if is_loop else ())], [*op.results, *initial])
        replace(op, twin.results[:count])
        held.update(zip(changed, twin.results[count:], strict=True))
