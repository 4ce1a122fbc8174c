"""How large and how deep a function may be. Passes recurse over nesting, and some walk a loop
again for each loop around it."""

from __future__ import annotations

from traceback import walk_tb

from xdsl.ir import Operation

from polylift.diagnostics import CompileError, Location
from polylift.ir import attributes as at
from polylift.ir.structure import all_ops, blocks

MOST_INSTRUCTIONS = 250_000
MOST_LEVELS = 1000
MOST_LOOPS = 64

_LOOPS = frozenset({"scf.for", "scf.while", "scf.parallel", "affine.for", "affine.parallel"})
_LEVELS_NOTE = "each 'else if' and each early exit is a level; move some to a __noinline__ function"


def too_large(place: Location | None) -> CompileError:
    message = f"this function has more than {MOST_INSTRUCTIONS:,} instructions once inlined"
    return CompileError.at(place, message, "split it, or mark what it calls __noinline__")


def check_limits(function: Operation) -> None:
    pending, count = [(function, 0, 0)], 0
    while pending:
        op, levels, loops = pending.pop()
        if loops > MOST_LOOPS:
            message = f"loops are nested more than {MOST_LOOPS} deep"
            raise CompileError.at(at.location_of(op), message)
        if levels > MOST_LEVELS:
            message = f"control flow is nested more than {MOST_LEVELS:,} deep"
            raise CompileError.at(at.location_of(op), message, _LEVELS_NOTE)
        for inner in map(all_ops, blocks(op)):
            count += len(inner)
            pending += [(o, levels + 1, loops + (o.name in _LOOPS)) for o in inner if o.regions]
    if count > MOST_INSTRUCTIONS:
        raise too_large(at.location_of(function))


def too_deep(error: RecursionError) -> CompileError:
    """For a chain of values that is too long to follow. It names the op that a pass was at."""
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    held = (value for frame in reversed(frames) for value in frame.f_locals.values())
    places = (at.location_of(value) for value in held if isinstance(value, Operation))
    message = "this code is nested too deeply, or depends on too long a chain of values"
    return CompileError.at(next(filter(None, places), None), message)
