"""Take values out of the loops and branches that only pass them on."""

from __future__ import annotations

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from polylift.ir.builder import Builder
from polylift.ir.structure import (
    blocks,
    defined_inside,
    paired,
    redirect,
    terminator,
)


def drop_invariant_arguments(loop: Operation) -> None:
    """A value that a loop carries unchanged need not be carried."""
    inner = blocks(loop)
    if type(loop) is scf.ForOp:
        carried = zip(
            loop.operands[3:],
            inner[0].args[1:],
            terminator(inner[0]).operands,
            loop.results,
            strict=True,
        )
        for initial, argument, following, result in carried:
            if following is argument or following is initial:
                redirect(argument, initial)
                redirect(result, initial)
    elif type(loop) is scf.WhileOp:
        forwarded = terminator(inner[0]).operands
        twin = paired(inner[1].args, forwarded[1:])
        carried_in = zip(loop.operands, inner[0].args, terminator(inner[1]).operands, strict=True)
        for initial, argument, following in carried_in:
            if twin.get(following) is argument or following is initial:
                redirect(argument, initial)
        first: dict[SSAValue, int] = {}
        for i, value in enumerate(forwarded[1:]):
            outside, k = not defined_inside(value, loop), first.setdefault(value, i)
            redirect(inner[1].args[i], value if outside else inner[1].args[k])
            redirect(loop.results[i], value if outside else loop.results[k])


def select_results(b: Builder, branch: Operation) -> None:
    """A result that neither side of an `scf.if` computes is a select before it."""
    yielded = (terminator(side).operands for side in blocks(branch))
    for result, x, y in zip(branch.results, *yielded, strict=True):
        if result.first_use and not defined_inside(x, branch) and not defined_inside(y, branch):
            result.replace_all_uses_with(b.before(branch).select(branch.operands[0], x, y))
