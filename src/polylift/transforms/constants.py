"""Mark the addresses of variables that no kernel can write, so that no store is taken to."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from polylift.ir import attributes as at
from polylift.ir import ops, symbols
from polylift.ir.structure import walk


@dataclass(frozen=True)
class MarkConstants(ModulePass):
    name = "mark-constants"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        variables = symbols.globals_of(op)
        for address in walk(op):
            variable = type(address) is ops.AddressOf and variables.get(
                at.get_text(address, "symbol")
            )
            if variable and at.get_text(variable, "space") in ("constant", "literal"):
                address.attributes[symbols.READ_ONLY] = at.UNIT
