"""Print IR as MLIR text."""

from __future__ import annotations

from io import StringIO

from xdsl.ir import Operation
from xdsl.printer import Printer

from polylift.ir.structure import erase
from polylift.ir.symbols import declare_callees


def to_text(module: Operation) -> str:
    declarations, stream = declare_callees(module), StringIO()
    Printer(stream).print_op(module)
    for declaration in declarations:
        erase(declaration)
    return stream.getvalue() + "\n"
