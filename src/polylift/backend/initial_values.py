"""Spell a variable's initial bytes and pointers as an LLVM constant."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from xdsl.dialects.builtin import BytesAttr
from xdsl.ir import Operation

from polylift.backend.llvm_text import quoted
from polylift.diagnostics import CompileError
from polylift.ir import attributes as at
from polylift.ir import symbols


def initial_value(
    variable: Operation, variables: Mapping[str, Operation], pointer: Callable[[str], str]
) -> tuple[str, str]:
    """Its type and its text. `pointer` spells the address of a symbol."""
    data, size = variable.properties["data"], max(1, at.get_number(variable, "size"))
    assert isinstance(data, BytesAttr)
    pieces, end = [], 0
    for offset, target, addend in [*symbols.relocations(variable), (size, "", 0)]:
        known = data.data[end:offset].rstrip(b"\0")
        if known:
            pieces.append((f"[{len(known)} x i8]", "c" + quoted(known)))
        if zeros := offset - end - len(known):
            pieces.append((f"[{zeros} x i8]", "zeroinitializer"))
        if target:
            space = at.get_text(variables[target], "space") if target in variables else ""
            if space in ("managed", "shared"):
                message = f"the address of a {space} variable is not a constant"
                raise CompileError.at(at.location_of(variable), message)
            pieces.append(("ptr", f"getelementptr (i8, ptr {pointer(target)}, i64 {addend})"))
        end = offset + 8
    types, fields = ", ".join(t for t, _ in pieces), ", ".join(map(" ".join, pieces))
    return f"<{{{types}}}>", f"<{{{fields}}}>"
