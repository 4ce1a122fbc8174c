"""Find the static control parts of a function: the longest runs of ops that read as one nest."""

from __future__ import annotations

from collections.abc import Sequence

import islpy as isl
from xdsl.ir import Block, Operation

from polylift.diagnostics import CompileError, Remark
from polylift.ir import attributes as at
from polylift.ir.host_ops import CONTEXT
from polylift.ir.structure import blocks, statements
from polylift.polyhedral.expressions import NotStaticError, is_pure
from polylift.polyhedral.nest import LONE_BARRIER, LOOPS, Nest

Lines = Sequence[tuple[int, int]]


def context_of(function: Operation) -> isl.Set:
    """What raising assumed about the function's parameters."""
    text = at.get_text(function, CONTEXT) or "{ : }"
    try:
        return isl.Set(text).params()
    except isl.Error:
        message = f"{CONTEXT} is not an isl set: {text}"
        raise CompileError.at(at.location_of(function), message) from None


def find_parts(
    function: Operation, marked: Lines = (), kind: type[Nest] = Nest
) -> tuple[list[Nest], list[Remark]]:
    """The parts, and what kept code out of them.

    Given `marked` ranges of lines, parts lie within those. Otherwise each has a loop.
    """
    context = context_of(function)
    parts: list[Nest] = []
    obstacles: dict[Remark, None] = {}

    def close(run: list[Operation]) -> None:
        while run and (is_pure(run[-1]) or (run[-1].results and not run[-1].regions)):
            run.pop()
        nest = kind(function, context, run)
        if run and (marked or any(type(op) in LOOPS for op in nest.positions)):
            parts.append(nest)

    def search(block: Block, within: int | None) -> None:
        nest, current = kind(function, context, ()), within
        for op in statements(block):
            region = current if is_pure(op) else _range_of(op, marked, within)
            if region is not None and region == current and _add(nest, op) is None:
                continue
            close(nest.roots)
            nest, current = kind(function, context, ()), region
            if region is not None:
                if (obstacle := _add(nest, op)) is None:
                    continue
                obstacles[obstacle] = None
                nest = kind(function, context, ())
            for inner in blocks(op):
                search(inner, region)
        close(nest.roots)

    for block in blocks(function):
        search(block, None if marked else 0)
    # A barrier is left alone when something else has broken up its thread loop.
    causes = [each for each in obstacles if each.message != LONE_BARRIER]
    return parts, causes or list(obstacles)


def _add(nest: Nest, op: Operation) -> Remark | None:
    try:
        nest.add(op)
    except NotStaticError as error:
        return Remark("not-static-control", at.location_of(error.op), str(error))
    return None


def _range_of(op: Operation, marked: Lines, within: int | None) -> int | None:
    if within is not None:
        return within
    line = place.line if (place := at.location_of(op)) else 0
    return next((i for i, (first, last) in enumerate(marked) if first <= line <= last), None)
