"""Line tables, for -g: each function is a scope of OpenCL.DebugInfo.100, and ops carry lines."""

from __future__ import annotations

from polylift.backend.spirv import nodes
from polylift.backend.spirv.code import Code
from polylift.backend.spirv.nodes import VOID, Node, Operand
from polylift.diagnostics import Location

_UNIT, _FUNCTION_TYPE, _FUNCTION, _SCOPE, _SOURCE = 1, 8, 20, 23, 35
_SPIRV_VERSION, _DWARF_VERSION, _OPENCL_C = 0x10000, 4, 3
_DEFINED_AND_OPTIMISED = 0x8 | 0x2000


def _record(kind: int, *operands: Operand) -> Node:
    return nodes.declared(
        "ExtInst", VOID, (nodes.instruction_set("OpenCL.DebugInfo.100"), kind, *operands)
    )


def _source(place: Location) -> Node:
    return _record(_SOURCE, nodes.string(place.file))


class Lines:
    """Marks the code of one function. `main` is a place in the file that was compiled."""

    def __init__(self, code: Code, function: Node, start: Location, main: Location) -> None:
        unit = _record(_UNIT, _SPIRV_VERSION, _DWARF_VERSION, _source(main), _OPENCL_C)
        name, signature = nodes.string(function.name), _record(_FUNCTION_TYPE, 0, VOID)
        where = _source(start), start.line, start.column, unit
        rest = name, _DEFINED_AND_OPTIMISED, start.line, function
        instructions = nodes.instruction_set("OpenCL.DebugInfo.100")
        scope = Node("ExtInst", VOID, (instructions, _FUNCTION, name, signature, *where, *rest))
        self._code, self._place = code, start
        self._scope = code.let("ExtInst", VOID, instructions, _SCOPE, scope)
        self._mark(start)

    def move_to(self, place: Location | None) -> None:
        if place and place.line and place != self._place:
            self._mark(place)

    def _mark(self, place: Location) -> None:
        self._place = place
        line = self._code.do("Line", nodes.string(place.file), place.line, place.column)
        self._code.marks = (self._scope, line)
