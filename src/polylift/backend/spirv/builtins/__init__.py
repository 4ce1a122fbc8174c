"""Map OpenCL's built-in functions to native instructions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from xdsl.ir import Operation

from polylift.backend.spirv import nodes
from polylift.backend.spirv.builtins import atomics, groups, images, numeric, pipes, work_items
from polylift.backend.spirv.builtins.calls import Call, Handler
from polylift.backend.spirv.code import Code, label
from polylift.backend.spirv.nodes import VOID, Node
from polylift.backend.spirv.types import lowered
from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import opencl, symbols
from polylift.ir.mangling import Overload, demangle

_HANDLERS = [
    entry
    for part in (work_items, atomics, groups, images, pipes, numeric)
    for entry in part.TABLE.entries
]


def call(code: Code, op: Operation, x: Sequence[Node]) -> list[Node]:
    """The results of a call of a function that the module does not define."""
    symbol = at.get_text(op, "callee")
    if symbol == symbols.TRAP:
        # It ends a path that the source promises never to take.
        return []
    if symbol == symbols.EXIT:
        code.do("Return")
        code.start(label())
        return []
    overload = demangle(symbol) or Overload(symbol, ())
    scalars, arguments = iter(x), []
    for lanes in at.get_numbers(op, opencl.LANES)[1:] or [1] * len(x):
        arguments.append(code.vector([next(scalars) for _ in range(lanes)]))
    result = nodes.vector(lowered(op.results[0].type), len(op.results)) if op.results else VOID
    # A plain C name is the user's own, even if it is spelt like a built-in function.
    if not ((symbol.startswith("_") or symbol == "printf") and _handler(overload.name)):
        message = f"'{overload.name}' is neither defined here nor a built-in function of SPIR-V"
        raise CompileError.at(at.location_of(op), message)
    made = dispatch(Call(code, overload.name, arguments, overload.parameters, result))
    return code.scalars(made) if made and op.results else []


@cache
def _handler(name: str) -> tuple[Handler, tuple[str | None, ...]] | None:
    for pattern, handler in _HANDLERS:
        if found := pattern.fullmatch(name):
            return handler, found.groups()
    return None


def dispatch(call: Call) -> Node | None:
    found = _handler(call.name)
    assert found is not None
    return found[0](call, *found[1])
